//! The parts of what a run did, whether it was real or rehearsed.

use console::{Style, style};
use rehook_model::RunError;
use rehook_model::api::{Action, ActionStatus, Change, Log, Progress, Step};
use serde_json::value::RawValue;

use super::{Detail, body, headers, heading};
use crate::output::say;
use crate::output::table::{Cell, Table};
use crate::output::text::{clean, elapsed, excerpt, one_line, time, time_of_day};

pub fn progress(progress: Progress) -> Cell {
    let style = match progress {
        Progress::Succeeded => Style::new().green(),
        Progress::Failed => Style::new().red(),
        Progress::Running | Progress::Waiting => Style::new().cyan(),
    };
    Cell::styled(progress, style)
}

pub fn change_style(change: Change) -> Style {
    match change {
        Change::Same => Style::new().dim(),
        Change::Changed => Style::new().yellow(),
        Change::New => Style::new().green(),
        Change::Dropped => Style::new().red(),
    }
}

/// Prints an error's message, the author's own line, and the calls that led there.
pub fn error(indent: usize, error: &RunError) {
    let margin = " ".repeat(indent);
    let message = clean(&error.message).replace('\n', &format!("\n{margin}"));
    say!("{margin}{}: {message}", style(one_line(&error.code)).red());
    if let Some(location) = &error.location {
        say!("{margin}at {}", one_line(&location.to_string()));
        let gutter = style(format!("{:>4} |", location.line)).dim();
        say!("{margin}{gutter} {}", excerpt(location.text.trim(), 160));
    }
    // The first frame is the location above.
    let frames = error.stack.iter().flat_map(|stack| stack.lines());
    for frame in frames.skip(error.location.iter().count()) {
        say!("{margin}{}", style(one_line(frame.trim())).dim());
    }
}

pub fn steps(steps: &[Step]) {
    if steps.is_empty() {
        return;
    }
    heading("Steps");
    let mut table = Table::indented();
    for step in steps {
        let sleep = step.until.map(|at| format!("sleep until {}", time(at)));
        let output = || step.output.as_ref().map(|output| output.get().to_owned());
        let result = step.error.clone().or(sleep).or_else(output);
        table.row([
            Cell::new(&step.name),
            progress(step.status),
            Cell::optional(step.ended_at.map(|end| elapsed(step.started_at, end))),
            Cell::new(excerpt(&result.unwrap_or_default(), 100)),
        ]);
    }
    table.print();
}

/// Prints an action's method and URL, and how it went. A rehearsed one leads with its `change`.
pub fn action_line(action: &Action, change: Option<Change>, with_attempt: bool) {
    let status_style = match action.status {
        ActionStatus::Completed => Style::new().green(),
        ActionStatus::Failed => Style::new().red(),
        ActionStatus::Unknown => Style::new().yellow(),
        ActionStatus::Pending | ActionStatus::NotSent => Style::new().cyan(),
    };
    let label = match change {
        Some(change) => change_style(change).apply_to(change.as_str()),
        None => status_style.apply_to(action.status.as_str()),
    };
    let reply_status = action.reply.as_ref().and_then(|reply| reply.status);
    let notes = [
        change.map(|_| action.status.as_str().replace('_', " ")),
        reply_status.map(|status| status.to_string()),
        action.duration_ms.map(|ms| format!("{ms} ms")),
        action.step.as_ref().map(|step| format!("in step {step}")),
        with_attempt.then(|| format!("attempt {}", action.attempt)),
        action.child_run_id.map(|id| id.to_string()),
        action.reused.then(|| match action.status {
            ActionStatus::Completed => "completed earlier, not sent again".to_owned(),
            _ => "caught earlier, sent again only by a full replay".to_owned(),
        }),
    ];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let request = format!("{} {}", action.request.method, action.request.url);
    let notes = style(one_line(&notes)).dim();
    say!("  {label}  {}  {notes}", one_line(&request));
}

/// Prints an action's request and reply.
pub fn exchange(action: &Action, detail: Detail) {
    let request = (&action.request.headers, &action.request.body);
    let reply = action.reply.as_ref().map(|it| (&it.headers, &it.body));
    for (label, part) in [("request:", Some(request)), ("reply:", reply)] {
        let Some((fields, text)) = part else { continue };
        let with_headers = detail == Detail::Full && !fields.is_empty();
        if with_headers || !text.is_empty() {
            say!("    {}", style(label).dim());
        }
        if with_headers {
            headers(6, fields);
        }
        body(6, text.as_bytes(), detail);
    }
    if let Some(error) = &action.error {
        say!("    {}", style(one_line(error)).red());
    }
}

pub fn logs(logs: &[Log], with_attempt: bool) {
    if !logs.is_empty() {
        heading("Logs");
        log_lines(logs, with_attempt);
    }
}

pub fn log_lines<'a>(logs: impl IntoIterator<Item = &'a Log>, with_attempt: bool) {
    for log in logs {
        let level_style = match log.level.as_str() {
            "error" => Style::new().red(),
            "warn" => Style::new().yellow(),
            _ => Style::new().dim(),
        };
        let attempt = with_attempt.then(|| format!("  attempt {}", log.attempt));
        let when = time_of_day(log.at) + &attempt.unwrap_or_default();
        let level = level_style.apply_to(format!("{:5}", one_line(&log.level)));
        let message = clean(&log.message).replace('\n', "\n      ");
        say!("  {}  {level}  {message}", style(when).dim());
    }
}

pub fn output(output: Option<&RawValue>, detail: Detail) {
    if let Some(output) = output.map(RawValue::get).filter(|json| *json != "null") {
        heading("Output");
        body(2, output.as_bytes(), detail);
    }
}

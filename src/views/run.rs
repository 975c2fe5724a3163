//! Runs and their chains.

use console::{Style, style};
use rehook_model::api::{Attempt, Run};
use rehook_model::{RunId, RunStatus};

use super::{Detail, heading, journal};
use crate::output::say;
use crate::output::table::{Cell, Table};
use crate::output::text::{elapsed, excerpt, one_line, time, time_of_day};

fn status_style(status: RunStatus) -> Style {
    match status {
        RunStatus::Succeeded => Style::new().green(),
        RunStatus::Failed => Style::new().red(),
        RunStatus::ScheduledRetry | RunStatus::Unprocessed => Style::new().yellow(),
        RunStatus::Pending | RunStatus::Running | RunStatus::Waiting => Style::new().cyan(),
        RunStatus::Cancelled => Style::new().dim(),
    }
}

fn status(run: &Run) -> Cell {
    Cell::styled(run.status, status_style(run.status))
}

/// Says in a few words what went wrong in a run.
fn error_summary(run: &Run) -> Cell {
    match &run.error {
        Some(error) => Cell::dim(excerpt(&error.message, 60)),
        None if run.has_failed_actions => Cell::styled("an action failed", Style::new().yellow()),
        None => Cell::new(""),
    }
}

pub fn list(runs: &[Run]) {
    let mut table = Table::with_header(&[
        "RUN", "CREATED", "HOOK", "STATUS", "ORIGIN", "TYPE", "RESOURCE", "EVENT", "ERROR",
    ]);
    for run in runs {
        table.row([
            Cell::new(run.id),
            Cell::new(time(run.created_at)),
            Cell::new(&run.hook),
            status(run),
            Cell::new(run.origin),
            Cell::new(excerpt(&run.event_type, 60)),
            Cell::optional(run.resource_id.as_ref()),
            Cell::new(run.event_id),
            error_summary(run),
        ]);
    }
    table.print();
}

/// Lists a chain, oldest first, and marks one of its runs. A run alone needs no list.
pub fn chain(runs: &[Run], marked: RunId) {
    let [first, _, ..] = runs else { return };
    heading(&format!("Chain of {}", first.hook));
    let mut table = Table::default();
    for run in runs {
        let origin = run.replayed_from.map(|id| format!("replayed from: {id}"));
        let mark = if run.id == marked { ">" } else { " " };
        table.row([
            Cell::new(format!("{mark} {}", run.id)),
            Cell::new(time(run.created_at)),
            status(run),
            Cell::new(origin.unwrap_or_else(|| run.origin.to_string())),
            error_summary(run),
        ]);
    }
    table.print();
}

/// Prints a run's facts, and its error.
pub fn summary(run: &Run) {
    let title = style(format!("Run {}", run.id)).bold();
    say!("{title}  {}", status_style(run.status).apply_to(run.status));
    let finished = |end| format!("{} (after {})", time(end), elapsed(run.created_at, end));
    let mut fields = Table::indented();
    fields.field("hook", Some(&run.hook));
    let event = format!("{} ({})", run.event_id, run.event_type);
    fields.field("event", Some(event));
    fields.field("origin", Some(run.origin));
    fields.field("replayed from", run.replayed_from);
    let latest = Some(run.latest_run_id).filter(|id| *id != run.id);
    fields.field("latest run", latest);
    fields.field("called by", run.parent_run_id);
    fields.field("batch", run.batch_id);
    fields.field("attempt", Some(run.attempt));
    fields.field("created", Some(time(run.created_at)));
    fields.field("finished", run.finished_at.map(finished));
    fields.field("next attempt", run.next_attempt_at.map(time));
    fields.field("actions sent", Some(run.usage).filter(|sent| *sent > 0));
    let warning = run.has_failed_actions.then_some("an action failed");
    fields.field("warning", warning);
    fields.field("error group", run.error_group.as_ref());
    fields.print();
    if let Some(error) = &run.error {
        heading("Error");
        journal::error(2, error);
    }
}

/// Prints all that a run did.
pub fn details(run: &Run, detail: Detail) {
    summary(run);
    attempts(run.attempts.as_deref().unwrap_or_default());
    let several_attempts = run.attempt > 1;
    journal::steps(run.steps.as_deref().unwrap_or_default());
    let actions = run.actions.as_deref().unwrap_or_default();
    if !actions.is_empty() {
        heading("Actions");
    }
    for action in actions {
        journal::action_line(action, None, several_attempts);
        journal::exchange(action, detail);
    }
    journal::logs(run.logs.as_deref().unwrap_or_default(), several_attempts);
    journal::output(run.output.as_deref(), detail);
}

fn attempts(attempts: &[Attempt]) {
    if attempts.is_empty() {
        return;
    }
    heading("Attempts");
    let mut table = Table::indented();
    for attempt in attempts {
        let error = attempt.error.as_ref().map(|error| match &error.location {
            Some(location) => format!("{} ({location})", excerpt(&error.message, 100)),
            None => excerpt(&error.message, 100),
        });
        table.row([
            Cell::count(attempt.number.into()),
            journal::progress(attempt.status),
            Cell::new(time(attempt.started_at)),
            Cell::optional(attempt.ended_at.map(|end| elapsed(attempt.started_at, end))),
            Cell::dim(format!("version {}", attempt.version)),
            Cell::new(error.unwrap_or_default()),
        ]);
    }
    table.print();
}

/// Prints a run in a live tail: one line, then what its latest attempt did.
pub fn ended_attempt(run: &Run) {
    let attempt = run.attempts.iter().flatten().next_back();
    let number = attempt.map_or(run.attempt, |attempt| attempt.number);
    let ended = attempt.and_then(|attempt| attempt.ended_at);
    let mut notes = vec![run.id.to_string()];
    let started = attempt.map(|attempt| attempt.started_at);
    notes.extend(started.zip(ended).map(|(start, end)| elapsed(start, end)));
    notes.extend((number > 1).then(|| format!("attempt {number}")));
    notes.extend(run.replayed_from.map(|id| format!("replayed from {id}")));
    let next = run.next_attempt_at.map(time);
    notes.extend(next.map(|at| format!("next at {at}")));
    let resource = run.resource_id.as_deref().unwrap_or_default();
    say!(
        "{}  {}  {}  {}  {}",
        style(time_of_day(ended.unwrap_or(run.created_at))).dim(),
        status_style(run.status).apply_to(run.status),
        style(one_line(&run.hook)).bold(),
        one_line(format!("{} {resource}", run.event_type).trim_end()),
        style(notes.join(", ")).dim(),
    );
    let logs = run.logs.iter().flatten();
    journal::log_lines(logs.filter(|log| log.attempt == number), false);
    let actions = run.actions.iter().flatten();
    for action in actions.filter(|action| action.attempt == number) {
        journal::action_line(action, None, false);
    }
    if let Some(error) = &run.error {
        journal::error(2, error);
    }
}

//! Previews, batches and their progress.

use console::{Style, style};
use indicatif::{ProgressBar, ProgressStyle};
use rehook_model::Mode;
use rehook_model::api::{Batch, BatchRequest, BatchState, Preview, Skipped, Tally};
use rehook_wording::prelude::*;

use crate::output::say;
use crate::output::table::{Cell, Table};
use crate::output::text::{LOCAL_ZONE, count, elapsed, number, one_line, time};

pub fn title(mode: Mode) -> &'static str {
    match mode {
        Mode::Replay => "Replay",
        Mode::Retry => "Retry",
    }
}

pub fn preview(hook: &str, request: &BatchRequest, preview: &Preview) {
    let runs = request.filter.in_words(&LOCAL_ZONE);
    let title = format!("{} of {hook}: {runs}", title(request.mode));
    say!("{}", style(one_line(&title)).bold());
    let mut table = Table::indented();
    table.row([Cell::count(preview.matched), Cell::new("match")]);
    let will_run = Cell::styled("will run", Style::new().green());
    table.row([Cell::count(preview.count), will_run]);
    skip_rows(&mut table, &preview.skipped);
    table.print();

    if preview.count > preview.max_batch {
        let most = number(preview.max_batch);
        let warning = format!("The plan allows {most} in a batch; narrow it with --from and --to.");
        say!("\n{}", style(warning).yellow());
    }
    if let Some(warning) = repeats(preview) {
        say!("\n{warning}");
    }
}

pub fn repeats(preview: &Preview) -> Option<String> {
    let repeats = preview.repeats.iter().map(|each| each.in_words());
    let repeats = one_line(&repeats.collect::<Vec<_>>().join(", "));
    let title = style("These completed writes would happen again:").yellow();
    let remark = match preview.safe_to_rerun {
        true => "\nThe hook is marked safe_to_rerun.",
        false => "",
    };
    (!preview.repeats.is_empty()).then(|| format!("{title} {repeats}{remark}"))
}

pub fn skip_rows(table: &mut Table, skipped: &Skipped) {
    for (reason, runs) in skipped.iter().filter(|(_, runs)| **runs > 0) {
        let explanation = match reason.can_be_included() {
            true => format!("{} (--include {reason} overrides)", reason.in_words()),
            false => reason.in_words().to_owned(),
        };
        let label = Cell::styled(format!("skipped: {reason}"), Style::new().yellow());
        table.row([Cell::count(*runs), label, Cell::dim(explanation)]);
    }
}

fn state_style(state: BatchState) -> Style {
    match state {
        BatchState::Running => Style::new().cyan(),
        BatchState::Completed => Style::new().green(),
        BatchState::Paused => Style::new().yellow(),
        BatchState::Cancelled | BatchState::Stopped => Style::new().red(),
    }
}

fn state(batch: &Batch) -> String {
    let finishing = if batch.finishing { ", finishing" } else { "" };
    format!("{}{finishing}", batch.state)
}

fn tally(tally: &Tally) -> String {
    let others = [
        (tally.failed, "failed"),
        (tally.retrying, "retrying"),
        (tally.running, "running"),
        (tally.queued, "queued"),
        (tally.skipped, "skipped"),
        (tally.dropped, "dropped"),
    ];
    let others = others.into_iter().filter(|(runs, _)| *runs > 0);
    let parts = [(tally.succeeded, "succeeded")].into_iter().chain(others);
    let parts = parts.map(|(runs, word)| format!("{} {word}", number(runs)));
    parts.collect::<Vec<_>>().join(", ")
}

pub fn list(batches: &[Batch]) {
    let titles = [
        "BATCH", "CREATED", "HOOK", "MODE", "STATE", "TOTAL", "TALLY",
    ];
    let mut table = Table::with_header(&titles);
    for batch in batches {
        table.row([
            Cell::new(batch.id),
            Cell::new(time(batch.created_at)),
            Cell::new(&batch.hook),
            Cell::new(batch.mode),
            Cell::styled(state(batch), state_style(batch.state)),
            Cell::count(batch.total),
            Cell::new(tally(&batch.tally)),
        ]);
    }
    table.print();
}

pub fn details(batch: &Batch) {
    let title = style(format!("Batch {}", batch.id)).bold();
    let state = state_style(batch.state).apply_to(state(batch));
    say!("{title}  {state}");
    let mut mode = batch.mode.to_string();
    if batch.skip_completed {
        mode += ", skipping completed writes";
    }
    let ended = |end| format!("{} (after {})", time(end), elapsed(batch.created_at, end));
    let mut fields = Table::indented();
    fields.field("reason", batch.message.as_ref().or(batch.reason.as_ref()));
    fields.field("hook", Some(&batch.hook));
    fields.field("mode", Some(mode));
    fields.field("filter", Some(batch.filter.in_words(&LOCAL_ZONE)));
    fields.field("rate", batch.rate);
    fields.field("created", Some(time(batch.created_at)));
    fields.field("ended", batch.ended_at.map(ended));
    fields.field("dismissed", batch.dismissed.then_some("yes"));
    fields.field("total", Some(count(batch.total, "run")));
    fields.field("tally", Some(tally(&batch.tally)));
    fields.print();
    let mut skipped = Table::indented();
    skip_rows(&mut skipped, &batch.skipped);
    skipped.print();
}

/// The bar is drawn on standard error, and only if that is a terminal.
pub fn progress_bar(batch: &Batch) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:24.cyan} {human_pos}/{human_len}  {wide_msg}");
    ProgressBar::new(batch.total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

pub fn advance(bar: &ProgressBar, batch: &Batch) {
    let unfinished = batch.tally.queued + batch.tally.running;
    bar.set_position(batch.total.saturating_sub(unfinished));
    bar.set_message(tally(&batch.tally));
}

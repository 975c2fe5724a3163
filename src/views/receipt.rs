//! A recovery's receipt: what became of every event, what is still wrong, and what cannot be known.

use console::{Style, style};
use rehook_model::api::{Receipt, Recovery};
use rehook_model::{RunError, RunStatus};
use rehook_wording::prelude::*;
use rehook_wording::recovery::Tone;

use super::{heading, more, recovery};
use crate::context::Context;
use crate::output::say;
use crate::output::table::{Cell, Table};
use crate::output::text::{count, elapsed, excerpt, one_line};

const CAUSES_SHOWN: usize = 5;
/// The most notes shown for one cause, since a thousand shops can share it.
const UNKNOWNS_SHOWN: usize = 5;

pub fn show(context: &Context, ended: &Recovery) {
    let title = style(format!("Recovery {}", ended.id)).bold();
    let state = recovery::state_style(ended.state).apply_to(ended.state);
    let took = elapsed(ended.created_at, ended.ended_at.unwrap_or(ended.created_at));
    say!("\n{title}  {state} after {took}");
    say!("{}", style(recovery::scope(ended)).dim());
    heading("What it did");
    recovery::work(ended);
    failure(ended);
    let Some(receipt) = &ended.receipt else {
        return;
    };
    events(receipt, "in the window");
    causes(context, ended, receipt);
    unknown(receipt);
    if let Some((tone, verdict)) = ended.verdict("above") {
        say!("\n{}", tone_style(tone).apply_to(verdict));
    }
}

fn tone_style(tone: Tone) -> Style {
    match tone {
        Tone::Good => Style::new().green(),
        Tone::Plain => Style::new(),
        Tone::Busy => Style::new().cyan(),
        Tone::Warn => Style::new().yellow(),
        Tone::Bad => Style::new().red(),
    }
}

pub fn failure(ended: &Recovery) {
    if let Some(error) = &ended.error {
        say!("\n{} {}", style("It stopped:").red(), one_line(error));
    }
}

pub fn events(receipt: &Receipt, when: &str) {
    heading(&format!("{} {when}", count(receipt.total, "event")));
    let mut table = Table::indented();
    for line in receipt.events.lines() {
        let words = Cell::styled(line.words, tone_style(line.tone));
        table.row([Cell::count(line.events), words]);
    }
    table.print();
}

pub fn causes(context: &Context, recovery: &Recovery, receipt: &Receipt) {
    let groups = &receipt.error_groups;
    if groups.is_empty() {
        return;
    }
    heading("Why they are failing");
    for group in groups.iter().take(CAUSES_SHOWN) {
        let runs = count(group.count, "run");
        let hook = one_line(&group.hook);
        say!("  {runs} of {hook}: {}", excerpt(&group.message, 200));
        let inspect = context.command(["inspect", &group.run_id.to_string()]);
        say!("    {} {inspect}", style("see one:").dim());
        if group.code == RunError::OUTCOME_UNKNOWN {
            let id = recovery.id.to_string();
            let verb = match group.status {
                RunStatus::Unprocessed => "replay",
                _ => "retry",
            };
            let words = [verb, "--hook", &group.hook, "--recovery", &id];
            let which = ["--error-group", &group.id, "--include", &group.code];
            let retry = context.command(words.into_iter().chain(which));
            let label = style("if it is safe to send again:").dim();
            say!("    {label} {retry}");
        }
    }
    more(2, groups.len().saturating_sub(CAUSES_SHOWN), "cause");
}

pub fn unknown(receipt: &Receipt) {
    if receipt.unknown.is_empty() {
        return;
    }
    heading("What cannot be known");
    for alike in receipt.unknown_by_cause() {
        for each in alike.iter().take(UNKNOWNS_SHOWN) {
            let subject = style(one_line(&each.subject())).yellow();
            say!("  {subject} {}", excerpt(&each.message, 400));
        }
        more(2, alike.len().saturating_sub(UNKNOWNS_SHOWN), "such note");
    }
}

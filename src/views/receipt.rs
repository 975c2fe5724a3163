//! A recovery's receipt: what became of every event, what is still wrong, and what cannot be known.

use console::{Style, style};
use rehook_model::RunError;
use rehook_model::api::{Receipt, Recovery, Unknown};

use super::{heading, more, recovery};
use crate::context::Context;
use crate::output::say;
use crate::output::table::{Cell, Table};
use crate::output::text::{count, elapsed, excerpt, one_line};

const CAUSES_SHOWN: usize = 5;
/// Of one cause. A thousand shops can share it.
const UNKNOWNS_SHOWN: usize = 5;

pub fn show(context: &Context, ended: &Recovery) {
    let title = style(format!("Recovery {}", ended.id)).bold();
    let state = recovery::state_style(ended.state).apply_to(ended.state);
    let took = elapsed(ended.created_at, ended.ended_at.unwrap_or(ended.created_at));
    say!("\n{title}  {state} after {took}");
    say!("{}", style(recovery::scope(ended)).dim());
    heading("What it did");
    recovery::work(ended);
    let Some(receipt) = &ended.receipt else {
        return failure(ended);
    };
    events(receipt, "in the window");
    causes(context, ended, receipt);
    unknown(receipt);
    verdict(ended, receipt);
}

pub fn failure(ended: &Recovery) {
    if let Some(error) = &ended.error {
        say!("\n{} {}", style("It stopped:").red(), one_line(error));
    }
}

pub fn events(receipt: &Receipt, when: &str) {
    heading(&format!("{} {when}", count(receipt.total, "event")));
    let (all, plain) = (receipt.events, Style::new());
    let (good, open, bad) = (
        Style::new().green(),
        Style::new().cyan(),
        Style::new().red(),
    );
    let rows = [
        (all.succeeded, "arrived and succeeded", &good),
        (
            all.released,
            "released from quarantine, and succeeded",
            &good,
        ),
        (
            all.recovered,
            "recovered from the provider, and succeeded",
            &good,
        ),
        (all.retried, "retried or replayed, and succeeded", &good),
        (
            all.superseded,
            "superseded by a newer event, so not sent",
            &plain,
        ),
        (
            all.late_duplicates,
            "came after being recovered, so not run twice",
            &plain,
        ),
        (all.no_hook, "matched no hook", &plain),
        (all.cancelled, "cancelled", &plain),
        (all.under_way, "still under way", &open),
        (all.still_failing, "still failing", &bad),
    ];
    let mut table = Table::indented();
    for (events, words, style) in rows.into_iter().filter(|(events, ..)| *events > 0) {
        table.row([Cell::count(events), Cell::styled(words, style.clone())]);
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
        let (runs, hook) = (count(group.count, "run"), one_line(&group.hook));
        say!("  {runs} of {hook}: {}", excerpt(&group.message, 200));
        let run = group.run_id.to_string();
        say!(
            "    {} {}",
            style("see one:").dim(),
            context.command(["inspect", &run])
        );
        if group.code == RunError::OUTCOME_UNKNOWN {
            let (id, include) = (recovery.id.to_string(), RunError::OUTCOME_UNKNOWN);
            let words = ["retry", "--hook", &group.hook, "--recovery", &id];
            let which = ["--error-group", &group.id, "--include", include];
            let retry = context.command(words.into_iter().chain(which));
            say!(
                "    {} {retry}",
                style("if it is safe to send again:").dim()
            );
        }
    }
    more(2, groups.len().saturating_sub(CAUSES_SHOWN), "cause");
}

/// What a message is about, less the names that it gives itself.
pub fn subject<const N: usize>(source: &str, names: [Option<&str>; N], message: &str) -> String {
    let names = names
        .into_iter()
        .flatten()
        .filter(|name| !message.contains(name));
    let all: Vec<&str> = [source].into_iter().chain(names).collect();
    one_line(&format!("{}:", all.join(", ")))
}

pub fn unknown(receipt: &Receipt) {
    if receipt.unknown.is_empty() {
        return;
    }
    heading("What cannot be known");
    let is_alike = |a: &Unknown, b: &Unknown| (a.code, &a.source) == (b.code, &b.source);
    for alike in receipt.unknown.chunk_by(is_alike) {
        for each in alike.iter().take(UNKNOWNS_SHOWN) {
            let names = [each.account.as_deref(), each.event_type.as_deref()];
            let subject = style(subject(&each.source, names, &each.message)).yellow();
            say!("  {subject} {}", excerpt(&each.message, 400));
        }
        more(2, alike.len().saturating_sub(UNKNOWNS_SHOWN), "such note");
    }
}

/// The last line, which is the one that people read.
fn verdict(ended: &Recovery, receipt: &Receipt) {
    let mut findings = ended.sources.iter().flat_map(|it| &it.subscriptions);
    let (failing, under_way) = (receipt.events.still_failing, receipt.events.under_way);
    let line = if failing > 0 {
        let events = count(failing, "event");
        style(format!(
            "{events} still failing. Mend the cause and recover again: what has succeeded is not repeated."
        ))
        .red()
    } else if findings.any(|finding| !finding.repaired) {
        style("No run is failing, but a subscription needs mending: see above.".to_owned()).red()
    } else if under_way > 0 {
        let events = count(under_way, "event");
        style(format!(
            "Nothing is failing, with {events} still under way."
        ))
        .cyan()
    } else if !receipt.unknown.is_empty() {
        style("Nothing is failing, but events may be missing: see above.".to_owned()).yellow()
    } else {
        style("Nothing is failing, and nothing is missing.".to_owned()).green()
    };
    say!("\n{line}");
}

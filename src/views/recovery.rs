//! A recovery's plan, its progress, and what it did.

use console::{Style, style};
use indicatif::ProgressBar;
use rehook_model::api::{JobState, Recovery, SourceRecovery};
use rehook_wording::prelude::*;
use rehook_wording::recovery::subject_of;

use super::{heading, more, receipt};
use crate::context::Context;
use crate::output::table::{Cell, Table};
use crate::output::text::{excerpt, number, one_line, time};
use crate::output::{note, say};

const FINDINGS_SHOWN: usize = 5;

pub fn state_style(state: JobState) -> Style {
    match state {
        JobState::Running => Style::new().cyan(),
        JobState::Completed => Style::new().green(),
        JobState::Failed => Style::new().red(),
    }
}

/// Describes a recovery's scope, such as "2026-10-18 09:00:00 to 2026-10-18 12:00:00, hook app".
pub fn scope(recovery: &Recovery) -> String {
    let mut parts = vec![format!("{} to {}", time(recovery.from), time(recovery.to))];
    parts.extend(recovery.narrowed_to());
    one_line(&parts.join(", "))
}

pub fn plan(context: &Context, plan: &Recovery) {
    say!("{}", style(format!("Plan for {}", scope(plan))).bold());
    let Some(so_far) = &plan.receipt else {
        return receipt::failure(plan);
    };
    receipt::events(so_far, "so far");
    receipt::causes(context, plan, so_far);
    heading("What it will do");
    work(plan);
    for note in plan.plan_notes() {
        say!("  {note}");
    }
    receipt::unknown(so_far);
}

/// Prints what a recovery did, or what a dry run would do.
pub fn work(recovery: &Recovery) {
    let lines = recovery.work();
    if lines.is_empty() {
        say!("  {}", Recovery::NO_WORK);
    }
    let mut table = Table::indented();
    for line in lines {
        table.row([
            Cell::new(format!("{} {}", line.kind, line.name)),
            Cell::count(line.count),
            Cell::new(line.verb),
            Cell::dim(line.why),
        ]);
    }
    table.print();
    recovery.sources.iter().for_each(subscriptions);
    for hook in &recovery.hooks {
        for obstacle in &hook.obstacles {
            let held = style(one_line(&obstacle.subject(&hook.hook))).red();
            say!("  {held} {}", excerpt(&obstacle.message, 400));
        }
        if let Some(wait) = hook.wait(true) {
            say!("  {}", one_line(&wait));
        }
    }
}

fn subscriptions(source: &SourceRecovery) {
    let findings = &source.subscriptions;
    for finding in findings.iter().take(FINDINGS_SHOWN) {
        let subject = subject_of(&source.source, &[Some(&finding.account)], &finding.message);
        let subject = one_line(&subject);
        let subject = match finding.repaired {
            true => style(subject).green(),
            false => style(subject).red(),
        };
        say!("  {subject} {}", excerpt(&finding.message, 400));
    }
    let left_out = findings.len().saturating_sub(FINDINGS_SHOWN);
    more(2, left_out, "subscription");
}

pub fn list(recoveries: &[Recovery]) {
    let titles = [
        "RECOVERY", "CREATED", "STATE", "EVENTS", "FAILING", "WINDOW",
    ];
    let mut table = Table::with_header(&titles);
    for recovery in recoveries {
        let receipt = recovery.receipt.as_ref();
        table.row([
            Cell::new(recovery.id),
            Cell::new(time(recovery.created_at)),
            match recovery.dry_run {
                true => Cell::dim("dry run"),
                false => Cell::styled(recovery.state, state_style(recovery.state)),
            },
            Cell::optional(receipt.map(|it| number(it.total))),
            Cell::optional(receipt.map(|it| number(it.events.still_failing))),
            Cell::new(scope(recovery)),
        ]);
    }
    table.print();
}

/// A line on standard error that is redrawn on a terminal, and erased when this is dropped.
pub struct Progress {
    line: ProgressBar,
    /// The waits that have been printed as lasting lines, since only a person may be able to end them.
    told: Vec<String>,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            line: ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear),
            told: Vec::new(),
        }
    }

    pub fn show(&mut self, recovery: &Recovery) {
        for hook in recovery.hooks.iter().filter(|_| !recovery.dry_run) {
            let Some(wait) = hook.wait(false).as_deref().map(one_line) else {
                continue;
            };
            if !self.told.contains(&wait) {
                self.line.suspend(|| note!("{wait}"));
                self.told.push(wait);
            }
        }
        self.line.set_message(recovery.doing());
        self.line.tick();
    }
}

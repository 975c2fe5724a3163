//! A recovery's plan, its progress, and what it did.

use console::{Style, style};
use indicatif::ProgressBar;
use rehook_model::api::{HookRecovery, JobState, Recovery, RecoveryStep, SourceRecovery};

use super::{heading, more, receipt};
use crate::context::Context;
use crate::output::table::{Cell, Table};
use crate::output::text::{count, excerpt, number, one_line, time};
use crate::output::{note, say};

const FINDINGS_SHOWN: usize = 5;

pub fn state_style(state: JobState) -> Style {
    match state {
        JobState::Running => Style::new().cyan(),
        JobState::Completed => Style::new().green(),
        JobState::Failed => Style::new().red(),
    }
}

/// Such as "2026-10-18 09:00:00 to 2026-10-18 12:00:00, hook app".
pub fn scope(recovery: &Recovery) -> String {
    let mut text = format!("{} to {}", time(recovery.from), time(recovery.to));
    for (what, name) in [
        ("source", &recovery.source),
        ("hook", &recovery.hook),
        ("account", &recovery.account),
    ] {
        text.extend(name.as_ref().map(|name| format!(", {what} {name}")));
    }
    one_line(&text)
}

pub fn plan(context: &Context, plan: &Recovery) {
    say!("{}", style(format!("Plan for {}", scope(plan))).bold());
    let Some(standing) = &plan.receipt else {
        return receipt::failure(plan);
    };
    receipt::events(standing, "so far");
    receipt::causes(context, plan, standing);
    heading("What it will do");
    work(plan);
    if plan.sources.iter().any(|it| it.reconciliation_id.is_some()) {
        say!(
            "  It will also check the subscriptions, and make declared ones again if they have vanished."
        );
    }
    if let Some(rate) = plan.rate {
        say!("  Replays and retries start at up to {rate} for each hook.");
    }
    receipt::unknown(standing);
}

/// What a recovery did, or what a dry run would do.
pub fn work(recovery: &Recovery) {
    let mut rows = Vec::new();
    for source in &recovery.sources {
        rows.extend(source_row(source, recovery.dry_run));
    }
    for hook in &recovery.hooks {
        rows.extend(hook_rows(hook, recovery.dry_run));
    }
    if rows.is_empty() {
        say!("  Nothing: no run needs sending, and no source can be reconciled.");
    }
    let mut table = Table::indented();
    rows.into_iter().for_each(|row| table.row(row));
    table.print();
    recovery.sources.iter().for_each(subscriptions);
    for hook in &recovery.hooks {
        let name = one_line(&hook.hook);
        for obstacle in &hook.obstacles {
            let held = format!("{} of {name} not sent:", count(obstacle.runs, "run"));
            say!(
                "  {} {}",
                style(held).red(),
                excerpt(&obstacle.message, 400)
            );
        }
        if let Some(batch) = hook.waiting_for {
            say!("  It will first wait for batch {batch} of {name} to end.");
        }
    }
}

fn subscriptions(source: &SourceRecovery) {
    let findings = &source.subscriptions;
    for finding in findings.iter().take(FINDINGS_SHOWN) {
        let subject = receipt::subject(&source.source, [Some(&finding.account)], &finding.message);
        let subject = match finding.repaired {
            true => style(subject).green(),
            false => style(subject).red(),
        };
        say!("  {subject} {}", excerpt(&finding.message, 400));
    }
    more(
        2,
        findings.len().saturating_sub(FINDINGS_SHOWN),
        "subscription",
    );
}

fn source_row(source: &SourceRecovery, is_dry: bool) -> Option<[Cell; 4]> {
    source.reconciliation_id?;
    let (events, verb) = match is_dry {
        true => (source.gaps, "to recover"),
        false => (source.recovered, "recovered"),
    };
    let (gaps, checked) = (number(source.gaps), count(source.checked, "record"));
    Some([
        Cell::new(format!("source {}", source.source)),
        Cell::count(events),
        Cell::new(verb),
        Cell::dim(format!("{gaps} missing, of {checked} at the provider")),
    ])
}

fn hook_rows(hook: &HookRecovery, is_dry: bool) -> Vec<[Cell; 4]> {
    let (replay, retry, skip) = match is_dry {
        true => ("to replay", "to retry", "to skip"),
        false => ("replayed", "retried", "skipped"),
    };
    let sent = [
        (hook.replayed, replay, "kept, but never run"),
        (hook.retried, retry, "failed, or awaiting a retry"),
    ];
    let skipped = hook.skipped.iter();
    let skipped = skipped.map(|(reason, runs)| (*runs, skip, reason.in_words()));
    let row = |(runs, verb, why)| {
        let name = Cell::new(format!("hook {}", hook.hook));
        [name, Cell::count(runs), Cell::new(verb), Cell::dim(why)]
    };
    let all = sent.into_iter().chain(skipped);
    all.filter(|(runs, ..)| *runs > 0).map(row).collect()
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
    /// What has been said for good, since only a person may be able to end the wait.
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
            let Some(batch) = hook.waiting_for else {
                continue;
            };
            let name = one_line(&hook.hook);
            let wait = format!(
                "Waiting for batch {batch} of {name} to end. If it is paused, resume or cancel it."
            );
            if !self.told.contains(&wait) {
                self.line.suspend(|| note!("{wait}"));
                self.told.push(wait);
            }
        }
        self.line.set_message(doing(recovery));
        self.line.tick();
    }
}

fn doing(recovery: &Recovery) -> String {
    let (sources, hooks) = (&recovery.sources, &recovery.hooks);
    let checked = count(sources.iter().map(|it| it.checked).sum::<u64>(), "record");
    let gaps = number(sources.iter().map(|it| it.gaps).sum::<u64>());
    let sent: u64 = hooks.iter().map(|it| it.replayed + it.retried).sum();
    let queued = number(hooks.iter().map(|it| it.queued).sum::<u64>());
    match recovery.step {
        Some(RecoveryStep::Reconcile) => format!("Reconciling: {checked} checked, {gaps} missing"),
        _ if recovery.dry_run => "Making the plan".to_owned(),
        Some(RecoveryStep::Release) => "Releasing the quarantine".to_owned(),
        Some(RecoveryStep::Resend) => {
            format!(
                "Replaying and retrying: {} sent, {queued} queued",
                number(sent)
            )
        }
        Some(RecoveryStep::FirstAttempts | RecoveryStep::LastAttempts) => {
            format!("Waiting for {}", count(recovery.awaited, "run"))
        }
        Some(RecoveryStep::Receipt) | None => "Writing the receipt".to_owned(),
    }
}

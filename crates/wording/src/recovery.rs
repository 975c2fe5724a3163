//! How a recovery reads, in a terminal and on a page alike.

use easy_ext::ext;
use rehook_model::api::{
    HookRecovery, Obstacle, Outcomes, Receipt, Recovery, RecoveryStep, Unknown,
};

use crate::refusal::RefusalWords;
use crate::text::{count, number};

/// Whether a line is good news.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Plain,
    Busy,
    Warn,
    Bad,
}

impl Tone {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Plain => "plain",
            Self::Busy => "busy",
            Self::Warn => "warn",
            Self::Bad => "bad",
        }
    }
}

/// One line of a receipt.
pub struct OutcomeLine {
    pub events: u64,
    pub words: &'static str,
    pub tone: Tone,
    /// The parameters that, beside `recovery`, select these events' runs, if any do.
    pub filter: Option<&'static str>,
}

/// One thing that a recovery did, or would do.
pub struct WorkLine<'a> {
    /// `source` or `hook`.
    pub kind: &'static str,
    pub name: &'a str,
    pub count: u64,
    pub verb: &'static str,
    pub why: String,
}

#[ext(OutcomesWords)]
pub impl Outcomes {
    /// Returns a line for each outcome that has any events.
    fn lines(&self) -> Vec<OutcomeLine> {
        use Tone::{Bad, Busy, Good, Plain};
        #[rustfmt::skip]
        let all = [
            (self.succeeded, "arrived and succeeded", Good, None),
            (self.released, "released from quarantine, and succeeded", Good, None),
            (self.recovered, "recovered from the provider, and succeeded", Good, Some("origin=reconciled&status=succeeded")),
            (self.retried, "retried or replayed, and succeeded", Good, None),
            (self.superseded, "superseded by a newer event, so not sent", Plain, None),
            (self.late_duplicates, "came after being recovered, so not run twice", Plain, None),
            (self.no_hook, "matched no hook", Plain, None),
            (self.cancelled, "cancelled", Plain, Some("status=cancelled")),
            (self.under_way, "still under way", Busy, Some("status=pending,running,waiting")),
            (self.still_failing, "still failing", Bad, Some("unresolved=true")),
        ];
        let lines = all.map(|(events, words, tone, filter)| OutcomeLine {
            events,
            words,
            tone,
            filter,
        });
        lines.into_iter().filter(|it| it.events > 0).collect()
    }
}

#[ext(ReceiptWords)]
pub impl Receipt {
    /// Groups the unknowns by cause and source, since a thousand shops can share a cause.
    fn unknown_by_cause(&self) -> impl Iterator<Item = &[Unknown]> {
        (self.unknown).chunk_by(|a, b| (a.code, &a.source) == (b.code, &b.source))
    }
}

/// Names what a message is about, without the names that the message gives itself.
pub fn subject_of(source: &str, names: &[Option<&str>], message: &str) -> String {
    let names = names.iter().flatten().copied();
    let names = names.filter(|name| !message.contains(name));
    let all: Vec<&str> = [source].into_iter().chain(names).collect();
    format!("{}:", all.join(", "))
}

#[ext(UnknownWords)]
pub impl Unknown {
    fn subject(&self) -> String {
        let names = [self.account.as_deref(), self.event_type.as_deref()];
        subject_of(&self.source, &names, &self.message)
    }
}

#[ext(ObstacleWords)]
pub impl Obstacle {
    fn subject(&self, hook: &str) -> String {
        format!("{} of {hook} not sent:", count(self.runs, "run"))
    }
}

#[ext(HookRecoveryWords)]
pub impl HookRecovery {
    /// Says which batch the recovery waits for, since only a person may be able to end that wait.
    fn wait(&self, is_plan: bool) -> Option<String> {
        let batch = self.waiting_for?;
        let name = &self.hook;
        Some(match is_plan {
            true => format!("It will first wait for batch {batch} of {name} to end."),
            false => format!(
                "Waiting for batch {batch} of {name} to end. If it is paused, resume or cancel it."
            ),
        })
    }
}

#[ext(RecoveryWords)]
pub impl Recovery {
    const NO_WORK: &str = "Nothing: no run needs sending, and no source can be reconciled.";

    /// Returns a phrase such as `hook app` for each name that narrows the recovery.
    fn narrowed_to(&self) -> Vec<String> {
        let names = [
            ("source", &self.source),
            ("hook", &self.hook),
            ("account", &self.account),
        ];
        let said = names.map(|(what, name)| Some(format!("{what} {}", name.as_ref()?)));
        said.into_iter().flatten().collect()
    }

    fn work(&self) -> Vec<WorkLine<'_>> {
        let [recover, replay, retry, skip] = match self.dry_run {
            true => ["to recover", "to replay", "to retry", "to skip"],
            false => ["recovered", "replayed", "retried", "skipped"],
        };
        let mut lines = Vec::new();
        for source in (self.sources.iter()).filter(|it| it.reconciliation_id.is_some()) {
            let gaps = number(source.gaps);
            let checked = count(source.checked, "record");
            lines.push(WorkLine {
                kind: "source",
                name: &source.source,
                count: match self.dry_run {
                    true => source.gaps,
                    false => source.recovered,
                },
                verb: recover,
                why: format!("{gaps} missing, of {checked} at the provider"),
            });
        }
        for hook in &self.hooks {
            let sent = [
                (hook.replayed, replay, "kept, but never run"),
                (hook.retried, retry, "failed, or awaiting a retry"),
            ];
            let skipped = hook.skipped.iter();
            let skipped = skipped.map(|(reason, runs)| (*runs, skip, reason.in_words()));
            let all = sent.into_iter().chain(skipped).filter(|it| it.0 > 0);
            lines.extend(all.map(|(count, verb, why)| WorkLine {
                kind: "hook",
                name: &hook.hook,
                count,
                verb,
                why: why.to_owned(),
            }));
        }
        lines
    }

    /// Returns the notes that follow the counts of a plan.
    fn plan_notes(&self) -> Vec<String> {
        let reconciles = self.sources.iter().any(|it| it.reconciliation_id.is_some());
        let subscriptions = "It will also check the subscriptions, and make declared ones again if they have vanished.";
        let rate = (self.rate)
            .map(|rate| format!("Replays and retries start at up to {rate} for each hook."));
        let subscriptions = reconciles.then(|| subscriptions.to_owned());
        subscriptions.into_iter().chain(rate).collect()
    }

    /// Says what the recovery is doing while it runs.
    fn doing(&self) -> String {
        let Recovery { sources, hooks, .. } = self;
        let checked = count(sources.iter().map(|it| it.checked).sum::<u64>(), "record");
        let gaps = number(sources.iter().map(|it| it.gaps).sum::<u64>());
        let sent = number(hooks.iter().map(|it| it.replayed + it.retried).sum::<u64>());
        let queued = number(hooks.iter().map(|it| it.queued).sum::<u64>());
        match self.step {
            Some(RecoveryStep::Reconcile) => {
                format!("Reconciling: {checked} checked, {gaps} missing")
            }
            _ if self.dry_run => "Making the plan".to_owned(),
            Some(RecoveryStep::Release) => "Releasing the quarantine".to_owned(),
            Some(RecoveryStep::Resend) => {
                format!("Replaying and retrying: {sent} sent, {queued} queued")
            }
            Some(RecoveryStep::FirstAttempts | RecoveryStep::LastAttempts) => {
                format!("Waiting for {}", count(self.awaited, "run"))
            }
            Some(RecoveryStep::Receipt) | None => "Writing the receipt".to_owned(),
        }
    }

    /// Returns the one line that people read. `details` says where the rest is, such as `above`.
    fn verdict(&self, details: &str) -> Option<(Tone, String)> {
        let receipt = self.receipt.as_ref()?;
        let mut findings = self.sources.iter().flat_map(|it| &it.subscriptions);
        let failing = receipt.events.still_failing;
        let under_way = receipt.events.under_way;
        Some(if failing > 0 {
            let events = count(failing, "event");
            let next = "Mend the cause and recover again: what has succeeded is not repeated.";
            (Tone::Bad, format!("{events} still failing. {next}"))
        } else if findings.any(|finding| !finding.repaired) {
            let words = "No run is failing, but a subscription needs mending";
            (Tone::Bad, format!("{words}: see {details}."))
        } else if under_way > 0 {
            let events = count(under_way, "event");
            let words = format!("Nothing is failing, with {events} still under way.");
            (Tone::Busy, words)
        } else if !receipt.unknown.is_empty() {
            let words = "Nothing is failing, but events may be missing";
            (Tone::Warn, format!("{words}: see {details}."))
        } else {
            let words = "Nothing is failing, and nothing is missing.";
            (Tone::Good, words.to_owned())
        })
    }
}

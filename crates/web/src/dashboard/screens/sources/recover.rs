//! A recovery, from its window to its receipt.

use std::time::Duration;

use askama::Template;
use rehook_model::api::{HookRecovery, JobState, Page, Recovery, RecoveryRequest, RecoveryStep};
use rehook_model::{RunError, Time};
use rehook_wording::prelude::*;
use rehook_wording::recovery::{WorkLine, subject_of};

use crate::dashboard::{Screen, View, address, render, words};
use crate::extract::Path;

const DAY: Duration = Duration::from_secs(86_400);
const PRESETS: [(u32, &str); 5] = [
    (1, "hour"),
    (6, "6 hours"),
    (24, "24 hours"),
    (72, "3 days"),
    (168, "7 days"),
];
/// The most notes shown for one cause or one source, since a thousand shops can share a cause.
const NOTES_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "sources/recover.html")]
struct Choice {
    view: View,
    from: Time,
    to: Option<Time>,
    sources: Vec<String>,
    hooks: Vec<String>,
    earlier: Page<Recovery>,
}

impl Choice {
    /// An empty `to` field means now. The default is a future time, which the API reads as now.
    fn defaults(&self) -> serde_json::Value {
        serde_json::json!({ "dryRun": true, "to": self.view.now + 365 * DAY })
    }
}

pub(super) async fn choose(view: View) -> Screen {
    let (page, mut query) = view.paging()?;
    let sources = view.engine.sources(&view.caller);
    let hooks = view.engine.hooks(&view.caller);
    let recoveries = view.engine.recoveries(&view.caller);
    let (sources, hooks, earlier) =
        tokio::try_join!(sources.list(), hooks.list(), recoveries.list(page))?;
    render(Choice {
        from: query.take("from")?.unwrap_or(view.now - DAY),
        to: query.take("to")?,
        sources: sources.items.into_iter().map(|it| it.name).collect(),
        hooks: hooks.items.into_iter().map(|it| it.name).collect(),
        earlier,
        view,
    })
}

#[derive(Template)]
#[template(path = "sources/recovery.html")]
struct One {
    view: View,
    it: Recovery,
}

impl One {
    fn title(&self) -> &'static str {
        match self.it.dry_run {
            true => "Recovery plan",
            false => "Recovery",
        }
    }

    /// Returns the request that carries this plan out.
    fn request(&self) -> String {
        let plan = &self.it;
        let request = RecoveryRequest {
            from: Some(plan.from),
            to: Some(plan.to),
            source: plan.source.clone(),
            hook: plan.hook.clone(),
            account: plan.account.clone(),
            rate: plan.rate,
            dry_run: false,
        };
        serde_json::json!(request).to_string()
    }

    /// Returns the address of the form, filled in as it was for this recovery.
    fn form(&self) -> String {
        let it = &self.it;
        let pairs = [
            ("from", Some(it.from.to_string())),
            // The field holds whole seconds, and must not narrow the window.
            ("to", Some((it.to + Duration::from_millis(999)).to_string())),
            ("source", it.source.clone()),
            ("hook", it.hook.clone()),
            ("account", it.account.clone()),
            ("rate", it.rate.map(|rate| rate.to_string())),
        ];
        let given = pairs.map(|(name, value)| (name, value.unwrap_or_default()));
        address("/recover", given)
    }

    fn runs(&self) -> String {
        match &self.it.hook {
            Some(hook) => format!("/hooks/{hook}/logs?recovery={}", self.it.id),
            None => format!("/runs?recovery={}", self.it.id),
        }
    }

    fn link(&self, line: &WorkLine<'_>) -> String {
        let mut sources = self.it.sources.iter();
        let source = sources.find(|it| line.kind == "source" && it.source == line.name);
        match source.and_then(|it| it.reconciliation_id) {
            Some(id) => format!("/reconciliations/{id}"),
            None => format!("/hooks/{}/logs?recovery={}", line.name, self.it.id),
        }
    }

    fn wait_of(&self, hook: &HookRecovery) -> String {
        hook.wait(self.it.dry_run).unwrap_or_default()
    }

    /// Lists each step's name, and whether it is `done`, `current` or `ahead`.
    fn steps(&self) -> Vec<(&'static str, &'static str)> {
        let each = RecoveryStep::ALL.iter().map(|step| {
            let name = match step {
                RecoveryStep::Release => "Release the quarantine",
                RecoveryStep::Reconcile => "Reconcile",
                RecoveryStep::FirstAttempts => "Run the new events",
                RecoveryStep::Resend => "Replay and retry",
                RecoveryStep::LastAttempts => "Wait for those runs",
                RecoveryStep::Receipt => "Write the receipt",
            };
            match self.it.step {
                Some(now) if now == *step => (name, "current"),
                Some(now) if now < *step => (name, "ahead"),
                _ => (name, "done"),
            }
        });
        each.collect()
    }
}

fn finding_subject(source: &str, account: &str, message: &str) -> String {
    subject_of(source, &[Some(account)], message)
}

pub(super) async fn show(view: View, Path(id): Path<String>) -> Screen {
    let it = view.engine.recoveries(&view.caller).get(&id).await?;
    render(One { view, it })
}

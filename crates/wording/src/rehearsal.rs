//! A rehearsal's thousand runs, told as the few things that happen in them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::diff;
use crate::text::{count, number};
use easy_ext::ext;
use rehook_model::RunError;
use rehook_model::api::{
    ActionKind, Change, Rehearsal, RehearsalOutcome, RehearsedAction, RehearsedRun, Repeat,
};

/// Things that are alike, with the first of them and the run that it is in.
pub struct Finding<'a, T> {
    pub count: u64,
    pub run: &'a RehearsedRun,
    pub example: &'a T,
}

/// Groups the items by `key`, with the largest group first.
fn grouped<'a, T, K: Ord>(
    items: impl Iterator<Item = (&'a RehearsedRun, &'a T)>,
    key: impl Fn(&'a T) -> K,
) -> Vec<Finding<'a, T>> {
    let mut groups = BTreeMap::new();
    for (run, example) in items {
        let first = Finding {
            count: 0,
            run,
            example,
        };
        groups.entry(key(example)).or_insert(first).count += 1;
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.count));
    groups
}

#[ext(RehearsalWords)]
pub impl Rehearsal {
    /// Returns how many runs a batch would send that were over the rehearsal's limit.
    fn left_out(&self) -> u64 {
        let skipped: u64 = self.skipped.values().sum();
        self.matched.saturating_sub(self.rehearsed + skipped)
    }

    /// Returns the errors of the runs with this outcome, by cause.
    fn causes(&self, outcome: RehearsalOutcome) -> Vec<Finding<'_, RunError>> {
        let runs = self.runs.iter().filter(|run| run.outcome == outcome);
        let errors = runs.filter_map(|run| Some((run, run.error.as_ref()?)));
        grouped(errors, RunError::group)
    }

    /// Returns the writes with this change, by target and by the fields that differ.
    fn writes(&self, change: Change) -> Vec<Finding<'_, RehearsedAction>> {
        let writes = actions_with(self, change).filter(|(_, it)| it.action.write);
        grouped(writes, |it| {
            let shape = it.diff.as_deref().map(diff::shape);
            (it.action.kind, &it.action.target, shape)
        })
    }

    /// Returns the writes that would be sent just as they were when they failed, by cause.
    fn failed_before(&self) -> Vec<Finding<'_, String>> {
        let actions = actions_with(self, Change::New);
        let errors = actions.filter_map(|(run, it)| Some((run, it.failed_before.as_ref()?)));
        grouped(errors, |message| RunError::new("", message).pattern())
    }

    /// Returns the actions with this change, such as "37 emails, 37 POST wms.example.com".
    fn targets_in_words(&self, change: Change) -> String {
        let groups = grouped(actions_with(self, change), |it| {
            (it.action.kind, &it.action.target)
        });
        let words = groups.iter().map(|group| {
            let action = &group.example.action;
            actions_in_words(group.count, action.kind, &action.target)
        });
        words.collect::<Vec<_>>().join(", ")
    }
}

fn actions_with(
    rehearsal: &Rehearsal,
    change: Change,
) -> impl Iterator<Item = (&RehearsedRun, &RehearsedAction)> {
    let runs = rehearsal.runs.iter();
    runs.flat_map(|run| run.actions.iter().map(move |action| (run, action)))
        .filter(move |(_, action)| action.change == change)
}

#[ext(RehearsedRunWords)]
pub impl RehearsedRun {
    /// Follows the errors of writes that failed before.
    const ASSUMES_SUCCESS: &str = "A rehearsal takes every write to succeed. Unless the cause is mended, a real one fails again.";

    /// Returns the errors of the writes that would be sent just as they were when they failed.
    fn failed_before(&self) -> Vec<&str> {
        let errors = self.actions.iter().map(|it| it.failed_before.as_deref());
        errors.flatten().collect()
    }
}

#[ext(ChangeWords)]
pub impl Change {
    fn in_words(self) -> &'static str {
        match self {
            Self::Same => "completed before",
            Self::Changed => "completed before, with other content",
            Self::New => "not completed before",
            Self::Dropped => "completed before, and no longer made",
        }
    }
}

#[ext(RepeatWords)]
pub impl Repeat {
    /// Describes the writes, as in "37 emails" or "37 POST wms.example.com".
    fn in_words(&self) -> String {
        actions_in_words(self.count, self.kind, &self.target)
    }
}

fn actions_in_words(total: u64, kind: ActionKind, target: &str) -> String {
    match kind {
        ActionKind::Email => count(total, "email"),
        ActionKind::Call => format!("{} of {target}", count(total, "call")),
        ActionKind::Shopify => format!("{} Shopify {target}", number(total)),
        ActionKind::Http | ActionKind::Forward => format!("{} {target}", number(total)),
    }
}

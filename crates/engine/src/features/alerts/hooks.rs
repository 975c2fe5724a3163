//! Signs of trouble with a hook's runs and batches.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rehook_model::api::{AlertKind, BatchState};
use rehook_model::{HookId, Period, RunId, Time};
use rehook_store::Tx;
use rehook_store::symptoms::{self, Outcome};

use super::sign::{DAY, HOUR, Level, Sign};
use crate::base::{Catalog, Hook, Result};

const FAILURE_SAMPLE: usize = 20;
const FEWEST_FAILURES: usize = 3;
const RETRY_SAMPLE: usize = 50;
const FEWEST_RETRIES: usize = 25;
const MOST_COUNTED: usize = 100;
const FEWEST_IN_A_LOOK: usize = 50;
const MOST_LOOKS_IN_A_ROUND: usize = 20;

/// Gives the signs of each of `hooks`, which come with their replay windows.
fn signs(tx: &mut Tx<'_>, hooks: &[(&Hook, Duration)], now: Time) -> Result<Vec<Vec<Sign>>> {
    let soon_too_old = |&(hook, window): &(&Hook, Duration)| {
        (hook.id(), now - window, now - (window - notice(window)))
    };
    let expiring: Vec<_> = hooks.iter().map(soon_too_old).collect();
    let enabled = hooks.iter().filter(|(hook, _)| hook.is_enabled());
    let enabled: Vec<HookId> = enabled.map(|(hook, _)| hook.id()).collect();
    let mut outcomes = HashMap::<HookId, Vec<Outcome>>::new();
    for outcome in symptoms::outcomes(tx, &enabled, RETRY_SAMPLE)? {
        outcomes.entry(outcome.hook).or_default().push(outcome);
    }
    let given_up = tally(symptoms::given_up(tx, &enabled, now - DAY, MOST_COUNTED)?);
    let expiring = tally(symptoms::unresolved_between(tx, &expiring, MOST_COUNTED)?);
    let mut signs = Vec::new();
    for &(hook, window) in hooks {
        let id = hook.id();
        let name = hook.row.name.as_str();
        let mut recent = outcomes.remove(&id).unwrap_or_default();
        recent.sort_unstable_by_key(|outcome| Reverse(outcome.run));
        let given_up = given_up.get(&id).map(|count| exhausted(name, *count));
        let expiring = expiring.get(&id).map(|count| expires(name, *count, window));
        let levels = [
            (AlertKind::RunsFailing, failing(name, &recent)),
            (AlertKind::AttemptSpike, spike(name, &recent, now)),
            (AlertKind::RetriesExhausted, given_up),
            (AlertKind::UnresolvedExpiring, expiring),
        ];
        let found = levels.into_iter();
        let found = found.filter_map(|(kind, level)| Some(about(hook, kind, level?)));
        signs.push(found.collect());
    }
    Ok(signs)
}

fn about(hook: &Hook, kind: AlertKind, level: Level) -> Sign {
    level.about(hook.row.workspace, kind, &hook.row.name)
}

fn tally(hooks: Vec<HookId>) -> HashMap<HookId, usize> {
    let mut counts = HashMap::new();
    for hook in hooks {
        *counts.entry(hook).or_default() += 1;
    }
    counts
}

fn runs(count: usize) -> String {
    match count {
        1 => "1 run".to_owned(),
        MOST_COUNTED.. => format!("{MOST_COUNTED} or more runs"),
        _ => format!("{count} runs"),
    }
}

/// This goes by the last runs and not the last minutes, so that it works for a hook that runs twice a day.
/// An error's message is left out: it may quote a payload, which erasure could not take back.
fn failing(hook: &str, recent: &[Outcome]) -> Option<Level> {
    let sample = &recent[..recent.len().min(FAILURE_SAMPLE)];
    let codes = sample.iter().filter_map(|it| it.error_code.as_deref());
    let codes: Vec<&str> = codes.collect();
    let latest = codes.first()?;
    let failures = codes.len();
    let total = sample.len();
    let opens = failures >= FEWEST_FAILURES && failures * 2 >= total;
    Level::of(opens, failures * 4 >= total, || {
        format!(
            "{failures} of the last {total} runs of the hook {hook} failed or await a retry, the latest with {latest}. \
             See why with: rehook errors --hook {hook}"
        )
    })
}

fn spike(hook: &str, recent: &[Outcome], now: Time) -> Option<Level> {
    let sample = recent.iter().take(RETRY_SAMPLE);
    let sample = sample.filter(|outcome| outcome.at >= now - HOUR);
    let count = sample.clone().count();
    let retries = sample.map(|it| it.attempts.saturating_sub(1) as usize);
    let retries: usize = retries.sum();
    let limit = FEWEST_RETRIES.max(count);
    Level::of(retries >= limit, retries * 2 >= limit, || {
        format!(
            "The hook {hook} has made {} attempts for its last {}. Check what it calls, and see: rehook runs --hook {hook}",
            count + retries,
            runs(count),
        )
    })
}

fn exhausted(hook: &str, count: usize) -> Level {
    Level::Opens(format!(
        "{} of the hook {hook} failed in the last day, and will not be tried again unless you retry. \
         See why with: rehook errors --hook {hook}",
        runs(count)
    ))
}

/// How long before the end of the replay window a person is told.
fn notice(window: Duration) -> Duration {
    (window / 4).min(DAY * 3)
}

fn expires(hook: &str, count: usize, window: Duration) -> Level {
    Level::Opens(format!(
        "{} of the hook {hook} never succeeded, and within {} will be too old to replay. \
         See: rehook errors --hook {hook}",
        runs(count),
        Period(notice(window))
    ))
}

/// A batch that a person paused has no reason, and is no news.
pub(super) fn paused_batches(tx: &mut Tx<'_>, catalog: &Catalog) -> Result<Vec<Sign>> {
    let mut signs = Vec::new();
    for (hook, batch, progress) in symptoms::active_batches(tx)? {
        if progress.state == BatchState::Paused && progress.reason.is_some() {
            let hook = catalog.hook(hook)?;
            let text = format!(
                "The batch {batch} of the hook {} paused itself, as most of its runs were failing. \
                 Fix the cause, then: rehook batch resume {batch}",
                hook.row.name
            );
            signs.push(about(hook, AlertKind::BatchPaused, Level::Opens(text)));
        }
    }
    Ok(signs)
}

struct Seen {
    hook: Arc<Hook>,
    replay_window: Duration,
    newest_unresolved: Option<RunId>,
    /// The look at which it was read; 0 if it must be read now.
    look: u64,
    signs: Vec<Sign>,
}

/// Chooses which hooks' runs to read at each look, so that many hooks with long logs cost a resting server little.
///
/// A hook is read at once when it has changed, or has another newest unresolved run. The others are read in rotation,
/// and keep their signs meanwhile.
#[derive(Default)]
pub(super) struct Rounds {
    looks: u64,
    seen: HashMap<HookId, Seen>,
}

impl Rounds {
    pub fn signs(&mut self, tx: &mut Tx<'_>, catalog: &Catalog, now: Time) -> Result<Vec<Sign>> {
        self.note_changes(tx, catalog)?;
        self.looks += 1;
        let mut all: Vec<&mut Seen> = self.seen.values_mut().collect();
        all.sort_unstable_by_key(|seen| seen.look);
        let changed = all.partition_point(|seen| seen.look == 0);
        let in_rotation = FEWEST_IN_A_LOOK.max(all.len().div_ceil(MOST_LOOKS_IN_A_ROUND));
        all.truncate(changed + in_rotation);

        let due: Vec<_> = all.iter().map(|it| (&*it.hook, it.replay_window)).collect();
        let found = signs(tx, &due, now)?;
        for (seen, signs) in all.into_iter().zip(found) {
            seen.look = self.looks;
            seen.signs = signs;
        }
        let signs = self.seen.values().flat_map(|seen| &seen.signs);
        Ok(signs.cloned().collect())
    }

    fn note_changes(&mut self, tx: &mut Tx<'_>, catalog: &Catalog) -> Result<()> {
        let newest = symptoms::newest_unresolved(tx, &catalog.hook_ids())?;
        let mut before = std::mem::take(&mut self.seen);
        for workspace in catalog.workspaces() {
            let replay_window = workspace.plan.replay_window.0;
            for hook in catalog.hooks_of(workspace).filter(|it| !it.row.deleted) {
                let newest_unresolved = newest.get(&hook.id()).copied();
                let unchanged = before.remove(&hook.id()).filter(|seen| {
                    Arc::ptr_eq(&seen.hook, hook)
                        && seen.replay_window == replay_window
                        && seen.newest_unresolved == newest_unresolved
                });
                let seen = unchanged.unwrap_or_else(|| Seen {
                    hook: hook.clone(),
                    replay_window,
                    newest_unresolved,
                    look: 0,
                    signs: Vec::new(),
                });
                self.seen.insert(hook.id(), seen);
            }
        }
        Ok(())
    }
}

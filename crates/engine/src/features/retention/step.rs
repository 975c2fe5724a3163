//! Which of an event's runs have expired, and the short transaction that removes all that has expired of a few events.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rehook_model::{EventId, HookId, Origin, RunId, RunStatus, Time};
use rehook_store::Tx;
use rehook_store::locks::HookLocks;
use rehook_store::retention::{self, AgedEvent, AgedRun};

use crate::base::{Result, Transaction};

/// How long the record of what has arrived is kept. It is a day more than a reconciliation may reach back, so that one under way is not misled.
pub(super) const RECORDS_KEPT: Duration = Duration::from_secs(91 * 86_400);

/// A batch's end is not announced, so what it holds is looked at this often.
const LOOK_AGAIN: Duration = Duration::from_secs(6 * 3_600);

/// The present, for one plan.
#[derive(Debug, Clone, Copy)]
struct Moment {
    pub now: Time,
    /// What ended before this has expired.
    pub cutoff: Time,
}

impl Moment {
    /// Keeps an event for a short while.
    pub fn briefly(self) -> Time {
        self.now.min(self.cutoff + LOOK_AGAIN)
    }
}

#[derive(Debug, Default)]
struct Fate {
    /// Oldest first. Those of a chain are its first ones.
    pub expired: Vec<AgedRun>,
    pub staying: Vec<AgedRun>,
    /// Nothing more of the event can expire until a retention period after this. `None` if its payload goes now.
    pub kept_since: Option<Time>,
}

/// `caller_since` is set while the event's caller has runs: their journals name the called run,
/// and a retry that found it gone would call it afresh.
fn fate(event: &AgedEvent, caller_since: Option<Time>, at: Moment) -> Fate {
    let received = Some(event.id.created_at()).filter(|time| *time >= at.cutoff);
    if let Some(since) = caller_since.or(received) {
        return Fate {
            expired: Vec::new(),
            staying: event.runs.clone(),
            kept_since: Some(since),
        };
    }
    let mut fate = Fate::default();
    let mut held_chains = HashSet::new();
    for run in &event.runs {
        let since = if held_chains.contains(&run.chain) {
            fate.kept_since
        } else if !run.status.is_finished() {
            Some(at.now)
        } else if run.updated_at >= at.cutoff {
            Some(run.updated_at)
        } else {
            run.is_in_batch.then(|| at.briefly())
        };
        match since {
            None => fate.expired.push(*run),
            Some(since) => {
                held_chains.insert(run.chain);
                fate.staying.push(*run);
                fate.kept_since = Some(fate.kept_since.map_or(since, |kept| kept.min(since)));
            }
        }
    }
    fate
}

/// Judges each event afresh, under the locks, so it is safe on any event and on several nodes at once.
pub(super) fn expire(tx: &mut Transaction<'_>, events: &[EventId], now: Time) -> Result<()> {
    let (locks, events) = retention::lock_and_load(tx, events)?;
    let catalog = tx.catalog()?;
    let mut runs = Vec::new();
    let mut traces = HashMap::new();
    let mut kept = Vec::new();
    let mut gone = Vec::new();
    let mut forgettable = Vec::new();
    // A caller comes before what it called, and what has become of it is not stored yet.
    let mut judged = HashMap::<EventId, Option<Time>>::new();
    for event in &events {
        let cutoff = now - catalog.workspace(event.workspace)?.plan.retention.0;
        let at = Moment { now, cutoff };
        let caller_since = event.caller.and_then(|caller| {
            let stored = event.caller_kept_since.unwrap_or(at.briefly());
            judged.get(&caller).copied().unwrap_or(Some(stored))
        });
        let fate = fate(event, caller_since, at);
        judged.insert(event.id, fate.kept_since);
        hand_down_journals(tx, locks, &fate)?;
        note_traces(event, &fate, &mut traces);
        runs.extend(fate.expired);
        match fate.kept_since {
            Some(since) => kept.push((event.id, event.workspace, since)),
            None => {
                gone.push(event.id);
                if event.id.created_at() < now - RECORDS_KEPT {
                    forgettable.push((event, at));
                }
            }
        }
    }
    retention::remove_runs(tx, locks, &runs)?;
    retention::remember_runs(tx, traces)?;
    retention::remove_payloads(tx, locks, &gone)?;
    let old = forgettable.iter().map(|(event, _)| event);
    // An erasure finds a called run's event only through its caller's row.
    let callers = retention::callers(tx, old.clone().map(|event| event.id))?;
    let states = old.filter(|event| event.can_supersede);
    let needed = retention::superseding(tx, states.map(|event| event.id))?;
    let mut forgotten = Vec::new();
    for (event, at) in forgettable {
        if needed.contains(&event.id) {
            kept.push((event.id, event.workspace, now));
        } else if callers.contains(&event.id) {
            kept.push((event.id, event.workspace, at.briefly()));
        } else {
            forgotten.push(event.id);
        }
    }
    retention::remove_records(tx, &forgotten)?;
    Ok(retention::keep(tx, &kept)?)
}

/// The journal belongs to the chain, and stays until its last run goes.
fn hand_down_journals(tx: &mut Tx<'_>, locks: HookLocks<'_>, fate: &Fate) -> Result<()> {
    let mut heirs = HashMap::new();
    for run in &fate.staying {
        heirs.entry(run.chain).or_insert(run.id);
    }
    for (chain, heir) in heirs {
        let earlier = fate.expired.iter().filter(|run| run.chain == chain);
        let earlier: Vec<RunId> = earlier.map(|run| run.id).collect();
        retention::hand_down_journal(tx, locks, &earlier, heir)?;
    }
    Ok(())
}

/// A success goes on superseding older events, and an event that stays must get no second first run.
fn note_traces(event: &AgedEvent, fate: &Fate, traces: &mut HashMap<(EventId, HookId), bool>) {
    for run in fate.expired.iter().filter(|run| run.origin != Origin::Test) {
        let succeeded = run.status == RunStatus::Succeeded;
        if fate.kept_since.is_some() || (succeeded && event.can_supersede) {
            *traces.entry((event.id, run.hook)).or_default() |= succeeded;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use rehook_model::{EventId, HookId, Origin, Period, RunId, RunStatus, WorkspaceId};

    use super::*;

    #[test]
    fn nothing_goes_early_and_nothing_kept_is_due_again_at_once() {
        let mut random = StdRng::seed_from_u64(7);
        let now = Time::from_ms(1_800_000_000_000);
        let cutoff = now - Period::days(30).0;
        let id = EventId::first_at(now - Period::days(60).0);
        for _ in 0..2_000 {
            let runs = (0..random.random_range(0..6)).map(|number| AgedRun {
                id: RunId(number),
                event: id,
                hook: HookId(1),
                chain: RunId(random.random_range(0..2)),
                status: RunStatus::ALL[random.random_range(0..RunStatus::ALL.len())],
                origin: Origin::Webhook,
                updated_at: now - Period::days(random.random_range(0..60)).0,
                is_in_batch: random.random_bool(0.1),
            });
            let event = AgedEvent {
                id,
                workspace: WorkspaceId::DEFAULT,
                can_supersede: false,
                caller: None,
                caller_kept_since: None,
                runs: runs.collect(),
            };
            let fate = fate(&event, None, Moment { now, cutoff });
            for run in &fate.expired {
                assert!(run.status.is_finished() && run.updated_at < cutoff && !run.is_in_batch);
                let precedes = |it: &AgedRun| it.chain == run.chain && it.id < run.id;
                assert!(!fate.staying.iter().any(precedes));
            }
            assert_eq!(fate.expired.len() + fate.staying.len(), event.runs.len());
            assert_eq!(fate.kept_since.is_none(), fate.staying.is_empty());
            assert!(fate.kept_since.is_none_or(|since| since >= cutoff));
        }
    }
}

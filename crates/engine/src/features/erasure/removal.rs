//! Erases a few events, with all that their runs have left anywhere.

use std::collections::{BTreeMap, HashMap};

use rehook_model::api::Erased;
use rehook_model::eligibility::Refusal;
use rehook_model::{EventId, HookId, Lane, RunStatus};
use rehook_store::erasure::removal::{self, EventRun};
use rehook_store::locks::HookLocks;
use rehook_store::{Tx, queue};

use crate::base::{HookTransaction, Result, Transaction, Transition, Verdict, refusal_error};
use crate::features::scrubbing::scrub_batch;

/// On SQLite, deliveries wait while this much is erased.
const MOST_EVENTS: usize = 64;
const MOST_BYTES: usize = 4 << 20;

/// Events that have not been erased, with their runs.
pub(super) struct Chunk {
    events: Vec<EventId>,
    runs: Vec<EventRun>,
}

impl Chunk {
    /// Takes some events off `pending`, and puts on those that their calls made.
    pub fn take(tx: &mut Tx<'_>, pending: &mut Vec<EventId>) -> Result<Self> {
        let last = &pending[pending.len().saturating_sub(MOST_EVENTS)..];
        let sizes: HashMap<EventId, usize> = removal::unerased(tx, last)?.into_iter().collect();
        let mut taken = Vec::new();
        let mut bytes = 0;
        while taken.len() < MOST_EVENTS
            && bytes < MOST_BYTES
            && let Some(event) = pending.pop()
        {
            bytes += sizes.get(&event).unwrap_or(&0);
            taken.push(event);
        }
        // This includes the children of an erased event, as the erasure that took it may not have reached them yet.
        pending.extend(removal::children(tx, &taken)?);
        taken.retain(|event| sizes.contains_key(event));
        Ok(Self {
            runs: removal::runs_of(tx, &taken)?,
            events: taken,
        })
    }

    pub fn count(&self, erased: &mut Erased) {
        erased.events += self.events.len() as u64;
        erased.runs += self.runs.len() as u64;
        erased.cancelled += self.runs.iter().filter(|run| run.is_unfinished).count() as u64;
    }

    /// The caller must have taken `locks` before it took the chunk.
    pub fn erase(&self, tx: &mut Transaction<'_>, locks: HookLocks<'_>) -> Result<()> {
        let mut by_hook = BTreeMap::<HookId, Vec<EventRun>>::new();
        for run in &self.runs {
            by_hook.entry(run.hook).or_default().push(*run);
        }

        for (hook, runs) in by_hook {
            let mut locked = HookTransaction::open(tx, hook)?;
            cancel(&mut locked, &runs)?;
            if runs.iter().any(|run| run.is_of_a_batch) {
                scrub_batch(&mut locked)?;
            }
            forget_destinations(&mut locked)?;
            locked.close()?;
            if runs.iter().any(|run| run.is_unfinished) {
                tx.wake(hook);
            }
        }
        let error = refusal_error(Refusal::EventUnavailable);
        Ok(removal::erase(tx, locks, &self.events, &self.runs, &error)?)
    }
}

/// Runs that are executing leave the queue too. That ends their leases, so on no node can an attempt
/// store anything more, nor send a write, whose intent has to be stored first.
fn cancel(locked: &mut HookTransaction<'_, '_>, runs: &[EventRun]) -> Result<()> {
    let unfinished = || runs.iter().filter(|run| run.is_unfinished);
    let mut entries = queue::entries(locked.tx, unfinished().map(|run| run.id))?;
    let changes = unfinished().filter_map(|run| {
        let error = refusal_error(Refusal::EventUnavailable);
        let verdict = Verdict::Closed(RunStatus::Cancelled, error);
        let (entry, _) = entries.remove(&run.id)?;
        Some((entry, Transition::new(verdict, run.attempt, run.parent)))
    });
    locked.settle(changes.collect())
}

/// A script may have made a failing host's name from a payload. It is kept only while a retry waits for it.
fn forget_destinations(locked: &mut HookTransaction<'_, '_>) -> Result<()> {
    let hook = locked.hook.id();
    for destination in locked.pace.destinations() {
        let mut waiting = |lane| queue::waiting_for(locked.tx, hook, &destination, lane, 1);
        if waiting(Lane::Retry)?.is_empty() && waiting(Lane::Parked)?.is_empty() {
            locked.pace.forget(&destination);
        }
    }
    Ok(())
}

//! What may hold an event back from expiring.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use rehook_model::{BatchId, EventId, HookId, Origin, RunId, RunStatus, Time, WorkspaceId};

use crate::locks::{self, HookLocks};
use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx, symptoms};

/// How long after a newer state of a resource an older one is still expected to arrive.
const DISORDER: Duration = Duration::from_secs(86_400);

#[derive(Debug, Clone)]
pub struct AgedEvent {
    pub id: EventId,
    pub workspace: WorkspaceId,
    /// It carries a resource's whole state, or its deletion.
    pub can_supersede: bool,
    /// The event whose run called it, if that event still has runs.
    pub caller: Option<EventId>,
    pub caller_kept_since: Option<Time>,
    /// Oldest first.
    pub runs: Vec<AgedRun>,
}

from_row!(AgedEvent: id, workspace, can_supersede, caller, caller_kept_since; runs);

#[derive(Debug, Clone, Copy)]
pub struct AgedRun {
    pub id: RunId,
    pub event: EventId,
    pub hook: HookId,
    pub chain: RunId,
    pub status: RunStatus,
    pub origin: Origin,
    pub updated_at: Time,
    /// An active batch has yet to send its chain, or has yet to list its members.
    pub is_in_batch: bool,
}

from_row!(AgedRun: id, event, hook, chain, status, origin, updated_at; is_in_batch);

/// Keeps the event from expiring until the transaction ends. Take the hook's lock first.
pub fn lock_event(tx: &mut Tx<'_>, event: EventId) -> Result<()> {
    let lock = sql!("SELECT id FROM events WHERE id = ?1 /*pg FOR UPDATE */");
    tx.write(lock, &params![event])
}

/// Locks the events and the hooks that ran on them, and then loads the events, oldest first.
pub fn lock_and_load<'tx>(
    tx: &mut Tx<'tx>,
    events: &[EventId],
) -> Result<(HookLocks<'tx>, Vec<AgedEvent>)> {
    // SQLite has one writer. A hook that comes to an event after this has only a new run, which stays.
    let mut hooks = BTreeSet::new();
    if tx.0.is_postgres() {
        hooks.extend(runs_of(tx, events)?.iter().map(|run| run.hook));
    }
    let locks = locks::hooks(tx, hooks)?;
    let one = sql!(
        "SELECT e.id, e.workspace_id, e.carries <> {OCCURRENCE},
                (SELECT event_id FROM runs WHERE event_id = e.parent_event_id LIMIT 1),
                (SELECT since FROM kept_events WHERE event_id = e.parent_event_id)
         FROM events e WHERE e.id = ?1 /*pg FOR UPDATE OF e */"
    );
    let mut aged: Vec<AgedEvent> = tx.rows_each(one, events.iter().map(|id| params![*id]))?;
    aged.sort_unstable_by_key(|event| event.id);
    let mut runs = runs_of(tx, events)?;
    runs.sort_unstable_by_key(|run| run.id);
    note_batches(tx, &mut runs)?;
    for run in runs {
        if let Ok(at) = aged.binary_search_by_key(&run.event, |event| event.id) {
            aged[at].runs.push(run);
        }
    }
    Ok((locks, aged))
}

fn runs_of(tx: &mut Tx<'_>, events: &[EventId]) -> Result<Vec<AgedRun>> {
    let one = sql!(
        "SELECT id, event_id, hook_id, COALESCE(chain_id, id), status, origin, updated_at FROM runs WHERE event_id = ?1"
    );
    tx.rows_each(one, events.iter().map(|id| params![*id]))
}

fn note_batches(tx: &mut Tx<'_>, runs: &mut [AgedRun]) -> Result<()> {
    let active: HashMap<HookId, (BatchId, bool)> = symptoms::active_batches(tx)?
        .into_iter()
        .map(|(hook, batch, progress)| (hook, (batch, progress.listing_after.is_some())))
        .collect();
    let member =
        sql!("SELECT batch_id, event_id FROM batch_members WHERE batch_id = ?1 AND event_id = ?2");
    let row = |run: &AgedRun| Some(params![active.get(&run.hook)?.0, run.event]);
    let members: HashSet<(BatchId, EventId)> = tx.rows_each(member, runs.iter().filter_map(row))?;
    for run in runs {
        run.is_in_batch = active.get(&run.hook).is_some_and(|(batch, is_listing)| {
            *is_listing || members.contains(&(*batch, run.event))
        });
    }
    Ok(())
}

/// Returns those of `events` that may be what shows a remaining run to be superseded.
pub fn superseding(
    tx: &mut Tx<'_>,
    events: impl IntoIterator<Item = EventId>,
) -> Result<HashSet<EventId>> {
    let one = sql!(
        "SELECT new.id FROM events new CROSS JOIN events old CROSS JOIN runs r CROSS JOIN expired_runs won
         WHERE new.id = ?1 AND old.resource_id = new.resource_id AND old.id < ?2 AND old.resource = new.resource
           AND old.carries = {WHOLE_STATE} AND old.removed IS NULL AND r.event_id = old.id
           AND won.event_id = new.id AND won.hook_id = r.hook_id + 0 AND won.succeeded = 1
         LIMIT 1"
    );
    let row = |id: EventId| params![id, EventId::first_at(id.created_at() + DISORDER)];
    tx.rows_each(one, events.into_iter().map(row))
}

/// Returns those of `events` whose runs called hooks, while the event of such a call still has its row.
pub fn callers(
    tx: &mut Tx<'_>,
    events: impl IntoIterator<Item = EventId>,
) -> Result<HashSet<EventId>> {
    let one = sql!("SELECT parent_event_id FROM events WHERE parent_event_id = ?1 LIMIT 1");
    tx.rows_each(one, events.into_iter().map(|id| params![id]))
}

/// Whether the hook had a run on the event that has expired.
pub fn has_run(tx: &mut Tx<'_>, hook: HookId, event: EventId) -> Result<bool> {
    let one = sql!("SELECT 1 FROM expired_runs WHERE event_id = ?1 AND hook_id = ?2");
    tx.exists(one, &params![event, hook])
}

//! The queue, which has one entry for each unfinished run.
//!
//! An entry is in one *lane*: live, retry, batch, or parked (a retry that is held while its destination is down).
//! It is *due* once its time has come. A node *claims* a due entry by writing its own id there and raising the entry's
//! *epoch*. The run and that epoch are the attempt's [`Lease`].
//!
//! ```text
//!            claim                    result: finished
//! unclaimed -------> claimed by node -----------------> removed
//!     ^                   |
//!     +-------------------+
//!      result: retry or sleep; or released, because the node's own lease has ended
//! ```
//!
//! Journal records and results are accepted only from a lease whose entry is still claimed under that epoch. So a node
//! that stalls and wakes up can store nothing for a run that has moved on, and cannot send a write either, because a
//! write's intent has to be stored first. A run's status is never stored as `running`: that means "claimed".

mod claim;
mod line;

use std::collections::HashMap;

use rehook_model::backoff::Backoff;
use rehook_model::journal::Consent;
use rehook_model::{BatchId, HookId, Lane, NodeId, RunId, Time};

pub use self::claim::{Due, Load, claim, due, first_due_at, load};
pub use self::line::{block, in_line_ahead, resources_in_batch, set_ordered, unblock};
use crate::locks::HookLock;
use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx};

/// The right to work on a run. It ends when the run is released, or claimed again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Lease {
    pub run: RunId,
    pub epoch: i64,
}

/// Why a run is not due, beyond its time. The numbers are the `wait_reason` column's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaitReason {
    None = 0,
    /// A run that it called has finished since it was claimed, so it must not fall asleep.
    Woken = 1,
    /// It waits for a sleep or a call.
    Asleep = 2,
    /// It waits for an earlier run of its resource.
    Blocked = 3,
}

/// A run's place in the queue.
#[derive(Debug, Clone)]
pub struct QueueEntry {
    pub lease: Lease,
    pub hook: HookId,
    pub lane: Lane,
    pub due_at: Time,
    pub consent: Consent,
    pub resource: Option<i64>,
    pub in_line: bool,
    pub cancelled: bool,
    pub backoff: Backoff,
    pub waits_for: Option<String>,
    pub batch: Option<BatchId>,
    /// The batch's tally has it as retrying, and not as running.
    pub batch_retrying: bool,
}

macro_rules! entry {
    () => {
        "q.run_id, q.epoch, q.hook_id, q.lane, q.due_at, q.consent, q.resource, q.in_line, q.cancelled, q.spent,
         q.ends_at, q.throttled_since, q.early, q.waits_for, q.batch_id, q.batch_retrying"
    };
}
use entry;

from_row!(Lease: run, epoch);
from_row!(Backoff: spent, ends_at, throttled_since, early);
from_row!(QueueEntry: lease, hook, lane, due_at, consent, resource, in_line, cancelled, backoff, waits_for, batch,
    batch_retrying);

/// Queues the first runs of new chains.
pub fn add_first(tx: &mut Tx<'_>, entries: &[QueueEntry]) -> Result<()> {
    upsert(tx, entries.iter().map(|entry| (entry, WaitReason::None)))
}

/// Queues runs, unclaimed, in place of any entries that they have.
pub fn put(tx: &mut Tx<'_>, _: HookLock<'_>, entries: &[QueueEntry]) -> Result<()> {
    add_first(tx, entries)
}

/// Works like [`put`], for runs that wait for a sleep or a call. A run that was woken since its claim stays due.
pub fn put_asleep(tx: &mut Tx<'_>, _: HookLock<'_>, entries: &[QueueEntry]) -> Result<()> {
    upsert(tx, entries.iter().map(|entry| (entry, WaitReason::Asleep)))
}

fn upsert<'a>(
    tx: &mut Tx<'_>,
    entries: impl IntoIterator<Item = (&'a QueueEntry, WaitReason)>,
) -> Result<()> {
    tx.write_each(
        sql!("INSERT INTO queue (run_id, epoch, hook_id, lane, due_at, consent, resource, in_line, wait_reason, spent, ends_at,
                                 throttled_since, early, waits_for, batch_id, batch_retrying, cancelled)
              VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, 0)
              ON CONFLICT (run_id) DO UPDATE
              SET node_id = NULL, lane = excluded.lane, consent = excluded.consent, in_line = excluded.in_line,
                  due_at = CASE WHEN queue.wait_reason = {WOKEN} AND excluded.wait_reason = {ASLEEP} THEN queue.due_at ELSE excluded.due_at END,
                  wait_reason = excluded.wait_reason, spent = excluded.spent, ends_at = excluded.ends_at,
                  throttled_since = excluded.throttled_since, early = excluded.early, waits_for = excluded.waits_for,
                  batch_id = excluded.batch_id, batch_retrying = excluded.batch_retrying"),
        entries.into_iter().map(|(entry, wait_reason)| {
            let QueueEntry { lease, backoff, .. } = entry;
            params![
                lease.run, lease.epoch, entry.hook, entry.lane, entry.due_at, entry.consent, entry.resource,
                entry.in_line, wait_reason as i64, backoff.spent, backoff.ends_at, backoff.throttled_since, backoff.early,
                &entry.waits_for, entry.batch, entry.batch_retrying,
            ]
        }),
    )
}

pub fn remove(
    tx: &mut Tx<'_>,
    _: HookLock<'_>,
    runs: impl IntoIterator<Item = RunId>,
) -> Result<()> {
    let delete = sql!("DELETE FROM queue WHERE run_id = ?1");
    tx.write_each(delete, runs.into_iter().map(|run| params![run]))
}

/// Returns the entries of those of `runs` that are queued, each with the node that has claimed it.
pub fn entries(
    tx: &mut Tx<'_>,
    runs: impl IntoIterator<Item = RunId>,
) -> Result<HashMap<RunId, (QueueEntry, Option<NodeId>)>> {
    let one = sql!(
        "SELECT ",
        entry!(),
        ", q.node_id FROM queue q WHERE q.run_id = ?1"
    );
    let rows = runs.into_iter().map(|run| params![run]);
    let found: Vec<(QueueEntry, _)> = tx.rows_each(one, rows)?;
    Ok(found.into_iter().map(|it| (it.0.lease.run, it)).collect())
}

/// Returns the leases that still hold, and will until the transaction ends, each with whether its run has been
/// cancelled.
pub fn check_leases(
    tx: &mut Tx<'_>,
    leases: impl IntoIterator<Item = Lease>,
) -> Result<HashMap<Lease, bool>> {
    let select = sql!(
        "SELECT run_id, epoch, cancelled FROM queue
         WHERE run_id = ?1 AND epoch = ?2 AND node_id IS NOT NULL /*pg FOR SHARE */"
    );
    let rows = leases.into_iter().map(|it| params![it.run, it.epoch]);
    tx.rows_each(select, rows)
}

/// Asks the node that is executing a run to stop it.
pub fn mark_cancelled(tx: &mut Tx<'_>, _: HookLock<'_>, run: RunId) -> Result<()> {
    let update = sql!("UPDATE queue SET cancelled = 1 WHERE run_id = ?1");
    tx.write(update, &params![run])
}

/// Makes runs due that wait for a call, and returns their hooks.
pub fn wake(tx: &mut Tx<'_>, mut runs: Vec<RunId>, now: Time) -> Result<Vec<HookId>> {
    runs.sort_unstable();
    runs.dedup();
    let update = sql!(
        "UPDATE queue SET due_at = CASE WHEN wait_reason = {ASLEEP} THEN ?2 ELSE due_at END, wait_reason = {WOKEN}
         WHERE run_id = ?1 AND wait_reason <> {BLOCKED}"
    );
    tx.write_each(update, runs.iter().map(|run| params![*run, now]))?;
    let woken = entries(tx, runs)?.into_values();
    Ok(woken.map(|(entry, _)| entry.hook).collect())
}

/// Returns the runs of a hook that are claimed by a node which is gone, or by `node`.
pub fn abandoned(tx: &mut Tx<'_>, hook: HookId, node: Option<NodeId>) -> Result<Vec<Lease>> {
    let select = sql!(
        "SELECT run_id, epoch FROM queue
         WHERE hook_id = ?1 AND node_id IS NOT NULL AND (node_id = ?2 OR node_id NOT IN (SELECT id FROM nodes))"
    );
    tx.rows(select, &params![hook, node])
}

/// Gives runs back to the queue as they were, so that no delay is spent.
pub fn release(
    tx: &mut Tx<'_>,
    _: HookLock<'_>,
    runs: impl IntoIterator<Item = RunId>,
) -> Result<()> {
    let release = sql!("UPDATE queue SET node_id = NULL WHERE run_id = ?1");
    tx.write_each(release, runs.into_iter().map(|run| params![run]))
}

/// Returns the unclaimed retries in `lane` that wait for a destination, oldest run first.
pub fn waiting_for(
    tx: &mut Tx<'_>,
    hook: HookId,
    destination: &str,
    lane: Lane,
    limit: u32,
) -> Result<Vec<QueueEntry>> {
    let select = sql!(
        "SELECT ",
        entry!(),
        " FROM queue q WHERE q.hook_id = ?1 AND q.waits_for = ?2 AND q.lane = ?3 AND COALESCE(q.node_id, 0) = 0
         ORDER BY q.run_id LIMIT ?4"
    );
    tx.rows(select, &params![hook, destination, lane, limit])
}

//! Runs of one resource that must execute one at a time: those of an ordered hook, and those of a batch.

use std::collections::HashSet;

use rehook_model::{HookId, RunId, Time};

use super::QueueEntry;
use crate::locks::HookLock;
use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

/// Returns those of `entries` whose resource has an earlier run, or one that is executing.
pub fn in_line_ahead(
    tx: &mut Tx<'_>,
    hook: HookId,
    entries: &[&QueueEntry],
) -> Result<HashSet<RunId>> {
    if entries.is_empty() {
        return Ok(HashSet::new());
    }
    let executing = sql!(
        "SELECT resource FROM queue WHERE hook_id = ?1 AND node_id IS NOT NULL AND in_line + 0 = 1"
    );
    let executing: HashSet<Option<i64>> = tx.rows(executing, &params![hook])?;
    let select = sql!(
        "SELECT CAST(?3 AS BIGINT) FROM queue
         WHERE hook_id = ?1 AND resource = ?2 AND in_line = 1 AND run_id < ?3 LIMIT 1"
    );
    let rows = entries
        .iter()
        .map(|it| params![hook, it.resource, it.lease.run]);
    let behind: Vec<RunId> = tx.rows_each(select, rows)?;
    let beside = entries.iter().filter(|it| executing.contains(&it.resource));
    Ok(beside.map(|entry| entry.lease.run).chain(behind).collect())
}

/// Takes runs out of the way of claims until [`unblock`] finds them first in line.
pub fn block(
    tx: &mut Tx<'_>,
    _: HookLock<'_>,
    runs: impl IntoIterator<Item = RunId>,
) -> Result<()> {
    let block = sql!("UPDATE queue SET wait_reason = {BLOCKED}, due_at = ?2 WHERE run_id = ?1");
    tx.write_each(block, runs.into_iter().map(|run| params![run, Time::NEVER]))
}

/// Makes the first run in line for each resource due, if it was blocked.
pub fn unblock(
    tx: &mut Tx<'_>,
    lock: HookLock<'_>,
    resources: HashSet<i64>,
    now: Time,
) -> Result<()> {
    let hook = lock.hook();
    let update = sql!(
        "UPDATE queue SET wait_reason = {NOT_WAITING}, due_at = ?3
         WHERE wait_reason = {BLOCKED}
           AND run_id = (SELECT MIN(head.run_id) FROM queue head
                         WHERE head.hook_id = ?1 AND head.resource = ?2 AND head.in_line = 1)"
    );
    let rows = resources.into_iter().map(|it| params![hook, it, now]);
    tx.write_each(update, rows)
}

/// Returns those of `resources` that have a run which a batch's tally counts as running.
pub fn resources_in_batch(
    tx: &mut Tx<'_>,
    hook: HookId,
    resources: impl IntoIterator<Item = i64>,
) -> Result<HashSet<i64>> {
    let select = sql!(
        "SELECT resource FROM queue
         WHERE hook_id = ?1 AND resource = ?2 AND in_line = 1 AND batch_id IS NOT NULL AND batch_retrying = 0
         LIMIT 1"
    );
    tx.rows_each(select, resources.into_iter().map(|it| params![hook, it]))
}

/// Applies a change of the hook's `ordered` setting to the runs that are queued.
pub fn set_ordered(tx: &mut Tx<'_>, lock: HookLock<'_>, ordered: bool, now: Time) -> Result<()> {
    let update = sql!(
        "UPDATE queue
         SET in_line = CASE WHEN batch_id IS NULL THEN ?2 ELSE 1 END,
             due_at = CASE WHEN wait_reason = {BLOCKED} THEN ?3 ELSE due_at END,
             wait_reason = CASE WHEN wait_reason = {BLOCKED} THEN {NOT_WAITING} ELSE wait_reason END
         WHERE hook_id = ?1 AND resource IS NOT NULL"
    );
    tx.write(update, &params![lock.hook(), ordered, now])
}

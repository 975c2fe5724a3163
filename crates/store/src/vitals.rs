//! What metrics and the readiness check ask of the store. Each statement reads a bounded stretch of one index.

use rehook_model::{HookId, Lane, NodeId, Time};

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

/// Makes a write that must reach the disk, and returns whether the node still has its lease.
pub fn touch(tx: &mut Tx<'_>, node: NodeId) -> Result<bool> {
    // SQLite writes nothing for a row that stays the same.
    let touch = sql!("UPDATE nodes SET expires_at = expires_at + 1 WHERE id = ?1");
    Ok(tx.execute(touch, &params![node])? > 0)
}

/// The runs in one lane of one hook's queue.
#[derive(Debug, Clone, Copy)]
pub struct Backlog {
    pub hook: HookId,
    pub lane: Lane,
    pub unclaimed: u64,
    pub claimed: u64,
    pub first_due_at: Option<Time>,
}

/// Counts each hook's queue entries in `lane`. The count of unclaimed ones stops at `limit`.
pub fn backlogs(
    tx: &mut Tx<'_>,
    hooks: &[HookId],
    lane: Lane,
    limit: usize,
) -> Result<Vec<Backlog>> {
    let select = sql!(
        "SELECT h.id,
                (SELECT COUNT(*) FROM (SELECT 1 FROM queue WHERE hook_id = ?1 AND lane = ?2 AND node_id IS NULL
                                       LIMIT ?3) AS counted),
                (SELECT COUNT(*) FROM queue WHERE hook_id = ?1 AND lane = ?2 AND node_id IS NOT NULL),
                (SELECT MIN(due_at) FROM queue WHERE hook_id = ?1 AND lane = ?2 AND node_id IS NULL)
         FROM hooks h WHERE h.id = ?1"
    );
    let rows = hooks.iter().map(|hook| params![*hook, lane, limit]);
    tx.all_each(select, rows, |row| {
        Ok(Backlog {
            hook: row.get()?,
            lane,
            unclaimed: row.get()?,
            claimed: row.get()?,
            first_due_at: row.get()?,
        })
    })
}

pub fn node_count(tx: &mut Tx<'_>) -> Result<u64> {
    tx.value(sql!("SELECT COUNT(*) FROM nodes"), &[])
}

/// Returns the database's size in bytes, or `None` on SQLite, where the size of its files tells.
pub fn postgres_size(tx: &mut Tx<'_>) -> Result<Option<u64>> {
    if !tx.0.is_postgres() {
        return Ok(None);
    }
    let size = "SELECT pg_database_size(current_database())";
    tx.row(size, &[])
}

//! The runs that a backup caught before their end.

use rehook_model::{BatchId, HookId, RunId};

use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx};

pub struct Unfinished {
    pub run: RunId,
    pub hook: HookId,
    pub epoch: i64,
    pub attempt: u32,
    pub has_failed_actions: bool,
    pub cancelled: bool,
    pub batch: Option<BatchId>,
    pub batch_retrying: bool,
}

from_row!(Unfinished: run, hook, epoch, attempt, has_failed_actions, cancelled, batch, batch_retrying);

/// Returns the next unfinished runs after `after`, across all hooks.
pub fn unfinished(tx: &mut Tx<'_>, after: RunId, limit: usize) -> Result<Vec<Unfinished>> {
    let next = sql!(
        "SELECT q.run_id, q.hook_id, q.epoch, r.attempt, r.has_failed_actions, q.cancelled, q.batch_id, q.batch_retrying
         FROM queue q CROSS JOIN runs r
         WHERE r.id = q.run_id AND q.run_id > ?1 AND r.id > ?1 ORDER BY q.run_id LIMIT ?2"
    );
    tx.rows(next, &params![after, limit])
}

//! The runs that a backup caught before their end.

use rehook_model::{BatchId, HookId, RunId};

use crate::tx::sql;
use crate::value::params;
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

/// Those of every hook that come next after `after`.
pub fn unfinished(tx: &mut Tx<'_>, after: RunId, limit: usize) -> Result<Vec<Unfinished>> {
    let next = sql!(
        "SELECT q.run_id, q.hook_id, q.epoch, r.attempt, r.has_failed_actions, q.cancelled, q.batch_id, q.batch_retrying
         FROM queue q CROSS JOIN runs r
         WHERE r.id = q.run_id AND q.run_id > ?1 AND r.id > ?1 ORDER BY q.run_id LIMIT ?2"
    );
    tx.all(next, &params![after, limit], |row| {
        Ok(Unfinished {
            run: row.get()?,
            hook: row.get()?,
            epoch: row.get()?,
            attempt: row.get()?,
            has_failed_actions: row.get()?,
            cancelled: row.get()?,
            batch: row.get()?,
            batch_retrying: row.get()?,
        })
    })
}

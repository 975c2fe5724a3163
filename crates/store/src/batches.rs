//! Batches, and the chains that they have yet to send.

use rehook_model::api::{BatchRequest, Paging};
use rehook_model::batch::BatchProgress;
use rehook_model::stored::to_json;
use rehook_model::{BatchId, EventId, HookId, RunId, WorkspaceId};

use crate::locks::HookLock;
use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx};

#[derive(Debug, Clone)]
pub struct BatchRow {
    pub id: BatchId,
    pub hook: HookId,
    pub request: BatchRequest,
    pub progress: BatchProgress,
    pub dismissed: bool,
}

from_row!(BatchRow: id, hook, request, progress, dismissed);

macro_rules! select_batches {
    () => {
        "SELECT id, hook_id, request, progress, dismissed FROM batches "
    };
}

pub fn save(tx: &mut Tx<'_>, _: HookLock<'_>, batch: &BatchRow) -> Result<()> {
    let request = to_json(&batch.request)?;
    let progress = to_json(&batch.progress)?;
    tx.write(
        sql!("INSERT INTO batches (id, hook_id, request, progress, active, dismissed) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
              ON CONFLICT (id) DO UPDATE
              SET progress = excluded.progress, active = excluded.active, dismissed = excluded.dismissed"),
        &params![batch.id, batch.hook, &request, &progress, batch.progress.state.is_active(), batch.dismissed],
    )
}

pub fn get(tx: &mut Tx<'_>, id: BatchId) -> Result<Option<BatchRow>> {
    tx.row(sql!(select_batches!(), "WHERE id = ?1"), &params![id])
}

pub fn active(tx: &mut Tx<'_>, hook: HookId) -> Result<Option<BatchRow>> {
    let select = sql!(select_batches!(), "WHERE hook_id = ?1 AND active = 1");
    tx.row(select, &params![hook])
}

/// Lists batches newest first, with one more than the limit if there is one.
pub fn list(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    hook: Option<HookId>,
    page: Paging<BatchId>,
) -> Result<Vec<BatchRow>> {
    let select = sql!(
        select_batches!(),
        "WHERE hook_id IN (SELECT id FROM hooks WHERE workspace_id = ?1 AND id = COALESCE(?2, id)) AND id < ?3
         ORDER BY id DESC LIMIT ?4"
    );
    let before = page.before.unwrap_or(BatchId(i64::MAX));
    tx.rows(select, &params![workspace, hook, before, page.limit + 1])
}

/// Adds the chains that are not members yet, and returns how many those were.
pub fn add_members(
    tx: &mut Tx<'_>,
    _: HookLock<'_>,
    batch: BatchId,
    chains: &[(EventId, RunId)],
) -> Result<u64> {
    let insert = sql!(
        "INSERT INTO batch_members (batch_id, event_id, run_id) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING"
    );
    tx.execute_each(insert, chains.iter().map(|it| params![batch, it.0, it.1]))
}

/// Returns the members that come next after event `after`, oldest event first.
pub fn next_members(
    tx: &mut Tx<'_>,
    batch: BatchId,
    after: EventId,
    limit: usize,
) -> Result<Vec<(EventId, RunId)>> {
    let select = sql!(
        "SELECT event_id, run_id FROM batch_members WHERE batch_id = ?1 AND event_id > ?2 ORDER BY event_id LIMIT ?3"
    );
    tx.rows(select, &params![batch, after, limit])
}

pub fn remove_members(
    tx: &mut Tx<'_>,
    _: HookLock<'_>,
    batch: BatchId,
    events: Vec<EventId>,
) -> Result<()> {
    delete_members(tx, batch, &events)
}

fn delete_members(tx: &mut Tx<'_>, batch: BatchId, events: &[EventId]) -> Result<()> {
    let remove = sql!("DELETE FROM batch_members WHERE batch_id = ?1 AND event_id = ?2");
    tx.write_each(remove, events.iter().map(|id| params![batch, *id]))
}

/// Removes up to `limit` members of one batch that has ended, and returns how many.
pub fn sweep_members(tx: &mut Tx<'_>, limit: usize) -> Result<usize> {
    let next = sql!("SELECT MIN(batch_id) FROM batch_members WHERE batch_id > ?1");
    let mut after = BatchId(0);
    while let Some(batch) = tx.value(next, &params![after])? {
        if !get(tx, batch)?.is_some_and(|batch| batch.progress.state.is_active()) {
            let members = next_members(tx, batch, EventId(0), limit)?;
            let events: Vec<_> = members.iter().map(|(event, _)| *event).collect();
            delete_members(tx, batch, &events)?;
            return Ok(members.len());
        }
        after = batch;
    }
    Ok(0)
}

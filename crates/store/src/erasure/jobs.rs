//! Erasures that are under way.

use rehook_model::{ErasureId, EventId, SourceId, Time, WorkspaceId};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::tx::sql;
use crate::value::{Row, params};
use crate::{Result, Tx};

#[derive(Debug, Clone)]
pub struct JobRow<State> {
    pub id: ErasureId,
    pub workspace: WorkspaceId,
    pub source: Option<SourceId>,
    pub step: i64,
    /// `None` once it is done.
    pub due_at: Option<Time>,
    /// It does not begin until this event's hooks are done with it.
    pub awaits: Option<EventId>,
    pub state: State,
}

pub fn save<State: Serialize>(tx: &mut Tx<'_>, job: &JobRow<State>) -> Result<()> {
    let state = serde_json::to_string(&job.state)?;
    tx.execute(
        sql!(
            "INSERT INTO erasures (id, workspace_id, source_id, step, due_at, awaited_event_id, state)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT (id) DO UPDATE SET step = excluded.step, due_at = excluded.due_at, state = excluded.state"
        ),
        &params![job.id, job.workspace, job.source, job.step, job.due_at, job.awaits, &state],
    )
    .map(drop)
}

macro_rules! select_job {
    () => {
        "SELECT id, workspace_id, source_id, step, due_at, awaited_event_id, state FROM erasures WHERE id = ?1"
    };
}

fn read<State: DeserializeOwned>(row: &mut Row<'_>) -> Result<JobRow<State>> {
    Ok(JobRow {
        id: row.get()?,
        workspace: row.get()?,
        source: row.get()?,
        step: row.get()?,
        due_at: row.get()?,
        awaits: row.get()?,
        state: row.json()?,
    })
}

pub fn get<State: DeserializeOwned>(
    tx: &mut Tx<'_>,
    id: ErasureId,
) -> Result<Option<JobRow<State>>> {
    tx.first(sql!(select_job!()), &params![id], read)
}

/// Keeps other nodes from taking a step of it until the transaction ends.
pub fn lock<State: DeserializeOwned>(
    tx: &mut Tx<'_>,
    id: ErasureId,
) -> Result<Option<JobRow<State>>> {
    let lock = sql!(select_job!(), " /*pg FOR UPDATE */");
    tx.first(lock, &params![id], read)
}

/// Those that nobody is carrying out. A hook is done with an event once its chain has succeeded or been cancelled.
/// A live test cannot be retried, so it is waited for only until it ends.
pub fn unattended(
    tx: &mut Tx<'_>,
    now: Time,
    limit: usize,
) -> Result<Vec<(ErasureId, WorkspaceId)>> {
    // OFFSET keeps PostgreSQL to one look-up for each erasure, where it might join all runs.
    let due = sql!(
        "SELECT j.id, j.workspace_id FROM erasures j
         WHERE j.due_at IS NOT NULL AND j.due_at <= ?1
           AND NOT EXISTS (SELECT 1 FROM runs r
                           WHERE r.event_id = j.awaited_event_id AND r.latest_run_id IS NULL
                             AND r.status + 0 NOT IN (4, 6) AND r.erased = 0
                             AND (r.origin + 0 <> 6 OR r.status + 0 < 4) /*pg OFFSET 0 */)
         ORDER BY j.due_at, j.id LIMIT ?2"
    );
    tx.all(due, &params![now, limit], |row| {
        Ok((row.get()?, row.get()?))
    })
}

pub fn postpone(tx: &mut Tx<'_>, id: ErasureId, until: Time) -> Result<()> {
    let postpone = sql!("UPDATE erasures SET due_at = ?2 WHERE id = ?1 AND due_at IS NOT NULL");
    tx.execute(postpone, &params![id, until]).map(drop)
}

/// The audit log is the lasting record of one that is done.
pub fn forget_done(tx: &mut Tx<'_>, begun_before: Time) -> Result<()> {
    let forget = sql!("DELETE FROM erasures WHERE id < ?1 AND due_at IS NULL");
    tx.execute(forget, &params![ErasureId::first_at(begun_before)])
        .map(drop)
}

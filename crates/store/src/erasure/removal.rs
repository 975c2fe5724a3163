//! Taking the data out of events and runs. The writes need [`lock_hooks`].

use rehook_model::{EventId, HookId, RecoveryId, RunError, RunId, WorkspaceId};

use crate::tx::sql;
use crate::value::{Param, params};
use crate::{Result, Tx};

/// Any of the workspace's hooks could be starting a run of an event, or be called by one of its runs.
pub fn lock_hooks(tx: &mut Tx<'_>, workspace: WorkspaceId) -> Result<()> {
    let lock = sql!("SELECT id FROM hooks WHERE workspace_id = ?1 ORDER BY id /*pg FOR UPDATE */");
    tx.execute(lock, &params![workspace]).map(drop)
}

pub fn is_erased(tx: &mut Tx<'_>, event: EventId) -> Result<bool> {
    let erased = sql!("SELECT 1 FROM events WHERE id = ?1 AND removed = 1");
    Ok(tx.first(erased, &params![event], |_| Ok(()))?.is_some())
}

fn each(events: &[EventId]) -> impl Iterator<Item = [Param<'static>; 1]> {
    events.iter().map(|event| params![*event])
}

/// Those of `events` that have not been erased, each with its body's size.
pub fn unerased(tx: &mut Tx<'_>, events: &[EventId]) -> Result<Vec<(EventId, usize)>> {
    let one = sql!("SELECT id, size FROM events WHERE id = ?1 AND COALESCE(removed, 0) <> 1");
    tx.all_each(one, each(events), |row| Ok((row.get()?, row.get()?)))
}

/// The events that the runs of `events` made by calling other hooks.
pub fn children(tx: &mut Tx<'_>, events: &[EventId]) -> Result<Vec<EventId>> {
    let one = sql!("SELECT id FROM events WHERE parent_event_id = ?1");
    tx.all_each(one, each(events), |row| row.get())
}

#[derive(Debug, Clone, Copy)]
pub struct EventRun {
    pub id: RunId,
    pub hook: HookId,
    pub attempt: u32,
    pub parent: Option<RunId>,
    pub is_unfinished: bool,
    pub is_of_a_batch: bool,
}

pub fn runs_of(tx: &mut Tx<'_>, events: &[EventId]) -> Result<Vec<EventRun>> {
    let one = sql!(
        "SELECT id, hook_id, attempt, parent_run_id, status < 4, batch_id IS NOT NULL FROM runs WHERE event_id = ?1"
    );
    tx.all_each(one, each(events), |row| {
        Ok(EventRun {
            id: row.get()?,
            hook: row.get()?,
            attempt: row.get()?,
            parent: row.get()?,
            is_unfinished: row.get()?,
            is_of_a_batch: row.get()?,
        })
    })
}

/// `error` takes the place of each error that `runs` have. They must have left the queue, or an attempt could write again.
pub fn erase(
    tx: &mut Tx<'_>,
    events: &[EventId],
    runs: &[EventRun],
    error: &RunError,
) -> Result<()> {
    tx.execute_each(
        sql!(
            "UPDATE runs
             SET erased = 1, writes = NULL, error_group = NULL,
                 error_code = CASE WHEN error_code IS NOT NULL THEN ?2 END,
                 error_message = CASE WHEN error_message IS NOT NULL THEN ?3 END
             WHERE id = ?1"
        ),
        runs.iter()
            .map(|run| params![run.id, &error.code, &error.message]),
    )?;
    let journals = sql!("DELETE FROM journal WHERE run_id = ?1");
    tx.execute_each(journals, runs.iter().map(|run| params![run.id]))?;
    tx.execute_each(
        sql!("UPDATE events SET removed = 1 WHERE id = ?1"),
        each(events),
    )?;
    let payloads = sql!("DELETE FROM payloads WHERE event_id = ?1");
    tx.execute_each(payloads, each(events)).map(drop)
}

/// Whether the run is still there, and has not been erased.
pub fn is_intact(tx: &mut Tx<'_>, run: RunId) -> Result<bool> {
    let intact = sql!("SELECT 1 FROM runs WHERE id = ?1 AND erased = 0");
    Ok(tx.first(intact, &params![run], |_| Ok(()))?.is_some())
}

/// Oldest first.
pub fn recoveries(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    after: RecoveryId,
    limit: usize,
) -> Result<Vec<RecoveryId>> {
    let next =
        sql!("SELECT id FROM recoveries WHERE workspace_id = ?1 AND id > ?2 ORDER BY id LIMIT ?3");
    tx.all(next, &params![workspace, after, limit], |row| row.get())
}

/// Gives its state, which nobody else can change until the transaction ends.
pub fn lock_recovery(tx: &mut Tx<'_>, id: RecoveryId) -> Result<Option<serde_json::Value>> {
    let lock = sql!("SELECT state FROM recoveries WHERE id = ?1 /*pg FOR UPDATE */");
    tx.first(lock, &params![id], |row| row.json())
}

pub fn rewrite_recovery(tx: &mut Tx<'_>, id: RecoveryId, state: &serde_json::Value) -> Result<()> {
    let rewrite = sql!("UPDATE recoveries SET state = ?2 WHERE id = ?1");
    tx.execute(rewrite, &params![id, &state.to_string()])
        .map(drop)
}

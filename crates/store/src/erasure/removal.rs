//! Taking the data out of events and runs.

use rehook_model::{EventId, HookId, RunError, RunId};

use crate::locks::HookLocks;
use crate::tx::sql;
use crate::value::{Param, from_row, params};
use crate::{Result, Tx};

pub fn is_erased(tx: &mut Tx<'_>, event: EventId) -> Result<bool> {
    let erased = sql!("SELECT 1 FROM events WHERE id = ?1 AND removed = {ERASED}");
    tx.exists(erased, &params![event])
}

fn each(events: &[EventId]) -> impl Iterator<Item = [Param<'static>; 1]> {
    events.iter().map(|event| params![*event])
}

/// Returns those of `events` that have not been erased, each with its body's size.
pub fn unerased(tx: &mut Tx<'_>, events: &[EventId]) -> Result<Vec<(EventId, usize)>> {
    let one = sql!(
        "SELECT id, size FROM events WHERE id = ?1 AND COALESCE(removed, {EXPIRED}) <> {ERASED}"
    );
    tx.rows_each(one, each(events))
}

/// Returns the events that the runs of `events` made by calling other hooks.
pub fn children(tx: &mut Tx<'_>, events: &[EventId]) -> Result<Vec<EventId>> {
    let one = sql!("SELECT id FROM events WHERE parent_event_id = ?1");
    tx.rows_each(one, each(events))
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

from_row!(EventRun: id, hook, attempt, parent, is_unfinished, is_of_a_batch);

pub fn runs_of(tx: &mut Tx<'_>, events: &[EventId]) -> Result<Vec<EventRun>> {
    let one = sql!(
        "SELECT id, hook_id, attempt, parent_run_id, status < {FINISHED}, batch_id IS NOT NULL FROM runs WHERE event_id = ?1"
    );
    tx.rows_each(one, each(events))
}

/// Erases the events and their runs, whose errors are replaced by `error`. The runs must have left the queue, or an
/// attempt could write again.
pub fn erase(
    tx: &mut Tx<'_>,
    _: HookLocks<'_>,
    events: &[EventId],
    runs: &[EventRun],
    error: &RunError,
) -> Result<()> {
    let update = sql!(
        "UPDATE runs
         SET erased = 1, writes = NULL, error_group = NULL,
             error_code = CASE WHEN error_code IS NOT NULL THEN ?2 END,
             error_message = CASE WHEN error_message IS NOT NULL THEN ?3 END
         WHERE id = ?1"
    );
    let row = |run: &EventRun| params![run.id, &error.code, &error.message];
    tx.write_each(update, runs.iter().map(row))?;
    let journals = sql!("DELETE FROM journal WHERE run_id = ?1");
    tx.write_each(journals, runs.iter().map(|run| params![run.id]))?;
    let update = sql!("UPDATE events SET removed = {ERASED} WHERE id = ?1");
    tx.write_each(update, each(events))?;
    let payloads = sql!("DELETE FROM payloads WHERE event_id = ?1");
    tx.write_each(payloads, each(events))
}

/// Whether the run is still there, and has not been erased.
pub fn is_intact(tx: &mut Tx<'_>, run: RunId) -> Result<bool> {
    let intact = sql!("SELECT 1 FROM runs WHERE id = ?1 AND erased = 0");
    tx.exists(intact, &params![run])
}

//! Removes what has expired.

use rehook_model::{EventId, HookId, Origin, RunId, Time, WorkspaceId};

use super::AgedRun;
use crate::locks::HookLocks;
use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

/// Moves the journal of a chain's first runs to the run that follows them, ahead of its own.
pub fn hand_down_journal(
    tx: &mut Tx<'_>,
    _: HookLocks<'_>,
    runs: &[RunId],
    heir: RunId,
) -> Result<()> {
    let parts = sql!("SELECT run_id, place FROM journal WHERE run_id = ?1");
    let rows = runs.iter().map(|run| params![*run]);
    let mut parts: Vec<(RunId, i64)> = tx.rows_each(parts, rows)?;
    parts.sort_unstable();
    let places = parts.into_iter().rev().zip(1i64..);
    let update =
        sql!("UPDATE journal SET run_id = ?3, place = ?4 WHERE run_id = ?1 AND place = ?2");
    let rows = places.map(|((run, place), back)| params![run, place, heir, -back]);
    tx.write_each(update, rows)
}

/// Removes runs with their journals, and the drafts that live tests ran.
pub fn remove_runs(tx: &mut Tx<'_>, _: HookLocks<'_>, runs: &[AgedRun]) -> Result<()> {
    for remove in [
        sql!("DELETE FROM journal WHERE run_id = ?1"),
        sql!("DELETE FROM runs WHERE id = ?1"),
    ] {
        tx.write_each(remove, runs.iter().map(|run| params![run.id]))?;
    }
    let tests = runs.iter().filter(|run| run.origin == Origin::Test);
    let delete = sql!("DELETE FROM hook_versions WHERE hook_id = ?1 AND version = ?2");
    tx.write_each(delete, tests.map(|run| params![run.hook, -run.id.0]))
}

/// Notes that each hook has run on its event, and whether it succeeded. Each pair must come once.
pub fn remember_runs(
    tx: &mut Tx<'_>,
    runs: impl IntoIterator<Item = ((EventId, HookId), bool)>,
) -> Result<()> {
    let note = sql!(
        "INSERT INTO expired_runs (event_id, hook_id, succeeded) VALUES (?1, ?2, ?3)
         ON CONFLICT (event_id, hook_id) DO UPDATE SET succeeded = expired_runs.succeeded | excluded.succeeded"
    );
    let row = |((event, hook), won)| params![event, hook, won];
    tx.write_each(note, runs.into_iter().map(row))
}

/// Removes payloads and marks their events as expired. An event that has been erased stays marked as erased.
pub fn remove_payloads(tx: &mut Tx<'_>, _: HookLocks<'_>, events: &[EventId]) -> Result<()> {
    // SQLite stores a 0, like a null, in no bytes. Rows that grew would split every page of the table.
    let mark = sql!("UPDATE events SET removed = {EXPIRED} WHERE id = ?1 AND removed IS NULL");
    for statement in [
        mark,
        sql!("DELETE FROM payloads WHERE event_id = ?1"),
        sql!("DELETE FROM kept_events WHERE event_id = ?1"),
    ] {
        tx.write_each(statement, events.iter().map(|id| params![*id]))?;
    }
    Ok(())
}

/// Removes the rows of events whose payloads and runs have gone.
pub fn remove_records(tx: &mut Tx<'_>, events: &[EventId]) -> Result<()> {
    for remove in [
        sql!("DELETE FROM expired_runs WHERE event_id = ?1"),
        sql!("DELETE FROM events WHERE id = ?1"),
    ] {
        tx.write_each(remove, events.iter().map(|id| params![*id]))?;
    }
    Ok(())
}

/// Schedules each event to be looked at again one retention period after its time.
pub fn keep(tx: &mut Tx<'_>, events: &[(EventId, WorkspaceId, Time)]) -> Result<()> {
    let keep = sql!(
        "INSERT INTO kept_events (event_id, workspace_id, since) VALUES (?1, ?2, ?3)
         ON CONFLICT (event_id) DO UPDATE SET since = excluded.since"
    );
    tx.write_each(keep, events.iter().map(|it| params![it.0, it.1, it.2]))
}

/// Returns how many pages of SQLite's file hold nothing. PostgreSQL's are left to autovacuum.
pub fn free_pages(tx: &mut Tx<'_>) -> Result<usize> {
    if tx.0.is_postgres() {
        return Ok(0);
    }
    tx.value("PRAGMA freelist_count", &[])
}

/// Shortens SQLite's file by up to about `most` pages, and returns by how many.
///
/// This is cheapest in the transaction that freed them: a page that is wiped and then filled from the end of
/// the file is written once, and the list of free pages, which is searched for each, stays short.
pub fn give_back_pages(tx: &mut Tx<'_>, most: usize) -> Result<usize> {
    let pages = free_pages(tx)?.min(most);
    for _ in 0..pages.div_ceil(32) {
        tx.write("PRAGMA incremental_vacuum(32)", &[])?;
    }
    Ok(pages)
}

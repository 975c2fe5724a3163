//! Finds the events that are due, without going twice over the same ones.

use std::collections::HashMap;

use rehook_model::{EventId, Time, WorkspaceId};

use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx};

/// The last events of a workspace that have been looked at, for their payloads and for their rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Marks {
    pub payloads: EventId,
    pub records: EventId,
}

from_row!(Marks: payloads, records);

pub fn marks(tx: &mut Tx<'_>) -> Result<HashMap<WorkspaceId, Marks>> {
    let all = sql!("SELECT workspace_id, payloads, records FROM expiry_marks");
    tx.rows(all, &[])
}

pub fn save_marks(tx: &mut Tx<'_>, marks: &[(WorkspaceId, Marks)]) -> Result<()> {
    let save = sql!(
        "INSERT INTO expiry_marks (workspace_id, payloads, records) VALUES (?1, ?2, ?3)
         ON CONFLICT (workspace_id) DO UPDATE SET payloads = excluded.payloads, records = excluded.records"
    );
    let row = |(id, it): &(WorkspaceId, Marks)| params![*id, it.payloads, it.records];
    tx.write_each(save, marks.iter().map(row))
}

/// Returns the oldest id that has been given to a sender, and whose event is yet to be stored.
pub fn oldest_promised(tx: &mut Tx<'_>) -> Result<Option<EventId>> {
    let oldest = sql!("SELECT event_id FROM stubs ORDER BY event_id LIMIT 1");
    tx.row(oldest, &[])
}

#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub event: EventId,
    pub workspace: WorkspaceId,
    /// Of its body, or 0 if that is gone.
    pub size: u64,
    pub is_expired: bool,
    pub is_kept: bool,
}

macro_rules! select_candidates {
    () => {
        "SELECT e.id, e.workspace_id, CASE WHEN e.removed IS NULL THEN e.size ELSE 0 END,
                COALESCE(e.removed = {EXPIRED}, FALSE), k.event_id IS NOT NULL "
    };
}

from_row!(Candidate: event, workspace, size, is_expired, is_kept);

/// Returns up to `limit` events of any workspace, oldest first.
pub fn between(
    tx: &mut Tx<'_>,
    after: EventId,
    before: EventId,
    limit: usize,
) -> Result<Vec<Candidate>> {
    let next = sql!(
        select_candidates!(),
        "FROM events e LEFT JOIN kept_events k ON k.event_id = e.id
         WHERE e.id > ?1 AND e.id < ?2 ORDER BY e.id LIMIT ?3"
    );
    tx.rows(next, &params![after, before, limit])
}

/// Returns up to `limit` events of each workspace that have been kept since before that workspace's time.
pub fn kept_before(
    tx: &mut Tx<'_>,
    workspaces: impl IntoIterator<Item = (WorkspaceId, Time)>,
    limit: usize,
) -> Result<Vec<Candidate>> {
    let due = sql!(
        select_candidates!(),
        "FROM kept_events k CROSS JOIN events e
         WHERE k.workspace_id = ?1 AND k.since < ?2 AND e.id = k.event_id ORDER BY k.since, k.event_id LIMIT ?3"
    );
    let rows = workspaces.into_iter();
    tx.rows_each(due, rows.map(|(id, time)| params![id, time, limit]))
}

//! The record of each reconciliation. While it runs, it has a job whose key is its id.

use rehook_model::api::{JobState, Paging, Reconciliation};
use rehook_model::stored::to_json;
use rehook_model::{NodeId, ReconciliationId, SourceId, Time, WorkspaceId};

use crate::jobs::{JobKind, Lease};
use crate::tx::sql;
use crate::value::{Row, from_row, params};
use crate::{Result, Tx};

#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    pub checked: u64,
    pub gaps: u64,
    pub recovered: u64,
}

/// Serializes the starts and claims of one source's reconciliations. Deliveries do not wait for this lock.
pub fn lock(tx: &mut Tx<'_>, source: SourceId) -> Result<()> {
    let lock = sql!("SELECT id FROM sources WHERE id = ?1 /*pg FOR UPDATE */");
    tx.write(lock, &params![source])
}

pub fn insert(tx: &mut Tx<'_>, source: SourceId, report: &Reconciliation) -> Result<()> {
    let insert = sql!(
        "INSERT INTO reconciliations (id, source_id, scheduled, running, checked, gaps, recovered, report)
         VALUES (?1, ?2, ?3, 1, 0, 0, 0, ?4)"
    );
    let json = to_json(report)?;
    let values = params![report.id, source, report.scheduled, &json];
    tx.write(insert, &values)
}

#[derive(Debug, Clone, Copy)]
pub struct Running {
    pub id: ReconciliationId,
    pub source: SourceId,
    pub scheduled: bool,
    /// The node that has claimed its job, if that node is alive.
    pub node: Option<NodeId>,
}

from_row!(Running: id, source, scheduled, node);

pub fn running(tx: &mut Tx<'_>) -> Result<Vec<Running>> {
    let all = sql!(
        "SELECT r.id, r.source_id, r.scheduled,
                (SELECT n.id FROM jobs j CROSS JOIN nodes n WHERE j.kind = ?1 AND j.key = r.id AND n.id = j.node_id)
         FROM reconciliations r WHERE r.running = 1"
    );
    tx.rows(all, &params![JobKind::Reconcile])
}

/// Resets the counts of a reconciliation that begins again. It compares every record afresh, so only the count of
/// recovered events stands.
pub fn restart_counts(tx: &mut Tx<'_>, lease: Lease) -> Result<()> {
    lease.check(tx)?;
    let restart = sql!("UPDATE reconciliations SET checked = 0, gaps = recovered WHERE id = ?1");
    tx.write(restart, &params![lease.job.key])
}

pub fn add_counts(tx: &mut Tx<'_>, lease: Lease, more: Counts) -> Result<()> {
    lease.check(tx)?;
    let add = sql!(
        "UPDATE reconciliations SET checked = checked + ?2, gaps = gaps + ?3, recovered = recovered + ?4 WHERE id = ?1"
    );
    let values = params![lease.job.key, more.checked, more.gaps, more.recovered];
    tx.write(add, &values)
}

pub fn finish(tx: &mut Tx<'_>, lease: Lease, report: &Reconciliation) -> Result<()> {
    lease.finish(tx)?;
    let finish = sql!("UPDATE reconciliations SET running = 0, report = ?2 WHERE id = ?1");
    tx.write(finish, &params![report.id, &to_json(report)?])
}

fn read(row: &mut Row<'_>, now: Time) -> Result<Reconciliation> {
    let mut report = Reconciliation {
        checked: row.get()?,
        gaps: row.get()?,
        recovered: row.get()?,
        ..row.json()?
    };
    if report.state == JobState::Running {
        report.duration_ms = now.since(report.created_at).as_millis() as u64;
    }
    Ok(report)
}

pub fn get(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    id: ReconciliationId,
    now: Time,
) -> Result<Option<Reconciliation>> {
    let one = sql!(
        "SELECT r.checked, r.gaps, r.recovered, r.report
         FROM reconciliations r JOIN sources s ON s.id = r.source_id
         WHERE r.id = ?1 AND s.workspace_id = ?2"
    );
    tx.first(one, &params![id, workspace], |row| read(row, now))
}

/// Lists reconciliations newest first, with one more than the limit if there is one.
pub fn list(
    tx: &mut Tx<'_>,
    source: SourceId,
    page: Paging<ReconciliationId>,
    now: Time,
) -> Result<Vec<Reconciliation>> {
    let all = sql!(
        "SELECT checked, gaps, recovered, report FROM reconciliations
         WHERE source_id = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3"
    );
    let before = page.before.map_or(i64::MAX, |id| id.0);
    tx.all(all, &params![source, before, page.limit + 1], |row| {
        read(row, now)
    })
}

//! The record of each reconciliation, and which node is carrying it out.

use rehook_model::api::{JobState, Paging, ReconcileRequest, Reconciliation};
use rehook_model::{NodeId, ReconciliationId, SourceId, Time, WorkspaceId};
use serde::{Deserialize, Serialize};

use crate::tx::sql;
use crate::value::{Row, params};
use crate::{Result, Tx};

/// What was asked for: all that another node needs to begin it again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    pub request: ReconcileRequest,
    pub to: Time,
    pub scheduled: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub checked: u64,
    pub gaps: u64,
    pub recovered: u64,
}

/// Only the holder of the latest epoch may write.
#[derive(Debug, Clone, Copy)]
pub struct Claim {
    pub id: ReconciliationId,
    pub epoch: i64,
}

/// Makes starts and claims for one source take turns. Deliveries do not wait for it.
pub fn lock(tx: &mut Tx<'_>, source: SourceId) -> Result<()> {
    let lock = sql!("SELECT id FROM sources WHERE id = ?1 /*pg FOR UPDATE */");
    tx.execute(lock, &params![source]).map(drop)
}

pub fn insert(
    tx: &mut Tx<'_>,
    source: SourceId,
    order: &Order,
    report: &Reconciliation,
) -> Result<()> {
    let insert = sql!(
        "INSERT INTO reconciliations (id, source_id, scheduled, running, epoch, checked, gaps, recovered, request, report)
         VALUES (?1, ?2, ?3, 1, 0, 0, 0, 0, ?4, ?5)"
    );
    let (request, text) = (
        serde_json::to_string(order)?,
        serde_json::to_string(report)?,
    );
    let values = params![report.id, source, order.scheduled, &request, &text];
    tx.execute(insert, &values).map(drop)
}

#[derive(Debug, Clone, Copy)]
pub struct Running {
    pub id: ReconciliationId,
    pub source: SourceId,
    pub scheduled: bool,
    /// Who has claimed it, if that node is alive.
    pub node: Option<NodeId>,
}

/// Oldest first.
pub fn running(tx: &mut Tx<'_>) -> Result<Vec<Running>> {
    let all = sql!(
        "SELECT r.id, r.source_id, r.scheduled, (SELECT n.id FROM nodes n WHERE n.id = r.node_id)
         FROM reconciliations r WHERE r.running = 1 ORDER BY r.id"
    );
    tx.all(all, &[], |row| {
        Ok(Running {
            id: row.get()?,
            source: row.get()?,
            scheduled: row.get()?,
            node: row.get()?,
        })
    })
}

/// The holder compares every record afresh, so of the tally only what was recovered stands.
pub fn claim(
    tx: &mut Tx<'_>,
    id: ReconciliationId,
    node: NodeId,
) -> Result<Option<(Claim, Order)>> {
    let claim = sql!(
        "UPDATE reconciliations SET node_id = ?2, epoch = epoch + 1, checked = 0, gaps = recovered
         WHERE id = ?1 AND running = 1 RETURNING epoch, request"
    );
    tx.first(claim, &params![id, node], |row| {
        let epoch = row.get()?;
        Ok((Claim { id, epoch }, row.json()?))
    })
}

/// Gives whether the claim still holds, and if so keeps it until the transaction ends.
pub fn add_if_claimed(tx: &mut Tx<'_>, claim: Claim, more: Tally) -> Result<bool> {
    let add = sql!(
        "UPDATE reconciliations SET checked = checked + ?3, gaps = gaps + ?4, recovered = recovered + ?5
         WHERE id = ?1 AND epoch = ?2 AND running = 1"
    );
    let values = params![
        claim.id,
        claim.epoch,
        more.checked,
        more.gaps,
        more.recovered
    ];
    Ok(tx.execute(add, &values)? > 0)
}

/// The request goes, as its known ids may be many.
pub fn finish_if_claimed(tx: &mut Tx<'_>, claim: Claim, report: &Reconciliation) -> Result<bool> {
    let finish = sql!(
        "UPDATE reconciliations SET running = 0, node_id = NULL, request = NULL, report = ?3
         WHERE id = ?1 AND epoch = ?2 AND running = 1"
    );
    let report = serde_json::to_string(report)?;
    Ok(tx.execute(finish, &params![claim.id, claim.epoch, &report])? > 0)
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

/// Newest first, with one more than the limit if there is one.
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

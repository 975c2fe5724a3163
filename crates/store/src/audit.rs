//! Who did what, and when.

use rehook_model::api::{AuditEntry, Paging};
use rehook_model::{AuditId, Time, WorkspaceId};

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

pub fn add(tx: &mut Tx<'_>, workspace: WorkspaceId, entry: &AuditEntry) -> Result<()> {
    let details = entry.details.to_string();
    tx.write(
        sql!("INSERT INTO audit (id, workspace_id, actor, action, target, details) VALUES (?1, ?2, ?3, ?4, ?5, ?6)"),
        &params![entry.id, workspace, &entry.actor, &entry.action, &entry.target, &details],
    )
}

/// Returns when a workspace was set up: the time of its first entry, since the audit log never expires.
pub fn began_at(tx: &mut Tx<'_>, workspace: WorkspaceId) -> Result<Option<Time>> {
    let first = sql!("SELECT id FROM audit WHERE workspace_id = ?1 ORDER BY id LIMIT 1");
    let first = tx.row(first, &params![workspace])?;
    Ok(first.map(AuditId::created_at))
}

/// Lists entries newest first, with one more than the limit if there is one.
pub fn list(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    page: Paging<AuditId>,
) -> Result<Vec<AuditEntry>> {
    let select = sql!(
        "SELECT id, actor, action, target, details FROM audit
         WHERE workspace_id = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3"
    );
    let before = page.before.unwrap_or(AuditId(i64::MAX));
    tx.all(select, &params![workspace, before, page.limit + 1], |row| {
        let id: AuditId = row.get()?;
        Ok(AuditEntry {
            id,
            at: id.created_at(),
            actor: row.get()?,
            action: row.get()?,
            target: row.get()?,
            details: row.json()?,
        })
    })
}

//! What a store remembers of having been restored.

use rehook_model::{Time, WorkspaceId};

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx, catalog, meta};

const RESTORED_AT: &str = "restored_at";

fn undeployed(workspace: WorkspaceId) -> String {
    format!("undeployed_since_restore.{}", workspace.0)
}

/// Notes that what happened between the backup and `now` is unknown.
pub fn note_restore(tx: &mut Tx<'_>, now: Time) -> Result<()> {
    for workspace in catalog::workspaces(tx)? {
        meta::set(tx, &undeployed(workspace.id), 1)?;
    }
    meta::set(tx, RESTORED_AT, now.ms())
}

pub fn restored_at(tx: &mut Tx<'_>) -> Result<Option<Time>> {
    Ok(meta::get(tx, RESTORED_AT)?.map(Time::from_ms))
}

/// Returns whether this deploy is the workspace's first since a restore.
pub fn note_deploy(tx: &mut Tx<'_>, workspace: WorkspaceId) -> Result<bool> {
    let clear = sql!("DELETE FROM meta WHERE name = ?1");
    Ok(tx.execute(clear, &params![&undeployed(workspace)])? > 0)
}

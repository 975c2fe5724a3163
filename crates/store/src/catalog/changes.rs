//! Which rows each recent change to the catalog wrote, so that a node reads only those again.

use std::collections::BTreeSet;

use rehook_model::{HookId, SourceId, WorkspaceId};

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

/// A part of the catalog. The variants are in the order in which they depend on each other.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Workspace(WorkspaceId),
    Source(SourceId),
    Account(SourceId, String),
    Hook(HookId),
}

impl Part {
    pub(super) fn columns(&self) -> (i64, i64, &str) {
        match self {
            Self::Workspace(id) => (1, id.0, ""),
            Self::Source(id) => (2, id.0, ""),
            Self::Account(source, name) => (3, source.0, name),
            Self::Hook(id) => (4, id.0, ""),
        }
    }
}

fn add(tx: &mut Tx<'_>, (kind, id, name): (i64, i64, &str)) -> Result<()> {
    let add = sql!(
        "INSERT INTO catalog_changes (base, kind, id, name)
         VALUES (COALESCE((SELECT value FROM meta WHERE name = 'catalog'), 0), ?1, ?2, ?3)
         ON CONFLICT DO NOTHING"
    );
    tx.write(add, &params![kind, id, name])
}

pub(crate) fn note(tx: &mut Tx<'_>, part: &Part) -> Result<()> {
    add(tx, part.columns())
}

/// Leaves a row even for a change that wrote nothing, and forgets old changes, each whole.
pub(super) fn close(tx: &mut Tx<'_>) -> Result<()> {
    add(tx, (0, 0, ""))?;
    let forget = sql!(
        "DELETE FROM catalog_changes
         WHERE base < (SELECT base FROM catalog_changes ORDER BY base DESC LIMIT 1 OFFSET 500)"
    );
    tx.write(forget, &[])
}

/// Returns the parts changed since `version`, or `None` if that version is too old or its commit was lost.
pub fn changed_since(tx: &mut Tx<'_>, version: i64) -> Result<Option<BTreeSet<Part>>> {
    let all = sql!("SELECT base, kind, id, name FROM catalog_changes WHERE base >= ?1");
    let rows: Vec<(i64, i64, i64, String)> = tx.rows(all, &params![version])?;
    let is_whole = rows.iter().any(|row| row.0 == version);
    let part = |(_, kind, id, name)| match kind {
        1 => Some(Part::Workspace(WorkspaceId(id))),
        2 => Some(Part::Source(SourceId(id))),
        3 => Some(Part::Account(SourceId(id), name)),
        4 => Some(Part::Hook(HookId(id))),
        _ => None,
    };
    Ok(is_whole.then(|| rows.into_iter().filter_map(part).collect()))
}

//! Who made each version of a hook or a source, and its settings without their secrets.

use rehook_model::api::{Paging, Version};

use super::Part;
use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx};

from_row!(Version: version, created_at, actor, from_files; settings);

pub fn add(tx: &mut Tx<'_>, of: &Part, made: &Version, settings: &[u8]) -> Result<()> {
    let (kind, id, _) = of.columns();
    let add = sql!(
        "INSERT INTO catalog_history (kind, id, version, created_at, actor, from_files, settings)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)"
    );
    let at = made.created_at;
    let actor = &made.actor;
    let values = params![kind, id, made.version, at, actor, made.from_files, settings];
    tx.write(add, &values)
}

/// Lists versions newest first, with one more than the limit if there is one.
pub fn list(tx: &mut Tx<'_>, of: &Part, page: Paging<i64>) -> Result<Vec<Version>> {
    let (kind, id, _) = of.columns();
    let list = sql!(
        "SELECT version, created_at, actor, from_files FROM catalog_history
         WHERE kind = ?1 AND id = ?2 AND version < ?3 ORDER BY version DESC LIMIT ?4"
    );
    let before = page.before.unwrap_or(i64::MAX);
    tx.rows(list, &params![kind, id, before, page.limit + 1])
}

/// Returns one version's settings, encrypted.
pub fn settings(tx: &mut Tx<'_>, of: &Part, version: i64) -> Result<Option<Vec<u8>>> {
    let (kind, id, _) = of.columns();
    let one =
        sql!("SELECT settings FROM catalog_history WHERE kind = ?1 AND id = ?2 AND version = ?3");
    tx.row(one, &params![kind, id, version])
}

//! Switches sources and accounts on and off. A switch makes no version, and outlasts deploys.

use rehook_model::SourceId;
use rehook_store::catalog::{self, SourceRow};
use rehook_store::{Tx, accounts};
use serde_json::json;

use super::Source;
use crate::engine::Core;
use crate::{Caller, Result};

pub(super) fn action(noun: &str, enabled: bool) -> String {
    format!("{noun}.{}", if enabled { "enable" } else { "disable" })
}

/// The source may have been saved earlier in this transaction.
pub(super) fn source(
    core: &Core,
    tx: &mut Tx<'_>,
    who: &Caller,
    id: SourceId,
    enabled: bool,
) -> Result<()> {
    let row = catalog::sources(tx, Some(id))?.pop();
    let Some(row) = row.filter(|row| row.enabled != enabled) else {
        return Ok(());
    };
    core.audit(tx, who, &action("source", enabled), &row.name, json!({}))?;
    Ok(catalog::save_source(tx, &SourceRow { enabled, ..row })?)
}

pub(super) fn account(
    core: &Core,
    tx: &mut Tx<'_>,
    who: &Caller,
    (source, name): (&Source, &str),
    enabled: bool,
) -> Result<()> {
    if !accounts::set_enabled(tx, source.row.id, name, enabled)? {
        return Ok(());
    }
    let (action, details) = (action("account", enabled), json!({ "account": name }));
    core.audit(tx, who, &action, &source.row.name, details)
}

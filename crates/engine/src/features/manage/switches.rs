//! Switches sources and accounts on and off. A switch makes no version, and outlasts deploys.

use rehook_model::SourceId;
use rehook_store::accounts;
use rehook_store::catalog::{self, SourceRow};
use serde_json::json;

use crate::base::{Caller, Result, Source, Transaction, audit};

pub(super) fn action(noun: &str, enabled: bool) -> String {
    format!("{noun}.{}", if enabled { "enable" } else { "disable" })
}

/// The source may have been saved earlier in this transaction.
pub(super) fn source(
    tx: &mut Transaction<'_>,
    caller: &Caller,
    id: SourceId,
    enabled: bool,
) -> Result<()> {
    let row = catalog::sources(tx, Some(id))?.pop();
    let Some(row) = row.filter(|row| row.enabled != enabled) else {
        return Ok(());
    };
    audit(tx, caller, &action("source", enabled), &row.name, json!({}))?;
    Ok(catalog::save_source(tx, &SourceRow { enabled, ..row })?)
}

pub(super) fn account(
    tx: &mut Transaction<'_>,
    caller: &Caller,
    (source, name): (&Source, &str),
    enabled: bool,
) -> Result<()> {
    if !accounts::set_enabled(tx, source.row.id, name, enabled)? {
        return Ok(());
    }
    let action = action("account", enabled);
    let details = json!({ "account": name });
    audit(tx, caller, &action, &source.row.name, details)
}

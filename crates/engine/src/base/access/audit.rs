//! Writes the audit log.

use rehook_model::api::AuditEntry;

use super::caller::Caller;
use crate::base::error::Result;
use crate::base::transaction::Transaction;

pub(crate) fn audit(
    tx: &mut Transaction<'_>,
    caller: &Caller,
    action: &str,
    target: impl ToString,
    details: serde_json::Value,
) -> Result<()> {
    let at = tx.now();
    let entry = AuditEntry {
        id: tx.node.ids.next(at),
        at,
        actor: caller.name.clone(),
        action: action.to_owned(),
        target: target.to_string(),
        details,
    };
    Ok(rehook_store::audit::add(tx, caller.workspace, &entry)?)
}

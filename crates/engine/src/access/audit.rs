//! The record of what callers did.

use rehook_model::AuditId;
use rehook_model::api::{AuditEntry, Page, Paging};
use rehook_store::{Tx, audit};

use crate::engine::Core;
use crate::{Caller, Engine, Result};

impl Core {
    pub fn audit(
        &self,
        tx: &mut Tx<'_>,
        caller: &Caller,
        action: &str,
        target: impl ToString,
        details: serde_json::Value,
    ) -> Result<()> {
        let at = self.clock.now();
        let entry = AuditEntry {
            id: self.ids.next(at),
            at,
            actor: caller.name.clone(),
            action: action.to_owned(),
            target: target.to_string(),
            details,
        };
        Ok(audit::add(tx, caller.workspace, &entry)?)
    }
}

impl Engine {
    pub async fn audit(&self, caller: &Caller, page: Paging<AuditId>) -> Result<Page<AuditEntry>> {
        let workspace = caller.workspace;
        let entries = self.read(move |_, tx| Ok(audit::list(tx, workspace, page)?));
        Ok(Page::cut(entries.await?, page.limit, |entry| entry.id))
    }
}

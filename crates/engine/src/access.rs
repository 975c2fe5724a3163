//! Who is calling, and the record of what they did.

use rehook_model::api::{AuditEntry, Page, Paging, Usage};
use rehook_model::{AuditId, Problem, WorkspaceId, digest};
use rehook_store::{Tx, audit, usage};
use subtle::ConstantTimeEq;

use crate::engine::Core;
use crate::{Engine, Result};

/// Every look-up by name or id goes through a caller's workspace.
#[derive(Debug, Clone)]
pub struct Caller {
    pub(crate) workspace: WorkspaceId,
    pub(crate) name: String,
}

impl Caller {
    pub(crate) fn admin(name: &str) -> Self {
        Self {
            workspace: WorkspaceId::DEFAULT,
            name: name.to_owned(),
        }
    }
}

pub(crate) fn token_hash(token: &str) -> [u8; 16] {
    digest(&[b"token", token.trim().as_bytes()]).to_be_bytes()
}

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
        let (id, actor, action, target) = (
            self.ids.next(at),
            caller.name.clone(),
            action.to_owned(),
            target.to_string(),
        );
        Ok(audit::add(
            tx,
            caller.workspace,
            &AuditEntry {
                id,
                at,
                actor,
                action,
                target,
                details,
            },
        )?)
    }
}

impl Engine {
    /// `workspace` is the one that the caller asks to act in.
    pub fn authenticate(&self, token: Option<&str>, workspace: Option<&str>) -> Result<Caller> {
        if !token.is_some_and(|token| token_hash(token).ct_eq(&self.core.admin_token).into()) {
            let remedy = "send Authorization: Bearer with a valid token, such as the one in .rehook/admin-token";
            return Err(Problem::new(401, "unauthorized", remedy).into());
        }
        let workspace = self.core.catalog().workspace_named(workspace)?.id;
        Ok(Caller {
            workspace,
            ..Caller::admin("admin")
        })
    }

    pub async fn audit(&self, caller: &Caller, page: Paging<AuditId>) -> Result<Page<AuditEntry>> {
        let workspace = caller.workspace;
        let entries = self
            .core
            .store
            .read(move |tx| audit::list(tx, workspace, page))
            .await?;
        Ok(Page::cut(entries, page.limit, |entry| entry.id))
    }

    pub async fn usage(&self, caller: &Caller) -> Result<Usage> {
        let workspace = caller.workspace;
        self.read(move |core, tx| {
            let plan = core.fresh_catalog(tx)?.workspace(workspace)?.plan;
            Ok(Usage {
                actions: usage::used(tx, workspace, &plan, core.clock.now())?,
                action_limit: plan.action_limit,
            })
        })
        .await
    }
}

//! Who is calling. This is the one place that decides which workspace a call can see.

use std::time::Duration;

use futures_util::{Stream, StreamExt};
use rehook_model::api::{Me, Role};
use rehook_model::{Problem, WorkspaceId, digest};
use rehook_store::tokens;
use subtle::ConstantTimeEq;

use super::Access;
use crate::catalog::{Catalog, Workspace};
use crate::{Engine, Result};

/// How soon an idle stream notices that its token has been revoked.
const RECHECK_EVERY: Duration = Duration::from_secs(1);

/// The names under which the instance's admin, and the server itself, appear in the audit log.
const OWN_NAMES: [&str; 5] = ["admin", "rehook", "schedule", "serve", "shopify"];

/// Stands for a token wherever one is kept. Tokens are long and random, so a fast hash is enough.
#[derive(Debug, Clone, Copy)]
pub struct TokenHash(pub [u8; 16]);

impl TokenHash {
    pub fn of(token: &str) -> Self {
        Self(digest(&[b"token", token.trim().as_bytes()]).to_be_bytes())
    }
}

/// Every look-up by name or id goes through a caller's workspace.
#[derive(Debug, Clone)]
pub struct Caller {
    pub(crate) workspace: WorkspaceId,
    pub(crate) workspace_name: String,
    pub(crate) name: String,
    pub(crate) access: Access,
    pub(crate) token: Option<TokenHash>,
}

impl Caller {
    /// The server itself, at work that nobody waits for. A new name belongs in [`OWN_NAMES`].
    pub(crate) fn admin(name: &str) -> Self {
        Self {
            workspace: WorkspaceId::DEFAULT,
            workspace_name: "default".to_owned(),
            name: name.to_owned(),
            access: Access::Instance,
            token: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn role(&self) -> Role {
        match self.access {
            Access::Role(role) => role,
            Access::Instance => Role::Admin,
        }
    }

    pub fn workspace_name(&self) -> &str {
        &self.workspace_name
    }

    pub fn is_instance_admin(&self) -> bool {
        self.access == Access::Instance
    }

    pub fn me(&self) -> Me {
        Me {
            name: self.name.clone(),
            role: self.role(),
            workspace: self.workspace_name.clone(),
            instance_admin: self.is_instance_admin(),
        }
    }

    pub fn has(&self, needed: Access) -> bool {
        self.access >= needed
    }

    /// `what` reads like `changing the plan`.
    pub fn require(&self, needed: Access, what: &str) -> Result<(), Problem> {
        if self.has(needed) {
            return Ok(());
        }
        let (name, held) = (&self.name, self.access);
        let detail = format!(
            "{what} needs {needed}, and the token {name:?} has {held}; ask someone who has it"
        );
        Err(Problem::new(403, "forbidden", detail))
    }

    pub(super) fn reaches(&self, workspace: WorkspaceId) -> bool {
        self.is_instance_admin() || workspace == self.workspace
    }

    /// With no name, its own. One that it cannot reach looks like one that does not exist.
    pub(super) fn find<'a>(
        &self,
        catalog: &'a Catalog,
        name: Option<&str>,
    ) -> Result<&'a Workspace> {
        let Some(name) = name.map(str::trim) else {
            return catalog.workspace(self.workspace);
        };
        let found = catalog.workspace_named(Some(name)).ok();
        let found = found.filter(|it| self.reaches(it.id));
        let missing = || format!("workspace named {name:?}; `rehook workspace list` shows yours");
        Ok(found.ok_or_else(|| Problem::not_found(missing()))?)
    }

    pub(super) fn within(&self, workspace: &Workspace) -> Self {
        Self {
            workspace: workspace.id,
            workspace_name: workspace.name.clone(),
            ..self.clone()
        }
    }
}

/// A named token must not pass for one of the server's own actors.
fn told_apart(name: String) -> String {
    match OWN_NAMES.iter().any(|own| own.eq_ignore_ascii_case(&name)) {
        true => format!("{name} (token)"),
        false => name,
    }
}

fn unauthorized() -> Problem {
    let remedy = "send Authorization: Bearer with a valid token that has not been revoked, \
                  such as the one in .rehook/admin-token";
    Problem::new(401, "unauthorized", remedy)
}

impl Engine {
    /// Asks the database each time, so a revocation holds at once on every node. `workspace` is the one
    /// that the caller asks to act in.
    pub(crate) async fn caller_of(
        &self,
        token: TokenHash,
        workspace: Option<&str>,
    ) -> Result<Caller> {
        let is_admin = bool::from(token.0.ct_eq(&self.core.admin_token.0));
        let admin = Caller {
            token: Some(token),
            ..Caller::admin("admin")
        };
        if is_admin && workspace.is_none() {
            return Ok(admin);
        }
        let workspace = workspace.map(str::to_owned);
        self.look_up(move |core, tx| {
            let caller = if is_admin {
                admin
            } else {
                let row = tokens::valid(tx, &token.0)?.ok_or_else(unauthorized)?;
                Caller {
                    workspace: row.workspace,
                    workspace_name: String::new(),
                    name: told_apart(row.name),
                    access: Access::Role(row.role),
                    token: Some(token),
                }
            };
            let catalog = core.fresh_catalog(tx)?;
            Ok(caller.within(caller.find(&catalog, workspace.as_deref())?))
        })
        .await
    }

    /// Ends `stream` when the caller's token is revoked, or cannot be checked. No item is let through after that.
    pub fn while_admitted<S: Stream>(
        &self,
        caller: &Caller,
        stream: S,
    ) -> impl Stream<Item = S::Item> + use<S> {
        let (engine, token) = (self.clone(), caller.token);
        let is_admitted = move || {
            let engine = engine.clone();
            async move {
                match token {
                    Some(token) => engine.caller_of(token, None).await.is_ok(),
                    None => true,
                }
            }
        };
        let recheck = is_admitted.clone();
        let revoked = async move {
            while recheck().await {
                tokio::time::sleep(RECHECK_EVERY).await;
            }
        };
        stream
            .take_while(move |_| is_admitted())
            .take_until(revoked)
    }
}

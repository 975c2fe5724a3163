//! Who is calling. This is the one place that decides which workspace a call can see.

use rehook_model::api::{Me, Role};
use rehook_model::{Problem, WorkspaceId, digest};

use super::roles::Access;
use crate::base::catalog::{Catalog, Workspace};
use crate::base::error::Result;

/// The names under which the instance's admin, and the server itself, appear in the audit log.
pub(crate) const OWN_NAMES: [&str; 5] = ["admin", "rehook", "schedule", "serve", "shopify"];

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

    /// The server itself in one workspace, or someone on whose behalf it works there.
    pub(crate) fn acting_as(name: &str, workspace: WorkspaceId) -> Self {
        Self {
            workspace,
            ..Self::admin(name)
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

    /// Refuses a caller that lacks `needed`. `what` names the call, as in "changing the plan".
    pub fn require(&self, needed: Access, what: &str) -> Result<(), Problem> {
        if self.has(needed) {
            return Ok(());
        }
        let name = &self.name;
        let held = self.access;
        let detail = format!(
            "{what} needs {needed}, and the token {name:?} has {held}; ask someone who has it"
        );
        Err(Problem::new(403, "forbidden", detail))
    }

    pub(crate) fn reaches(&self, workspace: WorkspaceId) -> bool {
        self.is_instance_admin() || workspace == self.workspace
    }

    /// Finds a workspace, by default the caller's own. One that it cannot reach looks like one that does not exist.
    pub(crate) fn find<'a>(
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

    pub(crate) fn within(&self, workspace: &Workspace) -> Self {
        Self {
            workspace: workspace.id,
            workspace_name: workspace.name.clone(),
            ..self.clone()
        }
    }
}

//! Making workspaces, and setting their plans.

use rehook_model::api::{Page, Workspace, WorkspaceRequest};
use rehook_model::config::{check_name, in_body};
use rehook_model::plan::PlanConfig;
use rehook_model::{Problem, WorkspaceId};
use rehook_store::catalog::{self, WorkspaceRow};
use serde_json::json;

use crate::retention::shortening_refusal;
use crate::{Caller, Engine, Result};

fn view(workspace: &crate::catalog::Workspace) -> Workspace {
    Workspace {
        name: workspace.name.clone(),
        plan: workspace.plan,
    }
}

/// Saves the row, and gives what the API shows of it.
fn save(tx: &mut rehook_store::Tx<'_>, row: WorkspaceRow) -> Result<Workspace> {
    catalog::save_workspace(tx, &row)?;
    Ok(Workspace {
        plan: (&row.plan).into(),
        name: row.name,
    })
}

impl Engine {
    /// Those that the caller can reach, newest first.
    pub async fn workspaces(&self, caller: &Caller) -> Result<Page<Workspace>> {
        let catalog = self.fresh_catalog().await?;
        let reached = catalog.workspaces().filter(|it| caller.reaches(it.id));
        let mut reached: Vec<_> = reached.collect();
        reached.sort_by_key(|workspace| std::cmp::Reverse(workspace.id));
        Ok(Page::whole(reached.into_iter().map(view).collect()))
    }

    pub async fn workspace(&self, caller: &Caller, name: &str) -> Result<Workspace> {
        let catalog = self.fresh_catalog().await?;
        caller.find(&catalog, Some(name)).map(view)
    }

    pub async fn create_workspace(
        &self,
        caller: &Caller,
        request: WorkspaceRequest,
    ) -> Result<Workspace> {
        let (caller, name) = (caller.clone(), request.name.trim().to_owned());
        check_name(&name).map_err(|error| Problem::invalid(format!("name: {}", error.message)))?;
        let checked = request.plan.check().map_err(in_body);
        checked.map_err(|error| Problem::invalid(error.within(&["plan"]).to_string()))?;
        self.change_catalog(move |core, tx, old| {
            if let Ok(taken) = caller.find(old, Some(&name)) {
                let name = &taken.name;
                let detail = format!("there is already a workspace {name:?}; choose another name");
                return Err(Problem::refused("workspace_exists", detail).into());
            }
            let last = old.workspaces().map(|workspace| workspace.id.0).max();
            let id = WorkspaceId(last.unwrap_or(0) + 1);
            let row = WorkspaceRow {
                id,
                name,
                plan: request.plan,
                settings: None,
            };
            let made = save(tx, row)?;
            let inside = Caller {
                workspace: id,
                ..caller
            };
            core.audit(
                tx,
                &inside,
                "workspace.create",
                &made.name,
                json!(made.plan),
            )?;
            Ok(made)
        })
        .await
    }

    /// Replaces the whole plan. Its hooks are woken, so batches that the new plan forbids stop at once.
    pub async fn set_plan(
        &self,
        caller: &Caller,
        name: &str,
        plan: PlanConfig,
        shorten_retention: bool,
    ) -> Result<Workspace> {
        let checked = plan.check().map_err(in_body);
        checked.map_err(|error| Problem::invalid(error.to_string()))?;
        let (caller, name) = (caller.clone(), name.to_owned());
        self.change_catalog(move |core, tx, old| {
            let workspace = caller.find(old, Some(&name))?;
            // A billing program moves workspaces between presets, and nobody is there to confirm.
            if !shorten_retention
                && !workspace.plan.leaves_retention_to_presets(&plan)
                && let Some(refusal) = shortening_refusal(core, tx, workspace, &plan)?
            {
                return Err(refusal.into());
            }
            let mut row = catalog::workspace(tx, workspace.id)?;
            if workspace.settings.plan_from_files {
                let mut settings = workspace.settings.clone();
                settings.plan_from_files = false;
                row.settings = Some(core.vault.seal(&settings)?);
            }
            let changed = save(tx, WorkspaceRow { plan, ..row })?;
            let inside = caller.within(workspace);
            core.audit(tx, &inside, "plan.set", &changed.name, json!(changed.plan))?;
            Ok(changed)
        })
        .await
    }
}

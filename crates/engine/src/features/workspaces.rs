//! Workspaces, with their plans, their usage and their audit log.

use rehook_model::api::{
    AuditEntry, HookUsage, MonthUsage, Page, Paging, Usage, Workspace, WorkspaceRequest,
};
use rehook_model::config::{check_name, in_body};
use rehook_model::plan::PlanConfig;
use rehook_model::{AuditId, Problem, WorkspaceId};
use rehook_store::catalog::{self, WorkspaceRow};
use rehook_store::usage::{self, Sent};
use rehook_store::{Tx, audit};
use serde_json::json;

use crate::base::{Caller, CallerDb, Catalog, Result, audit};
use crate::features::manage::change::change_catalog;
use crate::features::manage::deploy::shortening_refusal;

fn view(workspace: &crate::base::Workspace) -> Workspace {
    Workspace {
        name: workspace.name.clone(),
        plan: workspace.plan,
    }
}

/// Saves the row, and gives what the API shows of it.
fn save(tx: &mut Tx<'_>, row: WorkspaceRow) -> Result<Workspace> {
    catalog::save_workspace(tx, &row)?;
    Ok(Workspace {
        plan: (&row.plan).into(),
        name: row.name,
    })
}

/// `month` is as [`rehook_model::Time::month`] gives it.
fn month_name(month: i64) -> String {
    format!("{}-{:02}", month / 100, month % 100)
}

fn of_month(catalog: &Catalog, sent: &[Sent]) -> Result<MonthUsage> {
    let hooks = sent.iter().map(|sent| {
        Ok(HookUsage {
            hook: catalog.hook(sent.hook)?.row.name.clone(),
            actions: sent.actions,
        })
    });
    Ok(MonthUsage {
        month: month_name(sent[0].month),
        actions: sent.iter().map(|sent| sent.actions).sum(),
        hooks: hooks.collect::<Result<_>>()?,
    })
}

pub struct Workspaces {
    pub(crate) db: CallerDb,
}

impl Workspaces {
    /// Lists the workspaces that the caller can reach, newest first.
    pub async fn list(&self) -> Result<Page<Workspace>> {
        let catalog = self.db.catalog().await?;
        let mut reached: Vec<_> = catalog.workspaces().collect();
        reached.retain(|it| self.db.caller.reaches(it.id));
        reached.sort_by_key(|workspace| std::cmp::Reverse(workspace.id));
        Ok(Page::whole(reached.into_iter().map(view).collect()))
    }

    pub async fn get(&self, name: &str) -> Result<Workspace> {
        let catalog = self.db.catalog().await?;
        self.db.caller.find(&catalog, Some(name)).map(view)
    }

    pub async fn create(&self, request: WorkspaceRequest) -> Result<Workspace> {
        let name = request.name.trim().to_owned();
        check_name(&name).map_err(|error| Problem::invalid(format!("name: {}", error.message)))?;
        let checked = request.plan.check().map_err(in_body);
        checked.map_err(|error| Problem::invalid(error.within(&["plan"]).to_string()))?;
        change_catalog(&self.db, move |tx, caller, old| {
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
            let inside = Caller::acting_as(&caller.name, id);
            let details = json!(made.plan);
            audit(tx, &inside, "workspace.create", &made.name, details)?;
            Ok(made)
        })
        .await
    }

    /// Replaces the whole plan. Its hooks are woken, so batches that the new plan forbids stop at once.
    pub async fn set_plan(
        &self,
        name: &str,
        plan: PlanConfig,
        shorten_retention: bool,
    ) -> Result<Workspace> {
        let checked = plan.check().map_err(in_body);
        checked.map_err(|error| Problem::invalid(error.to_string()))?;
        let name = name.to_owned();
        change_catalog(&self.db, move |tx, caller, old| {
            let workspace = caller.find(old, Some(&name))?;
            // A billing program moves workspaces between presets, and nobody is there to confirm.
            if !shorten_retention
                && !workspace.plan.leaves_retention_to_presets(&plan)
                && let Some(refusal) = shortening_refusal(tx, workspace, &plan)?
            {
                return Err(refusal.into());
            }
            let mut row = catalog::workspace(tx, workspace.id)?;
            if workspace.settings.plan_from_files {
                let mut settings = workspace.settings.clone();
                settings.plan_from_files = false;
                row.settings = Some(tx.node.vault.seal(&settings)?);
            }
            let changed = save(tx, WorkspaceRow { plan, ..row })?;
            let inside = caller.within(workspace);
            audit(tx, &inside, "plan.set", &changed.name, json!(changed.plan))?;
            Ok(changed)
        })
        .await
    }

    pub async fn usage(&self) -> Result<Usage> {
        let read = self.db.read(move |tx, caller| {
            // The history first: every hook in it is then in the catalog.
            let history = usage::history(tx, caller.workspace)?;
            let now = tx.now();
            let catalog = tx.catalog()?;
            let plan = catalog.workspace(caller.workspace)?.plan;
            let months = history.chunk_by(|a, b| a.month == b.month);
            let months = months.map(|sent| of_month(&catalog, sent));
            Ok(Usage {
                actions: usage::used(tx, caller.workspace, &plan, now)?,
                action_limit: plan.action_limit,
                month: plan.limit_is_monthly().then(|| month_name(now.month())),
                months: months.collect::<Result<_>>()?,
            })
        });
        read.await
    }

    pub async fn audit(&self, page: Paging<AuditId>) -> Result<Page<AuditEntry>> {
        let db = &self.db;
        let entries = db.read(move |tx, caller| Ok(audit::list(tx, caller.workspace, page)?));
        Ok(Page::cut(entries.await?, page.limit, |entry| entry.id))
    }
}

//! Applies a project folder, whole or not at all.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rehook_model::api::{Changes, Deployed};
use rehook_model::config::Project;
use rehook_model::plan::{Plan, PlanConfig};
use rehook_model::script::Program;
use rehook_model::{Problem, WorkspaceId};
use rehook_store::backup;
use rehook_store::catalog::{self, WorkspaceRow};
use serde_json::json;

use super::change::{Change, Saved, change_catalog};
use super::checks::check;
use super::limits::{Limits, MOST_HOOKS};
use super::trust;
use crate::base::scripts::Scripts;
use crate::base::{Access, Caller, CallerDb, Result, Settings, Transaction, Workspace, audit};

/// A younger workspace is being set up, and its plan changes freely.
const SETTING_UP: Duration = Duration::from_hours(1);

/// Compiled scripts, by the path of their entry.
type Programs = BTreeMap<String, Program>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    Start,
    Asked { shorten_retention: bool },
}

pub struct Deploys {
    pub(crate) db: CallerDb,
    pub(crate) scripts: Arc<Scripts>,
}

impl Deploys {
    pub async fn deploy(&self, project: Project, shorten_retention: bool) -> Result<Deployed> {
        let occasion = Occasion::Asked { shorten_retention };
        let made = self.apply(project, Programs::new(), occasion);
        Ok(made.await?.unwrap_or_default())
    }

    /// On a shared database this applies the folder only the first time, so that a stale node cannot roll the others back.
    ///
    /// `compiled` must have been made of the project's files by this build.
    pub async fn at_start(
        &self,
        project: Project,
        compiled: Vec<Program>,
    ) -> Result<Option<Deployed>> {
        let programs = compiled.into_iter().map(|it| (it.entry.clone(), it));
        let made = self.apply(project, programs.collect(), Occasion::Start);
        made.await
    }

    async fn apply(
        &self,
        mut project: Project,
        mut programs: Programs,
        occasion: Occasion,
    ) -> Result<Option<Deployed>> {
        // The limits are checked before anything is compiled.
        let limits = Limits(self.db.workspace());
        limits.count("hooks", project.hooks.len(), MOST_HOOKS)?;
        limits.code(&project.files)?;
        limits.settings(&(&project.email, &project.alerts))?;
        check(&project)?;
        for source in project.sources.values_mut() {
            let accounts = std::mem::take(&mut source.accounts).into_iter();
            let lowered = accounts.map(|(name, account)| (name.to_lowercase(), account));
            source.accounts = lowered.collect();
        }
        for entry in project.hooks.values().filter_map(|it| it.script.as_ref()) {
            if !programs.contains_key(entry) {
                let program = self.scripts.compile(entry, &project.files).await?;
                programs.insert(entry.clone(), program);
            }
        }
        let is_start = occasion == Occasion::Start;
        change_catalog(&self.db, move |tx, caller, old| {
            let workspace = old.workspace(caller.workspace)?;
            let mut row = catalog::workspace(tx, workspace.id)?;
            if is_start && tx.is_shared() && row.settings.is_some() {
                return Ok(None);
            }
            let mut plan_from_files = set_plan(&mut row, workspace, &project, caller)?;
            if let Some(refusal) = shortening_refusal(tx, workspace, &row.plan)? {
                match occasion {
                    Occasion::Asked { shorten_retention } if shorten_retention => {}
                    Occasion::Asked { .. } => return Err(refusal.into()),
                    Occasion::Start => {
                        keep_retention(&mut row, workspace);
                        // The folder still has its say on a retention that was kept.
                        plan_from_files = true;
                    }
                }
            }
            let mut change = Change::new(tx.now(), old, caller, true)?;
            change.holds_new_scripts = backup::note_deploy(tx, workspace.id)?;
            let mut made = save(tx, change, &project, &programs)?;
            made.settings = changed_settings(&workspace.settings, &project);
            made.plan = Some(Plan::from(&row.plan)).filter(|plan| *plan != workspace.plan);
            row.settings = Some(tx.node.vault.seal(&Settings {
                trusted: trust::after(workspace, caller, None, &project),
                email: project.email,
                alerts: project.alerts,
                plan_from_files,
            })?);
            catalog::save_workspace(tx, &row)?;
            if !is_start || made.changed_anything() {
                audit(tx, caller, "deploy", &row.name, json!(made))?;
            }
            Ok(Some(made))
        })
        .await
    }
}

fn changed_settings(old: &Settings, new: &Project) -> Vec<String> {
    // Secrets compare only in their serialized form.
    let tables = [
        ("email", json!(old.email) != json!(new.email)),
        ("alerts", json!(old.alerts) != json!(new.alerts)),
    ];
    let changed = tables.into_iter().filter(|(_, differs)| *differs);
    changed.map(|(name, _)| name.to_owned()).collect()
}

/// Gives whether the plan is now one from files.
fn set_plan(
    row: &mut WorkspaceRow,
    workspace: &Workspace,
    project: &Project,
    caller: &Caller,
) -> Result<bool> {
    let was_from_files = workspace.settings.plan_from_files;
    if caller.is_instance_admin() {
        // `[plan]` is the default workspace's: deploying the same folder to another must not lift that one's limits.
        if workspace.id != WorkspaceId::DEFAULT {
            return Ok(false);
        }
        if project.plan.is_some() || was_from_files {
            row.plan = project.plan.clone().unwrap_or_default();
        }
        return Ok(project.plan.is_some());
    }
    let asked = project.plan.as_ref().map(Plan::from);
    if asked.is_some_and(|plan| plan != workspace.plan) {
        let what = "the folder's [plan] is not this workspace's plan, and changing that";
        caller.require(Access::Instance, what)?;
    }
    Ok(was_from_files)
}

/// A start goes ahead with the retention that it found, as a server that stays down loses deliveries.
fn keep_retention(row: &mut WorkspaceRow, workspace: &Workspace) {
    let kept = workspace.plan.retention;
    let asked = Plan::from(&row.plan).retention;
    tracing::warn!(
        "the retention stays {kept}, as the folder's {asked} would remove the older runs and payloads for \
                 good; `rehook deploy --shorten-retention` applies it"
    );
    row.plan.retention = Some(kept);
}

/// Removals come first, so that they make room.
fn save(
    tx: &mut Transaction<'_>,
    mut change: Change<'_>,
    project: &Project,
    programs: &Programs,
) -> Result<Deployed> {
    let Change { old, workspace, .. } = change;
    let mut made = Deployed::default();
    for hook in old.hooks_of(workspace) {
        let row = &hook.row;
        if row.from_files && !row.deleted && !project.hooks.contains_key(&row.name) {
            change.remove_hook(tx, hook)?;
            made.hooks.removed.push(row.name.clone());
        }
    }
    for source in old.sources_of(workspace) {
        let row = &source.row;
        if row.from_files && !row.deleted && !project.sources.contains_key(&row.name) {
            change.remove_source(tx, source)?;
            made.sources.removed.push(row.name.clone());
        }
    }
    for (name, config) in &project.sources {
        let saved = change.save_source(tx, name, config)?;
        note(&mut made.sources, name, saved);
    }
    for (name, config) in &project.hooks {
        let program = config.script.as_ref().and_then(|entry| programs.get(entry));
        let saved = change.save_hook(tx, name, config, program, None)?;
        note(&mut made.hooks, name, saved);
    }
    made.held = change.held;
    Ok(made)
}

fn note(changes: &mut Changes, name: &str, saved: Saved) {
    let list = match saved {
        Saved::Added => &mut changes.added,
        Saved::Changed => &mut changes.changed,
        Saved::Unchanged => &mut changes.unchanged,
    };
    list.push(name.to_owned());
}

/// Gives the refusal that `plan` meets unless the caller means to shorten the retention. This keeps a slip, such as
/// `30m` for `30d` or a table left out, from removing history.
///
/// It goes by the workspace's age, as no index finds a workspace's oldest event.
pub(crate) fn shortening_refusal(
    tx: &mut Transaction<'_>,
    workspace: &Workspace,
    plan: &PlanConfig,
) -> Result<Option<Problem>> {
    let old = workspace.plan.retention;
    let new = Plan::from(plan).retention;
    if new >= old {
        return Ok(None);
    }
    let began = rehook_store::audit::began_at(tx, workspace.id)?;
    let is_older = began.is_some_and(|at| tx.now().since(at) > new.0.max(SETTING_UP));
    let detail = format!(
        "this shortens the retention from {old} to {new}, which removes the older runs and payloads at once and for \
         good; keep a retention of {old}, or confirm with --shorten-retention (in the API, ?shortenRetention=true)"
    );
    Ok(is_older.then(|| Problem::refused("shortens_retention", detail)))
}

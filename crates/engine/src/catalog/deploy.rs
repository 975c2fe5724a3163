//! Applies a project folder, whole or not at all.

use std::collections::BTreeMap;

use rehook_model::api::{Changes, Deployed};
use rehook_model::config::{ConfigError, HookConfig, Project, SourceConfig, check_name};
use rehook_model::{HookId, SourceId, Time, WorkspaceId};
use rehook_store::catalog::{self, HookRow, SourceRow};
use rehook_store::packing::pack;
use rehook_store::{Tx, accounts, queue};
use serde::Serialize;

use super::{Catalog, Settings};
use crate::attempt::Mailer;
use crate::engine::Core;
use crate::{Caller, Engine, Result, reconcile};

/// Checks all of a project but its scripts.
pub fn check(project: &Project) -> Result<(), ConfigError> {
    for (name, source) in &project.sources {
        check_name(name).map_err(|error| error.within(&["sources"]))?;
        let provider = rehook_providers::provider(source.provider);
        source
            .check()
            .and_then(|()| provider.check(source))
            .and_then(|()| reconcile::check_settings(source))
            .map_err(|error| error.within(&["sources", name]))?;
    }
    for (name, hook) in &project.hooks {
        check_name(name).map_err(|error| error.within(&["hooks"]))?;
        check_hook(hook, project).map_err(|error| error.within(&["hooks", name]))?;
    }
    crate::alerts::check(project).map_err(|error| error.within(&["alerts"]))?;
    project.email.iter().try_for_each(|email| {
        Mailer::new(email)
            .map(drop)
            .map_err(|error| error.within(&["email"]))
    })
}

fn check_hook(hook: &HookConfig, project: &Project) -> Result<(), ConfigError> {
    hook.check()?;
    match &hook.source {
        Some(name) if !project.sources.contains_key(name) => {
            let known = project
                .sources
                .keys()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(", ");
            let others = if known.is_empty() {
                String::new()
            } else {
                format!(", or use one of: {known}")
            };
            Err(ConfigError::at(
                "source",
                format!("there is no source named {name:?}; add [sources.{name}]{others}"),
            ))
        }
        None if hook.signing_secret.is_some() => Err(ConfigError::at(
            "signing_secret",
            "a forward is signed in its source's scheme; give the hook a source",
        )),
        name => {
            let source = name.as_ref().and_then(|name| project.sources.get(name));
            let Some((source, secret)) = source.zip(hook.signing_secret.as_ref()) else {
                return Ok(());
            };
            let usable =
                rehook_providers::provider(source.provider).check_secret(source, secret.expose());
            usable.map_err(|remedy| ConfigError::at("signing_secret", remedy))
        }
    }
}

impl Engine {
    pub async fn deploy(&self, caller: &Caller, project: Project) -> Result<Deployed> {
        Ok(self
            .apply(caller.clone(), project, false)
            .await?
            .unwrap_or_default())
    }

    /// On a shared database this applies the folder only the first time, so that a stale node cannot roll the others back.
    pub async fn deploy_at_start(&self, project: Project) -> Result<Option<Deployed>> {
        self.apply(Caller::admin("serve"), project, true).await
    }

    async fn apply(
        &self,
        caller: Caller,
        mut project: Project,
        is_start: bool,
    ) -> Result<Option<Deployed>> {
        check(&project)?;
        for source in project.sources.values_mut() {
            let accounts = std::mem::take(&mut source.accounts).into_iter();
            source.accounts = accounts
                .map(|(name, account)| (name.to_lowercase(), account))
                .collect();
        }
        let mut programs = BTreeMap::new();
        for entry in project
            .hooks
            .values()
            .filter_map(|hook| hook.script.as_ref())
        {
            if !programs.contains_key(entry) {
                programs.insert(
                    entry.clone(),
                    pack(&self.compile(entry, &project.files).await?)?,
                );
            }
        }
        self.change_catalog(move |core, tx, old| {
            let mut row = catalog::workspaces(tx)?
                .into_iter()
                .find(|row| row.id == caller.workspace);
            let Some(row) = row
                .as_mut()
                .filter(|row| !(is_start && core.store.is_shared() && row.settings.is_some()))
            else {
                return Ok(None);
            };
            let mut deploy = Deploy {
                core,
                old,
                workspace: row.id,
                now: core.clock.now(),
                made: Deployed::default(),
            };
            deploy.sources(tx, &project.sources)?;
            deploy.hooks(tx, &project.hooks, &programs)?;
            let settings = Settings {
                email: project.email,
                alerts: project.alerts,
                plan_from_files: project.plan.is_some(),
            };
            if settings.plan_from_files || old.workspace(row.id)?.settings.plan_from_files {
                row.plan = project.plan.unwrap_or_default();
            }
            row.settings = Some(core.vault.seal(&settings)?);
            catalog::save_workspace(tx, row)?;
            if !is_start || deploy.made.changed_anything() {
                core.audit(
                    tx,
                    &caller,
                    "deploy",
                    &row.name,
                    serde_json::json!(deploy.made),
                )?;
            }
            Ok(Some(deploy.made))
        })
        .await
    }

    /// Runs one change to what is deployed, after all earlier ones, on the catalog as they left it.
    pub(crate) async fn change_catalog<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Core, &mut Tx<'_>, &Catalog) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let changed = self.write(move |core, tx, wake| {
            let version = catalog::lock(tx)?;
            let old = core.fresh_catalog(tx)?;
            let value = change(core, tx, &old)?;
            // An id is never used twice, even if a commit that this node has already seen is then lost.
            catalog::set_version(tx, core.ids.next::<i64>(core.clock.now()).max(version + 1))?;
            wake.extend(old.hook_ids());
            Ok(value)
        });
        let value = changed.await?;
        self.read(|core, tx| Ok(core.fresh_catalog(tx)?)).await?;
        Ok(value)
    }
}

struct Deploy<'a> {
    core: &'a Core,
    old: &'a Catalog,
    workspace: WorkspaceId,
    now: Time,
    made: Deployed,
}

fn same(a: &impl Serialize, b: &impl Serialize) -> bool {
    serde_json::to_vec(a).ok() == serde_json::to_vec(b).ok()
}

/// Notes what happens to `name`, and gives whether it must be saved. `is_same` is `None` if it is new.
fn note(changes: &mut Changes, name: &str, is_same: Option<bool>) -> bool {
    let list = match is_same {
        None => &mut changes.added,
        Some(false) => &mut changes.changed,
        Some(true) => &mut changes.unchanged,
    };
    list.push(name.to_owned());
    is_same != Some(true)
}

impl Deploy<'_> {
    fn sources(&mut self, tx: &mut Tx<'_>, sources: &BTreeMap<String, SourceConfig>) -> Result<()> {
        let (old, workspace) = (self.old, self.old.workspace(self.workspace)?);
        let mut last_id = old.sources.keys().map(|id| id.0).max().unwrap_or(0);
        for (name, config) in sources {
            let before = old.source(workspace.sources.get(name).copied());
            let is_same = before
                .filter(|it| !it.row.deleted)
                .map(|it| it.row.from_files && same(&*it.config, config));
            if note(&mut self.made.sources, name, is_same) {
                last_id += i64::from(before.is_none());
                let (id, sealed) = (
                    before.map_or(SourceId(last_id), |it| it.row.id),
                    self.core.vault.seal(config)?,
                );
                let row = SourceRow {
                    id,
                    workspace: workspace.id,
                    name: name.clone(),
                    version: before.map_or(1, |it| it.row.version + 1),
                    config: sealed,
                    from_files: true,
                    deleted: false,
                };
                catalog::save_source(tx, &row)?;
                accounts::see(
                    tx,
                    config.accounts.keys().map(|account| (id, account.as_str())),
                    self.now,
                )?;
                // Credentials from the API hold until the file itself says something new about them.
                for (account, settings) in &config.accounts {
                    let old = before.and_then(|it| it.config.accounts.get(account));
                    if before.is_some() && !old.is_some_and(|old| same(old, settings)) {
                        accounts::set_config(tx, id, account, None)?;
                    }
                }
                reconcile::see_settings(tx, id, config, self.now)?;
            }
        }
        let rows = old.sources_of(workspace).map(|source| &source.row);
        for row in
            rows.filter(|row| row.from_files && !row.deleted && !sources.contains_key(&row.name))
        {
            catalog::save_source(
                tx,
                &SourceRow {
                    deleted: true,
                    ..row.clone()
                },
            )?;
            self.made.sources.removed.push(row.name.clone());
        }
        Ok(())
    }

    fn hooks(
        &mut self,
        tx: &mut Tx<'_>,
        hooks: &BTreeMap<String, HookConfig>,
        programs: &BTreeMap<String, Vec<u8>>,
    ) -> Result<()> {
        let (old, workspace) = (self.old, self.old.workspace(self.workspace)?);
        let mut last_id = old.hooks.keys().map(|id| id.0).max().unwrap_or(0);
        for (name, config) in hooks {
            let program = config.script.as_ref().and_then(|entry| programs.get(entry));
            let before = old.any_hook_named(workspace.id, name).ok();
            let live = before.filter(|it| !it.row.deleted);
            let old_program = live
                .map(|it| catalog::program(tx, it.id(), it.row.version))
                .transpose()?
                .flatten();
            let is_same = live.map(|it| {
                it.row.from_files && same(&it.config, config) && old_program.as_ref() == program
            });
            if !note(&mut self.made.hooks, name, is_same) {
                continue;
            }
            last_id += i64::from(before.is_none());
            let row = HookRow {
                id: before.map_or(HookId(last_id), |it| it.id()),
                workspace: workspace.id,
                name: name.clone(),
                version: before.map_or(1, |it| it.row.version + 1),
                config: self.core.vault.seal(config)?,
                // A person's switch holds until the file itself says something new about it.
                switched: live
                    .filter(|it| it.config.enabled == config.enabled)
                    .and_then(|it| it.row.switched),
                from_files: true,
                deleted: false,
            };
            catalog::save_hook(tx, &row)?;
            catalog::add_version(
                tx,
                row.id,
                row.version,
                program.map(Vec::as_slice),
                self.now,
            )?;
            if before.is_some_and(|it| it.config.ordered != config.ordered) {
                queue::set_ordered(tx, row.id, config.ordered, self.now)?;
            }
        }
        let rows = old.hooks_of(workspace).map(|hook| &hook.row);
        for row in
            rows.filter(|row| row.from_files && !row.deleted && !hooks.contains_key(&row.name))
        {
            catalog::save_hook(
                tx,
                &HookRow {
                    deleted: true,
                    ..row.clone()
                },
            )?;
            self.made.hooks.removed.push(row.name.clone());
        }
        Ok(())
    }
}

//! Hooks as the API shows, makes, changes and removes them.

use std::collections::BTreeMap;
use std::sync::Arc;

use rehook_model::api::{self, Page};
use rehook_model::config::{Edit, HookConfig, Keys, SourceConfig, Verb, check_name, in_body};
use rehook_model::script::Program;
use rehook_store::catalog::{self, HookRow};
use serde_json::json;

use super::change::{Change, Saved, change_catalog, check_owner};
use super::checks::{check_hook, no_such_source};
use super::edit::{audit_entry, changed_keys, existing, switch_action};
use super::limits::Limits;
use super::trust;
use crate::base::scripts::Scripts;
use crate::base::{Caller, CallerDb, Catalog, Hook, Result, Transaction, audit};

fn source_for<'a>(
    catalog: &'a Catalog,
    caller: &Caller,
    hook: &HookConfig,
) -> Result<Option<&'a SourceConfig>> {
    let Some(name) = &hook.source else {
        return Ok(None);
    };
    if let Ok(source) = catalog.source_named(caller.workspace, name) {
        return Ok(Some(&source.config));
    }
    let all = catalog.sources_of(catalog.workspace(caller.workspace)?);
    let known = all.filter(|it| !it.row.deleted).map(|it| &it.row.name);
    Err(no_such_source(name, "make it first", known).into())
}

/// The body of a hook's PUT or PATCH, with its code compiled.
struct HookEdit {
    name: String,
    edit: Edit,
    enabled: Option<bool>,

    code: Option<Program>,
}

impl HookEdit {
    fn save(self, tx: &mut Transaction<'_>, old: &Catalog, caller: &Caller) -> Result<()> {
        let name = &self.name.clone();
        let live = existing(old.hook_named(caller.workspace, name), self.edit.verb)?;
        self.edit.check_version(live.map(|it| it.row.version))?;
        let enabled = self.enabled;
        let saved = match self.edit.changes_nothing() && self.code.is_none() {
            true => Saved::Unchanged,
            false => self.store(tx, old, caller)?,
        };
        let Some((hook, enabled)) = live.zip(enabled) else {
            return Ok(());
        };
        if saved == Saved::Unchanged {
            let row = HookRow {
                switched: Some(enabled),
                held: hook.row.held && !enabled,
                ..hook.row.clone()
            };
            catalog::save_hook(tx, &row)?;
        }
        if enabled != hook.is_enabled() {
            let action = switch_action("hook", enabled);
            audit(tx, caller, &action, name, json!({}))?;
        }
        Ok(())
    }

    /// Stores the settings and the code, as a new version if they have changed.
    fn store(self, tx: &mut Transaction<'_>, old: &Catalog, caller: &Caller) -> Result<Saved> {
        let name = &self.name;
        let before = old.any_hook_named(caller.workspace, name).ok();
        let live: Option<&Hook> = before.filter(|it| !it.row.deleted).map(|it| &**it);
        let path = self.code.as_ref().map(|it| it.entry.as_str());
        let stored = live.map(|it| &it.config);
        let config = self.edit.hook(stored, path)?;
        check_hook(&config, source_for(old, caller, &config)?).map_err(in_body)?;
        let kept = live.map(|it| catalog::program(tx, it.id(), it.row.version));
        let kept = kept.transpose()?.flatten();
        let code = self.code.as_ref().or(kept.as_ref());
        let program = code.filter(|_| config.script.is_some());
        let mut change = Change::new(tx.now(), old, caller, false)?;
        let saved = change.save_hook(tx, name, &config, program, self.enabled)?;
        trust::note(tx, old, caller, (stored, &config))?;
        let mut changed = changed_keys(stored, &config);
        if live.is_some() && program != kept.as_ref() {
            changed.push("code".to_owned());
        }
        let version = before.map(|it| it.row.version);
        if let Some((verb, details)) = audit_entry(saved, version, changed) {
            audit(tx, caller, &format!("hook.{verb}"), name, details)?;
        }
        Ok(saved)
    }
}

fn hook_view(hook: &Hook) -> api::Hook {
    let config = hook.config.clone();
    let shown = config.shown();
    let hidden = |key| Some(shown.get(key)?.as_str()?.to_owned());
    api::Hook {
        name: hook.row.name.clone(),
        version: hook.row.version,
        enabled: hook.is_enabled(),
        from_files: hook.row.from_files,
        removed: hook.row.deleted,
        source: config.source,
        topics: config.topics,
        script: config.script,
        code: None,
        forward: hidden("forward"),
        signing_secret: hidden("signingSecret"),
        env: config.env,
        secrets: config.secrets.into_keys().collect(),
        concurrency: config.concurrency,
        timeout: config.timeout,
        memory: config.memory,
        ordered: config.ordered,
        safe_to_rerun: config.safe_to_rerun,
        rate_limit_handling: config.rate_limit_handling,
        skip_superseded: config.skip_superseded,
        retry: config.retry,
        rate: config.rate,
    }
}

pub struct Hooks {
    pub(crate) db: CallerDb,
    pub(crate) scripts: Arc<Scripts>,
}

impl Hooks {
    pub async fn list(&self) -> Result<Page<api::Hook>> {
        let catalog = self.db.catalog().await?;
        let all = catalog.hooks_of(catalog.workspace(self.db.workspace())?);
        let hooks = all.filter(|hook| !hook.row.deleted);
        Ok(Page::whole(hooks.map(|hook| hook_view(hook)).collect()))
    }

    /// Gives the first `limit` names, which is far cheaper than [`list`](Self::list) when there are many.
    pub async fn names(&self, limit: usize) -> Result<Vec<String>> {
        let catalog = self.db.catalog().await?;
        let all = catalog.hooks_of(catalog.workspace(self.db.workspace())?);
        let hooks = all.filter(|hook| !hook.row.deleted);
        Ok(hooks.take(limit).map(|it| it.row.name.clone()).collect())
    }

    pub async fn get(&self, name: &str) -> Result<api::Hook> {
        let catalog = self.db.catalog().await?;
        let hook = catalog.hook_named(self.db.workspace(), name)?;
        let mut view = hook_view(hook);
        view.code = self.scripts.code(hook.id(), hook.row.version).await?;
        Ok(view)
    }

    /// Gives a hook without its code, even if it has been removed, as its runs and versions can still be read.
    pub async fn any(&self, name: &str) -> Result<api::Hook> {
        let catalog = self.db.catalog().await?;
        let hook = catalog.any_hook_named(self.db.workspace(), name)?;
        Ok(hook_view(hook))
    }

    /// While a hook is off, its new events are kept as `unprocessed`, and its queued runs wait.
    pub async fn edit(&self, name: &str, verb: Verb, body: Keys) -> Result<api::Hook> {
        let catalog = self.db.catalog().await?;
        let live = existing(catalog.hook_named(self.db.workspace(), name), verb)?;
        check_name(name)?;
        let mut edit = Edit::new(verb, name, body)?;
        let enabled = edit.take("enabled")?;
        let code = edit.take::<String>("code")?;
        // Saving refuses it too, but an error in the body would come first, and mislead.
        if let Some(hook) = live.filter(|_| code.is_some() || !edit.changes_nothing()) {
            check_owner("hook", name, hook.row.from_files, false)?;
        }
        let code = match code {
            Some(text) => Some(self.compile_code(name, text).await?),
            None => None,
        };
        let edit = HookEdit {
            name: name.to_owned(),
            edit,
            enabled,
            code,
        };
        change_catalog(&self.db, move |tx, caller, old| edit.save(tx, old, caller)).await?;
        self.get(name).await
    }

    async fn compile_code(&self, hook: &str, text: String) -> Result<Program> {
        let path = format!("hooks/{hook}.ts");
        let files = BTreeMap::from([(path.clone(), text)]);
        Limits(self.db.workspace()).code(&files)?;
        self.scripts.compile(&path, &files).await
    }

    /// Gives the hook as it was. Its runs and versions stay readable.
    pub async fn delete(&self, name: &str) -> Result<api::Hook> {
        let before = self.get(name).await?;
        let name = name.to_owned();
        change_catalog(&self.db, move |tx, caller, old| {
            let hook = old.hook_named(caller.workspace, &name)?;
            Change::new(tx.now(), old, caller, false)?.remove_hook(tx, hook)?;
            audit(tx, caller, "hook.delete", name, json!({}))
        })
        .await?;
        Ok(before)
    }
}

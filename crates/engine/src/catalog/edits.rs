//! Hooks and sources that are made, changed and removed through the API.

use std::collections::BTreeMap;

use rehook_model::config::{Edit, HookConfig, Keys, SourceConfig, Verb, check_name, in_body};
use rehook_model::{SourceId, api};
use rehook_store::catalog::{self, HookRow};
use rehook_store::packing::pack;
use rehook_store::{Tx, accounts};
use serde::Serialize;
use serde_json::{Value, json};

use super::change::{Change, Saved, check_owner};
use super::checks::{check_hook, check_source, no_such_source};
use super::limits::Limits;
use super::{Catalog, Hook, switches, trust};
use crate::engine::Core;
use crate::{Caller, Engine, Result};

/// `None` if a PUT is to make it.
fn existing<T>(found: Result<T>, verb: Verb) -> Result<Option<T>> {
    match verb {
        Verb::Put => Ok(found.ok()),
        Verb::Patch => found.map(Some),
    }
}

/// For the audit log, which gets no values.
fn changed_keys<T: Serialize>(before: Option<&T>, after: &T) -> Vec<String> {
    let (before, after) = (json!(before), json!(after));
    let keys = after.as_object().into_iter().flatten();
    let changed = keys.filter(|(key, value)| !before.is_null() && before[key] != **value);
    changed.map(|(key, _)| key.clone()).collect()
}

fn source_for<'a>(
    catalog: &'a Catalog,
    who: &Caller,
    hook: &HookConfig,
) -> Result<Option<&'a SourceConfig>> {
    let Some(name) = &hook.source else {
        return Ok(None);
    };
    if let Ok(source) = catalog.source_named(who.workspace, name) {
        return Ok(Some(&source.config));
    }
    let rows = catalog
        .sources_of(catalog.workspace(who.workspace)?)
        .map(|it| &it.row);
    let known = rows.filter(|row| !row.deleted).map(|row| &row.name);
    Err(no_such_source(name, "make it first", known).into())
}

/// The body of a hook's PUT or PATCH, with its code compiled.
struct HookEdit {
    edit: Edit,
    enabled: Option<bool>,
    /// The path that the code goes by, and its packed program.
    code: Option<(String, Vec<u8>)>,
}

impl HookEdit {
    fn is_only_a_switch(&self) -> bool {
        self.edit.changes_nothing() && self.code.is_none()
    }

    fn save(
        self,
        core: &Core,
        tx: &mut Tx<'_>,
        old: &Catalog,
        who: &Caller,
        name: &str,
    ) -> Result<()> {
        let live = existing(old.hook_named(who.workspace, name), self.edit.verb)?;
        self.edit.check_version(live.map(|it| it.row.version))?;
        let enabled = self.enabled;
        let saved = match self.is_only_a_switch() {
            true => Saved::Unchanged,
            false => self.save_settings(core, tx, old, who, name)?,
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
            core.audit(tx, who, &switches::action("hook", enabled), name, json!({}))?;
        }
        Ok(())
    }

    fn save_settings(
        self,
        core: &Core,
        tx: &mut Tx<'_>,
        old: &Catalog,
        who: &Caller,
        name: &str,
    ) -> Result<Saved> {
        let before = old.any_hook_named(who.workspace, name).ok();
        let live: Option<&Hook> = before.filter(|it| !it.row.deleted).map(|it| &**it);
        let (path, given) = self.code.unzip();
        let stored = live.map(|it| &it.config);
        let config = self.edit.hook(stored, path.as_deref())?;
        check_hook(&config, source_for(old, who, &config)?).map_err(in_body)?;
        let kept = live.map(|it| catalog::program(tx, it.id(), it.row.version));
        let kept = kept.transpose()?.flatten();
        let program = config
            .script
            .as_ref()
            .and(given.as_deref().or(kept.as_deref()));
        let mut change = Change::new(core, old, who, false)?;
        let saved = change.save_hook(tx, name, &config, program, self.enabled)?;
        trust::note(core, tx, old, who, (stored, &config))?;
        let mut changed = changed_keys(stored, &config);
        if live.is_some() && program != kept.as_deref() {
            changed.push("code".to_owned());
        }
        let version = before.map(|it| it.row.version);
        if let Some((verb, details)) = entry(saved, version, changed) {
            core.audit(tx, who, &format!("hook.{verb}"), name, details)?;
        }
        Ok(saved)
    }
}

fn save_source(
    core: &Core,
    tx: &mut Tx<'_>,
    old: &Catalog,
    who: &Caller,
    name: &str,
    edit: Edit,
) -> Result<SourceId> {
    let before = old.any_source_named(who.workspace, name).ok();
    let live = before.filter(|it| !it.row.deleted);
    if let Some(live) = live {
        check_owner("source", name, live.row.from_files, false)?;
    }
    let stored = live.map(|it| &*it.config);
    let config = edit.source(stored)?;
    check_source(&config).map_err(in_body)?;
    let mut change = Change::new(core, old, who, false)?;
    let saved = change.save_source(tx, name, &config)?;
    trust::note(core, tx, old, who, (stored, &config))?;
    let version = before.map(|it| it.row.version);
    if let Some((verb, details)) = entry(saved, version, changed_keys(stored, &config)) {
        core.audit(tx, who, &format!("source.{verb}"), name, details)?;
    }
    Ok(before.map_or(change.newest_source(), |it| it.row.id))
}

/// What the audit log is told. `version` is the one before.
fn entry(
    saved: Saved,
    version: Option<i64>,
    changed: Vec<String>,
) -> Option<(&'static str, Value)> {
    let version = version.unwrap_or(0) + 1;
    match saved {
        Saved::Added => Some(("create", json!({ "version": version }))),
        Saved::Changed => Some(("update", json!({ "version": version, "changed": changed }))),
        Saved::Unchanged => None,
    }
}

impl Engine {
    /// While a hook is off, its new events are kept as `unprocessed`, and its queued runs wait.
    pub async fn edit_hook(
        &self,
        caller: &Caller,
        name: &str,
        verb: Verb,
        body: Keys,
    ) -> Result<api::Hook> {
        let catalog = self.fresh_catalog().await?;
        let live = existing(catalog.hook_named(caller.workspace, name), verb)?;
        check_name(name)?;
        let mut edit = Edit::new(verb, name, body)?;
        let (enabled, code) = (edit.take("enabled")?, edit.take::<String>("code")?);
        // Saving refuses it too, but an error in the body would come first, and mislead.
        if let Some(hook) = live.filter(|_| code.is_some() || !edit.changes_nothing()) {
            check_owner("hook", name, hook.row.from_files, false)?;
        }
        let code = match code {
            Some(text) => Some(self.compile_code(caller, name, text).await?),
            None => None,
        };
        let (edit, who, hook) = (
            HookEdit {
                edit,
                enabled,
                code,
            },
            caller.clone(),
            name.to_owned(),
        );
        self.change_catalog(move |core, tx, old| edit.save(core, tx, old, &who, &hook))
            .await?;
        self.hook(caller, name).await
    }

    async fn compile_code(
        &self,
        caller: &Caller,
        hook: &str,
        text: String,
    ) -> Result<(String, Vec<u8>)> {
        let path = format!("hooks/{hook}.ts");
        let files = BTreeMap::from([(path.clone(), text)]);
        Limits(caller.workspace).code(&files)?;
        let program = pack(&self.compile(&path, &files).await?)?;
        Ok((path, program))
    }

    /// Gives it as it was. Its runs and versions stay readable.
    pub async fn delete_hook(&self, caller: &Caller, name: &str) -> Result<api::Hook> {
        let before = self.hook(caller, name).await?;
        let (who, name) = (caller.clone(), name.to_owned());
        self.change_catalog(move |core, tx, old| {
            let hook = old.hook_named(who.workspace, &name)?;
            Change::new(core, old, &who, false)?.remove_hook(tx, hook)?;
            core.audit(tx, &who, "hook.delete", name, json!({}))
        })
        .await?;
        Ok(before)
    }

    pub async fn edit_source(
        &self,
        caller: &Caller,
        name: &str,
        verb: Verb,
        body: Keys,
    ) -> Result<api::Source> {
        let mut edit = Edit::new(verb, name, body)?;
        let (enabled, who, source) = (edit.take("enabled")?, caller.clone(), name.to_owned());
        self.change_catalog(move |core, tx, old| {
            let live = existing(old.source_named(who.workspace, &source), verb)?;
            check_name(&source)?;
            edit.check_version(live.map(|it| it.row.version))?;
            let id = match live.filter(|_| edit.changes_nothing()) {
                Some(live) => live.row.id,
                None => save_source(core, tx, old, &who, &source, edit)?,
            };
            enabled.map_or(Ok(()), |enabled| {
                switches::source(core, tx, &who, id, enabled)
            })
        })
        .await?;
        self.source(caller, name).await
    }

    /// Gives it as it was. Its events stay, and its accounts lose their credentials.
    pub async fn delete_source(&self, caller: &Caller, name: &str) -> Result<api::Source> {
        let before = self.source(caller, name).await?;
        let (who, name) = (caller.clone(), name.to_owned());
        self.change_catalog(move |core, tx, old| {
            let source = old.source_named(who.workspace, &name)?;
            Change::new(core, old, &who, false)?.remove_source(tx, source)?;
            for account in old.added.names(source) {
                accounts::set_config(tx, source.row.id, account, None)?;
            }
            core.audit(tx, &who, "source.delete", name, json!({}))
        })
        .await?;
        Ok(before)
    }
}

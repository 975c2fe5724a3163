//! A source's accounts, as the API shows and changes them.

use std::collections::BTreeMap;

use rehook_model::Problem;
use rehook_model::api::{self, Page};
use rehook_model::config::{AccountConfig, Edit, Keys, SourceConfig, Verb, in_body};
use rehook_model::event::Facts;
use rehook_store::{Tx, accounts};
use serde_json::json;

use super::change::Change;
use super::checks::check_source;
use super::credentials::with_only;
use super::limits::{Limits, MOST_ACCOUNTS};
use super::{Catalog, Source, switches, trust};
use crate::{Caller, Engine, Result};

fn settings_of(catalog: &Catalog, source: &Source, name: &str) -> Option<AccountConfig> {
    let config = catalog.credentials(source, Some(name)).config;
    config.accounts.get(name).cloned()
}

fn views(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    source: &Source,
    named: Option<&str>,
) -> Result<Vec<api::Account>> {
    let mut views = BTreeMap::new();
    for row in accounts::list(tx, source.row.id, named)? {
        let settings = settings_of(catalog, source, &row.name);
        let view = api::Account {
            settings: settings.map(|it| it.shown()).unwrap_or_default(),
            has_credentials: catalog.has_credentials(source, &row.name),
            name: row.name.clone(),
            first_seen_at: row.first_seen_at,
            enabled: row.enabled,
            active: row.active,
            complete_through: BTreeMap::new(),
            errors: BTreeMap::new(),
        };
        views.insert(row.name, view);
    }
    for mark in accounts::watermarks(tx, source.row.id, named)? {
        if let Some(view) = views.get_mut(&mark.account) {
            let error = mark.error.map(|cause| (mark.event_type.clone(), cause));
            view.errors.extend(error);
            view.complete_through.insert(mark.event_type, mark.through);
        }
    }
    Ok(views.into_values().collect())
}

fn view(tx: &mut Tx<'_>, catalog: &Catalog, source: &Source, name: &str) -> Result<api::Account> {
    let found = views(tx, catalog, source, Some(name))?.pop();
    Ok(found.ok_or_else(|| Problem::not_found(format!("account named {name:?}")))?)
}

impl Engine {
    pub async fn accounts(&self, caller: &Caller, source: &str) -> Result<Page<api::Account>> {
        let (workspace, source) = (caller.workspace, source.to_owned());
        self.read(move |core, tx| {
            let catalog = core.fresh_catalog(tx)?;
            let source = catalog.source_named(workspace, &source)?;
            Ok(Page::whole(views(tx, &catalog, source, None)?))
        })
        .await
    }

    pub async fn account(&self, caller: &Caller, source: &str, name: &str) -> Result<api::Account> {
        let (workspace, source, name) = (caller.workspace, source.to_owned(), name.to_lowercase());
        self.read(move |core, tx| {
            let catalog = core.fresh_catalog(tx)?;
            let source = catalog.source_named(workspace, &source)?;
            view(tx, &catalog, source, &name)
        })
        .await
    }

    /// Adds an account, or changes its settings, and makes it active.
    pub async fn edit_account(
        &self,
        caller: &Caller,
        source: &str,
        name: &str,
        verb: Verb,
        body: Keys,
    ) -> Result<api::Account> {
        let (who, source_name, account) = (caller.clone(), source.to_owned(), name.to_lowercase());
        if account.len() > Facts::LONGEST || account.contains(char::is_control) {
            let most = Facts::LONGEST;
            let remedy = format!("an account's name is one line of at most {most} bytes");
            return Err(Problem::invalid(remedy).into());
        }
        if body.contains_key("version") {
            return Err(
                Problem::invalid("version: accounts have no versions; remove this key").into(),
            );
        }
        // A PUT may be an answer sent back. In a PATCH it is a wish, and the opposite would happen.
        if verb == Verb::Patch && body.get("active") == Some(&json!(false)) {
            let remedy = "active: it says whether the app is installed; send enabled to switch the account off, \
                          or DELETE it to forget its credentials";
            return Err(Problem::invalid(remedy).into());
        }
        let mut edit = Edit::new(verb, name, body)?;
        let enabled: Option<bool> = edit.take("enabled")?;
        self.change_catalog(move |core, tx, old| {
            let source = old.source_named(who.workspace, &source_name)?;
            if verb == Verb::Patch {
                view(tx, old, source, &account)?;
            }
            let switch = |tx: &mut Tx<'_>| match enabled {
                Some(enabled) => switches::account(core, tx, &who, (source, &account), enabled),
                None => Ok(()),
            };
            if enabled.is_some() && edit.changes_nothing() {
                return switch(tx);
            }
            let stored = settings_of(old, source, &account);
            let config = edit.account(stored.as_ref())?;
            trust::note(core, tx, old, &who, (stored.as_ref(), &config))?;
            let limits = Limits(who.workspace);
            limits.settings(&config)?;
            let is_new = old.added.get(source, &account).is_none();
            let count = old.added.count(source) + usize::from(is_new);
            limits.count("accounts", count, MOST_ACCOUNTS)?;
            let (id, now, sealed) = (source.row.id, core.clock.now(), core.vault.seal(&config)?);
            check_source(&with_only(&source.config, &account, config)).map_err(in_body)?;
            accounts::see(tx, [(id, account.as_str())], now)?;
            accounts::switch(tx, id, &account, true, now)?;
            accounts::set_config(tx, id, &account, Some(&sealed))?;
            switch(tx)?;
            let details = json!({ "account": account });
            core.audit(tx, &who, "account.put", source_name, details)
        })
        .await?;
        self.account(caller, source, name).await
    }

    /// Forgets an account with its credentials and watermarks, and gives it as it was. Its events stay.
    pub async fn delete_account(
        &self,
        caller: &Caller,
        source: &str,
        name: &str,
    ) -> Result<api::Account> {
        let (who, source_name, account) = (caller.clone(), source.to_owned(), name.to_lowercase());
        self.change_catalog(move |core, tx, old| {
            let source = old.source_named(who.workspace, &source_name)?;
            let before = view(tx, old, source, &account)?;
            if !source.config.accounts.contains_key(&account) {
                accounts::remove(tx, source.row.id, &account)?;
            } else if !source.row.from_files {
                let mut config = SourceConfig::clone(&source.config);
                config.accounts.remove(&account);
                Change::new(core, old, &who, false)?.save_source(tx, &source_name, &config)?;
                accounts::remove(tx, source.row.id, &account)?;
            } else if old.added.get(source, &account).is_some() {
                accounts::set_config(tx, source.row.id, &account, None)?;
            } else {
                let remedy = format!("{account} is in rehook.toml; remove it there, and deploy");
                return Err(Problem::refused("from_files", remedy).into());
            }
            let details = json!({ "account": account });
            core.audit(tx, &who, "account.delete", source_name, details)?;
            Ok(before)
        })
        .await
    }
}

//! A source's accounts, as the API shows and changes them.

use std::collections::BTreeMap;

use rehook_model::Problem;
use rehook_model::api::{self, Page};
use rehook_model::config::{AccountConfig, Edit, Keys, SourceConfig, Verb, in_body};
use rehook_model::event::Facts;
use rehook_store::{Tx, accounts};
use serde_json::json;

use super::change::{Change, change_catalog};
use super::checks::check_source;
use super::edit::switch_action;
use super::limits::{Limits, MOST_ACCOUNTS};
use super::trust;
use crate::base::catalog::credentials::with_only;
use crate::base::{CallerDb, Catalog, Error, Result, Source, Transaction, audit};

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

pub struct Accounts {
    pub(crate) db: CallerDb,
}

impl Accounts {
    pub async fn list(&self, source: &str) -> Result<Page<api::Account>> {
        let source = source.to_owned();
        let read = self.db.read(move |tx, caller| {
            let catalog = tx.catalog()?;
            let source = catalog.source_named(caller.workspace, &source)?;
            Ok(Page::whole(views(tx, &catalog, source, None)?))
        });
        read.await
    }

    pub async fn get(&self, source: &str, name: &str) -> Result<api::Account> {
        let source = source.to_owned();
        let name = name.to_lowercase();
        let read = self.db.read(move |tx, caller| {
            let catalog = tx.catalog()?;
            let source = catalog.source_named(caller.workspace, &source)?;
            view(tx, &catalog, source, &name)
        });
        read.await
    }

    /// Adds an account, or changes its settings, and makes it active.
    pub async fn edit(
        &self,
        source: &str,
        name: &str,
        verb: Verb,
        body: Keys,
    ) -> Result<api::Account> {
        let source_name = source.to_owned();
        let account = name.to_lowercase();
        if account.len() > Facts::LONGEST || account.contains(char::is_control) {
            let most = Facts::LONGEST;
            let remedy = format!("an account's name is one line of at most {most} bytes");
            return Err(Problem::invalid(remedy).into());
        }
        if body.contains_key("version") {
            let remedy = "version: accounts have no versions; remove this key";
            return Err(Problem::invalid(remedy).into());
        }
        // A PUT may be an answer sent back. In a PATCH it is a wish, and the opposite would happen.
        if verb == Verb::Patch && body.get("active") == Some(&json!(false)) {
            let remedy = "active: it says whether the app is installed; send enabled to switch the account off, \
                          or DELETE it to forget its credentials";
            return Err(Problem::invalid(remedy).into());
        }
        let mut edit = Edit::new(verb, name, body)?;
        let enabled: Option<bool> = edit.take("enabled")?;
        change_catalog(&self.db, move |tx, caller, old| {
            let source = old.source_named(caller.workspace, &source_name)?;
            if verb == Verb::Patch {
                view(tx, old, source, &account)?;
            }
            let switch = |tx: &mut Transaction<'_>| match enabled {
                Some(on) if accounts::set_enabled(tx, source.row.id, &account, on)? => {
                    let action = switch_action("account", on);
                    let details = json!({ "account": account });
                    audit(tx, caller, &action, &source.row.name, details)
                }
                _ => Ok(()),
            };
            if enabled.is_some() && edit.changes_nothing() {
                return switch(tx);
            }
            let stored = settings_of(old, source, &account);
            let config = edit.account(stored.as_ref())?;
            trust::note(tx, old, caller, (stored.as_ref(), &config))?;
            let limits = Limits(caller.workspace);
            limits.settings(&config)?;
            let is_new = old.added.get(source, &account).is_none();
            let count = old.added.count(source) + usize::from(is_new);
            limits.count("accounts", count, MOST_ACCOUNTS)?;
            let id = source.row.id;
            let now = tx.now();
            let sealed = tx.node.vault.seal(&config)?;
            check_source(&with_only(&source.config, &account, config)).map_err(in_body)?;
            accounts::see(tx, [(id, account.as_str())], now)?;
            accounts::switch(tx, id, &account, true, now)?;
            accounts::set_config(tx, id, &account, Some(&sealed))?;
            switch(tx)?;
            let details = json!({ "account": account });
            audit(tx, caller, "account.put", source_name, details)
        })
        .await?;
        self.get(source, name).await
    }

    /// Forgets an account with its credentials and watermarks, and gives it as it was. Its events stay.
    pub async fn delete(&self, source: &str, name: &str) -> Result<api::Account> {
        let source_name = source.to_owned();
        let account = name.to_lowercase();
        change_catalog(&self.db, move |tx, caller, old| {
            let source = old.source_named(caller.workspace, &source_name)?;
            let before = view(tx, old, source, &account)?;
            if !source.config.accounts.contains_key(&account) {
                accounts::remove(tx, source.row.id, &account)?;
            } else if !source.row.from_files {
                let mut config = SourceConfig::clone(&source.config);
                config.accounts.remove(&account);
                let mut change = Change::new(tx.now(), old, caller, false)?;
                change.save_source(tx, &source_name, &config)?;
                accounts::remove(tx, source.row.id, &account)?;
            } else if old.added.get(source, &account).is_some() {
                accounts::set_config(tx, source.row.id, &account, None)?;
            } else {
                let remedy = format!("{account} is in rehook.toml; remove it there, and deploy");
                return Err(Problem::refused("from_files", remedy).into());
            }
            let details = json!({ "account": account });
            audit(tx, caller, "account.delete", source_name, details)?;
            Ok(before)
        })
        .await
    }

    /// Lists the accounts whose names have `part` in them, in order, from the one that follows `after`.
    pub async fn find(
        &self,
        source: &str,
        part: &str,
        after: &str,
        limit: usize,
    ) -> Result<Page<api::Account>> {
        let name = source.to_owned();
        let part = part.trim().to_lowercase();
        let after = after.to_owned();
        let names = self.db.read(move |tx, caller| {
            let catalog = tx.catalog()?;
            let source = catalog.source_named(caller.workspace, &name)?.row.id;
            Ok(accounts::names(tx, source, &part, &after, limit + 1)?)
        });
        let names = Page::cut(names.await?, limit, String::clone);
        let next_cursor = names.next_cursor;
        let mut items = Vec::new();
        for name in &names.items {
            match self.get(source, name).await {
                // It has been forgotten meanwhile.
                Err(Error::Problem(problem)) if problem.status == 404 => {}
                found => items.push(found?),
            }
        }
        Ok(Page { items, next_cursor })
    }
}

//! Accounts that are added through the API, and how any account's provider is called.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rehook_model::api::{self, Page};
use rehook_model::config::{AccountConfig, SourceConfig};
use rehook_model::event::Facts;
use rehook_model::{Problem, SourceId};
use rehook_providers::shopify::Shops;
use rehook_store::{Tx, accounts};
use serde_json::json;

use super::{Catalog, Source};
use crate::vault::Vault;
use crate::{Caller, Engine, Result};

/// A source's settings as one account sees them, and the clients that were made from those.
#[derive(Clone)]
pub(crate) struct Credentials {
    pub config: Arc<SourceConfig>,
    pub shops: Arc<Shops>,
}

/// An account that was given its settings through the API.
#[derive(Clone)]
pub(super) struct Added {
    source_version: i64,
    sealed: Vec<u8>,
    credentials: Credentials,
}

pub(super) type AddedAccounts = HashMap<(SourceId, String), Added>;

fn with_only(source: &SourceConfig, name: &str, account: AccountConfig) -> SourceConfig {
    SourceConfig {
        accounts: BTreeMap::from([(name.to_owned(), account)]),
        ..source.clone()
    }
}

/// Keeps what has not changed since `old`, so that adding one account costs the others no token or budget.
pub(super) fn load(
    tx: &mut Tx<'_>,
    vault: &Vault,
    new: &Catalog,
    old: &Catalog,
) -> rehook_store::Result<AddedAccounts> {
    let mut all = AddedAccounts::new();
    for (id, name, sealed) in accounts::configs(tx)? {
        let (Some(source), key) = (new.source(Some(id)), (id, name)) else {
            continue;
        };
        let source_version = source.row.version;
        let credentials = match old.added.get(&key) {
            Some(it) if it.source_version == source_version && it.sealed == sealed => {
                it.credentials.clone()
            }
            _ => Credentials {
                config: Arc::new(with_only(&source.config, &key.1, vault.open(&sealed)?)),
                shops: Arc::default(),
            },
        };
        let added = Added {
            source_version,
            sealed,
            credentials,
        };
        all.insert(key, added);
    }
    Ok(all)
}

impl Catalog {
    fn added(&self, source: &Source, account: &str) -> Option<&Added> {
        self.added.get(&(source.row.id, account.to_owned()))
    }

    /// Those given through the API come before the source's own.
    pub fn credentials(&self, source: &Source, account: Option<&str>) -> Credentials {
        match account.and_then(|name| self.added(source, name)) {
            Some(added) => added.credentials.clone(),
            None => Credentials {
                config: source.config.clone(),
                shops: source.shops.clone(),
            },
        }
    }

    pub fn has_credentials(&self, source: &Source, account: &str) -> bool {
        let config = self.credentials(source, Some(account)).config;
        let mut settings = config.accounts.get(account).into_iter().chain(&config.api);
        settings.any(AccountConfig::has_credentials)
    }
}

fn views(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    source: &Source,
    named: Option<&str>,
) -> Result<Vec<api::Account>> {
    let mut views = BTreeMap::new();
    for row in accounts::list(tx, source.row.id, named)? {
        let view = api::Account {
            has_credentials: catalog.has_credentials(source, &row.name),
            name: row.name.clone(),
            first_seen_at: row.first_seen_at,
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

    /// Adds an account, or replaces its settings, and makes it active.
    pub async fn put_account(
        &self,
        caller: &Caller,
        source: &str,
        name: &str,
        config: AccountConfig,
    ) -> Result<api::Account> {
        let (who, source_name, account) = (caller.clone(), source.to_owned(), name.to_lowercase());
        if account.len() > Facts::LONGEST || account.contains(char::is_control) {
            let most = Facts::LONGEST;
            let remedy = format!("an account's name is one line of at most {most} bytes");
            return Err(Problem::invalid(remedy).into());
        }
        self.change_catalog(move |core, tx, old| {
            let source = old.source_named(who.workspace, &source_name)?;
            let (id, now, sealed) = (source.row.id, core.clock.now(), core.vault.seal(&config)?);
            let settings = with_only(&source.config, &account, config);
            settings.check()?;
            source.provider().check(&settings)?;
            accounts::see(tx, [(id, account.as_str())], now)?;
            accounts::switch(tx, id, &account, true, now)?;
            accounts::set_config(tx, id, &account, Some(&sealed))?;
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
            } else if old.added(source, &account).is_some() {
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

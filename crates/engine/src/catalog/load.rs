//! Keeps the catalog in memory in step with the database.

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use rehook_model::config::HookConfig;
use rehook_model::mask::Masker;
use rehook_store::catalog::{self, HookRow};
use rehook_store::{Error, Result, Tx};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::{Catalog, Hook, Source, Workspace};
use crate::vault::Vault;

#[derive(Default)]
pub(crate) struct Catalogs {
    current: ArcSwap<Catalog>,
    loading: Mutex<()>,
    changed: watch::Sender<()>,
}

impl Catalogs {
    pub fn last_seen(&self) -> Arc<Catalog> {
        self.current.load_full()
    }

    /// Tells of each newer catalog that this node sees.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// The catalog as this transaction sees it.
    pub fn fresh(&self, tx: &mut Tx<'_>, vault: &Vault) -> Result<Arc<Catalog>> {
        let version = Some(catalog::version(tx)?);
        let known = self.last_seen();
        if known.version == version {
            return Ok(known);
        }
        let _alone = self.loading.lock();
        let known = self.last_seen();
        if known.version == version {
            return Ok(known);
        }
        let loaded = Arc::new(Catalog {
            version,
            ..load(tx, Some(vault), &known)?
        });
        // A reader on an older snapshot must not put its view in place of a newer one.
        if version > known.version {
            self.current.store(loaded.clone());
            self.changed.send_replace(());
        }
        Ok(loaded)
    }
}

impl Catalog {
    /// Names and plans alone, with every hook off.
    pub fn without_settings(tx: &mut Tx<'_>) -> Result<Self> {
        load(tx, None, &Self::default())
    }
}

fn open<T: DeserializeOwned>(vault: Option<&Vault>, sealed: Option<&Vec<u8>>) -> Result<Option<T>> {
    vault
        .zip(sealed)
        .map(|(vault, sealed)| vault.open(sealed))
        .transpose()
}

/// Keeps what has not changed since `old`, with its tokens and rate budgets.
fn load(tx: &mut Tx<'_>, vault: Option<&Vault>, old: &Catalog) -> Result<Catalog> {
    let mut new = Catalog::default();
    for row in catalog::workspaces(tx)? {
        let settings = open(vault, row.settings.as_ref())?.unwrap_or_default();
        let (id, plan, sources, hooks) =
            (row.id, (&row.plan).into(), BTreeMap::new(), BTreeMap::new());
        new.workspaces.insert(
            id,
            Workspace {
                id,
                name: row.name,
                plan,
                settings,
                sources,
                hooks,
            },
        );
    }
    for row in catalog::sources(tx)? {
        if let Some(workspace) = new.workspaces.get_mut(&row.workspace) {
            workspace.sources.insert(row.name.clone(), row.id);
        }
        let source = match old.sources.get(&row.id).filter(|source| source.row == row) {
            Some(source) => source.clone(),
            None => Arc::new(Source {
                config: open(vault, Some(&row.config))?.unwrap_or_default(),
                polling: old
                    .sources
                    .get(&row.id)
                    .map(|it| it.polling.clone())
                    .unwrap_or_default(),
                row,
                shops: Default::default(),
            }),
        };
        new.sources.insert(source.row.id, source);
    }
    for row in catalog::hooks(tx)? {
        if let Some(workspace) = new.workspaces.get_mut(&row.workspace) {
            workspace.hooks.insert(row.name.clone(), row.id);
        }
        let hook = match old.hooks.get(&row.id).filter(|hook| hook.row == row) {
            Some(hook) => hook.clone(),
            None => match open(vault, Some(&row.config))? {
                Some(config) => Arc::new(prepare(config, row)?),
                None => Arc::new(prepare(
                    HookConfig::default(),
                    HookRow {
                        switched: Some(false),
                        ..row
                    },
                )?),
            },
        };
        if let Some(source) = new
            .source_of(&hook)
            .filter(|_| !hook.row.deleted)
            .map(|source| source.row.id)
        {
            new.subscribers
                .entry(source)
                .or_default()
                .push(hook.clone());
        }
        new.hooks.insert(hook.id(), hook);
    }
    Ok(new)
}

fn prepare(config: HookConfig, row: HookRow) -> Result<Hook> {
    let secrets = config
        .secrets
        .iter()
        .map(|(name, value)| (name.as_str(), value.expose()));
    Ok(Hook {
        masker: Masker::new(secrets).map_err(|error| Error::Corrupt(error.to_string()))?,
        forward: config
            .forward
            .as_ref()
            .and_then(|url| url.expose().parse().ok()),
        matches: Box::new(config.topic_matcher()),
        config,
        row,
    })
}

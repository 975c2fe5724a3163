//! Keeps the catalog in memory in step with the database.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use rehook_model::config::HookConfig;
use rehook_model::mask::Masker;
use rehook_model::stored::Stored;
use rehook_model::{SourceId, WorkspaceId};
use rehook_store::catalog::{self, HookRow, Part, SourceRow, WorkspaceRow};
use rehook_store::{Error, Result, Tx, accounts, backup};
use tokio::sync::watch;

use super::parts::{Hook, Source, Workspace};
use super::snapshot::Catalog;
use super::subscribers::Subscribers;
use crate::base::vault::Vault;

/// With more changed rows than this, reading all is quicker.
const MOST_READ_SINGLY: usize = 200;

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
        // SQLite's writer finds an older one when a commit has failed after its later jobs saw a change in it.
        if version > known.version || tx.sees_latest() {
            self.current.store(loaded.clone());
            self.changed.send_replace(());
        }
        Ok(loaded)
    }
}

/// Loads names and plans alone, with every hook off. It needs no secret key.
pub(crate) fn catalog_without_settings(tx: &mut Tx<'_>) -> Result<Catalog> {
    load(tx, None, &Catalog::default())
}

fn open<T: Stored>(vault: Option<&Vault>, sealed: Option<&Vec<u8>>) -> Result<Option<T>> {
    vault
        .zip(sealed)
        .map(|(vault, sealed)| vault.open(sealed))
        .transpose()
}

/// Keeps what has not changed since `old`, with its tokens and rate budgets.
fn load(tx: &mut Tx<'_>, vault: Option<&Vault>, old: &Catalog) -> Result<Catalog> {
    let parts = match old.version {
        Some(version) => catalog::changed_since(tx, version)?,
        None => None,
    };
    let mut loader = Loader {
        vault,
        old,
        new: Catalog::default(),
        touched: BTreeSet::new(),
    };
    match parts.filter(|parts| parts.len() <= MOST_READ_SINGLY) {
        Some(parts) => loader.read_parts(tx, parts)?,
        None => loader.read_all(tx)?,
    }
    for workspace in loader.touched {
        subscribe(&mut loader.new, workspace);
    }
    Ok(loader.new)
}

struct Loader<'a> {
    vault: Option<&'a Vault>,
    old: &'a Catalog,
    new: Catalog,
    /// The workspaces whose hooks must be matched with their sources again.
    touched: BTreeSet<WorkspaceId>,
}

impl Loader<'_> {
    fn read_all(&mut self, tx: &mut Tx<'_>) -> Result<()> {
        self.new.restored_at = backup::restored_at(tx)?;
        for row in catalog::workspaces(tx)? {
            self.workspace(row)?;
        }
        for row in catalog::sources(tx, None)? {
            self.source(row)?;
        }
        for (source, name, sealed) in accounts::configs(tx)? {
            self.account(source, &name, Some(sealed))?;
        }
        let hooks = catalog::hooks(tx, None)?;
        hooks.into_iter().try_for_each(|row| self.hook(row))
    }

    fn read_parts(&mut self, tx: &mut Tx<'_>, parts: BTreeSet<Part>) -> Result<()> {
        self.new = self.old.clone();
        for part in parts {
            match part {
                Part::Workspace(id) => self.workspace(catalog::workspace(tx, id)?)?,
                Part::Source(id) => {
                    for row in catalog::sources(tx, Some(id))? {
                        self.source(row)?;
                    }
                }
                Part::Account(source, name) => {
                    self.account(source, &name, accounts::config(tx, source, &name)?)?;
                }
                Part::Hook(id) => {
                    for row in catalog::hooks(tx, Some(id))? {
                        self.hook(row)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn workspace(&mut self, row: WorkspaceRow) -> Result<()> {
        let known = self.new.workspaces.get(&row.id);
        let workspace = Workspace {
            id: row.id,
            name: row.name.clone(),
            plan: (&row.plan).into(),
            settings: open(self.vault, row.settings.as_ref())?.unwrap_or_default(),
            sources: known.map(|it| it.sources.clone()).unwrap_or_default(),
            hooks: known.map(|it| it.hooks.clone()).unwrap_or_default(),
        };
        let key = row.name.to_ascii_lowercase();
        self.new.workspace_ids.insert(key.into(), row.id);
        self.new.workspaces.insert(row.id, Arc::new(workspace));
        Ok(())
    }

    fn touch(&mut self, workspace: WorkspaceId) -> Option<&mut Workspace> {
        self.touched.insert(workspace);
        self.new.workspaces.get_mut(&workspace).map(Arc::make_mut)
    }

    fn source(&mut self, row: SourceRow) -> Result<()> {
        if let Some(workspace) = self.touch(row.workspace) {
            workspace.sources.insert(row.name.clone(), row.id);
        }
        let known = self.old.sources.get(&row.id);
        let source = match known.filter(|source| source.row == row) {
            Some(source) => source.clone(),
            None => Arc::new(Source {
                config: Arc::new(open(self.vault, Some(&row.config))?.unwrap_or_default()),

                row,
                shops: Default::default(),
            }),
        };
        self.new.added.follow(&source);
        self.new.sources.insert(source.row.id, source);
        Ok(())
    }

    fn account(&mut self, source: SourceId, name: &str, sealed: Option<Vec<u8>>) -> Result<()> {
        match (self.vault, self.new.sources.get(&source)) {
            (Some(vault), Some(source)) => {
                let old = &self.old.added;
                self.new.added.set(source, name, sealed, vault, old)
            }
            _ => Ok(()),
        }
    }

    fn hook(&mut self, row: HookRow) -> Result<()> {
        if let Some(workspace) = self.touch(row.workspace) {
            workspace.hooks.insert(row.name.clone(), row.id);
        }
        let hook = match self.old.hooks.get(&row.id).filter(|hook| hook.row == row) {
            Some(hook) => hook.clone(),
            None => Arc::new(match open(self.vault, Some(&row.config))? {
                Some(config) => prepare(config, row)?,
                None => {
                    let switched = Some(false);
                    prepare(HookConfig::default(), HookRow { switched, ..row })?
                }
            }),
        };
        self.new.hooks.insert(hook.id(), hook);
        Ok(())
    }
}

/// Lists the hooks of each of a workspace's sources.
fn subscribe(catalog: &mut Catalog, workspace: WorkspaceId) {
    let Some(workspace) = catalog.workspaces.get(&workspace).cloned() else {
        return;
    };
    let sources = workspace.sources.values();
    let mut lists: BTreeMap<_, Vec<_>> = sources.map(|id| (*id, Vec::new())).collect();
    for hook in catalog.hooks_of(&workspace).filter(|it| !it.row.deleted) {
        if let Some(source) = catalog.source_of(hook) {
            lists.entry(source.row.id).or_default().push(hook.clone());
        }
    }
    for (source, hooks) in lists {
        let subscribers = Arc::new(Subscribers::new(hooks));
        catalog.subscribers.insert(source, subscribers);
    }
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

//! Saves and removes hooks and sources, for a deploy and for the API alike.

use rehook_model::api::Version;
use rehook_model::config::{HookConfig, Keys, ProviderKind, SourceConfig};
use rehook_model::script::Program;
use rehook_model::{HookId, Problem, SourceId, Time};
use rehook_store::catalog::{self, HookRow, Part, SourceRow, history};
use rehook_store::jobs::{self, JobKind};
use rehook_store::{accounts, locks, queue};
use serde::Serialize;

use super::checks::check_hook;
use super::limits::{Limits, MOST_HOOKS, MOST_SOURCES};
use crate::base::{Caller, CallerDb, Catalog, Error, Hook, Result, Source, Transaction, Workspace};
use crate::features::poller::state::{PollerState, poll_job};
use crate::features::reconcile::schedule;

/// Runs one change to what is deployed, after all earlier ones, on the catalog as they left it.
pub(crate) async fn change_catalog<T: Send + 'static>(
    db: &CallerDb,
    change: impl FnOnce(&mut Transaction<'_>, &Caller, &Catalog) -> Result<T> + Send + 'static,
) -> Result<T> {
    let changed = db.write(move |tx, caller| {
        let version = catalog::lock(tx)?;
        let old = tx.catalog()?;
        let value = change(tx, caller, &old)?;
        for part in catalog::changed_since(tx, version)?.unwrap_or_default() {
            match part {
                Part::Hook(id) => tx.wake(id),
                Part::Workspace(id) => {
                    let workspace = old.workspace(id).into_iter();
                    let hooks = workspace.flat_map(|it| old.hooks_of(it));
                    hooks.for_each(|hook| tx.wake(hook.id()));
                }
                Part::Source(id) => {
                    jobs::make_due(tx, JobKind::Poll, id.0)?;
                    tx.wake_jobs(JobKind::Poll);
                }
                Part::Account(..) => {}
            }
        }
        // An id is never used twice, even if a commit that this node has already seen is then lost.
        let next = tx.new_id::<i64>().max(version + 1);
        catalog::set_version(tx, next)?;
        Ok(value)
    });
    let changed = changed.await;
    if matches!(changed, Err(Error::Store(_))) && !db.db.store.is_shared() {
        // Work that shared the failed commit may have put the change in force. Any look by the writer undoes that.
        db.write(|tx, _| tx.catalog()).await.ok();
    }
    let value = changed?;
    db.catalog().await.map(|_| value)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Saved {
    Added,
    Changed,
    Unchanged,
}

fn same(a: &impl Serialize, b: &impl Serialize) -> bool {
    serde_json::to_vec(a).ok() == serde_json::to_vec(b).ok()
}

/// Each hook and source is changed only from where it was made, so that neither side undoes the other's work.
pub(super) fn check_owner(what: &str, name: &str, from_files: bool, is_deploy: bool) -> Result<()> {
    if from_files == is_deploy {
        return Ok(());
    }
    if from_files {
        let detail = format!("the {what} {name} comes from files; edit rehook.toml, and deploy");
        return Err(Problem::refused("from_files", detail).into());
    }
    let detail = format!(
        "the {what} {name} was made through the API; give the one in rehook.toml another name, \
                 or first remove that one with DELETE /api/{what}s/{name}"
    );
    Err(Problem::refused("name_taken", detail).into())
}

/// One change to one workspace. What it is given has passed `checks`.
pub(super) struct Change<'a> {
    pub old: &'a Catalog,
    pub workspace: &'a Workspace,
    actor: &'a str,
    is_deploy: bool,
    now: Time,
    /// The highest id of a source, counting those that this change has added.
    pub last_source: i64,
    last_hook: i64,
    /// How many sources and hooks the workspace has so far.
    sources: usize,
    hooks: usize,
    /// After a restore, a script that the backup lacks may have been running since.
    pub holds_new_scripts: bool,
    /// The hooks that this change has added as held.
    pub held: Vec<String>,
}

impl<'a> Change<'a> {
    pub fn new(now: Time, old: &'a Catalog, caller: &'a Caller, is_deploy: bool) -> Result<Self> {
        let workspace = old.workspace(caller.workspace)?;
        let (last_source, last_hook) = old.last_ids();
        let sources = old.sources_of(workspace).filter(|it| !it.row.deleted);
        Ok(Self {
            old,
            workspace,
            actor: &caller.name,
            is_deploy,
            now,
            last_source: last_source.0,
            last_hook: last_hook.0,
            sources: sources.count(),
            hooks: old.hooks_of(workspace).filter(|it| !it.row.deleted).count(),
            holds_new_scripts: false,
            held: Vec::new(),
        })
    }

    fn record(&self, tx: &mut Transaction<'_>, of: Part, version: i64, shown: Keys) -> Result<()> {
        let made = Version {
            version,
            created_at: self.now,
            actor: self.actor.to_owned(),
            from_files: self.is_deploy,
            settings: None,
        };
        let sealed = tx.node.vault.seal(&shown)?;
        Ok(history::add(tx, &of, &made, &sealed)?)
    }

    /// The hooks that use `source`, but for those that this change itself replaces or removes.
    fn users(&self, source: &Source) -> impl Iterator<Item = &'a Hook> {
        let hooks = self.old.hooks_on(source.row.id).iter().map(|hook| &**hook);
        hooks.filter(|hook| !(self.is_deploy && hook.row.from_files))
    }

    pub fn save_source(
        &mut self,
        tx: &mut Transaction<'_>,
        name: &str,
        config: &SourceConfig,
    ) -> Result<Saved> {
        let before = self.old.any_source_named(self.workspace.id, name).ok();
        let live = before.filter(|it| !it.row.deleted);
        if let Some(live) = live {
            check_owner("source", name, live.row.from_files, self.is_deploy)?;
            if same(&*live.config, config) {
                return Ok(Saved::Unchanged);
            }
            for hook in self.users(live) {
                check_hook(&hook.config, Some(config))
                    .map_err(|error| error.within(&["hooks", &hook.row.name]))?;
            }
        }
        if let Some(before) = before.filter(|it| it.config.provider != config.provider) {
            self.leave_provider(tx, before)?;
        }
        let limits = Limits(self.workspace.id);
        let checked = limits.source(config);
        checked.map_err(|error| error.within(&["sources", name]))?;
        self.sources += usize::from(live.is_none());
        limits.count("sources", self.sources, MOST_SOURCES)?;
        self.last_source += i64::from(before.is_none());
        let id = before.map_or(SourceId(self.last_source), |it| it.row.id);
        let row = SourceRow {
            id,
            workspace: self.workspace.id,
            name: name.to_owned(),
            version: before.map_or(1, |it| it.row.version + 1),
            config: tx.node.vault.seal(config)?,
            from_files: self.is_deploy,
            deleted: false,
            enabled: live.is_none_or(|it| it.row.enabled),
        };
        catalog::save_source(tx, &row)?;
        self.record(tx, Part::Source(id), row.version, config.shown())?;
        let names = config.accounts.keys();
        accounts::see(tx, names.map(|account| (id, account.as_str())), self.now)?;
        // An account's own credentials hold until the source says something new about them.
        if let Some(before) = before {
            for (account, settings) in &config.accounts {
                let old = before.config.accounts.get(account);
                if !old.is_some_and(|old| same(old, settings)) {
                    accounts::set_config(tx, id, account, None)?;
                }
            }
        }
        schedule::see_settings(tx, id, config, self.now)?;
        if config.provider == ProviderKind::Poller {
            tx.enqueue(poll_job(&row), &PollerState::default())?;
        }
        Ok(live.map_or(Saved::Added, |_| Saved::Changed))
    }

    /// One provider's credentials must never be sent to another, and a slip in one key must not lose them.
    fn leave_provider(&self, tx: &mut Transaction<'_>, source: &Source) -> Result<()> {
        let name = &source.row.name;
        let provider = source.config.provider;
        if !source.row.deleted && self.old.added.count(source) > 0 {
            let detail = format!(
                "the source {name} has {provider} accounts that were added through the API; \
                 first remove them, or give the other provider a source of its own"
            );
            return Err(Problem::refused("source_in_use", detail).into());
        }
        for account in self.old.added.names(source) {
            accounts::set_config(tx, source.row.id, account, None)?;
        }
        Ok(())
    }

    pub fn remove_source(&mut self, tx: &mut Transaction<'_>, source: &Source) -> Result<()> {
        let name = &source.row.name;
        check_owner("source", name, source.row.from_files, self.is_deploy)?;
        let users: Vec<_> = self.users(source).map(|it| it.row.name.as_str()).collect();
        if !users.is_empty() {
            let detail = format!(
                "the source {name} is used by hooks made through the API: {}; first remove them, or give them another source",
                users.join(", ")
            );
            return Err(Problem::refused("source_in_use", detail).into());
        }
        self.sources -= 1;
        let mut row = source.row.clone();
        row.deleted = true;
        Ok(catalog::save_source(tx, &row)?)
    }

    /// A forward has no `program`. `switch` turns the hook on or off, whatever its settings say.
    pub fn save_hook(
        &mut self,
        tx: &mut Transaction<'_>,
        name: &str,
        config: &HookConfig,
        program: Option<&Program>,
        switch: Option<bool>,
    ) -> Result<Saved> {
        let before = self.old.any_hook_named(self.workspace.id, name).ok();
        let live = before.filter(|it| !it.row.deleted);
        if let Some(live) = live {
            check_owner("hook", name, live.row.from_files, self.is_deploy)?;
            if same(&live.config, config)
                && catalog::program(tx, live.id(), live.row.version)?.as_ref() == program
            {
                return Ok(Saved::Unchanged);
            }
        }
        let limits = Limits(self.workspace.id);
        let checked = limits.hook(config);
        checked.map_err(|error| error.within(&["hooks", name]))?;
        self.hooks += usize::from(live.is_none());
        limits.count("hooks", self.hooks, MOST_HOOKS)?;
        self.last_hook += i64::from(before.is_none());
        // A person's switch holds until the file itself says something new about it.
        let unmoved = live.filter(|it| it.config.enabled == config.enabled);
        let is_new_script = live.is_none_or(|it| it.config.script.is_none());
        let held = program.is_some()
            && switch != Some(true)
            && (before.is_some_and(|it| it.row.held) || (is_new_script && self.holds_new_scripts));
        if held && is_new_script {
            self.held.push(name.to_owned());
        }
        let row = HookRow {
            id: before.map_or(HookId(self.last_hook), |it| it.id()),
            workspace: self.workspace.id,
            name: name.to_owned(),
            version: before.map_or(1, |it| it.row.version + 1),
            config: tx.node.vault.seal(config)?,
            switched: switch.or(unmoved.and_then(|it| it.row.switched)),
            held,
            from_files: self.is_deploy,
            deleted: false,
        };
        catalog::save_hook(tx, &row)?;
        catalog::add_version(tx, row.id, row.version, program, self.now)?;
        self.record(tx, Part::Hook(row.id), row.version, config.shown())?;
        if before.is_some_and(|it| it.config.ordered != config.ordered) {
            let (lock, _) = locks::hook(tx, row.id)?;
            queue::set_ordered(tx, lock, config.ordered, self.now)?;
        }
        Ok(live.map_or(Saved::Added, |_| Saved::Changed))
    }

    pub fn remove_hook(&mut self, tx: &mut Transaction<'_>, hook: &Hook) -> Result<()> {
        check_owner("hook", &hook.row.name, hook.row.from_files, self.is_deploy)?;
        self.hooks -= 1;
        let mut row = hook.row.clone();
        row.deleted = true;
        Ok(catalog::save_hook(tx, &row)?)
    }
}

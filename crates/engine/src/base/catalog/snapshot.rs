//! The catalog: everything that is deployed, as of one version.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rehook_egress::Client;
use rehook_model::config::AccountConfig;
use rehook_model::eligibility::{Gate, Refusal};
use rehook_model::{HookId, Origin, Problem, SourceId, Time, WorkspaceId};
use rehook_store::{Tx, usage};
use rehook_wording::prelude::*;

use super::credentials::{AddedAccounts, Credentials};
use super::parts::{Hook, Source, Workspace};
use super::subscribers::Subscribers;
use crate::base::error::Result;

/// No built-in provider retries a delivery for longer. Some events carry the time of an old record, so holding
/// deliveries for good would hold new ones.
const REDELIVERED_FOR: Duration = Duration::from_secs(3 * 24 * 3_600);

/// Its parts are shared between versions, so a new one costs little more than what has changed.
#[derive(Clone, Default)]
pub(crate) struct Catalog {
    pub(super) version: Option<i64>,
    pub(super) workspaces: HashMap<WorkspaceId, Arc<Workspace>>,
    /// By name, in lower case.
    pub(super) workspace_ids: HashMap<Arc<str>, WorkspaceId>,
    /// Removed sources and hooks stay, for the sake of their events and runs.
    pub(super) sources: HashMap<SourceId, Arc<Source>>,
    pub(super) hooks: HashMap<HookId, Arc<Hook>>,
    pub(super) subscribers: HashMap<SourceId, Arc<Subscribers>>,
    pub added: AddedAccounts,
    /// When the store was last restored. What scripts did between the backup and then is unknown.
    pub(super) restored_at: Option<Time>,
}

impl Catalog {
    pub fn workspace(&self, id: WorkspaceId) -> Result<&Workspace> {
        Ok(self
            .workspaces
            .get(&id)
            .ok_or_else(|| Problem::not_found("such workspace"))?)
    }

    pub fn workspaces(&self) -> impl Iterator<Item = &Workspace> {
        self.workspaces.values().map(|workspace| &**workspace)
    }

    /// With no name, the default one.
    pub fn workspace_named(&self, name: Option<&str>) -> Result<&Workspace> {
        let Some(name) = name else {
            return self.workspace(WorkspaceId::DEFAULT);
        };
        let ids = &self.workspace_ids;
        let found = (ids.get(name)).or_else(|| ids.get(&*name.to_ascii_lowercase()));
        self.workspace(
            *found.ok_or_else(|| Problem::not_found(format!("workspace named {name:?}")))?,
        )
    }

    pub fn source(&self, id: Option<SourceId>) -> Option<&Arc<Source>> {
        self.sources.get(&id?)
    }

    /// Finds a removed source too.
    pub fn any_source_named(&self, workspace: WorkspaceId, name: &str) -> Result<&Arc<Source>> {
        let found = self.source(self.workspace(workspace)?.sources.get(name).copied());
        Ok(found.ok_or_else(|| no_such_source(name))?)
    }

    pub fn source_named(&self, workspace: WorkspaceId, name: &str) -> Result<&Arc<Source>> {
        let source = self.any_source_named(workspace, name)?;
        if source.row.deleted {
            Err(no_such_source(name).into())
        } else {
            Ok(source)
        }
    }

    pub fn sources_of<'a>(
        &'a self,
        workspace: &'a Workspace,
    ) -> impl Iterator<Item = &'a Arc<Source>> {
        workspace
            .sources
            .values()
            .filter_map(|id| self.sources.get(id))
    }

    /// Those of every workspace that have not been removed.
    pub fn live_sources(&self) -> impl Iterator<Item = &Arc<Source>> {
        self.sources.values().filter(|source| !source.row.deleted)
    }

    pub fn source_of(&self, hook: &Hook) -> Option<&Arc<Source>> {
        self.source_named(hook.row.workspace, hook.config.source.as_ref()?)
            .ok()
    }

    pub fn hook(&self, id: HookId) -> Result<&Arc<Hook>> {
        Ok(self
            .hooks
            .get(&id)
            .ok_or_else(|| Problem::not_found("such hook"))?)
    }

    /// Finds a removed hook too, as its runs can still be read.
    pub fn any_hook_named(&self, workspace: WorkspaceId, name: &str) -> Result<&Arc<Hook>> {
        self.hook(
            *self
                .workspace(workspace)?
                .hooks
                .get(name)
                .ok_or_else(|| no_such_hook(name))?,
        )
    }

    pub fn hook_named(&self, workspace: WorkspaceId, name: &str) -> Result<&Arc<Hook>> {
        let hook = self.any_hook_named(workspace, name)?;
        if hook.row.deleted {
            Err(no_such_hook(name).into())
        } else {
            Ok(hook)
        }
    }

    pub fn hooks_of<'a>(&'a self, workspace: &'a Workspace) -> impl Iterator<Item = &'a Arc<Hook>> {
        workspace.hooks.values().filter_map(|id| self.hooks.get(id))
    }

    /// The hooks that name this source and have not been removed, enabled or not.
    pub fn hooks_on(&self, source: SourceId) -> &[Arc<Hook>] {
        self.subscribers.get(&source).map_or(&[], |it| it.all())
    }

    /// The highest ids in use. Those of removed sources and hooks count.
    pub fn last_ids(&self) -> (SourceId, HookId) {
        let source = self.sources.keys().copied().max().unwrap_or(SourceId(0));
        (
            source,
            self.hooks.keys().copied().max().unwrap_or(HookId(0)),
        )
    }

    pub fn hook_ids(&self) -> Vec<HookId> {
        self.hooks.keys().copied().collect()
    }

    /// The hooks that an event of this source and type goes to, enabled or not.
    pub fn subscribers(
        &self,
        source: SourceId,
        event_type: &str,
    ) -> impl Iterator<Item = &Arc<Hook>> {
        let of_source = self.subscribers.get(&source).into_iter();
        of_source.flat_map(move |hooks| hooks.of(event_type))
    }

    /// The account's credentials. Those given through the API come before the source's own.
    pub fn credentials(&self, source: &Source, account: Option<&str>) -> Credentials {
        match account.and_then(|name| self.added.get(source, name)) {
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

    /// The time of the last restore, unless the hook is a forward, which may be repeated anyway.
    fn restored_at(&self, hook: &Hook) -> Option<Time> {
        self.restored_at.filter(|_| hook.config.script.is_some())
    }

    /// Why a hook's first run on an event must wait for a person.
    pub fn first_refusal(
        &self,
        hook: &Hook,
        origin: Origin,
        occurred_at: Option<Time>,
        now: Time,
    ) -> Option<Refusal> {
        let may_have_run = self.restored_at(hook).is_some_and(|restored_at| {
            let may_come_again = hook.row.held
                || origin == Origin::Reconciled
                || now < restored_at + REDELIVERED_FOR;
            may_come_again && occurred_at.map_or(hook.row.held, |at| at <= restored_at)
        });
        match may_have_run {
            true => Some(Refusal::OutcomeUnknown),
            false => (!hook.is_enabled()).then_some(Refusal::HookDisabled),
        }
    }

    /// The client for addresses that come from the workspace's settings.
    pub fn client_for_settings(&self, workspace: WorkspaceId, guarded: &Client) -> Client {
        let workspace = self.workspace(workspace).ok();
        guarded.trusting(workspace.map(|it| it.settings.trusted.clone()))
    }

    pub fn require_replay(&self, workspace: WorkspaceId) -> Result<()> {
        match self.workspace(workspace)?.plan.replay {
            true => Ok(()),
            false => Err(Refusal::PlanExcludesReplay.problem().into()),
        }
    }

    pub fn gate(&self, tx: &mut Tx<'_>, hook: &Hook, now: Time) -> Result<Gate> {
        let plan = self.workspace(hook.row.workspace)?.plan;
        let limit_reached = usage::left(tx, hook.row.workspace, &plan, now)? == Some(0);
        Ok(Gate {
            enabled: hook.is_enabled(),
            deleted: hook.row.deleted,
            plan,
            limit_reached,
            restored_at: self.restored_at(hook),
            now,
        })
    }
}

fn no_such_source(name: &str) -> Problem {
    Problem::not_found(format!(
        "source named {name:?}; add it to rehook.toml and deploy, or make it through the API"
    ))
}

fn no_such_hook(name: &str) -> Problem {
    Problem::not_found(format!("hook named {name:?}; `rehook hooks` lists them"))
}

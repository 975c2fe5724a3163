//! What is deployed, decrypted and ready for use.

mod accounts;
mod change;
mod checks;
mod credentials;
mod deploy;
mod diff;
mod edits;
mod limits;
mod load;
mod restored;
mod scripts;
mod subscribers;
mod switches;
mod trust;
mod versions;
mod views;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rehook_egress::Trusted;
use rehook_model::config::{AlertsConfig, EmailConfig, HookConfig, SourceConfig};
use rehook_model::eligibility::Gate;
use rehook_model::mask::Masker;
use rehook_model::plan::Plan;
use rehook_model::{HookId, Problem, SourceId, Time, WorkspaceId};
use rehook_providers::Provider;
use rehook_providers::shopify::Shops;
use rehook_store::catalog::{HookRow, SourceRow};
use rehook_store::{Tx, usage};
use serde::{Deserialize, Serialize};
use url::Url;

pub use self::checks::check;
pub(crate) use self::load::Catalogs;
pub(crate) use self::scripts::Scripts;
use self::subscribers::Subscribers;
use crate::Result;

/// Its parts are shared, so the next one costs little more than what has changed.
#[derive(Clone, Default)]
pub(crate) struct Catalog {
    version: Option<i64>,
    workspaces: HashMap<WorkspaceId, Arc<Workspace>>,
    /// By name, in lower case.
    workspace_ids: HashMap<Arc<str>, WorkspaceId>,
    /// Removed sources and hooks stay, for the sake of their events and runs.
    sources: HashMap<SourceId, Arc<Source>>,
    hooks: HashMap<HookId, Arc<Hook>>,
    subscribers: HashMap<SourceId, Arc<Subscribers>>,
    added: credentials::AddedAccounts,
    /// What scripts did between the backup and then is unknown.
    restored_at: Option<Time>,
}

#[derive(Clone)]
pub(crate) struct Workspace {
    pub id: WorkspaceId,
    pub name: String,
    pub plan: Plan,
    pub settings: Settings,
    sources: BTreeMap<String, SourceId>,
    hooks: BTreeMap<String, HookId>,
}

/// A workspace's settings, which are stored encrypted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    pub email: Option<EmailConfig>,
    pub alerts: AlertsConfig,
    /// The plan came from a project folder, so a deploy without one resets it.
    pub plan_from_files: bool,
    /// Only the default workspace has any.
    pub trusted: Trusted,
}

pub(crate) struct Source {
    pub row: SourceRow,
    pub config: Arc<SourceConfig>,
    shops: Arc<Shops>,
    /// Held while this node polls it. It passes from each version of the source to the next.
    pub polling: Arc<tokio::sync::Mutex<()>>,
}

impl Source {
    pub fn provider(&self) -> &'static dyn Provider {
        rehook_providers::provider(self.config.provider)
    }

    /// Where its deliveries go, such as `/in/shop`.
    pub fn path(&self, workspace: &Workspace) -> String {
        match workspace.id {
            WorkspaceId::DEFAULT => format!("/in/{}", self.row.name),
            _ => format!("/in/{}/{}", workspace.name, self.row.name),
        }
    }
}

pub(crate) struct Hook {
    pub row: HookRow,
    pub config: HookConfig,
    pub forward: Option<Url>,
    pub masker: Masker,
    matches: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Hook {
    pub fn id(&self) -> HookId {
        self.row.id
    }

    pub fn is_enabled(&self) -> bool {
        !self.row.deleted && !self.row.held && self.row.switched.unwrap_or(self.config.enabled)
    }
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
    fn any_source_named(&self, workspace: WorkspaceId, name: &str) -> Result<&Arc<Source>> {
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

    pub fn sources_of(&self, workspace: &Workspace) -> impl Iterator<Item = &Arc<Source>> {
        workspace
            .sources
            .values()
            .filter_map(|id| self.sources.get(id))
            .collect::<Vec<_>>()
            .into_iter()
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

    pub fn hooks_of(&self, workspace: &Workspace) -> impl Iterator<Item = &Arc<Hook>> {
        workspace
            .hooks
            .values()
            .filter_map(|id| self.hooks.get(id))
            .collect::<Vec<_>>()
            .into_iter()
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

pub(crate) fn no_such_hook(name: &str) -> Problem {
    Problem::not_found(format!("hook named {name:?}; `rehook hooks` lists them"))
}

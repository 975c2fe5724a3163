//! The workspaces, sources and hooks in a catalog.

use std::collections::BTreeMap;
use std::sync::Arc;

use rehook_egress::Trusted;
use rehook_model::config::{AlertsConfig, EmailConfig, HookConfig, SourceConfig};
use rehook_model::mask::Masker;
use rehook_model::plan::Plan;
use rehook_model::{HookId, SourceId, WorkspaceId, stored_as_is};
use rehook_providers::Provider;
use rehook_providers::shopify::Shops;
use rehook_store::catalog::{HookRow, SourceRow};
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone)]
pub(crate) struct Workspace {
    pub id: WorkspaceId,
    pub name: String,
    pub plan: Plan,
    pub settings: Settings,
    pub(super) sources: BTreeMap<String, SourceId>,
    pub(super) hooks: BTreeMap<String, HookId>,
}

/// A workspace's settings, which are stored encrypted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    pub email: Option<EmailConfig>,
    pub alerts: AlertsConfig,
    /// The plan came from a project folder, so a deploy without one resets it.
    pub plan_from_files: bool,
    /// The destinations that need pass no guard. Only the default workspace has any.
    pub trusted: Trusted,
}

stored_as_is!(Settings);

pub(crate) struct Source {
    pub row: SourceRow,
    pub config: Arc<SourceConfig>,
    pub(super) shops: Arc<Shops>,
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
    pub(super) matches: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Hook {
    pub fn id(&self) -> HookId {
        self.row.id
    }

    pub fn is_enabled(&self) -> bool {
        !self.row.deleted && !self.row.held && self.row.switched.unwrap_or(self.config.enabled)
    }
}

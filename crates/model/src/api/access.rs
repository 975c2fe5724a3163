//! Workspaces, their tokens and their usage.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::named::named_enum;
use crate::plan::Plan;
use crate::{Time, TokenId};

named_enum! {
    /// Each role may do all that the one before it may.
    Role, "a role" {
        /// Reads.
        Viewer = 0 "viewer",
        /// Also runs what is deployed: replays, retries, batches, reconciliations and recoveries.
        Operator = 1 "operator",
        /// Also changes hooks, sources, accounts and tokens, runs drafts, and erases.
        Admin = 2 "admin",
    }
}

/// Who is calling.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Me {
    /// The token's name, as the audit log shows it.
    pub name: String,
    pub role: Role,
    pub workspace: String,
    /// Whether it may make workspaces, act in any, and change plans.
    pub instance_admin: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Workspace {
    pub name: String,
    /// The preset with its overrides applied.
    pub plan: Plan,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceRequest {
    pub name: String,
    /// By default the default plan, which has no limits.
    #[serde(default)]
    pub plan: crate::plan::PlanConfig,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    /// Who or what uses it. The audit log shows this.
    pub name: String,
    /// By default the one that the call acts in.
    pub workspace: Option<String>,
    pub role: Role,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub workspace: String,
    pub role: Role,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignInLink {
    /// What follows the server's address.
    pub path: String,
    pub expires_at: Time,
}

// It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct NewToken {
    /// Shown this once. Only its hash is stored.
    pub token: String,
    #[serde(flatten)]
    pub about: Token,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Actions and forwards sent in the period that the limit covers.
    pub actions: u64,
    pub action_limit: Option<u64>,
    /// That period: a calendar month in UTC, such as `2026-10`, or null where the limit is for all time.
    pub month: Option<String>,
    /// Each month in which something was sent, newest first.
    pub months: Vec<MonthUsage>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct MonthUsage {
    pub month: String,
    pub actions: u64,
    /// Busiest first, with hooks that have since been removed.
    pub hooks: Vec<HookUsage>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct HookUsage {
    pub hook: String,
    pub actions: u64,
}

//! Deployed hooks and sources, without their secrets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::config::{Keys, ProviderKind};
use crate::plan::Plan;
use crate::{Period, Rate, Size, Time};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    pub name: String,
    pub version: i64,
    pub enabled: bool,
    /// It comes from a project folder, so only on/off can be changed here.
    pub from_files: bool,
    /// The API shows no removed hook. The dashboard does, above its logs.
    #[serde(skip)]
    pub removed: bool,
    pub source: Option<String>,
    pub topics: Vec<String>,
    pub script: Option<String>,
    /// The script's text. Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// With `…` for its credentials and query.
    pub forward: Option<String>,
    /// `…` if it has one.
    pub signing_secret: Option<String>,
    pub env: BTreeMap<String, String>,
    /// Their names.
    pub secrets: Vec<String>,
    pub concurrency: u32,
    pub timeout: Period,
    pub memory: Size,
    pub ordered: bool,
    pub safe_to_rerun: bool,
    pub rate_limit_handling: bool,
    pub skip_superseded: bool,
    /// Null for the 7-day curve.
    pub retry: Option<Vec<Period>>,
    pub rate: Option<Rate>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    pub enabled: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    pub name: String,
    pub version: i64,
    pub provider: ProviderKind,
    /// While it is off, its new events are kept as `unprocessed`, and nothing is polled or reconciled on schedule.
    pub enabled: bool,
    pub from_files: bool,
    /// Where deliveries go, such as `/in/shop`. Null for a poller.
    pub path: Option<String>,
    pub unsigned: bool,
    /// How many refused deliveries it is keeping.
    pub quarantined: u64,
    /// Null unless it is a poller.
    pub poller: Option<Poller>,
    /// For each type, the time up to which every active account with credentials is reconciled; null until all have been.
    #[schema(value_type = BTreeMap<String, Option<String>>)]
    pub complete_through: BTreeMap<String, Option<Time>>,
    /// The other keys that it is given, with `…` for what is secret.
    #[serde(flatten)]
    #[schema(value_type = BTreeMap<String, serde_json::Value>)]
    pub settings: Keys,
}

/// One version of a hook or a source.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub version: i64,
    pub created_at: Time,
    /// The name of the token that made it.
    pub actor: String,
    pub from_files: bool,
    /// As the body of a PUT, with a script's `code`, and `…` for what is secret. Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub settings: Option<Keys>,
}

/// Unified diffs from the version before. Each is empty if that part is the same.
#[derive(Debug, Clone)]
pub struct VersionDiff {
    pub settings: String,
    pub code: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Poller {
    /// All items up to this value have been read.
    pub cursor: Option<String>,
    pub last_poll: Option<Poll>,
    pub next_poll_at: Time,
    /// How many polls in a row have failed.
    pub failures: u32,
}

/// What one poll did.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Poll {
    pub at: Time,
    pub requests: u64,
    /// The items that had not been seen before.
    pub new_items: u64,
    pub events: u64,
    /// Why it stopped short. The next poll reads what it left.
    pub error: Option<String>,
    /// Why items may be out of its reach.
    pub warning: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub name: String,
    /// When it was configured, or first delivered.
    pub first_seen_at: Time,
    pub has_credentials: bool,
    /// As for a source.
    pub enabled: bool,
    /// False from `app/uninstalled` until a later delivery.
    pub active: bool,
    /// For each type, the time up to which it is reconciled.
    #[schema(value_type = BTreeMap<String, Option<String>>)]
    pub complete_through: BTreeMap<String, Option<Time>>,
    /// For each type whose last reconciliation failed, the cause.
    pub errors: BTreeMap<String, String>,
    /// The keys that it is given, with `…` for what is secret.
    #[serde(flatten)]
    #[schema(value_type = BTreeMap<String, String>)]
    pub settings: Keys,
}

/// What a deploy changed.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Deployed {
    pub sources: Changes,
    pub hooks: Changes,
    /// Which of `email` and `alerts` changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<String>,
    /// The workspace's new plan, if it changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// Script hooks that are newer than the backup that was restored, and are off until they are enabled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<String>,
}

impl Deployed {
    pub fn changed_anything(&self) -> bool {
        let count = |it: &Changes| it.added.len() + it.changed.len() + it.removed.len();
        count(&self.sources) + count(&self.hooks) + self.settings.len() > 0 || self.plan.is_some()
    }
}

/// Names, by what happened to them.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Changes {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    pub unchanged: Vec<String>,
}

//! What is deployed: sources, hooks and the workspace's settings.
//!
//! One set of types serves the API, in camelCase, and `rehook.toml`, through snake_case aliases.

mod alerts;
mod edit;
mod generic;
mod hook;
mod masking;
mod reconcile;
mod source;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::alerts::AlertsConfig;
pub use self::edit::{Edit, Verb, in_body};
pub use self::generic::{Algorithm, AuthConfig, AuthScheme, Encoding};
pub use self::hook::HookConfig;
pub use self::masking::{Keys, cut_url};
pub use self::reconcile::ReconcileConfig;
pub use self::source::{AccountConfig, ProviderKind, SourceConfig};
use crate::plan::PlanConfig;
use crate::{Problem, Secret};

/// A project folder without its `[server]` table, with its variables filled in.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    pub email: Option<EmailConfig>,
    pub alerts: AlertsConfig,
    pub plan: Option<PlanConfig>,
    pub sources: BTreeMap<String, SourceConfig>,
    pub hooks: BTreeMap<String, HookConfig>,
    /// The text of each script and of the files that it imports, by path from the folder.
    pub files: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EmailConfig {
    #[serde(alias = "smtp_url")]
    pub smtp_url: Secret,
    pub from: String,
}

/// A setting that cannot be used.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{}: {message}", path.join("."))]
pub struct ConfigError {
    /// The keys that lead to the setting in `rehook.toml`.
    pub path: Vec<String>,
    /// What is wrong, and the remedy.
    pub message: String,
}

impl ConfigError {
    pub fn at(key: &str, message: impl Into<String>) -> Self {
        Self {
            path: vec![key.to_owned()],
            message: message.into(),
        }
    }

    /// Moves the error under `table`.
    pub fn within(mut self, table: &[&str]) -> Self {
        self.path
            .splice(0..0, table.iter().map(|key| (*key).to_owned()));
        self
    }
}

impl From<ConfigError> for Problem {
    fn from(error: ConfigError) -> Self {
        Self::new(400, "invalid_config", error.to_string())
    }
}

/// Checks that a name can go into URLs and log lines without escaping.
pub fn check_name(name: &str) -> Result<(), ConfigError> {
    let is_plain = name
        .bytes()
        .all(|c| c.is_ascii_alphanumeric() || matches!(c, b'-' | b'_'));
    if is_plain && (1..=64).contains(&name.len()) {
        return Ok(());
    }
    Err(ConfigError::at(
        name,
        "a name is 1 to 64 letters, digits, dashes or underscores; rename it",
    ))
}

/// Checks that a setting is an address that can be called. The error does not quote it, as it may hold a secret.
pub fn http_url(key: &str, text: &str) -> Result<url::Url, ConfigError> {
    let url = url::Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| ConfigError::at(key, "this is not a URL; begin it with http:// or https://"))
}

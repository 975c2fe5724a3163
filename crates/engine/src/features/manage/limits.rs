//! What a workspace other than the default one may ask of a server that it shares.

use std::collections::BTreeMap;

use rehook_model::config::{ConfigError, HookConfig, SourceConfig};
use rehook_model::{Period, Problem, Size, WorkspaceId};
use serde::Serialize;

use crate::base::Result;

pub(super) const MOST_HOOKS: usize = 1_000;
pub(super) const MOST_SOURCES: usize = 100;
/// For each source, with settings from the API.
pub(super) const MOST_ACCOUNTS: usize = 50_000;
const MOST_CONCURRENCY: u32 = 256;
const MOST_SETTINGS_KB: usize = 64;
const MOST_CODE_MB: usize = 4;

/// The default workspace belongs to whoever runs the server, and has no limits.
#[derive(Clone, Copy)]
pub(super) struct Limits(pub WorkspaceId);

impl Limits {
    fn check(self, key: &str, is_over: bool, limit: &str) -> Result<(), ConfigError> {
        if is_over && self.0 != WorkspaceId::DEFAULT {
            let message = format!("this workspace may have {limit}; stay within that");
            return Err(ConfigError::at(key, message));
        }
        Ok(())
    }

    pub fn settings(self, settings: &impl Serialize) -> Result<(), ConfigError> {
        let size = serde_json::to_vec(settings).map_or(0, |json| json.len());
        let limit = format!("{MOST_SETTINGS_KB}KB of settings here at most");
        self.check("settings", size > MOST_SETTINGS_KB * 1_000, &limit)
    }

    pub fn hook(self, hook: &HookConfig) -> Result<(), ConfigError> {
        let memory = Size::megabytes(256);
        let timeout = Period::seconds(300);
        self.check("memory", hook.memory > memory, &format!("{memory} at most"))?;
        let limit = format!("{timeout} at most");
        self.check("timeout", hook.timeout > timeout, &limit)?;
        let limit = format!("{MOST_CONCURRENCY} at most");
        self.check("concurrency", hook.concurrency > MOST_CONCURRENCY, &limit)?;
        self.settings(hook)
    }

    pub fn source(self, source: &SourceConfig) -> Result<(), ConfigError> {
        let is_hasty = source.every.is_some_and(|it| it < Period::seconds(1));
        self.check("every", is_hasty, "one poll a second at most")?;
        self.settings(source)
    }

    pub fn code(self, files: &BTreeMap<String, String>) -> Result<(), ConfigError> {
        let size: usize = files.values().map(String::len).sum();
        let limit = format!("{MOST_CODE_MB}MB of code in one hook or one deploy at most");
        self.check("code", size > MOST_CODE_MB * 1_000_000, &limit)
    }

    /// `count` is how many there would be.
    pub fn count(self, what: &str, count: usize, most: usize) -> Result<(), Problem> {
        let over = self.check(what, count > most, &format!("{most} at most"));
        over.map_err(|error| Problem::refused("limit_reached", error.to_string()))
    }
}

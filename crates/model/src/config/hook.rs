//! A hook's settings.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wildmatch::WildMatch;

use super::{ConfigError, http_url};
use crate::{Period, Rate, Secret, Size};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct HookConfig {
    /// Without one, the hook runs only by `ctx.call` or the API.
    pub source: Option<String>,
    /// The event types that it runs on; `*` is a wildcard.
    pub topics: Vec<String>,
    /// The path of its script.
    pub script: Option<String>,
    /// The URL that it sends each event to.
    pub forward: Option<Secret>,
    /// What a forward signs with; by default the source's first secret.
    #[serde(alias = "signing_secret")]
    pub signing_secret: Option<Secret>,
    pub env: BTreeMap<String, String>,
    /// Also in `ctx.env`, but masked wherever shown or recorded.
    pub secrets: BTreeMap<String, Secret>,
    pub enabled: bool,
    pub concurrency: u32,
    /// For one attempt.
    pub timeout: Period,
    pub memory: Size,
    pub ordered: bool,
    #[serde(alias = "safe_to_rerun")]
    pub safe_to_rerun: bool,
    #[serde(alias = "rate_limit_handling")]
    pub rate_limit_handling: bool,
    #[serde(alias = "skip_superseded")]
    pub skip_superseded: bool,
    /// The delays before each retry; by default the 7-day curve.
    pub retry: Option<Vec<Period>>,
    /// Caps starts.
    pub rate: Option<Rate>,
}

impl Default for HookConfig {
    fn default() -> Self {
        Self {
            source: None,
            topics: vec!["*".to_owned()],
            script: None,
            forward: None,
            signing_secret: None,
            env: BTreeMap::new(),
            secrets: BTreeMap::new(),
            enabled: true,
            concurrency: 64,
            timeout: Period::seconds(30),
            memory: Size::megabytes(64),
            ordered: false,
            safe_to_rerun: false,
            rate_limit_handling: true,
            skip_superseded: true,
            retry: None,
            rate: None,
        }
    }
}

impl HookConfig {
    /// Checks the rules that do not depend on the rest of the project.
    pub fn check(&self) -> Result<(), ConfigError> {
        let refuse = |key, message: &str| Err(ConfigError::at(key, message));
        match (&self.script, &self.forward) {
            (Some(_), Some(_)) => {
                return refuse(
                    "forward",
                    "a hook is a script or a forward; remove one of the two",
                );
            }
            (None, None) => {
                return refuse(
                    "script",
                    "a hook needs script = \"hooks/name.ts\" or forward = \"https://…\"",
                );
            }
            (None, Some(url)) => drop(http_url("forward", url.expose())?),
            (Some(_), None) if self.signing_secret.is_some() => {
                return refuse(
                    "signing_secret",
                    "only a forward is signed; remove this key",
                );
            }
            (Some(_), None) => {}
        }
        let signing_secret = self.signing_secret.as_ref();
        if signing_secret.is_some_and(|secret| secret.expose().is_empty()) {
            return refuse(
                "signing_secret",
                "it is empty; set it, or remove the key to sign with the source's secret",
            );
        }
        if self.topics.is_empty() {
            return refuse(
                "topics",
                "an empty list matches no event; remove the key to match all, or set enabled = false",
            );
        }
        if !(1..=10_000).contains(&self.concurrency) {
            return refuse("concurrency", "choose a number from 1 to 10000");
        }
        if !(Duration::from_millis(1)..=Duration::from_secs(3_600)).contains(&self.timeout.0) {
            return refuse(
                "timeout",
                "choose from 1ms to 1h; a script waits longer with ctx.step.sleep",
            );
        }
        if !(Size::megabytes(2)..=Size::megabytes(2_200)).contains(&self.memory) {
            return refuse("memory", "choose from 2MB to 2GB");
        }
        let mut delays = self.retry.iter().flatten();
        if delays.any(|delay| *delay > Period::days(365)) {
            return refuse("retry", "a delay is 365d at most");
        }
        let mut secret_names = self.secrets.keys();
        match secret_names.find(|name| self.env.contains_key(*name)) {
            Some(name) => refuse(
                "secrets",
                &format!("{name} is in env too; keep it in one of the two"),
            ),
            None => Ok(()),
        }
    }

    /// Compiles `topics` into a case-insensitive test of an event's type.
    pub fn topic_matcher(&self) -> impl Fn(&str) -> bool + Send + Sync + use<> {
        let compile = |topic: &String| WildMatch::new_case_insensitive(topic.trim());
        let patterns: Vec<WildMatch> = self.topics.iter().map(compile).collect();
        move |event_type| patterns.iter().any(|pattern| pattern.matches(event_type))
    }

    /// Returns how much of `concurrency` retries and batches may use together, so that live events always have room.
    pub fn background_slots(&self) -> u32 {
        (self.concurrency / 2).max(1)
    }
}

//! What a workspace may do.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Period;
use crate::config::ConfigError;
use crate::named::named_enum;

const SHORTEST_PERIOD: Period = Period::seconds(1);
const LONGEST_PERIOD: Period = Period::days(36_500);
const LARGEST_BATCH: u64 = 1_000_000_000;

named_enum! {
    Preset, "a plan" {
        Default = 0 "default",
        Starter = 1 "starter",
        Trial = 2 "trial",
        Pro = 3 "pro",
        Custom = 4 "custom",
    }
}

/// A preset, and the keys that override it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PlanConfig {
    pub preset: Option<Preset>,
    pub replay: Option<bool>,
    #[serde(alias = "action_limit")]
    pub action_limit: Option<u64>,
    #[serde(alias = "max_batch")]
    pub max_batch: Option<u64>,
    pub retention: Option<Period>,
    #[serde(alias = "replay_window")]
    pub replay_window: Option<Period>,
}

impl PlanConfig {
    pub fn check(&self) -> Result<(), ConfigError> {
        let periods = [
            ("retention", self.retention),
            ("replay_window", self.replay_window),
        ];
        for (key, period) in periods {
            if period.is_some_and(|it| !(SHORTEST_PERIOD..=LONGEST_PERIOD).contains(&it)) {
                let remedy = format!(
                    "give a length of time from {SHORTEST_PERIOD} to {LONGEST_PERIOD}, such as 14d, \
                     or leave it out for the preset's"
                );
                return Err(ConfigError::at(key, remedy));
            }
        }
        let batch_sizes = 1..=LARGEST_BATCH;
        if self.max_batch.is_some_and(|it| !batch_sizes.contains(&it)) {
            let remedy = format!(
                "give a number from 1 to {LARGEST_BATCH}; to forbid replays, set replay = false"
            );
            return Err(ConfigError::at("max_batch", remedy));
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub preset: Preset,
    pub replay: bool,
    /// For a calendar month in UTC; on `trial`, in all.
    pub action_limit: Option<u64>,
    pub max_batch: u64,
    pub retention: Period,
    pub replay_window: Period,
}

impl Plan {
    /// Whether presets alone decide the retention, both in this plan and in `next`, which must name its preset.
    pub fn leaves_retention_to_presets(&self, next: &PlanConfig) -> bool {
        let plain = PlanConfig {
            preset: Some(self.preset),
            ..PlanConfig::default()
        };
        let is_presets = self.retention == Self::from(&plain).retention;
        is_presets && next.preset.is_some() && next.retention.is_none()
    }

    pub fn limit_is_monthly(&self) -> bool {
        self.preset != Preset::Trial
    }

    /// The least time between scheduled reconciliations of one type.
    pub fn fastest_reconciliation(&self) -> Duration {
        Duration::from_secs(match self.preset {
            Preset::Default => 0,
            Preset::Starter => 86_400,
            Preset::Trial | Preset::Pro | Preset::Custom => 3_600,
        })
    }
}

impl From<&PlanConfig> for Plan {
    fn from(config: &PlanConfig) -> Self {
        let preset = config.preset.unwrap_or(Preset::Default);
        let (max_batch, days) = match preset {
            Preset::Default => (1_000_000, 30),
            _ => (5_000, 14),
        };
        let retention = config.retention.unwrap_or(Period::days(days));
        Self {
            preset,
            replay: config.replay.unwrap_or(preset != Preset::Starter),
            action_limit: config
                .action_limit
                .or((preset == Preset::Trial).then_some(1_200)),
            max_batch: config.max_batch.unwrap_or(max_batch),
            retention,
            replay_window: config.replay_window.unwrap_or(retention).min(retention),
        }
    }
}

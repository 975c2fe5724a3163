//! Events, failures and latency over time.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Time;
use crate::named::named_enum;

named_enum! {
    /// How far back from now.
    #[derive(Default)]
    Range, "a range" {
        Hour = 0 "hour",
        #[default]
        Day = 1 "day",
        Week = 2 "week",
        Month = 3 "month",
    }
}

impl Range {
    /// How many intervals it is cut into, and how long each is.
    pub fn intervals(self) -> (u32, Duration) {
        match self {
            Self::Hour => (60, Duration::from_mins(1)),
            Self::Day => (48, Duration::from_mins(30)),
            Self::Week => (56, Duration::from_hours(3)),
            Self::Month => (60, Duration::from_hours(12)),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub range: Range,
    pub total: Interval,
    /// Oldest first. The last is still going on.
    pub intervals: Vec<Interval>,
}

/// The events that were received, and the runs that were created, in a stretch of time.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Interval {
    pub from: Time,
    /// Included, as in a filter.
    pub to: Time,
    /// Those that sources received, polled or recovered, duplicates aside.
    pub events: u64,
    /// The runs whose first attempt has ended, tests aside.
    pub runs: u64,
    /// Those of `runs` whose first attempt failed.
    pub failures: u64,
    /// The median time from receipt to the end of the first attempt, replays aside.
    pub p50_ms: Option<u64>,
    pub p99_ms: Option<u64>,
}

//! Bulk replays and retries.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ActionKind;
use crate::eligibility::Refusal;
use crate::named::named_enum;
use crate::{BatchId, Filter, Mode, Rate, Time};

/// What a batch does. A preview needs none of the last four fields, and a start needs `asOf` and `count`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct BatchRequest {
    pub filter: Filter,
    pub mode: Mode,
    pub skip_completed: bool,
    pub allow_changed: bool,
    /// Skip reasons to override: `already_replayed`, `superseded`, `outcome_unknown`.
    pub include: Vec<Refusal>,
    /// From the preview. Chains that changed since are left out.
    pub as_of: Option<Time>,
    /// From the preview. No more than this many run.
    pub count: Option<u64>,
    /// The most runs to start in a second.
    pub rate: Option<Rate>,
    /// Default true.
    pub pause_on_failures: Option<bool>,
}

impl BatchRequest {
    pub fn pauses_on_failures(&self) -> bool {
        self.pause_on_failures.unwrap_or(true)
    }
}

/// How many runs were left out, by reason.
pub type Skipped = BTreeMap<Refusal, u64>;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub matched: u64,
    /// How many will run.
    pub count: u64,
    #[schema(value_type = BTreeMap<String, u64>)]
    pub skipped: Skipped,
    /// Completed writes that would happen again. `skipCompleted`, or mode `retry`, avoids them.
    pub repeats: Vec<Repeat>,
    pub safe_to_rerun: bool,
    /// The plan's limit on `count`.
    pub max_batch: u64,
    pub as_of: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Repeat {
    pub kind: ActionKind,
    pub target: String,
    pub count: u64,
}

named_enum! {
    BatchState, "a state of a batch" {
        Running = 0 "running",
        Paused = 1 "paused",
        Completed = 2 "completed",
        Cancelled = 3 "cancelled",
        Stopped = 4 "stopped",
    }
}

impl BatchState {
    pub fn is_active(self) -> bool {
        self <= Self::Paused
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Batch {
    pub id: BatchId,
    pub hook: String,
    pub mode: Mode,
    pub state: BatchState,
    /// Why it stopped (`hook_disabled`, `hook_deleted`, `plan_excludes_replay`, `action_limit_reached`)
    /// or paused itself (`runs_failing`).
    pub reason: Option<String>,
    /// The reason in words.
    pub message: Option<String>,
    /// It was cancelled or stopped, and runs that were executing have yet to finish.
    pub finishing: bool,
    /// The preview's count.
    pub total: u64,
    pub tally: Tally,
    /// The tally's `skipped`, by reason.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub skipped: Skipped,
    pub filter: Filter,
    pub skip_completed: bool,
    pub rate: Option<Rate>,
    /// Its summary is no longer to be shown: a person dismissed it, or it ended 7 days ago.
    pub dismissed: bool,
    pub created_at: Time,
    pub ended_at: Option<Time>,
}

/// Always adds up to the batch's `total`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    pub succeeded: u64,
    pub failed: u64,
    pub retrying: u64,
    pub running: u64,
    pub queued: u64,
    pub skipped: u64,
    /// Never sent, because the batch ended first, or cancelled.
    pub dropped: u64,
}

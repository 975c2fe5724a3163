//! Getting out of an outage in one step, and the account of how it went.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{JobState, Skipped, SubscriptionFinding};
use crate::named::named_enum;
use crate::{BatchId, Rate, ReconciliationId, RecoveryId, RunId, RunStatus, Time};

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RecoveryRequest {
    /// Required: when the outage began.
    pub from: Option<Time>,
    /// Required: when it ended. A time to come means now.
    pub to: Option<Time>,
    #[serde(deserialize_with = "name", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub source: Option<String>,
    #[serde(deserialize_with = "name", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub hook: Option<String>,
    #[serde(deserialize_with = "name", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub account: Option<String>,
    /// The most replays and retries to start in a second, for each hook.
    pub rate: Option<Rate>,
    /// Counts what would be done, and does none of it.
    pub dry_run: bool,
}

/// A null or an empty name is what an unset variable gives, and reading it as "all" would widen the recovery.
fn name<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    match Option::<String>::deserialize(from)? {
        Some(name) if !name.trim().is_empty() => Ok(Some(name)),
        _ => Err(D::Error::custom(
            "a source, hook or account is empty; give its name, or leave it out",
        )),
    }
}

named_enum! {
    /// What a recovery does, in order.
    RecoveryStep, "a step of a recovery" {
        Release = 0 "release",
        Reconcile = 1 "reconcile",
        /// Released and recovered events go first, so that the older ones which they supersede are not sent.
        FirstAttempts = 2 "first_attempts",
        /// Replays unprocessed runs, then retries failed and scheduled ones.
        Resend = 3 "resend",
        LastAttempts = 4 "last_attempts",
        Receipt = 5 "receipt",
    }
}

/// In a dry run, `sources` and `hooks` say what would be done, and the receipt how things stand.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    pub id: RecoveryId,
    /// `failed` if it was cancelled or cut short, for one hook or for all. `completed` does not mean that every run succeeded.
    pub state: JobState,
    /// Null once it has ended.
    pub step: Option<RecoveryStep>,
    pub dry_run: bool,
    pub from: Time,
    pub to: Time,
    pub source: Option<String>,
    pub hook: Option<String>,
    pub account: Option<String>,
    pub rate: Option<Rate>,
    pub sources: Vec<SourceRecovery>,
    /// The hooks with unresolved runs in the window.
    pub hooks: Vec<HookRecovery>,
    /// How many runs it is waiting for.
    pub awaited: u64,
    /// Why it failed.
    pub error: Option<String>,
    /// Null until it has ended.
    pub receipt: Option<Receipt>,
    pub created_at: Time,
    pub ended_at: Option<Time>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceRecovery {
    pub source: String,
    /// The window's deliveries that are in the quarantine.
    pub quarantined: u64,
    /// Null if the source cannot be reconciled.
    pub reconciliation_id: Option<ReconciliationId>,
    pub checked: u64,
    pub gaps: u64,
    pub recovered: u64,
    /// What was wrong with its subscriptions. A dry run does not look.
    pub subscriptions: Vec<SubscriptionFinding>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HookRecovery {
    pub hook: String,
    /// Unprocessed runs that were started anew.
    pub replayed: u64,
    /// Failed and scheduled runs that were given another attempt.
    pub retried: u64,
    /// Runs that its batch has yet to send.
    pub queued: u64,
    /// Runs that were left alone, by reason.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub skipped: Skipped,
    pub batches: Vec<BatchId>,
    /// Another batch, which has to end first.
    pub waiting_for: Option<BatchId>,
    pub obstacles: Vec<Obstacle>,
}

/// What kept runs from being sent.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Obstacle {
    /// `runs_failing`, `batch_paused`, `batch_cancelled`, `held_in_line`, `hook_disabled`, `hook_deleted`,
    /// `plan_excludes_replay` or `action_limit_reached`.
    pub code: String,
    pub message: String,
    pub runs: u64,
}

/// How every event of the window stood when the recovery ended.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub total: u64,
    #[serde(flatten)]
    pub events: Outcomes,
    /// The largest causes behind `stillFailing`. They count runs, and an event has one for each hook.
    pub error_groups: Vec<FailingRuns>,
    /// Why there may be events that `total` lacks.
    pub unknown: Vec<Unknown>,
}

/// Always adds up to the receipt's `total`. An event with several hooks counts by the one that fared worst.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outcomes {
    /// Arrived, and succeeded at the first attempt.
    pub succeeded: u64,
    /// Released from the quarantine, and succeeded.
    pub released: u64,
    /// Never arrived, was recovered from the provider, and succeeded.
    pub recovered: u64,
    /// Arrived, and succeeded in a retry or a replay.
    pub retried: u64,
    /// Not sent again, as the hook has succeeded on a newer state of the resource.
    pub superseded: u64,
    /// Failed, unprocessed, or awaiting a retry.
    pub still_failing: u64,
    /// Pending, running or waiting.
    pub under_way: u64,
    pub cancelled: u64,
    pub no_hook: u64,
    /// Arrived after it had been recovered, and so was not run.
    pub late_duplicates: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailingRuns {
    pub hook: String,
    /// The value for the `errorGroup` filter.
    pub id: String,
    pub code: String,
    /// That of `runId`.
    pub message: String,
    pub count: u64,
    /// One of them.
    pub run_id: RunId,
    /// The status of that run.
    pub status: RunStatus,
}

named_enum! {
    UnknownCause, "a reason why events cannot be known" {
        /// The provider's records could not be read. Another recovery may do better.
        AccountError = 0 "account_error",
        StillQuarantined = 1 "still_quarantined",
        QuarantineDropped = 2 "quarantine_dropped",
        SourceNotReconciled = 3 "source_not_reconciled",
        TypeNotReconciled = 4 "type_not_reconciled",
        BeforeFirstSeen = 5 "before_first_seen",
        /// Too old for the provider's records or for the receipts kept, or deleted since.
        OutOfReach = 6 "out_of_reach",
        TooRecent = 7 "too_recent",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Unknown {
    pub code: UnknownCause,
    pub source: String,
    pub account: Option<String>,
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    pub message: String,
}

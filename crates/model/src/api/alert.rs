//! Something that needs a person.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::named::named_enum;
use crate::{AlertId, Time};

named_enum! {
    AlertKind, "a kind of alert" {
        RunsFailing = 0 "runs_failing",
        AttemptSpike = 1 "attempt_spike",
        RetriesExhausted = 2 "retries_exhausted",
        SignatureFailures = 3 "signature_failures",
        SourceSilent = 4 "source_silent",
        SubscriptionMissing = 5 "subscription_missing",
        GapsFound = 6 "gaps_found",
        ReconcileFailed = 7 "reconcile_failed",
        BatchPaused = 8 "batch_paused",
        UnresolvedExpiring = 9 "unresolved_expiring",
        DiskLow = 10 "disk_low",
    }
}

named_enum! {
    AlertState, "a state of an alert" {
        Open = 0 "open",
        Cleared = 1 "cleared",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Alert {
    pub id: AlertId,
    pub kind: AlertKind,
    /// The name of a hook or a source, or `database`.
    pub subject: String,
    pub state: AlertState,
    /// What is wrong, and what to do next.
    pub text: String,
    pub opened_at: Time,
    pub cleared_at: Option<Time>,
    /// Why the last try to tell of it failed.
    pub send_error: Option<String>,
}

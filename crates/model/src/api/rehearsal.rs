//! Running code on events with nothing sent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::run::present;
use super::{Action, Json, Log, Skipped, Step};
use crate::eligibility::Refusal;
use crate::named::named_enum;
use crate::{EventId, Filter, RunError, RunId};

/// Code that is not deployed: the text of the hook's own file, or whole files by path.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "the script's text, or {entry, files}")]
pub enum Draft {
    /// Its imports are the deployed hook's files.
    Text(String),
    Files {
        entry: String,
        files: BTreeMap<String, String>,
    },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RehearsalRequest {
    pub filter: Filter,
    /// By default the deployed code. Giving other code needs the admin role.
    pub code: Option<Draft>,
    /// Default 1,000; 10,000 at most.
    pub limit: Option<usize>,
    /// Sends the reads that the journal cannot answer.
    pub live_reads: bool,
    /// As for a batch.
    pub include: Vec<Refusal>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rehearsal {
    pub matched: u64,
    pub rehearsed: u64,
    /// The matching runs that a batch would skip; they are not rehearsed.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub skipped: Skipped,
    pub outcomes: OutcomeCounts,
    pub actions: ChangeCounts,
    /// Oldest event first.
    pub runs: Vec<RehearsedRun>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OutcomeCounts {
    pub passes: u64,
    pub fails: u64,
    pub unknown: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ChangeCounts {
    pub same: u64,
    pub changed: u64,
    pub new: u64,
    pub dropped: u64,
}

named_enum! {
    RehearsalOutcome, "an outcome" {
        Passes = 0 "passes",
        Fails = 1 "fails",
        /// It threw after it was given a placeholder.
        Unknown = 2 "unknown",
    }
}

named_enum! {
    Change, "a change" {
        /// Completed before with this content, and answered from the journal.
        Same = 0 "same",
        /// A write to the target of a completed one, with other content.
        Changed = 1 "changed",
        /// Not completed before. With `reused`, it is a caught failure that only a full replay tries again.
        New = 2 "new",
        /// A completed write that the code no longer makes.
        Dropped = 3 "dropped",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RehearsedRun {
    /// The run whose journal answered; for a live test, the run that it made.
    pub run_id: Option<RunId>,
    pub event_id: Option<EventId>,
    pub resource_id: Option<String>,
    pub outcome: RehearsalOutcome,
    pub error: Option<RunError>,
    #[schema(value_type = Option<Value>)]
    pub output: Option<Json>,
    pub steps: Vec<Step>,
    pub actions: Vec<RehearsedAction>,
    pub logs: Vec<Log>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RehearsedAction {
    pub change: Change,
    /// For a changed write: a unified diff from what was sent to what would be.
    pub diff: Option<String>,
    /// This same write failed when it was last sent, with this error. The outcome assumes that it now succeeds.
    pub failed_before: Option<String>,
    #[serde(flatten)]
    pub action: Action,
}

/// Tries a hook on `type` and `data`, or on a stored event.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct TestRequest {
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schema(value_type = Option<Value>)]
    pub data: Option<Json>,
    /// The account that `data` belongs to, where the hook's source has several.
    pub account: Option<String>,
    pub event_id: Option<String>,
    /// By default the deployed code. Giving other code needs the admin role.
    pub code: Option<Draft>,
    /// Makes it a real run, of origin `test`, that sends its actions.
    pub live: bool,
    /// Sends reads, and still no write.
    pub live_reads: bool,
}

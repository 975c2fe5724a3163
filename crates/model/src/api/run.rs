//! Runs, and what is asked of one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Json;
use crate::named::named_enum;
use crate::{BatchId, EventId, Origin, RunError, RunId, RunStatus, Time};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: RunId,
    pub hook: String,
    pub event_id: EventId,
    pub event_type: String,
    pub resource_id: Option<String>,
    pub account: Option<String>,
    pub status: RunStatus,
    pub origin: Origin,
    pub attempt: u32,
    pub created_at: Time,
    pub finished_at: Option<Time>,
    /// When a scheduled retry is due, or a sleep ends. Null while a retry is held for its destination to come back.
    pub next_attempt_at: Option<Time>,
    pub replayed_from: Option<RunId>,
    /// The latest run of this one's chain, which may be itself.
    pub latest_run_id: RunId,
    pub parent_run_id: Option<RunId>,
    pub batch_id: Option<BatchId>,
    /// A replay of this run would be accepted now.
    pub replayable: bool,
    pub has_failed_actions: bool,
    /// The actions and forwards that it really sent.
    pub usage: u64,
    pub error: Option<RunError>,
    pub error_group: Option<String>,
    /// This and the four lists are left out of list items.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "present"
    )]
    #[schema(value_type = Option<Value>)]
    pub output: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<Vec<Attempt>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<Step>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actions: Option<Vec<Action>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logs: Option<Vec<Log>>,
}

/// Tells `null` from a missing field.
pub(super) fn present<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(from).map(Some)
}

named_enum! {
    /// How an attempt or a step stands.
    Progress, "a state" {
        Running = 0 "running",
        Waiting = 1 "waiting",
        Succeeded = 2 "succeeded",
        Failed = 3 "failed",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub number: u32,
    pub status: Progress,
    /// The version of the hook whose code ran.
    pub version: i64,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub error: Option<RunError>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// With the steps around it, as in `ship/label`; a second of the same name is `ship#2`.
    pub name: String,
    pub status: Progress,
    pub attempt: u32,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// For a sleep, when it ends.
    pub until: Option<Time>,
    #[schema(value_type = Option<Value>)]
    pub output: Option<Json>,
    pub error: Option<String>,
}

named_enum! {
    ActionKind, "a kind of action" {
        Http = 0 "http",
        Shopify = 1 "shopify",
        Email = 2 "email",
        Call = 3 "call",
        Forward = 4 "forward",
    }
}

named_enum! {
    ActionStatus, "a state of an action" {
        /// Sent, with no result yet.
        Pending = 0 "pending",
        Completed = 1 "completed",
        Failed = 2 "failed",
        Unknown = 3 "unknown",
        /// In a rehearsal: it would be sent, and got a placeholder.
        NotSent = 4 "not_sent",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub kind: ActionKind,
    /// Such as `POST wms.example.com`, `tagsAdd`, or the name of a called hook.
    pub target: String,
    pub write: bool,
    pub status: ActionStatus,
    /// The journal of an earlier run of the chain answered it, so this one did not send it.
    pub reused: bool,
    pub attempt: u32,
    pub step: Option<String>,
    pub started_at: Time,
    pub duration_ms: Option<u64>,
    pub request: ActionRequest,
    pub reply: Option<ActionReply>,
    pub error: Option<String>,
    pub child_run_id: Option<RunId>,
}

/// What an action sent, with secrets masked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActionRequest {
    /// An HTTP method, or `SEND` for an email and `CALL` for a hook.
    pub method: String,
    /// A URL, an email's recipients, or a hook's name.
    pub url: String,
    pub headers: BTreeMap<String, String>,
    /// As text, cut at 64 KiB. A forward's body is the event's, and is not repeated here.
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActionReply {
    pub status: Option<u16>,
    pub headers: BTreeMap<String, String>,
    /// As text, cut at 64 KiB.
    pub body: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    pub at: Time,
    pub attempt: u32,
    pub level: String,
    pub message: String,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ReplayRequest {
    /// Replays a run that is not its chain's latest.
    pub force: bool,
    /// Inherits the chain's completed writes, and does not send them again.
    pub skip_completed: bool,
    /// With `skipCompleted`, sends a write whose content has changed.
    pub allow_changed: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RetryRequest {
    /// Sends a write whose content has changed since it completed.
    pub allow_changed: bool,
}

/// Starts a run on `type` and `data`, or on a stored event that the hook never ran.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RunRequest {
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schema(value_type = Option<Value>)]
    pub data: Option<Json>,
    /// The account that `data` belongs to, where the hook's source has several.
    pub account: Option<String>,
    pub event_id: Option<String>,
}

/// Unresolved runs with one cause.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ErrorGroup {
    /// The value for the `errorGroup` filter.
    pub id: String,
    pub code: String,
    /// The latest run's message.
    pub message: String,
    /// The message with its ids and numbers left out.
    pub pattern: String,
    pub count: u64,
    pub first_at: Time,
    pub last_at: Time,
    pub latest_run_id: RunId,
}

impl ErrorGroup {
    /// A list has only this many, the largest.
    pub const MOST: usize = 1_000;
}

/// An error group, in a list that may span hooks.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct HookErrorGroup {
    pub hook: String,
    #[serde(flatten)]
    pub group: ErrorGroup,
}

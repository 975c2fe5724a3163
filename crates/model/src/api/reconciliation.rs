//! Comparing a provider's records with the events received.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::named::named_enum;
use crate::{ReconciliationId, Time};

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ReconcileRequest {
    /// By default, where each account and type has been reconciled through.
    pub from: Option<Time>,
    /// By default now, less the source's `settle`.
    pub to: Option<Time>,
    /// By default those of the schedule.
    pub types: Vec<String>,
    /// By default every active one.
    pub account: Option<String>,
    /// Counts the gaps, and recovers none.
    pub dry_run: bool,
    /// Allows a window that begins before an account was first seen.
    pub backfill: bool,
    /// The ids of the resources, or the provider's ids of the events, that the app already has.
    #[serde(deserialize_with = "numbers_or_strings")]
    pub known_ids: Vec<String>,
}

fn numbers_or_strings<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "an id is a string or a whole number")]
    enum Id {
        Number(u64),
        Text(String),
    }
    let ids = Vec::deserialize(input)?.into_iter().map(|id| match id {
        Id::Number(number) => number.to_string(),
        // Shopify's webhooks name `gid://shopify/Order/1` by its number.
        Id::Text(text) => match text.rsplit_once('/') {
            Some((_, number)) if text.starts_with("gid://") => number.to_owned(),
            _ => text,
        },
    });
    Ok(ids.collect())
}

named_enum! {
    /// How a reconciliation or a recovery stands.
    JobState, "a state" {
        Running = 0 "running",
        Completed = 1 "completed",
        Failed = 2 "failed",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reconciliation {
    pub id: ReconciliationId,
    pub source: String,
    pub state: JobState,
    pub scheduled: bool,
    pub dry_run: bool,
    pub from: Option<Time>,
    pub to: Time,
    /// How many of the provider's records were compared.
    pub checked: u64,
    pub gaps: u64,
    pub recovered: u64,
    pub duration_ms: u64,
    /// What could not be read whole, or recovered, and why.
    pub errors: Vec<AccountError>,
    /// What was wrong with how the accounts send their webhooks.
    pub subscriptions: Vec<SubscriptionFinding>,
    pub created_at: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SubscriptionFinding {
    pub account: String,
    /// A topic, or an endpoint.
    pub subject: String,
    pub message: String,
    pub repaired: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccountError {
    pub account: String,
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    pub code: String,
    pub message: String,
}

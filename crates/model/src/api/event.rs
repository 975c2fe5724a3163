//! Events.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{EventId, Origin, ReconciliationId, Time};

/// The answer to a sender.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct Received {
    pub id: EventId,
    /// The delivery came before; `id` is the first one's.
    pub duplicate: bool,
}

/// The event that a sample became.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Sampled {
    pub id: EventId,
    /// The delivery came before; `id` is the first one's.
    pub duplicate: bool,
    /// The body's own, where the provider reads it from there.
    #[serde(rename = "type")]
    pub event_type: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub id: EventId,
    /// Null for an event made by the API or by `ctx.call` for a hook with no source.
    pub source: Option<String>,
    #[serde(rename = "type")]
    pub event_type: String,
    pub origin: Origin,
    pub provider_id: Option<String>,
    pub resource_id: Option<String>,
    pub account: Option<String>,
    pub occurred_at: Option<Time>,
    pub received_at: Time,
    /// Of the body, in bytes.
    pub size: u64,
    pub erased: bool,
    /// Its payload has outlived the plan's retention, and is gone.
    pub expired: bool,
    /// The reconciliation that recovered it.
    pub reconciliation_id: Option<ReconciliationId>,
    /// It came after this recovered event had run in its place, so it did not run.
    pub duplicate_of: Option<EventId>,
    /// Left out of lists. The values of a repeated header are joined with commas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<BTreeMap<String, String>>,
}

/// Which events to list.
#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventFilter {
    pub source: Option<String>,
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    pub account: Option<String>,
    pub resource_id: Option<String>,
    /// The earliest time of receipt.
    pub from: Option<Time>,
    /// The latest time of receipt.
    pub to: Option<Time>,
}

/// Asks for an event's headers, signed afresh.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SignRequest {
    /// By default the source's first.
    pub secret: Option<crate::Secret>,
}

/// The headers to send an event's body with.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Signed {
    pub headers: Vec<(String, String)>,
}

/// Joins repeated headers as HTTP allows.
pub fn header_map(headers: &[(String, String)]) -> BTreeMap<String, String> {
    let mut map = BTreeMap::<String, String>::new();
    for (name, value) in headers {
        let value = crate::header::readable(value.clone());
        map.entry(name.clone())
            .and_modify(|all| *all = format!("{all}, {value}"))
            .or_insert(value);
    }
    map
}

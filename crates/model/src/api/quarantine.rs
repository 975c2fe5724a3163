//! Deliveries that were refused, and kept in case they are genuine.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{QuarantineId, Time};

/// A page of a source's quarantine, with the totals of all of it.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Quarantine {
    pub items: Vec<Quarantined>,
    pub next_cursor: Option<String>,
    #[serde(flatten)]
    pub totals: QuarantineTotals,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct QuarantineTotals {
    /// How many deliveries it holds.
    pub count: u64,
    /// The room that they take.
    pub bytes: u64,
    /// The part of `bytes` that deliveries with no signature take.
    pub unsigned_bytes: u64,
    /// How many were refused and not kept, because it was full or they came too fast.
    pub dropped: u64,
    pub last_dropped_at: Option<Time>,
    /// How many were let go because of their age.
    pub expired: u64,
    /// How many have since verified, and become events.
    pub released: u64,
}

/// Nothing here has been verified: the type and ids are what the sender claims.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Quarantined {
    pub id: QuarantineId,
    pub received_at: Time,
    pub last_received_at: Time,
    /// How often this very delivery came.
    pub times: u64,
    /// Such as `signature_mismatch`.
    pub code: String,
    /// Why it was refused, in words.
    pub reason: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub provider_id: Option<String>,
    pub account: Option<String>,
    pub resource_id: Option<String>,
    /// Of the body, in bytes.
    pub size: u64,
}

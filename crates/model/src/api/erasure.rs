//! Erasing an event, a resource or an account.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::ErasureId;

/// Give `eventId` alone, or `source` with `account`, `resourceId` or both.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ErasureRequest {
    /// Rehook's id, or the provider's.
    #[serde(deserialize_with = "name", skip_serializing_if = "Option::is_none")]
    pub event_id: Option<String>,
    #[serde(deserialize_with = "name", skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(deserialize_with = "name", skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// A plain id is that of any kind of resource, and `gid://shopify/Order/1` only an order's.
    #[serde(deserialize_with = "name", skip_serializing_if = "Option::is_none")]
    pub resource_id: Option<String>,
    /// Counts what would be erased, and erases nothing.
    pub dry_run: bool,
}

/// A null or an empty value is what an unset variable gives, and leaving it out would widen the erasure.
fn name<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(from)? {
        Value::String(text) if !text.trim().is_empty() => Ok(Some(text.trim().to_owned())),
        Value::Number(number) if number.is_u64() => Ok(Some(number.to_string())),
        _ => Err(D::Error::custom(
            "an eventId, source, account or resourceId is empty or is not text; give its value, or leave it out",
        )),
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Erasure {
    /// Null for a dry run.
    pub id: Option<ErasureId>,
    pub dry_run: bool,
    #[serde(flatten)]
    pub erased: Erased,
}

/// What had been erased before is not counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Erased {
    /// Including those that calls made.
    pub events: u64,
    pub runs: u64,
    /// Those of the runs that had not finished.
    pub cancelled: u64,
    pub quarantined: u64,
}

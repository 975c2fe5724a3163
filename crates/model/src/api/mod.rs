//! The bodies of the HTTP API, shared by the server and the command line.

mod access;
mod alert;
mod batch;
mod catalog;
mod erasure;
mod event;
mod quarantine;
mod reconciliation;
mod recovery;
mod rehearsal;
mod run;
mod search;
mod stats;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

pub use self::access::*;
pub use self::alert::*;
pub use self::batch::*;
pub use self::catalog::*;
pub use self::erasure::*;
pub use self::event::*;
pub use self::quarantine::*;
pub use self::reconciliation::*;
pub use self::recovery::*;
pub use self::rehearsal::*;
pub use self::run::*;
pub use self::search::*;
pub use self::stats::*;
use crate::{AuditId, Time};

/// JSON that is passed on as written, so that large integers keep their digits.
pub type Json = Box<RawValue>;

/// Part of a list, newest first.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page; null on the last.
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    pub fn whole(items: Vec<T>) -> Self {
        Self {
            items,
            next_cursor: None,
        }
    }

    /// Makes a page from up to `limit + 1` items; the extra one only shows that more follow.
    pub fn cut<C: ToString>(mut items: Vec<T>, limit: usize, cursor: impl Fn(&T) -> C) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        let last = items.last().filter(|_| has_more);
        let next_cursor = last.map(|last| cursor(last).to_string());
        Self { items, next_cursor }
    }
}

/// Which page of a list is wanted.
#[derive(Debug, Clone, Copy)]
pub struct Paging<Id> {
    pub limit: usize,
    /// Only items with lower ids.
    pub before: Option<Id>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct Count {
    pub count: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    pub id: AuditId,
    pub at: Time,
    /// The name of the token that was used.
    pub actor: String,
    /// Such as `replay`, `retry`, `batch.start` or `deploy`.
    pub action: String,
    /// The id or name of what was acted on.
    pub target: String,
    #[schema(value_type = Object)]
    pub details: serde_json::Value,
}

/// The answer of `/healthz`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Health {
    /// Always `rehook`.
    pub service: String,
    pub version: String,
    /// Random for each start, so that a client can tell this server from whatever else holds its port.
    pub instance: String,
}

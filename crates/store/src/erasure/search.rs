//! Going through a source's events, quarantine and stubs, a page at a time.

use rehook_model::{EventId, QuarantineId, SourceId, Time};

use crate::runs::Conditions;
use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx};

/// An event or a quarantined delivery, without its payload.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub id: i64,
    pub event_type: String,
    pub provider_id: Option<String>,
    pub account: Option<String>,
    pub resource_id: Option<String>,
    pub size: usize,
    pub occurred_at: Option<Time>,
    /// For an event that was released from the quarantine.
    pub arrived_at: Option<Time>,
    /// Another erasure is waiting for its hooks.
    pub is_awaited: bool,
}

from_row!(Candidate: id, event_type, provider_id, account, resource_id, size, occurred_at, arrived_at, is_awaited);

pub fn newest_event(tx: &mut Tx<'_>) -> Result<i64> {
    let newest = sql!("SELECT COALESCE(MAX(id), 0) FROM events");
    tx.value(newest, &[])
}

/// Returns the id that lies `rows` events past `after`. No index leads to an account's events, so each read takes a
/// range of ids.
pub fn event_ahead(tx: &mut Tx<'_>, after: i64, rows: usize) -> Result<Option<i64>> {
    let ahead = sql!("SELECT id FROM events WHERE id > ?1 ORDER BY id LIMIT 1 OFFSET ?2");
    tx.row(ahead, &params![after, rows])
}

/// Returns the events with an id past `after` and up to `until`, oldest first, without those that calls made.
pub fn events(
    tx: &mut Tx<'_>,
    source: SourceId,
    account: Option<&String>,
    resource_id: Option<&String>,
    (after, until): (i64, i64),
    limit: usize,
) -> Result<Vec<Candidate>> {
    let mut all = Conditions::default();
    all.compare("e.source_id =", Some(source));
    all.compare("e.account =", account);
    all.compare("e.resource_id =", resource_id);
    all.compare("e.id >", Some(after));
    all.compare("e.id <=", Some(until));
    let sql = format!(
        "SELECT e.id, e.type, e.provider_id, e.account, e.resource_id, e.size, e.occurred_at, e.arrived_at,
                EXISTS (SELECT 1 FROM jobs WHERE awaited_event_id = e.id)
         FROM events e WHERE {all} AND e.parent_event_id IS NULL ORDER BY e.id LIMIT {limit}"
    );
    tx.rows(&sql, &all.params)
}

/// Returns the next quarantined deliveries, oldest first.
pub fn quarantined(
    tx: &mut Tx<'_>,
    source: SourceId,
    after: QuarantineId,
    limit: usize,
) -> Result<Vec<Candidate>> {
    let next = sql!(
        "SELECT id, type, provider_id, account, resource_id, size, NULL, NULL, 0 FROM quarantine
         WHERE source_id = ?1 AND id > ?2 ORDER BY id LIMIT ?3"
    );
    tx.rows(next, &params![source, after, limit])
}

/// Returns the next stubs, oldest first, each with its packed delivery.
pub fn stubs(
    tx: &mut Tx<'_>,
    source: SourceId,
    after: EventId,
    limit: usize,
) -> Result<Vec<(EventId, Vec<u8>)>> {
    let next = sql!(
        "SELECT event_id, payload FROM stubs WHERE source_id = ?1 AND event_id > ?2 ORDER BY event_id LIMIT ?3"
    );
    tx.rows(next, &params![source, after, limit])
}

//! What has been received, by account, type, resource and version. The rows of `events` are the record.

use std::collections::HashSet;

use rehook_model::{EventId, SourceId, Time};

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

/// Waits for the source's deliveries that are being stored, and holds off others until the transaction ends.
/// So a recovered event and its real delivery are never stored unaware of each other.
pub fn lock(tx: &mut Tx<'_>, source: SourceId) -> Result<()> {
    let lock = sql!("SELECT CAST(?1 AS BIGINT) /*pg , CAST(pg_advisory_xact_lock(?1) AS TEXT) */");
    tx.write(lock, &params![source])
}

pub struct Fact<'a> {
    pub event_type: &'a str,
    pub resource_id: &'a str,
    /// For an update: only this version or a later one will do.
    pub version_at: Option<Time>,
}

/// Returns the keys of those facts that a delivery, real or recovered, has recorded.
pub fn recorded<'a>(
    tx: &mut Tx<'_>,
    source: SourceId,
    account: &'a str,
    facts: impl IntoIterator<Item = (usize, Fact<'a>)>,
) -> Result<HashSet<usize>> {
    let one = sql!(
        "SELECT CAST(?1 AS BIGINT) FROM events
         WHERE resource_id = ?2 AND source_id = ?3 AND account = ?4 AND type = ?5 AND origin IN ({WEBHOOK}, {RECONCILED})
           AND COALESCE(version_at, 0) >= ?6
         LIMIT 1"
    );
    let rows = facts.into_iter().map(|(key, it)| {
        let version = it.version_at.unwrap_or_default();
        params![key, it.resource_id, source, account, it.event_type, version]
    });
    tx.rows_each(one, rows)
}

/// A real delivery that is about to be stored.
pub struct Arrival<'a> {
    pub event: EventId,
    pub source: SourceId,
    pub event_type: &'a str,
    pub resource: i64,
    /// For an update, which only a newer recovered one stands in for.
    pub version_at: Option<Time>,
    /// Only an event that was recovered since then stands in for it.
    pub recovered_since: Time,
}

/// Pairs each arrival that has been recovered already with its recovered event.
pub fn recovered_before<'a>(
    tx: &mut Tx<'_>,
    arrivals: impl IntoIterator<Item = Arrival<'a>>,
) -> Result<Vec<(EventId, EventId)>> {
    let one = sql!(
        "SELECT CAST(?1 AS BIGINT), id FROM events
         WHERE resource = ?2 AND reconciliation_id IS NOT NULL AND source_id = ?3 AND type = ?4
           AND COALESCE(version_at, 0) > ?5 AND id + 0 >= ?6
         LIMIT 1"
    );
    let rows = arrivals.into_iter().map(|it| {
        let version = it.version_at.map_or(-1, Time::ms);
        let first = EventId::first_at(it.recovered_since);
        let event_type = it.event_type;
        params![it.event, it.resource, it.source, event_type, version, first]
    });
    tx.rows_each(one, rows)
}

/// Marks the duplicates that [`recovered_before`] found.
pub fn link(tx: &mut Tx<'_>, pairs: &[(EventId, EventId)]) -> Result<()> {
    let link = sql!("UPDATE events SET duplicate_of = ?2 WHERE id = ?1");
    tx.write_each(link, pairs.iter().map(|it| params![it.0, it.1]))
}

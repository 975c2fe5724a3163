//! Deliveries whose body has yet to be fetched from their provider.

use rehook_model::{EventId, SourceId, Time};

use crate::packing::Payload;
use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

#[derive(Debug, Clone)]
pub struct StubRow {
    pub event: EventId,
    pub source: SourceId,
    pub url: String,
    pub expires_at: Time,
    pub due_at: Time,
    pub packed: Vec<u8>,
}

impl StubRow {
    pub fn new(
        event: EventId,
        source: SourceId,
        url: String,
        expires_at: Time,
        due_at: Time,
        payload: &Payload,
    ) -> Self {
        Self {
            event,
            source,
            url,
            expires_at,
            due_at,
            packed: payload.packed().into_owned(),
        }
    }
}

pub fn insert(tx: &mut Tx<'_>, stub: &StubRow) -> Result<()> {
    tx.execute(
        sql!("INSERT INTO stubs (event_id, source_id, url, expires_at, due_at, payload) VALUES (?1, ?2, ?3, ?4, ?5, ?6)"),
        &params![stub.event, stub.source, &stub.url, stub.expires_at, stub.due_at, &stub.packed],
    )
    .map(drop)
}

pub fn due(tx: &mut Tx<'_>, now: Time, limit: usize) -> Result<Vec<StubRow>> {
    tx.all(
        sql!("SELECT event_id, source_id, url, expires_at, due_at, payload FROM stubs WHERE due_at <= ?1 ORDER BY expires_at LIMIT ?2"),
        &params![now, limit],
        |row| Ok(StubRow { event: row.get()?, source: row.get()?, url: row.get()?, expires_at: row.get()?, due_at: row.get()?, packed: row.get()? }),
    )
}

/// Gives whether it was still due at the time that `stub` says, which makes this a claim too.
pub fn postpone(tx: &mut Tx<'_>, stub: &StubRow, until: Time) -> Result<bool> {
    let postpone = sql!("UPDATE stubs SET due_at = ?3 WHERE event_id = ?1 AND due_at = ?2");
    Ok(tx.execute(postpone, &params![stub.event, stub.due_at, until])? > 0)
}

/// Gives whether it was still there.
pub fn remove(tx: &mut Tx<'_>, event: EventId) -> Result<bool> {
    Ok(tx.execute(
        sql!("DELETE FROM stubs WHERE event_id = ?1"),
        &params![event],
    )? > 0)
}

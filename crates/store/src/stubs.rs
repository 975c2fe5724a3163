//! Deliveries whose body has yet to be fetched from their provider. Each has a job that fetches it.

use rehook_model::{EventId, SourceId, Time};

use crate::packing::Payload;
use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx};

#[derive(Debug, Clone)]
pub struct StubRow {
    pub source: SourceId,
    pub url: String,
    pub expires_at: Time,
    pub packed: Vec<u8>,
}

from_row!(StubRow: source, url, expires_at, packed);

pub fn insert(
    tx: &mut Tx<'_>,
    event: EventId,
    source: SourceId,
    url: &str,
    expires_at: Time,
    payload: &Payload,
) -> Result<()> {
    let insert = sql!(
        "INSERT INTO stubs (event_id, source_id, url, expires_at, payload) VALUES (?1, ?2, ?3, ?4, ?5)"
    );
    let packed = payload.packed();
    tx.write(insert, &params![event, source, url, expires_at, &*packed])
}

pub fn get(tx: &mut Tx<'_>, event: EventId) -> Result<Option<StubRow>> {
    let one = sql!("SELECT source_id, url, expires_at, payload FROM stubs WHERE event_id = ?1");
    tx.row(one, &params![event])
}

/// Removes the stub, and returns whether it was still there.
pub fn remove(tx: &mut Tx<'_>, event: EventId) -> Result<bool> {
    let remove = sql!("DELETE FROM stubs WHERE event_id = ?1");
    Ok(tx.execute(remove, &params![event])? > 0)
}

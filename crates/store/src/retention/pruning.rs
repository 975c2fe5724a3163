//! Pruning deduplication keys, and the reports of work that ended long ago.

use rehook_model::{EventId, Time};

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx, meta};

/// A deduplication key's delivery id and scope.
pub type StoredKey = (String, i64);

/// The name of a row of `meta`. It is stored, so it never changes.
const KEYS_PRUNED_AT: &str = "receipts_pruned_at";

pub fn keys_pruned_at(tx: &mut Tx<'_>) -> Result<Option<Time>> {
    Ok(meta::get(tx, KEYS_PRUNED_AT)?.map(Time::from_ms))
}

pub fn note_keys_pruned(tx: &mut Tx<'_>, at: Time) -> Result<()> {
    meta::set(tx, KEYS_PRUNED_AT, at.ms())
}

/// Returns the next `limit` deduplication keys in key order, each with whether it is from before `time` and its event
/// has gone.
pub fn keys_after(
    tx: &mut Tx<'_>,
    after: &StoredKey,
    time: Time,
    limit: usize,
) -> Result<Vec<(StoredKey, bool)>> {
    let next = sql!(
        "SELECT delivery_id, scope,
                CASE WHEN event_id < ?3 THEN (SELECT id FROM events WHERE id = r.event_id) IS NULL ELSE FALSE END
         FROM dedup_keys r WHERE (delivery_id, scope) > (?1, ?2) ORDER BY delivery_id, scope LIMIT ?4"
    );
    tx.rows(
        next,
        &params![&after.0, after.1, EventId::first_at(time), limit],
    )
}

pub fn remove_keys(tx: &mut Tx<'_>, keys: &[StoredKey]) -> Result<()> {
    let remove = sql!("DELETE FROM dedup_keys WHERE delivery_id = ?1 AND scope = ?2");
    tx.write_each(remove, keys.iter().map(|key| params![&key.0, key.1]))
}

/// A table whose rows are of no more use some time after they have ended.
#[derive(Debug, Clone, Copy)]
pub struct Reports {
    find: &'static str,
    remove: &'static str,
}

pub fn reports() -> [Reports; 3] {
    let reconciliations = Reports {
        find: sql!(
            "SELECT id FROM reconciliations WHERE id < ?1 AND running = 0 ORDER BY id LIMIT ?2"
        ),
        remove: sql!("DELETE FROM reconciliations WHERE id = ?1"),
    };
    let recoveries = Reports {
        find: sql!("SELECT id FROM recoveries WHERE id < ?1 AND active = 0 ORDER BY id LIMIT ?2"),
        remove: sql!("DELETE FROM recoveries WHERE id = ?1"),
    };
    let alerts = Reports {
        find: sql!("SELECT id FROM alerts WHERE id < ?1 AND settled = 1 ORDER BY id LIMIT ?2"),
        remove: sql!("DELETE FROM alerts WHERE id = ?1"),
    };
    [reconciliations, recoveries, alerts]
}

impl Reports {
    /// Returns the ids of up to `limit` reports that began before `time`, and have ended.
    pub fn before(self, tx: &mut Tx<'_>, time: Time, limit: usize) -> Result<Vec<i64>> {
        // Every kind of id holds its time in the same way.
        tx.rows(self.find, &params![EventId::first_at(time), limit])
    }

    pub fn remove(self, tx: &mut Tx<'_>, ids: &[i64]) -> Result<()> {
        tx.write_each(self.remove, ids.iter().map(|id| params![*id]))
    }
}

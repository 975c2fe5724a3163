//! Refused deliveries. Whatever changes them takes the source's [`lock`] first, and saves its totals.

use rehook_model::api::{Paging, QuarantineTotals, Quarantined};
use rehook_model::stored::to_json;
use rehook_model::{QuarantineId, SourceId, Time};

use crate::packing::Payload;
use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx};

pub fn totals(tx: &mut Tx<'_>, source: SourceId) -> Result<QuarantineTotals> {
    let one = sql!("SELECT totals FROM quarantine_totals WHERE source_id = ?1");
    tx.value(one, &params![source])
}

/// Returns the sources that have quarantined deliveries.
pub fn sources_in_use(tx: &mut Tx<'_>) -> Result<Vec<SourceId>> {
    let all = sql!(
        "SELECT t.source_id FROM quarantine_totals t WHERE EXISTS (SELECT 1 FROM quarantine WHERE source_id = t.source_id)"
    );
    tx.rows(all, &[])
}

pub fn lock(tx: &mut Tx<'_>, source: SourceId) -> Result<QuarantineTotals> {
    let empty = to_json(&QuarantineTotals::default())?;
    let lock = sql!(
        "INSERT INTO quarantine_totals (source_id, totals) VALUES (?1, ?2)
         ON CONFLICT (source_id) DO UPDATE SET totals = quarantine_totals.totals RETURNING totals"
    );
    tx.value(lock, &params![source, &empty])
}

pub fn save_totals(tx: &mut Tx<'_>, source: SourceId, totals: &QuarantineTotals) -> Result<()> {
    let save = sql!("UPDATE quarantine_totals SET totals = ?2 WHERE source_id = ?1");
    tx.write(save, &params![source, &to_json(totals)?])
}

/// A delivery on its way in.
pub struct Refused {
    pub view: Quarantined,
    pub source: SourceId,
    pub fingerprint: i64,
    pub source_version: i64,
    /// The bytes that it counts for.
    pub cost: u64,
    pub is_unsigned: bool,
    pub sealed_headers: Vec<u8>,
    pub body: Payload,
}

/// Counts one more arrival, if the delivery is there already, and returns whether it was.
pub fn count_again(tx: &mut Tx<'_>, refused: &Refused) -> Result<bool> {
    let again = sql!(
        "UPDATE quarantine SET times = times + 1, last_at = ?3 WHERE source_id = ?1 AND fingerprint = ?2"
    );
    let at = refused.view.received_at;
    Ok(tx.execute(again, &params![refused.source, refused.fingerprint, at])? > 0)
}

pub fn insert(tx: &mut Tx<'_>, refused: &Refused) -> Result<()> {
    let view = &refused.view;
    let body = refused.body.packed();
    tx.write(
        sql!(
            "INSERT INTO quarantine (id, source_id, fingerprint, source_version, cost, unsigned, last_at, code, reason, type,
                                     provider_id, account, resource_id, size, headers, body, times)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, 1)"
        ),
        &params![
            view.id, refused.source, refused.fingerprint, refused.source_version, refused.cost, refused.is_unsigned,
            view.received_at, &view.code, &view.reason, &view.event_type, &view.provider_id, &view.account,
            &view.resource_id, view.size, &refused.sealed_headers, &*body,
        ],
    )
}

/// Lists deliveries newest first, with one more than the limit if there is one.
pub fn list(
    tx: &mut Tx<'_>,
    source: SourceId,
    page: Paging<QuarantineId>,
) -> Result<Vec<Quarantined>> {
    let select = sql!(
        "SELECT id, last_at, times, code, reason, type, provider_id, account, resource_id, size FROM quarantine
         WHERE source_id = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3"
    );
    let before = page.before.unwrap_or(QuarantineId(i64::MAX));
    tx.all(select, &params![source, before, page.limit + 1], |row| {
        let id: QuarantineId = row.get()?;
        Ok(Quarantined {
            id,
            received_at: id.created_at(),
            last_received_at: row.get()?,
            times: row.get()?,
            code: row.get()?,
            reason: row.get()?,
            event_type: row.get()?,
            provider_id: row.get()?,
            account: row.get()?,
            resource_id: row.get()?,
            size: row.get()?,
        })
    })
}

/// Returns the oldest deliveries that `version` of the source has not judged, each with its body's size.
pub fn unjudged(
    tx: &mut Tx<'_>,
    source: SourceId,
    version: i64,
    limit: usize,
) -> Result<Vec<(QuarantineId, usize)>> {
    let next = sql!(
        "SELECT id, size FROM quarantine WHERE source_id = ?1 AND source_version < ?2 ORDER BY source_version, id LIMIT ?3"
    );
    tx.rows(next, &params![source, version, limit])
}

pub struct Kept {
    pub id: QuarantineId,
    pub sealed_headers: Vec<u8>,
    pub packed_body: Vec<u8>,
}

from_row!(Kept: id, sealed_headers, packed_body);

/// Loads the deliveries, oldest first.
pub fn load(tx: &mut Tx<'_>, ids: impl IntoIterator<Item = QuarantineId>) -> Result<Vec<Kept>> {
    let one = sql!("SELECT id, headers, body FROM quarantine WHERE id = ?1");
    let mut kept: Vec<Kept> = tx.rows_each(one, ids.into_iter().map(|id| params![id]))?;
    kept.sort_unstable_by_key(|it| it.id);
    Ok(kept)
}

/// Notes why `version` of the source refuses each of these.
pub fn refuse_again(
    tx: &mut Tx<'_>,
    version: i64,
    verdicts: &[(QuarantineId, &str, String)],
) -> Result<()> {
    let update =
        sql!("UPDATE quarantine SET source_version = ?2, code = ?3, reason = ?4 WHERE id = ?1");
    let rows = verdicts
        .iter()
        .map(|(id, code, reason)| params![*id, version, *code, reason]);
    tx.write_each(update, rows)
}

pub fn older_than(
    tx: &mut Tx<'_>,
    source: SourceId,
    time: Time,
    limit: usize,
) -> Result<Vec<QuarantineId>> {
    let old =
        sql!("SELECT id FROM quarantine WHERE source_id = ?1 AND id < ?2 ORDER BY id LIMIT ?3");
    tx.rows(old, &params![source, QuarantineId::first_at(time), limit])
}

/// Removes those of `ids` that are still there, takes them off `totals`, and returns them.
pub fn remove(
    tx: &mut Tx<'_>,
    ids: &[QuarantineId],
    totals: &mut QuarantineTotals,
) -> Result<Vec<QuarantineId>> {
    let rows = || ids.iter().map(|id| params![*id]);
    let select = sql!("SELECT id, cost, unsigned FROM quarantine WHERE id = ?1");
    let found: Vec<(QuarantineId, u64, bool)> = tx.rows_each(select, rows())?;
    tx.write_each(sql!("DELETE FROM quarantine WHERE id = ?1"), rows())?;
    for (_, cost, is_unsigned) in &found {
        totals.count -= 1;
        totals.bytes -= cost;
        totals.unsigned_bytes -= if *is_unsigned { *cost } else { 0 };
    }
    Ok(found.into_iter().map(|(id, ..)| id).collect())
}

//! The stored journal.

use std::collections::HashMap;

use rehook_model::RunId;
use rehook_model::journal::Record;

use crate::packing::{pack, unpack};
use crate::queue::Lease;
use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

/// Some records of one run.
#[derive(Debug, Clone)]
pub struct Part {
    pub lease: Lease,
    /// How many parts came before it under this lease.
    number: u32,
    records: Vec<u8>,
}

impl Part {
    pub fn new(lease: Lease, number: u32, records: &[Record]) -> Result<Self> {
        Ok(Self {
            lease,
            number,
            records: pack(records)?,
        })
    }
}

fn place(lease: Lease, number: u32) -> i64 {
    lease.epoch << 20 | i64::from(number)
}

/// Stores parts whose leases the caller has checked, each with the count that [`sent_under`] is to return for its
/// lease. Storing a part again changes nothing.
pub fn append<'a>(tx: &mut Tx<'_>, parts: impl IntoIterator<Item = (&'a Part, u64)>) -> Result<()> {
    let one = sql!(
        "INSERT INTO journal (run_id, place, sent, records) VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING"
    );
    let rows = parts.into_iter().map(|(part, sent)| {
        let place = place(part.lease, part.number);
        params![part.lease.run, place, sent, &part.records]
    });
    tx.write_each(one, rows)
}

/// Returns how many actions each run's attempt had cleared for sending, where its lease has stored no result.
pub fn sent_under(tx: &mut Tx<'_>, leases: &[Lease]) -> Result<Vec<(RunId, u64)>> {
    let last = sql!(
        "SELECT run_id, sent FROM journal WHERE run_id = ?1 AND place >= ?2 ORDER BY place DESC LIMIT 1"
    );
    let rows = leases.iter().map(|it| params![it.run, place(*it, 0)]);
    tx.rows_each(last, rows)
}

/// A run's packed records, in order.
#[derive(Debug, Clone, Default)]
pub struct Packed(Vec<Vec<u8>>);

impl Packed {
    pub fn size(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    pub fn unpack(self) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for part in self.0 {
            records.extend(unpack::<Vec<Record>>(part)?);
        }
        Ok(records)
    }
}

/// Returns the journal of each run: its own records, after those of its chain's earlier runs if it is paired with
/// `true`.
pub fn load(
    tx: &mut Tx<'_>,
    runs: impl IntoIterator<Item = (RunId, bool)>,
) -> Result<HashMap<RunId, Packed>> {
    let select = sql!(
        "SELECT r.id, j.run_id, j.place, j.records
         FROM runs r CROSS JOIN runs earlier CROSS JOIN journal j
         WHERE r.id = ?1 AND earlier.event_id = r.event_id AND j.run_id = earlier.id
           AND (?2 = 1 OR j.place >= 0)
           AND (earlier.id = r.id
                OR (?2 = 1 AND earlier.id < r.id AND COALESCE(earlier.chain_id, earlier.id) = r.chain_id))"
    );
    let rows = runs.into_iter().map(|(run, whole)| params![run, whole]);
    let mut rows: Vec<(RunId, RunId, i64, Vec<u8>)> = tx.rows_each(select, rows)?;
    rows.sort_unstable_by_key(|(_, run, place, _)| (*run, *place));
    let mut journals = HashMap::<RunId, Packed>::new();
    for (run, _, _, records) in rows {
        journals.entry(run).or_default().0.push(records);
    }
    Ok(journals)
}

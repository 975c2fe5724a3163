//! Hashes of what has been erased, each with the time up to which it was.

use rehook_model::{SourceId, Time};

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

/// Records that `subjects` are erased up to `through`. They must be sorted, and hold none twice.
pub fn raise(tx: &mut Tx<'_>, source: SourceId, subjects: &[i64], through: Time) -> Result<()> {
    let insert = sql!(
        "INSERT INTO tombstones (source_id, subject, through) VALUES (?1, ?2, ?3)
         ON CONFLICT (source_id, subject) DO UPDATE SET through = excluded.through
         WHERE excluded.through > tombstones.through"
    );
    let rows = subjects.iter().map(|it| params![source, *it, through]);
    tx.write_each(insert, rows)
}

/// Whether anything of the source has ever been erased.
pub fn any(tx: &mut Tx<'_>, source: SourceId) -> Result<bool> {
    let any = sql!("SELECT 1 FROM tombstones WHERE source_id = ?1 LIMIT 1");
    tx.exists(any, &params![source])
}

/// Returns the latest time up to which one of `subjects` has been erased.
pub fn latest(tx: &mut Tx<'_>, source: SourceId, subjects: &[i64]) -> Result<Option<Time>> {
    let one = sql!("SELECT through FROM tombstones WHERE source_id = ?1 AND subject = ?2");
    let rows = subjects.iter().map(|it| params![source, *it]);
    let times: Vec<Time> = tx.rows_each(one, rows)?;
    Ok(times.into_iter().max())
}

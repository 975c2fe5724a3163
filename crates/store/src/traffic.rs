//! What happened in each minute and hour.

use std::collections::BTreeMap;
use std::time::Duration;

use rehook_model::stored::to_json;
use rehook_model::traffic::Traffic;
use rehook_model::{Time, WorkspaceId};

use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

fn ms(length: Duration) -> i64 {
    length.as_millis() as i64
}

/// Adds to the stretches of `length` that begin at these times. Their order keeps two nodes from waiting for each other.
pub fn add(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    length: Duration,
    added: &BTreeMap<Time, Traffic>,
) -> Result<()> {
    let keys = || added.keys().map(|at| params![workspace, ms(length), *at]);
    // The update changes nothing, but takes the row's lock.
    let insert = sql!(
        "INSERT INTO traffic (workspace_id, length, from_at, counts) VALUES (?1, ?2, ?3, 'null')
         ON CONFLICT (workspace_id, length, from_at) DO UPDATE SET counts = traffic.counts"
    );
    tx.write_each(insert, keys())?;
    let select = sql!(
        "SELECT from_at, counts FROM traffic WHERE workspace_id = ?1 AND length = ?2 AND from_at = ?3"
    );
    let sums = tx.all_each(select, keys(), |row| {
        let at: Time = row.get()?;
        let mut sum = row.json::<Option<Traffic>>()?.unwrap_or_default();
        sum.add(&added[&at]);
        Ok((at, to_json(&sum)?))
    })?;
    let update = sql!(
        "UPDATE traffic SET counts = ?4 WHERE workspace_id = ?1 AND length = ?2 AND from_at = ?3"
    );
    let rows = sums
        .iter()
        .map(|(at, sum)| params![workspace, ms(length), *at, sum]);
    tx.write_each(update, rows)
}

pub fn since(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    length: Duration,
    from: Time,
) -> Result<Vec<(Time, Traffic)>> {
    let select = sql!(
        "SELECT from_at, counts FROM traffic WHERE workspace_id = ?1 AND length = ?2 AND from_at >= ?3"
    );
    tx.rows(select, &params![workspace, ms(length), from])
}

pub fn remove_before(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    length: Duration,
    oldest: Time,
) -> Result<()> {
    let delete =
        sql!("DELETE FROM traffic WHERE workspace_id = ?1 AND length = ?2 AND from_at < ?3");
    tx.write(delete, &params![workspace, ms(length), oldest])
}

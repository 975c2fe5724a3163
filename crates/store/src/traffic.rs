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
    tx.execute_each(
        sql!(
            "INSERT INTO traffic (workspace_id, length, from_at, counts) VALUES (?1, ?2, ?3, 'null')
              ON CONFLICT (workspace_id, length, from_at) DO UPDATE SET counts = traffic.counts"
        ),
        keys(),
    )?;
    let sums = tx.all_each(
        sql!("SELECT from_at, counts FROM traffic WHERE workspace_id = ?1 AND length = ?2 AND from_at = ?3"),
        keys(),
        |row| {
            let at: Time = row.get()?;
            let mut sum = row.json::<Option<Traffic>>()?.unwrap_or_default();
            sum.add(&added[&at]);
            Ok((at, to_json(&sum)?))
        },
    )?;
    tx.execute_each(
        sql!(
            "UPDATE traffic SET counts = ?4 WHERE workspace_id = ?1 AND length = ?2 AND from_at = ?3"
        ),
        sums.iter()
            .map(|(at, sum)| params![workspace, ms(length), *at, sum]),
    )
    .map(drop)
}

pub fn since(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    length: Duration,
    from: Time,
) -> Result<Vec<(Time, Traffic)>> {
    tx.all(
        sql!("SELECT from_at, counts FROM traffic WHERE workspace_id = ?1 AND length = ?2 AND from_at >= ?3"),
        &params![workspace, ms(length), from],
        |row| Ok((row.get()?, row.json()?)),
    )
}

pub fn remove_before(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    length: Duration,
    oldest: Time,
) -> Result<()> {
    tx.execute(
        sql!("DELETE FROM traffic WHERE workspace_id = ?1 AND length = ?2 AND from_at < ?3"),
        &params![workspace, ms(length), oldest],
    )
    .map(drop)
}

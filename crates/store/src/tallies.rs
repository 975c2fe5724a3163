//! What happened in each minute and hour.

use std::collections::BTreeMap;
use std::time::Duration;

use rehook_model::tally::Tally;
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
    added: &BTreeMap<Time, Tally>,
) -> Result<()> {
    let keys = || added.keys().map(|at| params![workspace, ms(length), *at]);
    // The update changes nothing, but takes the row's lock.
    tx.execute_each(
        sql!(
            "INSERT INTO tallies (workspace_id, length, from_at, tally) VALUES (?1, ?2, ?3, 'null')
              ON CONFLICT (workspace_id, length, from_at) DO UPDATE SET tally = tallies.tally"
        ),
        keys(),
    )?;
    let sums = tx.all_each(
        sql!("SELECT from_at, tally FROM tallies WHERE workspace_id = ?1 AND length = ?2 AND from_at = ?3"),
        keys(),
        |row| {
            let at: Time = row.get()?;
            let mut sum = row.json::<Option<Tally>>()?.unwrap_or_default();
            sum.add(&added[&at]);
            Ok((at, serde_json::to_string(&sum)?))
        },
    )?;
    tx.execute_each(
        sql!(
            "UPDATE tallies SET tally = ?4 WHERE workspace_id = ?1 AND length = ?2 AND from_at = ?3"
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
) -> Result<Vec<(Time, Tally)>> {
    tx.all(
        sql!("SELECT from_at, tally FROM tallies WHERE workspace_id = ?1 AND length = ?2 AND from_at >= ?3"),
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
        sql!("DELETE FROM tallies WHERE workspace_id = ?1 AND length = ?2 AND from_at < ?3"),
        &params![workspace, ms(length), oldest],
    )
    .map(drop)
}

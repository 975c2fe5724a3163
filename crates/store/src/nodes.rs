//! The servers that are running, and facts that they must agree on.

use std::time::Duration;

use rehook_model::{HookId, NODE_NUMBERS, NodeId, Time};

use crate::tx::sql;
use crate::value::params;
use crate::{Error, Result, Tx};

/// Gives the stored value called `name`, after storing `value` if there was none.
pub fn agree_on(tx: &mut Tx<'_>, name: &str, value: i64) -> Result<i64> {
    tx.execute(
        sql!("INSERT INTO meta (name, value) VALUES (?1, ?2) ON CONFLICT DO NOTHING"),
        &params![name, value],
    )?;
    Ok(tx
        .first(
            sql!("SELECT value FROM meta WHERE name = ?1"),
            &params![name],
            |row| row.get(),
        )?
        .unwrap_or(value))
}

/// The time that leases go by: PostgreSQL's, since nodes' clocks differ. A lease on SQLite never runs out.
fn lease_clock(tx: &mut Tx<'_>) -> Result<Time> {
    if !tx.0.is_postgres() {
        return Ok(Time::default());
    }
    let now = tx.first(
        "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint",
        &[],
        |row| row.get(),
    )?;
    Ok(now.unwrap_or_default())
}

/// Enters this server under a number that no running one makes ids with.
pub fn join(tx: &mut Tx<'_>, lease: Duration) -> Result<NodeId> {
    if !tx.0.is_postgres() {
        // The lock file shows that every earlier server is gone.
        tx.execute(sql!("DELETE FROM nodes"), &[])?;
    }
    agree_on(tx, "last_node", 0)?;
    let expires_at = lease_clock(tx)? + lease;
    for _ in 0..NODE_NUMBERS {
        let next =
            sql!("UPDATE meta SET value = value + 1 WHERE name = 'last_node' RETURNING value");
        let node = tx
            .first(next, &[], |row| row.get::<i64>())?
            .unwrap_or_default();
        let twin = sql!("SELECT id FROM nodes WHERE id % ?1 = ?2");
        if tx
            .first(twin, &params![NODE_NUMBERS, node % NODE_NUMBERS], |row| {
                row.get::<i64>()
            })?
            .is_none()
        {
            tx.execute(
                sql!("INSERT INTO nodes (id, expires_at) VALUES (?1, ?2)"),
                &params![node, expires_at],
            )?;
            return Ok(NodeId(node));
        }
    }
    Err(Error::Open(format!(
        "{NODE_NUMBERS} nodes are running on this database already, which is the most"
    )))
}

/// Extends this node's lease, and ends those that have run out.
pub fn renew(tx: &mut Tx<'_>, node: NodeId, lease: Duration) -> Result<()> {
    let now = lease_clock(tx)?;
    tx.execute(
        sql!(
            "INSERT INTO nodes (id, expires_at) VALUES (?1, ?2)
              ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at"
        ),
        &params![node, now + lease],
    )?;
    let expired = sql!("DELETE FROM nodes
                        WHERE id IN (SELECT id FROM nodes WHERE expires_at < ?1 /*pg FOR UPDATE SKIP LOCKED */)");
    tx.execute(expired, &params![now]).map(drop)
}

/// The node that joined first, of those that hold a lease.
pub fn eldest(tx: &mut Tx<'_>) -> Result<Option<NodeId>> {
    let first = sql!("SELECT id FROM nodes ORDER BY id LIMIT 1");
    tx.first(first, &[], |row| row.get())
}

pub fn leave(tx: &mut Tx<'_>, node: NodeId) -> Result<()> {
    tx.execute(sql!("DELETE FROM nodes WHERE id = ?1"), &params![node])
        .map(drop)
}

/// The hooks with a run that is due by `now`, or claimed by a node that is gone, or with a batch or an outage under way.
pub fn hooks_with_work(tx: &mut Tx<'_>, now: Time) -> Result<Vec<HookId>> {
    tx.all(
        sql!("SELECT h.id FROM hooks h
              WHERE EXISTS (SELECT 1 FROM queue
                            WHERE hook_id = h.id AND node_id IS NULL AND lane IN (0, 1, 2, 3) AND due_at <= ?1)
                 OR EXISTS (SELECT 1 FROM queue
                            WHERE hook_id = h.id AND node_id IS NOT NULL AND node_id NOT IN (SELECT id FROM nodes))
                 OR EXISTS (SELECT 1 FROM batches WHERE hook_id = h.id AND active = 1)
                 OR h.pace LIKE '%!_at\":%' ESCAPE '!'"),
        &params![now],
        |row| row.get(),
    )
}

#[cfg(test)]
mod tests {
    use rehook_model::pace::Pace;

    use super::*;
    use crate::db::tests::{empty_postgres, empty_sqlite};

    fn only_a_destination_that_is_down_is_work(tx: &mut Tx<'_>) {
        let add = "INSERT INTO hooks (id, workspace_id, name, version, config, from_files, deleted, pace)
                   VALUES (?1, 1, 'hook-' || ?1, 1, '', 0, 0, ?2)";
        for failures in [0, 1, 5] {
            let mut pace = Pace::default();
            (0..failures).for_each(|_| pace.failed("data.example", Time::default()));
            let pace = serde_json::to_string(&pace).unwrap();
            tx.execute(add, &params![HookId(failures), &pace]).unwrap();
        }
        assert_eq!(hooks_with_work(tx, Time::default()).unwrap(), [HookId(5)]);
    }

    #[test]
    fn only_a_destination_that_is_down_is_work_on_sqlite() {
        only_a_destination_that_is_down_is_work(&mut Tx(&mut empty_sqlite()));
    }

    #[test]
    #[ignore = "needs PostgreSQL: run scripts/test"]
    fn only_a_destination_that_is_down_is_work_on_postgres() {
        only_a_destination_that_is_down_is_work(&mut Tx(&mut empty_postgres()));
    }
}

//! The servers that are running, and the values that they must agree on.
//!
//! A *node* is one running server. Its row in `nodes` is its *lease*, which covers every run and job that it has
//! claimed. The node renews the lease every second. Another node may *evict* a lease that has run out, by deleting the
//! row and ending that node's sessions, which frees its locks. All that the node had claimed is then free to claim.
//!
//! ```text
//! join          the lease runs out            another node evicts it
//! ----> holding -------------------> lapsed -------------------------> evicted
//!        ^   ^                         |                                  |
//!        |   +---- renew: same term ---+                                  |
//!        +---------------------------- renew: new term -------------------+
//! ```
//!
//! A *term* is one unbroken stretch of a lease. A node sends a write only while it is sure that the term in which it
//! claimed the run still holds. Leases go by PostgreSQL's clock, because the nodes' own clocks differ. On SQLite a lock
//! file keeps out a second server, so a lease never runs out, and a start takes over everything at once.

use std::time::Duration;

use rehook_model::{HookId, NODE_NUMBERS, NodeId, Time};

use crate::tx::sql;
use crate::value::params;
use crate::{Error, Result, Tx, meta, migrations};

/// Returns the stored value called `name`, after storing `value` if there was none.
pub fn agree_on(tx: &mut Tx<'_>, name: &str, value: i64) -> Result<i64> {
    let insert = sql!("INSERT INTO meta (name, value) VALUES (?1, ?2) ON CONFLICT DO NOTHING");
    tx.write(insert, &params![name, value])?;
    Ok(meta::get(tx, name)?.unwrap_or(value))
}

/// Returns the time that leases go by: PostgreSQL's, since nodes' clocks differ. A lease on SQLite never runs out.
fn lease_clock(tx: &mut Tx<'_>) -> Result<Time> {
    if !tx.0.is_postgres() {
        return Ok(Time::default());
    }
    let now = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint";
    tx.value(now, &[])
}

/// One unbroken stretch of a node's lease. The node's ids are made with its number, which no other living node has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Term(pub i64);

/// Registers this server as a node. The node's id is the number of its first term.
pub fn join(tx: &mut Tx<'_>, lease: Duration) -> Result<NodeId> {
    if !tx.0.is_postgres() {
        // The lock file shows that every earlier server is gone.
        tx.write(sql!("DELETE FROM nodes"), &[])?;
    }
    let term = next_term(tx)?;
    let expires_at = lease_clock(tx)? + lease;
    enter(tx, NodeId(term.0), term, expires_at)?;
    Ok(NodeId(term.0))
}

fn next_term(tx: &mut Tx<'_>) -> Result<Term> {
    agree_on(tx, "last_node", 0)?;
    let next = sql!("UPDATE meta SET value = value + 1 WHERE name = 'last_node' RETURNING value");
    let twin = sql!("SELECT id FROM nodes WHERE term % ?1 = ?2");
    for _ in 0..NODE_NUMBERS {
        let term: i64 = tx.value(next, &[])?;
        let number = params![NODE_NUMBERS, term % NODE_NUMBERS];
        if !tx.exists(twin, &number)? {
            return Ok(Term(term));
        }
    }
    Err(Error::Open(format!(
        "{NODE_NUMBERS} nodes are running on this database already, which is the most"
    )))
}

fn enter(tx: &mut Tx<'_>, node: NodeId, term: Term, expires_at: Time) -> Result<()> {
    let enter = sql!(
        "INSERT INTO nodes (id, term, expires_at, follows, format, sessions)
         VALUES (?1, ?2, ?3, 0, ?4, '' /*pg || current_setting('application_name') */)"
    );
    let values = params![node, term.0, expires_at, migrations::FORMAT];
    tx.write(enter, &values)?;
    // The insert waits for an upgrade that is under way, so the check comes after it.
    migrations::check_current(tx)
}

/// Extends this node's lease, or begins a new term if it has been ended. Returns the term, and the leases' time.
pub fn renew(tx: &mut Tx<'_>, node: NodeId, lease: Duration) -> Result<(Term, Time)> {
    let now = lease_clock(tx)?;
    let extend = sql!("UPDATE nodes SET expires_at = ?2 WHERE id = ?1 RETURNING term");
    if let Some(term) = tx.row(extend, &params![node, now + lease])? {
        return migrations::check_current(tx).map(|()| (Term(term), now));
    }
    let term = next_term(tx)?;
    enter(tx, node, term, now + lease)?;
    Ok((term, now))
}

/// Ends the leases that ran out before `now`, and their nodes' sessions, which may be holding locks.
pub fn evict(tx: &mut Tx<'_>, now: Time) -> Result<Vec<NodeId>> {
    let expired = sql!(
        "DELETE FROM nodes
         WHERE id IN (SELECT id FROM nodes WHERE expires_at < ?1 /*pg FOR UPDATE SKIP LOCKED */)
         RETURNING id, sessions"
    );
    let gone: Vec<(NodeId, String)> = tx.rows(expired, &params![now])?;
    for (node, sessions) in &gone {
        // A pooler that hides the name gives all nodes the same one.
        let end = sql!(
            "SELECT CAST(?1 AS TEXT)
             /*pg , pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE application_name = ?1 AND application_name <> current_setting('application_name')
               AND datname = current_database() AND usename = current_user */"
        );
        tx.write(end, &params![sessions])?;
        crate::relay::take(tx, *node)?;
    }
    Ok(gone.into_iter().map(|(node, _)| node).collect())
}

/// Returns the node that joined first, of those that hold a lease.
pub fn eldest(tx: &mut Tx<'_>) -> Result<Option<NodeId>> {
    let first = sql!("SELECT id FROM nodes ORDER BY id LIMIT 1");
    tx.row(first, &[])
}

pub fn leave(tx: &mut Tx<'_>, node: NodeId) -> Result<()> {
    tx.write(sql!("DELETE FROM nodes WHERE id = ?1"), &params![node])?;
    crate::relay::take(tx, node).map(drop)
}

/// Returns the hooks that have a run due by `now`, a run claimed by a node that is gone, an active batch, or a circuit
/// breaker that is probing or draining.
pub fn hooks_with_work(tx: &mut Tx<'_>, now: Time) -> Result<Vec<HookId>> {
    // MIN and OFFSET keep PostgreSQL to a few look-ups for each hook, where it might walk the whole queue.
    let select = sql!(
        "SELECT h.id FROM hooks h
         WHERE EXISTS (SELECT 1 FROM (SELECT {LIVE} AS lane UNION ALL SELECT {RETRY} UNION ALL SELECT {BATCH} UNION ALL SELECT {PARKED}) AS lanes
                       WHERE (SELECT MIN(due_at) FROM queue
                              WHERE hook_id = h.id AND lane = lanes.lane AND node_id IS NULL) <= ?1)
            OR EXISTS (SELECT 1 FROM queue
                       WHERE hook_id = h.id AND node_id IS NOT NULL AND node_id NOT IN (SELECT id FROM nodes)
                       /*pg OFFSET 0 */)
            OR EXISTS (SELECT 1 FROM batches WHERE hook_id = h.id AND active = 1)
            OR h.pace LIKE '%!_at\":%' ESCAPE '!'"
    );
    tx.rows(select, &params![now])
}

#[cfg(test)]
mod tests {
    use rehook_model::pace::Pace;

    use super::*;
    use crate::db::tests::{empty_postgres, empty_sqlite};

    #[test]
    fn a_node_that_comes_back_does_not_share_the_number_that_another_has_taken() {
        let mut db = empty_sqlite();
        let lease = Duration::from_secs(6);
        let tx = &mut Tx(&mut db);
        let first = join(tx, lease).unwrap();
        assert_eq!(renew(tx, first, lease).unwrap().0, Term(first.0));
        let twin = (0..NODE_NUMBERS).map(|_| join(tx, lease).unwrap()).last();
        assert_eq!(twin.unwrap().0 % NODE_NUMBERS, first.0);
        let (term, _) = renew(tx, first, lease).unwrap();
        assert_ne!(term.0 % NODE_NUMBERS, first.0);
        assert_eq!(renew(tx, first, lease).unwrap().0, term);
    }

    fn only_a_destination_that_is_down_is_work(tx: &mut Tx<'_>) {
        let add =
            "INSERT INTO hooks (id, workspace_id, name, version, config, from_files, deleted, pace)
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

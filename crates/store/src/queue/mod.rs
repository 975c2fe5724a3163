//! The queue: one row for each unfinished run.
//!
//! Apart from adding first runs, [`check_leases`] and [`wake`], all of this needs the hook's lock.

mod claim;
mod line;

use std::collections::HashMap;

use rehook_model::backoff::Backoff;
use rehook_model::journal::Consent;
use rehook_model::{BatchId, HookId, Lane, NodeId, RunId, Time};

pub use self::claim::{Due, Load, claim, due, first_due_at, load};
pub use self::line::{block, in_line_ahead, resources_in_batch, set_ordered, unblock};
use crate::tx::sql;
use crate::value::{Row, params};
use crate::{Result, Tx};

/// The right to work on a run. It ends when the run is released, or claimed again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Lease {
    pub run: RunId,
    pub epoch: i64,
}

/// Why a run is not due, beyond its time. The numbers are the `rest` column's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    No = 0,
    /// A run that it called has finished since it was claimed, so it must not fall asleep.
    Woken = 1,
    /// It waits for a sleep or a call.
    Asleep = 2,
    /// It waits for an earlier run of its resource.
    Blocked = 3,
}

/// A run's place in the queue.
#[derive(Debug, Clone)]
pub struct Ticket {
    pub lease: Lease,
    pub hook: HookId,
    pub lane: Lane,
    pub due_at: Time,
    pub consent: Consent,
    pub resource: Option<i64>,
    pub in_line: bool,
    pub cancelled: bool,
    pub backoff: Backoff,
    pub waits_for: Option<String>,
    pub batch: Option<BatchId>,
    /// The batch's tally has it as retrying, and not as running.
    pub batch_retrying: bool,
}

macro_rules! ticket {
    () => {
        "q.run_id, q.epoch, q.hook_id, q.lane, q.due_at, q.consent, q.resource, q.in_line, q.cancelled, q.spent,
         q.ends_at, q.throttled_since, q.early, q.waits_for, q.batch_id, q.batch_retrying"
    };
}
use ticket;

fn read_ticket(row: &mut Row<'_>) -> Result<Ticket> {
    Ok(Ticket {
        lease: Lease {
            run: row.get()?,
            epoch: row.get()?,
        },
        hook: row.get()?,
        lane: row.get()?,
        due_at: row.get()?,
        consent: row.get()?,
        resource: row.get()?,
        in_line: row.get()?,
        cancelled: row.get()?,
        backoff: Backoff {
            spent: row.get()?,
            ends_at: row.get()?,
            throttled_since: row.get()?,
            early: row.get()?,
        },
        waits_for: row.get()?,
        batch: row.get()?,
        batch_retrying: row.get()?,
    })
}

/// Queues runs, unclaimed, in place of any rows that they have.
pub fn put<'a>(
    tx: &mut Tx<'_>,
    tickets: impl IntoIterator<Item = (&'a Ticket, Rest)>,
) -> Result<()> {
    tx.execute_each(
        sql!("INSERT INTO queue (run_id, epoch, hook_id, lane, due_at, consent, resource, in_line, rest, spent, ends_at,
                                 throttled_since, early, waits_for, batch_id, batch_retrying, cancelled)
              VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, 0)
              ON CONFLICT (run_id) DO UPDATE
              SET node_id = NULL, lane = excluded.lane, consent = excluded.consent, in_line = excluded.in_line,
                  due_at = CASE WHEN queue.rest = 1 AND excluded.rest = 2 THEN queue.due_at ELSE excluded.due_at END,
                  rest = excluded.rest, spent = excluded.spent, ends_at = excluded.ends_at,
                  throttled_since = excluded.throttled_since, early = excluded.early, waits_for = excluded.waits_for,
                  batch_id = excluded.batch_id, batch_retrying = excluded.batch_retrying"),
        tickets.into_iter().map(|(ticket, rest)| {
            let Ticket { lease, backoff, .. } = ticket;
            params![
                lease.run, lease.epoch, ticket.hook, ticket.lane, ticket.due_at, ticket.consent, ticket.resource,
                ticket.in_line, rest as i64, backoff.spent, backoff.ends_at, backoff.throttled_since, backoff.early,
                &ticket.waits_for, ticket.batch, ticket.batch_retrying,
            ]
        }),
    )
    .map(drop)
}

pub fn remove(tx: &mut Tx<'_>, runs: impl IntoIterator<Item = RunId>) -> Result<()> {
    tx.execute_each(
        sql!("DELETE FROM queue WHERE run_id = ?1"),
        runs.into_iter().map(|run| params![run]),
    )
    .map(drop)
}

/// The tickets of those of `runs` that are queued, each with the node that has claimed it.
pub fn tickets(
    tx: &mut Tx<'_>,
    runs: impl IntoIterator<Item = RunId>,
) -> Result<HashMap<RunId, (Ticket, Option<NodeId>)>> {
    let one = sql!(
        "SELECT ",
        ticket!(),
        ", q.node_id FROM queue q WHERE q.run_id = ?1"
    );
    let found = tx.all_each(one, runs.into_iter().map(|run| params![run]), |row| {
        Ok((read_ticket(row)?, row.get()?))
    })?;
    Ok(found
        .into_iter()
        .map(|found| (found.0.lease.run, found))
        .collect())
}

/// The leases that still hold, and will until the transaction ends, each with whether its run has been cancelled.
pub fn check_leases(
    tx: &mut Tx<'_>,
    leases: impl IntoIterator<Item = Lease>,
) -> Result<HashMap<Lease, bool>> {
    let held = tx.all_each(
        sql!(
            "SELECT run_id, epoch, cancelled FROM queue
              WHERE run_id = ?1 AND epoch = ?2 AND node_id IS NOT NULL /*pg FOR SHARE */"
        ),
        leases
            .into_iter()
            .map(|lease| params![lease.run, lease.epoch]),
        |row| {
            Ok((
                Lease {
                    run: row.get()?,
                    epoch: row.get()?,
                },
                row.get()?,
            ))
        },
    )?;
    Ok(held.into_iter().collect())
}

/// Asks the node that is executing a run to stop it.
pub fn mark_cancelled(tx: &mut Tx<'_>, run: RunId) -> Result<()> {
    tx.execute(
        sql!("UPDATE queue SET cancelled = 1 WHERE run_id = ?1"),
        &params![run],
    )
    .map(drop)
}

/// Makes runs due that wait for a call, and gives their hooks.
pub fn wake(tx: &mut Tx<'_>, mut runs: Vec<RunId>, now: Time) -> Result<Vec<HookId>> {
    runs.sort_unstable();
    runs.dedup();
    tx.execute_each(
        sql!(
            "UPDATE queue SET due_at = CASE WHEN rest = 2 THEN ?2 ELSE due_at END, rest = 1
              WHERE run_id = ?1 AND rest <> 3"
        ),
        runs.iter().map(|run| params![*run, now]),
    )?;
    Ok(tickets(tx, runs)?
        .into_values()
        .map(|(ticket, _)| ticket.hook)
        .collect())
}

/// The runs of a hook that are claimed by a node which is gone, or by `node`.
pub fn abandoned(tx: &mut Tx<'_>, hook: HookId, node: Option<NodeId>) -> Result<Vec<Lease>> {
    tx.all(
        sql!("SELECT run_id, epoch FROM queue
              WHERE hook_id = ?1 AND node_id IS NOT NULL AND (node_id = ?2 OR node_id NOT IN (SELECT id FROM nodes))"),
        &params![hook, node],
        |row| Ok(Lease { run: row.get()?, epoch: row.get()? }),
    )
}

/// Gives runs back to the queue as they were, so that no delay is spent.
pub fn release(tx: &mut Tx<'_>, runs: impl IntoIterator<Item = RunId>) -> Result<()> {
    let release = sql!("UPDATE queue SET node_id = NULL WHERE run_id = ?1");
    tx.execute_each(release, runs.into_iter().map(|run| params![run]))
        .map(drop)
}

/// Unclaimed retries in `lane` that wait for a destination, oldest run first.
pub fn waiting_for(
    tx: &mut Tx<'_>,
    hook: HookId,
    destination: &str,
    lane: Lane,
    limit: u32,
) -> Result<Vec<Ticket>> {
    tx.all(
        sql!(
            "SELECT ",
            ticket!(),
            " FROM queue q WHERE q.hook_id = ?1 AND q.waits_for = ?2 AND q.lane = ?3 AND COALESCE(q.node_id, 0) = 0
              ORDER BY q.run_id LIMIT ?4"
        ),
        &params![hook, destination, lane, limit],
        read_ticket,
    )
}

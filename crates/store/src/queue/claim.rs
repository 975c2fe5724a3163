//! Finding runs that are due, and claiming them.

use rehook_model::{EventId, HookId, Lane, NodeId, Origin, RunId, RunStatus, SourceId, Time};

use super::{QueueEntry, entry};
use crate::locks::HookLock;
use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx};

/// How busy a hook is, on all nodes together.
#[derive(Debug, Clone, Copy, Default)]
pub struct Load {
    claimed: [u32; 4],
    due_at: [Option<Time>; 4],
    /// Some run is claimed by a node that is gone.
    pub has_abandoned: bool,
}

impl Load {
    pub fn claimed(&self, lane: Lane) -> u32 {
        self.claimed[lane as usize]
    }

    pub fn add_claims(&mut self, lane: Lane, count: usize) {
        self.claimed[lane as usize] += count as u32;
    }

    /// Returns when the lane's first unclaimed run is due.
    pub fn due_at(&self, lane: Lane) -> Option<Time> {
        self.due_at[lane as usize]
    }

    pub fn set_due_at(&mut self, lane: Lane, at: Option<Time>) {
        self.due_at[lane as usize] = at;
    }
}

pub fn load(tx: &mut Tx<'_>, hook: HookId) -> Result<Load> {
    let mut load = Load::default();
    let select = sql!(
        "SELECT lanes.lane, NULL, NULL,
                (SELECT MIN(due_at) FROM queue WHERE hook_id = ?1 AND lane = lanes.lane AND node_id IS NULL)
         FROM (SELECT {LIVE} AS lane UNION ALL SELECT {RETRY} UNION ALL SELECT {BATCH} UNION ALL SELECT {PARKED}) AS lanes
         UNION ALL
         SELECT lane, COUNT(*), node_id NOT IN (SELECT id FROM nodes), NULL
         FROM queue WHERE hook_id = ?1 AND node_id IS NOT NULL GROUP BY lane, node_id"
    );
    tx.visit(select, &params![hook], |mut row| {
        let lane: Lane = row.get()?;
        load.add_claims(lane, row.get::<Option<usize>>()?.unwrap_or(0));
        load.has_abandoned |= row.get::<Option<bool>>()?.unwrap_or(false);
        load.set_due_at(lane, load.due_at(lane).or(row.get()?));
        Ok(())
    })?;
    Ok(load)
}

pub fn first_due_at(tx: &mut Tx<'_>, hook: HookId, lane: Lane) -> Result<Option<Time>> {
    let first =
        sql!("SELECT MIN(due_at) FROM queue WHERE hook_id = ?1 AND lane = ?2 AND node_id IS NULL");
    tx.value(first, &params![hook, lane])
}

/// A run that is due, with all but its payload and journal.
#[derive(Debug, Clone)]
pub struct Due {
    pub entry: QueueEntry,
    pub status: RunStatus,
    /// The attempt that it is in, or that has just failed if it awaits a retry.
    pub attempt: u32,
    pub origin: Origin,
    pub chain: RunId,
    pub parent: Option<RunId>,
    pub depth: u32,
    pub key_seed: Option<i64>,
    pub whole_state: bool,
    pub usage: u64,
    pub writes: Option<String>,
    pub event: EventId,
    pub event_type: String,
    pub account: Option<String>,
    pub source: Option<SourceId>,
    pub resource_id: Option<String>,
    pub occurred_at: Option<Time>,
    pub size: usize,
}

from_row!(Due: entry, status, attempt, origin, chain, parent, depth, key_seed, whole_state, usage, writes, event,
    event_type, account, source, resource_id, occurred_at, size);

impl Due {
    /// Returns the attempt that a claim begins, or takes up again.
    pub fn next_attempt(&self) -> u32 {
        self.attempt + u32::from(self.status == RunStatus::ScheduledRetry)
    }

    /// Whether a forward has nothing to send: the run skips completed writes, and its chain has delivered the event.
    pub fn is_already_forwarded(&self) -> bool {
        self.entry.consent.skip_completed && crate::runs::has_forwarded(self.writes.as_deref())
    }
}

/// Returns the lane's unclaimed runs that are due by `now`, longest due first.
pub fn due(tx: &mut Tx<'_>, hook: HookId, lane: Lane, now: Time, limit: u32) -> Result<Vec<Due>> {
    let select = sql!(
        "SELECT ",
        entry!(),
        ", r.status, r.attempt, r.origin, COALESCE(r.chain_id, r.id), r.parent_run_id, r.depth, r.key_seed,
           r.whole_state, r.usage, r.writes, r.event_id, r.type, r.account,
           e.source_id, e.resource_id, e.occurred_at, e.size
         FROM queue q CROSS JOIN runs r CROSS JOIN events e
         WHERE q.hook_id = ?1 AND q.lane = ?2 AND q.node_id IS NULL AND q.due_at <= ?3
           AND r.id = q.run_id AND e.id = r.event_id
         ORDER BY q.due_at, q.run_id LIMIT ?4"
    );
    tx.rows(select, &params![hook, lane, now, limit])
}

/// Claims runs for `node`, and raises the epochs of their leases to match.
pub fn claim(tx: &mut Tx<'_>, _: HookLock<'_>, node: NodeId, runs: &mut [Due]) -> Result<()> {
    runs.iter_mut().for_each(|run| run.entry.lease.epoch += 1);
    let leases = runs.iter().map(|run| run.entry.lease);
    let update = sql!(
        "UPDATE queue SET node_id = ?2, epoch = ?3, wait_reason = {NOT_WAITING} WHERE run_id = ?1"
    );
    tx.write_each(update, leases.map(|it| params![it.run, node, it.epoch]))
}

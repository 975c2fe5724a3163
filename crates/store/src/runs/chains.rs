//! Chains, by their latest run.

use std::collections::{HashMap, HashSet};

use rehook_model::eligibility::ChainState;
use rehook_model::{EventId, HookId, RunId};

use super::{Selection, Subject};
use crate::tx::{fragment, sql};
use crate::value::{from_row, params};
use crate::{Result, Tx};

/// Whether the hook of run `l` has succeeded on a deletion of its resource, or on a newer state of it.
macro_rules! is_superseded {
    () => {
        "CASE WHEN l.whole_state = 1 THEN EXISTS (
             SELECT 1 FROM events old CROSS JOIN events new
             WHERE old.id = l.event_id AND new.resource_id = old.resource_id AND new.resource = old.resource
               AND new.source_id = old.source_id
               AND (new.carries = {DELETION}
                    OR (new.carries = {WHOLE_STATE} AND (new.version_at, new.occurred_at) > (old.version_at, old.occurred_at)))
               AND (EXISTS (SELECT 1 FROM runs won
                            WHERE won.event_id = new.id AND won.hook_id + 0 = l.hook_id AND won.status + 0 = {SUCCEEDED})
                    OR EXISTS (SELECT 1 FROM expired_runs won
                               WHERE won.event_id = new.id AND won.hook_id = l.hook_id AND won.succeeded = 1))
         ) ELSE FALSE END"
    };
}

/// The columns of a [`ChainState`], from the latest run `l`. A claimed run is running whatever is stored.
macro_rules! state {
    () => {
        concat!(
            "l.id,
             CASE WHEN l.status >= {FINISHED} THEN l.status
                  WHEN EXISTS (SELECT 1 FROM queue WHERE run_id = l.id AND node_id IS NOT NULL) THEN {RUNNING}
                  ELSE l.status END,
             l.origin, l.parent_run_id, l.updated_at, l.erased, l.recovered,
             COALESCE(l.error_code = 'outcome_unknown', FALSE), ",
            is_superseded!()
        )
    };
}

from_row!(ChainState: id, status, origin, parent, updated_at, erased, recovered, outcome_unknown, superseded);

/// A chain's latest run, with all that its next run or attempt starts from.
#[derive(Debug, Clone)]
pub struct Latest {
    pub state: ChainState,
    pub subject: Subject,
    pub chain: RunId,
    pub attempt: u32,
    pub epoch: i64,
    pub skip_completed: bool,
    pub writes: Option<String>,
}

from_row!(Subject: hook, event, event_type, account, resource, whole_state, parent, depth, key_seed);
from_row!(Latest: state, subject, chain, attempt, epoch, skip_completed, writes);

/// Maps each of `runs` to its chain's latest.
pub fn latest(
    tx: &mut Tx<'_>,
    runs: impl IntoIterator<Item = RunId>,
) -> Result<HashMap<RunId, Latest>> {
    let one = sql!(
        "SELECT r.id, ",
        state!(),
        ", l.hook_id, l.event_id, l.type, l.account, e.resource, l.whole_state, l.parent_run_id, l.depth, l.key_seed,
           COALESCE(l.chain_id, l.id), l.attempt, l.epoch, l.skip_completed, l.writes
         FROM runs r CROSS JOIN runs l CROSS JOIN events e
         WHERE r.id = ?1 AND l.id = COALESCE(r.latest_run_id, r.id) AND e.id = l.event_id"
    );
    tx.rows_each(one, runs.into_iter().map(|run| params![run]))
}

/// A run that a filter matches, and its chain.
#[derive(Debug)]
pub struct Matched<'a> {
    pub run: RunId,
    pub event: EventId,
    /// The chain has other runs, which may match too.
    pub has_siblings: bool,
    pub latest: ChainState,
    pub writes: Option<&'a str>,
}

/// Visits the matching runs: all of them in any order, or the next `limit` after an id, oldest first.
pub fn scan(
    tx: &mut Tx<'_>,
    selection: &Selection,
    chunk: Option<(RunId, usize)>,
    mut visit: impl FnMut(Matched<'_>),
) -> Result<()> {
    let (mut table, mut all) = selection.to_sql(tx)?;
    all.compare("r.id >", chunk.map(|(after, _)| after));
    let mut matches = all.to_string();
    let mut order = "";
    if let Some((_, limit)) = chunk {
        matches =
            format!("r.id IN (SELECT r.id FROM {table} WHERE {all} ORDER BY r.id LIMIT {limit})");
        table = "runs r".to_owned();
        order = "ORDER BY r.id";
    }
    let sql = format!(
        "SELECT r.id, l.event_id, l.chain_id IS NOT NULL, {}, l.writes
         FROM {table} CROSS JOIN runs l
         WHERE l.id = COALESCE(r.latest_run_id, r.id) AND {matches} {order}",
        fragment!(state!())
    );
    tx.visit(&sql, &all.params, |mut row| {
        visit(Matched {
            run: row.get()?,
            event: row.get()?,
            has_siblings: row.get()?,
            latest: row.get()?,
            writes: row.get()?,
        });
        Ok(())
    })
}

pub fn are_superseded(
    tx: &mut Tx<'_>,
    runs: impl IntoIterator<Item = RunId>,
) -> Result<HashSet<RunId>> {
    let one = sql!(
        "SELECT l.id FROM runs l WHERE l.id = ?1 AND ",
        is_superseded!()
    );
    tx.rows_each(one, runs.into_iter().map(|run| params![run]))
}

/// Returns the hook's first run of an event, tests aside.
pub fn first_run_of(tx: &mut Tx<'_>, hook: HookId, event: EventId) -> Result<Option<RunId>> {
    let first = sql!(
        "SELECT MIN(id + 0) FROM runs WHERE event_id = ?1 AND hook_id + 0 = ?2 AND origin + 0 <> {TEST}"
    );
    tx.value(first, &params![event, hook])
}

pub fn unfinished_children(tx: &mut Tx<'_>, parent: RunId) -> Result<Vec<RunId>> {
    let select = sql!("SELECT id FROM runs WHERE parent_run_id = ?1 AND status < {FINISHED}");
    tx.rows(select, &params![parent])
}

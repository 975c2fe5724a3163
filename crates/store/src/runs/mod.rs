//! Runs: making them, moving them on, and finding them.

mod chains;
mod groups;
mod index;
mod list;
mod search;
mod selection;

use std::time::Duration;

use rehook_model::api::{ActionKind, Repeat};
use rehook_model::stored::from_json;
use rehook_model::{BatchId, EventId, HookId, Origin, RunError, RunId, RunStatus, Time};

pub use self::chains::{
    Latest, Matched, are_superseded, first_run_of, latest, scan, unfinished_children,
};
pub use self::groups::{error_groups, largest_error_groups, unresolved_by_hook};
pub use self::list::{Listed, count, get, list};
pub use self::search::search;
pub(crate) use self::selection::Conditions;
pub use self::selection::Selection;
use crate::locks::HookLock;
use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

pub(crate) fn just_after(time: Time) -> Time {
    time + Duration::from_millis(1)
}

/// Whether a chain's stored list of completed writes holds a forward.
pub fn has_forwarded(writes: Option<&str>) -> bool {
    let writes: Option<Vec<Repeat>> = writes.and_then(|json| from_json(json).ok());
    writes.is_some_and(|writes| writes.iter().any(|it| it.kind == ActionKind::Forward))
}

/// What a run takes from its event and from the call that made its chain.
#[derive(Debug, Clone)]
pub struct Subject {
    pub hook: HookId,
    pub event: EventId,
    pub event_type: String,
    pub account: Option<String>,
    pub resource: Option<i64>,
    pub whole_state: bool,
    pub parent: Option<RunId>,
    pub depth: u32,
    pub key_seed: Option<i64>,
}

/// What a replay takes from its chain.
#[derive(Debug, Clone)]
pub struct Lineage {
    pub chain: RunId,
    pub replayed_from: RunId,
    pub recovered: bool,
    pub writes: Option<String>,
    pub skip_completed: bool,
    pub batch: Option<BatchId>,
}

#[derive(Debug, Clone)]
pub struct NewRun {
    pub id: RunId,
    pub origin: Origin,
    pub subject: Subject,
    pub lineage: Option<Lineage>,
    /// Why it is kept but not run.
    pub unprocessed: Option<RunError>,
}

/// Returns each error's group. Neighbours mostly have the same error, whose group is then worked out once.
fn groups_of<'a>(errors: impl Iterator<Item = Option<&'a RunError>>) -> Vec<Option<String>> {
    let mut last = (None, None);
    let group = |error: Option<&'a RunError>| {
        if error != last.0 {
            last = (error, error.map(RunError::group));
        }
        last.1.clone()
    };
    errors.map(group).collect()
}

/// Stores the first runs of new chains, which have no lineage.
pub fn insert_first(tx: &mut Tx<'_>, runs: &[NewRun], now: Time) -> Result<()> {
    debug_assert!(runs.iter().all(|run| run.lineage.is_none()));
    insert(tx, runs, now)
}

/// Stores replays, each of which becomes its chain's latest run.
pub fn insert_replays(tx: &mut Tx<'_>, _: HookLock<'_>, runs: &[NewRun], now: Time) -> Result<()> {
    let update = sql!(
        "UPDATE runs SET latest_run_id = ?3, next_run_id = COALESCE(next_run_id, ?3), error_group = NULL
         WHERE event_id = ?1 AND COALESCE(chain_id, id) = ?2"
    );
    let rows = runs.iter().filter_map(|run| {
        let chain = run.lineage.as_ref()?.chain;
        Some(params![run.subject.event, chain, run.id])
    });
    tx.write_each(update, rows)?;
    insert(tx, runs, now)
}

fn insert(tx: &mut Tx<'_>, runs: &[NewRun], now: Time) -> Result<()> {
    let groups = groups_of(runs.iter().map(|run| run.unprocessed.as_ref()));
    tx.write_each(
        sql!("INSERT INTO runs (id, hook_id, status, origin, event_id, chain_id, replayed_from, parent_run_id, batch_id,
                                updated_at, whole_state, recovered, skip_completed, depth, key_seed, type, account,
                                writes, error_code, error_group, error_message,
                                attempt, epoch, erased, has_failed_actions, usage)
              VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21,
                      1, 0, 0, 0, 0)"),
        runs.iter().zip(&groups).map(|(run, group)| {
            let subject = &run.subject;
            let lineage = run.lineage.as_ref();
            let error = run.unprocessed.as_ref();
            let status = if error.is_some() { RunStatus::Unprocessed } else { RunStatus::Pending };
            params![
                run.id, subject.hook, status, run.origin, subject.event, lineage.map(|it| it.chain),
                lineage.map(|it| it.replayed_from), subject.parent, lineage.and_then(|it| it.batch), now,
                subject.whole_state, lineage.is_some_and(|it| it.recovered), lineage.is_some_and(|it| it.skip_completed),
                subject.depth, subject.key_seed, &subject.event_type, &subject.account,
                lineage.and_then(|it| it.writes.as_deref()), error.map(|it| it.code.as_str()), group,
                error.map(|it| it.message.as_str()),
            ]
        }),
    )
}

/// The state of a run when an attempt, or a part of one, is over.
#[derive(Debug, Clone)]
pub struct Update {
    pub run: RunId,
    pub status: RunStatus,
    pub attempt: u32,
    pub epoch: i64,
    pub error: Option<RunError>,
    /// `None` leaves the chain's completed writes as they are.
    pub writes: Option<String>,
    pub has_failed_actions: bool,
    pub added_usage: u64,
}

pub fn update(tx: &mut Tx<'_>, _: HookLock<'_>, updates: &[Update], now: Time) -> Result<()> {
    let groups = groups_of(updates.iter().map(|update| {
        let error = update.error.as_ref();
        error.filter(|_| update.status.is_unresolved())
    }));
    tx.write_each(
        sql!(
            "UPDATE runs
              SET status = ?2, attempt = ?3, epoch = ?4, error_code = ?5, error_message = ?6,
                  error_group = CASE WHEN origin <> {TEST} THEN ?7 END, writes = COALESCE(?8, writes),
                  has_failed_actions = ?9, usage = usage + ?10, updated_at = ?11
              WHERE id = ?1"
        ),
        updates.iter().zip(&groups).map(|(update, group)| {
            let error = update.error.as_ref();
            params![
                update.run,
                update.status,
                update.attempt,
                update.epoch,
                error.map(|it| it.code.as_str()),
                error.map(|it| it.message.as_str()),
                group,
                &update.writes,
                update.has_failed_actions,
                update.added_usage,
                now,
            ]
        }),
    )
}

/// Makes runs pending again, for their next attempt.
pub fn reopen(
    tx: &mut Tx<'_>,
    _: HookLock<'_>,
    runs: impl IntoIterator<Item = RunId>,
    batch: Option<BatchId>,
    now: Time,
) -> Result<()> {
    let update = sql!(
        "UPDATE runs
         SET status = {PENDING}, attempt = attempt + 1, error_code = NULL, error_message = NULL, error_group = NULL,
             batch_id = COALESCE(?2, batch_id), updated_at = ?3
         WHERE id = ?1"
    );
    tx.write_each(update, runs.into_iter().map(|run| params![run, batch, now]))
}

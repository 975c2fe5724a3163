//! The record of each recovery, and the events of its window. While it runs, it has a job whose key is its id.

use rehook_model::api::Paging;
use rehook_model::stored::{Stored, to_json};
use rehook_model::{
    EventId, HookId, Lane, QuarantineId, RecoveryId, RunId, RunStatus, SourceId, Time, WorkspaceId,
};

use crate::runs::just_after;
use crate::tx::{fragment, sql};
use crate::value::{from_row, params};
use crate::{Result, Tx};

/// Whether event `e` belongs to recovery `w`: it was stored in the window, or it was stored later because
/// it arrived there and was quarantined, or occurred there and was recovered. Calls and tests have events
/// of their own, which nobody sent.
macro_rules! is_in_window {
    () => {
        "e.workspace_id = w.workspace_id AND e.origin NOT IN ({CALLED}, {TEST}) AND e.id >= w.first_id
         AND (e.id < w.end_id OR e.arrived_at BETWEEN w.from_at AND w.to_at
              OR (e.reconciliation_id IS NOT NULL AND e.occurred_at BETWEEN w.from_at AND w.to_at))
         AND (w.source_id IS NULL OR e.source_id = w.source_id)
         AND (w.account IS NULL OR e.account = w.account)"
    };
}

/// Returns the condition on `runs r` for those of a recovery's events. `recovery` is its placeholder.
pub(crate) fn covers_run(recovery: &str) -> String {
    format!(
        "(SELECT TRUE FROM recoveries w CROSS JOIN events e WHERE w.id = {recovery} AND e.id = r.event_id AND {})",
        fragment!(is_in_window!())
    )
}

#[derive(Debug, Clone, Copy)]
pub struct Window<'a> {
    pub workspace: WorkspaceId,
    pub from: Time,
    /// Included.
    pub to: Time,
    pub source: Option<SourceId>,
    pub account: Option<&'a str>,
}

pub fn insert(
    tx: &mut Tx<'_>,
    id: RecoveryId,
    window: Window<'_>,
    state: &impl Stored,
) -> Result<()> {
    let state = to_json(state)?;
    let end = just_after(window.to);
    tx.write(
        sql!(
            "INSERT INTO recoveries (id, workspace_id, from_at, to_at, first_id, end_id, source_id, account, state,
                                     active)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, 1)"
        ),
        &params![
            id, window.workspace, window.from, window.to, EventId::first_at(window.from), EventId::first_at(end),
            window.source, window.account, &state,
        ],
    )
}

pub fn get<State: Stored>(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    id: RecoveryId,
) -> Result<Option<State>> {
    let one = sql!("SELECT state FROM recoveries WHERE id = ?1 AND workspace_id = ?2");
    tx.first(one, &params![id, workspace], |row| row.json())
}

/// Lists recoveries newest first, with one more than the limit if there is one.
pub fn list<State: Stored>(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    page: Paging<RecoveryId>,
) -> Result<Vec<State>> {
    let before = page.before.unwrap_or(RecoveryId(i64::MAX));
    let select = sql!(
        "SELECT state FROM recoveries WHERE workspace_id = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3"
    );
    let values = params![workspace, before, page.limit + 1];
    tx.all(select, &values, |row| row.json())
}

/// Returns the ids of a workspace's recoveries that come next after `after`, oldest first.
pub fn ids(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    after: RecoveryId,
    limit: usize,
) -> Result<Vec<RecoveryId>> {
    let next =
        sql!("SELECT id FROM recoveries WHERE workspace_id = ?1 AND id > ?2 ORDER BY id LIMIT ?3");
    tx.rows(next, &params![workspace, after, limit])
}

/// Returns the ids of the recoveries that have not ended.
pub fn active(tx: &mut Tx<'_>) -> Result<Vec<RecoveryId>> {
    tx.rows(sql!("SELECT id FROM recoveries WHERE active = 1"), &[])
}

/// Returns the recovery's state, which nobody else can change until the transaction ends.
pub fn lock<State: Stored>(tx: &mut Tx<'_>, id: RecoveryId) -> Result<Option<State>> {
    let lock = sql!("SELECT state FROM recoveries WHERE id = ?1 /*pg FOR UPDATE */");
    tx.first(lock, &params![id], |row| row.json())
}

pub fn save(tx: &mut Tx<'_>, id: RecoveryId, state: &impl Stored, is_active: bool) -> Result<()> {
    let save = sql!("UPDATE recoveries SET state = ?2, active = ?3 WHERE id = ?1");
    tx.write(save, &params![id, &to_json(state)?, is_active])
}

pub fn has_account(tx: &mut Tx<'_>, source: SourceId, account: &str) -> Result<bool> {
    let one = sql!("SELECT source_id FROM accounts WHERE source_id = ?1 AND name = ?2");
    tx.exists(one, &params![source, account])
}

/// Counts the deliveries in a source's quarantine that first came in the window. If the window has an account, only
/// those that claim to be from it count.
pub fn quarantined(tx: &mut Tx<'_>, source: SourceId, window: Window<'_>) -> Result<u64> {
    let first = QuarantineId::first_at(window.from);
    let end = QuarantineId::first_at(just_after(window.to));
    let select = sql!(
        "SELECT COUNT(*) FROM quarantine
         WHERE source_id = ?1 AND id >= ?2 AND id < ?3 AND COALESCE(account = ?4, ?4 IS NULL)"
    );
    tx.value(select, &params![source, first, end, window.account])
}

/// Returns how many of a hook's runs in the window are executing, or due by `now`, in a lane up to `last_lane`. A retry
/// that has had an attempt since the recovery began is not waited for again.
pub fn awaited(
    tx: &mut Tx<'_>,
    id: RecoveryId,
    hook: HookId,
    last_lane: Lane,
    now: Time,
) -> Result<u64> {
    let select = sql!(
        "SELECT COUNT(*)
         FROM (SELECT run_id FROM queue WHERE hook_id = ?2 AND node_id IS NOT NULL AND lane <= ?3
               UNION ALL
               SELECT run_id FROM queue
               WHERE hook_id = ?2 AND node_id IS NULL AND lane IN ({LIVE}, {RETRY}, {BATCH}) AND lane <= ?3 AND due_at <= ?4
                 AND wait_reason <> {BLOCKED}) AS q
         WHERE (SELECT TRUE FROM recoveries w CROSS JOIN runs r CROSS JOIN events e
                WHERE w.id = ?1 AND r.id = q.run_id AND e.id = r.event_id
                  AND (r.status <> {SCHEDULED_RETRY} OR r.updated_at < ?5) AND ",
        is_in_window!(),
        ")"
    );
    tx.value(select, &params![id, hook, last_lane, now, id.created_at()])
}

#[derive(Debug)]
pub struct WindowEvent {
    pub id: EventId,
    pub source: Option<SourceId>,
    pub event_type: String,
    pub was_quarantined: bool,
    pub was_recovered: bool,
    pub is_late_duplicate: bool,
}

from_row!(WindowEvent: id, source, event_type, was_quarantined, was_recovered, is_late_duplicate);

macro_rules! select_events {
    ($range:literal) => {
        concat!(
            "SELECT e.id, e.source_id, e.type, e.arrived_at IS NOT NULL, e.reconciliation_id IS NOT NULL,
                    e.duplicate_of IS NOT NULL
             FROM events e
             WHERE e.id > ?2 AND ", $range, " AND (SELECT TRUE FROM recoveries w WHERE w.id = ?1 AND ",
            is_in_window!(),
            ") ORDER BY e.id LIMIT ?4"
        )
    };
}

/// Returns the window's next events in the order of their ids. An empty list means that there are no more.
pub fn events(
    tx: &mut Tx<'_>,
    id: RecoveryId,
    window: Window<'_>,
    after: Option<EventId>,
    limit: usize,
) -> Result<Vec<WindowEvent>> {
    let before_first = EventId(EventId::first_at(window.from).0 - 1);
    let last = EventId(EventId::first_at(just_after(window.to)).0 - 1);
    let after = after.unwrap_or(before_first);
    let stored_within = sql!(select_events!("e.id <= ?3"));
    let stored_later = sql!(select_events!(
        "e.id <= ?3 AND (e.arrived_at IS NOT NULL OR e.reconciliation_id IS NOT NULL)"
    ));
    for (statement, after, last) in [
        (stored_within, after, last),
        (stored_later, after.max(last), EventId(i64::MAX)),
    ] {
        let found: Vec<_> = tx.rows(statement, &params![id, after, last, limit])?;
        if !found.is_empty() {
            return Ok(found);
        }
    }
    Ok(Vec::new())
}

/// The latest run of a chain.
#[derive(Debug)]
pub struct LatestRun {
    pub event: EventId,
    pub id: RunId,
    pub hook: HookId,
    pub status: RunStatus,
    /// It is a replay, or has had more than one attempt.
    pub is_repeat: bool,
    pub whole_state: bool,
    pub error_code: Option<String>,
    pub error_group: Option<String>,
}

from_row!(LatestRun: event, id, hook, status, is_repeat, whole_state, error_code, error_group);

/// Returns the latest run of each of the events' chains, in no promised order and without live tests.
pub fn latest_runs(tx: &mut Tx<'_>, events: &[WindowEvent]) -> Result<Vec<LatestRun>> {
    let select = sql!(
        "SELECT event_id, id, hook_id, status, chain_id IS NOT NULL OR attempt > 1, whole_state, error_code,
                error_group
         FROM runs WHERE event_id = ?1 AND latest_run_id IS NULL AND origin + 0 <> {TEST}"
    );
    tx.rows_each(select, events.iter().map(|event| params![event.id]))
}

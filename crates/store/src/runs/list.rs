//! Runs as the log shows them.

use rehook_model::api::{Paging, Run};
use rehook_model::eligibility::ChainState;
use rehook_model::{HookId, RunError, RunId, RunStatus, Time, WorkspaceId};

use super::Selection;
use crate::tx::{fragment, sql};
use crate::value::{Row, params};
use crate::{Result, Tx};

/// A run, with what is needed to tell whether it is replayable. The run's `replayable` is left false here.
#[derive(Debug, Clone)]
pub struct Listed {
    pub run: Run,
    pub hook: HookId,
    pub state: ChainState,
    pub skip_completed: bool,
}

macro_rules! select_runs {
    () => {
        "SELECT r.id, r.hook_id, r.status, r.attempt, q.node_id IS NOT NULL,
                CASE WHEN q.lane <> {PARKED} AND q.due_at > 0 THEN q.due_at END, r.updated_at, r.error_code,
                r.error_message, r.erased, r.skip_completed, h.name, r.event_id, r.type, e.resource_id, r.account,
                r.origin, r.replayed_from, COALESCE(r.latest_run_id, r.id), r.parent_run_id, r.batch_id,
                r.has_failed_actions, r.usage, r.error_group
         FROM runs r
         LEFT JOIN hooks h ON h.id = r.hook_id
         LEFT JOIN events e ON e.id = r.event_id
         LEFT JOIN queue q ON q.run_id = r.id "
    };
}

fn read(row: &mut Row<'_>) -> Result<Listed> {
    let (id, hook, stored, attempt): (RunId, HookId, RunStatus, u32) = row.get()?;
    let (is_claimed, due_at, updated_at): (bool, Option<Time>, Time) = row.get()?;
    let (code, message): (Option<&str>, Option<&str>) = row.get()?;
    let error = code.zip(message).map(|it| RunError::new(it.0, it.1));
    let (erased, skip_completed) = row.get()?;
    let status = match is_claimed {
        true => RunStatus::Running,
        false => stored,
    };
    let is_waiting = matches!(status, RunStatus::Waiting | RunStatus::ScheduledRetry);
    let cause = error.as_ref().filter(|_| stored.is_unresolved());
    let run = Run {
        id,
        hook: row.get()?,
        event_id: row.get()?,
        event_type: row.get()?,
        resource_id: row.get()?,
        account: row.get()?,
        status,
        origin: row.get()?,
        attempt: attempt + u32::from(is_claimed && stored == RunStatus::ScheduledRetry),
        created_at: id.created_at(),
        finished_at: status.is_finished().then_some(updated_at),
        next_attempt_at: due_at.filter(|at| is_waiting && *at != Time::NEVER),
        replayed_from: row.get()?,
        latest_run_id: row.get()?,
        parent_run_id: row.get()?,
        batch_id: row.get()?,
        replayable: false,
        has_failed_actions: row.get()?,
        usage: row.get()?,
        // The column is cleared by a replay, which must not change how the run reads.
        error_group: Option::or_else(row.get()?, || cause.map(RunError::group)),
        error,
        output: None,
        attempts: None,
        steps: None,
        actions: None,
        logs: None,
    };
    let state = ChainState {
        id,
        status,
        origin: run.origin,
        parent: run.parent_run_id,
        updated_at,
        erased,
        recovered: false,
        outcome_unknown: false,
        superseded: false,
    };
    Ok(Listed {
        run,
        hook,
        state,
        skip_completed,
    })
}

pub fn get(tx: &mut Tx<'_>, workspace: WorkspaceId, id: RunId) -> Result<Option<Listed>> {
    let select = sql!(select_runs!(), "WHERE r.id = ?1 AND h.workspace_id = ?2");
    tx.first(select, &params![id, workspace], read)
}

/// Lists runs newest first, with one more than the limit if there is one.
pub fn list(tx: &mut Tx<'_>, selection: &Selection, page: Paging<RunId>) -> Result<Vec<Listed>> {
    let (table, mut all) = selection.to_sql(tx)?;
    all.compare("r.id <", page.before);
    let limit = page.limit + 1;
    // With one table in the inner query, SQLite merges the index's ranges instead of sorting them all.
    let ids = format!("SELECT r.id FROM {table} WHERE {all} ORDER BY r.id DESC LIMIT {limit}");
    let select = fragment!(select_runs!());
    let sql = format!("{select} WHERE r.id IN ({ids}) ORDER BY r.id DESC");
    tx.all(&sql, &all.params, read)
}

/// Loads the runs with these ids, newest first.
pub(super) fn listed(tx: &mut Tx<'_>, ids: &[RunId]) -> Result<Vec<Listed>> {
    let one = sql!(select_runs!(), "WHERE r.id = ?1");
    let mut runs = tx.all_each(one, ids.iter().map(|id| params![*id]), read)?;
    runs.sort_by_key(|it| std::cmp::Reverse(it.run.id));
    Ok(runs)
}

pub fn count(tx: &mut Tx<'_>, selection: &Selection) -> Result<u64> {
    let (table, all) = selection.to_sql(tx)?;
    let sql = format!("SELECT COUNT(*) FROM {table} WHERE {all}");
    tx.value(&sql, &all.params)
}

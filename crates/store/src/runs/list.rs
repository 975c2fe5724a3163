//! Runs as the log shows them.

use rehook_model::api::{Paging, Run};
use rehook_model::eligibility::ChainState;
use rehook_model::{HookId, RunError, RunId, RunStatus, Time, WorkspaceId};

use super::Selection;
use crate::tx::{fragment, sql};
use crate::value::{Row, params};
use crate::{Result, Tx};

/// A run, with what is needed to tell whether it is replayable, which is left false here.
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
    let (id, hook, stored, attempt): (RunId, HookId, RunStatus, u32) =
        (row.get()?, row.get()?, row.get()?, row.get()?);
    let (is_claimed, due_at, updated_at): (bool, Option<Time>, Time) =
        (row.get()?, row.get()?, row.get()?);
    let error = row
        .get::<Option<&str>>()?
        .zip(row.get::<Option<&str>>()?)
        .map(|(code, message)| RunError::new(code, message));
    let (erased, skip_completed) = (row.get()?, row.get()?);
    let status = if is_claimed {
        RunStatus::Running
    } else {
        stored
    };
    let is_resting = matches!(status, RunStatus::Waiting | RunStatus::ScheduledRetry);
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
        next_attempt_at: due_at.filter(|at| is_resting && *at != Time::NEVER),
        replayed_from: row.get()?,
        latest_run_id: row.get()?,
        parent_run_id: row.get()?,
        batch_id: row.get()?,
        replayable: false,
        has_failed_actions: row.get()?,
        usage: row.get()?,
        // The column is cleared by a replay, which must not change how the run reads.
        error_group: row.get::<Option<String>>()?.or_else(|| {
            error
                .as_ref()
                .filter(|_| stored.is_unresolved())
                .map(RunError::group)
        }),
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
    tx.first(
        sql!(select_runs!(), "WHERE r.id = ?1 AND h.workspace_id = ?2"),
        &params![id, workspace],
        read,
    )
}

/// Newest first, with one more than the limit if there is one.
pub fn list(tx: &mut Tx<'_>, selection: &Selection, page: Paging<RunId>) -> Result<Vec<Listed>> {
    let (table, mut all) = selection.to_sql(tx)?;
    all.compare("r.id <", page.before);
    // With one table in the inner query, SQLite merges the index's ranges instead of sorting them all.
    let ids = format!(
        "SELECT r.id FROM {table} WHERE {} ORDER BY r.id DESC LIMIT {}",
        all.sql(),
        page.limit + 1
    );
    tx.all(
        &format!(
            "{} WHERE r.id IN ({ids}) ORDER BY r.id DESC",
            fragment!(select_runs!())
        ),
        &all.params,
        read,
    )
}

/// Newest first.
pub(super) fn listed(tx: &mut Tx<'_>, ids: &[RunId]) -> Result<Vec<Listed>> {
    let one = sql!(select_runs!(), "WHERE r.id = ?1");
    let mut runs = tx.all_each(one, ids.iter().map(|id| params![*id]), read)?;
    runs.sort_by_key(|it| std::cmp::Reverse(it.run.id));
    Ok(runs)
}

pub fn count(tx: &mut Tx<'_>, selection: &Selection) -> Result<u64> {
    let (table, all) = selection.to_sql(tx)?;
    let count = tx.first(
        &format!("SELECT COUNT(*) FROM {table} WHERE {}", all.sql()),
        &all.params,
        |row| row.get(),
    )?;
    Ok(count.unwrap_or(0))
}

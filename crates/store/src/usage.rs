//! How many actions each hook has sent, by month.

use rehook_model::plan::Plan;
use rehook_model::{HookId, RunId, Time, WorkspaceId};

use crate::locks::HookLock;
use crate::tx::sql;
use crate::value::{from_row, params};
use crate::{Result, Tx};

/// Returns how many actions count against the plan's limit.
pub fn used(tx: &mut Tx<'_>, workspace: WorkspaceId, plan: &Plan, now: Time) -> Result<u64> {
    let since = match plan.limit_is_monthly() {
        true => now.month(),
        false => 0,
    };
    let sum = sql!(
        "SELECT CAST(SUM(actions) AS BIGINT) FROM usage WHERE workspace_id = ?1 AND month >= ?2"
    );
    let sum: Option<u64> = tx.value(sum, &params![workspace, since])?;
    Ok(sum.unwrap_or(0))
}

/// Returns how many more actions the plan allows, if it has a limit.
pub fn left(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    plan: &Plan,
    now: Time,
) -> Result<Option<u64>> {
    plan.action_limit
        .map(|limit| Ok(limit.saturating_sub(used(tx, workspace, plan, now)?)))
        .transpose()
}

/// Works like [`left`], and keeps other transactions from spending until this one ends.
pub fn reserve(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    plan: &Plan,
    now: Time,
) -> Result<Option<u64>> {
    if plan.action_limit.is_some() {
        let lock = sql!("SELECT id FROM workspaces WHERE id = ?1 /*pg FOR UPDATE */");
        tx.write(lock, &params![workspace])?;
    }
    left(tx, workspace, plan, now)
}

pub fn add(
    tx: &mut Tx<'_>,
    workspace: WorkspaceId,
    hook: HookId,
    actions: u64,
    now: Time,
) -> Result<()> {
    if actions == 0 {
        return Ok(());
    }
    let insert = sql!(
        "INSERT INTO usage (workspace_id, month, hook_id, actions) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (workspace_id, month, hook_id) DO UPDATE SET actions = usage.actions + excluded.actions"
    );
    tx.write(insert, &params![workspace, now.month(), hook, actions])
}

/// Adds to each run's own count.
pub fn add_to_runs(tx: &mut Tx<'_>, _: HookLock<'_>, sent: &[(RunId, u64)]) -> Result<()> {
    let add = sql!("UPDATE runs SET usage = usage + ?2 WHERE id = ?1");
    let rows = sent.iter().map(|(run, actions)| params![*run, *actions]);
    tx.write_each(add, rows)
}

pub struct Sent {
    /// As [`Time::month`] gives it.
    pub month: i64,
    pub hook: HookId,
    pub actions: u64,
}

from_row!(Sent: month, hook, actions);

/// Returns the counts with the newest month first, and within a month the busiest hook.
pub fn history(tx: &mut Tx<'_>, workspace: WorkspaceId) -> Result<Vec<Sent>> {
    let all = sql!(
        "SELECT month, hook_id, actions FROM usage WHERE workspace_id = ?1
          ORDER BY month DESC, actions DESC, hook_id"
    );
    tx.rows(all, &params![workspace])
}

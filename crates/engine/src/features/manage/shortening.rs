//! Keeps a slip in a plan, such as `30m` for `30d` or a table left out, from removing history.

use std::time::Duration;

use rehook_model::Problem;
use rehook_model::plan::{Plan, PlanConfig};
use rehook_store::audit;

use crate::base::{Result, Transaction, Workspace};

/// A younger workspace is being set up, and its plan changes freely.
const SETTING_UP: Duration = Duration::from_hours(1);

/// The refusal that `plan` meets unless the caller means to shorten the retention.
///
/// It goes by the workspace's age, as no index finds a workspace's oldest event.
pub(crate) fn shortening_refusal(
    tx: &mut Transaction<'_>,
    workspace: &Workspace,
    plan: &PlanConfig,
) -> Result<Option<Problem>> {
    let old = workspace.plan.retention;
    let new = Plan::from(plan).retention;
    if new >= old {
        return Ok(None);
    }
    let began = audit::began_at(tx, workspace.id)?;
    let is_older = began.is_some_and(|at| tx.now().since(at) > new.0.max(SETTING_UP));
    let detail = format!(
        "this shortens the retention from {old} to {new}, which removes the older runs and payloads at once and for \
         good; keep a retention of {old}, or confirm with --shorten-retention (in the API, ?shortenRetention=true)"
    );
    Ok(is_older.then(|| Problem::refused("shortens_retention", detail)))
}

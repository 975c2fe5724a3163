//! One recovery under way, as its steps see it.

use rehook_model::api::Recovery;
use rehook_model::{BatchId, WorkspaceId};
use rehook_store::Tx;
use rehook_store::jobs::Lease;
use rehook_store::recoveries::Window;

use crate::base::{CallerDb, Error, Result};
use crate::features::batch::batches::{BatchCommand, Batches};
use crate::features::reconcile::reconciliations::Reconciliations;
use crate::features::recovery_state::RecoveryState;
use crate::features::scrubbing::scrub_recovery;

pub(super) struct Recovering {
    /// It acts as whoever asked for the recovery, so its reconciliations and batches are theirs in the audit log.
    pub db: CallerDb,
    pub batches: Batches,
    pub reconciliations: Reconciliations,
    pub lease: Lease,
    pub state: RecoveryState,
}

/// Stores the state, or fails if the job has been revoked or taken over. A recovery that has ended loses its job.
pub(super) fn save_state(tx: &mut Tx<'_>, lease: Lease, state: &RecoveryState) -> Result<()> {
    match state.recovery.step {
        Some(_) => lease.check(tx)?,
        None => lease.finish(tx)?,
    }
    state.save(tx)?;
    // An erasure may have come between the receipt's making and now.
    match state.recovery.receipt {
        Some(_) => scrub_recovery(tx, state.recovery.id),
        None => Ok(()),
    }
}

pub(super) fn window(recovery: &Recovery, workspace: WorkspaceId) -> Window<'_> {
    Window {
        workspace,
        from: recovery.from,
        to: recovery.to,
        source: None,
        account: recovery.account.as_deref(),
    }
}

pub(super) async fn cancel_if_active(batches: &Batches, id: BatchId) -> Result<()> {
    match batches.command(&id.to_string(), BatchCommand::Cancel).await {
        Err(Error::Problem(problem)) if problem.code == "batch_ended" => Ok(()),
        other => other.map(drop),
    }
}

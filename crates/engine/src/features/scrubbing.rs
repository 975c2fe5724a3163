//! Takes the errors of erased and expired runs out of the records that quote them. An error may hold a piece of a payload.

use rehook_model::RecoveryId;
use rehook_model::eligibility::Refusal;
use rehook_store::erasure::removal;
use rehook_store::{Tx, recoveries};
use rehook_wording::batch::scrubbed;

use crate::base::{HookTransaction, Result};
use crate::features::recovery_state::RecoveryState;

const NOT_KEPT: &str = "the run that this quoted has been erased, or has expired";

/// A batch that has paused itself quotes the error of one of its runs.
pub(crate) fn scrub_batch(locked: &mut HookTransaction<'_, '_>) -> Result<()> {
    if let Some(id) = locked.active_batch()?
        && let Some(message) = &mut locked.batch(id)?.progress.message
    {
        *message = scrubbed(message).to_owned();
    }
    Ok(())
}

/// A recovery's receipt quotes one run of each error group. Only a run that is intact stays quoted.
pub(crate) fn scrub_recovery(tx: &mut Tx<'_>, id: RecoveryId) -> Result<()> {
    let Some(mut state) = recoveries::lock::<RecoveryState>(tx, id)? else {
        return Ok(());
    };
    let mut has_changed = false;
    let receipt = state.recovery.receipt.iter_mut();
    for group in receipt.flat_map(|it| &mut it.error_groups) {
        if group.message != NOT_KEPT && !removal::is_intact(tx, group.run_id)? {
            group.code = Refusal::EventUnavailable.to_string();
            group.message = NOT_KEPT.to_owned();
            has_changed = true;
        }
    }
    if has_changed {
        state.save(tx)?;
    }
    Ok(())
}

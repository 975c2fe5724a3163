//! What is a replay by another name is held to the plan's terms for one.

use rehook_model::eligibility::Refusal;
use rehook_model::{Mode, Time, WorkspaceId};
use rehook_store::{Tx, runs};

use crate::Result;
use crate::catalog::{Catalog, Hook};
use crate::log::one_event;

impl Catalog {
    pub fn require_replay(&self, workspace: WorkspaceId) -> Result<()> {
        match self.workspace(workspace)?.plan.replay {
            true => Ok(()),
            false => Err(Refusal::PlanExcludesReplay.problem().into()),
        }
    }

    /// Whether the plan lets `hook` start a new chain on a stored event.
    pub fn check_rerun(&self, tx: &mut Tx<'_>, hook: &Hook, event: &str, now: Time) -> Result<()> {
        let event = one_event(tx, hook.row.workspace, event)?.event.id;
        self.require_replay(hook.row.workspace)?;
        // As for a replay, the window runs from the end of the hook's latest run on the event.
        let first = runs::first_run_of(tx, hook.id(), event)?;
        let since = match runs::latest(tx, first)?.into_values().next() {
            Some(latest) if latest.standing.status.is_finished() => latest.standing.updated_at,
            Some(_) => now,
            None => event.created_at(),
        };
        if since < self.gate(tx, hook, now)?.oldest(Mode::Replay) {
            return Err(Refusal::EventExpired.problem().into());
        }
        Ok(())
    }
}

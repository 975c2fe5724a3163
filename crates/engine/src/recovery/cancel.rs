//! Ends a recovery early. It starts nothing more, and still gives its receipt.

use rehook_model::api::Recovery;
use rehook_model::{BatchId, Problem};
use rehook_store::recoveries;

use super::job::{self, Job, State};
use crate::batch::BatchCommand;
use crate::{Caller, Engine, Error, Result};

impl Engine {
    /// The recovery stays `running` until its executing runs have finished.
    pub async fn cancel_recovery(&self, caller: &Caller, id: &str) -> Result<Recovery> {
        let (id, who) = (self.recovery(caller, id).await?.id, caller.clone());
        let marked = self.write(move |core, tx, _| {
            // The new epoch fences the job, so that it can start no further batch.
            let unclaimed = recoveries::unclaim::<State>(tx, who.workspace, id)?;
            let (epoch, mut state) = unclaimed.ok_or_else(|| {
                let detail = format!("recovery {id} has ended, so there is nothing to cancel");
                Problem::refused("recovery_ended", detail)
            })?;
            if state.cancelled_by.is_none() && !state.recovery.dry_run {
                core.audit(tx, &who, "recovery.cancel", id, serde_json::json!({}))?;
            }
            state.cancelled_by.get_or_insert(who.name);
            state.save(tx, epoch).map(|()| state)
        });
        let state = marked.await?;
        let batches: Vec<_> = state.hooks.iter().filter_map(|it| it.sending).collect();
        for batch in batches {
            self.cancel_if_active(caller, batch).await?;
        }
        self.in_background(job::carry_out(self.clone(), id));
        Ok(state.into_view())
    }

    pub(super) async fn cancel_if_active(&self, caller: &Caller, batch: BatchId) -> Result<()> {
        let (name, cancel) = (batch.to_string(), BatchCommand::Cancel);
        match self.command_batch(caller, &name, cancel).await {
            Err(Error::Problem(problem)) if problem.code == "batch_ended" => Ok(()),
            other => other.map(drop),
        }
    }
}

impl Job {
    /// Gives whether all of its batches have ended.
    pub(super) async fn wind_down(&mut self) -> Result<bool> {
        for index in 0..self.state.hooks.len() {
            self.state.hooks[index].done.waiting_for = None;
            if let Some(batch) = self.state.hooks[index].sending {
                // The request may have been cut off before it came to this one.
                self.engine.cancel_if_active(&self.caller, batch).await?;
                self.watch_batch(index, batch).await?;
            }
        }
        self.state.recovery.awaited = 0;
        Ok(self.state.hooks.iter().all(|hook| hook.sending.is_none()))
    }
}

//! Replay, retry and cancel of one run.

use rehook_model::api::{ReplayRequest, RetryRequest, Run};
use rehook_model::eligibility::{Asker, Gate, Refusal};
use rehook_model::{Mode, Problem, RunId, RunStatus};
use rehook_store::runs::{self, Latest};
use rehook_store::{Tx, queue};
use serde_json::json;

use crate::engine::Core;
use crate::ledger::{Ledger, Restart, Transition, Verdict, cancelled};
use crate::log::{no_such_run, run_id};
use crate::{Caller, Engine, Result};

/// The chain of `named`, if a person may take it up again in this way.
fn eligible(tx: &mut Tx<'_>, gate: Gate, named: RunId, mode: Mode, force: bool) -> Result<Latest> {
    let latest = runs::latest(tx, [named])?
        .remove(&named)
        .ok_or_else(|| no_such_run(named))?;
    let verdict = gate.check(mode).and_then(|()| {
        latest
            .standing
            .check(mode, Asker::Person { named, force }, &gate)
    });
    verdict.map_err(|refusal| latest.standing.problem(refusal))?;
    Ok(latest)
}

/// An expired run leaves no trace, but its id tells its age.
fn missing(core: &Core, tx: &mut Tx<'_>, caller: &Caller, id: RunId) -> Result<Problem> {
    let plan = core.fresh_catalog(tx)?.workspace(caller.workspace)?.plan;
    let is_old = core.clock.now().since(id.created_at()) > plan.retention.0;
    Ok(match is_old && runs::latest(tx, [id])?.is_empty() {
        true => Refusal::EventExpired.problem(),
        false => no_such_run(id),
    })
}

impl Engine {
    /// Does `change` to the run's chain, enters it in the audit log, and shows the run that it gives.
    async fn change_chain(
        &self,
        caller: &Caller,
        id: RunId,
        action: &'static str,
        change: impl FnOnce(&mut Ledger<'_, '_>) -> Result<(RunId, serde_json::Value)> + Send + 'static,
    ) -> Result<Run> {
        let caller = caller.clone();
        self.write(move |core, tx, wake| {
            let Some(hook) = runs::get(tx, caller.workspace, id)?.map(|it| it.hook) else {
                return Err(missing(core, tx, &caller, id)?.into());
            };
            let mut ledger = Ledger::open(core, tx, hook)?;
            let (shown, details) = change(&mut ledger)?;
            wake.extend(ledger.close()?.into_iter().chain([hook]));
            core.audit(tx, &caller, action, id, details)?;
            core.run_view(tx, caller.workspace, shown)
        })
        .await
    }

    /// Why a replay or a retry of this run would be refused now, if it would.
    pub async fn refusal(
        &self,
        caller: &Caller,
        id: RunId,
        mode: Mode,
        force: bool,
    ) -> Result<Option<Problem>> {
        let workspace = caller.workspace;
        self.read(move |core, tx| {
            let run = runs::get(tx, workspace, id)?.ok_or_else(|| no_such_run(id))?;
            let catalog = core.fresh_catalog(tx)?;
            let gate = catalog.gate(tx, catalog.hook(run.hook)?, core.clock.now())?;
            match eligible(tx, gate, id, mode, force) {
                Err(crate::Error::Problem(problem)) => Ok(Some(problem)),
                other => other.map(|_| None),
            }
        })
        .await
    }

    pub async fn replay(&self, caller: &Caller, id: &str, request: ReplayRequest) -> Result<Run> {
        let (
            id,
            ReplayRequest {
                force,
                skip_completed,
                allow_changed,
            },
        ) = (run_id(id)?, request);
        self.change_chain(caller, id, "replay", move |ledger| {
            let gate = ledger.gate()?;
            let latest = eligible(ledger.tx, gate, id, Mode::Replay, force)?;
            let how = Restart { skip_completed, allow_changed, resend_unknown: true, batch: None };
            let new = ledger.replay(vec![(id, latest)], how)?.pop().unwrap_or(id);
            Ok((new, json!({ "runId": new, "force": force, "skipCompleted": skip_completed, "allowChanged": allow_changed })))
        })
        .await
    }

    pub async fn retry(&self, caller: &Caller, id: &str, request: RetryRequest) -> Result<Run> {
        let id = run_id(id)?;
        self.change_chain(caller, id, "retry", move |ledger| {
            let gate = ledger.gate()?;
            let latest = eligible(ledger.tx, gate, id, Mode::Retry, false)?;
            ledger.retry(
                vec![latest],
                Restart {
                    allow_changed: request.allow_changed,
                    resend_unknown: true,
                    ..Restart::default()
                },
            )?;
            Ok((id, json!(request)))
        })
        .await
    }

    /// A run that is executing sends no further write, and ends once what it has in flight has settled.
    /// The runs that it is waiting for are cancelled too.
    pub async fn cancel(&self, caller: &Caller, id: &str) -> Result<Run> {
        let id = run_id(id)?;
        let run = self.cancel_one(caller, id).await?;
        let mut parents = vec![id];
        while let Some(parent) = parents.pop() {
            for child in self
                .core
                .store
                .read(move |tx| runs::unfinished_children(tx, parent))
                .await?
            {
                match self.cancel_one(caller, child).await {
                    Ok(_) | Err(crate::Error::Problem(_)) => parents.push(child),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(run)
    }

    async fn cancel_one(&self, caller: &Caller, id: RunId) -> Result<Run> {
        self.change_chain(caller, id, "cancel", move |ledger| {
            let queued = queue::tickets(ledger.tx, [id])?
                .remove(&id)
                .zip(runs::latest(ledger.tx, [id])?.remove(&id));
            match queued {
                None => {
                    return Err(Problem::refused(
                        "already_finished",
                        format!("{id} has finished, so there is nothing to cancel"),
                    )
                    .into());
                }
                Some(((_, Some(_node)), _)) => queue::mark_cancelled(ledger.tx, id)?,
                Some(((ticket, None), run)) => {
                    let verdict = Verdict::Closed(RunStatus::Cancelled, cancelled());
                    ledger.settle(vec![(
                        ticket,
                        Transition::new(verdict, run.attempt, run.standing.parent),
                    )])?;
                }
            }
            Ok((id, json!({})))
        })
        .await
    }
}

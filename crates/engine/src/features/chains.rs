//! Starting, replaying, retrying and cancelling one run.

use rehook_model::api::{ReplayRequest, RetryRequest, Run, RunRequest};
use rehook_model::eligibility::{Asker, Gate, Refusal};
use rehook_model::event::Facts;
use rehook_model::{Mode, Origin, Problem, RunId, RunStatus};
use rehook_store::runs::{self, Latest};
use rehook_store::{Tx, queue};
use rehook_wording::prelude::*;
use serde_json::{Value, json};

use crate::base::runs::hook_transaction::restart::Restart;
use crate::base::runs::lookup::{no_such_run, run_id};
use crate::base::runs::view::run_view;
use crate::base::{
    Caller, CallerDb, Error, HookTransaction, Result, Transaction, Transition, Verdict, audit,
    cancelled,
};
use crate::features::trigger::{checked_input, start_chain};

/// The chain of `named`, if a person may take it up again in this way.
fn eligible(tx: &mut Tx<'_>, gate: Gate, named: RunId, mode: Mode, force: bool) -> Result<Latest> {
    let latest = runs::latest(tx, [named])?.remove(&named);
    let latest = latest.ok_or_else(|| no_such_run(named))?;
    let asker = Asker::Person { named, force };
    let verdict = gate.check(mode);
    let verdict = verdict.and_then(|()| latest.state.check(mode, asker, &gate));
    verdict.map_err(|refusal| latest.state.problem(refusal))?;
    Ok(latest)
}

/// An expired run leaves no trace, but its id tells its age.
fn missing(tx: &mut Transaction<'_>, caller: &Caller, id: RunId) -> Result<Problem> {
    let plan = tx.catalog()?.workspace(caller.workspace)?.plan;
    let is_old = tx.now().since(id.created_at()) > plan.retention.0;
    Ok(match is_old && runs::latest(tx, [id])?.is_empty() {
        true => Refusal::EventExpired.problem(),
        false => no_such_run(id),
    })
}

pub struct Chains {
    pub(crate) db: CallerDb,
}

impl Chains {
    /// Does `change` to the run's chain, enters it in the audit log, and shows the run that it gives.
    async fn change_chain(
        &self,
        id: RunId,
        action: &'static str,
        change: impl FnOnce(&mut HookTransaction<'_, '_>) -> Result<(RunId, Value)> + Send + 'static,
    ) -> Result<Run> {
        let written = self.db.write(move |tx, caller| {
            let Some(hook) = runs::get(tx, caller.workspace, id)?.map(|it| it.hook) else {
                return Err(missing(tx, caller, id)?.into());
            };
            let mut locked = HookTransaction::open(tx, hook)?;
            let (shown, details) = change(&mut locked)?;
            locked.close()?;
            tx.wake(hook);
            audit(tx, caller, action, id, details)?;
            run_view(tx, caller.workspace, shown)
        });
        written.await
    }

    /// Gives the reason why a replay or a retry of this run would be refused now, if it would.
    pub async fn refusal(&self, id: RunId, mode: Mode, force: bool) -> Result<Option<Problem>> {
        let read = self.db.read(move |tx, caller| {
            let run = runs::get(tx, caller.workspace, id)?.ok_or_else(|| no_such_run(id))?;
            let catalog = tx.catalog()?;
            let now = tx.now();
            let gate = catalog.gate(tx, catalog.hook(run.hook)?, now)?;
            match eligible(tx, gate, id, mode, force) {
                Err(Error::Problem(problem)) => Ok(Some(problem)),
                other => other.map(|_| None),
            }
        });
        read.await
    }

    pub async fn start(&self, hook: &str, request: RunRequest, key: Option<String>) -> Result<Run> {
        let most = Facts::LONGEST;
        let is_invalid = |key: &String| key.is_empty() || key.len() > most;
        if key.as_ref().is_some_and(is_invalid) {
            let remedy = format!("an Idempotency-Key is 1 to {most} bytes");
            return Err(Problem::invalid(remedy).into());
        }
        let hook = hook.to_owned();
        let started = self.db.write(move |tx, caller| {
            let catalog = tx.catalog()?;
            let hook = catalog.hook_named(caller.workspace, &hook)?;
            let input = checked_input(tx, &catalog, hook, request)?;
            let run = start_chain(tx, &catalog, hook, input, Origin::Api, key.as_deref())?;
            run_view(tx, caller.workspace, run)
        });
        started.await
    }

    pub async fn replay(&self, id: &str, request: ReplayRequest) -> Result<Run> {
        let id = run_id(id)?;
        self.change_chain(id, "replay", move |locked| {
            let gate = locked.gate()?;
            let latest = eligible(locked.tx, gate, id, Mode::Replay, request.force)?;
            let how = Restart {
                skip_completed: request.skip_completed,
                allow_changed: request.allow_changed,
                resend_unknown: true,
                batch: None,
            };
            let new = locked.replay(vec![(id, latest)], how)?.pop().unwrap_or(id);
            let mut details = json!(request);
            details["runId"] = json!(new);
            Ok((new, details))
        })
        .await
    }

    pub async fn retry(&self, id: &str, request: RetryRequest) -> Result<Run> {
        let id = run_id(id)?;
        self.change_chain(id, "retry", move |locked| {
            let gate = locked.gate()?;
            let latest = eligible(locked.tx, gate, id, Mode::Retry, false)?;
            let how = Restart {
                allow_changed: request.allow_changed,
                resend_unknown: true,
                ..Restart::default()
            };
            locked.retry(vec![latest], how)?;
            Ok((id, json!(request)))
        })
        .await
    }

    /// A run that is executing sends no further write, and ends once what it has in flight has settled.
    /// The runs that it is waiting for are cancelled too.
    pub async fn cancel(&self, id: &str) -> Result<Run> {
        let id = run_id(id)?;
        let run = self.cancel_one(id).await?;
        let mut parents = vec![id];
        while let Some(parent) = parents.pop() {
            let db = &self.db;
            let children = db.read(move |tx, _| Ok(runs::unfinished_children(tx, parent)?));
            for child in children.await? {
                match self.cancel_one(child).await {
                    Ok(_) | Err(Error::Problem(_)) => parents.push(child),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(run)
    }

    async fn cancel_one(&self, id: RunId) -> Result<Run> {
        self.change_chain(id, "cancel", move |locked| {
            let entry = queue::entries(locked.tx, [id])?.remove(&id);
            let latest = runs::latest(locked.tx, [id])?.remove(&id);
            match entry.zip(latest) {
                None => {
                    let detail = format!("{id} has finished, so there is nothing to cancel");
                    return Err(Problem::refused("already_finished", detail).into());
                }
                Some(((_, Some(_node)), _)) => queue::mark_cancelled(locked.tx, locked.lock, id)?,
                Some(((entry, None), run)) => {
                    let verdict = Verdict::Closed(RunStatus::Cancelled, cancelled());
                    let transition = Transition::new(verdict, run.attempt, run.state.parent);
                    locked.settle(vec![(entry, transition)])?;
                }
            }
            Ok((id, json!({})))
        })
        .await
    }
}

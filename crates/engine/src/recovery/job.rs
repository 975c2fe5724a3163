//! Takes a recovery through its steps.
//!
//! All that it knows is in its [`State`], which is stored after each move under the epoch of its claim.
//! A move that a crash or a fault cuts short is made again from the stored state.

use std::time::{Duration, Instant};

use rehook_model::api::{JobState, Recovery, RecoveryStep, Unknown};
use rehook_model::{Lane, Problem, RecoveryId};
use rehook_store::{Tx, recoveries};
use serde::{Deserialize, Serialize};

use super::resending::Resending;
use crate::{Caller, Engine, Error, Result};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const SHORTEST_REST: Duration = Duration::from_millis(100);
/// It rests this many times as long as a look took, so that watching a great backlog does not slow it.
const REST_RATIO: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(5);
const TAKEN_OVER: &str = "recovery_taken_over";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct State {
    pub recovery: Recovery,
    actor: String,
    pub cancelled_by: Option<String>,
    /// The sources whose reconciliation has ended, or was refused.
    pub reconciled: Vec<String>,
    pub unknown: Vec<Unknown>,
    pub hooks: Vec<Resending>,
}

impl State {
    pub fn new(recovery: Recovery, actor: String) -> Self {
        Self {
            recovery,
            actor,
            cancelled_by: None,
            reconciled: Vec::new(),
            unknown: Vec::new(),
            hooks: Vec::new(),
        }
    }

    pub fn into_view(self) -> Recovery {
        Recovery {
            hooks: self.hooks.into_iter().filter_map(Resending::view).collect(),
            ..self.recovery
        }
    }

    /// Fails, and so undoes the transaction, if another node has taken the recovery over.
    pub fn save(&self, tx: &mut Tx<'_>, epoch: i64) -> Result<()> {
        let (id, is_active) = (self.recovery.id, self.recovery.step.is_some());
        if !recoveries::save_if_epoch(tx, id, epoch, self, is_active)? {
            return Err(taken_over(id).into());
        }
        // An erasure may have come between the receipt's making and now.
        match self.recovery.receipt {
            Some(_) => crate::erasure::unquote_recovery(tx, id),
            None => Ok(()),
        }
    }
}

fn taken_over(id: RecoveryId) -> Problem {
    Problem::refused(TAKEN_OVER, format!("another node has taken {id} over"))
}

pub(super) struct Job {
    pub engine: Engine,
    /// Whoever asked for it: its reconciliations and batches are theirs in the audit log.
    pub caller: Caller,
    pub epoch: i64,
    pub state: State,
}

/// Takes up the recoveries of nodes that have stopped.
pub(crate) async fn take_up_unattended(engine: Engine) {
    loop {
        match engine.core.store.read(recoveries::unattended).await {
            Ok(ids) => ids
                .into_iter()
                .for_each(|id| engine.in_background(carry_out(engine.clone(), id))),
            Err(error) => tracing::warn!(%error, "cannot look for recoveries; trying again"),
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

/// Does nothing if another task has the recovery.
pub(super) async fn carry_out(engine: Engine, id: RecoveryId) {
    // A claim that reported failure may have committed, and then no other task would take the recovery up.
    let mut has_failed = false;
    let (workspace, epoch, state) = loop {
        let claim = engine.write(move |core, tx, _| {
            Ok(recoveries::claim::<State>(tx, id, core.node, has_failed)?)
        });
        match claim.await {
            Ok(Some(claimed)) => break claimed,
            Ok(None) => return,
            Err(error) => tracing::warn!(%id, %error, "cannot take up a recovery; trying again"),
        }
        has_failed = true;
        tokio::time::sleep(LOOK_EVERY).await;
    };
    let mut job = Job {
        caller: Caller {
            workspace,
            ..Caller::admin(&state.actor)
        },
        engine: engine.on_behalf_of(workspace),
        epoch,
        state,
    };
    let mut failure = None;
    loop {
        let began = Instant::now();
        match job.make_move(failure.clone()).await {
            Ok(_) if job.state.recovery.step.is_none() => return,
            Ok(true) => {}
            Ok(false) => {
                let rest = (began.elapsed() * REST_RATIO).clamp(SHORTEST_REST, LONGEST_REST);
                tokio::time::sleep(rest).await;
            }
            Err(Error::Problem(problem)) if problem.code == TAKEN_OVER => return,
            Err(error @ (Error::Problem(_) | Error::Store(rehook_store::Error::Deadline))) => {
                failure = Some(Problem::from(error).detail);
            }
            Err(error) => {
                tracing::warn!(%id, %error, "cannot go on with a recovery; trying again");
                tokio::time::sleep(LOOK_EVERY).await;
            }
        }
    }
}

impl Job {
    /// Gives whether there is more to do at once. With a `failure`, the move is to end.
    async fn make_move(&mut self, failure: Option<String>) -> Result<bool> {
        let (id, epoch) = (self.state.recovery.id, self.epoch);
        let stored = self
            .engine
            .read(move |_, tx| Ok(recoveries::get_if_epoch(tx, id, epoch)?));
        self.state = stored.await?.ok_or_else(|| taken_over(id))?;
        let before = serde_json::to_string(&self.state).ok();
        let is_ready = match (self.state.recovery.step, failure) {
            (None, _) => return Ok(true),
            (Some(step), None) => self.advance(step).await?,
            (Some(_), failure) => self.end(failure),
        };
        if serde_json::to_string(&self.state).ok() != before {
            let state = self.state.clone();
            let saved = self.engine.write(move |_, tx, _| state.save(tx, epoch));
            saved.await?;
        }
        Ok(is_ready)
    }

    async fn advance(&mut self, step: RecoveryStep) -> Result<bool> {
        let cancelled = self.state.cancelled_by.as_ref();
        let cancelled = cancelled.map(|name| format!("{name} cancelled it"));
        let next = match step {
            // Half a plan must not be taken for a whole one, so it gets no receipt.
            _ if cancelled.is_some() && self.state.recovery.dry_run => {
                return Ok(self.end(cancelled));
            }
            _ if cancelled.is_some() && step != RecoveryStep::Receipt => {
                if !self.wind_down().await? {
                    return Ok(false);
                }
                RecoveryStep::Receipt
            }
            RecoveryStep::Release => {
                self.release().await?;
                RecoveryStep::Reconcile
            }
            RecoveryStep::Reconcile if self.reconcile().await? => RecoveryStep::FirstAttempts,
            RecoveryStep::FirstAttempts if self.have_had_attempts(Lane::Live).await? => {
                self.list_hooks().await?;
                RecoveryStep::Resend
            }
            RecoveryStep::Resend if self.resend().await? => RecoveryStep::LastAttempts,
            RecoveryStep::LastAttempts if self.have_had_attempts(Lane::Batch).await? => {
                RecoveryStep::Receipt
            }
            RecoveryStep::Receipt => {
                self.state.recovery.receipt = Some(self.receipt().await?);
                let failure = self.state.hooks.iter().find_map(Resending::failure);
                return Ok(self.end(cancelled.or(failure)));
            }
            _ => return Ok(false),
        };
        self.state.recovery.step = Some(next);
        Ok(true)
    }

    fn end(&mut self, failure: Option<String>) -> bool {
        let recovery = &mut self.state.recovery;
        recovery.state = match failure {
            Some(_) => JobState::Failed,
            None => JobState::Completed,
        };
        (recovery.step, recovery.error) = (None, failure);
        recovery.ended_at = Some(self.engine.core.clock.now());
        true
    }

    /// Runs that cannot start are not waited for: those of a disabled hook, and those asleep or in line
    /// behind a retry. Nor are those of a hook that the recovery has given up on.
    async fn have_had_attempts(&mut self, last_lane: Lane) -> Result<bool> {
        let State {
            recovery, hooks, ..
        } = &self.state;
        if recovery.dry_run {
            return Ok(true);
        }
        let given_up = hooks.iter().filter(|hook| hook.failure().is_some());
        let given_up: Vec<String> = given_up.map(|hook| hook.name().to_owned()).collect();
        let (workspace, id, only) = (self.caller.workspace, recovery.id, recovery.hook.clone());
        let counted = self.engine.scan(move |core, tx| {
            let (catalog, mut awaited) = (core.fresh_catalog(tx)?, 0);
            for hook in catalog.hooks_of(catalog.workspace(workspace)?) {
                let is_meant = only.as_ref().is_none_or(|only| *only == hook.row.name);
                if is_meant && hook.is_enabled() && !given_up.contains(&hook.row.name) {
                    awaited += recoveries::awaited(tx, id, hook.id(), last_lane, core.clock.now())?;
                }
            }
            Ok(awaited)
        });
        self.state.recovery.awaited = counted.await?;
        Ok(self.state.recovery.awaited == 0)
    }
}

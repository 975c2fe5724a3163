//! Takes a recovery through its steps.
//!
//! All that it knows is in its stored state, which is saved after each move. A move that a crash or a fault cuts
//! short is made again from there.

use std::time::{Duration, Instant};

use rehook_model::api::RecoveryStep;
use rehook_model::stored::to_json;
use rehook_model::{Lane, Problem, RecoveryId};
use rehook_store::jobs::{JobKind, JobRow, Lease};
use rehook_store::recoveries;

use super::receipt::receipt;
use super::recovering::{Recovering, save_state};
use super::resend::{list_hooks, resend, wind_down};
use super::sources::{reconcile, release};
use crate::base::{Caller, CallerDb, Db, Error, Job, Result};
use crate::features::batch::batches::Batches;
use crate::features::reconcile::order::ProviderApis;
use crate::features::reconcile::reconciliations::Reconciliations;
use crate::features::recovery_state::{HookProgress, RecoveryState};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// The job pauses this many times as long as a look took, so that watching a great backlog does not slow it.
const PAUSE_RATIO: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(crate) struct RecoverJob(pub ProviderApis);

impl Job for RecoverJob {
    const KIND: JobKind = JobKind::Recover;
    type State = ();
    type Output = ();

    async fn run(&self, db: &Db, lease: Lease, (): ()) -> Result<()> {
        let state = load_state(db, lease).await?;
        if state.recovery.step.is_none() {
            // A restore has ended it.
            return Ok(db.store.write(move |tx| lease.finish(tx)).await?);
        }
        let actor = CallerDb::new(db, Caller::acting_as(&state.actor, lease.job.workspace));
        let mut job = Recovering {
            batches: Batches { db: actor.clone() },
            reconciliations: Reconciliations {
                db: actor.clone(),
                apis: self.0.clone(),
            },
            db: actor,
            lease,
            state,
        };
        while let Some(step) = job.state.recovery.step {
            let began = Instant::now();
            let before = to_json(&job.state).ok();
            let is_ready = match advance(&mut job, step).await {
                Err(error @ (Error::Problem(_) | Error::Store(rehook_store::Error::Deadline))) => {
                    job.state = load_state(db, lease).await?;
                    end(&mut job, Some(Problem::from(error).detail))
                }
                other => other?,
            };
            let state = job.state.clone();
            let has_changed = to_json(&state).ok() != before;
            // With nothing to save, this only finds out whether the recovery has been cancelled.
            let saved = db.write(move |tx| match has_changed {
                true => save_state(tx, lease, &state),
                false => Ok(lease.check(tx)?),
            });
            saved.await?;
            if !is_ready {
                let pause = (began.elapsed() * PAUSE_RATIO).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                tokio::time::sleep(pause).await;
            }
        }
        Ok(())
    }
}

async fn load_state(db: &Db, lease: Lease) -> Result<RecoveryState> {
    let JobRow { key, workspace, .. } = lease.job;
    let id = RecoveryId(key);
    let found = db.store.read(move |tx| recoveries::get(tx, workspace, id));
    let missing = || Problem::not_found(format!("recovery {id}"));
    Ok(found.await?.ok_or_else(missing)?)
}

/// Makes one move, and gives whether there is more to do at once.
async fn advance(job: &mut Recovering, step: RecoveryStep) -> Result<bool> {
    let cancelled = job.state.cancelled_by.as_ref();
    let cancelled = cancelled.map(|name| format!("{name} cancelled it"));
    let next = match step {
        // Half a plan must not be taken for a whole one, so it gets no receipt.
        _ if cancelled.is_some() && job.state.recovery.dry_run => return Ok(end(job, cancelled)),
        _ if cancelled.is_some() && step != RecoveryStep::Receipt => {
            if !wind_down(job).await? {
                return Ok(false);
            }
            RecoveryStep::Receipt
        }
        RecoveryStep::Release => {
            release(job).await?;
            RecoveryStep::Reconcile
        }
        RecoveryStep::Reconcile if reconcile(job).await? => RecoveryStep::FirstAttempts,
        RecoveryStep::FirstAttempts if have_had_attempts(job, Lane::Live).await? => {
            list_hooks(job).await?;
            RecoveryStep::Resend
        }
        RecoveryStep::Resend if resend(job).await? => RecoveryStep::LastAttempts,
        RecoveryStep::LastAttempts if have_had_attempts(job, Lane::Batch).await? => {
            RecoveryStep::Receipt
        }
        RecoveryStep::Receipt => {
            job.state.recovery.receipt = Some(receipt(job).await?);
            let failure = job.state.hooks.iter().find_map(HookProgress::failure);
            return Ok(end(job, cancelled.or(failure)));
        }
        _ => return Ok(false),
    };
    job.state.recovery.step = Some(next);
    Ok(true)
}

fn end(job: &mut Recovering, failure: Option<String>) -> bool {
    job.state.end(failure, job.db.db.now());
    true
}

/// Runs that cannot start are not waited for: those of a disabled hook, and those asleep or in line
/// behind a retry. Nor are those of a hook that the recovery has given up on.
async fn have_had_attempts(job: &mut Recovering, last_lane: Lane) -> Result<bool> {
    let recovery = &job.state.recovery;
    let hooks = &job.state.hooks;
    if recovery.dry_run {
        return Ok(true);
    }
    let given_up = hooks.iter().filter(|hook| hook.failure().is_some());
    let given_up: Vec<String> = given_up.map(|hook| hook.name().to_owned()).collect();
    let workspace = job.db.workspace();
    let id = recovery.id;
    let only = recovery.hook.clone();
    let counted = job.db.db.scan(move |tx| {
        let catalog = tx.catalog()?;
        let now = tx.now();
        let mut awaited = 0;
        for hook in catalog.hooks_of(catalog.workspace(workspace)?) {
            let is_meant = only.as_ref().is_none_or(|only| *only == hook.row.name);
            if is_meant && hook.is_enabled() && !given_up.contains(&hook.row.name) {
                awaited += recoveries::awaited(tx, id, hook.id(), last_lane, now)?;
            }
        }
        Ok(awaited)
    });
    job.state.recovery.awaited = counted.await?;
    Ok(job.state.recovery.awaited == 0)
}

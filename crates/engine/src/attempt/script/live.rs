//! The effects of a real run: nothing is sent before its intent is on disk, and paid for.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rehook_model::eligibility::Refusal;
use rehook_model::journal::{Class, Execution, Failure, FailureKind, Record};
use rehook_model::plan::Plan;
use rehook_model::script::Op;
use rehook_model::{RunId, RunStatus};
use rehook_store::journal::Part;
use rehook_store::packing::pack;
use tokio::time::Instant;

use super::{Effects, Job, Performed, Stop, World, call};
use crate::Result;
use crate::attempt::recorder::{Append, Appended, Spend};
use crate::attempt::{Attempt, Ending};
use crate::ledger::cancelled;
use crate::start::refusal_error;

pub(super) struct Live {
    attempt: Arc<Attempt>,
    world: Arc<World>,
    plan: Plan,
    parts: u32,
    /// Parts that the store did not confirm. They go again with the ending, in case.
    unconfirmed: Vec<Part>,
    usage: u64,
}

impl Live {
    pub fn new(attempt: Arc<Attempt>, world: Arc<World>) -> Result<Self> {
        let plan = attempt.catalog.workspace(attempt.hook.row.workspace)?.plan;
        Ok(Self {
            attempt,
            world,
            plan,
            parts: 0,
            unconfirmed: Vec::new(),
            usage: 0,
        })
    }

    fn next_part(&mut self, execution: &mut Execution) -> rehook_store::Result<Part> {
        self.parts += 1;
        Ok(Part {
            lease: self.attempt.run.ticket.lease,
            number: self.parts - 1,
            records: pack(&execution.take_records())?,
        })
    }

    /// Gives how many of `actions` may be sent.
    async fn store(&mut self, execution: &mut Execution, actions: u64) -> Result<u64, Stop> {
        // Records are never stored past a gap.
        if !self.unconfirmed.is_empty() {
            return Err(Stop::Abandoned);
        }
        let part = Arc::new(self.next_part(execution).map_err(|_| Stop::Abandoned)?);
        let row = &self.attempt.hook.row;
        let spend = self.plan.action_limit.map(|_| Spend {
            workspace: row.workspace,
            hook: row.id,
            plan: self.plan,
            actions,
        });
        let _place = self.attempt.engine.share.recording.acquire().await;
        match self
            .attempt
            .engine
            .recorder
            .write(
                Append {
                    part: part.clone(),
                    sent: self.usage + actions,
                    spend,
                },
                0,
            )
            .await
        {
            Ok(Appended::Stored { granted }) => Ok(granted),
            Ok(Appended::Cancelled) => Err(Stop::Closed(RunStatus::Cancelled, cancelled())),
            Ok(Appended::Fenced) => Err(Stop::Abandoned),
            Err(error) => {
                tracing::warn!(run = %part.lease.run, %error, "cannot store a journal; the attempt will be taken up again");
                self.unconfirmed.push(Arc::unwrap_or_clone(part));
                Err(Stop::Abandoned)
            }
        }
    }

    pub fn finish(mut self, execution: &mut Execution, mut ending: Ending) -> Result<Ending> {
        let last = self.next_part(execution)?;
        ending.parts = self.unconfirmed.into_iter().chain([last]).collect();
        ending.change.usage = self.usage;
        ending.unbilled = if self.plan.action_limit.is_some() {
            0
        } else {
            self.usage
        };
        Ok(ending)
    }
}

impl Effects for Live {
    async fn clear(&mut self, execution: &mut Execution, jobs: &mut [Job]) -> Option<Stop> {
        let core = &self.attempt.engine.core;
        for job in jobs.iter_mut().filter(|job| job.permit.child.is_none()) {
            if let Op::Call { hook, .. } = &job.op {
                job.refusal = call::refusal(&self.attempt, hook);
                if job.refusal.is_none() {
                    let child = *job.permit.child.insert(core.ids.next(core.clock.now()));
                    execution.record(Record::Child {
                        key: job.permit.key,
                        run: child,
                    });
                }
            }
        }
        let is_sent = |job: &Job| {
            !job.permit.resumed
                && job.refusal.is_none()
                && !matches!(job.permit.class, Class::Timer | Class::Sleep { .. })
        };
        let actions = jobs.iter().filter(|job| is_sent(job)).count() as u64;
        let has_writes = jobs
            .iter()
            .any(|job| is_sent(job) && job.permit.class.writes());
        let must_store = has_writes
            || execution.has_unsaved_results()
            || (actions > 0 && self.plan.action_limit.is_some());
        let (granted, stop) = match if must_store {
            self.store(execution, actions).await
        } else {
            Ok(actions)
        } {
            // The node may have been stopped since the intent was stored.
            Ok(_) if has_writes && !self.attempt.may_send() => (0, Some(Stop::Abandoned)),
            Ok(granted) if granted >= actions => (actions, None),
            Ok(granted) => {
                let has_sent = self.attempt.run.usage + self.usage + granted > 0;
                let status = if has_sent {
                    RunStatus::Failed
                } else {
                    RunStatus::Unprocessed
                };
                (
                    granted,
                    Some(Stop::Closed(
                        status,
                        refusal_error(Refusal::ActionLimitReached),
                    )),
                )
            }
            Err(stop) => (0, Some(stop)),
        };
        self.usage += granted;
        for job in jobs
            .iter_mut()
            .filter(|job| is_sent(job))
            .skip(granted as usize)
        {
            job.refusal = Some(Failure::new(
                FailureKind::Unavailable,
                "not_sent",
                "it was not sent, as the attempt had to stop",
            ));
        }
        stop
    }

    async fn save(&mut self, execution: &mut Execution) -> Option<Stop> {
        self.store(execution, 0).await.err()
    }

    fn perform(&mut self, job: Job, deadline: Instant) -> BoxFuture<'static, Performed> {
        let (attempt, world) = (self.attempt.clone(), self.world.clone());
        let performing = async move {
            let (Op::Call { hook, data }, Some(child)) = (&job.op, job.permit.child) else {
                return Performed::Done(world.perform(job.op, &job.permit, deadline).await);
            };
            let pursued = Box::pin(call::pursue(
                attempt,
                RunId(child),
                hook.clone(),
                data.clone(),
                job.permit,
            ))
            .await;
            pursued.unwrap_or_else(|error| {
                tracing::warn!(%error, "cannot start or look up a called run; the attempt will be taken up again");
                Performed::Interrupted
            })
        };
        performing.boxed()
    }

    fn is_real(&self) -> bool {
        true
    }
}

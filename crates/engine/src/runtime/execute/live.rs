//! The effects of a real run: nothing is sent before its intent is on disk, and paid for.

use std::sync::Arc;

use rehook_model::RunStatus;
use rehook_model::eligibility::Refusal;
use rehook_model::journal::{Class, Execution, Failure, FailureKind};
use rehook_model::plan::Plan;
use rehook_store::journal::Part;

use super::attempt::{Attempt, AttemptResult};
use super::effects::{Effects, Pending, Permitted, Stop};
use super::recorder::{Append, Appended, Spend};
use crate::base::{Result, cancelled, refusal_error};
use crate::runtime::actions::context::ActionContext;

pub(super) struct Live<'a> {
    attempt: &'a Attempt,
    context: &'a ActionContext,
    plan: Plan,
    parts: u32,
    /// Parts that the store did not confirm. They go again with the result, in case.
    unconfirmed: Vec<Part>,
    usage: u64,
}

impl<'a> Live<'a> {
    pub fn new(attempt: &'a Attempt, context: &'a ActionContext) -> Result<Self> {
        let plan = attempt.catalog.workspace(attempt.hook.row.workspace)?.plan;
        Ok(Self {
            attempt,
            context,
            plan,
            parts: 0,
            unconfirmed: Vec::new(),
            usage: 0,
        })
    }

    fn next_part(&mut self, execution: &mut Execution) -> rehook_store::Result<Part> {
        self.parts += 1;
        Part::new(
            self.attempt.run.entry.lease,
            self.parts - 1,
            &execution.take_records(),
        )
    }

    /// Stores the records so far, and gives how many of `actions` may be sent.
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
        let services = &self.attempt.services;
        let append = Append {
            part: part.clone(),
            sent: self.usage + actions,
            spend,
        };
        let _permit = services.db.permits.recording.acquire().await;
        match services.recorder.write(append, 0).await {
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

    pub fn finish(
        mut self,
        execution: &mut Execution,
        mut result: AttemptResult,
    ) -> Result<AttemptResult> {
        let last = self.next_part(execution)?;
        result.parts = self.unconfirmed.into_iter().chain([last]).collect();
        result.change.usage = self.usage;
        result.unbilled = if self.plan.action_limit.is_some() {
            0
        } else {
            self.usage
        };
        Ok(result)
    }
}

impl Effects for Live<'_> {
    async fn clear(
        &mut self,
        execution: &mut Execution,
        requests: &mut [Permitted],
    ) -> Option<Stop> {
        for each in requests.iter_mut() {
            if let Pending::Action(action) = &each.request {
                each.refusal = action
                    .prepare(self.context, &mut each.permit, execution)
                    .err();
            }
        }
        let is_sent = |each: &Permitted| {
            !each.permit.resumed
                && each.refusal.is_none()
                && !matches!(each.permit.class, Class::Timer | Class::Sleep { .. })
        };
        let actions = requests.iter().filter(|each| is_sent(each)).count() as u64;
        let has_writes = requests
            .iter()
            .any(|each| is_sent(each) && each.permit.class.writes());
        let must_store = has_writes
            || execution.has_unsaved_results()
            || (actions > 0 && self.plan.action_limit.is_some());
        let stored = match must_store {
            true => self.store(execution, actions).await,
            false => Ok(actions),
        };
        let (granted, stop) = match stored {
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
        for each in requests
            .iter_mut()
            .filter(|each| is_sent(each))
            .skip(granted as usize)
        {
            each.refusal = Some(Failure::new(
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

    fn is_real(&self) -> bool {
        true
    }
}

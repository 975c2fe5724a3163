//! What a pass does while its script waits: takes in results, fires timers, saves, or suspends the run.

use std::time::Duration;

use rehook_model::journal::{Class, Execution, Outcome};
use rehook_model::script::OpId;
use rehook_model::{RunError, Time};
use tokio::time::{Instant, sleep_until};

use super::{PROGRESS_WAITS, Runner};
use crate::base::Result;
use crate::runtime::actions::action::Performed;
use crate::runtime::execute::effects::{Effects, Stop};

/// A result that is not on disk when the server dies becomes an unknown outcome, so it waits this long at most for company.
const RESULT_WAITS: Duration = Duration::from_millis(10);
/// How often a script that stays awake looks at the runs that it called.
const CALL_CHECKS: Duration = Duration::from_millis(100);

impl<E: Effects> Runner<'_, E> {
    /// Waits for one thing to happen, or finds that nothing can.
    pub(super) async fn wait(&mut self, execution: &mut Execution) {
        let is_busy = !self.in_flight.is_empty() || self.waits_for_timer();
        if self.stop.is_none() && !is_busy {
            let stop = self.suspension();
            return self.halt(execution, stop);
        }
        let now = Instant::now();
        let timer = self.timers.first_key_value().map(|((at, _), _)| *at);
        let patience = if execution.has_unsaved_results() {
            RESULT_WAITS
        } else {
            PROGRESS_WAITS
        };
        let save_at = (self.can_save && execution.has_unsaved()).then(|| now + patience);
        let check_at = (self.stop.is_none() && !self.calls.is_empty()).then(|| now + CALL_CHECKS);
        // What is in flight has the same deadline, and its failure says more than ours would.
        let limit = self.in_flight.is_empty().then_some(self.deadline);
        let wake_at = [timer, save_at, check_at, limit]
            .into_iter()
            .flatten()
            .min();
        tokio::select! {
            biased;
            Some(finished) = self.in_flight.join_next() => return self.collect(finished, execution),
            () = sleep_until(wake_at.unwrap_or(self.deadline)), if wake_at.is_some() => {}
        }
        if wake_at == limit {
            let error = RunError::new(
                "timeout",
                format!(
                    "the script ran past its timeout of {}",
                    self.context.hook.config.timeout
                ),
            );
            self.halt(execution, Stop::Failed(error, None));
        } else if wake_at == timer {
            if let Some(((_, id), _)) = self.timers.pop_first() {
                self.settle(id, Outcome::value(None), execution);
            }
        } else if wake_at == save_at {
            self.save(execution).await;
        } else {
            let mut idle = Vec::new();
            for (action, permit, is_busy) in self.calls.values_mut() {
                if !std::mem::replace(is_busy, true) {
                    permit.resumed = true;
                    idle.push((action.clone(), permit.clone()));
                }
            }
            for (action, permit) in idle {
                self.spawn(action, permit);
            }
        }
    }

    /// A timer that cannot fire within the attempt, such as the unused timeout of a `fetch`,
    /// does not keep a run from its sleep or its call.
    fn waits_for_timer(&self) -> bool {
        let may_suspend =
            !self.calls.is_empty() || self.timers.values().any(|class| *class != Class::Timer);
        self.timers
            .iter()
            .any(|((at, _), class)| *class == Class::Timer && (*at < self.deadline || !may_suspend))
    }

    /// What to do when only sleeps and calls are left, or nothing is.
    fn suspension(&self) -> Stop {
        let ends = self.timers.values().filter_map(|class| {
            if let Class::Sleep { until } = class {
                Some(*until)
            } else {
                None
            }
        });
        match ends
            .min()
            .or((!self.calls.is_empty()).then_some(Time::NEVER))
        {
            Some(until) => Stop::Suspended(until),
            None => Stop::Failed(
                RunError::new(
                    "never_settles",
                    "the script awaits a promise that nothing will ever settle",
                ),
                None,
            ),
        }
    }

    pub(super) fn collect_finished(&mut self, execution: &mut Execution) {
        while let Some(finished) = self.in_flight.try_join_next() {
            self.collect(finished, execution);
        }
    }

    fn collect(
        &mut self,
        finished: Result<(OpId, Performed), tokio::task::JoinError>,
        execution: &mut Execution,
    ) {
        match finished {
            Ok((id, Performed::Done(outcome))) => {
                self.calls.remove(&id);
                let was_cut_off = outcome.failure.is_some() && Instant::now() >= self.deadline;
                self.settle(id, outcome, execution);
                if was_cut_off && self.stop.is_none() {
                    let cause = execution.script_stopped(Some(id));
                    self.stop = cause.map(|cause| {
                        Stop::Failed(RunError::new(&cause.code, &cause.message), Some(cause))
                    });
                }
            }
            Ok((id, Performed::Waiting)) => drop(
                self.calls
                    .entry(id)
                    .and_modify(|(.., is_busy)| *is_busy = false),
            ),
            Ok((_, Performed::Interrupted)) => self.halt(execution, Stop::Abandoned),
            Err(_) => self.halt(
                execution,
                Stop::Failed(
                    RunError::new(
                        "internal_error",
                        "an action failed inside Rehook; see the server's log",
                    ),
                    None,
                ),
            ),
        }
    }
}

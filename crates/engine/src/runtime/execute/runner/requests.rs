//! Takes in what a script did in a turn, and the results that go back to it, masked and within limits.

use std::time::Duration;

use rehook_model::RunError;
use rehook_model::journal::{Ask, Class, Execution, Outcome, Record};
use rehook_model::script::{
    Answer, LogLine, Op, OpId, Request, ScriptError, ScriptErrorKind, Turn,
};

use super::Runner;
use crate::runtime::actions::action_of;
use crate::runtime::execute::effects::{Effects, Pending, Stop};

const LONGEST_SLEEP: Duration = Duration::from_secs(366 * 86_400);

impl<E: Effects> Runner<'_, E> {
    pub(super) fn take_turn(&mut self, turn: Turn, execution: &mut Execution) {
        if self.stop.is_some() {
            return;
        }
        let masker = &self.context.hook.masker;
        for mut draws in turn.draws {
            masker.seal_scope(&mut draws.scope);
            execution.record(Record::Draws(draws));
        }
        let is_new = !execution.is_retracing() || turn.end.is_some();
        for line in turn.logs.into_iter().filter(|_| is_new) {
            execution.record(Record::Log(LogLine {
                // The sandbox reads the system's clock, which the demo's is behind.
                at_ms: line.at_ms.min(self.now().ms()),
                message: masker.mask(line.message),
                ..line
            }));
        }
        turn.requests
            .into_iter()
            .for_each(|request| self.admit(request, execution));
        match (turn.end, self.used.excess()) {
            (Some(Err(error)), _) => self.stop = Some(self.failed(error, execution)),
            (_, Some(error)) => self.halt(execution, Stop::Failed(error, None)),
            (Some(Ok(output)), None) => {
                execution.script_returned();
                self.stop = Some(Stop::Returned(output.map(|json| masker.mask(json))));
            }
            (None, None) => {}
        }
    }

    fn admit(&mut self, Request { id, mut scope, op }: Request, execution: &mut Execution) {
        let masker = &self.context.hook.masker;
        let now = self.now();
        masker.seal_scope(&mut scope);
        let plain = |scope, class, content| Ask {
            scope,
            class,
            content,
            action: None,
        };
        self.used.requests += usize::from(!matches!(
            op,
            Op::StepEnded { .. } | Op::StepFailed { .. } | Op::ClearTimer { .. }
        ));
        let (ask, pending) = match action_of(op) {
            Ok(action) => {
                self.used.actions += 1;
                self.effects.asked(id);
                (action.ask(scope, masker), Pending::Action(action))
            }
            Err(Op::StepStarted) => return execution.step_started(scope, now),
            Err(Op::StepResult) => return execution.step_result(id, scope),
            Err(Op::StepEnded { value }) => {
                self.used.answer_bytes += value.as_ref().map_or(0, String::len);
                return execution.step_ended(
                    id,
                    scope,
                    value.map(|json| masker.seal_text(json)),
                    now,
                );
            }
            Err(Op::StepFailed { message }) => {
                return execution.record(Record::StepFailed {
                    scope,
                    at: now,
                    message: masker.mask(message),
                });
            }
            Err(Op::ClearTimer { timer }) => {
                self.timers.retain(|(_, id), _| *id != timer);
                return execution.withdraw(timer);
            }
            // Waits match by their order alone, since their length is often worked out afresh.
            Err(Op::Sleep { ms }) => {
                let until = now + Duration::from_millis(ms).min(LONGEST_SLEEP);
                (plain(scope, Class::Sleep { until }, 1), Pending::Sleep)
            }
            Err(Op::Timer { ms }) => (
                plain(scope, Class::Timer, 2),
                Pending::Timer(Duration::from_millis(ms)),
            ),
            Err(_) => return,
        };
        self.pending.insert(id, pending);
        execution.admit(id, ask);
    }

    fn failed(&self, error: ScriptError, execution: &mut Execution) -> Stop {
        let masker = &self.context.hook.masker;
        let cause = execution.script_stopped(error.action);
        let code = match (error.kind, &cause) {
            (ScriptErrorKind::Thrown, Some(cause)) => &cause.code,
            (ScriptErrorKind::Thrown, None) => "script_error",
            (ScriptErrorKind::Timeout, _) => "timeout",
            (ScriptErrorKind::Memory, _) => "out_of_memory",
            (ScriptErrorKind::Stack, _) => "stack_overflow",
        };
        let located = RunError {
            location: error.location,
            stack: error.stack,
            ..RunError::new(code, masker.mask(error.message))
        };
        Stop::Failed(located, cause)
    }

    pub(super) fn settle(&mut self, id: OpId, mut outcome: Outcome, execution: &mut Execution) {
        let masker = &self.context.hook.masker;
        masker.seal(&mut outcome.answer);
        if let Some(failure) = &mut outcome.failure {
            failure.message = masker.mask(std::mem::take(&mut failure.message));
        }
        self.used.answer_bytes += match &outcome.answer {
            Answer::Reply(reply) => reply.body.len(),
            Answer::Value(json) | Answer::Error { details: json, .. } => {
                json.as_ref().map_or(0, String::len)
            }
        };
        execution.settle(id, outcome, self.now());
        if let Some(error) = self.used.excess() {
            self.halt(execution, Stop::Failed(error, None));
        }
    }
}

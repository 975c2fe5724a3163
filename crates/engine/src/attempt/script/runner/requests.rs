//! Takes in what a script did in a turn, and the results that go back to it, masked and within limits.

use std::time::Duration;

use rehook_model::RunError;
use rehook_model::journal::{Ask, Class, Execution, Outcome, Record};
use rehook_model::script::{
    Answer, LogLine, Op, OpId, Request, ScriptError, ScriptErrorKind, Turn,
};

use super::{Effects, Runner, Stop};
use crate::attempt::script::ask;

const MOST_ACTIONS: usize = 1_000;
/// Actions, steps, sleeps and timers together.
const MOST_REQUESTS: usize = 10_000;
/// Of replies and step values together: 64 MiB.
const MOST_ANSWER_BYTES: usize = 64 << 20;
const LONGEST_SLEEP: Duration = Duration::from_secs(366 * 86_400);

/// How much one pass has used.
#[derive(Debug, Default)]
pub(super) struct Tally {
    actions: usize,
    requests: usize,
    answer_bytes: usize,
}

impl Tally {
    fn excess(&self) -> Option<RunError> {
        let remedy = "split the work among runs with ctx.call";
        let (code, what) = match self {
            Self { actions, .. } if *actions > MOST_ACTIONS => {
                ("too_many_actions", format!("{MOST_ACTIONS} actions"))
            }
            Self { requests, .. } if *requests > MOST_REQUESTS => (
                "too_many_actions",
                format!("{MOST_REQUESTS} actions, steps and timers"),
            ),
            Self { answer_bytes, .. } if *answer_bytes > MOST_ANSWER_BYTES => (
                "journal_too_large",
                format!("{} MiB of replies and step values", MOST_ANSWER_BYTES >> 20),
            ),
            _ => return None,
        };
        Some(RunError::new(
            code,
            format!("the run went past the limit of {what}; {remedy}"),
        ))
    }
}

impl<E: Effects> Runner<'_, E> {
    pub(super) fn take_turn(&mut self, turn: Turn, execution: &mut Execution) {
        if self.stop.is_some() {
            return;
        }
        let masker = &self.world.hook.masker;
        for mut draws in turn.draws {
            masker.seal_scope(&mut draws.scope);
            execution.record(Record::Draws(draws));
        }
        let is_news = !execution.is_retracing() || turn.end.is_some();
        for line in turn.logs.into_iter().filter(|_| is_news) {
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
        match (turn.end, self.tally.excess()) {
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
        let (masker, now) = (&self.world.hook.masker, self.now());
        masker.seal_scope(&mut scope);
        let plain = |scope, class, content| Ask {
            scope,
            class,
            content,
            action: None,
        };
        self.tally.requests += usize::from(!matches!(
            op,
            Op::StepEnded { .. } | Op::StepFailed { .. } | Op::ClearTimer { .. }
        ));
        let ask = match op {
            Op::StepStarted => return execution.step_started(scope, now),
            Op::StepResult => return execution.step_result(id, scope),
            Op::StepEnded { value } => {
                self.tally.answer_bytes += value.as_ref().map_or(0, String::len);
                return execution.step_ended(
                    id,
                    scope,
                    value.map(|json| masker.seal_text(json)),
                    now,
                );
            }
            Op::StepFailed { message } => {
                return execution.record(Record::StepFailed {
                    scope,
                    at: now,
                    message: masker.mask(message),
                });
            }
            Op::ClearTimer { timer } => {
                self.timers.retain(|(_, id), _| *id != timer);
                return execution.withdraw(timer);
            }
            // Waits match by their order alone, since their length is often worked out afresh.
            Op::Sleep { ms } => plain(
                scope,
                Class::Sleep {
                    until: now + Duration::from_millis(ms).min(LONGEST_SLEEP),
                },
                1,
            ),
            Op::Timer { .. } => plain(scope, Class::Timer, 2),
            _ => {
                let Some(ask) = ask::action(&op, scope, masker) else {
                    return;
                };
                self.tally.actions += 1;
                self.effects.asked(id);
                ask
            }
        };
        self.ops.insert(id, op);
        execution.admit(id, ask);
    }

    fn failed(&self, error: ScriptError, execution: &mut Execution) -> Stop {
        let masker = &self.world.hook.masker;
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
        let masker = &self.world.hook.masker;
        masker.seal(&mut outcome.answer);
        if let Some(failure) = &mut outcome.failure {
            failure.message = masker.mask(std::mem::take(&mut failure.message));
        }
        self.tally.answer_bytes += match &outcome.answer {
            Answer::Reply(reply) => reply.body.len(),
            Answer::Value(json) | Answer::Error { details: json, .. } => {
                json.as_ref().map_or(0, String::len)
            }
        };
        execution.settle(id, outcome, self.now());
        if let Some(error) = self.tally.excess() {
            self.halt(execution, Stop::Failed(error, None));
        }
    }
}

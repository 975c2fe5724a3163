//! One pass of a script, driven as the engine's runner drives it, up to its end or a crash.

use std::collections::HashMap;
use std::sync::Arc;

use rand::RngExt;
use rehook_model::api::{ActionKind, ActionRequest};
use rehook_model::journal::{
    Ask, Class, Description, Execution, Failure, FailureKind, Outcome, Permit, Record,
};
use rehook_model::script::{Answer, OpId, Scope};
use rehook_model::{RunError, Time};

use crate::chain::{Chain, Crash};
use crate::sandbox::{Op, Session, Turn};
use crate::world::outcome;

pub const NOW: Time = Time::from_ms(0);

#[derive(Debug)]
pub enum Stop {
    Returned,
    Threw(Failure),
    /// By the journal.
    Refused(RunError),
    Suspended,
    WorkerDied,
}

pub struct Pass<'a, 'b> {
    chain: &'a mut Chain<'b>,
    execution: &'a mut Execution,
    session: Session,
    ops: HashMap<OpId, (Scope, Op)>,
    in_flight: Vec<Permit>,
    stop: Option<Stop>,
}

fn ask(scope: Scope, class: Class, content: u128, target: Option<u32>) -> Ask {
    let action = target.map(|target| {
        Arc::new(Description {
            kind: ActionKind::Http,
            target: target.to_string(),
            aim: target.into(),
            request: ActionRequest::default(),
        })
    });
    Ask {
        scope,
        class,
        content,
        action,
    }
}

impl<'a, 'b> Pass<'a, 'b> {
    pub fn play(chain: &'a mut Chain<'b>, execution: &'a mut Execution) -> Result<Stop, Crash> {
        if let Some(error) = execution.unknown_write(false) {
            return Ok(Stop::Refused(error));
        }
        chain.world.pass_begins();
        let session = Session::start(
            &chain.script.body,
            execution.journal(),
            chain.rng.random::<u32>().into(),
        );
        let mut pass = Self {
            chain,
            execution,
            session,
            ops: HashMap::new(),
            in_flight: Vec::new(),
            stop: None,
        };
        while pass.stop.is_none() {
            let turn = pass.session.turn();
            pass.take(turn);
            while pass.stop.is_none() && !pass.advance()? {}
        }
        loop {
            if matches!(pass.stop, Some(Stop::Returned)) {
                pass.start_permitted()?;
            }
            if pass.in_flight.is_empty() {
                return Ok(pass.stop.expect("the pass has stopped"));
            }
            pass.settle_one()?;
        }
    }

    fn take(&mut self, turn: Turn) {
        let execution = &mut *self.execution;
        turn.draws
            .into_iter()
            .for_each(|draws| execution.record(Record::Draws(draws)));
        for (id, scope, op) in turn.requests {
            self.ops.insert(id, (scope.clone(), op.clone()));
            match op {
                Op::Read => execution.admit(id, ask(scope, Class::Read, 2, Some(u32::MAX))),
                Op::Write(write, body) => {
                    let class = Class::Write {
                        repeatable: write.repeatable,
                    };
                    let content = u128::from(write.site + 1) << 64 | u128::from(body);
                    execution.admit(id, ask(scope, class, content, Some(write.target)));
                }
                Op::Sleep => execution.admit(id, ask(scope, Class::Sleep { until: NOW }, 1, None)),
                Op::StepStarted => execution.step_started(scope, NOW),
                Op::StepEnded(value) => {
                    execution.step_ended(id, scope, Some(value.to_string()), NOW)
                }
                Op::StepResult => execution.step_result(id, scope),
            }
        }
        match turn.end {
            Some(Ok(())) => {
                execution.script_returned();
                self.stop = Some(Stop::Returned);
            }
            Some(Err(id)) => {
                self.chain.world.has_cause_to_change |= self.session.was_delayed(id);
                let cause = execution.script_stopped(Some(id));
                self.stop = Some(Stop::Threw(
                    cause.expect("the journal knows the failure that it gave"),
                ));
            }
            None => {}
        }
    }

    fn halt(&mut self, stop: Stop) {
        self.execution.script_stopped(None);
        self.stop = Some(stop);
    }

    /// Gives whether the script got an answer.
    fn advance(&mut self) -> Result<bool, Crash> {
        if self.chain.worker_dies() {
            self.halt(Stop::WorkerDied);
            return Ok(false);
        }
        let is_asleep = self.start_permitted()?;
        if self.stop.is_some() {
            return Ok(false);
        }
        if let Some((id, answer)) = self.execution.deliver() {
            if let (Op::Write(write, body), Answer::Value(Some(reply))) =
                (&self.ops[&id].1, &answer)
            {
                self.chain.world.confirm(*write, *body, reply);
            }
            self.session.answer(id, answer);
            return Ok(true);
        }
        if self.in_flight.is_empty() {
            assert!(
                is_asleep,
                "the script waits for an answer that will never come"
            );
            self.halt(Stop::Suspended);
        } else {
            self.settle_one()?;
        }
        Ok(false)
    }

    /// Gives whether a sleep is under way. One ends when the run is taken up again.
    fn start_permitted(&mut self) -> Result<bool, Crash> {
        let permits = self.execution.permits(NOW).unwrap_or_else(|error| {
            self.halt(Stop::Refused(*error));
            Vec::new()
        });
        if permits.iter().any(|permit| permit.class.writes()) {
            self.chain.point()?;
            self.chain.store(self.execution);
        }
        for permit in &permits {
            if let ((scope, Op::Write(write, body)), Some(key)) =
                (&self.ops[&permit.id], permit.idempotency)
            {
                self.chain
                    .world
                    .receive(self.chain.script, *write, *body, scope, key);
            }
        }
        for permit in permits {
            match permit.class {
                Class::Sleep { .. } if permit.resumed => {
                    self.execution.settle(permit.id, Outcome::value(None), NOW)
                }
                Class::Sleep { .. } => self.chain.is_asleep = true,
                _ => self.in_flight.push(permit),
            }
        }
        Ok(self.chain.is_asleep)
    }

    fn settle_one(&mut self) -> Result<(), Crash> {
        self.chain.point()?;
        let chain = &mut *self.chain;
        let permit = self
            .in_flight
            .swap_remove(chain.rng.random_range(0..self.in_flight.len()));
        let result = match (permit.idempotency, chain.failure()) {
            (Some(key), failure) => chain.world.reply(key, failure),
            (None, Some(FailureKind::Unknown)) => outcome(0, Some(FailureKind::Unavailable)),
            (None, failure) => outcome(chain.rng.random(), failure),
        };
        self.execution.settle(permit.id, result, NOW);
        if chain.rng.random_bool(0.5) {
            chain.point()?;
            chain.store(self.execution);
        }
        Ok(())
    }
}

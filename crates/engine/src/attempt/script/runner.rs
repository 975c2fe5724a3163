//! Plays a script against the journal, for real runs and rehearsals alike.

mod requests;
mod waiting;

use std::collections::{BTreeMap, HashMap};
use std::future::Future;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rehook_model::journal::{Class, Execution, Failure, Outcome, Permit};
use rehook_model::script::{Op, OpId, Start};
use rehook_model::{RunError, RunStatus, Time};
use rehook_sandbox::{Lost, Script, Session};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::{Performed, World};

/// Records other than results are stored this soon, so that a slow run can be watched.
const PROGRESS_WAITS: Duration = Duration::from_millis(500);
const MOST_CRASHES: u32 = 3;

/// Why a pass ended.
#[derive(Debug)]
pub(crate) enum Stop {
    Returned(Option<String>),
    /// With the failure of the action that caused it.
    Failed(RunError, Option<Failure>),
    Closed(RunStatus, RunError),
    Suspended(Time),
    /// This node cannot go on with the attempt.
    Abandoned,
}

/// Something that the journal has permitted.
#[derive(Debug, Clone)]
pub(crate) struct Job {
    pub permit: Permit,
    pub op: Op,
    /// It fails with this instead of being done.
    pub refusal: Option<Failure>,
}

/// What differs between a real run and a rehearsal.
pub(crate) trait Effects: Send {
    /// Does what must come before the jobs start. It may refuse some, and stop the pass.
    fn clear(
        &mut self,
        execution: &mut Execution,
        jobs: &mut [Job],
    ) -> impl Future<Output = Option<Stop>> + Send;

    /// Stores the records so far.
    fn save(&mut self, execution: &mut Execution) -> impl Future<Output = Option<Stop>> + Send;

    fn perform(&mut self, job: Job, deadline: Instant) -> BoxFuture<'static, Performed>;

    /// If not, sleeps end at once, and nothing is saved.
    fn is_real(&self) -> bool;

    /// The script has asked for an action, which may or may not be done live.
    fn asked(&mut self, _: OpId) {}
}

pub(crate) struct Runner<'a, E> {
    world: &'a World,
    effects: &'a mut E,
    deadline: Instant,
    /// Set once the script will get no more answers.
    stop: Option<Stop>,
    /// The requests that have not been permitted yet.
    ops: HashMap<OpId, Op>,
    in_flight: JoinSet<(OpId, Performed)>,
    timers: BTreeMap<(Instant, OpId), Class>,
    /// The calls whose child is under way. `true` while one is being looked at.
    calls: BTreeMap<OpId, (Job, bool)>,
    /// False, too, once a save has stopped the pass: what is left goes with the ending.
    can_save: bool,
    tally: requests::Tally,
}

impl<'a, E: Effects> Runner<'a, E> {
    pub fn new(world: &'a World, effects: &'a mut E) -> Self {
        Self {
            world,
            can_save: effects.is_real(),
            effects,
            deadline: Instant::now() + world.hook.config.timeout.0,
            stop: None,
            ops: HashMap::new(),
            in_flight: JoinSet::new(),
            timers: BTreeMap::new(),
            calls: BTreeMap::new(),
            tally: requests::Tally::default(),
        }
    }

    fn now(&self) -> Time {
        self.world.engine.core.clock.now()
    }

    /// Runs the script until it stops, with nothing left in flight. If its worker dies, it starts again from the journal.
    pub async fn run(
        mut self,
        script: &Script,
        start: Start,
        mut execution: Execution,
    ) -> (Stop, Execution) {
        let mut crashes = 0;
        loop {
            if let Some(error) = execution.unknown_write(false) {
                return (Stop::Failed(error, None), execution);
            }
            let journal = execution.journal();
            let mut start = Start {
                completed_steps: journal.completed_steps(),
                draws: journal.draws(),
                ..start.clone()
            };
            let drawn_in = start.draws.iter_mut().map(|draws| &mut draws.scope);
            for scope in drawn_in.chain(&mut start.completed_steps) {
                self.world.hook.masker.unseal_scope(scope);
            }
            let session = self.world.engine.core.sandbox.start(script, start);
            match self.pass(session, &mut execution).await {
                Ok(stop) => return (stop, execution),
                Err(lost) => crashes += u32::from(matches!(lost, Lost::Crashed)),
            }
            if crashes >= MOST_CRASHES {
                let error = RunError::new(
                    "worker_crashed",
                    format!("the script's process crashed {crashes} times; see the server's log"),
                );
                return (Stop::Failed(error, None), execution);
            }
            execution = execution.restart(self.now());
            self = Self::new(self.world, self.effects);
        }
    }

    async fn pass(
        &mut self,
        mut session: Session,
        execution: &mut Execution,
    ) -> Result<Stop, Lost> {
        let mut lost = None;
        while self.stop.is_none() {
            match self.next_turn(&mut session, execution).await {
                Ok(turn) => self.take_turn(turn, execution),
                Err(why) => {
                    self.halt(execution, Stop::Abandoned);
                    lost = Some(why);
                }
            }
            while self.stop.is_none() {
                self.start_permitted(execution).await;
                if let Some((id, mut answer)) =
                    self.stop.is_none().then(|| execution.deliver()).flatten()
                {
                    self.world.hook.masker.unseal(&mut answer);
                    session.answer(id, answer);
                    break;
                }
                if self.stop.is_none() {
                    self.wait(execution).await;
                }
            }
        }
        drop(session);
        // An attempt ends only when all that it sent has settled.
        self.timers.clear();
        loop {
            if matches!(self.stop, Some(Stop::Returned(_))) {
                self.start_permitted(execution).await;
            }
            if self.in_flight.is_empty() {
                break;
            }
            self.wait(execution).await;
        }
        lost.map_or_else(|| Ok(self.stop.take().unwrap_or(Stop::Abandoned)), Err)
    }

    /// Ends the script's part. The first reason stands, unless it was a plain return.
    fn halt(&mut self, execution: &mut Execution, stop: Stop) {
        execution.script_stopped(None);
        if matches!(self.stop, None | Some(Stop::Returned(_))) {
            self.stop = Some(stop);
        }
    }

    async fn next_turn(
        &mut self,
        session: &mut Session,
        execution: &mut Execution,
    ) -> Result<rehook_model::script::Turn, Lost> {
        let mut turn = pin!(session.turn());
        // While a script computes, results keep coming in, and must not wait for it.
        while self.can_save && (execution.has_unsaved_results() || !self.in_flight.is_empty()) {
            if let Ok(turn) = timeout(PROGRESS_WAITS / 5, &mut turn).await {
                return turn;
            }
            self.collect_finished(execution);
            if execution.has_unsaved_results() {
                self.save(execution).await;
            }
        }
        turn.await
    }

    async fn save(&mut self, execution: &mut Execution) {
        if let Some(stop) = self.effects.save(execution).await {
            self.can_save = false;
            // A script that has returned has nothing left to be stopped from.
            if !matches!(self.stop, Some(Stop::Returned(_))) {
                self.halt(execution, stop);
            }
        }
    }

    async fn start_permitted(&mut self, execution: &mut Execution) {
        let permits = match execution.permits(self.now()) {
            Ok(permits) if permits.is_empty() => return,
            Ok(permits) => permits,
            Err(error) => return self.halt(execution, Stop::Failed(*error, None)),
        };
        let job = |permit: Permit| {
            Some(Job {
                op: self.ops.remove(&permit.id)?,
                permit,
                refusal: None,
            })
        };
        let mut jobs: Vec<Job> = permits.into_iter().filter_map(job).collect();
        let stop = self.effects.clear(execution, &mut jobs).await;
        jobs.into_iter().for_each(|job| self.start(job, execution));
        if let Some(stop) = stop {
            self.halt(execution, stop);
        }
    }

    fn start(&mut self, mut job: Job, execution: &mut Execution) {
        let (id, class) = (job.permit.id, job.permit.class);
        let wait = match (job.refusal.take(), &job.op, class) {
            (Some(failure), ..) => return self.settle(id, failure.into(), execution),
            (_, Op::Timer { ms }, _) => Duration::from_millis(*ms),
            (_, _, Class::Sleep { until }) if until <= self.now() || !self.effects.is_real() => {
                return self.settle(id, Outcome::value(None), execution);
            }
            (_, _, Class::Sleep { until }) => until.since(self.now()),
            _ => {
                if class == Class::Call {
                    self.calls.insert(id, (job.clone(), true));
                }
                return self.spawn(job);
            }
        };
        self.timers.insert(
            (
                Instant::now() + wait.min(self.world.hook.config.timeout.0 * 2),
                id,
            ),
            class,
        );
    }

    fn spawn(&mut self, job: Job) {
        let id = job.permit.id;
        self.in_flight.spawn(
            self.effects
                .perform(job, self.deadline)
                .map(move |performed| (id, performed)),
        );
    }
}

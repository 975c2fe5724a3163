//! Plays a script against the journal, for real runs and rehearsals alike.

mod limits;
mod requests;
mod waiting;

use std::collections::{BTreeMap, HashMap};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rehook_model::journal::{Class, Execution, Failure, Outcome, Permit};
use rehook_model::script::{OpId, Start, Turn};
use rehook_model::{RunError, Time};
use rehook_sandbox::Lost;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use self::limits::Used;
use super::effects::{Effects, Pending, Permitted, Stop};
use super::executor::{Executor, Session};
use crate::base::Result;
use crate::runtime::actions::action::{Action, Performed};
use crate::runtime::actions::context::ActionContext;

/// Records other than results are stored this soon, so that a slow run can be watched.
pub(super) const PROGRESS_WAITS: Duration = Duration::from_millis(500);
const MOST_CRASHES: u32 = 3;

pub(crate) struct Runner<'a, E> {
    context: &'a Arc<ActionContext>,
    effects: &'a mut E,
    deadline: Instant,
    /// Set once the script will get no more answers.
    stop: Option<Stop>,
    /// The requests that have not been permitted yet.
    pending: HashMap<OpId, Pending>,
    in_flight: JoinSet<(OpId, Performed)>,
    timers: BTreeMap<(Instant, OpId), Class>,
    /// The calls whose child is under way, each with whether it is being looked at now.
    calls: BTreeMap<OpId, (Arc<dyn Action>, Permit, bool)>,
    /// This is false in a dry run, and once a save has stopped the pass: what is left then goes with the result.
    can_save: bool,
    used: Used,
}

impl<'a, E: Effects> Runner<'a, E> {
    pub fn new(context: &'a Arc<ActionContext>, effects: &'a mut E) -> Self {
        Self {
            context,
            can_save: effects.is_real(),
            effects,
            deadline: Instant::now() + context.hook.config.timeout.0,
            stop: None,
            pending: HashMap::new(),
            in_flight: JoinSet::new(),
            timers: BTreeMap::new(),
            calls: BTreeMap::new(),
            used: Used::default(),
        }
    }

    fn now(&self) -> Time {
        self.context.db.now()
    }

    /// Runs the script until it stops, with nothing left in flight. If its worker dies, it starts again from the journal.
    pub async fn run(
        mut self,
        executor: &impl Executor,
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
                self.context.hook.masker.unseal_scope(scope);
            }
            let session = executor.start(start);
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
            self = Self::new(self.context, self.effects);
        }
    }

    async fn pass(
        &mut self,
        mut session: impl Session,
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
                    self.context.hook.masker.unseal(&mut answer);
                    session.give(id, answer);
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
        session: &mut impl Session,
        execution: &mut Execution,
    ) -> Result<Turn, Lost> {
        let mut turn = pin!(session.next_turn());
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
        let permitted = |permit: Permit| {
            Some(Permitted {
                request: self.pending.remove(&permit.id)?,
                permit,
                refusal: None,
            })
        };
        let mut requests: Vec<Permitted> = permits.into_iter().filter_map(permitted).collect();
        let stop = self.effects.clear(execution, &mut requests).await;
        requests
            .into_iter()
            .for_each(|permitted| self.start(permitted, execution));
        if let Some(stop) = stop {
            self.halt(execution, stop);
        }
    }

    fn start(&mut self, mut permitted: Permitted, execution: &mut Execution) {
        let Permit { id, class, .. } = permitted.permit;
        let wait = match (permitted.refusal.take(), &permitted.request, class) {
            (Some(failure), ..) => return self.settle(id, failure.into(), execution),
            (_, Pending::Timer(wait), _) => *wait,
            (_, Pending::Sleep, Class::Sleep { until })
                if until > self.now() && self.effects.is_real() =>
            {
                until.since(self.now())
            }
            (_, Pending::Sleep, _) => return self.settle(id, Outcome::value(None), execution),
            (_, Pending::Action(action), _) => {
                if class == Class::Call {
                    self.calls
                        .insert(id, (action.clone(), permitted.permit.clone(), true));
                }
                return self.spawn(action.clone(), permitted.permit);
            }
        };
        let fires_at = Instant::now() + wait.min(self.context.hook.config.timeout.0 * 2);
        self.timers.insert((fires_at, id), class);
    }

    fn spawn(&mut self, action: Arc<dyn Action>, permit: Permit) {
        let stand_in = self.effects.stand_in(&*action, &permit);
        let context = self.context.clone();
        let deadline = self.deadline;
        self.in_flight.spawn(async move {
            let performed = match stand_in {
                Some(outcome) => Ok(Performed::Done(outcome)),
                None => action.perform(&context, &permit, deadline).await,
            };
            let failed = |failure: Failure| Performed::Done(failure.into());
            (permit.id, performed.unwrap_or_else(failed))
        });
    }
}

//! Keeps one run from holding up the others, and ends the process when a run cannot be stopped.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rehook_model::script::Turn;

use super::crash;
use super::executor::Worker;
use super::thread_handle::ThreadHandle;
use crate::runtime::Budget;
use crate::wire::{FromWorker, RunKey};

const TICK: Duration = Duration::from_millis(2);
/// A leader is replaced once its turn has used this much CPU time since a tick first saw it.
const CPU_SLICE: Duration = Duration::from_millis(1);
/// A leader is also replaced once its turn is this old, since it may be waiting for a compilation.
const MAX_LEADER_TURN: Duration = Duration::from_millis(50);
/// Waking the watchdog costs the leader a system call, so it keeps ticking through short pauses.
const TICKS_BEFORE_SLEEP: u32 = 25;
/// After this much CPU time, a turn's thread gets a lower priority.
const HOG_AFTER: Duration = Duration::from_millis(100);
/// A script has this long after its deadline to obey the interrupt.
const GRACE: Duration = Duration::from_millis(400);

/// Whether a thread is still the leader after a turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lead {
    Kept,
    Lost,
}

/// The turns that are executing.
#[derive(Default)]
pub struct ActiveTurns {
    state: Mutex<State>,
    has_work: Condvar,
}

#[derive(Default)]
struct State {
    turns: Vec<Executing>,
    quiet_ticks: u32,
}

struct Executing {
    run: RunKey,
    budget: Arc<Budget>,
    since: Instant,
    lead: Lead,
    thread: ThreadHandle,
    cpu_when_first_seen: Option<Duration>,
    is_lowered: bool,
}

impl Executing {
    /// This check uses CPU time, because on a busy machine a short turn can wait long for a core. A
    /// new leader would wait as well, and its allocator would start a new heap.
    fn runs_long(&mut self, age: Duration) -> bool {
        match self.thread.cpu_time() {
            Some(cpu) => {
                let first = *self.cpu_when_first_seen.get_or_insert(cpu);
                cpu.saturating_sub(first) > CPU_SLICE || age > MAX_LEADER_TURN
            }
            None => age > TICK,
        }
    }

    /// This check uses CPU time too. If a turn is old only because the machine is busy, a lower
    /// priority would starve it until its timeout.
    fn is_hog(&self) -> bool {
        let clock = self.thread.cpu_time().zip(self.cpu_when_first_seen);
        clock.is_some_and(|(now, first)| now.saturating_sub(first) > HOG_AFTER)
    }
}

impl ActiveTurns {
    pub fn begin(&self, run: RunKey, budget: Arc<Budget>) {
        let mut state = self.state.lock();
        state.quiet_ticks = 0;
        state.turns.push(Executing {
            run,
            budget,
            since: Instant::now(),
            lead: Lead::Kept,
            thread: ThreadHandle::current(),
            cpu_when_first_seen: None,
            is_lowered: false,
        });
        self.has_work.notify_one();
    }

    pub fn end(&self, run: RunKey) -> Lead {
        let turns = &mut self.state.lock().turns;
        let at = turns.iter().position(|turn| turn.run == run);
        at.map_or(Lead::Kept, |at| turns.swap_remove(at).lead)
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().turns.is_empty()
    }

    pub fn cancel(&self, run: RunKey) {
        let state = self.state.lock();
        if let Some(turn) = state.turns.iter().find(|turn| turn.run == run) {
            turn.budget.cancel();
        }
    }
}

pub fn watch(worker: &'static Worker) -> ! {
    loop {
        std::thread::sleep(TICK);
        let mut state = worker.active_turns.state.lock();
        if state.turns.is_empty() {
            state.quiet_ticks += 1;
            if state.quiet_ticks > TICKS_BEFORE_SLEEP {
                worker.active_turns.has_work.wait(&mut state);
            }
            continue;
        }

        let now = Instant::now();
        for turn in &mut state.turns {
            let age = now - turn.since;
            if age > GRACE && now > turn.budget.deadline() + GRACE {
                give_up(worker, turn);
            }
            if turn.lead == Lead::Kept && turn.runs_long(age) && worker.appoint_leader().is_ok() {
                turn.lead = Lead::Lost;
            }
            // Only a former leader is lowered, because a thread cannot get its priority back.
            if turn.lead == Lead::Lost && !turn.is_lowered && turn.is_hog() {
                turn.thread.lower_priority();
                turn.is_lowered = true;
            }
        }
    }
}

/// Some of QuickJS's built-in loops never check the interrupt, so only an exit stops them.
fn give_up(worker: &Worker, culprit: &Executing) -> ! {
    let turn = Turn {
        end: culprit.budget.overrun().map(Err),
        ..Turn::default()
    };
    worker.send(&FromWorker::Turn(culprit.run, turn));
    worker.send(&FromWorker::Quitting);
    worker.flush();
    crash::exit()
}

//! Takes messages off the pipe and executes their turns.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rehook_model::script::{Answer, OpId, Turn};

use super::backlog::{Backlog, Owner, Unstarted, Work};
use super::watchdog::{ActiveTurns, Lead};
use super::{crash, large_stack_thread};
use crate::limits::MB;
use crate::runtime::{Budget, CachedProgram, Execution, RuntimePool};
use crate::wire::{self, FromWorker, RunKey, ScriptKey, ToWorker};

/// The worker writes at most this many turns together, so the server has work in the meantime.
const TURNS_PER_WRITE: usize = 16;
/// The worker also writes once the oldest unwritten turn has waited this long.
const MAX_WRITE_DELAY: Duration = Duration::from_millis(2);
/// Polling the pipe is a system call, so several short turns share one poll.
const POLL_INTERVAL: Duration = Duration::from_micros(200);
/// An idle worker that still has pooled runtimes wakes no more often than this.
const IDLE_WAKE_INTERVAL: Duration = Duration::from_millis(250);

pub struct Worker {
    input: Mutex<BufReader<File>>,
    backlog: Mutex<Backlog>,
    output: Mutex<Output>,
    scripts: Mutex<HashMap<ScriptKey, Arc<CachedProgram>>>,
    /// The runs that wait for an answer. During a turn, the run is in `active_turns` instead.
    waiting: Mutex<HashMap<RunKey, (Owner, Execution)>>,
    runtimes: RuntimePool,
    pub active_turns: ActiveTurns,
}

struct Output {
    pipe: File,
    frames: Vec<u8>,
    count: usize,
    since: Option<Instant>,
}

impl Output {
    fn flush(&mut self) {
        if self.pipe.write_all(&self.frames).is_err() {
            crash::exit();
        }
        self.frames.clear();
        self.frames.shrink_to(MB);
        self.count = 0;
        self.since = None;
    }
}

impl Worker {
    pub fn new() -> io::Result<Self> {
        // The worker uses raw files, because `Stdout` would split its writes at each newline.
        let stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        Ok(Self {
            input: Mutex::new(BufReader::with_capacity(wire::BUFFER_BYTES, stdin)),
            output: Mutex::new(Output {
                pipe: stdout,
                frames: Vec::new(),
                count: 0,
                since: None,
            }),
            backlog: Mutex::default(),
            scripts: Mutex::default(),
            waiting: Mutex::default(),
            runtimes: RuntimePool::default(),
            active_turns: ActiveTurns::default(),
        })
    }

    pub fn appoint_leader(&'static self) -> io::Result<()> {
        large_stack_thread().spawn(|| {
            let mut polled_at = Instant::now();
            while self.work(&mut polled_at) == Lead::Kept {}
            self.flush();
        })?;
        Ok(())
    }

    pub fn send(&self, message: &FromWorker) {
        let mut output = self.output.lock();
        wire::encode(message, &mut output.frames);
        output.count += 1;
        let is_late = output.since.get_or_insert_with(Instant::now).elapsed() > MAX_WRITE_DELAY;
        if is_late || output.count >= TURNS_PER_WRITE || output.frames.len() >= wire::BUFFER_BYTES {
            output.flush();
        }
    }

    pub fn flush(&self) {
        self.output.lock().flush();
    }

    /// Queues every message that has arrived, so that none waits in the pipe, and executes one
    /// turn.
    fn work(&self, polled_at: &mut Instant) -> Lead {
        if polled_at.elapsed() > POLL_INTERVAL || !self.input.lock().buffer().is_empty() {
            while self.has_message(Duration::ZERO) {
                self.handle(self.receive());
            }
            *polled_at = Instant::now();
        }
        let next = self.backlog.lock().next();
        match next {
            Some((run, owner, Work::Start(unstarted))) => self.start(run, owner, unstarted),
            Some((run, _, Work::Answer(id, answer))) => self.answer(run, id, answer),
            None => {
                self.flush();
                // A former leader may still return a runtime to the pool, so keep waking for it.
                let timeout = self.runtimes.expire();
                let timeout =
                    timeout.or((!self.active_turns.is_empty()).then_some(IDLE_WAKE_INTERVAL));
                if timeout.is_none_or(|timeout| self.has_message(timeout + IDLE_WAKE_INTERVAL)) {
                    self.handle(self.receive());
                }
                Lead::Kept
            }
        }
    }

    #[allow(unsafe_code)]
    fn has_message(&self, within: Duration) -> bool {
        let input = self.input.lock();
        let mut pipe = libc::pollfd {
            fd: input.get_ref().as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        let ms = within.as_millis() as libc::c_int;
        // SAFETY: `pipe` is one valid entry.
        !input.buffer().is_empty() || unsafe { libc::poll(&mut pipe, 1, ms) } > 0
    }

    fn receive(&self) -> ToWorker {
        wire::read(&mut *self.input.lock()).unwrap_or_else(|_| crash::exit())
    }

    fn handle(&self, message: ToWorker) {
        match message {
            ToWorker::Start(run, script, start) => {
                let owner = Owner {
                    workspace: start.workspace,
                    script,
                };
                let unstarted = Unstarted {
                    script: self.scripts.lock()[&script].clone(),
                    budget: Arc::new(Budget::new(&start)),
                    start,
                };
                self.backlog.lock().add(run, owner, Work::Start(unstarted));
            }
            ToWorker::Answer(run, id, answer) => {
                let owner = self.waiting.lock().get(&run).map(|(owner, _)| *owner);
                let work = Work::Answer(id, answer);
                self.backlog
                    .lock()
                    .add(run, owner.unwrap_or_default(), work);
            }
            ToWorker::Load(key, program) => {
                let script = Arc::new(CachedProgram::new(program));
                self.scripts.lock().insert(key, script);
            }
            ToWorker::Unload(key) => drop(self.scripts.lock().remove(&key)),
            ToWorker::Drop(run) => {
                // In this order, a turn that is just ending either sees that its run is
                // cancelled, or has already put it where the next line finds it.
                self.backlog.lock().cancel_start(run);
                self.active_turns.cancel(run);
                let waiting = self.waiting.lock().remove(&run);
                self.finish(run, waiting.map(|(_, execution)| execution));
            }
        }
    }

    fn start(&self, run: RunKey, owner: Owner, unstarted: Unstarted) -> Lead {
        let Unstarted {
            script,
            start,
            budget,
        } = unstarted;
        self.execute_turn(run, owner, &budget, || {
            Execution::start(&self.runtimes, script, *start, budget.clone())
        })
    }

    fn answer(&self, run: RunKey, id: OpId, answer: Answer) -> Lead {
        let Some((owner, execution)) = self.waiting.lock().remove(&run) else {
            self.send(&FromWorker::Turn(run, Turn::default()));
            return Lead::Kept;
        };
        self.execute_turn(run, owner, &execution.budget(), || {
            let turn = execution.answer(id, answer);
            (Some(execution), turn)
        })
    }

    fn execute_turn(
        &self,
        run: RunKey,
        owner: Owner,
        budget: &Arc<Budget>,
        work: impl FnOnce() -> (Option<Execution>, Turn),
    ) -> Lead {
        self.active_turns.begin(run, budget.clone());
        let (mut execution, turn) = crash::blaming(run, work);

        let mut waiting = self.waiting.lock();
        let lead = self.active_turns.end(run);
        let continues = turn.end.is_none() && !budget.is_cancelled();
        waiting.extend(
            execution
                .take_if(|_| continues)
                .map(|it| (run, (owner, it))),
        );
        drop(waiting);

        self.send(&FromWorker::Turn(run, turn));
        self.finish(run, execution);
        lead
    }

    fn finish(&self, run: RunKey, execution: Option<Execution>) {
        if let Some(execution) = execution {
            crash::blaming(run, || execution.finish(&self.runtimes));
        }
    }
}

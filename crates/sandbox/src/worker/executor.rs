//! Takes messages off the pipe and executes their turns.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

use parking_lot::Mutex;
use rehook_model::script::{Answer, OpId, Start, Turn};

use super::watchdog::{Lead, Roster};
use super::{crash, roomy_thread};
use crate::limits::MB;
use crate::runtime::{Budget, Execution, Loaded};
use crate::wire::{self, FromWorker, RunKey, ScriptKey, ToWorker};

/// Turns wait for company up to this number, so that the server has work while the rest execute.
const TURNS_PER_WRITE: usize = 16;
/// Runs that have begun go first, since fewer runtimes at once need less memory and stay in the
/// processor's cache. So that new runs are not starved, one begins after this many messages.
const MESSAGES_PER_START: usize = 16;

pub struct Worker {
    input: Mutex<BufReader<File>>,
    /// The runs that have yet to begin, oldest first.
    unstarted: Mutex<VecDeque<Unstarted>>,
    output: Mutex<Output>,
    scripts: Mutex<HashMap<ScriptKey, Arc<Loaded>>>,
    /// The runs that wait for an answer. During a turn, the run is in `roster` instead.
    waiting: Mutex<HashMap<RunKey, Execution>>,
    pub roster: Roster,
}

struct Unstarted {
    run: RunKey,
    script: Arc<Loaded>,
    start: Box<Start>,
    budget: Arc<Budget>,
}

struct Output {
    pipe: File,
    frames: Vec<u8>,
    count: usize,
}

impl Output {
    fn flush(&mut self) {
        if self.pipe.write_all(&self.frames).is_err() {
            crash::exit();
        }
        self.frames.clear();
        self.frames.shrink_to(MB);
        self.count = 0;
    }
}

impl Worker {
    pub fn new() -> io::Result<Self> {
        // Raw files, since `Stdout` would split its writes at each newline byte.
        let stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        Ok(Self {
            input: Mutex::new(BufReader::with_capacity(wire::BUFFER_BYTES, stdin)),
            output: Mutex::new(Output {
                pipe: stdout,
                frames: Vec::new(),
                count: 0,
            }),
            unstarted: Mutex::default(),
            scripts: Mutex::default(),
            waiting: Mutex::default(),
            roster: Roster::default(),
        })
    }

    pub fn appoint_leader(&'static self) -> io::Result<()> {
        roomy_thread().spawn(|| {
            let mut messages = 0;
            while self.work(&mut messages) == Lead::Kept {}
            self.flush();
        })?;
        Ok(())
    }

    pub fn send(&self, message: &FromWorker) {
        let mut output = self.output.lock();
        wire::encode(message, &mut output.frames);
        output.count += 1;
        if output.count >= TURNS_PER_WRITE || output.frames.len() >= wire::BUFFER_BYTES {
            output.flush();
        }
    }

    pub fn flush(&self) {
        self.output.lock().flush();
    }

    /// Does one thing. `messages` counts those handled since a run last began.
    fn work(&self, messages: &mut usize) -> Lead {
        let has_unstarted = !self.unstarted.lock().is_empty();
        if has_unstarted && (*messages >= MESSAGES_PER_START || !self.has_message()) {
            *messages = 0;
            let next = self.unstarted.lock().pop_front();
            return next.map_or(Lead::Kept, |next| self.start(next));
        }
        *messages += 1;
        self.handle(self.receive())
    }

    #[allow(unsafe_code)]
    fn has_message(&self) -> bool {
        let input = self.input.lock();
        let mut pipe = libc::pollfd {
            fd: input.get_ref().as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: `pipe` is one valid entry, and the call does not wait.
        !input.buffer().is_empty() || unsafe { libc::poll(&mut pipe, 1, 0) } > 0
    }

    fn receive(&self) -> ToWorker {
        let mut input = self.input.lock();
        if !wire::starts_with_whole_frame(input.buffer()) {
            self.flush();
        }
        wire::read(&mut *input).unwrap_or_else(|_| crash::exit())
    }

    fn handle(&self, message: ToWorker) -> Lead {
        match message {
            ToWorker::Start(run, script, start) => {
                let script = self.scripts.lock()[&script].clone();
                let budget = Arc::new(Budget::new(&start));
                self.unstarted.lock().push_back(Unstarted {
                    run,
                    script,
                    start,
                    budget,
                });
            }
            ToWorker::Answer(run, id, answer) => return self.answer(run, id, answer),
            ToWorker::Load(key, program) => {
                let script = Arc::new(Loaded::new(program));
                self.scripts.lock().insert(key, script);
            }
            ToWorker::Unload(key) => drop(self.scripts.lock().remove(&key)),
            ToWorker::Drop(run) => {
                // In this order, a turn that is just ending either sees that its run is
                // cancelled, or has already put it where the next line finds it.
                self.unstarted.lock().retain(|it| it.run != run);
                self.roster.cancel(run);
                let execution = self.waiting.lock().remove(&run);
                drop(execution);
            }
        }
        Lead::Kept
    }

    fn start(
        &self,
        Unstarted {
            run,
            script,
            start,
            budget,
        }: Unstarted,
    ) -> Lead {
        self.take_turn(run, &budget, || {
            Execution::start(script, *start, budget.clone())
        })
    }

    fn answer(&self, run: RunKey, id: OpId, answer: Answer) -> Lead {
        let Some(execution) = self.waiting.lock().remove(&run) else {
            self.send(&FromWorker::Turn(run, Turn::default()));
            return Lead::Kept;
        };
        self.take_turn(run, &execution.budget(), || {
            let turn = execution.answer(id, answer);
            (Some(execution), turn)
        })
    }

    fn take_turn(
        &self,
        run: RunKey,
        budget: &Arc<Budget>,
        work: impl FnOnce() -> (Option<Execution>, Turn),
    ) -> Lead {
        self.roster.begin(run, budget.clone());
        let (mut execution, turn) = crash::blaming(run, work);

        let mut waiting = self.waiting.lock();
        let lead = self.roster.end(run);
        let goes_on = turn.end.is_none() && !budget.is_cancelled();
        waiting.extend(execution.take_if(|_| goes_on).map(|it| (run, it)));
        drop(waiting);

        self.send(&FromWorker::Turn(run, turn));
        crash::blaming(run, || drop(execution));
        lead
    }
}

//! Takes messages off the pipe and executes their turns.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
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

pub struct Worker {
    input: Mutex<BufReader<File>>,
    output: Mutex<Output>,
    scripts: Mutex<HashMap<ScriptKey, Arc<Loaded>>>,
    /// The runs that wait for an answer. During a turn, the run is in `roster` instead.
    waiting: Mutex<HashMap<RunKey, Execution>>,
    pub roster: Roster,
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
            scripts: Mutex::default(),
            waiting: Mutex::default(),
            roster: Roster::default(),
        })
    }

    pub fn appoint_leader(&'static self) -> io::Result<()> {
        roomy_thread().spawn(|| {
            while self.handle(self.receive()) == Lead::Kept {}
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

    fn receive(&self) -> ToWorker {
        let mut input = self.input.lock();
        if !wire::starts_with_whole_frame(input.buffer()) {
            self.flush();
        }
        wire::read(&mut *input).unwrap_or_else(|_| crash::exit())
    }

    fn handle(&self, message: ToWorker) -> Lead {
        match message {
            ToWorker::Start(run, script, start) => return self.start(run, script, *start),
            ToWorker::Answer(run, id, answer) => return self.answer(run, id, answer),
            ToWorker::Load(key, program) => {
                let script = Arc::new(Loaded::new(program));
                self.scripts.lock().insert(key, script);
            }
            ToWorker::Unload(key) => drop(self.scripts.lock().remove(&key)),
            ToWorker::Drop(run) => {
                // In this order, a turn that is just ending either sees that its run is
                // cancelled, or has already put it where the next line finds it.
                self.roster.cancel(run);
                let execution = self.waiting.lock().remove(&run);
                drop(execution);
            }
        }
        Lead::Kept
    }

    fn start(&self, run: RunKey, script: ScriptKey, start: Start) -> Lead {
        let script = self.scripts.lock()[&script].clone();
        let budget = Arc::new(Budget::new(&start));
        self.take_turn(run, &budget, || {
            Execution::start(script, start, budget.clone())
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

//! The pipes to one worker process, shared by all the runs in it.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;

use futures_util::StreamExt;
use parking_lot::Mutex;
use rehook_model::script::{ScriptErrorKind, Start, Turn};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Lost, Script};
use crate::limits::{self, KB, MB};
use crate::wire::{self, FromWorker, RunKey, ScriptKey, ToWorker};

const CACHED_SCRIPTS: usize = 2048;
const CACHED_SCRIPT_BYTES: usize = 32 * MB;

/// The turn is boxed, because each run's channel allocates room for 32 results at once.
type TurnResult = Result<Box<Turn>, Lost>;
pub type Turns = mpsc::UnboundedReceiver<TurnResult>;

/// The server's connection to one worker. Dropping it ends the worker.
pub struct Link(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    has_output: Notify,
    stop: CancellationToken,
}

#[derive(Default)]
struct State {
    /// The frames that are not written yet. Those added during one write go out in the next.
    output: Vec<u8>,
    runs: HashMap<RunKey, mpsc::UnboundedSender<TurnResult>>,
    last_run: RunKey,
    /// The scripts in the worker's cache, with their sizes, least recently used first.
    scripts: VecDeque<(ScriptKey, usize)>,
    last_heard: Option<Instant>,
    /// Whether one run is known to have caused the worker's end.
    has_culprit: bool,
    is_gone: bool,
}

impl Link {
    pub fn spawn(mut command: Command) -> io::Result<Arc<Self>> {
        let mut child = command.spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return Err(io::Error::other("the worker has no pipes"));
        };
        let shared = Arc::new(Shared {
            state: Mutex::default(),
            has_output: Notify::new(),
            stop: CancellationToken::new(),
        });
        tokio::spawn(shared.clone().write(stdin));
        tokio::spawn(shared.clone().supervise(child, stdout, stderr));
        Ok(Arc::new(Self(shared)))
    }

    pub fn is_closed(&self) -> bool {
        self.0.stop.is_cancelled()
    }

    pub fn runs(&self) -> usize {
        self.0.state.lock().runs.len()
    }

    pub fn start(&self, script: &Script, start: Start) -> (RunKey, Turns) {
        let (sender, turns) = mpsc::unbounded_channel();
        let mut state = self.0.state.lock();
        state.last_run += 1;
        let run = state.last_run;
        if state.is_gone {
            let _ = sender.send(Err(state.loss()));
            return (run, turns);
        }
        state.runs.insert(run, sender);
        state.load(script);
        let message = ToWorker::Start(run, script.key, Box::new(start));
        wire::encode(&message, &mut state.output);
        drop(state);
        self.0.has_output.notify_one();
        (run, turns)
    }

    pub fn send(&self, message: &ToWorker) {
        wire::encode(message, &mut self.0.state.lock().output);
        self.0.has_output.notify_one();
    }

    /// Tells the worker to free a run's runtime, unless the run has already ended.
    pub fn forget(&self, run: RunKey) {
        let was_live = self.0.state.lock().runs.remove(&run).is_some();
        if was_live {
            self.send(&ToWorker::Drop(run));
        }
    }

    /// Kills the worker if it has sent nothing since `instant`. A worker that still sends has a
    /// working watchdog, which deals with a stuck run itself.
    pub fn kill_if_silent_since(&self, instant: Instant) {
        let mut state = self.0.state.lock();
        if state.last_heard.is_none_or(|heard| heard < instant) {
            state.has_culprit = true;
            self.0.stop.cancel();
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.0.stop.cancel();
    }
}

impl State {
    fn loss(&self) -> Lost {
        match self.has_culprit {
            true => Lost::Bystander,
            false => Lost::Crashed,
        }
    }

    /// Sends the script unless the worker has it. Only the server evicts, so both sides agree.
    fn load(&mut self, script: &Script) {
        let cached = self.scripts.iter().rposition(|(key, _)| *key == script.key);
        if let Some(entry) = cached.and_then(|at| self.scripts.remove(at)) {
            self.scripts.push_back(entry);
            return;
        }

        let before = self.output.len();
        let message = ToWorker::Load(script.key, script.program.clone());
        wire::encode(&message, &mut self.output);
        let size = self.output.len() - before;

        let mut total = size + self.scripts.iter().map(|(_, size)| size).sum::<usize>();
        while (self.scripts.len() >= CACHED_SCRIPTS || total > CACHED_SCRIPT_BYTES)
            && let Some((oldest, size)) = self.scripts.pop_front()
        {
            total -= size;
            wire::encode(&ToWorker::Unload(oldest), &mut self.output);
        }
        self.scripts.push_back((script.key, size));
    }

    fn deliver(&mut self, run: RunKey, turn: Turn) {
        let is_last = turn.end.is_some();
        if let Some(sender) = self.runs.get(&run) {
            let _ = sender.send(Ok(Box::new(turn)));
        }
        if is_last {
            self.runs.remove(&run);
        }
    }
}

impl Shared {
    async fn write(self: Arc<Self>, mut stdin: ChildStdin) {
        let writing = async {
            let mut batch = Vec::new();
            loop {
                self.has_output.notified().await;
                // Yielding lets the tasks that are ready add their frames to this write.
                tokio::task::yield_now().await;
                std::mem::swap(&mut batch, &mut self.state.lock().output);
                if stdin.write_all(&batch).await.is_err() {
                    return;
                }
                batch.clear();
                batch.shrink_to(MB);
            }
        };
        self.stop.run_until_cancelled(writing).await;
    }

    /// Delivers turns for as long as the worker lives, then tells its runs why it is gone.
    async fn supervise(
        self: Arc<Self>,
        mut child: Child,
        stdout: ChildStdout,
        stderr: ChildStderr,
    ) {
        let listening = async { tokio::join!(self.read(stdout), stderr_tail(stderr)).1 };
        let tail = self.stop.run_until_cancelled(listening).await;
        self.stop.cancel();
        let _ = child.start_kill();

        let expected = self.close(tail.as_deref().and_then(culprit)) || tail.is_none();
        let status = child.wait().await.ok();
        if !expected {
            tracing::warn!(?status, stderr = tail, "a script worker died");
        }
    }

    async fn read(&self, stdout: ChildStdout) {
        let mut frames = wire::frames(stdout);
        while let Some(Ok(frame)) = frames.next().await {
            let message = wire::decode(&frame);
            let mut state = self.state.lock();
            state.last_heard = Some(Instant::now());
            match message {
                Ok(FromWorker::Turn(run, turn)) => state.deliver(run, turn),
                Ok(FromWorker::Quitting) => {
                    tracing::warn!("replacing a worker whose script could not be interrupted");
                    state.has_culprit = true;
                    self.stop.cancel();
                }
                Err(error) => {
                    tracing::error!(%error, "a script worker sent an unreadable message");
                    self.stop.cancel();
                }
            }
        }
    }

    /// Ends every run. Returns whether the worker's end was expected.
    fn close(&self, culprit: Option<RunKey>) -> bool {
        let mut state = self.state.lock();
        let announced = state.has_culprit;
        state.is_gone = true;
        if let Some(run) = culprit {
            let message = "The script crashed the JavaScript engine. \
                           Look for very deep recursion or very deeply nested data.";
            let error = limits::error(ScriptErrorKind::Stack, message.into());
            state.deliver(run, limits::failed_turn(error));
            state.has_culprit = true;
        }
        let loss = state.loss();
        for (_, sender) in state.runs.drain() {
            let _ = sender.send(Err(loss));
        }
        announced
    }
}

/// Waits for the worker to exit, and returns the end of what it wrote to stderr.
async fn stderr_tail(mut stderr: ChildStderr) -> String {
    let mut tail = Vec::with_capacity(KB);
    while stderr.read_buf(&mut tail).await.is_ok_and(|read| read > 0) {
        tail.drain(..tail.len().saturating_sub(4 * KB));
    }
    String::from_utf8_lossy(&tail).into_owned()
}

fn culprit(stderr_tail: &str) -> Option<RunKey> {
    let (_, rest) = stderr_tail.split_once(wire::CULPRIT_MARK)?;
    rest.lines().next()?.parse().ok()
}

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

/// Boxed, because each run's channel allocates room for 32 at once.
type Delivery = Result<Box<Turn>, Lost>;
pub type Turns = mpsc::UnboundedReceiver<Delivery>;

/// Ends the worker when dropped.
pub struct Link(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    has_output: Notify,
    stop: CancellationToken,
}

#[derive(Default)]
struct State {
    /// Frames not yet written. All that gathers during one write goes out in the next.
    output: Vec<u8>,
    runs: HashMap<RunKey, mpsc::UnboundedSender<Delivery>>,
    last_run: RunKey,
    /// What the worker has cached, with sizes, least recently used first.
    scripts: VecDeque<(ScriptKey, usize)>,
    last_heard: Option<Instant>,
    /// Set once it is known that one run is why the worker ends.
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

    /// Frees a run's runtime, unless its end has done so.
    pub fn forget(&self, run: RunKey) {
        let was_live = self.0.state.lock().runs.remove(&run).is_some();
        if was_live {
            self.send(&ToWorker::Drop(run));
        }
    }

    /// Kills the worker if it has said nothing since `instant`. One that still talks has a
    /// working watchdog, which sees to a stuck run.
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

    /// Makes sure that the worker has this script. Only this side evicts, so both always agree.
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
                // Lets the tasks that are ready add their frames to this write.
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
        let listening = async { tokio::join!(self.read(stdout), last_words(stderr)).1 };
        let words = self.stop.run_until_cancelled(listening).await;
        self.stop.cancel();
        let _ = child.start_kill();

        let expected = self.close(words.as_deref().and_then(culprit)) || words.is_none();
        let status = child.wait().await.ok();
        if !expected {
            tracing::warn!(?status, stderr = words, "a script worker died");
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

    /// Ends every run. Tells whether the worker's end had been announced.
    fn close(&self, culprit: Option<RunKey>) -> bool {
        let mut state = self.state.lock();
        let announced = state.has_culprit;
        state.is_gone = true;
        if let Some(run) = culprit {
            let message = "The script crashed the JavaScript engine. \
                           Look for very deep recursion or very deeply nested data.";
            let turn = Turn {
                end: Some(Err(limits::error(ScriptErrorKind::Stack, message.into()))),
                ..Turn::default()
            };
            state.deliver(run, turn);
            state.has_culprit = true;
        }
        let loss = state.loss();
        for (_, sender) in state.runs.drain() {
            let _ = sender.send(Err(loss));
        }
        announced
    }
}

/// The end of what a worker writes to stderr, once it has exited.
async fn last_words(mut stderr: ChildStderr) -> String {
    let mut tail = Vec::with_capacity(KB);
    while stderr.read_buf(&mut tail).await.is_ok_and(|read| read > 0) {
        tail.drain(..tail.len().saturating_sub(4 * KB));
    }
    String::from_utf8_lossy(&tail).into_owned()
}

fn culprit(last_words: &str) -> Option<RunKey> {
    let (_, rest) = last_words.split_once(wire::CULPRIT_MARK)?;
    rest.lines().next()?.parse().ok()
}

//! The server's pool of workers, which start when first needed and are replaced when they die.

mod link;
mod session;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rehook_model::script::{CompileError, Program, Start};
use tokio::process::Command;

use self::link::Link;
pub use self::session::{Lost, Session};
use crate::wire::ScriptKey;
use crate::{WORKER_ARG, compile};

/// A worker takes this many more runs than another before the other is used. Fuller workers mean
/// fewer processes, and more messages in each system call.
const RUNS_BEFORE_SPREADING: usize = 16;

/// A compiled program, ready to run. Keep it and clone it: workers cache its bytecode by identity.
#[derive(Debug, Clone)]
pub struct Script {
    key: ScriptKey,
    program: Arc<Program>,
}

impl Script {
    pub fn new(program: Program) -> Self {
        static NEXT_KEY: AtomicU64 = AtomicU64::new(0);
        Self {
            key: NEXT_KEY.fetch_add(1, Ordering::Relaxed),
            program: Arc::new(program),
        }
    }

    pub fn program(&self) -> &Program {
        &self.program
    }
}

/// Compiles and runs scripts. Its workers exit once it, its clones and its sessions are dropped.
#[derive(Clone)]
pub struct Sandbox(Arc<Pool>);

struct Pool {
    program: PathBuf,
    workers: Mutex<Vec<Option<Arc<Link>>>>,
    compiler: Arc<compile::Standby>,
}

impl Sandbox {
    /// `program` must call [`crate::worker_main`] when its first argument is [`WORKER_ARG`].
    pub fn new(program: PathBuf) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self(Arc::new(Pool {
            program,
            workers: Mutex::new(vec![None; cores.clamp(2, 8)]),
            compiler: Arc::default(),
        }))
    }

    /// Starts workers from the running binary, even if its file has been replaced (on Linux).
    pub fn of_this_binary() -> Self {
        let running = Path::new("/proc/self/exe");
        if running.exists() {
            return Self::new(running.to_owned());
        }
        Self::new(std::env::current_exe().unwrap_or_else(|_| "rehook".into()))
    }

    /// Compiles `entry` and the files that it imports.
    ///
    /// `read` gets paths from the project folder, with `/` between the parts and never a `..`.
    /// It gives `None` for a file that does not exist.
    pub async fn compile(
        &self,
        entry: &str,
        read: impl FnMut(&str) -> io::Result<Option<String>> + Send,
    ) -> Result<Program, CompileError> {
        compile::compile(self.command(), &self.0.compiler, entry, read).await
    }

    /// Begins one execution, in a pristine runtime. Must be called inside a tokio runtime.
    pub fn start(&self, script: &Script, start: Start) -> Session {
        match self.worker() {
            Ok(link) => Session::start(link, script, start),
            Err(error) => {
                let program = self.0.program.display();
                tracing::error!(%error, %program, "could not start a script worker");
                Session::lost()
            }
        }
    }

    fn worker(&self) -> io::Result<Arc<Link>> {
        let mut workers = self.0.workers.lock();
        for worker in workers.iter_mut() {
            worker.take_if(|link| link.is_closed());
        }
        let worker = workers
            .iter_mut()
            .min_by_key(|worker| {
                worker.as_ref().map_or(0, |link| link.runs()) / RUNS_BEFORE_SPREADING
            })
            .expect("a pool has at least two workers");
        match worker {
            Some(link) => Ok(link.clone()),
            None => Ok(worker.insert(Link::spawn(self.command())?).clone()),
        }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.0.program);
        command
            .arg0("rehook-worker")
            .arg(WORKER_ARG)
            .env_clear()
            // Ctrl-C reaches the terminal's whole group, and runs must outlive it to finish.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }
}

impl std::fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Sandbox").field(&self.0.program).finish()
    }
}

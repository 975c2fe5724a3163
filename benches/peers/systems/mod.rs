//! The systems that are measured. Each listens on loopback only, and syncs its disk before it acknowledges.

mod peer;
mod postgres;
mod rehook;

use std::fmt;
use std::fs::Permissions;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

pub use self::peer::Peer;
pub use self::postgres::Postgres;
use crate::harness::Running;
use crate::install::Installed;
use crate::workload::{Task, Workload};

/// It stops when dropped.
pub trait System {
    /// The URL that takes orders.
    fn intake(&self) -> String;

    /// How many orders it is keeping unhandled: those that failed in [`Task::Replay`], else those that wait.
    fn held(&self) -> u64;

    /// Asks for all that failed to be run again.
    fn replay(&self);

    /// Their children count too.
    fn processes(&self) -> Vec<u32>;

    fn stored_bytes(&self) -> u64;

    /// The end of what it has printed.
    fn log(&mut self) -> String;
}

pub struct Tools {
    pub rehook: PathBuf,
    pub peers: Option<Installed>,
    pub folder: PathBuf,
}

impl Tools {
    /// PostgreSQL may run as another user, who must be able to pass through it.
    pub fn new_folder(&self) -> TempDir {
        let mut folder = tempfile::Builder::new();
        folder
            .prefix("run-")
            .permissions(Permissions::from_mode(0o711));
        folder.tempdir_in(&self.folder).unwrap()
    }
}

pub struct Setting<'a> {
    pub tools: &'a Tools,
    /// Empty, and for this measurement alone.
    pub folder: &'a Path,
    pub sink: &'a str,
    pub task: Task,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contender {
    Rehook(Workload),
    Peer(Peer, Task),
}

impl Contender {
    pub fn task(self) -> Task {
        match self {
            Self::Rehook(workload) => workload.task(),
            Self::Peer(_, task) => task,
        }
    }

    pub fn start(self, setting: &Setting<'_>) -> Result<Box<dyn System>, String> {
        Ok(match self {
            Self::Rehook(workload) => Box::new(rehook::start(workload, setting)?),
            Self::Peer(peer, _) => Box::new(peer::start(peer, setting)?),
        })
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rehook(workload) => write!(out, "Rehook ({workload})"),
            Self::Peer(peer, _) => peer.fmt(out),
        }
    }
}

/// In a bare environment, so that none of the user's settings or credentials count.
fn command(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).env_clear().env("HOME", folder);
    command.env("DO_NOT_TRACK", "1").stdin(Stdio::null());
    command
}

/// For programs that cannot pick their own, and tell which.
fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    (listeners.each_ref()).map(|it| it.local_addr().unwrap().port())
}

fn last_lines(process: &mut Running) -> String {
    let output = process.so_far();
    let lines = Vec::from_iter(output.stdout.lines().chain(output.stderr.lines()));
    lines[lines.len().saturating_sub(20)..].join("\n")
}

//! Commands that have run, and commands that are still running.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::eventually;

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.all());
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// On either stream. The width of a gap between columns does not count.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let words = self.all().split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(words.contains(text), "no {text:?} in:\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.all().contains(text), "{text:?} in:\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON:\n{}", self.all()))
    }

    /// The arguments of the command that it suggests and that begins with `verb`.
    #[track_caller]
    pub fn suggestion(&self, verb: &str) -> String {
        let start = self.stdout.find(&format!("rehook {verb}"));
        let start = start.unwrap_or_else(|| panic!("no {verb} suggested in:\n{}", self.stdout));
        self.stdout[start + "rehook ".len()..]
            .lines()
            .next()
            .unwrap()
            .to_owned()
    }
}

/// Killed when dropped.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap());
        command.stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap();
        Self {
            child,
            stdout,
            stderr,
        }
    }

    pub fn server(command: &mut Command) -> Self {
        let mut server = Self::start(command);
        server.wait_for("listening on");
        server
    }

    pub fn so_far(&mut self) -> Outcome {
        let read =
            |file: &NamedTempFile| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        Outcome {
            status: self
                .child
                .try_wait()
                .unwrap()
                .map(|status| status.code().unwrap_or(-1)),
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
        }
    }

    pub fn wait_for(&mut self, text: &str) -> Outcome {
        eventually(text, || {
            let outcome = self.so_far();
            let has_it = outcome.all().contains(text);
            assert!(
                has_it || outcome.status.is_none(),
                "it ended with no {text:?}: {outcome:?}"
            );
            has_it.then_some(outcome)
        })
    }

    #[allow(dead_code, reason = "a benchmark uses it")]
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        let pid = Pid::from_child(&self.child);
        kill_process(pid, signal).unwrap();
        // Its other threads run on until the one that takes the signal gets a core.
        if signal == Signal::STOP {
            let over = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            waitid(WaitId::Pid(pid), over).unwrap();
        }
    }

    pub fn end(mut self) -> Outcome {
        eventually("the command to end", || {
            Some(self.so_far()).filter(|o| o.status.is_some())
        })
    }

    pub fn stop(self) -> Outcome {
        self.signal(Signal::TERM);
        self.end()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A pseudo-terminal: the person's end, and the program's.
pub fn terminal() -> (File, File) {
    let person = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&person).unwrap();
    unlockpt(&person).unwrap();
    let name = ptsname(&person, Vec::new()).unwrap();
    let program = File::options()
        .read(true)
        .write(true)
        .open(OsStr::from_bytes(name.as_bytes()));
    (person.into(), program.unwrap())
}

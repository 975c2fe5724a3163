//! Looks at a worker process from outside.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use rehook_sandbox::Sandbox;

use crate::server::WORKER;

/// A sandbox whose latest worker leaves its process id behind.
pub struct Watched {
    pub sandbox: Sandbox,
    folder: tempfile::TempDir,
}

impl Watched {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let draft = folder.path().join("draft");
        let launcher = folder.path().join("launch");
        let text = format!("#!/bin/sh\necho $$ > \"$0.pid\"\nexec '{WORKER}' \"$@\"\n");
        std::fs::write(&draft, text).unwrap();
        std::fs::set_permissions(&draft, PermissionsExt::from_mode(0o700)).unwrap();
        // A file that this process wrote could still be open in a child that another test is
        // spawning, and would then refuse to be executed.
        let copied = std::process::Command::new("cp")
            .args([&draft, &launcher])
            .status();
        assert!(copied.unwrap().success());
        Self {
            sandbox: Sandbox::new(launcher),
            folder,
        }
    }

    pub fn pid(&self) -> String {
        let pid = std::fs::read_to_string(self.folder.path().join("launch.pid"));
        pid.unwrap().trim().to_owned()
    }

    /// Tells whether the worker was there to receive it.
    pub fn signal(&self, name: &str) -> bool {
        send_signal(name, &self.pid())
    }

    /// Returns the memory that the worker has allocated and touched.
    #[cfg(target_os = "linux")]
    pub fn memory_kb(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let mut words = status.split_once("RssAnon:").unwrap().1.split_whitespace();
        words.next().unwrap().parse().unwrap()
    }

    /// Returns the thread that has been given a lower priority than the worker's own.
    #[cfg(target_os = "linux")]
    pub fn hog(&self) -> Option<String> {
        let pid = self.pid();
        let niceness = |thread: &str| {
            let stat = std::fs::read_to_string(format!("/proc/{pid}/task/{thread}/stat")).ok()?;
            stat.rsplit_once(')')?
                .1
                .split_whitespace()
                .nth(16)?
                .parse::<i32>()
                .ok()
        };
        let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
        let mut threads = threads.filter_map(|it| it.ok()?.file_name().into_string().ok());
        threads.find(|thread| niceness(thread) > niceness(&pid))
    }
}

pub fn send_signal(name: &str, id: &str) -> bool {
    let kill = format!("kill -s {name} {id}");
    let output = std::process::Command::new("sh")
        .args(["-c", &kill])
        .output();
    output.unwrap().status.success()
}

pub async fn until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(30));
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

//! A throwaway PostgreSQL, set up in the same way for Rehook and for the peers.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use rustix::process::{Signal, geteuid};

use super::{Tools, command, free_ports};
use crate::harness::{Outcome, Running, eventually};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;
const SETTINGS: [&str; 9] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "fsync=on",
    "synchronous_commit=on",
    "shared_buffers=1GB",
    "max_wal_size=4GB",
    "max_connections=200",
    "default_toast_compression=lz4",
    "jit=off",
];

pub struct Postgres {
    pub url: String,
    pub server: Running,
}

/// The folder of the peers' PostgreSQL, or else of the machine's, which distributions keep off the PATH.
fn programs(tools: &Tools) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let newest = versions.flatten().map(|it| it.path().join("bin")).max();
    let installed = tools.peers.iter().map(|it| it.programs());
    let mut folders = installed.chain(std::env::split_paths(&path)).chain(newest);
    folders.find(|it| it.join("initdb").is_file() && it.join("postgres").is_file())
}

impl Postgres {
    pub fn start(tools: &Tools, folder: &Path) -> Result<Self, String> {
        let programs = programs(tools).ok_or(
            "PostgreSQL was not found; put initdb on the PATH, or add --peers to have it installed",
        )?;
        let (data, password_file) = (folder.join("postgres"), folder.join("password"));
        let password = format!("{:032x}", rand::random::<u128>());
        fs::write(&password_file, &password).unwrap();
        fs::create_dir(&data).unwrap();
        let owner = geteuid().is_root().then_some(NOBODY);
        let program = |name| {
            let mut command = command(programs.join(name), folder);
            if let Some(owner) = owner {
                command.uid(owner).gid(owner);
            }
            command.env("LC_ALL", "C").arg("-D").arg(&data);
            command
        };
        for path in [&data, &password_file] {
            std::os::unix::fs::chown(path, owner, owner).unwrap();
        }

        let mut create = program("initdb");
        create.args(["--username=bench", "--auth=password", "--encoding=UTF8"]);
        create.arg("--pwfile").arg(&password_file);
        let created = create.output().map_err(|error| {
            format!("cannot run initdb ({error}); as root, name a folder that the user nobody can reach with --dir")
        })?;
        if !created.status.success() {
            let cause = String::from_utf8_lossy(&created.stderr);
            return Err(format!("initdb failed: {cause}"));
        }

        let ([port], mut serve) = (free_ports(), program("postgres"));
        serve.args(SETTINGS.iter().flat_map(|it| ["-c", it]));
        let mut server = Running::start(serve.arg(format!("--port={port}")));
        let is_over = |it: &Outcome| it.status.is_some() || it.stderr.contains("ready to accept");
        let started = eventually("PostgreSQL", || Some(server.so_far()).filter(is_over));
        if started.status.is_some() {
            return Err(format!("PostgreSQL did not start: {}", started.stderr));
        }
        let url = format!("postgres://bench:{password}@127.0.0.1:{port}/postgres");
        Ok(Self { url, server })
    }

    /// Its write-ahead log is of a bounded size, and is left out.
    pub fn stored_bytes(&self) -> u64 {
        let mut client = ::postgres::Client::connect(&self.url, ::postgres::NoTls).unwrap();
        let size = client.query_one("SELECT pg_database_size(current_database())", &[]);
        size.unwrap().get::<_, i64>(0) as u64
    }
}

impl Drop for Postgres {
    /// Killed, it would leave its children and its shared memory behind.
    fn drop(&mut self) {
        if self.server.so_far().status.is_none() {
            self.server.signal(Signal::QUIT);
            eventually("PostgreSQL to stop", || self.server.so_far().status);
        }
    }
}

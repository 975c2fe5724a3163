//! A PostgreSQL in a temporary folder, for scenarios that configure or restart their server.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct OwnPostgres {
    pub port: u16,
    folder: TempDir,
}

fn other_user() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(NOBODY)
}

/// Distributions keep the server's programs off the PATH.
fn programs() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = [
        "/usr/lib/postgresql",
        "/usr",
        "/opt/homebrew/opt",
        "/usr/local/opt",
    ]
    .into_iter()
    .flat_map(fs::read_dir)
    .flatten()
    .flatten()
    .map(|entry| entry.path().join("bin"));
    let has_all = |it: &PathBuf| {
        ["initdb", "pg_ctl", "postgres"]
            .iter()
            .all(|name| it.join(name).exists())
    };
    let found = std::env::split_paths(&path).chain(versions).find(has_all);
    found.expect("initdb was not found; install PostgreSQL, and put its programs on the PATH")
}

impl OwnPostgres {
    pub fn start() -> Self {
        // Root's own temporary folder may be closed to other users.
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        chown(folder.path(), other_user(), other_user()).unwrap();
        // Below the range that outgoing connections use, so that it is still free after a restart.
        let mut ports = std::iter::repeat_with(|| rand::random_range(10_000..20_000));
        let port = ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
        let server = Self {
            port: port.unwrap(),
            folder,
        };
        server.expect(
            "initdb",
            "--username rehook --auth trust --encoding UTF8 --no-locale --no-sync",
        );
        server.resume("");
        server
    }

    pub fn url(&self) -> String {
        format!("postgres://rehook@127.0.0.1:{}/postgres", self.port)
    }

    /// Stops it as a crash would.
    pub fn crash(&self) {
        self.expect("pg_ctl", "stop --mode immediate");
    }

    /// Starts it with these further options, and waits until it takes connections.
    pub fn resume(&self, options: &str) {
        let always = "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off";
        let options = format!("{always} -p {} {options}", self.port);
        self.expect(
            "pg_ctl",
            &format!("start --wait --log log --options '{options}'"),
        );
    }

    /// Puts a file in its data folder, which only it may read.
    #[allow(dead_code, reason = "the benchmark has no use for it")]
    pub fn install(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.data().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        chown(&path, other_user(), other_user()).unwrap();
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    fn run(&self, program: &str, arguments: &str) -> std::io::Result<Output> {
        let mut command = Command::new(programs().join(Path::new(program)));
        command.args(shlex::split(arguments).unwrap());
        command.env("PGDATA", self.data()).env("LC_ALL", "C");
        if let Some(user) = other_user() {
            command.uid(user).gid(user);
        }
        command.current_dir(self.folder.path()).output()
    }

    fn expect(&self, program: &str, arguments: &str) {
        let output = self.run(program, arguments).unwrap();
        let log = fs::read_to_string(self.folder.path().join("log"));
        assert!(output.status.success(), "{program}: {output:?}\n{log:?}");
    }
}

impl Drop for OwnPostgres {
    fn drop(&mut self) {
        let _ = self.run("pg_ctl", "stop --mode immediate");
    }
}

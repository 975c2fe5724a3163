//! Installs the peers into one folder: their servers from conda-forge, and `apps/package.json` from npm.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

const PROGRAMS: [&str; 3] = ["nodejs=24.16.0", "redis-server=8.8.0", "postgresql=18.6"];
const LIBRARIES: &str = include_str!("apps/package.json");
const APPS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/apps");

pub struct Installed(PathBuf);

fn run(command: &mut Command, if_missing: &str) -> Result<(), String> {
    let program = command.get_program().display().to_string();
    // Our own standard output is kept for the tables.
    match command.stdout(io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!(
            "{program} could not install the peers ({status}); mend what it reports above, and run this again"
        )),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(if_missing.to_owned()),
        Err(error) => Err(format!("cannot run {program}: {error}")),
    }
}

impl Installed {
    /// Downloads nothing if these versions are there already.
    pub fn ensure(folder: &Path) -> Result<Self, String> {
        let installed = Self(folder.to_owned());
        let cannot_write = |error| format!("cannot write to {}: {error}", folder.display());
        let copied = installed.copy_apps();
        copied.map_err(|error| format!("cannot copy {APPS} to {}: {error}", folder.display()))?;
        let (record, versions) = (folder.join("versions"), PROGRAMS.join("\n") + LIBRARIES);
        if !fs::read_to_string(&record).is_ok_and(|it| it == versions) {
            eprintln!("Installing the peers into {}.", folder.display());
            installed.download()?;
            fs::write(record, versions).map_err(cannot_write)?;
        }
        Ok(installed)
    }

    /// Node looks for libraries beside the file that imports them.
    fn copy_apps(&self) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        for file in fs::read_dir(APPS)? {
            let file = file?;
            if file.file_type()?.is_file() {
                fs::copy(file.path(), self.0.join(file.file_name()))?;
            }
        }
        Ok(())
    }

    fn download(&self) -> Result<(), String> {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--override-channels"]);
        create.args(["--channel", "conda-forge", "--prefix"]);
        run(
            create.arg(self.0.join("env")).args(PROGRAMS),
            "the peers are installed with micromamba, which is not on the PATH; install it, or leave out --peers",
        )?;
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = [self.programs()].into_iter();
        let path = std::env::join_paths(path.chain(std::env::split_paths(&inherited)));
        let path = path.map_err(|error| format!("{error}; name another folder with --dir"))?;
        let mut install = Command::new(self.programs().join("npm"));
        // One of the packages would report its installation from a script.
        install.args(["install", "--ignore-scripts", "--no-audit", "--no-fund"]);
        run(
            install.current_dir(&self.0).env("PATH", path),
            "micromamba installed Node without npm; delete the folder, and run this again",
        )
    }

    pub fn programs(&self) -> PathBuf {
        self.0.join("env/bin")
    }

    pub fn app(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// The binary itself, as its launcher would add a Node process to its memory.
    pub fn restate(&self) -> PathBuf {
        let system = std::env::consts::OS.replace("macos", "darwin");
        let cpu = std::env::consts::ARCH;
        let cpu = cpu.replace("x86_64", "x64").replace("aarch64", "arm64");
        let package = format!("node_modules/@restatedev/restate-server-{system}-{cpu}");
        self.0.join(package).join("bin/restate-server")
    }
}

//! The benchmark's command line.

use std::path::{Path, PathBuf};

use clap::{Parser, ValueEnum, value_parser};

use crate::systems::Peer;
use crate::workload::Workload;

/// Measures Rehook, alone or beside its peers, and prints Markdown tables.
///
/// REHOOK_BIN names another binary than the one that cargo has built.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench peers --")]
pub struct Options {
    /// Which to run [default: all]
    #[arg(value_delimiter = ',', ignore_case = true)]
    workloads: Vec<Workload>,
    /// Installs the peers with micromamba and npm, and runs all of them, or those named
    #[arg(long, num_args = 0..=1, require_equals = true, value_delimiter = ',', ignore_case = true)]
    peers: Option<Vec<Peer>>,
    /// Events in each measurement [default: from 5,000 to 40,000, by workload]
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    pub count: Option<u64>,
    /// Measurements that each median is taken from
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    pub rounds: u32,
    /// Where the peers and the stores go, and so the disk that is measured [default: target/tmp/peers]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Each once, in the order of their declaration. To name none is to name all.
fn chosen<T: ValueEnum + Copy + PartialEq>(named: &[T]) -> Vec<T> {
    let all = T::value_variants().iter().copied();
    all.filter(|it| named.is_empty() || named.contains(it))
        .collect()
}

impl Options {
    pub fn workloads(&self) -> Vec<Workload> {
        chosen(&self.workloads)
    }

    pub fn names_workloads(&self) -> bool {
        !self.workloads.is_empty()
    }

    pub fn peers(&self) -> Vec<Peer> {
        self.peers.as_deref().map(chosen).unwrap_or_default()
    }

    /// The system's temporary folder may be in memory, where a sync costs nothing.
    pub fn folder(&self) -> Result<PathBuf, String> {
        let usual = || Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
        let folder = self.dir.clone().unwrap_or_else(usual);
        let made = std::fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
        made.map_err(|error| {
            let folder = folder.display();
            format!("cannot make {folder} ({error}); name another folder with --dir")
        })
    }

    pub fn rehook(&self) -> Result<PathBuf, String> {
        let named = std::env::var_os("REHOOK_BIN").filter(|it| !it.is_empty());
        let path = named.map_or(env!("CARGO_BIN_EXE_rehook").into(), PathBuf::from);
        let found = path.canonicalize().ok().filter(|it| it.is_file());
        found.ok_or_else(|| {
            let path = path.display();
            format!("{path} is not a file; set REHOOK_BIN to a rehook binary, or unset it")
        })
    }
}

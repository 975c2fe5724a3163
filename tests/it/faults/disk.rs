//! A disk that fills up, fails and loses power, made by preloading `disk.c`. The enums' order is that file's.

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const FILES: [&str; 2] = ["rehook.db", "rehook.db-wal"];
const SECTOR: u64 = 512;
const RECORD_HEAD: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Database,
    Log,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Write,
    Sync,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    None,
    Kill,
    /// `ENOSPC`. What such a sync covered never reaches the disk.
    Full,
    /// A sync that does its work, and reports `EIO`.
    FailAfterwards,
    /// Every sync of either file does nothing, and reports success.
    SyncOff,
}

enum Change {
    Write { at: u64, data: Vec<u8> },
    Truncate(u64),
}

impl Change {
    /// Makes each sector of it that `is_kept`.
    fn apply(&self, file: &File, is_kept: &mut impl FnMut() -> bool) {
        match self {
            Self::Truncate(length) if is_kept() => file.set_len(*length).unwrap(),
            Self::Truncate(_) => {}
            Self::Write { at, data } => {
                let (mut at, mut rest) = (*at, &data[..]);
                while !rest.is_empty() {
                    let length = rest.len().min((SECTOR - at % SECTOR) as usize);
                    if is_kept() {
                        file.write_all_at(&rest[..length], at).unwrap();
                    }
                    (at, rest) = (at + length as u64, &rest[length..]);
                }
            }
        }
    }

    fn apply_whole(&self, file: &File) {
        match self {
            Self::Truncate(length) => file.set_len(*length).unwrap(),
            Self::Write { at, data } => file.write_all_at(data, *at).unwrap(),
        }
    }
}

pub struct Disk {
    folder: TempDir,
    /// `.rehook/`
    live: PathBuf,
    serial: u8,
}

impl Disk {
    pub fn new(live: PathBuf) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("disk.c"), include_str!("disk.c")).unwrap();
        fs::write(folder.path().join("plan"), [0; 5]).unwrap();
        fs::write(folder.path().join("struck"), []).unwrap();
        let built = Command::new("cc")
            .args(["-shared", "-fPIC", "-pthread", "-o", "disk.so", "disk.c"])
            .current_dir(&folder)
            .status();
        assert!(built.unwrap().success(), "cc cannot build disk.c");
        Self {
            folder,
            live,
            serial: 0,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn attach(&self, server: &mut Command) {
        server.env("LD_PRELOAD", self.path("disk.so"));
        server.env("FAULTY_DISK", self.folder.path());
    }

    /// Lets `after` such calls pass, and strikes each one from then on.
    pub fn plan(&mut self, effect: Effect, call: Call, target: Target, after: u8) {
        self.serial = self.serial.wrapping_add(1);
        let plan = [self.serial, effect as u8, call as u8, target as u8, after];
        open(&self.path("plan")).write_all_at(&plan, 0).unwrap();
    }

    pub fn mend(&mut self) {
        self.plan(Effect::None, Call::Write, Target::Log, 0);
    }

    /// How many calls have been struck in all.
    pub fn struck(&self) -> u64 {
        fs::metadata(self.path("struck")).unwrap().len()
    }

    /// Changes each time that the log starts over: the salt in its header.
    pub fn log_generation(&self) -> [u8; 8] {
        let mut salt = [0; 8];
        // An empty log has none.
        let _ = open(&self.live.join(FILES[1])).read_exact_at(&mut salt, 16);
        salt
    }

    /// Takes the files as they are to be on disk, and traces the next server. None may be running.
    pub fn begin_trace(&self) {
        for name in FILES {
            fs::copy(self.live.join(name), self.path(name)).unwrap();
        }
        fs::write(self.path("trace"), []).unwrap();
    }

    /// Once the server is dead: leaves in the files what was synced, and of the rest, each sector and truncation that
    /// `is_kept`. Gives how many changes had not been synced.
    pub fn cut_power(&self, mut is_kept: impl FnMut() -> bool) -> usize {
        let images = FILES.map(|name| open(&self.path(name)));
        let mut trace = BufReader::new(File::open(self.path("trace")).unwrap());
        let mut unsynced = [Vec::new(), Vec::new()];
        let mut traced = 0;
        while let Some((kind, file, at, data)) = record(&mut trace) {
            let place = traced;
            traced += (RECORD_HEAD + data.len()) as u64;
            match kind {
                0 => unsynced[file].push((place, Change::Write { at, data })),
                1 => unsynced[file].push((place, Change::Truncate(at))),
                _ => {
                    for (_, change) in unsynced[file].extract_if(.., |(place, _)| *place < at) {
                        if kind == 2 {
                            change.apply_whole(&images[file]);
                        }
                    }
                }
            }
        }
        for ((name, image), changes) in FILES.iter().zip(&images).zip(&unsynced) {
            for (_, change) in changes {
                change.apply(image, &mut is_kept);
            }
            fs::copy(self.path(name), self.live.join(name)).unwrap();
        }
        fs::write(self.path("trace"), []).unwrap();
        unsynced.iter().map(Vec::len).sum()
    }
}

fn open(path: &Path) -> File {
    File::options().read(true).write(true).open(path).unwrap()
}

/// Its kind, file, offset and data. The kill may have cut the last one short.
fn record(trace: &mut impl Read) -> Option<(u64, usize, u64, Vec<u8>)> {
    let mut head = [[0; 8]; RECORD_HEAD / 8];
    trace.read_exact(head.as_flattened_mut()).ok()?;
    let [kind, file, at, length] = head.map(u64::from_ne_bytes);
    let mut data = vec![0; length as usize];
    trace.read_exact(&mut data).ok()?;
    Some((kind, file as usize, at, data))
}

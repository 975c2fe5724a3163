//! SQLite files: writing one that appears whole or not at all, and checking one.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::tables::{self, Contents};
use super::{Progress, Stage, marks};
use crate::db::direct::Direct;
use crate::value::params;
use crate::{Error, Result};

/// A file of mode 0600 beside its destination. It is removed when dropped.
pub(super) struct Staged {
    file: NamedTempFile,
    destination: PathBuf,
}

fn cannot(verb: &str, path: &Path, error: &io::Error) -> Error {
    let remedy = "check the path, its permissions and the free space";
    let path = path.display();
    Error::Open(format!("cannot {verb} {path}: {error}; {remedy}"))
}

fn folder_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|it| !it.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

impl Staged {
    pub fn beside(destination: &Path) -> Result<Self> {
        let file = tempfile::Builder::new()
            .prefix(".rehook-")
            .suffix(".partial")
            .tempfile_in(folder_of(destination));
        Ok(Self {
            file: file.map_err(|error| cannot("write", destination, &error))?,
            destination: destination.to_owned(),
        })
    }

    /// Opens the file without a journal, since a failure discards it. It is synced once, at the end.
    pub fn open(&self, progress: &Progress) -> Result<Direct> {
        let mut db = progress.open(self.file.path(), true)?;
        db.script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        Ok(db)
    }

    /// Fills the file with SQLite's own copy: one snapshot without free pages, so with no trace of what was erased.
    pub fn fill_from(&self, source: &mut Direct, progress: &Progress) -> Result<Direct> {
        progress.begin(Stage::Copying);
        let path = self.file.path().to_str();
        let path = path.ok_or_else(|| Error::Open("the path is not UTF-8; name another".into()))?;
        source.tx().execute("VACUUM INTO ?1", &params![path])?;
        let mut db = self.open(progress)?;
        marks::clear(&mut db.tx())?;
        Ok(db)
    }

    /// Moves the file to its destination, and returns its size.
    pub fn publish(self, may_replace: bool) -> Result<u64> {
        let Self { file, destination } = self;
        let publish = || {
            file.as_file().sync_all()?;
            let file = match may_replace {
                true => file.persist(&destination)?,
                false => file.persist_noclobber(&destination)?,
            };
            File::open(folder_of(&destination))?.sync_all()?;
            Ok(file.metadata()?.len())
        };
        publish().map_err(|error| cannot("write", &destination, &error))
    }
}

/// Tells a file of another kind from one that was cut short, which SQLite's errors do not.
pub(super) fn check_header(path: &Path) -> Result<()> {
    let mut header = Vec::new();
    let length = File::open(path).and_then(|file| {
        (&file).take(100).read_to_end(&mut header)?;
        Ok(file.metadata()?.len())
    });
    let length = length.map_err(|error| cannot("read", path, &error))?;
    let name = path.display();
    if !header.starts_with(b"SQLite format 3\0") {
        return Err(Error::Open(format!(
            "{name} is not a Rehook backup; if it is compressed or encrypted, unpack it first"
        )));
    }
    let number = |at: usize, width: usize| {
        let bytes = header.iter().skip(at).take(width);
        bytes.fold(0, |number, byte| number << 8 | u64::from(*byte))
    };
    let page_size = number(16, 2);
    let pages = number(28, 4);
    if length < (page_size * pages).max(100) {
        return Err(Error::Open(format!(
            "{name} is truncated, at {length} bytes; copy it again, or use another backup"
        )));
    }
    Ok(())
}

/// Checks the database's pages and indexes, and reads every row.
pub(super) fn inspect(db: &mut Direct, progress: &Progress) -> Result<Contents> {
    progress.begin(Stage::Checking);
    let tx = &mut db.tx();
    match tx.row::<String>("PRAGMA integrity_check(1)", &[])? {
        Some(fault) if fault != "ok" => Err(Error::Database(fault.replace('\n', " "))),
        _ => tables::survey(tx, progress),
    }
}

pub(super) fn check_same(read: Contents, written: Contents) -> Result<()> {
    if read == written {
        return Ok(());
    }
    Err(Error::Open(format!(
        "the copy ({} rows) differs from its original ({} rows), and was discarded; check the disk, and try again",
        written.rows, read.rows
    )))
}

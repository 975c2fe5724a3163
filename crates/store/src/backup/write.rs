//! Taking a backup, beside any servers that are running.

use std::path::Path;

use rehook_model::Time;

use super::file::{self, Staged};
use super::tables::{self, Contents};
use super::{Progress, marks};

use crate::db::direct::Direct;
use crate::{Database, Error, Result, migrations};

pub struct Written {
    pub contents: Contents,
    pub bytes: u64,
    pub key_fingerprint: Option<i64>,
}

/// Writes a backup of all that was committed by `now`. Even with `may_replace`, it replaces only another backup.
pub fn write(
    database: &Database,
    path: &Path,
    may_replace: bool,
    now: Time,
    progress: &Progress,
) -> Result<Written> {
    check_destination(path, may_replace, progress)?;
    let mut source = open_store(database, progress)?;
    let staged = Staged::beside(path)?;
    let (mut backup, read) = match database {
        Database::Sqlite(_) => (staged.fill_from(&mut source, progress)?, None),
        Database::Postgres(_) => {
            let mut backup = staged.open(progress)?;
            // A restore to SQLite keeps these, and a server can set them only on a new file.
            backup.script("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; BEGIN")?;
            source.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
            let read = tables::copy(&mut source.tx(), &mut backup, progress)?;
            backup.script("COMMIT")?;
            (backup, Some(read))
        }
    };
    // The snapshot holds back checkpoints and vacuum, so it ends before the checks begin.
    drop(source);
    let contents = file::inspect(&mut backup, progress)?;
    file::check_same(read.unwrap_or(contents), contents)?;
    marks::set(&mut backup.tx(), marks::TAKEN_AT, now.ms())?;
    marks::set(&mut backup.tx(), marks::DIGEST, contents.digest)?;
    let key_fingerprint = marks::key_fingerprint(&mut backup.tx())?;
    drop(backup);
    Ok(Written {
        contents,
        bytes: staged.publish(may_replace)?,
        key_fingerprint,
    })
}

/// Opens a database that a server has made.
pub(super) fn open_store(database: &Database, progress: &Progress) -> Result<Direct> {
    let mut db = match database {
        Database::Postgres(url) => Direct::postgres(url)?,
        Database::Sqlite(path) if path.exists() => progress.open(path, true)?,
        Database::Sqlite(path) => {
            return Err(Error::Open(format!(
                "there is no database at {}; name the project's folder with --dir",
                path.display()
            )));
        }
    };
    if !migrations::has_tables(&mut db.tx())? {
        let why = "the database holds nothing of Rehook's; check which one is named";
        return Err(Error::Open(why.into()));
    }
    migrations::format_of(&mut db.tx())?;
    if marks::get(&mut db.tx(), marks::TAKEN_AT)?.is_some() {
        // Copied as a live database, it would lose the time that it was taken at.
        marks::check_servable(&mut db.tx())?;
    }
    Ok(db)
}

fn check_destination(path: &Path, may_replace: bool, progress: &Progress) -> Result<()> {
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    let taken_at = || marks::get(&mut progress.open(path, false)?.tx(), marks::TAKEN_AT);
    let remedy = if !may_replace {
        "exists; name a new file, or replace it with --force"
    } else if path.is_file() && matches!(taken_at(), Ok(Some(_))) {
        return Ok(());
    } else {
        "is not a backup, and --force replaces nothing else; name a new file"
    };
    Err(Error::Open(format!("{} {remedy}", path.display())))
}

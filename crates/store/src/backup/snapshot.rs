//! Filling an empty store, all or nothing, from a backup or from a stopped server's file.

use std::fs::File;
use std::path::{Path, PathBuf};

use rehook_model::{Secret, Time};

use super::file::{self, Staged};
use super::tables::{self, Contents};
use super::write::open_store;
use super::{Progress, marks};
use crate::db::direct::{Direct, keep_servers_out};
use crate::db::postgres::BEGIN_ALONE;
use crate::migrations::{self, FORMAT};
use crate::tx::sql;
use crate::{Database, Error, Result, Tx, nodes};

/// A SQLite file that nothing is writing to.
pub struct Snapshot {
    db: Direct,
    path: PathBuf,
    kind: Kind,
    progress: Progress,
}

enum Kind {
    Backup { digest: i64 },
    Stopped { _lock: File },
}

fn damaged(path: &Path, error: Error) -> Error {
    match error {
        Error::Database(fault) | Error::Corrupt(fault) => Error::Open(format!(
            "{} is damaged ({fault}); restore a backup that is whole",
            path.display()
        )),
        other => other,
    }
}

impl Snapshot {
    /// Opens a backup, and also returns when it was taken.
    pub fn of_backup(path: &Path, progress: &Progress) -> Result<(Self, Time)> {
        file::check_header(path)?;
        let open = || {
            let mut db = progress.open(path, false)?;
            if !migrations::has_tables(&mut db.tx())? {
                return Ok(None);
            }
            migrations::format_of(&mut db.tx())?;
            let taken_at = marks::get(&mut db.tx(), marks::TAKEN_AT)?;
            let digest = marks::get(&mut db.tx(), marks::DIGEST)?;
            Ok(taken_at.zip(digest).map(|marks| (db, marks)))
        };
        let Some((db, (taken_at, digest))) = open().map_err(|error| damaged(path, error))? else {
            return Err(Error::Open(format!(
                "{} is not a Rehook backup; if it is a Rehook database, make one of it with `rehook backup --database`",
                path.display()
            )));
        };
        let snapshot = Self {
            db,
            path: path.to_owned(),
            kind: Kind::Backup { digest },
            progress: progress.clone(),
        };
        Ok((snapshot, Time::from_ms(taken_at)))
    }

    /// Opens a stopped server's file. No server can start on it meanwhile, nor once it has been loaded elsewhere.
    pub fn of_stopped_server(path: &Path, progress: &Progress) -> Result<Self> {
        let mut db = open_store(&Database::Sqlite(path.to_owned()), progress)?;
        let lock = keep_servers_out(path)?;
        if marks::get(&mut db.tx(), marks::MOVED)? == Some(1) {
            marks::check_servable(&mut db.tx())?;
        }
        db.script("PRAGMA synchronous = FULL")?;
        Ok(Self {
            db,
            path: path.to_owned(),
            kind: Kind::Stopped { _lock: lock },
            progress: progress.clone(),
        })
    }

    pub fn key_fingerprint(&mut self) -> Result<Option<i64>> {
        marks::key_fingerprint(&mut self.db.tx()).map_err(|error| damaged(&self.path, error))
    }

    /// Copies the snapshot into `target`. The copy is checked in the format of its original, and then upgraded.
    /// `adjust` sees it, with no nodes or sessions, before any server can.
    pub fn load_into<T>(
        mut self,
        target: &Database,
        adjust: impl FnOnce(&mut Tx<'_>) -> Result<T>,
    ) -> Result<(Contents, T)> {
        let adjust = |tx: &mut Tx<'_>| {
            let format = migrations::format_of(tx)?;
            migrations::apply(tx, format, FORMAT)?;
            // A node's row is the lease on all that it claimed. The counter of nodes stays, so no new one inherits a claim.
            tx.write(sql!("DELETE FROM nodes"), &[])?;
            tx.write(sql!("DELETE FROM relayed_runs"), &[])?;
            tx.write(sql!("DELETE FROM sessions"), &[])?;
            adjust(tx)
        };
        match target {
            Database::Sqlite(path) => self.load_into_sqlite(path, adjust),
            Database::Postgres(url) => self.load_into_postgres(url, adjust),
        }
    }

    fn load_into_sqlite<T>(
        &mut self,
        path: &Path,
        adjust: impl FnOnce(&mut Tx<'_>) -> Result<T>,
    ) -> Result<(Contents, T)> {
        let _lock = keep_servers_out(path)?;
        // SQLite would apply an old log to the new file.
        for suffix in ["", "-wal", "-journal"] {
            let mut name = path.as_os_str().to_owned();
            name.push(suffix);
            if std::fs::metadata(&name).is_ok_and(|file| file.len() > 0) {
                return Err(Error::Open(format!(
                    "the store is not empty, as {} exists; move {}* elsewhere first, or name a new file with --database",
                    name.display(),
                    path.display()
                )));
            }
        }
        let staged = Staged::beside(path)?;
        let contents = self.check()?;
        let mut copy = staged.fill_from(&mut self.db, &self.progress)?;
        file::check_same(contents, tables::survey(&mut copy.tx(), &self.progress)?)?;
        copy.script("PRAGMA secure_delete = ON; BEGIN")?;
        let adjusted = adjust(&mut copy.tx())?;
        copy.script("COMMIT")?;
        drop(copy);
        self.hand_over(|| staged.publish(true).map(drop))?;
        Ok((contents, adjusted))
    }

    fn load_into_postgres<T>(
        &mut self,
        url: &Secret,
        adjust: impl FnOnce(&mut Tx<'_>) -> Result<T>,
    ) -> Result<(Contents, T)> {
        let mut copy = Direct::postgres(url)?;
        copy.script(BEGIN_ALONE)?;
        if migrations::has_tables(&mut copy.tx())? {
            let cause = match nodes::eldest(&mut copy.tx()) {
                Ok(Some(_)) => "a Rehook server is running on it, or was until it was killed",
                _ => "it has tables already",
            };
            return Err(Error::Open(format!(
                "the PostgreSQL database is not empty: {cause}; make a new one with CREATE DATABASE, and name that"
            )));
        }
        let contents = self.check()?;
        tables::copy(&mut self.db.tx(), &mut copy, &self.progress)?;
        file::check_same(contents, tables::survey(&mut copy.tx(), &self.progress)?)?;
        let adjusted = adjust(&mut copy.tx())?;
        self.hand_over(|| copy.script("COMMIT"))?;
        Ok((contents, adjusted))
    }

    fn check(&mut self) -> Result<Contents> {
        let contents = file::inspect(&mut self.db, &self.progress);
        let changed = Error::Corrupt("its rows are not those that were written".into());
        let contents = contents.and_then(|contents| match self.kind {
            // SQLite's own check does not notice a changed value.
            Kind::Backup { digest } if digest != contents.digest => Err(changed),
            _ => Ok(contents),
        });
        contents.map_err(|error| damaged(&self.path, error))
    }

    /// Commits the copy so that, wherever a crash falls, at most one of a moved file and its copy can be served.
    fn hand_over(&mut self, commit: impl FnOnce() -> Result<()>) -> Result<()> {
        if let Kind::Backup { .. } = self.kind {
            return commit();
        }
        marks::set(&mut self.db.tx(), marks::MOVED, 0)?;
        commit()?;
        marks::set(&mut self.db.tx(), marks::MOVED, 1)
    }
}

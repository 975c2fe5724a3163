//! SQLite: one writer thread that commits whatever is waiting, and a few readers.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use flume::Receiver;
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{MAIN_DB, OpenFlags, TransactionState};

use super::checkpoint::Checkpoints;
use super::{ReadJob, WriteJob, joined_writes, spawn};
use crate::tx::{Connection, Visit};
use crate::value::{Columns, Param, Row, Value};
use crate::{Error, Result, Tx, migrations};

/// A transaction takes further jobs for as long as the last commit took, within these bounds. So syncing costs at
/// most about half of the writer's time, and on a quick disk a quiet workspace waits little for a busy one's jobs.
const SHORTEST_GATHERING: Duration = Duration::from_millis(2);
const LONGEST_GATHERING: Duration = Duration::from_millis(4);
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Sqlite(pub rusqlite::Connection);

impl Sqlite {
    pub fn open(path: &Path, flags: OpenFlags) -> Result<Self> {
        let connection =
            rusqlite::Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)
                .map_err(|error| Error::Open(format!("cannot open {}: {error}", path.display())))?;
        connection.set_prepared_statement_cache_capacity(200);
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // On macOS a plain fsync leaves data in the drive's cache.
        connection.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA fullfsync = ON")?;
        Ok(Self(connection))
    }

    /// Where it cannot have a write-ahead log, SQLite keeps to its journal and reports no error. Commits,
    /// checkpoints and erasure all rely on the log.
    pub fn keep_a_log(&self, path: &Path) -> Result<()> {
        let ask = "PRAGMA journal_mode = WAL";
        let mode: String = self.0.query_row(ask, [], |row| row.get(0))?;
        if mode != "wal" {
            return Err(Error::Open(format!(
                "SQLite cannot keep a write-ahead log for {}, as happens on a network share; move it to a local disk, or use PostgreSQL",
                path.display()
            )));
        }
        Ok(())
    }

    fn command(&mut self, sql: &str) -> Result<()> {
        self.run(sql, &[], &mut |_| Ok(())).map(drop)
    }

    fn roll_back(&mut self) {
        if !self.0.is_autocommit()
            && let Err(error) = self.command("ROLLBACK")
        {
            tracing::error!(%error, "cannot roll back");
        }
    }

    /// Runs the jobs that are waiting, in one transaction. One that fails is undone alone.
    fn commit(
        &mut self,
        taken: &mut Vec<WriteJob>,
        waiting: &Receiver<WriteJob>,
        gathering: &mut Duration,
    ) -> Result<()> {
        let began = Instant::now();
        self.command("BEGIN IMMEDIATE")?;
        if !taken[0].run(&mut Tx(self)) {
            self.roll_back();
            return Ok(());
        }
        while began.elapsed() < *gathering && !waiting.is_empty() {
            self.command("SAVEPOINT job")?;
            let index = taken.len();
            taken.extend(waiting.try_recv());
            if !taken
                .get_mut(index)
                .is_some_and(|job| job.run(&mut Tx(self)))
            {
                // This fails, and so fails the whole commit, if SQLite has undone more than the job.
                self.command("ROLLBACK TO job")?;
            }
            self.command("RELEASE job")?;
        }
        let began = Instant::now();
        joined_writes::during(&self.0, || self.0.execute_batch("COMMIT"))?;
        *gathering = began.elapsed().clamp(SHORTEST_GATHERING, LONGEST_GATHERING);
        Ok(())
    }
}

pub(crate) fn start_writer(
    path: &Path,
    key_fingerprint: i64,
    jobs: Receiver<WriteJob>,
) -> Result<JoinHandle<()>> {
    let lock = lock(path)?;
    let mut db = Sqlite::open(
        path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
    )?;
    // Otherwise a statement with a LIMIT, or near a partial index, is planned afresh each time that it is bound.
    db.0.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    let has_tables: bool =
        db.0.query_row("SELECT EXISTS (SELECT 1 FROM sqlite_schema)", [], |row| {
            row.get(0)
        })?;
    if !has_tables {
        // Payloads of a kilobyte or two would leave a third of a 4 KiB page empty.
        db.script("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL")?;
    } else if !migrations::has_tables(&mut Tx(&mut db))? {
        return Err(migrations::not_ours());
    }
    db.keep_a_log(path)?;
    db.script(
        "PRAGMA synchronous = FULL;
         PRAGMA secure_delete = ON;
         PRAGMA cache_size = -16000;
         PRAGMA journal_size_limit = 33554432;
         BEGIN IMMEDIATE",
    )?;
    migrations::migrate(&mut Tx(&mut db), key_fingerprint)?;
    db.script("COMMIT")?;
    let mut checkpoints = Checkpoints::start(path, &mut db)?;
    // A commit whose sync failed can be in the page cache's copy of the log, and never in the disk's. A power cut
    // would then take every commit that was added after it.
    if let Err(error) = checkpoints.empty_log(&mut db) {
        tracing::debug!(%error, "the log stays until the next checkpoint");
    }
    spawn("store-writer", move || {
        let mut gathering = LONGEST_GATHERING;
        for first in &jobs {
            checkpoints.before_commit();
            let mut taken = vec![first];
            let ended = db.commit(&mut taken, &jobs, &mut gathering);
            db.roll_back();
            let emptying: Vec<_> = taken.extract_if(.., |job| job.empties_log()).collect();
            taken.into_iter().for_each(|job| job.finish(ended.clone()));
            if emptying.is_empty() {
                checkpoints.after_commit(&mut db);
            } else {
                let ended = checkpoints.empty_log(&mut db);
                emptying
                    .into_iter()
                    .for_each(|job| job.finish(ended.clone()));
            }
        }
        checkpoints.stop(&db);
        drop((db, lock));
    })
}

/// Keeps a second server out for as long as the file is held.
pub(super) fn lock(database: &Path) -> Result<File> {
    let path = database.with_extension("lock");
    let cannot = |error| Error::Open(format!("cannot lock {}: {error}", path.display()));
    let file = File::create(&path).map_err(cannot)?;
    // A server that has just been killed holds the lock until its last thread has gone.
    let patience = Instant::now() + Duration::from_millis(500);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(cannot(error)),
            Err(TryLockError::WouldBlock) if Instant::now() < patience => {
                std::thread::sleep(Duration::from_millis(10))
            }
            Err(TryLockError::WouldBlock) => {
                return Err(Error::Open(format!(
                    "another Rehook server is already running on {}; stop it, or use PostgreSQL to run several",
                    database.display()
                )));
            }
        }
    }
}

pub(crate) fn start_reader(path: PathBuf, jobs: Receiver<ReadJob>) -> Result<JoinHandle<()>> {
    spawn("store-reader", move || {
        let deadline = Arc::new(Mutex::new(None::<Instant>));
        let connect = || {
            let mut db = Sqlite::open(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            db.script("PRAGMA query_only = ON")?;
            let deadline = deadline.clone();
            db.0.progress_handler(
                20_000,
                Some(move || deadline.lock().is_some_and(|at| Instant::now() > at)),
            )?;
            Ok(db)
        };
        let mut db: Result<Sqlite> = Err(Error::Closed);
        for (mut job, limit) in &jobs {
            db = db.or_else(|_| connect());
            let ended = db.as_mut().map_err(|error| error.clone()).and_then(|db| {
                db.command("BEGIN")?;
                *deadline.lock() = Some(Instant::now() + limit);
                job.run(&mut Tx(db));
                *deadline.lock() = None;
                db.roll_back();
                Ok(())
            });
            job.finish(ended);
        }
    })
}

impl Connection for Sqlite {
    fn is_postgres(&self) -> bool {
        false
    }

    fn sees_latest(&self) -> bool {
        matches!(
            self.0.transaction_state(Some(MAIN_DB)),
            Ok(TransactionState::Write)
        )
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.0.execute_batch(sql)?)
    }

    fn run(&mut self, sql: &str, params: &[Param<'_>], visit: &mut Visit<'_>) -> Result<u64> {
        step(&mut *self.0.prepare_cached(sql)?, params, visit)?;
        Ok(self.0.changes())
    }

    fn run_each(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        width: usize,
        visit: &mut Visit<'_>,
    ) -> Result<u64> {
        let mut statement = self.0.prepare_cached(sql)?;
        params
            .chunks(width)
            .map(|row| step(&mut statement, row, visit).map(|()| self.0.changes()))
            .sum()
    }
}

fn step(
    statement: &mut rusqlite::Statement<'_>,
    params: &[Param<'_>],
    visit: &mut Visit<'_>,
) -> Result<()> {
    for (index, param) in params.iter().enumerate() {
        let value = match param {
            Param::Int(number) => number.map(ValueRef::Integer),
            Param::Text(text) => text.as_ref().map(|text| ValueRef::Text(text.as_bytes())),
            Param::Bytes(bytes) => bytes.map(ValueRef::Blob),
        };
        statement.raw_bind_parameter(index + 1, value.unwrap_or(ValueRef::Null))?;
    }
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next()? {
        visit(Row::new(row))?;
    }
    Ok(())
}

impl Columns for rusqlite::Row<'_> {
    fn column(&self, index: usize) -> Result<Value<'_>> {
        Ok(match self.get_ref(index)? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => Value::Int(number),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Value::Bytes(bytes),
            ValueRef::Real(_) => {
                return Err(Error::Corrupt(format!("column {index} holds a fraction")));
            }
        })
    }
}

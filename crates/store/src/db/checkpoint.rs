//! Moves SQLite's write-ahead log into the database without holding up commits.
//!
//! The log starts over only when a write begins with all of it copied, which never happens while
//! another thread copies behind a busy writer. So that thread copies the bulk, and the writer then
//! copies the little that came meanwhile.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use flume::{Receiver, Sender};
use rusqlite::OpenFlags;

use super::recopy::recopy;
use super::spawn;
use super::sqlite::{BUSY_TIMEOUT, Sqlite};
use crate::tx::Connection;
use crate::{Error, Result};

/// A checkpoint starts when the log has this many pages.
const LOG_TO_START: i32 = 1_500;
/// A mostly idle writer starts sooner, because syncing a checkpoint slows concurrent commits in proportion to its size.
const LOG_TO_START_WHEN_QUIET: i32 = 200;
/// Beyond this size, each commit waits a little for the checkpoint, which on a slow disk would fall
/// ever further behind.
const LOG_TO_WAIT: i32 = 3_000;
const WAIT_FOR_COPY: Duration = Duration::from_millis(400);
const SHORT_TAIL: i32 = 50;
const MOST_ROUNDS: usize = 4;
/// Emptying the log may hold up commits for this long.
const EMPTY_LOG_TIMEOUT: Duration = Duration::from_millis(20);

pub(super) struct Checkpoints {
    log_pages: Arc<AtomicI32>,
    /// The size of the log after the last copy. It is reset once the log starts over, which a reader may delay.
    copied: i32,
    /// When the last copy began. `worked` is how long the writer has been busy since then.
    since: Instant,
    worked: Duration,
    work_began: Instant,
    is_copying: bool,
    /// A copy or a sync has failed, so pages that count as copied may not be on disk. Nothing more is copied until
    /// [`repair`](Self::repair) has worked.
    is_in_doubt: bool,
    file: &'static File,
    log: PathBuf,
    start: Sender<()>,
    done: Receiver<Result<()>>,
    thread: JoinHandle<()>,
}

/// Runs a passive checkpoint, and returns how many pages of the log have been copied.
fn copy(db: &Sqlite) -> Result<i32> {
    let copy = "PRAGMA wal_checkpoint(PASSIVE)";
    Ok(db.0.query_row(copy, [], |row| row.get(2))?)
}

fn copy_the_bulk(db: &Sqlite, file: &File, log_pages: &AtomicI32) -> Result<()> {
    for _ in 0..MOST_ROUNDS {
        let copied = copy(db)?;
        // SQLite syncs only after copying the whole log, which would leave all of it to the writer.
        file.sync_data().map_err(disk_failed)?;
        if log_pages.load(Ordering::Relaxed) - copied < SHORT_TAIL {
            break;
        }
    }
    Ok(())
}

fn disk_failed(error: std::io::Error) -> Error {
    Error::Database(error.to_string())
}

impl Checkpoints {
    pub fn start(path: &Path, writer: &mut Sqlite) -> Result<Self> {
        let log_pages = Arc::new(AtomicI32::new(0));
        let pages = log_pages.clone();
        // This replaces SQLite's own checkpoints.
        writer
            .0
            .wal_hook(Some(move |_: &mut rusqlite::hooks::Wal, count| {
                pages.store(count, Ordering::Relaxed);
                Ok(())
            }))?;
        let mut db = Sqlite::open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        db.script("PRAGMA synchronous = FULL")?;
        let file = File::options().write(true).open(path);
        // Closing any handle on a file drops the process's locks on it, SQLite's too.
        let file: &File = Box::leak(Box::new(file.map_err(disk_failed)?));
        // SQLite keeps the log beside the file that a link leads to.
        let mut log = path.canonicalize().map_err(disk_failed)?.into_os_string();
        log.push("-wal");
        let (start, starts) = flume::bounded(1);
        let (finished, done) = flume::bounded(1);
        let pages = log_pages.clone();
        let thread = spawn("store-checkpoint", move || {
            while starts.recv().is_ok() {
                if finished.send(copy_the_bulk(&db, file, &pages)).is_err() {
                    break;
                }
            }
        })?;
        Ok(Self {
            log_pages,
            copied: 0,
            since: Instant::now(),
            worked: Duration::ZERO,
            work_began: Instant::now(),
            is_copying: false,
            is_in_doubt: false,
            file,
            log: log.into(),
            start,
            done,
            thread,
        })
    }

    pub fn before_commit(&mut self) {
        self.work_began = Instant::now();
    }

    pub fn after_commit(&mut self, writer: &mut Sqlite) {
        let pages = self.log_pages.load(Ordering::Relaxed);
        if pages < self.copied {
            self.copied = 0;
        }
        self.worked += self.work_began.elapsed();
        let enough = match self.worked < self.since.elapsed() / 2 {
            true => LOG_TO_START_WHEN_QUIET,
            false => LOG_TO_START,
        };
        let done = match self.is_copying && pages > LOG_TO_WAIT {
            true => self.done.recv_timeout(WAIT_FOR_COPY).ok(),
            false => self.done.try_recv().ok(),
        };
        if let Some(bulk) = done {
            self.check_copy(writer, bulk.and_then(|()| copy(writer).map(drop)));
            self.is_copying = false;
            self.copied = pages;
        } else if !self.is_copying && pages >= enough.max(self.copied + enough / 4) {
            self.since = Instant::now();
            self.worked = Duration::ZERO;
            match self.repair(writer) {
                Ok(()) => self.is_copying = self.start.send(()).is_ok(),
                Err(_) => self.copied = pages,
            }
        }
    }

    fn check_copy(&mut self, writer: &Sqlite, copied: Result<()>) {
        if let Err(error) = copied {
            tracing::error!(%error, "cannot move the log into the database file; check the disk and its free space");
            self.is_in_doubt = true;
            // If this fails too, it is tried again before the next copy.
            self.repair(writer).ok();
        }
    }

    /// Rewrites the pages that are in doubt. This runs on the writer's thread, so that the log
    /// cannot start over meanwhile.
    fn repair(&mut self, writer: &Sqlite) -> Result<()> {
        if self.is_in_doubt {
            let look = "PRAGMA wal_checkpoint(NOOP)";
            let copied = writer.0.query_row(look, [], |row| row.get::<_, u32>(2))?;
            recopy(&self.log, self.file, copied.into()).map_err(disk_failed)?;
            self.is_in_doubt = false;
        }
        Ok(())
    }

    /// Copies the whole log and truncates it, because a log that merely starts over still holds its old pages.
    /// Fails with [`Error::Deadline`] if a reader or the copying thread is in the way.
    pub fn empty_log(&mut self, writer: &mut Sqlite) -> Result<()> {
        if self.is_copying {
            let bulk = self.done.recv_timeout(EMPTY_LOG_TIMEOUT);
            self.check_copy(writer, bulk.map_err(|_| Error::Deadline)?);
        }
        self.is_copying = false;
        self.repair(writer)?;
        writer.0.busy_timeout(EMPTY_LOG_TIMEOUT)?;
        let truncate = "PRAGMA wal_checkpoint(TRUNCATE)";
        let is_blocked = writer.0.query_row(truncate, [], |row| row.get(0));
        let is_blocked: Result<bool> = is_blocked.map_err(Error::from);
        self.check_copy(writer, is_blocked.clone().map(drop));
        writer.0.busy_timeout(BUSY_TIMEOUT)?;
        if is_blocked? {
            return Err(Error::Deadline);
        }
        self.log_pages.store(0, Ordering::Relaxed);
        Ok(())
    }

    pub fn stop(mut self, writer: &Sqlite) {
        if let Some(bulk) = self.is_copying.then(|| self.done.recv().ok()).flatten() {
            self.check_copy(writer, bulk);
        }
        if self.repair(writer).is_err() {
            // The last connection to close removes the log. While one is open it stays, and the next start copies it all.
            std::mem::forget(self);
            return;
        }
        drop((self.start, self.done));
        if self.thread.join().is_err() {
            tracing::error!("the checkpoint thread panicked");
        }
    }
}

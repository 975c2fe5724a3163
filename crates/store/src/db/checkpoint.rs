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

/// In pages.
const LOG_TO_START: i32 = 1_500;
/// Syncing a copy slows the commits beside it, the more the larger it is. A writer with time to spare has them small.
const LOG_TO_START_WHEN_QUIET: i32 = 200;
/// Beyond this, each commit waits a little for the copy, which on a slow disk would otherwise fall ever further behind.
const LOG_TO_WAIT: i32 = 3_000;
const WAIT_FOR_COPY: Duration = Duration::from_millis(400);
const SHORT_TAIL: i32 = 50;
const MOST_ROUNDS: usize = 4;
/// How long commits may be held up for the sake of an empty log.
const PATIENCE: Duration = Duration::from_millis(20);

pub(super) struct Checkpoints {
    log_pages: Arc<AtomicI32>,
    /// The size of the log after the last copy, for as long as a read keeps it from starting over.
    copied: i32,
    /// Since the last copy began: when, and how long the writer has been at work.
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

/// Gives how many pages of the log have been copied.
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
        let ((start, starts), (finished, done)) = (flume::bounded(1), flume::bounded(1));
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
            self.note(writer, bulk.and_then(|()| copy(writer).map(drop)));
            (self.is_copying, self.copied) = (false, pages);
        } else if !self.is_copying && pages >= enough.max(self.copied + enough / 4) {
            (self.since, self.worked) = (Instant::now(), Duration::ZERO);
            match self.repair(writer) {
                Ok(()) => self.is_copying = self.start.send(()).is_ok(),
                Err(_) => self.copied = pages,
            }
        }
    }

    fn note(&mut self, writer: &Sqlite, copied: Result<()>) {
        if let Err(error) = copied {
            tracing::error!(%error, "cannot move the log into the database file; check the disk and its free space");
            self.is_in_doubt = true;
            // If this fails too, it is tried again before the next copy.
            self.repair(writer).ok();
        }
    }

    /// It runs on the writer's thread, so that the log cannot start over meanwhile.
    fn repair(&mut self, writer: &Sqlite) -> Result<()> {
        if self.is_in_doubt {
            let look = "PRAGMA wal_checkpoint(NOOP)";
            let copied = writer.0.query_row(look, [], |row| row.get::<_, u32>(2))?;
            recopy(&self.log, self.file, copied.into()).map_err(disk_failed)?;
            self.is_in_doubt = false;
        }
        Ok(())
    }

    /// Copies the whole log, and cuts it to nothing: one that merely starts over keeps its old pages.
    /// Fails with [`Error::Deadline`] if a reader or the copying thread is in the way.
    pub fn empty_log(&mut self, writer: &mut Sqlite) -> Result<()> {
        if self.is_copying {
            let bulk = self.done.recv_timeout(PATIENCE);
            self.note(writer, bulk.map_err(|_| Error::Deadline)?);
        }
        self.is_copying = false;
        self.repair(writer)?;
        writer.0.busy_timeout(PATIENCE)?;
        let truncate = "PRAGMA wal_checkpoint(TRUNCATE)";
        let is_blocked = writer.0.query_row(truncate, [], |row| row.get(0));
        let is_blocked: Result<bool> = is_blocked.map_err(Error::from);
        self.note(writer, is_blocked.clone().map(drop));
        writer.0.busy_timeout(BUSY_TIMEOUT)?;
        if is_blocked? {
            return Err(Error::Deadline);
        }
        self.log_pages.store(0, Ordering::Relaxed);
        Ok(())
    }

    pub fn stop(mut self, writer: &Sqlite) {
        if let Some(bulk) = self.is_copying.then(|| self.done.recv().ok()).flatten() {
            self.note(writer, bulk);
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

//! Moves SQLite's write-ahead log into the database without holding up commits.
//!
//! The log starts over only when a write begins with all of it copied, which never happens while
//! another thread copies behind a busy writer. So that thread copies the bulk, and the writer then
//! copies the little that came meanwhile.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use flume::{Receiver, Sender};
use rusqlite::OpenFlags;

use super::spawn;
use super::sqlite::{BUSY_TIMEOUT, Sqlite};
use crate::tx::Connection;
use crate::{Error, Result};

/// In pages.
const LOG_TO_START: i32 = 1_500;
/// Syncing a copy slows the commits beside it, the more the larger it is. A writer with time to spare has them small.
const LOG_TO_START_WHEN_QUIET: i32 = 200;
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
    start: Sender<()>,
    done: Receiver<()>,
    thread: JoinHandle<()>,
}

/// Gives how many pages of the log have been copied.
fn copy(db: &Sqlite) -> i32 {
    let copied =
        db.0.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.get(2));
    copied
        .inspect_err(|error| tracing::warn!(%error, "a checkpoint failed"))
        .unwrap_or(0)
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
        let file =
            std::fs::File::open(path).map_err(|error| crate::Error::Open(error.to_string()))?;
        let ((start, starts), (finished, done)) = (flume::bounded(1), flume::bounded(1));
        let pages = log_pages.clone();
        let thread = spawn("store-checkpoint", move || {
            while starts.recv().is_ok() {
                for _ in 0..MOST_ROUNDS {
                    let copied = copy(&db);
                    // SQLite syncs only after copying the whole log, which would leave all of it to the writer.
                    if let Err(error) = file.sync_data() {
                        tracing::error!(%error, "cannot sync the database file");
                    }
                    if pages.load(Ordering::Relaxed) - copied < SHORT_TAIL {
                        break;
                    }
                }
                if finished.send(()).is_err() {
                    break;
                }
            }
            drop(db);
            // Closing any handle on a file drops the process's locks on it, SQLite's too.
            std::mem::forget(file);
        })?;
        Ok(Self {
            log_pages,
            copied: 0,
            since: Instant::now(),
            worked: Duration::ZERO,
            work_began: Instant::now(),
            is_copying: false,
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
        if self.done.try_recv().is_ok() {
            copy(writer);
            (self.is_copying, self.copied) = (false, pages);
        } else if !self.is_copying && pages >= enough.max(self.copied + enough / 4) {
            (self.since, self.worked) = (Instant::now(), Duration::ZERO);
            self.is_copying = self.start.send(()).is_ok();
        }
    }

    /// Copies the whole log, and cuts it to nothing: one that merely starts over keeps its old pages.
    /// Fails with [`Error::Deadline`] if a reader or the copying thread is in the way.
    pub fn empty_log(&mut self, writer: &mut Sqlite) -> Result<()> {
        if self.is_copying && self.done.recv_timeout(PATIENCE).is_err() {
            return Err(Error::Deadline);
        }
        self.is_copying = false;
        writer.0.busy_timeout(PATIENCE)?;
        let truncate = "PRAGMA wal_checkpoint(TRUNCATE)";
        let is_blocked = writer.0.query_row(truncate, [], |row| row.get(0));
        writer.0.busy_timeout(BUSY_TIMEOUT)?;
        if is_blocked? {
            return Err(Error::Deadline);
        }
        self.log_pages.store(0, Ordering::Relaxed);
        Ok(())
    }

    pub fn stop(self) {
        drop((self.start, self.done));
        if self.thread.join().is_err() {
            tracing::error!("the checkpoint thread panicked");
        }
    }
}

//! How far a copy has come, and the way to stop it from another thread.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::db::direct::Direct;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, Default)]
pub enum Stage {
    #[default]
    Opening,
    Copying,
    Checking,
}

#[derive(Clone, Default)]
pub struct Progress(Arc<Shared>);

#[derive(Default)]
struct Shared {
    stage: Mutex<Stage>,
    rows: AtomicU64,
    is_cancelled: AtomicBool,
}

impl Progress {
    /// Returns the stage, and how many rows it has been through. SQLite's own copy counts none.
    pub fn stage(&self) -> (Stage, u64) {
        (*self.0.stage.lock(), self.0.rows.load(Ordering::Relaxed))
    }

    /// Makes the copy fail soon and remove what it has written, unless it is as good as done.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Ordering::Relaxed)
    }

    pub(super) fn begin(&self, stage: Stage) {
        *self.0.stage.lock() = stage;
        self.0.rows.store(0, Ordering::Relaxed);
    }

    pub(super) fn count_row(&self) -> Result<()> {
        self.0.rows.fetch_add(1, Ordering::Relaxed);
        match self.is_cancelled() {
            true => Err(Error::Closed),
            false => Ok(()),
        }
    }

    /// Opens a connection that a cancel interrupts.
    pub(super) fn open(&self, path: &Path, is_writable: bool) -> Result<Direct> {
        let progress = self.clone();
        Direct::sqlite(path, is_writable, move || progress.is_cancelled())
    }
}

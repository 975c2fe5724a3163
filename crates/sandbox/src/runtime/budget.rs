//! The time and memory that one execution may use.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use rehook_model::script::{ScriptError, Start};

use crate::limits::{self, MB};

/// QuickJS may exceed the limit by this much, so that it can unwind and report where it was.
const HEADROOM: usize = 2 * MB;

/// Only the thread that executes the run changes `used`, so plain loads and stores are enough.
pub struct Budget {
    timeout: Duration,
    deadline: Instant,
    limit: usize,
    used: AtomicUsize,
    /// This flag is never cleared, because a script can catch QuickJS's out-of-memory error.
    exhausted: AtomicBool,
    cancelled: AtomicBool,
}

impl Budget {
    pub fn new(start: &Start) -> Self {
        let timeout = Duration::from_millis(start.timeout_ms).min(limits::DURATION);
        Self {
            timeout,
            deadline: Instant::now() + timeout,
            limit: start.memory_bytes.min(isize::MAX as u64 / 2) as usize,
            used: AtomicUsize::new(0),
            exhausted: AtomicBool::new(false),
            cancelled: AtomicBool::new(false),
        }
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    pub fn memory_limit(&self) -> usize {
        self.limit
    }

    pub fn memory_left(&self) -> usize {
        self.limit.saturating_sub(self.used.load(Relaxed))
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    pub fn must_stop(&self) -> bool {
        self.exhausted.load(Relaxed) || self.is_cancelled() || Instant::now() >= self.deadline
    }

    /// Returns the error for the limit that the run has broken, if any.
    pub fn overrun(&self) -> Option<ScriptError> {
        if self.exhausted.load(Relaxed) {
            return Some(limits::out_of_memory(self.limit));
        }
        self.must_stop().then(|| limits::out_of_time(self.timeout))
    }

    /// Counts memory that is held for the script whether or not it fits.
    pub fn charge(&self, bytes: usize) {
        self.admits(bytes);
        self.add(bytes);
    }

    pub fn refund(&self, bytes: usize) {
        let used = self.used.load(Relaxed);
        self.used.store(used.saturating_sub(bytes), Relaxed);
    }

    /// Returns whether this much more may be allocated. Asking for too much ends the run.
    pub fn admits(&self, bytes: usize) -> bool {
        let wanted = self.used.load(Relaxed).saturating_add(bytes);
        if wanted > self.limit {
            self.exhausted.store(true, Relaxed);
        }
        wanted <= self.limit + HEADROOM
    }

    /// Counts memory that [`Self::admits`] has allowed.
    pub fn add(&self, bytes: usize) {
        let used = self.used.load(Relaxed);
        self.used.store(used.saturating_add(bytes), Relaxed);
    }
}

//! The time and memory that one execution may use.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use rehook_model::script::{ScriptError, Start};
use rquickjs::allocator::{Allocator, RustAllocator};

use crate::limits::{self, MB};

/// Past the limit, the engine still gets this much, so that it can unwind and say where it was.
const HEADROOM: usize = 2 * MB;

/// Only the thread that executes the run changes `used`, so plain loads and stores do.
pub struct Budget {
    timeout: Duration,
    deadline: Instant,
    limit: usize,
    used: AtomicUsize,
    /// Never cleared: a script can catch the engine's out-of-memory error.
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

    /// The limit that the run has broken.
    pub fn overrun(&self) -> Option<ScriptError> {
        if self.exhausted.load(Relaxed) {
            return Some(limits::out_of_memory(self.limit));
        }
        self.must_stop().then(|| limits::out_of_time(self.timeout))
    }

    /// Counts memory that is held for the script outside the engine.
    pub fn charge(&self, bytes: usize) {
        self.admits(bytes);
        self.add(bytes);
    }

    pub fn refund(&self, bytes: usize) {
        let used = self.used.load(Relaxed);
        self.used.store(used.saturating_sub(bytes), Relaxed);
    }

    /// Whether this much more may be allocated. Asking for too much ends the run.
    pub fn admits(&self, bytes: usize) -> bool {
        let wanted = self.used.load(Relaxed).saturating_add(bytes);
        if wanted > self.limit {
            self.exhausted.store(true, Relaxed);
        }
        wanted <= self.limit + HEADROOM
    }

    fn add(&self, bytes: usize) {
        let used = self.used.load(Relaxed);
        self.used.store(used.saturating_add(bytes), Relaxed);
    }
}

/// Rust's global allocator, within a budget.
pub struct Metered(pub Arc<Budget>);

#[allow(unsafe_code)]
impl Metered {
    fn count(&self, block: *mut u8) -> *mut u8 {
        if !block.is_null() {
            // SAFETY: every caller passes what `RustAllocator` has just returned.
            self.0.add(unsafe { RustAllocator::usable_size(block) });
        }
        block
    }
}

// SAFETY: every block comes from `RustAllocator` and goes back to it. A refusal is a null pointer,
// which the trait allows, and leaves a block that was to be resized as it was.
#[allow(unsafe_code)]
unsafe impl Allocator for Metered {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        if !self.0.admits(size) {
            return ptr::null_mut();
        }
        self.count(RustAllocator.alloc(size))
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        if !self.0.admits(count.saturating_mul(size)) {
            return ptr::null_mut();
        }
        self.count(RustAllocator.calloc(count, size))
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        // SAFETY: the caller guarantees that the block is one of ours.
        unsafe {
            self.0.refund(RustAllocator::usable_size(block));
            RustAllocator.dealloc(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        // SAFETY: the caller guarantees that the block is one of ours.
        let before = unsafe { RustAllocator::usable_size(block) };
        if size > before && !self.0.admits(size - before) {
            return ptr::null_mut();
        }
        // SAFETY: as above.
        let resized = unsafe { RustAllocator.realloc(block, size) };
        if !resized.is_null() {
            self.0.refund(before);
        }
        self.count(resized)
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: the caller guarantees that the block is one of ours.
        unsafe { RustAllocator::usable_size(block) }
    }
}

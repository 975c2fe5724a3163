//! The time and memory that one execution may use.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

#[cfg(target_vendor = "apple")]
use libc::malloc_size as malloc_usable_size;
#[cfg(not(target_vendor = "apple"))]
use libc::malloc_usable_size;
use rehook_model::script::{ScriptError, Start};
use rquickjs::allocator::Allocator;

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

/// The C library's allocator, within a budget.
///
/// QuickJS pools small objects itself and asks only for pages and the like. For those, mimalloc
/// is no faster, and takes twice the memory.
pub struct Metered(pub Arc<Budget>);

#[allow(unsafe_code)]
impl Metered {
    /// Calls `allocate`, one of the `malloc` family, if `more` bytes fit in the budget.
    fn grow(&self, more: usize, allocate: impl FnOnce() -> *mut libc::c_void) -> *mut u8 {
        if !self.0.admits(more) {
            return ptr::null_mut();
        }
        let block = allocate().cast::<u8>();
        if !block.is_null() {
            // SAFETY: the block has just come from the C library.
            self.0.add(unsafe { Self::usable_size(block) });
        }
        block
    }
}

// SAFETY: every block comes from the C library and goes back to it. A refusal is a null pointer,
// which the trait allows, and leaves a block that was to be resized as it was.
#[allow(unsafe_code)]
unsafe impl Allocator for Metered {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        // SAFETY: `malloc` has no preconditions.
        self.grow(size, || unsafe { libc::malloc(size) })
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        // SAFETY: `calloc` has no preconditions.
        self.grow(count.saturating_mul(size), || unsafe {
            libc::calloc(count, size)
        })
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        // SAFETY: the caller guarantees that the block is one of ours.
        unsafe {
            self.0.refund(Self::usable_size(block));
            libc::free(block.cast());
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        // SAFETY: the caller guarantees that the block is one of ours.
        let before = unsafe { Self::usable_size(block) };
        // SAFETY: as above. A size of zero would free the block and look like a refusal.
        let resize = || unsafe { libc::realloc(block.cast(), size.max(1)) };
        let resized = self.grow(size.saturating_sub(before), resize);
        if !resized.is_null() {
            self.0.refund(before);
        }
        resized
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: the caller guarantees that the block is one of ours.
        unsafe { malloc_usable_size(block.cast()) }
    }
}

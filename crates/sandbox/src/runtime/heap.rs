//! The memory of one runtime, which can be put back as it was at one moment.
//!
//! Every block comes from the C library. QuickJS pools small objects itself and asks only for pages
//! and the like. For those, mimalloc is no faster, and takes twice the memory.
//!
//! [`Heap::keep`] fixes the blocks that exist at that moment: from then on they are never moved or
//! given back, whatever the engine asks, so their bytes can be written again at the same addresses.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;

use rquickjs::allocator::Allocator;

use super::Budget;

/// Comes before each block, and leaves it aligned as `malloc` does.
#[repr(C)]
struct Header {
    /// A whole number of words.
    size: usize,
    /// Its index in [`Blocks::passing`], or [`KEPT`].
    place: usize,
}

const KEPT: usize = usize::MAX;
const WORD: usize = size_of::<usize>();

#[derive(Clone, Default)]
pub struct Heap(Rc<RefCell<Blocks>>);

/// Each pointer is to a live header, with `size` bytes after it, and is listed once.
#[derive(Default)]
struct Blocks {
    kept: Vec<*mut Header>,
    passing: Vec<*mut Header>,
    budget: Option<Arc<Budget>>,
}

impl Heap {
    /// Keeps the blocks that exist now. Call it once.
    pub fn keep(&self) {
        let blocks = &mut *self.0.borrow_mut();
        assert!(blocks.kept.is_empty() && blocks.budget.is_none());
        blocks.kept = std::mem::take(&mut blocks.passing);
        for &header in &blocks.kept {
            // SAFETY: the header is listed.
            unsafe { (*header).place = KEPT };
        }
    }

    /// Counts the kept blocks, and all that is allocated from now on, against a budget.
    pub fn meter(&self, budget: Arc<Budget>) {
        let blocks = &mut *self.0.borrow_mut();
        // SAFETY: the headers are listed.
        budget.charge(blocks.kept.iter().map(|&it| unsafe { (*it).size }).sum());
        blocks.budget = Some(budget);
    }

    /// Frees every block that is not kept, and lets go of the budget.
    ///
    /// # Safety
    /// The engine must not run again until the kept blocks hold what they did when they were kept.
    pub unsafe fn sweep(&self) {
        let blocks = &mut *self.0.borrow_mut();
        for header in blocks.passing.drain(..) {
            // SAFETY: the header was listed, and the caller sees to it that nothing uses its block.
            unsafe { libc::free(header.cast()) };
        }
        blocks.passing.shrink_to(256);
        blocks.budget = None;
    }

    /// # Safety
    /// The engine must not be running, nor run again unless `work` leaves a state that it has had.
    pub unsafe fn with_kept<T>(&self, work: impl FnOnce(&mut [&mut [usize]]) -> T) -> T {
        let blocks = self.0.borrow();
        // SAFETY: the blocks are live, aligned and apart, and were zeroed when they were allocated.
        let words = |&header: &*mut Header| unsafe {
            std::slice::from_raw_parts_mut(header.add(1).cast(), (*header).size / WORD)
        };
        work(&mut blocks.kept.iter().map(words).collect::<Vec<_>>())
    }
}

impl Blocks {
    /// The size to allocate for a block that grows from `before` bytes, if the budget allows it.
    fn admit(&self, size: usize, before: usize) -> Option<usize> {
        let budget = self.budget.as_ref();
        let fits = budget.is_none_or(|budget| budget.admits(size.saturating_sub(before)));
        (fits && size < isize::MAX as usize).then(|| size.next_multiple_of(WORD))
    }

    fn count(&self, freed: usize, taken: usize) {
        if let Some(budget) = &self.budget {
            budget.refund(freed);
            budget.add(taken);
        }
    }

    fn allocate(&mut self, size: usize, zeroed: bool) -> *mut u8 {
        let Some(size) = self.admit(size, 0) else {
            return ptr::null_mut();
        };
        let (whole, place) = (size_of::<Header>() + size, self.passing.len());
        // SAFETY: neither allocator has preconditions, and what they give has room for a header.
        unsafe {
            // A block that may come to be kept must hold nothing of the memory's earlier use.
            let header: *mut Header = match zeroed || self.kept.is_empty() {
                true => libc::calloc(1, whole).cast(),
                false => libc::malloc(whole).cast(),
            };
            if header.is_null() {
                return ptr::null_mut();
            }
            header.write(Header { size, place });
            self.passing.push(header);
            self.count(0, size);
            header.add(1).cast()
        }
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        for &header in self.kept.iter().chain(&self.passing) {
            // SAFETY: the header is listed, and the runtime, which holds the heap, is gone.
            unsafe { libc::free(header.cast()) };
        }
    }
}

// SAFETY: each block has the size asked for and `malloc`'s alignment. A refusal is a null pointer,
// which the trait allows, and leaves a block that was to be resized as it was. In the unsafe
// methods, the caller guarantees that the block is one of ours, so a listed header comes before it.
unsafe impl Allocator for Heap {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        self.0.borrow_mut().allocate(size, false)
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        let size = count.saturating_mul(size);
        self.0.borrow_mut().allocate(size, true)
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        let blocks = &mut *self.0.borrow_mut();
        // SAFETY: see above.
        unsafe {
            let header = block.cast::<Header>().sub(1);
            let Header { size, place } = header.read();
            if place == KEPT {
                return;
            }
            blocks.passing.swap_remove(place);
            if let Some(&moved) = blocks.passing.get(place) {
                (*moved).place = place;
            }
            blocks.count(size, 0);
            libc::free(header.cast());
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        // SAFETY: see above. The copy is no longer than either block.
        unsafe {
            let header = block.cast::<Header>().sub(1);
            let (before, place) = ((*header).size, (*header).place);
            if place == KEPT || self.0.borrow().kept.is_empty() {
                let copy = self.alloc(size);
                if !copy.is_null() {
                    ptr::copy_nonoverlapping(block, copy, before.min(size));
                    self.dealloc(block);
                }
                return copy;
            }

            let blocks = &mut *self.0.borrow_mut();
            let Some(size) = blocks.admit(size, before) else {
                return ptr::null_mut();
            };
            let whole = size_of::<Header>() + size;
            let header: *mut Header = libc::realloc(header.cast(), whole).cast();
            if header.is_null() {
                return ptr::null_mut();
            }
            (*header).size = size;
            blocks.passing[place] = header;
            blocks.count(before, size);
            header.add(1).cast()
        }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: see above.
        unsafe { (*block.cast::<Header>().sub(1)).size }
    }
}

/// Has the C library hand its free pages to the system, which glibc seldom does unasked.
pub fn trim() {
    // SAFETY: the call has no preconditions.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

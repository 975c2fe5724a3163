//! The allocator of a pooled runtime. [`super::pooled`] defines pinned and transient blocks.
//!
//! Every block comes from the C library. QuickJS pools small objects itself, and asks mostly for
//! whole pages. For those, mimalloc is no faster, and takes twice the memory.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;

use rquickjs::allocator::Allocator;

use super::Budget;

/// A header precedes each block, and keeps the block aligned as `malloc` does.
#[repr(C)]
struct Header {
    /// The block's size in bytes, which is a whole number of words.
    size: usize,
    /// The block's index in [`Blocks::transient`], or [`PINNED`].
    index: usize,
}

const PINNED: usize = usize::MAX;
const WORD: usize = size_of::<usize>();

#[derive(Clone, Default)]
pub struct Heap(Rc<RefCell<Blocks>>);

/// Each listed pointer is unique, and points to a live header with `size` bytes after it.
#[derive(Default)]
struct Blocks {
    pinned: Vec<*mut Header>,
    transient: Vec<*mut Header>,
    budget: Option<Arc<Budget>>,
}

impl Heap {
    /// Pins the blocks that exist now. It may be called only once.
    pub fn pin(&self) {
        let blocks = &mut *self.0.borrow_mut();
        assert!(blocks.pinned.is_empty() && blocks.budget.is_none());
        blocks.pinned = std::mem::take(&mut blocks.transient);
        for &header in &blocks.pinned {
            // SAFETY: the header is listed.
            unsafe { (*header).index = PINNED };
        }
    }

    /// Charges the pinned blocks, and all that is allocated from now on, to `budget`.
    pub fn set_budget(&self, budget: Arc<Budget>) {
        let blocks = &mut *self.0.borrow_mut();
        // SAFETY: the headers are listed.
        budget.charge(blocks.pinned.iter().map(|&it| unsafe { (*it).size }).sum());
        blocks.budget = Some(budget);
    }

    /// Frees every transient block, and drops the budget.
    ///
    /// # Safety
    /// QuickJS must not run again until the pinned blocks have been restored from their image.
    pub unsafe fn free_transient(&self) {
        let blocks = &mut *self.0.borrow_mut();
        for header in blocks.transient.drain(..) {
            // SAFETY: the header was listed, and the caller ensures that nothing uses its block.
            unsafe { libc::free(header.cast()) };
        }
        blocks.transient.shrink_to(256);
        blocks.budget = None;
    }

    /// # Safety
    /// QuickJS must not be running. `work` must leave the blocks unchanged, or restore their image.
    pub unsafe fn with_pinned<T>(&self, work: impl FnOnce(&mut [&mut [usize]]) -> T) -> T {
        let blocks = self.0.borrow();
        // SAFETY: the blocks are live, aligned and apart, and were zeroed when they were allocated.
        let words = |&header: &*mut Header| unsafe {
            std::slice::from_raw_parts_mut(header.add(1).cast(), (*header).size / WORD)
        };
        work(&mut blocks.pinned.iter().map(words).collect::<Vec<_>>())
    }
}

impl Blocks {
    /// Returns the size to allocate for a block that grows from `before`, if the budget allows it.
    fn allowed_size(&self, size: usize, before: usize) -> Option<usize> {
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
        let Some(size) = self.allowed_size(size, 0) else {
            return ptr::null_mut();
        };
        let whole = size_of::<Header>() + size;
        let index = self.transient.len();
        // SAFETY: neither allocator has preconditions, and what they give has room for a header.
        unsafe {
            // A block that may be pinned is zeroed, so that the image records no stale memory.
            let header: *mut Header = match zeroed || self.pinned.is_empty() {
                true => libc::calloc(1, whole).cast(),
                false => libc::malloc(whole).cast(),
            };
            if header.is_null() {
                return ptr::null_mut();
            }
            header.write(Header { size, index });
            self.transient.push(header);
            self.count(0, size);
            header.add(1).cast()
        }
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        for &header in self.pinned.iter().chain(&self.transient) {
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
            let Header { size, index } = header.read();
            if index == PINNED {
                return;
            }
            blocks.transient.swap_remove(index);
            if let Some(&moved) = blocks.transient.get(index) {
                (*moved).index = index;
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
            let before = (*header).size;
            let index = (*header).index;
            if index == PINNED || self.0.borrow().pinned.is_empty() {
                let copy = self.alloc(size);
                if !copy.is_null() {
                    ptr::copy_nonoverlapping(block, copy, before.min(size));
                    self.dealloc(block);
                }
                return copy;
            }

            let blocks = &mut *self.0.borrow_mut();
            let Some(size) = blocks.allowed_size(size, before) else {
                return ptr::null_mut();
            };
            let whole = size_of::<Header>() + size;
            let header: *mut Header = libc::realloc(header.cast(), whole).cast();
            if header.is_null() {
                return ptr::null_mut();
            }
            (*header).size = size;
            blocks.transient[index] = header;
            blocks.count(before, size);
            header.add(1).cast()
        }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: see above.
        unsafe { (*block.cast::<Header>().sub(1)).size }
    }
}

/// Makes the C library return its free pages to the system, which glibc seldom does unasked.
pub fn trim() {
    // SAFETY: the call has no preconditions.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

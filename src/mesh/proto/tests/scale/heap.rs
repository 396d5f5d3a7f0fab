//! Weighs a value by the memory that dropping it frees.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local!(static FREED: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes unchanged to the system's allocator, and counting allocates nothing.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        FREED.set(FREED.get().wrapping_add(layout.size()));
        unsafe { System.dealloc(block, layout) }
    }
}

/// The bytes of the value itself and of all that it owns.
pub fn weigh<T>(value: T) -> usize {
    let before = FREED.get();
    drop(value);
    FREED.get().wrapping_sub(before) + size_of::<T>()
}

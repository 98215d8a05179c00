//! mimalloc, with huge pages for large blocks only. For everything they add about 15 MiB to each run; without them,
//! page faults take a third of the time that reading a large state does.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

const HUGE_PAGE: usize = 2 << 20;

pub struct Allocator;

/// A refusal costs only time.
fn print_hint(block: *mut u8, size: usize) -> *mut u8 {
    const MADV_HUGEPAGE: libc::c_int = 14;
    if cfg!(target_os = "linux") && size >= 2 * HUGE_PAGE && !block.is_null() {
        let skipped = block.align_offset(HUGE_PAGE);
        // SAFETY: the range is inside the block, and this advice changes no contents.
        unsafe { libc::madvise(block.add(skipped).cast(), (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: every block comes from `MiMalloc` and goes back to it with the caller's own layout.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        print_hint(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        print_hint(unsafe { MiMalloc.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

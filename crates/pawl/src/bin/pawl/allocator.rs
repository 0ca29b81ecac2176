//! The server allocates through mimalloc, and every other role through the C library.
//!
//! The server's threads free one another's memory, which the C library does slowly. To the rest mimalloc would only add a
//! longer start, a costlier fork and an arena of address space, which a login node's `ulimit -v` may not allow.
#![allow(unsafe_code)]

use mimalloc::MiMalloc;
use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

/// Settled by the first allocation at the latest.
static IS_SERVER: OnceLock<bool> = OnceLock::new();

fn is_server() -> bool {
    *IS_SERVER.get_or_init(|| false)
}

unsafe extern "C" {
    /// What mimalloc runs before `main` in every process, unless it is built as `.cargo/config.toml` says.
    fn _mi_auto_process_init();
}

/// The arguments cannot be had from `std` without allocating.
///
/// # Safety
/// `words` must point to `count` C strings.
unsafe extern "C" fn choose(count: c_int, words: *const *const c_char) {
    // SAFETY: there is a second word.
    if count > 1 && unsafe { CStr::from_ptr(*words.add(1)) } == c"server" {
        // SAFETY: it takes nothing, and does nothing when it has run before.
        unsafe { _mi_auto_process_init() };
        let _ = IS_SERVER.set(true);
    }
}

// SAFETY: glibc calls each function in this section with the arguments of `main`.
#[unsafe(link_section = ".init_array")]
#[cfg(target_env = "gnu")]
#[used]
static CHOOSE: unsafe extern "C" fn(c_int, *const *const c_char) = choose;

struct ByRole;

#[global_allocator]
static ALLOCATOR: ByRole = ByRole;

// SAFETY: the choice never changes, so a block goes back to the allocator that it came from.
unsafe impl GlobalAlloc for ByRole {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { if is_server() { MiMalloc.alloc(layout) } else { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { if is_server() { MiMalloc.alloc_zeroed(layout) } else { System.alloc_zeroed(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { if is_server() { MiMalloc.dealloc(block, layout) } else { System.dealloc(block, layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { if is_server() { MiMalloc.realloc(block, layout, size) } else { System.realloc(block, layout, size) } }
    }
}

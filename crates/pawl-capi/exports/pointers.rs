//! Between C's values and Rust's. A null pointer is a missing value, and what a caller may free comes from `malloc`.

use nix::libc;
use std::ffi::{CStr, c_char};

pub type Text = *const c_char;

/// # Safety
/// It is null, or a C string.
pub unsafe fn bytes(text: Text) -> Vec<u8> {
    // SAFETY: as the caller promises.
    if text.is_null() { Vec::new() } else { unsafe { CStr::from_ptr(text) }.to_bytes().into() }
}

/// # Safety
/// It is null, or a C string.
pub unsafe fn text(text: Text) -> String {
    // SAFETY: as the caller promises.
    String::from_utf8_lossy(&unsafe { bytes(text) }).into_owned()
}

/// At most so many, up to the first null.
///
/// # Safety
/// It is null, or an array of C strings that ends so.
pub unsafe fn words(list: *const Text, most: usize) -> Vec<Vec<u8>> {
    // SAFETY: no item past the end is read.
    unsafe {
        (0..if list.is_null() { 0 } else { most })
            .map(|position| *list.add(position))
            .take_while(|word| !word.is_null())
            .map(|word| bytes(word))
            .collect()
    }
}

/// # Safety
/// It is null, or may be written.
pub unsafe fn put<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: as the caller promises.
        unsafe { place.write(value) }
    }
}

/// Like Rust's own allocations, it does not return if there is no memory.
#[allow(dead_code, reason = "libdrmaa frees its own results")]
pub fn allocated<T: Copy>(items: &[T]) -> *mut T {
    // SAFETY: the block is large enough, and aligned for any type.
    unsafe {
        let block = libc::malloc(size_of_val(items).max(1)).cast::<T>();
        if block.is_null() {
            std::alloc::handle_alloc_error(std::alloc::Layout::for_value(items));
        }
        block.copy_from_nonoverlapping(items.as_ptr(), items.len());
        block
    }
}

#[allow(dead_code, reason = "libdrmaa frees its own results")]
pub fn copied(text: &str) -> *mut c_char {
    allocated(&[text.as_bytes(), &[0]].concat()).cast()
}

/// None if it panics.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).ok()
}

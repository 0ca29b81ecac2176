//! Counting the basic blocks that the core runs, which shows a walk that allocates nothing. `tests/growth` has the compiler
//! add the calls; in any other build the count stays 0.
#![expect(unsafe_code, reason = "the compiler's calls need a fixed name and a plain counter")]

static mut BLOCKS: u64 = 0;

/// It must call nothing, not even an atomic's method: the linker may pick a copy of that which calls this.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_cov_trace_pc() {
    // SAFETY: this is called only in the build of `tests/growth`, which runs one test at a time. The core has no threads.
    unsafe { BLOCKS += 1 }
}

pub fn count() -> u64 {
    // SAFETY: in a build that writes it, no other test is running.
    unsafe { BLOCKS }
}

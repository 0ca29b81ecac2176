//! `qsub` alone, which starts sooner. Nothing needs it: `pawl` is `qsub` too.
//!
//! It leaves out Rust's own start-up, which reads the process's memory map only to be able to name a stack overflow.
//! The rest of that start-up is done here.
#![no_main]
#![allow(unsafe_code)]

use nix::sys::signal::{SigHandler, Signal, signal};
use rustix::fs::{Mode, OFlags, open};
use std::os::fd::AsRawFd;

const PANICKED: i32 = 101;

// SAFETY: with `no_main`, nothing else has this name.
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    // SAFETY: a signal that is ignored runs no code.
    let _ = unsafe { signal(Signal::SIGPIPE, SigHandler::SigIgn) };
    // The server's socket would otherwise take the number of a standard stream that is closed.
    while let Some(null) = open("/dev/null", OFlags::RDWR, Mode::empty()).ok().filter(|null| null.as_raw_fd() <= 2) {
        std::mem::forget(null);
    }
    std::panic::catch_unwind(pawl::run_qsub).unwrap_or(PANICKED)
}

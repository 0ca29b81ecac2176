//! Signals by their numbers. `nix` and `rustix` have no values for the real-time ones, which `qsig` can send.
#![allow(unsafe_code)]

use nix::libc;
use std::os::fd::{AsRawFd, BorrowedFd};

/// As `kill` does: a negative `process` is a process group.
pub fn send(process: i32, signal: i32) {
    // SAFETY: the call takes only numbers.
    unsafe { libc::kill(process, signal) };
}

pub fn send_by_pidfd(process: BorrowedFd, signal: i32) {
    let no_details = std::ptr::null::<libc::siginfo_t>();
    // SAFETY: the descriptor is open, and the kernel accepts a null pointer for the details.
    unsafe { libc::syscall(libc::SYS_pidfd_send_signal, process.as_raw_fd(), signal, no_details, 0) };
}

pub fn restore_default(signal: i32) {
    // SAFETY: the default action runs none of this program's code.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

pub fn ignore(signal: i32) {
    // SAFETY: an ignored signal runs none of this program's code.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

/// Sends it to this process, whatever the calling thread has blocked.
pub fn raise(signal: i32) {
    // SAFETY: zeroes are a valid set, and each call gets a pointer to that set or a null one where that is allowed.
    unsafe {
        let mut only: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&raw mut only, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only, std::ptr::null_mut());
        libc::raise(signal);
    }
}

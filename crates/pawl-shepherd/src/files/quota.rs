//! Asking the kernel whether a file system has quotas.

use nix::errno::Errno;
use nix::libc;
use pawl_host::file_system;
use rustix::fs::{Mode, OFlags};
use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;

/// Those of users, of groups and of projects.
const QUOTA_TYPES: [i32; 3] = [0, 1, 2];

/// Succeeds if quotas of that type are switched on.
#[allow(unsafe_code)]
fn ask(descriptor: RawFd, quota_type: i32) -> nix::Result<()> {
    let mut info = [0u64; 3];
    let command = libc::QCMD(libc::Q_GETINFO, quota_type);
    // SAFETY: the kernel writes one `if_dqinfo`, which has the size and the alignment of `info`.
    let result = unsafe { libc::syscall(libc::SYS_quotactl_fd, descriptor, command, 0, info.as_mut_ptr()) };
    Errno::result(result).map(drop)
}

/// True unless the kernel says that no quota applies. Root may call this, since a descriptor of a path gives no access.
pub fn may_apply(path: &Path) -> bool {
    if !file_system::has_only_kernel_quotas(path) {
        return true;
    }
    let Ok(place) = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) else { return true };
    QUOTA_TYPES.into_iter().any(|quota_type| match ask(place.as_raw_fd(), quota_type) {
        // Switched off, or a type that this file system lacks.
        Err(Errno::ESRCH | Errno::EINVAL) => false,
        // Either the file system has no quotas at all, or the kernel is older than 5.14 and lacks the call.
        Err(Errno::ENOSYS) => ask(-1, quota_type) != Err(Errno::EBADF),
        _ => true,
    })
}

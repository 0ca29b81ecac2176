//! Which cgroup a page of a file is charged to. The kernel charges a page of a tmpfs to the cgroup of the process that
//! first used it, and tells root through two files in `/proc`.

use nix::libc;
use rustix::fs::SeekFrom;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileExt;

/// In an entry of `pagemap`.
const IS_PRESENT: u64 = 1 << 63;
const FRAME: u64 = (1 << 55) - 1;

pub struct Charges {
    frames: File,
    cgroups: File,
}

fn entry(table: &File, index: u64) -> Option<u64> {
    let mut bytes = [0; 8];
    table.read_exact_at(&mut bytes, index * 8).ok()?;
    Some(u64::from_ne_bytes(bytes))
}

impl Charges {
    pub fn open() -> Option<Self> {
        Some(Self { frames: File::open("/proc/self/pagemap").ok()?, cgroups: File::open("/proc/kpagecgroup").ok()? })
    }

    /// The inode number of the cgroup that the file's first page of data from this offset on is charged to.
    #[allow(unsafe_code)]
    pub fn cgroup_of(&self, file: impl AsFd, from: u64) -> Option<u64> {
        let size = procfs::page_size();
        // Pages that were allocated and never written count as a hole.
        let offset = (rustix::fs::seek(&file, SeekFrom::Data(from)).unwrap_or(0) / size * size).try_into().ok()?;
        let flags = libc::MAP_SHARED | libc::MAP_POPULATE;
        let descriptor = file.as_fd().as_raw_fd();
        // SAFETY: the kernel picks a free address. The page is never read, so a file that shrinks raises no signal.
        let page = unsafe { libc::mmap(std::ptr::null_mut(), 1, libc::PROT_READ, flags, descriptor, offset) };
        if page == libc::MAP_FAILED {
            return None;
        }
        // The frame reads as zero to a process that may not know it.
        let frame = entry(&self.frames, page.addr() as u64 / size)
            .filter(|entry| entry & IS_PRESENT != 0 && entry & FRAME != 0);
        let cgroup = frame.and_then(|frame| entry(&self.cgroups, frame & FRAME));
        // SAFETY: this is the mapping that was made above, and nothing refers to it.
        unsafe { libc::munmap(page, 1) };
        cgroup.filter(|inode| *inode != 0)
    }
}

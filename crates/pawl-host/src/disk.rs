//! How much room a file system has.

use nix::sys::statvfs::{Statvfs, fstatvfs, statvfs};
use std::fs::File;
use std::io;
use std::path::Path;

/// As an ordinary account sees it, but without its quota.
#[derive(Clone, Copy)]
pub struct Space {
    /// `u64::MAX` where the file system states no such figure, as are the others.
    pub total_bytes: u64,
    pub free_bytes: u64,
    pub total_inodes: u64,
    pub free_inodes: u64,
}

impl Space {
    pub const UNKNOWN: Self =
        Self { total_bytes: u64::MAX, free_bytes: u64::MAX, total_inodes: u64::MAX, free_inodes: u64::MAX };

    /// It opens nothing.
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self::of(&statvfs(path)?))
    }

    pub fn around(file: &File) -> io::Result<Self> {
        Ok(Self::of(&fstatvfs(file)?))
    }

    fn of(disk: &Statvfs) -> Self {
        let bytes =
            |blocks: u64| if disk.blocks() > 0 { blocks.saturating_mul(disk.fragment_size()) } else { u64::MAX };
        Self {
            total_bytes: bytes(disk.blocks()),
            free_bytes: bytes(disk.blocks_available()),
            total_inodes: if disk.files() > 0 { disk.files() } else { u64::MAX },
            free_inodes: if disk.files() > 0 { disk.files_available() } else { u64::MAX },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_system_that_states_no_size_is_not_full() {
        let space = Space::at("/proc".as_ref()).unwrap();
        assert_eq!([space.total_bytes, space.free_bytes, space.free_inodes], [u64::MAX; 3]);
        let space = Space::around(&tempfile::tempfile().unwrap()).unwrap();
        assert!(space.free_bytes <= space.total_bytes && space.total_bytes < u64::MAX);
    }
}

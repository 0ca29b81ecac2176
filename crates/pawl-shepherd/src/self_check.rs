//! The checks that a node makes of itself, with no set-up: whether it can record a job, and make its folder.

use pawl_host::disk::Space;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// A disk with less free than this is full, unless that is more than a twentieth of it.
const LEAST_BYTES: u64 = 16 << 20;
/// Enough for the files of a few jobs.
pub(crate) const LEAST_INODES: u64 = 32;

pub struct FailedCheck {
    role: &'static str,
    folder: PathBuf,
    pub problem: Problem,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Problem {
    Full,
    Missing,
    Unwritable(io::ErrorKind),
}

impl std::fmt::Display for FailedCheck {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "ERROR the {} {} ", self.role, self.folder.display())?;
        match self.problem {
            Problem::Full => f.write_str("is full"),
            Problem::Missing => f.write_str("does not exist"),
            Problem::Unwritable(kind) => write!(f, "cannot be written: {kind}"),
        }
    }
}

/// What keeps the node from starting any job, if anything. It blocks for as long as a disk does.
pub fn check_folders(spool: &Path, temporary: &Path) -> Option<FailedCheck> {
    check_spool(spool).or_else(|| check_folder("temporary folder", temporary))
}

/// The same, for the folder of the agent's records alone.
pub fn check_spool(spool: &Path) -> Option<FailedCheck> {
    check_folder("spool", spool)
}

fn check_folder(role: &'static str, folder: &Path) -> Option<FailedCheck> {
    let problem = match try_writing(folder) {
        Err(error) if error.kind() == io::ErrorKind::StorageFull => Problem::Full,
        Err(error) if !folder.exists() && error.kind() == io::ErrorKind::NotFound => Problem::Missing,
        Err(error) => Problem::Unwritable(error.kind()),
        // Root can still write to a disk that is full for everyone else.
        Ok(()) if Space::at(folder).is_ok_and(is_nearly_full) => Problem::Full,
        Ok(()) => return None,
    };
    Some(FailedCheck { role, folder: folder.into(), problem })
}

/// The file has no name where the file system allows that, so a check that is cut short leaves nothing.
fn try_writing(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(&[1; 4096])
}

pub(crate) fn least_bytes(space: Space) -> u64 {
    LEAST_BYTES.min(space.total_bytes / 20)
}

pub(crate) fn is_nearly_full(space: Space) -> bool {
    space.free_bytes < least_bytes(space) || space.free_inodes < LEAST_INODES
}

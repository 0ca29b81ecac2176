//! The checks that a node makes of itself, with no set-up: whether it can record a job, and make its folder.

use pawl_host::disk::Space;
use std::io::{self, Write};
use std::path::Path;

/// A disk with less free than this is full, unless that is more than a twentieth of it.
const LEAST_BYTES: u64 = 16 << 20;
/// Enough for the files of a few jobs.
const LEAST_INODES: u64 = 32;

/// What keeps the node from starting any job, if anything. It blocks for as long as a disk does.
pub fn check_folders(spool: &Path, temporary: &Path) -> Option<String> {
    check_spool(spool).or_else(|| check_folder("temporary folder", temporary))
}

/// The same, for the folder of the agent's records alone.
pub fn check_spool(spool: &Path) -> Option<String> {
    check_folder("spool", spool)
}

fn check_folder(role: &str, folder: &Path) -> Option<String> {
    let problem = match try_writing(folder) {
        Err(error) if error.kind() == io::ErrorKind::StorageFull => "is full".to_owned(),
        Err(error) if !folder.exists() && error.kind() == io::ErrorKind::NotFound => "does not exist".into(),
        Err(error) => format!("cannot be written: {}", error.kind()),
        // Root can still write to a disk that is full for everyone else.
        Ok(()) if is_nearly_full(folder) => "is full".into(),
        Ok(()) => return None,
    };
    Some(format!("ERROR the {role} {} {problem}", folder.display()))
}

/// The file has no name where the file system allows that, so a check that is cut short leaves nothing.
fn try_writing(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(&[1; 4096])
}

fn is_nearly_full(folder: &Path) -> bool {
    Space::at(folder).is_ok_and(|space| {
        space.free_bytes < LEAST_BYTES.min(space.total_bytes / 20) || space.free_inodes < LEAST_INODES
    })
}

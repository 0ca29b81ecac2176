//! Noticing that a job's output had nowhere to go. The script writes its files itself, and most ignore a failed write.

use crate::files::{output, quota};
use pawl_host::disk::Space;
use pawl_host::file_system;
use pawl_model::job::Process;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

/// For a job that ran so long, the cost of `is_full` does not matter. It may also be stuck on a file system that hangs,
/// which only a helper with a time limit may touch.
const LONG_JOB: Duration = Duration::from_secs(10);
const FEW_BYTES: u64 = 1 << 20;

fn files(process: &Process) -> Vec<&Path> {
    let named = [&process.output, &process.error].into_iter().filter(|file| !file.is_empty()).map(Path::new);
    let mut files: Vec<&Path> = named.filter(|file| !output::is_device(file)).collect();
    files.dedup();
    files
}

/// Whether `is_full` is worth a process of its own, which it is not on a local disk with room and no quotas. Root may
/// call this, since it reads and writes nothing.
pub fn may_be_full(process: &Process, ran: Duration) -> bool {
    if ran >= LONG_JOB {
        return !files(process).is_empty();
    }
    files(process).into_iter().any(|file| match Space::at(file) {
        Ok(space) => space.free_bytes < FEW_BYTES || quota::may_apply(file),
        Err(error) => error.kind() != ErrorKind::NotFound,
    })
}

/// As the owner: whether a write beside the job's output fails for lack of room.
pub fn is_full(process: &Process) -> bool {
    let files: Vec<_> = files(process).into_iter().filter_map(|file| file.canonicalize().ok()).collect();
    let mut folders: Vec<&Path> = files.iter().filter_map(|file| file.parent()).collect();
    folders.dedup();
    let mut errors = folders.into_iter().filter_map(|folder| try_writing(folder).err());
    errors.any(|error| matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}

fn try_writing(folder: &Path) -> io::Result<()> {
    let mut file = tempfile::tempfile_in(folder)?;
    // A file system that has refused one write often has a few blocks left.
    file.write_all(&[1; 16 << 10])?;
    // A file server refuses only when it gets the data.
    if file_system::is_on_network(folder) {
        file.sync_data()?;
    }
    Ok(())
}

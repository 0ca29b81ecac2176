//! Noticing that a job's output had nowhere to go. The script writes its files itself, and most ignore a failed write.

use crate::files::output;
use pawl_host::disk::Space;
use pawl_model::job::Process;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

/// For a job that ran so long, the cost of `is_full` does not matter.
const LONG_JOB: Duration = Duration::from_secs(10);
const FEW_BYTES: u64 = 1 << 20;

fn folders(process: &Process) -> Vec<&Path> {
    let files = [&process.output, &process.error].into_iter().map(Path::new);
    let mut folders: Vec<&Path> = files.filter(|file| !output::is_device(file)).filter_map(Path::parent).collect();
    folders.dedup();
    folders
}

/// Whether `is_full` is worth a process of its own. Root may call this, since it opens nothing. It cannot see a quota.
pub fn may_be_full(process: &Process, ran: Duration) -> bool {
    let is_suspect = |folder: &Path| match Space::at(folder) {
        Ok(space) => space.free_bytes < FEW_BYTES,
        Err(error) => error.kind() == ErrorKind::PermissionDenied,
    };
    folders(process).into_iter().any(|folder| ran >= LONG_JOB || is_suspect(folder))
}

/// As the owner: whether a write beside the job's output fails for lack of room.
pub fn is_full(process: &Process) -> bool {
    let write = |folder: &Path| {
        let mut file = tempfile::tempfile_in(folder)?;
        // A file system that has refused one write often has a few blocks left.
        file.write_all(&[1; 16 << 10])?;
        // NFS reports a quota only now.
        file.sync_data()
    };
    let mut errors = folders(process).into_iter().filter_map(|folder| write(folder).err());
    errors.any(|error| matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}

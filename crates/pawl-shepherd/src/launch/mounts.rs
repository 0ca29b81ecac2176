//! Whether a path that a job names may be missing only because this node lacks a file system.

use crate::record::Spec;
use nix::sys::statfs::{AUTOFS_SUPER_MAGIC, statfs};
use pawl_model::job::Symptom;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// As the owner. None if the path exists, or if no other node would have it either.
pub fn symptom_of_missing(spec: &Spec, path: &Path) -> Option<Symptom> {
    let submit_folder = Path::new(&*spec.launch.submit_folder);
    // That folder existed where the job was submitted, so it is no typing mistake.
    if path.starts_with(submit_folder) && !submit_folder.is_dir() {
        return Some(Symptom::Files);
    }
    may_be_unmounted(path, nix::unistd::geteuid().as_raw()).then_some(Symptom::MissingPath)
}

/// Whether the folder above a missing home looks as it does while its file system is away: it is empty, or the
/// automounter's.
pub fn are_all_homes_missing(home: &Path) -> bool {
    let Some(above) = home.ancestors().skip(1).find(|ancestor| ancestor.is_dir()) else { return false };
    statfs(above).is_ok_and(|found| found.filesystem_type() == AUTOFS_SUPER_MAGIC)
        || above.read_dir().is_ok_and(|mut entries| entries.next().is_none())
}

/// Sites do not mount file systems inside a user's own folders, though a link there can lead to one.
fn may_be_unmounted(path: &Path, owner: u32) -> bool {
    let Some(nearest) = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()) else { return false };
    match nearest.metadata() {
        Ok(found) => nearest != path && (found.uid() != owner || owner == 0),
        Err(error) => error.kind() == ErrorKind::NotFound,
    }
}

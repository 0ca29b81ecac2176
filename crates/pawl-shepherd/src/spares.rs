//! What one job leaves to the next, when that follows at once.
//!
//! Making and removing a folder and a set of cgroups costs a third as much as a login shell. So those that a job has
//! left as good as new are renamed for the next. A shepherd serves one user, so nothing passes between accounts.

use crate::cgroup::SpareCgroup;
use crate::launch::job_folder as scratch;
use crate::record::Spec;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long they wait for a job.
pub const KEPT_FOR: Duration = Duration::from_millis(50);

/// Only a run of jobs shorter than this leaves spares, so any other job ends with nothing left of it.
pub const BRIEF: Duration = Duration::from_secs(1);

/// Each is removed when it is dropped.
#[derive(Default)]
pub struct Spares {
    pub cgroup: Option<SpareCgroup>,
    pub folder: Option<SpareFolder>,
    /// How long the job took that has just ended.
    pub last_took: Option<Duration>,
}

/// A folder that holds only the furniture of a job that has ended.
pub struct SpareFolder {
    path: PathBuf,
    /// None once another job has it.
    held: Option<File>,
}

impl Drop for SpareFolder {
    fn drop(&mut self) {
        self.held.iter().for_each(|folder| drop(scratch::remove_bare(folder, &self.path)));
    }
}

impl SpareFolder {
    pub fn take_over(mut self, spec: &Spec, uid: u32) -> Option<File> {
        let is_usual = spec.launch.resumes.is_none() && spec.launch.local_scratch.is_none();
        let folder = self.held.as_ref().filter(|folder| is_usual && scratch::is_private(folder, uid))?;
        rename(folder, &self.path, &spec.scratch).ok().and_then(|()| self.held.take())
    }
}

/// Takes a job's folder from its path, unless the job has left something in it.
pub fn vacate(spec: &Spec, folder: File, wants_spare: bool) -> io::Result<Option<SpareFolder>> {
    scratch::drop_id(spec, &folder);
    let path = spec.scratch.with_file_name(format!("pbs.spare.{}", std::process::id()));
    if wants_spare && scratch::is_bare(&folder).unwrap_or(false) && rename(&folder, &spec.scratch, &path).is_ok() {
        return Ok(Some(SpareFolder { path, held: Some(folder) }));
    }
    scratch::remove_bare(&folder, &spec.scratch).map(|()| None)
}

/// Moves only the folder that is held, and replaces nothing.
fn rename(held: &File, from: &Path, to: &Path) -> io::Result<()> {
    let [held, named] = [held.metadata()?, from.symlink_metadata()?].map(|found| (found.dev(), found.ino()));
    if held != named {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE)?)
}

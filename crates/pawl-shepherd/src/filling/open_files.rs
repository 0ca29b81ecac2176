//! Which files the processes of a job's owner have open, whether they are the job's, and how much the job has written.

use crate::record::Spec;
use crate::shared_memory::look_at;
use procfs::process::Process;
use rustix::fs::{AtFlags, CWD, Statx};
use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId {
    device: (u32, u32),
    inode: u64,
}

impl FileId {
    pub fn of(found: &Statx) -> Self {
        Self { device: (found.stx_dev_major, found.stx_dev_minor), inode: found.stx_ino }
    }
}

#[derive(Default)]
pub struct OpenFiles {
    /// Open for writing.
    pub of_job: HashSet<FileId>,
    pub of_others: HashSet<FileId>,
    /// Those among either that have no name any more.
    pub nameless: HashMap<FileId, Statx>,
    /// In bytes. It includes all that the shepherd and its earlier jobs have.
    pub written_by_job: u64,
}

/// The bytes that a process and the children that it has waited for have written, to anything.
pub fn written_by(pid: i32) -> Option<u64> {
    let io = Process::new(pid).ok()?.io().ok()?;
    // The first lacks what goes through a mapping. The second lacks what goes to a tmpfs.
    Some(io.wchar.max(io.write_bytes))
}

impl OpenFiles {
    /// For the job's shepherd.
    pub fn find(spec: &Spec, owner: u32) -> Self {
        let mut parents = HashMap::new();
        let mut of_owner = HashSet::new();
        for process in procfs::process::all_processes().into_iter().flatten().flatten() {
            let Ok(status) = process.status() else { continue };
            parents.insert(status.pid, status.ppid);
            if status.ruid == owner {
                of_owner.insert(status.pid);
            }
        }
        let members = spec.cgroup().map(|cgroup| cgroup.members()).unwrap_or_default();
        let shepherd = std::process::id() as i32;
        let mut open = Self::default();
        for &pid in parents.keys() {
            // Numbers that are used again while the list is read can make a circle.
            let mut ancestors = std::iter::successors(Some(pid), |pid| parents.get(pid).copied()).take(parents.len());
            let is_of_job = members.contains(&pid) || ancestors.any(|ancestor| ancestor == shepherd);
            if of_owner.contains(&pid) {
                open.add(pid, is_of_job);
            }
            if is_of_job {
                open.written_by_job += written_by(pid).unwrap_or(0);
            }
        }
        open
    }

    fn add(&mut self, pid: i32, is_of_job: bool) {
        for entry in std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
            // The mode of the link says how the file was opened.
            if is_of_job && !entry.metadata().is_ok_and(|link| link.mode() & 0o200 != 0) {
                continue;
            }
            // A file server is not asked anything, as it may hang.
            let Some(found) = look_at(CWD, entry.path().as_os_str(), AtFlags::STATX_DONT_SYNC) else { continue };
            let files = if is_of_job { &mut self.of_job } else { &mut self.of_others };
            files.insert(FileId::of(&found));
            if found.stx_nlink == 0 {
                self.nameless.insert(FileId::of(&found), found);
            }
        }
    }
}

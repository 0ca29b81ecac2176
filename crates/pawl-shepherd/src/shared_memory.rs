//! Removing what a job has left in `/dev/shm` and in System V segments, where it would hold the node's memory for good.
//!
//! Jobs see the host's `/dev/shm`. One for each job would hide it from ssh logins and from daemons such as NVIDIA's MPS,
//! and would cost every start a mount namespace. So a job's files are told from others' at its end:
//!
//! - A file with data is the job's if it is the owner's, is no older than the job, and is charged to the job's cgroup.
//! - Empty files and folders, links and sockets show no charge. They go once nobody else could have made them or be
//!   using them: with the owner's last job on the node, unless the owner has other processes there.
//!
//! Root does this, since only root can see a charge. It goes from one open folder to the next, follows no link, stays in
//! the one file system, reads no data, and removes only what belongs to the owner.
//!
//! What must not be removed stays, as does what is in any other tmpfs unless `filling` removes it. `left_files` finds out
//! whose it is.

mod busy_period;
pub(crate) mod charge;
pub mod left_files;
pub mod segments;

pub use busy_period::begin as begin_busy_period;
pub(crate) use busy_period::{kept_results, other_jobs};

use crate::record::{LaunchTimes, OlderFiles, Spec};
use busy_period::{BusyPeriod, Note};
use charge::Charges;
use nix::unistd::Uid;
use pawl_model::job::Process;
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Statx, StatxFlags, StatxTimestamp};
use std::cell::OnceCell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub(crate) const TOP: &str = "/dev/shm";
/// Each level holds two descriptors.
pub(crate) const MOST_DEPTH: usize = 200;
/// A job does not wait for a longer list of older files than this.
const MOST_LISTED: usize = 10_000;
/// Files are stamped by a clock that may be so far behind.
pub(crate) const CLOCK_TICK: Duration = Duration::from_millis(10);

pub(crate) fn time(stamp: StatxTimestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(stamp.tv_sec.max(0) as u64, stamp.tv_nsec)
}

/// Before Linux 5.18, a tmpfs knows only when a file last changed.
pub(crate) fn knows_birth(found: &Statx) -> bool {
    found.stx_mask & StatxFlags::BTIME.bits() != 0
}

/// Without a time of birth, an entry that was not there at the job's start is taken to be born at its last change.
/// None for one that was there, or may have been.
pub(crate) fn birth(found: &Statx, older: Option<&OlderFiles>) -> Option<SystemTime> {
    if knows_birth(found) {
        return Some(time(found.stx_btime));
    }
    if older?.of_owner.contains(&found.stx_ino) { None } else { Some(time(found.stx_ctime)) }
}

/// For the start of a job. None if the kernel knows when files are born, or if there are too many.
pub(crate) fn list_older_files(spec: &Spec, owner: Uid) -> Option<OlderFiles> {
    if !spec.can_mount {
        return None;
    }
    let top = look_at(CWD, TOP.as_ref(), AtFlags::empty()).filter(|top| !knows_birth(top))?;
    list(rustix::fs::open(TOP, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?, &top, owner)
}

pub(crate) fn list(folder: OwnedFd, top: &Statx, owner: Uid) -> Option<OlderFiles> {
    let mut older = OlderFiles::default();
    let mut count = 0;
    let mut folders = vec![Dir::new(folder).ok()?];
    while let Some(folder) = folders.last_mut() {
        let Some(entry) = folder.next() else {
            folders.pop();
            continue;
        };
        let entry = entry.ok()?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." {
            continue;
        }
        count += 1;
        if count > MOST_LISTED {
            return None;
        }
        let folder = folder.fd().ok()?;
        let found = look_at(folder, name, AtFlags::SYMLINK_NOFOLLOW);
        let Some(found) = found.filter(|found| is_on_same_device(found, top)) else { continue };
        let is_owners = found.stx_uid == owner.as_raw();
        if is_owners {
            older.of_owner.insert(found.stx_ino);
        }
        if kind(&found) != FileType::Directory {
            continue;
        }
        // Other accounts' data sets cost this job nothing.
        let may_write = is_owners || found.stx_mode & 0o022 != 0;
        match open(folder, name, &found).filter(|_| may_write) {
            Some(inner) if folders.len() < MOST_DEPTH => folders.push(Dir::new(inner).ok()?),
            _ => {
                older.unlisted.insert(found.stx_ino);
            }
        }
    }
    Some(older)
}

pub(crate) fn kind(found: &Statx) -> FileType {
    FileType::from_raw_mode(found.stx_mode.into())
}

pub(crate) fn look_at(folder: impl AsFd, name: &OsStr, flags: AtFlags) -> Option<Statx> {
    rustix::fs::statx(folder, name, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME).ok()
}

/// Opens an entry, unless it is no longer the one that was found.
pub(crate) fn open(folder: impl AsFd, name: &OsStr, found: &Statx) -> Option<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let opened = rustix::fs::openat(folder, name, flags, Mode::empty()).ok()?;
    let now = look_at(&opened, "".as_ref(), AtFlags::EMPTY_PATH)?;
    (now.stx_ino == found.stx_ino && is_on_same_device(&now, found)).then_some(opened)
}

pub(crate) fn is_on_same_device(one: &Statx, other: &Statx) -> bool {
    one.stx_dev_major == other.stx_dev_major && one.stx_dev_minor == other.stx_dev_minor
}

#[derive(PartialEq)]
enum Maker {
    Job,
    Other,
    /// The job, or anything else that the owner has run at the same time.
    Unknown,
}

struct Search<'a> {
    spec: &'a Spec,
    owner: Uid,
    process: Option<&'a Process>,
    times: LaunchTimes,
    /// What a failed stage-out was to copy, and the results of the owner's jobs that have ended.
    results: HashSet<PathBuf>,
    /// The entries of unknown makers are removed too.
    is_owner_gone: bool,
    has_met_unknown: bool,
    charges: OnceCell<Option<Charges>>,
    has_shared_memory: OnceCell<bool>,
}

/// Keeps the owner's later jobs from removing this one's output, its errors and what it stages out to this node,
/// if those are in `/dev/shm`, and what it could not copy, wherever that is.
pub(crate) fn keep_results(spec: &Spec, process: Option<&Process>, uncopied: &[PathBuf]) {
    let outputs = process.into_iter().flat_map(Process::destinations).map(Path::new);
    let staged = spec.launch.stage_out.iter().map(|staging| Path::new(&staging.remote));
    let results = outputs.chain(staged).filter(|path| path.starts_with(TOP));
    for path in results.chain(uncopied.iter().map(PathBuf::as_path)) {
        if spec.can_mount {
            busy_period::note(spec, &Note::Result(path.into()));
        }
    }
}

/// No process of the job may be left, and its cgroup must still exist. Whatever is in `uncopied` stays. Returns the
/// System V segments for the owner to remove.
pub fn remove_leftovers(spec: &Spec, owner: Uid, process: Option<&Process>, uncopied: &[PathBuf]) -> Vec<i32> {
    let Some(times) = spec.times.filter(|_| spec.can_mount) else { return Vec::new() };
    keep_results(spec, process, uncopied);
    busy_period::leave(spec);
    let mut search = Search {
        spec,
        owner,
        process,
        times,
        results: uncopied.iter().cloned().collect(),
        is_owner_gone: false,
        has_met_unknown: false,
        charges: OnceCell::new(),
        has_shared_memory: OnceCell::new(),
    };
    search.clear_top();
    let mut segments = segments::abandoned(owner, times.owner_busy_since);
    if !search.has_met_unknown && segments.is_empty() {
        return Vec::new();
    }
    let Some(period) = BusyPeriod::ended_by(spec) else { return Vec::new() };
    if search.has_met_unknown && !period.is_incomplete && !has_process(owner) {
        search.is_owner_gone = true;
        search.results.extend(period.results);
        search.clear_top();
    }
    segments.retain(|id| !period.older_segments.contains(id));
    segments
}

/// Pawl's own commands do not count: a `pawl run` or a `qsub -I` waits for this very job, and puts nothing there.
fn has_process(owner: Uid) -> bool {
    let is_pawl = |program: PathBuf| program.file_name().is_some_and(|name| name == "pawl" || name == "pawl-qsub");
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    all.filter(|process| {
        process.status().is_ok_and(|status| status.ruid == owner.as_raw() && !status.state.starts_with('Z'))
    })
    .any(|process| !process.exe().is_ok_and(is_pawl))
}

impl Search<'_> {
    fn clear_top(&mut self) {
        let Some(top) = look_at(CWD, TOP.as_ref(), AtFlags::empty()) else { return };
        // This is all that most jobs cost. A folder with two links has no folder in it.
        if top.stx_nlink == 2 && !self.has_changed(&top) {
            return;
        }
        if Path::new(TOP).ancestors().any(|path| self.results.contains(path)) {
            return;
        }
        if let Ok(folder) = rustix::fs::open(TOP, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) {
            self.clear(&folder, &top, TOP.as_ref(), 0);
        }
    }

    fn clear(&mut self, folder: &OwnedFd, own: &Statx, path: &Path, depth: usize) {
        let has_new_entries = self.has_changed(own);
        for entry in Dir::read_from(folder).into_iter().flatten().map_while(Result::ok) {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." || !(has_new_entries || entry.file_type() == FileType::Directory) {
                continue;
            }
            let Some(found) = look_at(folder, name, AtFlags::SYMLINK_NOFOLLOW) else { continue };
            let path = path.join(name);
            if !is_on_same_device(&found, own) || self.is_kept(&path) {
                continue;
            }
            let is_folder = kind(&found) == FileType::Directory;
            if !is_folder && self.may_be_output(name) {
                busy_period::note(self.spec, &Note::Result(path.into()));
                continue;
            }
            // Removing what is in a folder changes it, so it is judged first.
            let maker = self.maker(folder, name, &found);
            if is_folder
                && depth < MOST_DEPTH
                && self.may_hold_leftovers(&found)
                && let Some(inner) = open(folder, name, &found)
            {
                self.clear(&inner, &found, &path, depth + 1);
            }
            self.has_met_unknown |= maker == Maker::Unknown;
            if maker == Maker::Job || (maker == Maker::Unknown && self.is_owner_gone) {
                // A folder that still holds something stays.
                let _ =
                    rustix::fs::unlinkat(folder, name, if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() });
            }
        }
    }

    fn has_changed(&self, folder: &Statx) -> bool {
        time(folder.stx_ctime) + CLOCK_TICK >= self.times.owner_busy_since
    }

    /// A large data set that lies in `/dev/shm` is not searched after every job.
    fn may_hold_leftovers(&self, folder: &Statx) -> bool {
        let can_enter = folder.stx_uid == self.owner.as_raw() || folder.stx_mode & 0o011 != 0;
        let has_shared_memory =
            || self.spec.cgroup().and_then(|cgroup| cgroup.memory()).is_some_and(|used| used.shared + used.swapped > 0);
        let is_unlisted = self.spec.older_files.as_ref().is_some_and(|older| older.unlisted.contains(&folder.stx_ino));
        can_enter
            && !is_unlisted
            && (self.has_changed(folder) || *self.has_shared_memory.get_or_init(has_shared_memory))
    }

    /// The path of the job's output or errors may lead here through a link, so only the name is compared.
    fn may_be_output(&self, name: &OsStr) -> bool {
        self.process.into_iter().flat_map(Process::destinations).any(|file| Path::new(file).file_name() == Some(name))
    }

    /// Jobs' results, Pawl's home, and the folders of jobs.
    fn is_kept(&self, path: &Path) -> bool {
        let is_job_folder = path.parent() == self.spec.scratch.parent()
            && path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"pbs."));
        self.results.contains(path) || is_job_folder || path == self.spec.home
    }

    fn maker(&self, folder: &OwnedFd, name: &OsStr, found: &Statx) -> Maker {
        if found.stx_uid != self.owner.as_raw() {
            return Maker::Other;
        }
        let Some(born) = birth(found, self.spec.older_files.as_ref()) else { return Maker::Other };
        let has_data = kind(found) == FileType::RegularFile && found.stx_blocks > 0;
        if !has_data {
            return if born >= self.times.owner_busy_since { Maker::Unknown } else { Maker::Other };
        }
        if born + CLOCK_TICK < self.times.launched {
            return Maker::Other;
        }
        match self.is_charged_to_job(folder, name, found) {
            Some(true) => Maker::Job,
            None if born >= self.times.launched => Maker::Unknown,
            Some(false) | None => Maker::Other,
        }
    }

    /// None if the kernel does not say.
    fn is_charged_to_job(&self, folder: &OwnedFd, name: &OsStr, found: &Statx) -> Option<bool> {
        let own = self.spec.cgroup()?.memory_folder()?.metadata().ok()?.ino();
        let charges = self.charges.get_or_init(Charges::open).as_ref()?;
        Some(charges.cgroup_of(open(folder, name, found)?, 0)? == own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_times_of_birth_a_file_that_was_there_before_the_job_is_never_new() {
        let top = tempfile::tempdir().unwrap();
        let path = |name: &str| top.path().join(name);
        let as_on_old_kernel = |name: &str| {
            let mut found = look_at(CWD, path(name).as_os_str(), AtFlags::empty()).unwrap();
            found.stx_mask &= !StatxFlags::BTIME.bits();
            found
        };
        let list_for =
            |owner| list(std::fs::File::open(top.path()).unwrap().into(), &as_on_old_kernel(""), owner).unwrap();
        rustix::fs::mkdir(path("staged"), Mode::RWXU).unwrap();
        for name in ["rewritten", "staged/moved"] {
            std::fs::write(path(name), "from a login").unwrap();
        }
        let older = list_for(Uid::effective());

        std::fs::write(path("rewritten"), "from the job").unwrap();
        std::fs::rename(path("staged/moved"), path("moved")).unwrap();
        std::fs::write(path("staged/made"), "from the job").unwrap();
        let is_new = |name| birth(&as_on_old_kernel(name), Some(&older)).is_some();
        assert_eq!(["rewritten", "moved", "staged", "staged/made"].map(is_new), [false, false, false, true]);
        assert_eq!(birth(&as_on_old_kernel("staged/made"), None), None);

        let of_other = list_for(Uid::from_raw(Uid::effective().as_raw() + 1));
        assert!(of_other.of_owner.is_empty() && of_other.unlisted.contains(&as_on_old_kernel("staged").stx_ino));
    }
}

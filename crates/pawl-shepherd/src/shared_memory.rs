//! Removing what a job has left in `/dev/shm`, where it would hold the node's memory for good.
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

mod charge;

use crate::record::{LaunchTimes, RunRecord, Spec};
use charge::Charges;
use nix::unistd::Uid;
use pawl_model::job::Process;
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Statx, StatxFlags, StatxTimestamp};
use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const TOP: &str = "/dev/shm";
/// Each level holds two descriptors.
const MOST_DEPTH: usize = 200;
/// Files are stamped by a clock that may be so far behind.
const CLOCK_TICK: Duration = Duration::from_millis(10);

fn time(stamp: StatxTimestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(stamp.tv_sec.max(0) as u64, stamp.tv_nsec)
}

/// Before Linux 5.18, a tmpfs knows only when a file last changed.
fn birth(found: &Statx) -> SystemTime {
    time(if found.stx_mask & StatxFlags::BTIME.bits() != 0 { found.stx_btime } else { found.stx_ctime })
}

fn kind(found: &Statx) -> FileType {
    FileType::from_raw_mode(found.stx_mode.into())
}

fn look_at(folder: impl AsFd, name: &OsStr, flags: AtFlags) -> Option<Statx> {
    rustix::fs::statx(folder, name, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME).ok()
}

/// Opens an entry, unless it is no longer the one that was found.
fn open(folder: impl AsFd, name: &OsStr, found: &Statx) -> Option<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let opened = rustix::fs::openat(folder, name, flags, Mode::empty()).ok()?;
    let now = look_at(&opened, "".as_ref(), AtFlags::EMPTY_PATH)?;
    (now.stx_ino == found.stx_ino && is_on_same_device(&now, found)).then_some(opened)
}

fn is_on_same_device(one: &Statx, other: &Statx) -> bool {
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
    /// The entries of unknown makers are removed too.
    is_owner_gone: bool,
    has_met_unknown: bool,
    charges: OnceCell<Option<Charges>>,
    has_shared_memory: OnceCell<bool>,
}

/// No process of the job may be left, and its cgroup must still exist.
pub fn remove_leftovers(spec: &Spec, owner: Uid, process: Option<&Process>) {
    let Some(times) = spec.times.filter(|_| spec.can_mount) else { return };
    let Some(top) = look_at(CWD, TOP.as_ref(), AtFlags::empty()) else { return };
    // This is all that most jobs cost. A folder with two links has no folder in it.
    if top.stx_nlink == 2 && time(top.stx_ctime) + CLOCK_TICK < times.owner_busy_since {
        return;
    }
    let Ok(folder) = rustix::fs::open(TOP, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) else { return };
    let mut search = Search {
        spec,
        owner,
        process,
        times,
        is_owner_gone: false,
        has_met_unknown: false,
        charges: OnceCell::new(),
        has_shared_memory: OnceCell::new(),
    };
    search.clear(&folder, &top, TOP.as_ref(), 0);
    if search.has_met_unknown && !has_other_job(spec) && !has_process(owner) {
        search.is_owner_gone = true;
        search.clear(&folder, &top, TOP.as_ref(), 0);
    }
}

/// A job can be without a process: before its start, and on a sister between its tasks.
fn has_other_job(spec: &Spec) -> bool {
    let entries = spec.record.parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| *path != spec.record && path.extension() == spec.record.extension())
        .filter_map(|path| RunRecord::read(&path).ok())
        .any(|record| record.end.is_none() && record.spec.is_some_and(|other| other.launch.user == spec.launch.user))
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
        can_enter && (self.has_changed(folder) || *self.has_shared_memory.get_or_init(has_shared_memory))
    }

    /// The job's output and errors, Pawl's home, and the folders of jobs.
    fn is_kept(&self, path: &Path) -> bool {
        let is_output = |process: &Process| process.destinations().iter().any(|file| path == Path::new(file));
        let is_job_folder = path.parent() == self.spec.scratch.parent()
            && path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"pbs."));
        self.process.is_some_and(is_output) || is_job_folder || path == self.spec.home
    }

    fn maker(&self, folder: &OwnedFd, name: &OsStr, found: &Statx) -> Maker {
        if found.stx_uid != self.owner.as_raw() {
            return Maker::Other;
        }
        let has_data = kind(found) == FileType::RegularFile && found.stx_blocks > 0;
        if !has_data {
            return if birth(found) >= self.times.owner_busy_since { Maker::Unknown } else { Maker::Other };
        }
        if birth(found) + CLOCK_TICK < self.times.launched {
            return Maker::Other;
        }
        match self.is_charged_to_job(folder, name, found) {
            Some(true) => Maker::Job,
            None if birth(found) >= self.times.launched => Maker::Unknown,
            Some(false) | None => Maker::Other,
        }
    }

    /// None if the kernel does not say.
    fn is_charged_to_job(&self, folder: &OwnedFd, name: &OsStr, found: &Statx) -> Option<bool> {
        let own = self.spec.cgroup()?.memory_folder()?.metadata().ok()?.ino();
        let charges = self.charges.get_or_init(Charges::open).as_ref()?;
        Some(charges.cgroup_of(open(folder, name, found)?)? == own)
    }
}

//! Finding what a job's owner has in the temporary folders, and which of it the job has made.

use super::open_files::{FileId, OpenFiles};
use super::verdict::Shares;
use crate::disk_use::{JOB_FOLDER, is_in_use};
use crate::record::{LaunchTimes, OlderFiles};
use crate::shared_memory::charge::Charges;
use crate::shared_memory::{CLOCK_TICK, MOST_DEPTH, birth, is_on_same_device, kind, knows_birth, look_at, open, time};
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Statx};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Beyond so many, only large files are listed for removal. All are counted.
const MOST_LISTED: usize = 1_000_000;
/// Of a smaller file, the charge is not worth a look.
const LARGE: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Bytes,
    Inodes,
}

impl Measure {
    pub fn of(self, bytes: u64) -> u64 {
        match self {
            Self::Bytes => bytes,
            Self::Inodes => 1,
        }
    }
}

/// A temporary folder.
#[derive(Clone)]
pub struct Top {
    /// It has no link in it.
    pub path: PathBuf,
    pub found: Statx,
    pub is_in_memory: bool,
    /// What it held when the job began, where the kernel does not say when a file was made.
    pub older: Option<OlderFiles>,
}

impl Top {
    pub fn open(&self) -> Option<OwnedFd> {
        let folder = rustix::fs::open(&self.path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let now = look_at(&folder, "".as_ref(), AtFlags::EMPTY_PATH)?;
        (FileId::of(&now) == FileId::of(&self.found)).then_some(folder)
    }
}

/// For files in memory. A cgroup is known by its inode.
pub struct Cgroups {
    pub charges: Charges,
    pub of_job: u64,
    /// Those to which the kernel charges the pages of jobs that have ended.
    pub of_ended_jobs: Vec<u64>,
}

/// All that tells a job's files from others.
pub struct Evidence {
    pub owner: u32,
    pub times: LaunchTimes,
    /// The name of the job's folder, for as long as that is yet to be removed.
    pub own_folder: Option<PathBuf>,
    /// What must stay, with all that is in it.
    pub kept: HashSet<PathBuf>,
    pub open: OpenFiles,
    pub cgroups: Option<Cgroups>,
}

/// A file or a folder that may be removed.
pub struct NewFile {
    /// Its place in the list of temporary folders.
    pub top: usize,
    /// From there.
    pub path: PathBuf,
    pub id: FileId,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Survey {
    pub shares: Shares,
    /// A folder comes after what is in it.
    pub files: Vec<NewFile>,
    /// The place in the list of the temporary folder that has most of the job's files.
    pub main_top: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Open,
    OwnFolder,
    /// Nothing here is removed.
    Kept,
}

#[derive(Clone, Copy)]
enum Maker {
    Job,
    Unknown,
    /// Another job that runs, or a login.
    Rival,
    EndedJob,
}

struct Search<'a> {
    evidence: &'a Evidence,
    tops: &'a [Top],
    top: usize,
    measure: Measure,
    /// The files that have several names.
    seen: HashSet<FileId>,
    survey: Survey,
}

pub fn take(evidence: &Evidence, tops: &[Top], measure: Measure) -> Survey {
    let mut search = Search { evidence, tops, top: 0, measure, seen: HashSet::new(), survey: Survey::default() };
    let mut most = 0;
    for (at, top) in tops.iter().enumerate() {
        let Some(folder) = top.open() else { continue };
        search.top = at;
        let before = search.of_job();
        let is_kept = top.path.ancestors().any(|path| evidence.kept.contains(path));
        search.walk(&folder, Path::new(""), if is_kept { Place::Kept } else { Place::Open }, 0);
        if search.of_job() - before > most {
            most = search.of_job() - before;
            search.survey.main_top = at;
        }
    }
    for (id, found) in &evidence.open.nameless {
        if found.stx_uid == evidence.owner && tops.iter().any(|top| is_on_same_device(&top.found, found)) {
            search.count_nameless(found, evidence.open.of_job.contains(id));
        }
    }
    search.survey
}

fn bytes(found: &Statx) -> u64 {
    if kind(found) == FileType::Directory { 0 } else { found.stx_blocks.saturating_mul(512) }
}

impl Search<'_> {
    fn of_job(&self) -> u64 {
        self.survey.shares.proven + self.survey.shares.doubtful
    }

    fn note_rival(&mut self, amount: u64) {
        self.survey.shares.largest_rival = self.survey.shares.largest_rival.max(amount);
    }

    /// Such a file goes with the last process that has it open, however old it is.
    fn count_nameless(&mut self, found: &Statx, is_of_job: bool) {
        let amount = self.measure.of(bytes(found));
        self.survey.shares.of_owner += amount;
        if time(found.stx_mtime) + CLOCK_TICK < self.evidence.times.launched {
            return;
        }
        self.survey.shares.recent += amount;
        if is_of_job {
            self.survey.shares.proven += amount;
        } else {
            self.note_rival(amount);
        }
    }

    fn walk(&mut self, folder: &OwnedFd, path: &Path, place: Place, depth: usize) {
        let tops = self.tops;
        let top = &tops[self.top];
        // Another file system that is mounted here is not asked anything, as it may hang.
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT | AtFlags::STATX_DONT_SYNC;
        for entry in Dir::read_from(folder).into_iter().flatten().map_while(Result::ok) {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            let Some(found) = look_at(folder, name, flags) else { continue };
            // One temporary folder may lie in another.
            let is_top = tops.iter().any(|other| FileId::of(&other.found) == FileId::of(&found));
            if is_top || !is_on_same_device(&found, &top.found) {
                continue;
            }
            let path = path.join(name);
            let is_folder = kind(&found) == FileType::Directory;
            let is_job_folder = is_folder && name.as_bytes().starts_with(JOB_FOLDER.as_bytes());
            let place = match place {
                _ if is_job_folder && self.evidence.own_folder.as_deref() == Some(Path::new(name)) => Place::OwnFolder,
                Place::Open if is_job_folder || self.evidence.kept.contains(&top.path.join(&path)) => Place::Kept,
                place => place,
            };
            if is_folder
                && depth < MOST_DEPTH
                && self.may_hold_new_files(&found)
                && let Some(inner) = open(folder, name, &found)
            {
                let before = self.survey.shares.recent;
                self.walk(&inner, &path, place, depth + 1);
                if is_job_folder && place == Place::Kept && is_in_use(&inner) {
                    self.note_rival(self.survey.shares.recent - before);
                }
            }
            if found.stx_uid == self.evidence.owner {
                self.count(folder, path, &found, place);
            }
        }
    }

    /// Other users' trees cost this job nothing.
    fn may_hold_new_files(&self, folder: &Statx) -> bool {
        let may_write = folder.stx_uid == self.evidence.owner || folder.stx_mode & 0o022 != 0;
        let may_pass = folder.stx_uid == 0 && folder.stx_mode & 0o011 != 0;
        let older = self.tops[self.top].older.as_ref();
        (may_write || may_pass) && !older.is_some_and(|older| older.unlisted.contains(&folder.stx_ino))
    }

    fn is_born_since(&self, found: &Statx, moment: SystemTime) -> bool {
        let Some(born) = birth(found, self.tops[self.top].older.as_ref()) else { return false };
        // An old file that has been moved here was not on the list.
        let born = if knows_birth(found) { born } else { born.min(time(found.stx_mtime)) };
        // A birth in the future was before the clock was set back.
        born + CLOCK_TICK >= moment && born <= SystemTime::now()
    }

    /// For an entry of the owner's.
    fn count(&mut self, folder: &OwnedFd, path: PathBuf, found: &Statx, place: Place) {
        let id = FileId::of(found);
        let has_other_name = kind(found) != FileType::Directory && found.stx_nlink > 1;
        if has_other_name && !self.seen.insert(id) {
            return;
        }
        let amount = self.measure.of(bytes(found));
        self.survey.shares.of_owner += amount;
        let LaunchTimes { launched, owner_busy_since } = self.evidence.times;
        if !self.is_born_since(found, owner_busy_since) || time(found.stx_ctime) + CLOCK_TICK < launched {
            return;
        }
        self.survey.shares.recent += amount;
        match place {
            Place::Open => {}
            Place::OwnFolder => {
                self.survey.shares.proven += amount;
                return;
            }
            Place::Kept => return,
        }
        // Removing one of several names frees nothing.
        let may_go = !has_other_name && self.is_born_since(found, launched);
        match self.maker(folder, path.file_name().unwrap_or_default(), found) {
            Maker::Job if may_go => self.survey.shares.proven += amount,
            Maker::Unknown if may_go => self.survey.shares.doubtful += amount,
            Maker::Rival => return self.note_rival(amount),
            _ => return,
        }
        if amount > 0 && (self.survey.files.len() < MOST_LISTED || amount >= LARGE) {
            self.survey.files.push(NewFile { top: self.top, path, id, bytes: bytes(found) });
        }
    }

    fn maker(&self, folder: &OwnedFd, name: &OsStr, found: &Statx) -> Maker {
        let Evidence { open: open_files, cgroups, .. } = self.evidence;
        if open_files.of_job.contains(&FileId::of(found)) {
            return Maker::Job;
        }
        if open_files.of_others.contains(&FileId::of(found)) {
            return Maker::Rival;
        }
        let shows_charge =
            self.tops[self.top].is_in_memory && kind(found) == FileType::RegularFile && bytes(found) >= LARGE;
        let Some(cgroups) = cgroups.as_ref().filter(|_| shows_charge) else { return Maker::Unknown };
        match open(folder, name, found).and_then(|file| cgroups.charges.cgroup_of(file, 0)) {
            None => Maker::Unknown,
            Some(cgroup) if cgroup == cgroups.of_job => Maker::Job,
            Some(cgroup) if cgroups.of_ended_jobs.contains(&cgroup) => Maker::EndedJob,
            Some(_) => Maker::Rival,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shared_memory::list;
    use nix::unistd::Uid;
    use rustix::fs::CWD;

    #[test]
    fn only_the_owners_new_files_that_nothing_else_needs_may_go() {
        let folder = tempfile::tempdir().unwrap();
        let elsewhere = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let found = |name: &str| look_at(CWD, path(name).as_os_str(), AtFlags::empty()).unwrap();
        std::fs::write(path("older"), "data").unwrap();
        let older = list(std::fs::File::open(folder.path()).unwrap().into(), &found(""), Uid::effective());
        let launched = SystemTime::now() + 2 * CLOCK_TICK;
        while time(found("older").stx_mtime) < launched {
            std::fs::write(path("older"), "more data").unwrap();
        }
        for name in ["new", "pbs.7.head.ab", "pbs.8.head.ab", "uncopied"] {
            std::fs::create_dir(path(name)).unwrap();
            std::fs::write(path(name).join("file"), "data").unwrap();
        }
        std::fs::write(path("held"), "data").unwrap();
        std::fs::write(path("linked"), "data").unwrap();
        std::fs::hard_link(path("linked"), elsewhere.path().join("linked")).unwrap();
        std::os::unix::fs::symlink(elsewhere.path(), path("link")).unwrap();

        let tops = [Top { path: folder.path().into(), found: found(""), is_in_memory: false, older }];
        let mut evidence = Evidence {
            owner: Uid::effective().as_raw(),
            times: LaunchTimes { launched, owner_busy_since: launched },
            own_folder: Some("pbs.7.head.ab".into()),
            kept: [path("uncopied")].into(),
            open: OpenFiles { of_others: [FileId::of(&found("held"))].into(), ..OpenFiles::default() },
            cgroups: None,
        };
        let Survey { shares, files, .. } = take(&evidence, &tops, Measure::Inodes);
        let mut names = Vec::from_iter(files.iter().map(|file| file.path.to_str().unwrap()));
        names.sort_unstable();
        assert_eq!(names, ["link", "new", "new/file"]);
        assert_eq!([shares.of_owner, shares.recent, shares.proven, shares.doubtful], [12, 11, 2, 3]);

        evidence.owner += 1;
        assert!(take(&evidence, &tops, Measure::Inodes).files.is_empty());
    }
}

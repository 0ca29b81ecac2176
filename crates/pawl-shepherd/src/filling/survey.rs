//! Finding what a job's owner has in the temporary folders, and who is using it. A file is recent if it was made
//! since the owner last had no job on the node.

use super::open_files::{FileId, OpenFiles};
use super::verdict::Shares;
use crate::disk_use::{JOB_FOLDER, is_in_use};
use crate::record::{LaunchTimes, OlderFiles};
use crate::shared_memory::charge::Charges;
use crate::shared_memory::{CLOCK_TICK, MOST_DEPTH, birth, is_on_same_device, kind, knows_birth, look_at, open, time};
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, SeekFrom, Statx, StatxAttributes};
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// In bytes of memory. Beyond that, only large files are listed for removal, up to as much again. All are counted.
const MOST_LISTED: usize = 128 << 20;
/// The longest that the kernel takes. No folder with a longer one is entered.
const LONGEST_PATH: usize = 4096;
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

    /// Opens a folder in it, and follows no link on the way.
    pub fn open_below(&self, path: &Path) -> Option<OwnedFd> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        path.iter().try_fold(self.open()?, |folder, name| rustix::fs::openat(&folder, name, flags, Mode::empty()).ok())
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
    /// The name of the job's folder.
    pub own_folder: PathBuf,
    /// The job's folder has been cleared up, so what it still holds is there to stay.
    pub is_cleared_up: bool,
    /// What must stay, with all that is in it.
    pub kept: HashSet<PathBuf>,
    pub open: OpenFiles,
    /// The bytes that the job has written in all, if the kernel says.
    pub written: Option<u64>,
    pub cgroups: Option<Cgroups>,
}

/// One name of a file.
pub struct Link {
    /// Its place in the list of temporary folders.
    pub top: usize,
    /// From there.
    pub path: PathBuf,
}

/// A file or a folder that may be removed, or that goes with the job that has it.
pub struct RecentFile {
    /// All its names. One that is in use may have none.
    pub links: Vec<Link>,
    pub id: FileId,
    pub bytes: u64,
    pub born: SystemTime,
    pub written: SystemTime,
    pub holder: Holder,
    /// If its holder is unknown, the least that its maker has written.
    pub least_written: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Job,
    /// Another job that runs, or a login.
    Other,
    /// Nothing has it, and it is not of this job's making.
    Nobody,
    Unknown,
}

#[derive(Default)]
pub struct Survey {
    pub shares: Shares,
    pub files: Vec<RecentFile>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Open,
    /// That of a job that runs.
    JobFolder(Holder),
    /// Nothing here is removed.
    Kept,
}

/// A folder that is yet to be searched.
struct Pending {
    path: PathBuf,
    id: FileId,
    place: Place,
}

struct Search<'a> {
    evidence: &'a Evidence,
    tops: &'a [Top],
    top: usize,
    measure: Measure,
    lately: SystemTime,
    /// For each file that has several names, those found so far that could be removed.
    linked: HashMap<FileId, Vec<Link>>,
    /// A deep tree is searched in parts, since each level holds two descriptors.
    pending: Vec<Pending>,
    /// The memory that the lists take.
    listed: usize,
    survey: Survey,
}

/// `lately` is the moment from which `Shares::written_lately` counts.
pub fn take(evidence: &Evidence, tops: &[Top], measure: Measure, lately: SystemTime) -> Survey {
    let mut search = Search {
        evidence,
        tops,
        top: 0,
        measure,
        lately,
        linked: HashMap::new(),
        pending: Vec::new(),
        listed: 0,
        survey: Survey::default(),
    };
    for (at, top) in tops.iter().enumerate() {
        search.top = at;
        let is_kept = top.path.ancestors().any(|path| evidence.kept.contains(path));
        let place = if is_kept { Place::Kept } else { Place::Open };
        search.pending.push(Pending { path: PathBuf::new(), id: FileId::of(&top.found), place });
        while let Some(Pending { path, id, place }) = search.pending.pop() {
            if let Some(folder) = top.open_below(&path)
                && let Some(found) = look_at(&folder, "".as_ref(), AtFlags::EMPTY_PATH)
                && FileId::of(&found) == id
            {
                search.walk(&folder, &found, &path, place, 0);
            }
        }
    }
    for (id, found) in &evidence.open.nameless {
        if found.stx_uid == evidence.owner && tops.iter().any(|top| is_on_same_device(&top.found, found)) {
            search.count_nameless(found, if evidence.open.of_job.contains(id) { Holder::Job } else { Holder::Other });
        }
    }
    search.survey
}

fn bytes(found: &Statx) -> u64 {
    if kind(found) == FileType::Directory { 0 } else { found.stx_blocks.saturating_mul(512) }
}

/// A copy may have been given any time, so the file's birth and its last change bound it. A folder counts by its birth.
fn last_write(found: &Statx, born: SystemTime) -> SystemTime {
    if kind(found) == FileType::Directory { born } else { time(found.stx_mtime).min(time(found.stx_ctime)).max(born) }
}

/// Room that was allocated and never written counts as a hole.
fn least_written(folder: &OwnedFd, name: &OsStr, found: &Statx) -> u64 {
    if kind(found) != FileType::RegularFile {
        return 0;
    }
    let first_hole = || rustix::fs::seek(open(folder, name, found)?, SeekFrom::Hole(0)).ok();
    let data = if bytes(found) >= LARGE { first_hole() } else { None };
    data.unwrap_or(found.stx_size).min(bytes(found))
}

/// The agent ends such a name with a digest, to which the shepherd may add a part of the job's cookie.
fn is_name_of_job_folder(name: &OsStr) -> bool {
    let Some(rest) = name.to_str().and_then(|name| name.strip_prefix(JOB_FOLDER)) else { return false };
    let is_digest = |part: &str| part.len() == 12 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    rest.starts_with("spare.") || rest.rsplit('.').take(2).any(is_digest)
}

impl RecentFile {
    fn new(found: &Statx, born: SystemTime) -> Self {
        Self {
            links: Vec::new(),
            id: FileId::of(found),
            bytes: bytes(found),
            born,
            written: last_write(found, born),
            holder: Holder::Unknown,
            least_written: 0,
        }
    }
}

impl Search<'_> {
    /// Whether one more path may be kept in memory, which it is then taken to be.
    fn has_room_for(&mut self, path: &Path, is_large: bool) -> bool {
        let has_room = self.listed < if is_large { 2 * MOST_LISTED } else { MOST_LISTED };
        if has_room {
            self.listed += size_of::<RecentFile>() + size_of::<Link>() + path.as_os_str().len();
        }
        has_room
    }

    fn is_in_run(&self, moment: SystemTime) -> bool {
        moment + CLOCK_TICK >= self.evidence.times.launched
    }

    fn add_to_shares(&mut self, file: &RecentFile) {
        let amount = self.measure.of(file.bytes);
        if self.is_in_run(file.written) {
            self.survey.shares.written_in_run += amount;
        }
        if self.is_in_run(file.born) {
            self.survey.shares.made_in_run += amount;
        }
        if file.written >= self.lately {
            self.survey.shares.written_lately += amount;
        }
    }

    /// Such a file goes with the last process that has it open, however old it is. So it counts as made when it was last
    /// written.
    fn count_nameless(&mut self, found: &Statx, holder: Holder) {
        let file = RecentFile { holder, ..RecentFile::new(found, time(found.stx_mtime)) };
        let amount = self.measure.of(file.bytes);
        self.survey.shares.of_owner += amount;
        if amount > 0 && file.written + CLOCK_TICK >= self.evidence.times.owner_busy_since {
            self.add_to_shares(&file);
            self.survey.files.push(file);
        }
    }

    fn place_in_job_folder(&self, folder: &OwnedFd, name: &OsStr, found: &Statx) -> Place {
        if self.evidence.own_folder == Path::new(name) {
            return if self.evidence.is_cleared_up { Place::Kept } else { Place::JobFolder(Holder::Job) };
        }
        let is_running =
            found.stx_uid == self.evidence.owner && open(folder, name, found).is_some_and(|inner| is_in_use(&inner));
        if is_running { Place::JobFolder(Holder::Other) } else { Place::Kept }
    }

    fn walk(&mut self, folder: &OwnedFd, own: &Statx, path: &Path, place: Place, depth: usize) {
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
            // A folder that is bound here lies elsewhere, though it may be on the same disk.
            let is_mount = found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT);
            if is_top || is_mount || !is_on_same_device(&found, &top.found) {
                continue;
            }
            let path = path.join(name);
            let is_folder = kind(&found) == FileType::Directory;
            let is_job_folder = is_folder && is_name_of_job_folder(name);
            let place = match place {
                Place::Open | Place::Kept if is_job_folder => self.place_in_job_folder(folder, name, &found),
                Place::Open if self.evidence.kept.contains(&top.path.join(&path)) => Place::Kept,
                place => place,
            };
            if is_folder && path.as_os_str().len() <= LONGEST_PATH && self.may_hold_new_files(&found) {
                if depth == MOST_DEPTH {
                    if self.has_room_for(&path, true) {
                        self.pending.push(Pending { path: path.clone(), id: FileId::of(&found), place });
                    }
                } else if let Some(inner) = open(folder, name, &found) {
                    self.walk(&inner, &found, &path, place, depth + 1);
                }
            }
            if found.stx_uid == self.evidence.owner {
                // Where the owner cannot write, someone else has made the file and given it away.
                let is_given = place == Place::Open && !self.may_write(own);
                self.count(folder, path, &found, if is_given { Place::Kept } else { place });
            }
        }
    }

    fn may_write(&self, folder: &Statx) -> bool {
        folder.stx_uid == self.evidence.owner || folder.stx_mode & 0o022 != 0
    }

    /// Other users' trees cost this job nothing.
    fn may_hold_new_files(&self, folder: &Statx) -> bool {
        let may_pass = folder.stx_uid == 0 && folder.stx_mode & 0o011 != 0;
        let older = self.tops[self.top].older.as_ref();
        (self.may_write(folder) || may_pass) && !older.is_some_and(|older| older.unlisted.contains(&folder.stx_ino))
    }

    /// None unless the file is recent.
    fn recent_birth(&self, found: &Statx) -> Option<SystemTime> {
        let born = birth(found, self.tops[self.top].older.as_ref())?;
        // An old file that has been moved here was not on the list.
        let born = if knows_birth(found) { born } else { born.min(time(found.stx_mtime)) };
        // A birth in the future was before the clock was set back.
        (born + CLOCK_TICK >= self.evidence.times.owner_busy_since && born <= SystemTime::now()).then_some(born)
    }

    /// For an entry of the owner's.
    fn count(&mut self, folder: &OwnedFd, path: PathBuf, found: &Statx, place: Place) {
        let id = FileId::of(found);
        let amount = self.measure.of(bytes(found));
        let has_other_name = kind(found) != FileType::Directory && found.stx_nlink > 1;
        let is_first_name = !has_other_name || !self.linked.contains_key(&id);
        if has_other_name {
            self.linked.entry(id).or_default();
        }
        if is_first_name {
            self.survey.shares.of_owner += amount;
        }
        let Some(born) = self.recent_birth(found) else { return };
        let mut file = RecentFile::new(found, born);
        if is_first_name {
            self.add_to_shares(&file);
        }
        if place == Place::Kept || amount == 0 || !self.has_room_for(&path, amount >= LARGE) {
            return;
        }
        let name = path.file_name().unwrap_or_default().to_owned();
        file.links.push(Link { top: self.top, path });
        if let Place::JobFolder(holder) = place {
            if is_first_name {
                self.survey.files.push(RecentFile { holder, ..file });
            }
            return;
        }
        // Its room is free only once every name is gone.
        if let Some(known) = self.linked.get_mut(&id) {
            known.append(&mut file.links);
            if known.len() < found.stx_nlink as usize {
                return;
            }
            file.links = std::mem::take(known);
        }
        file.holder = match self.holder(folder, &name, found) {
            Holder::Unknown if !self.is_in_run(born) => Holder::Nobody,
            holder => holder,
        };
        if file.holder == Holder::Unknown {
            file.least_written = least_written(folder, &name, found);
        }
        self.survey.files.push(file);
    }

    fn holder(&self, folder: &OwnedFd, name: &OsStr, found: &Statx) -> Holder {
        let Evidence { open: open_files, cgroups, .. } = self.evidence;
        if open_files.of_job.contains(&FileId::of(found)) {
            return Holder::Job;
        }
        if open_files.of_others.contains(&FileId::of(found)) {
            return Holder::Other;
        }
        let shows_charge =
            self.tops[self.top].is_in_memory && kind(found) == FileType::RegularFile && bytes(found) >= LARGE;
        let Some(cgroups) = cgroups.as_ref().filter(|_| shows_charge) else { return Holder::Unknown };
        match open(folder, name, found).and_then(|file| cgroups.charges.cgroup_of(file, 0)) {
            None => Holder::Unknown,
            Some(cgroup) if cgroup == cgroups.of_job => Holder::Job,
            Some(cgroup) if cgroups.of_ended_jobs.contains(&cgroup) => Holder::Nobody,
            Some(_) => Holder::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shared_memory::list;
    use nix::unistd::Uid;
    use rustix::fs::CWD;

    const OWN_FOLDER: &str = "pbs.7.head.0123456789ab";

    fn top_at(path: &Path) -> Top {
        let found = look_at(CWD, path.as_os_str(), AtFlags::empty()).unwrap();
        Top { path: path.into(), found, is_in_memory: false, older: Some(OlderFiles::default()) }
    }

    fn evidence_since(launched: SystemTime) -> Evidence {
        Evidence {
            owner: Uid::effective().as_raw(),
            times: LaunchTimes { launched, owner_busy_since: launched },
            own_folder: OWN_FOLDER.into(),
            is_cleared_up: false,
            kept: HashSet::new(),
            open: OpenFiles::default(),
            written: None,
            cgroups: None,
        }
    }

    /// Of those that nothing has.
    fn names(files: &[RecentFile]) -> Vec<&str> {
        let unused = files.iter().filter(|file| matches!(file.holder, Holder::Unknown | Holder::Nobody));
        let links = unused.flat_map(|file| &file.links);
        let mut names = Vec::from_iter(links.map(|link| link.path.to_str().unwrap()));
        names.sort_unstable();
        names
    }

    #[test]
    fn a_file_of_the_owners_earlier_job_may_go_but_is_not_this_jobs() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("earlier"), "data").unwrap();
        let launched = SystemTime::now() + 2 * CLOCK_TICK;
        let times = LaunchTimes { launched, owner_busy_since: SystemTime::UNIX_EPOCH };
        let evidence = Evidence { times, ..evidence_since(launched) };
        let Survey { shares, files } =
            take(&evidence, &[top_at(folder.path())], Measure::Inodes, SystemTime::UNIX_EPOCH);
        assert_eq!(names(&files), ["earlier"]);
        assert!(files[0].holder == Holder::Nobody);
        assert_eq!([shares.made_in_run, shares.written_lately], [0, 1]);
    }

    #[test]
    fn a_file_is_found_at_the_end_of_a_deep_tree() {
        let folder = tempfile::tempdir().unwrap();
        let deep = "d/".repeat(MOST_DEPTH + 10);
        std::fs::create_dir_all(folder.path().join(&deep)).unwrap();
        let file = deep + "file";
        std::fs::write(folder.path().join(&file), vec![1; 1 << 20]).unwrap();
        let since = SystemTime::UNIX_EPOCH;
        let survey = take(&evidence_since(since), &[top_at(folder.path())], Measure::Bytes, since);
        assert_eq!(names(&survey.files), [file.as_str()]);
    }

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
        for name in ["pbs.7.head", OWN_FOLDER, "pbs.8.head.ba9876543210.0A1B2C3D", "uncopied"] {
            std::fs::create_dir(path(name)).unwrap();
            std::fs::write(path(name).join("file"), "data").unwrap();
        }
        std::fs::hard_link(path("pbs.7.head/file"), path("again")).unwrap();
        std::fs::write(path("held"), "data").unwrap();
        std::fs::write(path("linked"), "data").unwrap();
        std::fs::hard_link(path("linked"), elsewhere.path().join("linked")).unwrap();
        std::os::unix::fs::symlink(elsewhere.path(), path("link")).unwrap();

        let tops = [Top { older, ..top_at(folder.path()) }];
        let mut evidence = Evidence {
            kept: [path("uncopied")].into(),
            open: OpenFiles { of_others: [FileId::of(&found("held"))].into(), ..OpenFiles::default() },
            ..evidence_since(launched)
        };
        let Survey { shares, files } = take(&evidence, &tops, Measure::Inodes, launched);
        assert_eq!(names(&files), ["again", "link", "pbs.7.head", "pbs.7.head/file"]);
        assert_eq!([shares.of_owner, shares.made_in_run], [12, 11]);
        assert_eq!(files.iter().filter(|file| file.holder == Holder::Job).count(), 2);

        evidence.owner += 1;
        assert!(take(&evidence, &tops, Measure::Inodes, launched).files.is_empty());
    }
}

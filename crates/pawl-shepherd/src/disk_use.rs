//! Finding the users who have too much in the temporary folders on the disks that a node needs.
//!
//! Root counts, as `shared_memory` does: from one open folder to the next, following no link and reading no data. Nothing
//! is counted while a tenth of the disk is free.

use crate::self_check::is_nearly_full;
use crate::shared_memory::{MOST_DEPTH, is_on_same_device, kind, look_at, open};
use pawl_host::disk::Space;
use pawl_model::Name;
use pawl_model::node::Overuse;
use rustix::fs::{AtFlags, CWD, Dir, FileType, FlockOperation, Mode, OFlags, Statx};
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Where any job can write. By default they share a disk with the spool and the temporary folder.
pub(crate) const OPEN_FOLDERS: [&str; 2] = ["/var/tmp", "/tmp"];
/// A count stops after so many. Nobody is blamed for what has not been counted.
const MOST_ENTRIES: u64 = 1_000_000;

/// How the name of a job's folder begins.
pub const JOB_FOLDER: &str = "pbs.";

/// The lock lasts while the folder is open. It tells every agent on the machine that the folder's job is running.
pub(crate) fn mark_in_use(folder: &File) {
    let _ = rustix::fs::flock(folder, FlockOperation::NonBlockingLockShared);
}

pub(crate) fn is_in_use(folder: &OwnedFd) -> bool {
    let tried = rustix::fs::flock(folder, FlockOperation::NonBlockingLockExclusive);
    let _ = rustix::fs::flock(folder, FlockOperation::Unlock);
    tried == Err(rustix::io::Errno::WOULDBLOCK)
}

pub fn is_short(free: u64, total: u64) -> bool {
    free < total / 10
}

/// Whether the one who holds so much has more than all else together, known or not.
pub fn is_most(held: u64, used: u64) -> bool {
    held > used / 2
}

/// It blocks. The users for whom `name_of` has no name are left out.
pub fn overuse(spool: &Path, temporary: &Path, name_of: impl Fn(u32) -> Option<Name>) -> Vec<Overuse> {
    let mut found = Vec::new();
    for (disk, space) in needed_disks(spool, temporary) {
        let has_filled = is_nearly_full(space);
        if !is_short(space.free_bytes, space.total_bytes) && !is_short(space.free_inodes, space.total_inodes) {
            continue;
        }
        let folders = [temporary].into_iter().chain(OPEN_FOLDERS.map(Path::new));
        let tallies = count(&disk, folders, MOST_ENTRIES);
        let by_bytes = offender(&tallies, |tally| tally.bytes, space.free_bytes, space.total_bytes, has_filled);
        let by_files = offender(&tallies, |tally| tally.files, space.free_inodes, space.total_inodes, has_filled);
        // A full disk is put down only to what it lacks.
        let lacks_bytes = is_nearly_full(Space { free_inodes: u64::MAX, ..space });
        let by_bytes = by_bytes.filter(|_| !has_filled || lacks_bytes);
        let Some((uid, amount)) = by_bytes.or(by_files.filter(|_| !lacks_bytes)) else { continue };
        let (Some(user), Some(tally)) = (name_of(uid), tallies.get(&uid)) else { continue };
        let (bytes, files) = if by_bytes.is_some() { (amount, None) } else { (tally.bytes.left, Some(amount)) };
        found.push(Overuse { user, places: tally.folders.clone(), bytes, files, has_filled });
    }
    found
}

/// Without those on the network, which every node would search, and where the others' running jobs look like leftovers.
fn needed_disks(spool: &Path, temporary: &Path) -> Vec<(Statx, Space)> {
    let mut disks: Vec<(Statx, Space)> = Vec::new();
    for folder in [temporary, spool].into_iter().filter(|folder| !pawl_host::file_system::is_on_network(folder)) {
        if let Some(found) = look_at(CWD, folder.as_os_str(), AtFlags::empty())
            && let Ok(space) = Space::at(folder)
            && disks.iter().all(|(known, _)| !is_on_same_device(known, &found))
        {
            disks.push((found, space));
        }
    }
    disks
}

/// Outside the folders of running jobs, and in them.
#[derive(Clone, Copy, Default)]
struct Amount {
    left: u64,
    running: u64,
}

impl Amount {
    fn grow(&mut self, more: u64, is_running: bool) {
        let sum = if is_running { &mut self.running } else { &mut self.left };
        *sum = sum.saturating_add(more);
    }
}

/// What one user has.
#[derive(Default)]
struct Tally {
    bytes: Amount,
    files: Amount,
    folders: Vec<String>,
}

/// The user who has most of the bytes, or of the inodes, that are running short, and how many. It is never root. What
/// running jobs have will be free again, so it counts only against their own user, and only once the disk is full.
fn offender(
    tallies: &BTreeMap<u32, Tally>,
    part: impl Fn(&Tally) -> Amount,
    free: u64,
    total: u64,
    is_full: bool,
) -> Option<(u32, u64)> {
    let running = tallies.values().map(|tally| part(tally).running).fold(0, u64::saturating_add);
    tallies.iter().filter(|(uid, _)| **uid != 0).find_map(|(uid, tally)| {
        let counted = if is_full { part(tally).running } else { 0 };
        let held = part(tally).left.saturating_add(counted);
        let room = free.saturating_add(running - counted);
        (is_short(room, total) && is_most(held, total.saturating_sub(free))).then_some((*uid, held))
    })
}

struct Count<'a> {
    disk: &'a Statx,
    entries_left: u64,
    /// The inodes of the top folders, of which one may lie in another, and of the files that have several names.
    seen: HashSet<u64>,
    tallies: BTreeMap<u32, Tally>,
}

/// By uid, for those of the folders that are on the disk.
fn count<'a>(disk: &Statx, folders: impl Iterator<Item = &'a Path>, most_entries: u64) -> BTreeMap<u32, Tally> {
    let mut count = Count { disk, entries_left: most_entries, seen: HashSet::new(), tallies: BTreeMap::new() };
    let mut tops = Vec::new();
    for path in folders {
        if let Ok(top) = rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
            && let Some(found) = look_at(&top, "".as_ref(), AtFlags::EMPTY_PATH)
            && is_on_same_device(&found, disk)
            && count.seen.insert(found.stx_ino)
        {
            tops.push((path.to_string_lossy(), top));
        }
    }
    for (name, top) in &tops {
        count.walk(name, top, 0, false);
    }
    count.tallies
}

impl Count<'_> {
    fn walk(&mut self, top: &str, folder: &OwnedFd, depth: usize, is_running: bool) {
        // Another file system that is mounted here is not asked anything, as it may hang.
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT | AtFlags::STATX_DONT_SYNC;
        for entry in Dir::read_from(folder).into_iter().flatten().map_while(Result::ok) {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            if self.entries_left == 0 {
                return;
            }
            self.entries_left -= 1;
            let Some(found) = look_at(folder, name, flags) else { continue };
            if !is_on_same_device(&found, self.disk) || self.seen.contains(&found.stx_ino) {
                continue;
            }
            let tally = self.tallies.entry(found.stx_uid).or_default();
            tally.bytes.grow(found.stx_blocks.saturating_mul(512), is_running);
            tally.files.grow(1, is_running);
            if tally.folders.last().is_none_or(|last| last != top) {
                tally.folders.push(top.into());
            }
            if kind(&found) != FileType::Directory {
                if found.stx_nlink > 1 {
                    self.seen.insert(found.stx_ino);
                }
            } else if depth < MOST_DEPTH
                && let Some(inner) = open(folder, name, &found)
            {
                let is_of_job = depth == 0 && name.as_bytes().starts_with(JOB_FOLDER.as_bytes());
                self.walk(top, &inner, depth + 1, is_running || (is_of_job && is_in_use(&inner)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own_files(folders: &[&Path], most_entries: u64) -> (u64, u64) {
        let disk = look_at(CWD, folders[0].as_os_str(), AtFlags::empty()).unwrap();
        let files = count(&disk, folders.iter().copied(), most_entries).into_values().next().unwrap().files;
        (files.left, files.running)
    }

    #[test]
    fn each_file_counts_once_and_those_of_running_jobs_apart() {
        let top = tempfile::tempdir().unwrap();
        let elsewhere = tempfile::tempdir().unwrap();
        let path = |name: &str| top.path().join(name);
        for folder in ["pbs.7.head.ab", "pbs.8.head.ab", "inner"] {
            std::fs::create_dir(path(folder)).unwrap();
            std::fs::write(path(folder).join("file"), "data").unwrap();
        }
        std::fs::hard_link(path("inner/file"), path("again")).unwrap();
        std::fs::write(elsewhere.path().join("file"), "data").unwrap();
        std::os::unix::fs::symlink(elsewhere.path(), path("link")).unwrap();
        let held = File::open(path("pbs.7.head.ab")).unwrap();
        mark_in_use(&held);
        assert_eq!(own_files(&[top.path(), &path("inner"), top.path()], 100), (5, 1));
    }

    #[test]
    fn too_many_files_or_too_deep_a_tree_cut_the_count_short() {
        let top = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(top.path().join("d/".repeat(MOST_DEPTH + 2))).unwrap();
        assert_eq!(own_files(&[top.path()], 10), (10, 0));
        assert_eq!(own_files(&[top.path()], 1000), (MOST_DEPTH as u64 + 1, 0));
    }

    /// On a disk of 1000. Each user's uid is its place in the list of what is left and what running jobs have.
    fn offending(free: u64, users: &[(u64, u64)]) -> Option<u32> {
        let tallies =
            users.iter().map(|&(left, running)| Tally { bytes: Amount { left, running }, ..Tally::default() });
        offender(&(0..).zip(tallies).collect(), |tally| tally.bytes, free, 1000, free == 0).map(|(uid, _)| uid)
    }

    #[test]
    fn only_a_user_who_has_most_of_a_disk_that_runs_short_is_blamed() {
        assert_eq!(offending(99, &[(0, 0), (100, 0), (451, 0)]), Some(2));
        assert_eq!(offending(100, &[(0, 0), (900, 0)]), None);
        assert_eq!(offending(0, &[(0, 0), (500, 0), (100, 0)]), None);
        assert_eq!(offending(0, &[(900, 0), (100, 0)]), None);
    }

    #[test]
    fn a_running_job_counts_only_against_its_owner_and_on_a_full_disk() {
        assert_eq!(offending(50, &[(0, 0), (0, 950)]), None);
        assert_eq!(offending(0, &[(0, 0), (0, 950)]), Some(1));
        assert_eq!(offending(50, &[(0, 0), (600, 0), (0, 350)]), None);
        assert_eq!(offending(0, &[(0, 0), (600, 0), (0, 400)]), None);
    }
}

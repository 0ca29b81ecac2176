//! Finding the users who have too much in the temporary folders on the disks that a node needs.
//!
//! Root counts, as `shared_memory` does: from one open folder to the next, following no link and reading no data. Nothing
//! is counted while no user could have more than is free.

use crate::self_check::is_nearly_full;
use crate::shared_memory::{MOST_DEPTH, is_on_same_device, kind, look_at, open};
use pawl_host::disk::Space;
use pawl_model::Name;
use pawl_model::node::Overuse;
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Statx};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Where any job can write. By default they share a disk with the spool and the temporary folder.
const OPEN_FOLDERS: [&str; 2] = ["/var/tmp", "/tmp"];
/// A count stops after so many. A user who has most of them is taken to have more than is free.
const MOST_ENTRIES: u64 = 1_000_000;
/// Nobody is blamed for a full disk who has less than one part in so many of it.
pub const LEAST_SHARE: u64 = 20;
/// Of one disk, the largest first.
const MOST_USERS: usize = 32;

/// A job's folder is named by this and a digest.
pub fn folder_prefix(full_id: &str) -> String {
    format!("pbs.{}.", full_id.replace('[', "-").replace(']', ""))
}

/// It blocks. `running` has the prefixes of the running jobs' folders, which count only once the disk is full. The users
/// for whom `name_of` has no name are left out.
pub fn overuse(
    spool: &Path,
    temporary: &Path,
    running: &[String],
    name_of: impl Fn(u32) -> Option<Name>,
) -> Vec<Overuse> {
    let mut found = Vec::new();
    for (disk, space) in needed_disks(spool, temporary) {
        let is_full = is_nearly_full(space);
        if !is_full && !is_half_full(space) {
            continue;
        }
        let folders = [temporary].into_iter().chain(OPEN_FOLDERS.map(Path::new));
        let tallies = count(&disk, folders, if is_full { &[] } else { running }, MOST_ENTRIES);
        for (uid, tally) in offenders(tallies, space) {
            let Some(user) = name_of(uid) else { continue };
            let files = tally.is_short_of_inodes(space).then_some(tally.files);
            found.push(Overuse { user, places: tally.folders, bytes: tally.bytes, files, has_filled: is_full });
        }
    }
    found
}

/// Whether `overuse` could find that somebody has filled a disk. It reads no folder.
pub fn is_any_disk_full(spool: &Path, temporary: &Path) -> bool {
    [spool, temporary].into_iter().any(|folder| Space::at(folder).is_ok_and(is_nearly_full))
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

fn is_half_full(space: Space) -> bool {
    space.free_bytes < space.total_bytes / 2 || space.free_inodes < space.total_inodes / 2
}

/// What one user has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Tally {
    bytes: u64,
    files: u64,
    folders: Vec<String>,
    /// The user has more files than were counted, since they are too many or lie too deep.
    is_cut_short: bool,
}

impl Tally {
    fn is_short_of_inodes(&self, space: Space) -> bool {
        self.bytes <= space.free_bytes && (self.files > space.free_inodes || self.is_cut_short)
    }
}

/// Those who have more than is free or, on a full disk, the one who has filled it. Root is never among them.
fn offenders(tallies: BTreeMap<u32, Tally>, space: Space) -> Vec<(u32, Tally)> {
    let mut users = Vec::from_iter(tallies.into_iter().filter(|(uid, _)| *uid != 0));
    if !is_nearly_full(space) {
        users.retain(|(_, tally)| tally.bytes > space.free_bytes || tally.is_short_of_inodes(space));
        users.sort_by_key(|(_, tally)| Reverse(tally.bytes));
        users.truncate(MOST_USERS);
        return users;
    }
    let lacks_bytes = is_nearly_full(Space { free_inodes: u64::MAX, ..space });
    let total = if lacks_bytes { space.total_bytes } else { space.total_inodes };
    let amount = |tally: &Tally| if lacks_bytes { tally.bytes } else { tally.files };
    users.retain(|(_, tally)| amount(tally) >= total / LEAST_SHARE || tally.is_cut_short);
    Vec::from_iter(users.into_iter().max_by_key(|(_, tally)| amount(tally)))
}

struct Count<'a> {
    disk: &'a Statx,
    skipped: &'a [String],
    entries_left: u64,
    /// The inodes of the top folders, of which one may lie in another, and of the files that have several names.
    seen: HashSet<u64>,
    tallies: BTreeMap<u32, Tally>,
}

/// By uid, for those of the folders that are on the disk.
fn count<'a>(
    disk: &Statx,
    folders: impl Iterator<Item = &'a Path>,
    skipped: &[String],
    most_entries: u64,
) -> BTreeMap<u32, Tally> {
    let mut count = Count { disk, skipped, entries_left: most_entries, seen: HashSet::new(), tallies: BTreeMap::new() };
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
        count.walk(name, top, 0);
    }
    if count.entries_left == 0 {
        for tally in count.tallies.values_mut() {
            tally.is_cut_short |= tally.files > most_entries / 2;
        }
    }
    count.tallies
}

impl Count<'_> {
    fn walk(&mut self, top: &str, folder: &OwnedFd, depth: usize) {
        // Another file system that is mounted here is not asked anything, as it may hang.
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT | AtFlags::STATX_DONT_SYNC;
        for entry in Dir::read_from(folder).into_iter().flatten().map_while(Result::ok) {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let is_skipped = depth == 0 && self.skipped.iter().any(|job| name.as_bytes().starts_with(job.as_bytes()));
            if name == "." || name == ".." || is_skipped {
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
            tally.bytes = tally.bytes.saturating_add(found.stx_blocks.saturating_mul(512));
            tally.files += 1;
            if tally.folders.last().is_none_or(|last| last != top) {
                tally.folders.push(top.into());
            }
            if kind(&found) != FileType::Directory {
                if found.stx_nlink > 1 {
                    self.seen.insert(found.stx_ino);
                }
            } else if depth == MOST_DEPTH {
                tally.is_cut_short = true;
            } else if let Some(inner) = open(folder, name, &found) {
                self.walk(top, &inner, depth + 1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: u64 = 1 << 20;

    fn own_tally(folders: &[&Path], skipped: &[String], most_entries: u64) -> Tally {
        let disk = look_at(CWD, folders[0].as_os_str(), AtFlags::empty()).unwrap();
        count(&disk, folders.iter().copied(), skipped, most_entries).into_values().next().unwrap()
    }

    #[test]
    fn each_file_outside_running_jobs_folders_counts_once() {
        let top = tempfile::tempdir().unwrap();
        let elsewhere = tempfile::tempdir().unwrap();
        let path = |name: &str| top.path().join(name);
        for folder in ["pbs.7-1.head.ab", "pbs.7-10.head.ab", "inner"] {
            std::fs::create_dir(path(folder)).unwrap();
            std::fs::write(path(folder).join("file"), "data").unwrap();
        }
        std::fs::hard_link(path("inner/file"), path("again")).unwrap();
        std::fs::write(elsewhere.path().join("file"), "data").unwrap();
        std::os::unix::fs::symlink(elsewhere.path(), path("link")).unwrap();
        let tally = own_tally(&[top.path(), &path("inner"), top.path()], &[folder_prefix("7[1].head")], 100);
        assert_eq!(tally.files, 4);
        assert!(!tally.is_cut_short);
    }

    #[test]
    fn too_many_files_or_too_deep_a_tree_cut_the_count_short() {
        let top = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(top.path().join("d/".repeat(MOST_DEPTH + 2))).unwrap();
        for (most_entries, files) in [(10, 10), (1000, MOST_DEPTH as u64 + 1)] {
            let tally = own_tally(&[top.path()], &[], most_entries);
            assert_eq!(tally.files, files);
            assert!(tally.is_cut_short);
        }
    }

    /// On a disk of 1000 MB and 1000 inodes. Each user's uid is its place in the list of MB and files.
    fn offending(free_mb: u64, free_inodes: u64, users: &[(u64, u64)]) -> Vec<u32> {
        let space = Space { total_bytes: 1000 * MB, free_bytes: free_mb * MB, total_inodes: 1000, free_inodes };
        let tallies = users.iter().map(|&(mb, files)| Tally { bytes: mb * MB, files, ..Tally::default() });
        offenders((0..).zip(tallies).collect(), space).into_iter().map(|(uid, _)| uid).collect()
    }

    #[test]
    fn a_user_may_leave_as_much_as_is_free() {
        assert_eq!(offending(200, 200, &[(300, 1), (200, 200), (201, 1), (1, 201)]), [2, 3]);
    }

    #[test]
    fn a_full_disk_is_put_down_to_whoever_has_the_most_of_what_it_lacks() {
        let users = [(500, 1), (300, 100), (100, 600)];
        assert_eq!(offending(0, 200, &users), [1]);
        assert_eq!(offending(100, 0, &users), [2]);
        assert!(offending(0, 200, &[(900, 1), (49, 600)]).is_empty());
    }
}

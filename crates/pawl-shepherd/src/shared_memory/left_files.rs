//! Finding out whose files, in any tmpfs, hold the memory of jobs that have ended.
//!
//! They may be somebody's results, so none is touched. The kernel counts the pages of a cgroup that is gone as its
//! parent's. So these are the files that are charged to the agent's cgroup or to the pool, which have no process of their own.

use super::charge::Charges;
use super::segments::{self, Segment};
use super::{MOST_DEPTH, is_on_same_device, kind, look_at, open};
use crate::cgroup::Folder;
use pawl_host::account::Account;
use pawl_model::node::HeldMemory;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Statx};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A job may have added to another's file, so several of its pages are looked at, one for each MB and at most so many.
const MOST_SAMPLES: u64 = 64;
/// So many of the largest holders are named.
const MOST_HOLDERS: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FileId {
    /// Its place in the list of mounts.
    mount: usize,
    inode: u64,
}

struct LeftFile {
    id: FileId,
    uid: u32,
    bytes: u64,
}

/// One name of a regular file.
struct Met<'a> {
    id: FileId,
    folder: &'a OwnedFd,
    name: &'a OsStr,
    found: &'a Statx,
}

/// Each writable tmpfs once.
fn mounts() -> Vec<PathBuf> {
    let Ok(all) = procfs::process::Process::myself().and_then(|own| own.mountinfo()) else { return Vec::new() };
    let mut seen = HashSet::new();
    all.into_iter()
        .filter(|mount| mount.fs_type == "tmpfs" && !mount.mount_options.contains_key("ro"))
        // A later mount may hide this one.
        .filter(|mount| pawl_host::file_system::is_in_memory(&mount.mount_point))
        .map(|mount| mount.mount_point)
        .filter(|path| path.metadata().is_ok_and(|top| seen.insert((top.dev(), top.ino()))))
        .collect()
}

/// Follows no link, and stays in each file system.
fn for_each_file(mounts: &[PathBuf], visit: &mut dyn FnMut(Met)) {
    for (mount, path) in mounts.iter().enumerate() {
        if let Ok(top) = rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
            && let Some(own) = look_at(&top, "".as_ref(), AtFlags::EMPTY_PATH)
        {
            walk(mount, &top, &own, 0, visit);
        }
    }
}

fn walk(mount: usize, folder: &OwnedFd, own: &Statx, depth: usize, visit: &mut dyn FnMut(Met)) {
    // Another file system that is mounted here is not asked anything, as it may hang.
    let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT | AtFlags::STATX_DONT_SYNC;
    for entry in Dir::read_from(folder).into_iter().flatten().map_while(Result::ok) {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." {
            continue;
        }
        let Some(found) = look_at(folder, name, flags).filter(|found| is_on_same_device(found, own)) else { continue };
        if kind(&found) == FileType::RegularFile {
            visit(Met { id: FileId { mount, inode: found.stx_ino }, folder, name, found: &found });
        } else if kind(&found) == FileType::Directory
            && depth < MOST_DEPTH
            && let Some(inner) = open(folder, name, &found)
        {
            walk(mount, &inner, &found, depth + 1, visit);
        }
    }
}

fn user_name(uid: u32) -> String {
    Account::by_uid(uid).map_or_else(|_| format!("uid {uid}"), |account| account.name.to_string())
}

fn find(all: &Folder, mounts: &[PathBuf]) -> Vec<LeftFile> {
    let mut files = Vec::new();
    let Some(charges) = Charges::open() else { return files };
    let inode = |cgroup: &Folder| Some(cgroup.open().memory_folder()?.metadata().ok()?.ino());
    let parents: Vec<u64> = [all, &all.pool()].into_iter().filter_map(inode).collect();
    let mut seen = HashSet::new();
    for_each_file(mounts, &mut |Met { id, folder, name, found }| {
        if found.stx_blocks == 0 || (found.stx_nlink > 1 && !seen.insert(id)) {
            return;
        }
        let Some(file) = open(folder, name, found) else { return };
        let size = found.stx_blocks * 512;
        let samples = (size >> 20).clamp(1, MOST_SAMPLES);
        let charged = (0..samples).filter_map(|sample| charges.cgroup_of(&file, found.stx_size / samples * sample));
        let bytes = size / samples * charged.filter(|cgroup| parents.contains(cgroup)).count() as u64;
        if bytes > 0 {
            files.push(LeftFile { id, uid: found.stx_uid, bytes });
        }
    });
    files
}

/// For an agent that is root, whose cgroup is `all`. It blocks, and lists the largest first. A System V segment shows no
/// charge, so all that are not in use are counted.
pub fn holders(all: &Folder) -> Vec<HeldMemory> {
    let mounts = mounts();
    let mut sums = BTreeMap::<(u32, &Path), u64>::new();
    for file in find(all, &mounts) {
        *sums.entry((file.uid, &mounts[file.id.mount])).or_default() += file.bytes;
    }
    for segment in segments::all().into_iter().filter(Segment::is_unused) {
        let sum = sums.entry((segment.creator, "System V segments".as_ref())).or_default();
        *sum = sum.saturating_add(segment.bytes);
    }
    let mut sums = Vec::from_iter(sums.into_iter().filter(|(_, bytes)| *bytes >= 1 << 20));
    sums.sort_by_key(|(_, bytes)| Reverse(*bytes));
    sums.truncate(MOST_HOLDERS);
    sums.into_iter()
        .map(|((uid, place), bytes)| HeldMemory { user: user_name(uid), place: place.to_string_lossy().into(), bytes })
        .collect()
}

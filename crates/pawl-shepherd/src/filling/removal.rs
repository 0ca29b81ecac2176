//! Removing as many of a job's new files as the node needs.

use super::open_files::FileId;
use super::survey::{Measure, NewFile, Top};
use crate::shared_memory::{kind, look_at};
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// What has gone at or below one name in a temporary folder. Anyone can list those names, but not the ones below.
pub struct Removed {
    path: PathBuf,
    files: u64,
    bytes: u64,
}

impl std::fmt::Display for Removed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let files = if self.files == 1 { "1 file".into() } else { format!("{} files", self.files) };
        let path = self.path.to_string_lossy();
        write!(f, "{files} of {}mb at {}", self.bytes.div_ceil(1 << 20), path.escape_debug())
    }
}

/// Removes files until `excess` is gone, and lists the largest part first. For bytes the largest files go first. For
/// inodes the smallest do, since each frees as much.
pub fn remove(tops: &[Top], mut files: Vec<NewFile>, owner: u32, measure: Measure, mut excess: u64) -> Vec<Removed> {
    match measure {
        Measure::Bytes => files.sort_by_key(|file| Reverse(file.bytes)),
        Measure::Inodes => files.sort_by_key(|file| file.bytes),
    }
    let mut removed = BTreeMap::<PathBuf, Removed>::new();
    for file in files {
        if excess == 0 {
            break;
        }
        let top = &tops[file.top];
        if unlink(top, &file, owner).is_none() {
            continue;
        }
        excess = excess.saturating_sub(measure.of(file.bytes));
        let path = top.path.join(file.path.iter().next().unwrap_or_default());
        let sum = removed.entry(path.clone()).or_insert(Removed { path, files: 0, bytes: 0 });
        sum.files += 1;
        sum.bytes += file.bytes;
    }
    let mut removed = Vec::from_iter(removed.into_values());
    removed.sort_by_key(|sum| Reverse((sum.bytes, sum.files)));
    removed
}

/// Follows no link, and removes only the very file that was found. A folder that still holds something stays.
fn unlink(top: &Top, file: &NewFile, owner: u32) -> Option<()> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = top.open()?;
    for name in file.path.parent()? {
        folder = rustix::fs::openat(&folder, name, flags, Mode::empty()).ok()?;
    }
    let name = file.path.file_name()?;
    let found = look_at(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
    if FileId::of(&found) != file.id || found.stx_uid != owner {
        return None;
    }
    let flags = if kind(&found) == FileType::Directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
    rustix::fs::unlinkat(&folder, name, flags).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use rustix::fs::CWD;

    #[test]
    fn the_largest_go_first_until_enough_is_free_and_none_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let found = |name: &str| look_at(CWD, path(name).as_os_str(), AtFlags::empty()).unwrap();
        std::fs::create_dir(path("swapped")).unwrap();
        let files = [("small", 10), ("large", 50), ("swapped/huge", 90), ("middle", 30)].map(|(name, bytes)| {
            std::fs::write(path(name), "data").unwrap();
            NewFile { top: 0, path: name.into(), id: FileId::of(&found(name)), bytes }
        });
        std::fs::rename(path("swapped"), path("moved")).unwrap();
        std::os::unix::fs::symlink("moved", path("swapped")).unwrap();

        let tops = [Top { path: folder.path().into(), found: found(""), is_in_memory: false, older: None }];
        let removed = remove(&tops, files.into(), found("").stx_uid, Measure::Bytes, 60);
        assert_eq!(Vec::from_iter(removed.into_iter().map(|sum| sum.path)), [path("large"), path("middle")]);
        assert_eq!(
            ["small", "large", "moved/huge", "middle"].map(|name| path(name).exists()),
            [true, false, true, false]
        );
    }
}

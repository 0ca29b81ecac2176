//! Removing as many of an owner's recent files as the node needs.

use super::choice::{self, Ranked, Room};
use super::open_files::FileId;
use super::survey::{Measure, RecentFile, Top};
use super::verdict::Level;
use crate::shared_memory::{kind, look_at};
use rustix::fs::{AtFlags, FileType};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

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

/// Removes as much as `level` calls for, and lists the largest part first.
pub fn remove(
    tops: &[Top],
    order: &[Ranked],
    owner: u32,
    measure: Measure,
    level: Level,
    is_in_use: impl Fn(&RecentFile) -> bool,
) -> Vec<Removed> {
    let mut removed = BTreeMap::<PathBuf, Removed>::new();
    choice::free_enough(order, measure, level, |file| {
        let Some(link) = file.links.first().filter(|_| !is_in_use(file)) else { return Room::Promised };
        if !file.links.iter().all(|link| unlink(&tops[link.top], &link.path, file.id, owner).is_some()) {
            return Room::Taken;
        }
        let path = tops[link.top].path.join(link.path.iter().next().unwrap_or_default());
        let sum = removed.entry(path.clone()).or_insert(Removed { path, files: 0, bytes: 0 });
        sum.files += 1;
        sum.bytes += file.bytes;
        Room::Freed
    });
    let mut removed = Vec::from_iter(removed.into_values());
    removed.sort_by_key(|sum| Reverse((sum.bytes, sum.files)));
    removed
}

/// Follows no link, and removes only the very file that was found. A folder that still holds something stays.
fn unlink(top: &Top, path: &Path, id: FileId, owner: u32) -> Option<()> {
    let folder = top.open_below(path.parent()?)?;
    let name = path.file_name()?;
    let found = look_at(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
    if FileId::of(&found) != id || found.stx_uid != owner {
        return None;
    }
    let flags = if kind(&found) == FileType::Directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
    rustix::fs::unlinkat(&folder, name, flags).ok()
}

#[cfg(test)]
mod tests {
    use super::super::choice::Rank;
    use super::super::survey::{Holder, Link};
    use super::*;
    use rustix::fs::CWD;
    use std::time::SystemTime;

    #[test]
    fn files_go_until_enough_is_free_but_none_in_use_or_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let found = |name: &str| look_at(CWD, path(name).as_os_str(), AtFlags::empty()).unwrap();
        let names = ["swapped/file", "held", "first", "second", "third"];
        let order = names.map(|name| {
            std::fs::create_dir_all(path(name).parent().unwrap()).unwrap();
            std::fs::write(path(name), "data").unwrap();
            let file = RecentFile {
                links: vec![Link { top: 0, path: name.into() }],
                id: FileId::of(&found(name)),
                bytes: 40,
                born: SystemTime::UNIX_EPOCH,
                written: SystemTime::UNIX_EPOCH,
                holder: if name == "held" { Holder::Other } else { Holder::Unknown },
                least_written: 0,
            };
            Ranked { rank: Rank::Bulk, file }
        });
        std::fs::rename(path("swapped"), path("moved")).unwrap();
        std::os::unix::fs::symlink("moved", path("swapped")).unwrap();
        let tops = [Top { path: folder.path().into(), found: found(""), is_in_memory: false, older: None }];
        let level = Level { total: 480, free: 0, most_free: 480, least: 10 };
        remove(&tops, &order, found("").stx_uid, Measure::Bytes, level, |file| file.holder == Holder::Other);
        assert_eq!(names.map(|name| path(name).exists()), [true, true, false, false, true]);
    }
}

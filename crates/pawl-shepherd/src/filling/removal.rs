//! Removing as many of a job's new files as the node needs.

use super::open_files::FileId;
use super::survey::{Link, Measure, NewFile, Top};
use super::verdict::Level;
use crate::shared_memory::{kind, look_at};
use rustix::fs::{AtFlags, FileType};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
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

/// In the order of removal. Only the bulk goes once the node takes jobs again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Bulk,
    /// It is the job's output, and as large as the bulk.
    LargeOutput,
    /// Such as a ticket or a socket. It weighs under a hundredth of the heaviest.
    Minor,
    MinorOutput,
}

/// For bytes the largest of a part go first. For inodes the smallest do, since each frees as much, and a file weighs as
/// much as there are in its folder. The path of an output may lead here through a link, so only its name is compared.
fn in_order(files: Vec<NewFile>, measure: Measure, outputs: &[&Path]) -> Vec<(Part, NewFile)> {
    let folder_of = |file: &NewFile| file.links[0].path.parent().map(|path| (file.links[0].top, path.to_owned()));
    let mut counts = HashMap::new();
    if measure == Measure::Inodes {
        for file in &files {
            *counts.entry(folder_of(file)).or_insert(0u64) += 1;
        }
    }
    let weight = |file: &NewFile| match measure {
        Measure::Bytes => file.bytes,
        Measure::Inodes => counts[&folder_of(file)],
    };
    let heaviest = files.iter().map(weight).max().unwrap_or(0);
    let is_output = |link: &Link| outputs.iter().any(|output| output.file_name() == link.path.file_name());
    let part_of = |file: &NewFile| match (weight(file) < heaviest / 100, file.links.iter().any(is_output)) {
        (false, false) => Part::Bulk,
        (false, true) => Part::LargeOutput,
        (true, false) => Part::Minor,
        (true, true) => Part::MinorOutput,
    };
    let mut files = Vec::from_iter(files.into_iter().map(|file| (part_of(&file), file)));
    match measure {
        Measure::Bytes => files.sort_by_key(|(part, file)| (*part, Reverse(file.bytes))),
        // An empty file comes before its folder.
        Measure::Inodes => {
            files.sort_by_key(|(part, file)| (*part, file.bytes, Reverse(file.links[0].path.as_os_str().len())));
        }
    }
    files
}

/// Removes as much as `level` calls for, and lists the largest part first.
pub fn remove(
    tops: &[Top],
    files: Vec<NewFile>,
    owner: u32,
    measure: Measure,
    level: Level,
    outputs: &[&Path],
) -> Vec<Removed> {
    let mut removed = BTreeMap::<PathBuf, Removed>::new();
    let mut freed = 0;
    for (part, file) in in_order(files, measure, outputs) {
        let wanted = if part == Part::Bulk { level.excess() } else { level.lack() };
        if freed >= wanted {
            break;
        }
        if !file.links.iter().all(|link| unlink(&tops[link.top], &link.path, file.id, owner).is_some()) {
            continue;
        }
        freed += measure.of(file.bytes);
        let link = &file.links[0];
        let path = tops[link.top].path.join(link.path.iter().next().unwrap_or_default());
        let sum = removed.entry(path.clone()).or_insert(Removed { path, files: 0, bytes: 0 });
        sum.files += 1;
        sum.bytes += file.bytes;
    }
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
    use super::*;
    use rustix::fs::CWD;

    /// It lacks 20, and has an excess of 60,000.
    const FULL: Level = Level { total: 480_000, free: 0, most_free: 480_000, least: 10 };

    /// Makes files that stand for so many bytes, and runs `meanwhile` before the removal. Returns the names that stay.
    fn left<'a>(sizes: &[(&'a str, u64)], measure: Measure, meanwhile: impl Fn(&Path)) -> Vec<&'a str> {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let found = |name: &str| look_at(CWD, path(name).as_os_str(), AtFlags::empty()).unwrap();
        let files = Vec::from_iter(sizes.iter().map(|&(name, bytes)| {
            std::fs::create_dir_all(path(name).parent().unwrap()).unwrap();
            std::fs::write(path(name), "data").unwrap();
            let links = vec![Link { top: 0, path: name.into() }];
            NewFile { links, id: FileId::of(&found(name)), bytes, least_written: 0 }
        }));
        meanwhile(folder.path());
        let tops = [Top { path: folder.path().into(), found: found(""), is_in_memory: false, older: None }];
        remove(&tops, files, found("").stx_uid, measure, FULL, &[Path::new("/linked/job.o7")]);
        sizes.iter().map(|(name, _)| *name).filter(|name| path(name).exists()).collect()
    }

    #[test]
    fn the_largest_go_first_until_enough_is_free_and_none_through_a_link() {
        let sizes = [("small", 10_000), ("large", 50_000), ("swapped/huge", 90_000), ("middle", 30_000)];
        let swap = |top: &Path| {
            std::fs::rename(top.join("swapped"), top.join("moved")).unwrap();
            std::os::unix::fs::symlink("moved", top.join("swapped")).unwrap();
        };
        assert_eq!(left(&sizes, Measure::Bytes, swap), ["small", "swapped/huge"]);
    }

    #[test]
    fn output_and_minor_files_go_only_if_the_disk_would_stay_full() {
        let sizes = [("job.o7", 30_000), ("dump", 20_000), ("ticket", 5)];
        assert_eq!(left(&sizes, Measure::Bytes, |_| {}), ["job.o7", "ticket"]);
        assert_eq!(left(&[("job.o7", 30_000), ("ticket", 5)], Measure::Bytes, |_| {}), ["ticket"]);

        let many = Vec::from_iter((0..300).map(|number| format!("many/{number}")));
        let sizes = Vec::from_iter(many.iter().map(|name| (name.as_str(), 4096)).chain([("login/socket", 0)]));
        assert_eq!(left(&sizes, Measure::Inodes, |_| {}), ["login/socket"]);
    }
}

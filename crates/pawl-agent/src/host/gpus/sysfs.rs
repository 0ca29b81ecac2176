//! Reading the kernel's small files and folders, any of which may be missing.

use std::path::{Path, PathBuf};

pub fn read(folder: &Path, name: &str) -> Option<String> {
    Some(std::fs::read_to_string(folder.join(name)).ok()?.trim().into())
}

pub fn number<T: std::str::FromStr>(folder: &Path, name: &str) -> Option<T> {
    read(folder, name)?.parse().ok()
}

pub fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The numbers of a folder's entries that are named `PREFIX` and a number, in ascending order.
pub fn numbered_entries(folder: impl AsRef<Path>, prefix: &str) -> Vec<u32> {
    let number = |path: PathBuf| path.file_name()?.to_str()?.strip_prefix(prefix)?.parse().ok();
    let mut numbers = Vec::from_iter(entries(folder).filter_map(number));
    numbers.sort_unstable();
    numbers
}

/// The last part of where a link leads.
pub fn link_name(link: &Path) -> Option<String> {
    Some(link.read_link().ok()?.file_name()?.to_str()?.into())
}

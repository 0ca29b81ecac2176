//! Removing whatever tree a job has left, however deep it is and whatever its modes are.

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, chmodat, openat, renameat, unlinkat};
use rustix::io::Errno;
use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

/// Follows no link. Each folder's subfolders are moved to the top before they are entered, so this needs neither a
/// descriptor nor a stack frame for each level. What cannot be removed stays, and the rest still goes.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return std::fs::remove_file(path);
    }
    let top = open_folder(CWD, path)?;
    let prefix = pawl_host::random()?;
    let mut moved = 0u64;
    let mut pending = remove_all_but_trees(&top);
    while let Some(name) = pending.pop() {
        let Ok(folder) = open_folder(&top, &name) else { continue };
        for inner in remove_all_but_trees(&folder) {
            moved += 1;
            let new_name = CString::new(format!("{prefix:x}.{moved}"))?;
            // Moving a folder changes its `..`.
            make_writable(&folder, &inner);
            if renameat(&folder, &inner, &top, &new_name).is_ok() {
                pending.push(new_name);
            }
        }
        let _ = unlinkat(&top, &name, AtFlags::REMOVEDIR);
    }
    std::fs::remove_dir(path)
}

/// Root needs no such change, and must not make one: a link could have taken the folder's place.
fn make_writable(parent: impl AsFd, name: impl rustix::path::Arg) {
    if !rustix::process::geteuid().is_root() {
        let _ = chmodat(parent, name, Mode::RWXU, AtFlags::empty());
    }
}

fn open_folder(parent: impl AsFd, name: impl rustix::path::Arg + Copy) -> rustix::io::Result<OwnedFd> {
    make_writable(&parent, name);
    openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

/// Returns the names of the subfolders that are not empty.
fn remove_all_but_trees(folder: &OwnedFd) -> Vec<CString> {
    let mut trees = Vec::new();
    let Ok(entries) = Dir::read_from(folder) else { return trees };
    for entry in entries.map_while(Result::ok) {
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        let is_folder = unlinkat(folder, name, AtFlags::empty()) == Err(Errno::ISDIR);
        if is_folder && matches!(unlinkat(folder, name, AtFlags::REMOVEDIR), Err(Errno::NOTEMPTY | Errno::EXIST)) {
            trees.push(name.to_owned());
        }
    }
    trees
}

//! The files that an administrator keeps in a head's `server_priv` and `mom_priv`, such as prologues, and its `torque.cfg`.

use crate::database::maintenance::fresh_folder;
use anyhow::Context;
use pawl_host::home::{Home, make_folder, replace_file};
use serde::Serialize;
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Of one file. Compressed backups that are kept in the home would otherwise double with each new one.
pub const MOST_MIB: u64 = 4;

/// What Pawl writes itself, by the name up to its first dot. `database` is this head's way to PostgreSQL, which a
/// restore must not choose unasked.
const OWN_IN_SERVER_PRIV: &[&str] =
    &["accounting", "database", "journal", "last_time", "pawl", "reserve", "restoring", "server", "witness"];
const OWN_IN_MOM_PRIV: &[&str] = &[
    "busy",
    "checkpoint",
    "copy",
    "doubt",
    "filled",
    "heads",
    "host",
    "jobs",
    "last_time",
    "lingers",
    "mom",
    "refusal",
];
/// The endings of those names. With any other, such as `server.conf`, the file is the site's.
const OWN_ENDINGS: &[&str] = &["", "certificate", "db", "db-shm", "db-wal", "json", "key", "lock", "old"];
/// In either folder. These have jobs' variables, and a busy server writes thousands in the minutes that they are kept.
const DEBUG_FILES_OF_HOOKS: &str = "hooks/tmp";

fn is_own(name: &str, stems: &[&str]) -> bool {
    let name = name.strip_suffix(".new").unwrap_or(name);
    let (stem, ending) = name.split_once('.').unwrap_or((name, ""));
    stems.contains(&stem) && OWN_ENDINGS.contains(&ending)
}

/// Backups that are kept in the home would otherwise each hold all the earlier ones.
fn is_database(path: &Path) -> bool {
    let mut start = [0; 16];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"SQLite format 3\0"
}

/// A link to a file counts as that file, and a link to a folder is not followed.
fn gather(folder: &Path, own: &[&str], found: &mut Vec<PathBuf>) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let path = entry.path();
        if is_own(&entry.file_name().to_string_lossy(), own) || path.ends_with(DEBUG_FILES_OF_HOOKS) {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            gather(&path, &[], found);
        } else if path.is_file() && !is_database(&path) {
            found.push(path);
        }
    }
}

pub fn list(home: &Home) -> Vec<PathBuf> {
    let mut found = Vec::from_iter(Some(home.torque_cfg()).filter(|path| path.is_file()));
    gather(&home.private(), OWN_IN_SERVER_PRIV, &mut found);
    for node in home.node_homes() {
        gather(&node.private(), OWN_IN_MOM_PRIV, &mut found);
    }
    found.sort();
    found
}

/// Whether a backup takes the file. No other account may have written it: a restore gives every file to the home's owner,
/// and would so make a script run that the agent had refused.
pub fn is_fit(file: &Metadata) -> bool {
    let owner = nix::unistd::geteuid();
    let open_to_others = if owner.is_root() || file.mode() & 0o111 != 0 { 0o022 } else { 0o002 };
    file.is_file()
        && file.len() <= MOST_MIB << 20
        && [0, owner.as_raw()].contains(&file.uid())
        && file.mode() & open_to_others == 0
}

/// The paths are within the home.
#[derive(Default, Serialize)]
pub struct SiteFiles {
    pub restored: Vec<PathBuf>,
    /// Those that the home has in another form, or has removed. It keeps them so.
    pub differing: Vec<PathBuf>,
    /// Where the backup's forms of those are.
    pub copies: Option<PathBuf>,
}

/// Copies a file to its place below `root`.
fn place(from: &Path, root: &Path, name: &Path) -> anyhow::Result<()> {
    let mut folder = root.to_path_buf();
    for part in name.parent().into_iter().flatten() {
        folder.push(part);
        make_folder(&folder, if part == "mom_priv" || part == "server_priv" { 0o700 } else { 0o755 })?;
    }
    let path = root.join(name);
    replace_file(&path, &std::fs::read(from)?, 0o600)?;
    Ok(std::fs::set_permissions(&path, from.metadata()?.permissions())?)
}

/// Brings back the files of a backup that has been extracted. No file of the home is replaced. Only a bare machine gets
/// those that it lacks, since any other has had them removed on purpose.
pub fn restore(home: &Home, extracted: &Home, is_bare: bool) -> anyhow::Result<SiteFiles> {
    let mut files = SiteFiles::default();
    for path in list(extracted) {
        let name = path.strip_prefix(&extracted.0)?;
        let present = home.0.join(name);
        let failed = || format!("cannot restore {}", present.display());
        if is_bare && present.symlink_metadata().is_err() {
            place(&path, &home.0, name).with_context(failed)?;
            files.restored.push(name.into());
        } else if std::fs::read(&present).ok() != Some(std::fs::read(&path)?) {
            let copies = files.copies.take().map_or_else(|| fresh_folder(home), Ok)?;
            place(&path, files.copies.insert(copies), name).with_context(failed)?;
            files.differing.push(name.into());
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_debug_files_of_hooks_are_not_the_sites() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home(folder.path().into());
        let mut expected = Vec::new();
        for private in [home.node("n1").private(), home.private()] {
            std::fs::create_dir_all(private.join("hooks/tmp")).unwrap();
            std::fs::write(private.join("hooks/tmp/hook_queuejob_policy_1.in"), "event").unwrap();
            std::fs::write(private.join("hooks/policy.py"), "script").unwrap();
            expected.push(private.join("hooks/policy.py"));
        }
        assert_eq!(list(&home), expected);
    }

    #[test]
    fn what_a_node_notes_about_itself_is_not_the_sites() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home(folder.path().into());
        let private = home.node("n1").private();
        for name in ["busy/0123456789abcdef", "filled/1000", "copy", "doubt", "copy.sh"] {
            let path = private.join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "text").unwrap();
        }
        assert_eq!(list(&home), [private.join("copy.sh")]);
    }
}

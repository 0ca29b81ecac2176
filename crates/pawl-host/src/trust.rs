//! Whether an account other than root and this one could change a file, or put another in its place.

use nix::unistd::geteuid;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const STICKY: u32 = 0o1000;

/// Checks the file, and every folder and link on the way to it. The error names the first that is unsafe or missing.
pub fn require(path: &Path) -> Result<(), String> {
    let unreachable = |error: io::Error| format!("{} cannot be reached: {error}", path.display());
    // This fails for a circle of links, so the search below ends.
    path.metadata().map_err(unreachable)?;
    let mut unchecked = vec![std::path::absolute(path).map_err(unreachable)?];
    while let Some(next) = unchecked.pop() {
        // With a slash at its end, a link would be followed unseen.
        let next: PathBuf = next.components().collect();
        for part in next.ancestors() {
            let found = part.symlink_metadata().map_err(unreachable)?;
            if ![0, geteuid().as_raw()].contains(&found.uid()) {
                return Err(format!("{} belongs to uid {}", part.display(), found.uid()));
            }
            if found.is_symlink() {
                unchecked.push(part.with_file_name("").join(part.read_link().map_err(unreachable)?));
            } else if is_open_to_others(&found) {
                return Err(format!("other accounts may write to {}", part.display()));
            }
        }
    }
    Ok(())
}

/// For settings, which an ordinary account may well keep below a folder of a colleague's.
pub fn require_if_root(path: &Path) -> Result<(), String> {
    if geteuid().is_root() { require(path) } else { Ok(()) }
}

fn is_open_to_others(found: &Metadata) -> bool {
    let is_program = found.is_file() && found.mode() & 0o111 != 0;
    // An ordinary account's files are often open to a group that has only itself in it.
    let others = if geteuid().is_root() || is_program { 0o022 } else { 0o002 };
    let is_sticky = found.is_dir() && found.mode() & STICKY != 0;
    found.mode() & others != 0 && !is_sticky
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    #[test]
    fn a_link_in_the_middle_of_a_chain_must_be_safe_too() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        fs::create_dir(path("real")).unwrap();
        fs::create_dir(path("between")).unwrap();
        fs::write(path("real/file"), "").unwrap();
        symlink("../real", path("between/second")).unwrap();
        symlink("between/second/", path("first")).unwrap();
        assert_eq!(require(&path("first/file")), Ok(()));

        fs::set_permissions(path("between"), Permissions::from_mode(0o777)).unwrap();
        assert_eq!(require(&path("real/file")), Ok(()));
        let why = format!("other accounts may write to {}", path("between").display());
        assert_eq!(require(&path("first/file")), Err(why));

        symlink("circle", path("circle")).unwrap();
        assert!(require(&path("circle")).is_err());
    }
}

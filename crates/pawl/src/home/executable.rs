//! Copying an executable into the home.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Judged by the size and the time of last change, which `copy` keeps.
pub fn is_copy(copy: &Path, original: &Path) -> io::Result<bool> {
    let stamp = |path: &Path| path.metadata().and_then(|found| Ok((found.len(), found.modified()?)));
    Ok(stamp(copy).ok() == Some(stamp(original)?))
}

/// Replaces `installed` in one step, so that a command that starts meanwhile finds a whole file.
pub fn copy(original: &Path, installed: &Path) -> io::Result<()> {
    let mut original = File::open(original)?;
    let fresh = installed.with_extension("new");
    let mut copy = File::create(&fresh)?;
    io::copy(&mut original, &mut copy)?;
    copy.set_permissions(Permissions::from_mode(0o755))?;
    copy.set_modified(original.metadata()?.modified()?)?;
    fs::rename(fresh, installed)
}

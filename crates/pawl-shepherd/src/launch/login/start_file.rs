//! The file that tells whether a job's script has begun. It is the login shell's standard input.
//!
//! It holds one command, which starts the script. A shell that a profile puts in the login shell's place reads that, as it
//! reads the script's path under OpenPBS and TORQUE. Whichever shell starts the script empties the file first.

use rustix::fs::{AtFlags, statat};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub const NAME: &str = "start";
/// If the script ran in a child of the login shell, this holds a command that exits with its status.
pub const STATUS: &str = "status";

/// A profile that asks questions gets these for answers, and leaves the command where it is.
const EMPTY_LINES: &[u8] = b"\n\n\n\n\n\n\n\n";

pub fn contents(command: &[u8]) -> Vec<u8> {
    [EMPTY_LINES, command, b"\n"].concat()
}

/// As the owner. Returns the file, open for reading.
pub fn write(folder: &Path, command: &[u8]) -> io::Result<File> {
    let path = folder.join(NAME);
    File::options().write(true).open(&path)?.write_all(&contents(command))?;
    File::open(path)
}

/// Whether a login shell was started and the script was not. Root may call this: it opens nothing, and follows no link.
pub fn is_unused(folder: &File) -> bool {
    statat(folder, NAME, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|found| found.st_size > 0)
}

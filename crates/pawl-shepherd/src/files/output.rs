//! A job's output files. Everything here runs as the job's owner.

use crate::launch::environment::Variables;
use crate::site::script::ScriptOutput;
use anyhow::Context;
use pawl_model::job::Process;
use pawl_model::message::OutputFile;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// Replaces a leading `~` and the job's own variables, with no shell. Anything else stays as typed.
pub fn expand(path: &str, variables: &Variables) -> OsString {
    let path = match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("${{HOME}}{rest}"),
        _ => path.to_owned(),
    };
    let mut pieces = path.split('$');
    let mut expanded = OsString::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let bare =
            || piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()));
        let (name, rest) = piece.strip_prefix('{').and_then(|inner| inner.split_once('}')).unwrap_or_else(bare);
        match variables.get(OsStr::new(name)) {
            Some(value) => expanded.extend([value.as_os_str(), rest.as_ref()]),
            None => expanded.extend([OsStr::new("$"), piece.as_ref()]),
        }
    }
    expanded
}

pub fn is_device(path: &Path) -> bool {
    path.starts_with("/dev") && !path.starts_with("/dev/shm")
}

/// The file that a target means on this host.
pub fn locate(target: &OutputFile, folder: &Path, variables: &Variables) -> PathBuf {
    let mut path = folder.join(expand(&target.path, variables));
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        path.push(&target.name_in_folder);
    } else if !is_device(&path) {
        path.as_mut_os_string().push(&target.suffix);
    }
    path
}

pub fn open(path: &Path, truncate: bool) -> anyhow::Result<File> {
    // Appending lets both streams, messages and a second attempt share one file without overwriting each other.
    let flags = nix::libc::O_APPEND | nix::libc::O_NOCTTY;
    let file = File::options().write(true).create(true).truncate(truncate).custom_flags(flags).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

/// Adds a line to a file that the job has opened, without waiting on a pipe that nobody reads.
pub fn append_line(path: &str, line: &str) -> std::io::Result<()> {
    append(path, &format!("{line}\n"))
}

/// What prologues or epilogues wrote to each stream.
pub fn append_script_output(process: &Process, written: &ScriptOutput) {
    for (path, text) in [(&process.output, &written.output), (&process.error, &written.errors)] {
        if !text.is_empty() {
            let _ = append(path, text);
        }
    }
}

fn append(path: &str, text: &str) -> std::io::Result<()> {
    let mut file = File::options().append(true).custom_flags(nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY).open(path)?;
    file.write_all(text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_jobs_variables_and_a_leading_tilde_are_replaced() {
        let variables =
            [("HOME", "/home/a"), ("ID", "7")].into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        for (typed, expected) in [
            ("~/x", "/home/a/x"),
            ("$HOME/${ID}a.$ID.log", "/home/a/7a.7.log"),
            ("a~/$IDs/${ID", "a~/$IDs/${ID"),
            ("$(id)`id`$", "$(id)`id`$"),
        ] {
            assert_eq!(expand(typed, &variables), expected);
        }
    }
}

//! A job's output files. Everything here runs as the job's owner.

use anyhow::Context;
use pawl_model::run::Sink;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub type Variables = BTreeMap<OsString, OsString>;

/// Replaces a leading `~` and the job's own variables, with no shell. Anything else stays as typed.
fn expand(path: &str, variables: &Variables) -> OsString {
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

/// Opens a stream's file, unless the stream is joined to the other.
pub fn open(sink: &Sink, folder: &str, variables: &Variables) -> anyhow::Result<Option<(File, PathBuf)>> {
    let Sink::File { path, suffix, name_in_folder, truncate, .. } = sink else { return Ok(None) };
    let mut path = Path::new(folder).join(expand(path, variables));
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        path.push(name_in_folder);
    } else if !path.starts_with("/dev") || path.starts_with("/dev/shm") {
        path.as_mut_os_string().push(suffix);
    }
    // Appending lets both streams, messages and a second attempt share one file without overwriting each other.
    let flags = nix::libc::O_APPEND | nix::libc::O_NOCTTY;
    let file = File::options().write(true).create(true).truncate(*truncate).custom_flags(flags).open(&path);
    Ok(Some((file.with_context(|| format!("cannot open {}", path.display()))?, path)))
}

/// Adds a line to a file that the job has opened, without waiting on a pipe that nobody reads.
pub fn append_line(path: &str, line: &str) -> std::io::Result<()> {
    let mut file = File::options().append(true).custom_flags(nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY).open(path)?;
    file.write_all(format!("{line}\n").as_bytes())
}

/// Removes a folder even if the job has left parts of it read-only. No link is followed.
pub fn remove_tree(folder: &Path) {
    fn open_up(folder: &Path) {
        let _ = std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .for_each(|entry| open_up(&entry.path()));
    }
    if std::fs::remove_dir_all(folder).is_err() && folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        open_up(folder);
        let _ = std::fs::remove_dir_all(folder);
    }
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

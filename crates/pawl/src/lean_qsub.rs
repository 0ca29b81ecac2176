//! `pawl-qsub`: the same `qsub`, linked into an executable of its own.
//!
//! It is much smaller than `pawl`, so it starts sooner; `docs/performance.md` has the figures. Nothing depends on it:
//! where it is missing, `qsub` is a link to `pawl`.

use crate::home::executable::{copy, is_copy};
use crate::{console, pbs};
use pawl_host::home::replace_link;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) const NAME: &str = "pawl-qsub";
const VERSION_LINE: &str = concat!("qsub of Pawl ", env!("CARGO_PKG_VERSION"), "\n");

/// Runs `qsub` and returns its exit status. Called by its own name, and not through a link, it prints its version.
///
/// It must call no other command, or the linker would keep that too.
pub fn run() -> i32 {
    let mut words = std::env::args_os();
    if words.next().is_some_and(|name| Path::new(&name).ends_with(NAME)) {
        let written = io::stdout().write_all(VERSION_LINE.as_bytes());
        return console::exit_status_of(written.map(|()| 0).map_err(Into::into));
    }
    pbs::QSUB.run(&Vec::from_iter(words))
}

/// The one beside this executable, if it is of the same version. It must also have the same owner and mode, so that
/// nobody can have replaced it who could not have replaced `pawl`.
fn find() -> Option<PathBuf> {
    let own = std::env::current_exe().ok()?;
    let path = own.with_file_name(NAME);
    let owner_and_mode = |path: &Path| path.symlink_metadata().ok().map(|found| (found.uid(), found.mode()));
    if owner_and_mode(&own)? != owner_and_mode(&path)? {
        return None;
    }
    let version = Command::new(&path).output().ok()?.stdout;
    (version == VERSION_LINE.as_bytes()).then_some(path)
}

/// Copies it into a home's `bin` and points `qsub` at it. If there is none, `qsub` is pointed back at `pawl`.
/// A link that the site has changed is left alone.
pub(crate) fn install(bin: &Path) -> io::Result<()> {
    let link = bin.join("qsub");
    let installed = bin.join(NAME);
    let repoint = |from: &str, to: &str| {
        if link.read_link()? == Path::new(from) { replace_link(&link, Path::new(to)) } else { Ok(()) }
    };
    let Some(found) = find() else {
        repoint(NAME, "pawl")?;
        let _ = std::fs::remove_file(installed);
        return Ok(());
    };
    if !is_copy(&installed, &found)? {
        copy(&found, &installed)?;
    }
    repoint("pawl", NAME)
}

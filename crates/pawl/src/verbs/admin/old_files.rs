//! The files that PBS's guides have an administrator write, and that a start therefore reads.

use super::import;
use crate::console::say;
use crate::verbs::input::read;
use pawl_host::home::{Home, replace_file};
use pawl_host::{legacy, trust};
use pawl_wire::Client;
use std::path::{Path, PathBuf};

/// The file in the cluster's own home or, for the machine's cluster, one in an old home that was written after the cluster
/// was made. An earlier one was meant for the old system, and `pawl import` shows what it would do.
pub fn find(home: &Home, name: &str) -> Option<PathBuf> {
    let path = legacy::find(&home.0, name)?;
    if path != home.0.join(name) {
        let written = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
        let is_later = written(&path)? > written(&home.start_lock())?;
        if !(is_later && nix::unistd::geteuid().is_root() && *home == Home::system()) {
            return None;
        }
    }
    if let Err(why) = trust::require_if_root(&path) {
        say(&format!("pawl: {} is not read, since {why}", path.display()));
        return None;
    }
    Some(path)
}

/// Only lines that are new since the last time count, so that a start does not undo what `qmgr` has done to a node.
fn read_new_nodes(home: &Home, path: &Path) -> anyhow::Result<()> {
    let text = read(path)?;
    let before = std::fs::read_to_string(home.nodes_as_read()).unwrap_or_default();
    if text == before {
        return Ok(());
    }
    let known: std::collections::HashSet<&str> = before.lines().collect();
    // Blank lines stand for the others, so that an error has its line's number.
    let fresh = Vec::from_iter(text.lines().map(|line| if known.contains(line) { "" } else { line }));
    import::take_nodes(&mut Client::connect_here(home.clone())?, path, fresh.join("\n"))?;
    Ok(replace_file(&home.nodes_as_read(), text.as_bytes(), 0o644)?)
}

/// As in TORQUE, a faulty file does not keep the server from starting.
pub fn read_nodes(home: &Home) {
    if let Some(path) = find(home, legacy::NODES)
        && let Err(error) = read_new_nodes(home, &path)
    {
        say(&format!("pawl: the nodes file was not read: {error:#}"));
    }
}

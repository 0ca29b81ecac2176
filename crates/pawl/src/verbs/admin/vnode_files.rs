//! `pbs_mom -s`. The agent reads the files when it starts, and at SIGHUP.

use anyhow::{Context, anyhow, bail, ensure};
use pawl_agent::config::vnodes::{self, RESERVED_PREFIX};
use pawl_host::home::{NodeHome, make_folder, replace_file};
use std::path::{Path, PathBuf};

/// Returns what to print.
pub fn run(node: &NodeHome, action: &str, operands: &[String]) -> anyhow::Result<String> {
    let folder = node.vnode_definitions();
    match (action, operands) {
        ("list", []) => {
            let names = vnodes::file_names(&folder).with_context(|| format!("cannot list {}", folder.display()))?;
            return Ok(names.into_iter().map(|name| name + "\n").collect());
        }
        ("show", [name]) => {
            return std::fs::read_to_string(path_of(&folder, name)?).with_context(|| format!("cannot read {name}"));
        }
        ("insert", [name, source]) => insert(node, name, source)?,
        ("remove", [name]) => {
            std::fs::remove_file(changeable(&folder, name)?).with_context(|| format!("cannot remove {name}"))?;
        }
        _ => bail!("-s takes list, show NAME, insert NAME FILE or remove NAME"),
    }
    Ok(String::new())
}

fn insert(node: &NodeHome, name: &str, source: &str) -> anyhow::Result<()> {
    let folder = node.vnode_definitions();
    let path = changeable(&folder, name)?;
    ensure!(!path.exists(), "{name} already exists; remove it first");
    let text = std::fs::read_to_string(source).with_context(|| format!("cannot read {source}"))?;
    vnodes::parse(&text).map_err(|why| anyhow!("{source}: {why}"))?;
    // The first holds a socket that every account must reach.
    make_folder(&node.0, 0o755)?;
    make_folder(&folder, 0o700)?;
    // The agent passes over hidden files, so it never reads half of this one.
    let hidden = folder.join(format!(".{name}"));
    let stored = replace_file(&hidden, text.as_bytes(), 0o600).and_then(|()| std::fs::rename(&hidden, &path));
    stored.with_context(|| format!("cannot write {}", path.display()))
}

fn path_of(folder: &Path, name: &str) -> anyhow::Result<PathBuf> {
    let is_plain = !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\n']);
    ensure!(is_plain, "{name:?} is not the name of a file without a folder or a leading dot");
    Ok(folder.join(name))
}

fn changeable(folder: &Path, name: &str) -> anyhow::Result<PathBuf> {
    ensure!(!name.starts_with(RESERVED_PREFIX), "names that start with {RESERVED_PREFIX} are reserved");
    path_of(folder, name)
}

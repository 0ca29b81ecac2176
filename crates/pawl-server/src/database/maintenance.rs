//! Backing up, moving and replacing the database, from outside the server.

use crate::database::high_water::HighWaterMark;
use crate::database::{self, lease, open_if_in_use, site_files, unusable};
use crate::settings::lock_home;
use anyhow::{Context, ensure};
use pawl_host::home::{Home, make_folder};
use pawl_model::node::{Head, Key};
use pawl_store::{Attachment, HeadRegistry, Note, Place, Store};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

fn cluster_in(place: &Place) -> anyhow::Result<Store> {
    open_if_in_use(place)
        .with_context(|| unusable(place))?
        .with_context(|| format!("the database {place} holds no cluster"))
}

fn key_of(store: &Store) -> anyhow::Result<Option<Key>> {
    Ok(database::authority(store)?.map(|key| key.public()))
}

/// What a bare machine needs besides the database.
fn attachments(home: &Home, site_files: Vec<PathBuf>) -> Vec<Attachment> {
    let accounting = home.accounting().read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let attachment = |path: PathBuf, is_fit: fn(&Metadata) -> bool| {
        Some(Attachment { name: path.strip_prefix(&home.0).ok()?.to_str()?.into(), path, is_fit })
    };
    let own = accounting.chain([home.layout()]).filter(|path| path.is_file());
    let own = own.filter_map(|path| attachment(path, Metadata::is_file));
    own.chain(site_files.into_iter().filter_map(|path| attachment(path, site_files::is_fit))).collect()
}

/// Copies one consistent state of the cluster, which may be running. Returns the site's files that it has left out.
pub fn back_up(home: &Home, file: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let place = database::place(home)?;
    let store = cluster_in(&place)?;
    if file.exists() {
        let old = Store::open_to_read(&Place::File(file.into())).ok();
        let old = old.filter(|old| matches!(old.note::<i64>(Note::Taken), Ok(Some(_))));
        let old = old.with_context(|| format!("{} exists and is no backup, so it is not replaced", file.display()))?;
        ensure!(
            key_of(&old)? == key_of(&store)?,
            "{} is a backup of another cluster, so it is not replaced",
            file.display()
        );
    }
    let is_fit = |path: &PathBuf| path.metadata().is_ok_and(|file| site_files::is_fit(&file));
    let (fit, left_out) = site_files::list(home).into_iter().partition(is_fit);
    store
        .back_up_with(file, &attachments(home, fit))
        .with_context(|| format!("cannot back {place} up to {}", file.display()))?;
    Ok(left_out)
}

/// What the agent beside a server needs to join: the authority with a token, and where the servers are.
pub fn introduction(home: &Home) -> anyhow::Result<((Key, String), Vec<Head>)> {
    let place = database::place(home)?;
    let authority = database::authority(&cluster_in(&place)?)?.context("the cluster has no key")?;
    Ok(((authority.public(), authority.token_for_heads()), HeadRegistry::open(&place)?.heads()?))
}

/// Has a home use a database that is empty, or that has its cluster already. The server must not be running.
pub fn point_at(home: &Home, target: &Place) -> anyhow::Result<()> {
    let _lock = lock_home(home)?;
    let own = database::place(home)?;
    if let Place::File(_) = &own
        && let Some(store) = open_if_in_use(&own).with_context(|| unusable(&own))?
    {
        ensure!(database::moved_to(&store, &own)?.is_some(), "the cluster is in {own}; `pawl database` moves it");
    }
    database::open(target, &HighWaterMark::read(home)?)?;
    database::set(home, target)
}

/// Renames the home's SQLite files into a new folder, which it returns if there were any.
pub(crate) fn set_files_aside(home: &Home) -> anyhow::Result<Option<PathBuf>> {
    if !home.database().exists() {
        return Ok(None);
    }
    let aside = fresh_folder(home)?;
    // A write-ahead log that stayed behind would be taken for that of the next database.
    for name in ["pawl.db-wal", "pawl.db-shm", "pawl.db"].into_iter().filter(|name| home.private().join(name).exists())
    {
        std::fs::rename(home.private().join(name), aside.join(name))?;
    }
    Ok(Some(aside))
}

pub(crate) fn fresh_folder(home: &Home) -> anyhow::Result<PathBuf> {
    let mut folders = (pawl_host::now()..).map(|time| home.0.join(format!("server_priv.{time}")));
    let folder = folders.find(|folder| !folder.exists()).context("no name is free")?;
    make_folder(&folder, 0o700)?;
    Ok(folder)
}

/// Lets the next server create a new cluster. Returns where the old one is kept.
pub fn begin_anew(home: &Home) -> anyhow::Result<Option<PathBuf>> {
    let _lock = lock_home(home)?;
    let place = database::place(home)?;
    ensure!(!place.is_postgres(), "the cluster is in {place}; a new one needs a new home and an empty database");
    let aside = set_files_aside(home)?;
    // Its lines would be taken for those of the new cluster's jobs, which have the same numbers.
    std::fs::remove_dir_all(home.journal())?;
    for file in [home.journal().with_extension("json"), home.high_water_mark()].iter().filter(|file| file.exists()) {
        std::fs::remove_file(file)?;
    }
    Ok(aside)
}

/// Call this before a server is stopped for a move, since it cannot start again while its database is away.
pub fn require_reachable(home: &Home, target: &Place) -> anyhow::Result<()> {
    cluster_in(&database::place(home)?)?;
    open_if_in_use(target).with_context(|| unusable(target))?;
    Ok(())
}

/// Copies the cluster to another database and has the home use that. The server must not be running. Wherever this is
/// cut short, at most one of the two will serve, and running it again finishes it.
pub fn move_to(home: &Home, head: &str, target: &Place) -> anyhow::Result<()> {
    let _lock = lock_home(home)?;
    let from = database::place(home)?;
    let high_water = HighWaterMark::read(home)?;
    let found = cluster_in(&from)?;
    let name = found.load()?.server.unwrap_or_default().name;
    let key = key_of(&found)?;
    ensure!(
        target.is_postgres() || *name == *head,
        "a cluster without other heads must be on the one that it is named after, {name}"
    );
    let there = open_if_in_use(target).with_context(|| unusable(target))?;
    if let Some(there) = &there {
        ensure!(key_of(there)? == key, "the database {target} holds another cluster");
    }
    // Another head has done the work, or the address is another way to the same database.
    if let Some(there) = there.filter(|_| *target != from)
        && database::moved_to(&there, target)?.is_none()
    {
        database::open(target, &high_water)?;
        return database::set(home, target);
    }
    let mut source = Store::open(&from)?;
    let mut goal = Store::open(target).with_context(|| unusable(target))?;
    let epoch = lease::take_lead_or_fail(&mut source, &from, &high_water.id, high_water.epoch)
        .context("stop the other heads first")?;
    if *target != from {
        source.migrate(&home.private().join(format!("format-{}.backup", source.format())))?;
        lease::take_lead_or_fail(&mut goal, target, &high_water.id, epoch)?;
        source.put_note(Note::Moved, Some(&target.to_string()))?;
        goal.fill_from(&source)
            .with_context(|| format!("the copy failed; run this again, or name {from} to stay there"))?;
        goal.prune_outbox(Some((&source, &high_water.id)))?;
        database::set(home, target)?;
        source.resign()?;
        source = goal;
    }
    source.put_note(Note::Moved, None::<&String>)?;
    Ok(source.resign()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_cluster_does_not_inherit_the_journal() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home(folder.path().join("home"));
        drop(lock_home(&home).unwrap());
        let file = home.journal().join("20260601");
        std::fs::write(&file, "line\n").unwrap();
        begin_anew(&home).unwrap();
        assert!(!file.exists());
    }
}

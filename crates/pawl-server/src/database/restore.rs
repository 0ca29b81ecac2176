//! Putting a backup in place of the database, without repeating what has happened since it was taken.

mod accounting_log;
mod attempts;
mod commands;
mod jobs;
mod journal;
mod nodes;
mod reservations;

use crate::accounting::coverage;
use crate::database::high_water::{HighWaterMark, STRIDE};
use crate::database::site_files::{self, SiteFiles};
use crate::database::{self, lease, maintenance, open_if_in_use};
use crate::settings::lock_home;
use accounting_log::{AccountingLog, Fate};
use anyhow::{Context, ensure};
use attempts::Places;
use jobs::Review;
use journal::Journal;
use pawl_host::home::{Home, sync_folder_of};
use pawl_host::log::Log;
use pawl_model::attribute::{SchedulerKey, ServerKey};
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::{Change, Saved};
use pawl_model::node::Contact;
use pawl_model::{Dialect, Name, Time};
use pawl_store::{Note, Place, Store};
use serde::Serialize;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// More job numbers than a server hands out in a second.
const MOST_JOBS_A_SECOND: u64 = 20_000;

pub struct Restored {
    pub name: Name,
    pub dialect: Dialect,
    pub taken: Time,
    pub jobs: usize,
    /// How many are held for what has happened after the backup. None if that is unknown, and scheduling is off.
    pub held: Option<usize>,
    /// How many jobs and elements have been given the end that the accounting log has for them.
    pub ended: usize,
    /// As far as the accounting log knows them.
    pub lost: Vec<LostJob>,
    /// Those that were made after the backup, and were still to come or under way.
    pub lost_reservations: Vec<LostReservation>,
    /// The ids of those that the backup has, and that were deleted or over since. None are back if the journal is whole.
    pub revived_reservations: Vec<String>,
    /// Those that have jobs, and of which only the backup's times are known.
    pub doubtful_reservations: Vec<DoubtfulReservation>,
    pub next_number: u64,
    /// Where the database that was replaced is kept.
    pub aside: Option<PathBuf>,
    pub head: FormerHead,
    pub site_files: SiteFiles,
    /// The home had another cluster, which was never used.
    pub replaces_cluster: bool,
}

/// What the backup says of the head on which it was taken.
pub struct FormerHead {
    /// Its `layout.json`, which the backups of Pawl 0.1.0 lack.
    pub layout: Option<Vec<u8>>,
    /// How its own agent was reached, which has a port if it listened for other hosts.
    pub agent: Contact,
    pub is_node: bool,
}

/// A job that was submitted after the backup.
#[derive(Serialize)]
pub struct LostJob {
    pub id: String,
    /// TORQUE's log has this and the name only of a job that has started.
    pub user: Option<Name>,
    pub name: Option<Name>,
    /// `queued`, `running`, `finished` or `deleted`.
    pub state: &'static str,
}

#[derive(Serialize)]
pub struct LostReservation {
    pub id: String,
    pub owner: Option<Name>,
}

#[derive(Serialize)]
pub struct DoubtfulReservation {
    pub id: String,
    /// Of its next occurrence.
    pub end: Time,
}

fn doubtful_reservations(saved: &Saved, jobs: &BTreeMap<JobId, Job>, server: &str) -> Vec<DoubtfulReservation> {
    let in_use: HashSet<&Name> = jobs.values().filter(|job| job.end().is_none()).map(|job| &job.queue).collect();
    let doubtful = saved.reservations.iter().filter(|held| held.may_have_other_times && in_use.contains(&held.name));
    doubtful.map(|held| DoubtfulReservation { id: held.full_id(server), end: held.next().end }).collect()
}

fn lost_reservations(log: &AccountingLog, first_number: u64) -> Vec<LostReservation> {
    let lost = log.reservations.range(first_number..).filter(|(_, records)| !records.is_gone);
    lost.map(|(_, records)| LostReservation { id: records.id.clone(), owner: records.owner.clone() }).collect()
}

fn revived_reservations(log: &AccountingLog, saved: &Saved) -> Vec<String> {
    let doubtful = saved.reservations.iter().filter(|reservation| reservation.may_have_other_times);
    let logged = doubtful.filter_map(|reservation| log.reservations.get(&reservation.number));
    logged.filter(|records| records.is_gone).map(|records| records.id.clone()).collect()
}

fn lost_jobs(log: &AccountingLog, first_number: u64, server: &str) -> Vec<LostJob> {
    let mut lost = Vec::new();
    for (id, own) in log.jobs.range(JobId::whole(first_number)..).filter(|(id, _)| id.index.is_none()) {
        let elements = || log.elements(*id).map(|(_, records)| records);
        let described = elements().chain([own]).find(|records| records.user.is_some()).unwrap_or(own);
        let is_running = elements().chain([own]).any(|records| matches!(records.fate, Fate::Running { .. }));
        lost.push(LostJob {
            id: format!("{id}{}.{server}", if own.is_array { "[]" } else { "" }),
            user: described.user.clone(),
            name: described.name.clone(),
            state: match own.fate {
                Fate::Ended { .. } => "finished",
                _ if is_running => "running",
                _ if own.deleted_by.is_some() => "deleted",
                _ => "queued",
            },
        });
    }
    lost
}

/// The files of a backup, which are removed again however the restore ends.
struct Extracted(Home);

impl Extracted {
    fn of(backup: &Store, home: &Home) -> anyhow::Result<Self> {
        let folder = home.private().join("restoring");
        let _ = std::fs::remove_dir_all(&folder);
        let extracted = Self(Home(folder.clone()));
        backup.extract_attachments(&folder)?;
        Ok(extracted)
    }
}

impl Drop for Extracted {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0.0);
    }
}

/// Moves the backup's accounting files into the home, except where that has a file for the day.
fn restore_accounting(home: &Home, extracted: &Home) -> anyhow::Result<()> {
    for entry in extracted.accounting().read_dir().into_iter().flatten() {
        let entry = entry?;
        let path = home.accounting().join(entry.file_name());
        if !path.exists() {
            std::fs::File::open(entry.path())?.sync_all()?;
            std::fs::rename(entry.path(), &path)?;
            sync_folder_of(&path)?;
        }
    }
    Ok(())
}

fn former_head(saved: &Saved, name: &Name, layout: Option<Vec<u8>>) -> FormerHead {
    let own = saved.peers.iter().find(|peer| peer.name == *name && (peer.is_local || peer.is_head));
    FormerHead {
        layout,
        agent: own.map(|peer| peer.contact.clone()).unwrap_or_default(),
        is_node: saved.nodes.iter().any(|node| node.name == *name),
    }
}

/// Whether a cluster has had no job and no reservation, and no host has joined it.
fn is_unused(place: &Place) -> bool {
    let Ok(saved) = Store::open_to_read(place).and_then(|store| store.load()) else { return false };
    saved.next_number <= 1 && saved.peers.iter().all(|peer| peer.is_local || peer.is_head)
}

/// The server's log is where `tracejob` looks.
fn log_restore(home: &Home, file: &Path, restored: &Restored) {
    let mut log = Log::new(home.logs(), format!("Server@{}", restored.name));
    log.write("Svr", "server", &format!("restored from {}", file.display()));
    for LostJob { id, state, .. } in &restored.lost {
        log.write("Job", id, &format!("lost by pawl restore, since it was submitted after the backup; it was {state}"));
    }
}

/// No server may be running. `place` replaces the home's choice of database. `next_number` is for an administrator who
/// knows how far the job numbers had got.
pub fn restore(home: &Home, file: &Path, place: Option<Place>, next_number: Option<u64>) -> anyhow::Result<Restored> {
    let unfit = || format!("cannot use the backup {}", file.display());
    file.metadata().with_context(unfit)?;
    let backup = Store::open_to_read(&Place::File(file.into())).with_context(unfit)?;
    let taken: Time =
        backup.note(Note::Taken).with_context(unfit)?.context("`pawl backup` did not make it").with_context(unfit)?;
    let authority = database::authority(&backup).with_context(unfit)?.map(|key| key.public().to_string());
    let _lock = lock_home(home)?;
    let place = match place {
        Some(place) => place,
        None => database::place(home)?,
    };
    let mut high_water = HighWaterMark::read(home)?;
    let old = open_if_in_use(&place).ok().flatten();
    let other_cluster = high_water.authority.take_if(|own| Some(&*own) != authority.as_ref());
    if other_cluster.is_some() {
        ensure!(
            high_water.reached <= 1 && is_unused(&database::place(home)?),
            "it is a backup of another cluster than this home's, which has had jobs or other hosts. To put it in that one's \
             place, run `pawl down`, move {} aside, and restore again",
            home.0.display()
        );
    }
    let old_epoch = old.as_ref().and_then(|old| old.lease().ok()).map_or(0, |lease| lease.epoch);

    // All is prepared in a copy, so that nothing is replaced by a backup that turns out to be damaged.
    let draft_path = home.private().join("restoring.db");
    backup.back_up(&draft_path).with_context(unfit)?;
    let draft_place = Place::File(draft_path.clone());
    let mut draft = Store::open(&draft_place)?;
    let epoch = lease::take_lead_or_fail(&mut draft, &draft_place, "", high_water.epoch.max(old_epoch))?;
    draft.migrate(&draft_path.with_extension("old"))?;
    let mut saved = draft.load()?;
    let mut server = saved.server.clone().context("it holds no cluster").with_context(unfit)?;
    let name = server.name.clone();
    let dialect = server.dialect();

    // This comes first, since the backup's files lack the time after it.
    let log_whole_since = coverage::update(&home.accounting(), pawl_host::now());
    let journal_whole_since = coverage::update(&home.journal(), pawl_host::now());
    let extracted = Extracted::of(&backup, home).with_context(unfit)?;
    restore_accounting(home, &extracted.0).context("cannot write the accounting log")?;
    let layout = std::fs::read(extracted.0.layout()).ok();
    let is_ours =
        |old: &&Store| database::authority(old).ok().flatten().map(|key| key.public().to_string()) == authority;
    for store in [Some(&draft), old.as_ref().filter(is_ours)].into_iter().flatten() {
        accounting_log::complete(home, store.outbox().unwrap_or_default())
            .context("cannot write the accounting log")?;
    }
    // A backup of a database that had lost its latest commits is older than its date.
    let last_commit = draft.stored_position()?;
    let since = if last_commit.at > 0 { last_commit.at.min(taken) } else { taken };
    let mut log = AccountingLog::read(&home.accounting(), since).context("cannot read the accounting log")?;
    let mut live = BTreeMap::new();
    draft.each_job_of_part(0, 1, |job| {
        live.insert(job.id, job);
    })?;
    let mut journal = Journal::read(&home.journal(), since, last_commit, &live).context("cannot read the journal")?;
    let has_mark = high_water.authority.is_some();
    // A server of format 1 kept no journal. A bare machine has no records at all of the time since, so none is left out.
    journal.has_gap |= has_mark && (backup.format() == 1 || journal_whole_since > since);
    // Only the old database can tell a head what another has done while it was away.
    let has_other_heads = saved.peers.iter().filter(|peer| peer.is_head).count() > 1;
    let is_mark_current = has_mark && (!has_other_heads || old.as_ref().filter(is_ours).is_some());
    let is_journal_whole = is_mark_current && high_water.created <= taken && !journal.has_gap;
    let is_log_whole = is_journal_whole && log_whole_since <= since;
    let mut changes = reservations::update(&mut saved, is_journal_whole.then_some(&journal), pawl_host::now());
    let places = Places::of(&saved, pawl_host::now());
    let Review { jobs, changed, held, .. } =
        Review::of(live, &places, &mut log, &journal, is_log_whole, pawl_host::now());

    let stale_notes = [Some(&draft), old.as_ref()].into_iter().flatten().map(|store| store.note::<u64>(Note::Stale));
    let known = [
        stale_notes.flatten().flatten().max().map_or(0, |reached| reached + STRIDE),
        saved.next_number,
        log.jobs.last_key_value().map_or(0, |(id, _)| id.number + 1),
        old.as_ref().and_then(|old| old.next_number().ok()).unwrap_or(0),
        if has_mark { high_water.reached + STRIDE } else { 0 },
    ];
    let known = known.into_iter().max().unwrap_or(1);
    let guessed =
        known + if is_mark_current { 0 } else { MOST_JOBS_A_SECOND * (pawl_host::now() - taken + 1).max(1) as u64 };
    let next_number = next_number.unwrap_or(guessed);
    ensure!((known..1 << 62).contains(&next_number), "the next job number must be at least {known}, and below 2^62");
    server.restored_below = saved.next_number;
    if !is_log_whole {
        server.settings.set(ServerKey::SCHEDULING, false);
        for (_, settings) in &mut server.schedulers {
            settings.set(SchedulerKey::SCHEDULING, false);
        }
    }
    let ended = jobs.values().filter(|job| job.end().is_some()).count();
    let queued = jobs.len() - ended;
    let doubtful_reservations = doubtful_reservations(&saved, &jobs, &name);
    changes.extend(jobs.into_values().filter(|job| changed.contains(&job.id)).map(|job| Change::Job(Arc::new(job))));
    changes.extend(nodes::changes(&saved.nodes, &journal, pawl_host::now()));
    changes.extend([Change::NextNumber(next_number), Change::Server(Arc::new(server))]);
    draft.commit(&changes, &[], &[])?;
    draft.prune_outbox(None)?;
    draft.put_note(Note::Taken, None::<&Time>)?;
    draft.put_note(Note::Moved, None::<&String>)?;
    draft.put_note(Note::Stale, None::<&u64>)?;

    // This can fail, so it comes before the database is replaced. It replaces nothing, and can be done again.
    let site_files = site_files::restore(home, &extracted.0, !has_mark)?;
    let aside = if place.is_postgres() {
        let mut target = Store::open(&place).with_context(|| database::unusable(&place))?;
        let theirs = database::authority(&target).ok().flatten().map(|key| key.public().to_string());
        ensure!([&None, &authority, &other_cluster].contains(&&theirs), "the database {place} holds another cluster");
        lease::take_lead_or_fail(&mut target, &place, &high_water.id, epoch).context("stop the other heads first")?;
        let aside = old.map(|_| maintenance::fresh_folder(home)).transpose()?;
        if let Some(aside) = &aside {
            target.back_up(&aside.join("pawl.db")).with_context(|| {
                format!("{place} cannot be copied before it is replaced; name an empty database instead")
            })?;
        }
        target.fill_from(&draft)?;
        target.resign()?;
        drop(draft);
        std::fs::remove_file(&draft_path)?;
        aside
    } else {
        drop(draft);
        drop(old);
        let aside = maintenance::set_files_aside(home)?;
        std::fs::rename(&draft_path, home.database())?;
        sync_folder_of(&home.database())?;
        aside
    };
    if !is_mark_current {
        // Another restore of this backup must not take the new mark for a record of the time since.
        high_water.created = high_water.created.max(taken + 1);
    }
    high_water.reset(&Store::open(&place)?, authority, epoch)?;
    database::set(home, &place)?;
    let restored = Restored {
        dialect,
        taken,
        jobs: queued,
        held: is_log_whole.then_some(held.len()),
        ended,
        lost: lost_jobs(&log, saved.next_number, &name),
        lost_reservations: lost_reservations(&log, saved.next_number),
        revived_reservations: revived_reservations(&log, &saved),
        doubtful_reservations,
        next_number,
        aside,
        head: former_head(&saved, &name, layout),
        site_files,
        replaces_cluster: other_cluster.is_some(),
        name,
    };
    log_restore(home, file, &restored);
    Ok(restored)
}

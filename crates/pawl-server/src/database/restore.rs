//! Putting a backup in place of the database, without repeating what has happened since it was taken.

use crate::database::high_water::{HighWaterMark, STRIDE};
use crate::database::{self, lease, maintenance, open_if_in_use};
use crate::settings::lock_home;
use anyhow::{Context, ensure};
use pawl_host::home::Home;
use pawl_host::log;
use pawl_model::attribute::ServerKey;
use pawl_model::id::{JobId, JobRef};
use pawl_model::job::{Holds, Job};
use pawl_model::message::Change;
use pawl_model::site::Server;
use pawl_model::{Dialect, Name, Time};
use pawl_store::{Note, Place, Store};
use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// More job numbers than a server hands out in a second.
const MOST_JOBS_A_SECOND: u64 = 20_000;

pub struct Restored {
    pub name: Name,
    pub dialect: Dialect,
    pub taken: Time,
    pub jobs: usize,
    /// How many are held, since they have run after the backup. None if that is unknown, and scheduling is off.
    pub held: Option<usize>,
    pub next_number: u64,
    /// Where the database that was replaced is kept.
    pub aside: Option<PathBuf>,
}

/// What the accounting log says of the time since a backup.
#[derive(Default)]
struct SinceBackup {
    started: HashSet<u64>,
    ended: HashSet<JobId>,
    last_number: u64,
}

impl SinceBackup {
    fn read(home: &Home, taken: Time) -> std::io::Result<Self> {
        let mut since = Self::default();
        let first_day = log::file_name(log::local(taken - 86_400).date());
        for entry in std::fs::read_dir(home.accounting())? {
            let entry = entry?;
            if entry.file_name() >= *first_day {
                for line in BufReader::new(std::fs::File::open(entry.path())?).split(b'\n') {
                    since.note(&String::from_utf8_lossy(&line?), taken);
                }
            }
        }
        Ok(since)
    }

    fn note(&mut self, line: &str, taken: Time) {
        let [_, kind, id, rest] = line.splitn(4, ';').collect::<Vec<_>>()[..] else { return };
        let Some(id) = JobRef::parse(id).map(|job| job.id()) else { return };
        let mut starts = rest.split(' ').filter_map(|pair| pair.strip_prefix("start=")?.parse::<Time>().ok());
        self.last_number = self.last_number.max(id.number);
        match kind {
            "S" if starts.any(|start| start >= taken) => {
                self.started.insert(id.number);
            }
            "E" | "A" => {
                self.ended.insert(id);
            }
            _ => {}
        }
    }

    fn has_run(&self, job: &Job) -> bool {
        self.ended.contains(&job.id) || (job.running().is_none() && self.started.contains(&job.id.number))
    }
}

/// What a restore does to the backup's live jobs.
struct Review {
    changes: Vec<Change>,
    jobs: usize,
    newly_held: usize,
}

fn review(store: &Store, since: &SinceBackup) -> anyhow::Result<Review> {
    let mut changes = Vec::new();
    let mut jobs = 0;
    let mut held = 0;
    store.each_job_of_part(0, 1, |mut job| {
        let has_run = since.has_run(&job);
        jobs += 1;
        if has_run {
            held += 1;
            job.holds = job.holds.with(Holds::SYSTEM);
            job.comment = Some("held by pawl restore, since it ran or ended after the backup".into());
            // Its next attempt must not be taken for the one that a node may still have.
            job.attempts += u32::from(job.running().is_none() && job.array.is_none());
        }
        // A node that lacks this attempt may have finished and forgotten it, which is no reason to start it again.
        let was_running = job.running().is_some();
        if let Some(run) = job.running_mut() {
            run.boot = Name::default();
        }
        if has_run || was_running {
            changes.push(Change::Job(Arc::new(job)));
        }
    })?;
    Ok(Review { changes, jobs, newly_held: held })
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
    ensure!(
        high_water.authority.is_none() || high_water.authority == authority,
        "it is a backup of another cluster than this home's"
    );

    // All is prepared in a copy, so that nothing is replaced by a backup that turns out to be damaged.
    let draft_path = home.private().join("restoring.db");
    backup.back_up(&draft_path).with_context(unfit)?;
    let draft_place = Place::File(draft_path.clone());
    let since = SinceBackup::read(home, taken).context("cannot read the accounting log")?;
    let mut draft = Store::open(&draft_place)?;
    let epoch = lease::take_lead_or_fail(&mut draft, &draft_place, "", high_water.epoch)?;
    draft.migrate(&draft_path.with_extension("old"))?;
    let Review { mut changes, jobs, newly_held: held } = review(&draft, &since)?;

    let old = open_if_in_use(&place).ok().flatten();
    let has_mark = high_water.authority.is_some();
    let known = [
        draft.next_number()?,
        since.last_number + 1,
        old.as_ref().and_then(|old| old.next_number().ok()).unwrap_or(0),
        if has_mark { high_water.reached + STRIDE } else { 0 },
    ];
    let known = known.into_iter().max().unwrap_or(1);
    let guessed = known + if has_mark { 0 } else { MOST_JOBS_A_SECOND * (pawl_host::now() - taken + 1).max(1) as u64 };
    let next_number = next_number.unwrap_or(guessed);
    ensure!((known..1 << 62).contains(&next_number), "the next job number must be at least {known}, and below 2^62");
    let mut server: Server = draft.load()?.server.context("it holds no cluster").with_context(unfit)?;
    if !has_mark {
        server.settings.set(ServerKey::SCHEDULING, false);
    }
    let name = server.name.clone();
    let dialect = server.dialect();
    changes.extend([Change::NextNumber(next_number), Change::Server(Arc::new(server))]);
    draft.commit(&changes, &[], &[])?;
    draft.prune_outbox(None)?;
    draft.put_note(Note::Taken, None::<&Time>)?;
    draft.put_note(Note::Moved, None::<&String>)?;

    let aside = if place.is_postgres() {
        let mut target = Store::open(&place).with_context(|| database::unusable(&place))?;
        let theirs = database::authority(&target).ok().flatten().map(|key| key.public().to_string());
        ensure!(theirs.is_none() || theirs == authority, "the database {place} holds another cluster");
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
        aside
    };
    high_water.authority = authority;
    high_water.reached = next_number;
    high_water.epoch = epoch;
    high_water.write()?;
    database::set(home, &place)?;
    Ok(Restored { name, dialect, taken, jobs, held: has_mark.then_some(held), next_number, aside })
}

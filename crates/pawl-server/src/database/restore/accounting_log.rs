//! What the accounting log says has become of each job. With the journal, it is the record of the time since a
//! backup.

use crate::accounting::files::destination;
use jiff::civil::DateTime;
use pawl_host::home::Home;
use pawl_host::log;
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::job::{Outcome, Run};
use pawl_model::message::{Requeue, StartedAttempt};
use pawl_model::{Name, Time, bounds};
use pawl_sim::accounting::{self, Record};
use pawl_store::OutboxEntry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Result, Write};
use std::path::{Path, PathBuf};

/// What a job's last record says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Fate {
    #[default]
    Waiting,
    Running {
        started: Time,
    },
    Ended {
        at: Option<Time>,
        outcome: Outcome,
        run: Option<Box<Run>>,
    },
}

#[derive(Clone, Debug)]
pub enum LatestAttempt {
    Started(Box<StartedAttempt>),
    Requeued(Requeue),
}

#[derive(Clone, Debug, Default)]
pub struct Records {
    pub fate: Fate,
    /// From the journal, and only if that has one since the backup.
    pub latest_attempt: Option<LatestAttempt>,
    /// From the journal. It has the reason that an exit status lacks.
    pub outcome: Option<Outcome>,
    /// The one that it was last in.
    pub queue: Option<Name>,
    /// How often it has been started.
    pub starts: u32,
    /// Whose `qdel` has named it. Of an array, it may have named only some elements.
    pub deleted_by: Option<Name>,
    pub is_array: bool,
    /// It tells the job from an earlier one of its number, as from before `pbs_server -t create`.
    pub created: Option<Time>,
    pub user: Option<Name>,
    pub name: Option<Name>,
}

#[derive(Default)]
pub struct ReservationRecords {
    pub id: String,
    pub owner: Option<Name>,
    /// It was deleted, or is over.
    pub is_gone: bool,
}

#[derive(Default)]
pub struct AccountingLog {
    pub jobs: BTreeMap<JobId, Records>,
    /// By number.
    pub reservations: BTreeMap<u64, ReservationRecords>,
}

fn reservation_number(id: &str) -> Option<u64> {
    id.strip_prefix(['R', 'S', 'M'])?.split('.').next()?.parse().ok()
}

fn outcome(pairs: &HashMap<&str, &str>) -> Outcome {
    let Some(status) = pairs.get("Exit_status").and_then(|text| text.parse().ok()) else {
        return Outcome::Aborted("it was aborted".into());
    };
    let why = format!("it ended with status {status}");
    accounting::outcome(status, pairs).unwrap_or(match status {
        -1 => Outcome::NotStarted(why),
        -4 => Outcome::Lost(why),
        _ => Outcome::Aborted(why),
    })
}

fn run(pairs: &HashMap<&str, &str>, started: Time, ended: Time) -> Option<Box<Run>> {
    let nodes = accounting::nodes(pairs)?;
    let is_sound = nodes.iter().map(|(_, cpus)| u64::from(*cpus)).sum::<u64>() <= bounds::RANKS;
    let usage = accounting::usage(pairs, ended.abs_diff(started));
    is_sound.then(|| Run::as_logged(&nodes, started, usage))?.map(Box::new)
}

/// Reads a folder of daily files from the day before `since` on, which allows for a change of the time zone.
pub fn each_line_since(folder: &Path, since: Time, mut take: impl FnMut(&[u8])) -> Result<()> {
    let first_day = log::file_name(log::local(since - 86_400).date());
    let mut names = folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    names.sort();
    for path in names.iter().filter(|name| **name >= *first_day).map(|name| folder.join(name)) {
        if path.is_file() {
            for line in BufReader::new(File::open(path)?).split(b'\n') {
                take(&line?);
            }
        }
    }
    Ok(())
}

impl AccountingLog {
    pub fn read(folder: &Path, since: Time) -> Result<Self> {
        let mut all = Self::default();
        let local_since = log::local(since).datetime();
        each_line_since(folder, since, |line| {
            if let Some(record) = accounting::records(&String::from_utf8_lossy(line)).next() {
                all.note(&record, local_since);
            }
        })?;
        Ok(all)
    }

    fn note(&mut self, record: &Record, since: DateTime) {
        let Record { date: stamp, kind, id, .. } = *record;
        let pairs = record.pairs();
        let value = |name: &str| pairs.get(name).copied();
        if let Some(number) = reservation_number(id) {
            let records = self.reservations.entry(number).or_default();
            records.id = id.into();
            records.is_gone = matches!(kind, "K" | "k");
            if kind == "U" {
                records.owner = value("requestor").map(Name::from);
            }
            return;
        }
        let Some(job) = JobRef::parse(id) else { return };
        let time = |name| value(name).and_then(|text| text.parse::<Time>().ok());
        let is_before_backup = || DateTime::strptime(log::STAMP, stamp).is_ok_and(|at| at < since);
        let records = self.jobs.entry(job.id()).or_default();
        match kind {
            "Q" => *records = Records { starts: records.starts, ..Records::default() },
            "S" => {
                records.fate = Fate::Running { started: time("start").unwrap_or_default() };
                records.starts += 1;
            }
            "R" => records.fate = Fate::Waiting,
            // The backup has the outcome of this, and the array may have gone on without those elements.
            "D" if job.part == Part::Array && is_before_backup() => {}
            "D" => records.deleted_by = Some(value("requestor").unwrap_or_default().into()),
            "E" | "A" => {
                let at = time("end");
                let run = time("start").zip(at).and_then(|(started, ended)| run(&pairs, started, ended));
                records.fate = Fate::Ended { at, outcome: outcome(&pairs), run };
            }
            _ => return,
        }
        // `qorder` can change a job's queue without a record, so the backup knows better than an earlier one.
        if let Some(queue) = value("queue").filter(|_| kind != "Q" || !is_before_backup()) {
            records.queue = Some(queue.into());
        }
        records.is_array = job.part == Part::Array;
        records.created = time("ctime").or(records.created);
        records.user = value("user").map(Name::from).or(records.user.take());
        records.name = value("jobname").map(Name::from).or(records.name.take());
    }

    /// The indices of an array that have records.
    pub fn elements(&self, array: JobId) -> impl Iterator<Item = (u32, &Records)> {
        self.jobs.range(array.elements()).filter_map(|(id, records)| Some((id.index?, records)))
    }
}

/// Appends those lines of an outbox that its server did not get to write.
pub fn complete(home: &Home, outbox: Vec<(i64, OutboxEntry)>) -> Result<()> {
    let mut texts: BTreeMap<PathBuf, String> = BTreeMap::new();
    for (path, lines) in outbox.into_iter().filter_map(|(_, entry)| destination(home, entry)) {
        *texts.entry(path).or_default() += &lines;
    }
    for (path, text) in texts {
        let mut file = File::options().append(true).create(true).open(&path)?;
        let old = std::fs::read(&path)?;
        let written: HashSet<&[u8]> = old.split(|byte| *byte == b'\n').collect();
        let missing: String = text
            .split_inclusive('\n')
            .filter(|line| !written.contains(line.trim_end_matches('\n').as_bytes()))
            .collect();
        // A crash or a full disk may have cut the last line short.
        if old.last().is_some_and(|byte| *byte != b'\n') {
            file.write_all(b"\n")?;
        }
        file.write_all(missing.as_bytes())?;
        file.sync_data()?;
    }
    Ok(())
}

//! The jobs of accounting logs.

use pawl_model::Time;
use pawl_model::attribute::Edit;
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::job::{Outcome, Usage};
use pawl_model::message::ImportedJob;
use pawl_sim::accounting::{Record, nodes, outcome, records, usage};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct History {
    jobs: BTreeMap<JobId, ImportedJob>,
    /// The highest job number in any record.
    pub last_number: Option<u64>,
    pub too_old: usize,
    /// End records that lack a user, a time or the nodes, as those of jobs that never ran do.
    pub incomplete: usize,
}

pub(crate) fn is_log(text: &str) -> bool {
    records(&text[..text.floor_char_boundary(1 << 16)]).next().is_some()
}

fn imported_job(id: JobId, record: &Record) -> Option<ImportedJob> {
    let pairs = record.pairs();
    let time = |name| pairs.get(name)?.parse::<Time>().ok().filter(|time| (1..1 << 39).contains(time));
    let started = time("start")?;
    let ended = time("end")?.max(started);
    let eligible = time("etime").unwrap_or(started).min(started);
    let status = pairs.get("Exit_status")?.parse().ok()?;
    let labels = [("jobname", "Job_Name"), ("account", "Account_Name"), ("project", "project")];
    let labels = labels.into_iter().filter_map(|(name, attribute)| Some(Edit::set(attribute, *pairs.get(name)?)));
    Some(ImportedJob {
        id,
        user: (*pairs.get("user")?).into(),
        group: (*pairs.get("group")?).into(),
        queue: (*pairs.get("queue")?).into(),
        edits: labels.chain(pawl_sim::accounting::request(&pairs)).collect(),
        created: time("ctime").unwrap_or(eligible).min(eligible),
        eligible,
        started,
        ended,
        outcome: outcome(status, &pairs)
            .unwrap_or_else(|| Outcome::Aborted(format!("the old server ended it with status {status}"))),
        nodes: nodes(&pairs)?,
        usage: usage(&pairs, (ended - started) as u64),
        elements: None,
    })
}

/// The array of these elements, whose own record TORQUE does not write.
fn array_of(elements: &[ImportedJob]) -> Option<ImportedJob> {
    let first = elements.first().filter(|first| first.id.index.is_some())?;
    let failed = elements.iter().filter(|one| one.outcome != Outcome::Exited(0)).count();
    let earliest = |time: fn(&ImportedJob) -> Time| elements.iter().map(time).min();
    Some(ImportedJob {
        id: first.id.parent(),
        created: earliest(|one| one.created)?,
        eligible: earliest(|one| one.eligible)?,
        started: earliest(|one| one.started)?,
        ended: elements.iter().map(|one| one.ended).max()?,
        outcome: Outcome::Exited((failed > 0).into()),
        nodes: Vec::new(),
        usage: Usage::default(),
        elements: Some((elements.iter().filter_map(|one| one.id.index).collect(), failed as u64)),
        ..first.clone()
    })
}

impl History {
    /// Takes in the jobs that ended at `oldest` or later. Of a job that ended twice, the later end counts.
    pub fn add(&mut self, log: &str, oldest: Time) {
        for (record, job) in records(log).filter_map(|record| JobRef::parse(record.id).map(|job| (record, job))) {
            self.last_number = self.last_number.max(Some(job.number));
            if record.kind != "E" || job.part == Part::Array {
                continue;
            }
            match imported_job(job.id(), &record) {
                None => self.incomplete += 1,
                Some(imported) if imported.ended < oldest => self.too_old += 1,
                Some(imported) if self.jobs.get(&imported.id).is_some_and(|known| known.ended > imported.ended) => {}
                Some(imported) => {
                    self.jobs.insert(imported.id, imported);
                }
            }
        }
    }

    pub fn count(&self) -> usize {
        self.jobs.len()
    }

    /// In the order of their ends, with each array before its elements.
    pub fn into_jobs(self) -> Vec<ImportedJob> {
        let jobs = Vec::from_iter(self.jobs.into_values());
        let families = jobs.chunk_by(|one, next| one.id.number == next.id.number && one.id.index.is_some());
        let mut families: Vec<Vec<ImportedJob>> =
            families.map(|family| array_of(family).into_iter().chain(family.iter().cloned()).collect()).collect();
        families.sort_by_key(|family| family[0].ended);
        families.concat()
    }
}

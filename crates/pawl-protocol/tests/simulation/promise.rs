//! The promise, judged by what users were told and what really ran.

use crate::host::{Deed, Host};
use crate::server::Database;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Outcome, RunId};
use std::collections::{BTreeMap, BTreeSet};

macro_rules! require {
    ($holds:expr, $($breach:tt)+) => {
        if !$holds {
            return Err(format!($($breach)+));
        }
    };
}

#[derive(Default)]
pub struct Promise {
    /// By the number of the request, which is the job's name too.
    pub acknowledged: BTreeMap<usize, JobId>,
    /// The jobs whose node a server has missed for `node_fail_requeue`, or whose fresh end a power cut may have taken.
    pub excused: BTreeSet<JobId>,
    began: BTreeSet<RunId>,
    finished: BTreeMap<JobId, i32>,
}

impl Promise {
    pub fn acknowledge(&mut self, request: usize, id: JobId) -> Result<(), String> {
        let first = *self.acknowledged.entry(request).or_insert(id);
        require!(first == id, "request {request} made two jobs, {first} and {id}");
        Ok(())
    }

    pub fn observe(&mut self, deed: &Deed, database: &Database) -> Result<(), String> {
        match *deed {
            Deed::Exposed(id) => {
                self.excused.insert(id.job);
            }
            Deed::Finished(id, code) => {
                self.finished.insert(id.job, code);
            }
            Deed::Began(id) => {
                let stored = database.disk.jobs.get(&id.job).filter(|job| job.attempts >= id.attempt);
                let job = stored.ok_or(format!("{id:?} runs and is not on disk"))?;
                require!(!self.began.contains(&id), "{id:?} is launched twice");
                let has_begun = self.began.iter().any(|earlier| earlier.job == id.job);
                require!(job.spec.is_rerunnable() || !has_begun, "job {} may not be rerun, and is", id.job);
                let has_finished = self.finished.contains_key(&id.job) && !self.excused.contains(&id.job);
                require!(!has_finished, "job {} had finished, and runs again", id.job);
                for on in job.dependencies.iter().map(|dependency| dependency.on) {
                    let has_ended = database.disk.jobs.get(&on).is_some_and(|job| job.end().is_some());
                    require!(has_ended, "job {} runs before {on} has ended", id.job);
                }
                self.began.insert(id);
            }
        }
        Ok(())
    }

    /// After every step.
    pub fn check(&self, database: &Database, hosts: &[Host]) -> Result<(), String> {
        let jobs = &database.disk.jobs;
        for (request, id) in &self.acknowledged {
            let is_there = jobs.get(id).is_some_and(|job| job.name()[1..].parse() == Ok(*request));
            require!(is_there, "job {id} was acknowledged and is lost");
        }
        let mut names = BTreeSet::new();
        for job in jobs.values().filter(|job| job.id.index.is_none()) {
            require!(names.insert(job.name()), "request {} made two jobs", job.name());
        }
        let mut running = BTreeSet::new();
        for id in hosts.iter().flat_map(Host::scripts) {
            require!(running.insert(id.job) || self.excused.contains(&id.job), "job {} runs twice at once", id.job);
        }
        Ok(())
    }

    /// Once the faults are over and the cluster has had time.
    pub fn conclude(&self, database: &Database, hosts: &[Host]) -> Result<(), String> {
        require!(hosts.iter().all(Host::is_clean), "a node is left with a process or a record");
        database
            .disk
            .jobs
            .values()
            .filter(|job| *job.queue != *crate::clocks::PARKED)
            .try_for_each(|job| self.conclude_job(job, database))
    }

    fn conclude_job(&self, job: &Job, database: &Database) -> Result<(), String> {
        let id = job.id;
        let end = job.end().ok_or(format!("job {} never ends", job.id))?;
        require!(end.outcome.failed_start().is_none(), "job {id} is lost to a sick node: {:?}", end.outcome);
        let records = database.ends.iter().filter(|ended| **ended == id).count();
        require!(records == 1, "job {id} has {records} end records");
        if job.array.is_none() && !self.excused.contains(&id) {
            let recorded = if let Outcome::Exited(code) = end.outcome { Some(code) } else { None };
            let real = self.finished.get(&id).copied();
            require!(recorded == real, "job {id} had finished with {real:?}, and is recorded as {:?}", end.outcome);
        }
        Ok(())
    }
}

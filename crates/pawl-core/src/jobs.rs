//! The life of a job, from waiting to its end. Every change of a job passes through [`Jobs::put`].

mod accrual;
mod arrays;
mod attempts;
mod checkpoints;
pub(crate) mod deadlines;
mod dependencies;
mod ending;
mod failed_starts;
mod forced_rerun;
mod node_hooks;
mod node_release;
mod postqueuejob;
mod preemption;
mod restored;
mod reviews;
mod routing;
mod runjob;
mod runone;
mod sisters;

pub(crate) use dependencies::Reciprocal;
pub(crate) use failed_starts::LONGEST_PAUSE;
pub(crate) use restored::may_have_left;
pub(crate) use sisters::{outlives_sisters, starts_without};

use crate::admission::{Admitted, Site};
use crate::state::{Cluster, History, Transaction};
use crate::usage;
use pawl_model::fault::Fault;
use pawl_model::id::{JobId, JobRef};
use pawl_model::job::{Job, Pool, Progress, State};
use pawl_model::message::{Caller, Change, JobChange, JobEvent, JournalEntry, Subject};
use pawl_model::{Time, bounds};
use std::cell::Cell;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// The jobs, while one input is handled.
pub(crate) struct Jobs<'a> {
    pub tx: Transaction<'a>,
    history: &'a dyn History,
    pool: &'a mut Pool,
    /// The jobs that this input has ended, or None for those that it has purged.
    ended: HashMap<JobId, Option<Arc<Job>>>,
    /// Jobs that have moved on, and whose dependents have not been reviewed.
    advanced: VecDeque<(JobId, Progress)>,
    /// The `runone` groups whose members have not been reviewed.
    changed_groups: Vec<JobId>,
    /// Where each live array, and each job with dependencies, stands among the changes. One input can change it once for
    /// each element or dependency, and only its last version need be kept.
    positions: HashMap<JobId, usize>,
    /// What this input has read of the history, as `bounds::HISTORY_BYTES` counts it.
    history_bytes: Cell<u64>,
}

impl<'a> Jobs<'a> {
    pub fn new(tx: Transaction<'a>, history: &'a dyn History, pool: &'a mut Pool) -> Self {
        Self {
            tx,
            history,
            pool,
            ended: HashMap::new(),
            advanced: VecDeque::new(),
            changed_groups: Vec::new(),
            positions: HashMap::new(),
            history_bytes: Cell::new(0),
        }
    }

    pub fn cluster(&self) -> &Cluster {
        self.tx.cluster
    }

    pub fn now(&self) -> Time {
        self.tx.now.unix
    }

    pub fn site(&self) -> Site<'_> {
        Site { cluster: self.cluster(), now: self.now() }
    }

    /// Stores a job's new version, indexes it, and notes what may follow from it.
    pub fn put(&mut self, mut job: Job) -> Arc<Job> {
        job.modified = self.now();
        job.drop_outdated_comment();
        job.awaits_hooks &= job.state == State::Waiting;
        job.awaits_victims = job.awaits_victims && job.state == State::Waiting && job.shown_holds().is_empty();
        let is_unstarted = job.state == State::Waiting && job.array.as_ref().is_none_or(|array| array.began.is_none());
        // The pause after a failed start does not cost a job the time that it has waited, nor do its hooks.
        let is_paused = job.failures().failed_starts > 0
            && job.holds.is_empty()
            && job.not_before.is_some()
            && job.not_before != job.spec.scheduling.execution_time;
        if job.is_eligible() {
            job.eligible.get_or_insert(self.now());
        } else if is_unstarted && !is_paused && !job.awaits_hooks {
            job.eligible = None;
        }
        let accrue_type = self.accrue_type_of(&job);
        job.set_accrue_type(accrue_type, self.now());
        job.spec = job.spec.tied_to(&job);
        if is_unstarted {
            self.pool.compact(&mut job);
        }
        let job = Arc::new(job);
        let old = self.cluster().job(job.id).cloned();
        let old = old.as_deref();
        let frees_nodes = old.is_some_and(|old| old.running().is_some());
        let becomes_eligible = job.is_eligible() && old.is_none_or(|old| !old.is_eligible());
        if !self.tx.pass.is_running || frees_nodes || becomes_eligible {
            self.tx.request_pass();
        }
        let has_moved_on = old.is_none_or(|old| old.progress() != job.progress());
        let is_awaited = || self.cluster().indexes.edges.on(job.id..=job.id).next().is_some();
        if has_moved_on && (is_awaited() || self.cluster().reviews.contains_key(&job.id)) {
            self.advanced.push_back((job.id, job.progress()));
        }
        usage::on_job_changed(&mut self.tx, old, &job);
        self.tx.cluster.put_job(job.clone());
        self.note_in_groups(old, &job);
        let is_unrouted = self.cluster().unrouted_job(job.id).is_some();
        self.tx.pass.routing.on_job_changed(job.id, old, is_unrouted);
        self.store(job.clone());
        job
    }

    /// Stores what `admit` has made of a job, and records an operator's override.
    pub fn put_admitted(&mut self, Admitted { mut job, overridden }: Admitted) -> Arc<Job> {
        job.awaits_hooks |= self.needs_postqueuejob_hooks(&job);
        // The operator's `qrun` was for the job as it was. Its owner could otherwise have any job preempted.
        let is_same_request = |old: &Arc<Job>| {
            old.queue == job.queue && old.spec.demand == job.spec.demand && old.spec.walltime == job.spec.walltime
        };
        if job.awaits_victims && !self.cluster().job(job.id).is_some_and(is_same_request) {
            job.awaits_victims = false;
        }
        let job = self.put(job);
        if let Some(by) = job.spec.overridden_by.clone().filter(|_| !overridden.is_empty()) {
            let rules = overridden.into_iter().map(|fault| fault.hint).collect();
            self.emit(&job, JobEvent::RulesOverridden { by, rules });
        }
        job
    }

    /// By itself, only for a job that was never live here.
    pub fn store(&mut self, job: Arc<Job>) {
        let changes = &mut self.tx.out.changes;
        if job.end().is_some() {
            self.ended.insert(job.id, Some(job.clone()));
        } else if job.array.is_some() || !job.dependencies.is_empty() || self.positions.contains_key(&job.id) {
            let position = *self.positions.entry(job.id).or_insert(changes.len());
            if let Some(earlier) = changes.get_mut(position) {
                *earlier = Change::Job(job);
                return;
            }
        }
        changes.push(Change::Job(job));
    }

    pub fn emit(&mut self, job: &Arc<Job>, event: JobEvent) {
        self.tx.emit(Subject::Job(job.clone(), event));
    }

    pub fn announce_queued(&mut self, job: &Arc<Job>) {
        let is_reserved = self.cluster().queue(&job.queue).is_ok_and(|queue| queue.reservation.is_some());
        self.emit(job, JobEvent::Queued { is_reserved });
    }

    /// For a change that a restore could not learn from the accounting log.
    pub fn journal(&mut self, id: JobId, change: JobChange) {
        self.tx.out.journal.push(JournalEntry::Job(id, change));
    }

    /// A copy to change and put.
    pub fn live(&self, id: JobId) -> Option<Job> {
        self.cluster().job(id).map(|job| Job::clone(job))
    }

    /// A job in any state, or an element that never became a job of its own.
    pub fn find(&self, id: JobId) -> Result<Option<Arc<Job>>, Fault> {
        self.cluster().find(id, self)
    }

    pub fn history_bytes(&self) -> u64 {
        self.history_bytes.get()
    }

    /// Before each look-up of a job that a user names.
    fn check_history_reads(&self) -> Result<(), Fault> {
        let what = "the size of the ended jobs that the command names, in bytes,";
        bounds::check(what, self.history_bytes.get(), bounds::HISTORY_BYTES)
    }

    /// The job that the caller names and may change. It may have ended.
    pub fn owned(&self, caller: &Caller, name: &JobRef) -> Result<Arc<Job>, Fault> {
        self.check_history_reads()?;
        let job = self.cluster().resolve(name, self.now(), |id| self.find(id))?;
        self.cluster().require_owner(caller, &job)?;
        Ok(job)
    }
}

impl History for Jobs<'_> {
    fn ended(&self, id: JobId) -> Result<Option<Arc<Job>>, Fault> {
        if let Some(ended) = self.ended.get(&id) {
            return Ok(ended.clone());
        }
        let found = self.history.ended(id)?;
        let size = found.as_ref().map_or(0, |job| job.size());
        self.history_bytes.update(|read| read + size.saturating_sub(bounds::ORDINARY_JOB_BYTES));
        Ok(found)
    }
}

//! Bringing a backup's jobs up to what the accounting log says has become of them.
//!
//! - A job that is over by now gets the end that the log has for it. A job whose present run the backup lacks is held.
//! - A dependency that has been met is marked so. One that cannot be met holds its job, and does not delete it.

use super::accounting_log::{AccountingLog, Fate, Records};
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Dependency, DependencyStatus, End, Holds, Job, Outcome, Progress, Run, State};
use pawl_model::{Name, Time};
use std::collections::{BTreeMap, HashMap, HashSet};

/// The live jobs of a backup.
pub struct Review<'a> {
    log: &'a AccountingLog,
    now: Time,
    pub jobs: BTreeMap<JobId, Job>,
    pub changed: HashSet<JobId>,
    pub held: HashSet<JobId>,
    /// How far the jobs have really come that have moved on.
    progress: HashMap<JobId, Progress>,
}

fn hold(job: &mut Job, why: &str) {
    job.holds = job.holds.with(Holds::SYSTEM);
    job.comment = Some(format!("held by pawl restore, since {why} after the backup").into());
    if let Some(array) = &mut job.array {
        array.change_holds(None, |holds| holds.with(Holds::SYSTEM));
    }
}

fn finish(job: &mut Job, at: Time, outcome: Outcome, run: Option<Run>, records: &Records) {
    if job.running().is_none() {
        job.comment = Some("ended after the backup, as pawl restore found in the accounting log".into());
    }
    if outcome != Outcome::Deleted {
        job.holds = Holds::NONE;
    }
    let deleted_by = records.deleted_by.clone();
    job.state = State::Ended(Box::new(End { at, outcome, run, deleted_by, is_from_restore: true }));
}

/// The job as its records leave it. None if they say nothing new.
fn replay(job: &Job, records: &Records, now: Time) -> Option<Job> {
    if records.created.is_some_and(|created| created != job.created) {
        return None;
    }
    let mut next = job.clone();
    match &records.fate {
        Fate::Ended { at, outcome, run } => {
            // The backup knows more of an attempt that it has, but for what that has used since.
            let run = match (job.running(), run.as_deref()) {
                (Some(own), Some(logged)) if own.started == logged.started => {
                    Some(Run { usage: logged.usage, ..own.clone() })
                }
                (own, logged) => logged.or(own).cloned(),
            };
            next.attempts = job.attempts.max(records.starts).max(run.is_some().into());
            finish(&mut next, at.unwrap_or(now), outcome.clone(), run, records);
        }
        Fate::Running { started } if job.running().is_none_or(|run| run.started != *started) => {
            next.state = State::Waiting;
            // Its next attempt must not be taken for the one that a node may still have.
            next.attempts += records.starts;
            hold(&mut next, "it was started");
        }
        Fate::Waiting if records.deleted_by.is_some() => {
            finish(&mut next, now, Outcome::Deleted, job.running().cloned(), records)
        }
        Fate::Running { .. } if records.deleted_by.is_some() => hold(&mut next, "it was deleted"),
        Fate::Running { .. } | Fate::Waiting => return None,
    }
    Some(next)
}

/// Counts in an array what has become of one of its elements.
fn count(array: &mut Job, before: &Job, after: &Job) {
    let Some(array) = &mut array.array else { return };
    array.running -= u64::from(before.running().is_some() && after.running().is_none());
    array.started += u64::from(before.attempts == 0 && after.attempts > 0);
    match after.end().map(|end| (&end.outcome, &end.deleted_by)) {
        Some((Outcome::Deleted, _) | (_, Some(_))) => array.deleted += 1,
        Some((Outcome::Exited(0), None)) => array.succeeded += 1,
        Some(_) => array.failed += 1,
        None => {}
    }
}

impl<'a> Review<'a> {
    /// `is_log_whole` is false if the log may lack some of the time since the backup.
    pub fn of(jobs: BTreeMap<JobId, Job>, log: &'a AccountingLog, is_log_whole: bool, now: Time) -> Self {
        let wholes = Vec::from_iter(jobs.keys().copied().filter(|id| id.index.is_none()));
        let mut review =
            Self { log, now, jobs, changed: HashSet::new(), held: HashSet::new(), progress: HashMap::new() };
        for id in wholes {
            if review.jobs[&id].array.is_some() {
                review.replay_array(id);
            } else {
                review.replay_job(id);
            }
        }
        review.settle_dependencies();
        for job in review.jobs.values_mut() {
            let id = job.id;
            if let Some(run) = job.running_mut() {
                // A node that lacks this attempt may have finished and forgotten it, which is no reason to start it again.
                run.boot = Name::default();
                run.may_have_ended = !is_log_whole;
                review.changed.insert(id);
            }
        }
        review
    }

    fn put(&mut self, mut job: Job) {
        job.modified = self.now;
        if job.end().is_some() {
            self.held.remove(&job.id);
        } else if job.array.is_none() {
            self.held.insert(job.id);
        }
        self.progress.insert(job.id, job.progress());
        self.changed.insert(job.id);
        self.jobs.insert(job.id, job);
    }

    fn replay_job(&mut self, id: JobId) {
        if let Some(next) = self.log.jobs.get(&id).and_then(|records| replay(&self.jobs[&id], records, self.now)) {
            self.put(next);
        }
    }

    fn replay_array(&mut self, id: JobId) {
        let old = self.jobs[&id].clone();
        let mut whole = old.clone();
        let mut elements = Vec::new();
        for (index, records) in self.log.elements(id) {
            // An element that is neither live nor pending had ended before the backup.
            let before = self.jobs.get(&id.element(index)).cloned().unwrap_or_else(|| old.element(index));
            if before.end().is_none()
                && let Some(after) = replay(&before, records, self.now)
            {
                count(&mut whole, &before, &after);
                elements.push(after);
            }
        }
        let own = self.log.jobs.get(&id).cloned().unwrap_or_default();
        let is_cut_short = own.deleted_by.is_some() || matches!(own.fate, Fate::Ended { .. });
        let Some(array) = whole.array.as_mut().filter(|_| is_cut_short || !elements.is_empty()) else { return };
        array.take(Some(&IndexSet::from_iter(elements.iter().filter_map(|element| element.id.index))));
        if array.started > 0 {
            let starts = elements.iter().filter_map(|element| Some(element.last_run()?.started));
            array.began.get_or_insert(starts.min().unwrap_or(self.now));
        }
        if array.is_over() {
            // The log does not say which elements a `qdel` of the array has ended, but it was at least one.
            if own.deleted_by.is_some() && array.deleted + array.failed == 0 && array.succeeded > 0 {
                array.succeeded -= 1;
                array.deleted += 1;
            }
            let outcome = Outcome::Exited(if array.deleted > 0 { 2 } else { i32::from(array.failed > 0) });
            let at = elements.iter().filter_map(|element| Some(element.end()?.at)).max().unwrap_or(self.now);
            finish(&mut whole, at, outcome, None, &own);
        } else if is_cut_short {
            // The log does not say which of its waiting elements are gone.
            hold(&mut whole, "some or all of its elements were deleted");
            self.held.insert(id);
            let waiting = self.jobs.range(id.elements()).map(|(_, element)| element);
            for mut element in Vec::from_iter(waiting.filter(|element| element.running().is_none()).cloned()) {
                hold(&mut element, "some or all of its array was deleted");
                self.put(element);
            }
        }
        for element in elements {
            self.put(element);
        }
        self.put(whole);
    }

    /// A job whose dependency can never be met is held in place of waiting, since what it waits for may have left the
    /// queue.
    fn settle_dependencies(&mut self) {
        for job in self.jobs.values_mut().filter(|job| job.state == State::Waiting) {
            let mut is_changed = false;
            let mut is_doomed = false;
            for (position, dependency) in job.dependencies.clone().iter().enumerate().filter(|(_, one)| one.is_open()) {
                let Some(progress) = self.progress.get(&dependency.on) else { continue };
                let status = dependency.status(*progress);
                is_doomed |= status == DependencyStatus::Never;
                if !dependency.met && status != DependencyStatus::NotYet {
                    job.dependencies.set(position, Dependency { met: true, ..*dependency });
                    is_changed = true;
                }
            }
            if is_doomed {
                hold(job, "a job that it depends on has made it unable to run");
                self.held.insert(job.id);
            }
            if is_changed || is_doomed {
                self.changed.insert(job.id);
            }
        }
    }
}

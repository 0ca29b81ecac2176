//! Bringing a backup's jobs up to what the accounting log and the journal say has become of them.
//!
//! - A job that is over by now gets the end that the log has for it. One that has started goes on, if the journal says
//!   where, and is held otherwise.
//! - A dependency that has been met is marked so. One that cannot be met holds its job, and does not delete it.

use super::accounting_log::{AccountingLog, Fate, LatestAttempt, Records};
use super::attempts::{self, Followed, Places};
use super::journal::Journal;
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{
    Condition, Dependency, DependencyStatus, End, Holds, Job, Outcome, Progress, Run, Stage, State, Stop,
};
use pawl_model::{Name, Time};
use std::collections::{BTreeMap, HashMap, HashSet};

/// The live jobs of a backup.
#[derive(Default)]
pub struct Review {
    now: Time,
    pub jobs: BTreeMap<JobId, Job>,
    pub changed: HashSet<JobId>,
    pub held: HashSet<JobId>,
    /// How far the jobs have really come that have moved on.
    progress: HashMap<JobId, Progress>,
    /// Of each array, the pending elements that were told to end: the chosen ones, or all.
    pub(super) pending_ends: HashMap<JobId, Vec<(Option<IndexSet>, Stop)>>,
    /// Of each array, the elements that this has ended.
    never_run: HashMap<JobId, IndexSet>,
}

pub(super) fn comment(job: &mut Job, holds: Holds, why: &str) {
    job.explain_holds(holds, format!("held by pawl restore, since {why} after the backup"));
}

fn hold(job: &mut Job, why: &str) {
    job.holds = job.holds.with(Holds::SYSTEM);
    comment(job, Holds::SYSTEM, why);
    if let Some(array) = &mut job.array {
        array.change_holds(None, |holds| holds.with(Holds::SYSTEM));
    }
}

fn finish(job: &mut Job, at: Time, outcome: Outcome, run: Option<Run>, deleted_by: Option<Name>) {
    if job.running().is_none() {
        job.set_comment(Some("ended after the backup, as pawl restore found in the accounting log".into()));
    }
    if outcome != Outcome::Deleted {
        job.holds = Holds::NONE;
    }
    job.state = State::Ended(Box::new(End { at, outcome, run, deleted_by, is_from_restore: true }));
}

/// The job as its records leave it. None if they say nothing new.
fn replay(job: &Job, records: &Records, places: &Places, now: Time) -> Option<Job> {
    if records.created.is_some_and(|created| created != job.created) {
        return None;
    }
    let mut next = job.clone();
    if records.latest_attempt.is_some() {
        next.regain_request();
    }
    let (attempts, known) = match &records.latest_attempt {
        Some(LatestAttempt::Started(attempt)) => (attempt.number, Some(&attempt.run)),
        Some(LatestAttempt::Requeued(requeue)) => (requeue.attempt, None),
        None => (job.attempts, job.running()),
    };
    match &records.fate {
        Fate::Ended { at, outcome, run } => {
            // The backup and the journal know more of an attempt than the log, but for what it has used.
            let run = match (known, run.as_deref()) {
                (Some(own), Some(logged)) if own.started == logged.started => {
                    Some(Run { usage: logged.usage, ..own.clone() })
                }
                (own, logged) => logged.or(own).cloned(),
            };
            next.attempts = attempts.max(records.starts).max(run.is_some().into());
            let outcome = records.outcome.as_ref().unwrap_or(outcome);
            finish(&mut next, at.unwrap_or(now), outcome.clone(), run, records.deleted_by.clone());
        }
        Fate::Waiting if records.deleted_by.is_some() => {
            next.attempts = attempts;
            finish(&mut next, now, Outcome::Deleted, known.cloned(), records.deleted_by.clone())
        }
        Fate::Running { .. } | Fate::Waiting => match attempts::follow(&mut next, records, places) {
            Followed::Untraceable => hold(&mut next, "it was started"),
            _ if records.deleted_by.is_some() => hold(&mut next, "it was deleted"),
            Followed::Changed => {}
            Followed::Unchanged => return None,
        },
    }
    if let Some(queue) = records.queue.as_ref().filter(|_| next.running().is_none()) {
        places.enter(&mut next, queue);
    }
    Some(next)
}

/// Counts in an array what has become of one of its elements.
fn count(array: &mut Job, before: &Job, after: &Job) {
    let Some(array) = &mut array.array else { return };
    array.running += u64::from(after.running().is_some());
    array.running -= u64::from(before.running().is_some());
    array.started += u64::from(before.attempts == 0 && after.attempts > 0);
    match after.end().map(|end| (&end.outcome, &end.deleted_by)) {
        Some((Outcome::Deleted, _) | (_, Some(_))) => array.deleted += 1,
        Some((Outcome::Exited(0), None)) => array.succeeded += 1,
        Some(_) => array.failed += 1,
        None => {}
    }
}

impl Review {
    /// `is_log_whole` is false if the log may lack some of the time since the backup.
    pub fn of(
        jobs: BTreeMap<JobId, Job>,
        places: &Places,
        log: &mut AccountingLog,
        journal: &Journal,
        is_log_whole: bool,
        now: Time,
    ) -> Self {
        let wholes = Vec::from_iter(jobs.keys().copied().filter(|id| id.index.is_none()));
        let mut review = Self { now, jobs, ..Self::default() };
        review.take_back_unconfirmed_starts();
        let later = review.repeat(&journal.entries, log);
        for id in wholes {
            if review.jobs[&id].array.is_some() {
                review.replay_array(id, log, places, journal.has_gap);
            } else {
                review.replay_job(id, log, places);
            }
        }
        review.repeat_later(later, log, places);
        review.settle_dependencies();
        for job in review.jobs.values_mut() {
            let id = job.id;
            job.drop_outdated_comment();
            // The job may have run since, and the core would start it once more.
            if std::mem::take(&mut job.awaits_victims) {
                review.changed.insert(id);
            }
            if let Some(run) = job.running_mut() {
                // A node that lacks this attempt may have finished and forgotten it, which is no reason to start it again.
                run.boot = Name::default();
                run.may_have_ended |= !is_log_whole;
                run.may_have_other_limits |= !is_log_whole;
                if let Some(multi_node) = &mut run.multi_node {
                    multi_node.may_have_released |= !is_log_whole;
                }
                review.changed.insert(id);
            }
            if job.is_eligible() && review.changed.contains(&id) {
                job.eligible.get_or_insert(now);
            } else if job.stage() == Stage::Held && job.array.as_ref().is_none_or(|array| array.began.is_none()) {
                job.eligible = None;
            }
        }
        review
    }

    fn put(&mut self, mut job: Job) {
        job.modified = self.now;
        if job.end().is_some() {
            self.held.remove(&job.id);
        } else if job.array.is_none() && !job.explained_holds.is_empty() {
            self.held.insert(job.id);
        }
        self.progress.insert(job.id, job.progress());
        self.changed.insert(job.id);
        self.jobs.insert(job.id, job);
    }

    /// A `runjob` hook may have refused such a start, and other jobs may have its CPUs. The journal has those that went ahead.
    fn take_back_unconfirmed_starts(&mut self) {
        let unconfirmed = self.jobs.values().filter(|job| job.running().is_some_and(|run| run.awaits_hooks));
        for job in Vec::from_iter(unconfirmed.cloned()) {
            if let Some(array) = self.edit(job.id.parent()).and_then(|parent| parent.array.as_mut()) {
                array.running -= 1;
                array.started -= u64::from(job.attempts == 1);
            }
            self.put(Job { state: State::Waiting, attempts: job.attempts - 1, ..job });
        }
    }

    fn replay_job(&mut self, id: JobId, log: &AccountingLog, places: &Places) {
        if let Some(next) = log.jobs.get(&id).and_then(|records| replay(&self.jobs[&id], records, places, self.now)) {
            self.put(next);
        }
    }

    fn replay_array(&mut self, id: JobId, log: &AccountingLog, places: &Places, has_journal_gap: bool) {
        let old = self.jobs[&id].clone();
        let mut whole = old.clone();
        let mut elements = Vec::new();
        for (index, records) in log.elements(id) {
            // An element that is neither live nor pending had ended before the backup.
            let before = self.jobs.get(&id.element(index)).cloned().unwrap_or_else(|| old.element(index));
            if before.end().is_none()
                && let Some(after) = replay(&before, records, places, self.now)
            {
                count(&mut whole, &before, &after);
                elements.push(after);
            }
        }
        let own = log.jobs.get(&id).cloned().unwrap_or_default();
        let pending_ends = self.pending_ends.remove(&id).unwrap_or_default();
        // Only the journal says which elements a `qdel` of the array has ended.
        let unknown_deleter = own.deleted_by.filter(|_| has_journal_gap);
        let is_cut_short = unknown_deleter.is_some() || matches!(own.fate, Fate::Ended { .. });
        let has_news = is_cut_short || !elements.is_empty() || !pending_ends.is_empty();
        let Some(array) = whole.array.as_mut().filter(|_| has_news) else { return };
        array.take(Some(&IndexSet::from_iter(elements.iter().filter_map(|element| element.id.index))));
        for (chosen, stop) in pending_ends {
            for (_, indices) in array.take(chosen.as_ref()) {
                array.deleted += indices.len();
                self.never_run.entry(id).or_default().add(&indices);
            }
            if chosen.is_none() {
                array.stop = Some(stop);
                whole.dependencies.keep_only_groups();
                whole.awaited = 0;
            }
        }
        if array.started > 0 {
            let starts = elements.iter().filter_map(|element| Some(element.last_run()?.started));
            array.began.get_or_insert(starts.min().unwrap_or(self.now));
        }
        if array.is_over() {
            // That `qdel` has ended at least one element.
            if unknown_deleter.is_some() && array.deleted + array.failed == 0 && array.succeeded > 0 {
                array.succeeded -= 1;
                array.deleted += 1;
            }
            let outcome = array.outcome();
            let deleted_by =
                if let Some(Stop::Delete { by, .. }) = &array.stop { Some(by.clone()) } else { unknown_deleter };
            let at = elements.iter().filter_map(|element| Some(element.end()?.at)).max().unwrap_or(self.now);
            finish(&mut whole, at, outcome, None, deleted_by);
        } else if is_cut_short {
            hold(&mut whole, "some or all of its elements were deleted");
            self.held.insert(id);
            let waiting = self.jobs.range(id.elements()).map(|(_, element)| element);
            for mut element in Vec::from_iter(waiting.filter(|element| element.running().is_none()).cloned()) {
                hold(&mut element, "some or all of its array was deleted");
                self.put(element);
            }
        }
        // An array is where its last element started.
        let started = elements.iter().filter(|element| element.attempts > 0);
        let last = started.max_by_key(|element| element.last_run().map(|run| run.started));
        let ended_in = own.queue.as_ref().filter(|_| whole.end().is_some());
        if let Some(queue) = last.map(|element| &element.queue).or(ended_in) {
            places.enter(&mut whole, queue);
        }
        for element in elements {
            self.put(element);
        }
        self.put(whole);
    }

    /// A job whose dependency can never be met is held in place of waiting, since what it waits for may have left the
    /// queue.
    fn settle_dependencies(&mut self) {
        let progress_of = |id: JobId| {
            let never_ran =
                id.index.zip(self.never_run.get(&id.parent())).is_some_and(|(index, all)| all.contains(index));
            self.progress.get(&id).copied().or(never_ran.then(|| Progress {
                total: 1,
                failed: 1,
                ..Progress::default()
            }))
        };
        // A `runone` group has come as far as the member that has come furthest.
        let mut groups: HashMap<JobId, DependencyStatus> = HashMap::new();
        for job in self.jobs.values() {
            let status = match Condition::NotRun.status(None, job.progress()) {
                DependencyStatus::Met if job.is_under_way() => DependencyStatus::NotYet,
                status => status,
            };
            let array = job.id.index.and_then(|_| self.jobs.get(&job.id.parent()));
            let is_own =
                |group: &JobId| array.is_none_or(|array| array.dependencies.groups().all(|it| it.on != *group));
            for group in job.dependencies.groups().map(|it| it.on).filter(is_own).chain([job.id]) {
                if status != DependencyStatus::Met && groups.get(&group) != Some(&DependencyStatus::Never) {
                    groups.insert(group, status);
                }
            }
        }
        for job in self.jobs.values_mut().filter(|job| job.state == State::Waiting) {
            let mut is_changed = false;
            let mut is_doomed = false;
            for (position, dependency) in job.dependencies.clone().iter().enumerate().filter(|(_, one)| one.is_open()) {
                let status = if dependency.condition == Condition::NotRun {
                    match groups.get(&dependency.on) {
                        // An array does not wait for itself.
                        Some(DependencyStatus::NotYet) if job.is_under_way() => DependencyStatus::Met,
                        status => status.copied().unwrap_or(DependencyStatus::Met),
                    }
                } else {
                    let Some(progress) = progress_of(dependency.on) else { continue };
                    dependency.status(progress)
                };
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

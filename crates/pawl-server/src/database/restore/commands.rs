//! Doing again to a backup's jobs what the journal says was done to them. Their starts and ends are left to `jobs`.

use super::accounting_log::{AccountingLog, LatestAttempt};
use super::attempts::Places;
use super::jobs::{Review, comment};
use pawl_model::Name;
use pawl_model::access::Rank;
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Holds, Job, Limits, Phase, State};
use pawl_model::message::{HoldChange, JobChange, JournalEntry, PhaseChange};
use std::collections::{BTreeSet, HashMap};

/// What can be repeated only once each job has its latest attempt.
#[derive(Default)]
pub(super) struct Later<'a> {
    /// Each `NodesLeaving`, `Shrunk` and `VnodesReleased`, in order.
    releases: Vec<(JobId, &'a JobChange)>,
    phases: HashMap<JobId, &'a PhaseChange>,
    /// As the job's nodes were last told them.
    limits: HashMap<JobId, Limits>,
    soft_walltimes: HashMap<JobId, Option<u64>>,
    altered: BTreeSet<JobId>,
    /// With the queue in which the job, or an element of it, has started since.
    moved: HashMap<JobId, Option<&'a Name>>,
}

/// The backup's limits could cut a running job short.
fn set_limits(job: &mut Job, limits: Limits) {
    job.spec = job.spec.with_time_limits(limits);
    if job.spec.walltime.shrinks()
        && let Some(run) = job.running_mut()
    {
        run.granted_walltime = limits.walltime;
    }
    let has_others = job.limits() != limits;
    if let Some(run) = job.running_mut() {
        run.may_have_other_limits = has_others;
    }
}

fn release_nodes(job: &mut Job, change: &JobChange) {
    match change {
        JobChange::NodesLeaving { attempt, hosts } if *attempt == job.attempts => {
            job.mark_leaving(hosts.clone());
        }
        JobChange::VnodesReleased { attempt, after_seconds, vnodes } if *attempt == job.attempts => {
            job.release_vnodes(vnodes, *after_seconds);
        }
        JobChange::Shrunk { attempt, after_seconds, rate } if *attempt == job.attempts => {
            job.shrink(*after_seconds);
            if let Some(run) = job.running_mut() {
                run.rate = *rate;
            }
        }
        _ => {}
    }
}

fn change_phase(job: &mut Job, last: &PhaseChange) {
    let run = match &mut job.state {
        State::Waiting => None,
        State::Running(run) => Some(&mut **run),
        State::Ended(end) => end.run.as_mut(),
    };
    let Some(run) = run.filter(|_| job.attempts == last.attempt) else { return };
    for (chunk, cpus) in run.allocation.chunks_mut().iter_mut().zip(&last.cpus) {
        chunk.cpus.clone_from(cpus);
    }
    match (&run.phase, &last.phase) {
        (Phase::Stopping(_), _) => {}
        // The backup may have given its CPUs to another job, so the scheduler must resume it.
        (Phase::Suspended | Phase::Displaced, Phase::Active) => run.phase = Phase::Displaced,
        _ => {
            run.phase = last.phase.clone();
            run.suspended_at = last.suspended_at;
            run.paused = last.paused;
            run.released = last.released.clone();
        }
    }
}

impl Review {
    /// Attempts, outcomes and deletions of single elements go into `log`, which lacks them.
    pub(super) fn repeat<'a>(&mut self, entries: &'a [JournalEntry], log: &mut AccountingLog) -> Later<'a> {
        let mut later = Later::default();
        for entry in entries {
            let JournalEntry::Job(id, change) = entry else { continue };
            match change {
                JobChange::Holds(change) => self.change_holds(*id, change),
                JobChange::HoldsSet { wanted, open } => self.set_holds(*id, *wanted, *open),
                JobChange::Limits(limits) => {
                    later.limits.insert(*id, *limits);
                }
                JobChange::SoftWalltime(seconds) => {
                    later.soft_walltimes.insert(*id, *seconds);
                }
                JobChange::Altered => {
                    later.altered.insert(*id);
                }
                JobChange::Moved => {
                    later.moved.insert(*id, None);
                }
                JobChange::Started(attempt) => {
                    if let Some(started_in) = later.moved.get_mut(&id.parent()) {
                        *started_in = Some(&attempt.queue);
                    }
                    later.limits.insert(*id, attempt.limits);
                    log.jobs.entry(*id).or_default().latest_attempt = Some(LatestAttempt::Started(attempt.clone()));
                }
                JobChange::Requeued(requeue) => {
                    self.set_holds(*id, requeue.holds, Holds::open_to(Rank::Manager));
                    log.jobs.entry(*id).or_default().latest_attempt = Some(LatestAttempt::Requeued(requeue.clone()));
                }
                JobChange::Phase(change) => {
                    later.phases.insert(*id, change);
                }
                JobChange::NodesLeaving { .. } | JobChange::Shrunk { .. } | JobChange::VnodesReleased { .. } => {
                    later.releases.push((*id, change));
                }
                JobChange::Ended(outcome) => log.jobs.entry(*id).or_default().outcome = Some(outcome.clone()),
                JobChange::ElementDeleted { by } => log.jobs.entry(*id).or_default().deleted_by = Some(by.clone()),
                JobChange::PendingEnded { chosen, stop } => {
                    self.pending_ends.entry(*id).or_default().push((chosen.clone(), stop.clone()));
                }
            }
        }
        later
    }

    pub(super) fn repeat_later(&mut self, later: Later, log: &AccountingLog, places: &Places) {
        for (id, change) in later.releases {
            if let Some(job) = self.edit(id) {
                release_nodes(job, change);
            }
        }
        for (id, last) in later.phases {
            if let Some(job) = self.edit(id) {
                change_phase(job, last);
            }
        }
        for (id, limits) in later.limits {
            if let Some(job) = self.edit(id).filter(|job| job.limits() != limits) {
                set_limits(job, limits);
            }
        }
        for (id, seconds) in later.soft_walltimes {
            if let Some(job) = self.edit(id) {
                job.spec = job.spec.with_soft_walltime(seconds);
            }
        }
        for (id, started_in) in later.moved {
            if let Some(queue) = log.jobs.get(&id).and_then(|records| records.queue.as_ref()) {
                let elements = Vec::from_iter(self.jobs.range(id.elements()).map(|(element, _)| *element));
                for id in elements.into_iter().chain([id]) {
                    if let Some(job) = self.edit(id) {
                        places.leave_reservation(job, queue);
                    }
                }
            }
            if self.jobs.get(&id).map(|job| &job.queue) != started_in {
                self.hold_altered(id);
            }
        }
        for id in later.altered {
            self.hold_altered(id);
        }
    }

    pub(super) fn edit(&mut self, id: JobId) -> Option<&mut Job> {
        let job = self.jobs.get_mut(&id)?;
        self.changed.insert(id);
        Some(job)
    }

    /// An element that was a job of its own by then may still be pending in the backup.
    fn change_holds(&mut self, id: JobId, change: &HoldChange) {
        if let Some(job) = self.edit(id) {
            change.apply(job);
        } else if let Some(array) = self.edit(id.parent()) {
            HoldChange { chosen: id.index.map(IndexSet::single), ..change.clone() }.apply(array);
        }
    }

    fn set_holds(&mut self, id: JobId, wanted: Holds, open: Holds) {
        if let Some(job) = self.edit(id) {
            job.set_holds(wanted, open);
        } else {
            self.change_holds(id, &HoldChange { chosen: None, placed: wanted, lifted: Holds::open_to(Rank::Manager) });
        }
    }

    /// With a user hold, which its owner can lift, and whose release leaves the job's dependencies as they are.
    fn hold_altered(&mut self, id: JobId) {
        let is_pending = |array: &&Job| id.index.and_then(|index| array.array.as_ref()?.holds(index)).is_some();
        let job = self.jobs.get(&id).or(self.jobs.get(&id.parent()).filter(is_pending));
        let Some(holder) = job.filter(|job| job.end().is_none()).map(|job| job.id) else { return };
        self.change_holds(id, &HoldChange { placed: Holds::USER, ..HoldChange::default() });
        if self.held.insert(holder)
            && let Some(job) = self.edit(holder)
        {
            comment(job, Holds::USER, "it lacks what qalter, qmove or another job's dependency did to it");
        }
    }
}

//! Doing again to a backup's jobs what the journal says was done to them. Their starts and ends are left to `jobs`.

use super::accounting_log::AccountingLog;
use super::jobs::{Review, comment};
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Holds, Job, Phase};
use pawl_model::message::{HoldChange, JobChange, JournalEntry, Suspension};
use std::collections::{BTreeSet, HashMap};

fn suspend_or_resume(job: &mut Job, last: &Suspension) {
    let is_same_attempt = job.attempts == last.attempt;
    let Some(run) = job.running_mut().filter(|_| is_same_attempt) else { return };
    match (&run.phase, &last.phase) {
        (Phase::Stopping(_), _) => {}
        // The backup may have given its CPUs to another job, so the scheduler must resume it.
        (Phase::Suspended | Phase::Displaced, Phase::Active) => run.phase = Phase::Displaced,
        _ => {
            run.phase = last.phase.clone();
            run.suspended_at = last.suspended_at;
            run.paused = last.paused;
        }
    }
}

impl Review {
    /// Deletions of single elements go into `log`, which lacks them. Returns the jobs that were altered.
    pub(super) fn repeat(&mut self, entries: &[JournalEntry], log: &mut AccountingLog) -> BTreeSet<JobId> {
        let mut altered = BTreeSet::new();
        let mut suspensions = HashMap::new();
        for JournalEntry { id, change } in entries {
            if !self.jobs.contains_key(&id.parent()) {
                continue;
            }
            match change {
                JobChange::Holds(change) => self.change_holds(*id, change),
                JobChange::Altered => {
                    altered.insert(*id);
                }
                JobChange::Suspension(suspension) => {
                    suspensions.insert(*id, suspension);
                }
                JobChange::ElementDeleted { by } => log.jobs.entry(*id).or_default().deleted_by = Some(by.clone()),
                JobChange::PendingEnded { chosen, stop } => {
                    self.pending_ends.entry(*id).or_default().push((chosen.clone(), stop.clone()));
                }
            }
        }
        for (id, last) in suspensions {
            if let Some(job) = self.edit(id) {
                suspend_or_resume(job, last);
            }
        }
        altered
    }

    fn edit(&mut self, id: JobId) -> Option<&mut Job> {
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

    /// With a user hold, which its owner can lift, and whose release leaves the job's dependencies as they are.
    pub(super) fn hold_altered(&mut self, id: JobId) {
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

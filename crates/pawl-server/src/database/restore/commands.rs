//! Doing again to a backup's jobs what the journal says was done to them. Their starts and ends are left to `jobs`.

use super::accounting_log::AccountingLog;
use super::jobs::{Review, hold};
use pawl_model::Name;
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Job, Phase};
use pawl_model::message::{HoldChange, JobChange, JournalEntry, Suspension};
use std::collections::{HashMap, HashSet};

/// Takes over what a command can change. The job keeps its state, and an array its elements.
fn alter(job: &mut Job, altered: &Job) {
    job.queue = altered.queue.clone();
    job.queued = altered.queued;
    job.holds = altered.holds;
    job.not_before = altered.not_before;
    job.dependencies = altered.dependencies.clone();
    job.awaited = altered.awaited;
    job.comment = altered.comment.clone();
    job.warnings = altered.warnings.clone();
    job.spec = altered.spec.tied_to(job);
    if let (Some(array), Some(mut altered)) = (&mut job.array, altered.array.clone()) {
        for (holds, indices) in altered.take(None) {
            array.change_holds(Some(&indices), |_| holds);
        }
    }
}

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
    /// `queues` are those of the backup. Deletions of single elements go into `log`, which lacks them.
    pub(super) fn repeat(&mut self, entries: &[JournalEntry], queues: &HashSet<Name>, log: &mut AccountingLog) {
        let mut suspensions = HashMap::new();
        for JournalEntry { id, change } in entries {
            if !self.jobs.contains_key(&id.parent()) {
                continue;
            }
            match change {
                JobChange::Holds(change) => self.change_holds(*id, change),
                JobChange::Altered(altered) => self.alter(altered, queues),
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

    /// Makes a pending element a job of its own.
    fn detach(&mut self, id: JobId) -> Option<()> {
        let index = id.index?;
        let parent = self.edit(id.parent())?;
        parent.array.as_ref()?.holds(index)?;
        let element = parent.element(index);
        parent.array.as_mut()?.take(Some(&IndexSet::single(index)));
        self.jobs.insert(id, element);
        Some(())
    }

    fn alter(&mut self, altered: &Job, queues: &HashSet<Name>) {
        self.detach(altered.id);
        let Some(job) = self.edit(altered.id) else { return };
        // `qorder` has given its old rank to another job.
        job.queue_rank = altered.queue_rank;
        if queues.contains(&altered.queue) {
            alter(job, altered);
        } else {
            hold(job, "it was moved to a queue that was made");
            self.held.insert(altered.id);
        }
    }
}

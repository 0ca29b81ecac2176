//! `qhold` and `qrls`

use crate::jobs::Jobs;
use pawl_model::fault::Fault;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Holds, Job};
use pawl_model::message::{Caller, HoldChange, JobChange, JobEvent};
use std::sync::Arc;

pub(super) fn permit(jobs: &Jobs, caller: &Caller, holds: Holds, verb: &str) -> Result<(), Fault> {
    jobs.cluster().require(caller, holds.rank_needed(), &format!("{verb} the hold {holds}"))
}

/// Of an array, it leaves the elements that are jobs of their own to [`place_on_element`].
pub(super) fn place(jobs: &mut Jobs, caller: &Caller, job: &Arc<Job>, chosen: Option<&IndexSet>, holds: Holds) {
    let held =
        change_holds(jobs, Job::clone(job), HoldChange { chosen: chosen.cloned(), placed: holds, lifted: Holds::NONE });
    checkpoint(jobs, &held);
    jobs.emit(job, JobEvent::HoldsPlaced { by: caller.name(), holds });
}

pub(super) fn place_on_element(jobs: &mut Jobs, element: Job, holds: Holds) {
    let held = change_holds(jobs, element, HoldChange { placed: holds, ..HoldChange::default() });
    checkpoint(jobs, &held);
}

/// A running job that can be checkpointed is, and is then requeued.
fn checkpoint(jobs: &mut Jobs, held: &Arc<Job>) {
    if held.running().is_some() && held.spec.execution.checkpoint.is_allowed {
        jobs.checkpoint_and_requeue(held);
    }
}

pub(super) fn release(jobs: &mut Jobs, caller: &Caller, job: &Arc<Job>, chosen: Option<&IndexSet>, holds: Holds) {
    change_holds(jobs, Job::clone(job), HoldChange { chosen: chosen.cloned(), placed: Holds::NONE, lifted: holds });
    jobs.emit(job, JobEvent::HoldsReleased { by: caller.name(), holds });
}

pub(super) fn release_element(jobs: &mut Jobs, element: Job, holds: Holds) {
    change_holds(jobs, element, HoldChange { lifted: holds, ..HoldChange::default() });
}

/// Returns the job that it has stored. A pending element's holds are kept in its array.
fn change_holds(jobs: &mut Jobs, mut job: Job, change: HoldChange) -> Arc<Job> {
    if let Some(index) = job.id.index.filter(|_| jobs.cluster().job(job.id).is_none())
        && let Some(array) = jobs.live(job.id.parent())
    {
        return change_holds(jobs, array, HoldChange { chosen: Some(IndexSet::single(index)), ..change });
    }
    change.apply(&mut job);
    jobs.journal(job.id, JobChange::Holds(change));
    jobs.put(job)
}

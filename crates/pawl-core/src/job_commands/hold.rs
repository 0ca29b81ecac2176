//! `qhold` and `qrls`

use crate::jobs::Jobs;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Holds, Job};
use pawl_model::message::{Caller, JobEvent};
use std::sync::Arc;

/// A running job that can be checkpointed is, and is then requeued.
pub(super) fn place(
    jobs: &mut Jobs,
    caller: &Caller,
    job: &Arc<Job>,
    chosen: Option<&IndexSet>,
    holds: Holds,
) -> Result<(), Fault> {
    jobs.cluster().require(caller, holds.rank_needed(), &format!("place the hold {holds}"))?;
    for held in change_holds(jobs, job.id, chosen, |old| old.with(holds), false) {
        if held.running().is_some() && held.spec.execution.checkpoint.is_allowed {
            jobs.checkpoint_and_requeue(&held);
        }
    }
    jobs.emit(job, JobEvent::HoldsPlaced { by: caller.name(), holds });
    Ok(())
}

/// Waiting for other jobs counts as a system hold, so lifting that ends the wait.
pub(super) fn release(
    jobs: &mut Jobs,
    caller: &Caller,
    job: &Arc<Job>,
    chosen: Option<&IndexSet>,
    holds: Holds,
) -> Result<(), Fault> {
    jobs.cluster().require(caller, holds.rank_needed(), &format!("lift the hold {holds}"))?;
    change_holds(jobs, job.id, chosen, |old| old.without(holds), holds.includes(Holds::SYSTEM));
    jobs.emit(job, JobEvent::HoldsReleased { by: caller.name(), holds });
    Ok(())
}

/// Returns the jobs that it has stored. A pending element's holds are kept in its array.
fn change_holds(
    jobs: &mut Jobs,
    id: JobId,
    chosen: Option<&IndexSet>,
    change: impl Fn(Holds) -> Holds,
    drops_dependencies: bool,
) -> Vec<Arc<Job>> {
    let pending = id.index.filter(|_| jobs.cluster().job(id).is_none()).map(IndexSet::single);
    let Some(whole) = jobs.live(if pending.is_some() { id.parent() } else { id }) else { return Vec::new() };
    let chosen = pending.as_ref().or(chosen);
    let elements = if whole.array.is_some() { jobs.elements(whole.id, chosen) } else { Vec::new() };
    let mut stored = Vec::new();
    for mut job in [whole].into_iter().chain(elements) {
        if let Some(array) = &mut job.array {
            array.change_holds(chosen, &change);
        }
        if job.array.is_none() || chosen.is_none() {
            job.holds = change(job.holds);
            if drops_dependencies {
                job.dependencies.clear();
                job.awaited = 0;
            }
        }
        stored.push(jobs.put(job));
    }
    stored
}

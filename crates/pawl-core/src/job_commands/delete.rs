//! `qdel`

use crate::jobs::Jobs;
use pawl_model::access::Rank;
use pawl_model::attribute::ServerKey;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Job, Outcome, Stop};
use pawl_model::message::{Caller, Change, Deletion, JobEvent};
use std::sync::Arc;

const SIGKILL: i32 = 9;
/// How many ended elements leave the history in one step.
const PURGED_AT_ONCE: u32 = 2048;

pub(super) fn permit(jobs: &Jobs, caller: &Caller, deletion: &Deletion) -> Result<(), Fault> {
    let server = &jobs.cluster().server;
    let purge_needs_operator =
        server.conventions().purge_needs_operator && !server.settings.is_on(ServerKey::OWNER_PURGE);
    if deletion.force && deletion.purge && purge_needs_operator {
        jobs.cluster().require(caller, Rank::Operator, "purge a job, unless the server has owner_purge")?;
    }
    Ok(())
}

fn reason(caller: &Caller, deletion: &Deletion) -> Stop {
    Stop::Delete { by: caller.name(), purge: deletion.purge }
}

/// Of an array, it leaves the elements that are jobs of their own to [`stop`], and a range to be purged after that.
pub(super) fn delete(jobs: &mut Jobs, caller: &Caller, job: &Arc<Job>, chosen: Option<&IndexSet>, deletion: &Deletion) {
    if job.end().is_some() {
        if chosen.is_none() {
            jobs.purge(job.id);
        }
        return;
    }
    let message = deletion.message.as_ref().map(|message| message.chars().take(1000).collect());
    jobs.emit(job, JobEvent::Deleted { by: caller.name(), quietly: deletion.quietly, message });
    if job.array.is_some() {
        jobs.stop_pending(Job::clone(job), chosen, &reason(caller, deletion));
    } else {
        stop(jobs, caller, Job::clone(job), deletion);
    }
}

/// For any job but an array.
pub(super) fn stop(jobs: &mut Jobs, caller: &Caller, job: Job, deletion: &Deletion) {
    let id = job.id;
    jobs.stop(job, &reason(caller, deletion), if deletion.force { Some(0) } else { deletion.grace });
    if let Some(job) = jobs.live(id).filter(|_| deletion.force) {
        jobs.abandon(job, Outcome::Signalled(SIGKILL));
    }
}

/// The windows of an array's indices that are purged ahead of it, each as the count of indices before it. The last
/// element that is shown goes with the array.
pub(super) fn purge_windows(job: &Job) -> Vec<u32> {
    let Some(array) = job.array.as_ref().filter(|array| array.ended() > PURGED_AT_ONCE.into()) else {
        return Vec::new();
    };
    let last = array.shown().last().unwrap_or(0);
    let before_last = array.indices.iter().take_while(|index| *index < last).count() as u32;
    (0..before_last / PURGED_AT_ONCE).map(|window| window * PURGED_AT_ONCE).collect()
}

pub(super) fn purge_window(jobs: &mut Jobs, id: JobId, skipped: u32) {
    let Ok(Some(job)) = jobs.find(id) else { return };
    let Some(array) = &job.array else { return };
    let window = IndexSet::from_iter(array.indices.iter().skip(skipped as usize).take(PURGED_AT_ONCE as usize));
    if let Some((first, last)) = window.first().zip(window.last()) {
        jobs.purge_elements(id, &window);
        jobs.tx.store(Change::PurgeElements(id.element(first), last));
    }
}

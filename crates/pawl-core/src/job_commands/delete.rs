//! `qdel`

use crate::jobs::Jobs;
use pawl_model::access::Rank;
use pawl_model::attribute::ServerKey;
use pawl_model::fault::Fault;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Job, Outcome, Stop};
use pawl_model::message::{Caller, Deletion, JobEvent};
use std::sync::Arc;

const SIGKILL: i32 = 9;

pub(super) fn delete(
    jobs: &mut Jobs,
    caller: &Caller,
    job: &Arc<Job>,
    chosen: Option<&IndexSet>,
    deletion: &Deletion,
) -> Result<(), Fault> {
    let server = &jobs.cluster().server;
    let purge_needs_operator =
        server.conventions().purge_needs_operator && !server.settings.is_on(ServerKey::OWNER_PURGE);
    if deletion.force && deletion.purge && purge_needs_operator {
        jobs.cluster().require(caller, Rank::Operator, "purge a job, unless the server has owner_purge")?;
    }
    if job.end().is_some() {
        match chosen {
            Some(chosen) => jobs.purge_elements(job.id, chosen),
            None => jobs.purge(job.id),
        }
        return Ok(());
    }
    let by = caller.name();
    let message = deletion.message.as_ref().map(|message| message.chars().take(1000).collect());
    jobs.emit(job, JobEvent::Deleted { by: by.clone(), quietly: deletion.quietly, message });
    let stop = Stop::Delete { by, purge: deletion.purge };
    let grace = if deletion.force { Some(0) } else { deletion.grace };
    match chosen {
        Some(_) => jobs.stop_elements(Job::clone(job), chosen, &stop, grace),
        None => jobs.stop(Job::clone(job), &stop, grace),
    }
    if deletion.force {
        let left = if job.array.is_some() { jobs.elements(job.id, chosen) } else { Vec::from_iter(jobs.live(job.id)) };
        for job in left {
            jobs.abandon(job, Outcome::Signalled(SIGKILL));
        }
    }
    if let Some(chosen) = chosen.filter(|_| deletion.purge) {
        jobs.purge_elements(job.id, chosen);
    }
    Ok(())
}

//! `qmove` and `qorder`

use super::bad_state;
use crate::admission::{Actor, Admitted, Occasion, Proposal, admit};
use crate::jobs::Jobs;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobRef;
use pawl_model::job::{Job, State};
use pawl_model::message::{Caller, JobChange, Reply};

fn require_unstarted(jobs: &Jobs, job: &Job) -> Result<(), Fault> {
    if job.end().is_some() && job.id.index.is_none() {
        return Err(Fault::new(Cause::Finished, format!("job {} has already ended", job.id)));
    }
    if job.state != State::Waiting || job.id.index.is_some() {
        return Err(bad_state(job, "a whole job that is waiting"));
    }
    if let Some(element) = jobs.cluster().jobs(job.id.elements()).next() {
        let hint = format!("element {} has started or was altered on its own, so its array cannot move", element.id);
        return Err(Fault::new(Cause::BadState, hint));
    }
    Ok(())
}

pub(super) fn move_job(jobs: &mut Jobs, caller: &Caller, job: &Job, queue: Option<&str>) -> Result<(), Fault> {
    let cluster = jobs.cluster();
    let queue = cluster.queue(queue.map_or_else(|| cluster.default_queue(), Ok)?)?;
    require_unstarted(jobs, job)?;
    let admitted =
        admit(job, &Proposal::without_edits(Occasion::Move(queue)), &Actor::of(cluster, caller), jobs.site())?;
    let moved = jobs.put_admitted(admitted);
    jobs.journal(moved.id, JobChange::Moved);
    jobs.announce_queued(&moved);
    Ok(())
}

/// Each job takes the other's queue and its rank there.
pub(crate) fn swap(jobs: &mut Jobs, caller: &Caller, one: &JobRef, other: &JobRef) -> Result<Reply, Fault> {
    let one = jobs.owned(caller, one)?;
    let other = jobs.owned(caller, other)?;
    if one.queue != other.queue {
        jobs.cluster().permit_move_past_hooks(caller, "exchange queues")?;
    }
    // The limits on queued jobs must count each as gone from its own queue, and the first as come to the other's.
    let mut cluster = jobs.cluster().clone();
    cluster.remove_job(other.id);
    let mut swapped = Vec::new();
    for (job, place) in [(&one, &other), (&other, &one)] {
        require_unstarted(jobs, job)?;
        let mut admitted = Admitted { job: Job::clone(job), overridden: Vec::new() };
        if job.queue != place.queue {
            let proposal = Proposal::without_edits(Occasion::Move(cluster.queue(&place.queue)?));
            let site = crate::admission::Site { cluster: &cluster, now: jobs.now() };
            admitted = admit(job, &proposal, &Actor::of(&cluster, caller), site)?;
        }
        admitted.job.queue_rank = place.queue_rank;
        cluster.put_job(admitted.job.clone().into());
        swapped.push(admitted);
    }
    // No two eligible jobs may have one rank, even for a moment.
    jobs.put(Job { queue_rank: u64::MAX, ..Job::clone(&other) });
    for admitted in swapped {
        let job = jobs.put_admitted(admitted);
        if one.queue != other.queue {
            jobs.journal(job.id, JobChange::Moved);
        }
    }
    Ok(Reply::DONE)
}

//! Ending, in bounded steps, the jobs of reservations that are gone.
//!
//! Such a reservation leaves its queue behind, stopped and disabled. That is all that a restart needs to go on.

use crate::jobs::Jobs;
use crate::state::Closing;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Phase, Stop};
use pawl_model::{Name, bounds};

/// Passing over so many jobs of other queues takes about as long as ending one.
const LOOKS_PER_JOB: u64 = 100;

/// For a queue whose reservation is gone, and that has jobs. `why` completes "its reservation ...".
pub(super) fn begin(jobs: &mut Jobs, queue: &Name, why: &'static str) {
    jobs.tx.pass.closing.entry(queue.clone()).or_insert(Closing { why, next: Some(JobId::FIRST) });
}

pub(super) fn take_step(jobs: &mut Jobs) {
    let open =
        jobs.tx.pass.closing.iter().find_map(|(queue, closing)| Some((queue.clone(), closing.why, closing.next?)));
    let Some((queue, why, first)) = open else { return };
    let mut due = Vec::new();
    let mut looks = 0;
    let mut next = None;
    for job in jobs.cluster().jobs(first..=JobId::LAST) {
        if looks >= bounds::STEP_JOBS * LOOKS_PER_JOB {
            next = Some(job.id);
            break;
        }
        let is_aborted = job.running().is_some_and(|run| matches!(run.phase, Phase::Stopping(Stop::Abort(_))));
        if job.queue == queue && !is_aborted {
            due.push(job.id);
            looks += LOOKS_PER_JOB * (1 + job.size() / bounds::ORDINARY_JOB_BYTES);
        } else {
            looks += 1;
        }
    }
    let stop = Stop::Abort(format!("its reservation {queue} {why}"));
    for id in due {
        match jobs.live(id) {
            // Its other elements follow it.
            Some(array @ Job { array: Some(_), .. }) => jobs.stop_pending(array, None, &stop),
            Some(job) => jobs.stop(job, &stop, None),
            None => {}
        }
    }
    jobs.tx.pass.closing.insert(queue, Closing { why, next });
}

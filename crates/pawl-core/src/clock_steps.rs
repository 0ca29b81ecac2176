//! Keeping durations true when the clock steps. Dates that users chose, as of reservations, stay as they are.

use crate::jobs::{Jobs, deadlines};
use crate::nodes::failing;
use crate::state::Now;
use crate::{reservations, usage};
use pawl_model::Time;
use pawl_model::clock::DRIFT_SECONDS;
use pawl_model::job::Job;

/// A smaller step hardly changes how long jobs have waited, and is not worth storing them all again.
const LEAST_STEP_FOR_WAITS: Time = 60;

/// `before` is the time of the last input.
pub(crate) fn follow(jobs: &mut Jobs, before: Now) {
    let now = jobs.tx.now;
    let step = now.stepped - before.stepped;
    // With no step, the time goes back only when a clock that was wrong at the server's start is corrected. The times
    // from before that start are right, and the others now lie ahead.
    let fall = (before.unix - now.unix).max(0);
    if step == 0 && fall <= DRIFT_SECONDS {
        // Until now the shepherds were told the time that was left by the old date.
        if now.unproven == 0 && before.unproven != 0 {
            deadlines::tell_ends_of_reservations(&mut jobs.tx, None);
        }
        return;
    }
    // Their times no longer compare with those of new failures, and a node that still fails soon has a record again.
    failing::forget_failures(&mut jobs.tx);
    let moved = |time: Time| (time + step).min(now.unix);
    usage::move_times(&mut jobs.tx, moved);
    reservations::move_idle_times(&mut jobs.tx, moved);
    let affected: Vec<_> = if step.abs().max(fall) >= LEAST_STEP_FOR_WAITS {
        jobs.cluster().jobs.values().cloned().collect()
    } else {
        jobs.cluster().placed_jobs().cloned().collect()
    };
    for old in affected {
        let new = with_times_moved(Job::clone(&old), moved);
        if new != *old {
            jobs.put(new);
        }
    }
    deadlines::tell_ends_of_reservations(&mut jobs.tx, None);
    jobs.tx.request_pass();
}

fn with_times_moved(mut job: Job, moved: impl Fn(Time) -> Time) -> Job {
    job.queued = moved(job.queued);
    job.eligible = job.eligible.map(&moved);
    if let Some(accrual) = &mut job.accrual {
        accrual.since = moved(accrual.since);
    }
    if let Some(run) = job.running_mut() {
        run.started = moved(run.started);
        run.suspended_at = run.suspended_at.map(&moved);
        if let Some(end) = run.multi_node.as_mut().and_then(|multi_node| multi_node.script_end.as_mut()) {
            end.at = moved(end.at);
        }
    }
    job
}

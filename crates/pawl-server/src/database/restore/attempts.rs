//! Giving a job that has not ended the attempt that it has come to since the backup.

use super::accounting_log::{Fate, LatestAttempt, Records};
use pawl_core::Cluster;
use pawl_model::attribute::ServerKey;
use pawl_model::job::{Job, Run, State};
use pawl_model::message::{Requeue, Saved, StartedAttempt};
use pawl_model::{Name, Time};
use std::collections::HashSet;

/// Where a job can run in the backup's cluster.
pub struct Places {
    cluster: Cluster,
    now: Time,
    execution_queues: HashSet<Name>,
    reservations: HashSet<u64>,
}

impl Places {
    pub fn of(saved: &Saved, now: Time) -> Self {
        let execution_queues = saved.queues.iter().filter(|queue| !queue.is_route());
        Self {
            cluster: Cluster::restore(saved.clone()),
            now,
            execution_queues: execution_queues.map(|queue| queue.name.clone()).collect(),
            reservations: saved.reservations.iter().map(|reservation| reservation.number).collect(),
        }
    }

    /// Puts a job in a queue that it has been in since the backup. A job that has not ended moves only to an execution queue
    /// that the backup has.
    pub fn enter(&self, job: &mut Job, queue: &Name) {
        if job.queue == *queue {
            return;
        }
        if let Some(admitted) = self.cluster.readmit(job, queue, self.now) {
            *job = admitted;
        } else if job.end().is_some() {
            job.queue = queue.clone();
        }
    }

    /// For a job that was moved to `queue`. Back in a reservation's queue it would end with that reservation, held or not.
    pub fn leave_reservation(&self, job: &mut Job, queue: &Name) {
        if job.end().is_some() || !self.cluster.queue(&job.queue).is_ok_and(|own| own.reservation.is_some()) {
            return;
        }
        self.enter(job, queue);
        if job.queue != *queue
            && let Some(default) = self.cluster.server.settings.get(ServerKey::DEFAULT_QUEUE)
        {
            self.enter(job, &Name::from(default));
        }
    }
}

pub enum Followed {
    /// The backup has its latest attempt.
    Unchanged,
    Changed,
    /// It has started an attempt that cannot be brought back, and now waits.
    Untraceable,
}

pub fn follow(job: &mut Job, records: &Records, places: &Places) -> Followed {
    // The start of a job that is tried again after a failed one is logged only once its script has begun.
    let logged_start = if let Fate::Running { started } = records.fate { Some(started) } else { None };
    let is_latest = |run: &Run| logged_start.is_none_or(|started| started == run.started);
    let mut least_attempts = job.attempts + records.starts;
    match &records.latest_attempt {
        Some(LatestAttempt::Started(attempt)) => {
            if is_latest(&attempt.run)
                && let Some(queue) = queue_to_run_in(job, attempt, places)
            {
                run_on(job, attempt, places);
                places.enter(job, &queue);
                let is_retrying = logged_start.is_none();
                if job.failures().is_retrying != is_retrying {
                    job.failures_mut().is_retrying = is_retrying;
                }
                return Followed::Changed;
            }
            least_attempts = least_attempts.max(attempt.number + records.starts);
        }
        Some(LatestAttempt::Requeued(requeue)) if logged_start.is_none() => {
            wait_again(job, requeue);
            return Followed::Changed;
        }
        Some(LatestAttempt::Requeued(requeue)) => least_attempts = least_attempts.max(requeue.attempt + records.starts),
        None if logged_start.is_none() || job.running().is_some_and(is_latest) => return Followed::Unchanged,
        None => {}
    }
    job.regain_request();
    job.state = State::Waiting;
    // Its next attempt must not be taken for the one that a node may still have.
    job.attempts = least_attempts;
    Followed::Untraceable
}

/// None if the backup lacks one of its nodes, or has only a routing queue for it.
fn queue_to_run_in(job: &Job, attempt: &StartedAttempt, places: &Places) -> Option<Name> {
    if !attempt.run.allocation.chunks().iter().all(|chunk| places.cluster.node(&chunk.node).is_some()) {
        return None;
    }
    [&attempt.queue, &job.queue].into_iter().find(|queue| places.execution_queues.contains(*queue)).cloned()
}

/// Whatever the backup has a job wait for was over once it had started.
fn end_waits(job: &mut Job) {
    job.not_before = None;
    job.dependencies.keep_only_groups();
    job.awaited = 0;
    job.awaits_hooks = false;
    job.set_comment(None);
}

fn run_on(job: &mut Job, attempt: &StartedAttempt, places: &Places) {
    end_waits(job);
    job.attempts = attempt.number;
    job.eligible.get_or_insert(attempt.run.started);
    job.state = State::Running(Box::new(Run {
        reservation: attempt.run.reservation.filter(|number| places.reservations.contains(number)),
        // If its node knows nothing of it, it is held.
        may_have_ended: true,
        ..attempt.run.clone()
    }));
}

fn wait_again(job: &mut Job, requeue: &Requeue) {
    end_waits(job);
    job.attempts = requeue.attempt;
    job.state = State::Waiting;
    job.image = requeue.image.clone();
    job.spec = job.spec.tied_to(job);
}

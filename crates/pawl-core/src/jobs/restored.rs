//! What nodes show of a restored job's time since the backup, where no journal has told it.
//!
//! Nothing here ends a job or lets it run again unasked. What cannot go on is held, with the cause.

use super::{Jobs, outlives_sisters};
use pawl_model::Name;
use pawl_model::job::{Holds, Job, Outcome, Phase, Readiness, Run, RunId, State, Stop};
use pawl_model::message::{JobChange, Requeue};
use std::sync::Arc;

fn may_have_released(run: &Run) -> bool {
    run.multi_node.as_ref().is_some_and(|multi_node| multi_node.may_have_released) && !run.is_being_ended()
}

/// Whether a sister may have been told to stop by an order that the database lacks.
pub(crate) fn may_have_left(run: &Run, sister: &str) -> bool {
    may_have_released(run) && !run.is_leaving(sister)
}

fn hold(job: &mut Job, why: &str) {
    job.holds = job.holds.with(Holds::SYSTEM);
    job.explain_holds(Holds::SYSTEM, format!("held by pawl restore, since {why} after the backup"));
}

impl Jobs<'_> {
    /// Gives up its attempt as lost. That requeues even a job that is not rerunnable.
    pub fn hold_restored(&mut self, mut job: Job, why: &str, loss: String) {
        let Some(run) = job.running_mut() else { return };
        run.phase = Phase::Stopping(Stop::Requeue);
        hold(&mut job, why);
        self.abandon(job, Outcome::Lost(loss));
    }

    /// For an attempt that is not its job's current one. One with a higher number proves that the job has run since the
    /// backup. It cannot go on, since a node knows only its own part of the allocation, and not as the scheduler counts it.
    pub fn hold_if_started_since_backup(&mut self, host: &Name, id: RunId) {
        if id.job.number >= self.cluster().server.restored_below {
            return;
        }
        let is_behind = |job: &Arc<Job>| job.attempts < id.attempt && job.array.is_none();
        let find = |jobs: &Self| jobs.find(id.job).ok().flatten().filter(is_behind).map(Arc::unwrap_or_clone);
        let why = format!("it was started on node {host}");
        // An attempt that its first host has confirmed goes on, and so does a deletion.
        let is_superseded = |job: &Job| job.running().is_some_and(|run| run.may_have_ended && !run.is_being_deleted());
        if let Some(job) = find(self).filter(is_superseded) {
            self.hold_restored(job, &why, format!("node {host} has a later attempt"));
        }
        let Some(mut job) = find(self).filter(|job| job.state == State::Waiting) else { return };
        self.detach(job.id);
        if job.id.index.is_some()
            && job.attempts == 0
            && let Some(mut parent) = self.live(job.id.parent())
            && let Some(array) = &mut parent.array
        {
            array.started += 1;
            array.began.get_or_insert(self.now());
            self.put(parent);
        }
        job.attempts = id.attempt;
        // Whatever the backup has it wait for was over once it had started.
        job.dependencies.keep_only_groups();
        job.awaited = 0;
        hold(&mut job, &why);
        let requeue = Requeue { attempt: job.attempts, holds: job.holds, image: job.image.clone() };
        self.journal(job.id, JobChange::Requeued(requeue));
        self.put(job);
    }

    /// For a sister that `may_have_left`, and whose part is over.
    pub fn on_sister_missing(&mut self, mut job: Job, host: &Name) {
        let goes_on = outlives_sisters(&job);
        let Some(run) = job.running_mut() else { return };
        let loss = format!("node {host} no longer has it");
        if run.may_have_ended && !run.is_starting() {
            // The first host has yet to say whether it was released.
            if let Some(sister) = run.allocation.sister_mut(host) {
                sister.readiness = Readiness::Gone;
            }
            self.put(job);
        } else if goes_on {
            self.on_sister_gone(job, host, Outcome::Lost(loss));
        } else {
            self.hold_restored(job, &format!("its part on node {host} ended"), loss);
        }
    }

    /// The first host has the attempt, and `released` are all the hosts that it knows to have been given back.
    pub fn confirm_restored(&mut self, mut job: Job, released: &[Name]) {
        let id = job.run_id();
        let Some(run) = job.running_mut() else { return };
        run.may_have_ended = false;
        let is_in_doubt = may_have_released(run) && !run.is_starting();
        let gone = run.allocation.sisters().filter(|(_, sister)| sister.readiness == Readiness::Gone);
        let gone = Vec::from_iter(gone.map(|(host, _)| host.clone()));
        let job = self.put(job);
        if !is_in_doubt {
            return;
        }
        self.release_nodes(Arc::unwrap_or_clone(job), released.to_vec());
        for host in gone {
            if self.cluster().attempt_on(&host, id).is_some_and(|run| may_have_left(run, &host))
                && let Some(job) = self.live(id.job)
            {
                self.on_sister_missing(job, &host);
            }
        }
    }
}

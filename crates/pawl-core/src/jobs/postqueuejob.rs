//! The answer of the `postqueuejob` hooks. Until it comes, a job that has entered a queue is not eligible.

use super::Jobs;
use crate::admission::{Actor, Occasion, Proposal, admit};
use pawl_model::attribute::{Edit, JobKey};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::job::{Holds, Job};
use pawl_model::message::{Caller, HoldChange, JobChange, JobEvent};
use pawl_model::site::HookEvent;

impl Jobs<'_> {
    /// For a job as `admit` has made it. An element enters a queue only with its array.
    pub(super) fn needs_postqueuejob_hooks(&self, job: &Job) -> bool {
        let cluster = self.cluster();
        cluster.has_hooks_at(HookEvent::Postqueuejob)
            && job.id.index.is_none()
            && cluster.job(job.id).is_none_or(|old| old.queue != job.queue)
    }

    /// The error says why the edits are dropped, and the job is held.
    pub fn on_postqueuejob_answer(&mut self, seen: &Job, edits: &[Edit]) -> Result<(), Fault> {
        // A job that has changed meanwhile goes on waiting, and the hooks see it again.
        let is_as_seen = |job: &Job| job.queue == seen.queue && job.spec == seen.spec && job.holds == seen.holds;
        let Some(job) = self.live(seen.id).filter(|job| job.awaits_hooks && is_as_seen(job)) else { return Ok(()) };
        if edits.is_empty() {
            self.put(Job { awaits_hooks: false, ..job });
            return Ok(());
        }
        let proposal = Proposal { occasion: Occasion::Alter, edits: &[], hook_edits: edits };
        let admitted = if edits.iter().any(|edit| edit.is_of(JobKey::DEPEND)) {
            Err(Fault::new(Cause::Invalid, "a postqueuejob hook cannot change depend"))
        } else {
            admit(&Job { awaits_hooks: false, ..job }, &proposal, &Actor::SERVER, self.site())
        };
        let admitted = admitted.inspect_err(|fault| self.on_postqueuejob_failure(seen.id, &fault.hint))?;
        let job = self.put_admitted(admitted);
        let by = Caller::server(&self.cluster().server.name).name();
        self.emit(&job, JobEvent::Altered { by, edits: edits.into() });
        Ok(())
    }

    /// An owner can choose a request that the hooks fail on, so the job must not run without their edits.
    pub fn on_postqueuejob_failure(&mut self, id: JobId, why: &str) {
        let Some(mut job) = self.live(id).filter(|job| job.awaits_hooks) else { return };
        job.awaits_hooks = false;
        let comment = format!("{}held, as its postqueuejob hooks have failed: {why}", Job::NOT_RUNNING);
        job.explain_holds(Holds::OPERATOR, comment);
        // Lifting a system hold would also end its wait for other jobs.
        let change = HoldChange { placed: Holds::OPERATOR, ..HoldChange::default() };
        change.apply(&mut job);
        self.journal(id, JobChange::Holds(change));
        let job = self.put(job);
        let by = Caller::server(&self.cluster().server.name).name();
        self.emit(&job, JobEvent::HoldsPlaced { by, holds: Holds::OPERATOR });
    }
}

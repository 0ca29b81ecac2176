//! The answer of the `postqueuejob` hooks. Until it comes, a job that has entered a queue is not eligible.

use super::Jobs;
use crate::admission::{Actor, Occasion, Proposal, admit};
use pawl_model::attribute::{Edit, JobKey};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::Job;
use pawl_model::message::{Caller, JobEvent};
use pawl_model::site::HookEvent;

impl Jobs<'_> {
    /// For a job as `admit` has made it. An element enters a queue only with its array.
    pub(super) fn needs_postqueuejob_hooks(&self, job: &Job) -> bool {
        let cluster = self.cluster();
        cluster.has_hooks_at(HookEvent::Postqueuejob)
            && job.id.index.is_none()
            && cluster.job(job.id).is_none_or(|old| old.queue != job.queue)
    }

    /// The error says why the edits are dropped. The job goes on without them.
    pub fn on_postqueuejob_answer(&mut self, seen: &Job, edits: &[Edit]) -> Result<(), Fault> {
        // A job that has changed meanwhile goes on waiting, and the hooks see it again.
        let is_as_seen = |job: &Job| job.queue == seen.queue && job.spec == seen.spec && job.holds == seen.holds;
        let Some(job) = self.live(seen.id).filter(|job| job.awaits_hooks && is_as_seen(job)) else { return Ok(()) };
        let job = self.put(Job { awaits_hooks: false, ..job });
        if edits.is_empty() {
            return Ok(());
        }
        if edits.iter().any(|edit| edit.is_of(JobKey::DEPEND)) {
            return Err(Fault::new(Cause::Invalid, "a postqueuejob hook cannot change depend"));
        }
        let proposal = Proposal { occasion: Occasion::Alter, edits: &[], hook_edits: edits };
        let admitted = admit(&job, &proposal, &Actor::SERVER, self.site())?;
        let job = self.put_admitted(admitted);
        let by = Caller::server(&self.cluster().server.name).name();
        self.emit(&job, JobEvent::Altered { by, edits: edits.into() });
        Ok(())
    }
}

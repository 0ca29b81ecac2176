//! The answer of the `runjob` hooks. Until it comes the job holds its nodes, which know nothing of it.

use super::Jobs;
use crate::admission::{Actor, Occasion, Proposal, admit};
use crate::state::Effect;
use pawl_model::Time;
use pawl_model::attribute::{Edit, JobKey};
use pawl_model::id::JobId;
use pawl_model::job::{Holds, Job, RunId, State};
use pawl_model::message::{Caller, JobEvent};
use std::sync::Arc;

/// Seconds until a job that a hook has refused is tried again.
const PAUSE_AFTER_REFUSAL: Time = 10;

impl Jobs<'_> {
    /// For the starts that an earlier server had no answer to.
    pub fn ask_runjob_hooks_again(&mut self) {
        let unanswered = self.tx.cluster.placed_jobs().filter(|job| job.running().is_some_and(|run| run.awaits_hooks));
        self.tx.out.effects.extend(unanswered.cloned().map(Effect::AskRunjobHooks));
    }

    pub fn on_runjob_answer(&mut self, id: RunId, edits: &[Edit], refusal: Option<String>) {
        let is_it = |job: &Job| job.run_id() == id && job.running().is_some_and(|run| run.awaits_hooks);
        let Some(old) = self.live(id.job).filter(is_it) else { return };
        let proposal = Proposal { occasion: Occasion::Start, edits: &[], hook_edits: edits };
        let (mut job, refusal) = match admit(&old, &proposal, &Actor::SERVER, self.site()) {
            Ok(admitted) => (admitted.job, refusal),
            Err(fault) => (old.clone(), refusal.or(Some(fault.hint))),
        };
        self.announce_hook_edits(&old, &job, edits);
        if let Some(why) = refusal {
            return self.take_back_start(job, &format!("PBS Error: {why}"), PAUSE_AFTER_REFUSAL);
        }
        if job.holds.without(old.holds) != Holds::default() || job.not_before.is_some() {
            return self.take_back_start(job, "a runjob hook held or deferred it", 1);
        }
        let needs_new_grant =
            job.spec.walltime != old.spec.walltime && (job.spec.walltime.shrinks() || old.spec.walltime.shrinks());
        if job.spec.demand != old.spec.demand || needs_new_grant {
            return self.take_back_start(job, "a runjob hook changed what it asks for, so it is placed again", 1);
        }
        let rate = self.cluster().usage_rate(&job);
        if let Some(run) = job.running_mut() {
            run.rate = rate;
            run.awaits_hooks = false;
        }
        self.forget_starts_taken_back(&mut job);
        let job = self.put(job);
        let is_counted_anew = job.spec.payer != old.spec.payer || job.totals() != old.totals();
        if is_counted_anew
            && let Some(breach) =
                pawl_sched::passed_running_limit(&self.cluster().view_for(&job.queue, self.now()), &job)
        {
            return self.take_back_start(Job::clone(&job), &breach.to_string(), 1);
        }
        let has_not_begun = |parent: &Job| parent.array.as_ref().is_some_and(|array| array.began.is_none());
        if let Some(mut parent) = job.id.index.and_then(|_| self.live(job.id.parent())).filter(has_not_begun) {
            self.begin_array(&mut parent, job.running().map_or(self.now(), |run| run.started));
            self.put(parent);
        }
        self.announce_start(&job);
        self.order_start(&job);
        // Jobs that wait for this one to start were not released while the hooks could still refuse it.
        let array = job.id.index.and(self.cluster().job(job.id.parent()).cloned());
        self.advanced.extend(array.into_iter().chain([job]).map(|job| (job.id, job.progress())));
        self.review_dependents();
    }

    /// Each on its own, as OpenPBS records them. Hooks that refuse a job again and again with the same edits add nothing.
    fn announce_hook_edits(&mut self, old: &Job, job: &Job, edits: &[Edit]) {
        if job.spec.as_written == old.spec.as_written {
            return;
        }
        // Its start has not been announced, and may be taken back.
        let job = Arc::new(Job { state: State::Waiting, ..job.clone() });
        let by = Caller::server(&self.cluster().server.name).name();
        for edit in edits.iter().filter(|edit| !edit.is_of(JobKey::VARIABLE_LIST)) {
            self.emit(&job, JobEvent::Altered { by: by.clone(), edits: Arc::from([edit.clone()]) });
        }
    }

    /// Whether the start of this job, or of an element of this array, may yet be taken back.
    pub(super) fn has_unconfirmed_start(&self, id: JobId) -> bool {
        let cluster = self.cluster();
        let awaits_hooks = |job: &Arc<Job>| job.running().is_some_and(|run| run.awaits_hooks);
        cluster.job(id).is_some_and(awaits_hooks)
            || (id.index.is_none() && cluster.jobs(id.elements()).any(awaits_hooks))
    }

    /// Of a job that starts, and of its array.
    pub(super) fn forget_starts_taken_back(&mut self, job: &mut Job) {
        if let Some(failures) = &mut job.failure_history {
            failures.starts_taken_back = 0;
            failures.why_taken_back = None;
        }
        let array = job.id.index.and_then(|_| self.cluster().job(job.id.parent()));
        if let Some(mut array) =
            array.filter(|array| array.failures().starts_taken_back > 0).map(|array| Job::clone(array))
        {
            array.failures_mut().starts_taken_back = 0;
            self.put(array);
        }
    }

    /// No host has heard of the attempt, so it does not count.
    fn take_back_start(&mut self, mut job: Job, why: &str, pause: Time) {
        if job.id.index.is_some()
            && job.attempts == 1
            && let Some(mut parent) = self.live(job.id.parent())
            && let Some(array) = &mut parent.array
        {
            array.started -= 1;
            if array.began.is_none() {
                parent.failures_mut().why_taken_back = Some(why.into());
                parent.set_comment(Some(format!("{}{why}", Job::NOT_RUNNING).into()));
            }
            // Its pending elements would otherwise each preempt anew.
            parent.failures_mut().starts_taken_back += 1;
            self.put(parent);
        }
        job.state = State::Waiting;
        job.attempts -= 1;
        job.failures_mut().starts_taken_back += 1;
        job.failures_mut().why_taken_back = Some(why.into());
        job.not_before = job.not_before.max(Some(self.now() + pause));
        job.set_comment(Some(format!("{}{why}", Job::NOT_RUNNING).into()));
        let job = self.put(job);
        self.update_array(&job, true);
    }
}

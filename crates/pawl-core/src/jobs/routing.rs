//! Moving on the jobs that wait in routing queues.

use super::Jobs;
use crate::admission::{Actor, Occasion, Proposal, admit};
use pawl_model::Time;
use pawl_model::attribute::QueueKey;
use pawl_model::job::{Job, Stop};
use pawl_model::message::JobEvent;

impl Jobs<'_> {
    /// Returns when the `route_lifetime` of the next job that stays runs out.
    pub fn route_waiting_jobs(&mut self) -> Option<Time> {
        let has_anything_changed = self.tx.pass.is_needed;
        let mut deadlines = Vec::new();
        for id in self.cluster().indexes.unrouted.clone() {
            let Some(job) = self.cluster().job(id).cloned() else { continue };
            if has_anything_changed && self.route(&job) {
                continue;
            }
            let lifetime =
                self.cluster().queues.get(&job.queue).and_then(|queue| queue.settings.get(QueueKey::ROUTE_LIFETIME));
            let Some(lifetime) = lifetime.filter(|seconds| *seconds > 0) else { continue };
            let deadline = job.queued.saturating_add_unsigned(lifetime).saturating_add(self.tx.now.unproven);
            if deadline > self.now() {
                deadlines.push(deadline);
            } else {
                let why = format!("it outlasted the route_lifetime of queue {}", job.queue);
                self.stop(Job::clone(&job), &Stop::Abort(why), None);
            }
        }
        deadlines.into_iter().min()
    }

    /// False if the job stays where it is. One that no destination could ever take is ended.
    fn route(&mut self, job: &Job) -> bool {
        match admit(job, &Proposal::without_edits(Occasion::Route), &Actor::SERVER, self.site()) {
            Ok(admitted) if admitted.job.queue == job.queue => return false,
            Ok(admitted) => {
                let routed = self.put_admitted(admitted);
                self.emit(&routed, JobEvent::Queued);
            }
            Err(fault) => self.stop(job.clone(), &Stop::Abort(fault.hint), None),
        }
        true
    }
}

//! Making running jobs leave for another, and starting the job of a `qrun` once they have.

use super::Jobs;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Stop};
use pawl_model::message::JobEvent;
use pawl_sched::{PreemptMethod, Start};
use std::sync::Arc;

/// For so many seconds after the server starts, a lack of nodes may only mean that their agents have yet to connect.
const RECONNECTION: u64 = 60;

impl Jobs<'_> {
    /// By any method but suspension, which is part of the other job's start.
    pub fn preempt(&mut self, for_job: JobId, victim: JobId, method: PreemptMethod) {
        let Some(mut victim) = self.live(victim) else { return };
        let cluster = self.cluster();
        let scheduler = cluster.scheduler_of(&cluster.job(for_job).map_or(&victim, |job| &**job).queue);
        let grace = cluster.schedulers[scheduler].policy.preemption.grace;
        if let Some(run) = victim.running_mut() {
            run.is_preempted = true;
        }
        if method == PreemptMethod::Await {
            let victim = self.put(victim);
            return self.shorten_deletion(&victim);
        }
        self.emit(&Arc::new(victim.clone()), JobEvent::Preempted { for_job });
        match method {
            PreemptMethod::Checkpoint => {
                let victim = self.put(victim);
                self.checkpoint_and_requeue(&victim);
            }
            PreemptMethod::Requeue => self.stop(victim, &Stop::Requeue, grace),
            _ => self.stop(victim, &Stop::Abort(format!("it was preempted by job {for_job}")), grace),
        }
    }

    /// For a `qrun`. The job, which may be a pending element, starts now if its victims are only to be suspended.
    pub fn start_or_await_victims(&mut self, job: Job, start: Start) {
        if start.is_immediate() {
            return self.start(job, start);
        }
        let id = job.id;
        let scheduler = self.cluster().scheduler_of(&job.queue);
        if !job.awaits_victims {
            self.detach(id);
            self.put(Job { awaits_victims: true, ..job });
        }
        let victims = self.cluster().view_of(scheduler, self.now()).victims_to_stop(start.victims);
        for (victim, method) in victims {
            self.preempt(id, victim, method);
        }
    }

    /// A job for which room can no longer be made waits as any other.
    pub fn start_after_victims(&mut self) {
        for id in self.cluster().indexes.awaiting_victims.clone() {
            self.hold_for_runone(id);
            let Some(job) = self.live(id).filter(|job| job.awaits_victims) else { continue };
            let view = self.cluster().view_for(&job.queue, self.now());
            let queue = view.queues.get(&job.queue).filter(|queue| !queue.is_route());
            match queue.and_then(|queue| view.find_nodes_by_preempting(&job, queue)) {
                Some(start) => self.start_or_await_victims(job, start),
                None if self.tx.now.uptime < RECONNECTION => {}
                None => {
                    self.put(Job { awaits_victims: false, ..job });
                }
            }
        }
    }
}

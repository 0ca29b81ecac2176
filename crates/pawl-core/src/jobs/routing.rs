//! Moving on the jobs that wait in routing queues.

use super::Jobs;
use crate::admission::{Actor, Occasion, Proposal, admit, depends_on_nodes, routing_ceilings};
use pawl_model::Time;
use pawl_model::attribute::QueueKey;
use pawl_model::job::{Job, Stop};

/// More jobs than this wait for the next step, so that commands are served in between.
const TRIES_PER_STEP: usize = 256;

impl Jobs<'_> {
    /// Returns when the `route_lifetime` of the next job that stays runs out.
    pub fn route_waiting_jobs(&mut self) -> Option<Time> {
        let now = self.now();
        self.tx.pass.routing.take_in(self.tx.cluster.unrouted_ids());
        for _ in 0..TRIES_PER_STEP {
            let Some(id) = self.tx.pass.routing.next_to_try(&self.tx.cluster.view(now)) else { break };
            if let Some(job) = self.cluster().unrouted_job(id).cloned()
                && !self.route(&job)
            {
                let ceilings = routing_ceilings(&job, self.site());
                self.tx.pass.routing.wait(id, ceilings, &self.tx.cluster.view(now));
                if depends_on_nodes(&job, self.site()) {
                    self.tx.pass.routing.watch_nodes(id);
                }
            }
        }
        self.end_outlasted()
    }

    fn end_outlasted(&mut self) -> Option<Time> {
        let mut deadlines = Vec::new();
        let mut ended = 0;
        for (name, unrouted) in &self.cluster().indexes.unrouted.clone() {
            let lifetime =
                self.cluster().queues.get(name).and_then(|queue| queue.settings.get(QueueKey::ROUTE_LIFETIME));
            let Some(lifetime) = lifetime.filter(|seconds| *seconds > 0) else { continue };
            for (queued, id) in unrouted {
                let deadline = queued.saturating_add_unsigned(lifetime).saturating_add(self.tx.now.unproven);
                if deadline > self.now() || ended == TRIES_PER_STEP {
                    deadlines.push(deadline);
                    break;
                }
                if let Some(job) = self.live(*id) {
                    self.stop(job, &Stop::Abort(format!("it outlasted the route_lifetime of queue {name}")), None);
                    ended += usize::from(self.cluster().job(*id).is_none());
                }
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
                self.announce_queued(&routed);
            }
            Err(fault) => self.stop(job.clone(), &Stop::Abort(fault.hint), None),
        }
        true
    }
}

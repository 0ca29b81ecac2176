//! `qrerun -W force`, which waits for a job's node only for as long as that answers.

use super::Jobs;
use pawl_model::Time;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Outcome, Stop};
use pawl_model::node::Reachability;

impl Jobs<'_> {
    pub fn force_rerun(&mut self, mut job: Job) {
        let id = job.id;
        let Some(run) = job.running_mut() else { return };
        run.is_rerun_forced = true;
        let is_reachable = self.cluster().is_reachable(run.allocation.first_host());
        self.stop(job, &Stop::Requeue, None);
        if !is_reachable {
            self.give_up_for_rerun(id);
        }
    }

    /// Gives up the attempts whose node has gone since. Returns when to look again.
    pub fn finish_forced_reruns(&mut self) -> Option<Time> {
        let patience = self.tx.now.until_agents_are_known();
        let mut due = None;
        for id in self.cluster().indexes.forced_reruns.clone() {
            let run = self.cluster().job(id).and_then(|job| job.running());
            let node = run.and_then(|run| self.cluster().node(run.allocation.first_host()));
            match node.map(|node| node.state.reachability) {
                Some(Reachability::Connected | Reachability::Leaving) => {}
                Some(Reachability::Unknown) if patience > 0 => due = Some(self.now() + patience as Time),
                _ => self.give_up_for_rerun(id),
            }
        }
        due
    }

    fn give_up_for_rerun(&mut self, id: JobId) {
        if let Some(job) = self.live(id) {
            self.abandon(job, Outcome::Lost("a forced rerun gave up its node".into()));
        }
    }
}

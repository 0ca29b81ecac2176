//! Taking sister nodes from a job that goes on.
//!
//! They are told to stop, and the job holds them until all are clean. One that is down is not waited for, as at the end
//! of a job: it takes no jobs, and the first order that it gets on its return ends what it has left.

use super::Jobs;
use super::sisters::MANY;
use crate::nodes;
use pawl_model::Name;
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Job, Outcome, Readiness, Run, RunId};
use pawl_model::message::{Control, JobChange, JobEvent, Order};
use pawl_model::node::Reachability;
use std::sync::Arc;

/// Telling each of more hosts than this which others have left would cost the square of their number.
const MOST_HOSTS_TOLD: usize = 256;

impl Jobs<'_> {
    /// For a job whose sisters have all been ready, and whose script's end is not known.
    pub fn release_nodes(&mut self, mut job: Job, hosts: Vec<Name>) {
        let hosts = job.mark_leaving(hosts);
        self.dismiss_sisters(job, hosts);
    }

    /// The same for vnodes of sisters that stay. Returns the job as it then is.
    pub fn release_vnodes(&mut self, before: &Job, vnodes: Vec<Name>) -> Job {
        let mut job = before.clone();
        let Some(run) = before.running().filter(|_| !vnodes.is_empty()) else { return job };
        let after_seconds = self.seconds_run(run);
        job.release_vnodes(&vnodes, after_seconds);
        let job = self.put(job);
        self.journal(job.id, JobChange::VnodesReleased { attempt: job.attempts, after_seconds, vnodes });
        self.emit(&job, JobEvent::NodesReleased { before: Arc::new(before.clone()) });
        Arc::unwrap_or_clone(job)
    }

    fn seconds_run(&self, run: &Run) -> u64 {
        (run.suspended_at.unwrap_or(self.now()) - run.started - run.paused).max(0) as u64
    }

    /// Like `release_nodes`, for hosts that the script never has.
    pub(super) fn prune(&mut self, mut job: Job, hosts: Vec<Name>) {
        let hosts = job.mark_leaving(hosts);
        if let Some(release) = job.running_mut().and_then(Run::node_release_mut) {
            release.pruned.extend(hosts.iter().cloned());
        }
        self.dismiss_sisters(job, hosts);
    }

    /// A hook on the first host has chosen them, and the script has begun without them.
    pub fn release_spare_hosts(&mut self, id: RunId, hosts: Vec<Name>) {
        let may_prune = |job: &Job| {
            job.spec.scheduling.tolerates_failed_sisters
                && job.running().is_some_and(|run| !run.is_starting() && run.script_end().is_none())
        };
        if !hosts.is_empty()
            && let Some(job) = self.live(id.job).filter(may_prune)
        {
            self.prune(job, hosts);
        }
    }

    fn dismiss_sisters(&mut self, mut job: Job, hosts: Vec<Name>) {
        if hosts.is_empty() {
            return;
        }
        let id = job.run_id();
        for host in &hosts {
            self.tx.order(host, Order::Control(id, Control::Stop { grace: 0 }));
            let is_down = self.cluster().node(host).is_none_or(|node| node.state.reachability == Reachability::Down);
            if is_down && let Some(sister) = job.running_mut().and_then(|run| run.allocation.sister_mut(host)) {
                sister.readiness = Readiness::Gone;
            }
        }
        let job = self.put(job);
        self.journal(id.job, JobChange::NodesLeaving { attempt: id.attempt, hosts });
        for host in job.running().into_iter().flat_map(|run| run.allocation.hosts()) {
            self.tell_of_released_nodes(&job, host);
        }
        self.shrink_if_clean(id.job);
    }

    /// Has a host that stays drop them from the job's node file.
    pub fn tell_of_released_nodes(&mut self, job: &Job, host: &Name) {
        let Some(run) = job.running() else { return };
        let Some(release) = run.node_release() else { return };
        let is_narrow = run.allocation.sisters().len() < MOST_HOSTS_TOLD && release.hosts.len() < MOST_HOSTS_TOLD;
        if run.allocation.first_host() == host || (is_narrow && !run.is_leaving(host)) {
            let control = Control::Unlist(release.hosts.iter().cloned().collect());
            self.tx.order(host, Order::Control(job.run_id(), control));
        }
    }

    pub fn on_nodes_unlisted(&mut self, id: RunId, count: usize) {
        if let Some(release) = self.observe(id).and_then(Run::node_release_mut) {
            release.unlisted = release.unlisted.max(count);
        }
    }

    /// The script is over, and its files are being copied.
    pub fn on_staging_out(&mut self, id: RunId) {
        let Some(job) = self.live(id.job).filter(|job| job.spec.execution.releases_nodes_on_stageout) else { return };
        let Some(run) = job.running().filter(|run| run.script_end().is_none()) else { return };
        let sisters = run.allocation.sisters().map(|(host, _)| host.clone()).collect();
        self.release_nodes(job, sisters);
    }

    /// However its part has ended, that costs the job nothing, unless its files were removed there: the job's end must
    /// say so. One that cannot be reached has no `ending`.
    pub(super) fn on_leaving_sister_gone(&mut self, host: &Name, id: RunId, ending: Option<Ending>) {
        let Some(run) = self.observe(id) else { return };
        let mut is_worth_storing = run.allocation.sisters().len() <= MANY;
        if let Some(ending) = ending {
            is_worth_storing |= ending.undelivered.is_some();
            run.note_usage(host, ending.usage);
            run.note_undelivered(ending.undelivered);
            if matches!(ending.outcome, Outcome::FilledNode(_))
                && let Some(multi_node) = &mut run.multi_node
            {
                multi_node.sister_outcome.get_or_insert(ending.outcome);
                is_worth_storing = true;
            }
        }
        if let Some(sister) = run.allocation.sister_mut(host) {
            sister.readiness = Readiness::Gone;
        }
        if run.can_shrink() {
            self.shrink_if_clean(id.job);
        } else if is_worth_storing && let Some(job) = self.cluster().job(id.job).cloned() {
            self.store(job);
        }
    }

    fn shrink_if_clean(&mut self, id: JobId) {
        let Some(before) = self.cluster().job(id).cloned() else { return };
        let Some(run) = before.running().filter(|run| run.can_shrink()) else { return };
        let after_seconds = self.seconds_run(run);
        nodes::note_use(&mut self.tx, run.allocation.chunks().iter().filter(|chunk| run.is_leaving(chunk.host())));
        let mut job = Job::clone(&before);
        job.shrink(after_seconds);
        let rate = self.cluster().usage_rate(&job);
        if let Some(run) = job.running_mut() {
            run.rate = rate;
        }
        let job = self.put(job);
        self.journal(id, JobChange::Shrunk { attempt: job.attempts, after_seconds, rate });
        // A restore takes each chunk's CPUs from the last of these, by position.
        self.journal_phase(&job);
        self.emit(&job, JobEvent::NodesReleased { before });
        let clean = job.running().filter(|run| run.allocation.are_all_sisters(Readiness::Gone));
        if let Some(ending) = clean.and_then(Run::script_end).map(|end| end.as_of(self.now())) {
            self.conclude(Arc::unwrap_or_clone(job), ending);
        }
    }
}

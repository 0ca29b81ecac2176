//! Starting an attempt, and the orders to one that runs.

use super::{Jobs, deadlines};
use crate::nodes::failing;
use crate::state::{Cluster, Effect};
use pawl_model::Name;
use pawl_model::attribute::ServerKey;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{
    AllocatedChunk, Allocation, Job, Phase, Process, Run, RunId, Stage, State, Stop, Symptom, Usage,
};
use pawl_model::message::{Control, JobChange, JobEvent, Order, PhaseChange};
use pawl_model::site::HookEvent;
use pawl_sched::Start;
use std::sync::Arc;

impl Cluster {
    pub(crate) fn require_reachable(&self, run: &Run) -> Result<(), Fault> {
        let host = run.allocation.first_host();
        if !self.is_reachable(host) {
            return Err(Fault::new(Cause::NodeDown, format!("the agent of node {host} is not connected")));
        }
        Ok(())
    }

    /// The attempt, if it is its job's current one and this host has a part in it.
    pub(crate) fn attempt_on(&self, host: &str, id: RunId) -> Option<&Run> {
        self.job(id.job).filter(|job| job.run_id() == id)?.running().filter(|run| run.allocation.has_host(host))
    }
}

impl Jobs<'_> {
    /// Starts a job, which may be a pending element.
    pub fn start(&mut self, mut job: Job, start: Start) {
        for id in start.victims.into_keys() {
            if let Some(victim) = self.live(id) {
                self.suspend(victim, Phase::Displaced);
            }
        }
        let awaits_hooks = self.cluster().has_hooks_at(HookEvent::Runjob);
        // The hooks that refused it have gone, so no answer of theirs will clear the count.
        if !awaits_hooks {
            self.forget_starts_taken_back(&mut job);
        }
        let cluster = self.cluster();
        let facts = cluster.node(&start.chunks[0].node).and_then(|node| node.facts.as_ref());
        job.attempts += 1;
        job.not_before = None;
        job.set_comment(None);
        job.state = State::Running(Box::new(Run {
            boot: facts.map(|facts| facts.boot.clone()).unwrap_or_default(),
            granted_walltime: start.walltime,
            kill_delay: cluster.kill_delay_at_limit(&job),
            rate: cluster.usage_rate(&job),
            awaits_hooks,
            reservation: start.reservation,
            ..Run::new(Allocation::new(start.chunks), self.now())
        }));
        let job = self.put(job);
        self.tx.cluster.note_assigned(&job.queue);
        self.update_array(&job, false);
        if awaits_hooks {
            self.tx.out.effects.push(Effect::AskRunjobHooks(job));
        } else {
            self.announce_start(&job);
            self.order_start(&job);
        }
        // The rest of a small `runone` group is then held before the pass goes on.
        self.review_dependents();
    }

    /// After a failed start, the next is announced only once the script has begun. An outage would otherwise add mail and
    /// accounting records for every waiting job, every minute.
    pub(super) fn announce_start(&mut self, job: &Arc<Job>) {
        if job.spec.scheduling.wants_reservation {
            self.tx.pass.to_reserve_for.push(job.id);
        }
        if !job.failures().is_retrying {
            self.emit(job, JobEvent::Started);
        }
    }

    /// For a job whose script has begun, or may have.
    pub(super) fn announce_retried_start(&mut self, job: &mut Job) {
        if job.failures().is_retrying {
            job.failures_mut().is_retrying = false;
            self.emit(&Arc::new(job.clone()), JobEvent::Started);
        }
    }

    /// For changes that are neither stored nor indexed: an agent says it all again after a restart.
    pub fn observe(&mut self, id: RunId) -> Option<&mut Run> {
        Arc::make_mut(self.tx.cluster.jobs.get_mut(&id.job)?).running_mut()
    }

    pub fn on_script_started(&mut self, host: &Name, id: RunId, process: Process) {
        let Some(run) = self.observe(id) else { return };
        // An agent says this again whenever it connects.
        if run.process.replace(process).is_some() {
            return;
        }
        failing::note_success(&mut self.tx, host);
        let Some(job) = self.cluster().job(id.job).cloned() else { return };
        failing::note_start_elsewhere(&mut self.tx, &job);
        deadlines::tell_end_of_reservation(&mut self.tx, &job);
        // Only the login shell has started. If it has failed the job before, `on_usage` announces the start.
        let has_login_failed = job.failures().hosts.iter().any(|host| host.symptom == Symptom::LoginShell);
        if job.failures().is_retrying && !has_login_failed {
            self.announce_and_put(&job);
        } else if !job.spec.is_rerunnable() {
            // Should the node's record of it be damaged, only this keeps the job from being started again.
            self.store(job);
        }
    }

    fn announce_and_put(&mut self, job: &Job) {
        let mut job = job.clone();
        self.announce_retried_start(&mut job);
        self.put(job);
    }

    /// Each shepherd holds its own host to `cput`; only the server sees the sum.
    pub fn on_usage(&mut self, host: &Name, id: RunId, usage: Usage) {
        if !usage.is_before_script
            && let Some(job) = self.cluster().job(id.job).cloned()
            && job.running().is_some_and(|run| run.process.is_some() && run.allocation.first_host() == host)
        {
            failing::note_script_ran(&mut self.tx, &job);
            if job.failures().is_retrying {
                self.announce_and_put(&job);
            }
        }
        let Some(run) = self.observe(id) else { return };
        run.note_usage(host, usage);
        if run.multi_node.is_none() || run.may_have_other_limits {
            return;
        }
        let used = run.usage.cpu_ms / 1000;
        let Some(job) = self.cluster().job(id.job).cloned() else { return };
        let Some(most) = job.spec.execution.limits.cpu_time.filter(|most| used > *most) else { return };
        if job.stage() == Stage::Running {
            let why = format!("its nodes together used cput {used}, past the limit of {most}");
            self.stop(Job::clone(&job), &Stop::Abort(why), None);
        } else if job.running().is_some_and(Run::is_being_deleted) {
            self.shorten_deletion(&job);
        }
    }

    /// Signals and the order to stop go only to the script, which may need its sisters to wind up.
    pub fn control(&mut self, job: &Job, control: Control) {
        if matches!(control, Control::Suspend | Control::Resume | Control::Limits(_)) {
            self.control_sisters(job, &control);
        }
        if let Some(run) = job.running() {
            self.tx.order(run.allocation.first_host(), Order::Control(job.run_id(), control));
        }
    }

    pub fn suspend(&mut self, mut job: Job, phase: Phase) {
        let Some(run) = job.running_mut() else { return };
        let was_active = run.phase == Phase::Active;
        if was_active {
            run.released = self.cluster().server.settings.get(ServerKey::RESTRICT_RES_TO_RELEASE_ON_SUSPEND).to_vec();
        }
        run.phase = phase;
        run.suspended_at.get_or_insert(self.now());
        let job = self.put(job);
        self.journal_phase(&job);
        if was_active {
            self.control(&job, Control::Suspend);
            self.emit(&job, JobEvent::Suspended);
        }
    }

    pub(super) fn journal_phase(&mut self, job: &Job) {
        let Some(run) = job.running() else { return };
        let change = PhaseChange {
            attempt: job.attempts,
            phase: run.phase.clone(),
            suspended_at: run.suspended_at,
            paused: run.paused,
            cpus: run.allocation.chunks().iter().map(|chunk| chunk.cpus.clone()).collect(),
            released: run.released.clone(),
        };
        self.journal(job.id, JobChange::Phase(change));
    }

    /// `chunks` are those that it had, perhaps with other CPUs.
    pub fn resume(&mut self, mut job: Job, chunks: &[AllocatedChunk]) {
        let Some(run) = job.running_mut() else { return };
        if let Some(since) = run.suspended_at.take() {
            run.paused += (self.now() - since).max(0);
        }
        run.phase = Phase::Active;
        run.released.clear();
        run.allocation.chunks_mut().clone_from_slice(chunks);
        let job = self.put(job);
        self.journal_phase(&job);
        for host in job.running().into_iter().flat_map(|run| run.allocation.hosts()) {
            self.pin(&job, host);
        }
        self.control(&job, Control::Resume);
        self.emit(&job, JobEvent::Resumed);
    }

    /// Tells a host which of its CPUs the job has.
    pub fn pin(&mut self, job: &Job, host: &Name) {
        let Some(run) = job.running() else { return };
        let cpus = run.allocation.chunks_on(host).flat_map(|chunk| chunk.cpus.clone()).collect();
        self.tx.order(host, Order::Control(job.run_id(), Control::Pin(cpus)));
    }
}

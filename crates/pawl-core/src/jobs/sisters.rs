//! A job on several hosts. Its script starts once every sister is ready, and the job ends once every sister that can be
//! reached is clean.

use super::Jobs;
use crate::state::Effect;
use pawl_model::attribute::ServerKey;
use pawl_model::id::JobId;
use pawl_model::job::{Blame, Ending, Failure, Job, Outcome, Phase, Readiness, Run, RunId, ScriptEnd, Stop, Symptom};
use pawl_model::message::{Control, JobChange, Order, StartedAttempt};
use pawl_model::node::{NodeState, Reachability};
use pawl_model::site::HookEvent;
use pawl_model::{Name, Time};
use std::sync::Arc;

/// How long the end of a job waits for a host that has not answered since the server started.
const CLEANING_SECONDS: Time = 30;
/// With more sisters than this, storing the job for the end of each would cost too much.
pub(super) const MANY: usize = 32;

fn is_shutdown(outcome: &Outcome, blame: Blame) -> bool {
    matches!(outcome, Outcome::Lost(_)) && blame == Blame::Node
}

/// Whether the job would now go on without a sister that it loses.
pub(crate) fn outlives_sisters(job: &Job) -> bool {
    job.spec.scheduling.is_fault_tolerant
        && job.running().is_some_and(|run| !run.is_starting() && !run.is_being_ended())
}

/// Whether the job, which has yet to begin, would do so without this one of its hosts.
pub(crate) fn starts_without(job: &Job, host: &Name) -> bool {
    let is_awaited = |run: &Run| run.is_starting() && !run.awaits_hooks && run.allocation.first_host() != host;
    job.spec.scheduling.tolerates_failed_sisters && job.running().is_some_and(is_awaited)
}

/// For a sister that ends before all are ready. None for a shutdown, which costs the job nothing, and for a lack of memory,
/// which ends it.
fn as_failed_start(outcome: Outcome, blame: Blame) -> Option<Failure> {
    let symptom = if let Blame::Unknown(symptom) = blame { symptom } else { Symptom::Other };
    match outcome {
        Outcome::NotStarted(_) | Outcome::Postponed(_) => Some(Failure { outcome, blame }),
        Outcome::OutOfMemory(_) => None,
        Outcome::FilledNode(why) => Some(Failure::of_job(why)),
        Outcome::Lost(_) if blame == Blame::Node => None,
        Outcome::Lost(why) => Some(Failure::temporary(symptom, why)),
        _ => Some(Failure::temporary(symptom, "its part ended before the job could begin".into())),
    }
}

/// A script whose tasks are killed by the shutdown of a sister may fail before the server hears of that. Its end is then
/// the node's fault too. A script that has succeeded by itself keeps its result.
pub(super) fn blame_sister_shutdown(job: &mut Job, ending: &mut Ending) {
    let is_rerunnable = job.spec.is_rerunnable();
    let Some(run) = job.running_mut() else { return };
    let Some(multi_node) = &mut run.multi_node else { return };
    let Some(loss) = multi_node.sister_outcome.take_if(|outcome| matches!(outcome, Outcome::Lost(_))) else { return };
    let was_cut_short = match ending.outcome {
        Outcome::Exited(code) => code != 0 || ending.stopped,
        Outcome::Signalled(_) => true,
        _ => false,
    };
    let is_to_end = matches!(run.phase, Phase::Stopping(Stop::Delete { .. } | Stop::Abort(_)));
    if is_rerunnable && was_cut_short && !is_to_end {
        ending.outcome = loss;
        ending.blame = Blame::Node;
    }
}

impl Jobs<'_> {
    /// Orders the start on the sisters or, once they are ready, on the first host.
    pub(super) fn order_start(&mut self, job: &Arc<Job>) {
        let Some(run) = job.running() else { return };
        // A restore repeats the releases from their own entries.
        let whole = run.without_releases();
        let attempt =
            StartedAttempt { number: job.attempts, queue: job.queue.clone(), limits: job.limits(), run: whole };
        self.journal(job.id, JobChange::Started(Box::new(attempt)));
        let effects = &mut self.tx.out.effects;
        if run.is_starting() {
            effects.extend(run.allocation.sisters().map(|(host, _)| Effect::Start(host.clone(), job.clone())));
        } else {
            effects.push(Effect::Start(run.allocation.first_host().clone(), job.clone()));
        }
    }

    pub(super) fn control_sisters(&mut self, job: &Job, control: &Control) {
        let Some(run) = job.running() else { return };
        for (host, _) in run.allocation.sisters() {
            self.tx.order(host, Order::Control(job.run_id(), control.clone()));
        }
    }

    fn tell_sisters_of_failed_start(&mut self, job: &Job) {
        if self.cluster().has_hooks_at(HookEvent::ExecjobAbort) {
            self.control_sisters(job, &Control::StartFailed);
        }
    }

    pub fn on_sister_ready(&mut self, host: &Name, id: RunId) {
        let Some(run) = self.observe(id) else { return };
        if run.multi_node.as_ref().is_none_or(|multi_node| multi_node.are_sisters_ready) {
            return;
        }
        let Some(sister) = run.allocation.sister_mut(host) else { return };
        sister.readiness = Readiness::Ready;
        self.start_script_if_ready(id);
    }

    /// It leaves the allocation at once, since it holds nothing of the job or cannot be reached.
    fn start_without(&mut self, mut job: Job, host: &Name) {
        let id = job.run_id();
        if let Some(sister) = job.running_mut().and_then(|run| run.allocation.sister_mut(host)) {
            sister.readiness = Readiness::Gone;
        }
        self.prune(job, vec![host.clone()]);
        self.start_script_if_ready(id);
    }

    fn start_script_if_ready(&mut self, id: RunId) {
        let Some(run) = self.observe(id) else { return };
        let Some(multi_node) = run.multi_node.as_mut().filter(|_| run.allocation.are_all_sisters(Readiness::Ready))
        else {
            return;
        };
        multi_node.are_sisters_ready = true;
        // The first host is never told of those that have failed.
        if let Some(release) = &mut multi_node.release {
            release.unlisted = release.hosts.len();
        }
        let is_suspended = run.suspended_at.is_some();
        let Some(job) = self.live(id.job) else { return };
        let job = self.put(job);
        self.order_start(&job);
        if is_suspended {
            self.control(&job, Control::Suspend);
        }
    }

    pub fn on_sister_ended(&mut self, host: &Name, id: RunId, mut ending: Ending) {
        if self.cluster().attempt_on(host, id).is_some_and(|run| run.is_leaving(host)) {
            return self.on_leaving_sister_gone(host, id, Some(ending));
        }
        if self.note_plain_end(host, id, &ending) {
            return;
        }
        let Some(mut job) = self.live(id.job) else { return };
        // The job loses this node through no fault of its own, as it does in a shutdown.
        if self.is_owed_memory(&job, &ending)
            && let Outcome::OutOfMemory(why) = &ending.outcome
        {
            ending.outcome = Outcome::Lost(why.clone());
            ending.blame = Blame::Node;
            job.failures_mut().memory_requeues += 1;
        }
        let goes_on = outlives_sisters(&job);
        if let Some(run) = job.running_mut() {
            run.note_usage(host, ending.usage);
            run.note_undelivered(ending.undelivered);
            if is_shutdown(&ending.outcome, ending.blame)
                && !goes_on
                && let Some(multi_node) = run.multi_node.as_mut().filter(|multi_node| multi_node.are_sisters_ready)
            {
                multi_node.sister_outcome.get_or_insert(ending.outcome.clone());
            }
        }
        if job.running().is_some_and(Run::is_starting)
            && let Some(failure) = as_failed_start(ending.outcome.clone(), ending.blame)
        {
            return self.on_sister_failed(job, host, failure);
        }
        self.on_sister_gone(job, host, ending.outcome);
    }

    /// The script has not been told to start. Unless the job tolerates this failure, it now will not be.
    fn on_sister_failed(&mut self, job: Job, host: &Name, failure: Failure) {
        if failure.blame != Blame::Job && starts_without(&job, host) {
            return self.start_without(job, host);
        }
        self.tell_sisters_of_failed_start(&job);
        self.control_sisters(&job, &Control::Stop { grace: 0 });
        self.on_failed_start(job, host, failure, 0);
    }

    /// Notes the plain end of one of many sisters without storing the whole job again. If the server restarts before
    /// the last of them, only their final usage is lost. False if this end is not of that kind.
    fn note_plain_end(&mut self, host: &Name, id: RunId, ending: &Ending) -> bool {
        let Some(run) = self.cluster().attempt_on(host, id) else { return false };
        let is_plain = ending.undelivered.is_none()
            && !matches!(ending.outcome, Outcome::OutOfMemory(_) | Outcome::FilledNode(_))
            && !is_shutdown(&ending.outcome, ending.blame);
        let is_one_of_many = run.script_end().is_some()
            && run.allocation.sisters().len() > MANY
            && run
                .allocation
                .sisters()
                .rev()
                .any(|(other, sister)| sister.readiness != Readiness::Gone && other != host);
        if !(is_plain && is_one_of_many) {
            return false;
        }
        if let Some(sister) = self.observe(id).and_then(|run| run.allocation.sister_mut(host)) {
            sister.readiness = Readiness::Gone;
            sister.usage = ending.usage;
        }
        true
    }

    /// A sister holds nothing of the job any more, or cannot be reached.
    pub fn on_sister_gone(&mut self, mut job: Job, host: &Name, outcome: Outcome) {
        if job.running().is_some_and(|run| run.is_leaving(host)) {
            return self.on_leaving_sister_gone(host, job.run_id(), None);
        }
        if matches!(outcome, Outcome::Lost(_)) && starts_without(&job, host) {
            return self.start_without(job, host);
        }
        let goes_on = outlives_sisters(&job) && !matches!(outcome, Outcome::OutOfMemory(_) | Outcome::FilledNode(_));
        let may_rerun =
            job.spec.is_rerunnable() && !self.cluster().server.settings.is_on(ServerKey::DISABLE_AUTOMATIC_REQUEUE);
        let Some(run) = job.running_mut() else { return };
        let Some(multi_node) = &mut run.multi_node else { return };
        if let Some(sister) = run.allocation.sister_mut(host) {
            sister.readiness = Readiness::Gone;
        }
        if goes_on {
            return self.release_nodes(job, vec![host.clone()]);
        }
        if matches!(outcome, Outcome::OutOfMemory(_) | Outcome::FilledNode(_)) {
            multi_node.sister_outcome.get_or_insert(outcome.clone());
        }
        let loss =
            |outcome| if let Outcome::Lost(why) = outcome { why } else { format!("its part on node {host} ended") };
        if let Some(end) = multi_node.script_end.as_ref().filter(|_| run.allocation.are_all_sisters(Readiness::Gone)) {
            let ending = end.as_of(self.now());
            self.conclude(job, ending);
        } else if multi_node.script_end.is_none() && !multi_node.are_sisters_ready {
            self.tell_sisters_of_failed_start(&job);
            self.abandon(job, Outcome::Lost(loss(outcome)));
        } else if multi_node.script_end.is_some() || matches!(run.phase, Phase::Stopping(_)) {
            self.put(job);
        } else {
            let stop = match outcome {
                Outcome::OutOfMemory(why) | Outcome::FilledNode(why) => Stop::Abort(why),
                _ if may_rerun => Stop::Requeue,
                other => Stop::Abort(loss(other)),
            };
            self.stop(job, &stop, None);
        }
    }

    /// The sisters keep their part of the allocation until they are clean.
    pub fn on_script_ended(&mut self, host: &Name, id: RunId, ending: Ending) {
        let at = self.now().saturating_sub_unsigned(ending.age);
        let Some(mut job) = self.live(id.job) else { return };
        let Some(run) = job.running_mut() else { return };
        run.note_usage(host, ending.usage);
        if run.script_end().is_some() {
            return;
        }
        let Some(multi_node) = run.multi_node.as_mut().filter(|_| !run.allocation.are_all_sisters(Readiness::Gone))
        else {
            return self.conclude(job, ending);
        };
        let is_failed_start = ending.outcome.failed_start().is_some();
        multi_node.script_end = Some(ScriptEnd { ending, at });
        let job = self.put(job);
        if is_failed_start {
            self.tell_sisters_of_failed_start(&job);
        }
        self.control_sisters(&job, &Control::Stop { grace: 0 });
        self.give_up_sisters(job.id, |state| state.reachability == Reachability::Down);
    }

    /// Ends the jobs whose sisters have kept them waiting. Returns when the next is due.
    pub fn end_overdue_cleanups(&mut self) -> Option<Time> {
        let last_due = self.now() - CLEANING_SECONDS;
        for (_, id) in self.cluster().indexes.cleaning.clone().range(..=(last_due, JobId::LAST)) {
            // One that is connected may be busy with an epilogue or a copy.
            self.give_up_sisters(*id, |state| !state.is_reachable());
        }
        let next = self.cluster().indexes.cleaning.range((last_due + 1, JobId::FIRST)..).next();
        next.map(|(at, _)| at + CLEANING_SECONDS)
    }

    fn give_up_sisters(&mut self, id: JobId, is_away: impl Fn(&NodeState) -> bool) {
        let Some(job) = self.cluster().job(id).cloned() else { return };
        let Some(run) = job.running() else { return };
        for (host, sister) in run.allocation.sisters() {
            if sister.readiness != Readiness::Gone
                && self.cluster().node(host).is_none_or(|node| is_away(&node.state))
                && let Some(live) = self.live(id).filter(|live| live.run_id() == job.run_id())
            {
                self.on_sister_gone(live, host, Outcome::Deleted);
            }
        }
    }
}

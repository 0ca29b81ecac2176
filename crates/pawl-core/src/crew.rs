//! A job on several nodes. Its script starts once every other node is ready, and the job ends once
//! every other node that can be reached is clean.

use crate::{Effect, Turn};
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Job, Outcome, Phase, Readiness, RunId, Stop};
use pawl_model::message::{Control, Order};
use pawl_model::{Name, Time};
use std::sync::Arc;

/// How long the end of a job waits for a node that has not answered since the server started.
const CLEANING_SECONDS: Time = 30;
const MANY: usize = 32;

impl Turn<'_> {
    /// Orders the start on the nodes whose turn it is.
    pub(crate) fn order_start(&mut self, job: &Arc<Job>) {
        let Some(run) = job.running() else { return };
        let nodes = if run.is_gathering() { run.sisters().cloned().collect() } else { vec![run.first_node().clone()] };
        self.out.effects.extend(nodes.into_iter().map(|node| Effect::Start(node, job.clone())));
    }

    pub(crate) fn control_sisters(&mut self, job: &Job, control: &Control) {
        let sisters = job.running().into_iter().flat_map(|run| run.sisters());
        self.out
            .effects
            .extend(sisters.map(|node| Effect::Order(node.clone(), Order::Control(job.run_id(), control.clone()))));
    }

    pub(crate) fn on_sister_ready(&mut self, id: RunId, sister: usize) {
        let Some(crew) = self.observe(id).and_then(|run| run.crew.as_mut()).filter(|crew| !crew.is_gathered) else {
            return;
        };
        crew.sisters[sister].readiness = Readiness::Ready;
        crew.is_gathered = crew.sisters.iter().rev().all(|sister| sister.readiness == Readiness::Ready);
        let Some(job) = crew.is_gathered.then(|| self.live(id.job)).flatten() else { return };
        let job = self.put(job);
        self.order_start(&job);
        if job.running().is_some_and(|run| run.suspended_at.is_some()) {
            self.control(&job, Control::Suspend);
        }
    }

    /// Notes the plain end of one of many sisters without storing the whole job again. If the server restarts before
    /// the last of them, only their final usage is lost. False if this end is not of that kind.
    pub(crate) fn strike_off(&mut self, node: &Name, id: RunId, ending: &Ending) -> bool {
        let crew = self
            .cluster
            .job(id.job)
            .and_then(|job| job.running()?.crew.as_ref())
            .filter(|crew| crew.sisters.len() > MANY && crew.result.is_some());
        let is_plain = ending.undelivered.is_none() && !matches!(ending.outcome, Outcome::OutOfMemory(_));
        let awaits_others = crew.is_some_and(|crew| {
            crew.sisters.iter().rev().any(|sister| sister.readiness != Readiness::Gone && sister.node != *node)
        });
        let Some(position @ 1..) = (is_plain && awaits_others).then(|| self.position(node, id)).flatten() else {
            return false;
        };
        let crew = self.observe(id).and_then(|run| run.crew.as_mut());
        crew.map(|crew| {
            (crew.sisters[position - 1].readiness, crew.sisters[position - 1].usage) = (Readiness::Gone, ending.usage)
        })
        .is_some()
    }

    /// A node other than the first holds nothing of the job any more, or cannot be reached.
    pub(crate) fn on_sister_gone(&mut self, mut job: Job, node: &Name, outcome: Outcome) {
        let is_rerunnable = job.is_rerunnable() && !self.cluster.server.settings.is_on("disable_automatic_requeue");
        let Some(run) = job.running_mut() else { return };
        let Some(crew) = &mut run.crew else { return };
        crew.sisters
            .iter_mut()
            .filter(|sister| sister.node == *node)
            .for_each(|sister| sister.readiness = Readiness::Gone);
        let is_clean = crew.sisters.iter().all(|sister| sister.readiness == Readiness::Gone);
        if matches!(outcome, Outcome::OutOfMemory(_)) {
            crew.verdict.get_or_insert(outcome.clone());
        }
        match (crew.result.clone(), outcome) {
            (Some((ending, at)), _) if is_clean => {
                self.conclude(job, Ending { age: (self.now.unix - at).max(0) as u64, ..ending })
            }
            (Some(_), _) => drop(self.put(job)),
            (None, Outcome::NotStarted(why)) if !crew.is_gathered => {
                self.write_off(job, Outcome::NotStarted(format!("on node {node}: {why}")))
            }
            (None, Outcome::Postponed(why)) if !crew.is_gathered => {
                self.write_off(job, Outcome::Postponed(format!("on node {node}: {why}")))
            }
            (None, outcome) if !crew.is_gathered => self.write_off(job, Outcome::Lost(loss(node, outcome))),
            (None, _) if matches!(run.phase, Phase::Stopping(_)) => drop(self.put(job)),
            (None, Outcome::OutOfMemory(why)) => self.stop(job, &Stop::Abort(why), None),
            (None, _) if is_rerunnable => self.stop(job, &Stop::Requeue, None),
            (None, outcome) => self.stop(job, &Stop::Abort(loss(node, outcome)), None),
        }
    }

    /// The script has ended. The other nodes keep their shares until they are clean.
    pub(crate) fn on_first_ended(&mut self, mut job: Job, ending: Ending) {
        let at = self.now.unix.saturating_sub_unsigned(ending.age);
        let Some(run) = job.running_mut() else { return };
        run.note_usage(None, ending.usage);
        let Some(crew) = run.crew.as_mut() else { return self.conclude(job, ending) };
        if crew.result.is_some() {
            return;
        } else if crew.sisters.iter().all(|sister| sister.readiness == Readiness::Gone) {
            return self.conclude(job, ending);
        }
        crew.result = Some((ending, at));
        let job = self.put(job);
        self.control_sisters(&job, &Control::Stop { grace: 0 });
        self.give_up_sisters(job.id, |turn, node| turn.memory.departed.contains(node));
    }

    /// Ends the jobs whose other nodes have kept them waiting. Returns when the next is due.
    pub(crate) fn end_overdue_crews(&mut self) -> Option<Time> {
        let due = self.cluster.indexes.cleaning.range(..=(self.now.unix - CLEANING_SECONDS, JobId::LAST));
        for id in due.map(|(_, id)| *id).collect::<Vec<_>>() {
            // One that is connected may be busy with an epilogue or a copy.
            self.give_up_sisters(id, |turn, node| !turn.memory.links.contains_key(node));
        }
        let next = self.cluster.indexes.cleaning.range((self.now.unix - CLEANING_SECONDS + 1, JobId::FIRST)..).next();
        next.map(|(at, _)| at + CLEANING_SECONDS)
    }

    fn give_up_sisters(&mut self, id: JobId, is_away: impl Fn(&Self, &Name) -> bool) {
        let Some(job) = self.cluster.jobs.get(&id).cloned() else { return };
        for sister in job.running().iter().flat_map(|run| &run.crew).flat_map(|crew| &crew.sisters) {
            let is_due = sister.readiness != Readiness::Gone && is_away(self, &sister.node);
            if let Some(live) = is_due.then(|| self.live(id)).flatten().filter(|live| live.run_id() == job.run_id()) {
                self.on_sister_gone(live, &sister.node, Outcome::Deleted);
            }
        }
    }
}

fn loss(node: &Name, outcome: Outcome) -> String {
    if let Outcome::Lost(why) = outcome { why } else { format!("its part on node {node} ended") }
}

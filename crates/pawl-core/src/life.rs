//! The changes of a job's state. All of them pass through [`Turn::put`].

use crate::{Effect, Turn};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{AllocatedChunk, Crew, End, Holds, Job, Outcome, Phase, Run, State, Stop, Usage};
use pawl_model::message::{Change, Control, Event, JobEvent, Order, Record};
use pawl_model::value::Value;
use pawl_sched::Start;
use std::sync::Arc;

/// A job that has been requeued this often is held, so that a fault cannot run it for ever.
const MOST_ATTEMPTS: u32 = 21;

impl Turn<'_> {
    /// Stores a job's new version, indexes it, and notes what may follow from it.
    pub(crate) fn put(&mut self, mut job: Job) -> Arc<Job> {
        job.modified = self.now.unix;
        if job.is_eligible() {
            job.eligible.get_or_insert(self.now.unix);
        } else if job.state == State::Waiting && job.array.as_ref().is_none_or(|array| array.began.is_none()) {
            job.eligible = None;
        }
        if job.state == State::Waiting && job.array.as_ref().is_none_or(|array| array.began.is_none()) {
            self.memory.pool.compact(&mut job);
        }
        let job = Arc::new(job);
        let old = self.cluster.jobs.get(&job.id);
        let frees_or_joins = old.is_some_and(|old| old.running().is_some())
            || (job.is_eligible() && old.is_none_or(|old| !old.is_eligible()));
        self.memory.is_stirred |=
            !self.memory.is_in_pass || frees_or_joins || !self.cluster.indexes.unrouted.is_empty();
        let rates = [old, Some(&job)].map(|job| {
            job.and_then(|job| job.running()).filter(|run| run.suspended_at.is_none()).map_or(0, |run| run.rate)
        });
        if old.is_none_or(|old| old.progress() != job.progress()) && self.cluster.dependents_of(job.id).next().is_some()
        {
            self.advanced.push_back(job.clone());
        }
        self.change_rate(&job, rates);
        self.cluster.put_job(job.clone());
        if job.end().is_some() {
            self.ended.insert(job.id, Some(job.clone()));
        }
        self.out.changes.push(Change::Job(job.clone()));
        job
    }

    pub(crate) fn record(&mut self, job: &Arc<Job>, event: JobEvent) {
        self.out.records.push(Record { at: self.now.unix, event: Event::Job(job.clone(), event) });
    }

    pub(crate) fn live(&self, id: JobId) -> Option<Job> {
        self.cluster.jobs.get(&id).map(|job| Job::clone(job))
    }

    /// A job in any state, or an element that never became a job of its own.
    pub(crate) fn find(&self, id: JobId) -> Result<Option<Arc<Job>>, Fault> {
        let own = match (self.cluster.jobs.get(&id), self.ended.get(&id)) {
            (Some(live), _) => Some(live.clone()),
            (None, Some(ended)) => ended.clone(),
            (None, None) => self.history.ended(id)?,
        };
        let (None, Some(index)) = (&own, id.index) else { return Ok(own) };
        let has_it = |parent: &Arc<Job>| parent.array.as_ref().is_some_and(|array| array.indices.contains(index));
        Ok(self.find(id.parent())?.filter(has_it).map(|parent| Arc::new(parent.element(index))))
    }

    /// Makes a pending element a job of its own. The caller must put it.
    pub(crate) fn detach(&mut self, element: &Job) {
        let Some(index) = element.id.index.filter(|_| !self.cluster.jobs.contains_key(&element.id)) else { return };
        if let Some(mut parent) = self.live(element.id.parent()) {
            parent.array.iter_mut().for_each(|array| drop(array.take(Some(&IndexSet::single(index)))));
            self.put(parent);
        }
    }

    /// Counts an element's change in its array, and ends the array with its last element.
    pub(crate) fn tell_array(&mut self, element: &Job, was_running: bool) {
        let Some(mut parent) = element.id.index.and_then(|_| self.live(element.id.parent())) else { return };
        let Some(array) = &mut parent.array else { return };
        array.running -= u64::from(was_running);
        let is_first = element.running().is_some() && array.began.is_none();
        match &element.state {
            State::Running(run) => {
                array.take(element.id.index.map(IndexSet::single).as_ref());
                array.running += 1;
                array.started += u64::from(element.attempts == 1);
                array.began.get_or_insert(run.started);
            }
            State::Ended(end) if end.deleted_by.is_some() || end.run.is_none() => array.deleted += 1,
            State::Ended(end) if end.outcome == Outcome::Exited(0) => array.succeeded += 1,
            State::Ended(_) => array.failed += 1,
            State::Waiting => {}
        }
        if is_first {
            self.record(&Arc::new(parent.clone()), JobEvent::Started);
        }
        self.put_array(parent);
    }

    pub(crate) fn put_array(&mut self, job: Job) {
        let Some(array) = job.array.as_ref().filter(|array| array.is_over()) else { return drop(self.put(job)) };
        let outcome = match array.stop.clone() {
            Some(Stop::Abort(reason)) => Outcome::Aborted(reason),
            _ if array.started == 0 => Outcome::Deleted,
            _ if array.deleted > 0 => Outcome::Exited(2),
            _ => Outcome::Exited(i32::from(array.failed > 0)),
        };
        let stop = array.stop.clone();
        self.finish(job, outcome, stop.as_ref(), 0);
    }

    /// Starts a job, which may be a pending element.
    pub(crate) fn start(&mut self, mut job: Job, start: Start) {
        for victim in start.victims.into_keys().filter_map(|id| self.live(id)).collect::<Vec<_>>() {
            self.suspend(victim, Phase::Displaced);
        }
        let facts = self.cluster.hosts.get(&start.shares[0].node).and_then(|host| host.node.facts.as_ref());
        job.attempts += 1;
        start.walltime.into_iter().for_each(|seconds| job.resources.set("walltime", Value::Duration(seconds)));
        job.not_before = None;
        job.settings.remove("comment");
        job.state = State::Running(Box::new(Run {
            boot: facts.map(|facts| facts.boot.clone()).unwrap_or_default(),
            crew: Crew::of(&start.shares),
            undelivered: None,
            rate: self.cluster.policy.rate(&job, &self.cluster.server),
            is_yielding: false,
            is_vetted: self.cluster.hooks_at("runjob").is_empty(),
            checkpoints: (0, None),
            shares: start.shares,
            started: self.now.unix,
            paused: 0,
            suspended_at: None,
            reservation: start.reservation,
            phase: Phase::Active,
            process: None,
            usage: Usage::default(),
        }));
        let job = self.put(job);
        self.tell_array(&job, false);
        if job.running().is_some_and(|run| run.is_vetted) {
            self.record(&job, JobEvent::Started);
            self.order_start(&job);
        } else {
            self.out.effects.push(Effect::Vet(job));
        }
        // A job that may run only in place of this one must be held before the next start.
        self.judge_dependents();
    }

    /// Signals and the order to stop go to the script, which may need its other nodes to wind up.
    pub(crate) fn control(&mut self, job: &Job, control: Control) {
        if matches!(control, Control::Suspend | Control::Resume | Control::Limits(_)) {
            self.control_sisters(job, &control);
        }
        if let Some(run) = job.running() {
            self.out.effects.push(Effect::Order(run.first_node().clone(), Order::Control(job.run_id(), control)));
        }
    }

    pub(crate) fn suspend(&mut self, mut job: Job, phase: Phase) {
        let Some(run) = job.running_mut() else { return };
        let was_active = std::mem::replace(&mut run.phase, phase) == Phase::Active;
        run.suspended_at.get_or_insert(self.now.unix);
        let job = self.put(job);
        if was_active {
            self.control(&job, Control::Suspend);
            self.record(&job, JobEvent::Suspended);
        }
    }

    pub(crate) fn resume(&mut self, mut job: Job, shares: Vec<AllocatedChunk>) {
        let Some(run) = job.running_mut() else { return };
        run.paused += run.suspended_at.take().map_or(0, |since| (self.now.unix - since).max(0));
        run.phase = Phase::Active;
        run.shares = shares;
        let job = self.put(job);
        job.running().into_iter().flat_map(|run| run.nodes()).for_each(|node| self.pin(&job, node));
        self.control(&job, Control::Resume);
        self.record(&job, JobEvent::Resumed);
    }

    pub(crate) fn pin(&mut self, job: &Job, node: &pawl_model::Name) {
        let cpus = job.running().into_iter().flat_map(|run| run.shares_on(node)).flat_map(|share| share.cpus.clone());
        self.out.effects.push(Effect::Order(node.clone(), Order::Control(job.run_id(), Control::Pin(cpus.collect()))));
    }

    pub(crate) fn grace(&self, job: &Job) -> u64 {
        self.cluster.kill_delay(job).unwrap_or(job.conventions.delete_grace.into())
    }

    /// Ends a job of any kind: a waiting one now, a running one when its node reports.
    pub(crate) fn stop(&mut self, mut job: Job, stop: &Stop, grace: Option<u64>) {
        if job.array.is_some() {
            return self.stop_elements(job, None, stop, grace);
        }
        let grace = grace.unwrap_or_else(|| self.grace(&job));
        let Some(run) = job.running_mut() else {
            self.detach(&job);
            let outcome =
                if let Stop::Abort(reason) = stop { Outcome::Aborted(reason.clone()) } else { Outcome::Deleted };
            return self.finish(job, outcome, Some(stop), 0);
        };
        // Nothing turns a job that is being ended back into one that will run again.
        if !(matches!(run.phase, Phase::Stopping(_)) && *stop == Stop::Requeue) {
            run.phase = Phase::Stopping(stop.clone());
        }
        if run.is_gathering() {
            return self.write_off(job, Outcome::Deleted);
        }
        let is_cut_off = self.require_reachable(run).is_err();
        let job = self.put(job);
        self.control(&job, Control::Stop { grace });
        self.control_sisters(&job, &if is_cut_off { Control::Stop { grace } } else { Control::Resume });
    }

    /// Ends the chosen elements of an array, or all of them.
    pub(crate) fn stop_elements(&mut self, mut job: Job, chosen: Option<&IndexSet>, stop: &Stop, grace: Option<u64>) {
        let id = job.id;
        let Some(array) = &mut job.array else { return };
        let taken = array.take(chosen);
        array.deleted += taken.iter().map(|(_, indices)| indices.len()).sum::<u64>();
        if chosen.is_none() {
            array.stop = Some(stop.clone());
            // While its last elements die, it waits for nothing else.
            job.dependencies = Vec::new();
            job.awaited = 0;
        }
        let awaited =
            self.cluster.indexes.dependents.range((id.element(0), JobId::FIRST)..=(id.element(u32::MAX), JobId::LAST));
        let is_taken = |index: &u32| taken.iter().any(|(_, indices)| indices.contains(*index));
        self.advanced
            .extend(awaited.filter_map(|(on, _)| on.index).filter(is_taken).map(|index| Arc::new(job.element(index))));
        self.put_array(job);
        for element in self.elements(id, chosen) {
            self.stop(element, stop, grace);
        }
    }

    /// Those of an array's chosen elements that are live jobs of their own.
    pub(crate) fn elements(&self, array: JobId, chosen: Option<&IndexSet>) -> Vec<Job> {
        let is_chosen = |job: &&Arc<Job>| chosen.zip(job.id.index).is_none_or(|(chosen, index)| chosen.contains(index));
        self.cluster.jobs(array.elements()).filter(is_chosen).map(|job| Job::clone(job)).collect()
    }

    /// `age` is how many seconds ago it ended.
    pub(crate) fn finish(&mut self, mut job: Job, outcome: Outcome, stop: Option<&Stop>, age: u64) {
        self.discard_image(&mut job);
        let run = job.running().cloned();
        self.learn_from(&job, &outcome, age);
        let was_running = run.is_some();
        let at = self.now.unix.saturating_sub_unsigned(age).max(run.as_ref().map_or(job.created, |run| run.started));
        let deleted_by = if let Some(Stop::Delete { by, .. }) = stop { Some(by.clone()) } else { None };
        job.state = State::Ended(Box::new(End { at, outcome, run, deleted_by }));
        let job = self.put(job);
        self.record(&job, JobEvent::Ended);
        self.tell_array(&job, was_running);
        if matches!(stop, Some(Stop::Delete { purge: true, .. })) {
            self.purge(job.id);
        }
    }

    /// Removes an ended job from the history.
    pub(crate) fn purge(&mut self, id: JobId) {
        if let Some(index) = id.index {
            return self.purge_elements(id.parent(), &IndexSet::single(index));
        }
        self.ended.insert(id, None);
        self.out.changes.push(Change::Purge(id));
    }

    /// Hides those of the chosen elements that have ended. The array goes with the last of them.
    pub(crate) fn purge_elements(&mut self, id: JobId, chosen: &IndexSet) {
        let Ok(Some(mut job)) = self.find(id).map(|found| found.map(Arc::unwrap_or_clone)) else { return };
        let Some(array) = &mut job.array else { return };
        let mut ended = array.indices.clone().take(chosen);
        ended.take(&array.pending());
        let live = self.cluster.jobs(id.elements()).filter_map(|element| element.id.index);
        live.filter(|index| chosen.contains(*index)).for_each(|index| drop(ended.take(&IndexSet::single(index))));
        array.purged.add(&ended);
        if array.purged.len() == array.indices.len() { self.purge(id) } else { drop(self.put(job)) }
    }

    /// Puts a job whose attempt is over, or given up, back in its old turn.
    pub(crate) fn requeue(&mut self, mut job: Job) {
        self.record(&Arc::new(job.clone()), JobEvent::Requeued);
        Self::tie_to_image(&mut job);
        let was_preempted = job.running().is_some_and(|run| run.is_yielding);
        // The room that it leaves is not for itself.
        job.not_before = job.not_before.max(was_preempted.then_some(self.now.unix + 1));
        if job.resources.has("min_walltime") {
            job.resources.remove("walltime");
        }
        job.state = State::Waiting;
        job.queued = self.now.unix;
        job.dependencies.clear();
        if job.attempts.is_multiple_of(MOST_ATTEMPTS) && job.image.is_none() && !was_preempted {
            job.holds = job.holds.with(Holds::SYSTEM);
            job.settings.set("comment", Value::text("job held, too many failed attempts to run"));
        }
        let job = self.put(job);
        self.tell_array(&job, true);
    }

    pub(crate) fn require_reachable(&self, run: &Run) -> Result<(), Fault> {
        let node = run.first_node();
        if !self.memory.links.contains_key(node) {
            return Err(Fault::new(Cause::NodeDown, format!("the agent of node {node} is not connected")));
        }
        Ok(())
    }
}

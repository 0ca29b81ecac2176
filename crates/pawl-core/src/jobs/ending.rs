//! How an attempt ends, and whether its job then ends too or is requeued.

use super::{Jobs, deadlines, sisters};
use crate::nodes::{self, failing};
use crate::usage;
use pawl_model::Name;
use pawl_model::attribute::ServerKey;
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{
    Blame, End, Ending, FailedHost, Failure, Holds, Image, Job, Outcome, Phase, Stage, State, Stop, Symptom,
};
use pawl_model::message::{Change, Control, JobChange, JobEvent, Requeue};
use std::sync::Arc;

/// A job is held after so many tries, so that a fault cannot run it for ever.
const MOST_TRIES: u32 = 21;
/// After so many requeues for memory that was promised to others, the job itself may be what needs too much.
const MOST_MEMORY_REQUEUES: u32 = 5;
/// After so many for a disk that others had filled, the job may be one that fails anyway.
const MOST_DISK_REQUEUES: u32 = 3;

/// Whether an attempt that ends in a requeue is one of those tries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Try {
    Counted,
    Excused,
}

impl Jobs<'_> {
    /// Ends a job of any kind: a waiting one now, a running one when its host reports.
    pub fn stop(&mut self, mut job: Job, stop: &Stop, grace: Option<u64>) {
        if job.array.is_some() {
            return self.stop_elements(job, stop, grace);
        }
        if let Stop::Delete { by, .. } = stop
            && job.id.index.is_some()
        {
            self.journal(job.id, JobChange::ElementDeleted { by: by.clone() });
        }
        let mut grace = grace.unwrap_or_else(|| self.cluster().kill_delay(&job, stop));
        // A suspended job runs again during the delay, on CPUs that another job may have been given.
        let was_suspended = job.stage() == Stage::Suspended;
        if was_suspended && matches!(stop, Stop::Delete { .. }) {
            grace = grace.min(self.cluster().site_kill_delay(&job));
        }
        let Some(run) = job.running_mut() else {
            self.detach(job.id);
            let outcome =
                if let Stop::Abort(reason) = stop { Outcome::Aborted(reason.clone()) } else { Outcome::Deleted };
            return self.finish(job, outcome, Some(stop), 0);
        };
        // Nothing turns a job that is being ended back into one that will run again.
        if !(matches!(run.phase, Phase::Stopping(_)) && *stop == Stop::Requeue) {
            run.phase = Phase::Stopping(stop.clone());
        }
        if run.is_starting() {
            return self.abandon(job, Outcome::Deleted);
        }
        let is_reachable = self.cluster().is_reachable(run.allocation.first_host());
        let job = self.put(job);
        self.journal_phase(&job);
        self.control(&job, Control::Stop { grace });
        if was_suspended || !matches!(stop, Stop::Delete { .. }) {
            deadlines::limit_own_epilogue(&mut self.tx, &job, grace);
        }
        self.control_sisters(&job, &if is_reachable { Control::Resume } else { Control::Stop { grace } });
    }

    /// Cuts the delay that the owner has chosen for a deletion down to the site's.
    pub fn shorten_deletion(&mut self, job: &Job) {
        let grace = self.cluster().site_kill_delay(job);
        self.control(job, Control::Stop { grace });
        deadlines::limit_own_epilogue(&mut self.tx, job, grace);
    }

    /// Ends an attempt without waiting for any more reports. A result that its script had stands.
    pub fn abandon(&mut self, job: Job, outcome: Outcome) {
        let Some(run) = job.running() else { return };
        let known = run.script_end().map(|end| end.as_of(self.now()));
        self.control(&job, Control::Stop { grace: 0 });
        self.control(&job, Control::Expire);
        self.control_sisters(&job, &Control::Stop { grace: 0 });
        self.conclude(job, known.unwrap_or(Ending { stopped: true, ..Ending::bare(outcome) }));
    }

    /// Takes in the end of an attempt, and ends or requeues its job.
    pub fn conclude(&mut self, mut job: Job, mut ending: Ending) {
        sisters::blame_sister_shutdown(&mut job, &mut ending);
        let may_rerun = job.spec.is_rerunnable() && self.asks_for_rerun(&ending);
        let is_owed_memory = self.is_owed_memory(&job, &ending);
        let is_owed_disk = self.is_owed_disk(&job, &ending);
        let Some(run) = job.running_mut() else { return };
        nodes::note_use(&mut self.tx, run.allocation.chunks());
        run.process = ending.process.or(run.process.take());
        run.note_undelivered(ending.undelivered);
        run.is_output_disk_full = ending.is_output_disk_full;
        run.full_disk = ending.full_disk;
        let sister_outcome = run.multi_node.as_mut().and_then(|multi_node| multi_node.sister_outcome.take());
        let host = run.allocation.first_host().clone();
        let is_lost = matches!(ending.outcome, Outcome::Lost(_));
        let is_starting = run.is_starting();
        let never_began = is_lost && is_starting;
        let is_failed_start = ending.outcome.failed_start().is_some();
        // A script that reached its own end before the order to stop keeps its result.
        let stop = match &run.phase {
            Phase::Stopping(Stop::Requeue | Stop::Abort(_)) if !ending.stopped && !is_lost && !is_failed_start => None,
            Phase::Stopping(stop) => Some(stop.clone()),
            _ => None,
        };
        // A host removes an image when its job ends in any other way.
        match &ending.outcome {
            Outcome::Checkpointed(image) => {
                job.image = Some(Box::new(Image { node: host.clone(), ..Image::clone(image) }))
            }
            Outcome::Postponed(_) => {}
            Outcome::Lost(_) if self.cluster().is_reachable(&host) => {}
            _ => self.discard_image(&mut job),
        }
        if !is_starting && !is_failed_start {
            self.announce_retried_start(&mut job);
        }
        if matches!(ending.outcome, Outcome::Exited(_)) && !ending.stopped {
            failing::note_script_ran(&mut self.tx, &job);
        }
        // A hook that asks for a rerun makes any failed start one to try again.
        if may_rerun && let Outcome::NotStarted(why) = &ending.outcome {
            ending.outcome = Outcome::Postponed(why.clone());
        }
        let age = ending.age;
        let blame = ending.blame;
        match (&stop, ending.outcome, sister_outcome) {
            (Some(Stop::Delete { .. }), Outcome::Postponed(_) | Outcome::Checkpointed(_), _) => {
                self.finish(job, Outcome::Deleted, stop.as_ref(), age);
            }
            (_, Outcome::Checkpointed(_), _) => self.rerun(job, Try::Counted),
            (None | Some(Stop::Requeue), outcome, _) if is_failed_start => {
                self.on_failed_start(job, &host, Failure { outcome, blame }, age);
            }
            (_, _, Some(outcome)) => self.finish(job, outcome, stop.as_ref(), age),
            (None, ..) if is_owed_memory => {
                job.failures_mut().memory_requeues += 1;
                self.rerun(job, Try::Excused);
            }
            (None, ..) if is_owed_disk => {
                job.failures_mut().disk_requeues += 1;
                self.rerun_elsewhere(job, host, Symptom::Other, Try::Excused);
            }
            (None, ..) if never_began => self.requeue_for_node(job),
            (Some(Stop::Requeue), ..) if blame == Blame::Node => self.rerun(job, Try::Excused),
            (Some(Stop::Requeue), ..) => self.rerun(job, Try::Counted),
            (None, ..) if may_rerun && blame == Blame::Node => self.rerun(job, Try::Excused),
            (None, ..) if may_rerun && blame == Blame::Unknown(Symptom::Shepherd) => {
                self.rerun_elsewhere(job, host, Symptom::Shepherd, Try::Counted)
            }
            (None, ..) if may_rerun => self.rerun(job, Try::Counted),
            (Some(Stop::Abort(reason)), ..) => self.finish(job, Outcome::Aborted(reason.clone()), None, age),
            (_, outcome, None) => self.finish(job, outcome, stop.as_ref(), age),
        }
    }

    /// Whether a job that was killed for another's memory is to run again.
    pub(super) fn is_owed_memory(&self, job: &Job, ending: &Ending) -> bool {
        ending.was_memory_taken
            && job.spec.is_rerunnable()
            && job.failures().memory_requeues < MOST_MEMORY_REQUEUES
            && !self.cluster().server.settings.is_on(ServerKey::DISABLE_AUTOMATIC_REQUEUE)
    }

    /// Whether a script that failed while others had filled a disk of its node is to run again.
    fn is_owed_disk(&self, job: &Job, ending: &Ending) -> bool {
        ending.full_disk.as_ref().is_some_and(|disk| !disk.is_owners_doing)
            && ending.outcome != Outcome::Exited(0)
            && job.spec.is_rerunnable()
            && job.failures().disk_requeues < MOST_DISK_REQUEUES
            && !self.cluster().server.settings.is_on(ServerKey::DISABLE_AUTOMATIC_REQUEUE)
    }

    fn asks_for_rerun(&self, ending: &Ending) -> bool {
        let settings = &self.cluster().server.settings;
        let by_outcome = match ending.outcome {
            Outcome::Exited(code) => settings.get(ServerKey::AUTOMATIC_REQUEUE_EXIT_CODE) == Some(code.into()),
            Outcome::Lost(_) => !settings.is_on(ServerKey::DISABLE_AUTOMATIC_REQUEUE),
            _ => false,
        };
        by_outcome || ending.wants_rerun
    }

    /// Requeues a job whose script may have begun.
    fn rerun(&mut self, mut job: Job, cost: Try) {
        if let Some(failures) = &mut job.failure_history {
            failures.hosts.clear();
            failures.avoids_until = None;
        }
        self.emit(&Arc::new(job.clone()), JobEvent::Requeued);
        job.queued = self.now();
        self.requeue(job, cost, None);
    }

    /// The same, for a job that should try another host first.
    fn rerun_elsewhere(&mut self, mut job: Job, host: Name, symptom: Symptom, cost: Try) {
        self.emit(&Arc::new(job.clone()), JobEvent::Requeued);
        job.queued = self.now();
        let failed = FailedHost { name: host, at: self.now(), symptom, is_final: false };
        job.failures_mut().add_host(failed);
        self.avoid_failed_hosts(&mut job);
        self.requeue(job, cost, None);
    }

    /// Puts a job whose attempt is over, or given up, back in its old place in the queue. `why` its start failed is
    /// for the comment of a job that this holds.
    pub(super) fn requeue(&mut self, mut job: Job, cost: Try, why: Option<&str>) {
        let was_preempted = job.running().is_some_and(|run| run.is_preempted);
        if was_preempted {
            // The room that it leaves is not for itself.
            job.not_before = job.not_before.max(Some(self.now() + 1));
        }
        job.regain_request();
        job.state = State::Waiting;
        job.dependencies.keep_only_groups();
        let tries = job.attempts.saturating_sub(job.failures().excused);
        // A `run_count` that was set uses up tries at starting, but leaves one.
        let used_up = if why.is_some() { job.spec.scheduling.earlier_runs.min(MOST_TRIES - 1) } else { 0 };
        let is_out_of_tries = cost == Try::Counted
            && tries.saturating_add(used_up).is_multiple_of(MOST_TRIES)
            && job.image.is_none()
            && !was_preempted;
        if cost == Try::Excused {
            job.failures_mut().excused += 1;
        } else if is_out_of_tries {
            job.holds = job.holds.with(Holds::SYSTEM);
            let comment = match why {
                Some(why) => format!("{}{why}", Job::HELD_AFTER_FAILURES),
                None => "job held, too many failed attempts to run".into(),
            };
            job.explain_holds(Holds::SYSTEM, comment);
        }
        let requeue = Requeue { attempt: job.attempts, holds: job.holds, image: job.image.clone() };
        self.journal(job.id, JobChange::Requeued(requeue));
        let job = self.put(job);
        self.update_array(&job, true);
        if is_out_of_tries && why.is_some() {
            self.hold_array_of(&job);
        }
    }

    /// `age` is how many seconds ago it ended.
    pub(super) fn finish(&mut self, mut job: Job, outcome: Outcome, stop: Option<&Stop>, age: u64) {
        self.discard_image(&mut job);
        let run = job.running().cloned();
        if let Some(run) = run.as_ref().filter(|_| !matches!(outcome, Outcome::NotStarted(_) | Outcome::Lost(_))) {
            let ran = (run.suspended_at.unwrap_or(self.now()) - run.started - run.paused).max(0) as u64;
            usage::remember_run(&mut self.tx, &job, ran.saturating_sub(age));
        }
        if matches!(
            outcome,
            Outcome::NotStarted(_)
                | Outcome::Lost(_)
                | Outcome::Aborted(_)
                | Outcome::OutOfMemory(_)
                | Outcome::FilledNode(_)
        ) {
            self.journal(job.id, JobChange::Ended(outcome.clone()));
        }
        let was_running = run.is_some();
        let at = self
            .now()
            .saturating_sub_unsigned(age)
            .max(run.as_ref().map_or(job.created, |run| run.earliest_end(self.now())));
        let deleted_by = if let Some(Stop::Delete { by, .. }) = stop { Some(by.clone()) } else { None };
        job.state = State::Ended(Box::new(End { at, outcome, run, deleted_by, is_from_restore: false }));
        let job = self.put(job);
        self.emit(&job, JobEvent::Ended);
        self.update_array(&job, was_running);
        if matches!(stop, Some(Stop::Delete { purge: true, .. })) {
            self.purge(job.id);
        }
    }

    /// Removes an ended job from the history.
    pub fn purge(&mut self, id: JobId) {
        if let Some(index) = id.index {
            return self.purge_elements(id.parent(), &IndexSet::single(index));
        }
        self.ended.insert(id, None);
        self.tx.store(Change::Purge(id));
    }
}

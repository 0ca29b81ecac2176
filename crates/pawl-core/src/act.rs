//! Commands on jobs that exist: delete, hold, move, run, signal and the rest.

use crate::Turn;
use pawl_model::access::Rank;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobRef, Part};
use pawl_model::index_set::IndexSet;
use pawl_model::job::{AllocatedChunk, Holds, Job, Outcome, Phase, Stage, State, Stop};
use pawl_model::message::{Action, Assignment, Caller, Control, Deletion, JobEvent, Reply};
use pawl_model::request::{Chunk, Term};
use pawl_model::{Dialect, Name, bounds};
use std::sync::Arc;

const SIGKILL: i32 = 9;
const LAST_SIGNAL: i32 = 64;

fn bad_state(job: &Job, needed: &str) -> Fault {
    Fault::new(Cause::BadState, format!("job {} is not {needed}", job.id))
}

impl Turn<'_> {
    pub(crate) fn act(&mut self, caller: &Caller, jobs: &[JobRef], action: &Action) -> Result<Reply, Fault> {
        bounds::check("the number of job ids", jobs.len(), bounds::IDS)?;
        let mut failures = Vec::new();
        for (position, name) in jobs.iter().enumerate() {
            failures.extend(self.act_on(caller, name, action).err().map(|fault| (position, fault)));
        }
        Ok(Reply::Acted(failures))
    }

    /// The job that the caller names and may change. It may have ended.
    pub(crate) fn owned(&self, caller: &Caller, name: &JobRef) -> Result<Arc<Job>, Fault> {
        let job = self.cluster.resolve(name, self.now.unix, |id| self.find(id))?;
        if job.owner.user != caller.identity.user && self.cluster.rank(caller) == Rank::User {
            return Err(Fault::new(Cause::NotOwner, format!("job {} belongs to {}", job.id, job.owner.user)));
        }
        Ok(job)
    }

    fn act_on(&mut self, caller: &Caller, name: &JobRef, action: &Action) -> Result<(), Fault> {
        let job = self.owned(caller, name)?;
        let chosen = if let Part::Elements(indices) = &name.part { Some(indices) } else { None };
        let purges = matches!(action, Action::Delete(Deletion { purge: true, .. }));
        if job.end().is_some() && !purges {
            return Err(Fault::new(Cause::Finished, format!("job {} has already ended", job.id)));
        }
        if caller.judged.as_ref().is_some_and(|seen| (&seen.settings, &seen.queue) != (&job.settings, &job.queue)) {
            return Err(Fault::new(
                Cause::BadState,
                format!("job {} changed while hooks judged the request; try again", job.id),
            ));
        }
        match action {
            Action::Delete(deletion) => self.delete(caller, &job, chosen, deletion),
            Action::Hold(holds) => self.change_holds(caller, &job, chosen, *holds, true),
            Action::Release(holds) => self.change_holds(caller, &job, chosen, *holds, false),
            Action::Move(queue) => self.move_job(caller, &job, queue.as_deref()),
            Action::Alter(edits) if chosen.is_none() => {
                self.alter(caller, &job, edits)?;
                let shared: Vec<_> = edits.iter().filter(|edit| edit.attribute != "max_run_subjobs").cloned().collect();
                let elements =
                    if job.array.is_some() && !shared.is_empty() { self.elements(job.id, None) } else { Vec::new() };
                elements
                    .iter()
                    .filter(|job| job.state == State::Waiting)
                    .try_for_each(|job| self.alter(caller, job, &shared))
            }
            _ => {
                let Some(array) = &job.array else { return self.act_on_one(caller, &job, action) };
                let wants_waiting = matches!(action, Action::Alter(_) | Action::Run(_));
                let mut elements = self.elements(job.id, chosen);
                elements.retain(|element| element.running().is_none() == wants_waiting);
                if wants_waiting {
                    let pending = chosen
                        .map(|chosen| array.pending().take(chosen))
                        .ok_or_else(|| bad_state(&job, "one job or a range"))?;
                    bounds::check("the number of job ids", pending.len(), bounds::EDITS as u64)?;
                    elements.extend(pending.iter().map(|index| job.element(index)));
                }
                let results: Vec<_> = elements.iter().map(|element| self.act_on_one(caller, element, action)).collect();
                results.into_iter().reduce(Result::and).unwrap_or_else(|| Err(bad_state(&job, "in a state for that")))
            }
        }
    }

    fn act_on_one(&mut self, caller: &Caller, job: &Job, action: &Action) -> Result<(), Fault> {
        let job = Job::clone(self.cluster.jobs.get(&job.id).map_or(job, |latest| latest));
        let by = &caller.identity;
        let deed = match action {
            Action::Alter(edits) => return self.alter(caller, &job, edits),
            Action::Run(assignments) => return self.run_now(caller, job, assignments),
            Action::Checkpoint => return self.order_checkpoint(&job, false),
            Action::Rerun { .. } => Some("rerun a job"),
            Action::Suspend | Action::Resume => Some("suspend or resume a job"),
            _ => None,
        };
        deed.map_or(Ok(()), |deed| self.cluster.require(caller, Rank::Operator, deed))?;
        let run = job.running().ok_or_else(|| bad_state(&job, "running"))?;
        if *action != (Action::Rerun { force: true }) {
            self.require_reachable(run)?;
        }
        match (action, &run.phase) {
            (Action::Signal(signal), _) if !(0..=LAST_SIGNAL).contains(signal) => {
                return Err(Fault::new(
                    Cause::UnknownSignal,
                    "a signal is a name such as TERM, a number, suspend or resume",
                ));
            }
            (Action::Signal(signal), _) => {
                self.control(&job, Control::Signal(*signal));
                self.record(&Arc::new(job), JobEvent::Noted(format!("job signaled with {signal} by {by}")));
            }
            (Action::Message { text, to_output, to_error }, _) => {
                bounds::check("the size of the message in bytes", text.len(), bounds::VALUE_BYTES)?;
                self.control(&job, Control::Message { text: text.clone(), to_output: *to_output, to_error: *to_error });
            }
            _ if job.stage() == Stage::Exiting => return Err(bad_state(&job, "running: it is being stopped")),
            (Action::Rerun { force: false }, _) if !job.is_rerunnable() => {
                return Err(Fault::new(Cause::NotRerunnable, format!("job {} was submitted with -r n", job.id)));
            }
            (Action::Rerun { .. }, _) => {
                let id = job.id;
                let is_cut_off = self.require_reachable(run).is_err();
                self.stop(job, &Stop::Requeue, None);
                if let Some(job) = self.live(id).filter(|job| is_cut_off && job.running().is_some()) {
                    self.write_off(job, Outcome::Lost(format!("{by} gave up its node")));
                }
            }
            (Action::Suspend, Phase::Active | Phase::Displaced) => self.suspend(job, Phase::Suspended),
            (Action::Resume, Phase::Suspended | Phase::Displaced) => self.suspend(job, Phase::Displaced),
            _ => return Err(bad_state(&job, "in a state for that")),
        }
        Ok(())
    }

    fn delete(
        &mut self,
        caller: &Caller,
        job: &Arc<Job>,
        chosen: Option<&IndexSet>,
        deletion: &Deletion,
    ) -> Result<(), Fault> {
        let server = &self.cluster.server;
        if deletion.force
            && deletion.purge
            && server.dialect() == Dialect::Torque
            && !server.settings.is_on("owner_purge")
        {
            self.cluster.require(caller, Rank::Operator, "purge a job, unless the server has owner_purge")?;
        }
        if job.end().is_some() {
            match chosen {
                Some(chosen) => self.purge_elements(job.id, chosen),
                None => self.purge(job.id),
            }
            return Ok(());
        }
        let by: Name = caller.identity.to_string().into();
        if let Some(message) = &deletion.message {
            self.record(job, JobEvent::Noted(message.chars().take(1000).collect()));
        }
        self.record(job, JobEvent::Deleted { by: by.clone(), quietly: deletion.quietly });
        let stop = Stop::Delete { by, purge: deletion.purge };
        let grace = if deletion.force { Some(0) } else { deletion.grace };
        match chosen {
            Some(_) => self.stop_elements(Job::clone(job), chosen, &stop, grace),
            None => self.stop(Job::clone(job), &stop, grace),
        }
        if deletion.force {
            let left =
                if job.array.is_some() { self.elements(job.id, chosen) } else { Vec::from_iter(self.live(job.id)) };
            left.into_iter().for_each(|job| self.write_off(job, Outcome::Signalled(SIGKILL)));
        }
        if let Some(chosen) = chosen.filter(|_| deletion.purge) {
            self.purge_elements(job.id, chosen);
        }
        Ok(())
    }

    fn change_holds(
        &mut self,
        caller: &Caller,
        job: &Job,
        chosen: Option<&IndexSet>,
        holds: Holds,
        place: bool,
    ) -> Result<(), Fault> {
        self.cluster.require(caller, holds.rank_needed(), &format!("place or lift the hold {holds}"))?;
        let change = |old: Holds| if place { old.with(holds) } else { old.without(holds) };
        let is_pending = !self.cluster.jobs.contains_key(&job.id);
        let single = job.id.index.filter(|_| is_pending).map(IndexSet::single);
        let chosen = single.as_ref().or(chosen);
        let Some(whole) = self.live(if is_pending { job.id.parent() } else { job.id }) else { return Ok(()) };
        let elements = if whole.array.is_some() { self.elements(whole.id, chosen) } else { Vec::new() };
        for mut job in [whole].into_iter().chain(elements) {
            job.array.iter_mut().for_each(|array| array.change_holds(chosen, change));
            if job.array.is_none() || chosen.is_none() {
                job.holds = change(job.holds);
                if !place && holds.includes(Holds::SYSTEM) {
                    job.dependencies = Vec::new();
                    job.awaited = 0;
                }
            }
            let job = self.put(job);
            if place && job.running().is_some() && job.checkpoint_plan().is_allowed {
                self.order_checkpoint(&job, true)
                    .unwrap_or_else(|fault| self.on_checkpointed(Job::clone(&job), Err(fault.hint)));
            }
        }
        let deed = if place { "set" } else { "released" };
        self.record(
            &Arc::new(job.clone()),
            JobEvent::Noted(format!("Holds {holds} {deed} at request of {}", caller.identity)),
        );
        Ok(())
    }

    fn require_unstarted(&self, job: &Job) -> Result<(), Fault> {
        let has_elements = job.array.is_some() && self.cluster.jobs(job.id.elements()).next().is_some();
        if job.state != State::Waiting || job.id.index.is_some() || has_elements {
            return Err(bad_state(job, "a whole job that is waiting"));
        }
        Ok(())
    }

    pub(crate) fn move_job(&mut self, caller: &Caller, job: &Job, queue: Option<&str>) -> Result<(), Fault> {
        let name = queue.or(self.cluster.server.settings.text("default_queue"));
        let queue = self
            .cluster
            .queue(name.ok_or_else(|| Fault::new(Cause::NoDefaultQueue, "the server has no default_queue"))?)?;
        self.require_unstarted(job)?;
        let moved = self.enter(job, queue, self.cluster.rank(caller) > Rank::User)?;
        let moved = self.put(moved);
        self.record(&moved, JobEvent::Queued);
        Ok(())
    }

    pub(crate) fn swap(&mut self, caller: &Caller, one: &JobRef, other: &JobRef) -> Result<Reply, Fault> {
        let one = self.owned(caller, one)?;
        let other = self.owned(caller, other)?;
        let mut swapped = Vec::new();
        for (job, place) in [(&one, &other), (&other, &one)] {
            self.require_unstarted(job)?;
            let may_skip_route = self.cluster.rank(caller) > Rank::User;
            let moved = if job.queue == place.queue {
                Job::clone(job)
            } else {
                self.enter(job, self.cluster.queue(&place.queue)?, may_skip_route)?
            };
            swapped.push(Job { turn: place.turn, ..moved });
        }
        // No two jobs may stand in line with one turn, even for a moment.
        self.put(Job { turn: u64::MAX, ..Job::clone(&other) });
        swapped.into_iter().for_each(|job| drop(self.put(job)));
        Ok(Reply::DONE)
    }

    fn run_now(&mut self, caller: &Caller, job: Job, assignments: &[Assignment]) -> Result<(), Fault> {
        self.cluster.require(caller, Rank::Operator, "start a job by hand")?;
        self.require_open()?;
        let queue = self.cluster.queue(&job.queue)?;
        if job.state != State::Waiting || !job.shown_holds().is_empty() || queue.is_route() {
            return Err(bad_state(&job, "queued, free of holds and in an execution queue"));
        }
        let view = self.cluster.view(self.now.unix);
        let start = match assignments {
            [] => view
                .find_nodes(&job, queue)
                .map_err(|lack| Fault::new(Cause::NoRoom, format!("the job does not fit now: {lack}")))?,
            _ => pawl_sched::force(&view, &self.assigned_chunks(&job, assignments)?),
        };
        let lacks_gpus = |share: &&AllocatedChunk| (share.gpus.len() as u64) < share.takes.amount("ngpus").unwrap_or(0);
        if let Some(share) = start.shares.iter().find(lacks_gpus) {
            return Err(Fault::new(Cause::NoRoom, format!("node {} has too few free GPUs", share.node)));
        }
        self.start(job, start);
        Ok(())
    }

    /// Pairs the named nodes with the job's chunks; the last node takes any that are left.
    fn assigned_chunks(&self, job: &Job, assignments: &[Assignment]) -> Result<Vec<(Name, Chunk)>, Fault> {
        bounds::check("the number of chunks", assignments.len() as u64, bounds::CHUNKS)?;
        let chunks: Vec<&Chunk> =
            job.demand.chunks.iter().flat_map(|chunk| std::iter::repeat_n(chunk, chunk.count as usize)).collect();
        let is_spelled_out = assignments.iter().any(|assignment| !assignment.terms.is_empty());
        let pair = |position: usize| {
            let Assignment { node, terms } = &assignments[position.min(assignments.len() - 1)];
            let host = self.host(node)?;
            if let Some(board) = host.node.boards.first() {
                return Err(Fault::new(Cause::NoRoom, format!("node {node} is split; name a board, such as {board}")));
            } else if !host.node.connected {
                return Err(Fault::new(Cause::NodeDown, format!("the agent of node {node} is not connected")));
            }
            let mut chunk = chunks[position.min(chunks.len() - 1)].clone();
            for (name, text) in terms {
                let catalog = &self.cluster.catalog;
                chunk.terms.retain(|term| *term.name != **name);
                chunk.terms.push(Term {
                    name: name.as_str().into(),
                    value: catalog.parse("exec_vnode", name, text)?,
                    role: catalog.role(name),
                });
            }
            Ok((host.node.name.clone(), chunk))
        };
        (0..if is_spelled_out { assignments.len() } else { chunks.len() }).map(pair).collect()
    }
}

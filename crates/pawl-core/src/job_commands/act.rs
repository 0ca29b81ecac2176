//! What a command does for one of its job ids. For an array that is in pieces, between which a step may end: elements that
//! come before the array itself, the array, and elements that come after it.

use super::alter::{self, Alteration};
use super::budget::{Budget, text_size};
use super::{bad_state, delete, hold, release_nodes, relocate, run, signal};
use crate::jobs::Jobs;
use pawl_model::access::Rank;
use pawl_model::bounds;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Job, Phase, State};
use pawl_model::message::{Action, ArrayStage, Caller, Deletion, Judgement};
use std::collections::VecDeque;
use std::sync::Arc;

pub(super) struct Act {
    pub caller: Caller,
    action: Action,
    alteration: Alteration,
    /// For the elements of an array that is named whole.
    inherited: Alteration,
}

/// The elements of an array that are still to come in one stage. There is at least one.
pub(super) struct Sweep {
    pub stage: ArrayStage,
    indices: VecDeque<u32>,
}

impl Sweep {
    pub fn place(&self) -> (ArrayStage, u32) {
        (self.stage, self.indices.front().copied().unwrap_or(u32::MAX))
    }
}

pub(super) fn chosen(name: &JobRef) -> Option<&IndexSet> {
    if let Part::Elements(indices) = &name.part { Some(indices) } else { None }
}

/// Those of the named elements that are jobs of their own, and of this kind.
fn live_indices(jobs: &Jobs, name: &JobRef, is_meant: impl Fn(&Job) -> bool) -> Vec<u32> {
    jobs.own_elements(name.id(), chosen(name)).filter(|job| is_meant(job)).filter_map(|job| job.id.index).collect()
}

fn is_waiting(job: &Job) -> bool {
    job.state == State::Waiting
}

/// An element that is already as a command would leave it is passed over, and is no error.
fn is_needless(action: &Action, phase: &Phase) -> bool {
    match action {
        Action::Suspend => *phase == Phase::Suspended,
        Action::AdminSuspend => *phase == Phase::AdminSuspended,
        Action::Resume | Action::AdminResume => !phase.is_suspended(),
        _ => false,
    }
}

/// Those of the named range that are not yet jobs of their own.
fn pending(job: &Job, name: &JobRef) -> IndexSet {
    job.array.as_ref().zip(chosen(name)).map(|(array, chosen)| array.pending_among(chosen)).unwrap_or_default()
}

/// An element that has not ended.
fn element(jobs: &Jobs, array: JobId, index: u32) -> Option<Job> {
    let pending = || jobs.cluster().job(array).map(|array| array.element(index));
    jobs.live(array.element(index)).or_else(pending).filter(|element| element.end().is_none())
}

impl Act {
    pub fn new(caller: Caller, action: Action) -> Self {
        let edits = if let Action::Alter(edits) = &action { &edits[..] } else { &[] };
        let alteration = Alteration::new(edits, &caller.hook_edits);
        Self { inherited: alteration.for_elements(), alteration, caller, action }
    }

    /// None unless hooks have judged an alteration.
    pub fn judgement(&self, name: &JobRef) -> Option<Judgement> {
        let Action::Alter(edits) = &self.action else { return None };
        (!self.caller.seen_by_hooks.is_empty()).then(|| Judgement {
            name: name.clone(),
            edits: edits.clone(),
            hook_edits: self.caller.hook_edits.clone(),
            seen_by_hooks: self.caller.seen_by_hooks.clone(),
        })
    }

    pub fn purges(&self) -> bool {
        matches!(self.action, Action::Delete(Deletion { purge: true, .. }))
    }

    fn alteration_of_elements(&self, name: &JobRef) -> &Alteration {
        if chosen(name).is_some() { &self.alteration } else { &self.inherited }
    }

    /// The job, if the caller may act on it so. None if nothing is left to do.
    fn permitted(&self, jobs: &Jobs, name: &JobRef) -> Result<Option<Arc<Job>>, Fault> {
        let job = jobs.owned(&self.caller, name)?;
        if let Some(end) = job.end().filter(|_| !self.purges()) {
            // Whoever repeats after a restore what they had done since the backup has what they ask for.
            if matches!(self.action, Action::Release(_)) && end.is_from_restore {
                return Ok(None);
            }
            let fault = Fault::new(Cause::Finished, format!("job {} has already ended", job.id));
            let array = jobs.cluster().job(job.id.parent());
            return Err(fault.about(array.map(|array| array.id.to_string()).unwrap_or_default()));
        }
        match &self.action {
            Action::Delete(deletion) => delete::permit(jobs, &self.caller, deletion)?,
            Action::Hold(holds) => hold::permit(jobs, &self.caller, *holds, "place")?,
            Action::Release(holds) => hold::permit(jobs, &self.caller, *holds, "lift")?,
            Action::Run(_) => jobs.cluster().require(&self.caller, Rank::Operator, "start a job by hand")?,
            Action::Rerun { .. } => jobs.cluster().require(&self.caller, Rank::Operator, "rerun a job")?,
            Action::Suspend | Action::Resume | Action::AdminSuspend | Action::AdminResume => {
                jobs.cluster().require(&self.caller, Rank::Operator, "suspend or resume a job")?;
            }
            _ => {}
        }
        Ok(Some(job))
    }

    /// Returns what is still to do.
    pub fn begin(&self, jobs: &mut Jobs, name: &JobRef, budget: &mut Budget) -> Result<Option<Sweep>, Fault> {
        budget.check()?;
        let Some(job) = self.permitted(jobs, name)? else { return Ok(None) };
        self.caller.require_as_seen_by_hooks(&job)?;
        budget.name(jobs.cluster(), name, &job)?;
        if job.array.is_none() {
            return self.on_single_job(jobs, &job, budget).map(|()| None);
        }
        self.check_array(jobs, name, &job, budget)?;
        let indices = self.indices(jobs, name, &job, ArrayStage::Before);
        if indices.is_empty() {
            return self.on_array(jobs, name, &job);
        }
        Ok(Some(Sweep { stage: ArrayStage::Before, indices: indices.into() }))
    }

    /// In place of `begin`, in the middle of an array.
    pub fn resume(
        &self,
        jobs: &mut Jobs,
        name: &JobRef,
        (stage, first): (ArrayStage, u32),
        budget: &mut Budget,
    ) -> Result<Option<Sweep>, Fault> {
        // What comes before the array can be done again.
        if stage == ArrayStage::Before {
            return self.begin(jobs, name, budget);
        }
        if jobs.cluster().job(name.id()).is_none() {
            return Ok(None);
        }
        let Some(job) = self.permitted(jobs, name)? else { return Ok(None) };
        let mut indices = self.indices(jobs, name, &job, stage);
        let is_descending = matches!(self.action, Action::Delete(_));
        indices.retain(|index| if is_descending { *index <= first } else { *index >= first });
        self.continue_with(jobs, name, Sweep { stage, indices: indices.into() })
    }

    /// Goes on to what follows a sweep, if that has no element left.
    pub fn continue_with(&self, jobs: &mut Jobs, name: &JobRef, sweep: Sweep) -> Result<Option<Sweep>, Fault> {
        if !sweep.indices.is_empty() {
            return Ok(Some(sweep));
        }
        if sweep.stage == ArrayStage::Before {
            let Some(job) = self.permitted(jobs, name)? else { return Ok(None) };
            self.caller.require_as_seen_by_hooks(&job)?;
            return self.on_array(jobs, name, &job);
        }
        if let Some(chosen) = chosen(name).filter(|_| self.purges()) {
            jobs.purge_elements(name.id(), chosen);
        }
        Ok(None)
    }

    /// Of the next piece, where deleting an ordinary job is 1.
    pub fn least_cost(&self, sweep: Option<&Sweep>) -> u64 {
        match self.action {
            Action::Alter(_) | Action::Move(_) | Action::Run(_) => 4,
            _ if self.purges() && sweep.is_some_and(|sweep| sweep.stage == ArrayStage::Before) => bounds::STEP_JOBS,
            _ => 1,
        }
    }

    /// What a refusal costs besides. To judge a job's memory, a reservation has all of its owner's reservations summed.
    pub fn refusal_cost(&self, jobs: &Jobs, name: &JobRef) -> u64 {
        let cluster = jobs.cluster();
        let queue = match &self.action {
            Action::Alter(_) => cluster.job(name.id().parent()).map(|job| &*job.queue),
            Action::Move(queue) => queue.as_deref(),
            _ => None,
        };
        let number = queue.and_then(|queue| cluster.queues.get(queue)?.reservation);
        let Some(reservation) = number.and_then(|number| cluster.reservations.get(&number)) else { return 0 };
        20 + cluster.indexes.reservations.of_owner(&reservation.owner.user).chunks / 200
    }

    fn on_single_job(&self, jobs: &mut Jobs, job: &Arc<Job>, budget: &mut Budget) -> Result<(), Fault> {
        let caller = &self.caller;
        match &self.action {
            Action::Delete(deletion) => delete::delete(jobs, caller, job, None, deletion),
            Action::Hold(holds) => hold::place(jobs, caller, job, None, *holds),
            Action::Release(holds) => hold::release(jobs, caller, job, None, *holds),
            Action::Move(queue) => return relocate::move_job(jobs, caller, job, queue.as_deref()),
            Action::Alter(_) => return alter::alter(jobs, caller, job, &self.alteration, Some(budget)),
            Action::Run(assignments) => {
                budget.copy(1, run::forced_bytes(job, assignments))?;
                return run::run_now(jobs, Job::clone(job), assignments);
            }
            Action::ReleaseNodes(wanted) => return release_nodes::release(jobs, caller, job, wanted),
            action => return signal::act_on_running(jobs, caller, Job::clone(job), action),
        }
        Ok(())
    }

    /// Refuses an action that has no element to act on, or that would be too large for them all.
    fn check_array(&self, jobs: &Jobs, name: &JobRef, job: &Job, budget: &mut Budget) -> Result<(), Fault> {
        match &self.action {
            Action::Delete(_) | Action::Hold(_) | Action::Release(_) | Action::Move(_) => return Ok(()),
            Action::Alter(_) if chosen(name).is_none() => {
                let elements = live_indices(jobs, name, is_waiting).len() as u64;
                return alter::check_array(jobs, &self.caller, job, elements, &self.alteration, budget);
            }
            Action::ReleaseNodes(_) => {
                return Err(Fault::new(Cause::Unsupported, "nodes are released from one job or element at a time"));
            }
            Action::Run(_) if chosen(name).is_none() => return Err(bad_state(job, "one job or a range")),
            Action::Alter(_) | Action::Run(_) => {
                let pending = pending(job, name).len();
                bounds::check("the number of elements in the range", pending, bounds::RANGE_ELEMENTS)?;
                budget.copy(pending, 64 * job.dependencies.len() as u64)?;
            }
            _ => {}
        }
        let indices = self.indices(jobs, name, job, ArrayStage::After);
        let first = indices.first().and_then(|index| element(jobs, job.id, *index));
        let first = first.ok_or_else(|| bad_state(job, "in a state for that"))?;
        let count = indices.len() as u64;
        match &self.action {
            Action::Alter(_) => return alter::check_range(jobs, &self.caller, &first, count, &self.alteration, budget),
            Action::Run(assignments) => budget.copy(count, run::forced_bytes(job, assignments))?,
            _ => {}
        }
        budget.copy(count - 1, text_size(&self.action))
    }

    /// In their order.
    fn indices(&self, jobs: &Jobs, name: &JobRef, job: &Job, stage: ArrayStage) -> Vec<u32> {
        let waiting_with = |most_pending| {
            let mut indices = live_indices(jobs, name, is_waiting);
            indices.extend(pending(job, name).iter().take(most_pending));
            indices.sort_unstable();
            indices
        };
        match (&self.action, stage) {
            (Action::Delete(_), ArrayStage::Before) if self.purges() && chosen(name).is_none() => {
                delete::purge_windows(job)
            }
            (Action::Alter(_), _) if self.alteration_of_elements(name).is_empty() && chosen(name).is_none() => {
                Vec::new()
            }
            // An edit that some element cannot take is refused before any has changed. The pending ones are all alike.
            (Action::Alter(_), ArrayStage::Before) => waiting_with(1),
            (_, ArrayStage::Before) | (Action::Move(_), _) => Vec::new(),
            (Action::Alter(_) | Action::Run(_), _) => waiting_with(usize::MAX),
            // The low ones run, and the high ones would start in their place between two steps.
            (Action::Delete(_), _) => live_indices(jobs, name, |_| true).into_iter().rev().collect(),
            (Action::Hold(_) | Action::Release(_), _) => live_indices(jobs, name, |_| true),
            (action, _) => live_indices(jobs, name, |element| {
                element.running().is_some_and(|run| !is_needless(action, &run.phase))
            }),
        }
    }

    /// The array itself, and with it the pending elements where those need no jobs of their own.
    fn on_array(&self, jobs: &mut Jobs, name: &JobRef, job: &Arc<Job>) -> Result<Option<Sweep>, Fault> {
        let caller = &self.caller;
        match &self.action {
            Action::Delete(deletion) => delete::delete(jobs, caller, job, chosen(name), deletion),
            Action::Hold(holds) => hold::place(jobs, caller, job, chosen(name), *holds),
            Action::Release(holds) => hold::release(jobs, caller, job, chosen(name), *holds),
            Action::Move(queue) => relocate::move_job(jobs, caller, job, queue.as_deref())?,
            Action::Alter(_) if chosen(name).is_none() => alter::alter(jobs, caller, job, &self.alteration, None)?,
            _ => {}
        }
        let indices = self.indices(jobs, name, job, ArrayStage::After).into();
        self.continue_with(jobs, name, Sweep { stage: ArrayStage::After, indices })
    }

    pub fn on_next_element(&self, jobs: &mut Jobs, name: &JobRef, sweep: &mut Sweep) -> Result<(), Fault> {
        let Some(index) = sweep.indices.pop_front() else { return Ok(()) };
        if self.purges() && sweep.stage == ArrayStage::Before {
            delete::purge_window(jobs, name.id(), index);
            return Ok(());
        }
        // It may have ended since the last step, or by what was done to the array or to another element.
        let Some(element) = element(jobs, name.id(), index) else { return Ok(()) };
        let id = element.id;
        let outcome = self.on_element(jobs, element, self.alteration_of_elements(name), sweep.stage);
        outcome.map_err(|fault| Fault { hint: format!("element {id}: {}", fault.hint), ..fault })
    }

    fn on_element(&self, jobs: &mut Jobs, element: Job, edits: &Alteration, stage: ArrayStage) -> Result<(), Fault> {
        let caller = &self.caller;
        match &self.action {
            Action::Delete(deletion) => delete::stop(jobs, caller, element, deletion),
            Action::Hold(holds) => hold::place_on_element(jobs, element, *holds),
            Action::Release(holds) => hold::release_element(jobs, element, *holds),
            Action::Alter(_) if stage == ArrayStage::Before => return alter::try_out(jobs, caller, &element, edits),
            Action::Alter(_) => return alter::alter(jobs, caller, &element, edits, None),
            Action::Run(assignments) if is_waiting(&element) => {
                return run::run_now(jobs, element, assignments);
            }
            Action::Run(_) | Action::Move(_) => {}
            action => return signal::act_on_running(jobs, caller, element, action),
        }
        Ok(())
    }
}

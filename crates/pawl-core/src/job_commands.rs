//! The commands that make jobs and act on them, one file for each.

mod alter;
mod budget;
mod delete;
mod hold;
mod import;
mod relocate;
mod run;
mod signal;
mod submit;

pub use budget::check_action;
pub(crate) use import::import;
pub(crate) use relocate::swap;
pub use submit::check_sizes as check_submission;
pub(crate) use submit::submit;

use crate::jobs::Jobs;
use alter::Alteration;
use budget::{Budget, text_size};
use pawl_model::bounds;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::index_set::IndexSet;
use pawl_model::job::Job;
use pawl_model::message::{Action, Caller, Deletion, Reply};

fn bad_state(job: &Job, needed: &str) -> Fault {
    Fault::new(Cause::BadState, format!("job {} is not {needed}", job.id))
}

pub(crate) fn act(jobs: &mut Jobs, caller: &Caller, names: &[JobRef], action: &Action) -> Result<Reply, Fault> {
    let mut budget = Budget::new(names, action)?;
    let edits = if let Action::Alter(edits) = action { &edits[..] } else { &[] };
    let alteration = Alteration::new(edits, &caller.hook_edits);
    let mut failures = Vec::new();
    for (position, name) in names.iter().enumerate() {
        if let Err(fault) = act_on(jobs, caller, name, action, &alteration, &mut budget) {
            failures.push((position, fault.shortened()));
        }
    }
    Ok(Reply::Acted(failures))
}

fn act_on(
    jobs: &mut Jobs,
    caller: &Caller,
    name: &JobRef,
    action: &Action,
    alteration: &Alteration,
    budget: &mut Budget,
) -> Result<(), Fault> {
    budget.check()?;
    let job = jobs.owned(caller, name)?;
    let chosen = if let Part::Elements(indices) = &name.part { Some(indices) } else { None };
    let purges = matches!(action, Action::Delete(Deletion { purge: true, .. }));
    if job.end().is_some() && !purges {
        return Err(Fault::new(Cause::Finished, format!("job {} has already ended", job.id)));
    }
    caller.require_as_seen_by_hooks(&job)?;
    budget.name(jobs.cluster(), name, &job)?;
    match action {
        Action::Delete(deletion) => delete::delete(jobs, caller, &job, chosen, deletion),
        Action::Hold(holds) => hold::place(jobs, caller, &job, chosen, *holds),
        Action::Release(holds) => hold::release(jobs, caller, &job, chosen, *holds),
        Action::Move(queue) => relocate::move_job(jobs, caller, &job, queue.as_deref()),
        Action::Alter(_) => alter::alter(jobs, caller, &job, chosen, alteration, budget),
        Action::Run(assignments) => {
            let targets = waiting_targets(jobs, &job, chosen, budget)?;
            // On named nodes a job starts however little room there is.
            let forced = if assignments.is_empty() { 0 } else { 128 * job.spec.demand.chunk_count() };
            budget.copy(targets.len() as u64, forced)?;
            budget.copy(targets.len().saturating_sub(1) as u64, text_size(action))?;
            for_each(jobs, &job, targets, |jobs, target| run::run_now(jobs, caller, target, assignments))
        }
        _ => {
            let targets = running_targets(jobs, &job, chosen);
            budget.copy(targets.len().saturating_sub(1) as u64, text_size(action))?;
            for_each(jobs, &job, targets, |jobs, target| signal::act_on_running(jobs, caller, target, action))
        }
    }
}

/// The job itself or, of an array, the chosen elements that run.
fn running_targets(jobs: &Jobs, job: &Job, chosen: Option<&IndexSet>) -> Vec<Job> {
    if job.array.is_none() {
        return vec![job.clone()];
    }
    jobs.elements(job.id, chosen).into_iter().filter(|element| element.running().is_some()).collect()
}

/// The job itself or, of an array, the chosen elements that wait.
fn waiting_targets(jobs: &Jobs, job: &Job, chosen: Option<&IndexSet>, budget: &mut Budget) -> Result<Vec<Job>, Fault> {
    let Some(array) = &job.array else { return Ok(vec![job.clone()]) };
    let pending = array.pending_among(chosen.ok_or_else(|| bad_state(job, "one job or a range"))?);
    bounds::check("the number of elements in the range", pending.len(), bounds::RANGE_ELEMENTS)?;
    budget.copy(pending.len(), 64 * job.dependencies.len() as u64)?;
    let own = jobs.elements(job.id, chosen).into_iter().filter(|element| element.running().is_none());
    Ok(own.chain(pending.iter().map(|index| job.element(index))).collect())
}

/// Says which element a fault is of, where the command named its array.
fn of_target(named: &Job, target: JobId, fault: Fault) -> Fault {
    if target == named.id {
        return fault;
    }
    Fault { hint: format!("element {target}: {}", fault.hint), ..fault }
}

/// Tries every target, each in its latest version, and returns the first failure.
fn for_each(
    jobs: &mut Jobs,
    named: &Job,
    targets: Vec<Job>,
    mut act: impl FnMut(&mut Jobs, Job) -> Result<(), Fault>,
) -> Result<(), Fault> {
    if targets.is_empty() {
        return Err(bad_state(named, "in a state for that"));
    }
    let mut outcome = Ok(());
    for target in targets {
        // What was done to the array, or to an earlier target, may have ended this one.
        if target.end().is_none() && (jobs.has_just_ended(target.id) || jobs.has_just_ended(target.id.parent())) {
            continue;
        }
        let latest = jobs.live(target.id).unwrap_or(target);
        let id = latest.id;
        outcome = outcome.and(act(jobs, latest).map_err(|fault| of_target(named, id, fault)));
    }
    outcome
}

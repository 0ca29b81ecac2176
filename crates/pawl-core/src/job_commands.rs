//! The commands that make jobs and act on them, one file for each.

mod alter;
mod delete;
mod hold;
mod import;
mod relocate;
mod run;
mod signal;
mod submit;

pub(crate) use import::import;
pub(crate) use relocate::swap;
pub(crate) use submit::submit;

use crate::jobs::Jobs;
use pawl_model::attribute::Edit;
use pawl_model::bounds;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobRef, Part};
use pawl_model::index_set::IndexSet;
use pawl_model::job::Job;
use pawl_model::message::{Action, Caller, Deletion, Reply};
use std::collections::HashSet;

fn bad_state(job: &Job, needed: &str) -> Fault {
    Fault::new(Cause::BadState, format!("job {} is not {needed}", job.id))
}

/// The bytes that one command has caused to be copied. All of them are held until its commit.
#[derive(Default)]
struct Budget {
    spent: u64,
    /// One new version of each job costs no more than the job already does.
    named: HashSet<u64>,
}

impl Budget {
    fn spend(&mut self, copies: u64, bytes: u64) -> Result<(), Fault> {
        let spent = self.spent.saturating_add(copies.saturating_mul(bytes));
        bounds::check("the size of all that the command changes, in bytes,", spent, bounds::COMMAND_BYTES)?;
        self.spent = spent;
        Ok(())
    }
}

/// The text that an action brings to each job.
fn text_size(action: &Action) -> u64 {
    let bytes = match action {
        Action::Alter(edits) => edits.iter().map(|edit| 64 + edit.size()).sum(),
        Action::Message { text, .. } => text.len(),
        Action::Move(queue) => queue.as_ref().map_or(0, String::len),
        Action::Delete(deletion) => deletion.message.as_ref().map_or(0, String::len),
        Action::Run(assignments) => 64 * assignments.len(),
        _ => 0,
    };
    bytes as u64
}

pub(crate) fn act(jobs: &mut Jobs, caller: &Caller, names: &[JobRef], action: &Action) -> Result<Reply, Fault> {
    bounds::check("the number of job ids", names.len(), bounds::IDS)?;
    let mut budget = Budget::default();
    budget.spend(names.len() as u64, text_size(action))?;
    let mut failures = Vec::new();
    for (position, name) in names.iter().enumerate() {
        if let Err(fault) = act_on(jobs, caller, name, action, &mut budget) {
            failures.push((position, fault));
        }
    }
    Ok(Reply::Acted(failures))
}

fn act_on(jobs: &mut Jobs, caller: &Caller, name: &JobRef, action: &Action, budget: &mut Budget) -> Result<(), Fault> {
    let job = jobs.owned(caller, name)?;
    let chosen = if let Part::Elements(indices) = &name.part { Some(indices) } else { None };
    let purges = matches!(action, Action::Delete(Deletion { purge: true, .. }));
    if job.end().is_some() && !purges {
        return Err(Fault::new(Cause::Finished, format!("job {} has already ended", job.id)));
    }
    if caller.seen_by_hooks.as_ref().is_some_and(|seen| seen.spec != job.spec || seen.queue != job.queue) {
        let hint = format!("job {} changed while hooks judged the request; try again", job.id);
        return Err(Fault::new(Cause::BadState, hint));
    }
    if !budget.named.insert(job.id.number) {
        let elements = if job.array.is_some() { jobs.cluster().jobs(job.id.elements()).count() } else { 0 };
        budget.spend(1 + elements as u64, job.size())?;
    }
    match action {
        Action::Delete(deletion) => delete::delete(jobs, caller, &job, chosen, deletion),
        Action::Hold(holds) => hold::place(jobs, caller, &job, chosen, *holds),
        Action::Release(holds) => hold::release(jobs, caller, &job, chosen, *holds),
        Action::Move(queue) => relocate::move_job(jobs, caller, &job, queue.as_deref()),
        Action::Alter(edits) => {
            Edit::check_bounds(edits)?;
            alter::alter(jobs, caller, &job, chosen, edits, budget)
        }
        Action::Run(assignments) => {
            let targets = waiting_targets(jobs, &job, chosen)?;
            budget.spend(targets.len() as u64, job.size() + text_size(action))?;
            for_each(jobs, &job, targets, |jobs, target| run::run_now(jobs, caller, target, assignments))
        }
        _ => {
            let targets = running_targets(jobs, &job, chosen);
            budget.spend(targets.len().saturating_sub(1) as u64, text_size(action))?;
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
fn waiting_targets(jobs: &Jobs, job: &Job, chosen: Option<&IndexSet>) -> Result<Vec<Job>, Fault> {
    let Some(array) = &job.array else { return Ok(vec![job.clone()]) };
    let pending = array.pending().take(chosen.ok_or_else(|| bad_state(job, "one job or a range"))?);
    bounds::check("the number of job ids", pending.len(), bounds::EDITS as u64)?;
    Budget::default().spend(pending.len(), job.size())?;
    let own = jobs.elements(job.id, chosen).into_iter().filter(|element| element.running().is_none());
    Ok(own.chain(pending.iter().map(|index| job.element(index))).collect())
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
        let latest = jobs.live(target.id).unwrap_or(target);
        outcome = outcome.and(act(jobs, latest));
    }
    outcome
}

//! `qalter`

use super::{Budget, for_each, waiting_targets};
use crate::admission::{Actor, Admitted, Occasion, Proposal, admit};
use crate::jobs::{Jobs, Reciprocal};
use pawl_model::attribute::{Edit, JobKey};
use pawl_model::fault::Fault;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Job, State};
use pawl_model::message::{Caller, Control, JobEvent};

pub(super) fn alter(
    jobs: &mut Jobs,
    caller: &Caller,
    job: &Job,
    chosen: Option<&IndexSet>,
    edits: &[Edit],
    budget: &mut Budget,
) -> Result<(), Fault> {
    if chosen.is_some() {
        let elements = waiting_targets(jobs, job, chosen)?;
        // A short edit can make a large job, so the first element is the measure of all.
        if let Some(Ok((first, _))) = elements.first().map(|first| propose(jobs, caller, first, edits)) {
            budget.spend(elements.len() as u64, first.job.size())?;
        }
        return for_each(jobs, job, elements, |jobs, element| alter_one(jobs, caller, &element, edits));
    }
    let (admitted, others) = propose(jobs, caller, job, edits)?;
    // What is said of an array holds too for those of its waiting elements that are jobs of their own.
    let of_elements = |edits: &[Edit]| -> Vec<Edit> {
        edits.iter().filter(|edit| !edit.is_of(JobKey::MAX_RUN_SUBJOBS)).cloned().collect()
    };
    let mut elements = if job.array.is_some() { jobs.elements(job.id, None) } else { Vec::new() };
    let shared = of_elements(edits);
    elements.retain(|element| element.state == State::Waiting && !shared.is_empty());
    budget.spend(1, admitted.job.size().saturating_sub(job.size()))?;
    budget.spend(elements.len() as u64, admitted.job.size())?;
    commit(jobs, caller, admitted, others, edits);
    if elements.is_empty() {
        return Ok(());
    }
    let caller = Caller { hook_edits: of_elements(&caller.hook_edits), ..caller.clone() };
    for_each(jobs, job, elements, |jobs, element| alter_one(jobs, &caller, &element, &shared))
}

fn alter_one(jobs: &mut Jobs, caller: &Caller, job: &Job, edits: &[Edit]) -> Result<(), Fault> {
    let (admitted, others) = propose(jobs, caller, job, edits)?;
    commit(jobs, caller, admitted, others, edits);
    Ok(())
}

fn propose(jobs: &Jobs, caller: &Caller, job: &Job, edits: &[Edit]) -> Result<(Admitted, Vec<Reciprocal>), Fault> {
    let mut job = job.clone();
    let others = jobs.edit_dependencies(caller, &mut job, edits)?;
    let proposal = Proposal { occasion: Occasion::Alter, edits, hook_edits: &caller.hook_edits };
    Ok((admit(&job, &proposal, &Actor::of(jobs.cluster(), caller), jobs.site())?, others))
}

fn commit(jobs: &mut Jobs, caller: &Caller, admitted: Admitted, others: Vec<Reciprocal>, edits: &[Edit]) {
    jobs.detach(admitted.job.id);
    let job = jobs.put_admitted(admitted);
    jobs.link(&job, others);
    jobs.control(&job, Control::Limits(job.limits()));
    jobs.emit(&job, JobEvent::Altered { by: caller.name(), edits: [edits, &caller.hook_edits].concat() });
}

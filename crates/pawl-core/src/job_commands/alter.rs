//! `qalter`

use super::budget::{Budget, check_growth};
use super::{for_each, of_target, waiting_targets};
use crate::admission::{Actor, Admitted, Occasion, Proposal, admit};
use crate::jobs::{Jobs, Reciprocal};
use pawl_model::attribute::{Edit, JobKey};
use pawl_model::fault::{Cause, Fault};
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Job, State};
use pawl_model::message::{Caller, Control, JobEvent};
use std::sync::Arc;

/// The edits of one command, which the events of all its jobs share.
pub(super) struct Alteration {
    /// The caller's, and then the hooks'.
    edits: Arc<[Edit]>,
    own_count: usize,
}

impl Alteration {
    pub fn new(own: &[Edit], of_hooks: &[Edit]) -> Self {
        Self { edits: [own, of_hooks].concat().into(), own_count: own.len() }
    }

    fn own(&self) -> &[Edit] {
        &self.edits[..self.own_count]
    }

    fn of_hooks(&self) -> &[Edit] {
        &self.edits[self.own_count..]
    }

    /// What is said of an array holds too for those of its waiting elements that are jobs of their own.
    fn for_elements(&self) -> Self {
        let shared = |edits: &[Edit]| -> Vec<Edit> {
            edits.iter().filter(|edit| !edit.is_of(JobKey::MAX_RUN_SUBJOBS)).cloned().collect()
        };
        Self::new(&shared(self.own()), &shared(self.of_hooks()))
    }

    fn text_size(&self) -> u64 {
        self.edits.iter().map(|edit| 16 + edit.size() as u64).sum()
    }
}

pub(super) fn alter(
    jobs: &mut Jobs,
    caller: &Caller,
    job: &Job,
    chosen: Option<&IndexSet>,
    alteration: &Alteration,
    budget: &mut Budget,
) -> Result<(), Fault> {
    // An altered element is a job of its own, and would be routed without the rules that bind arrays.
    if (chosen.is_some() || job.id.index.is_some()) && jobs.cluster().queue(&job.queue)?.is_route() {
        return Err(Fault::new(Cause::BadState, "in a routing queue, an array can only be altered as a whole"));
    }
    if chosen.is_some() {
        let elements = waiting_targets(jobs, job, chosen, budget)?;
        budget.copy(elements.len() as u64, alteration.text_size())?;
        // A short edit can make a large job, so the first element is the measure of all.
        if let Some(first) = elements.first()
            && let Ok(proposed) = propose(jobs, caller, first, alteration)
        {
            budget.copy(elements.len() as u64, proposed.size())?;
        }
        try_elements(jobs, caller, job, &elements, alteration)?;
        return alter_elements(jobs, caller, job, elements, alteration);
    }
    let proposed = propose(jobs, caller, job, alteration)?;
    let mut elements = if job.array.is_some() { jobs.elements(job.id, None) } else { Vec::new() };
    elements.retain(|element| element.state == State::Waiting);
    let growth = proposed.size().saturating_sub(job.size());
    budget.copy(1 + elements.len() as u64, growth)?;
    budget.copy(elements.len() as u64, alteration.text_size())?;
    let shared = alteration.for_elements();
    if shared.own().is_empty() {
        elements.clear();
    }
    try_elements(jobs, caller, job, &elements, &shared)?;
    commit(jobs, caller, proposed, alteration);
    if elements.is_empty() {
        return Ok(());
    }
    alter_elements(jobs, caller, job, elements, &shared)
}

/// Refuses an edit that some element cannot take, before any has changed. The pending ones are all alike.
fn try_elements(
    jobs: &Jobs,
    caller: &Caller,
    array: &Job,
    elements: &[Job],
    alteration: &Alteration,
) -> Result<(), Fault> {
    let is_pending = |element: &&Job| jobs.cluster().job(element.id).is_none();
    for element in elements.iter().filter(|element| !is_pending(element)).chain(elements.iter().find(is_pending)) {
        propose(jobs, caller, element, alteration).map_err(|fault| of_target(array, element.id, fault))?;
    }
    Ok(())
}

fn alter_elements(
    jobs: &mut Jobs,
    caller: &Caller,
    array: &Job,
    elements: Vec<Job>,
    alteration: &Alteration,
) -> Result<(), Fault> {
    for_each(jobs, array, elements, |jobs, element| {
        let proposed = propose(jobs, caller, &element, alteration)?;
        commit(jobs, caller, proposed, alteration);
        Ok(())
    })
}

struct Proposed {
    admitted: Admitted,
    others: Vec<Reciprocal>,
}

impl Proposed {
    /// With a new version of each job that it makes wait.
    fn size(&self) -> u64 {
        self.admitted.job.size() + 1024 * self.others.len() as u64
    }
}

fn propose(jobs: &Jobs, caller: &Caller, job: &Job, alteration: &Alteration) -> Result<Proposed, Fault> {
    if !caller.seen_by_hooks.is_empty() && !caller.have_hooks_seen_the_like_of(job) {
        let hint = "it differs from its array, and the modifyjob hooks have not judged it; alter it on its own";
        return Err(Fault::new(Cause::BadState, hint));
    }
    let mut job = job.clone();
    let others = jobs.edit_dependencies(caller, &mut job, alteration.own())?;
    let proposal = Proposal { occasion: Occasion::Alter, edits: alteration.own(), hook_edits: alteration.of_hooks() };
    let admitted = admit(&job, &proposal, &Actor::of(jobs.cluster(), caller), jobs.site())?;
    check_growth(jobs.cluster(), &admitted.job)?;
    Ok(Proposed { admitted, others })
}

fn commit(jobs: &mut Jobs, caller: &Caller, Proposed { admitted, others }: Proposed, alteration: &Alteration) {
    jobs.detach(admitted.job.id);
    let job = jobs.put_admitted(admitted);
    jobs.link(&job, others);
    jobs.control(&job, Control::Limits(job.limits()));
    jobs.emit(&job, JobEvent::Altered { by: caller.name(), edits: alteration.edits.clone() });
}

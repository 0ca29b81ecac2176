//! `qalter`

use super::budget::{Budget, check_growth};
use crate::admission::{Actor, Admitted, Occasion, Proposal, admit, is_of_time_limit};
use crate::jobs::{Jobs, Reciprocal};
use pawl_model::access::Rank;
use pawl_model::attribute::{Edit, JobKey, Resource};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Holds, Job};
use pawl_model::message::{Caller, Control, JobChange, JobEvent};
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

    /// Whether the caller has asked for nothing.
    pub fn is_empty(&self) -> bool {
        self.own_count == 0
    }

    fn of_hooks(&self) -> &[Edit] {
        &self.edits[self.own_count..]
    }

    /// What is said of an array holds too for those of its waiting elements that are jobs of their own.
    pub fn for_elements(&self) -> Self {
        let shared = |edits: &[Edit]| -> Vec<Edit> {
            edits.iter().filter(|edit| !edit.is_of(JobKey::MAX_RUN_SUBJOBS)).cloned().collect()
        };
        Self::new(&shared(self.own()), &shared(self.of_hooks()))
    }

    fn text_size(&self) -> u64 {
        self.edits.iter().map(|edit| 16 + edit.size() as u64).sum()
    }
}

/// Alters one job, which for an array includes its pending elements. `budget` is None where it has been charged already.
pub(super) fn alter(
    jobs: &mut Jobs,
    caller: &Caller,
    job: &Job,
    alteration: &Alteration,
    budget: Option<&mut Budget>,
) -> Result<(), Fault> {
    let proposed = propose(jobs, caller, job, alteration)?;
    if let Some(budget) = budget {
        budget.copy(1, proposed.size().saturating_sub(job.size()))?;
    }
    commit(jobs, caller, proposed, alteration);
    Ok(())
}

pub(super) fn try_out(jobs: &Jobs, caller: &Caller, job: &Job, alteration: &Alteration) -> Result<(), Fault> {
    propose(jobs, caller, job, alteration).map(drop)
}

/// For a whole array, of whose waiting elements so many are jobs of their own.
pub(super) fn check_array(
    jobs: &Jobs,
    caller: &Caller,
    array: &Job,
    elements: u64,
    alteration: &Alteration,
    budget: &mut Budget,
) -> Result<(), Fault> {
    let growth = propose(jobs, caller, array, alteration)?.size().saturating_sub(array.size());
    budget.copy(1 + elements, growth)?;
    budget.copy(elements, alteration.text_size())
}

/// For so many elements. A short edit can make a large job, so the first is the measure of all.
pub(super) fn check_range(
    jobs: &Jobs,
    caller: &Caller,
    first: &Job,
    elements: u64,
    alteration: &Alteration,
    budget: &mut Budget,
) -> Result<(), Fault> {
    budget.copy(elements, alteration.text_size())?;
    budget.copy(elements, propose(jobs, caller, first, alteration).map_or(0, |proposed| proposed.size()))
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
    // An altered element is a job of its own, and would be routed without the rules that bind arrays.
    if job.id.index.is_some() && jobs.cluster().queue(&job.queue)?.is_route() {
        return Err(Fault::new(Cause::BadState, "in a routing queue, an array can only be altered as a whole"));
    }
    if !caller.seen_by_hooks.is_empty() && !caller.have_hooks_seen_the_like_of(job) {
        let hint = "it differs from its array, and the modifyjob hooks have not judged it; alter it on its own";
        return Err(Fault::new(Cause::BadState, hint));
    }
    if job.owner.user != caller.identity.user && alteration.own().iter().any(|edit| edit.is_of(JobKey::VARIABLE_LIST)) {
        jobs.cluster().require(caller, Rank::Manager, "set the variables of another user's job")?;
    }
    let mut job = job.clone();
    let others = jobs.edit_dependencies(caller, &mut job, alteration.own())?;
    let proposal = Proposal { occasion: Occasion::Alter, edits: alteration.own(), hook_edits: alteration.of_hooks() };
    let admitted = admit(&job, &proposal, &Actor::of(jobs.cluster(), caller), jobs.site())?;
    check_growth(jobs.cluster(), &admitted.job)?;
    Ok(Proposed { admitted, others })
}

/// A restore can repeat a change of holds, and of a running job's limits. Of any other it only learns that there was one.
fn journal(jobs: &mut Jobs, caller: &Caller, job: &Job, alteration: &Alteration) {
    let is_of_holds = |edit: &Edit| edit.is_of(JobKey::HOLD_TYPES);
    let is_of_limits = |edit: &Edit| job.running().is_some() && is_of_time_limit(edit);
    let is_of_soft_walltime = |edit: &Edit| job.running().is_some() && edit.is_of_resource(Resource::SoftWalltime);
    if alteration.edits.iter().any(is_of_holds) {
        let is_by_hook = alteration.of_hooks().iter().any(is_of_holds);
        let rank = if is_by_hook { Rank::Manager } else { jobs.cluster().rank(caller) };
        jobs.journal(job.id, JobChange::HoldsSet { wanted: job.holds, open: Holds::open_to(rank) });
    }
    if alteration.edits.iter().any(is_of_limits) {
        jobs.journal(job.id, JobChange::Limits(job.limits()));
    }
    if alteration.edits.iter().any(is_of_soft_walltime) {
        jobs.journal(job.id, JobChange::SoftWalltime(job.spec.scheduling.soft_walltime));
    }
    if !alteration.edits.iter().all(|edit| is_of_holds(edit) || is_of_limits(edit) || is_of_soft_walltime(edit)) {
        jobs.journal(job.id, JobChange::Altered);
    }
}

fn commit(jobs: &mut Jobs, caller: &Caller, Proposed { admitted, others }: Proposed, alteration: &Alteration) {
    jobs.detach(admitted.job.id);
    let job = jobs.put_admitted(admitted);
    journal(jobs, caller, &job, alteration);
    jobs.link(&job, others);
    if job.running().is_some_and(|run| !run.may_have_other_limits) {
        jobs.control(&job, Control::Limits(job.limits()));
    }
    jobs.emit(&job, JobEvent::Altered { by: caller.name(), edits: alteration.edits.clone() });
}

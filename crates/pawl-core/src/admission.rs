//! The one gate for every change of what a job asks for, and of its queue.
//!
//! [`admit`] applies the edits and checks the actor's right to each, fills in the defaults, and then checks every rule of
//! the queue, the QoS and the server. It changes nothing; the caller stores what it returns.

mod edits;
mod request;
mod routing;
mod rules;

pub(crate) use edits::{check_protected_resources, is_of_time_limit};
pub(crate) use request::with_context;
pub(crate) use routing::{ceilings as routing_ceilings, depends_on_nodes, obstacles as routing_obstacles};
pub(crate) use rules::violations;

use crate::state::Cluster;
use pawl_model::access::Rank;
use pawl_model::attribute::{Edit, JobKey, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Job, JobSpec, SpecParts, State};
use pawl_model::message::Caller;
use pawl_model::site::{HookEvent, Queue};
use pawl_model::{Name, Time};
use std::sync::Arc;

/// What a job is judged against.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub cluster: &'a Cluster,
    pub now: Time,
}

#[derive(Clone, Copy)]
pub(crate) enum Occasion<'a> {
    /// The old job is a blank one.
    Submit(&'a Queue),
    Move(&'a Queue),
    /// On from the routing queue that the job waits in. If no destination has room now, it stays there.
    Route,
    Alter,
    /// The `runjob` hooks' edits, of a job that has nodes but has not begun.
    Start,
    /// Into a reservation that is being made to the job's measure.
    Reserve(&'a Queue),
}

pub(crate) struct Proposal<'a> {
    pub occasion: Occasion<'a>,
    pub edits: &'a [Edit],
    /// They come after the actor's, and may set what a manager may. They break no rule that binds the actor.
    pub hook_edits: &'a [Edit],
}

impl<'a> Proposal<'a> {
    pub fn without_edits(occasion: Occasion<'a>) -> Self {
        Self { occasion, edits: &[], hook_edits: &[] }
    }
}

pub(crate) struct Actor {
    pub rank: Rank,
    /// Set for an operator, who may alter a job past the rules, and move one into a queue that is `from_route_only`.
    pub overrides_as: Option<Name>,
}

impl Actor {
    /// What the server does by itself gives a job nothing that its owner could not have asked for.
    pub const SERVER: Self = Self { rank: Rank::User, overrides_as: None };

    pub fn of(cluster: &Cluster, caller: &Caller) -> Self {
        let rank = cluster.rank(caller);
        Self { rank, overrides_as: (rank > Rank::User).then(|| caller.name()) }
    }
}

pub(crate) struct Admitted {
    pub job: Job,
    /// The rules that the actor has overridden.
    pub overridden: Vec<Fault>,
}

/// A job with its edits applied. Its spec is still the old one.
struct Draft {
    job: Job,
    written: Settings,
}

pub(crate) fn admit(old: &Job, proposal: &Proposal, actor: &Actor, site: Site) -> Result<Admitted, Fault> {
    let draft = edits::apply(old, proposal, actor, site)?;
    let mut overridden = Vec::new();
    let mut job = match proposal.occasion {
        Occasion::Submit(queue) => {
            rules::check_direct_entry(queue)?;
            if queue.reservation.is_some() && draft.written.is_on(JobKey::CREATE_RESV_FROM_JOB) {
                let hint = format!("{} is a reservation already, so leave out create_resv_from_job", queue.name);
                return Err(Fault::new(Cause::AlreadyInReservation, hint));
            }
            routing::enter(&draft, queue, site)?
        }
        Occasion::Move(queue) => {
            if let Err(fault) = rules::check_direct_entry(queue) {
                overridden = actor.overrule(vec![fault])?;
            }
            routing::enter(&draft, queue, site)?
        }
        // While the queue keeps the job anyway, an admin may be half-way through changing its destinations.
        Occasion::Route if routing::reason_to_stay(old, site.cluster.queue(&old.queue)?).is_some() => draft.job,
        Occasion::Route => routing::leave(&draft, site)?,
        Occasion::Reserve(queue) => {
            let job = Job { queue: queue.name.clone(), ..draft.job };
            overridden = actor.overrule(violations(&job, queue, site))?;
            job
        }
        Occasion::Alter | Occasion::Start => {
            let queue = site.cluster.queue(&old.queue)?;
            let job = revise(old, &draft, proposal.occasion, queue, site)?;
            if queue.is_route() {
                // Not even an operator may leave a job with nowhere to go, since routing would then end it.
                routing::leave(&draft, site)?;
            }
            overridden = actor.overrule(rules::new_violations(old, &job, proposal.occasion, queue, site))?;
            job
        }
    };
    if !overridden.is_empty() {
        job = seal(&job, SpecParts { overridden_by: actor.overrides_as.clone(), ..job.spec.parts() });
    }
    Ok(Admitted { job, overridden })
}

impl Cluster {
    /// For a restore: the job with the defaults of a queue that admitted it after the backup, so no rule is checked again.
    /// None unless this cluster has that execution queue.
    pub fn readmit(&self, job: &Job, queue: &Name, now: Time) -> Option<Job> {
        let queue = self.queues.get(queue).filter(|queue| !queue.is_route())?;
        let mut job = match request::resolve(job, &job.spec.as_written, queue, Site { cluster: self, now }) {
            // The request of a job that has released nodes must go on matching its allocation.
            Ok(parts) if job.running().is_none_or(|run| run.release_steps().is_empty()) => seal(job, parts),
            _ => job.clone(),
        };
        job.queue = queue.name.clone();
        // The backup lacks what these hooks changed when it entered the queue.
        job.awaits_hooks |=
            job.state == State::Waiting && job.id.index.is_none() && self.has_hooks_at(HookEvent::Postqueuejob);
        Some(job)
    }
}

impl Actor {
    fn overrule(&self, mut broken: Vec<Fault>) -> Result<Vec<Fault>, Fault> {
        if self.overrides_as.is_none() && !broken.is_empty() {
            return Err(broken.swap_remove(0));
        }
        Ok(broken)
    }
}

/// The job as edited, in the queue that it is in. It takes up that queue's present defaults only with a new request.
fn revise(old: &Job, draft: &Draft, occasion: Occasion, queue: &Queue, site: Site) -> Result<Job, Fault> {
    let before = &old.spec.as_written;
    let is_same_request = draft.written.get(JobKey::RESOURCE_LIST) == before.get(JobKey::RESOURCE_LIST)
        && draft.written.get(JobKey::NODE_EXCLUSIVE) == before.get(JobKey::NODE_EXCLUSIVE);
    let has_begun = old.running().is_some() && !matches!(occasion, Occasion::Start);
    let mut parts = if is_same_request || has_begun {
        request::retain(old, &draft.written)
    } else {
        request::resolve(&draft.job, &draft.written, queue, site)?
    };
    parts.overridden_by = old.spec.overridden_by.clone();
    let job = seal(&draft.job, parts);
    if has_begun && job.spec.scheduling.soft_walltime != old.spec.scheduling.soft_walltime {
        request::check_soft_walltime(&job)?;
    }
    Ok(job)
}

#[expect(clippy::disallowed_methods, reason = "this is where `admit` makes a spec")]
fn seal(job: &Job, parts: SpecParts) -> Job {
    let spec = Arc::new(JobSpec::assemble(&job.owner, parts));
    Job { spec: spec.tied_to(job), ..job.clone() }
}

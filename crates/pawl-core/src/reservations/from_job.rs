//! `create_resv_from_job`: a job that starts is given the reservation that its owner would get with `pbs_rsub --job`.

use super::create::create;
use crate::jobs::Jobs;
use pawl_model::access::Identity;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::Job;
use pawl_model::message::{Caller, ReservationRequest};
use pawl_model::node::Roles;
use pawl_model::site::HookEvent;

/// A job that may not have one runs on without it, and its comment says why.
pub(crate) fn reserve_for_started_jobs(jobs: &mut Jobs) {
    for id in std::mem::take(&mut jobs.tx.pass.to_reserve_for) {
        let has_none = |job: &Job| job.running().is_some_and(|run| run.reservation.is_none());
        let Some(mut job) = jobs.live(id).filter(has_none) else { continue };
        if let Err(fault) = reserve_as_owner(jobs, &job) {
            job.set_comment(Some(format!("No reservation was made from the job: {}", fault.hint).into()));
            jobs.put(job);
        }
    }
}

fn reserve_as_owner(jobs: &mut Jobs, job: &Job) -> Result<(), Fault> {
    // They run before a command reaches the core, so they could not refuse this one.
    if jobs.cluster().has_hooks_at(HookEvent::Resvsub) {
        return Err(Fault::new(Cause::Unauthorized, "the site's resvsub hooks must see it; use pbs_rsub --job"));
    }
    let owner = Caller::new(Identity::clone(&job.owner), Roles::default(), false);
    let request = ReservationRequest { for_job: Some(job.id.into()), ..ReservationRequest::default() };
    create(jobs, &owner, &request).map(drop)
}

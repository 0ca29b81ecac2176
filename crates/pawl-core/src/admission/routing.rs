//! Entering a queue and, from a routing queue, the first destination that takes the job.

use super::{Draft, Site, request, rules, seal};
use pawl_model::Name;
use pawl_model::attribute::QueueKey;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Job, Stage};
use pawl_model::site::Queue;

enum Refusal {
    /// The queue is full or closed.
    NotNow(Fault),
    Never(Fault),
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Never(fault)
    }
}

/// The job in this queue or, for a routing queue, as far on as it can go now.
pub(super) fn enter(draft: &Draft, queue: &Queue, site: Site) -> Result<Job, Fault> {
    try_queue(draft, queue, site, &mut Vec::new()).map_err(|(Refusal::NotNow(fault) | Refusal::Never(fault))| fault)
}

/// The job as far on from its routing queue as it can go now.
pub(super) fn leave(draft: &Draft, site: Site) -> Result<Job, Fault> {
    let onward = route(draft, site.cluster.queue(&draft.job.queue)?, site, &mut Vec::new())?;
    Ok(onward.unwrap_or_else(|| draft.job.clone()))
}

/// What holds for ever is tested first, so that a job never waits for a queue that will not have it.
fn try_queue(draft: &Draft, queue: &Queue, site: Site, seen: &mut Vec<Name>) -> Result<Job, Refusal> {
    let mut job = seal(&draft.job, request::resolve(&draft.job, &draft.written, queue, site)?);
    job.queue = queue.name.clone();
    job.queued = site.now;
    if let Some(fault) = rules::queue_violations(&job, queue, site).into_iter().next() {
        return Err(Refusal::Never(fault));
    }
    rules::check_count_alone(&job, queue, site)?;
    let seen_with_this_one = seen.len() + 1;
    let mut onward = None;
    if queue.is_route() {
        onward = route(draft, queue, site, seen)?;
    } else {
        rules::check_nodes_exist(&job, queue, site)?;
    }
    if let Err(fault) = rules::check_enabled(&job, queue).and_then(|()| rules::check_count(&job, queue, site)) {
        // The queues beyond this one may still be reached by another way.
        seen.truncate(seen_with_this_one);
        return Err(Refusal::NotNow(fault));
    }
    Ok(onward.unwrap_or(job))
}

/// The job in the first destination that takes it, or None if it must stay for now.
fn route(draft: &Draft, queue: &Queue, site: Site, seen: &mut Vec<Name>) -> Result<Option<Job>, Fault> {
    seen.push(queue.name.clone());
    let mut reasons = Vec::new();
    let mut may_go_later = false;
    for name in queue.settings.get(QueueKey::ROUTE_DESTINATIONS) {
        let tried = match site.cluster.queue(name) {
            Ok(next) if seen.contains(&next.name) => continue,
            Ok(next) => try_queue(draft, next, site, seen),
            Err(fault) => Err(Refusal::Never(fault)),
        };
        match tried {
            Ok(routed) => return Ok(may_leave(&routed, queue).then_some(routed)),
            Err(Refusal::NotNow(_)) => may_go_later = true,
            Err(Refusal::Never(fault)) => reasons.push(fault.hint),
        }
    }
    if may_go_later {
        return Ok(None);
    }
    let hint = format!("no destination of queue {} takes the job: {:.2000}", queue.name, reasons.join("; "));
    Err(Fault::new(Cause::NoRoute, hint))
}

fn may_leave(job: &Job, queue: &Queue) -> bool {
    let is_in_a_state_to = match job.stage() {
        Stage::Held => queue.settings.is_on(QueueKey::ROUTE_HELD_JOBS),
        Stage::Deferred => queue.settings.is_on(QueueKey::ROUTE_WAITING_JOBS),
        _ => true,
    };
    is_in_a_state_to && queue.settings.is_on(QueueKey::STARTED)
}

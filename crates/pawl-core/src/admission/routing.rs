//! Entering a queue and, from a routing queue, the first destination that takes the job.

use super::{Draft, Site, request, rules, seal};
use pawl_model::Name;
use pawl_model::attribute::{QueueKey, Resource, ServerKey};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Job, Stage};
use pawl_model::site::Queue;
use pawl_model::value::Resources;
use pawl_sched::Ceiling;
use std::collections::BTreeSet;

enum Refusal {
    /// The queue is full or closed. With the job as it would be there.
    NotNow(Fault, Box<Job>),
    Never(Fault),
}

impl Refusal {
    fn into_fault(self) -> Fault {
        let (Self::NotNow(fault, _) | Self::Never(fault)) = self;
        fault
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Never(fault)
    }
}

/// The job in this queue or, for a routing queue, as far on as it can go now.
pub(super) fn enter(draft: &Draft, queue: &Queue, site: Site) -> Result<Job, Fault> {
    try_queue(draft, queue, site, &mut Vec::new()).map_err(Refusal::into_fault)
}

/// The job as far on from its routing queue as it can go now.
pub(super) fn leave(draft: &Draft, site: Site) -> Result<Job, Fault> {
    let onward = route(draft, site.cluster.queue(&draft.job.queue)?, site, &mut Vec::new())?;
    Ok(onward.unwrap_or_else(|| draft.job.clone()))
}

/// What keeps a job in its routing queue.
pub(crate) fn obstacles(job: &Job, queue: &Queue, site: Site) -> Vec<String> {
    if let Some(why) = reason_to_stay(job, queue) {
        return vec![format!("queue {} {why}", queue.name)];
    }
    let draft = Draft { job: job.clone(), written: job.spec.as_written.clone() };
    let obstacle = |name: &Name| {
        let next = site.cluster.queue(name).ok()?;
        let why = try_queue(&draft, next, site, &mut vec![queue.name.clone()]).err()?.into_fault().hint;
        Some(format!("{name}: {why}"))
    };
    queue.settings.get(QueueKey::ROUTE_DESTINATIONS).iter().filter_map(obstacle).collect()
}

/// For each destination that only its limits on queued jobs keep a job out of, all of those limits.
pub(crate) fn ceilings(job: &Job, site: Site) -> Vec<Vec<Ceiling>> {
    let Some(queue) = site.cluster.queues.get(&job.queue).filter(|queue| reason_to_stay(job, queue).is_none()) else {
        return Vec::new();
    };
    let draft = Draft { job: job.clone(), written: job.spec.as_written.clone() };
    let ceilings = |name: &Name| {
        let next = site.cluster.queue(name).ok().filter(|next| next.name != queue.name)?;
        match try_queue(&draft, next, site, &mut vec![queue.name.clone()]) {
            Err(Refusal::NotNow(_, there)) if next.settings.is_on(QueueKey::ENABLED) => {
                Some(pawl_sched::admission_ceilings(&site.cluster.view(site.now), next, &there))
            }
            _ => None,
        }
    };
    queue.settings.get(QueueKey::ROUTE_DESTINATIONS).iter().filter_map(ceilings).collect()
}

/// Whether the nodes can have a say in where a job goes. They do only through `nodes` and through properties, which a
/// destination may fill in.
pub(crate) fn depends_on_nodes(job: &Job, site: Site) -> bool {
    let names_nodes =
        |list: &Resources| list.has(Resource::Nodes) || list.has(Resource::Feature) || list.has(Resource::Neednodes);
    let fills_in = |list: &Resources| names_nodes(list) || list.has(Resource::Select);
    let server = &site.cluster.server.settings;
    if names_nodes(&job.spec.resources)
        || job.spec.demand.chunks.iter().any(|chunk| !chunk.properties.is_empty())
        || fills_in(server.get(ServerKey::RESOURCES_DEFAULT))
        || fills_in(server.get(ServerKey::RESOURCES_MAX))
    {
        return true;
    }
    let mut open = vec![&job.queue];
    let mut seen = BTreeSet::new();
    while let Some(name) = open.pop() {
        let Some(queue) = site.cluster.queue(name).ok().filter(|_| seen.insert(name)) else { continue };
        let settings = &queue.settings;
        if fills_in(settings.get(QueueKey::RESOURCES_DEFAULT)) || fills_in(settings.get(QueueKey::RESOURCES_MAX)) {
            return true;
        }
        open.extend(settings.get(QueueKey::ROUTE_DESTINATIONS));
    }
    false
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
        return Err(Refusal::NotNow(fault, Box::new(job)));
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
            Ok(routed) => return Ok(reason_to_stay(&routed, queue).is_none().then_some(routed)),
            Err(Refusal::NotNow(..)) => may_go_later = true,
            Err(Refusal::Never(fault)) => reasons.push(fault.hint),
        }
    }
    if may_go_later {
        return Ok(None);
    }
    let hint = format!("no destination of queue {} takes the job: {:.2000}", queue.name, reasons.join("; "));
    Err(Fault::new(Cause::NoRoute, hint))
}

/// Why a routing queue keeps a job, whatever its destinations would do.
pub(super) fn reason_to_stay(job: &Job, queue: &Queue) -> Option<&'static str> {
    match job.stage() {
        _ if !queue.settings.is_on(QueueKey::STARTED) => Some("is not started"),
        Stage::Held if !queue.settings.is_on(QueueKey::ROUTE_HELD_JOBS) => Some("routes no held jobs"),
        Stage::Deferred if !queue.settings.is_on(QueueKey::ROUTE_WAITING_JOBS) => {
            Some("routes no jobs before their execution time")
        }
        _ => None,
    }
}

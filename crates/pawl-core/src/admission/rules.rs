//! The bounds, limits and access lists of a queue, a QoS and the server.

use super::request::SIZE_LIMITS;
use super::{Occasion, Site, request, seal};
use crate::reservations::{check_memory, uncharged};
use pawl_model::Name;
use pawl_model::access::{allows_group, allows_host, allows_name};
use pawl_model::attribute::{QosKey, QueueKey, Resource, ServerKey, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Job, State};
use pawl_model::message::Lack;
use pawl_model::site::Queue;
use pawl_model::value::{Breach, Entity, Resources, Value};
use pawl_sched::{UsageCounts, View};
use std::cmp::Ordering;

/// Every rule that the job breaks by being in this queue, whatever other jobs there are.
pub(crate) fn violations(job: &Job, queue: &Queue, site: Site) -> Vec<Fault> {
    let mut broken = queue_violations(job, queue, site);
    broken.extend(check_route_to(job, queue, site, &mut Vec::new()).err());
    broken
}

/// Those that a change within a queue must answer for. A job that an operator's override or older settings let in may go
/// on breaking a rule, for as long as it asks for no more. At its start, hooks may also add to its other resources.
pub(super) fn new_violations(old: &Job, new: &Job, occasion: Occasion, queue: &Queue, site: Site) -> Vec<Fault> {
    let is_start = matches!(occasion, Occasion::Start);
    let [old_amounts, new_amounts] = [old, new].map(amounts);
    let asks_no_more = asks_no_more(old, new, &old_amounts, &new_amounts);
    let mut broken = violations(new, queue, site);
    if !broken.is_empty() {
        let before = violations(old, queue, site);
        let is_tolerated = |fault: &Fault| {
            let is_known = before.iter().any(|known| known.cause == fault.cause && known.subject == fault.subject);
            let is_no_worse = is_no_higher(Resource::counted_for(&fault.subject), &old_amounts, &new_amounts);
            is_known && (asks_no_more || (is_start && is_no_worse))
        };
        broken.retain(|fault| !is_tolerated(fault));
    }
    let is_counted_anew = !asks_no_more || new.spec.payer != old.spec.payer;
    if is_counted_anew && (!is_start || check_count(old, queue, site).is_ok()) {
        broken.extend(check_count(new, queue, site).err());
    }
    broken
}

/// What bounds are compared with: the totals, and the highest that a chunk has of each amount that is not summed.
fn amounts(job: &Job) -> Resources {
    let totals = job.totals();
    let mut amounts = totals.clone();
    for term in job.spec.demand.chunks.iter().flat_map(|chunk| &chunk.terms) {
        if !totals.has(&term.name) && term.value.amount() > amounts.amount(&term.name) {
            amounts.set(term.name.clone(), term.value.clone());
        }
    }
    amounts
}

fn asks_no_more(old: &Job, new: &Job, before: &Resources, after: &Resources) -> bool {
    // The totals say what these come to.
    let is_shape = |name: &str| Resource::Select.is(name) || Resource::Nodes.is(name);
    before.iter().chain(after.iter()).all(|(name, _)| is_shape(name) || is_no_higher(name, before, after))
        && new.spec.demand.sharing() <= old.spec.demand.sharing()
        && new.spec.scheduling.array_cap.unwrap_or(u64::MAX) <= old.spec.scheduling.array_cap.unwrap_or(u64::MAX)
}

/// A limit that is left out is the highest, and any other amount the lowest. What has no order must stay the same.
fn is_no_higher(name: &str, before: &Resources, after: &Resources) -> bool {
    let is_size_limit = SIZE_LIMITS.iter().any(|limit| limit.is(name));
    let other_limits = [Resource::Walltime, Resource::MaxWalltime, Resource::Cput, Resource::Pcput];
    let is_limit = is_size_limit || other_limits.iter().any(|limit| limit.is(name));
    let amount = |totals: &Resources| match totals.get(name) {
        None if is_limit => Some(u64::MAX),
        None => Some(0),
        Some(size) if is_size_limit && size.amount() == Some(0) => Some(u64::MAX),
        Some(value) => value.amount(),
    };
    match (amount(before), amount(after)) {
        (Some(before), Some(after)) => after <= before,
        _ => before.get(name) == after.get(name),
    }
}

/// The same as [`violations`], but for how the job came to the queue.
pub(super) fn queue_violations(job: &Job, queue: &Queue, site: Site) -> Vec<Fault> {
    let totals = job.totals();
    let mut broken = Vec::from_iter(check_access(job, queue, site).err());
    check_kind(job, queue, &mut broken);
    check_array(job, queue, site, &mut broken);
    check_qos(job, &totals, queue, site, &mut broken);
    check_bounds(job, &totals, queue, site, &mut broken);
    broken.extend(check_reservation(job, queue, site).err());
    broken
}

/// An ordinary user's reservation counts against `max_user_resv_time` only with what it names, and with the memory of its jobs.
fn check_reservation(job: &Job, queue: &Queue, site: Site) -> Result<(), Fault> {
    let reservation = queue.reservation.and_then(|number| site.cluster.reservations.get(&number));
    let Some(reservation) = reservation.filter(|reservation| !reservation.is_sized_by_operator) else { return Ok(()) };
    let Some((resource, what)) = uncharged(&reservation.demand, &job.spec.demand) else {
        return check_memory(site.cluster, reservation, &job.spec.demand, site.now);
    };
    let hint = format!("the job asks for {what}, and reservation {} has none", queue.name);
    let cause = if matches!(resource, Resource::Place) { Cause::PlaceConflict } else { Cause::Unauthorized };
    Err(Fault::new(cause, hint).about(resource))
}

pub(super) fn check_direct_entry(queue: &Queue) -> Result<(), Fault> {
    if queue.settings.is_on(QueueKey::FROM_ROUTE_ONLY) {
        return Err(Fault::new(Cause::RouteOnly, format!("queue {} takes jobs only from a routing queue", queue.name)));
    }
    Ok(())
}

/// A job may be in a queue that is `from_route_only` only as one that some routing queue would have sent there.
fn check_route_to(job: &Job, queue: &Queue, site: Site, seen: &mut Vec<Name>) -> Result<(), Fault> {
    let Err(mut refusal) = check_direct_entry(queue) else { return Ok(()) };
    seen.push(queue.name.clone());
    let leads_here = |name: &Name| site.cluster.queue(name).is_ok_and(|next| next.name == queue.name);
    let waiting = Job { state: State::Waiting, ..job.clone() };
    for earlier in site.cluster.queues.values().filter(|earlier| earlier.is_route()) {
        if seen.contains(&earlier.name) || !earlier.settings.get(QueueKey::ROUTE_DESTINATIONS).iter().any(leads_here) {
            continue;
        }
        let passed = request::resolve(&waiting, &job.spec.as_written, earlier, site).and_then(|parts| {
            match queue_violations(&seal(&waiting, parts), earlier, site).into_iter().next() {
                Some(fault) => Err(fault),
                None => check_route_to(job, earlier, site, seen),
            }
        });
        match passed {
            Ok(()) => return Ok(()),
            Err(fault) => refusal = fault,
        }
    }
    Err(refusal)
}

fn check_access(job: &Job, queue: &Queue, site: Site) -> Result<(), Fault> {
    let settings = &queue.settings;
    let server = &site.cluster.server;
    let who = &*job.owner;
    let counts_all_groups = server.conventions().acl_counts_all_groups
        || settings.is_on(QueueKey::ACL_GROUP_SLOPPY)
        || server.settings.is_on(ServerKey::ACL_GROUP_SLOPPY);
    let groups = if counts_all_groups { &who.groups[..] } else { std::slice::from_ref(job.group()) };
    // Each is None while its list is not enabled.
    let by_host =
        settings.is_on(QueueKey::ACL_HOST_ENABLE).then(|| allows_host(settings.get(QueueKey::ACL_HOSTS), &who.host));
    let by_user = settings
        .is_on(QueueKey::ACL_USER_ENABLE)
        .then(|| site.cluster.allows_user(settings.get(QueueKey::ACL_USERS), who));
    let by_group =
        settings.is_on(QueueKey::ACL_GROUP_ENABLE).then(|| allows_group(settings.get(QueueKey::ACL_GROUPS), groups));
    let one_is_enough = settings.is_on(QueueKey::ACL_LOGIC_OR) || server.settings.is_on(ServerKey::ACL_LOGIC_OR);
    let is_let_in = one_is_enough && (by_user == Some(true) || by_group == Some(true));
    let (cause, list) = if by_host == Some(false) {
        (Cause::BadHost, QueueKey::ACL_HOSTS)
    } else if by_user == Some(false) && !is_let_in {
        (Cause::NotOnList, QueueKey::ACL_USERS)
    } else if by_group == Some(false) && !is_let_in {
        (Cause::NotOnList, QueueKey::ACL_GROUPS)
    } else {
        return Ok(());
    };
    let hint = format!("the {} of queue {} does not admit {who}", list.name, queue.name);
    Err(Fault::new(cause, hint).about(user_and_queue(job, queue)))
}

fn user_and_queue(job: &Job, queue: &Queue) -> String {
    format!("user {}, queue {}", job.owner, queue.name)
}

fn check_kind(job: &Job, queue: &Queue, broken: &mut Vec<Fault>) {
    let spec = &job.spec;
    for kind in queue.settings.get(QueueKey::DISALLOWED_TYPES) {
        let is_of_it = match &**kind {
            "interactive" => spec.is_interactive(),
            "batch" => !spec.is_interactive(),
            "rerunable" => spec.is_rerunnable(),
            "nonrerunable" => !spec.is_rerunnable(),
            "fault_tolerant" => spec.scheduling.is_fault_tolerant,
            "fault_intolerant" => !spec.scheduling.is_fault_tolerant,
            "job_array" => job.array.is_some(),
            _ => false,
        };
        if is_of_it {
            let hint = format!("queue {} has disallowed_types = {kind}", queue.name);
            broken.push(Fault::new(Cause::KindDisallowed, hint).about(kind));
        }
    }
}

fn check_array(job: &Job, queue: &Queue, site: Site, broken: &mut Vec<Fault>) {
    let Some(array) = &job.array else { return };
    let size = array.indices.len();
    let server = &site.cluster.server.settings;
    let of_queue = queue.settings.get(QueueKey::MAX_ARRAY_SIZE).or(server.get(ServerKey::MAX_ARRAY_SIZE));
    let of_server = server.get(ServerKey::MAX_JOB_ARRAY_SIZE);
    for (attribute, most) in
        [(ServerKey::MAX_ARRAY_SIZE.name, of_queue), (ServerKey::MAX_JOB_ARRAY_SIZE.name, of_server)]
    {
        if let Some(most) = most.filter(|most| size > *most) {
            broken.push(Fault::new(
                Cause::ArrayTooLarge,
                format!("the array has {size} elements, and {attribute} is {most}"),
            ));
        }
    }
    if let Some(most) = server.get(ServerKey::MAX_SLOT_LIMIT).filter(|most| job.spec.scheduling.array_cap > Some(*most))
    {
        broken.push(Fault::new(Cause::BadArray, format!("the server's max_slot_limit allows at most %{most}")));
    }
}

/// The job's value if it lies on the `wrong` side of a bound or, where it has no order, differs from it. That is the
/// total, or each chunk's own value of what is not summed.
fn outside<'a>(job: &'a Job, totals: &'a Resources, name: &str, bound: &Value, wrong: Ordering) -> Option<&'a Value> {
    // A bound on `nodes` is a request for nodes, of which the count matters.
    let of_nodes =
        bound.as_text().filter(|_| Resource::Nodes.is(name)).and_then(|nodes| nodes.split(':').next()?.parse().ok());
    let is_outside = |value: &&Value| match (value.amount(), bound.amount().or(of_nodes)) {
        (Some(amount), Some(bound)) => amount.cmp(&bound) == wrong,
        _ => *value != bound,
    };
    match totals.get(Resource::counted_for(name)) {
        Some(total) => Some(total).filter(is_outside),
        None => job.spec.demand.chunks.iter().filter_map(|chunk| chunk.get(name)).find(is_outside),
    }
}

/// With no access list, a QoS is open to all. With several, any one admits.
fn is_admitted_to_qos(job: &Job, qos: &Settings, queue: &Queue, site: Site) -> bool {
    let lists =
        [QosKey::ACL_USERS, QosKey::ACL_GROUPS, QosKey::ACL_ACCOUNTS, QosKey::ACL_QUEUES].map(|key| qos.get(key));
    let [users, groups, accounts, queues] = lists;
    // The queue in which the job will run has the last word.
    let is_on_its_way = queue.is_route() && !queues.is_empty();
    lists.iter().all(|list| list.is_empty())
        || site.cluster.allows_user(users, &job.owner)
        || allows_group(groups, &job.owner.groups)
        || job.spec.account().is_some_and(|account| allows_name(accounts, account))
        || allows_name(queues, &queue.name)
        || is_on_its_way
}

fn check_qos(job: &Job, totals: &Resources, queue: &Queue, site: Site, broken: &mut Vec<Fault>) {
    let Some((name, settings)) = job.spec.qos().and_then(|name| Some((name, site.cluster.server.qos(name)?))) else {
        return;
    };
    let who = &job.owner;
    if !is_admitted_to_qos(job, settings, queue, site) {
        broken.push(Fault::new(Cause::Unauthorized, format!("the access lists of QoS {name} do not admit {who}")));
    }
    if settings.is_on(QosKey::PREEMPTEE) && request::is_reserved_by_user(site.cluster, queue) {
        let hint = format!("jobs of QoS {name} must give way to others, and in a reservation they would not");
        broken.push(Fault::new(Cause::Unauthorized, hint).about(Resource::Qos));
    }
    for (resource, most) in settings.get(QosKey::RESOURCES_MAX).iter() {
        // A routing queue's destination may yet give it a walltime.
        let is_endless = Resource::Walltime.is(resource) && !totals.has(Resource::Walltime) && !queue.is_route();
        if is_endless || outside(job, totals, resource, most, Ordering::Greater).is_some() {
            let hint = format!("QoS {name} needs a {resource} of at most {most}");
            broken.push(Fault::new(Cause::AboveMaximum, hint).about(resource));
        }
    }
}

/// A job that says nothing of a resource is not below any minimum of it, but every job has chunks and CPUs.
fn check_bounds(job: &Job, totals: &Resources, queue: &Queue, site: Site, broken: &mut Vec<Fault>) {
    let maxima = request::maxima(site.cluster, queue);
    let minima = queue.settings.get(QueueKey::RESOURCES_MIN);
    for (attribute, bounds, wrong, cause) in [
        (QueueKey::RESOURCES_MAX.name, &maxima, Ordering::Greater, Cause::AboveMaximum),
        (QueueKey::RESOURCES_MIN.name, minima, Ordering::Less, Cause::BelowMinimum),
    ] {
        for (name, bound) in bounds.iter() {
            let Some(total) = outside(job, totals, name, bound, wrong).map(ToString::to_string) else { continue };
            let counted = Resource::counted_for(name);
            let is_of_server =
                wrong == Ordering::Greater && queue.settings.get(QueueKey::RESOURCES_MAX).get(name) != Some(bound);
            let place = if is_of_server { "on the server".into() } else { format!("in queue {}", queue.name) };
            let hint = format!("the job has {counted}={total:.80}, and {attribute}.{name} is {bound} {place}");
            let cause = if is_of_server { Cause::AboveServerMaximum } else { cause.clone() };
            broken.push(Fault::new(cause, hint).about(name));
        }
    }
    for word in queue.settings.get(QueueKey::FEATURES_REQUIRED) {
        if !job.spec.demand.chunks.iter().all(|chunk| chunk.properties.contains(word)) {
            let hint = format!("queue {} takes only jobs that ask for {word}", queue.name);
            broken.push(Fault::new(Cause::BelowMinimum, hint).about(Resource::Feature));
        }
    }
}

pub(super) fn check_enabled(job: &Job, queue: &Queue) -> Result<(), Fault> {
    if !queue.settings.is_on(QueueKey::ENABLED) {
        let hint = format!("queue {} is not enabled; an operator can open it with qenable", queue.name);
        return Err(Fault::new(Cause::QueueDisabled, hint).about(user_and_queue(job, queue)));
    }
    Ok(())
}

/// The limits on what may be queued.
pub(super) fn check_count(job: &Job, queue: &Queue, site: Site) -> Result<(), Fault> {
    match pawl_sched::admission_breach(&site.cluster.view(site.now), queue, job) {
        Some(breach) => Err(count_fault(format!("no more jobs can be queued now: {breach}"), breach, job, queue)),
        None => Ok(()),
    }
}

/// The same, as if there were no other job.
pub(super) fn check_count_alone(job: &Job, queue: &Queue, site: Site) -> Result<(), Fault> {
    let view = site.cluster.view(site.now);
    let alone = View { usage_counts: &UsageCounts::new(view.usage_counts.is_detailed()), ..view };
    match pawl_sched::admission_breach(&alone, queue, job) {
        Some(breach) => Err(count_fault(format!("the job alone is past a limit: {breach}"), breach, job, queue)),
        None => Ok(()),
    }
}

fn count_fault(hint: String, breach: Breach, job: &Job, queue: &Queue) -> Fault {
    if breach.attribute == QueueKey::MAX_QUEUABLE.name {
        return Fault::new(Cause::QueueFull, hint).about(user_and_queue(job, queue));
    }
    if breach.attribute == QueueKey::MAX_USER_QUEUABLE.name && breach.queue.is_some() {
        return Fault::new(Cause::QueueFullForUser, hint).about(user_and_queue(job, queue));
    }
    let entity: Entity = breach.limit.entity;
    Fault::new(Cause::LimitReached(Box::new(breach)), hint).about(job.spec.payer.member(entity))
}

/// TORQUE refuses a `nodes=` that names more cores, GPUs or nodes than exist.
pub(super) fn check_nodes_exist(job: &Job, queue: &Queue, site: Site) -> Result<(), Fault> {
    if !job.conventions.refuse_unplaceable || !job.spec.resources.has(Resource::Nodes) {
        return Ok(());
    }
    let is_processor = |name: &str| Resource::Ncpus.is(name) || Resource::Ngpus.is(name);
    match site.cluster.view_for(&queue.name, site.now).never_fits(job, queue) {
        Some(Lack::Amount(shortage)) if !is_processor(&shortage.resource) => Ok(()),
        Some(lack) => {
            let hint = format!("no nodes could ever run this job: {lack}{}", advice_on_bare_nodes(job, site));
            Err(Fault::new(Cause::Unplaceable, hint))
        }
        None => Ok(()),
    }
}

/// Maui took `nodes=24` for 24 cores, and many sites' guides count on that.
fn advice_on_bare_nodes(job: &Job, site: Site) -> String {
    let are_cores = site.cluster.server.settings.get(ServerKey::BARE_NODES) == Some("cores");
    match job.spec.resources.text(Resource::Nodes).and_then(|text| text.parse::<u32>().ok()) {
        Some(count) if count > 1 && !are_cores => format!(
            "; for {count} cores ask for procs={count}, or have a manager run: qmgr -c 'set server bare_nodes = cores'"
        ),
        _ => String::new(),
    }
}

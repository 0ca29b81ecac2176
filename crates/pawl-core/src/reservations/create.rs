//! `pbs_rsub`

use super::placement::{self, LATENESS};
use super::{edited, emit, partition, put, queue_for, quota};
use crate::admission::{Actor, Occasion, Proposal, admit};
use crate::jobs::{Jobs, deadlines};
use crate::state::Cluster;
use pawl_model::access::{Identity, Rank, allows_group, allows_host, allows_user};
use pawl_model::attribute::{NodeKey, ReservationKey, ServerKey, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Job, Stage};
use pawl_model::message::{Caller, Lack, Reply, ReservationEvent, ReservationRequest};
use pawl_model::reservation::{Occurrence, Reservation};
use pawl_model::value::Value;
use pawl_model::{Name, Time, bounds};
use pawl_sched::Effort;
use std::collections::BTreeSet;

/// The default `delete_idle_time` of a reservation for a waiting job, which may start at any hour.
const IDLE_SECONDS: u64 = 600;

pub(crate) fn create(jobs: &mut Jobs, caller: &Caller, request: &ReservationRequest) -> Result<Reply, Fault> {
    let cluster = jobs.cluster();
    let now = jobs.now();
    cluster.require_open()?;
    permit(cluster, caller, request)?;
    quota::check_count(cluster, caller)?;
    let rule = request.recurrence.as_ref().map_or(0, |recurrence| recurrence.rule.len() + recurrence.zone.len());
    bounds::check("the size of the recurrence rule in bytes", rule, bounds::RECURRENCE_BYTES)?;
    let job = request.for_job.as_ref().map(|name| jobs.owned(caller, name)).transpose()?;
    let mut reservation = unplaced(cluster, caller, request, job.as_deref(), now)?;
    placement::check_size(cluster, &reservation, request.times.len().max(1))?;
    let mut admitted = None;
    let effort = placement::effort_for(cluster, &reservation);
    let placed = if let Some(job) = &job {
        let length = length_for(cluster, job)?;
        permit_for_job(cluster, caller, job, &reservation)?;
        let queue = queue_for(cluster, &reservation, now);
        let proposal = Proposal::without_edits(Occasion::Reserve(&queue));
        admitted = Some(admit(job, &proposal, &Actor::of(cluster, caller), jobs.site())?);
        partition::place_in_any(cluster, &mut reservation, |tried| {
            earliest_occurrence(cluster, tried, job, length, now, &effort).map(|occurrence| vec![occurrence])
        })
    } else {
        placement::check_times(&request.times, now - LATENESS, now)?;
        partition::place_in_any(cluster, &mut reservation, |tried| {
            placement::place(cluster, tried, &request.times, now, &effort)
        })
    };

    let denied = placed.as_ref().err().map(Lack::to_string);
    if let Ok(occurrences) = placed {
        reservation.occurrences = occurrences;
        if job.as_ref().is_some_and(|job| job.walltime().is_none()) {
            quota::shorten_to_fit(cluster, &mut reservation, now);
        }
        quota::check_time(cluster, caller, &reservation, now)?;
    } else {
        effort.check()?;
    }

    jobs.tx.raise_next_number(reservation.number + 1);
    if denied.is_some() {
        return Ok(Reply::Reserved { name: reservation.name, denied });
    }
    let reservation = put(&mut jobs.tx, reservation);
    emit(&mut jobs.tx, &reservation, ReservationEvent::Requested);
    emit(&mut jobs.tx, &reservation, ReservationEvent::Confirmed);
    if let Some(mut admitted) = admitted {
        if let Some(run) = admitted.job.running_mut() {
            run.reservation = Some(reservation.number);
        }
        let job = jobs.put_admitted(admitted);
        deadlines::tell_end_of_reservation(&mut jobs.tx, &job);
    }
    Ok(Reply::Reserved { name: reservation.name.clone(), denied: None })
}

fn permit(cluster: &Cluster, caller: &Caller, request: &ReservationRequest) -> Result<(), Fault> {
    if !request.hosts.is_empty() {
        // As in OpenPBS, a wrong name is reported to anyone.
        for name in &request.hosts {
            cluster.host(name).map_err(|fault| fault.about(name.as_str()))?;
        }
        return cluster.require(caller, Rank::Manager, "make a maintenance reservation");
    }
    require_access(cluster, caller)
}

/// The server's rules on who may reserve.
pub(super) fn require_access(cluster: &Cluster, caller: &Caller) -> Result<(), Fault> {
    let settings = &cluster.server.settings;
    let who = &caller.identity;
    if settings.get(ServerKey::RESV_ENABLE) == Some(false) {
        return Err(Fault::new(Cause::ReservationsOff, "the server has resv_enable off").about(&*cluster.server.name));
    }
    let attribute = if settings.is_on(ServerKey::ACL_RESV_HOST_ENABLE)
        && !allows_host(settings.get(ServerKey::ACL_RESV_HOSTS), &who.host)
    {
        ServerKey::ACL_RESV_HOSTS.name
    } else if settings.is_on(ServerKey::ACL_RESV_USER_ENABLE)
        && !cluster.allows_user(settings.get(ServerKey::ACL_RESV_USERS), who)
    {
        ServerKey::ACL_RESV_USERS.name
    } else if settings.is_on(ServerKey::ACL_RESV_GROUP_ENABLE)
        && !allows_group(settings.get(ServerKey::ACL_RESV_GROUPS), &who.groups)
    {
        ServerKey::ACL_RESV_GROUPS.name
    } else {
        return Ok(());
    };
    let hint = format!("the server's {attribute} does not let {who} make reservations");
    Err(Fault::new(Cause::MayNotReserve, hint).about(attribute))
}

fn permit_for_job(cluster: &Cluster, caller: &Caller, job: &Job, reservation: &Reservation) -> Result<(), Fault> {
    caller.require_as_seen_by_hooks(job)?;
    cluster.permit_move_past_hooks(caller, "take a job into a reservation")?;
    if reservation.settings.has(ReservationKey::RESOURCE_LIST) {
        return Err(Fault::new(Cause::Invalid, "a job's reservation takes its resources from the job"));
    }
    if pawl_sched::limits_running_jobs(cluster.queue(&job.queue)?) {
        let action = format!("reserve for a job of queue {}, whose limits would then not count it", job.queue);
        cluster.require(caller, Rank::Operator, &action)?;
    }
    // A running job keeps its nodes, so no search for nodes rules these out.
    let chunks = job.running().into_iter().flat_map(|run| run.allocation.chunks());
    for node in chunks.filter_map(|chunk| cluster.node(&chunk.node)) {
        if node.settings.get(NodeKey::RESV_ENABLE) == Some(false) || node.settings.has(NodeKey::QUEUE) {
            let action = format!("reserve node {}, which is tied to a queue or has resv_enable off", node.name);
            cluster.require(caller, Rank::Operator, &action)?;
        }
    }
    Ok(())
}

/// The reservation without its occurrences.
fn unplaced(
    cluster: &Cluster,
    caller: &Caller,
    request: &ReservationRequest,
    job: Option<&Job>,
    now: Time,
) -> Result<Reservation, Fault> {
    let mut settings = edited(cluster, caller, &Settings::default(), &request.edits)?;
    let (resources, demand) = match job {
        Some(job) => (job.resource_list(), job.spec.demand.avoiding(Vec::new())),
        None => placement::demand(cluster, &settings, &request.hosts)?,
    };
    let maintenance = !request.hosts.is_empty();
    let letter = if maintenance {
        'M'
    } else if request.recurrence.is_some() {
        'S'
    } else {
        'R'
    };
    let number = cluster.next_number;
    let name: Name = format!("{letter}{number}").into();
    if cluster.queues.contains_key(&name) {
        return Err(Fault::new(
            Cause::QueueExists,
            format!("the reservation needs the name {name}, which a queue has"),
        ));
    }
    let owner = job.map_or(&caller.identity, |job| &job.owner).clone();
    admit_owner(&mut settings, &owner);
    if let Some(job) = job.filter(|job| job.running().is_some()) {
        let id = format!("{}.{}", job.id, cluster.server.name);
        settings.set_by_name(ReservationKey::RESERVE_JOB.name, Value::text(id));
    } else if job.is_some() && !settings.has(ReservationKey::DELETE_IDLE_TIME) {
        settings.set_by_name(ReservationKey::DELETE_IDLE_TIME.name, Value::Duration(IDLE_SECONDS));
    }
    Ok(Reservation {
        number,
        name,
        owner,
        settings,
        resources,
        demand,
        later_size: None,
        occurrences: Vec::new(),
        past: 0,
        recurrence: request.recurrence.clone(),
        maintenance,
        is_sized_by_operator: cluster.rank(caller) > Rank::User,
        begun: false,
        left_hosts: Vec::new(),
        idle_since: None,
        may_have_other_times: false,
        created: now,
        modified: now,
    })
}

/// The owner may use a reservation that is for other users too, unless the list says otherwise.
fn admit_owner(settings: &mut Settings, owner: &Identity) {
    let key = ReservationKey::AUTHORIZED_USERS;
    // A list of users would shut out the members of the groups. Maui's reservations are only for those whom they name.
    let is_for_groups = settings.has(ReservationKey::AUTHORIZED_GROUPS) && !settings.has(key);
    let is_closed = settings.has(key) && settings.is_on(ReservationKey::ADMITS_ANY_QUEUE);
    let names_owner = |entry: &Name| allows_user(&[entry.trim_start_matches('-').into()], owner) && &**entry != "-";
    if is_for_groups || is_closed || settings.get(key).iter().any(names_owner) {
        return;
    }
    let mut users: Vec<Name> = vec![owner.to_string().into()];
    users.extend_from_slice(settings.get(key));
    settings.set(key, users);
}

/// The seconds to reserve for a job, if it can be given a reservation.
fn length_for(cluster: &Cluster, job: &Job) -> Result<Time, Fault> {
    let queue = cluster.queue(&job.queue)?;
    if queue.reservation.is_some() {
        return Err(Fault::new(Cause::AlreadyInReservation, format!("the job is in reservation {}", queue.name)));
    }
    if job.array.is_some() || job.id.index.is_some() {
        return Err(Fault::new(Cause::ReservationFromArray, "an array and its elements cannot be given a reservation"));
    }
    if job.end().is_some() || queue.is_route() {
        return Err(Fault::new(Cause::BadState, "only a live job in an execution queue can be given a reservation"));
    }
    if job.running().is_some() && job.stage() != Stage::Running {
        return Err(Fault::new(Cause::BadState, "a job that is suspended or ending has no nodes to reserve"));
    }
    let open_ended = job.running().map(|_| Reservation::OPEN_ENDED_SECONDS);
    let walltime = job.walltime().or(open_ended).filter(|seconds| *seconds > 0);
    Ok(walltime.ok_or_else(|| Fault::new(Cause::BadTime, "the job needs a walltime"))?.min(placement::LAST_DATE as u64)
        as Time)
}

/// Where a running job is, or the first time at which a waiting one fits. If that takes long to find, an early time.
fn earliest_occurrence(
    cluster: &Cluster,
    reservation: &Reservation,
    job: &Job,
    length: Time,
    now: Time,
    effort: &Effort,
) -> Result<Occurrence, Lack> {
    if let Some(run) = job.running() {
        let start = (run.started + run.paused).min(now);
        let end = (run.started + run.paused + length).max(now + 1);
        return Ok(Occurrence { start, end, chunks: run.allocation.chunks().to_vec() });
    }
    let job_ends = cluster.hosts.iter().flat_map(|host| &host.tenants).filter_map(|tenant| tenant.until);
    let mut job_ends: BTreeSet<Time> = job_ends.map(|end| end.max(now + 1)).chain([now]).collect();
    let mut reservation_ends = cluster.indexes.reservations.times.ends_from(now + 1).peekable();
    let mut starts = std::iter::from_fn(|| {
        let first = job_ends.first().copied();
        reservation_ends.next_if(|end| first.is_none_or(|first| *end < first)).or_else(|| job_ends.pop_first())
    });
    let at = |start| placement::place(cluster, reservation, &[(start, start + length)], now, effort).ok()?.pop();
    while effort.is_ample() {
        if let Some(found) = at(starts.next().ok_or(Lack::Reserved)?) {
            return Ok(found);
        }
    }
    // The nodes are never emptier than after the last end. Halving from there misses only gaps between reservations.
    let later = Vec::from_iter(starts);
    let (last, mut untried) = later.split_last().ok_or(Lack::Reserved)?;
    let mut best = at(*last).ok_or(Lack::Reserved)?;
    while !untried.is_empty() && !effort.is_spent() {
        let middle = untried.len() / 2;
        if let Some(found) = at(untried[middle]) {
            best = found;
            untried = &untried[..middle];
        } else {
            untried = &untried[middle + 1..];
        }
    }
    Ok(best)
}

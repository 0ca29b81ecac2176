//! The attributes of the server, the schedulers, queues, resources and reservations.

use super::{AttributeSink, Status, job};
use crate::Audience;
use pawl_model::Dialect;
use pawl_model::attribute::{
    Object, QueueKey, ReservationKey, Resource, SchedulerKey, ServerKey, Settings, SiteResource,
};
use pawl_model::message::{Load, QueueView, ReservationView, ServerView, StateCounts};
use pawl_model::reservation::Reservation;
use pawl_model::site::{DEFAULT_PREEMPT_ORDER, DEFAULT_PREEMPT_PRIO, DEFAULT_SCHEDULER};
use pawl_model::value::{Resources, Size, Value};

pub fn state_counts(load: &Load, dialect: Dialect) -> StateCounts {
    dialect.pick(StateCounts { complete: 0, ..load.by_job }, load.by_element)
}

pub fn total(counts: StateCounts) -> u64 {
    counts.queued + counts.held + counts.deferred + counts.running + counts.exiting + counts.begun + counts.complete
}

/// TORQUE gives sizes in bytes, and has neither ranks nor reservations.
fn assigned(load: &Load, dialect: Dialect) -> Resources {
    if dialect == Dialect::OpenPbs {
        let mut assigned = load.assigned.clone();
        for (name, value) in load.reserved_unused.iter() {
            assigned.accumulate(name, value, 1);
        }
        return assigned;
    }
    let mut assigned = Resources::default();
    for (name, value) in load.assigned.iter() {
        match value {
            _ if Resource::Ncpus.is(name) || Resource::Mpiprocs.is(name) => {}
            Value::Size(size) => assigned.set(name.clone(), Value::Size(Size::in_bytes(size.bytes))),
            _ => assigned.set(name.clone(), value.clone()),
        }
    }
    if load.listed_cpus > 0 {
        assigned.set(Resource::Ncpus, Value::count(load.listed_cpus));
    }
    assigned
}

fn with_load(settings: &Settings, load: &Load, dialect: Dialect) -> Settings {
    let by_state = state_counts(load, dialect);
    let StateCounts { queued, held, deferred, running, exiting, begun, complete } = by_state;
    let last = dialect.pick(format!("Begun:{begun}"), format!("Complete:{complete}"));
    let counts =
        format!("Transit:0 Queued:{queued} Held:{held} Waiting:{deferred} Running:{running} Exiting:{exiting} {last} ");
    let mut settings = sorted(settings);
    settings.set_by_name("total_jobs", Value::count(total(by_state)));
    settings.set_by_name("state_count", Value::text(counts));
    settings.set_by_name("resources_assigned", Value::Resources(assigned(load, dialect).sorted()));
    settings
}

/// With each list of resources in order of name.
pub fn sorted(settings: &Settings) -> Settings {
    let mut sorted = settings.clone();
    for (name, value) in settings.iter() {
        if let Value::Resources(resources) = value {
            sorted.set_by_name(name, Value::Resources(resources.clone().sorted()));
        }
    }
    sorted
}

pub fn server_state(view: &ServerView) -> &'static str {
    match (view.shutting_down, view.server.settings.is_on(ServerKey::SCHEDULING)) {
        (true, _) => "Terminating",
        (false, true) => "Active",
        (false, false) => "Idle",
    }
}

pub fn server(view: &ServerView, dialect: Dialect) -> Status {
    let mut load = view.load.clone();
    if dialect == Dialect::OpenPbs {
        // Scripts read these two from an idle server too.
        for resource in [Resource::Ncpus, Resource::Nodect] {
            load.assigned.set_default(&resource.into(), &Value::count(0));
        }
    }
    let mut settings = with_load(&view.server.settings, &load, dialect);
    settings.set_by_name(ServerKey::SERVER_STATE.name, Value::text(server_state(view)));
    settings.set_by_name("pbs_version", Value::text(crate::version(dialect)));
    match dialect {
        Dialect::OpenPbs => settings.set_by_name(ServerKey::SERVER_HOST.name, Value::Text(view.server.name.clone())),
        Dialect::Torque => settings.set_by_name(ServerKey::NEXT_JOB_NUMBER.name, Value::count(view.next_number)),
    }
    Status::of(Object::Server, &view.server.name, &settings)
}

/// The default one first, and each with the defaults that OpenPBS lists for preemption.
pub fn schedulers(view: &ServerView) -> Vec<Status> {
    let mut all = Vec::new();
    for (name, mut settings) in settings_of_schedulers(view) {
        for (key, default) in
            [(SchedulerKey::PREEMPT_PRIO, DEFAULT_PREEMPT_PRIO), (SchedulerKey::PREEMPT_ORDER, DEFAULT_PREEMPT_ORDER)]
        {
            if !settings.has(key) {
                settings.set_by_name(key.name, Value::text(default));
            }
        }
        all.push(Status::of(Object::Scheduler, name, &settings));
    }
    all
}

/// Without them, so that what is unset stays so in a copy of the site.
pub fn schedulers_as_set(view: &ServerView) -> Vec<Status> {
    settings_of_schedulers(view).iter().map(|(name, settings)| Status::of(Object::Scheduler, name, settings)).collect()
}

fn settings_of_schedulers(view: &ServerView) -> Vec<(&str, Settings)> {
    let server = &view.server;
    let mut default = server.scheduler.clone();
    default.set(SchedulerKey::SCHEDULING, server.settings.is_on(ServerKey::SCHEDULING));
    let mut all = vec![(DEFAULT_SCHEDULER, default)];
    all.extend(server.schedulers.iter().map(|(name, settings)| (&**name, settings.clone())));
    for (_, settings) in &mut all {
        let is_on = settings.is_on(SchedulerKey::SCHEDULING);
        settings.set(SchedulerKey::SCHEDULING, is_on);
        settings.set(SchedulerKey::SCHED_HOST, server.name.clone());
        settings.set(SchedulerKey::STATE, "idle".into());
    }
    all
}

pub fn queue(view: &QueueView, dialect: Dialect) -> Status {
    let mut settings = with_load(&view.queue.settings, &view.load, dialect);
    if dialect == Dialect::Torque {
        settings.set_by_name("mtime", Value::Integer(view.queue.modified));
    }
    if view.has_nodes {
        settings.set_by_name(QueueKey::HASNODES.name, Value::Flag(true));
    }
    Status::of(Object::Queue, &view.queue.name, &settings)
}

pub fn resource(resource: &SiteResource) -> Status {
    let mut status = Status::new(&*resource.name);
    status.text("type", Some(resource.type_name.clone()));
    status.text("flag", Some(resource.flags.as_str()).filter(|flags| !flags.is_empty()));
    status
}

pub struct ReservationState {
    pub name: &'static str,
    pub abbreviation: &'static str,
    pub substate: u64,
}

pub fn reservation_state(view: &ReservationView) -> ReservationState {
    let is_running = view.reservation.begun;
    let degraded = if view.is_in_conflict { 12 } else { 10 };
    let (name, abbreviation, substate) = match (is_running, view.degraded) {
        (true, false) => ("RESV_RUNNING", "RN", 5),
        (true, true) => ("RESV_RUNNING", "RN", degraded),
        (false, true) => ("RESV_DEGRADED", "DG", degraded),
        (false, false) => ("RESV_CONFIRMED", "CO", 2),
    };
    ReservationState { name, abbreviation, substate }
}

pub fn reserved(held: &Reservation) -> Resources {
    let mut listed = held.demand.totals().sorted();
    listed.set("select", held.resources.get("select").cloned().unwrap_or_else(|| Value::text(held.demand.select())));
    listed.set("place", held.resources.get("place").cloned().unwrap_or_else(|| Value::text(held.demand.place())));
    listed.set("walltime", Value::Duration((held.next().end - held.next().start) as u64));
    listed
}

pub fn reservation(view: &ReservationView, audience: &Audience) -> Status {
    let held = &view.reservation;
    let next = view.reservation.next();
    let ReservationState { name: state, substate, .. } = reservation_state(view);
    let mut settings = held.settings.clone();
    let zone = held.recurrence.as_ref().map(|recurrence| format!(",PBS_TZID={}", recurrence.zone)).unwrap_or_default();
    for (name, text) in [
        ("Reserve_Name", held.settings.get(ReservationKey::RESERVE_NAME).unwrap_or("NULL").to_owned()),
        ("Reserve_Owner", held.owner.to_string()),
        ("reserve_state", state.into()),
        ("queue", held.name.to_string()),
        ("schedselect", held.demand.select()),
        ("resv_nodes", job::vnodes(&next.chunks)),
        ("server", audience.server.to_string()),
        ("Variable_List", format!("PBS_O_LOGNAME={},PBS_O_HOST={}{zone}", held.owner.user, held.owner.host)),
        ("euser", held.owner.user.to_string()),
        ("egroup", held.owner.groups.first().map(ToString::to_string).unwrap_or_default()),
    ] {
        settings.set_by_name(name, Value::text(text));
    }
    for (name, number) in [
        ("reserve_substate", substate as i64),
        ("reserve_start", next.start),
        ("reserve_end", next.end),
        ("reserve_duration", next.end - next.start),
        ("ctime", held.created),
        ("mtime", held.modified),
        ("reserve_count", i64::from(held.past) + held.occurrences.len() as i64),
    ] {
        settings.set_by_name(name, Value::Integer(number));
    }
    if let Some(recurrence) = &held.recurrence {
        settings.set_by_name(ReservationKey::RESERVE_RRULE.name, Value::text(recurrence.rule.as_str()));
        settings.set_by_name(ReservationKey::RESERVE_INDEX.name, Value::Integer(i64::from(held.past) + 1));
    }
    settings.set_by_name("Resource_List", Value::Resources(reserved(held)));
    Status::of(Object::Reservation, &held.full_id(&audience.server), &settings)
}

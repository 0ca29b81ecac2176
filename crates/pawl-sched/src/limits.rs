//! The caps that a queue or the server puts on jobs, in both dialects' attributes.

mod queued;

pub use queued::{Ceiling, QueuedCount, QueuedJobs, admission_breach, admission_ceilings};

use crate::index::{UsageCounts, member};
use crate::view::View;
use pawl_model::Name;
use pawl_model::attribute::key::Untyped;
use pawl_model::attribute::{AttributeKey, QueueKey, Resource, Settings};
use pawl_model::job::Job;
use pawl_model::message::{Shortage, Wait};
use pawl_model::request::Demand;
use pawl_model::site::Queue;
use pawl_model::value::{Breach, Entity, Limit, Resources, Value, scope_of_qos};

/// Each attribute with the entity that a plain number in it binds. The server and a QoS use a queue's names for them.
const ON_RUNNING: &[(AttributeKey<Untyped>, Entity)] = &[
    (QueueKey::MAX_RUNNING.untyped(), Entity::Everyone),
    (QueueKey::MAX_USER_RUN.untyped(), Entity::User),
    (QueueKey::MAX_GROUP_RUN.untyped(), Entity::Group),
    (QueueKey::MAX_RUN.untyped(), Entity::Everyone),
    (QueueKey::MAX_USER_RES.untyped(), Entity::User),
    (QueueKey::MAX_GROUP_RES.untyped(), Entity::Group),
    (QueueKey::MAX_RUN_RES.untyped(), Entity::Everyone),
];
const SOFT: &[(AttributeKey<Untyped>, Entity)] = &[
    (QueueKey::MAX_RUN_SOFT.untyped(), Entity::Everyone),
    (QueueKey::MAX_RUN_RES_SOFT.untyped(), Entity::Everyone),
    (QueueKey::MAX_USER_RUN_SOFT.untyped(), Entity::User),
    (QueueKey::MAX_GROUP_RUN_SOFT.untyped(), Entity::Group),
    (QueueKey::MAX_USER_RES_SOFT.untyped(), Entity::User),
    (QueueKey::MAX_GROUP_RES_SOFT.untyped(), Entity::Group),
];
const ON_PRESENT: &[(AttributeKey<Untyped>, Entity)] = &[
    (QueueKey::MAX_QUEUABLE.untyped(), Entity::Everyone),
    (QueueKey::MAX_USER_QUEUABLE.untyped(), Entity::User),
    (QueueKey::MAX_QUEUED.untyped(), Entity::Everyone),
    (QueueKey::MAX_QUEUED_RES.untyped(), Entity::Everyone),
];
const ON_WAITING: &[(AttributeKey<Untyped>, Entity)] = &[
    (QueueKey::QUEUED_JOBS_THRESHOLD.untyped(), Entity::Everyone),
    (QueueKey::QUEUED_JOBS_THRESHOLD_RES.untyped(), Entity::Everyone),
];

/// The limits in one attribute's value that bind this job.
fn binding(value: &Value, entity: Entity, job: &Job) -> Vec<Limit> {
    match value {
        Value::Limits(limits) => Entity::ALL
            .into_iter()
            .filter_map(|entity| Limit::binding(limits, entity, &member(job, entity)))
            .cloned()
            .collect(),
        most if most.amount().is_some() => vec![Limit { entity, name: None, most: most.clone() }],
        _ => Vec::new(),
    }
}

/// What a plain 0 means in one of the older attributes that count jobs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Zero {
    Limit,
    NoLimit,
}

/// The first limit that `copies` of the job would pass, on top of what is `counted` already.
fn breach(
    attributes: &[(AttributeKey<Untyped>, Entity)],
    scope: Scope,
    job: &Job,
    copies: u64,
    zero: Zero,
    counted: impl Fn(Entity, Option<&Name>) -> u64,
) -> Option<Breach> {
    find_limit(attributes, scope, job, zero, |limit, resource, each| {
        Some(counted(limit.entity, resource).saturating_add(each.saturating_mul(copies))) > limit.most.amount()
    })
}

/// The first limit that binds the job and is passed. The test is told how much of the resource one copy of the job has.
fn find_limit(
    attributes: &[(AttributeKey<Untyped>, Entity)],
    Scope { name: queue, settings }: Scope,
    job: &Job,
    zero: Zero,
    mut is_passed: impl FnMut(&Limit, Option<&Name>, u64) -> bool,
) -> Option<Breach> {
    for (attribute, entity) in attributes {
        let values: Vec<(Option<&Name>, &Value)> = match settings.value(*attribute) {
            None => continue,
            Some(Value::Resources(each)) => each.iter().map(|(name, value)| (Some(name), value)).collect(),
            Some(value) => vec![(None, value)],
        };
        for (resource, value) in values {
            if zero == Zero::NoLimit && resource.is_none() && value.amount() == Some(0) {
                continue;
            }
            let each = resource.map_or(1, |name| job.totals().amount(Resource::counted_for(name)).unwrap_or(0));
            let passes = |limit: &Limit| each > 0 && is_passed(limit, resource, each);
            if let Some(limit) = binding(value, *entity, job).into_iter().find(passes) {
                let attribute = attribute.name.into();
                return Some(Breach { attribute, queue: queue.cloned(), resource: resource.cloned(), limit });
            }
        }
    }
    None
}

/// Where limits are set: a queue, a QoS or the server.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    /// None for the server.
    pub name: Option<&'a Name>,
    pub settings: &'a Settings,
}

pub(crate) fn scopes<'a>(view: &View<'a>, queue: &'a Queue) -> [Scope<'a>; 2] {
    [
        Scope { name: Some(&queue.name), settings: &queue.settings },
        Scope { name: None, settings: &view.server.settings },
    ]
}

/// Whether what a node, queue or server has meets what is wanted.
pub fn satisfies(has: Option<&Value>, wanted: &Value) -> bool {
    match (has, wanted) {
        (None, Value::Flag(wanted)) => !wanted,
        (None, wanted) => wanted.amount() == Some(0),
        (Some(Value::List(has)), Value::List(wanted)) => wanted.iter().any(|item| has.contains(item)),
        (Some(has), wanted) => has.amount().zip(wanted.amount()).map_or(has == wanted, |(has, wanted)| has >= wanted),
    }
}

/// The limit on running jobs that has been passed, for a job that is counted as running.
pub fn passed_running_limit(view: &View, job: &Job) -> Option<Breach> {
    active_breach(view, ON_RUNNING, job, 0)
}

fn active_breach(
    view: &View,
    attributes: &[(AttributeKey<Untyped>, Entity)],
    job: &Job,
    copies: u64,
) -> Option<Breach> {
    if !view.usage_counts.is_detailed() {
        return None;
    }
    let zero = if view.server.conventions().zero_limits_running_jobs { Zero::Limit } else { Zero::NoLimit };
    let qos = job.spec.qos().and_then(|name| Some((scope_of_qos(name), view.server.qos(name)?)));
    let of_qos = qos.as_ref().map(|(scope, settings)| Scope { name: Some(scope), settings });
    scopes(view, view.queues.get(&job.queue)?).into_iter().chain(of_qos).find_map(|scope| {
        let active = |entity, resource: Option<&Name>| {
            view.own_counts.active(scope.name, entity, member(job, entity)).of(resource)
        };
        breach(attributes, scope, job, copies, zero, active)
    })
}

/// The limit on running jobs that keeps `job` waiting.
pub(crate) fn running_breach(view: &View, job: &Job) -> Option<Wait> {
    active_breach(view, ON_RUNNING, job, 1).map(|breach| Wait::Limit(Box::new(breach)))
}

/// Whether a waiting job is kept back by a limit on its user, group or project, or is over a soft one.
pub fn is_at_own_limit(view: &View, job: &Job) -> bool {
    let mut breaches = [ON_RUNNING, SOFT].into_iter().filter_map(|limits| active_breach(view, limits, job, 1));
    breaches.any(|breach| breach.limit.entity != Entity::Everyone)
}

/// How much more of its resource the limit leaves for the job's user, group or project, or for everyone.
pub(crate) fn room_under(view: &View, job: &Job, breach: &Breach) -> u64 {
    let Breach { queue, resource, limit, .. } = breach;
    let used = view.own_counts.active(queue.as_ref(), limit.entity, member(job, limit.entity)).of(resource.as_ref());
    limit.most.amount().unwrap_or(0).saturating_sub(used)
}

/// The kinds of limit that a site has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LimitsInUse {
    pub any: bool,
    pub soft: bool,
}

impl LimitsInUse {
    /// In these settings of queues, classes of service and the server.
    pub fn of<'a>(all: impl IntoIterator<Item = &'a Settings>) -> Self {
        let mut found = Self::default();
        for settings in all {
            let has_any =
                |attributes: &[(AttributeKey<Untyped>, Entity)]| attributes.iter().any(|(name, _)| settings.has(*name));
            found.any |= [ON_RUNNING, SOFT, ON_PRESENT, ON_WAITING].into_iter().any(has_any);
            found.soft |= has_any(SOFT);
        }
        found
    }
}

/// Whether the queue bounds how many of its jobs run at once, or what they hold together.
pub fn limits_running_jobs(queue: &Queue) -> bool {
    ON_RUNNING.iter().any(|(name, _)| queue.settings.has(*name)) || queue.settings.has(QueueKey::RESOURCES_AVAILABLE)
}

/// `more` is 1 for a job that waits, and 0 for one that is counted already.
pub(crate) fn is_over_soft_limit(view: &View, job: &Job, more: u64) -> bool {
    active_breach(view, SOFT, job, more).is_some()
}

/// Whether the soft limit that a waiting job is over may leave room for another job of its subqueue.
pub(crate) fn soft_limit_may_spare_others(view: &View, job: &Job) -> bool {
    active_breach(view, SOFT, job, 1).is_some_and(|breach| {
        breach.resource.as_ref().is_some_and(|name| !Resource::Ncpus.is(name) || room_under(view, job, &breach) > 0)
    })
}

/// What the queue's or the server's `resources_available` lacks for `job`.
pub(crate) fn pool_shortage(view: &View, queue: &Queue, job: &Job) -> Option<Wait> {
    pool_shortage_for(view, queue, &job.spec.demand, &job.spec.resources)
}

/// `others` are the resources that are not counted.
pub(crate) fn pool_shortage_for(view: &View, queue: &Queue, demand: &Demand, others: &Resources) -> Option<Wait> {
    let (queue, shortage) = shortages_by(UsageCounts::claimed_of, view, queue, demand, others).into_iter().next()?;
    Some(Wait::Pool { queue, shortage: Box::new(shortage) })
}

/// For a job that preempts or resumes, and so need not leave anything to displaced jobs.
pub(crate) fn pool_shortages(
    view: &View,
    queue: &Queue,
    demand: &Demand,
    others: &Resources,
) -> Vec<(Option<Name>, Shortage)> {
    shortages_by(UsageCounts::assigned_of, view, queue, demand, others)
}

/// Each with the queue that has it, or None for the server.
fn shortages_by(
    used_of: fn(&UsageCounts, Option<&Name>, &Name) -> u64,
    view: &View,
    queue: &Queue,
    demand: &Demand,
    others: &Resources,
) -> Vec<(Option<Name>, Shortage)> {
    let mut shortages = Vec::new();
    for Scope { name: scope, settings } in scopes(view, queue) {
        for (resource, total) in settings.get(QueueKey::RESOURCES_AVAILABLE).iter() {
            let (wanted, free) = match (demand.totals().get(Resource::counted_for(resource)), others.get(resource)) {
                (Some(wanted), _) => {
                    let used = used_of(view.usage_counts, scope, resource);
                    (wanted.clone(), total.with_amount(total.amount().unwrap_or(0).saturating_sub(used)))
                }
                (None, Some(wanted)) => (wanted.clone(), total.clone()),
                (None, None) => continue,
            };
            if !satisfies(Some(&free), &wanted) {
                let shortage = Shortage { resource: resource.clone(), wanted, free, total: total.clone() };
                shortages.push((scope.cloned(), shortage));
            }
        }
    }
    shortages
}

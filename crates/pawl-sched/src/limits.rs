//! The caps that a queue or the server puts on jobs, in both dialects' attributes.

use crate::tally::{member, weight};
use crate::{View, satisfies};
use pawl_model::Name;
use pawl_model::attribute::Settings;
use pawl_model::job::Job;
use pawl_model::message::{Shortage, Wait};
use pawl_model::site::Queue;
use pawl_model::value::{Breach, Limit, Party, Value, scope_of_qos};

/// Each attribute with the party that a plain number in it binds.
const ON_RUNNING: &[(&str, Party)] = &[
    ("max_running", Party::Everyone),
    ("max_user_run", Party::User),
    ("max_group_run", Party::Group),
    ("max_run", Party::Everyone),
    ("max_user_res", Party::User),
    ("max_group_res", Party::Group),
    ("max_run_res", Party::Everyone),
];
const SOFT: &[(&str, Party)] = &[
    ("max_run_soft", Party::Everyone),
    ("max_run_res_soft", Party::Everyone),
    ("max_user_run_soft", Party::User),
    ("max_group_run_soft", Party::Group),
    ("max_user_res_soft", Party::User),
    ("max_group_res_soft", Party::Group),
];
const ON_PRESENT: &[(&str, Party)] = &[
    ("max_queuable", Party::Everyone),
    ("max_user_queuable", Party::User),
    ("max_queued", Party::Everyone),
    ("max_queued_res", Party::Everyone),
];
const ON_WAITING: &[(&str, Party)] =
    &[("queued_jobs_threshold", Party::Everyone), ("queued_jobs_threshold_res", Party::Everyone)];

/// The limits in one attribute's value that bind this job.
fn binding(value: &Value, party: Party, job: &Job) -> Vec<Limit> {
    match value {
        Value::Limits(limits) => Party::ALL
            .into_iter()
            .filter_map(|party| Limit::binding(limits, party, &member(job, party)))
            .cloned()
            .collect(),
        // In the older attributes zero means no limit.
        most if most.amount().is_some_and(|most| most > 0) => vec![Limit { party, name: None, most: most.clone() }],
        _ => Vec::new(),
    }
}

/// The first limit that `copies` of the job would pass, on top of what is `counted` already.
fn breach(
    attributes: &[(&str, Party)],
    (queue, settings): (Option<&Name>, &Settings),
    job: &Job,
    copies: u64,
    counted: impl Fn(Party, Option<&Name>) -> u64,
) -> Option<Breach> {
    for (attribute, party) in attributes {
        let values: Vec<(Option<&Name>, &Value)> = match settings.get(attribute) {
            None => continue,
            Some(Value::Resources(each)) => each.iter().map(|(name, value)| (Some(name), value)).collect(),
            Some(value) => vec![(None, value)],
        };
        for (resource, value) in values {
            let each = resource.map_or(1, |name| job.totals().amount(name).unwrap_or(0));
            let wanted = each.saturating_mul(copies);
            let passes =
                |limit: &Limit| Some(counted(limit.party, resource).saturating_add(wanted)) > limit.most.amount();
            if let Some(limit) = binding(value, *party, job).into_iter().find(passes).filter(|_| each > 0) {
                let attribute = (*attribute).into();
                return Some(Breach { attribute, queue: queue.cloned(), resource: resource.cloned(), limit });
            }
        }
    }
    None
}

pub(crate) fn scopes<'a>(view: &View<'a>, queue: &'a Queue) -> [(Option<&'a Name>, &'a Settings); 2] {
    [(Some(&queue.name), &queue.settings), (None, &view.server.settings)]
}

/// The limit on queued jobs that keeps `job` out of `queue`. Its stored version does not count against it.
pub fn admission_breach(view: &View, queue: &Queue, job: &Job) -> Option<Breach> {
    let stored = view.tallies.is_detailed().then(|| view.jobs.get(&job.id))?;
    scopes(view, queue).into_iter().find_map(|scope| {
        let own = |party, resource: Option<&Name>| {
            let counted = |old: &&std::sync::Arc<Job>| {
                scope.0.is_none_or(|queue| *queue == old.queue) && member(old, party) == member(job, party)
            };
            let each = |old: &Job| resource.map_or(1, |name| old.totals().amount(name).unwrap_or(0));
            stored.filter(counted).map_or(0, |old| each(old).saturating_mul(weight(old)))
        };
        let idle = |party, resource: Option<&Name>| {
            view.tallies.idle(scope.0, party, member(job, party)).of(resource).saturating_sub(own(party, resource))
        };
        let present = |party, resource: Option<&Name>| {
            idle(party, resource).saturating_add(view.tallies.active(scope.0, party, member(job, party)).of(resource))
        };
        (weight(job) > 0).then_some(())?;
        breach(ON_PRESENT, scope, job, weight(job), present)
            .or_else(|| breach(ON_WAITING, scope, job, weight(job), idle))
    })
}

fn active_breach(view: &View, attributes: &[(&str, Party)], job: &Job, copies: u64) -> Option<Breach> {
    view.tallies.is_detailed().then_some(())?;
    let qos = job.demand.extras().qos.as_ref().and_then(|name| Some((scope_of_qos(name), view.server.qos(name)?)));
    let of_qos = qos.as_ref().map(|(scope, settings)| (Some(scope), *settings));
    scopes(view, view.queues.get(&job.queue)?).into_iter().chain(of_qos).find_map(|scope| {
        let active =
            |party, resource: Option<&Name>| view.tallies.active(scope.0, party, member(job, party)).of(resource);
        breach(attributes, scope, job, copies, active)
    })
}

/// The limit on running jobs that keeps `job` waiting.
pub(crate) fn running_breach(view: &View, job: &Job) -> Option<Wait> {
    active_breach(view, ON_RUNNING, job, 1).map(|breach| Wait::Limit(Box::new(breach)))
}

fn has_any(view: &View, attributes: &[(&str, Party)]) -> bool {
    let others =
        view.queues.values().map(|queue| &queue.settings).chain(view.server.qos.iter().map(|(_, settings)| settings));
    others
        .chain([&view.server.settings])
        .any(|settings| attributes.iter().any(|(name, _)| settings.get(name).is_some()))
}

pub fn has_limits(view: &View) -> bool {
    [ON_RUNNING, SOFT, ON_PRESENT, ON_WAITING].iter().any(|attributes| has_any(view, attributes))
}

pub(crate) fn has_soft_limits(view: &View) -> bool {
    view.tallies.is_detailed() && has_any(view, SOFT)
}

/// `more` is 1 for a job that waits, and 0 for one that is counted already.
pub(crate) fn is_over_soft_limit(view: &View, job: &Job, more: u64) -> bool {
    active_breach(view, SOFT, job, more).is_some()
}

/// What the queue's or the server's `resources_available` lacks for `job`.
pub(crate) fn pool_shortage(view: &View, queue: &Queue, job: &Job) -> Option<Wait> {
    for (scope, settings) in scopes(view, queue) {
        for (resource, total) in settings.resources("resources_available").iter() {
            let (wanted, free) = match (job.demand.totals().get(resource), job.resources.get(resource)) {
                (Some(wanted), _) => {
                    let used = view.tallies.active(scope, Party::Everyone, Name::default()).of(Some(resource));
                    (wanted.clone(), total.with_amount(total.amount().unwrap_or(0).saturating_sub(used)))
                }
                (None, Some(wanted)) => (wanted.clone(), total.clone()),
                (None, None) => continue,
            };
            if !satisfies(Some(&free), &wanted) {
                let shortage = Shortage { resource: resource.clone(), wanted, free, total: total.clone() };
                return Some(Wait::Pool { queue: scope.cloned(), shortage: Box::new(shortage) });
            }
        }
    }
    None
}

//! The limits on what may be queued.

use super::{ON_PRESENT, ON_WAITING, Zero, find_limit, scopes};
use crate::index::{member, weight};
use crate::view::View;
use pawl_model::Name;
use pawl_model::attribute::Resource;
use pawl_model::job::Job;
use pawl_model::site::Queue;
use pawl_model::value::{Breach, Entity};

/// The jobs that one such limit counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueuedJobs {
    /// None for the server.
    queue: Option<Name>,
    entity: Entity,
    member: Name,
}

impl QueuedJobs {
    /// Each set that this job is counted in.
    pub fn all_with(job: &Job) -> impl Iterator<Item = Self> {
        [None, Some(job.queue.clone())].into_iter().flat_map(move |queue| {
            Entity::ALL.map(|entity| Self { queue: queue.clone(), entity, member: member(job, entity) })
        })
    }
}

/// What one such limit is compared with.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueuedCount {
    pub jobs: QueuedJobs,
    /// None for the number of jobs.
    resource: Option<Name>,
    includes_running: bool,
}

impl QueuedCount {
    pub fn value(&self, view: &View) -> u64 {
        let Self { jobs: QueuedJobs { queue, entity, member }, resource, includes_running } = self;
        let idle = view.usage_counts.idle(queue.as_ref(), *entity, member.clone()).of(resource.as_ref());
        if !includes_running {
            return idle;
        }
        idle.saturating_add(view.usage_counts.active(queue.as_ref(), *entity, member.clone()).of(resource.as_ref()))
    }

    /// How much of it is due to the stored version of a job.
    fn share_of(&self, view: &View, job: &Job) -> u64 {
        // A pending element is counted as one part of its array.
        let of_array = || Some((view.jobs.get(&job.id.parent())?, 1));
        let Some((old, copies)) = view.jobs.get(&job.id).map(|old| (old, weight(old))).or_else(of_array) else {
            return 0;
        };
        let jobs = &self.jobs;
        if jobs.queue.as_ref().is_some_and(|queue| *queue != old.queue) || member(old, jobs.entity) != jobs.member {
            return 0;
        }
        let each =
            self.resource.as_ref().map_or(1, |name| old.totals().amount(Resource::counted_for(name)).unwrap_or(0));
        each.saturating_mul(copies)
    }
}

/// One limit, as it binds one job.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ceiling {
    pub count: QueuedCount,
    /// The highest count at which the job is let in. None if it alone is past the limit.
    pub most: Option<u64>,
}

impl Ceiling {
    pub fn is_passed(&self, view: &View) -> bool {
        Some(self.count.value(view)) > self.most
    }
}

fn find_ceiling(view: &View, queue: &Queue, job: &Job, mut is_it: impl FnMut(Ceiling) -> bool) -> Option<Breach> {
    if !view.usage_counts.is_detailed() || weight(job) == 0 {
        return None;
    }
    let on_waiting = if job.running().is_some() { &[] } else { ON_WAITING };
    for scope in scopes(view, queue) {
        for (attributes, includes_running) in [(ON_PRESENT, true), (on_waiting, false)] {
            let found = find_limit(attributes, scope, job, Zero::Limit, |limit, resource, each| {
                let count = QueuedCount {
                    jobs: QueuedJobs {
                        queue: scope.name.cloned(),
                        entity: limit.entity,
                        member: member(job, limit.entity),
                    },
                    resource: resource.cloned(),
                    includes_running,
                };
                let for_others =
                    limit.most.amount().and_then(|most| most.checked_sub(each.saturating_mul(weight(job))));
                let most = for_others.map(|most| most.saturating_add(count.share_of(view, job)));
                is_it(Ceiling { count, most })
            });
            if found.is_some() {
                return found;
            }
        }
    }
    None
}

/// The limit that keeps `job` out of `queue`. Its stored version does not count against it.
pub fn admission_breach(view: &View, queue: &Queue, job: &Job) -> Option<Breach> {
    find_ceiling(view, queue, job, |ceiling| ceiling.is_passed(view))
}

/// Every limit that could.
pub fn admission_ceilings(view: &View, queue: &Queue, job: &Job) -> Vec<Ceiling> {
    let mut all = Vec::new();
    find_ceiling(view, queue, job, |ceiling| {
        all.push(ceiling);
        false
    });
    all
}

//! Running totals of jobs and resources, for each entity in each queue and in the whole cluster.

use imbl::OrdMap;
use pawl_model::Name;
use pawl_model::attribute::Resource;
use pawl_model::job::{Job, Phase};
use pawl_model::value::{Amounts, Entity, Resources};
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UsageCount {
    pub jobs: u64,
    pub amounts: Amounts,
}

impl UsageCount {
    pub const NONE: &Self = &Self { jobs: 0, amounts: Amounts::NONE };

    /// The number of jobs, or the amount of a resource.
    pub fn of(&self, resource: Option<&Name>) -> u64 {
        resource.map_or(self.jobs, |name| self.amounts.get(Resource::counted_for(name)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// A queue or a QoS; None for the whole cluster.
    scope: Option<Name>,
    entity: Entity,
    member: Name,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UsageCounts {
    /// Unless some limit needs them, only the active jobs of everyone together are counted.
    is_detailed: bool,
    /// Jobs that hold their resources, which suspended ones do not.
    active: OrdMap<Key, Arc<UsageCount>>,
    /// Every other live job. An array counts as its pending elements.
    idle: OrdMap<Key, Arc<UsageCount>>,
    /// What suspended jobs keep.
    kept: Totals,
    /// What displaced jobs have given up, and need back to go on.
    awaited: Totals,
}

/// By queue, and under None for the whole cluster.
#[derive(Clone, Debug, Default, PartialEq)]
struct Totals(OrdMap<Option<Name>, Amounts>);

impl Totals {
    fn of(&self, queue: Option<&Name>, resource: &Name) -> u64 {
        self.0.get(&queue.cloned()).map_or(0, |amounts| amounts.get(Resource::counted_for(resource)))
    }

    fn change(&mut self, queue: &Name, resources: &Resources, change: fn(&mut Amounts, &Resources, u64)) {
        for scope in [None, Some(queue.clone())] {
            let mut amounts = self.0.remove(&scope).unwrap_or_default();
            change(&mut amounts, resources, 1);
            if amounts != Amounts::NONE {
                self.0.insert(scope, amounts);
            }
        }
    }
}

pub(crate) fn member(job: &Job, entity: Entity) -> Name {
    match entity {
        Entity::Everyone => Name::default(),
        _ => job.spec.payer.member(entity).clone(),
    }
}

/// How many jobs it counts as.
pub(crate) fn weight(job: &Job) -> u64 {
    job.array.as_ref().map_or(1, |array| array.pending_count())
}

impl UsageCounts {
    pub fn new(is_detailed: bool) -> Self {
        Self { is_detailed, ..Self::default() }
    }

    pub fn is_detailed(&self) -> bool {
        self.is_detailed
    }

    pub fn active(&self, queue: Option<&Name>, entity: Entity, member: Name) -> &UsageCount {
        self.active.get(&Key { scope: queue.cloned(), entity, member }).map_or(UsageCount::NONE, |count| count)
    }

    pub fn idle(&self, queue: Option<&Name>, entity: Entity, member: Name) -> &UsageCount {
        self.idle.get(&Key { scope: queue.cloned(), entity, member }).map_or(UsageCount::NONE, |count| count)
    }

    /// What the jobs of a queue, or of the whole cluster, have been given and not given up.
    pub fn assigned(&self, queue: Option<&Name>) -> Amounts {
        let mut amounts = self.active(queue, Entity::Everyone, Name::default()).amounts.clone();
        if let Some(kept) = self.kept.0.get(&queue.cloned()) {
            amounts.add_all(kept);
        }
        amounts
    }

    /// The same for one resource.
    pub(crate) fn assigned_of(&self, queue: Option<&Name>, resource: &Name) -> u64 {
        let kept = self.kept.of(queue, resource);
        self.active(queue, Entity::Everyone, Name::default()).of(Some(resource)).saturating_add(kept)
    }

    /// With what displaced jobs need back, which only a job that may preempt can take from them.
    pub(crate) fn claimed_of(&self, queue: Option<&Name>, resource: &Name) -> u64 {
        self.assigned_of(queue, resource).saturating_add(self.awaited.of(queue, resource))
    }

    fn change_suspended(&mut self, job: &Job, change: fn(&mut Amounts, &Resources, u64)) {
        let Some(run) = job.running().filter(|run| run.phase.is_suspended()) else { return };
        self.kept.change(&job.queue, &job.kept_if_suspended(&run.released), change);
        if run.phase == Phase::Displaced {
            self.awaited.change(&job.queue, &job.released_if_suspended(&run.released), change);
        }
    }

    pub fn add_job(&mut self, job: &Job) {
        self.change_suspended(job, Amounts::add);
        self.change(job, |count, totals, weight| {
            count.jobs += weight;
            count.amounts.add(totals, weight);
        });
    }

    pub fn remove_job(&mut self, job: &Job) {
        self.change_suspended(job, Amounts::subtract);
        self.change(job, |count, totals, weight| {
            count.jobs -= weight;
            count.amounts.subtract(totals, weight);
        });
    }

    fn change(&mut self, job: &Job, change: impl Fn(&mut UsageCount, &Resources, u64)) {
        let is_active = job.running().is_some_and(|run| !run.phase.is_suspended());
        let weight = weight(job);
        if weight == 0 || !(is_active || self.is_detailed) {
            return;
        }
        let usage_counts = if is_active { &mut self.active } else { &mut self.idle };
        let totals = job.totals();
        for entity in Entity::ALL.into_iter().take(if self.is_detailed { Entity::ALL.len() } else { 1 }) {
            let of_qos =
                job.spec.demand.extras().qos.as_deref().map(|name| Some(pawl_model::value::scope_of_qos(name)));
            for scope in [None, Some(job.queue.clone())].into_iter().chain(of_qos) {
                let key = Key { scope, entity, member: member(job, entity) };
                let count = Arc::make_mut(usage_counts.entry(key.clone()).or_default());
                change(count, &totals, weight);
                if count.jobs == 0 {
                    usage_counts.remove(&key);
                }
            }
        }
    }
}

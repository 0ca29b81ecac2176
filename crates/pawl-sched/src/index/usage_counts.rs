//! Running totals of jobs and resources, for each entity in each queue and in the whole cluster.

use imbl::OrdMap;
use pawl_model::Name;
use pawl_model::attribute::Resource;
use pawl_model::job::Job;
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
    /// What suspended jobs keep, by queue and under None for the whole cluster.
    kept: OrdMap<Option<Name>, Amounts>,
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
        if let Some(kept) = self.kept.get(&queue.cloned()) {
            amounts.add_all(kept);
        }
        amounts
    }

    /// The same for one resource.
    pub(crate) fn assigned_of(&self, queue: Option<&Name>, resource: &Name) -> u64 {
        let kept = self.kept.get(&queue.cloned()).map_or(0, |kept| kept.get(Resource::counted_for(resource)));
        self.active(queue, Entity::Everyone, Name::default()).of(Some(resource)).saturating_add(kept)
    }

    fn change_kept(&mut self, job: &Job, change: fn(&mut Amounts, &Resources, u64)) {
        let Some(run) = job.running().filter(|run| run.phase.is_suspended()) else { return };
        let kept = job.kept_if_suspended(&run.released);
        for scope in [None, Some(job.queue.clone())] {
            let mut amounts = self.kept.remove(&scope).unwrap_or_default();
            change(&mut amounts, &kept, 1);
            if amounts != Amounts::NONE {
                self.kept.insert(scope, amounts);
            }
        }
    }

    pub fn add_job(&mut self, job: &Job) {
        self.change_kept(job, Amounts::add);
        self.change(job, |count, totals, weight| {
            count.jobs += weight;
            count.amounts.add(totals, weight);
        });
    }

    pub fn remove_job(&mut self, job: &Job) {
        self.change_kept(job, Amounts::subtract);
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

//! The eligible jobs, indexed by who pays for them and by what they need of the nodes.

use super::Sizes;
use crate::job::{least_walltime, system_priority};
use foldhash::HashMap;
use imbl::OrdMap;
use pawl_model::Name;
use pawl_model::job::{Job, Payer};
use pawl_model::request::Demand;
use std::cmp::Reverse;
use std::ops::Bound;
use std::sync::Arc;

/// The jobs of one payer in one queue and QoS. Every limit on the number of jobs, and fair share, treats them alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Subqueue {
    pub payer: Arc<Payer>,
    pub queue: Name,
    pub qos: Option<Name>,
}

/// The jobs of one queue that ask the same of the nodes. They may differ in their walltimes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EquivalenceClass {
    pub total: Sizes,
    pub queue: Name,
    pub demand: Arc<Demand>,
}

/// A job's place in its subqueue. Only an array and its elements have the same queue rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueuePosition {
    system_priority: Reverse<i32>,
    priority: Reverse<i16>,
    queue_rank: u64,
    index: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct EligibleJob {
    pub job: Arc<Job>,
    pub class: Arc<EquivalenceClass>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EligibleJobs {
    subqueues: OrdMap<Arc<Subqueue>, OrdMap<QueuePosition, EligibleJob>>,
    /// The shortest first.
    classes: OrdMap<Arc<EquivalenceClass>, OrdMap<ShortestFirst, Arc<Job>>>,
    length: usize,
}

impl Subqueue {
    pub fn of(job: &Job) -> Self {
        Self { payer: job.spec.payer.clone(), queue: job.queue.clone(), qos: job.spec.demand.extras().qos.clone() }
    }
}

impl EquivalenceClass {
    fn of(job: &Job) -> Self {
        let mut total = Sizes::default();
        for chunk in &job.spec.demand.chunks {
            let more = Sizes::of(|name| chunk.amount(name).unwrap_or(0).saturating_mul(chunk.count.into()));
            total = total.combine(more, u64::saturating_add);
        }
        Self { total, queue: job.queue.clone(), demand: job.spec.demand.clone() }
    }
}

impl QueuePosition {
    pub fn of(job: &Job) -> Self {
        Self {
            system_priority: Reverse(system_priority(job)),
            priority: Reverse(job.spec.scheduling.priority),
            queue_rank: job.queue_rank,
            index: index(job),
        }
    }
}

/// A requeued element comes before those that have yet to start.
fn index(job: &Job) -> u32 {
    job.id.index.unwrap_or(u32::MAX)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ShortestFirst {
    seconds: u32,
    queue_rank: u64,
    index: u32,
}

fn shortest_first(job: &Job) -> ShortestFirst {
    ShortestFirst {
        seconds: least_walltime(job).and_then(|seconds| seconds.try_into().ok()).unwrap_or(u32::MAX),
        queue_rank: job.queue_rank,
        index: index(job),
    }
}

/// As [`EligibleJobs::add_job`] for each, but a subqueue or a class is searched for only once, and filled in one go.
impl FromIterator<Arc<Job>> for EligibleJobs {
    fn from_iter<I: IntoIterator<Item = Arc<Job>>>(jobs: I) -> Self {
        fn in_order<K: Ord + Clone, V: Clone>(mut pairs: Vec<(K, V)>) -> OrdMap<K, V> {
            pairs.sort_by(|(one, _), (other, _)| one.cmp(other));
            pairs.into_iter().collect()
        }
        let mut subqueues = HashMap::<_, Vec<_>>::default();
        let mut classes = HashMap::default();
        let mut length = 0;
        for job in jobs.into_iter().filter(|job| job.is_eligible()) {
            let (class, alike) = classes
                .entry((job.queue.clone(), job.spec.demand.clone()))
                .or_insert_with(|| (Arc::new(EquivalenceClass::of(&job)), Vec::new()));
            alike.push((shortest_first(&job), job.clone()));
            subqueues
                .entry(Subqueue::of(&job))
                .or_default()
                .push((QueuePosition::of(&job), EligibleJob { job, class: class.clone() }));
            length += 1;
        }
        Self {
            subqueues: subqueues
                .into_iter()
                .map(|(subqueue, entries)| (Arc::new(subqueue), in_order(entries)))
                .collect(),
            classes: classes.into_values().map(|(class, alike)| (class, in_order(alike))).collect(),
            length,
        }
    }
}

impl EligibleJobs {
    pub fn add_job(&mut self, job: &Arc<Job>) {
        if !job.is_eligible() {
            return;
        }
        let class = EquivalenceClass::of(job);
        let class =
            self.classes.get_key_value(&class).map(|(known, _)| known.clone()).unwrap_or_else(|| Arc::new(class));
        self.classes.entry(class.clone()).or_default().insert(shortest_first(job), job.clone());
        self.subqueues
            .entry(Arc::new(Subqueue::of(job)))
            .or_default()
            .insert(QueuePosition::of(job), EligibleJob { job: job.clone(), class });
        self.length += 1;
    }

    pub fn remove_job(&mut self, job: &Job) {
        fn remove<K: Ord + Clone, I: Ord + Clone, V: Clone>(
            groups: &mut OrdMap<Arc<K>, OrdMap<I, V>>,
            key: &K,
            item: &I,
        ) {
            if groups.get_mut(key).is_some_and(|group| group.remove(item).is_some() && group.is_empty()) {
                groups.remove(key);
            }
        }
        if job.is_eligible() {
            remove(&mut self.classes, &EquivalenceClass::of(job), &shortest_first(job));
            remove(&mut self.subqueues, &Subqueue::of(job), &QueuePosition::of(job));
            self.length -= 1;
        }
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Arc<Job>> {
        self.classes.values().flat_map(OrdMap::values)
    }

    pub(crate) fn subqueues(&self) -> impl ExactSizeIterator<Item = &Arc<Subqueue>> {
        self.subqueues.keys()
    }

    pub(crate) fn by_subqueue(&self) -> impl Iterator<Item = (&Arc<Subqueue>, &OrdMap<QueuePosition, EligibleJob>)> {
        self.subqueues.iter()
    }

    pub(crate) fn classes(&self) -> impl Iterator<Item = &Arc<EquivalenceClass>> {
        self.classes.keys()
    }

    pub(crate) fn next_in(&self, subqueue: &Subqueue, from: Bound<QueuePosition>) -> Option<&EligibleJob> {
        Some(self.subqueues.get(subqueue)?.range((from, Bound::Unbounded)).next()?.1)
    }

    pub(crate) fn shortest(&self, class: &EquivalenceClass) -> impl Iterator<Item = &Arc<Job>> {
        self.classes.get(class).into_iter().flat_map(OrdMap::values)
    }
}

//! The eligible jobs, indexed by who pays for them and by what they need of the nodes.

use crate::hosts::{Sizes, sizes};
use foldhash::HashMap;
use imbl::OrdMap;
use pawl_model::Name;
use pawl_model::job::{Job, Payer};
use pawl_model::request::Demand;
use std::cmp::Reverse;
use std::ops::Bound;
use std::sync::Arc;

/// Jobs that every limit on their number, and fair share, treat alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Stream {
    pub payer: Arc<Payer>,
    pub queue: Name,
    pub qos: Option<Name>,
}

/// Jobs that need the same of the same nodes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Shape {
    pub total: Sizes,
    pub queue: Name,
    pub demand: Arc<Demand>,
}

/// A job's place in its stream. Only an array and its elements share a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    system_priority: Reverse<i32>,
    priority: Reverse<i16>,
    turn: u64,
    index: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub job: Arc<Job>,
    pub shape: Arc<Shape>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EligibleJobs {
    streams: OrdMap<Arc<Stream>, OrdMap<Ticket, Entry>>,
    /// The shortest first.
    shapes: OrdMap<Arc<Shape>, OrdMap<Brevity, Arc<Job>>>,
    length: usize,
}

impl Stream {
    pub fn of(job: &Job) -> Self {
        Self { payer: job.spec.payer.clone(), queue: job.queue.clone(), qos: job.spec.demand.extras().qos.clone() }
    }
}

impl Shape {
    fn of(job: &Job) -> Self {
        let each = job
            .spec
            .demand
            .chunks
            .iter()
            .map(|chunk| sizes(|name| chunk.amount(name).unwrap_or(0).saturating_mul(chunk.count.into())));
        let total =
            each.fold(Sizes::default(), |sum, more| std::array::from_fn(|kind| sum[kind].saturating_add(more[kind])));
        Self { total, queue: job.queue.clone(), demand: job.spec.demand.clone() }
    }
}

pub(crate) fn system_priority(job: &Job) -> i64 {
    job.spec.scheduling.system_priority.into()
}

impl Ticket {
    pub fn of(job: &Job) -> Self {
        Self {
            system_priority: Reverse(system_priority(job) as i32),
            priority: Reverse(job.spec.scheduling.priority),
            turn: job.queue_rank,
            index: index(job),
        }
    }
}

/// An element that is back in line comes before those that have yet to start.
fn index(job: &Job) -> u32 {
    job.id.index.unwrap_or(u32::MAX)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Brevity {
    seconds: u32,
    turn: u64,
    index: u32,
}

fn brevity(job: &Job) -> Brevity {
    Brevity {
        seconds: crate::decide::least_length(job).and_then(|seconds| seconds.try_into().ok()).unwrap_or(u32::MAX),
        turn: job.queue_rank,
        index: index(job),
    }
}

/// As [`EligibleJobs::add_job`] for each, but a stream or a shape is searched for only once, and filled in one go.
impl FromIterator<Arc<Job>> for EligibleJobs {
    fn from_iter<I: IntoIterator<Item = Arc<Job>>>(jobs: I) -> Self {
        fn in_order<K: Ord + Clone, V: Clone>(mut pairs: Vec<(K, V)>) -> OrdMap<K, V> {
            pairs.sort_by(|(one, _), (other, _)| one.cmp(other));
            pairs.into_iter().collect()
        }
        let mut streams = HashMap::<_, Vec<_>>::default();
        let mut shapes = HashMap::default();
        let mut length = 0;
        for job in jobs.into_iter().filter(|job| job.is_eligible()) {
            let (shape, alike) = shapes
                .entry((job.queue.clone(), job.spec.demand.clone()))
                .or_insert_with(|| (Arc::new(Shape::of(&job)), Vec::new()));
            alike.push((brevity(&job), job.clone()));
            streams.entry(Stream::of(&job)).or_default().push((Ticket::of(&job), Entry { job, shape: shape.clone() }));
            length += 1;
        }
        Self {
            streams: streams.into_iter().map(|(stream, entries)| (Arc::new(stream), in_order(entries))).collect(),
            shapes: shapes.into_values().map(|(shape, alike)| (shape, in_order(alike))).collect(),
            length,
        }
    }
}

impl EligibleJobs {
    pub fn add_job(&mut self, job: &Arc<Job>) {
        if !job.is_eligible() {
            return;
        }
        let shape = Shape::of(job);
        let shape =
            self.shapes.get_key_value(&shape).map(|(known, _)| known.clone()).unwrap_or_else(|| Arc::new(shape));
        self.shapes.entry(shape.clone()).or_default().insert(brevity(job), job.clone());
        self.streams
            .entry(Arc::new(Stream::of(job)))
            .or_default()
            .insert(Ticket::of(job), Entry { job: job.clone(), shape });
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
            remove(&mut self.shapes, &Shape::of(job), &brevity(job));
            remove(&mut self.streams, &Stream::of(job), &Ticket::of(job));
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
        self.shapes.values().flat_map(OrdMap::values)
    }

    pub(crate) fn streams(&self) -> impl ExactSizeIterator<Item = &Arc<Stream>> {
        self.streams.keys()
    }

    pub(crate) fn by_stream(&self) -> impl Iterator<Item = (&Arc<Stream>, &OrdMap<Ticket, Entry>)> {
        self.streams.iter()
    }

    pub(crate) fn shapes(&self) -> impl Iterator<Item = &Arc<Shape>> {
        self.shapes.keys()
    }

    pub(crate) fn next_in(&self, stream: &Stream, from: Bound<Ticket>) -> Option<&Entry> {
        Some(self.streams.get(stream)?.range((from, Bound::Unbounded)).next()?.1)
    }

    pub(crate) fn shortest(&self, shape: &Shape) -> impl Iterator<Item = &Arc<Job>> {
        self.shapes.get(shape).into_iter().flat_map(OrdMap::values)
    }
}

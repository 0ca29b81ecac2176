//! Ruling jobs out without trying to place them. It never rules out a job that fits.
//!
//! A pass only has to know whether some class may still fit. So the trees of classes are searched just until one is found,
//! and the search goes on from there once that is ruled out. What it has passed over stays out, since room only shrinks.

use crate::index::{ClassTree, EquivalenceClass, Host, QueueAndQos, Sizes, Subqueue, asks_no_less};
use crate::job::least_walltime;
use crate::placement::{BackfillReservations, JobRequest};
use crate::view::View;
use pawl_model::Name;
use pawl_model::attribute::Resource;
use pawl_model::job::Job;
use pawl_model::request::Demand;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// So many failures of similar jobs are remembered, of which none says all that another does.
const MOST_FAILURES: usize = 8;

/// Jobs that fit or fail alike, apart from their lengths and their rounded amounts. Addresses compare quickly.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SimilarJobs {
    class: usize,
    /// Set where it matters whose job it is.
    subqueue: Option<usize>,
    /// Such a job may preempt less than the others.
    is_start_in_doubt: bool,
}

impl SimilarJobs {
    pub fn of(class: &Arc<EquivalenceClass>, subqueue: Option<&Arc<Subqueue>>, job: &Job) -> Self {
        Self {
            class: Arc::as_ptr(class).addr(),
            subqueue: subqueue.map(|subqueue| Arc::as_ptr(subqueue).addr()),
            is_start_in_doubt: job.failures().is_start_in_doubt(),
        }
    }

    pub fn of_any_owner(self) -> Self {
        Self { subqueue: None, ..self }
    }
}

/// In seconds, with `u64::MAX` for a job that may run for ever.
#[derive(Clone, Copy)]
pub(super) struct Lengths {
    /// With the kill delay.
    walltime: u64,
    expected: u64,
}

impl Lengths {
    pub const ZERO: Self = Self { walltime: 0, expected: 0 };

    pub fn of(job: &Job, kill_delay: u64, expected: Option<u64>) -> Self {
        let walltime = least_walltime(job).map_or(u64::MAX, |walltime| walltime + kill_delay);
        Self { walltime, expected: expected.unwrap_or(walltime) }
    }
}

/// A job that found no nodes.
pub(super) struct Failure {
    demand: Arc<Demand>,
    /// Whether a job that asks for more must fail too.
    is_monotonic: bool,
    lengths: Lengths,
}

impl Failure {
    pub fn of(request: &JobRequest, lengths: Lengths) -> Self {
        Self { demand: request.job.spec.demand.clone(), is_monotonic: request.is_monotonic(), lengths }
    }

    /// Whether a similar job must fail too.
    fn covers(&self, demand: &Arc<Demand>, lengths: Lengths) -> bool {
        lengths.walltime >= self.lengths.walltime
            && lengths.expected >= self.lengths.expected
            && (*demand == self.demand || (self.is_monotonic && asks_no_less(demand, &self.demand)))
    }
}

/// How many of the open nodes have just so much free. The vnodes of an agent count as one node.
type FreeNodes = BTreeMap<Sizes, u64>;

/// By their addresses.
type Classes = BTreeMap<usize, Arc<EquivalenceClass>>;

#[derive(Default)]
pub(super) struct QuickCheck {
    /// The classes that have not been passed over. After a search, the last is a single class that may fit.
    remaining: Vec<Arc<ClassTree>>,
    /// Those that were tried, and of which no job can start.
    ruled_out: Classes,
    /// Counted at the first failure.
    free_nodes: Option<FreeNodes>,
    /// From the first sift on, the classes that have passed the latest.
    sifted: Option<Classes>,
    failures: BTreeMap<SimilarJobs, Vec<Failure>>,
}

impl QuickCheck {
    pub fn of_all_classes(view: &View) -> Self {
        Self { remaining: view.eligible.class_trees().cloned().collect(), ..Self::default() }
    }

    pub fn of_classes_that_may_fit(view: &View) -> Self {
        let roots = view.eligible.class_trees().filter(|tree| may_hold_any(view, None, tree));
        let mut check = Self { remaining: roots.cloned().collect(), ..Self::default() };
        check.search(view, BackfillReservations::NONE);
        check
    }

    pub fn rules_out_all(&self) -> bool {
        self.remaining.is_empty()
    }

    /// Passes over classes until one may fit.
    pub fn search(&mut self, view: &View, backfill: &BackfillReservations) {
        while let Some(tree) = self.remaining.pop() {
            if !may_hold_any(view, self.free_nodes.as_ref(), &tree) {
                continue;
            }
            if let Some([left, right]) = tree.halves() {
                if self.sifted.is_none() || view.may_start_any_in(&tree, backfill) {
                    self.remaining.extend([right.clone(), left.clone()]);
                }
            } else if self.passes_sift(view, backfill, tree.first_class())
                && (self.sifted.is_none() || view.may_start_any_in(&tree, backfill))
            {
                return self.remaining.push(tree);
            }
        }
    }

    /// All that may still fit.
    pub fn classes(&mut self, view: &View, backfill: &BackfillReservations) -> Vec<Arc<EquivalenceClass>> {
        let mut found = Vec::new();
        while !self.rules_out_all() {
            self.search(view, backfill);
            found.extend(self.remaining.pop());
        }
        self.remaining.extend(found.iter().rev().cloned());
        found.iter().map(|leaf| leaf.first_class().clone()).collect()
    }

    /// From now on a class is out if not even its least job could start. Each is tried when it is next met.
    pub fn sift(&mut self, view: &View, backfill: &BackfillReservations) {
        self.sifted = Some(Classes::new());
        self.count_free_nodes(view);
        self.search(view, backfill);
    }

    fn passes_sift(&mut self, view: &View, backfill: &BackfillReservations, class: &Arc<EquivalenceClass>) -> bool {
        let address = Arc::as_ptr(class).addr();
        if self.ruled_out.contains_key(&address) {
            return false;
        }
        let Some(sifted) = self.sifted.as_mut().filter(|sifted| !sifted.contains_key(&address)) else { return true };
        let may_start = view.may_start_any(class, backfill);
        let verdicts = if may_start { sifted } else { &mut self.ruled_out };
        verdicts.insert(address, class.clone());
        may_start
    }

    pub fn may_fit(
        &mut self,
        view: &View,
        backfill: &BackfillReservations,
        class: &Arc<EquivalenceClass>,
        job: &Job,
    ) -> bool {
        let demand = &job.spec.demand;
        let total = || if class.is_rounded { Sizes::total_of(demand) } else { class.total };
        !self.ruled_out.contains_key(&Arc::as_ptr(class).addr())
            && (has_room(view, self.free_nodes.as_ref(), total(), demand) || view.may_preempt(&class.queue, demand))
            && self.passes_sift(view, backfill, class)
    }

    /// Whether a similar job that was no larger and no longer has failed to fit.
    pub fn has_failed(&self, similar: SimilarJobs, job: &Job, lengths: Lengths) -> bool {
        let mut failures =
            [similar, similar.of_any_owner()].into_iter().flat_map(|key| self.failures.get(&key)).flatten();
        failures.any(|failure| failure.covers(&job.spec.demand, lengths))
    }

    pub fn note_failure(&mut self, similar: SimilarJobs, new: Failure) {
        let failures = self.failures.entry(similar).or_default();
        failures.retain(|old| !new.covers(&old.demand, old.lengths));
        failures.insert(0, new);
        failures.truncate(MOST_FAILURES);
    }

    /// A search must follow.
    pub fn rule_out(&mut self, class: &Arc<EquivalenceClass>) {
        self.ruled_out.insert(Arc::as_ptr(class).addr(), class.clone());
        // A start from an array makes its class anew, at another address.
        if self.remaining.last().is_some_and(|tree| tree.halves().is_none() && tree.first_class() == class) {
            self.remaining.pop();
        }
    }

    /// A search must follow.
    pub fn rule_out_all_in(&mut self, place: &QueueAndQos) {
        self.remaining.retain(|tree| {
            let class = tree.first_class();
            class.queue != place.queue || class.demand.extras().qos != place.qos
        });
    }

    /// Once in a pass. From then on the check also sees how the free resources are spread over the nodes.
    pub fn count_free_nodes(&mut self, view: &View) {
        if self.free_nodes.is_some() || self.rules_out_all() {
            return;
        }
        let mut free_nodes = FreeNodes::new();
        let mut agents = BTreeSet::new();
        for host in view.hosts.open() {
            let free = match &host.vnode_host {
                None => host.free(),
                Some(own) if agents.insert(&own.agent) => {
                    let add = |sum: Sizes, vnode: &Host| sum.combine(vnode.free(), u64::saturating_add);
                    view.hosts.served_by(&own.agent).into_iter().fold(Sizes::default(), add)
                }
                Some(_) => continue,
            };
            *free_nodes.entry(free).or_default() += 1;
        }
        self.free_nodes = Some(free_nodes);
    }
}

/// The least that any job of a queue asks for of a resource.
pub(super) fn least_amount(view: &View, queue: &Name, resource: &Name) -> u64 {
    let trees = view.eligible.class_trees().filter(|tree| tree.first_class().queue == *queue);
    trees.map(|tree| tree.floor().totals.amount(Resource::counted_for(resource)).unwrap_or(0)).min().unwrap_or(0)
}

/// By sizes alone. For a single class it looks at each chunk.
fn may_hold_any(view: &View, free_nodes: Option<&FreeNodes>, tree: &ClassTree) -> bool {
    let class = tree.first_class();
    let has_nodes = |nodes: &FreeNodes| {
        let mut least = tree.floor().least_chunks();
        least.all(|chunks| has_nodes_for(chunks.count, Sizes::of(|name| chunks.takes.amount(name).unwrap_or(0)), nodes))
    };
    let fits = match tree.halves() {
        Some(_) => tree.total.fits_in(view.hosts.free()) && free_nodes.is_none_or(has_nodes),
        None => has_room(view, free_nodes, class.total, &class.demand),
    };
    fits || view.may_preempt(&class.queue, &class.demand)
}

fn has_room(view: &View, free_nodes: Option<&FreeNodes>, total: Sizes, demand: &Demand) -> bool {
    let has_nodes = |nodes: &FreeNodes| {
        let mut chunks = demand.chunks.iter();
        chunks.all(|chunk| has_nodes_for(chunk.count.into(), Sizes::of(|name| chunk.amount(name).unwrap_or(0)), nodes))
    };
    total.fits_in(view.hosts.free()) && free_nodes.is_none_or(has_nodes)
}

fn has_nodes_for(chunks: u64, each: Sizes, free_nodes: &FreeNodes) -> bool {
    // It may go to a node with no free CPU, and those are not counted.
    if each.cpus == 0 {
        return true;
    }
    let mut left = chunks;
    for (free, nodes) in free_nodes.iter().rev().take_while(|(free, _)| free.cpus >= each.cpus) {
        left = left.saturating_sub(each.copies_in(*free).saturating_mul(*nodes));
        if left == 0 {
            return true;
        }
    }
    false
}

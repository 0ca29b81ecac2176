//! Ruling jobs out without trying to place them. It never rules out a job that fits.

use crate::index::{EquivalenceClass, Sizes, Subqueue, asks_no_less};
use crate::job::least_walltime;
use crate::placement::JobRequest;
use crate::view::View;
use pawl_model::Name;
use pawl_model::attribute::Resource;
use pawl_model::job::Job;
use pawl_model::request::{Chunk, Demand};
use std::collections::BTreeMap;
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

/// How many of the open nodes have just so much free.
type FreeNodes = BTreeMap<Sizes, u64>;

#[derive(Default)]
pub(super) struct QuickCheck {
    /// Those that may still fit.
    classes: Vec<Arc<EquivalenceClass>>,
    /// The others that had enough free, by their addresses.
    ruled_out: BTreeMap<usize, Arc<EquivalenceClass>>,
    /// Counted at the first failure.
    free_nodes: Option<FreeNodes>,
    failures: BTreeMap<SimilarJobs, Vec<Failure>>,
    /// The least that any job of a queue asks for of a resource.
    least_amounts: BTreeMap<(Name, Name), u64>,
}

impl QuickCheck {
    fn new(classes: Vec<Arc<EquivalenceClass>>) -> Self {
        Self { classes, ..Self::default() }
    }

    pub fn of_all_classes(view: &View) -> Self {
        Self::new(view.eligible.classes().cloned().collect())
    }

    pub fn of_classes_that_may_fit(view: &View) -> Self {
        let most_cpus = if view.has_preemptors() { u64::MAX } else { view.hosts.free().cpus };
        let narrow = view.eligible.classes().take_while(|class| class.total.cpus <= most_cpus);
        Self::new(narrow.filter(|class| may_fit(view, None, class)).cloned().collect())
    }

    pub fn classes(&self) -> &[Arc<EquivalenceClass>] {
        &self.classes
    }

    pub fn rules_out_all(&self) -> bool {
        self.classes.is_empty()
    }

    pub fn may_fit(&self, view: &View, class: &Arc<EquivalenceClass>, job: &Job) -> bool {
        let demand = &job.spec.demand;
        let total = || if class.is_rounded { Sizes::total_of(demand) } else { class.total };
        !self.ruled_out.contains_key(&Arc::as_ptr(class).addr())
            && (has_room(view, self.free_nodes.as_ref(), total(), demand) || view.may_preempt(&class.queue, demand))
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

    pub fn rule_out(&mut self, is_out: impl Fn(&Arc<EquivalenceClass>) -> bool) {
        for class in self.classes.extract_if(.., |class| is_out(class)) {
            self.ruled_out.insert(Arc::as_ptr(&class).addr(), class);
        }
    }

    pub fn least_amount(&mut self, view: &View, queue: &Name, resource: &Name) -> u64 {
        *self.least_amounts.entry((queue.clone(), resource.clone())).or_insert_with(|| {
            let classes = view.eligible.classes().filter(|class| class.queue == *queue);
            let amounts = classes.map(|class| class.demand.totals().amount(Resource::counted_for(resource)));
            amounts.min().flatten().unwrap_or(0)
        })
    }

    /// Drops the classes that no longer fit.
    pub fn recheck(&mut self, view: &View) {
        self.classes.retain(|class| may_fit(view, self.free_nodes.as_ref(), class));
    }

    /// Once in a pass. From then on the check also sees how the free resources are spread over the nodes.
    pub fn count_free_nodes(&mut self, view: &View) {
        if self.free_nodes.is_some() || self.classes.is_empty() {
            return;
        }
        let mut free_nodes = FreeNodes::new();
        for host in view.hosts.open() {
            *free_nodes.entry(host.free()).or_default() += 1;
        }
        self.free_nodes = Some(free_nodes);
        self.recheck(view);
    }
}

fn may_fit(view: &View, free_nodes: Option<&FreeNodes>, class: &EquivalenceClass) -> bool {
    has_room(view, free_nodes, class.total, &class.demand) || view.may_preempt(&class.queue, &class.demand)
}

fn has_room(view: &View, free_nodes: Option<&FreeNodes>, total: Sizes, demand: &Demand) -> bool {
    total.fits_in(view.hosts.free())
        && free_nodes.is_none_or(|nodes| demand.chunks.iter().all(|chunk| has_nodes_for(chunk, nodes)))
}

fn has_nodes_for(chunk: &Chunk, free_nodes: &FreeNodes) -> bool {
    let each = Sizes::of(|name| chunk.amount(name).unwrap_or(0));
    // It may go to a node with no free CPU, and those are not counted.
    if each.cpus == 0 {
        return true;
    }
    let mut left = u64::from(chunk.count);
    for (free, nodes) in free_nodes.iter().rev().take_while(|(free, _)| free.cpus >= each.cpus) {
        left = left.saturating_sub(each.copies_in(*free) * nodes);
        if left == 0 {
            return true;
        }
    }
    false
}

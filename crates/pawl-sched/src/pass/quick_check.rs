//! Ruling jobs out without trying to place them. It never rules out a job that fits.

use crate::index::{EquivalenceClass, Sizes, Subqueue};
use crate::job::least_walltime;
use crate::view::View;
use pawl_model::job::Job;
use pawl_model::request::Chunk;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Jobs that fit or fail alike, apart from their lengths. The fields are addresses, which compare quickly.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SimilarJobs {
    class: usize,
    /// Set where it matters whose job it is.
    subqueue: Option<usize>,
}

impl SimilarJobs {
    pub fn of(class: &Arc<EquivalenceClass>, subqueue: Option<&Arc<Subqueue>>) -> Self {
        Self { class: Arc::as_ptr(class).addr(), subqueue: subqueue.map(|subqueue| Arc::as_ptr(subqueue).addr()) }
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

/// How many of the open nodes have just so much free.
type FreeNodes = BTreeMap<Sizes, u64>;

pub(super) struct QuickCheck {
    /// Those that may still fit.
    classes: Vec<Arc<EquivalenceClass>>,
    /// Counted at the first failure.
    free_nodes: Option<FreeNodes>,
    /// The lengths with which such jobs last failed to fit.
    failures: BTreeMap<SimilarJobs, Lengths>,
}

impl QuickCheck {
    fn new(classes: Vec<Arc<EquivalenceClass>>) -> Self {
        Self { classes, free_nodes: None, failures: BTreeMap::new() }
    }

    pub fn of_all_classes(view: &View) -> Self {
        Self::new(view.eligible.classes().cloned().collect())
    }

    pub fn of_classes_that_may_fit(view: &View) -> Self {
        Self::new(view.eligible.classes().filter(|class| may_fit(view, None, class)).cloned().collect())
    }

    pub fn classes(&self) -> &[Arc<EquivalenceClass>] {
        &self.classes
    }

    pub fn rules_out_all(&self) -> bool {
        self.classes.is_empty()
    }

    pub fn may_fit(&self, view: &View, class: &EquivalenceClass) -> bool {
        may_fit(view, self.free_nodes.as_ref(), class)
    }

    /// Whether a similar job that was no longer has failed to fit.
    pub fn has_failed(&self, similar: SimilarJobs, lengths: Lengths) -> bool {
        let failed = self.failures.get(&similar);
        failed.is_some_and(|failed| lengths.walltime >= failed.walltime && lengths.expected >= failed.expected)
    }

    pub fn note_failure(&mut self, similar: SimilarJobs, lengths: Lengths) {
        self.failures.insert(similar, lengths);
    }

    /// Drops their whole class, unless another owner's job of it might fit.
    pub fn rule_out(&mut self, similar: SimilarJobs) {
        self.classes.retain(|class| SimilarJobs::of(class, None) != similar);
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
    let fits = class.total.fits_in(view.hosts.free())
        && free_nodes.is_none_or(|nodes| class.demand.chunks.iter().all(|chunk| has_nodes_for(chunk, nodes)));
    fits || view.may_preempt(&class.queue, &class.demand)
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

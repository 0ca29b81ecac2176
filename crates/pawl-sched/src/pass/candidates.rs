//! The jobs that a pass has yet to consider, in queue order.
//!
//! At most [`WINDOW`] jobs are ranked. Beyond those, the shortest jobs of each equivalence class get their chance.

use crate::index::{EligibleJob, EquivalenceClass, QueuePosition, Subqueue};
use crate::priority::{Credentials, JobRank, Prediction, Ranker, sortable};
use crate::view::View;
use pawl_model::job::Job;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Bound;
use std::sync::Arc;

const WINDOW: usize = 2000;
const TRIES_BEYOND_WINDOW: usize = 16;

#[derive(Clone)]
pub(super) struct Candidate {
    pub job: Arc<Job>,
    pub class: Arc<EquivalenceClass>,
    pub subqueue: Arc<Subqueue>,
    pub rank: JobRank,
    pub prediction: Option<Prediction>,
    source: Source,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// The next job of its subqueue is ranked only once this one has been considered.
    HeadOfSubqueue,
    /// It was ranked together with the others of its subqueue that get a chance.
    Batch,
}

#[derive(Default)]
pub(super) struct Candidates {
    /// All that were ranked. They are kept to the end, because the pass knows classes and subqueues by their addresses.
    all: Vec<Candidate>,
    /// Positions in `all`.
    heap: BinaryHeap<Reverse<(JobRank, usize)>>,
    skipped: usize,
    has_more_beyond_window: bool,
}

impl Candidates {
    pub fn new(view: &View, ranker: &Ranker) -> Self {
        let mut candidates = Self::default();
        let eligible = view.eligible;
        let batch = if eligible.len() <= WINDOW { WINDOW } else { (WINDOW / eligible.subqueues().len()).max(2) };
        for (subqueue, entries) in eligible.by_subqueue() {
            let own = ranker.credentials(view, subqueue);
            if view.policy.reorders() {
                for entry in entries.values().take(batch) {
                    candidates.add(view, ranker, subqueue, &own, entry, Source::Batch);
                }
                candidates.has_more_beyond_window |= entries.len() > batch;
            } else if let Some((_, first)) = entries.get_min() {
                candidates.add(view, ranker, subqueue, &own, first, Source::HeadOfSubqueue);
            }
        }
        candidates
    }

    fn add(
        &mut self,
        view: &View,
        ranker: &Ranker,
        subqueue: &Arc<Subqueue>,
        own: &Credentials,
        entry: &EligibleJob,
        source: Source,
    ) {
        let EligibleJob { job, class } = entry.clone();
        let prediction = Ranker::predict(view, &job);
        let rank = ranker.rank_in(view, subqueue, own, &job, prediction);
        self.heap.push(Reverse((rank, self.all.len())));
        self.all.push(Candidate { job, class, subqueue: subqueue.clone(), rank, prediction, source });
    }

    fn add_after(&mut self, view: &View, ranker: &Ranker, last: &Candidate, entry: &EligibleJob) {
        self.add(view, ranker, &last.subqueue, &ranker.credentials(view, &last.subqueue), entry, last.source);
    }

    pub fn is_empty(&self) -> bool {
        self.heap.is_empty()
    }

    pub fn pop(&mut self) -> Option<Candidate> {
        let Reverse((_, position)) = self.heap.pop()?;
        Some(self.all[position].clone())
    }

    /// After a start. An array stays eligible, and is considered again in its own place.
    pub fn go_on_from(&mut self, view: &View, ranker: &Ranker, started: &Candidate) {
        let position = QueuePosition::of(&started.job);
        if let Some(entry) = view.eligible.next_in(&started.subqueue, Bound::Included(position))
            && (started.source == Source::HeadOfSubqueue || QueuePosition::of(&entry.job) == position)
        {
            self.add_after(view, ranker, started, entry);
        }
    }

    pub fn skip_job(&mut self, view: &View, ranker: &Ranker, skipped: &Candidate) {
        self.skipped += 1;
        if skipped.source != Source::HeadOfSubqueue {
            return;
        }
        let after = Bound::Excluded(QueuePosition::of(&skipped.job));
        if self.skipped >= WINDOW {
            self.has_more_beyond_window = true;
        } else if let Some(entry) = view.eligible.next_in(&skipped.subqueue, after) {
            self.add_after(view, ranker, skipped, entry);
        }
    }

    /// No more jobs of the subqueue are ranked.
    pub fn skip_subqueue(&mut self) {
        self.skipped += 1;
    }

    pub fn look_beyond_window(&mut self, view: &View, ranker: &Ranker, classes: &[Arc<EquivalenceClass>]) {
        if !std::mem::take(&mut self.has_more_beyond_window) {
            return;
        }
        for class in classes {
            for job in view.eligible.shortest(class).take(TRIES_BEYOND_WINDOW) {
                let subqueue = Arc::new(Subqueue::of(job));
                let entry = EligibleJob { job: job.clone(), class: class.clone() };
                self.add(view, ranker, &subqueue, &ranker.credentials(view, &subqueue), &entry, Source::Batch);
            }
        }
    }

    /// The learned policy backfills in another order than it picks top jobs.
    pub fn sort_for_learned_backfill(&mut self) {
        let mut rest = std::mem::take(&mut self.heap).into_vec();
        for Reverse((rank, position)) in &mut rest {
            rank.learned = self.all[*position].prediction.map_or(0, |prediction| sortable(prediction.backfill_order()));
        }
        self.heap = rest.into();
    }
}

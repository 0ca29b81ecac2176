//! The jobs that a pass has yet to consider, in queue order.
//!
//! Subqueues are opened, and their jobs ranked, only once one of them could be next. About [`WINDOW`] jobs are ranked.
//! Beyond those, the shortest and the smallest jobs of each equivalence class get their chance, and then the subqueues
//! that are left.

use crate::index::{EligibleJob, EquivalenceClass, Head, Heads, QueueAndQos, QueuePosition, Subqueue};
use crate::priority::{Credentials, JobRank, Prediction, Ranker, sortable};
use crate::view::View;
use foldhash::{HashMap, HashSet};
use pawl_model::Name;
use pawl_model::job::Job;
use pawl_model::value::Entity;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Bound;
use std::sync::Arc;

const WINDOW: usize = 2000;
const TRIES_BEYOND_WINDOW: usize = 16;
/// So many owners of each queue, and subqueues of each owner, are opened even if others have used up the window.
const ALWAYS_OPENED: usize = 16;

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

/// Subqueues that have yet to be opened, the oldest first.
struct Cursor {
    /// As they were when the pass began. Its starts move a subqueue back, where it would be met again.
    heads: Heads,
    over: Over,
    next: Head,
    /// No job of these subqueues that is as old as the next head comes before this.
    best: JobRank,
    opened: usize,
}

#[derive(Clone, Copy)]
enum Over {
    /// The first subqueue of each owner in a queue and QoS.
    Owners,
    /// The other subqueues of one owner.
    Payers,
}

impl Over {
    /// The members that all the subqueues have in common.
    fn common(self) -> &'static [Entity] {
        match self {
            Self::Owners => &[],
            Self::Payers => &[Entity::User, Entity::Group],
        }
    }
}

/// A position in `Candidates::cursors` or in `Candidates::all`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Cursor(usize),
    Job(usize),
}

/// The members none of whose jobs in a queue and QoS can start.
#[derive(Default)]
struct Closed {
    to_everyone: bool,
    members: HashMap<Entity, HashSet<Name>>,
}

#[derive(Default)]
pub(super) struct Candidates {
    /// All that were ranked. They are kept to the end, because the pass knows classes and subqueues by their addresses.
    all: Vec<Candidate>,
    cursors: Vec<Cursor>,
    heap: BinaryHeap<Reverse<(JobRank, Item)>>,
    /// How many jobs of a subqueue are ranked, if the policy reorders them.
    batch: usize,
    /// How many subqueues each kind of cursor has opened in this window.
    opened: [usize; 2],
    /// The cursors that have come to the end of the window.
    postponed: VecDeque<usize>,
    closed: HashMap<QueueAndQos, Closed>,
    skipped: usize,
    has_more_beyond_window: bool,
    has_looked_beyond_window: bool,
    /// Whether the learned policy has picked its first top job.
    is_backfilling: bool,
}

fn backfill_key(prediction: Option<Prediction>) -> i64 {
    prediction.map_or(0, |prediction| sortable(prediction.backfill_order()))
}

impl Candidates {
    pub fn new(view: &View, ranker: &Ranker) -> Self {
        let eligible = view.eligible;
        let batch = if eligible.len() <= WINDOW { WINDOW } else { (WINDOW / eligible.subqueues().len()).max(2) };
        let mut candidates = Self { batch, ..Self::default() };
        for heads in eligible.heads() {
            candidates.add_cursor(view, ranker, heads, Over::Owners, heads.of_next_owner(None));
        }
        candidates
    }

    fn add_cursor(&mut self, view: &View, ranker: &Ranker, heads: &Heads, over: Over, first: Option<Head>) {
        let Some(next) = first else { return };
        let best = ranker.best_rank(view, &next.subqueue, over.common());
        self.cursors.push(Cursor { heads: heads.clone(), over, next, best, opened: 0 });
        self.enqueue_cursor(self.cursors.len() - 1);
    }

    fn enqueue_cursor(&mut self, position: usize) {
        let cursor = &self.cursors[position];
        self.heap.push(Reverse((cursor.best.as_old_as(cursor.next.age), Item::Cursor(position))));
    }

    /// Opens the cursor's next subqueue.
    fn advance(&mut self, view: &View, ranker: &Ranker, position: usize) {
        let Cursor { over, opened, .. } = self.cursors[position];
        let Head { age, subqueue } = self.cursors[position].next.clone();
        if self.is_closed(&subqueue, over.common()) {
            return;
        }
        if !self.is_closed(&subqueue, &Entity::ALL) {
            if opened >= ALWAYS_OPENED && self.opened[over as usize] >= WINDOW {
                self.has_more_beyond_window = true;
                return self.postponed.push_back(position);
            }
            self.opened[over as usize] += 1;
            self.cursors[position].opened += 1;
            self.open(view, ranker, &subqueue);
        }
        let heads = self.cursors[position].heads.clone();
        let of_same_owner = heads.of_same_owner(&subqueue, Some(age));
        let next = match over {
            Over::Owners => {
                self.add_cursor(view, ranker, &heads, Over::Payers, of_same_owner);
                heads.of_next_owner(Some(age))
            }
            Over::Payers => of_same_owner,
        };
        if let Some(next) = next {
            // A start raises its owner's usage, and the old bound would put all their other subqueues before any job.
            self.cursors[position].best = ranker.best_rank(view, &next.subqueue, over.common());
            self.cursors[position].next = next;
            self.enqueue_cursor(position);
        }
    }

    fn open(&mut self, view: &View, ranker: &Ranker, subqueue: &Arc<Subqueue>) {
        let Some(entries) = view.eligible.of_subqueue(subqueue) else { return };
        let own = ranker.credentials(view, subqueue);
        if view.policy.reorders() {
            for entry in entries.values().take(self.batch) {
                self.add(view, ranker, subqueue, &own, entry, Source::Batch);
            }
            self.has_more_beyond_window |= entries.len() > self.batch;
        } else if let Some((_, first)) = entries.get_min() {
            self.add(view, ranker, subqueue, &own, first, Source::HeadOfSubqueue);
        }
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
        let mut rank = ranker.rank_in(view, subqueue, own, &job, prediction);
        if self.is_backfilling {
            rank.learned = backfill_key(prediction);
        }
        self.heap.push(Reverse((rank, Item::Job(self.all.len()))));
        self.all.push(Candidate { job, class, subqueue: subqueue.clone(), rank, prediction, source });
    }

    fn add_after(&mut self, view: &View, ranker: &Ranker, last: &Candidate, entry: &EligibleJob) {
        self.add(view, ranker, &last.subqueue, &ranker.credentials(view, &last.subqueue), entry, last.source);
    }

    /// None at the end of the window.
    pub fn pop(&mut self, view: &View, ranker: &Ranker) -> Option<Candidate> {
        loop {
            match self.heap.pop()? {
                Reverse((_, Item::Cursor(position))) => self.advance(view, ranker, position),
                Reverse((_, Item::Job(position))) if self.is_closed(&self.all[position].subqueue, &Entity::ALL) => {}
                Reverse((_, Item::Job(position))) => return Some(self.all[position].clone()),
            }
        }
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

    pub fn skipped(&self) -> usize {
        self.skipped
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

    /// No more jobs come of this subqueue's user, group or project, or of anyone, in its queue and QoS.
    pub fn skip_all_of(&mut self, subqueue: &Subqueue, entity: Entity) {
        self.skipped += 1;
        let closed = self.closed.entry(subqueue.place.clone()).or_default();
        if entity == Entity::Everyone {
            closed.to_everyone = true;
        } else {
            closed.members.entry(entity).or_default().insert(subqueue.payer.member(entity).clone());
        }
        // The subqueue gives back its place in the window, or enough such would keep free jobs from their turn.
        self.opened = self.opened.map(|opened| opened.saturating_sub(1));
        if let Some(position) = self.postponed.pop_front() {
            self.enqueue_cursor(position);
        }
    }

    fn is_closed(&self, subqueue: &Subqueue, by: &[Entity]) -> bool {
        let Some(Closed { to_everyone, members }) = self.closed.get(&subqueue.place) else { return false };
        let is_closed_by =
            |entity: &Entity| members.get(entity).is_some_and(|names| names.contains(subqueue.payer.member(*entity)));
        *to_everyone || by.iter().any(is_closed_by)
    }

    pub fn has_more_beyond_window(&self) -> bool {
        (self.has_more_beyond_window && !self.has_looked_beyond_window) || !self.postponed.is_empty()
    }

    /// The first time, at the shortest and the smallest jobs of these classes. After that, at another window of subqueues.
    pub fn look_beyond_window(&mut self, view: &View, ranker: &Ranker, classes: &[Arc<EquivalenceClass>]) {
        if std::mem::replace(&mut self.has_looked_beyond_window, true) {
            self.opened = [0; 2];
            for position in std::mem::take(&mut self.postponed) {
                self.enqueue_cursor(position);
            }
            return;
        }
        for class in classes {
            let shortest = view.eligible.shortest(class).take(TRIES_BEYOND_WINDOW);
            let smallest = view.eligible.smallest(class).take(TRIES_BEYOND_WINDOW);
            let mut met = HashSet::default();
            for job in shortest.chain(smallest).filter(|job| met.insert(job.id)) {
                let subqueue = Arc::new(Subqueue::of(job));
                let entry = EligibleJob { job: job.clone(), class: class.clone() };
                self.add(view, ranker, &subqueue, &ranker.credentials(view, &subqueue), &entry, Source::Batch);
            }
        }
    }

    /// The learned policy backfills in another order than it picks top jobs.
    pub fn sort_for_learned_backfill(&mut self) {
        self.is_backfilling = true;
        let mut rest = std::mem::take(&mut self.heap).into_vec();
        for Reverse((rank, item)) in &mut rest {
            if let Item::Job(position) = item {
                rank.learned = backfill_key(self.all[*position].prediction);
            }
        }
        self.heap = rest.into();
    }
}

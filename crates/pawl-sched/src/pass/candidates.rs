//! The jobs that a pass has yet to consider, in queue order.
//!
//! Subqueues are opened, and their jobs ranked, only once one of them could be next. The window ends with about
//! [`WINDOW`] ranked jobs, or [`MOST_SKIPPED`] skipped ones where subqueues are in order. Beyond it, the shortest and the
//! smallest jobs of each equivalence class get their chance, and then the subqueues that are left.
//!
//! Subqueues are met owner by owner or, where fair share leads, along its tree (`by_share.rs`).

mod by_share;

use crate::index::{EligibleJob, EquivalenceClass, Head, Heads, QueueAndQos, QueuePosition, Subqueue};
use crate::job::sortable;
use crate::priority::{Credentials, JobRank, Prediction, Ranker};
use crate::view::View;
use by_share::ByShare;
use foldhash::{HashMap, HashSet};
use pawl_model::Name;
use pawl_model::job::Job;
use pawl_model::value::Entity;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Bound;
use std::sync::Arc;

const WINDOW: usize = 2000;
/// Once so many jobs have been skipped, no subqueue is followed beyond its next job that is skipped.
const MOST_SKIPPED: usize = 1000;
/// So many jobs of a subqueue are ranked at once, however many subqueues there are.
const LEAST_BATCH: usize = 2;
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
    /// It was ranked together with others of its subqueue.
    Batch,
}

/// Subqueues that have yet to be opened, the oldest first.
struct Cursor {
    /// As they were when the pass began. Its starts move a subqueue back, where it would be met again.
    heads: Heads,
    over: Over,
    next: Head,
    /// No job of these subqueues comes before this.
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

/// A position in `Candidates::cursors`, among the cursors of `Candidates::by_share`, or in `Candidates::all`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Cursor(usize),
    ShareCursor(usize),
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
    by_share: ByShare,
    heap: BinaryHeap<Reverse<(JobRank, Item)>>,
    /// How many jobs of a subqueue are ranked at once, at most.
    batch: usize,
    /// How many subqueues each kind of cursor may open in a window, and how many each has opened in this one.
    most_opened: usize,
    opened: [usize; 2],
    /// The cursors that have come to the end of the window.
    postponed: VecDeque<usize>,
    closed: HashMap<QueueAndQos, Closed>,
    skipped: usize,
    /// The subqueues that have jobs beyond the window.
    cut_short: Vec<Arc<Subqueue>>,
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
        let mut candidates = Self { batch: WINDOW, most_opened: WINDOW, ..Self::default() };
        if eligible.len() > WINDOW {
            candidates.batch = (WINDOW / eligible.subqueues().len()).max(LEAST_BATCH);
            if view.policy.ranks_in_batches() {
                candidates.most_opened = WINDOW / LEAST_BATCH;
            }
        }
        for (place, heads) in eligible.heads() {
            match eligible.share_heads(place) {
                Some(share_heads) => candidates.go_by_share(view, ranker, share_heads, heads),
                None => candidates.go_by_owner(view, ranker, heads),
            }
        }
        candidates
    }

    fn go_by_owner(&mut self, view: &View, ranker: &Ranker, heads: &Heads) {
        self.add_cursor(view, ranker, heads, Over::Owners, heads.of_next_owner(None));
    }

    fn add_cursor(&mut self, view: &View, ranker: &Ranker, heads: &Heads, over: Over, first: Option<Head>) {
        let Some(next) = first else { return };
        let best = ranker.best_rank(view, &next.subqueue, &next.age, over.common());
        self.cursors.push(Cursor { heads: heads.clone(), over, next, best, opened: 0 });
        self.enqueue_cursor(self.cursors.len() - 1);
    }

    fn enqueue_cursor(&mut self, position: usize) {
        self.heap.push(Reverse((self.cursors[position].best, Item::Cursor(position))));
    }

    /// Opens the cursor's next subqueue.
    fn advance(&mut self, view: &View, ranker: &Ranker, position: usize) {
        let Cursor { over, opened, .. } = self.cursors[position];
        let Head { age, subqueue } = self.cursors[position].next.clone();
        if self.is_closed(&subqueue, over.common()) {
            return;
        }
        if !self.is_closed(&subqueue, &Entity::ALL) && !self.by_share.has_opened(&subqueue) {
            if opened >= ALWAYS_OPENED && self.opened[over as usize] >= self.most_opened {
                return self.postponed.push_back(position);
            }
            self.opened[over as usize] += 1;
            self.cursors[position].opened += 1;
            self.open(view, ranker, &subqueue);
        }
        let heads = self.cursors[position].heads.clone();
        let of_same_owner = heads.of_same_owner(&subqueue, Some(&age));
        let next = match over {
            Over::Owners => {
                self.add_cursor(view, ranker, &heads, Over::Payers, of_same_owner);
                heads.of_next_owner(Some(age))
            }
            Over::Payers => of_same_owner,
        };
        if let Some(next) = next {
            // A start raises its owner's usage, and the old bound would put all their other subqueues before any job.
            self.cursors[position].best = ranker.best_rank(view, &next.subqueue, &next.age, over.common());
            self.cursors[position].next = next;
            self.enqueue_cursor(position);
        }
    }

    fn open(&mut self, view: &View, ranker: &Ranker, subqueue: &Arc<Subqueue>) {
        if !view.policy.ranks_in_batches() {
            return self.add_head(view, ranker, subqueue, Bound::Unbounded);
        }
        let Some(mut entries) = view.eligible.in_subqueue(subqueue, Bound::Unbounded) else { return };
        let own = ranker.credentials(view, subqueue);
        for entry in entries.by_ref().take(self.batch) {
            self.add(view, ranker, subqueue, &own, entry);
        }
        if entries.next().is_some() {
            self.cut_short.push(subqueue.clone());
        }
    }

    /// The next job of a subqueue and, under a formula or sort keys, those that may overtake it.
    fn add_head(&mut self, view: &View, ranker: &Ranker, subqueue: &Arc<Subqueue>, from: Bound<QueuePosition>) {
        let Some(entries) = view.eligible.in_subqueue(subqueue, from) else { return };
        let own = ranker.credentials(view, subqueue);
        let known = self.all.len();
        for entry in entries.take(self.batch.max(TRIES_BEYOND_WINDOW)) {
            let rank = self.add(view, ranker, subqueue, &own, entry);
            if !view.policy.reorders() || !Ranker::may_be_overtaken(view, &entry.job, &rank) {
                break;
            }
        }
        if let Some(head) = self.all[known..].last_mut() {
            head.source = Source::HeadOfSubqueue;
        }
    }

    fn add(
        &mut self,
        view: &View,
        ranker: &Ranker,
        subqueue: &Arc<Subqueue>,
        own: &Credentials,
        entry: &EligibleJob,
    ) -> JobRank {
        let EligibleJob { job, class } = entry.clone();
        let prediction = Ranker::predict(view, &job);
        let mut rank = ranker.rank_in(view, own, &job, prediction);
        if self.is_backfilling {
            rank.learned = backfill_key(prediction);
        }
        self.heap.push(Reverse((rank, Item::Job(self.all.len()))));
        self.all.push(Candidate { job, class, subqueue: subqueue.clone(), rank, prediction, source: Source::Batch });
        rank
    }

    /// None at the end of the window.
    pub fn pop(&mut self, view: &View, ranker: &Ranker) -> Option<Candidate> {
        loop {
            match self.heap.pop()? {
                Reverse((_, Item::Cursor(position))) => self.advance(view, ranker, position),
                Reverse((_, Item::ShareCursor(position))) => self.advance_by_share(view, ranker, position),
                Reverse((_, Item::Job(position))) if self.is_closed(&self.all[position].subqueue, &Entity::ALL) => {}
                Reverse((_, Item::Job(position))) => return Some(self.all[position].clone()),
            }
        }
    }

    /// After a start. An array stays eligible, and is considered again in its own place.
    pub fn go_on_from(&mut self, view: &View, ranker: &Ranker, started: &Candidate) {
        let Candidate { job, subqueue, source, .. } = started;
        let from = Bound::Included(view.eligible.position(job));
        if *source == Source::HeadOfSubqueue {
            return self.add_head(view, ranker, subqueue, from);
        }
        let next = view.eligible.in_subqueue(subqueue, from).and_then(|mut entries| entries.next());
        if let Some(entry) = next.filter(|entry| entry.job.id == job.id) {
            self.add(view, ranker, subqueue, &ranker.credentials(view, subqueue), entry);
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
        if self.skipped >= MOST_SKIPPED {
            self.cut_short.push(skipped.subqueue.clone());
        } else {
            self.add_head(view, ranker, &skipped.subqueue, Bound::Excluded(view.eligible.position(&skipped.job)));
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
        let is_open = |subqueue: &Arc<Subqueue>| !self.is_closed(subqueue, &Entity::ALL);
        !self.postponed.is_empty() || (!self.has_looked_beyond_window && self.cut_short.iter().any(is_open))
    }

    /// The first time, at the shortest and the smallest jobs of these classes. After that, at another window of subqueues.
    pub fn look_beyond_window(
        &mut self,
        view: &View,
        ranker: &Ranker,
        classes: impl FnOnce() -> Vec<Arc<EquivalenceClass>>,
    ) {
        if std::mem::replace(&mut self.has_looked_beyond_window, true) {
            self.opened = [0; 2];
            for position in std::mem::take(&mut self.postponed) {
                self.enqueue_cursor(position);
            }
            return;
        }
        for class in &classes() {
            let shortest = view.eligible.shortest(class).take(TRIES_BEYOND_WINDOW);
            let smallest = view.eligible.smallest(class).take(TRIES_BEYOND_WINDOW);
            let mut met = HashSet::default();
            for job in shortest.chain(smallest).filter(|job| met.insert(job.id)) {
                let subqueue = Arc::new(Subqueue::of(job));
                let entry = EligibleJob { job: job.clone(), class: class.clone() };
                self.add(view, ranker, &subqueue, &ranker.credentials(view, &subqueue), &entry);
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

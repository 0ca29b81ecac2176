//! One walk down the line: start what fits, keep room for the first jobs that do not, and backfill around them.
//!
//! Its work is bounded. It ends once no waiting shape could fit, and it ranks at most [`WINDOW`] jobs; beyond those,
//! the shortest jobs of each shape get their chance.

use crate::View;
use crate::decide::{Request, Start, least_length};
use crate::hosts::{Sizes, sizes};
use crate::learned::Guess;
use crate::line::{Entry, Shape, Stream, Ticket};
use crate::place::Search;
use crate::plan::{Plan, Plans, SOME_DAY};
use crate::preempt::{PreemptMethod, Victims};
use crate::rank::{Credentials, Rank, Ranker, sortable};
use pawl_model::attribute::{QueueKey, ServerKey};
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::{Lack, Wait};
use pawl_model::site::Queue;
use pawl_model::{Name, Time};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Bound;
use std::sync::Arc;

const WINDOW: usize = 2000;
const TRIES_BEYOND_WINDOW: usize = 16;
/// How many jobs of a lane may turn out to have nothing to reserve before it is given up.
const VAIN_PLANS: usize = 32;
/// Seconds until a plan that rests on a guess, or an order that time alone changes, is looked at again.
const REVIEW: Time = 10;

pub enum Decision {
    Start(Arc<Job>, Start),
    /// These must go before this job can start.
    Preempt(JobId, Victims),
}

struct Candidate {
    stream: Arc<Stream>,
    entry: Entry,
    guess: Option<Guess>,
    is_in_order: bool,
}

/// The jobs that share one count of reservations: those of a queue with its own nodes or depth, else all others.
#[derive(Default)]
struct Lane {
    plans: u64,
    vain: usize,
    halted_by: Option<JobId>,
}

/// A shape by its address, and a stream too where room depends on whose job it is.
type Kind = (usize, usize);

pub struct Pass {
    ranker: Ranker,
    heap: BinaryHeap<Reverse<(Rank, usize)>>,
    candidates: Vec<Candidate>,
    /// The shapes that may still fit.
    hopeful: Vec<Arc<Shape>>,
    /// What the open nodes have free, each with how many have just that. It is made at the first failure.
    rooms: Option<BTreeMap<Sizes, u64>>,
    /// The shortest walltime and expected length with which each kind has found no room.
    failures: BTreeMap<Kind, (u64, u64)>,
    unplannable: Vec<Kind>,
    lanes: BTreeMap<Option<Name>, Lane>,
    plans: Plans,
    /// Under the learned policy, the first job with a plan.
    head: Option<Guess>,
    /// The candidate that was last started.
    started: Option<usize>,
    has_more: bool,
    examined: usize,
    /// Set if nothing is to be started: what would be, and what waits for its victims.
    dry: Option<BTreeMap<JobId, Option<Wait>>>,
}

/// What a pass would plan now.
pub struct PassPreview {
    pub(crate) ranker: Ranker,
    pub(crate) plans: Plans,
    pub(crate) verdicts: BTreeMap<JobId, Option<Wait>>,
    halts: BTreeMap<Option<Name>, JobId>,
    head: Option<Guess>,
}

fn lane_of(view: &View, queue: &Queue) -> Option<Name> {
    let is_apart = queue.reservation.is_some()
        || queue.settings.has(QueueKey::BACKFILL_DEPTH)
        || view.hosts.has_tied_to(&queue.name);
    is_apart.then(|| queue.name.clone())
}

fn expected_length(job: &Job, guess: Option<Guess>, head: Option<Guess>) -> Option<u64> {
    // A job without a walltime could delay the head without bound.
    let guessed = || guess.filter(|_| least_length(job).is_some())?.length(head?);
    job.spec.scheduling.soft_walltime.or_else(guessed)
}

impl PassPreview {
    pub fn of(view: &View) -> Self {
        let mut pass = Pass::over(view, view.eligible.shapes().cloned().collect());
        pass.dry = Some(BTreeMap::new());
        pass.next(view);
        let halts = pass.lanes.into_iter().filter_map(|(name, lane)| Some((name, lane.halted_by?))).collect();
        Self { ranker: pass.ranker, plans: pass.plans, verdicts: pass.dry.unwrap_or_default(), halts, head: pass.head }
    }

    pub fn is_reserved(&self, job: JobId) -> bool {
        self.plans.all.iter().any(|plan| plan.job == job)
    }

    pub fn start_of(&self, job: JobId) -> Option<Time> {
        self.plans.all.iter().find(|plan| plan.job == job && plan.start < SOME_DAY).map(|plan| plan.start)
    }

    pub(crate) fn halt(&self, view: &View, queue: &Queue) -> Option<JobId> {
        self.halts.get(&lane_of(view, queue)).copied()
    }

    /// The plans that this job must keep clear of.
    pub(crate) fn ahead_of(&self, job: JobId) -> std::borrow::Cow<'_, Plans> {
        if !self.is_reserved(job) {
            return std::borrow::Cow::Borrowed(&self.plans);
        }
        let mut plans = Plans::NONE.clone();
        self.plans.all.iter().take_while(|plan| plan.job != job).for_each(|plan| plans.add(plan.clone()));
        std::borrow::Cow::Owned(plans)
    }

    pub(crate) fn expected_length(&self, view: &View, job: &Job) -> Option<u64> {
        expected_length(job, Ranker::guess(view, job), self.head)
    }
}

impl Pass {
    /// None if no job could start, which is found without looking at any.
    pub fn new(view: &View) -> Option<Self> {
        let hopeful: Vec<_> = view.eligible.shapes().filter(|shape| is_hopeful(view, None, shape)).cloned().collect();
        (!hopeful.is_empty() && view.server.settings.is_on(ServerKey::SCHEDULING)).then(|| Self::over(view, hopeful))
    }

    fn over(view: &View, hopeful: Vec<Arc<Shape>>) -> Self {
        let mut pass = Self {
            ranker: Ranker::new(view),
            heap: BinaryHeap::new(),
            candidates: Vec::new(),
            hopeful,
            rooms: None,
            failures: BTreeMap::new(),
            unplannable: Vec::new(),
            lanes: BTreeMap::new(),
            plans: Plans::NONE.clone(),
            head: None,
            started: None,
            has_more: false,
            examined: 0,
            dry: None,
        };
        let is_in_order = !view.policy.reorders();
        let each = if view.eligible.len() <= WINDOW { WINDOW } else { (WINDOW / view.eligible.streams().len()).max(2) };
        for (stream, entries) in view.eligible.by_stream() {
            let own = pass.ranker.credentials(view, stream);
            if is_in_order {
                entries
                    .get_min()
                    .into_iter()
                    .for_each(|(_, entry)| pass.offer(view, stream, &own, entry.clone(), true));
            } else {
                entries.values().take(each).for_each(|entry| pass.offer(view, stream, &own, entry.clone(), false));
                pass.has_more |= entries.len() > each;
            }
        }
        pass
    }

    /// `is_in_order`: the next job of its stream is offered only once this one has been looked at.
    fn offer(&mut self, view: &View, stream: &Arc<Stream>, own: &Credentials, entry: Entry, is_in_order: bool) {
        let guess = Ranker::guess(view, &entry.job);
        let rank = self.ranker.rank_in(view, stream, own, &entry.job, guess);
        self.heap.push(Reverse((rank, self.candidates.len())));
        self.candidates.push(Candidate { stream: stream.clone(), entry, guess, is_in_order });
    }

    fn offer_from(&mut self, view: &View, stream: &Arc<Stream>, from: Bound<Ticket>, is_in_order: bool) {
        if let Some(entry) = view
            .eligible
            .next_in(stream, from)
            .filter(|entry| is_in_order || from == Bound::Included(Ticket::of(&entry.job)))
        {
            self.offer(view, stream, &self.ranker.credentials(view, stream), entry.clone(), is_in_order);
        }
    }

    /// When the line should be looked at again even if nothing happens.
    pub fn review(&self, view: &View) -> Option<Time> {
        let is_unsettled = view.policy.reorders()
            || view.policy.needs_shares()
            || view.policy.preemption.by_soft_limit
            || !self.unplannable.is_empty()
            || self.plans.all.iter().any(|plan| plan.start >= SOME_DAY);
        self.plans.starts().chain(is_unsettled.then_some(view.now + REVIEW)).min()
    }

    /// The caller applies each decision before it asks for the next.
    pub fn next(&mut self, view: &View) -> Option<Decision> {
        if let Some(position) = self.started.take() {
            let Candidate { stream, entry, is_in_order, .. } = &self.candidates[position];
            let stream = stream.clone();
            let ticket = Ticket::of(&entry.job);
            let is_in_order = *is_in_order;
            if view.policy.needs_shares() {
                self.ranker.shares.charge(&stream.payer, view.policy.rate(&entry.job, view.server) as f64 / 1000.0);
            }
            self.hopeful.retain(|shape| is_hopeful(view, self.rooms.as_ref(), shape));
            // An array stays in line, and goes on from its own place.
            if !self.hopeful.is_empty() {
                self.offer_from(view, &stream, Bound::Included(ticket), is_in_order);
            }
        }
        while !self.hopeful.is_empty() {
            let Some(Reverse((rank, position))) = self.heap.pop().or_else(|| self.look_beyond_window(view)) else {
                break;
            };
            self.examined += 1;
            let (decision, is_stream_over) = self.consider(view, position, rank);
            if matches!(decision, Some(Decision::Start(..))) {
                self.started = Some(position);
                self.examined = self.examined - 1;
                return decision;
            }
            let Candidate { stream, entry, is_in_order, .. } = &self.candidates[position];
            if *is_in_order && !is_stream_over {
                self.has_more |= self.examined >= WINDOW;
                if self.examined < WINDOW {
                    self.offer_from(view, &stream.clone(), Bound::Excluded(Ticket::of(&entry.job)), true);
                }
            }
            if decision.is_some() {
                return decision;
            }
        }
        None
    }

    fn look_beyond_window(&mut self, view: &View) -> Option<Reverse<(Rank, usize)>> {
        if std::mem::take(&mut self.has_more) && self.dry.is_none() {
            for shape in self.hopeful.clone() {
                for job in view.eligible.shortest(&shape).take(TRIES_BEYOND_WINDOW) {
                    let stream = Arc::new(Stream::of(job));
                    self.offer(
                        view,
                        &stream,
                        &self.ranker.credentials(view, &stream),
                        Entry { job: job.clone(), shape: shape.clone() },
                        false,
                    );
                }
            }
        }
        self.heap.pop()
    }

    /// Also says whether the rest of the job's stream can be left out.
    fn consider(&mut self, view: &View, position: usize, rank: Rank) -> (Option<Decision>, bool) {
        let Candidate { stream, entry: Entry { job, shape }, guess, .. } = &self.candidates[position];
        let Some(queue) = view.queues.get(&job.queue) else { return (None, true) };
        let lane_name = lane_of(view, queue);
        let lane = self.lanes.entry(lane_name.clone()).or_default();
        let depth = || {
            queue
                .settings
                .get(QueueKey::BACKFILL_DEPTH)
                .or(view.server.settings.get(ServerKey::BACKFILL_DEPTH))
                .unwrap_or(1)
        };
        let has_place =
            queue.reservation.is_none() && lane.vain < VAIN_PLANS && (view.policy.is_strict || lane.plans < depth());
        if lane.halted_by.is_some()
            || (self.dry.is_some() && !has_place && !view.may_preempt(&job.queue, &job.spec.demand))
        {
            return (None, true);
        }

        let is_personal = view.is_personal(&job.spec.demand) || view.may_preempt(&job.queue, &job.spec.demand);
        let kind = (Arc::as_ptr(shape) as usize, if is_personal { Arc::as_ptr(stream) as usize } else { 0 });
        let may_reserve = has_place
            && !rank.is_over_soft_limit
            && !job.spec.scheduling.is_never_top_job
            && !self.unplannable.contains(&kind)
            && !self.plans.all.iter().any(|plan| plan.job == job.id);
        let is_hopeful = is_hopeful(view, self.rooms.as_ref(), shape);
        if !is_hopeful && !may_reserve {
            return (None, false);
        }
        let expected = expected_length(job, *guess, self.head);
        let lengths = (least_length(job).unwrap_or(u64::MAX), expected.or(least_length(job)).unwrap_or(u64::MAX));
        let may_fit =
            is_hopeful && self.failures.get(&kind).is_none_or(|failed| lengths.0 < failed.0 || lengths.1 < failed.1);
        let Some(job) = view.jobs.get(&job.id).filter(|job| (may_fit || may_reserve) && job.is_eligible()) else {
            return (None, false);
        };

        let mut request = Request::new(*view, job, queue, &self.plans);
        match request.gate() {
            Some(Wait::Pool { .. }) => {}
            Some(Wait::Limit(breach)) => return (None, breach.resource.is_none()),
            Some(wait) => return (None, !matches!(wait, Wait::ArrayCap | Wait::Calendar { would_cross: true, .. })),
            None if self.ranker.is_below_threshold(view, job) => return (None, false),
            None if may_fit => {
                let stated = std::mem::replace(&mut request.expected, expected);
                let found = request.fit(Search::Quick).or_else(|lack| {
                    view.may_preempt(&job.queue, &job.spec.demand)
                        .then(|| request.displace(&self.ranker))
                        .flatten()
                        .ok_or(lack)
                });
                request.expected = stated;
                match found {
                    Ok(start) if start.victims.values().all(|method| *method == PreemptMethod::Suspend) => {
                        if let Some(verdicts) = &mut self.dry {
                            verdicts.insert(job.id, None);
                            return (None, false);
                        }
                        request.expected = expected;
                        let start = request.number_slots(start);
                        let end = request.claim(view.now, job.walltime()).expected_end;
                        self.plans.note_start(job, end);
                        return (Some(Decision::Start(job.clone(), start)), false);
                    }
                    Ok(Start { chunks, mut victims, .. }) => {
                        self.plans.add(Plan::new(&request, view.now + 1, chunks));
                        victims.retain(|_, method| !matches!(method, PreemptMethod::Suspend | PreemptMethod::Await));
                        let Some(verdicts) = &mut self.dry else {
                            return (Some(Decision::Preempt(job.id, victims)), false);
                        };
                        verdicts.insert(job.id, Some(Wait::Preempting));
                        return (None, false);
                    }
                    Err(lack) => {
                        self.failures.insert(kind, if lack == Lack::Reserved { lengths } else { (0, 0) });
                        if self.dry.is_none() {
                            note_failure(
                                view,
                                &mut self.rooms,
                                &mut self.hopeful,
                                Some(kind.0).filter(|_| lack != Lack::Reserved && !is_personal),
                            );
                        }
                    }
                }
            }
            None => {}
        }
        if !may_reserve || self.hopeful.is_empty() {
            return (None, false);
        }

        let plan = if view.policy.is_strict { None } else { request.plan() };
        let lane = self.lanes.entry(lane_name).or_default();
        match plan {
            None if view.policy.is_strict && view.never_fits(job, queue).is_none() => lane.halted_by = Some(job.id),
            None => {
                lane.vain += 1;
                self.unplannable.push(kind);
            }
            Some(plan) => {
                lane.plans += 1;
                self.plans.add(plan);
                if self.head.is_none() && guess.is_some() {
                    self.head = *guess;
                    self.turn_to_backfill();
                }
            }
        }
        (None, false)
    }

    /// The learned policy backfills in another order than it reserves.
    fn turn_to_backfill(&mut self) {
        let mut rest = std::mem::take(&mut self.heap).into_vec();
        for Reverse((rank, position)) in &mut rest {
            rank.learned = self.candidates[*position].guess.map_or(0, |guess| sortable(guess.backfill_order()));
        }
        self.heap = rest.into();
    }
}

/// A quick check that never says no to a shape that fits.
fn is_hopeful(view: &View, rooms: Option<&BTreeMap<Sizes, u64>>, shape: &Shape) -> bool {
    let has_rooms = |rooms: &BTreeMap<Sizes, u64>| {
        shape.demand.chunks.iter().all(|chunk| {
            let each = sizes(|name| chunk.amount(name).unwrap_or(0));
            let copies =
                |free: &Sizes| (0..each.len()).filter_map(|kind| free[kind].checked_div(each[kind])).min().unwrap_or(0);
            let mut left = u64::from(chunk.count);
            each[0] == 0
                || rooms.iter().rev().take_while(|(free, _)| free[0] >= each[0]).any(|(free, nodes)| {
                    left = left.saturating_sub(copies(free) * nodes);
                    left == 0
                })
        })
    };
    let fits =
        shape.total.iter().zip(view.hosts.free()).all(|(wanted, free)| *wanted <= free) && rooms.is_none_or(has_rooms);
    fits || view.may_preempt(&shape.queue, &shape.demand)
}

/// `hopeless` is the address of a shape that no job can be started in.
fn note_failure(
    view: &View,
    rooms: &mut Option<BTreeMap<Sizes, u64>>,
    hopeful: &mut Vec<Arc<Shape>>,
    hopeless: Option<usize>,
) {
    hopeful.retain(|shape| Some(Arc::as_ptr(shape) as usize) != hopeless);
    if rooms.is_none() && !hopeful.is_empty() {
        let rooms = rooms.insert(BTreeMap::new());
        view.hosts.open().for_each(|host| *rooms.entry(host.free()).or_default() += 1);
        hopeful.retain(|shape| is_hopeful(view, Some(rooms), shape));
    }
}

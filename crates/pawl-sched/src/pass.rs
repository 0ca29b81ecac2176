//! One scheduling pass: in queue order, start the jobs that fit, reserve for the first that do not, and backfill
//! around those.
//!
//! Its work is bounded. It ends once no equivalence class could fit, and it ranks only a window of the jobs.

mod candidates;
mod preview;
mod quick_check;

pub use preview::PassPreview;

use crate::index::EquivalenceClass;
use crate::job::least_walltime;
use crate::limits::{room_under, running_breach};
use crate::placement::{BackfillReservations, JobRequest, SOME_DAY, Search, Start};
use crate::policy::Victims;
use crate::priority::{Prediction, Ranker};
use crate::view::View;
use candidates::{Candidate, Candidates};
use pawl_model::attribute::{QueueKey, SchedulerKey, ServerKey};
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::{Lack, Wait};
use pawl_model::request::Demand;
use pawl_model::site::Queue;
use pawl_model::value::{Breach, Entity};
use pawl_model::{Name, Time};
use quick_check::{Failure, Lengths, QuickCheck, SimilarJobs, least_amount};
use std::collections::BTreeMap;
use std::sync::Arc;

/// After so many jobs of a backfill scope for which no reservation could be found, no more are tried.
const MOST_FAILED_RESERVATIONS: usize = 32;
/// After so many skipped jobs the classes are sifted, and again whenever four times as many have been skipped.
const FIRST_SIFT: usize = 16;
/// Seconds until a reservation with no start time, or an order that time alone changes, is looked at again.
const REVIEW: Time = 10;

pub enum Decision {
    Start(Arc<Job>, Start),
    /// These must go before this job can start.
    Preempt(JobId, Victims),
}

/// What the pass does after it has considered a job.
enum Next {
    Propose(Decision),
    /// Go on to the next job in queue order.
    SkipJob,
    /// What holds this job back holds back all of its user, group or project, or of everyone, in its queue and QoS.
    SkipAllOf(Entity),
}

/// What stands between a job and the nodes.
enum Gate {
    Open,
    /// It waits for a server or queue resource, which preemption can free and a backfill reservation can keep for it.
    LacksResource(Lack),
    Closed(Next),
}

/// The jobs that share one `backfill_depth`: those of a queue with its own nodes or depth, else all others.
#[derive(Default)]
struct BackfillScope {
    reservations: u64,
    failed_reservations: usize,
    /// Under `fcfs`, the job that all later ones wait behind.
    blocked_by: Option<JobId>,
}

impl BackfillScope {
    /// None for the scope that queues share.
    fn name_of(view: &View, queue: &Queue) -> Option<Name> {
        let is_apart = queue.reservation.is_some()
            || queue.settings.has(QueueKey::BACKFILL_DEPTH)
            || view.hosts.has_tied_to(&queue.name);
        is_apart.then(|| queue.name.clone())
    }

    fn takes_another_top_job(&self, view: &View, queue: &Queue) -> bool {
        let depth = queue
            .settings
            .get(QueueKey::BACKFILL_DEPTH)
            .or(view.server.scheduler.get(SchedulerKey::BACKFILL_DEPTH))
            .or(view.server.settings.get(ServerKey::BACKFILL_DEPTH));
        queue.reservation.is_none()
            && self.failed_reservations < MOST_FAILED_RESERVATIONS
            && (view.policy.is_strict || self.reservations < depth.unwrap_or(1))
    }
}

/// A job that is worth a closer look.
struct Trial<'a> {
    job: &'a Arc<Job>,
    class: Arc<EquivalenceClass>,
    /// It knows of no backfill reservations.
    request: JobRequest<'a>,
    similar: SimilarJobs,
    prediction: Option<Prediction>,
    expected_length: Option<u64>,
    may_fit: bool,
    may_reserve: bool,
}

pub struct Pass {
    ranker: Ranker,
    candidates: Candidates,
    quick_check: QuickCheck,
    scopes: BTreeMap<Option<Name>, BackfillScope>,
    backfill: BackfillReservations,
    /// The jobs for which no backfill reservation could be found.
    unreservable: Vec<(SimilarJobs, Arc<Demand>)>,
    next_sift: usize,
    /// Whether nothing has been started or reserved since the classes were sifted.
    is_sifted: bool,
    /// Under the learned policy, the prediction for the first top job.
    top_job: Option<Prediction>,
    /// The job that was last proposed to start.
    started: Option<Candidate>,
    /// Set for a preview, which proposes nothing: the jobs that would start, at once (None) or after preempting.
    would_start: Option<BTreeMap<JobId, Option<Wait>>>,
}

/// How long a job is taken to run where it might delay a top job, if not for its walltime.
fn expected_length(job: &Job, prediction: Option<Prediction>, top_job: Option<Prediction>) -> Option<u64> {
    // A job without a walltime could delay the top job without bound.
    let predicted = || prediction.filter(|_| least_walltime(job).is_some())?.length(top_job?);
    job.spec.scheduling.soft_walltime.or_else(predicted)
}

impl Pass {
    /// None if no job could start, which is found without looking at any.
    pub fn new(view: &View) -> Option<Self> {
        let quick_check = QuickCheck::of_classes_that_may_fit(view);
        if quick_check.rules_out_all() || !view.server.settings.is_on(ServerKey::SCHEDULING) {
            return None;
        }
        Some(Self::with(view, quick_check))
    }

    fn with(view: &View, quick_check: QuickCheck) -> Self {
        let ranker = Ranker::new(view);
        Self {
            candidates: Candidates::new(view, &ranker),
            ranker,
            quick_check,
            scopes: BTreeMap::new(),
            backfill: view.kept_for_qrun(),
            unreservable: Vec::new(),
            next_sift: FIRST_SIFT,
            is_sifted: false,
            top_job: None,
            started: None,
            would_start: None,
        }
    }

    fn is_preview(&self) -> bool {
        self.would_start.is_some()
    }

    /// When another pass should be made even if nothing happens.
    pub fn review(&self, view: &View) -> Option<Time> {
        let is_unsettled = view.policy.reorders()
            || view.policy.needs_shares()
            || view.policy.preemption.by_soft_limit
            || !self.unreservable.is_empty()
            || self.backfill.all.iter().any(|reservation| reservation.start >= SOME_DAY);
        self.backfill.starts().chain(is_unsettled.then_some(view.now + REVIEW)).min()
    }

    /// Whether later starts have brought a top job up against a limit, so that its nodes are reserved in vain.
    pub fn has_blocked_top_job(&self, view: &View) -> bool {
        let mut top_jobs = self.backfill.all.iter().filter_map(|reservation| view.jobs.get(&reservation.job));
        top_jobs.any(|job| running_breach(view, job).is_some())
    }

    /// The caller applies each decision before it asks for the next.
    pub fn next(&mut self, view: &View) -> Option<Decision> {
        if let Some(started) = self.started.take() {
            self.after_start(view, &started);
        }
        while !self.quick_check.rules_out_all() {
            let candidate = self.next_candidate(view)?;
            match self.consider(view, &candidate) {
                Next::Propose(decision @ Decision::Start(..)) => {
                    self.started = Some(candidate);
                    return Some(decision);
                }
                Next::Propose(decision @ Decision::Preempt(..)) => {
                    self.candidates.skip_job(view, &self.ranker, &candidate);
                    return Some(decision);
                }
                Next::SkipJob => self.candidates.skip_job(view, &self.ranker, &candidate),
                Next::SkipAllOf(entity) => self.skip_all_of(view, &candidate, entity),
            }
        }
        None
    }

    fn next_candidate(&mut self, view: &View) -> Option<Candidate> {
        // A preview goes on, to find all the top jobs.
        if self.is_preview() {
            return self.candidates.pop(view, &self.ranker);
        }
        if self.candidates.skipped() >= self.next_sift {
            self.next_sift *= 4;
            self.sift(view);
        }
        while !self.quick_check.rules_out_all() {
            let next = self.candidates.pop(view, &self.ranker);
            if next.is_some() || !self.candidates.has_more_beyond_window() {
                return next;
            }
            self.sift(view);
            self.candidates.look_beyond_window(view, &self.ranker, || self.quick_check.classes(view, &self.backfill));
        }
        None
    }

    /// Rules out the classes of which not even the least job could start, which is cheaper than meeting all their jobs.
    fn sift(&mut self, view: &View) {
        if !std::mem::replace(&mut self.is_sifted, true) {
            self.quick_check.sift(view, &self.backfill);
        }
    }

    fn skip_all_of(&mut self, view: &View, candidate: &Candidate, entity: Entity) {
        self.candidates.skip_all_of(&candidate.subqueue, entity);
        if entity == Entity::Everyone {
            self.quick_check.rule_out_all_in(&candidate.subqueue.place);
            // A preview goes on, to find all the top jobs.
            if !self.is_preview() {
                self.quick_check.search(view, &self.backfill);
            }
        }
    }

    /// `view` now shows the job as running, and its payer as charged for the start.
    fn after_start(&mut self, view: &View, started: &Candidate) {
        self.ranker = Ranker::new(view);
        self.is_sifted = false;
        self.quick_check.search(view, &self.backfill);
        if !self.quick_check.rules_out_all() {
            self.candidates.go_on_from(view, &self.ranker, started);
        }
    }

    /// The steps of backfill, for one job.
    fn consider(&mut self, view: &View, candidate: &Candidate) -> Next {
        // Skip what cannot matter.
        let trial = match self.screen(view, candidate) {
            Ok(trial) => trial,
            Err(skip) => return skip,
        };
        // Check the job's own gates.
        let pool_lack = match self.gate(&trial) {
            Gate::Open => None,
            Gate::LacksResource(lack) => Some(lack),
            Gate::Closed(skip) => return skip,
        };
        // Start it now, or else preempt for it.
        if trial.may_fit && (pool_lack.is_none() || trial.request.may_preempt_for_pools()) {
            match self.find_start(&trial, pool_lack) {
                Ok(start) if start.is_immediate() => return self.start(&trial, start),
                Ok(start) => return self.preempt(&trial, start),
                Err(lack) => self.note_failure(&trial, &lack),
            }
        }
        // Else give it a backfill reservation, unless no job is left that could start ahead of it.
        if trial.may_reserve && !self.quick_check.rules_out_all() {
            self.reserve(&trial);
        }
        Next::SkipJob
    }

    /// Lets a job through only if it might start or might become a top job. It looks at no node.
    fn screen<'a>(&mut self, view: &View<'a>, candidate: &Candidate) -> Result<Trial<'a>, Next> {
        let Candidate { job, class, subqueue, prediction, rank, .. } = candidate;
        let queue = view.queues.get(&job.queue).ok_or(Next::SkipAllOf(Entity::Everyone))?;
        let may_preempt = view.may_preempt(&job.queue, &job.spec.demand);
        let scope = self.scopes.entry(BackfillScope::name_of(view, queue)).or_default();
        let is_within_depth = scope.takes_another_top_job(view, queue);
        if scope.blocked_by.is_some() || (self.is_preview() && !is_within_depth && !may_preempt) {
            return Err(Next::SkipAllOf(Entity::Everyone));
        }

        let depends_on_owner = may_preempt || view.depends_on_owner(job);
        let similar = SimilarJobs::of(class, depends_on_owner.then_some(subqueue), job);
        let may_reserve = is_within_depth
            && !rank.is_over_soft_limit
            && !job.spec.scheduling.is_never_top_job
            && !self.unreservable.iter().any(|(other, demand)| *other == similar && *demand == job.spec.demand)
            && !self.backfill.has(job.id);
        let class_may_fit = self.quick_check.may_fit(view, &self.backfill, class, job);
        if !class_may_fit && !may_reserve {
            return Err(Next::SkipJob);
        }
        let expected_length = expected_length(job, *prediction, self.top_job);
        let lengths = || Lengths::of(job, job.kill_delay_at_limit(Some(queue), view.server), expected_length);
        let may_fit = class_may_fit && !self.quick_check.has_failed(similar, job, lengths());
        if !may_fit && !may_reserve {
            return Err(Next::SkipJob);
        }
        // The pass's own decisions may have changed the job since it was ranked.
        let job = view.jobs.get(&job.id).filter(|job| job.is_eligible() && !job.awaits_victims).ok_or(Next::SkipJob)?;
        let request = JobRequest::new(*view, job, queue, BackfillReservations::NONE);
        Ok(Trial {
            job,
            class: class.clone(),
            request,
            similar,
            prediction: *prediction,
            expected_length,
            may_fit,
            may_reserve,
        })
    }

    fn gate(&self, trial: &Trial) -> Gate {
        match trial.request.gate() {
            None | Some(Wait::Pool { .. } | Wait::Script { .. })
                if self.ranker.is_below_threshold(&trial.request.view, trial.job) =>
            {
                Gate::Closed(Next::SkipJob)
            }
            None => Gate::Open,
            Some(Wait::Pool { shortage, .. }) => Gate::LacksResource(Lack::Amount(shortage)),
            Some(Wait::Script { keeps_place: true, .. }) => Gate::LacksResource(Lack::Reserved),
            Some(Wait::Script { .. } | Wait::DynamicResource { .. }) => Gate::Closed(Next::SkipJob),
            Some(Wait::Limit(breach)) if Self::binds_all_jobs(trial, &breach) => {
                Gate::Closed(Next::SkipAllOf(breach.limit.entity))
            }
            // One that names the node may still start.
            Some(Wait::FilledNode(_)) => Gate::Closed(Next::SkipJob),
            // A smaller or a shorter job may still start.
            Some(Wait::Limit(_) | Wait::ArrayCap | Wait::Calendar { would_cross: true, .. }) => {
                Gate::Closed(Next::SkipJob)
            }
            Some(_) => Gate::Closed(Next::SkipAllOf(Entity::Everyone)),
        }
    }

    /// Whether the limit leaves too little even for the smallest job of the queue.
    fn binds_all_jobs(trial: &Trial, breach: &Breach) -> bool {
        let view = &trial.request.view;
        breach
            .resource
            .as_ref()
            .is_none_or(|resource| least_amount(view, &trial.job.queue, resource) > room_under(view, trial.job, breach))
    }

    /// Where the job can start now without delaying a top job: on free nodes, or else in place of running jobs.
    fn find_start(&self, trial: &Trial, pool_lack: Option<Lack>) -> Result<Start, Lack> {
        let mut request = trial.request.around(&self.backfill);
        request.expected = trial.expected_length;
        match pool_lack.map_or_else(|| request.fit(Search::Quick), Err) {
            Err(lack) if request.view.may_preempt(&trial.job.queue, &trial.job.spec.demand) => {
                request.fit_by_preempting(&self.ranker).ok_or(lack)
            }
            found => found,
        }
    }

    fn start(&mut self, trial: &Trial, start: Start) -> Next {
        let job = trial.job;
        if let Some(would_start) = &mut self.would_start {
            would_start.insert(job.id, None);
            return Next::SkipJob;
        }
        let mut request = trial.request.clone();
        request.expected = trial.expected_length;
        self.backfill.note_start(job, request.query(request.view.now, job.walltime()).expected_end);
        Next::Propose(Decision::Start(job.clone(), request.number_slots(start)))
    }

    /// The nodes are reserved for the job while its victims leave. Those that are to be suspended run until it starts.
    fn preempt(&mut self, trial: &Trial, start: Start) -> Next {
        let Start { chunks, victims, .. } = start;
        self.is_sifted = false;
        self.backfill.add(trial.request.reservation_while_preempting(chunks));
        if let Some(would_start) = &mut self.would_start {
            would_start.insert(trial.job.id, Some(Wait::Preempting));
            return Next::SkipJob;
        }
        Next::Propose(Decision::Preempt(trial.job.id, trial.request.view.victims_to_stop(victims)))
    }

    fn note_failure(&mut self, trial: &Trial, lack: &Lack) {
        let Trial { job, class, request, similar, .. } = trial;
        let view = &request.view;
        let lengths = Lengths::of(job, request.kill_delay, trial.expected_length);
        // Only if a reservation was in the way could a shorter job do better.
        let is_too_long = *lack == Lack::Reserved;
        self.quick_check
            .note_failure(*similar, Failure::of(request, if is_too_long { lengths } else { Lengths::ZERO }));
        let is_for_one_owner = *similar != similar.of_any_owner();
        if is_for_one_owner && !view.depends_on_owner(job) && !view.policy.preemption.depends_on_owner() {
            self.quick_check.note_failure(similar.of_any_owner(), Failure::of(request, lengths));
        }
        // A preview goes on, to find all the top jobs.
        if self.is_preview() {
            return;
        }
        if !is_too_long && !is_for_one_owner && !class.is_rounded {
            self.quick_check.rule_out(class);
        }
        self.quick_check.count_free_nodes(view);
        self.quick_check.search(view, &self.backfill);
    }

    fn reserve(&mut self, trial: &Trial) {
        let JobRequest { view, job, queue, .. } = &trial.request;
        let scope = self.scopes.entry(BackfillScope::name_of(view, queue)).or_default();
        // Nobody waits behind a job that its owner's files may keep off the nodes for good.
        if view.policy.is_strict && !trial.request.is_kept_off_by_overuse() && trial.request.never_fits().is_none() {
            scope.blocked_by = Some(job.id);
            return;
        }
        let found =
            if view.policy.is_strict { None } else { trial.request.around(&self.backfill).backfill_reservation() };
        let Some(reservation) = found else {
            scope.failed_reservations += 1;
            self.unreservable.push((trial.similar, job.spec.demand.clone()));
            return;
        };
        scope.reservations += 1;
        self.is_sifted = false;
        self.backfill.add(reservation);
        if self.top_job.is_none() && trial.prediction.is_some() {
            self.top_job = trial.prediction;
            self.candidates.sort_for_learned_backfill();
        }
    }
}

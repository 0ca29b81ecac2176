//! Carrying out a command on many jobs in bounded steps.
//!
//! Each step stores, as the command's receipt, where the next begins. So a command that is repeated after a crash, or
//! while its first copy is still under way, acts on each job once.

use super::act::{Act, Sweep, chosen};
use super::budget::Budget;
use crate::jobs::Jobs;
use crate::receipts::{Receipts, abridge};
use crate::state::Cluster;
use pawl_model::bounds;
use pawl_model::fault::Fault;
use pawl_model::id::JobRef;
use pawl_model::index_set::IndexSet;
use pawl_model::message::{Action, ArrayStage, Bookmark, Caller, Change, Reply, Token};
use std::cmp::Reverse;

/// The refusals that a bookmark has room for. Each step stores them again.
const MOST_FAULTS: usize = 20;

pub struct Steps {
    token: Token,
    act: Act,
    /// In the order in which they are acted on, each with its position in the command.
    names: Vec<(usize, JobRef)>,
    /// Set for a deletion whose names are still in the order of the command.
    is_unordered: bool,
    done: usize,
    /// Set in the middle of an array.
    sweep: Option<Sweep>,
    budget: Budget,
    failures: Vec<(usize, Fault)>,
}

impl Steps {
    /// Refuses a command that is too large. This takes time for each name, and needs no core.
    pub fn new(caller: Caller, token: Token, names: Vec<JobRef>, action: Action) -> Result<Self, Fault> {
        let budget = Budget::new(&names, &action)?;
        let is_unordered = matches!(action, Action::Delete(_));
        let mut steps = Self {
            token,
            act: Act::new(caller, action),
            names: names.into_iter().enumerate().collect(),
            is_unordered,
            done: 0,
            sweep: None,
            budget,
            failures: Vec::new(),
        };
        if is_unordered && steps.names.len() as u64 > bounds::STEP_JOBS {
            steps.put_newest_first();
        }
        Ok(steps)
    }

    /// For every deletion that may take several steps, since jobs start between those. The oldest jobs have the nodes that
    /// later ones wait for, or are what those depend on.
    fn put_newest_first(&mut self) {
        let key = |name: &JobRef| Reverse((name.number, chosen(name).map_or(name.id().index, IndexSet::last)));
        self.names.sort_by_key(|(_, name)| key(name));
        self.is_unordered = false;
    }

    /// Whether the names stand for single jobs, and for no more than one step has room for.
    fn is_one_step(&self, cluster: &Cluster) -> bool {
        let cost = |(_, name): &(usize, JobRef)| {
            let id = name.id();
            let Some(job) = cluster.job(id).or(cluster.job(id.parent())) else {
                // It is only refused, unless its history is to go.
                return (!self.act.purges()).then_some(1);
            };
            (job.array.is_none() || id.index.is_some()).then(|| 1 + job.element_size() / bounds::ORDINARY_JOB_BYTES)
        };
        self.names.iter().map(cost).sum::<Option<u64>>().is_some_and(|cost| cost <= bounds::STEP_JOBS)
    }

    /// Does about as much work as changing `room` ordinary jobs takes.
    pub(crate) fn take(&mut self, jobs: &mut Jobs, receipts: &mut Receipts, mut room: u64) -> Reply {
        let caller = &self.act.caller;
        let cluster = jobs.cluster();
        let bookmark = match receipts.reply(caller, self.token, &cluster.server.name) {
            Some(Reply::Unfinished(bookmark)) => Some(bookmark),
            Some(earlier) => return earlier,
            None => None,
        };
        if let Err(fault) = cluster.permit(caller).and_then(|()| cluster.require_trusted_host(caller)) {
            return Reply::Refused(fault);
        }
        // One in the order of the command is never cut short, so a bookmark means the same to each copy of a command.
        if self.is_unordered && bookmark.is_none() && self.is_one_step(cluster) {
            room = u64::MAX;
        } else if self.is_unordered {
            self.put_newest_first();
        }
        if let Some(bookmark) = bookmark.filter(|stored| stored.done != self.done || stored.within != self.within()) {
            self.resume(jobs, *bookmark);
        }
        let mut spent = 0;
        while self.done < self.names.len() && spent < room {
            spent += self.advance(jobs);
        }
        let reply = if self.done < self.names.len() {
            let failures = abridge(&self.failures, MOST_FAULTS);
            let judgement = self.act.judgement(&self.names[self.done].1);
            Reply::Unfinished(Box::new(Bookmark { done: self.done, within: self.within(), failures, judgement }))
        } else {
            self.failures.sort_by_key(|(position, _)| *position);
            Reply::Acted(std::mem::take(&mut self.failures))
        };
        receipts.keep(&mut jobs.tx, &self.act.caller, self.token, reply)
    }

    fn within(&self) -> Option<(ArrayStage, u32)> {
        self.sweep.as_ref().map(Sweep::place)
    }

    /// Goes on from where another copy of the command has got to.
    fn resume(&mut self, jobs: &mut Jobs, Bookmark { done, within, failures, .. }: Bookmark) {
        self.done = done;
        self.failures = failures;
        self.budget = Budget::default();
        self.sweep = None;
        if let Some((place, (_, name))) = within.zip(self.names.get(done)) {
            let resumed = self.act.resume(jobs, name, place, &mut self.budget);
            self.go_on_with(resumed);
        }
    }

    /// Acts on one job or element. Returns how many ordinary jobs that was worth.
    fn advance(&mut self, jobs: &mut Jobs) -> u64 {
        let name = &self.names[self.done].1;
        let mut cost = self.act.least_cost(self.sweep.as_ref());
        let mut is_refused = false;
        let changes = jobs.tx.out.changes.len();
        let history_bytes = jobs.history_bytes();
        let next = match self.sweep.take() {
            None => self.act.begin(jobs, name, &mut self.budget),
            Some(mut sweep) => match self.act.on_next_element(jobs, name, &mut sweep) {
                Err(fault) if sweep.stage == ArrayStage::Before => Err(fault),
                outcome => {
                    is_refused = outcome.is_err();
                    self.note(outcome);
                    self.act.continue_with(jobs, &self.names[self.done].1, sweep)
                }
            },
        };
        if is_refused || next.is_err() {
            cost += self.act.refusal_cost(jobs, &self.names[self.done].1);
        }
        self.go_on_with(next);
        let size = |change: &Change| if let Change::Job(job) = change { job.element_size() } else { 0 };
        let written: u64 = jobs.tx.out.changes[changes..].iter().map(size).sum();
        cost + (written + jobs.history_bytes() - history_bytes) / bounds::ORDINARY_JOB_BYTES
    }

    fn go_on_with(&mut self, next: Result<Option<Sweep>, Fault>) {
        match next {
            Ok(sweep) => self.sweep = sweep,
            Err(fault) => self.note(Err(fault)),
        }
        if self.sweep.is_none() {
            self.done += 1;
        }
    }

    /// Of an array's elements, only the first refusal is told.
    fn note(&mut self, outcome: Result<(), Fault>) {
        let position = self.names[self.done].0;
        if let Err(fault) = outcome
            && self.failures.last().is_none_or(|(last, _)| *last != position)
        {
            self.failures.push((position, fault.shortened()));
        }
    }
}

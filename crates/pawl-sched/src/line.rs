//! The eligible jobs, in classes of equal requests, and the order in which they are tried.

use crate::View;
use imbl::{OrdMap, OrdSet};
use pawl_model::Name;
use pawl_model::demand::Demand;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::resource::Resources;
use pawl_model::view::{Lack, Wait};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Bound;
use std::sync::Arc;

/// Jobs that differ in nothing that decides whether they can start, except their time limits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Class {
    queue: Name,
    user: Name,
    group: Name,
    project: Name,
    demand: Arc<Demand>,
    resources: Resources,
}

fn is_time_limit(resource: &str) -> bool {
    matches!(resource, "walltime" | "cput")
}

impl Class {
    pub fn of(job: &Job) -> Self {
        let resources = job.resources.iter().filter(|(name, _)| !is_time_limit(name));
        Self {
            queue: job.queue.clone(),
            user: job.owner.user.clone(),
            group: job.group.clone(),
            project: job.project().into(),
            demand: job.demand.clone(),
            resources: resources.map(|(name, value)| (name.clone(), value.clone())).collect(),
        }
    }

    /// Whether one job's reason to wait holds for all of its class.
    pub fn shares(wait: &Wait) -> bool {
        match wait {
            Wait::ArrayCap | Wait::Nodes { lack: Lack::Reserved, .. } => false,
            Wait::Limit(breach) => !breach.resource.as_deref().is_some_and(is_time_limit),
            Wait::Pool { shortage, .. } => !is_time_limit(&shortage.resource),
            _ => true,
        }
    }
}

/// A job's place in its class. A user's `Priority` orders only that user's own equal jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    priority: Reverse<i64>,
    turn: u64,
    pub job: JobId,
}

fn ticket(job: &Job) -> Ticket {
    Ticket { priority: Reverse(job.priority()), turn: job.turn, job: job.id }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line(OrdMap<Arc<Class>, OrdSet<Ticket>>);

impl Line {
    /// Returns the class of a job that has joined the line.
    pub fn add_job(&mut self, job: &Job) -> Option<Arc<Class>> {
        let class = job.is_eligible().then(|| Arc::new(Class::of(job)))?;
        self.0.entry(class.clone()).or_default().insert(ticket(job));
        Some(class)
    }

    pub fn remove_job(&mut self, job: &Job) {
        let Some(class) = job.is_eligible().then(|| Class::of(job)) else { return };
        if let Some(tickets) = self.0.get_mut(&class) {
            tickets.remove(&ticket(job));
            if tickets.is_empty() {
                self.0.remove(&class);
            }
        }
    }

    pub fn classes(&self) -> impl Iterator<Item = &Arc<Class>> {
        self.0.keys()
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    queue_priority: i64,
    turn: Reverse<u64>,
    ticket: Reverse<Ticket>,
    class: Arc<Class>,
}

/// One walk over some classes: by queue priority, then by arrival.
#[derive(Default)]
pub struct Pass(BinaryHeap<Head>);

impl Pass {
    /// Adds the first job of the class from `from` on.
    pub fn push(&mut self, view: &View, line: &Line, class: Arc<Class>, from: Bound<Ticket>) {
        if let Some(ticket) = line.0.get(&class).and_then(|tickets| tickets.range((from, Bound::Unbounded)).next()) {
            let queue_priority = view.queues.get(&class.queue).map_or(0, |queue| queue.priority());
            self.0.push(Head { queue_priority, turn: Reverse(ticket.turn), ticket: Reverse(*ticket), class });
        }
    }

    pub fn pop(&mut self) -> Option<(Arc<Class>, Ticket)> {
        self.0.pop().map(|head| (head.class, head.ticket.0))
    }
}

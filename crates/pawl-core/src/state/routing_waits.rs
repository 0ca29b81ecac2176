//! What each job in a routing queue waits for, so that it is tried again only when that has changed.
//!
//! A job waits for one of its ways to open: the limits of one destination. Jobs with equal ways form a group, and a group
//! is filed under one set of queued jobs that has no room for it. When that set shrinks, the oldest group that all its
//! limits have room for has its oldest job tried, or moves to another set that still has none. A change of the site's
//! rules has every job tried anew.
//! Where limits on two sets take turns at keeping jobs out, each turn moves their groups one by one.
//! Hooks can change nodes without pause, so that never restarts anything: the jobs that it can affect are tried in rounds.

mod oldest_fit;

use oldest_fit::OldestFit;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_sched::{Ceiling, QueuedCount, QueuedJobs, View};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// A job may enter a destination once none of these is passed.
type Way = Arc<[Ceiling]>;

struct Group {
    jobs: BTreeSet<JobId>,
    /// The position in its way of the ceiling that it is filed under.
    obstacle: usize,
}

/// The groups that are filed under one set of jobs.
#[derive(Default)]
struct Filed {
    /// What each position in the groups' ceilings is of.
    counts: Vec<QueuedCount>,
    /// Each by its oldest job.
    groups: OldestFit<Way>,
}

impl Filed {
    fn add(&mut self, oldest: JobId, way: &Way, jobs: &QueuedJobs) {
        let own = || way.iter().filter(move |ceiling| ceiling.count.jobs == *jobs);
        for Ceiling { count, .. } in own() {
            if !self.counts.contains(count) {
                self.counts.push(count.clone());
            }
        }
        let lowest = |count: &QueuedCount| {
            let ceilings = own().filter(|ceiling| ceiling.count == *count);
            ceilings.map(|ceiling| ceiling.most).min().unwrap_or(Some(u64::MAX))
        };
        self.groups.set(oldest, way.clone(), self.counts.iter().map(lowest).collect());
    }

    fn oldest_with_room(&self, view: &View) -> Option<(JobId, Way)> {
        self.groups.oldest(&Vec::from_iter(self.counts.iter().map(|count| count.value(view)))).cloned()
    }
}

#[derive(Default)]
pub(crate) struct RoutingWaits {
    /// False until the jobs have been taken in, and again once the rules have changed.
    is_current: bool,
    /// A job to try, or a set that may have room for some job from that one on. The oldest job goes first.
    due: BTreeSet<(JobId, Option<QueuedJobs>)>,
    ways: BTreeMap<JobId, Vec<Way>>,
    groups: BTreeMap<Way, Group>,
    filed: BTreeMap<QueuedJobs, Filed>,
    /// The jobs that have been tried, and whose way depends on what nodes there are.
    node_bound: BTreeSet<JobId>,
    /// The next of those in the present round.
    round: Option<JobId>,
    needs_another_round: bool,
}

impl RoutingWaits {
    pub fn on_rules_changed(&mut self) {
        *self = Self::default();
    }

    pub fn on_nodes_changed(&mut self) {
        self.needs_another_round = !self.node_bound.is_empty();
    }

    /// Has all these jobs tried, unless what they wait for is known.
    pub fn take_in(&mut self, unrouted: impl Iterator<Item = JobId>) {
        if !std::mem::replace(&mut self.is_current, true) {
            self.due = unrouted.map(|id| (id, None)).collect();
        }
    }

    pub fn on_job_changed(&mut self, id: JobId, old: Option<&Job>, is_unrouted: bool) {
        self.forget(id);
        if is_unrouted {
            self.due.insert((id, None));
        }
        let Some(old) = old.filter(|_| !self.filed.is_empty()) else { return };
        let changed = QueuedJobs::all_with(old).filter(|jobs| self.filed.contains_key(jobs));
        self.due.extend(changed.map(|jobs| (JobId::FIRST, Some(jobs))));
    }

    pub fn is_due(&self) -> bool {
        !self.is_current || !self.due.is_empty() || self.round.is_some() || self.needs_another_round
    }

    /// The oldest job that is worth trying. If it stays, [`Self::wait`] must follow.
    pub fn next_to_try(&mut self, view: &View) -> Option<JobId> {
        loop {
            let Some((from, jobs)) = self.due.pop_first() else { return self.next_in_round() };
            let Some(jobs) = jobs else { return Some(from) };
            let Some((oldest, way)) = self.filed.get(&jobs).and_then(|filed| filed.oldest_with_room(view)) else {
                continue;
            };
            self.due.insert((oldest, Some(jobs)));
            if oldest > from {
                continue;
            }
            let Some(obstacle) = way.iter().position(|ceiling| ceiling.is_passed(view)) else {
                self.forget(oldest);
                return Some(oldest);
            };
            self.change_group(&way, |group| group.obstacle = obstacle);
        }
    }

    fn next_in_round(&mut self) -> Option<JobId> {
        let from =
            self.round.take().or_else(|| std::mem::take(&mut self.needs_another_round).then_some(JobId::FIRST))?;
        let mut rest = self.node_bound.range(from..).copied();
        let id = rest.next()?;
        self.round = rest.next();
        self.forget(id);
        Some(id)
    }

    /// For a job that has been tried, and that a change of the nodes could move or end.
    pub fn watch_nodes(&mut self, id: JobId) {
        self.node_bound.insert(id);
    }

    /// For a job that has been tried, with the limits of each destination that has no room for it.
    pub fn wait(&mut self, id: JobId, destinations: Vec<Vec<Ceiling>>, view: &View) {
        for ceilings in destinations {
            let Some(obstacle) = ceilings.iter().position(|ceiling| ceiling.is_passed(view)) else { continue };
            let way = self.groups.get_key_value(&ceilings[..]).map_or_else(|| ceilings.into(), |(way, _)| way.clone());
            self.change_group(&way, |group| {
                group.jobs.insert(id);
                group.obstacle = obstacle;
            });
            self.ways.entry(id).or_default().push(way);
        }
    }

    fn forget(&mut self, id: JobId) {
        self.node_bound.remove(&id);
        for way in self.ways.remove(&id).unwrap_or_default() {
            self.change_group(&way, |group| {
                group.jobs.remove(&id);
            });
        }
    }

    fn change_group(&mut self, way: &Way, change: impl FnOnce(&mut Group)) {
        let mut group = self.groups.remove(way).unwrap_or(Group { jobs: BTreeSet::new(), obstacle: 0 });
        let jobs = &way[group.obstacle].count.jobs;
        if let (Some(oldest), Some(filed)) = (group.jobs.first(), self.filed.get_mut(jobs)) {
            filed.groups.set(*oldest, way.clone(), None);
            if filed.groups.is_empty() {
                self.filed.remove(jobs);
            }
        }
        change(&mut group);
        let Some(oldest) = group.jobs.first() else { return };
        let jobs = &way[group.obstacle].count.jobs;
        self.filed.entry(jobs.clone()).or_default().add(*oldest, way, jobs);
        self.groups.insert(way.clone(), group);
    }
}

//! What each job in a routing queue waits for, so that it is tried again only when that has changed.
//!
//! A job waits for one of its ways to open: the limits of one destination. Jobs with equal ways form a group, and a group
//! is filed under one count that is too high for it. When that count falls, the group's oldest job is tried, or the whole
//! group moves to another count that is still too high. A change of the site's rules has every job tried anew.
//! Hooks can change nodes without pause, so that never restarts anything: the jobs that it can affect are tried in rounds.

mod oldest_fit;

use oldest_fit::OldestFit;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_sched::{Ceiling, QueuedCount, View};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// A job may enter a destination once none of these is passed.
type Way = Arc<[Ceiling]>;

struct Group {
    jobs: BTreeSet<JobId>,
    /// The position in its way of the ceiling that it is filed under.
    obstacle: usize,
}

#[derive(Default)]
pub(crate) struct RoutingWaits {
    /// False until the jobs have been taken in, and again once the rules have changed.
    is_current: bool,
    /// A job to try, or a count that may have room for some job from that one on. The oldest job goes first.
    due: BTreeSet<(JobId, Option<QueuedCount>)>,
    ways: BTreeMap<JobId, Vec<Way>>,
    groups: BTreeMap<Way, Group>,
    /// Each group by its oldest job.
    filed: BTreeMap<QueuedCount, OldestFit<Way>>,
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
        for first in QueuedCount::first_of_each_with(old) {
            let counts = self.filed.range(&first..).map(|(count, _)| count);
            let lowered = counts.take_while(|count| count.is_of_same_jobs(&first));
            self.due.extend(lowered.map(|count| (JobId::FIRST, Some(count.clone()))));
        }
    }

    pub fn is_due(&self) -> bool {
        !self.is_current || !self.due.is_empty() || self.round.is_some() || self.needs_another_round
    }

    /// The oldest job that is worth trying. If it stays, [`Self::wait`] must follow.
    pub fn next_to_try(&mut self, view: &View) -> Option<JobId> {
        loop {
            let Some((from, count)) = self.due.pop_first() else { return self.next_in_round() };
            let Some(count) = count else { return Some(from) };
            let fitting = self.filed.get(&count).and_then(|groups| groups.oldest(count.value(view)));
            let Some((oldest, way)) = fitting.cloned() else { continue };
            self.due.insert((oldest, Some(count)));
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
        let count = &way[group.obstacle].count;
        if let (Some(oldest), Some(groups)) = (group.jobs.first(), self.filed.get_mut(count)) {
            groups.set(*oldest, way.clone(), None);
            if groups.is_empty() {
                self.filed.remove(count);
            }
        }
        change(&mut group);
        let Some(oldest) = group.jobs.first() else { return };
        let Ceiling { count, most } = &way[group.obstacle];
        self.filed.entry(count.clone()).or_default().set(*oldest, way.clone(), *most);
        self.groups.insert(way.clone(), group);
    }
}

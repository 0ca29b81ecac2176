//! The `runone` groups: which jobs each has, and which of them run.
//!
//! A group is known by the id of the job that was first named, and each member has one dependency on that id. That job is
//! a member with or without one. Members are held in steps, so only this index can tell whether one may start.

use super::{Cluster, Edge};
use imbl::OrdSet;
use pawl_model::Name;
use pawl_model::id::JobId;
use pawl_model::job::{Condition, Dependencies, Dependency, DependencyStatus, GroupChange, Job};
use std::collections::BTreeSet;

/// Each entry begins with the group, and ends with the member and the position of its dependency.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RunoneGroups {
    by_owner: OrdSet<(JobId, Name, JobId, usize)>,
    running: OrdSet<(JobId, JobId, usize)>,
}

impl RunoneGroups {
    /// Follows a job from one version to the next.
    pub fn update(&mut self, old: Option<&Job>, new: Option<&Job>) {
        let [old, new] = [old, new].map(|job| job.filter(|job| job.dependencies.has_groups() && job.end().is_none()));
        let positions = match (old, new) {
            (None, None) => return,
            (Some(old), Some(new)) if old.is_under_way() == new.is_under_way() && old.owner == new.owner => {
                old.dependencies.differences(&new.dependencies)
            }
            _ => {
                let longest = old.into_iter().chain(new).map(|job| job.dependencies.len()).max();
                (0..longest.unwrap_or(0)).collect()
            }
        };
        for position in positions {
            let group_of = |job: &Job| {
                job.dependencies.get(position).filter(|it| it.condition == Condition::NotRun).map(|it| it.on)
            };
            if let Some(job) = old
                && let Some(group) = group_of(job)
            {
                self.by_owner.remove(&(group, job.owner.user.clone(), job.id, position));
                self.running.remove(&(group, job.id, position));
            }
            if let Some(job) = new
                && let Some(group) = group_of(job)
            {
                self.by_owner.insert((group, job.owner.user.clone(), job.id, position));
                if job.is_under_way() {
                    self.running.insert((group, job.id, position));
                }
            }
        }
    }

    /// Whether the job has a dependency on the group.
    pub fn has(&self, group: JobId, job: &Job) -> bool {
        let entry = |position: usize| (group, job.owner.user.clone(), job.id, position);
        self.by_owner.range(entry(0)..=entry(usize::MAX)).next().is_some()
    }

    /// The owners and ids of the members, from this owner on.
    fn members_from(&self, group: JobId, owner: Name, id: JobId) -> impl Iterator<Item = (&Name, JobId)> {
        let entries = self.by_owner.range((group, owner, id, 0_usize)..);
        entries.take_while(move |entry| entry.0 == group).map(|(_, owner, id, _)| (owner, *id))
    }
}

impl Cluster {
    /// Whether any live member is another user's.
    pub(crate) fn has_members_of_others(&self, group: JobId, user: &Name) -> bool {
        let groups = &self.indexes.runone;
        self.job(group).is_some_and(|first| first.owner.user != *user)
            || groups.members_from(group, "".into(), JobId::FIRST).next().is_some_and(|(owner, _)| owner != user)
            || groups.members_from(group, user.clone(), JobId::LAST).next().is_some()
    }

    /// The other live members of the job's groups.
    pub(crate) fn runone_peers(&self, job: &Job) -> BTreeSet<JobId> {
        let mut peers = BTreeSet::new();
        for group in job.dependencies.groups().map(|dependency| dependency.on) {
            let own = self.counted_as(group, job.id);
            let members = self.indexes.runone.members_from(group, "".into(), JobId::FIRST).map(|(_, id)| id);
            let members = members.chain(self.job(group).map(|first| first.id));
            peers.extend(members.map(|id| self.counted_as(group, id)).filter(|id| *id != own));
        }
        peers
    }

    /// An array that is in a group is one member, with all its elements.
    pub(crate) fn counted_as(&self, group: JobId, id: JobId) -> JobId {
        let array = id.index.and_then(|_| self.job(id.parent()));
        let member = array.filter(|array| array.id == group || self.indexes.runone.has(group, array));
        member.map_or(id, |array| array.id)
    }

    /// Enough of the members that run to tell whether they all count as one, since an array's ids lie together.
    fn some_running(&self, group: JobId) -> impl Iterator<Item = JobId> {
        let all =
            || self.indexes.runone.running.range((group, JobId::FIRST, 0_usize)..=(group, JobId::LAST, usize::MAX));
        let ends = [all().next(), all().next_back()].map(|entry| entry.map(|(_, id, _)| *id));
        let first = self.job(group).filter(|first| first.is_under_way()).map(|first| first.id);
        ends.into_iter().flatten().chain(first)
    }

    fn is_decided(&self, group: JobId) -> bool {
        self.reviews.get(&group).is_some_and(|review| review.runone == Some(GroupChange::Decided))
    }

    /// How a member's dependency on the group stands, whatever the member has been told.
    pub(crate) fn runone_status(&self, group: JobId, member: JobId) -> DependencyStatus {
        let own = self.counted_as(group, member);
        if self.is_decided(group) {
            DependencyStatus::Never
        } else if self.some_running(group).any(|id| self.counted_as(group, id) != own) {
            DependencyStatus::NotYet
        } else {
            DependencyStatus::Met
        }
    }

    /// A dependency of the job, or of its array, on a group in which it may not start now.
    pub(crate) fn runone_obstacle(&self, job: &Job) -> Option<Dependency> {
        let array = job.id.index.and_then(|_| self.job(job.id.parent()));
        let inherited = array.map_or(Dependencies::NONE, |array| &array.dependencies);
        let mut groups = job.dependencies.groups().chain(inherited.groups());
        groups.find(|dependency| self.runone_status(dependency.on, job.id) != DependencyStatus::Met).cloned()
    }

    /// The edges of up to `most` waiting members that are yet to be held, released or ended. Those of the others are
    /// not visited, but for the member that runs.
    pub(crate) fn due_in_group(&self, group: JobId, most: usize) -> Vec<Edge> {
        let edges = &self.indexes.edges;
        let all = |met: bool| edges.of_group(group, met, JobId::FIRST..=JobId::LAST);
        if self.is_decided(group) {
            return all(true).chain(all(false)).take(most).collect();
        }
        let Some(running) = self.some_running(group).next().map(JobId::parent) else {
            return all(false).take(most).collect();
        };
        let is_due = |edge: &Edge| edge.met != (self.runone_status(group, edge.waiter) == DependencyStatus::Met);
        let its_own = edges.of_group(group, false, running..=running.element(u32::MAX));
        all(true).chain(its_own).filter(is_due).take(most).collect()
    }
}

//! Holding, releasing and ending the members of a `runone` group, in bounded steps.

use super::Jobs;
use crate::state::Edge;
use pawl_model::id::JobId;
use pawl_model::job::{Condition, Dependency, DependencyStatus, GroupChange, Job, Progress};

impl Jobs<'_> {
    /// For a job whose new version has been indexed.
    pub(super) fn note_in_groups(&mut self, old: Option<&Job>, job: &Job) {
        let has_run = old.is_some()
            && job.end().is_some()
            && Condition::NotRun.status(None, job.progress()) == DependencyStatus::Never;
        let runs = job.is_under_way();
        let is_same = old.is_some_and(Job::is_under_way) == runs
            && (!runs || old.is_some_and(|old| old.dependencies == job.dependencies));
        if is_same && !has_run {
            return;
        }
        let joined = old.into_iter().chain([job]).flat_map(|version| version.dependencies.groups());
        for group in joined.map(|dependency| dependency.on).chain([job.id]) {
            let decides = has_run && (group == job.id || self.cluster().counted_as(group, job.id) == job.id);
            self.note_group(group, if decides { GroupChange::Decided } else { GroupChange::Running });
        }
    }

    /// It is stored at once, since the member that has decided the group is no longer in it.
    pub(super) fn note_group(&mut self, group: JobId, change: GroupChange) {
        let edges = &self.cluster().indexes.edges;
        let has = |met: bool| edges.of_group(group, met, JobId::FIRST..=JobId::LAST).next().is_some();
        if !(has(true) || has(false)) {
            return;
        }
        if change == GroupChange::Decided || !self.cluster().due_in_group(group, 1).is_empty() {
            self.change_review(group, |review| review.runone = review.runone.max(Some(change)));
            self.changed_groups.push(group);
        }
    }

    /// Returns the room that it has not used.
    pub(super) fn review_group(&mut self, group: JobId, mut room: u64) -> u64 {
        let due = self.cluster().due_in_group(group, room as usize);
        for Edge { waiter, position, .. } in due {
            if room > 0 {
                room = room.saturating_sub(self.review(waiter, position, group, Progress::default(), room));
            }
        }
        if self.cluster().due_in_group(group, 1).is_empty() {
            self.change_review(group, |review| review.runone = None);
        }
        room
    }

    /// Before a start. Holds a job that may not start for one of its groups, and whose step has not yet come.
    pub fn hold_for_runone(&mut self, id: JobId) -> bool {
        let cluster = self.cluster();
        let Some(obstacle) = cluster.job(id).and_then(|job| cluster.runone_obstacle(job)) else { return false };
        let Some(mut job) = self.live(id) else { return false };
        let is_it = |own: &Dependency| own.condition == Condition::NotRun && own.on == obstacle.on;
        // An element may have it only through its array.
        let position = job.dependencies.iter().position(is_it).unwrap_or(job.dependencies.len());
        job.dependencies.set(position, Dependency { met: false, ..obstacle });
        self.put(job);
        true
    }
}

//! Releasing and ending the jobs that wait for one that has moved on, in bounded steps.
//!
//! An edge leaves the index once it has been reviewed, so a step needs no bookmark. It needs only the job's progress, and
//! that is stored as a [`Review`], since the job may be purged from the history before the last step.

use super::Jobs;
use super::arrays::stretches;
use crate::state::Edge;
use pawl_model::bounds;
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Condition, Dependency, DependencyStatus, Job, Progress, Review, State, Stop};
use pawl_model::message::Change;
use std::ops::Bound;
use std::sync::Arc;

/// So many dependents are reviewed with the input or the start that concerns them. One commit holds hundreds of those.
const AT_ONCE: u64 = 32;
/// Fewer than a command changes in a step, since a dependent that is ended also has its records and its mail.
const PER_STEP: u64 = bounds::STEP_JOBS / 4;
/// Of an element that was deleted while it was pending.
const DELETED: Progress = Progress { total: 1, started: 0, running: 0, succeeded: 0, failed: 1, is_dropped: false };

impl Jobs<'_> {
    /// Leaves all but a few to [`Self::take_review_step`].
    pub fn review_dependents(&mut self) {
        self.review_advanced(AT_ONCE);
    }

    /// The stored reviews take turns, so that a small one does not wait for the end of a large one.
    pub fn take_review_step(&mut self) {
        let mut room = self.review_advanced(PER_STEP);
        while room > 0 {
            let reviews = &self.cluster().reviews;
            let after = self.tx.pass.last_review.map_or(Bound::Unbounded, Bound::Excluded);
            let next = reviews.range((after, Bound::Unbounded)).next().or_else(|| reviews.iter().next());
            let Some((id, review)) = next.map(|(id, review)| (*id, review.clone())) else { return };
            self.tx.pass.last_review = Some(id);
            self.advanced.extend(review.progress.map(|progress| (id, progress)));
            self.changed_groups.extend(review.runone.map(|_| id));
            if !review.deleted.is_empty() {
                self.note_next_deleted(id, &review.deleted, room);
            }
            room = self.review_advanced(room).min(room - 1);
        }
    }

    /// For elements of an array that were deleted while they were pending.
    pub(super) fn note_deleted(&mut self, array: JobId, mut deleted: IndexSet) {
        let awaited = self.awaited_elements(array, &deleted, AT_ONCE + 1);
        if awaited.len() as u64 <= AT_ONCE {
            return self.advanced.extend(awaited.into_iter().map(|index| (array.element(index), DELETED)));
        }
        self.change_review(array, |review| {
            deleted.add(&review.deleted);
            review.deleted = deleted;
        });
    }

    fn note_next_deleted(&mut self, array: JobId, deleted: &IndexSet, most: u64) {
        let awaited = self.awaited_elements(array, deleted, most);
        let mut left = IndexSet::default();
        if let Some(last) = awaited.last().filter(|_| awaited.len() as u64 == most) {
            left = deleted.clone();
            left.take(&deleted.iter().take_while(|index| index <= last).collect());
        }
        self.change_review(array, |review| review.deleted = left);
        self.advanced.extend(awaited.into_iter().map(|index| (array.element(index), DELETED)));
    }

    /// The first of the chosen elements that some job waits for.
    fn awaited_elements(&self, array: JobId, chosen: &IndexSet, most: u64) -> Vec<u32> {
        let edges = &self.cluster().indexes.edges;
        let on_elements = stretches(array, Some(chosen), edges.count()).flat_map(|ids| edges.on(ids));
        let mut last = None;
        let distinct =
            on_elements.filter_map(|edge| edge.on.index).filter(|index| last.replace(*index) != Some(*index));
        distinct.filter(|index| chosen.contains(*index)).take(most as usize).collect()
    }

    pub(super) fn change_review(&mut self, id: JobId, change: impl FnOnce(&mut Review)) {
        let old = self.cluster().reviews.get(&id).map(|review| Review::clone(review)).unwrap_or_default();
        let mut new = old.clone();
        change(&mut new);
        if new == old {
            return;
        }
        let new = (new != Review::default()).then(|| Arc::new(new));
        match &new {
            Some(review) => self.tx.cluster.reviews.insert(id, review.clone()),
            None => self.tx.cluster.reviews.remove(&id),
        };
        self.tx.store(Change::Review(id, new));
    }

    /// Does about as much work as changing `room` ordinary jobs takes, and stores what is left to do. Returns the room
    /// that it has not used.
    fn review_advanced(&mut self, mut room: u64) -> u64 {
        loop {
            if let Some((on, noted)) = self.advanced.pop_front() {
                room = self.review_waiters(on, noted, room);
            } else if let Some(group) = self.changed_groups.pop() {
                room = self.review_group(group, room);
            } else {
                return room;
            }
        }
    }

    fn review_waiters(&mut self, on: JobId, noted: Progress, mut room: u64) -> u64 {
        // The job may have moved on again since it was noted.
        let latest = self.cluster().job(on).or(self.ended.get(&on).and_then(Option::as_ref));
        let progress = latest.map_or(noted, |job| job.progress());
        let mut due = self.due(on, progress, room);
        due.sort_by_key(|edge| (edge.waiter, edge.position));
        for Edge { waiter, position, .. } in due {
            if room > 0 {
                room = room.saturating_sub(self.review(waiter, position, on, progress, room));
            }
        }
        let is_cut_short = room == 0 && !self.due(on, progress, 1).is_empty();
        self.change_review(on, |review| review.progress = is_cut_short.then_some(progress));
        room
    }

    fn due(&self, on: JobId, progress: Progress, most: u64) -> Vec<Edge> {
        self.cluster().indexes.edges.due(on, progress, most as usize, || self.has_unconfirmed_start(on))
    }

    /// Brings one dependency of a job up to date, and ends the job if it can never be met. Returns how many ordinary jobs
    /// that was worth.
    pub(super) fn review(&mut self, waiter: JobId, position: usize, on: JobId, progress: Progress, room: u64) -> u64 {
        let Some(mut job) = self.live(waiter).filter(|job| job.state == State::Waiting) else { return 1 };
        let dependency = job.dependencies.get(position).filter(|it| it.on == on && it.is_open());
        let Some(dependency) = dependency.cloned() else { return 1 };
        let mut status = dependency.status(progress);
        let is_of_group = dependency.condition == Condition::NotRun;
        if is_of_group && status != DependencyStatus::Never {
            status = self.cluster().runone_status(on, waiter);
        }
        if status == DependencyStatus::Never && is_of_group {
            // An array may wait for its last elements to die, and must not be due again meanwhile.
            if job.array.is_some() {
                job.dependencies.clear();
            }
            let reason = "dependency runone, since another job of its group has run";
            return self.end_dependent(job, &Stop::Abort(reason.into()), room);
        }
        if status == DependencyStatus::Never {
            let (keyword, _) = dependency.condition.keywords();
            let brackets = if dependency.on_array { "[]" } else { "" };
            let server = &self.cluster().server.name;
            let reason = format!("dependency on job {on}{brackets}.{server} ({keyword} can no longer be met)");
            return self.end_dependent(job, &Stop::Abort(reason), room);
        }
        let met = status == DependencyStatus::Met;
        if met == dependency.met || (dependency.condition == Condition::Started && self.has_unconfirmed_start(on)) {
            return 1;
        }
        job.dependencies.set(position, Dependency { met, ..dependency });
        1 + self.put(job).element_size() / bounds::ORDINARY_JOB_BYTES
    }

    /// An array with more waiting jobs of its own than there is room for loses only some of them, and keeps its edge.
    fn end_dependent(&mut self, job: Job, stop: &Stop, room: u64) -> u64 {
        let mut elements = Vec::new();
        if job.array.is_some() {
            let waiting = self.own_elements(job.id, None).filter(|element| element.state == State::Waiting);
            elements.extend(waiting.take(room.saturating_add(1) as usize).cloned());
        }
        let cost = 1 + elements.len() as u64 + job.size() / bounds::ORDINARY_JOB_BYTES;
        if elements.len() as u64 <= room {
            self.stop(job, stop, None);
            return cost;
        }
        for element in &elements[1..] {
            self.stop(Job::clone(element), stop, None);
        }
        cost
    }
}

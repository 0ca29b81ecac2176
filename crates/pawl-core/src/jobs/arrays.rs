//! Keeping an array's counts in step with its elements.

use super::Jobs;
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Holds, Job, Outcome, State, Stop};
use pawl_model::message::{HoldChange, JobChange, JobEvent};
use pawl_model::{Dialect, Time};
use std::ops::RangeInclusive;
use std::sync::Arc;

/// The ids among which the chosen elements are, for finding them in an index of `size` entries.
pub(super) fn stretches(
    array: JobId,
    chosen: Option<&IndexSet>,
    size: usize,
) -> impl Iterator<Item = RangeInclusive<JobId>> {
    let indices = chosen.map_or_else(|| vec![0..=u32::MAX], |chosen| chosen.stretches(size as u64));
    indices.into_iter().map(move |indices| array.element(*indices.start())..=array.element(*indices.end()))
}

impl Jobs<'_> {
    /// Those of an array's chosen elements that are live jobs of their own.
    pub fn own_elements(&self, array: JobId, chosen: Option<&IndexSet>) -> impl Iterator<Item = &Arc<Job>> {
        let is_chosen =
            move |job: &&Arc<Job>| chosen.zip(job.id.index).is_none_or(|(chosen, index)| chosen.contains(index));
        let cluster = self.cluster();
        stretches(array, chosen, cluster.jobs.len()).flat_map(move |ids| cluster.jobs(ids)).filter(is_chosen)
    }

    /// Makes a pending element a job of its own. The caller must put it.
    pub fn detach(&mut self, element: JobId) {
        if let Some(index) = element.index
            && self.cluster().job(element).is_none()
            && let Some(mut parent) = self.live(element.parent())
            && let Some(array) = &mut parent.array
        {
            array.take(Some(&IndexSet::single(index)));
            self.put(parent);
        }
    }

    /// Counts an element's change in its array, and ends the array with its last element.
    pub(super) fn update_array(&mut self, element: &Job, was_running: bool) {
        let Some(index) = element.id.index else { return };
        let Some(mut parent) = self.live(element.id.parent()) else { return };
        let Some(array) = &mut parent.array else { return };
        array.running -= u64::from(was_running);
        let start = element.running().filter(|run| !run.awaits_hooks && array.began.is_none()).map(|run| run.started);
        match &element.state {
            State::Running(_) => {
                array.take(Some(&IndexSet::single(index)));
                array.running += 1;
                array.started += u64::from(element.attempts == 1);
            }
            State::Ended(end) if end.deleted_by.is_some() || end.run.is_none() => array.deleted += 1,
            State::Ended(end) if end.outcome == Outcome::Exited(0) => array.succeeded += 1,
            State::Ended(_) => array.failed += 1,
            State::Waiting => {}
        }
        let last_run = element.end().and_then(|end| end.run.as_ref());
        array.undelivered += u64::from(last_run.is_some_and(|run| run.undelivered.is_some()));
        if let Some(at) = start {
            self.begin_array(&mut parent, at);
        }
        self.put_array(parent);
    }

    /// At the first start of an element that no hook can refuse any more.
    pub(super) fn begin_array(&mut self, parent: &mut Job, at: Time) {
        let Some(array) = &mut parent.array else { return };
        array.began = Some(at);
        if parent.failures().why_taken_back.is_some() {
            parent.failures_mut().why_taken_back = None;
            parent.set_comment(None);
        }
        self.emit(&Arc::new(parent.clone()), JobEvent::Started);
    }

    /// As in OpenPBS, an element that is held for its failed starts has its array held, or each of the others would fail as often.
    pub(super) fn hold_array_of(&mut self, element: &Job) {
        if element.id.index.is_none() || element.conventions.dialect() != Dialect::OpenPbs {
            return;
        }
        let Some(mut array) = self.live(element.id.parent()) else { return };
        let change = HoldChange { placed: Holds::SYSTEM, ..HoldChange::default() };
        change.apply(&mut array);
        let id = element.full_id(&self.cluster().server.name);
        array.explain_holds(Holds::SYSTEM, format!("Job Array Held, too many failed attempts to run subjob {id}"));
        self.journal(array.id, JobChange::Holds(change));
        self.put(array);
    }

    fn put_array(&mut self, job: Job) {
        let Some(array) = job.array.as_ref().filter(|array| array.is_over()) else {
            self.put(job);
            return;
        };
        let stop = array.stop.clone();
        let outcome = array.outcome();
        self.finish(job, outcome, stop.as_ref(), 0);
    }

    /// Ends all the elements of an array.
    pub(super) fn stop_elements(&mut self, job: Job, stop: &Stop, grace: Option<u64>) {
        let id = job.id;
        self.stop_pending(job, None, stop);
        for element in Vec::from_iter(self.own_elements(id, None).map(|element| Job::clone(element))) {
            self.stop(element, stop, grace);
        }
    }

    /// Ends the chosen elements of an array, or all of them, but for those that are jobs of their own.
    pub fn stop_pending(&mut self, mut job: Job, chosen: Option<&IndexSet>, stop: &Stop) {
        let id = job.id;
        self.journal(job.id, JobChange::PendingEnded { chosen: chosen.cloned(), stop: stop.clone() });
        let Some(array) = &mut job.array else { return };
        let mut groups = array.take(chosen).into_iter().map(|(_, indices)| indices);
        let mut deleted = groups.next().unwrap_or_default();
        for indices in groups {
            deleted.add(&indices);
        }
        array.deleted += deleted.len();
        if chosen.is_none() {
            array.stop = Some(stop.clone());
            // While its last elements die, it waits for nothing else. One that is dropped at once keeps the reason.
            if !(array.is_over() && matches!(stop, Stop::Abort(_))) {
                job.dependencies.keep_only_groups();
            }
            job.awaited = 0;
        }
        self.note_deleted(id, deleted);
        self.put_array(job);
    }

    /// Hides those of the chosen elements that have ended. The array goes with the last of them.
    pub fn purge_elements(&mut self, id: JobId, chosen: &IndexSet) {
        let Ok(Some(mut job)) = self.find(id).map(|found| found.map(Arc::unwrap_or_clone)) else { return };
        let Some(array) = &mut job.array else { return };
        let mut ended = array.indices.clone().take(chosen);
        ended.take(&array.pending_among(chosen));
        ended.take(&self.own_elements(id, Some(chosen)).filter_map(|element| element.id.index).collect());
        array.purged.add(&ended);
        if array.purged.len() == array.indices.len() {
            self.purge(id);
        } else {
            self.put(job);
        }
    }
}

//! Making room for the job of a `qrun`, which outranks every running job.

use crate::placement::{BackfillReservations, JobRequest, Search, Start};
use crate::view::View;
use pawl_model::job::Job;
use pawl_model::site::Queue;

impl JobRequest<'_> {
    fn fit_for_qrun(&self) -> Option<Start> {
        // The room that a preempted job leaves may be for an earlier `qrun`.
        let comes_after_another = !self.job.awaits_victims && !self.view.awaiting_victims.is_empty();
        let methods_for = |other: &Job| {
            if comes_after_another && other.running()?.is_preempted {
                return None;
            }
            // The elements of a range would otherwise take each other's place.
            self.methods(other, |_| other.id.parent() != self.job.id.parent())
        };
        self.fit(Search::Thorough).ok().or_else(|| self.fit_in_place_of(&[], methods_for))
    }
}

impl View<'_> {
    /// As [`View::find_nodes`], in place of running jobs if it must be.
    pub fn find_nodes_by_preempting(&self, job: &Job, queue: &Queue) -> Option<Start> {
        let request = JobRequest::new(*self, job, queue, BackfillReservations::NONE);
        let start = request.fit_for_qrun()?;
        Some(if start.is_immediate() { request.number_slots(start) } else { start })
    }

    /// What a pass must leave to the jobs whose victims are still leaving.
    pub(crate) fn kept_for_qrun(&self) -> BackfillReservations {
        let mut kept = BackfillReservations::NONE.clone();
        for job in self.awaiting_victims.iter().filter_map(|id| self.jobs.get(id)) {
            let Some(queue) = self.queues.get(&job.queue) else { continue };
            let request = JobRequest::new(*self, job, queue, &kept);
            let Some(start) = request.fit_for_qrun() else { continue };
            let reservation = request.reservation_while_preempting(start.chunks);
            kept.add(reservation);
        }
        kept
    }
}

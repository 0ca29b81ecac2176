//! How long a job has once it must end, and telling its shepherd of an end that its walltime does not show.

use crate::state::{Cluster, Transaction};
use pawl_model::Name;
use pawl_model::job::{Job, Phase, Stop};
use pawl_model::message::{Control, Order};

/// Seconds by which a shepherd lets the server be the first to end the jobs of a reservation.
const SERVERS_LEAD: u64 = 5;

impl Cluster {
    pub(crate) fn site_kill_delay(&self, job: &Job) -> u64 {
        job.site_kill_delay(self.queues.get(&job.queue).map(|queue| &**queue), &self.server)
    }

    pub fn kill_delay_at_limit(&self, job: &Job) -> u64 {
        job.kill_delay_at_limit(self.queues.get(&job.queue).map(|queue| &**queue), &self.server)
    }

    /// For an order to stop. A job's own longer delay counts only for `qdel`, and its walltime still binds it.
    pub(crate) fn kill_delay(&self, job: &Job, stop: &Stop) -> u64 {
        match stop {
            Stop::Delete { .. } => job.spec.execution.kill_delay.unwrap_or_else(|| self.site_kill_delay(job)),
            Stop::Requeue | Stop::Abort(_) => self.kill_delay_at_limit(job),
        }
    }
}

/// So that the job ends with its reservation even if the server and the agents are then down.
pub(crate) fn tell_end_of_reservation(tx: &mut Transaction, job: &Job) {
    let Some(run) = job.running().filter(|run| run.reservation.is_some()) else { return };
    tell_host_end_of_reservation(tx, job, run.allocation.first_host());
    for (sister, _) in run.allocation.sisters() {
        tell_host_end_of_reservation(tx, job, sister);
    }
}

pub(crate) fn tell_host_end_of_reservation(tx: &mut Transaction, job: &Job, host: &Name) {
    let Some(run) = job.running().filter(|run| !matches!(run.phase, Phase::Stopping(_))) else { return };
    let Some(reservation) = run.reservation.and_then(|number| tx.cluster.reservations.get(&number)) else { return };
    // The shepherd keeps the end that it was last told.
    if reservation.may_have_other_times {
        return;
    }
    let mut seconds = (reservation.next().end - tx.now.proven()).max(0) as u64 + SERVERS_LEAD;
    // The script may need its tasks while it saves its state.
    if host != run.allocation.first_host() {
        seconds += run.kill_delay;
    }
    tx.order(host, Order::Control(job.run_id(), Control::Deadline(seconds)));
}

/// The same for all the jobs of one reservation, or of any.
pub(crate) fn tell_ends_of_reservations(tx: &mut Transaction, only: Option<u64>) {
    let is_concerned = |number: u64| only.is_none_or(|only| only == number);
    let inside =
        tx.cluster.placed_jobs().filter(|job| job.running().and_then(|run| run.reservation).is_some_and(is_concerned));
    for job in inside.cloned().collect::<Vec<_>>() {
        tell_end_of_reservation(tx, &job);
    }
}

/// For a job that has been told to stop because its nodes are wanted. After a plain `qdel`, a job's own epilogue has
/// what is left of the walltime.
pub(crate) fn limit_own_epilogue(tx: &mut Transaction, job: &Job, grace: u64) {
    if let Some(run) = job.running().filter(|_| job.spec.execution.epilogue.is_some()) {
        tx.order(run.allocation.first_host(), Order::Control(job.run_id(), Control::Deadline(grace)));
    }
}

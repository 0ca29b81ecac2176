//! How reservations begin and end, and what that does to their jobs.

use super::{closing, emit, put, relocation, store};
use crate::jobs::{Jobs, deadlines};
use crate::state::Transaction;
use pawl_model::Time;
use pawl_model::attribute::{QueueKey, ReservationKey, ServerKey};
use pawl_model::clock::DRIFT_SECONDS;
use pawl_model::fault::Fault;
use pawl_model::job::Stop;
use pawl_model::message::{Caller, Change, JournalEntry, Reply, ReservationEvent};
use pawl_model::reservation::Reservation;
use pawl_model::site::Queue;
use std::sync::Arc;

/// `pbs_rdel`
pub(crate) fn delete(jobs: &mut Jobs, caller: &Caller, id: &str) -> Result<Reply, Fault> {
    let reservation = jobs.cluster().owned_reservation(caller, id)?;
    emit(&mut jobs.tx, &reservation, ReservationEvent::Deleted { by: caller.name() });
    close(jobs, &reservation, "was deleted");
    Ok(Reply::DONE)
}

fn stop_running_jobs(jobs: &mut Jobs, reservation: &Reservation, why: &str) {
    let inside = jobs.cluster().placed_jobs().filter(|job| job.queue == reservation.name && job.running().is_some());
    for id in inside.map(|job| job.id).collect::<Vec<_>>() {
        if let Some(job) = jobs.live(id) {
            jobs.stop(job, &Stop::Abort(format!("its reservation {} {why}", reservation.name)), None);
        }
    }
}

/// Ends a reservation and its jobs. Its queue goes once the last of them has.
fn close(jobs: &mut Jobs, reservation: &Reservation, why: &'static str) {
    if !jobs.cluster().indexes.counts.is_empty(&reservation.name) {
        closing::begin(jobs, &reservation.name, why);
    }
    let tx = &mut jobs.tx;
    if let Some(mut queue) = tx.cluster.queues.get(&reservation.name).map(|queue| Queue::clone(queue)) {
        queue.settings.set(QueueKey::ENABLED, false);
        queue.settings.set(QueueKey::STARTED, false);
        tx.put_queue(queue);
    }
    tx.cluster.put_reservation(reservation.number, None);
    tx.store(Change::Reservation(reservation.number, None));
    tx.out.journal.push(JournalEntry::Reservation(reservation.number, None));
    tx.request_pass();
}

/// A restore that leaves times in doubt turns `scheduling` off. Whoever turns it on again accepts them.
fn accept_restored_times(tx: &mut Transaction) {
    let in_doubt = tx.cluster.indexes.reservations.in_doubt.clone();
    if in_doubt.is_empty() || !tx.cluster.server.settings.is_on(ServerKey::SCHEDULING) {
        return;
    }
    for number in in_doubt {
        let old = Reservation::clone(&tx.cluster.reservations[&number]);
        store(tx, Reservation { may_have_other_times: false, ..old });
    }
    deadlines::tell_ends_of_reservations(tx, None);
}

/// Begins and ends what is due, and replaces lost nodes.
pub(crate) fn advance(jobs: &mut Jobs) {
    accept_restored_times(&mut jobs.tx);
    let mut current = Vec::from_iter(jobs.cluster().indexes.reservations.current(jobs.now()));
    current.sort_unstable();
    for number in current {
        let reservation = jobs.cluster().reservations[&number].clone();
        advance_one(jobs, &reservation);
    }
    relocation::replace_lost_nodes(&mut jobs.tx);
    closing::take_step(jobs);
    for queue in jobs.cluster().indexes.reservations.closed_queues.clone() {
        if jobs.cluster().indexes.counts.is_empty(&queue) {
            jobs.tx.pass.closing.remove(&queue);
            jobs.tx.remove_queue(&queue);
        } else {
            closing::begin(jobs, &queue, "is over");
        }
    }
}

/// When the next occurrence is over. With its times in doubt, that is certain only once the one after it starts.
fn end_of(reservation: &Reservation, is_idle: bool) -> Option<Time> {
    if reservation.may_have_other_times {
        return reservation.occurrences.get(1).map(|later| later.start);
    }
    let idle_deadline = reservation.idle_deadline().filter(|_| is_idle);
    Some(idle_deadline.unwrap_or(Time::MAX).min(reservation.next().end))
}

fn advance_one(jobs: &mut Jobs, old: &Arc<Reservation>) {
    let now = jobs.now();
    let next = old.next();
    let has_no_jobs = jobs.cluster().indexes.counts.is_empty(&old.name);
    let is_idle = old.begun && has_no_jobs;
    let minds_idleness = old.settings.has(ReservationKey::DELETE_IDLE_TIME);
    let proven = jobs.tx.now.proven();
    if end_of(old, is_idle).is_some_and(|end| end <= proven) {
        emit(&mut jobs.tx, old, ReservationEvent::Finished);
        if old.occurrences.len() == 1 {
            return close(jobs, old, "ended");
        }
        // Otherwise they may have started in a later occurrence.
        if !old.may_have_other_times {
            stop_running_jobs(jobs, old, "ended");
        }
        let mut new = Reservation::clone(old);
        new.end_occurrence();
        put(&mut jobs.tx, new);
    } else if !old.begun && (next.start..next.end).contains(&now) {
        // On a quiet server, no input would follow to note that it is idle.
        let idle_since = (has_no_jobs && minds_idleness).then_some(now);
        let new = put(&mut jobs.tx, Reservation { begun: true, idle_since, ..Reservation::clone(old) });
        emit(&mut jobs.tx, &new, ReservationEvent::Begun);
    } else if old.begun && next.start > now + DRIFT_SECONDS {
        // The clock has been set back.
        put(&mut jobs.tx, Reservation { begun: false, idle_since: None, ..Reservation::clone(old) });
    } else if is_idle != old.idle_since.is_some() && minds_idleness {
        store(&mut jobs.tx, Reservation { idle_since: is_idle.then_some(now), ..Reservation::clone(old) });
    }
}

pub(crate) fn next_event(tx: &Transaction) -> Option<Time> {
    let event = |reservation: &Arc<Reservation>| {
        let next = reservation.next();
        if !reservation.begun && tx.now.unix < next.end {
            return Some(next.start);
        }
        end_of(reservation, reservation.begun).map(|end| end + tx.now.unproven)
    };
    let index = &tx.cluster.indexes.reservations;
    let current = index.current(tx.now.unix).filter_map(|number| event(&tx.cluster.reservations[&number]));
    current.chain(index.next_start(tx.now.unix)).chain(tx.pass.relocation_due).min()
}

/// After a step of the clock, so that each has been idle for as long as before.
pub(crate) fn move_idle_times(tx: &mut Transaction, moved: impl Fn(Time) -> Time) {
    for old in tx.cluster.reservations.clone().values() {
        if let Some(since) = old.idle_since {
            store(tx, Reservation { idle_since: Some(moved(since)), ..Reservation::clone(old) });
        }
    }
}

//! Reservations: making, changing, beginning and ending them. Each has a queue of its own name.

mod alter;
mod closing;
mod create;
mod from_job;
mod partition;
mod placement;
mod quota;
mod relocation;
mod shrinking;
mod timeline;

pub(crate) use alter::alter;
pub(crate) use create::create;
pub(crate) use from_job::reserve_for_started_jobs;
pub(crate) use quota::{check_memory, uncharged};
pub(crate) use timeline::{advance, delete, move_idle_times, next_event};

use crate::admission::check_protected_resources;
use crate::state::{Cluster, Transaction};
use pawl_model::Time;
use pawl_model::access::Rank;
use pawl_model::attribute::{Edit, Object, QueueKey, ReservationKey, Resource, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::same_host;
use pawl_model::message::{Caller, Change, JournalEntry, ReservationEvent, ReservationVersion, Subject};
use pawl_model::reservation::Reservation;
use pawl_model::site::Queue;
use std::sync::Arc;

/// The reservation's queue, in agreement with it.
fn queue_for(cluster: &Cluster, reservation: &Reservation, now: Time) -> Queue {
    let old = cluster.queues.get(&reservation.name).map(|queue| Queue::clone(queue));
    let mut queue = old.unwrap_or_else(|| cluster.new_queue(reservation.name.clone(), now));
    fit_queue(&mut queue, reservation);
    queue
}

/// Sets what a reservation decides of its queue.
pub fn fit_queue(queue: &mut Queue, reservation: &Reservation) {
    queue.reservation = Some(reservation.number);
    let mut size = reservation.demand.totals();
    size.remove(Resource::Nodect);
    size.remove(Resource::Mpiprocs);
    let settings = &mut queue.settings;
    settings.set(QueueKey::QUEUE_TYPE, "Execution".into());
    settings.set(QueueKey::ENABLED, true);
    if reservation.settings.is_on(ReservationKey::ADMITS_ANY_QUEUE) {
        settings.set(QueueKey::ACL_LOGIC_OR, true);
    }
    settings.set(QueueKey::STARTED, reservation.begun);
    if let Some(partition) = reservation.partition() {
        settings.set(QueueKey::PARTITION, partition.into());
    }
    settings.set(QueueKey::RESOURCES_MAX, size.clone());
    settings.set(QueueKey::RESOURCES_AVAILABLE, size);
    for (given, switch, list) in [
        (ReservationKey::AUTHORIZED_USERS, QueueKey::ACL_USER_ENABLE, QueueKey::ACL_USERS),
        (ReservationKey::AUTHORIZED_GROUPS, QueueKey::ACL_GROUP_ENABLE, QueueKey::ACL_GROUPS),
        (ReservationKey::AUTHORIZED_HOSTS, QueueKey::ACL_HOST_ENABLE, QueueKey::ACL_HOSTS),
    ] {
        if reservation.settings.has(given) {
            settings.set(switch, true);
            settings.set(list, reservation.settings.get(given).to_vec());
        }
    }
}

/// Stores a reservation and its queue, and notes a change in the journal.
fn put(tx: &mut Transaction, reservation: Reservation) -> Arc<Reservation> {
    tx.put_queue(queue_for(tx.cluster, &reservation, tx.now.unix));
    let reservation = Reservation { modified: tx.now.unix, ..reservation };
    if let Some(old) = tx.cluster.reservations.get(&reservation.number) {
        let version = ReservationVersion::of(&reservation, old);
        tx.out.journal.push(JournalEntry::Reservation(reservation.number, Some(Box::new(version))));
    }
    store(tx, reservation)
}

/// By itself, for a change that users do not see and that a restore need not repeat.
fn store(tx: &mut Transaction, reservation: Reservation) -> Arc<Reservation> {
    let reservation = Arc::new(reservation);
    tx.cluster.put_reservation(reservation.number, Some(reservation.clone()));
    tx.store(Change::Reservation(reservation.number, Some(reservation.clone())));
    tx.request_pass();
    reservation
}

fn emit(tx: &mut Transaction, reservation: &Arc<Reservation>, event: ReservationEvent) {
    tx.emit(Subject::Reservation(reservation.clone(), event));
}

/// With the caller's edits, and then those of the hooks.
fn edited(cluster: &Cluster, caller: &Caller, old: &Settings, edits: &[Edit]) -> Result<Settings, Fault> {
    let mut settings = old.clone();
    for (edits, rank) in [(edits, cluster.rank(caller)), (&caller.hook_edits, Rank::Manager)] {
        Edit::check_bounds(edits)?;
        for edit in edits {
            Object::Reservation.attribute(&edit.attribute)?.permit(rank, edit)?;
        }
        settings = settings.edited(Object::Reservation, edits, &cluster.catalog)?;
        if rank == Rank::User {
            let key = ReservationKey::RESOURCE_LIST;
            check_protected_resources(old.get(key), settings.get(key), &cluster.catalog)?;
        }
    }
    pawl_model::bounds::check(
        "the size of the attributes in bytes",
        settings.size(),
        pawl_model::bounds::VALUE_BYTES as u64,
    )?;
    Ok(settings)
}

impl Cluster {
    /// The reservation that the caller names and may change.
    pub fn owned_reservation(&self, caller: &Caller, id: &str) -> Result<Arc<Reservation>, Fault> {
        let (name, server) = id.split_once('.').unwrap_or((id, &self.server.name));
        let number =
            name.trim_start_matches(['R', 'S', 'M']).parse().ok().filter(|_| same_host(server, &self.server.name));
        let found = number.and_then(|number: u64| self.reservations.get(&number));
        let found =
            found.ok_or_else(|| Fault::new(Cause::UnknownReservation, format!("there is no reservation {id}")))?;
        if found.maintenance {
            self.require(caller, Rank::Operator, "change a maintenance reservation")?;
        } else if found.owner.user != caller.identity.user {
            self.require(caller, Rank::Operator, "change another user's reservation")?;
        }
        Ok(found.clone())
    }
}

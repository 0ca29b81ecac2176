//! The reservations by time and by owner, so that no input walks over them all.

use imbl::{OrdMap, OrdSet};
use pawl_model::reservation::Reservation;
use pawl_model::{Name, Time};
use pawl_sched::ReservationTimes;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ReservationIndex {
    pub times: ReservationTimes,
    /// Each with the time from which it needs watching.
    watched: OrdSet<(Time, u64)>,
    by_owner: OrdMap<Name, Owned>,
    /// The queues of reservations that are gone. Each stays until its last job has ended.
    pub closed_queues: OrdSet<Name>,
    /// Those that may have other times than a restore has given them.
    pub in_doubt: OrdSet<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Owned {
    pub numbers: OrdSet<u64>,
    /// In all their occurrences.
    pub chunks: u64,
}

fn watched_from(reservation: &Reservation) -> (Time, u64) {
    let is_under_way = reservation.begun || reservation.idle_since.is_some();
    (if is_under_way { Time::MIN } else { reservation.next().start }, reservation.number)
}

impl ReservationIndex {
    pub fn add(&mut self, reservation: &Reservation) {
        self.watched.insert(watched_from(reservation));
        if reservation.may_have_other_times {
            self.in_doubt.insert(reservation.number);
        }
        let owned = self.by_owner.entry(reservation.owner.user.clone()).or_default();
        owned.numbers.insert(reservation.number);
        owned.chunks += reservation.chunk_count();
    }

    pub fn remove(&mut self, reservation: &Reservation) {
        self.watched.remove(&watched_from(reservation));
        self.in_doubt.remove(&reservation.number);
        let user = &reservation.owner.user;
        let Some(owned) = self.by_owner.get_mut(user) else { return };
        owned.numbers.remove(&reservation.number);
        owned.chunks -= reservation.chunk_count();
        if owned.numbers.is_empty() {
            self.by_owner.remove(user);
        }
    }

    pub fn of_owner(&self, user: &str) -> Owned {
        self.by_owner.get(user).cloned().unwrap_or_default()
    }

    /// Those that have begun, or should have.
    pub fn current(&self, now: Time) -> impl Iterator<Item = u64> {
        self.watched.range(..=(now, u64::MAX)).map(|(_, number)| *number)
    }

    /// When the first of the others starts.
    pub fn next_start(&self, now: Time) -> Option<Time> {
        self.watched.get_next(&(now + 1, 0)).map(|(start, _)| *start)
    }
}

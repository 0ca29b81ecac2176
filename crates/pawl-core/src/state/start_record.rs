//! What the server has seen of the starts on a host where one has failed for an unknown cause. None of it is stored.

use super::Cluster;
use imbl::OrdSet;
use pawl_model::id::JobId;
use pawl_model::job::Symptom;
use pawl_model::reservation::Reservation;
use pawl_model::{Name, Time};

#[derive(Clone, Debug, Default)]
pub(crate) struct StartRecord {
    pub last_success: Option<Time>,
    /// The fields from here on cover only the time since then.
    pub failures: u32,
    pub last_failure: Option<Time>,
    pub first_failed_user: Option<Name>,
    pub has_failed_several_users: bool,
    pub witnesses: Vec<Witness>,
    pub times_taken_out: u32,
    pub last_taken_out: Option<Time>,
    /// When a login shell first ended before its script began. From then on, a reported start is not yet a success.
    pub doubted_since: Option<Time>,
    /// Those that are to move off the host, since their jobs can be tried on no other.
    pub failed_reservations: OrdSet<u64>,
}

/// A job that failed to start on the host, and then started on another.
#[derive(Clone, Debug)]
pub(crate) struct Witness {
    pub job: JobId,
    pub user: Name,
    pub symptom: Symptom,
}

impl Cluster {
    /// Whether the reservation is to move off this host for its failed starts.
    pub(crate) fn is_leaving(&self, reservation: &Reservation, host: &Name) -> bool {
        self.start_records.get(host).is_some_and(|record| record.failed_reservations.contains(&reservation.number))
            && reservation.may_leave(host)
    }

    /// Those that it is leaving for their failed starts, and those that it has left.
    pub(crate) fn hosts_avoided_by(&self, reservation: &Reservation) -> Vec<Name> {
        let leaving = self.start_records.keys().filter(|host| self.is_leaving(reservation, host));
        leaving.chain(&reservation.left_hosts).cloned().collect()
    }
}

impl StartRecord {
    pub fn has_succeeded_after(&self, time: Time) -> bool {
        self.last_success.is_some_and(|success| success > time)
    }
}

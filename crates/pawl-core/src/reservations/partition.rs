//! Choosing the partition of a new reservation. All its occurrences lie in that one, and it never moves to another.

use crate::state::Cluster;
use pawl_model::Time;
use pawl_model::attribute::{ReservationKey, SchedulerKey, ServerKey};
use pawl_model::message::Lack;
use pawl_model::reservation::{Occurrence, Reservation};
use pawl_model::site::{DEFAULT_PARTITION, Server};

/// Those whose schedulers are on. If none is, it is all that have one, since a reservation is answered at once.
fn candidates(server: &Server) -> Vec<&str> {
    let mut all = vec![(DEFAULT_PARTITION, server.settings.is_on(ServerKey::SCHEDULING))];
    for (_, settings) in &server.schedulers {
        let is_on = settings.is_on(SchedulerKey::SCHEDULING);
        all.extend(settings.get(SchedulerKey::PARTITION).map(|partition| (partition, is_on)));
    }
    let is_any_on = all.iter().any(|(_, is_on)| *is_on);
    all.into_iter().filter(|(_, is_on)| *is_on || !is_any_on).map(|(partition, _)| partition).collect()
}

/// The earliest of what `place` finds in each partition, and of equals the first. The reservation is given that partition.
pub(super) fn place_in_any(
    cluster: &Cluster,
    reservation: &mut Reservation,
    place: impl Fn(&Reservation) -> Result<Vec<Occurrence>, Lack>,
) -> Result<Vec<Occurrence>, Lack> {
    let mut results = Vec::new();
    for partition in candidates(&cluster.server) {
        reservation.settings.set(ReservationKey::PARTITION, partition.into());
        results.push(place(reservation));
    }
    let start = |result: &Result<Vec<Occurrence>, Lack>| Some(result.as_ref().ok()?.first()?.start);
    let best = results.into_iter().min_by_key(|result| start(result).unwrap_or(Time::MAX));
    let occurrences = best.unwrap_or(Err(Lack::NoNodes))?;
    // Maintenance, and a job that runs, have their nodes whatever partition was tried.
    let first_chunk = occurrences.first().and_then(|occurrence| occurrence.chunks.first());
    let own = first_chunk.and_then(|chunk| cluster.node(&chunk.node)?.partition());
    let partition = own.filter(|name| cluster.server.is_exclusive(name)).unwrap_or(DEFAULT_PARTITION);
    reservation.settings.set(ReservationKey::PARTITION, partition.into());
    Ok(occurrences)
}

//! What a reservation asks for, and the nodes for each of its occurrences.

use crate::admission::with_context;
use crate::state::Cluster;
use pawl_model::attribute::{ReservationKey, Resource, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{AllocatedChunk, ChunkPart};
use pawl_model::message::{Lack, ReservationView};
use pawl_model::request::{Demand, Spread};
use pawl_model::reservation::{Occurrence, Reservation};
use pawl_model::value::{Resources, Value};
use pawl_model::{Time, bounds};
use pawl_sched::Effort;
use std::sync::Arc;

/// How far in the past a start may lie, since dates are typed to the minute.
pub(super) const LATENESS: Time = 60;
pub(super) const LAST_DATE: Time = 253_402_000_000;

/// From its `Resource_List` or, for maintenance, from whole `hosts`.
pub(super) fn demand(cluster: &Cluster, settings: &Settings, hosts: &[String]) -> Result<(Resources, Demand), Fault> {
    let asked =
        if hosts.is_empty() { settings.get(ReservationKey::RESOURCE_LIST).clone() } else { all_of(cluster, hosts)? };
    let (resources, mut demand) = with_context(cluster, None, |context| context.compile(&asked))?;
    // Unlike a job, a reservation that names no chunks is not packed.
    if demand.spread == Spread::Pack && demand.chunk_count() == 1 && !resources.has(Resource::Place) {
        demand.spread = Spread::Free;
    }
    if let Some((name, _)) = demand.pooled.iter().next() {
        let hint = format!("only what nodes have can be reserved, and {name} is the server's");
        return Err(Fault::new(Cause::Unsupported, hint));
    }
    if demand.extras().qos.is_some() {
        return Err(Fault::new(Cause::Unsupported, "a reservation has no QoS; each of its jobs may ask for one"));
    }
    Ok((resources, demand))
}

fn all_of(cluster: &Cluster, hosts: &[String]) -> Result<Resources, Fault> {
    let mut nodes = Vec::new();
    for name in hosts {
        let host = &cluster.host(name)?.node;
        if !host.is_split() {
            nodes.push(host);
        }
        nodes.extend(host.vnodes.iter().filter_map(|vnode| cluster.node(vnode)).filter(|vnode| !vnode.is_stale()));
    }
    nodes.sort_by_key(|node| node.position);
    nodes.dedup_by_key(|node| node.position);
    let chunks: Vec<_> =
        nodes.iter().map(|node| format!("host={}:ncpus={}", node.name, node.capacity(Resource::Ncpus))).collect();
    Ok(Resources::from_iter([
        (Resource::Select, Value::text(chunks.join("+"))),
        (Resource::Place, Value::text("exclhost")),
    ]))
}

/// `times` are the start and the end of each occurrence.
pub(super) fn check_times(times: &[(Time, Time)], earliest_start: Time, now: Time) -> Result<(), Fault> {
    bounds::check("the number of occurrences", times.len(), bounds::OCCURRENCES)?;
    let bad = |hint: &str| Err(Fault::new(Cause::BadTime, hint));
    let Some(&(start, end)) = times.first() else { return bad("a reservation needs a start and an end") };
    if start < earliest_start || end <= now {
        bad("the reservation would lie in the past")
    } else if times.iter().any(|(start, end)| end <= start || *end > LAST_DATE) {
        bad("a reservation must end after it starts")
    } else if times.windows(2).any(|pair| pair[1].0 < pair[0].1) {
        bad("the occurrences of the reservation overlap")
    } else {
        Ok(())
    }
}

/// The server keeps the nodes of every occurrence.
pub(super) fn check_size(cluster: &Cluster, reservation: &Reservation, occurrences: usize) -> Result<(), Fault> {
    let replaced = cluster.reservations.get(&reservation.number).map_or(0, |old| old.chunk_count());
    let held = cluster.indexes.reservations.of_owner(&reservation.owner.user).chunks - replaced;
    let chunks = reservation.demand.chunk_count() * occurrences as u64;
    bounds::check(
        "the number of chunks in all occurrences of one owner's reservations",
        held + chunks,
        bounds::RESERVED_CHUNKS,
    )?;
    if reservation.is_sized_by_operator || chunks <= replaced {
        return Ok(());
    }
    bounds::check(
        "the number of chunks in all occurrences of an ordinary user's reservation",
        chunks,
        bounds::CHUNKS_OF_USERS_RESERVATION,
    )
}

/// For one request or one move. It is always enough to go through all nodes a few times.
pub(super) fn effort_for(cluster: &Cluster, reservation: &Reservation) -> Effort {
    let limit = bounds::RESERVATION_LOOKS.max(4 * cluster.hosts.len() as u64);
    // An operator's may have as many times the chunks.
    let scale = bounds::RESERVED_CHUNKS / bounds::CHUNKS_OF_USERS_RESERVATION;
    Effort::up_to(if reservation.is_sized_by_operator { scale * limit } else { limit })
}

/// If it fails, [`Effort::check`] tells whether the reason given is the true one.
pub(super) fn place(
    cluster: &Cluster,
    reservation: &Reservation,
    times: &[(Time, Time)],
    now: Time,
    effort: &Effort,
) -> Result<Vec<Occurrence>, Lack> {
    let view = cluster.view_of(cluster.scheduler_in(reservation.partition()), now);
    let demand = &reservation.demand;
    let whole_hosts = || -> Vec<AllocatedChunk> {
        let named: Vec<_> =
            demand.chunks.iter().filter_map(|chunk| Some((chunk.host()?.clone(), chunk.clone()))).collect();
        let chunks = pawl_sched::force(&cluster.view(now), &named).chunks.into_iter();
        chunks
            .map(|chunk| AllocatedChunk { cpus: Vec::new(), gpus: Vec::new(), gpu_ids: Vec::new(), ..chunk })
            .collect()
    };
    let mut placed: Vec<Occurrence> = Vec::new();
    for &(start, end) in times {
        let number = reservation.number;
        let earlier = placed.last().filter(|_| !effort.is_ample());
        let again = || pawl_sched::reserve_again(&view, number, demand, start, end, &earlier?.chunks, effort);
        let chunks = if reservation.maintenance {
            whole_hosts()
        } else if let Some(chunks) = again() {
            chunks
        } else {
            pawl_sched::reserve(&view, number, demand, start, end, effort)?
        };
        placed.push(Occurrence { start, end, chunks });
    }
    Ok(placed)
}

/// Whether the node takes jobs, is in the reservation's partition and starts its jobs, and no maintenance takes it during
/// the next occurrence.
pub(super) fn is_usable(cluster: &Cluster, host: &pawl_sched::Host, reservation: &Reservation) -> bool {
    host.takes_jobs()
        && cluster.scheduler_in(host.node.partition()) == cluster.scheduler_in(reservation.partition())
        && !cluster.is_leaving(reservation, host.node.host())
        && !is_taken_for_maintenance(host, reservation.next())
}

fn is_taken_for_maintenance(host: &pawl_sched::Host, occurrence: &Occurrence) -> bool {
    host.bookings.peak(occurrence.start..occurrence.end, &[]).is_some_and(|booked| booked.maintenance)
}

impl Cluster {
    /// With nothing hidden.
    pub fn reservation_view(&self, reservation: &Arc<Reservation>) -> ReservationView {
        let next = reservation.next();
        let degraded = self.is_degraded(reservation);
        let mut hosts = next.chunks.iter().filter_map(|chunk| self.hosts.get(&chunk.node));
        let is_in_conflict = degraded && hosts.any(|host| is_taken_for_maintenance(host, next));
        ReservationView { reservation: reservation.clone(), degraded, is_in_conflict }
    }

    /// Whether one of the nodes of its next occurrence takes no jobs, fails to start its jobs, or is taken for maintenance.
    pub fn is_degraded(&self, reservation: &Reservation) -> bool {
        let next = reservation.next();
        let is_whole =
            |chunk: &AllocatedChunk| self.hosts.get(&chunk.node).is_some_and(|host| is_usable(self, host, reservation));
        !reservation.maintenance && !next.chunks.iter().filter(|chunk| chunk.part != ChunkPart::Idle).all(is_whole)
    }
}

//! What one ordinary user may reserve. A reservation has a queue of its own, so no other queue's limits bind it.

use crate::state::Cluster;
use pawl_model::Time;
use pawl_model::access::Rank;
use pawl_model::attribute::{Resource, ServerKey};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::Caller;
use pawl_model::node::Node;
use pawl_model::request::Demand;
use pawl_model::reservation::{Occurrence, Reservation};
use pawl_model::value::show_duration;
use std::collections::BTreeSet;

const DEFAULT_COUNT: u64 = 100;
const DEFAULT_SECONDS: u64 = 86_400;
const COUNTED: [Resource; 3] = [Resource::Ncpus, Resource::Ngpus, Resource::Mem];

/// Before a reservation is made.
pub(super) fn check_count(cluster: &Cluster, caller: &Caller) -> Result<(), Fault> {
    let user = &caller.identity.user;
    let most = cluster.server.settings.get(ServerKey::MAX_USER_RESV).unwrap_or(DEFAULT_COUNT);
    let held = cluster.indexes.reservations.of_owner(user).numbers.len() as u64;
    if cluster.rank(caller) > Rank::User || held < most {
        return Ok(());
    }
    let hint = format!("{user} has {held} of the {most} reservations that the server's max_user_resv allows");
    Err(Fault::new(Cause::Unauthorized, hint))
}

/// For a reservation that has its nodes, and is new or takes the place of the one with its number.
pub(super) fn check_time(cluster: &Cluster, caller: &Caller, new: &Reservation, now: Time) -> Result<(), Fault> {
    if cluster.rank(caller) > Rank::User {
        return Ok(());
    }
    check_sum(cluster, new, cluster.indexes.counts.memory_per_cpu(&new.name), now)
}

/// For a job that is to be in the reservation. If that names no `mem`, only the memory of its nodes bounds its jobs.
pub(crate) fn check_memory(cluster: &Cluster, old: &Reservation, asked: &Demand, now: Time) -> Result<(), Fault> {
    let memory_per_cpu = asked.memory_per_cpu();
    if memory_per_cpu <= cluster.indexes.counts.memory_per_cpu(&old.name) || names_memory(&old.demand) {
        return Ok(());
    }
    check_sum(cluster, old, memory_per_cpu, now).map_err(|fault| {
        let hint = format!(
            "reservation {} names no mem; with as much for each CPU as the job asks for, {}",
            old.name, fault.hint
        );
        Fault::new(fault.cause, hint).about(Resource::Mem)
    })
}

/// Its queue then holds its jobs to that much in all.
fn names_memory(demand: &Demand) -> bool {
    demand.chunks.iter().any(|chunk| chunk.amount(Resource::Mem).is_some())
}

/// An owner who is past the limit may still make a change that takes no more.
fn check_sum(cluster: &Cluster, new: &Reservation, memory_per_cpu: u64, now: Time) -> Result<(), Fault> {
    let totals = capacities(cluster);
    let wanted = cluster_seconds(cluster, new, memory_per_cpu, totals, now);
    if cluster.reservations.get(&new.number).is_some_and(|old| wanted <= time_of(cluster, old, totals, now)) {
        return Ok(());
    }
    let user = &new.owner.user;
    let all = (wanted + time_of_others(cluster, new, totals, now)).round() as u64;
    let most = most_seconds(cluster);
    if all <= most {
        return Ok(());
    }
    let hint = format!(
        "the reservations of {user} would add up to {} of the whole cluster, and the server's max_user_resv_time is {}",
        show_duration(all),
        show_duration(most)
    );
    Err(Fault::new(Cause::Unauthorized, hint))
}

/// For a new reservation with one occurrence, which has begun and has no length of its own: it lasts for as long as its
/// owner may have it. If that is next to nothing it stays as it is, for [`check_time`] to refuse.
pub(super) fn shorten_to_fit(cluster: &Cluster, new: &mut Reservation, now: Time) {
    const LEAST_SECONDS: f64 = 60.0;
    if new.is_sized_by_operator {
        return;
    }
    let totals = capacities(cluster);
    let left = most_seconds(cluster) as f64 - time_of_others(cluster, new, totals, now);
    let wanted = time_of(cluster, new, totals, now);
    let seconds = (new.next().end - now) as f64 * left / wanted;
    if wanted > left && seconds >= LEAST_SECONDS {
        new.occurrences[0].end = now + seconds as Time;
    }
}

fn most_seconds(cluster: &Cluster) -> u64 {
    cluster.server.settings.get(ServerKey::MAX_USER_RESV_TIME).unwrap_or(DEFAULT_SECONDS)
}

fn capacities(cluster: &Cluster) -> [f64; 3] {
    let nodes = || cluster.nodes().filter(|node| !node.is_split());
    COUNTED.map(|resource| nodes().map(|node| node.capacity(resource) as f64).sum::<f64>())
}

/// With the jobs that it has now.
fn time_of(cluster: &Cluster, reservation: &Reservation, totals: [f64; 3], now: Time) -> f64 {
    cluster_seconds(cluster, reservation, cluster.indexes.counts.memory_per_cpu(&reservation.name), totals, now)
}

/// Of the owner's other reservations.
fn time_of_others(cluster: &Cluster, own: &Reservation, totals: [f64; 3], now: Time) -> f64 {
    let owned = cluster.indexes.reservations.of_owner(&own.owner.user).numbers;
    let others = owned.iter().filter(|number| **number != own.number).map(|number| &cluster.reservations[number]);
    others.map(|other| time_of(cluster, other, totals, now)).sum()
}

/// The seconds that are left of each occurrence, times the largest share that it has of the cluster's CPUs, GPUs or memory.
fn cluster_seconds(
    cluster: &Cluster,
    reservation: &Reservation,
    memory_per_cpu: u64,
    totals: [f64; 3],
    now: Time,
) -> f64 {
    let of_occurrence = |occurrence: &Occurrence| {
        let shares = held(cluster, reservation, memory_per_cpu, occurrence).into_iter().zip(totals);
        let share = shares.map(|(held, total)| held / total.max(1.0)).fold(0.0, f64::max);
        share * (occurrence.end - occurrence.start.max(now)).max(0) as f64
    };
    reservation.occurrences.iter().map(of_occurrence).sum()
}

fn takes_whole_nodes(demand: &Demand) -> bool {
    demand.exclusive || demand.extras().is_for_one_user
}

/// What a job would take that its reservation is not charged for: the resource that asks for it, and its description.
pub(crate) fn uncharged(reserved: &Demand, asked: &Demand) -> Option<(Resource, &'static str)> {
    let has_gpus = |demand: &Demand| demand.chunks.iter().any(|chunk| chunk.amount(Resource::Ngpus).unwrap_or(0) > 0);
    if takes_whole_nodes(reserved) {
        None
    } else if takes_whole_nodes(asked) {
        Some((Resource::Place, "whole nodes"))
    } else {
        (has_gpus(asked) && !has_gpus(reserved)).then_some((Resource::Ngpus, "GPUs"))
    }
}

/// A new size must still cover the jobs that the old one let in.
pub(super) fn check_waiting_jobs(cluster: &Cluster, old: &Reservation, new: &Reservation) -> Result<(), Fault> {
    if new.is_sized_by_operator || (!old.is_sized_by_operator && uncharged(&new.demand, &old.demand).is_none()) {
        return Ok(());
    }
    for job in cluster.jobs.values().filter(|job| job.queue == old.name && job.end().is_none()) {
        if let Some((_, what)) = uncharged(&new.demand, &job.spec.demand) {
            let hint = format!("job {} asks for {what}, and the reservation would have none", job.id);
            return Err(Fault::new(Cause::Unauthorized, hint));
        }
    }
    Ok(())
}

/// A node that is not shared counts whole. With no `mem`, it holds what its jobs could take of its nodes' memory.
fn held(cluster: &Cluster, reservation: &Reservation, memory_per_cpu: u64, occurrence: &Occurrence) -> [f64; 3] {
    let is_whole =
        |node: &Node| takes_whole_nodes(&reservation.demand) || node.gives_exclusively(reservation.demand.sharing());
    let mut whole_nodes = BTreeSet::new();
    let mut sums = [0.0; 3];
    for chunk in &occurrence.chunks {
        let amounts = match cluster.node(&chunk.node).filter(|node| is_whole(node)) {
            Some(node) if whole_nodes.insert(&chunk.node) => COUNTED.map(|resource| node.capacity(resource)),
            Some(_) => continue,
            None => COUNTED.map(|resource| chunk.takes.amount(resource).unwrap_or(0)),
        };
        for (sum, amount) in sums.iter_mut().zip(amounts) {
            *sum += amount as f64;
        }
    }
    if memory_per_cpu > 0 && !names_memory(&reservation.demand) {
        let names = BTreeSet::from_iter(occurrence.chunks.iter().map(|chunk| &chunk.node));
        let nodes = names.into_iter().filter_map(|name| cluster.node(name));
        let capacity: f64 = nodes.map(|node| node.capacity(Resource::Mem) as f64).sum();
        let [cpus, _, memory] = &mut sums;
        *memory = memory.max(capacity.min(memory_per_cpu as f64 * cpus.max(1.0)));
    }
    sums
}

//! Giving a reservation other nodes in place of those that it has lost, before or after its start.

use super::placement::{effort_for, is_usable};
use super::{emit, put};
use crate::state::{Cluster, RECONNECTION_SECONDS, Transaction};
use pawl_model::attribute::ServerKey;
use pawl_model::job::{AllocatedChunk, ChunkPart};
use pawl_model::message::ReservationEvent;
use pawl_model::node::Reachability;
use pawl_model::request::{Chunk, Demand, Spread};
use pawl_model::reservation::Reservation;
use pawl_model::{Time, bounds};
use pawl_sched::{Effort, Host};
use std::collections::BTreeSet;

/// This comes before each scheduling pass, so that a node that has come free goes to a reservation and not to a job.
/// The later occurrences of a standing reservation are seen to as each becomes the next.
/// Once a step has examined as many nodes as one request may, the other reservations wait for the next.
pub(super) fn replace_lost_nodes(tx: &mut Transaction) {
    if !tx.pass.is_needed && tx.pass.relocation_due.is_none_or(|due| due > tx.now.unix) {
        return;
    }
    tx.pass.relocation_due = None;
    let changes = std::mem::take(&mut tx.cluster.hosts.changes);
    for number in &changes.reservations {
        if tx.cluster.reservations.get(number).is_some_and(|reservation| tx.cluster.is_degraded(reservation)) {
            tx.cluster.degraded.insert(*number);
        } else {
            tx.cluster.degraded.remove(number);
        }
    }
    let mut numbers = Vec::from_iter(tx.cluster.degraded.iter().copied());
    let first = tx.pass.next_relocation.take().map_or(0, |next| numbers.partition_point(|number| *number < next));
    numbers.rotate_left(first);
    let mut looks = 0;
    for number in numbers {
        let old = &tx.cluster.reservations[&number].clone();
        let mut freed = changes.freed_nodes.iter().filter_map(|name| tx.cluster.hosts.get(name));
        // With its last job gone, all of it may move.
        let has_become_idle = changes.left_by_jobs.contains(&number) && !has_running_jobs(tx.cluster, old);
        let has_changed = changes.reservations.contains(&number) || has_become_idle;
        if old.next().end <= tx.now.unix || (!has_changed && changes.freed_nodes.is_empty()) {
            continue;
        }
        if looks >= bounds::RESERVATION_LOOKS {
            tx.cluster.hosts.changes.reservations.insert(number);
            tx.pass.next_relocation.get_or_insert(number);
            tx.pass.relocation_due = Some(tx.now.unix);
            continue;
        }
        // To ask each freed node for each part could cost more than the search that it would save.
        let asking = (changes.freed_nodes.len() * old.demand.chunks.len()) as u64;
        if !has_changed && asking <= bounds::RESERVATION_LOOKS {
            looks += asking;
            if !freed.any(|host| could_help(tx, host, old)) {
                continue;
            }
        }
        let lost = lost_chunks(tx, old);
        let effort = effort_for(tx.cluster, old);
        let chunks = replacement(tx.cluster, old, &lost, tx.now.unix, &effort);
        looks += effort.spent();
        let Some(chunks) = chunks else { continue };
        let nodes = |chunks: &[AllocatedChunk]| BTreeSet::from_iter(chunks.iter().map(|chunk| chunk.node.clone()));
        let left = nodes(&old.next().chunks).difference(&nodes(&chunks)).cloned().collect();
        let mut new = Reservation::clone(old);
        for (before, after) in AllocatedChunk::by_chunk(&old.next().chunks).zip(AllocatedChunk::by_chunk(&chunks)) {
            let host = before[0].host();
            if after[0].host() != host && tx.cluster.is_leaving(old, host) && !new.left_hosts.contains(host) {
                new.left_hosts.push(host.clone());
            }
        }
        new.occurrences[0].chunks = chunks;
        let new = put(tx, new);
        emit(tx, &new, ReservationEvent::Moved { left });
    }
}

fn has_running_jobs(cluster: &Cluster, reservation: &Reservation) -> bool {
    cluster.indexes.counts.of(Some(&reservation.name)).by_job.running > 0
}

/// For a reservation that found no room before. It can do better only with a node that has gained some since.
fn could_help(tx: &Transaction, host: &Host, reservation: &Reservation) -> bool {
    let Reservation { number, demand, .. } = reservation;
    let next = reservation.next();
    // While it runs jobs, its other chunks stay, and take room as another reservation's would. None has the number 0.
    let keeps_others = demand.spread != Spread::Pack && has_running_jobs(tx.cluster, reservation);
    let is_its_own = || next.chunks.iter().any(|chunk| chunk.node == host.node.name);
    let view = tx.cluster.view_for(&reservation.name, tx.now.unix);
    let replaced = if keeps_others { 0 } else { *number };
    view.hosts.get(&host.node.name).is_some()
        && pawl_sched::has_room_to_reserve(&view, host, replaced, demand, next.start.max(view.now), next.end)
        && !(keeps_others && demand.spread == Spread::Scatter && is_its_own())
}

/// The positions of the chunks of the next occurrence that are to move. It notes when to look again at the others.
fn lost_chunks(tx: &mut Transaction, reservation: &Reservation) -> Vec<usize> {
    let next = reservation.next();
    let mut lost = Vec::new();
    for (position, chunk) in next.chunks.iter().enumerate().filter(|(_, chunk)| chunk.part != ChunkPart::Idle) {
        let host = tx.cluster.hosts.get(&chunk.node);
        if host.is_some_and(|host| is_usable(tx.cluster, host, reservation)) {
            continue;
        }
        let kept_until = |host| awaited_until(tx, host, reservation).max(retry_time(tx.cluster, host, reservation));
        match host.and_then(kept_until).filter(|until| *until > tx.now.unix) {
            Some(until) => {
                tx.pass.relocation_due = Some(tx.pass.relocation_due.map_or(until, |due| due.min(until)));
                tx.cluster.hosts.changes.reservations.insert(reservation.number);
            }
            None => lost.push(position),
        }
    }
    lost
}

/// A restart of the server moves no reservation, and that of an agent moves none away from its running jobs.
fn awaited_until(tx: &Transaction, host: &Host, reservation: &Reservation) -> Option<Time> {
    let has_its_jobs = || host.tenants.iter().any(|tenant| tenant.reservation == Some(reservation.number));
    match host.node.state.reachability {
        Reachability::Unknown => Some(tx.now.unix + tx.now.until_agents_are_known() as Time),
        Reachability::Leaving | Reachability::Down if has_its_jobs() => {
            Some(tx.cluster.node(host.node.host())?.state.changed + RECONNECTION_SECONDS as Time)
        }
        _ => None,
    }
}

/// With `reserve_retry_time`, a node that is out of service has so long to come back, but not past the start.
fn retry_time(cluster: &Cluster, host: &Host, reservation: &Reservation) -> Option<Time> {
    let seconds = cluster.server.settings.get(ServerKey::RESERVE_RETRY_TIME).filter(|_| !host.node.takes_jobs())?;
    let since = host.node.state.changed.max(cluster.node(host.node.host())?.state.changed);
    let due = since.saturating_add_unsigned(seconds);
    let start = reservation.next().start;
    Some(if since < start { due.min(start) } else { due })
}

/// The chunks of the next occurrence, with as many of the lost ones elsewhere as there is room for. None if none can move.
fn replacement(
    cluster: &Cluster,
    reservation: &Reservation,
    lost: &[usize],
    now: Time,
    effort: &Effort,
) -> Option<Vec<AllocatedChunk>> {
    if lost.is_empty() {
        return None;
    }
    let view = cluster.view_for(&reservation.name, now);
    let next = reservation.next();
    let start = next.start.max(now);
    // A host that has failed its jobs is still better than one that is down.
    let is_leaving = lost.iter().any(|position| cluster.is_leaving(reservation, next.chunks[*position].host()));
    let whole =
        reservation.demand.avoiding(if is_leaving { cluster.hosts_avoided_by(reservation) } else { Vec::new() });
    let wanted: Vec<&Chunk> = whole.each_chunk().collect();
    let anew = || pawl_sched::reserve(&view, reservation.number, &whole, start, next.end, effort).ok();
    // A reservation that was made from a job has the chunks that `qrun` gave it, which need not be those it asked for.
    // Chunks that span vnodes are placed anew too.
    let is_one_for_one =
        wanted.len() == next.chunks.len() && next.chunks.iter().all(|chunk| chunk.part == ChunkPart::First);
    if !is_one_for_one || reservation.demand.spread == Spread::Pack {
        return anew();
    }
    let staying = next.chunks.iter().enumerate().filter(|(position, _)| lost.binary_search(position).is_err());
    let kept: BTreeSet<_> = staying.map(|(_, chunk)| &chunk.node).collect();
    let chunks = lost.iter().map(|position| Chunk { count: 1, ..wanted[*position].clone() }).collect();
    let demand = Demand { chunks, ..whole.clone() };
    let placed = pawl_sched::reserve_beside(&view, &kept, &demand, start, next.end, effort);
    let moved = placed.iter().flatten().count();
    // Another placement set may have room for all of it.
    if moved < lost.len()
        && !has_running_jobs(cluster, reservation)
        && let Some(chunks) = anew()
    {
        return Some(chunks);
    }
    let mut chunks = next.chunks.clone();
    for (position, mut found) in lost.iter().zip(placed) {
        if let Some(chunk) = found.pop() {
            chunks[*position] = chunk;
        }
    }
    (moved > 0).then_some(chunks)
}

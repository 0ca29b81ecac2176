//! Which of its chunks a reservation keeps when it asks for fewer.

use super::placement::is_usable;
use crate::state::Cluster;
use pawl_model::job::{AllocatedChunk, ChunkPart};
use pawl_model::request::{Chunk, Demand};
use pawl_model::reservation::Reservation;
use pawl_model::value::Amounts;
use pawl_model::{Name, Time};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Equal for chunks that ask for the same, in whatever order and number.
fn kind_of(chunk: &Chunk) -> Chunk {
    let mut kind = Chunk { count: 1, ..chunk.clone() };
    kind.terms.sort();
    kind
}

fn count_by_kind(demand: &Demand) -> BTreeMap<Chunk, u64> {
    let mut counts = BTreeMap::new();
    for chunk in &demand.chunks {
        *counts.entry(kind_of(chunk)).or_default() += u64::from(chunk.count);
    }
    counts
}

/// Whether each chunk of `part` is one of those of `whole`.
pub(super) fn is_part_of(part: &Demand, whole: &Demand) -> bool {
    let available = count_by_kind(whole);
    count_by_kind(part).iter().all(|(kind, count)| available.get(kind).is_some_and(|most| count <= most))
}

/// The chunks of an occurrence that have been chosen so far, by their positions.
struct Choice<'a> {
    kinds: Vec<&'a Chunk>,
    /// How many more of each kind there is room for.
    left: BTreeMap<Chunk, u64>,
    kept: BTreeSet<usize>,
}

impl Choice<'_> {
    /// If there is room for one more of its kind.
    fn keep(&mut self, position: usize) {
        if let Some(left) = self.left.get_mut(self.kinds[position])
            && *left > 0
            && self.kept.insert(position)
        {
            *left -= 1;
        }
    }

    /// Returns whether what is kept of one node's parts covers `used`, as far as all of them did. Each part comes with
    /// the position of its chunk.
    fn cover(&mut self, mut used: Amounts, parts: &mut [(usize, &AllocatedChunk)]) -> bool {
        // A chunk that spans vnodes may have been kept for another of them.
        parts.sort_by_key(|(position, _)| !self.kept.contains(position));
        let mut has_node = false;
        for &(position, part) in &*parts {
            if !has_node || is_needed(part, &used) {
                self.keep(position);
            }
            if self.kept.contains(&position) {
                used.subtract(&part.takes, 1);
                has_node = true;
            }
        }
        has_node && parts.iter().all(|(position, part)| self.kept.contains(position) || !is_needed(part, &used))
    }
}

fn is_needed(chunk: &AllocatedChunk, uncovered: &Amounts) -> bool {
    uncovered.names().any(|name| uncovered.get(name) > 0 && chunk.takes.amount(name).unwrap_or(0) > 0)
}

/// What the reservation's jobs hold on a node. None if it has no job there.
fn used_on(cluster: &Cluster, reservation: &Reservation, node: &Name) -> Option<Amounts> {
    let mut used = None;
    for tenant in &cluster.hosts.get(node)?.tenants {
        if tenant.reservation == Some(reservation.number) {
            used.get_or_insert(Amounts::NONE).add(&tenant.takes, 1);
        }
    }
    used
}

/// For a demand that is part of the reservation's, in its order. It keeps the chunks that jobs use, and then those on
/// nodes that are in service. None if the jobs use too many.
///
/// The next occurrence must have one chunk for each that the reservation asks for.
pub(super) fn kept_chunks(
    cluster: &Cluster,
    old: &Reservation,
    smaller: &Demand,
    now: Time,
) -> Option<Vec<AllocatedChunk>> {
    let next = old.next();
    let chunks = Vec::from_iter(AllocatedChunk::by_chunk(&next.chunks));
    let asked = Vec::from_iter(old.demand.chunks.iter().map(|chunk| (kind_of(chunk), chunk.count as usize)));
    let kinds = asked.iter().flat_map(|(kind, count)| std::iter::repeat_n(kind, *count)).collect();
    let mut choice = Choice { kinds, left: count_by_kind(smaller), kept: BTreeSet::new() };

    let mut by_node: BTreeMap<&Name, Vec<(usize, &AllocatedChunk)>> = BTreeMap::new();
    for (position, parts) in chunks.iter().enumerate() {
        for part in *parts {
            by_node.entry(&part.node).or_default().push((position, part));
        }
    }
    // A node with few chunks has the least choice of kinds.
    let mut nodes = Vec::from_iter(by_node);
    nodes.sort_by_key(|(_, parts)| parts.len());
    for (node, mut parts) in nodes {
        if let Some(used) = used_on(cluster, old, node)
            && !choice.cover(used, &mut parts)
        {
            return None;
        }
    }

    let parts_at = |position: usize| chunks[position].iter().filter(|part| part.part != ChunkPart::Idle);
    let is_whole =
        |part: &AllocatedChunk| cluster.hosts.get(&part.node).is_some_and(|host| is_usable(cluster, host, old));
    let in_service = (0..chunks.len()).filter(|position| parts_at(*position).all(is_whole));
    for position in in_service.chain(0..chunks.len()) {
        choice.keep(position);
    }

    let mut by_kind: BTreeMap<&Chunk, VecDeque<usize>> = BTreeMap::new();
    for &position in &choice.kept {
        by_kind.entry(choice.kinds[position]).or_default().push_back(position);
    }
    let mut ordered = Vec::new();
    for part in &smaller.chunks {
        let positions = by_kind.get_mut(&kind_of(part))?;
        for position in positions.drain(..part.count as usize) {
            ordered.extend(parts_at(position).cloned());
        }
    }
    // A host that is taken whole stays so, whichever of its chunks are kept.
    let view = cluster.view_for(&old.name, now);
    Some(pawl_sched::reserve_rest_of_hosts(&view, old.number, smaller, next.start.max(now), next.end, ordered))
}

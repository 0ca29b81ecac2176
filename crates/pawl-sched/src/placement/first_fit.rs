//! Fitting chunks onto nodes, first fit.

use super::effort::NAMES_PER_LOOK;
use super::room::{NodeQuery, Room, suits};
use crate::index::{Host, Hosts, Sizes};
use pawl_model::Name;
use pawl_model::attribute::{NodeKey, Resource, Role};
use pawl_model::job::AllocatedChunk;
use pawl_model::message::{Lack, Shortage};
use pawl_model::request::{Chunk, Demand, Spread};
use pawl_model::value::Value;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

/// Keeps the more telling of two reasons.
pub(crate) fn note(worst: &mut Lack, lack: Lack) {
    let weight = |lack: &Lack| match lack {
        Lack::NoNodes => 0,
        Lack::NotItsNodes => 1,
        Lack::Mismatch { .. } => 2,
        Lack::Property(_) => 3,
        Lack::Unavailable | Lack::Avoided => 4,
        Lack::NodeLimit | Lack::Overused => 5,
        Lack::Exclusive => 6,
        Lack::Amount(_) | Lack::MemoryPromised => 7,
        Lack::TooFewNodes => 8,
        Lack::Reserved => 9,
    };
    if weight(&lack) > weight(worst) {
        *worst = lack;
    }
}

/// Nodes to choose from, drawn only as they are needed.
struct PlacementSet<'a> {
    seen: Vec<&'a Host>,
    /// None if `seen` has all, and a chunk that names any other node cannot have it.
    rest: Option<Box<dyn Iterator<Item = &'a Host> + 'a>>,
}

impl<'a> PlacementSet<'a> {
    fn of(seen: Vec<&'a Host>) -> Self {
        Self { seen, rest: None }
    }

    fn get(&mut self, position: usize) -> Option<&'a Host> {
        if position == self.seen.len() {
            self.seen.extend(self.rest.as_mut()?.next());
        }
        self.seen.get(position).copied()
    }

    fn has(&self, host: &Host) -> bool {
        self.rest.is_some() || self.seen.iter().any(|own| std::ptr::eq(*own, host))
    }
}

/// Which nodes are looked at. Unless all are, a failure may be put down to the wrong cause.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Search {
    /// For a start now: those that have the CPUs, GPUs and memory of a chunk free.
    Quick,
    /// Those that are large enough for a chunk, and whose jobs leave it the CPUs.
    BySize,
    Thorough,
}

/// The allocated chunks, in the order of the request. They have GPU numbers only if not every GPU would do.
pub(crate) fn place<'a>(hosts: &'a Hosts, query: &'a NodeQuery, search: Search) -> Result<Vec<AllocatedChunk>, Lack> {
    let least = Sizes::least_in(query.demand);
    // Nodes that are too small still count towards the size of their placement set.
    let has_sets = query.group.is_some() || !query.demand.extras().one_of.is_empty();
    let is_kept = move |room: Sizes| has_sets || least.fits_in(room);
    let all: Box<dyn Iterator<Item = &'a Host>> = match search {
        Search::Quick if least.cpus > 0 => Box::new(hosts.open().filter(move |host| is_kept(host.free()))),
        Search::Quick | Search::BySize => Box::new(
            hosts.iter().filter(move |host| is_kept(host.size) && (has_sets || query.leaves_cpus(host, least.cpus))),
        ),
        Search::Thorough => Box::new(hosts.iter()),
    };
    place_on(hosts, all, query)
}

/// As [`place`], on these nodes only.
pub(crate) fn place_on<'a>(
    hosts: &'a Hosts,
    all: Box<dyn Iterator<Item = &'a Host> + 'a>,
    query: &NodeQuery,
) -> Result<Vec<AllocatedChunk>, Lack> {
    let demand = query.demand;
    let placement_sets = placement_sets(all, query);
    let mut worst = Lack::NoNodes;
    let mut attempt = |set: &mut PlacementSet<'a>| match place_among(hosts, set, query) {
        Ok(chunks) => Some(chunks),
        Err(lack) => {
            note(&mut worst, lack);
            None
        }
    };
    let needs_one_node = demand.spread == Spread::Pack && demand.chunk_count() > 1;
    let found = placement_sets.into_iter().take_while(|_| !query.is_spent()).find_map(|mut set| {
        if needs_one_node {
            let nodes = (0..).map_while(|position| set.get(position));
            nodes.take_while(|_| !query.is_spent()).find_map(|host| attempt(&mut PlacementSet::of(vec![host])))
        } else {
            attempt(&mut set)
        }
    });
    found.ok_or(worst)
}

/// As [`place`], for the rest of a request whose other chunks are on the nodes in `kept`. If not all of it fits, each of
/// its parts gets as many chunks as there is room for.
pub(crate) fn place_beside(hosts: &Hosts, query: &NodeQuery, kept: &BTreeSet<&Name>) -> Vec<Vec<AllocatedChunk>> {
    let is_kept = |host: &&Host| kept.contains(&host.node.name);
    let count = |parts: &[Vec<AllocatedChunk>]| parts.iter().map(Vec::len).sum::<usize>();
    let mut best = Vec::new();
    for set in placement_sets(Box::new(hosts.iter()), query).into_iter().take_while(|_| !query.is_spent()) {
        let mut nodes: Vec<&Host> = set.seen.into_iter().chain(set.rest.into_iter().flatten()).collect();
        if nodes.iter().copied().filter(is_kept).count() < kept.len() {
            continue;
        }
        if query.demand.spread == Spread::Scatter {
            nodes.retain(|host| !is_kept(host));
        }
        let mut set = PlacementSet::of(nodes);
        for order in orders(query.demand) {
            let found = fill(hosts, &mut set, query, &order, Extent::AsMuchAsFits).unwrap_or_default();
            if count(&found) as u64 == query.demand.chunk_count() {
                return found;
            }
            if count(&found) > count(&best) {
                best = found;
            }
        }
    }
    best
}

/// The sets of nodes that the whole request must keep to one of, in the order in which they are tried.
fn placement_sets<'a>(all: Box<dyn Iterator<Item = &'a Host> + 'a>, query: &NodeQuery) -> Vec<PlacementSet<'a>> {
    match (query.group, &query.demand.extras().one_of[..]) {
        (None, []) => vec![PlacementSet { seen: Vec::new(), rest: Some(all) }],
        (group, properties) => {
            let mut sets: BTreeMap<Value, Vec<&Host>> = BTreeMap::new();
            for host in all.take_while(|_| query.spend(1 + properties.len() / NAMES_PER_LOOK)) {
                let values = match group.and_then(|resource| host.node.available(resource)) {
                    _ if !properties.is_empty() => properties
                        .iter()
                        .filter(|word| host.node.has_property(word))
                        .cloned()
                        .map(Value::Text)
                        .collect(),
                    Some(Value::List(items)) => items.iter().cloned().map(Value::Text).collect(),
                    value => Vec::from_iter(value.cloned()),
                };
                for value in values {
                    sets.entry(value).or_default().push(host);
                }
            }
            // The smallest set that will do leaves the larger ones whole.
            let mut sets: Vec<_> = sets.into_values().collect();
            sets.sort_by_key(Vec::len);
            sets.into_iter().map(PlacementSet::of).collect()
        }
    }
}

/// The orders in which the parts of a request are placed, one after the other. In the first, a chunk that fits anywhere may
/// take the only node that suits a more demanding one.
fn orders(demand: &Demand) -> impl Iterator<Item = Vec<usize>> {
    let chunks = &demand.chunks;
    let mut as_written: Vec<usize> = (0..chunks.len()).collect();
    as_written.sort_by_key(|index| chunks[*index].host().is_none());
    let first = as_written.clone();
    let second = std::iter::once_with(move || {
        let mut demanding_first = as_written.clone();
        demanding_first.sort_by_key(|index| {
            let chunk = &chunks[*index];
            let needs = chunk.with_role(Role::Needs).count() + chunk.properties.len();
            let sizes = [Resource::Ngpus, Resource::Ncpus, Resource::Mem].map(|name| chunk.amount(name));
            (chunk.host().is_none(), Reverse((needs, chunk.with_role(Role::Takes).count(), sizes)))
        });
        (demanding_first != as_written).then_some(demanding_first)
    });
    [first].into_iter().chain(second.flatten())
}

fn place_among<'a>(
    hosts: &'a Hosts,
    candidates: &mut PlacementSet<'a>,
    query: &NodeQuery,
) -> Result<Vec<AllocatedChunk>, Lack> {
    let mut last = Lack::NoNodes;
    for order in orders(query.demand) {
        match fill(hosts, candidates, query, &order, Extent::Whole) {
            Ok(parts) => return Ok(parts.into_iter().flatten().collect()),
            Err(lack) => last = lack,
        }
    }
    Err(last)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Whole,
    AsMuchAsFits,
}

/// The chunks of each part of the request.
fn fill<'a>(
    hosts: &'a Hosts,
    candidates: &mut PlacementSet<'a>,
    query: &NodeQuery,
    order: &[usize],
    extent: Extent,
) -> Result<Vec<Vec<AllocatedChunk>>, Lack> {
    let chunks = &query.demand.chunks;
    let is_wide = query.demand.chunk_count() > 1 && query.demand.spread != Spread::Pack;
    let mut rooms: BTreeMap<u64, Room> = BTreeMap::new();
    let mut allocated: Vec<Vec<AllocatedChunk>> = vec![Vec::new(); chunks.len()];
    // Nodes before the one that took an equal chunk are known to be full.
    let mut resume: Option<(&Chunk, usize)> = None;
    let listed = query.demand.extras().hosts.len() + query.demand.extras().partitions.len();
    // The parts are put in order for each set of nodes, however soon that fails.
    query.spend(chunks.len().saturating_sub(1));
    for &index in order {
        if query.is_spent() {
            return if extent == Extent::Whole { Err(Lack::NoNodes) } else { Ok(allocated) };
        }
        let chunk = &chunks[index];
        let looks_per_node = 1 + (listed + chunk.terms.len() + chunk.properties.len()) / NAMES_PER_LOOK;
        let named = chunk.host().and_then(|name| hosts.find(name)).filter(|host| host.node.vnodes.is_empty());
        let only = named.filter(|host| candidates.has(host));
        let first = resume.filter(|(last, _)| *last == chunk).map_or(0, |(_, position)| position);
        let one_a_node = query.demand.spread == Spread::Scatter && named.is_none();
        let takes = chunk.takes();
        let mut left = u64::from(chunk.count);
        let mut worst = Lack::NoNodes;
        for position in first..if only.is_some() { first + 1 } else { usize::MAX } {
            let Some(host) = only.or_else(|| candidates.get(position)) else { break };
            if !query.spend(looks_per_node) {
                break;
            }
            let mut offer = || {
                suits(&host.node, chunk)?;
                if is_wide && host.node.settings.is_on(NodeKey::NO_MULTINODE_JOBS) {
                    return Err(Lack::NotItsNodes);
                }
                let room = match rooms.entry(host.node.position) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(query.room(host)?),
                };
                if one_a_node && room.chunks > 0 {
                    return Err(Lack::TooFewNodes);
                }
                let copies = room.fits(chunk)?.min(if one_a_node { 1 } else { left });
                room.take(chunk, &takes, copies);
                let gpus: Vec<_> = (0..copies).map(|_| room.pick_gpus(chunk)).collect();
                if copies < left {
                    note(&mut worst, room.fits(chunk).err().filter(|_| !one_a_node).unwrap_or(Lack::TooFewNodes));
                }
                Ok(gpus)
            };
            match offer() {
                Ok(copies) => {
                    left -= copies.len() as u64;
                    allocated[index]
                        .extend(copies.into_iter().map(|gpus| AllocatedChunk { gpus, ..allocate(host, chunk) }));
                }
                Err(lack) => note(&mut worst, lack),
            }
            if left == 0 {
                resume = Some((chunk, position));
                break;
            }
        }
        if left > 0 {
            if extent == Extent::Whole {
                return Err(worst);
            }
            resume = Some((chunk, candidates.seen.len()));
        }
    }
    Ok(allocated)
}

pub(crate) fn allocate(host: &Host, chunk: &Chunk) -> AllocatedChunk {
    let node = host.node.name.clone();
    let takes = chunk.takes();
    AllocatedChunk {
        node,
        parent_host: host.node.parent_host.clone(),
        takes,
        cpus: Vec::new(),
        gpus: Vec::new(),
        gpu_ids: Vec::new(),
        ranks: chunk.ranks(),
        threads: chunk.threads(),
    }
}

/// A resource of which the usable nodes together have too little.
pub(crate) fn overall_shortage(hosts: &Hosts, query: &NodeQuery) -> Option<Box<Shortage>> {
    let rooms: Vec<Room> = hosts.iter().filter_map(|host| query.room(host).ok()).collect();
    let totals = query.demand.totals();
    let taken = query.demand.chunks.iter().flat_map(|chunk| chunk.with_role(Role::Takes)).map(|(name, _)| name);
    taken.collect::<BTreeSet<_>>().into_iter().rev().find_map(|resource| {
        let free = rooms.iter().map(|room| room.free(resource)).fold(0, u64::saturating_add);
        let total = rooms.iter().map(|room| room.total(resource)).fold(0, u64::saturating_add);
        let wanted = totals.get(resource).filter(|wanted| wanted.amount() > Some(free))?;
        let free = wanted.with_amount(free);
        let total = wanted.with_amount(total);
        Some(Box::new(Shortage { resource: resource.clone(), wanted: wanted.clone(), free, total }))
    })
}

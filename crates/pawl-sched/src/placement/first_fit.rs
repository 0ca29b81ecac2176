//! Fitting chunks onto nodes, first fit. A chunk that is larger than each vnode of a host spans them in the host's turn.
//! Any other spans vnodes only if no single node has room for it.

use super::effort::NAMES_PER_LOOK;
use super::filling::{Filling, allocate, scatters_over_host, with_idle_vnodes};
use super::room::{NodeQuery, Room};
use crate::index::{Host, Hosts, Sizes, VnodeHost};
use pawl_model::Name;
use pawl_model::attribute::{Resource, Role};
use pawl_model::id::same_host;
use pawl_model::job::AllocatedChunk;
use pawl_model::message::{Lack, Shortage};
use pawl_model::request::{Chunk, Demand, Spread};
use pawl_model::value::Value;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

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
    /// For a set without a `rest`, once it is asked for.
    by_host: Option<BTreeMap<&'a VnodeHost, Vec<&'a Host>>>,
}

impl<'a> PlacementSet<'a> {
    fn of(seen: Vec<&'a Host>) -> Self {
        Self { seen, rest: None, by_host: None }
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

    /// Those that the set has of a host. An open set has them all, since one without a free CPU can still give memory.
    fn vnodes_of(&mut self, hosts: &'a Hosts, host: &VnodeHost) -> Vec<&'a Host> {
        if self.rest.is_some() {
            return hosts.vnodes_of(host);
        }
        let by_host = self.by_host.get_or_insert_with(|| {
            let mut by_host: BTreeMap<&'a VnodeHost, Vec<&'a Host>> = BTreeMap::new();
            for &vnode in &self.seen {
                if let Some(own) = &vnode.vnode_host {
                    by_host.entry(own).or_default().push(vnode);
                }
            }
            by_host
        });
        by_host.get(host).cloned().unwrap_or_default()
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
    let is_kept = move |host: &Host, room: Sizes| has_sets || host.least_part_of(least).fits_in(room);
    let leaves_cpus = move |host: &Host| has_sets || host.vnode_host.is_some() || query.leaves_cpus(host, least.cpus);
    // A set needs its vnodes that have no free CPU too.
    let needs_open_node = least.cpus > 0 && !(has_sets && hosts.has_vnodes());
    let all: Box<dyn Iterator<Item = &'a Host>> = match search {
        Search::Quick if needs_open_node => Box::new(hosts.open().filter(move |host| is_kept(host, host.free()))),
        Search::Quick | Search::BySize => {
            Box::new(hosts.iter().filter(move |host| is_kept(host, host.size) && leaves_cpus(host)))
        }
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
    let needs_one_host = demand.spread == Spread::Pack && demand.chunk_count() > 1;
    let found = placement_sets.into_iter().take_while(|_| !query.is_spent()).find_map(|mut set| {
        if !needs_one_host {
            return attempt(&mut set);
        }
        let mut tried = BTreeSet::new();
        let mut position = 0;
        while !query.is_spent() {
            let host = set.get(position)?;
            position += 1;
            let nodes = match &host.vnode_host {
                None => vec![host],
                Some(own) if tried.insert(own) => set.vnodes_of(hosts, own),
                Some(_) => continue,
            };
            if let Some(chunks) = attempt(&mut PlacementSet::of(nodes)) {
                return Some(chunks);
            }
        }
        None
    });
    found.map(|chunks| with_idle_vnodes(hosts, query, chunks)).ok_or(worst)
}

/// As [`place`], for the rest of a request whose other chunks are on the nodes in `kept`. If not all of it fits, each of
/// its parts gets as many chunks as there is room for. None of them spans vnodes.
pub(crate) fn place_beside(hosts: &Hosts, query: &NodeQuery, kept: &BTreeSet<&Name>) -> Vec<Vec<AllocatedChunk>> {
    let is_kept = |host: &&Host| kept.contains(&host.node.name);
    let kept_hosts: BTreeSet<&VnodeHost> =
        kept.iter().filter_map(|name| hosts.get(name)?.vnode_host.as_ref()).collect();
    let is_beside_kept = |host: &Host| {
        host.vnode_host.as_ref().is_some_and(|own| kept_hosts.contains(own))
            && scatters_over_host(hosts, query.demand, host)
    };
    let count = |parts: &[Vec<AllocatedChunk>]| parts.iter().map(Vec::len).sum::<usize>();
    let mut best = Vec::new();
    for set in placement_sets(Box::new(hosts.iter()), query).into_iter().take_while(|_| !query.is_spent()) {
        let mut nodes: Vec<&Host> = set.seen.into_iter().chain(set.rest.into_iter().flatten()).collect();
        if nodes.iter().copied().filter(is_kept).count() < kept.len() {
            continue;
        }
        if query.demand.spread == Spread::Scatter {
            nodes.retain(|host| !is_kept(host) && !is_beside_kept(host));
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
        (None, []) => vec![PlacementSet { seen: Vec::new(), rest: Some(all), by_host: None }],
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
    let mut filling = Filling::new(hosts, query);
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
        let named = named_node(hosts, chunk);
        let only = named.filter(|host| candidates.has(host));
        let first = resume.filter(|(last, _)| *last == chunk).map_or(0, |(_, position)| position);
        let takes = chunk.takes();
        let size: Sizes = Sizes::of(|name| chunk.amount(name).unwrap_or(0));
        let mut left = u64::from(chunk.count);
        let mut worst = Lack::NoNodes;
        let mut tried = BTreeSet::new();
        for position in first..if only.is_some() { first + 1 } else { usize::MAX } {
            let Some(host) = only.or_else(|| candidates.get(position)) else { break };
            if !query.spend(looks_per_node) {
                break;
            }
            let one_a_node = filling.is_kept_apart(host, chunk, named.is_some());
            let mut offer = || {
                // Only a whole request gets the idle vnodes of its hosts.
                if extent != Extent::Whole && host.vnode_host.is_some() && host.node.gives_whole_host(query.demand) {
                    return Err(Lack::NotItsNodes);
                }
                let room = filling.room(host, chunk, one_a_node)?;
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
                    filling.note_use(host);
                    left -= copies.len() as u64;
                    allocated[index]
                        .extend(copies.into_iter().map(|gpus| AllocatedChunk { gpus, ..allocate(host, chunk) }));
                }
                Err(lack) => note(&mut worst, lack),
            }
            if left > 0
                && extent == Extent::Whole
                && only.is_none()
                && let Some(own) = &host.vnode_host
                && !size.fits_in(host.size)
                && tried.insert(own)
            {
                let vnodes = candidates.vnodes_of(hosts, own);
                let must_span = vnodes.len() > 1 && !vnodes.iter().any(|vnode| size.fits_in(vnode.size));
                while must_span
                    && left > 0
                    && let Ok(parts) = filling.span(&vnodes, chunk, false)
                {
                    allocated[index].extend(parts);
                    left -= 1;
                }
            }
            if left == 0 {
                resume = Some((chunk, position));
                break;
            }
        }
        if left > 0 {
            resume = Some((chunk, candidates.seen.len()));
        }
        if left > 0 && extent == Extent::Whole {
            if let Some(vnode) = only {
                while left > 0
                    && let Ok(parts) = filling.span(&[vnode], chunk, true)
                {
                    allocated[index].extend(parts);
                    left -= 1;
                }
            } else if hosts.has_vnodes() {
                left = span_hosts(&mut filling, candidates, chunk, left, &mut allocated[index], &mut worst);
            }
            if left > 0 {
                return Err(worst);
            }
        }
    }
    Ok(allocated)
}

/// The one node that the chunk can go to. The name of a host that has vnodes stands for them all.
fn named_node<'a>(hosts: &'a Hosts, chunk: &Chunk) -> Option<&'a Host> {
    let name = chunk.host()?;
    let host = hosts.find(name)?;
    let names_its_host = |own: &VnodeHost| chunk.get(Resource::Vnode).is_none() && same_host(&own.name, name);
    (!host.node.is_split() && !host.vnode_host.as_ref().is_some_and(names_its_host)).then_some(host)
}

/// Spreads copies of a chunk over the vnodes of one host after another, and adds their parts. Returns how many are left.
fn span_hosts<'a>(
    filling: &mut Filling<'a, '_>,
    candidates: &mut PlacementSet<'a>,
    chunk: &Chunk,
    mut left: u64,
    parts: &mut Vec<AllocatedChunk>,
    worst: &mut Lack,
) -> u64 {
    let mut tried = BTreeSet::new();
    let mut position = 0;
    while left > 0
        && !filling.query.is_spent()
        && let Some(host) = candidates.get(position)
    {
        position += 1;
        let Some(own) = &host.vnode_host else { continue };
        if !tried.insert(own) {
            continue;
        }
        let vnodes = candidates.vnodes_of(filling.hosts, own);
        while left > 0 {
            match filling.span(&vnodes, chunk, false) {
                Ok(found) => {
                    parts.extend(found);
                    left -= 1;
                    if filling.query.demand.spread == Spread::Scatter {
                        note(worst, Lack::TooFewNodes);
                    }
                }
                Err(lack) => {
                    // What a whole host lacks says more than what one of its vnodes does.
                    let of_one = std::mem::replace(worst, lack);
                    note(worst, of_one);
                    break;
                }
            }
        }
    }
    left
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

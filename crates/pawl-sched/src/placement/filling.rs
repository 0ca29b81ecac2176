//! The nodes as the chunks of one request fill them, and what `place` demands of hosts that have several vnodes.

use super::room::{NodeQuery, Room, suits};
use crate::index::{Host, Hosts, VnodeHost};
use pawl_model::Name;
use pawl_model::attribute::NodeKey;
use pawl_model::job::{AllocatedChunk, ChunkPart};
use pawl_model::message::Lack;
use pawl_model::request::{Chunk, Demand, ScatterOver, Sharing, Spread};
use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

pub(super) struct Filling<'a, 'q> {
    pub hosts: &'a Hosts,
    pub query: &'q NodeQuery<'q>,
    is_wide: bool,
    /// By the nodes' positions.
    pub rooms: BTreeMap<u64, Room<'a>>,
    /// The positions of those that are in `rooms` only because they lend a resource.
    lenders: BTreeSet<u64>,
    /// Those that have a chunk.
    used: BTreeSet<&'a VnodeHost>,
    /// For each that would be taken whole, whether nothing else is on it.
    vacancies: BTreeMap<&'a VnodeHost, Result<(), Lack>>,
}

impl<'a, 'q> Filling<'a, 'q> {
    pub fn new(hosts: &'a Hosts, query: &'q NodeQuery<'q>) -> Self {
        let is_wide = query.demand.chunk_count() > 1 && query.demand.spread != Spread::Pack;
        Self {
            hosts,
            query,
            is_wide,
            rooms: BTreeMap::new(),
            lenders: BTreeSet::new(),
            used: BTreeSet::new(),
            vacancies: BTreeMap::new(),
        }
    }

    /// Whether the chunk must have the node to itself. Chunks that name what they are scattered over may share it.
    pub fn is_kept_apart(&self, host: &Host, chunk: &Chunk, names_one_node: bool) -> bool {
        let names_its_host = || chunk.host().is_some() && scatters_over_host(self.hosts, self.query.demand, host);
        self.query.demand.spread == Spread::Scatter && !names_one_node && !names_its_host()
    }

    /// What the node still has for the chunk, or why that may not go there.
    pub fn room(&mut self, host: &'a Host, chunk: &Chunk, is_kept_apart: bool) -> Result<&mut Room<'a>, Lack> {
        suits(&host.node, chunk)?;
        if self.is_wide && host.node.settings.is_on(NodeKey::NO_MULTINODE_JOBS) {
            return Err(Lack::NotItsNodes);
        }
        if let Some(own) = &host.vnode_host {
            self.check_host(host, own, is_kept_apart)?;
        }
        if self.lenders.contains(&host.node.position) {
            self.query.room(host)?;
        }
        let room = match self.rooms.entry(host.node.position) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.query.room(host)?),
        };
        if is_kept_apart && room.chunks > 0 { Err(Lack::TooFewNodes) } else { Ok(room) }
    }

    /// What the node still has, whether or not a chunk may go there.
    pub fn room_to_borrow(&mut self, host: &'a Host) -> Option<&mut Room<'a>> {
        match self.rooms.entry(host.node.position) {
            Entry::Occupied(known) => Some(known.into_mut()),
            Entry::Vacant(new) => {
                let room = self.query.room_beside_others(host, Sharing::Borrowing).ok()?;
                self.lenders.insert(host.node.position);
                Some(new.insert(room))
            }
        }
    }

    fn check_host(&mut self, vnode: &Host, own: &'a VnodeHost, is_kept_apart: bool) -> Result<(), Lack> {
        let hosts = self.hosts;
        let query = self.query;
        if is_kept_apart && self.used.contains(own) && scatters_over_host(hosts, query.demand, vnode) {
            return Err(Lack::TooFewNodes);
        }
        if !vnode.node.gives_whole_host(query.demand) {
            return Ok(());
        }
        query.admits(vnode)?;
        self.vacancies.entry(own).or_insert_with(|| check_vacant(query, &hosts.vnodes_of(own))).clone()
    }

    pub fn note_use(&mut self, host: &'a Host) {
        if let Some(own) = &host.vnode_host {
            self.used.insert(own);
        }
    }
}

/// Whether a scattered chunk on this vnode keeps the others off its whole host.
pub(super) fn scatters_over_host(hosts: &Hosts, demand: &Demand, vnode: &Host) -> bool {
    let Some(own) = &vnode.vnode_host else { return false };
    let boards = || hosts.get(&own.agent).and_then(|host| host.node.settings.get(NodeKey::NUM_NODE_BOARDS));
    match demand.scatter_over {
        ScatterOver::Hosts => true,
        ScatterOver::Vnodes => false,
        ScatterOver::Nodes => boards().unwrap_or(0) == 0,
    }
}

fn check_vacant(query: &NodeQuery, vnodes: &[&Host]) -> Result<(), Lack> {
    query.spend(vnodes.len());
    for vnode in vnodes {
        match query.room_beside_others(vnode, Sharing::Exclusive) {
            // For a job in a reservation, the host is what that has of it.
            Ok(_) | Err(Lack::NotItsNodes) => {}
            Err(lack) => return Err(lack),
        }
    }
    Ok(())
}

pub(super) fn allocate(host: &Host, chunk: &Chunk) -> AllocatedChunk {
    AllocatedChunk {
        node: host.node.name.clone(),
        parent_host: host.node.parent_host.clone(),
        part: ChunkPart::First,
        takes: chunk.takes(),
        cpus: Vec::new(),
        gpus: Vec::new(),
        gpu_ids: Vec::new(),
        ranks: chunk.ranks(),
        threads: chunk.threads(),
    }
}

/// The first chunk on each host that is taken whole also gets the vnodes that no chunk uses.
pub(super) fn with_idle_vnodes(hosts: &Hosts, query: &NodeQuery, placed: Vec<AllocatedChunk>) -> Vec<AllocatedChunk> {
    if !hosts.has_vnodes() {
        return placed;
    }
    let is_own = |part: &&AllocatedChunk| part.part != ChunkPart::Borrowed;
    let used: BTreeSet<&Name> = placed.iter().filter(is_own).map(|part| &part.node).collect();
    let mut completed = BTreeSet::new();
    let mut all = Vec::new();
    for parts in AllocatedChunk::by_chunk(&placed) {
        all.extend_from_slice(parts);
        for vnode in parts.iter().filter(is_own).filter_map(|part| hosts.get(&part.node)) {
            let Some(own) = &vnode.vnode_host else { continue };
            if !vnode.node.gives_whole_host(query.demand) || !completed.insert(own) {
                continue;
            }
            for other in hosts.vnodes_of(own) {
                if !used.contains(&other.node.name) && query.room_beside_others(other, Sharing::Exclusive).is_ok() {
                    all.push(AllocatedChunk { part: ChunkPart::Idle, ranks: 0, ..allocate(other, &Chunk::default()) });
                }
            }
        }
    }
    all
}

//! An attempt's hosts, worked out once for all their orders.

use pawl_model::job::{AllocatedChunk, Allocation};
use pawl_model::message::HostRanks;
use pawl_model::node::Peer;
use std::collections::HashMap;
use std::sync::Arc;

pub struct JobHosts {
    /// By node rank.
    pub hosts: Vec<JobHost>,
    pub rank_count: u64,
    /// What the node file is written from.
    pub ranks: Arc<[HostRanks]>,
}

pub struct JobHost {
    pub peer: Peer,
    /// Where its chunks stand in the allocation.
    positions: Vec<usize>,
    /// How many MPI ranks come before its first.
    pub earlier_ranks: u64,
}

impl JobHost {
    pub fn chunks<'a>(&'a self, allocation: &'a Allocation) -> impl Iterator<Item = &'a AllocatedChunk> + Clone {
        self.positions.iter().map(|position| &allocation.chunks()[*position])
    }
}

impl JobHosts {
    /// `peers` are the allocation's hosts, in its order.
    pub fn new(allocation: &Allocation, peers: Vec<Peer>) -> Self {
        let mut hosts: Vec<JobHost> =
            peers.into_iter().map(|peer| JobHost { peer, positions: Vec::new(), earlier_ranks: 0 }).collect();
        let mut rank_count = 0;
        for (position, chunk) in allocation.chunks().iter().enumerate() {
            let host = &mut hosts[allocation.host_rank(chunk.host()).expect("an allocation has each chunk's host")];
            if host.positions.is_empty() {
                host.earlier_ranks = rank_count;
            }
            host.positions.push(position);
            rank_count += u64::from(chunk.ranks);
        }
        Self { hosts, rank_count, ranks: host_ranks(allocation.chunks().iter()) }
    }
}

/// Chunks that follow each other on one host become one entry.
pub fn host_ranks<'a>(chunks: impl Iterator<Item = &'a AllocatedChunk>) -> Arc<[HostRanks]> {
    let mut list = Vec::<HostRanks>::new();
    let mut gpus_so_far = HashMap::new();
    for chunk in chunks {
        // A job counts the cards that it has on a host from zero. Declared GPUs keep the numbers that its variable has.
        let mut gpus = chunk.gpus.clone();
        if !chunk.gpu_ids.is_empty() {
            let next = gpus_so_far.entry(chunk.host()).or_insert(0);
            gpus = (*next..).take(gpus.len()).collect();
            *next += gpus.len() as u32;
        }
        match list.last_mut() {
            Some(last) if last.host == *chunk.host() => {
                last.ranks += u64::from(chunk.ranks);
                last.gpus.extend(gpus);
            }
            _ => list.push(HostRanks { host: chunk.host().clone(), ranks: chunk.ranks.into(), gpus }),
        }
    }
    list.into()
}

//! An attempt's hosts, worked out once for all their orders.

use pawl_core::Cluster;
use pawl_model::Bytes;
use pawl_model::attribute::Resource;
use pawl_model::job::{AllocatedChunk, Allocation, Job, Run};
use pawl_model::message::{HostRanks, RankFit};
use pawl_model::node::{Node, Peer};
use std::collections::HashMap;
use std::sync::Arc;

/// Telling each of more hosts than this how to reach all the others would cost the square of their number.
const MOST_HOSTS_TOLD_ALL: usize = 256;

pub struct JobHosts {
    /// By node rank.
    pub hosts: Vec<JobHost>,
    pub rank_count: u64,
    /// What the node file is written from.
    pub ranks: Arc<[HostRanks]>,
    /// The same for the sisters, if the job has too many hosts to tell each about all.
    pub packed_ranks: Option<Bytes>,
    pub rank_fit: RankFit,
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
    pub fn new(cluster: &Cluster, job: &Job, run: &Run) -> Self {
        let allocation = &run.allocation;
        let peers = cluster.peers_of(run);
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
        let ranks = host_ranks(allocation.chunks().iter());
        let packed_ranks = (hosts.len() > MOST_HOSTS_TOLD_ALL).then(|| pawl_wire::host_list::pack(&ranks).into());
        let exceeds_cpus = exceeds_cpus(cluster, allocation, &hosts);
        let rank_fit = RankFit { is_unstated: !job.spec.demand.mentions(Resource::Mpiprocs), exceeds_cpus };
        Self { hosts, rank_count, ranks, packed_ranks, rank_fit }
    }
}

fn exceeds_cpus(cluster: &Cluster, allocation: &Allocation, hosts: &[JobHost]) -> bool {
    let ranks_on = |host: &JobHost| host.chunks(allocation).map(|chunk| u64::from(chunk.ranks)).sum::<u64>();
    // Open MPI 5 starts the ranks of all the nodes of one machine on one of them.
    let local_ranks: u64 = hosts.iter().filter(|host| host.peer.is_local).map(ranks_on).sum();
    hosts.iter().any(|host| {
        let ranks = if host.peer.is_local { local_ranks } else { ranks_on(host) };
        let own_cpus = host.chunks(allocation).map(|chunk| chunk.cpus.len() as u64).sum();
        let real_cpus = cluster.node(&host.peer.name).and_then(|node| cpus_if_overstated(node));
        ranks > real_cpus.unwrap_or(own_cpus)
    })
}

/// A host that offers more CPUs than its agent has found for it pins no job, so each job has all its real ones.
fn cpus_if_overstated(host: &Node) -> Option<u64> {
    let facts = host.facts.as_ref()?;
    let found = facts.domains.last().map_or(0, |last| last.slots.end);
    (host.host_cpus()? > u64::from(found)).then_some(facts.physical_cpus)
}

/// Chunks that follow each other on one host become one entry.
fn host_ranks<'a>(chunks: impl Iterator<Item = &'a AllocatedChunk>) -> Arc<[HostRanks]> {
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

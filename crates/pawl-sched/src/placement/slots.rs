//! Which of a node's CPUs and GPUs a job gets: idle cores first, in as few NUMA nodes as can be, and near each other.

use crate::index::{Host, Hosts};
use pawl_model::Name;
use pawl_model::attribute::Resource;
use pawl_model::job::AllocatedChunk;
use pawl_model::node::{Domain, Tenant};
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

/// What is free in one NUMA node.
struct Free {
    /// On cores that no other job uses. A core's threads follow each other, so a job fills one core before the next.
    cpus: Vec<u32>,
    /// The other threads of cores that are in use.
    shared_cpus: Vec<u32>,
    gpus: Vec<u32>,
    /// The job already has something here.
    is_used: bool,
}

/// How good a NUMA node is to take from. The greatest is best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    is_used: bool,
    is_enough: bool,
    has_the_cpus: bool,
    fit: usize,
    position: Reverse<usize>,
}

struct FreeSlots {
    domains: Vec<Free>,
    /// For an operator's start on a node that is full.
    cpus_beyond: Box<dyn Iterator<Item = u32>>,
}

impl FreeSlots {
    fn of(host: &Host, cpus: BTreeSet<u32>, gpus: BTreeSet<u32>) -> Self {
        let domains = host.node.domains();
        let free = |domain: &Domain| {
            let gpus = domain.gpus.iter().copied().filter(|gpu| !gpus.contains(gpu)).collect();
            let mut free = Free { cpus: Vec::new(), shared_cpus: Vec::new(), gpus, is_used: false };
            for core in domain.cores() {
                if core.clone().any(|slot| cpus.contains(&slot)) {
                    free.shared_cpus.extend(core.filter(|slot| !cpus.contains(slot)));
                } else {
                    free.cpus.extend(core);
                }
            }
            free
        };
        let beyond = domains.last().map_or(0, |last| last.slots.end);
        let domains = domains.iter().map(free).collect();
        Self { domains, cpus_beyond: Box::new((beyond..).filter(move |slot| !cpus.contains(slot))) }
    }

    /// From where the job already is; else from the tightest place that has room for all; else from the roomiest.
    fn take(&mut self, count: usize, kind: fn(&mut Free) -> &mut Vec<u32>, cpus_too: usize) -> Vec<u32> {
        let mut taken = Vec::new();
        while taken.len() < count {
            let left = count - taken.len();
            let merit = |(position, domain): (usize, &mut Free)| {
                let free = kind(domain).len();
                let is_enough = free >= left;
                (free > 0).then_some(Merit {
                    is_used: domain.is_used,
                    is_enough,
                    has_the_cpus: domain.cpus.len() >= cpus_too,
                    fit: if is_enough { usize::MAX - free } else { free },
                    position: Reverse(position),
                })
            };
            let merits = self.domains.iter_mut().enumerate().filter_map(merit);
            let Some(Merit { position: Reverse(best), .. }) = merits.max() else { break };
            self.domains[best].is_used = true;
            let free = kind(&mut self.domains[best]);
            taken.extend(free.drain(..left.min(free.len())));
        }
        taken
    }
}

/// Numbers each chunk's CPUs, and its GPUs unless it has them. A chunk keeps the CPUs that it had if they are free.
pub(crate) fn number_slots(hosts: &Hosts, chunks: &mut [AllocatedChunk], keeps_cpus: impl Fn(&Tenant) -> bool) {
    if hosts.only_counts_cpus {
        return;
    }
    let mut by_node: HashMap<Name, Vec<&mut AllocatedChunk>> = HashMap::new();
    for allocated in chunks {
        by_node.entry(allocated.node.clone()).or_default().push(allocated);
    }
    for (host, mut chunks) in by_node.into_iter().filter_map(|(name, chunks)| Some((hosts.get(&name)?, chunks))) {
        let held: BTreeSet<u32> =
            host.tenants.iter().filter(|tenant| keeps_cpus(tenant)).flat_map(|tenant| &tenant.cpus).copied().collect();
        let own_gpus: Vec<u32> = chunks.iter().flat_map(|allocated| &allocated.gpus).copied().collect();
        let wants =
            |allocated: &AllocatedChunk, resource: Resource| allocated.takes.amount(resource).unwrap_or(0) as usize;
        let keeps = chunks.iter().all(|allocated| {
            allocated.cpus.len() == wants(allocated, Resource::Ncpus)
                && !allocated.cpus.iter().any(|cpu| held.contains(cpu))
        });
        let mut slots = FreeSlots::of(
            host,
            held,
            host.tenants
                .iter()
                .flat_map(|tenant| &tenant.gpus)
                .chain(&own_gpus)
                .chain(&host.gpus_out_of_service)
                .copied()
                .collect(),
        );
        for (free, domain) in slots.domains.iter_mut().zip(host.node.domains()) {
            free.is_used = domain.gpus.iter().any(|gpu| own_gpus.contains(gpu));
        }
        // The chunks on one node are placed as a whole.
        let cpus: usize = chunks.iter().map(|allocated| wants(allocated, Resource::Ncpus)).sum();
        let gpus: usize = chunks.iter().map(|allocated| wants(allocated, Resource::Ngpus) - allocated.gpus.len()).sum();
        let mut gpus = slots.take(gpus, |free| &mut free.gpus, cpus).into_iter();
        let on_idle_cores = slots.take(cpus, |free| &mut free.cpus, 0);
        let on_shared_cores = slots.take(cpus - on_idle_cores.len(), |free| &mut free.shared_cpus, 0);
        let mut cpus = on_idle_cores.into_iter().chain(on_shared_cores).chain(slots.cpus_beyond);
        for allocated in &mut chunks {
            allocated.gpus.extend(gpus.by_ref().take(wants(allocated, Resource::Ngpus) - allocated.gpus.len()));
            // A job that resumes keeps the ids that it started with.
            if allocated.gpu_ids.is_empty() {
                let found = allocated.gpus.iter().filter_map(|number| host.node.gpu(*number));
                allocated.gpu_ids = found.map(|gpu| gpu.id.clone()).filter(|id| !id.is_empty()).collect();
            }
            if !keeps {
                allocated.cpus = cpus.by_ref().take(wants(allocated, Resource::Ncpus)).collect();
            }
        }
    }
}

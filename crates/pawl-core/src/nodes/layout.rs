//! Which of a host's CPUs and GPUs each of its defined vnodes has. They are dealt out in order, the natural vnode first.

use crate::state::Cluster;
use pawl_model::attribute::{NodeKey, Resource};
use pawl_model::bounds;
use pawl_model::node::{Domain, HostFacts, MemoryPool, NaturalVnode, Node};
use pawl_model::value::{Resources, Size, Value};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

/// For one of a host's `count` vnodes.
pub(super) fn facts_of_part(host: &HostFacts, resources: Resources, domains: Vec<Domain>, count: u64) -> HostFacts {
    let memory_pool = host.memory_pool.map(|pool| MemoryPool { most: pool.most / count, least: pool.least / count });
    let definitions = Arc::default();
    HostFacts { resources, domains, swap: host.swap / count, memory_pool, definitions, ..host.clone() }
}

/// The host must not be marked as a natural vnode yet. Stale vnodes keep what they had, and do not count.
pub(super) fn lay_out(cluster: &Cluster, host: &mut Node, vnodes: &mut [Node]) {
    let facts = host.facts.clone().unwrap_or_default();
    let mut live = Vec::from_iter(vnodes.iter_mut().filter(|vnode| !vnode.is_stale()));
    let [other_cpus, other_gpus] = [Resource::Ncpus, Resource::Ngpus]
        .map(|resource| live.iter().map(|vnode| stated(vnode, resource).unwrap_or(0)).sum::<u64>());
    // OpenPBS detects no GPUs, so files that are written for it leave the host's own count as it is.
    if stated(host, Resource::Ngpus).is_none() && other_gpus > 0 {
        let rest = facts.resources.amount(Resource::Ngpus).unwrap_or(0).saturating_sub(other_gpus);
        host.arrangement.defined.set(Resource::Ngpus, Value::count(rest));
    }
    let [own_cpus, own_gpus] = [Resource::Ncpus, Resource::Ngpus]
        .map(|resource| host.available(resource).and_then(Value::amount).unwrap_or(0).min(bounds::SLOTS));
    let host_cpus = own_cpus + other_cpus;
    let host_gpus = (own_gpus + other_gpus).min(bounds::SLOTS);
    let mut dealer = Dealer::new(cluster, host, host_cpus, host_gpus);
    let domains = dealer.deal(&host.name, own_cpus, own_gpus);
    let count = live.len() as u64;
    for vnode in &mut live {
        let [cpus, gpus] = [Resource::Ncpus, Resource::Ngpus].map(|resource| stated(vnode, resource).unwrap_or(0));
        let resources = unstated_resources(host, vnode, gpus > 0);
        vnode.facts = Some(facts_of_part(&facts, resources, dealer.deal(&vnode.name, cpus, gpus), count));
    }
    host.arrangement.natural = Some(Box::new(NaturalVnode { domains, host_cpus, host_gpus, awaits_jobs: false }));
    let spare_cpus = facts.resources.amount(Resource::Ncpus).unwrap_or(0).saturating_sub(host_cpus);
    let awaits_jobs = withhold(cluster, &mut Vec::from_iter([&mut *host].into_iter().chain(vnodes)), spare_cpus);
    if let Some(natural) = &mut host.arrangement.natural {
        natural.awaits_jobs = awaits_jobs;
    }
}

/// A job that started under earlier definitions may hold more than its vnode now has. The others do without that much
/// until it leaves. Returns whether there is such a job.
fn withhold(cluster: &Cluster, nodes: &mut [&mut Node], spare_cpus: u64) -> bool {
    let held = |node: &Node| {
        let tenants = cluster.hosts.get(&node.name).into_iter().flat_map(|host| &host.tenants);
        let active = tenants.filter(|tenant| !tenant.is_suspended());
        active.filter_map(|tenant| tenant.takes.amount(Resource::Ncpus)).sum::<u64>()
    };
    let size = |node: &Node| if node.is_stale() { 0 } else { node.capacity(Resource::Ncpus) };
    let excess: u64 = nodes.iter().map(|node| held(node).saturating_sub(size(node))).sum();
    let mut missing_cpus = excess.saturating_sub(spare_cpus);
    let mut is_short = missing_cpus > 0;
    for node in nodes.iter_mut().filter(|node| !node.is_stale()) {
        let cpus = missing_cpus.min(size(node).saturating_sub(held(node)));
        missing_cpus -= cpus;
        let gpus = node.capacity(Resource::Ngpus).saturating_sub(node.gpu_numbers().len() as u64);
        for (resource, amount) in [(Resource::Ncpus, cpus), (Resource::Ngpus, gpus)] {
            if amount > 0 {
                node.arrangement.withheld.set(resource, Value::count(amount));
                is_short = true;
            }
        }
    }
    is_short
}

/// By `qmgr` or by its definition.
fn stated(node: &Node, resource: Resource) -> Option<u64> {
    node.settings.get(NodeKey::RESOURCES_AVAILABLE).amount(resource).or(node.arrangement.defined.amount(resource))
}

/// A vnode has no CPUs and no memory but those that it is given.
fn unstated_resources(host: &Node, vnode: &Node, has_gpus: bool) -> Resources {
    let mut resources = Resources::default();
    let of_gpus = [Resource::GpuModel, Resource::GpuMem].into_iter().filter(|_| has_gpus);
    for resource in [Resource::Arch, Resource::Host].into_iter().chain(of_gpus) {
        if let Some(value) = host.available(resource) {
            resources.set(resource, value.clone());
        }
    }
    if host.available(Resource::Mem).is_some() {
        resources.set(Resource::Mem, Value::Size(Size::in_kb(0)));
    }
    resources.set(Resource::Ncpus, Value::count(0));
    resources.set(Resource::Vnode, Value::Text(vnode.name.clone()));
    resources
}

struct Dealer<'a> {
    cluster: &'a Cluster,
    /// Of the whole host.
    domains: Vec<Domain>,
    next_cpu: u32,
    /// A GPU that a job holds stays with its vnode, or it could be given to a second job.
    free_gpus: BTreeSet<u32>,
}

impl<'a> Dealer<'a> {
    fn new(cluster: &'a Cluster, host: &Node, cpus: u64, gpus: u64) -> Self {
        let domains = host.domains_of_size(cpus as u32, gpus as usize);
        let mut free_gpus = BTreeSet::from_iter(domains.iter().flat_map(|domain| &domain.gpus).copied());
        for held in cluster.tenants_of(&host.name).flat_map(|tenant| &tenant.gpus) {
            free_gpus.remove(held);
        }
        Self { cluster, domains, next_cpu: 0, free_gpus }
    }

    /// There is at least one domain, and the first starts at the vnode's first CPU.
    fn deal(&mut self, name: &str, cpus: u64, gpus: u64) -> Vec<Domain> {
        let slots = self.next_cpu..self.next_cpu + cpus as u32;
        self.next_cpu = slots.end;
        let tenants = self.cluster.hosts.get(name).into_iter().flat_map(|host| &host.tenants);
        let mut own = BTreeSet::from_iter(tenants.flat_map(|tenant| &tenant.gpus).copied());
        while (own.len() as u64) < gpus
            && let Some(gpu) = self.free_gpus.pop_first()
        {
            own.insert(gpu);
        }
        let mut parts = Vec::new();
        for domain in &self.domains {
            let shared = overlap(&domain.slots, &slots);
            if shared.is_empty() {
                continue;
            }
            let cores = domain.threaded_cores.iter().filter(|core| !overlap(core, &shared).is_empty());
            let threaded_cores = cores.cloned().collect();
            let near = domain.gpus.iter().copied().filter(|gpu| own.remove(gpu)).collect();
            parts.push(Domain { slots: shared, threaded_cores, gpus: near, memory: domain.memory });
        }
        if parts.is_empty() {
            parts.push(Domain { slots, ..Domain::default() });
        }
        parts[0].gpus.extend(own);
        parts
    }
}

fn overlap(one: &Range<u32>, other: &Range<u32>) -> Range<u32> {
    one.start.max(other.start)..one.end.min(other.end)
}

//! A host that is split into vnodes. Each is a node of its own that follows the host's agent.

use super::new_node;
use crate::state::Cluster;
use pawl_model::attribute::{NodeKey, Resource};
use pawl_model::fault::{Cause, Fault};
use pawl_model::node::{Domain, HostFacts, MemoryPool, Node};
use pawl_model::value::{Size, Value};
use pawl_model::{Name, Time, bounds};

const MOST_VNODES: u64 = 256;

/// Divides the host's memory as its NUMA nodes do. One that has none of its own uses the others', so it gets a share
/// by its CPUs.
fn share_memory(domains: Vec<Domain>, memory: u64) -> Vec<Domain> {
    let part = |all: u64, own: u64, whole: u64| (u128::from(all) * u128::from(own) / u128::from(whole.max(1))) as u64;
    let cpus = |domain: &Domain| domain.slots.len().max(1) as u64;
    let all_cpus = domains.iter().map(cpus).sum();
    let by_cpus = |domain: &Domain| part(memory, cpus(domain), all_cpus);
    let lent: u64 = domains.iter().filter(|domain| domain.memory == 0).map(by_cpus).sum();
    let installed = domains.iter().map(|domain| domain.memory).sum();
    let share = |domain: &Domain| match domain.memory {
        0 => by_cpus(domain),
        own => part(memory - lent, own, installed),
    };
    domains.into_iter().map(|domain| Domain { memory: share(&domain), ..domain }).collect()
}

/// The NUMA nodes if there are that many, else equal parts.
fn parts(host: &Node, count: u32) -> Vec<Domain> {
    let whole = Node { vnodes: Vec::new(), ..host.clone() };
    let domains = whole.domains();
    let memory = whole.available(Resource::Mem).and_then(Value::amount).unwrap_or(0);
    if domains.len() == count as usize {
        return share_memory(domains, memory);
    }
    let cut = |resource: Resource, part: u32| {
        let edge = |part: u32| (whole.capacity(resource) * u64::from(part) / u64::from(count)) as u32;
        edge(part)..edge(part + 1)
    };
    let gpus = whole.gpu_numbers();
    (0..count)
        .map(|part| Domain {
            slots: cut(Resource::Ncpus, part),
            threaded_cores: domains.iter().flat_map(|domain| &domain.threaded_cores).cloned().collect(),
            gpus: cut(Resource::Ngpus, part).filter_map(|place| gpus.get(place as usize).copied()).collect(),
            memory: memory / u64::from(count),
        })
        .collect()
}

fn facts_of(name: &Name, host: &HostFacts, part: Domain, count: u64) -> HostFacts {
    let mut resources = host.resources.clone();
    resources.set(Resource::Ncpus, Value::count(part.slots.len() as u64));
    resources.set(Resource::Vnode, Value::Text(name.clone()));
    let memory = Value::Size(Size::in_kb(part.memory));
    for (resource, value) in [(Resource::Mem, memory), (Resource::Ngpus, Value::count(part.gpus.len() as u64))] {
        resources.remove(resource);
        if value.amount() > Some(0) {
            resources.set(resource, value);
        }
    }
    let memory_pool = host.memory_pool.map(|pool| MemoryPool { most: pool.most / count, least: pool.least / count });
    HostFacts { resources, domains: vec![part], swap: host.swap / count, memory_pool, ..host.clone() }
}

/// Each of a host's vnodes, with its part of what the host has.
pub(super) fn facts(host: &Node) -> Vec<(&Name, HostFacts)> {
    let Some(facts) = host.facts.as_ref().filter(|_| !host.vnodes.is_empty()) else { return Vec::new() };
    let parts = parts(host, host.vnodes.len() as u32);
    host.vnodes
        .iter()
        .zip(parts)
        .map(|(name, part)| (name, facts_of(name, facts, part, host.vnodes.len() as u64)))
        .collect()
}

/// It begins with the host's state and settings, but for its size.
pub(super) fn new_vnode(cluster: &Cluster, host: &Node, name: &Name, now: Time) -> Node {
    let mut settings = host.settings.clone();
    settings.remove(NodeKey::NUM_NODE_BOARDS);
    for size in Node::SPLIT_AMONG_VNODES {
        settings = settings.without_resource(size.name()).unwrap_or(settings);
    }
    Node { settings, state: host.state.clone(), parent_host: Some(host.name.clone()), ..new_node(cluster, name, now) }
}

/// The names that a host's vnodes should have now.
pub(super) fn names(cluster: &Cluster, host: &Node) -> Vec<Name> {
    let Some(facts) = host.facts.as_ref().filter(|_| host.parent_host.is_none()) else { return Vec::new() };
    let name = &host.name;
    if let Some(count) = host.settings.get(NodeKey::NUM_NODE_BOARDS).filter(|count| *count > 0) {
        (0..count.min(MOST_VNODES)).map(|number| format!("{name}-{number}").into()).collect()
    } else if cluster.confinement(host).splits_by_numa {
        (0..facts.domains.len().max(1)).map(|number| format!("{name}[{number}]").into()).collect()
    } else {
        Vec::new()
    }
}

/// Whether the host or any of its vnodes has jobs or reservations.
pub(super) fn is_in_use(cluster: &Cluster, host: &Node) -> bool {
    let mut parts = host.vnodes.iter().chain([&host.name]).filter_map(|name| cluster.hosts.get(name));
    parts.any(|part| !part.tenants.is_empty() || !part.bookings.is_empty())
}

/// Whether a host can be split, or made whole, as its settings ask.
pub(super) fn check_split(cluster: &Cluster, host: &Node) -> Result<(), Fault> {
    bounds::check("num_node_boards", host.settings.get(NodeKey::NUM_NODE_BOARDS).unwrap_or(0), MOST_VNODES)?;
    let names = names(cluster, host);
    if names != host.vnodes && is_in_use(cluster, host) {
        let hint = format!("the vnodes of {} change only while it has no jobs or reservations", host.name);
        return Err(Fault::new(Cause::NodeBusy, hint));
    }
    let is_taken =
        |name: &&Name| cluster.node(name).is_some_and(|other| other.parent_host.as_ref() != Some(&host.name));
    if let Some(name) = names.iter().find(is_taken) {
        return Err(Fault::new(Cause::NodeExists, format!("a vnode needs the name {name}, which a node has")));
    }
    Ok(())
}

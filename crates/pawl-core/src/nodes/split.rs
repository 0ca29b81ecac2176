//! A host whose CPUs, memory and GPUs are shared out among boards, or among a vnode for each NUMA node.

use super::layout::facts_of_part;
use crate::state::Cluster;
use pawl_model::attribute::{NodeKey, Resource, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::node::{Domain, HostFacts, Node};
use pawl_model::value::{Size, Value};
use pawl_model::{Name, bounds};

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
    facts_of_part(host, resources, vec![part], count)
}

/// Gives each of a host's vnodes its part of what the host has.
pub(super) fn share_out(host: &Node, vnodes: &mut [Node]) {
    let Some(facts) = &host.facts else { return };
    let count = vnodes.len();
    for (vnode, part) in vnodes.iter_mut().zip(parts(host, count as u32)) {
        vnode.facts = Some(facts_of(&vnode.name, facts, part, count as u64));
    }
}

/// A vnode begins with the host's settings, but for its size.
pub(super) fn first_settings(host: &Node) -> Settings {
    let mut settings = host.settings.clone();
    settings.remove(NodeKey::NUM_NODE_BOARDS);
    for size in Node::SPLIT_AMONG_VNODES {
        settings = settings.without_resource(size.name()).unwrap_or(settings);
    }
    settings
}

/// The vnodes that a host should be split into now.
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
pub(super) fn check(cluster: &Cluster, host: &Node) -> Result<(), Fault> {
    bounds::check("num_node_boards", host.settings.get(NodeKey::NUM_NODE_BOARDS).unwrap_or(0), MOST_VNODES)?;
    let names = names(cluster, host);
    let present = if host.is_split() { &host.vnodes[..] } else { &[] };
    if names != present && is_in_use(cluster, host) {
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

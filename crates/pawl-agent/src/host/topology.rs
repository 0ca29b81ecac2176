//! The CPUs that this agent may hand out, in the order of the server's numbers for them.

use pawl_model::index_set::IndexSet;
use pawl_model::node::Confinement;
use std::collections::BTreeMap;

const SYSTEM: &str = "/sys/devices/system";

/// What one of `ncpus` stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub numa: u32,
    pub cpus: Vec<u32>,
}

fn list(file: String) -> Option<IndexSet> {
    IndexSet::parse(std::fs::read_to_string(format!("{SYSTEM}/{file}")).ok()?.trim()).ok()
}

/// By NUMA node and then by core, so that a job's threads share cores with each other.
pub fn slots(allowed: &[u32], confinement: &Confinement) -> Vec<Slot> {
    let online = list("node/online".into()).unwrap_or_default();
    let nodes: Vec<_> =
        online.iter().filter_map(|node| Some((node, list(format!("node/node{node}/cpulist"))?))).collect();
    let mut cores: BTreeMap<(u32, u32), Vec<u32>> = BTreeMap::new();
    for &cpu in allowed.iter().filter(|cpu| !confinement.excluded_cpus.contains(cpu)) {
        let numa = nodes.iter().find(|(_, cpus)| cpus.contains(cpu)).map_or(0, |(node, _)| *node);
        let core = list(format!("cpu/cpu{cpu}/topology/thread_siblings_list")).and_then(|threads| threads.first());
        cores.entry((numa, core.unwrap_or(cpu))).or_default().push(cpu);
    }
    let slots_of = |((numa, _), mut threads): ((u32, u32), Vec<u32>)| {
        threads.truncate(if confinement.uses_threads { usize::MAX } else { 1 });
        let each = if confinement.counts_cores { threads.len() } else { 1 };
        Vec::from_iter(threads.chunks(each).map(|cpus| Slot { numa, cpus: cpus.into() }))
    };
    cores.into_iter().flat_map(slots_of).collect()
}

pub fn memory_of(numa: u32) -> Option<u64> {
    let text = std::fs::read_to_string(format!("{SYSTEM}/node/node{numa}/meminfo")).ok()?;
    Some(text.split_once("MemTotal:")?.1.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

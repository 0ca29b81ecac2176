//! The CPUs that this agent may hand out, in the order of the server's numbers for them, and the memory near them.

use pawl_model::index_set::IndexSet;
use pawl_model::node::{Confinement, threads_in_use};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// What one of `ncpus` stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub numa: u32,
    /// The kernel's number for the first thread of its core.
    pub core: u32,
    pub cpus: Vec<u32>,
}

/// What sysfs says of the CPUs and NUMA nodes that this agent may use.
pub struct Topology {
    system: PathBuf,
    pub allowed_cpus: Vec<u32>,
    allowed_nodes: IndexSet,
}

impl Topology {
    pub fn of_this_process() -> std::io::Result<Self> {
        let mask = rustix::thread::sched_getaffinity(None)?;
        let allowed_cpus =
            (0..rustix::thread::CpuSet::MAX_CPU).filter(|cpu| mask.is_set(*cpu)).map(|cpu| cpu as u32).collect();
        let status = std::fs::read_to_string("/proc/self/status")?;
        let nodes =
            status.lines().find_map(|line| IndexSet::parse(line.strip_prefix("Mems_allowed_list:")?.trim()).ok());
        Ok(Self { system: "/sys/devices/system".into(), allowed_cpus, allowed_nodes: nodes.unwrap_or_default() })
    }

    fn list(&self, file: &str) -> Option<IndexSet> {
        IndexSet::parse(std::fs::read_to_string(self.system.join(file)).ok()?.trim()).ok()
    }

    /// By NUMA node and then by core.
    pub fn slots(&self, confinement: &Confinement) -> Vec<Slot> {
        let online = self.list("node/online").unwrap_or_default();
        let nodes: Vec<_> =
            online.iter().filter_map(|node| Some((node, self.list(&format!("node/node{node}/cpulist"))?))).collect();
        let mut cores: BTreeMap<(u32, u32), Vec<u32>> = BTreeMap::new();
        for &cpu in self.allowed_cpus.iter().filter(|cpu| !confinement.excluded_cpus.contains(cpu)) {
            let numa = nodes.iter().find(|(_, cpus)| cpus.contains(cpu)).map_or(0, |(node, _)| *node);
            let threads = self.list(&format!("cpu/cpu{cpu}/topology/thread_siblings_list"));
            let core = threads.and_then(|threads| threads.first()).unwrap_or(cpu);
            cores.entry((numa, core)).or_default().push(cpu);
        }
        let slots_of = |((numa, core), mut threads): ((u32, u32), Vec<u32>)| {
            threads.truncate(if confinement.uses_threads { usize::MAX } else { 1 });
            let each = if confinement.counts_cores { threads.len() } else { 1 };
            Vec::from_iter(threads.chunks(each).map(|cpus| Slot { numa, core, cpus: cpus.into() }))
        };
        cores.into_iter().flat_map(slots_of).collect()
    }

    pub fn memory_of(&self, numa: u32) -> Option<u64> {
        let text = std::fs::read_to_string(self.system.join(format!("node/node{numa}/meminfo"))).ok()?;
        Some(text.split_once("MemTotal:")?.1.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
    }

    /// The NUMA nodes whose memory goes with the CPUs of this one: itself, and those that have none of `slots` and are
    /// nearest to it, as memory on a CXL card is.
    pub fn memory_nodes(&self, numa: u32, slots: &[Slot]) -> Vec<u32> {
        let with_cpus: BTreeSet<u32> = slots.iter().map(|slot| slot.numa).collect();
        let nearest = |node: u32| {
            let text = std::fs::read_to_string(self.system.join(format!("node/node{node}/distance"))).ok()?;
            let online = self.list("node/online")?;
            let distances = text.split_whitespace().map(|distance| distance.parse().unwrap_or(u32::MAX));
            let candidates = distances.zip(online.iter()).filter(|(_, other)| with_cpus.contains(other));
            candidates.min().map(|(_, other)| other)
        };
        let attached =
            self.allowed_nodes.iter().filter(|node| !with_cpus.contains(node) && nearest(*node) == Some(numa));
        [numa].into_iter().chain(attached).collect()
    }
}

/// The slots that are handed out if the node offers only `count`.
pub fn spread(slots: &[Slot], count: u32) -> Vec<&Slot> {
    let cores = || slots.chunk_by(|one, next| one.core == next.core);
    let sizes: Vec<u32> = cores().map(|core| core.len() as u32).collect();
    cores().zip(threads_in_use(&sizes, count)).flat_map(|(core, used)| &core[..used as usize]).collect()
}

/// The slots that a job's numbers stand for, among those that are handed out. That changes with the node's size and the
/// site's settings, while running jobs keep the kernel's CPUs in `held`. So a slot that is held gives way to a free one:
/// in the same NUMA node if it can, and then on a core that no other job uses.
pub fn choose<'a>(offered: &[&'a Slot], numbers: &[u32], held: &BTreeSet<u32>) -> Vec<&'a Slot> {
    let is_held = |slot: &Slot| slot.cpus.iter().any(|cpu| held.contains(cpu));
    let mut chosen = Vec::from_iter(numbers.iter().map(|number| offered[*number as usize % offered.len()]));
    for place in 0..chosen.len() {
        let wanted = chosen[place];
        if !is_held(wanted) {
            continue;
        }
        let busy_cores = BTreeSet::from_iter(offered.iter().filter(|slot| is_held(slot)).map(|slot| slot.core));
        let free = offered.iter().copied().filter(|slot| !is_held(slot) && !chosen.contains(slot));
        let best = free.min_by_key(|slot| (slot.numa != wanted.numa, busy_cores.contains(&slot.core)));
        chosen[place] = best.unwrap_or(wanted);
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::path::Path;

    /// Four cores in NUMA nodes 0 and 1, whose second threads are CPUs 4 to 7. Node 2 has only memory, and is near node 1.
    fn two_sockets(system: &Path) -> Topology {
        let write = |file: String, text: &str| {
            std::fs::create_dir_all(system.join(&file).parent().unwrap()).unwrap();
            std::fs::write(system.join(file), format!("{text}\n")).unwrap();
        };
        write("node/online".into(), "0-2");
        for (node, cpus, distance) in [(0, "0-1,4-5", "10 21 24"), (1, "2-3,6-7", "21 10 14"), (2, "", "24 14 10")] {
            write(format!("node/node{node}/cpulist"), cpus);
            write(format!("node/node{node}/distance"), distance);
        }
        for cpu in 0..8 {
            write(format!("cpu/cpu{cpu}/topology/thread_siblings_list"), &format!("{},{}", cpu % 4, cpu % 4 + 4));
        }
        Topology {
            system: system.into(),
            allowed_cpus: (0..8).collect(),
            allowed_nodes: IndexSet::parse("0-2").unwrap(),
        }
    }

    fn cpus<'a>(slots: impl IntoIterator<Item = &'a Slot>) -> Vec<Vec<u32>> {
        slots.into_iter().map(|slot| slot.cpus.clone()).collect()
    }

    #[test]
    fn a_slot_is_a_thread_or_a_core() {
        let system = tempfile::tempdir().unwrap();
        let topology = two_sockets(system.path());
        let threads = topology.slots(&Confinement::default());
        assert_eq!(cpus(&threads), [[0], [4], [1], [5], [2], [6], [3], [7]]);
        assert_eq!(cpus(spread(&threads, 5)), [[0], [4], [1], [2], [3]]);
        let first_threads = topology.slots(&Confinement { uses_threads: false, ..Confinement::default() });
        assert_eq!(cpus(&first_threads), [[0], [1], [2], [3]]);
        let cores = topology.slots(&Confinement { counts_cores: true, ..Confinement::default() });
        assert_eq!(cpus(&cores), [[0, 4], [1, 5], [2, 6], [3, 7]]);
    }

    #[test]
    fn a_node_that_is_resized_while_busy_gives_no_cpu_to_two_jobs() {
        let system = tempfile::tempdir().unwrap();
        let threads = two_sockets(system.path()).slots(&Confinement::default());
        for (before, after) in (1..=8).flat_map(|before| (1..=8).map(move |after| (before, after))) {
            // Each bit is a number that a running job has.
            for running in 0..1u32 << before {
                let (old, new): (Vec<u32>, Vec<u32>) = (0..8).partition(|number| running & (1 << number) != 0);
                let kept = cpus(choose(&spread(&threads, before), &old, &BTreeSet::new()));
                let mut held = BTreeSet::from_iter(kept.concat());
                for numbers in new[..(after as usize).saturating_sub(old.len())].chunks(2) {
                    for cpu in cpus(choose(&spread(&threads, after), numbers, &held)).concat() {
                        assert!(held.insert(cpu), "{old:?} of {before}, then {numbers:?} of {after}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_held_slot_gives_way_to_the_nearest_free_one() {
        let system = tempfile::tempdir().unwrap();
        let threads = two_sockets(system.path()).slots(&Confinement::default());
        let chosen = |count, number, held: &[u32]| {
            cpus(choose(&spread(&threads, count), &[number], &held.iter().copied().collect())).concat()
        };
        assert_eq!(chosen(4, 1, &[0]), [1]);
        assert_eq!(chosen(4, 1, &[0, 1]), [2]);
        assert_eq!(chosen(8, 4, &[2]), [3]);
        assert_eq!(chosen(8, 4, &[2, 3]), [6]);
        // An operator may start a job on a node that is full.
        assert_eq!(chosen(2, 3, &[0, 1]), [1]);
    }

    #[test]
    fn memory_without_cpus_goes_with_the_nearest() {
        let system = tempfile::tempdir().unwrap();
        let topology = two_sockets(system.path());
        let slots = topology.slots(&Confinement::default());
        assert_eq!([0, 1].map(|numa| topology.memory_nodes(numa, &slots)), [vec![0], vec![1, 2]]);
    }
}

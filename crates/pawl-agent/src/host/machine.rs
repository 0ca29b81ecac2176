//! What this machine has: as facts for the server, and as limits for each job's cgroup.

use crate::host::gpus::{GpuAccess, GpuInventory, GpuRange};
use crate::host::memory::{self, Division, JobCgroup, MemoryState, PoolLimits, Promises};
use crate::host::topology::{self, Slot, Topology};
use crate::settings::{Neighbours, Settings};
use anyhow::Context;
use pawl_model::Name;
use pawl_model::message::LocalAllocation;
use pawl_model::node::{Confinement, Domain, HeldMemory, HostFacts, HostSample, Overuse, VnodeDefinition};
use pawl_model::value::{Resources, Size, Value};
use pawl_shepherd::cgroup::{self, CgroupLimits, Cpus, DevicePolicy, Folder, Origin};
use pawl_shepherd::disk_use;
use pawl_shepherd::record::CpuUnit;
use pawl_shepherd::record::NodeMemory;
use procfs::{Current, LoadAverage, Meminfo};
use std::collections::BTreeSet;

pub struct Machine {
    /// Where jobs' cgroups are made, or why nowhere.
    pub cgroups: Result<Folder, String>,
    pub confinement: Confinement,
    pub gpus: GpuInventory,
    pub defined_by_files: Vec<VnodeDefinition>,
    /// The vnodes that `exechost_startup` hooks have named. The hooks set their attributes as they do any node's.
    pub defined_by_hooks: Vec<Name>,
    declared: Option<Resources>,
    neighbours: Neighbours,
    topology: Topology,
    slots: Vec<Slot>,
    installed_memory: u64,
    pub memory: MemoryState,
    pub held_memory: Vec<HeldMemory>,
    origin: Origin,
    system: String,
    pub boot: Name,
}

impl Machine {
    pub fn detect(settings: &Settings) -> anyhow::Result<Self> {
        let topology = Topology::of_this_process().context("cannot count the CPUs")?;
        let installed_memory = Meminfo::current().context("cannot read the size of memory")?.mem_total;
        let system = nix::sys::utsname::uname()?;
        let system = [system.sysname(), (*settings.name).as_ref(), system.release(), system.machine()]
            .map(|word| word.to_string_lossy());
        // Containers on one kernel may have their homes at one path.
        let place = (std::os::unix::fs::MetadataExt::dev(&settings.folder().0.metadata()?), settings.folder().0);
        let tag = format!("{:.12}", pawl_wire::keys::digest(format!("{place:?}").as_bytes()));
        let origin = Origin::of_this_process();
        let cgroups = if settings.runs_jobs { cgroup::claim(&tag) } else { Err("this host runs no jobs".into()) };
        let ceiling = cgroups.as_ref().ok().and_then(|folder| memory::ceiling(folder, &origin));
        let boot: Name = procfs::sys::kernel::random::boot_id().context("cannot read the boot id")?.trim().into();
        let mut machine = Self {
            memory: MemoryState { ceiling, ..MemoryState::default() },
            held_memory: Vec::new(),
            origin,
            cgroups,
            confinement: Confinement::default(),
            gpus: GpuInventory::load(settings.home.clone(), boot.clone()),
            defined_by_files: Vec::new(),
            defined_by_hooks: Vec::new(),
            declared: settings.declared.clone(),
            neighbours: settings.neighbours,
            topology,
            slots: Vec::new(),
            installed_memory,
            system: system.join(" "),
            boot,
        };
        machine.confine(Confinement::default());
        Ok(machine)
    }

    pub fn confine(&mut self, confinement: Confinement) {
        self.slots = self.topology.slots(&confinement);
        self.confinement = confinement;
        self.gpus.range = self.gpu_range();
        self.limit_jobs();
    }

    pub fn set_memory(&mut self, state: MemoryState) {
        if std::mem::replace(&mut self.memory, state).ceiling != state.ceiling {
            self.limit_jobs();
        }
    }

    /// Keeps all jobs together out of the node's reserve. The ceiling holds whatever the site's settings are.
    fn limit_jobs(&self) {
        if let Ok(folder) = &self.cgroups {
            let _ = folder.open().limit_all(self.memory_limit().or(self.memory.ceiling), self.swap_for_jobs());
        }
    }

    /// For all jobs together, unless the site has switched the limits on memory off.
    pub fn memory_limit(&self) -> Option<u64> {
        self.confinement.memory.then(|| self.memory_for_jobs())
    }

    fn counts_memory(&self) -> bool {
        self.cgroups.as_ref().is_ok_and(|all| all.open().memory_folder().is_some())
    }

    /// None on a node that cannot count its jobs' memory.
    pub fn division(&self, promises: Promises, jobs: Vec<JobCgroup>, limits: Option<PoolLimits>) -> Option<Division> {
        let all = self.cgroups.as_ref().ok().filter(|_| self.counts_memory())?;
        // Suspended jobs can count on swap only if running jobs use no more of it than the scheduler knows of.
        let Confinement { memory, swap, default_swap, is_memory_soft, .. } = self.confinement;
        let counts_swap = all.open().lacks().iter().all(|lack| lack.what != "swap");
        let is_swap_bounded = memory && swap && default_swap == 0 && !is_memory_soft && counts_swap;
        Some(Division {
            all: all.clone(),
            origin: self.origin.clone(),
            total: self.memory_limit(),
            most_swap: if is_swap_bounded { self.swap_for_jobs().unwrap_or(u64::MAX) } else { 0 },
            promises,
            jobs,
            last: self.memory,
            limits,
        })
    }

    /// None if the site keeps none back.
    fn swap_for_jobs(&self) -> Option<u64> {
        let Confinement { swap, swap_reserve_percent, swap_reserve_bytes, forbids_swap, .. } = self.confinement;
        if forbids_swap {
            return Some(0);
        }
        let all = sample().swap;
        let reserve = (all / 100 * swap_reserve_percent).saturating_add(swap_reserve_bytes);
        (swap && reserve > 0).then(|| all.saturating_sub(reserve))
    }

    fn memory_for_jobs(&self) -> u64 {
        let Confinement { reserve_percent, reserve_bytes, memory, .. } = self.confinement;
        let usable = self.installed_memory.min(self.memory.ceiling.unwrap_or(u64::MAX));
        let reserve = (usable / 100 * reserve_percent).saturating_add(reserve_bytes) * u64::from(memory);
        usable.saturating_sub(reserve).max(usable / 100) >> 20 << 20
    }

    pub fn node_memory(&self) -> Option<NodeMemory> {
        let all = self.cgroups.as_ref().ok()?.clone();
        Some(NodeMemory { all, total: self.memory_for_jobs(), left_behind: self.memory.left_behind })
    }

    pub fn overuse_of_memory(&self) -> Option<Overuse> {
        overuse_of_memory(&self.held_memory, self.memory.left_behind, self.memory_for_jobs())
    }

    fn gpu_range(&self) -> GpuRange {
        let declared = self.declared.as_ref().and_then(|declared| declared.amount("ngpus"));
        let count = declared.unwrap_or(if self.neighbours.cpus_of_others == 0 { u64::MAX } else { 0 });
        GpuRange {
            first: self.neighbours.gpus_before as u32,
            count: if self.confinement.finds_gpus { count.try_into().unwrap_or(u32::MAX) } else { 0 },
        }
    }

    /// None if the server hands out more CPUs than there are.
    fn own_slots(&self, handed_out: u64) -> Option<Vec<&Slot>> {
        let Neighbours { cpus_before, cpus_of_others, .. } = self.neighbours;
        let of_all_agents = handed_out.saturating_add(cpus_of_others);
        if handed_out == 0 || of_all_agents > self.slots.len() as u64 {
            return None;
        }
        Some(topology::spread(&self.slots, of_all_agents as u32)[cpus_before as usize..][..handed_out as usize].into())
    }

    fn domains(&self, cpus: u64) -> Vec<Domain> {
        let mut domains = Vec::<Domain>::new();
        let mut nodes = Vec::new();
        for slots in self.own_slots(cpus).unwrap_or_default().chunk_by(|one, next| one.numa == next.numa) {
            let first = domains.last().map_or(0, |last| last.slots.end);
            let near = self.topology.memory_nodes(slots[0].numa, &self.slots);
            let memory: Option<u64> = near.into_iter().map(|node| self.topology.memory_of(node)).sum();
            let mut domain =
                Domain { slots: first..first, memory: memory.unwrap_or(self.installed_memory), ..Domain::default() };
            for core in slots.chunk_by(|one, next| one.core == next.core) {
                domain.push_core(core.len() as u32);
            }
            domains.push(domain);
            nodes.push(Some(slots[0].numa));
        }
        for (number, gpu) in self.gpus.own() {
            let near = nodes.iter().position(|node| *node == gpu.numa).unwrap_or(0);
            if let Some(domain) = domains.get_mut(near) {
                domain.gpus.push(number);
            }
        }
        domains
    }

    fn unenforced(&self) -> Vec<String> {
        let Confinement { cpus, memory, swap, devices, .. } = &self.confinement;
        let has_swap = sample().swap > 0;
        let lacks = match &self.cgroups {
            Ok(folder) => folder.open().lacks(),
            Err(why) => return vec![format!("cpus, memory, devices ({why})")],
        };
        let lacking = lacks
            .into_iter()
            .filter(|lack| lack.what != "swap" || has_swap)
            .map(|lack| format!("{} ({})", lack.what, lack.why));
        let switched_off = [("cpus", cpus), ("memory", memory), ("swap", swap), ("devices", devices)]
            .into_iter()
            .filter(|(_, is_on)| !**is_on);
        lacking.chain(switched_off.map(|(what, _)| format!("{what} (switched off in pbs_cgroups)"))).collect()
    }

    /// With the name that the server knows this host by.
    pub fn facts(&self, name: &Name) -> HostFacts {
        let detected = [
            ("ncpus", Value::count(self.slots.len() as u64)),
            ("mem", Value::Size(Size::in_kb(self.memory_for_jobs().saturating_sub(self.memory.left_behind)))),
        ];
        let mut resources = self.declared.clone().unwrap_or_else(|| detected.into_iter().collect());
        resources.set_default(&"arch".into(), &Value::text("linux"));
        for resource in ["host", "vnode"] {
            resources.set(resource, Value::Text(name.clone()));
        }
        let gpus = self.gpus.facts();
        if let Some(most) = gpus.iter().map(|gpu| gpu.memory_as_sold()).max() {
            let models = Vec::from_iter(BTreeSet::from_iter(gpus.iter().map(|gpu| gpu.model.as_str())));
            resources.set_default(&"ngpus".into(), &Value::count(gpus.len() as u64));
            resources.set("gpu_model", Value::text(models.join(",")));
            resources.set("gpu_mem", Value::Size(Size::in_kb(most)));
        }
        let of_hooks =
            self.defined_by_hooks.iter().map(|name| VnodeDefinition { name: name.clone(), edits: Vec::new() });
        HostFacts {
            definitions: self.defined_by_files.iter().cloned().chain(of_hooks).collect(),
            domains: self.domains(resources.amount("ncpus").unwrap_or(0)),
            resources,
            physical_cpus: self.topology.allowed_cpus.len() as u64,
            physical_memory: self.installed_memory,
            swap: self.memory.swap,
            held_memory: self.held_memory.clone(),
            memory_pool: self.memory_limit().filter(|_| self.counts_memory()).map(|total| self.memory.pool(total)),
            system: self.system.clone(),
            boot: self.boot.clone(),
            gpus,
            failed_gpu_discovery: self.gpus.failed_discovery(),
            unenforced: self.unenforced(),
        }
    }

    /// None if the job is not pinned. `held` are the kernel's numbers for the CPUs of the other running jobs.
    fn slots_of(&self, allocation: &LocalAllocation, held: &BTreeSet<u32>) -> Option<Vec<&Slot>> {
        let own = self.own_slots(allocation.host_cpus).filter(|_| self.confinement.cpus)?;
        if allocation.cpus.is_empty() || (allocation.is_exclusive && !allocation.is_on_vnodes) {
            return Some(own);
        }
        Some(topology::choose(&own, &allocation.cpus, held))
    }

    /// The kernel's numbers for a job's CPUs, if it is pinned.
    pub fn cpus(&self, allocation: &LocalAllocation, held: &BTreeSet<u32>) -> Option<Cpus> {
        let slots = self.slots_of(allocation, held)?;
        let is_fenced = self.confinement.fences_memory || allocation.is_on_vnodes;
        let own = BTreeSet::from_iter(slots.iter().map(|slot| slot.numa).filter(|_| is_fenced));
        let has_memory = own.iter().all(|node| self.topology.memory_of(*node) > Some(0));
        let nodes =
            own.into_iter().filter(|_| has_memory).flat_map(|node| self.topology.memory_nodes(node, &self.slots));
        Some(Cpus { cpus: slots.iter().flat_map(|slot| slot.cpus.clone()).collect(), nodes: nodes.collect() })
    }

    pub fn cpu_unit(&self, allocation: &LocalAllocation, held: &BTreeSet<u32>) -> CpuUnit {
        let slots = self.slots_of(allocation, held).unwrap_or_default();
        let cores = BTreeSet::from_iter(slots.iter().map(|slot| slot.core));
        if cores.len() < slots.len() {
            CpuUnit::Thread
        } else if slots.iter().any(|slot| slot.cpus.len() > 1) {
            CpuUnit::Core
        } else {
            CpuUnit::Either
        }
    }

    pub fn gpu_access<'a>(&'a self, allocation: &'a LocalAllocation) -> GpuAccess<'a> {
        GpuAccess::new(&self.gpus, allocation)
    }

    pub fn cgroup_limits(&self, allocation: &LocalAllocation, held: &BTreeSet<u32>) -> CgroupLimits {
        let wanted = &self.confinement;
        let default = Some(wanted.default_memory)
            .filter(|bytes| *bytes > 0 && !(allocation.is_exclusive && wanted.exempts_exclusive_jobs));
        let memory = allocation.memory.or(default).filter(|_| wanted.memory);
        let asked_swap = allocation.virtual_memory.zip(memory).map(|(all, memory)| all.saturating_sub(memory));
        let gpus = self.gpu_access(allocation);
        let own = gpus.own_devices();
        let denied = gpus.denied_devices();
        let restricts = wanted.devices && (!denied.is_empty() || wanted.allowed_devices.is_some());
        CgroupLimits {
            cpus: self.cpus(allocation, held),
            memory,
            is_soft: wanted.is_memory_soft,
            is_in_pool: allocation.promised_memory().is_none(),
            swap: wanted.swap.then(|| asked_swap.unwrap_or(wanted.default_swap)),
            devices: restricts.then(|| DevicePolicy::new(denied, &own, wanted.allowed_devices.as_deref())),
        }
    }

    pub fn gpu_variables(&self, allocation: &LocalAllocation) -> Vec<(String, String)> {
        let can_deny = |folder: &Folder| folder.open().lacks().iter().all(|lack| lack.what != "devices");
        let is_denying =
            !allocation.gpus.is_empty() && self.confinement.devices && self.cgroups.as_ref().is_ok_and(can_deny);
        self.gpu_access(allocation).variables_in_job(is_denying)
    }
}

pub fn sample() -> HostSample {
    let memory = Meminfo::current().ok();
    HostSample {
        load_hundredths: LoadAverage::current().map_or(0, |load| (load.one * 100.0) as u64),
        free_memory: memory.as_ref().and_then(|memory| memory.mem_available).unwrap_or(0),
        swap: memory.map_or(0, |memory| memory.swap_total),
    }
}

/// The user whose ended jobs hold most of what is `left_behind`, if that leaves little of the `total`.
fn overuse_of_memory(holders: &[HeldMemory], left_behind: u64, total: u64) -> Option<Overuse> {
    let free = total.saturating_sub(left_behind);
    if !disk_use::is_short(free, total) {
        return None;
    }
    holders.iter().filter(|held| held.user != "root").find_map(|held| {
        let own = || holders.iter().filter(|other| other.user == held.user);
        let bytes = own().map(|other| other.bytes).fold(0, u64::saturating_add);
        disk_use::is_most(bytes, left_behind).then(|| Overuse {
            user: held.user.as_str().into(),
            places: own().map(|other| other.place.clone()).collect(),
            bytes,
            files: None,
            has_filled: free < total / 20,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_user_who_holds_most_of_a_memory_that_runs_short_is_blamed() {
        let has_filled = |each, left_behind| {
            let holders =
                ["/tmp", "/dev/shm"].map(|place| HeldMemory { user: "anna".into(), place: place.into(), bytes: each });
            overuse_of_memory(&holders, left_behind, 1000).map(|overuse| overuse.has_filled)
        };
        assert_eq!(has_filled(450, 900), None);
        assert_eq!(has_filled(250, 920), Some(false));
        assert_eq!(has_filled(250, 990), Some(true));
        assert_eq!(has_filled(240, 990), None);
    }
}

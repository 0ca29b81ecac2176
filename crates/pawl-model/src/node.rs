//! A node: what it has and what is on it.

mod confinement;
mod cores;
mod definition;
mod gpu;
mod overuse;
mod peer;
mod state;
mod tenant;

pub use confinement::{Allowed, Confinement, DEFAULT_CGROUPS_CONFIG, DeviceRule};
pub use cores::threads_in_use;
pub use definition::{Arrangement, Indirect, NaturalVnode, VnodeDefinition};
pub use gpu::{FailedDiscovery, Gpu, GpuOutage, GpuOutageCause};
pub use overuse::Overuse;
pub use peer::{
    Applicant, Claimant, Contact, Head, Invitation, Key, MachineId, Machines, Membership, MembershipChange, Peer,
    Roles, choose_peer,
};
pub use state::{Absence, NodeState, Reachability, Reason, Unavailability};
pub use tenant::Tenant;

use crate::attribute::{NodeKey, Resource, Settings};
use crate::request::{Demand, Sharing};
use crate::value::{Resources, Value};
use crate::{Name, is_default};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub name: Name,
    /// Nodes are listed and filled in the order in which they were made.
    pub position: u64,
    pub settings: Settings,
    pub state: NodeState,
    /// None until its agent has been heard from.
    pub facts: Option<HostFacts>,
    /// The other nodes that its agent serves: those that it [is split](Self::is_split) into, or those that it defines.
    pub vnodes: Vec<Name>,
    /// Set for a vnode.
    pub parent_host: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub arrangement: Arrangement,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostFacts {
    /// As detected or declared; `resources_available` overrides them.
    pub resources: Resources,
    pub physical_cpus: u64,
    pub physical_memory: u64,
    /// The bytes of swap that can hold the memory of suspended jobs.
    #[serde(default)]
    pub swap: u64,
    /// None on a node that does not limit the jobs that name no `mem`.
    #[serde(default)]
    pub memory_pool: Option<MemoryPool>,
    /// Who holds the memory that is missing from `mem` because it has outlived its jobs. The largest come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held_memory: Vec<HeldMemory>,
    pub system: String,
    pub boot: Name,
    /// Its NUMA nodes.
    pub domains: Vec<Domain>,
    pub gpus: Vec<Gpu>,
    #[serde(default)]
    pub failed_gpu_discovery: Option<FailedDiscovery>,
    /// Each thing that jobs are not held to, with the reason.
    pub unenforced: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub definitions: Arc<[VnodeDefinition]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldMemory {
    pub user: String,
    /// A mount point, or the kind of shared memory.
    pub place: String,
    pub bytes: u64,
}

impl HeldMemory {
    pub fn list(holders: &[Self]) -> String {
        let words = |held: &Self| format!("{}mb of {} in {}", held.bytes >> 20, held.user, held.place);
        holders.iter().map(words).collect::<Vec<_>>().join("; ")
    }
}

/// The memory that jobs with no `mem` share, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryPool {
    /// While nothing is promised to other jobs.
    pub most: u64,
    /// While everything is. It is too little to start a job on.
    pub least: u64,
}

/// CPUs and GPUs that are near each other. The server's CPU numbers run through one domain after another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Domain {
    pub slots: std::ops::Range<u32>,
    /// The slots of each core that has more than one, in order.
    #[serde(default)]
    pub threaded_cores: Vec<std::ops::Range<u32>>,
    pub gpus: Vec<u32>,
    pub memory: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostSample {
    pub load_hundredths: u64,
    pub free_memory: u64,
    pub swap: u64,
}

impl Node {
    pub const SPLIT_AMONG_VNODES: [Resource; 3] = [Resource::Ncpus, Resource::Mem, Resource::Ngpus];

    /// The node whose agent serves it.
    pub fn host(&self) -> &Name {
        self.parent_host.as_ref().unwrap_or(&self.name)
    }

    /// Whether it runs nothing itself, since its vnodes have all its CPUs, memory and GPUs.
    pub fn is_split(&self) -> bool {
        !self.vnodes.is_empty() && self.arrangement.natural.is_none()
    }

    /// Whether it is one of the vnodes of a host that has several.
    pub fn is_vnode(&self) -> bool {
        self.parent_host.is_some() || self.arrangement.natural.is_some()
    }

    /// For a host: the CPUs that its vnodes have together. None if it states none.
    pub fn host_cpus(&self) -> Option<u64> {
        let of_all = self.arrangement.natural.as_ref().map(|natural| natural.host_cpus);
        of_all.or_else(|| self.available(Resource::Ncpus)?.amount())
    }

    pub fn host_gpus(&self) -> Option<u64> {
        let of_all = self.arrangement.natural.as_ref().map(|natural| natural.host_gpus);
        of_all.or_else(|| self.available(Resource::Ngpus)?.amount())
    }

    pub fn indirect(&self, resource: &str) -> Option<&Indirect> {
        self.arrangement.indirect.iter().find(|indirect| *indirect.resource == *resource)
    }

    pub fn available(&self, resource: impl AsRef<str>) -> Option<&Value> {
        let resource = resource.as_ref();
        if let Some(indirect) = self.indirect(resource) {
            return indirect.value.as_ref();
        }
        self.settings
            .get(NodeKey::RESOURCES_AVAILABLE)
            .get(resource)
            .or_else(|| self.arrangement.defined.get(resource))
            .or_else(|| self.facts.as_ref()?.resources.get(resource))
    }

    pub fn all_available(&self) -> Resources {
        let detected = self.facts.iter().flat_map(|facts| facts.resources.iter());
        let all = detected
            .chain(self.arrangement.defined.iter())
            .chain(self.settings.get(NodeKey::RESOURCES_AVAILABLE).iter());
        let own =
            |name: &Name, value: &Value| if self.has_given_away(name) { value.with_amount(0) } else { value.clone() };
        all.map(|(name, value)| (name.clone(), own(name, value))).collect::<Resources>().sorted()
    }

    /// How much jobs may take. A node that states no memory is not limited by it.
    pub fn capacity(&self, resource: impl AsRef<str>) -> u64 {
        let resource = resource.as_ref();
        if self.has_given_away(resource) || self.indirect(resource).is_some() {
            return 0;
        }
        let unstated = if Resource::Mem.is(resource) || Resource::Vmem.is(resource) { u64::MAX } else { 0 };
        self.available(resource).and_then(|value| value.amount()).unwrap_or(unstated)
    }

    fn has_given_away(&self, resource: &str) -> bool {
        self.is_split() && Self::SPLIT_AMONG_VNODES.iter().any(|size| size.is(resource))
    }

    /// The detected ones, cut or stretched to the node's size.
    pub fn domains(&self) -> Vec<Domain> {
        self.domains_of_size(self.capacity(Resource::Ncpus) as u32, self.capacity(Resource::Ngpus) as usize)
    }

    pub fn domains_of_size(&self, cpus: u32, gpus: usize) -> Vec<Domain> {
        let own_part = self.arrangement.natural.as_ref().map(|natural| &natural.domains);
        let detected = own_part.or(self.facts.as_ref().map(|facts| &facts.domains));
        let mut domains = detected.filter(|domains| !domains.is_empty()).cloned().unwrap_or(vec![Domain::default()]);
        let last = domains.len() - 1;
        // A vnode's CPUs keep the numbers that they have in its host.
        if !self.is_vnode() {
            cores::shrink(&mut domains, cpus);
        }
        let end = domains[0].slots.start + cpus;
        for domain in &mut domains {
            domain.slots = domain.slots.start.min(end)..domain.slots.end.min(end);
        }
        domains[last].slots.end = end;
        let mut known = Vec::from_iter(domains.iter().flat_map(|domain| domain.gpus.clone()));
        known.sort_unstable();
        known.truncate(gpus);
        for domain in &mut domains {
            domain.gpus.retain(|gpu| known.contains(gpu));
        }
        // A vnode cannot be given the GPUs of another.
        let more = if self.is_vnode() { 0 } else { gpus - known.len() };
        if more > 0 {
            let found = Vec::from_iter(self.facts.iter().flat_map(HostFacts::numbered_gpus).map(|(number, _)| number));
            let declared = (0..).filter(|number| !found.contains(number));
            let others = found.iter().copied().chain(declared).filter(|number| !known.contains(number));
            domains[0].gpus.extend(others.take(more));
        }
        domains
    }

    /// Whether each GPU is judged by itself, as it is unless the site has given the node a value.
    pub fn judges_each_gpu(&self, resource: &str) -> bool {
        (Resource::GpuModel.is(resource) || Resource::GpuMem.is(resource))
            && !self.arrangement.defined.has(resource)
            && !self.settings.get(NodeKey::RESOURCES_AVAILABLE).has(resource)
    }

    pub fn has_property(&self, property: &str) -> bool {
        self.settings.get(NodeKey::PROPERTIES).iter().any(|own| **own == *property)
    }

    pub fn is_stale(&self) -> bool {
        self.state.has(Unavailability::Stale)
    }

    pub fn takes_jobs(&self) -> bool {
        self.state.takes_jobs()
    }

    pub fn partition(&self) -> Option<&str> {
        self.settings.get(NodeKey::PARTITION)
    }

    /// Whether a job that asks for this gets the node alone.
    pub fn gives_exclusively(&self, asked: Sharing) -> bool {
        match self.settings.get(NodeKey::SHARING) {
            _ if asked == Sharing::Borrowing => false,
            Some("ignore_excl") => false,
            Some("force_excl" | "force_exclhost") => true,
            Some("default_excl" | "default_exclhost") => asked != Sharing::Shared,
            _ => asked == Sharing::Exclusive,
        }
    }

    /// Whether a job that is on this vnode also gets the other vnodes of its host.
    pub fn gives_whole_host(&self, demand: &Demand) -> bool {
        match self.settings.get(NodeKey::SHARING) {
            Some("ignore_excl") => false,
            Some("force_exclhost") => true,
            Some("default_exclhost") if demand.sharing() == Sharing::Unstated => true,
            _ => demand.exclusive && demand.whole_hosts,
        }
    }

    /// Whether two jobs or reservations cannot be on it at once.
    pub fn keeps_apart(&self, one: Sharing, other: Sharing) -> bool {
        one.min(other) != Sharing::Borrowing && self.gives_exclusively(one.max(other))
    }
}

//! A node: what it has and what is on it.

mod confinement;
mod peer;

pub use confinement::{Allowed, Confinement, DEFAULT_CGROUPS_CONFIG, DeviceRule};
pub use peer::{Applicant, Contact, Head, Invitation, Key, Membership, MembershipChange, Peer, Roles, choose_peer};

use crate::attribute::Settings;
use crate::id::JobId;
use crate::job::Phase;
use crate::value::{Resources, Value};
use crate::{Name, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub name: Name,
    /// Nodes are listed and filled in the order in which they were made.
    pub position: u64,
    pub settings: Settings,
    pub offline: bool,
    /// None until its agent has been heard from.
    pub facts: Option<HostFacts>,
    /// Whether its agent is connected; false after every start of the server.
    pub connected: bool,
    pub changed: Time,
    /// What its health check says is wrong. It takes no jobs meanwhile.
    pub sickness: Option<String>,
    /// The nodes that it is split into, which have all its CPUs, memory and GPUs.
    pub boards: Vec<Name>,
    pub board_of: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostFacts {
    /// As detected or declared; `resources_available` overrides them.
    pub resources: Resources,
    pub physical_cpus: u64,
    pub physical_memory: u64,
    pub system: String,
    pub boot: Name,
    /// Its NUMA nodes.
    pub domains: Vec<Domain>,
    pub gpus: Vec<Gpu>,
    /// Each thing that jobs are not held to, with the reason.
    pub unenforced: Vec<String>,
}

/// CPUs and GPUs that are near each other. The server's CPU numbers run through one domain after another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Domain {
    pub slots: std::ops::Range<u32>,
    pub gpus: Vec<u32>,
    pub memory: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpu {
    pub model: String,
    pub memory: u64,
}

impl Gpu {
    /// `h100` and `H100_80GB` both name an `NVIDIA H100 80GB HBM3`.
    pub fn meets(&self, resource: &str, wanted: &Value) -> bool {
        let words = |text: &str| text.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase).collect::<Vec<_>>();
        match resource {
            "gpu_mem" => Some(self.memory) >= wanted.amount(),
            _ => words(&wanted.to_string()).iter().all(|word| words(&self.model).contains(word)),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostSample {
    pub load_hundredths: u64,
    pub free_memory: u64,
    pub swap: u64,
}

impl Node {
    pub fn available(&self, resource: &str) -> Option<&Value> {
        self.settings
            .resources("resources_available")
            .get(resource)
            .or_else(|| self.facts.as_ref()?.resources.get(resource))
    }

    pub fn all_available(&self) -> Resources {
        let detected = self.facts.iter().flat_map(|facts| facts.resources.iter());
        let all = detected.chain(self.settings.resources("resources_available").iter());
        let own =
            |name: &Name, value: &Value| if self.has_given_away(name) { value.with_amount(0) } else { value.clone() };
        all.map(|(name, value)| (name.clone(), own(name, value))).collect::<Resources>().sorted()
    }

    /// How much jobs may take. A node that states no memory is not limited by it.
    pub fn capacity(&self, resource: &str) -> u64 {
        if self.has_given_away(resource) {
            return 0;
        }
        let unstated = if matches!(resource, "mem" | "vmem") { u64::MAX } else { 0 };
        self.available(resource).and_then(|value| value.amount()).unwrap_or(unstated)
    }

    fn has_given_away(&self, resource: &str) -> bool {
        !self.boards.is_empty() && matches!(resource, "ncpus" | "mem" | "ngpus")
    }

    /// The detected ones, cut or stretched to the node's size.
    pub fn domains(&self) -> Vec<Domain> {
        let detected = self.facts.as_ref().map(|facts| facts.domains.clone()).filter(|domains| !domains.is_empty());
        let mut domains = detected.unwrap_or(vec![Domain::default()]);
        let last = domains.len() - 1;
        let end = domains[0].slots.start + self.capacity("ncpus") as u32;
        domains.iter_mut().for_each(|domain| domain.slots = domain.slots.start.min(end)..domain.slots.end.min(end));
        domains[last].slots.end = end;
        let count = self.capacity("ngpus") as usize;
        let mut known = Vec::from_iter(domains.iter().flat_map(|domain| domain.gpus.clone()));
        known.sort_unstable();
        known.truncate(count);
        domains.iter_mut().for_each(|domain| domain.gpus.retain(|gpu| known.contains(gpu)));
        // A board cannot be given the GPUs of another.
        let more = if self.board_of.is_some() { 0 } else { count - known.len() };
        domains[0].gpus.extend((known.len() as u32..).take(more));
        domains
    }

    /// Whether each GPU is judged by itself, as it is unless the site has given the node a value.
    pub fn judges_each_gpu(&self, resource: &str) -> bool {
        matches!(resource, "gpu_model" | "gpu_mem") && !self.settings.resources("resources_available").has(resource)
    }

    pub fn has_property(&self, property: &str) -> bool {
        self.settings.list("properties").iter().any(|own| **own == *property)
    }

    pub fn takes_jobs(&self) -> bool {
        self.connected && !self.offline && self.sickness.is_none()
    }

    /// Whether a job that does or does not ask for it gets this node alone.
    pub fn gives_exclusively(&self, asked: bool) -> bool {
        match self.settings.text("sharing") {
            Some("ignore_excl") => false,
            Some(sharing) if sharing.contains("_excl") => true,
            _ => asked,
        }
    }
}

/// What one running job holds on one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tenant {
    pub job: JobId,
    pub user: Name,
    pub group: Name,
    pub takes: Resources,
    pub cpus: Vec<u32>,
    pub gpus: Vec<u32>,
    pub asks_exclusive: bool,
    pub phase: Phase,
    pub reservation: Option<u64>,
    /// When its walltime runs out.
    pub until: Option<Time>,
    /// When it would have started, had it never been suspended.
    pub since: Time,
    pub soft_walltime: Option<u64>,
    pub is_for_one_user: bool,
    /// It is on its way out.
    pub is_leaving: bool,
}

impl Tenant {
    /// When plans take it to end. A soft walltime is granted again each time that it runs out.
    pub fn expected_end(&self, now: Time) -> Option<Time> {
        let soft = self
            .soft_walltime
            .map(|seconds| seconds.max(1) as Time)
            .map(|step| self.since + ((now - self.since).max(0) / step + 1) * step);
        [self.until, soft, self.is_leaving.then_some(now)].into_iter().flatten().min().map(|end| end.max(now + 1))
    }

    pub fn is_suspended(&self) -> bool {
        matches!(self.phase, Phase::Suspended | Phase::Displaced)
    }
}

//! A node: what it has and what is on it.

use crate::id::JobId;
use crate::resource::Resources;
use crate::run::Phase;
use crate::settings::Settings;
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
    pub sample: HostSample,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostFacts {
    /// As detected or declared; `resources_available` overrides them.
    pub resources: Resources,
    pub physical_cpus: u64,
    pub physical_memory: u64,
    pub system: String,
    pub boot: Name,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostSample {
    pub load_hundredths: u64,
    pub free_memory: u64,
    pub swap: u64,
}

impl Node {
    pub fn available(&self, resource: &str) -> Option<&crate::value::Value> {
        self.settings
            .resources("resources_available")
            .get(resource)
            .or_else(|| self.facts.as_ref()?.resources.get(resource))
    }

    pub fn all_available(&self) -> Resources {
        let detected = self.facts.iter().flat_map(|facts| facts.resources.iter());
        let all = detected.chain(self.settings.resources("resources_available").iter());
        all.map(|(name, value)| (name.clone(), value.clone())).collect::<Resources>().sorted()
    }

    /// How much jobs may take. A node that states no memory is not limited by it.
    pub fn capacity(&self, resource: &str) -> u64 {
        let unstated = if matches!(resource, "mem" | "vmem") { u64::MAX } else { 0 };
        self.available(resource).and_then(|value| value.amount()).unwrap_or(unstated)
    }

    pub fn has_property(&self, property: &str) -> bool {
        self.settings.list("properties").iter().any(|own| **own == *property)
    }

    pub fn takes_jobs(&self) -> bool {
        self.connected && !self.offline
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
}

impl Tenant {
    pub fn is_suspended(&self) -> bool {
        matches!(self.phase, Phase::Suspended | Phase::Displaced)
    }
}

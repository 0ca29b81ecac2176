//! What an agent knows of the servers that may lead.

use pawl_host::home::{NodeHome, replace_file};
use pawl_model::node::Head;
use pawl_wire::frame;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Heads {
    /// The latest that this agent has met.
    pub epoch: u64,
    /// Empty unless servers share the database.
    pub all: Vec<Head>,
    /// The instance of the machine that a server last took for this host.
    #[serde(default)]
    pub accepted: Option<u64>,
}

impl Heads {
    /// The next server says all this again, so a file that cannot be read counts as empty.
    pub fn load(folder: &NodeHome) -> Self {
        let stored = std::fs::read(folder.known_heads()).unwrap_or_default();
        frame::read(&mut &stored[..], frame::MEDIUM).unwrap_or_default()
    }

    pub fn store(&self, folder: &NodeHome) -> std::io::Result<()> {
        replace_file(&folder.known_heads(), &frame::encode(self)?, 0o600)
    }

    pub fn addresses_besides(&self, name: &str) -> impl Iterator<Item = String> {
        self.all.iter().filter(move |head| *head.name != *name).flat_map(|head| head.addresses.clone())
    }

    /// With the addresses that the agent was given.
    pub fn every_address(&self, given: &[String]) -> Vec<String> {
        given.iter().cloned().chain(self.addresses_besides("").filter(|address| !given.contains(address))).collect()
    }
}

//! What the server knows of agents beyond their nodes' state. None of it is stored.

use pawl_model::Name;
use pawl_model::node::{HostFacts, Node};
use std::collections::{BTreeMap, HashMap};

#[derive(Default)]
pub(crate) struct Agents {
    /// An agent may connect before its node is made.
    pub connected: HashMap<Name, HostFacts>,
    /// The uptime from which each node counts as silent, until its jobs are given up.
    pub silent_since: BTreeMap<Name, u64>,
}

impl Agents {
    pub fn all_silent(nodes: &[Node], uptime: u64) -> Self {
        let hosts = nodes.iter().filter(|node| node.parent_host.is_none());
        Self { connected: HashMap::new(), silent_since: hosts.map(|node| (node.name.clone(), uptime)).collect() }
    }
}

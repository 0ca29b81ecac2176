//! Which vnodes make up one host. A host that is a single node has no entry.

use super::hosts::FillOrder;
use imbl::{OrdMap, OrdSet};
use pawl_model::Name;
use pawl_model::attribute::Resource;
use pawl_model::id::same_host;
use pawl_model::node::Node;
use pawl_model::value::Value;

/// What a chunk may span, and what `pack`, `scatter` and `exclhost` go by: the vnodes of one agent that have the same
/// `resources_available.host`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct VnodeHost {
    pub agent: Name,
    pub name: Name,
}

impl VnodeHost {
    pub fn of(node: &Node) -> Option<Self> {
        if !node.is_vnode() {
            return None;
        }
        let agent = node.host();
        let other = node.available(Resource::Host).and_then(Value::as_text).filter(|name| !same_host(name, agent));
        Some(Self { agent: agent.clone(), name: other.unwrap_or(agent).clone() })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct VnodeHosts(OrdMap<VnodeHost, OrdSet<FillOrder>>);

impl VnodeHosts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, host: &VnodeHost, vnode: FillOrder) {
        self.0.entry(host.clone()).or_default().insert(vnode);
    }

    pub fn remove(&mut self, host: &VnodeHost, vnode: FillOrder) {
        let Some(vnodes) = self.0.get_mut(host) else { return };
        vnodes.remove(&vnode);
        if vnodes.is_empty() {
            self.0.remove(host);
        }
    }

    pub fn get(&self, host: &VnodeHost) -> Option<&OrdSet<FillOrder>> {
        self.0.get(host)
    }

    pub fn of_agent(&self, agent: &Name) -> impl Iterator<Item = &FillOrder> {
        let first = VnodeHost { agent: agent.clone(), name: "".into() };
        self.0.range(first..).take_while(move |(host, _)| host.agent == *agent).flat_map(|(_, vnodes)| vnodes)
    }
}

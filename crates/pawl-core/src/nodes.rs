//! Nodes: storing them, splitting a host into vnodes, and changing their settings and state.

mod agents;
mod edit;
pub(crate) mod failing;
mod offline_gpus;
mod vnodes;

pub(crate) use agents::Agents;
pub(crate) use edit::{create, delete, edit, edit_by_hook};

use crate::state::{Cluster, Transaction};
use pawl_model::attribute::{NodeKey, Settings};
use pawl_model::job::AllocatedChunk;
use pawl_model::message::{Change, NodeEvent, Order, Subject};
use pawl_model::node::{Absence, Node, NodeState, Overuse, Reachability, Reason, Unavailability};
use pawl_model::site::NodePolicy;
use pawl_model::{Name, Time};
use std::sync::Arc;

/// One that is not stored yet, and is filled after all others.
pub(crate) fn new_node(cluster: &Cluster, name: &Name, now: Time) -> Node {
    Node {
        name: name.clone(),
        position: cluster.hosts.next_position(),
        settings: Settings::default(),
        state: NodeState::new(Reachability::Unknown, now),
        facts: None,
        vnodes: Vec::new(),
        parent_host: None,
    }
}

/// Stores and indexes a node, and its vnodes as its settings now have them.
pub(crate) fn put(tx: &mut Transaction, mut node: Node) {
    if vnodes::check_split(tx.cluster, &node).is_ok() {
        let names = vnodes::names(tx.cluster, &node);
        for former in std::mem::replace(&mut node.vnodes, names) {
            if !node.vnodes.contains(&former) {
                remove(tx, &former);
            }
        }
    }
    if tx.cluster.node(&node.name).is_none_or(|old| !offer_the_same(old, &node)) {
        tx.pass.routing.on_nodes_changed();
    }
    for node in index(tx, node) {
        tx.store(Change::Node(node.name.clone(), Some(node)));
    }
    tx.request_pass();
}

/// Whether two versions of a node could ever hold the same jobs, on which a queue's consent to a job can depend.
fn offer_the_same(old: &Node, new: &Node) -> bool {
    let [before, after] = [old, new].map(|node| node.facts.as_ref().map(|it| (&it.resources, &it.domains, &it.gpus)));
    old.settings == new.settings && old.vnodes == new.vnodes && before == after
}

/// By itself, for what an agent will say again, and need not be stored. Returns the node and its vnodes.
fn index(tx: &mut Transaction, node: Node) -> Vec<Arc<Node>> {
    let host = Arc::new(node);
    tx.cluster.put_node(host.clone());
    let mut indexed = vec![host.clone()];
    for (name, facts) in vnodes::facts(&host) {
        let known = tx.cluster.node(name).map(|known| Node::clone(known));
        let mut vnode = known.unwrap_or_else(|| vnodes::new_vnode(tx.cluster, &host, name, tx.now.unix));
        vnode.facts = Some(facts);
        vnode.state.follow(&host.state);
        let vnode = Arc::new(vnode);
        tx.cluster.put_node(vnode.clone());
        indexed.push(vnode);
    }
    indexed
}

fn remove(tx: &mut Transaction, name: &Name) {
    if let Some(host) = tx.cluster.hosts.remove_node(name) {
        for vnode in &host.node.vnodes {
            remove(tx, vnode);
        }
    }
    tx.cluster.unassign_node(name);
    tx.cluster.start_records.remove(name);
    tx.cluster.last_used.remove(name);
    tx.pass.routing.on_nodes_changed();
    tx.store(Change::Node(name.clone(), None));
}

/// A job leaves these nodes.
pub(crate) fn note_use<'a>(tx: &mut Transaction, chunks: impl IntoIterator<Item = &'a AllocatedChunk>) {
    for chunk in chunks {
        if tx.cluster.last_used.get(&chunk.node) != Some(&tx.now.unix) {
            tx.cluster.last_used.insert(chunk.node.clone(), tx.now.unix);
        }
    }
}

/// The first cause that is given for an absence stands until the agent is back.
pub(crate) fn lose_agent(tx: &mut Transaction, name: &Name, reachability: Reachability, absence: Absence) {
    let Some(mut node) = tx.cluster.node(name).map(|node| Node::clone(node)) else { return };
    node.state.reachability = reachability;
    node.state.absence.get_or_insert(absence);
    node.state.changed = tx.now.unix;
    index(tx, node);
    // Reservations, and the top jobs, must look elsewhere.
    tx.request_pass();
}

/// Gives a node a reason, in its own agent's name, or with None takes that of this cause away.
pub(crate) fn set_reason(tx: &mut Transaction, name: &Name, cause: Unavailability, detail: Option<String>) {
    let Some(mut node) = tx.cluster.node(name).map(|node| Node::clone(node)) else { return };
    let since = tx.now.unix;
    let event = match detail.map(|detail| Reason { cause, detail, by: name.clone(), since }) {
        Some(reason) if node.state.add(reason.clone()) => NodeEvent::ReasonAdded(reason),
        None if node.state.remove(cause, since) => NodeEvent::ReasonRemoved(cause),
        _ => return,
    };
    tx.emit(Subject::Node(name.clone(), event));
    put(tx, node);
}

pub(crate) fn set_overuse(tx: &mut Transaction, name: &Name, overuse: Vec<Overuse>) {
    let Some(node) = tx.cluster.node(name).filter(|node| node.state.overuse != overuse) else { return };
    let mut node = Node::clone(node);
    node.state.overuse = overuse;
    put(tx, node);
}

/// Tells a host's agent which hooks to run, and how to confine jobs.
pub(crate) fn send_policy(tx: &mut Transaction, name: &Name) {
    let Some(node) = tx.cluster.node(name).filter(|node| node.parent_host.is_none() && node.state.is_reachable())
    else {
        return;
    };
    let policy = NodePolicy {
        hooks: tx.cluster.node_hooks().cloned().collect(),
        confinement: tx.cluster.confinement(node),
        offline_gpus: node.settings.get(NodeKey::OFFLINE_GPUS).to_vec(),
    };
    tx.order(name, Order::Policy(Box::new(policy)));
}

//! Nodes: storing them, giving a host its vnodes, and changing their settings and state.

mod agents;
mod definitions;
mod edit;
pub(crate) mod failing;
mod indirect;
mod layout;
mod offline_gpus;
mod split;
mod vnodes;

pub(crate) use agents::Agents;
pub(crate) use edit::{create, delete, edit, edit_by_hook};

use crate::state::{Cluster, Transaction};
use pawl_model::attribute::{NodeKey, Settings};
use pawl_model::job::AllocatedChunk;
use pawl_model::message::{Change, NodeEvent, Order, Subject};
use pawl_model::node::{Absence, Arrangement, Node, NodeState, Overuse, Reachability, Reason, Unavailability};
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
        arrangement: Arrangement::default(),
    }
}

/// Stores and indexes a node and, for a host, those of its vnodes that its settings and its definitions change.
pub(crate) fn put(tx: &mut Transaction, mut node: Node) {
    let vnodes = if node.parent_host.is_none() { vnodes::arrange(tx, &mut node) } else { Vec::new() };
    put_alone(tx, node);
    for vnode in vnodes {
        if tx.cluster.node(&vnode.name).is_none_or(|old| **old != vnode) {
            put_alone(tx, vnode);
        }
    }
    tx.request_pass();
}

fn put_alone(tx: &mut Transaction, node: Node) {
    if tx.cluster.node(&node.name).is_none_or(|old| !offer_the_same(old, &node)) {
        tx.pass.routing.on_nodes_changed();
    }
    let node = Arc::new(node);
    tx.cluster.put_node(node.clone());
    tx.store(Change::Node(node.name.clone(), Some(node)));
}

/// Whether two versions of a node could ever hold the same jobs, on which a queue's consent to a job can depend.
fn offer_the_same(old: &Node, new: &Node) -> bool {
    let [before, after] = [old, new].map(|node| node.facts.as_ref().map(|it| (&it.resources, &it.domains, &it.gpus)));
    old.settings == new.settings && old.vnodes == new.vnodes && old.arrangement == new.arrangement && before == after
}

/// Definitions may name a resource that has just been made, changed or deleted.
pub(crate) fn read_definitions_again(tx: &mut Transaction) {
    let has_definitions = |node: &&Arc<Node>| node.facts.as_ref().is_some_and(|facts| !facts.definitions.is_empty());
    for host in Vec::from_iter(tx.cluster.nodes().filter(has_definitions).cloned()) {
        put(tx, Node::clone(&host));
    }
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
        let awaits_jobs =
            |host: &Arc<Node>| host.arrangement.natural.as_ref().is_some_and(|natural| natural.awaits_jobs);
        if tx.cluster.hosts.has_vnodes() && tx.cluster.node(chunk.host()).is_some_and(awaits_jobs) {
            tx.pass.hosts_to_arrange.insert(chunk.host().clone());
        }
    }
}

/// Gives vnodes what jobs have left that was withheld from them.
pub(crate) fn arrange_left_hosts(tx: &mut Transaction) {
    while let Some(name) = tx.pass.hosts_to_arrange.pop_first() {
        if let Some(host) = tx.cluster.node(&name).cloned() {
            put(tx, Node::clone(&host));
        }
    }
}

/// The first cause that is given for an absence stands until the agent is back.
pub(crate) fn lose_agent(tx: &mut Transaction, name: &Name, reachability: Reachability, absence: Absence) {
    let Some(mut node) = tx.cluster.node(name).map(|node| Node::clone(node)) else { return };
    node.state.reachability = reachability;
    node.state.absence.get_or_insert(absence);
    node.state.changed = tx.now.unix;
    // This need not be stored: a server that starts takes every node to be unknown.
    for name in &node.vnodes {
        let Some(mut vnode) = tx.cluster.node(name).map(|vnode| Node::clone(vnode)) else { continue };
        vnode.state.follow(&node.state);
        tx.cluster.put_node(Arc::new(vnode));
    }
    tx.cluster.put_node(Arc::new(node));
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

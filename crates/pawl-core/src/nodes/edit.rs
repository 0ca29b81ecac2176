//! Making, changing and deleting a node.

use super::{Agents, indirect, new_node, offline_gpus, put, remove, send_policy, split};
use crate::state::{Cluster, Transaction, require_name};
use pawl_model::attribute::{Edit, NodeKey, Object, Operation, Resource};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{JournalEntry, NodeEvent, NodeService, Subject};
use pawl_model::node::{Node, Reachability, Reason, Unavailability};
use pawl_model::{Name, Time, bounds};

const DERIVED_STATES: &[&str] =
    &["free", "down", "busy", "job-busy", "job-exclusive", "resv-exclusive", "state-unknown"];

pub(crate) fn create(
    tx: &mut Transaction,
    agents: &Agents,
    by: &Name,
    name: &str,
    edits: &[Edit],
) -> Result<(), Fault> {
    if tx.cluster.host(name).is_ok() {
        return Err(Fault::new(Cause::NodeExists, format!("node {name} already exists")));
    }
    let name = require_name("node", tx.cluster.peer(name).map_or(name, |peer| &peer.name))?;
    let mut node = new_node(tx.cluster, &name, tx.now.unix);
    if let Some(facts) = agents.connected.get(&name) {
        node.facts = Some(facts.clone());
        node.state.reachability = Reachability::Connected;
    }
    apply(tx, by, node, edits)
}

pub(crate) fn edit(tx: &mut Transaction, by: &Name, name: &str, edits: &[Edit]) -> Result<(), Fault> {
    let node = Node::clone(&tx.cluster.host(name)?.node);
    apply(tx, by, node, edits)
}

/// Whether `host` has failed a job that is about to begin on `first`.
fn has_failed_start_on(cluster: &Cluster, host: &Name, first: &Name) -> bool {
    let mut runs = cluster.tenants_of(first).filter_map(|tenant| cluster.job(tenant.job)?.running());
    runs.any(|run| {
        run.allocation.first_host() == first
            && run.process.is_none()
            && run.node_release().is_some_and(|release| release.pruned.contains(host))
    })
}

/// A hook on a node may describe that node and take it offline. Of other nodes, it may take offline those of its
/// `vnode_list_fail`.
pub(crate) fn edit_by_hook(tx: &mut Transaction, from: &Name, target: &Name, edits: &[Edit]) {
    let is_own = tx.cluster.node(target).is_some_and(|node| node.host() == from);
    let is_allowed = |edit: &Edit| {
        edit.is_of(NodeKey::STATE)
            || edit.is_of(NodeKey::COMMENT)
            || edit.is_of(NodeKey::RESOURCES_AVAILABLE)
            || edit.is_of(NodeKey::SHARING)
    };
    let has_failed =
        !is_own && tx.cluster.node(target).is_some_and(|node| has_failed_start_on(tx.cluster, node.host(), from));
    let takes_offline = |edit: &Edit| {
        edit.is_of(NodeKey::COMMENT)
            || (edit.is_of(NodeKey::STATE) && edit.operation == Operation::Set && edit.value == "offline")
    };
    let (allowed, others): (Vec<Edit>, Vec<Edit>) =
        edits.iter().cloned().partition(|edit| (is_own && is_allowed(edit)) || (has_failed && takes_offline(edit)));
    let mut refusals = Vec::new();
    if !others.is_empty() {
        refusals.push("a node sets only its own state, comment, sharing and resources_available".to_owned());
    }
    // Hooks that are written for OpenPBS set more, which must not keep them from taking their node offline.
    if !allowed.is_empty()
        && let Err(fault) = Edit::check_bounds(&allowed).and_then(|()| edit(tx, from, target, &allowed))
    {
        refusals.push(fault.hint);
    }
    // A hook that takes its host offline means all of it.
    let of_state = Vec::from_iter(allowed.into_iter().filter(|edit| edit.is_of(NodeKey::STATE)));
    if let Some(host) = tx.cluster.node(target).filter(|host| !host.is_split() && !of_state.is_empty()).cloned() {
        for vnode in &host.vnodes {
            let _ = edit(tx, from, vnode, &of_state);
        }
    }
    for why in refusals {
        tx.emit(Subject::Node(target.clone(), NodeEvent::HookEditRefused { from: from.clone(), why }));
    }
}

/// Returns its exact name.
pub(crate) fn delete(tx: &mut Transaction, name: &str) -> Result<Name, Fault> {
    let node = tx.cluster.host(name)?.node.clone();
    let parent = node.parent_host.as_ref().and_then(|host| tx.cluster.node(host)).cloned();
    if let Some(host) = parent.as_ref().filter(|host| host.is_split()) {
        return Err(Fault::new(Cause::NodeBusy, format!("{name} is a vnode, and goes only with {}", host.name)));
    }
    if split::is_in_use(tx.cluster, &node) {
        return Err(Fault::new(Cause::NodeBusy, format!("node {name} has jobs or reservations")));
    }
    remove(tx, &node.name);
    if let Some(host) = parent {
        let mut host = Node::clone(&host);
        host.vnodes.retain(|vnode| *vnode != node.name);
        // If the host still defines it, it comes back with the agent's next report.
        if let Some(facts) = &mut host.facts {
            facts.definitions = facts.definitions.iter().filter(|known| known.name != node.name).cloned().collect();
        }
        put(tx, host);
    }
    Ok(node.name.clone())
}

fn apply(tx: &mut Transaction, by: &Name, mut node: Node, edits: &[Edit]) -> Result<(), Fault> {
    let old_service = NodeService::of(&node);
    let edits: Vec<Edit> = edits.iter().map(canonical).collect();
    for edit in &edits {
        if edit.is_of(NodeKey::STATE) {
            set_offline(&mut node, edit, by, tx.now.unix)?;
        } else if edit.is_of(NodeKey::OFFLINE_GPUS) {
            let edit = offline_gpus::by_id(&node, edit)?;
            set_attribute(tx.cluster, &mut node, &edit)?;
        } else {
            set_attribute(tx.cluster, &mut node, edit)?;
        }
    }
    check(tx.cluster, &mut node)?;
    let name = node.name.clone();
    let vnodes = node.vnodes.clone();
    let is_split = node.is_split();
    let parent = node.parent_host.clone();
    let shares_resources = !node.arrangement.indirect.is_empty() || !node.arrangement.lent.is_empty();
    let service = NodeService::of(&node);
    if service.differs_from(&old_service) {
        tx.out.journal.push(JournalEntry::Node(name.clone(), service));
    }
    put(tx, node);
    send_policy(tx, &name);
    let concerns_other_vnodes = |edit: &Edit| {
        edit.is_of_resource(Resource::Ncpus)
            || edit.is_of_resource(Resource::Ngpus)
            || indirect::is_made_by(edit)
            || (shares_resources && edit.is_of(NodeKey::RESOURCES_AVAILABLE))
    };
    if edits.iter().any(concerns_other_vnodes)
        && let Some(host) = parent.and_then(|host| tx.cluster.node(&host).cloned())
    {
        put(tx, Node::clone(&host));
    }
    // What is said of a split host holds for its vnodes, but for its size. A natural vnode speaks only for the host's GPUs.
    let is_of_host_alone = |edit: &Edit| {
        Node::SPLIT_AMONG_VNODES.iter().any(|size| edit.is_of_resource(*size))
            || edit.is_of(NodeKey::NUM_NODE_BOARDS)
            || edit.is_of(NodeKey::MOM)
    };
    let is_shared = |edit: &Edit| if is_split { !is_of_host_alone(edit) } else { edit.is_of(NodeKey::OFFLINE_GPUS) };
    let shared: Vec<Edit> = edits.into_iter().filter(is_shared).collect();
    if shared.is_empty() {
        return Ok(());
    }
    for vnode in vnodes {
        // The edit may have removed it.
        let _ = edit(tx, by, &vnode, &shared);
    }
    Ok(())
}

/// TORQUE's names for a node's attributes are OpenPBS's attributes.
fn canonical(edit: &Edit) -> Edit {
    let available = |resource: Resource| Edit {
        attribute: NodeKey::RESOURCES_AVAILABLE.name.into(),
        resource: Some(resource.name().into()),
        ..edit.clone()
    };
    let is_comment = edit.is_of(NodeKey::NOTE) || edit.is_of(NodeKey::COMMENT);
    if edit.is_of(NodeKey::NP) {
        available(Resource::Ncpus)
    } else if edit.is_of(NodeKey::GPUS) {
        available(Resource::Ngpus)
    } else if is_comment && edit.value.is_empty() {
        Edit::unset(NodeKey::COMMENT.name)
    } else if is_comment {
        Edit { attribute: NodeKey::COMMENT.name.into(), ..edit.clone() }
    } else {
        edit.clone()
    }
}

fn set_attribute(cluster: &Cluster, node: &mut Node, edit: &Edit) -> Result<(), Fault> {
    let attribute = Object::Node.attribute(&edit.attribute)?;
    if let Some(resource) = edit.resource.as_deref().filter(|_| edit.is_of(NodeKey::RESOURCES_AVAILABLE))
        && indirect::edit(cluster, node, resource, edit)?
    {
        return Ok(());
    }
    // Adding to a detected amount starts from that amount.
    if matches!(edit.operation, Operation::Add | Operation::Remove)
        && let Some(present) = edit.resource.as_ref().and_then(|name| node.available(name))
    {
        let start = Edit::set(&edit.name(), present.to_string());
        node.settings.apply(attribute, &start, &cluster.catalog)?;
    }
    node.settings.apply(attribute, edit, &cluster.catalog)
}

/// Of a node's states only `offline` can be chosen; the others follow from its agent and its jobs.
fn set_offline(node: &mut Node, edit: &Edit, by: &Name, now: Time) -> Result<(), Fault> {
    let words: Vec<&str> = edit.value.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
    if let Some(word) = words.iter().find(|word| **word != "offline" && !DERIVED_STATES.contains(word)) {
        return Err(Fault { cause: Cause::BadNodeState, ..Fault::bad_value("state", word, "offline or free") });
    }
    let was_offline = node.state.has(Unavailability::Offline);
    let is_named = words.contains(&"offline");
    let is_offline = match edit.operation {
        Operation::Set | Operation::Unset => is_named,
        Operation::Add => was_offline || is_named,
        Operation::Remove => was_offline && !is_named,
    };
    if is_offline {
        node.state.add(Reason { cause: Unavailability::Offline, detail: String::new(), by: by.clone(), since: now });
    } else {
        node.state.remove(Unavailability::Offline, now);
        node.state.remove(Unavailability::FailedStarts, now);
    }
    Ok(())
}

/// It also gives the node's queue its exact name.
fn check(cluster: &Cluster, node: &mut Node) -> Result<(), Fault> {
    for resource in [Resource::Ncpus, Resource::Ngpus] {
        bounds::check(&format!("a node's {}", resource.name()), node.capacity(resource), bounds::SLOTS)?;
    }
    let mom = node.settings.get(NodeKey::MOM).and_then(|mom| cluster.peer(mom));
    if let Some(other) = mom.filter(|peer| peer.name != node.name).map(|peer| &peer.name) {
        let hint = format!("that host has already joined as {other}; set Mom before a host joins");
        return Err(Fault::new(Cause::NodeExists, hint).about(NodeKey::MOM.name));
    }
    if let Some(queue) = node.settings.get(NodeKey::QUEUE) {
        node.settings.set(NodeKey::QUEUE, cluster.queue(queue)?.name.clone());
    }
    cluster.check_partition_of_node(node, || split::is_in_use(cluster, node))?;
    split::check(cluster, node)
}

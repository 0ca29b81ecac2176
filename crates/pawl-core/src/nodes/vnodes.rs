//! The vnodes of a host. Each is a node of its own that follows the host's agent.
//!
//! A host is either split, and then runs nothing itself, or it is the natural vnode beside those that it defines.
//! Definitions add to the vnodes of a split host, and make no others there.

use super::definitions::Definitions;
use super::{indirect, layout, new_node, remove, split};
use crate::state::{Cluster, Transaction};
use pawl_model::attribute::{NodeKey, Settings};
use pawl_model::id::is_vnode_name;
use pawl_model::message::{NodeEvent, Subject};
use pawl_model::node::{Arrangement, Node, Reason, Unavailability};
use pawl_model::value::Resources;
use pawl_model::{Name, Time, bounds};

/// Brings a host that is about to be stored into line with its settings and its definitions. Returns all its vnodes.
pub(super) fn arrange(tx: &mut Transaction, host: &mut Node) -> Vec<Node> {
    let is_split = settle_split(tx, host);
    let mut definitions = Definitions::new(tx.cluster.node(&host.name).map(|old| &**old), host);
    if host.vnodes.is_empty() && definitions.is_empty() {
        host.arrangement = Arrangement::default();
        return Vec::new();
    }
    definitions.apply(&tx.cluster.catalog, host);
    for name in definitions.vnode_names() {
        if let Err(why) = adopt(tx.cluster, host, is_split, &name) {
            definitions.ignore(&name, why);
        }
    }
    let mut vnodes = known_or_new(tx.cluster, host, is_split, tx.now.unix);
    for vnode in &mut vnodes {
        vnode.state.follow(&host.state);
        vnode.arrangement.withheld = Resources::default();
        if is_split || definitions.has(&vnode.name) {
            vnode.state.remove(Unavailability::Stale, tx.now.unix);
            definitions.apply(&tx.cluster.catalog, vnode);
        } else {
            let detail = "its host no longer defines it".to_owned();
            vnode.state.add(Reason { cause: Unavailability::Stale, detail, by: host.name.clone(), since: tx.now.unix });
        }
    }
    host.arrangement.natural = None;
    host.arrangement.indirect.clear();
    host.arrangement.withheld = Resources::default();
    if is_split {
        split::share_out(host, &mut vnodes);
    } else if !vnodes.is_empty() {
        layout::lay_out(tx.cluster, host, &mut vnodes);
    }
    indirect::resolve(&tx.cluster.catalog, host, &mut vnodes);
    for (name, why) in definitions.ignored {
        tx.emit(Subject::Node(name, NodeEvent::DefinitionIgnored(why)));
    }
    vnodes
}

/// Splits a host or makes it whole, if its settings ask for that and nothing is in the way. Returns whether it is split.
fn settle_split(tx: &mut Transaction, host: &mut Node) -> bool {
    if split::check(tx.cluster, host).is_err() {
        return host.is_split();
    }
    let names = split::names(tx.cluster, host);
    if names.is_empty() && !host.is_split() {
        return false;
    }
    for former in std::mem::replace(&mut host.vnodes, names) {
        if !host.vnodes.contains(&former) {
            remove(tx, &former);
        }
    }
    !host.vnodes.is_empty()
}

/// Makes a defined vnode one of the host's, unless it is already.
fn adopt(cluster: &Cluster, host: &mut Node, is_split: bool, name: &Name) -> Result<(), String> {
    let is_its_own = cluster.node(name).is_some_and(|node| node.parent_host.as_ref() == Some(&host.name));
    if is_its_own || (is_split && host.vnodes.contains(name)) {
        return Ok(());
    }
    // Commands and requests also find a node by its short or its full name, in any case.
    let is_taken = cluster.hosts.find(name).is_some_and(|other| *other.node.host() != host.name);
    let why = if is_split {
        format!("{} is split into vnodes of other names", host.name)
    } else if is_taken || cluster.peers.contains_key(name) {
        format!("{} defines a vnode of this name, which another node or host has", host.name)
    } else if !is_vnode_name(name) {
        "a vnode's name has up to 64 letters, digits, dashes, dots, underscores or square brackets".to_owned()
    } else if host.vnodes.len() >= bounds::DEFINED_VNODES {
        format!("a host has at most {} vnodes", bounds::DEFINED_VNODES)
    } else {
        host.vnodes.push(name.clone());
        return Ok(());
    };
    Err(why)
}

fn known_or_new(cluster: &Cluster, host: &Node, is_split: bool, now: Time) -> Vec<Node> {
    // The host itself may be new.
    let mut position = cluster.hosts.next_position().max(host.position + 1);
    let mut vnodes = Vec::new();
    for name in &host.vnodes {
        if let Some(known) = cluster.node(name) {
            vnodes.push(Node::clone(known));
            continue;
        }
        let mut vnode = new_node(cluster, name, now);
        vnode.position = position;
        position += 1;
        vnode.parent_host = Some(host.name.clone());
        // A host that has been taken offline must not come back by way of a new vnode.
        vnode.state = host.state.clone();
        vnode.settings = if is_split { split::first_settings(host) } else { inherited_settings(host) };
        vnodes.push(vnode);
    }
    vnodes
}

/// By defining a vnode, a host gets no jobs but those that it had, and brings no GPU back into service.
fn inherited_settings(host: &Node) -> Settings {
    let inherited = [
        (NodeKey::QUEUE.name, host.settings.value(NodeKey::QUEUE)),
        (NodeKey::PARTITION.name, host.settings.value(NodeKey::PARTITION)),
        (NodeKey::OFFLINE_GPUS.name, host.settings.value(NodeKey::OFFLINE_GPUS)),
    ];
    let mut settings = Settings::default();
    for (name, value) in inherited {
        if let Some(value) = value {
            settings.set_by_name(name, value.clone());
        }
    }
    settings
}

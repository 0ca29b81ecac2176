//! Resources that are set to `@VNODE`, so that several vnodes of one agent share one value or one amount.

use crate::state::Cluster;
use pawl_model::Name;
use pawl_model::attribute::{Catalog, Edit, NodeKey, Operation, Resource, Role};
use pawl_model::fault::{Cause, Fault};
use pawl_model::node::{Indirect, Node};
use pawl_model::value::Value;
use std::collections::HashMap;

/// These say what a vnode is, or are handed out by their numbers.
const ALWAYS_DIRECT: [Resource; 4] = [Resource::Ncpus, Resource::Ngpus, Resource::Host, Resource::Vnode];

/// It is kept as it is written, whatever the resource's type.
pub(super) fn parse(catalog: &Catalog, resource: &str, text: &str) -> Result<Value, Fault> {
    catalog.kind(NodeKey::RESOURCES_AVAILABLE.name, resource)?;
    if ALWAYS_DIRECT.iter().any(|direct| direct.is(resource)) {
        return Err(Fault::bad_value(resource, text, "a value of the vnode's own"));
    }
    Ok(Value::text(text))
}

pub(super) fn is_made_by(edit: &Edit) -> bool {
    edit.is_of(NodeKey::RESOURCES_AVAILABLE) && edit.operation == Operation::Set && edit.value.starts_with('@')
}

/// Checks an edit of one of a node's resources. Returns whether it makes that indirect, and has then been carried out.
pub(super) fn edit(cluster: &Cluster, node: &mut Node, resource: &str, edit: &Edit) -> Result<bool, Fault> {
    let is_in_use = || cluster.hosts.get(&node.name).is_some_and(|host| !host.tenants.is_empty());
    let is_taken = cluster.catalog.role(resource) == Role::Takes;
    if (is_made_by(edit) || node.indirect(resource).is_some()) && is_taken && is_in_use() {
        let hint = format!("{resource} becomes or ceases to be indirect only while {} has no jobs", node.name);
        return Err(Fault::new(Cause::NodeBusy, hint));
    }
    if !is_made_by(edit) {
        return Ok(false);
    }
    let value = parse(&cluster.catalog, resource, &edit.value)?;
    if node.arrangement.lent.iter().any(|lent| **lent == *resource) {
        let hint = format!("other vnodes have their {resource} from {}, so that must stay its own", node.name);
        return Err(Fault::new(Cause::BadValue, hint));
    }
    let lender = cluster.node(&edit.value[1..]).filter(|other| other.name != node.name && other.host() == node.host());
    if lender.is_none_or(|lender| lender.indirect(resource).is_some() || lender.available(resource).is_none()) {
        let expected = format!("another vnode of {} that has {resource} itself", node.host());
        return Err(Fault::bad_value(resource, &edit.value, &expected));
    }
    let mut available = node.settings.get(NodeKey::RESOURCES_AVAILABLE).clone();
    available.set(resource, value);
    node.settings.set_by_name(NodeKey::RESOURCES_AVAILABLE.name, Value::Resources(available));
    Ok(true)
}

fn named_vnode(value: &Value) -> Option<&str> {
    value.as_text()?.strip_prefix('@')
}

/// Follows each `@VNODE` among a host and its vnodes.
pub(super) fn resolve(catalog: &Catalog, host: &mut Node, vnodes: &mut [Node]) {
    let mut nodes = Vec::from_iter([host].into_iter().chain(vnodes));
    for node in &mut nodes {
        node.arrangement.indirect.clear();
        node.arrangement.lent.clear();
    }
    let positions: HashMap<Name, usize> = nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
    let mut found = Vec::new();
    for (borrower, node) in nodes.iter().enumerate() {
        for (resource, value) in node.all_available().iter() {
            let Some(name) = named_vnode(value) else { continue };
            let own_value = |lender: usize| nodes[lender].available(resource).filter(|own| named_vnode(own).is_none());
            let lender = positions.get(name).copied().filter(|lender| own_value(*lender).is_some());
            let mut indirect = Indirect { resource: resource.clone(), value: None, lender: None };
            if catalog.role(resource) == Role::Takes {
                indirect.lender = lender.map(|lender| nodes[lender].name.clone());
            } else {
                indirect.value = lender.and_then(own_value).cloned();
            }
            found.push((borrower, lender, indirect));
        }
    }
    for (borrower, lender, indirect) in found {
        if let Some(lender) = lender
            && !nodes[lender].arrangement.lent.contains(&indirect.resource)
        {
            nodes[lender].arrangement.lent.push(indirect.resource.clone());
        }
        nodes[borrower].arrangement.indirect.push(indirect);
    }
}

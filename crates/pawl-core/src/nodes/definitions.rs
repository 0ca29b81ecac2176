//! Giving a host and its vnodes what the host's files say of them.

use super::indirect;
use pawl_model::Name;
use pawl_model::attribute::{Catalog, Edit, NodeKey, Object, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::same_host;
use pawl_model::node::{Node, VnodeDefinition};
use pawl_model::value::Resources;
use std::collections::{BTreeMap, BTreeSet};

/// Besides `resources_available`. A host describes itself, and does not choose whose jobs it gets.
const DEFINABLE: [&str; 10] = [
    NodeKey::SHARING.name,
    NodeKey::PRIORITY.name,
    NodeKey::COMMENT.name,
    NodeKey::PNAMES.name,
    NodeKey::NTYPE.name,
    NodeKey::RESV_ENABLE.name,
    NodeKey::NO_MULTINODE_JOBS.name,
    NodeKey::MAX_RUNNING.name,
    NodeKey::MAX_USER_RUN.name,
    NodeKey::MAX_GROUP_RUN.name,
];

/// Those that a host has now, and those that it had when it was last stored.
pub(super) struct Definitions {
    before: BTreeMap<Name, Vec<Edit>>,
    now: BTreeMap<Name, Vec<Edit>>,
    /// Without the host's own.
    in_order: Vec<Name>,
    /// Why parts of the new definitions have no effect, with the node of each.
    pub ignored: Vec<(Name, String)>,
}

fn all_of(host: &Node) -> impl Iterator<Item = &VnodeDefinition> {
    host.facts.iter().flat_map(|facts| facts.definitions.iter())
}

/// Files may call the host by its short or its full name.
fn exact_name<'a>(host: &'a Node, definition: &'a VnodeDefinition) -> &'a Name {
    let is_host = !definition.name.contains('[') && same_host(&definition.name, &host.name);
    if is_host { &host.name } else { &definition.name }
}

fn by_name(host: &Node) -> BTreeMap<Name, Vec<Edit>> {
    let mut edits: BTreeMap<Name, Vec<Edit>> = BTreeMap::new();
    for definition in all_of(host) {
        edits.entry(exact_name(host, definition).clone()).or_default().extend_from_slice(&definition.edits);
    }
    edits
}

impl Definitions {
    pub fn new(stored: Option<&Node>, host: &Node) -> Self {
        let mut seen = BTreeSet::new();
        let names = all_of(host).map(|definition| exact_name(host, definition));
        let in_order = names.filter(|name| **name != host.name && seen.insert(*name)).cloned().collect();
        Self { before: stored.map(by_name).unwrap_or_default(), now: by_name(host), in_order, ignored: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.now.is_empty()
    }

    pub fn has(&self, name: &str) -> bool {
        self.now.contains_key(name)
    }

    pub fn vnode_names(&self) -> Vec<Name> {
        self.in_order.clone()
    }

    /// It is said only when the definition has changed.
    pub fn ignore(&mut self, name: &Name, why: String) {
        if self.before.get(name) != self.now.get(name) {
            self.ignored.push((name.clone(), why));
        }
    }

    /// Resources are read anew each time. Other attributes are set only when their definition changes, so that `qmgr`
    /// can change them in between.
    pub fn apply(&mut self, catalog: &Catalog, node: &mut Node) {
        let [before, now] = [&self.before, &self.now].map(|all| all.get(&node.name).map_or(&[][..], Vec::as_slice));
        let is_resource = |edit: &Edit| edit.is_of(NodeKey::RESOURCES_AVAILABLE);
        let has_changed = before != now;
        for dropped in before.iter().filter(|edit| has_changed && !is_resource(edit)) {
            let _ = set_attribute(catalog, &mut node.settings, &Edit::unset(&dropped.attribute));
        }
        // A vnode that is only now being made has no facts yet.
        let is_news = has_changed || node.facts.is_none();
        let mut faults = Vec::new();
        node.arrangement.defined = Resources::default();
        for edit in now {
            if is_resource(edit) {
                faults.extend(set_resource(catalog, &mut node.arrangement.defined, edit).err());
            } else if is_news {
                faults.extend(set_attribute(catalog, &mut node.settings, edit).err());
            }
        }
        for fault in faults {
            self.ignore(&node.name, fault.hint);
        }
    }
}

fn set_resource(catalog: &Catalog, defined: &mut Resources, edit: &Edit) -> Result<(), Fault> {
    let list = NodeKey::RESOURCES_AVAILABLE.name;
    let name = edit.resource.as_deref().unwrap_or_default();
    let is_indirect = edit.value.starts_with('@');
    let value = if is_indirect {
        indirect::parse(catalog, name, &edit.value)?
    } else {
        catalog.parse(list, name, &edit.value)?
    };
    defined.set(name, value);
    Ok(())
}

fn set_attribute(catalog: &Catalog, settings: &mut Settings, edit: &Edit) -> Result<(), Fault> {
    let attribute = Object::Node.attribute(&edit.attribute)?;
    if !DEFINABLE.contains(&attribute.name) {
        return Err(Fault::new(Cause::Unauthorized, format!("a definition cannot set {}", attribute.name)));
    }
    settings.apply(attribute, edit, catalog)
}

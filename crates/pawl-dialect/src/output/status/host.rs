//! A host's vnodes shown as one node, as by `pbsnodes` without `-v`.

use super::{Field, Shown, Status, node};
use crate::Audience;
use pawl_model::Name;
use pawl_model::attribute::{Catalog, NodeKey, Object, Resource, Role};
use pawl_model::id::same_host;
use pawl_model::message::NodeView;
use pawl_model::node::{Arrangement, Node, Tenant};
use pawl_model::value::{Resources, Value};
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

const VARIOUS: &str = "<various>";

/// A single node, or the vnodes of one agent that have the same `resources_available.host`.
#[derive(Clone)]
pub struct Host<'a> {
    pub name: &'a Name,
    /// Never empty.
    pub nodes: Vec<&'a NodeView>,
}

impl<'a> Host<'a> {
    pub fn alone(view: &'a NodeView) -> Self {
        Self { name: &view.node.name, nodes: vec![view] }
    }

    /// In the order of their first nodes.
    pub fn all_of(views: &'a [NodeView]) -> Vec<Self> {
        let mut hosts: Vec<Self> = Vec::new();
        let mut positions = HashMap::new();
        for view in views {
            let agent = view.node.host();
            let stated = view.node.available(Resource::Host).and_then(Value::as_text);
            let name = stated.filter(|name| !same_host(name, agent)).unwrap_or(agent);
            let position = *positions.entry((agent, name)).or_insert(hosts.len());
            if let Some(host) = hosts.get_mut(position) {
                host.name = name;
                host.nodes.push(view);
            } else {
                hosts.push(Self::alone(view));
            }
        }
        hosts
    }

    /// With what is used up summed over the vnodes.
    pub fn whole(&self, catalog: &Catalog) -> Cow<'a, NodeView> {
        let first = self.nodes[0];
        if self.nodes.len() == 1 {
            return Cow::Borrowed(first);
        }
        let mut node = Node {
            name: self.name.clone(),
            vnodes: Vec::new(),
            parent_host: None,
            arrangement: Arrangement::default(),
            ..Node::clone(&first.node)
        };
        node.settings.set_by_name(NodeKey::RESOURCES_AVAILABLE.name, Value::Resources(self.available(catalog)));
        node.state.changed = self.nodes.iter().map(|view| view.node.state.changed).max().unwrap_or_default();
        let mut kept_by_suspended = Resources::default();
        for (name, value) in self.nodes.iter().flat_map(|view| view.kept_by_suspended.iter()) {
            kept_by_suspended.accumulate(name, value, 1);
        }
        let last_used = self.nodes.iter().filter_map(|view| view.last_used).max();
        Cow::Owned(NodeView {
            node: Arc::new(node),
            tenants: self.tenants(),
            kept_by_suspended,
            last_used,
            ..first.clone()
        })
    }

    fn available(&self, catalog: &Catalog) -> Resources {
        let mut all = Resources::default();
        for view in &self.nodes {
            for (name, value) in view.node.all_available().iter().filter(|(name, _)| view.node.indirect(name).is_none())
            {
                if catalog.role(name) == Role::Takes {
                    all.accumulate(name, &value.in_kb(), 1);
                } else if all.get(name).is_some_and(|known| known != value) {
                    all.set(name.clone(), Value::text(VARIOUS));
                } else {
                    all.set(name.clone(), value.clone());
                }
            }
        }
        all
    }

    /// Each job once.
    fn tenants(&self) -> Vec<Tenant> {
        let mut by_job = BTreeMap::new();
        for part in self.nodes.iter().flat_map(|view| &view.tenants) {
            let add = |tenant: &mut Tenant| {
                for (name, value) in part.takes.iter() {
                    tenant.takes.accumulate(name, value, 1);
                }
                tenant.cpus.extend(&part.cpus);
                tenant.gpus.extend(&part.gpus);
            };
            by_job.entry(part.job).and_modify(add).or_insert_with(|| part.clone());
        }
        by_job.into_values().collect()
    }

    /// `whole` is from [`Self::whole`]. An attribute in which the vnodes differ is `<various>`, and a time is the latest.
    pub fn status(&self, whole: &NodeView, audience: &Audience) -> Status {
        let mut status = node::status(whole, audience);
        if self.nodes.len() == 1 {
            return status;
        }
        let is_of_whole = |field: &Field| {
            field.resource.is_some() || field.attribute == NodeKey::JOBS.name || matches!(field.shown, Shown::Date(_))
        };
        status.fields.retain(is_of_whole);
        let of_vnodes = self.nodes.iter().flat_map(|view| node::status(view, audience).fields);
        for field in of_vnodes.filter(|field| !is_of_whole(field)) {
            match status.fields.iter_mut().find(|known| known.attribute == field.attribute) {
                Some(known) if known.shown == field.shown => {}
                Some(known) => known.shown = Shown::Value(Value::text(VARIOUS)),
                None => status.fields.push(field),
            }
        }
        let table = Object::Node.attributes();
        status.fields.sort_by_key(|field| table.iter().position(|attribute| attribute.name == field.attribute));
        status
    }

    pub fn json(&self, whole: &NodeView, audience: &Audience) -> serde_json::Value {
        node::json_of(&self.status(whole, audience), whole, audience)
    }
}

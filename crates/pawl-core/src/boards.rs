//! A host that is split into boards. Each board is a node of its own that follows the host's agent.

use crate::Turn;
use pawl_model::Name;
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::Change;
use pawl_model::node::{Domain, HostFacts, Node};
use pawl_model::value::{Size, Value};
use std::sync::Arc;

const MOST_BOARDS: u64 = 256;

/// The NUMA nodes if there are that many, else equal parts.
fn parts(host: &Node, count: u32) -> Vec<Domain> {
    let whole = Node { boards: Vec::new(), ..host.clone() };
    let domains = whole.domains();
    let memory = whole.available("mem").and_then(Value::amount).unwrap_or(0);
    if domains.len() == count as usize {
        let installed: u128 = domains.iter().map(|domain| u128::from(domain.memory)).sum();
        let share = |own: u64| (u128::from(memory) * u128::from(own) / installed.max(1)) as u64;
        return domains.into_iter().map(|domain| Domain { memory: share(domain.memory), ..domain }).collect();
    }
    let cut = |resource, part: u32| {
        let edge = |part: u32| (whole.capacity(resource) * u64::from(part) / u64::from(count)) as u32;
        edge(part)..edge(part + 1)
    };
    (0..count)
        .map(|part| Domain {
            slots: cut("ncpus", part),
            gpus: cut("ngpus", part).collect(),
            memory: memory / u64::from(count),
        })
        .collect()
}

fn facts_of(name: &Name, host: &HostFacts, part: Domain) -> HostFacts {
    let mut resources = host.resources.clone();
    resources.set("ncpus", Value::count(part.slots.len() as u64));
    resources.set("vnode", Value::Text(name.clone()));
    for (resource, value) in
        [("mem", Value::Size(Size::in_kb(part.memory))), ("ngpus", Value::count(part.gpus.len() as u64))]
    {
        resources.remove(resource);
        (value.amount() > Some(0)).then(|| resources.set(resource, value));
    }
    HostFacts { resources, domains: vec![part], ..host.clone() }
}

impl Turn<'_> {
    /// The names that a host's boards should have now.
    fn board_names(&self, host: &Node) -> Vec<Name> {
        let (name, Some(facts)) = (&host.name, &host.facts) else { return Vec::new() };
        match host.settings.amount("num_node_boards").filter(|count| *count > 0) {
            _ if host.board_of.is_some() => Vec::new(),
            Some(count) => (0..count.min(MOST_BOARDS)).map(|board| format!("{name}-{board}").into()).collect(),
            None if self.cluster.confinement(host).splits_by_numa => {
                (0..facts.domains.len().max(1)).map(|board| format!("{name}[{board}]").into()).collect()
            }
            None => Vec::new(),
        }
    }

    /// Why a host cannot be split, or made whole, as its settings ask.
    pub(crate) fn require_splittable(&self, host: &Node) -> Result<(), Fault> {
        pawl_model::bounds::check(
            "the number of boards",
            host.settings.amount("num_node_boards").unwrap_or(0),
            MOST_BOARDS,
        )?;
        let names = self.board_names(host);
        let hosts = &self.cluster.hosts;
        let mut present = host.boards.iter().chain([&host.name]).filter_map(|name| hosts.get(name));
        if names != host.boards && present.any(|part| !part.tenants.is_empty() || !part.bookings.is_empty()) {
            return Err(Fault::new(
                Cause::NodeBusy,
                format!("the boards of {} change only while it has no jobs or reservations", host.name),
            ));
        }
        let taken = names
            .iter()
            .find(|name| hosts.get(name).is_some_and(|other| other.node.board_of.as_ref() != Some(&host.name)));
        taken.map_or(Ok(()), |name| {
            Err(Fault::new(Cause::NodeExists, format!("a board needs the name {name}, which a node has")))
        })
    }

    /// Indexes a node, and brings its boards into line with it. What an agent will say again need not be stored.
    pub(crate) fn index_node(&mut self, mut node: Node, is_stored: bool) {
        if is_stored && self.require_splittable(&node).is_ok() {
            let names = self.board_names(&node);
            let former = std::mem::replace(&mut node.boards, names);
            former.into_iter().filter(|name| !node.boards.contains(name)).for_each(|name| self.remove_node(name));
        }
        let node = Arc::new(node);
        self.cluster.hosts.put_node(node.clone());
        self.out.changes.extend(is_stored.then(|| Change::Node(node.name.clone(), Some(node.clone()))));
        let Some(facts) = node.facts.as_ref().filter(|_| !node.boards.is_empty()) else { return };
        for (name, part) in node.boards.iter().zip(parts(&node, node.boards.len() as u32)) {
            let fresh = || {
                let mut settings = node.settings.clone();
                settings.remove("num_node_boards");
                let own = ["ncpus", "mem", "ngpus"]
                    .into_iter()
                    .fold(settings, |all, size| all.without_resource(size).unwrap_or(all));
                Node { settings: own, offline: node.offline, board_of: Some(node.name.clone()), ..self.new_node(name) }
            };
            let board = self.cluster.hosts.get(name).map_or_else(fresh, |known| Node::clone(&known.node));
            let facts = Some(facts_of(name, facts, part));
            let sickness = node.sickness.clone();
            self.index_node(Node { facts, sickness, connected: node.connected, ..board }, is_stored);
        }
    }

    pub(crate) fn remove_node(&mut self, name: Name) {
        let boards = self.cluster.hosts.remove_node(&name).map(|host| host.node.boards.clone());
        boards.into_iter().flatten().for_each(|board| self.remove_node(board));
        self.out.changes.push(Change::Node(name, None));
    }
}

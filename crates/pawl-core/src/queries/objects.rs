//! The server, the queues, the nodes, the reservations and fair share, as a reader gets them.

use super::Reader;
use crate::state::SchedulerId;
use pawl_model::access::Rank;
use pawl_model::attribute::{Resource, Role, SchedulerKey};
use pawl_model::fault::Fault;
use pawl_model::message::{FairShareView, Load, NodeView, QueueView, ReservationView, ServerView};
use pawl_model::node::{Node, NodeState, Reachability, Tenant};
use pawl_model::reservation::Reservation;
use pawl_model::value::Resources;
use pawl_model::{Name, Time};
use pawl_sched::{FairShareTree, Host};
use std::collections::BTreeSet;
use std::sync::Arc;

/// A node as it would be before its agent is heard from.
fn unknown(node: &Node) -> NodeView {
    let state = NodeState::new(Reachability::Unknown, node.state.changed);
    NodeView {
        node: Arc::new(Node { state, facts: None, ..node.clone() }),
        tenants: Vec::new(),
        kept_by_suspended: Default::default(),
        reserved_unused: Default::default(),
        sample: Default::default(),
        reservations: Vec::new(),
        reserved_whole: false,
        last_used: None,
    }
}

impl Reader<'_> {
    /// An object as it is or, if resources are hidden from the caller, as `hide` leaves it.
    fn hiding<T: Clone>(&self, object: &Arc<T>, hide: impl FnOnce(&mut T, &[Name])) -> Arc<T> {
        let mut object = object.clone();
        if !self.hidden.is_empty() {
            hide(Arc::make_mut(&mut object), &self.hidden);
        }
        object
    }

    fn load(&self, queue: Option<&Name>) -> Load {
        let catalog = &self.cluster.catalog;
        let indexes = &self.cluster.indexes;
        let amounts = indexes.usage_counts.assigned(queue);
        let is_counted = |name: &&Name| {
            matches!(catalog.role(name), Role::Takes | Role::Pooled)
                || Resource::Nodect.is(name)
                || Resource::Mpiprocs.is(name)
        };
        let earlier = self.cluster.once_assigned.get(&queue.cloned()).into_iter().flatten();
        let names = std::collections::BTreeSet::from_iter(amounts.names().chain(earlier));
        let shown = names.into_iter().filter(is_counted).filter(|name| !self.hidden.contains(name));
        let assigned = shown.map(|name| (name.clone(), catalog.value(name, amounts.get(name)))).collect();
        Load { assigned, ..indexes.counts.of(queue) }
    }

    /// What all running reservations hold beyond their jobs.
    fn reserved_unused(&self) -> Resources {
        let indexes = &self.cluster.indexes;
        let current = indexes.reservations.current(self.now).map(|number| &self.cluster.reservations[&number]);
        let mut unused = Resources::default();
        for reservation in current.filter(|reservation| reservation.begun) {
            let used = indexes.usage_counts.assigned(Some(&reservation.name));
            for (name, value) in reservation.demand.totals().iter() {
                let left = value.amount().unwrap_or(0).saturating_sub(used.get(name));
                unused.accumulate(name, &self.cluster.catalog.value(name, left), 1);
            }
        }
        unused.hide(&self.hidden);
        unused
    }

    pub fn server(&self) -> ServerView {
        let mut server = self.hiding(&self.cluster.server, |server, hidden| {
            let of_qos = server.qos.iter_mut().map(|(_, settings)| settings);
            for settings in of_qos.chain([&mut server.settings, &mut server.scheduler]) {
                settings.hide_resources(hidden);
            }
        });
        // A command may hold the password of a licence server.
        if self.rank < Rank::Manager && !server.scheduler.get(SchedulerKey::SERVER_DYN_RES).is_empty() {
            Arc::make_mut(&mut server).scheduler.remove(SchedulerKey::SERVER_DYN_RES);
        }
        let failures = self.cluster.dynamic.failures().filter(|(name, _)| !self.hidden.contains(name));
        ServerView {
            server,
            load: Load { reserved_unused: self.reserved_unused(), ..self.load(None) },
            next_number: self.cluster.next_number,
            shutting_down: self.cluster.shutdown.is_some(),
            failed_scripts: failures.map(|(name, why)| (name.clone(), why.clone())).collect(),
        }
    }

    pub fn queues(&self) -> Vec<QueueView> {
        let mut views = Vec::new();
        for queue in self.cluster.queues.values() {
            views.push(QueueView {
                queue: self.hiding(queue, |queue, hidden| queue.settings.hide_resources(hidden)),
                load: self.load(Some(&queue.name)),
                has_nodes: self.cluster.hosts.has_tied_to(&queue.name),
            });
        }
        views.sort_by_key(|view| view.queue.position);
        views
    }

    /// What is busy on a node is no secret, but whose job it is can be.
    fn tenant(&self, tenant: &Tenant) -> Tenant {
        let mut tenant = tenant.clone();
        if !self.may_see_others && tenant.user != self.caller.identity.user {
            tenant.user = Name::default();
            tenant.group = Name::default();
        }
        if !self.hidden.is_empty() {
            tenant.takes.hide(&self.hidden);
        }
        tenant
    }

    fn node(&self, host: &Host) -> NodeView {
        let held = host.bookings.reservations().filter_map(|number| self.cluster.reservations.get(&number));
        let reservations: BTreeSet<Name> = held.map(|reservation| reservation.name.clone()).collect();
        let hide = |node: &mut Node, hidden: &[Name]| {
            node.settings.hide_resources(hidden);
            if let Some(facts) = &mut node.facts {
                facts.resources.hide(hidden);
                facts.definitions = Arc::default();
            }
            node.arrangement.defined.hide(hidden);
            node.arrangement.indirect.retain(|indirect| !hidden.contains(&indirect.resource));
            node.arrangement.lent.retain(|resource| !hidden.contains(resource));
        };
        let suspended = host.tenants.iter().map(|tenant| &**tenant).filter(|tenant| tenant.is_suspended());
        let policy = &self.cluster.schedulers[SchedulerId::DEFAULT].policy;
        let mut kept_by_suspended = policy.kept_while_suspended(host.spare_swap(), suspended);
        kept_by_suspended.hide(&self.hidden);
        let mut reserved_unused = host.reserved_unused(self.now);
        reserved_unused.hide(&self.hidden);
        NodeView {
            kept_by_suspended,
            reserved_unused,
            node: self.hiding(&host.node, hide),
            sample: Default::default(),
            tenants: host.tenants.iter().map(|tenant| self.tenant(tenant)).collect(),
            reservations: reservations.into_iter().collect(),
            reserved_whole: host
                .bookings
                .peak(Time::MIN..self.now + 1, &[])
                .is_some_and(|booked| host.node.gives_exclusively(booked.sharing)),
            last_used: self.cluster.last_used.get(&host.node.name).copied(),
        }
    }

    pub fn nodes(&self) -> Vec<NodeView> {
        let mut views: Vec<NodeView> = self.cluster.hosts.iter().map(|host| self.node(host)).collect();
        views.sort_by_key(|view| view.node.position);
        views
    }

    /// The nodes that may have changed since an earlier look, each as it was and as it is. A new one was unknown.
    pub fn nodes_since<'a>(&'a self, earlier: &'a Reader<'a>) -> impl Iterator<Item = (NodeView, NodeView)> + 'a {
        // Snapshots share the hosts that have not changed, and nearly always in the same order.
        let mut in_order = earlier.cluster.hosts.iter();
        self.cluster.hosts.iter().filter_map(move |host| {
            let is_it = |old: &&Host| std::ptr::eq(*old, host);
            let old = in_order.next().filter(is_it).or_else(|| earlier.cluster.hosts.get(&host.node.name));
            let may_have_been_reserved = self.now != earlier.now && !host.bookings.is_empty();
            if old.as_ref().is_some_and(is_it) && !may_have_been_reserved {
                return None;
            }
            let before = old.map_or_else(|| unknown(&host.node), |old| earlier.node(old));
            Some((before, self.node(host)))
        })
    }

    pub fn reservations(&self) -> Vec<ReservationView> {
        let hide = |reservation: &mut Reservation, hidden: &[Name]| {
            reservation.settings.hide_resources(hidden);
            reservation.resources.hide(hidden);
            reservation.demand.hide_resources(hidden);
            reservation.later_size = None;
            for chunk in reservation.occurrences.iter_mut().flat_map(|occurrence| &mut occurrence.chunks) {
                chunk.takes.hide(hidden);
            }
        };
        let view = |reservation: &Arc<Reservation>| ReservationView {
            reservation: self.hiding(reservation, hide),
            ..self.cluster.reservation_view(reservation)
        };
        self.cluster.reservations.values().map(view).collect()
    }

    pub fn fair_share(&self) -> Vec<FairShareView> {
        self.shares(SchedulerId::DEFAULT)
    }

    pub fn fair_share_of(&self, scheduler: &str) -> Result<Vec<FairShareView>, Fault> {
        Ok(self.shares(self.cluster.scheduler_named(scheduler)?))
    }

    /// A caller who may not see others' jobs gets only the members that the caller's own usage counts for.
    fn shares(&self, scheduler: SchedulerId) -> Vec<FairShareView> {
        let view = self.cluster.view_of(scheduler, self.now);
        FairShareTree::of(&view).views(&view, (!self.may_see_others).then_some(&*self.caller.identity))
    }
}

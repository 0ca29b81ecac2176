//! The nodes in the order in which they are filled, each with what is on it.

use super::timeline::Timeline;
use super::vnode_hosts::{VnodeHost, VnodeHosts};
use super::{Booking, ReservationUpdate, Sizes};
use crate::policy::NodeAllocation;
use imbl::OrdMap;
use pawl_model::attribute::{NodeKey, Resource};
use pawl_model::id::same_host;
use pawl_model::job::{AllocatedChunk, ChunkPart, Job, Phase, Run, Stage};
use pawl_model::node::{Node, Tenant, Unavailability};
use pawl_model::value::Resources;
use pawl_model::{Name, Time};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The least is filled first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FillOrder {
    priority: Reverse<i64>,
    /// Nodes with GPUs are filled last, so that other jobs keep off them.
    has_gpus: bool,
    /// What `node_allocation` sorts by. It is 0 except in the index of open nodes.
    load: i64,
    position: u64,
}

impl FillOrder {
    const FIRST: Self = Self { priority: Reverse(i64::MAX), has_gpus: false, load: 0, position: 0 };
}

/// One node's part in the totals and in the index of open nodes.
#[derive(Clone, Copy, Default)]
struct Availability {
    free: Sizes,
    open_order: Option<FillOrder>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub node: Arc<Node>,
    /// By job id.
    pub tenants: Vec<Arc<Tenant>>,
    pub bookings: Timeline,
    /// The numbers of those that no new job gets.
    pub(crate) gpus_out_of_service: Vec<u32>,
    pub(crate) order: FillOrder,
    /// Set for a vnode.
    pub(crate) vnode_host: Option<VnodeHost>,
    pub(crate) size: Sizes,
    /// Its size, or zero while it takes no jobs.
    capacity: Sizes,
    /// By the tenants that are not suspended on purpose.
    held: Sizes<u128>,
    has_owner_limits: bool,
}

pub(crate) fn held_by(tenant: &Tenant) -> Sizes {
    Sizes::of(|name| tenant.takes.amount(name).filter(|_| tenant.phase != Phase::Suspended).unwrap_or(0))
}

impl Host {
    pub(crate) fn is_in_maintenance(&self) -> bool {
        self.tenants.iter().any(|tenant| tenant.is_admin_suspended())
    }

    pub fn takes_jobs(&self) -> bool {
        self.node.takes_jobs() && !self.is_in_maintenance()
    }

    /// The least that it gives to a chunk that takes at least so much. A vnode may give any part.
    pub(crate) fn least_part_of(&self, least: Sizes) -> Sizes {
        if self.vnode_host.is_some() { Sizes::default() } else { least }
    }

    /// A job in a reservation ends with it at the latest, whatever its walltime.
    fn end_of_reservation(&self, tenant: &Tenant, now: Time) -> Option<Time> {
        let own = tenant.reservation?;
        self.bookings.at(now).find(|booking| booking.reservation == own).map(|booking| booking.end)
    }

    pub(crate) fn expected_end(&self, tenant: &Tenant, now: Time) -> Option<Time> {
        tenant.expected_end(now).into_iter().chain(self.end_of_reservation(tenant, now)).min()
    }

    pub(crate) fn latest_end(&self, tenant: &Tenant, now: Time) -> Option<Time> {
        tenant.until.into_iter().chain(self.end_of_reservation(tenant, now)).min()
    }

    /// What the reservations that run now hold beyond their jobs, as far as other jobs have not taken it.
    pub fn reserved_unused(&self, now: Time) -> Resources {
        let held = |name: &Name, only: Option<u64>| {
            let active = self.tenants.iter().filter(|tenant| !tenant.is_suspended());
            let counted = active.filter(|tenant| only.is_none() || tenant.reservation == only);
            counted.filter_map(|tenant| tenant.takes.amount(name)).fold(0, u64::saturating_add)
        };
        let mut unused = Resources::default();
        for booking in self.bookings.at(now) {
            for (name, value) in booking.takes.iter() {
                let left = value.amount().unwrap_or(0).saturating_sub(held(name, Some(booking.reservation)));
                let taken = held(name, None).saturating_add(unused.amount(name).unwrap_or(0));
                let free = self.node.capacity(name).saturating_sub(taken);
                unused.accumulate(name, &value.with_amount(left.min(free)), 1);
            }
        }
        unused
    }

    /// The tenants, with their expected ends.
    pub(crate) fn ends(&self, now: Time) -> impl Iterator<Item = (&Tenant, Option<Time>)> {
        self.tenants.iter().map(move |tenant| (&**tenant, self.expected_end(tenant, now)))
    }

    pub(crate) fn free(&self) -> Sizes {
        self.capacity.combine(self.held, |capacity, held| u128::from(capacity).saturating_sub(held) as u64)
    }

    /// The swap that is left for suspended jobs, when every job uses all that its `vmem` allows it.
    pub fn spare_swap(&self) -> u64 {
        let allowed = |tenant: &Arc<Tenant>| {
            Some(tenant.takes.amount(Resource::Vmem)?.saturating_sub(tenant.takes.amount(Resource::Mem)?))
        };
        let swap = self.node.facts.as_ref().map_or(0, |facts| facts.swap);
        self.tenants.iter().filter_map(allowed).fold(swap, u64::saturating_sub)
    }

    /// None if it has no free CPU.
    fn open_order(&self, allocation: NodeAllocation) -> Option<FillOrder> {
        let free = self.free().cpus as i64;
        let load = match allocation {
            NodeAllocation::First => 0,
            NodeAllocation::Pack => free,
            NodeAllocation::Spread => -free,
        };
        (free > 0).then_some(FillOrder { load, ..self.order })
    }

    fn availability(&self, allocation: NodeAllocation) -> Availability {
        Availability { free: self.free(), open_order: self.open_order(allocation) }
    }
}

/// What has changed since the core last looked for reservations to move.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// The reservations that may have lost or regained a node.
    pub reservations: imbl::OrdSet<u64>,
    /// The reservations that may have one running job less.
    pub left_by_jobs: imbl::OrdSet<u64>,
    /// The nodes that may have more room.
    pub freed_nodes: imbl::OrdSet<Name>,
}

/// They are no part of how the nodes stand.
impl PartialEq for Changes {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hosts {
    in_order: OrdMap<FillOrder, Arc<Host>>,
    orders: OrdMap<Name, FillOrder>,
    vnode_hosts: VnodeHosts,
    /// How many nodes are tied to each queue.
    tied: OrdMap<Name, u64>,
    positions: imbl::OrdSet<u64>,
    /// Each node under each of its `spellings`.
    by_spelling: imbl::OrdSet<(Name, FillOrder)>,
    allocation: NodeAllocation,
    /// Those that take jobs and have a free CPU.
    open: OrdMap<FillOrder, FillOrder>,
    free: Sizes<u128>,
    cpus: u64,
    /// How many nodes have limits for each user or group, and how many jobs share their nodes only with their owner.
    owner_dependent: usize,
    /// For each user, the nodes on which that user has too much.
    overused: OrdMap<Name, imbl::OrdSet<Name>>,
    /// On nodes that a restore has forgotten, for when they join again.
    stray_bookings: OrdMap<Name, Timeline>,
    pub changes: Changes,
    /// Set for a simulated pool of processors: jobs get CPUs by the count, and not by their numbers.
    pub only_counts_cpus: bool,
}

/// A job's or a reservation's chunks, summed by node.
pub(crate) fn by_node(chunks: &[AllocatedChunk]) -> impl Iterator<Item = AllocatedChunk> {
    let mut merged: BTreeMap<&Name, AllocatedChunk> = BTreeMap::new();
    for allocated in chunks {
        merged
            .entry(&allocated.node)
            .and_modify(|sum| {
                sum.absorb(allocated);
                sum.part = sum.part.min(allocated.part);
            })
            .or_insert_with(|| allocated.clone());
    }
    merged.into_values()
}

/// A node's name in lower case and, if that is a full name, also its short name and the dot.
fn spellings(name: &str) -> impl Iterator<Item = Name> + use<> {
    let lower = name.to_ascii_lowercase();
    let short = lower.find('.').map(|dot| Name::from(&lower[..=dot]));
    [Name::from(lower.as_str())].into_iter().chain(short)
}

impl Hosts {
    pub fn iter(&self) -> impl Iterator<Item = &Host> {
        self.in_order.values().map(|host| &**host)
    }

    /// Up to `reach` nodes that are filled just after `last`, and as many just before `first`.
    pub(crate) fn beyond(&self, first: FillOrder, last: FillOrder, reach: usize) -> impl Iterator<Item = &Host> {
        let after = self.in_order.range(last..).skip(1).take(reach);
        let before = self.in_order.range(..first).rev().take(reach);
        after.chain(before).map(|(_, host)| &**host)
    }

    pub fn get(&self, name: &str) -> Option<&Host> {
        self.in_order.get(self.orders.get(name)?).map(|host| &**host)
    }

    /// By its name in any case, short or full.
    pub fn find(&self, name: &str) -> Option<&Host> {
        self.get(name).or_else(|| self.find_by_spelling(name))
    }

    fn find_by_spelling(&self, name: &str) -> Option<&Host> {
        let own = name.split(':').next()?.to_ascii_lowercase();
        let other = own.split_once('.').map_or_else(|| format!("{own}."), |(short, _)| short.to_owned());
        let first_under = |spelling: String| {
            let (_, order) = self.by_spelling.range((Name::from(spelling.as_str()), FillOrder::FIRST)..).next()?;
            Some(&*self.in_order[order]).filter(|host| same_host(&host.node.name, name))
        };
        [own, other].into_iter().filter_map(first_under).min_by_key(|host| host.order)
    }

    pub fn has_vnodes(&self) -> bool {
        !self.vnode_hosts.is_empty()
    }

    /// In the order in which they are filled.
    pub(crate) fn vnodes_of(&self, host: &VnodeHost) -> Vec<&Host> {
        self.vnode_hosts.get(host).into_iter().flatten().map(|order| &*self.in_order[order]).collect()
    }

    /// An agent's own node and its vnodes, of which a partition may have only some. No chunk has more than these.
    pub(crate) fn served_by(&self, agent: &Name) -> Vec<&Host> {
        let split = self.get(agent).filter(|own| own.vnode_host.is_none());
        split.into_iter().chain(self.vnode_hosts.of_agent(agent).map(|order| &*self.in_order[order])).collect()
    }

    pub fn has_tied_to(&self, queue: &str) -> bool {
        self.tied.contains_key(queue)
    }

    pub fn len(&self) -> usize {
        self.in_order.len()
    }

    pub fn next_position(&self) -> u64 {
        self.positions.get_max().map_or(0, |last| last + 1)
    }

    pub fn is_empty(&self) -> bool {
        self.in_order.is_empty()
    }

    /// In the order in which they are filled.
    pub(crate) fn open(&self) -> impl Iterator<Item = &Host> {
        self.open.values().map(|order| &*self.in_order[order])
    }

    /// Of the nodes that take jobs.
    pub(crate) fn cpus(&self) -> u64 {
        self.cpus
    }

    pub(crate) fn free(&self) -> Sizes {
        self.free.map(|amount| amount.try_into().unwrap_or(u64::MAX))
    }

    pub(crate) fn depends_on_owner(&self) -> bool {
        self.owner_dependent > 0
    }

    pub(crate) fn is_overused_by(&self, user: &str) -> bool {
        self.overused.contains_key(user)
    }

    /// A host that the job's owner has filled, unless the job names such a node, to clear up there. One that is down cannot
    /// be cleared, and one that an operator has taken offline is being seen to, so neither counts.
    pub(crate) fn filled_by(&self, job: &Job) -> Option<&Name> {
        let user: &str = &job.owner.user;
        let nodes = self.overused.get(user)?;
        let is_overused = |host: &Name| nodes.iter().any(|node| same_host(host, node));
        if job.spec.demand.chunks.iter().all(|chunk| chunk.host().is_some_and(is_overused)) {
            return None;
        }
        let is_filled = |node: &Node| {
            node.parent_host.is_none()
                && node.state.is_up()
                && !node.state.has(Unavailability::Offline)
                && node.state.overuse.iter().any(|overuse| overuse.has_filled && *overuse.user == *user)
        };
        nodes.iter().find(|name| self.get(name).is_some_and(|host| is_filled(&host.node)))
    }

    pub fn set_allocation(&mut self, allocation: NodeAllocation) {
        if std::mem::replace(&mut self.allocation, allocation) != allocation {
            self.open =
                self.in_order.values().filter_map(|host| Some((host.open_order(allocation)?, host.order))).collect();
        }
    }

    /// Moves a node's part in the totals from how it was to how it is.
    fn recount(&mut self, order: FillOrder, before: Availability, after: Availability) {
        self.free.add(after.free);
        self.free.subtract(before.free);
        if before.open_order == after.open_order {
            return;
        }
        if let Some(key) = before.open_order {
            self.open.remove(&key);
        }
        if let Some(key) = after.open_order {
            self.open.insert(key, order);
        }
    }

    pub fn put_node(&mut self, node: Arc<Node>) {
        let (tenants, mut bookings, held) =
            self.remove_node(&node.name).map(|old| (old.tenants, old.bookings, old.held)).unwrap_or_default();
        if let Some(stray) = self.stray_bookings.remove(&node.name) {
            self.changes.reservations.extend(stray.reservations());
            bookings = stray;
        }
        if let Some(queue) = node.settings.get(NodeKey::QUEUE) {
            *self.tied.entry(queue.into()).or_default() += 1;
        }
        let order = FillOrder {
            priority: Reverse(node.settings.get(NodeKey::PRIORITY).unwrap_or(0)),
            has_gpus: node.capacity(Resource::Ngpus) > 0,
            load: 0,
            position: node.position,
        };
        let has_owner_limits = node.settings.has(NodeKey::MAX_USER_RUN) || node.settings.has(NodeKey::MAX_GROUP_RUN);
        let size = Sizes::of(|name| node.capacity(name));
        let vnode_host = VnodeHost::of(&node);
        if let Some(vnode_host) = &vnode_host {
            self.vnode_hosts.insert(vnode_host, order);
        }
        let host = Host {
            vnode_host,
            size,
            capacity: if node.takes_jobs() { size } else { Sizes::default() },
            gpus_out_of_service: node.gpu_outages().iter().map(|outage| outage.number).collect(),
            node,
            tenants,
            bookings,
            order,
            held,
            has_owner_limits,
        };
        self.recount(order, Availability::default(), host.availability(self.allocation));
        self.cpus += host.capacity.cpus;
        self.positions.insert(host.node.position);
        self.owner_dependent += usize::from(has_owner_limits);
        for overuse in &host.node.state.overuse {
            self.overused.entry(overuse.user.clone()).or_default().insert(host.node.name.clone());
        }
        self.changes.freed_nodes.insert(host.node.name.clone());
        self.orders.insert(host.node.name.clone(), order);
        self.by_spelling.extend(spellings(&host.node.name).map(|spelling| (spelling, order)));
        self.in_order.insert(order, Arc::new(host));
    }

    pub fn remove_node(&mut self, name: &str) -> Option<Host> {
        let host = Arc::unwrap_or_clone(self.in_order.remove(&self.orders.remove(name)?)?);
        for spelling in spellings(name) {
            self.by_spelling.remove(&(spelling, host.order));
        }
        self.recount(host.order, host.availability(self.allocation), Availability::default());
        self.changes.reservations.extend(host.bookings.reservations());
        self.cpus -= host.capacity.cpus;
        self.positions.remove(&host.node.position);
        if let Some(vnode_host) = &host.vnode_host {
            self.vnode_hosts.remove(vnode_host, host.order);
        }
        self.owner_dependent -= usize::from(host.has_owner_limits);
        for overuse in &host.node.state.overuse {
            let Some(nodes) = self.overused.get_mut(&overuse.user) else { continue };
            nodes.remove(name);
            if nodes.is_empty() {
                self.overused.remove(&overuse.user);
            }
        }
        if let Some(queue) = host.node.settings.get(NodeKey::QUEUE) {
            match self.tied.get_mut(queue) {
                Some(count) if *count > 1 => *count -= 1,
                _ => {
                    self.tied.remove(queue);
                }
            }
        }
        Some(host)
    }

    fn change(&mut self, name: &str, change: impl FnOnce(&mut Host)) {
        let Some(host) = self.orders.get(name).and_then(|order| self.in_order.get_mut(order)).map(Arc::make_mut) else {
            return;
        };
        let before = host.availability(self.allocation);
        change(host);
        let order = host.order;
        let after = host.availability(self.allocation);
        self.recount(order, before, after);
    }

    /// The reservations on the nodes of an admin-suspended job lose them as it comes, and regain them as it goes.
    fn note_maintenance(&mut self, run: &Run) {
        if run.phase != Phase::AdminSuspended {
            return;
        }
        let hosts = run.allocation.chunks().iter().filter_map(|chunk| self.get(&chunk.node));
        let booked = Vec::from_iter(hosts.flat_map(|host| host.bookings.reservations()));
        self.changes.reservations.extend(booked);
    }

    pub fn add_job(&mut self, job: &Job) {
        let Some(run) = job.running() else { return };
        self.note_maintenance(run);
        self.owner_dependent += usize::from(job.spec.demand.extras().is_for_one_user);
        let mut without_cpus: BTreeMap<&Name, u64> = BTreeMap::new();
        for chunk in
            run.allocation.chunks().iter().filter(|chunk| chunk.part == ChunkPart::First && chunk.cpu_count() == 0)
        {
            *without_cpus.entry(&chunk.node).or_default() += 1;
        }
        for allocated in by_node(run.allocation.chunks()) {
            let tenant = Tenant {
                job: job.id,
                user: job.owner.user.clone(),
                group: job.group().clone(),
                sharing: allocated.sharing(job.spec.demand.sharing()),
                takes: allocated.takes,
                cpus: allocated.cpus,
                gpus: allocated.gpus,
                chunks_without_cpus: without_cpus.get(&allocated.node).copied().unwrap_or(0),
                phase: run.phase.clone(),
                released: run.released.clone(),
                reservation: run.reservation,
                until: job.walltime().map(|seconds| run.started + run.paused + (seconds + run.kill_delay) as Time),
                since: run.started + run.paused,
                soft_walltime: job.spec.scheduling.soft_walltime,
                is_for_one_user: job.spec.demand.extras().is_for_one_user,
                is_leaving: run.is_preempted || job.stage() == Stage::Exiting,
            };
            self.change(&allocated.node, |host| {
                host.held.add(held_by(&tenant));
                host.tenants.insert(host.tenants.partition_point(|other| other.job < job.id), Arc::new(tenant));
            });
        }
    }

    pub fn remove_job(&mut self, job: &Job) {
        let Some(run) = job.running() else { return };
        self.note_maintenance(run);
        self.owner_dependent -= usize::from(job.spec.demand.extras().is_for_one_user);
        if let Some(number) = run.reservation {
            self.changes.left_by_jobs.insert(number);
        }
        for allocated in run.allocation.chunks() {
            self.changes.freed_nodes.insert(allocated.node.clone());
            self.change(&allocated.node, |host| {
                if let Ok(position) = host.tenants.binary_search_by_key(&job.id, |tenant| tenant.job) {
                    host.held.subtract(held_by(&host.tenants.remove(position)));
                }
            });
        }
    }

    fn change_bookings(&mut self, node: &Name, change: impl FnOnce(&mut Timeline)) {
        if self.orders.contains_key(node) {
            return self.change(node, |host| change(&mut host.bookings));
        }
        let mut bookings = self.stray_bookings.remove(node).unwrap_or_default();
        change(&mut bookings);
        if !bookings.is_empty() {
            self.stray_bookings.insert(node.clone(), bookings);
        }
    }

    pub fn update_reservation(&mut self, update: &ReservationUpdate) {
        self.changes.reservations.insert(update.number);
        for occurrence in update.removed {
            for node in BTreeSet::from_iter(occurrence.chunks.iter().map(|chunk| &chunk.node)) {
                self.changes.freed_nodes.insert(node.clone());
                self.change_bookings(node, |bookings| bookings.remove(update.number, occurrence.start..occurrence.end));
            }
        }
        if let Some(new) = update.new {
            for occurrence in update.added {
                for allocated in by_node(&occurrence.chunks) {
                    let booking = Booking {
                        reservation: new.number,
                        start: occurrence.start,
                        end: occurrence.end,
                        sharing: allocated.sharing(new.demand.sharing()),
                        takes: allocated.takes,
                        maintenance: new.maintenance,
                    };
                    self.change_bookings(&allocated.node, |bookings| bookings.add(booking));
                }
            }
        }
        if update.new.or(update.old).is_some_and(|held| held.maintenance) {
            let chunks = update.removed.iter().chain(update.added).flat_map(|occurrence| &occurrence.chunks);
            for node in BTreeSet::from_iter(chunks.map(|chunk| &chunk.node)) {
                let others = Vec::from_iter(self.get(node).into_iter().flat_map(|host| host.bookings.reservations()));
                self.changes.reservations.extend(others);
            }
        }
    }
}

//! The nodes in the order in which they are filled, each with what is on it.

use crate::policy::Allocation;
use imbl::OrdMap;
use pawl_model::attribute::{NodeKey, Resource};
use pawl_model::id::same_host;
use pawl_model::job::{AllocatedChunk, Job, Phase, Stage};
use pawl_model::node::{Node, Tenant};
use pawl_model::reservation::Reservation;
use pawl_model::value::Resources;
use pawl_model::{Name, Time};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Nodes with GPUs are filled last, so that other jobs keep off them.
type Rank = (Reverse<i64>, bool, u64);
/// The same, with the node's load between its kind and its position.
type OpenRank = (Reverse<i64>, bool, i64, u64);

/// CPUs, GPUs and memory: what quick checks go by.
pub(crate) type Sizes = [u64; 3];

pub(crate) fn sizes(of: impl Fn(Resource) -> u64) -> Sizes {
    [Resource::Ncpus, Resource::Ngpus, Resource::Mem].map(of)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub node: Arc<Node>,
    /// By job id.
    pub tenants: Vec<Arc<Tenant>>,
    /// By start, then by reservation.
    pub bookings: Vec<Booking>,
    rank: Rank,
    /// Zero while it takes no jobs.
    capacity: Sizes,
    /// By the tenants that are not suspended on purpose.
    held: [u128; 3],
    has_personal_limits: bool,
}

impl Host {
    pub(crate) fn free(&self) -> Sizes {
        std::array::from_fn(|kind| u128::from(self.capacity[kind]).saturating_sub(self.held[kind]) as u64)
    }

    fn holding(tenant: &Tenant) -> impl Iterator<Item = (usize, u128)> {
        let takes = sizes(|name| tenant.takes.amount(name).filter(|_| tenant.phase != Phase::Suspended).unwrap_or(0));
        takes.into_iter().map(u128::from).enumerate()
    }

    fn open_rank(&self, allocation: Allocation) -> Option<OpenRank> {
        let (priority, has_gpus, position) = self.rank;
        let free = self.free()[0] as i64;
        let load = match allocation {
            Allocation::First => 0,
            Allocation::Pack => free,
            Allocation::Spread => -free,
        };
        (free > 0).then_some((priority, has_gpus, load, position))
    }
}

/// What one occurrence of a reservation holds on one node.
#[derive(Clone, Debug, PartialEq)]
pub struct Booking {
    pub reservation: u64,
    pub start: Time,
    pub end: Time,
    pub takes: Resources,
    pub exclusive: bool,
    pub maintenance: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hosts {
    ranked: OrdMap<Rank, Arc<Host>>,
    ranks: OrdMap<Name, Rank>,
    /// How many nodes are tied to each queue.
    tied: OrdMap<Name, u64>,
    positions: imbl::OrdSet<u64>,
    allocation: Allocation,
    /// Those that take jobs and have a free CPU.
    open: OrdMap<OpenRank, Rank>,
    free: [u128; 3],
    cpus: u64,
    /// How many nodes and tenants make room depend on whose job it is for.
    personal: usize,
}

/// A job's or a reservation's chunks, summed by node.
pub(crate) fn by_node(chunks: &[AllocatedChunk]) -> impl Iterator<Item = AllocatedChunk> {
    let mut merged: BTreeMap<&Name, AllocatedChunk> = BTreeMap::new();
    for allocated in chunks {
        merged
            .entry(&allocated.node)
            .and_modify(|sum| {
                allocated.takes.iter().for_each(|(name, value)| sum.takes.accumulate(name, value, 1));
                sum.cpus.extend(&allocated.cpus);
                sum.gpus.extend(&allocated.gpus);
            })
            .or_insert_with(|| allocated.clone());
    }
    merged.into_values()
}

impl Hosts {
    pub fn iter(&self) -> impl Iterator<Item = &Host> {
        self.ranked.values().map(|host| &**host)
    }

    pub fn get(&self, name: &str) -> Option<&Host> {
        self.ranked.get(self.ranks.get(name)?).map(|host| &**host)
    }

    /// By its name in any case, short or full.
    pub fn find(&self, name: &str) -> Option<&Host> {
        self.get(name).or_else(|| self.iter().find(|host| same_host(&host.node.name, name)))
    }

    pub fn has_tied_to(&self, queue: &str) -> bool {
        self.tied.contains_key(queue)
    }

    pub fn len(&self) -> usize {
        self.ranked.len()
    }

    pub fn next_position(&self) -> u64 {
        self.positions.get_max().map_or(0, |last| last + 1)
    }

    pub fn is_empty(&self) -> bool {
        self.ranked.is_empty()
    }

    /// In the order in which they are filled.
    pub(crate) fn open(&self) -> impl Iterator<Item = &Host> {
        self.open.values().map(|rank| &*self.ranked[rank])
    }

    /// Of the nodes that take jobs.
    pub(crate) fn cpus(&self) -> u64 {
        self.cpus
    }

    pub(crate) fn free(&self) -> Sizes {
        self.free.map(|amount| amount.try_into().unwrap_or(u64::MAX))
    }

    pub(crate) fn is_personal(&self) -> bool {
        self.personal > 0
    }

    pub fn set_allocation(&mut self, allocation: Allocation) {
        if std::mem::replace(&mut self.allocation, allocation) != allocation {
            self.open =
                self.ranked.values().filter_map(|host| Some((host.open_rank(allocation)?, host.rank))).collect();
        }
    }

    /// Moves a node's part in the totals from how it was to how it is.
    fn recount(&mut self, rank: Rank, before: (Sizes, Option<OpenRank>), after: (Sizes, Option<OpenRank>)) {
        self.free =
            std::array::from_fn(|kind| self.free[kind] + u128::from(after.0[kind]) - u128::from(before.0[kind]));
        if before.1 != after.1 {
            before.1.map(|key| self.open.remove(&key));
            after.1.map(|key| self.open.insert(key, rank));
        }
    }

    pub fn put_node(&mut self, node: Arc<Node>) {
        let (tenants, bookings, held) =
            self.remove_node(&node.name).map(|old| (old.tenants, old.bookings, old.held)).unwrap_or_default();
        if let Some(queue) = node.settings.get(NodeKey::QUEUE) {
            *self.tied.entry(queue.into()).or_default() += 1;
        }
        let rank = (
            Reverse(node.settings.get(NodeKey::PRIORITY).unwrap_or(0)),
            node.capacity(Resource::Ngpus) > 0,
            node.position,
        );
        let has_personal_limits = node.settings.has(NodeKey::MAX_USER_RUN) || node.settings.has(NodeKey::MAX_GROUP_RUN);
        let host = Host {
            capacity: sizes(|name| if node.takes_jobs() { node.capacity(name) } else { 0 }),
            node,
            tenants,
            bookings,
            rank,
            held,
            has_personal_limits,
        };
        self.recount(rank, Default::default(), (host.free(), host.open_rank(self.allocation)));
        self.cpus += host.capacity[0];
        self.positions.insert(host.node.position);
        self.personal += usize::from(has_personal_limits);
        self.ranks.insert(host.node.name.clone(), rank);
        self.ranked.insert(rank, Arc::new(host));
    }

    pub fn remove_node(&mut self, name: &str) -> Option<Host> {
        let host = Arc::unwrap_or_clone(self.ranked.remove(&self.ranks.remove(name)?)?);
        self.recount(host.rank, (host.free(), host.open_rank(self.allocation)), Default::default());
        self.cpus -= host.capacity[0];
        self.positions.remove(&host.node.position);
        self.personal -= usize::from(host.has_personal_limits);
        if let Some(queue) = host.node.settings.get(NodeKey::QUEUE) {
            match self.tied.get_mut(queue) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.tied.remove(queue)),
            }
        }
        Some(host)
    }

    fn change(&mut self, name: &str, change: impl FnOnce(&mut Host)) {
        let Some(host) = self.ranks.get(name).and_then(|rank| self.ranked.get_mut(rank)).map(Arc::make_mut) else {
            return;
        };
        let before = (host.free(), host.open_rank(self.allocation));
        change(host);
        let rank = host.rank;
        let after = (host.free(), host.open_rank(self.allocation));
        self.recount(rank, before, after);
    }

    pub fn add_job(&mut self, job: &Job) {
        let Some(run) = job.running() else { return };
        self.personal += usize::from(job.spec.demand.extras().is_for_one_user);
        let mut without_cpus: BTreeMap<&Name, u64> = BTreeMap::new();
        for chunk in run.allocation.chunks().iter().filter(|chunk| chunk.cpus.is_empty()) {
            *without_cpus.entry(&chunk.node).or_default() += 1;
        }
        for allocated in by_node(run.allocation.chunks()) {
            let tenant = Tenant {
                job: job.id,
                user: job.owner.user.clone(),
                group: job.group().clone(),
                takes: allocated.takes,
                cpus: allocated.cpus,
                gpus: allocated.gpus,
                chunks_without_cpus: without_cpus.get(&allocated.node).copied().unwrap_or(0),
                asks_exclusive: job.spec.demand.exclusive,
                phase: run.phase.clone(),
                reservation: run.reservation,
                until: job.walltime().map(|seconds| run.started + run.paused + seconds as Time),
                since: run.started + run.paused,
                soft_walltime: job.spec.scheduling.soft_walltime,
                is_for_one_user: job.spec.demand.extras().is_for_one_user,
                is_leaving: run.is_preempted || job.stage() == Stage::Exiting,
            };
            self.change(&allocated.node, |host| {
                Host::holding(&tenant).for_each(|(kind, amount)| host.held[kind] += amount);
                host.tenants.insert(host.tenants.partition_point(|other| other.job < job.id), Arc::new(tenant));
            });
        }
    }

    pub fn remove_job(&mut self, job: &Job) {
        let Some(run) = job.running() else { return };
        self.personal -= usize::from(job.spec.demand.extras().is_for_one_user);
        for allocated in run.allocation.chunks() {
            self.change(&allocated.node, |host| {
                if let Ok(position) = host.tenants.binary_search_by_key(&job.id, |tenant| tenant.job) {
                    Host::holding(&host.tenants.remove(position)).for_each(|(kind, amount)| host.held[kind] -= amount);
                }
            });
        }
    }

    pub fn add_reservation(&mut self, reservation: &Reservation) {
        for occurrence in &reservation.occurrences {
            for allocated in by_node(&occurrence.chunks) {
                let booking = Booking {
                    reservation: reservation.number,
                    start: occurrence.start,
                    end: occurrence.end,
                    takes: allocated.takes,
                    exclusive: reservation.demand.exclusive,
                    maintenance: reservation.maintenance,
                };
                self.change(&allocated.node, |host| {
                    let key = |booking: &Booking| (booking.start, booking.reservation);
                    host.bookings.insert(host.bookings.partition_point(|other| key(other) < key(&booking)), booking);
                });
            }
        }
    }

    pub fn remove_reservation(&mut self, reservation: &Reservation) {
        let chunks = reservation.occurrences.iter().flat_map(|occurrence| &occurrence.chunks);
        for node in chunks.map(|allocated| &allocated.node).collect::<std::collections::BTreeSet<_>>() {
            self.change(node, |host| host.bookings.retain(|booking| booking.reservation != reservation.number));
        }
    }
}

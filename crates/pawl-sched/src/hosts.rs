//! The nodes in the order in which they are filled, each with what is on it.

use imbl::OrdMap;
use pawl_model::id::same_host;
use pawl_model::job::Job;
use pawl_model::node::{Node, Tenant};
use pawl_model::reservation::Reservation;
use pawl_model::resource::Resources;
use pawl_model::run::Share;
use pawl_model::{Name, Time};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) type Rank = (Reverse<i64>, u64);

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub node: Arc<Node>,
    /// By job id.
    pub tenants: Vec<Tenant>,
    /// By start, then by reservation.
    pub bookings: Vec<Booking>,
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
}

pub(crate) fn rank(node: &Node) -> Rank {
    (Reverse(node.settings.integer("Priority").unwrap_or(0)), node.position)
}

/// A job's or a reservation's shares, summed by node.
fn by_node(shares: &[Share]) -> impl Iterator<Item = Share> {
    let mut merged: BTreeMap<&Name, Share> = BTreeMap::new();
    for share in shares {
        merged
            .entry(&share.node)
            .and_modify(|sum| {
                share.takes.iter().for_each(|(name, value)| sum.takes.accumulate(name, value, 1));
                sum.cpus.extend(&share.cpus);
                sum.gpus.extend(&share.gpus);
            })
            .or_insert_with(|| share.clone());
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

    pub fn put_node(&mut self, node: Arc<Node>) {
        let (tenants, bookings) =
            self.remove_node(&node.name).map(|old| (old.tenants, old.bookings)).unwrap_or_default();
        if let Some(queue) = node.settings.text("queue") {
            *self.tied.entry(queue.into()).or_default() += 1;
        }
        self.ranks.insert(node.name.clone(), rank(&node));
        self.ranked.insert(rank(&node), Arc::new(Host { node, tenants, bookings }));
    }

    pub fn remove_node(&mut self, name: &str) -> Option<Host> {
        let host = Arc::unwrap_or_clone(self.ranked.remove(&self.ranks.remove(name)?)?);
        if let Some(queue) = host.node.settings.text("queue") {
            match self.tied.get_mut(queue) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.tied.remove(queue)),
            }
        }
        Some(host)
    }

    fn change(&mut self, name: &str, change: impl FnOnce(&mut Host)) {
        if let Some(host) = self.ranks.get(name).and_then(|rank| self.ranked.get_mut(rank)) {
            change(Arc::make_mut(host));
        }
    }

    pub fn add_job(&mut self, job: &Job) {
        let Some(run) = job.running() else { return };
        for share in by_node(&run.shares) {
            let tenant = Tenant {
                job: job.id,
                user: job.owner.user.clone(),
                group: job.group.clone(),
                takes: share.takes,
                cpus: share.cpus,
                gpus: share.gpus,
                asks_exclusive: job.demand.exclusive,
                phase: run.phase.clone(),
                reservation: run.reservation,
                until: job.walltime().map(|seconds| run.started + run.paused + seconds as Time),
            };
            self.change(&share.node, |host| {
                host.tenants.insert(host.tenants.partition_point(|other| other.job < job.id), tenant);
            });
        }
    }

    pub fn remove_job(&mut self, job: &Job) {
        for share in job.running().iter().flat_map(|run| by_node(&run.shares)) {
            self.change(&share.node, |host| host.tenants.retain(|tenant| tenant.job != job.id));
        }
    }

    pub fn add_reservation(&mut self, reservation: &Reservation) {
        for occurrence in &reservation.occurrences {
            for share in by_node(&occurrence.shares) {
                let booking = Booking {
                    reservation: reservation.number,
                    start: occurrence.start,
                    end: occurrence.end,
                    takes: share.takes,
                    exclusive: reservation.demand.exclusive,
                    maintenance: reservation.maintenance,
                };
                self.change(&share.node, |host| {
                    let key = |booking: &Booking| (booking.start, booking.reservation);
                    host.bookings.insert(host.bookings.partition_point(|other| key(other) < key(&booking)), booking);
                });
            }
        }
    }

    pub fn remove_reservation(&mut self, reservation: &Reservation) {
        let shares = reservation.occurrences.iter().flat_map(|occurrence| &occurrence.shares);
        for node in shares.map(|share| &share.node).collect::<std::collections::BTreeSet<_>>() {
            self.change(node, |host| host.bookings.retain(|booking| booking.reservation != reservation.number));
        }
    }
}

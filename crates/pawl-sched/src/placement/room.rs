//! What one node can give to one job or reservation over a span of time.

use super::backfill_reservations::BackfillReservations;
use super::effort::Effort;
use crate::index::{Booking, Host, Peak};
use crate::limits::satisfies;
use crate::policy::{Policy, PreemptMethod, Victims};
use pawl_model::access::allows_host;
use pawl_model::attribute::{AttributeKey, NodeKey, QueueKey, Resource, Role, key};
use pawl_model::id::same_host;
use pawl_model::job::Phase;
use pawl_model::message::{Lack, Shortage};
use pawl_model::node::{Gpu, Node, Tenant, Unavailability};
use pawl_model::request::{Chunk, Demand, Sharing};
use pawl_model::site::Queue;
use pawl_model::value::{Amounts, Resources, Value};
use pawl_model::{Name, Time, bounds};
use std::ops::Range;

/// A demand for nodes, from `start` until `end`.
#[derive(Clone, Copy)]
pub(crate) struct NodeQuery<'a> {
    pub demand: &'a Demand,
    pub policy: &'a Policy,
    pub now: Time,
    pub start: Time,
    pub end: Option<Time>,
    /// The queue whose tied nodes are the only ones to use; None for the nodes tied to no queue.
    pub tied_to: Option<&'a str>,
    /// None for a reservation.
    pub queue: Option<&'a Queue>,
    /// The resource whose values divide the nodes into sets.
    pub group: Option<&'a Name>,
    pub purpose: Purpose<'a>,
    /// What is reserved for the top jobs. It counts only until `expected_end`.
    pub backfill: &'a BackfillReservations,
    pub expected_end: Option<Time>,
    /// The reservations that let this job in from outside.
    pub admitting_reservations: &'a [u64],
    /// Tenants without a walltime that started after this are taken to have ended by `start`.
    pub lasting_before: Time,
    /// Set for a reservation. A search fails once it is spent.
    pub effort: Option<&'a Effort>,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    Job {
        user: &'a Name,
        group: &'a Name,
        inside: Option<u64>,
        /// Set for a job that may preempt: these are taken to have made way, and jobs that wait to resume do not hold it up.
        displacing: Option<&'a Victims>,
    },
    /// The reservation's own bookings and jobs are no obstacle to it.
    Reservation(u64),
    /// As if every node were up and empty.
    Ever,
    /// The same, without the nodes on which this user has too much.
    EverFor(&'a Name),
    /// As `Ever`, but only the nodes that a job can wait for after a failed start: not those that it avoids, or those outside
    /// its reservation.
    Elsewhere { inside: Option<u64>, among: Among },
}

/// Which nodes count as places that a job could go to.
#[derive(Clone, Copy)]
pub enum Among {
    InService,
    /// Also those that are down or sick, which can come back unasked. Not those that an operator has taken offline.
    Expected,
}

/// Checks what the chunk needs the node to be, as against what it takes from it.
pub fn suits(node: &Node, chunk: &Chunk) -> Result<(), Lack> {
    for (resource, wanted) in chunk.with_role(Role::Needs) {
        let is_its_name = (Resource::Host.is(resource) || Resource::Vnode.is(resource))
            && wanted.as_text().is_some_and(|name| same_host(name, &node.name));
        let is_met = if node.judges_each_gpu(resource) {
            node.facts.iter().flat_map(|facts| &facts.gpus).any(|gpu| gpu.meets(resource, wanted))
        } else {
            is_its_name || satisfies(node.available(resource), wanted)
        };
        if !is_met {
            return Err(Lack::Mismatch { resource: resource.clone(), wanted: wanted.clone() });
        }
    }
    match chunk.properties.iter().find(|word| !node.has_property(word)) {
        Some(word) => Err(Lack::Property(word.clone())),
        None => Ok(()),
    }
}

/// The most `mem` that may be promised while a job that names none runs, if there is such a bound. A node that an admin has declared larger than its hardware is
/// taken at that size, and one that is declared smaller still has the rest for such jobs.
fn most_promised_beside_pool(node: &Node) -> Option<u64> {
    let pool = node.facts.as_ref()?.memory_pool?;
    Some(pool.most.max(node.capacity(Resource::Mem)).saturating_sub(pool.least))
}

fn has_unpromised_memory(node: &Node, held: &Amounts) -> bool {
    most_promised_beside_pool(node).is_none_or(|most| held.get(Resource::Mem.name()) <= most)
}

pub(crate) struct Room<'a> {
    node: &'a Node,
    /// Held by jobs at the start of the query.
    held: Amounts,
    /// The most that jobs and reservations hold at any moment of the query.
    peak: Amounts,
    /// For a job in a reservation: what that has on this node, and what its jobs use of it.
    reserved: Option<(&'a Resources, Amounts)>,
    /// Why a chunk that names no `mem` cannot go here. The query's own chunks do not count against it.
    pool_lack: Option<Lack>,
    /// Set if a reservation or a top job that names no `mem` will need the rest.
    most_promised: Option<u64>,
    pub chunks: u64,
    /// Of jobs and of the query.
    chunks_without_cpus: u64,
    /// The GPUs that jobs or the query's own chunks have, and those that are out of service.
    busy_gpus: Vec<u32>,
    /// How many are out of service and have no job.
    unusable_gpus: u64,
}

impl NodeQuery<'_> {
    /// Returns whether the search may go on.
    pub fn spend(&self, looks: usize) -> bool {
        self.effort.is_none_or(|effort| effort.spend(looks))
    }

    pub fn is_spent(&self) -> bool {
        self.effort.is_some_and(Effort::is_spent)
    }

    /// Whether the tenant holds all its resources, as this query sees it.
    pub fn is_held_by(&self, tenant: &Tenant) -> bool {
        match self.purpose {
            Purpose::Job { displacing: Some(victims), .. } => {
                !tenant.is_suspended() && !victims.contains_key(&tenant.job)
            }
            Purpose::Job { .. } => tenant.phase != Phase::Suspended,
            Purpose::Reservation(own) => tenant.reservation != Some(own),
            Purpose::Ever | Purpose::EverFor(_) | Purpose::Elsewhere { .. } => false,
        }
    }

    /// Whether the tenant still runs at `moment`. Backfill goes by expected ends, and advance reservations by walltimes.
    fn lasts_to(&self, host: &Host, tenant: &Tenant, moment: Time, by_expected_end: bool) -> bool {
        let end = if by_expected_end {
            self.backfill.expected_end(tenant.job).or_else(|| host.expected_end(tenant, self.now))
        } else if matches!(self.purpose, Purpose::Reservation(_)) {
            host.latest_end(tenant, self.now)
        } else {
            tenant.until
        };
        let is_preempted = matches!(self.purpose, Purpose::Job { displacing: Some(victims), .. } if victims.get(&tenant.job).is_some_and(|method| *method != PreemptMethod::Suspend));
        !is_preempted && (moment <= self.now || end.map_or(tenant.since <= self.lasting_before, |end| end > moment))
    }

    /// Whether the jobs that hold the node at the start leave so many CPUs. It costs far less than [`Self::room`].
    pub fn leaves_cpus(&self, host: &Host, cpus: u64) -> bool {
        let is_job = matches!(self.purpose, Purpose::Job { .. });
        host.tenants
            .iter()
            .filter(|tenant| self.is_held_by(tenant) && self.lasts_to(host, tenant, self.start, is_job))
            .try_fold(host.size.cpus, |left, tenant| {
                let left = left.saturating_sub(tenant.takes.amount(Resource::Ncpus).unwrap_or(0));
                (left >= cpus).then_some(left)
            })
            .is_some()
    }

    /// The lists of hosts and partitions of the job and of its queue.
    fn check_named_nodes(&self, node: &Node) -> Result<(), Lack> {
        let partition = || node.settings.get(NodeKey::PARTITION).unwrap_or("DEFAULT");
        let is_among = |names: &[Name], own: &str| names.is_empty() || names.iter().any(|name| same_host(name, own));
        let mismatch = |resource: Resource, wanted| Err(Lack::Mismatch { resource: resource.into(), wanted });
        let extras = self.demand.extras();
        if let Some(host) = extras.image_host.as_ref().filter(|host| *host != node.host()) {
            return mismatch(Resource::Host, Value::Text(host.clone()));
        }
        if !is_among(&extras.hosts, node.host()) {
            return mismatch(Resource::Hostlist, Value::List(extras.hosts.clone()));
        }
        if !extras.partitions.is_empty() && !is_among(&extras.partitions, partition()) {
            return mismatch(Resource::Partition, Value::List(extras.partitions.clone()));
        }
        let Some(queue) = self.queue else { return Ok(()) };
        let hosts = queue.listed_nodes(self.policy.acl_hosts_name_nodes);
        let is_listed = hosts.is_empty() || allows_host(hosts, node.host()) || allows_host(hosts, &node.name);
        let is_in_partition =
            queue.settings.get(QueueKey::PARTITION).is_none_or(|own| own.eq_ignore_ascii_case(partition()));
        if is_listed && is_in_partition { Ok(()) } else { Err(Lack::NotItsNodes) }
    }

    /// Whether the job names the node, as one that clears up there does, or has its checkpoint there.
    fn is_bound_to(&self, node: &Node) -> bool {
        let mut named = self.demand.chunks.iter().filter_map(Chunk::host).chain(&self.demand.extras().image_host);
        named.any(|name| same_host(name, node.host()) || same_host(name, &node.name))
    }

    pub fn admits(&self, host: &Host) -> Result<(), Lack> {
        let settings = &host.node.settings;
        let is_inside =
            matches!(self.purpose, Purpose::Job { inside: Some(_), .. } | Purpose::Elsewhere { inside: Some(_), .. });
        let is_barred = match self.purpose {
            Purpose::Reservation(_) => settings.get(NodeKey::RESV_ENABLE) == Some(false),
            Purpose::Elsewhere { inside: Some(own), .. } => host.bookings.last_end_of(own).is_none(),
            _ => false,
        };
        self.check_named_nodes(&host.node)?;
        if is_barred || host.node.is_split() || (!is_inside && settings.get(NodeKey::QUEUE) != self.tied_to) {
            return Err(Lack::NotItsNodes);
        }
        let is_available = match self.purpose {
            Purpose::Ever | Purpose::EverFor(_) => true,
            Purpose::Elsewhere { among: Among::Expected, .. } => !host.node.state.has(Unavailability::Offline),
            Purpose::Elsewhere { .. } | Purpose::Job { .. } | Purpose::Reservation(_) => host.takes_jobs(),
        };
        if !is_available {
            return Err(Lack::Unavailable);
        }
        if !matches!(self.purpose, Purpose::Ever) && self.demand.extras().avoided_hosts.contains(host.node.host()) {
            return Err(Lack::Avoided);
        }
        if let Purpose::Job { user, .. } | Purpose::EverFor(user) = self.purpose
            && host.node.state.overuse.iter().any(|overuse| overuse.user == *user)
            && !self.is_bound_to(&host.node)
        {
            return Err(Lack::Overused);
        }
        let Purpose::Job { user, group, .. } = self.purpose else { return Ok(()) };
        let is_full = |attribute: AttributeKey<key::Count>, counts: &dyn Fn(&Tenant) -> bool| {
            settings.get(attribute).is_some_and(|most| {
                host.tenants
                    .iter()
                    .filter(|tenant| {
                        self.is_held_by(tenant) && self.lasts_to(host, tenant, self.start, true) && counts(tenant)
                    })
                    .count() as u64
                    >= most
            })
        };
        let full = is_full(NodeKey::MAX_RUNNING, &|_| true)
            || is_full(NodeKey::MAX_USER_RUN, &|tenant| tenant.user == *user)
            || is_full(NodeKey::MAX_GROUP_RUN, &|tenant| tenant.group == *group);
        if full { Err(Lack::NodeLimit) } else { Ok(()) }
    }

    /// Whether the node could take any one of the chunks or, as a vnode, perhaps a part of one.
    pub fn has_room_on(&self, host: &Host) -> bool {
        let Ok(room) = self.room(host) else { return false };
        let fits = |chunk: &Chunk| host.vnode_host.is_some() || room.fits(chunk).is_ok();
        self.demand.chunks.iter().any(|chunk| suits(&host.node, chunk).is_ok() && fits(chunk))
    }

    pub fn room<'h>(&self, host: &'h Host) -> Result<Room<'h>, Lack> {
        self.admits(host)?;
        self.room_beside_others(host, self.demand.sharing())
    }

    /// What its jobs and reservations leave of a node, whether or not a chunk may go there.
    pub fn room_beside_others<'h>(&self, host: &'h Host, sharing: Sharing) -> Result<Room<'h>, Lack> {
        let node = &*host.node;
        let mut room = Room {
            node,
            held: Amounts::NONE,
            peak: Amounts::NONE,
            reserved: None,
            pool_lack: None,
            most_promised: None,
            chunks: 0,
            chunks_without_cpus: 0,
            busy_gpus: Vec::new(),
            unusable_gpus: 0,
        };
        let own = match self.purpose {
            Purpose::Job { inside, .. } => inside,
            Purpose::Reservation(own) => Some(own),
            Purpose::Ever | Purpose::EverFor(_) | Purpose::Elsewhere { .. } => return Ok(room),
        };
        room.held.add(&node.arrangement.withheld, 1);
        let is_job = matches!(self.purpose, Purpose::Job { .. });
        let is_other_user = |tenant: &Tenant| {
            (tenant.is_for_one_user || self.demand.extras().is_for_one_user)
                && matches!(self.purpose, Purpose::Job { user, .. } if *user != tenant.user)
        };
        let mut suspended: Vec<&Tenant> = Vec::new();
        for tenant in host.tenants.iter().filter(|tenant| self.lasts_to(host, tenant, self.start, is_job)) {
            room.busy_gpus.extend(&tenant.gpus);
            room.chunks_without_cpus += tenant.chunks_without_cpus;
            if self.is_held_by(tenant) {
                if node.keeps_apart(sharing, tenant.sharing) || is_other_user(tenant) {
                    return Err(Lack::Exclusive);
                }
                room.held.add(&tenant.takes, 1);
            } else if is_job {
                suspended.push(tenant);
            }
        }
        for gpu in &host.gpus_out_of_service {
            if !room.busy_gpus.contains(gpu) {
                room.busy_gpus.push(*gpu);
                room.unusable_gpus += 1;
            }
        }
        if !suspended.is_empty() {
            room.held.add(&self.policy.kept_while_suspended(host.spare_swap(), suspended.iter().copied()), 1);
        }
        room.peak = room.held.clone();
        if !has_unpromised_memory(node, &room.held) {
            room.pool_lack = Some(Lack::MemoryPromised);
        }

        let period = self.start..self.end.unwrap_or(Time::MAX);
        let except = if own.is_some() { own.as_slice() } else { self.admitting_reservations };
        let booked = host.bookings.peak(period, except);
        if let Purpose::Job { inside: Some(own), .. } = self.purpose {
            let is_its_own = |booking: &&Booking| booking.reservation == own && booking.start <= self.now;
            let booking = host.bookings.at(self.start).find(is_its_own).ok_or(Lack::NotItsNodes)?;
            if booking.sharing == Sharing::Borrowing && sharing != Sharing::Borrowing {
                return Err(Lack::NotItsNodes);
            }
            if !booking.maintenance && booked.is_some_and(|others| others.maintenance) {
                return Err(Lack::Reserved);
            }
            let mut used = Amounts::NONE;
            for tenant in
                host.tenants.iter().filter(|tenant| tenant.reservation == Some(own) && self.is_held_by(tenant))
            {
                used.add(&tenant.takes, 1);
            }
            room.reserved = (booking.sharing != Sharing::Exclusive).then_some((&booking.takes, used));
            return Ok(room);
        }
        let is_in_the_way =
            |booking: &&Booking| booking.end > self.start && self.expected_end.is_none_or(|end| booking.start < end);
        let top_jobs = Vec::from_iter(self.backfill.on(&node.name).iter().filter(is_in_the_way));
        if booked.is_none() && top_jobs.is_empty() {
            return Ok(room);
        }
        for other in booked.iter().chain(&Peak::of(top_jobs.iter().copied())) {
            if other.maintenance || node.keeps_apart(sharing, other.sharing) {
                return Err(Lack::Reserved);
            }
            if other.names_no_memory {
                room.most_promised = most_promised_beside_pool(node);
            }
        }
        Claims { query: self, host, except, top_jobs, suspended }.raise(&mut room.peak);
        if !has_unpromised_memory(node, &room.peak) {
            room.pool_lack.get_or_insert(Lack::Reserved);
        }
        Ok(room)
    }
}

/// All that has a claim on one node while a query lasts.
struct Claims<'a> {
    query: &'a NodeQuery<'a>,
    host: &'a Host,
    /// The reservations that are no obstacle.
    except: &'a [u64],
    top_jobs: Vec<&'a Booking>,
    suspended: Vec<&'a Tenant>,
}

impl Claims<'_> {
    /// To the most that is in use at any moment. Use only rises when a top job or a reservation starts.
    fn raise(&self, peak: &mut Amounts) {
        let mut raise_over = |period: Range<Time>, by_expected_end: bool| {
            let moment = period.start;
            match self.host.bookings.peak(period, self.except) {
                Some(booked) => peak.raise_to(&self.with_jobs(booked.takes, moment, by_expected_end)),
                None if by_expected_end => peak.raise_to(&self.with_jobs(Amounts::NONE, moment, true)),
                None => {}
            }
        };
        for top_job in &self.top_jobs {
            let moment = top_job.start.max(self.query.start);
            raise_over(moment..moment + 1, true);
        }
        // The timeline is asked once for each stretch in which no job comes or goes.
        let end = self.query.end.unwrap_or(Time::MAX);
        let mut next = Some(self.query.start).filter(|_| !self.host.bookings.is_empty());
        while let Some(start) = next.filter(|start| *start < end) {
            let until = self.changes().filter(|change| *change > start).fold(end, Time::min);
            raise_over(start..until, false);
            next = self.host.bookings.next_start(until);
        }
    }

    /// When what the jobs hold may change.
    fn changes(&self) -> impl Iterator<Item = Time> {
        let of_tenants = self.host.tenants.iter().flat_map(|tenant| [tenant.until, self.covered_until(tenant)]);
        let of_top_jobs = self.top_jobs.iter().flat_map(|booking| [booking.start, booking.end]);
        of_tenants.flatten().chain(of_top_jobs).chain([self.query.now + 1])
    }

    /// Until then a job in a reservation holds nothing beyond that reservation's bookings.
    fn covered_until(&self, tenant: &Tenant) -> Option<Time> {
        let own = tenant.reservation.filter(|own| !self.except.contains(own))?;
        self.host.bookings.at(self.query.now).find(|booking| booking.reservation == own)?;
        self.host.bookings.last_end_of(own)
    }

    /// `used`, and what running, suspended and top jobs hold at a moment.
    fn with_jobs(&self, mut used: Amounts, moment: Time, by_expected_end: bool) -> Amounts {
        let query = self.query;
        for booking in self.top_jobs.iter().filter(|booking| (booking.start..booking.end).contains(&moment)) {
            used.add(&booking.takes, 1);
        }
        let lasts = |tenant: &Tenant| query.lasts_to(self.host, tenant, moment, by_expected_end);
        for tenant in self.host.tenants.iter().filter(|tenant| query.is_held_by(tenant) && lasts(tenant)) {
            if self.covered_until(tenant).is_none_or(|until| until <= moment) {
                used.add(&tenant.takes, 1);
            }
        }
        if !self.suspended.is_empty() {
            let lasting = self.suspended.iter().copied().filter(|tenant| lasts(tenant));
            used.add(&query.policy.kept_while_suspended(self.host.spare_swap(), lasting), 1);
        }
        used
    }
}

impl Room<'_> {
    /// What the node has of a resource or, for a job in a reservation, what that has of it here.
    pub fn total(&self, resource: &str) -> u64 {
        let reserved = self.reserved.as_ref().and_then(|(takes, _)| takes.amount(resource));
        reserved.unwrap_or_else(|| self.node.capacity(resource))
    }

    fn usable(&self, resource: &str) -> u64 {
        let unusable = if self.unusable_gpus > 0 && Resource::Ngpus.is(resource) { self.unusable_gpus } else { 0 };
        self.node.capacity(resource).saturating_sub(unusable)
    }

    /// What is free of a resource if reservations to come are left aside.
    pub fn free(&self, resource: &str) -> u64 {
        let free = self.usable(resource).saturating_sub(self.held.get(resource));
        match self.reserved.as_ref().and_then(|(takes, used)| Some((takes.amount(resource)?, used))) {
            Some((reserved, used)) => free.min(reserved.saturating_sub(used.get(resource))),
            None => free,
        }
    }

    /// What is free for as long as the query lasts.
    pub fn left(&self, resource: impl AsRef<str>) -> u64 {
        let resource = resource.as_ref();
        let bound = self.most_promised.filter(|_| Resource::Mem.is(resource)).unwrap_or(u64::MAX);
        self.free(resource).min(self.usable(resource).min(bound).saturating_sub(self.peak.get(resource)))
    }

    /// How many copies of the chunk fit: at least one, or else why none does.
    pub fn fits(&self, chunk: &Chunk) -> Result<u64, Lack> {
        let mut copies = u64::MAX;
        if chunk.cpus() == 0 {
            copies = bounds::CHUNKS_WITHOUT_CPUS.saturating_sub(self.chunks_without_cpus);
            if copies == 0 {
                return Err(Lack::NodeLimit);
            }
        }
        for (resource, wanted) in chunk.with_role(Role::Takes) {
            let Some(each) = wanted.amount().filter(|each| *each > 0) else { continue };
            let free = self.free(resource);
            if free < each {
                let free = wanted.with_amount(free);
                let total = wanted.with_amount(self.total(resource));
                return Err(Lack::Amount(Box::new(Shortage {
                    resource: resource.clone(),
                    wanted: wanted.clone(),
                    free,
                    total,
                })));
            }
            copies = copies.min(self.left(resource) / each);
        }
        if let Some(lack) = &self.pool_lack
            && chunk.amount(Resource::Mem).unwrap_or(0) == 0
        {
            return Err(lack.clone());
        }
        if let Some((free, each)) = self.suitable_gpus(chunk).map(|(gpus, each)| (gpus.len(), each)) {
            let [wanted, free_now, total] =
                [each as u64, free as u64, self.node.capacity(Resource::Ngpus)].map(Value::count);
            if free < each {
                return Err(Lack::Amount(Box::new(Shortage {
                    resource: Resource::Ngpus.into(),
                    wanted,
                    free: free_now,
                    total,
                })));
            }
            copies = copies.min((free / each) as u64);
        }
        if copies == 0 { Err(Lack::Reserved) } else { Ok(copies) }
    }

    /// Whether a part of the chunk may go here, whatever the amounts.
    pub fn takes_part_of(&self, chunk: &Chunk) -> bool {
        (chunk.cpus() > 0 || self.chunks_without_cpus < bounds::CHUNKS_WITHOUT_CPUS)
            && (self.pool_lack.is_none() || chunk.amount(Resource::Mem).unwrap_or(0) > 0)
    }

    /// What is left of a resource, counting only the GPUs that suit the chunk.
    pub fn left_for(&self, chunk: &Chunk, resource: &str) -> u64 {
        let suitable = if Resource::Ngpus.is(resource) { self.suitable_gpus(chunk) } else { None };
        self.left(resource).min(suitable.map_or(u64::MAX, |(gpus, _)| gpus.len() as u64))
    }

    /// The free GPUs that suit a chunk and how many it takes, unless any GPU would do.
    fn suitable_gpus(&self, chunk: &Chunk) -> Option<(Vec<u32>, usize)> {
        let each = chunk.amount(Resource::Ngpus).filter(|each| *each > 0)? as usize;
        let needs: Vec<_> = chunk.with_role(Role::Needs).filter(|(name, _)| self.node.judges_each_gpu(name)).collect();
        let all = &self.node.facts.as_ref()?.gpus;
        let suits = |gpu: &Gpu| needs.iter().all(|(name, wanted)| gpu.meets(name, wanted));
        if all.iter().all(suits) {
            return None;
        }
        let own = self.node.domains().into_iter().flat_map(|domain| domain.gpus);
        Some((
            own.filter(|gpu| !self.busy_gpus.contains(gpu) && self.node.gpu(*gpu).is_some_and(suits)).collect(),
            each,
        ))
    }

    /// For one copy of a chunk that fits.
    pub fn pick_gpus(&mut self, chunk: &Chunk) -> Vec<u32> {
        let picked = self.suitable_gpus(chunk).map(|(gpus, each)| gpus[..each].to_vec()).unwrap_or_default();
        self.busy_gpus.extend(&picked);
        picked
    }

    pub fn take(&mut self, chunk: &Chunk, takes: &Resources, copies: u64) {
        if chunk.cpus() == 0 {
            self.chunks_without_cpus += copies;
        }
        self.use_up(takes, copies);
        self.chunks += copies;
    }

    pub fn use_up(&mut self, takes: &Resources, copies: u64) {
        if let Some((_, used)) = &mut self.reserved {
            used.add(takes, copies);
        }
        self.held.add(takes, copies);
        self.peak.add(takes, copies);
    }
}

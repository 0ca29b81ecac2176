//! Whether and where one job or reservation fits.

use super::backfill_reservations::BackfillReservations;
use super::effort::Effort;
use super::filling::{allocate, with_idle_vnodes};
use super::first_fit::{Search, note, place, place_beside, place_on};
use super::room::{Among, NodeQuery, Purpose};
use super::slots::number_slots;
use crate::index::{Host, by_node};
use crate::job::least_walltime;
use crate::limits::{pool_shortage, pool_shortages, running_breach};
use crate::policy::{PreemptMethod, Victims};
use crate::view::View;
use pawl_model::access::{allows_group, allows_user};
use pawl_model::attribute::{AttributeKey, QueueKey, ReservationKey, Resource, SchedulerKey, ServerKey, key};
use pawl_model::job::{AllocatedChunk, Job, Walltime};
use pawl_model::message::{Lack, Wait};
use pawl_model::request::{Chunk, Demand};
use pawl_model::reservation::Reservation;
use pawl_model::site::Queue;
use pawl_model::value::Amounts;
use pawl_model::{Name, Time, bounds};
use std::collections::BTreeSet;

/// How many walltimes are tried for a job that shrinks to fit.
const MOST_OBSTACLES: usize = 16;

/// A proposal to start a job.
#[derive(Debug, Default)]
pub struct Start {
    pub chunks: Vec<AllocatedChunk>,
    pub reservation: Option<u64>,
    /// The jobs to suspend first.
    pub victims: Victims,
    /// For a job that shrinks to fit.
    pub walltime: Option<u64>,
}

impl Start {
    /// A suspended job makes way at once. For any other victim the start must wait.
    pub fn is_immediate(&self) -> bool {
        self.victims.values().all(|method| *method == PreemptMethod::Suspend)
    }
}

/// One job, with all that its placement depends on except its start time and its length.
#[derive(Clone)]
pub(crate) struct JobRequest<'a> {
    pub view: View<'a>,
    pub job: &'a Job,
    pub queue: &'a Queue,
    pub backfill: &'a BackfillReservations,
    /// How long it is taken to run where it might delay the jobs ahead, if not for its walltime.
    pub expected: Option<u64>,
    /// It may hold its nodes for so many seconds past its walltime.
    pub kill_delay: u64,
    /// The advance reservations that let this job in from outside.
    admitting_reservations: Vec<u64>,
    group: Option<&'a Name>,
}

/// For a reservation that is open to any queue.
fn admits(held: &Reservation, job: &Job) -> bool {
    let settings = &held.settings;
    let lists = |attribute: AttributeKey<key::List>, own: Option<&str>| {
        settings.get(attribute).iter().any(|name| Some(&**name) == own)
    };
    allows_user(settings.get(ReservationKey::AUTHORIZED_USERS), &job.owner)
        || allows_group(settings.get(ReservationKey::AUTHORIZED_GROUPS), &job.owner.groups)
        || lists(ReservationKey::AUTHORIZED_ACCOUNTS, job.spec.account())
        || lists(ReservationKey::AUTHORIZED_QUEUES, Some(&job.queue))
        || lists(ReservationKey::AUTHORIZED_QOS, job.spec.demand.extras().qos.as_deref())
}

impl<'a> JobRequest<'a> {
    pub fn new(view: View<'a>, job: &'a Job, queue: &'a Queue, backfill: &'a BackfillReservations) -> Self {
        let open = view.reservation_times.open_to_any_queue().iter().copied();
        let admitting_reservations =
            open.filter(|number| queue.reservation.is_none() && admits(&view.reservations[number], job)).collect();
        let mut request = Self {
            view,
            job,
            queue,
            backfill,
            expected: job.spec.scheduling.soft_walltime,
            kill_delay: job.kill_delay_at_limit(Some(queue), view.server),
            admitting_reservations,
            group: job.spec.demand.group.as_ref(),
        };
        if request.group.is_none()
            && job.spec.demand.chunk_count() > 1
            && view.server.settings.is_on(ServerKey::NODE_GROUP_ENABLE)
        {
            // The first key with a set that could hold the job. If there is none, the job spans sets.
            let of_queue = queue.settings.get(QueueKey::NODE_GROUP_KEY);
            let keys = if of_queue.is_empty() { view.server.settings.get(ServerKey::NODE_GROUP_KEY) } else { of_queue };
            let could_hold = |key: &&Name| {
                place(
                    view.hosts,
                    &NodeQuery { purpose: Purpose::Ever, group: Some(key), ..request.query(view.now, None) },
                    Search::BySize,
                )
                .is_ok()
            };
            request.group = keys
                .iter()
                .find(could_hold)
                .or(keys.first().filter(|_| view.server.scheduler.is_on(SchedulerKey::DO_NOT_SPAN_PSETS)));
        }
        request
    }

    /// Whether nodes that hold this job would also hold a similar one that asks for less. First fit does not promise that
    /// for a request of several parts, and a smaller job may be kept to a placement set that a larger one spans.
    pub fn is_monotonic(&self) -> bool {
        self.job.spec.demand.chunks.len() == 1 && self.group == self.job.spec.demand.group.as_ref()
    }

    /// The same job, kept clear of these backfill reservations.
    pub fn around<'b>(&self, backfill: &'b BackfillReservations) -> JobRequest<'b>
    where
        'a: 'b,
    {
        JobRequest { backfill, ..self.clone() }
    }

    /// `length` is a walltime.
    pub fn query(&self, start: Time, length: Option<u64>) -> NodeQuery<'_> {
        let Self { view, job, queue, .. } = self;
        let reservation = queue.reservation.and_then(|number| view.reservations.get(&number));
        let after = |length: Option<u64>| length.map(|seconds| start + seconds.max(1) as Time);
        let killed = after(length).map(|end| end + self.kill_delay as Time);
        let end = [killed, reservation.map(|held| held.next().end.max(start + 1))].into_iter().flatten().min();
        NodeQuery {
            demand: &job.spec.demand,
            policy: view.policy,
            now: view.now,
            start,
            end,
            tied_to: Some(&*queue.name).filter(|name| view.hosts.has_tied_to(name)),
            queue: Some(queue),
            group: self.group,
            purpose: self.purpose(None),
            backfill: self.backfill,
            expected_end: [end, after(self.expected)].into_iter().flatten().min(),
            admitting_reservations: &self.admitting_reservations,
            lasting_before: Time::MAX,
            effort: None,
        }
    }

    pub fn query_of_empty_nodes(&self) -> NodeQuery<'_> {
        NodeQuery { purpose: Purpose::Ever, ..self.query(self.view.now, None) }
    }

    /// Why no nodes could hold the job even if they were all up and empty.
    pub fn never_fits(&self) -> Option<Lack> {
        if self.queue.reservation.is_some() {
            return None;
        }
        let lack = |search| place(self.view.hosts, &self.query_of_empty_nodes(), search).err();
        lack(Search::BySize).and_then(|_| lack(Search::Thorough))
    }

    /// Whether it needs nodes on which its owner has left too much. In a reservation it is taken to.
    pub fn is_kept_off_by_overuse(&self) -> bool {
        let user = &self.job.owner.user;
        let fits = || {
            let query = NodeQuery { purpose: Purpose::EverFor(user), ..self.query_of_empty_nodes() };
            place(self.view.hosts, &query, Search::Thorough).is_ok()
        };
        self.view.hosts.is_overused_by(user) && (self.queue.reservation.is_some() || !fits())
    }

    pub fn purpose<'p>(&'p self, displacing: Option<&'p Victims>) -> Purpose<'p> {
        Purpose::Job { user: &self.job.owner.user, group: self.job.group(), inside: self.queue.reservation, displacing }
    }

    /// The longest walltime that the calendar allows from then on; None for any.
    pub fn allowance(&self, start: Time) -> Result<Option<u64>, Wait> {
        let Some(allowed) = self.view.policy.calendar.allowance(&self.queue.name, start, self.view.zone)? else {
            return Ok(None);
        };
        let longest = (allowed.seconds as u64).checked_sub(self.kill_delay);
        match (least_walltime(self.job), longest) {
            (Some(least), Some(longest)) if least <= longest => Ok(Some(longest)),
            _ => Err(allowed.wait),
        }
    }

    /// What keeps a job waiting before any node is looked at.
    pub fn gate(&self) -> Option<Wait> {
        let Self { view, job, queue, .. } = self;
        let array = job.id.index.and_then(|_| view.jobs.get(&job.id.parent())).map_or(*job, |parent| parent);
        if queue.is_route() {
            Some(Wait::Unrouted)
        } else if queue.reservation.and_then(|number| view.reservations.get(&number)).is_some_and(|held| !held.begun) {
            Some(Wait::ReservationNotBegun)
        } else if !queue.settings.is_on(QueueKey::STARTED) {
            Some(Wait::QueueStopped)
        } else if !view.server.settings.is_on(ServerKey::SCHEDULING) {
            Some(Wait::SchedulingOff)
        } else if let Some(node) = view.hosts.filled_by(job) {
            Some(Wait::FilledNode(node.clone()))
        } else if array
            .array
            .as_ref()
            .zip(array.spec.scheduling.array_cap)
            .is_some_and(|(array, cap)| array.running >= cap)
        {
            Some(Wait::ArrayCap)
        } else {
            self.allowance(view.now)
                .err()
                .or_else(|| running_breach(view, job))
                .or_else(|| view.dynamic.wait(job, view.now))
                .or_else(|| pool_shortage(view, queue, job))
        }
    }

    /// The walltimes at which something would be in the job's way, the longest first.
    pub fn obstacles(&self) -> Vec<u64> {
        let booked = self.view.reservation_times.starts_from(self.view.now + self.kill_delay as Time + 1);
        let mut lengths: Vec<u64> = booked
            .take(MOST_OBSTACLES)
            .chain(self.backfill.starts())
            .filter_map(|start| (start - self.view.now - self.kill_delay as Time).try_into().ok())
            .filter(|length| *length > 0)
            .collect();
        lengths.sort_unstable();
        lengths.dedup();
        lengths.truncate(MOST_OBSTACLES);
        lengths.into_iter().rev().collect()
    }

    pub fn place_for(&self, length: Option<u64>, search: Search) -> Result<Vec<AllocatedChunk>, Lack> {
        let query = self.query(self.view.now, length);
        if !self.backfill.leave_resources_for(self.job, query.expected_end) {
            return Err(Lack::Reserved);
        }
        place(self.view.hosts, &query, search)
    }

    /// Where it can start now, and for as long as it can if it shrinks to fit.
    pub fn fit(&self, search: Search) -> Result<Start, Lack> {
        let start =
            |chunks, walltime| Start { chunks, walltime, reservation: self.queue.reservation, victims: Victims::new() };
        let Walltime::Shrinks { least, most } = self.job.spec.walltime else {
            return self.place_for(self.job.walltime(), search).map(|chunks| start(chunks, None));
        };
        let most = [most, self.allowance(self.view.now).ok().flatten()].into_iter().flatten().min();
        let shorter =
            self.obstacles().into_iter().filter(|length| *length > least && most.is_none_or(|most| *length < most));
        let mut worst = Lack::NoNodes;
        for length in [most].into_iter().chain(shorter.chain([least]).map(Some)) {
            match self.place_for(length, search) {
                Ok(chunks) => return Ok(start(chunks, length)),
                Err(lack) => note(&mut worst, lack),
            }
        }
        Err(worst)
    }

    pub fn number_slots(&self, mut start: Start) -> Start {
        number_slots(self.view.hosts, &mut start.chunks, |tenant| {
            !tenant.is_suspended() && !start.victims.contains_key(&tenant.job)
        });
        start
    }
}

impl View<'_> {
    /// Looks at the nodes alone, whatever the limits, the state of the queue and the jobs ahead.
    pub fn find_nodes(&self, job: &Job, queue: &Queue) -> Result<Start, Lack> {
        let request = JobRequest::new(*self, job, queue, BackfillReservations::NONE);
        request.fit(Search::Thorough).map(|start| request.number_slots(start))
    }

    /// Whether the job has any nodes to wait for besides those that it avoids.
    pub fn fits_elsewhere(&self, job: &Job, among: Among) -> bool {
        let Some(queue) = self.queues.get(&job.queue) else { return false };
        let request = JobRequest::new(*self, job, queue, BackfillReservations::NONE);
        let purpose = Purpose::Elsewhere { inside: queue.reservation, among };
        place(self.hosts, &NodeQuery { purpose, ..request.query(self.now, None) }, Search::BySize).is_ok()
    }
}

/// A start on the nodes that an operator chose, whatever is on them.
pub fn force(view: &View, chosen: &[(Name, Chunk)]) -> Start {
    let mut chunks: Vec<AllocatedChunk> =
        chosen.iter().filter_map(|(node, chunk)| Some(allocate(view.hosts.get(node)?, chunk))).collect();
    number_slots(view.hosts, &mut chunks, |tenant| !tenant.is_suspended());
    Start { chunks, ..Start::default() }
}

/// The chunks of a displaced job, once its nodes and its limits have room for it again.
pub fn resume(view: &View, job: &Job) -> Option<Vec<AllocatedChunk>> {
    if running_breach(view, job).is_some() {
        return None;
    }
    for allocated in by_node(job.running()?.allocation.chunks()) {
        let host = view.hosts.get(&allocated.node).filter(|host| !host.is_in_maintenance())?;
        let sharing = allocated.sharing(job.spec.demand.sharing());
        let mut wanted = Amounts::NONE;
        wanted.add(&allocated.takes, 1);
        let mut used = Amounts::NONE;
        for tenant in host.tenants.iter().filter(|tenant| !tenant.is_suspended()) {
            if host.node.keeps_apart(sharing, tenant.sharing) {
                return None;
            }
            used.add(&tenant.takes, 1);
        }
        // A job that was forced onto too small a node resumes when it has the node to itself.
        let fits = |name: &Name| {
            used.get(name) == 0 || used.get(name).saturating_add(wanted.get(name)) <= host.node.capacity(name)
        };
        if !wanted.names().all(fits) {
            return None;
        }
    }
    resume_in_place(view, job)
}

/// The chunks with which a suspended job goes on, whatever is on its nodes. It gets other CPUs if its own are taken.
/// None while its queue or the server lacks something that it has given up.
pub fn resume_in_place(view: &View, job: &Job) -> Option<Vec<AllocatedChunk>> {
    if shortage_to_resume(view, job).is_some() {
        return None;
    }
    let mut chunks = job.running()?.allocation.chunks().to_vec();
    number_slots(view.hosts, &mut chunks, |tenant| !tenant.is_suspended());
    Some(chunks)
}

/// What a suspended job has given up, and its queue or the server now lacks.
pub(crate) fn shortage_to_resume(view: &View, job: &Job) -> Option<Wait> {
    let run = job.running()?;
    let shortages = pool_shortages(view, view.queues.get(&job.queue)?, &job.spec.demand, &job.spec.resources);
    let has_kept = |resource: &Name| job.kept_if_suspended(&run.released).has(Resource::counted_for(resource));
    let (queue, shortage) = shortages.into_iter().find(|(_, shortage)| !has_kept(&shortage.resource))?;
    Some(Wait::Pool { queue, shortage: Box::new(shortage) })
}

/// Nodes for one occurrence of the reservation with this number.
pub fn reserve(
    view: &View,
    number: u64,
    demand: &Demand,
    start: Time,
    end: Time,
    effort: &Effort,
) -> Result<Vec<AllocatedChunk>, Lack> {
    let query = NodeQuery { effort: Some(effort), ..reservation_query(view, number, demand, start, end) };
    place(view.hosts, &query, Search::Thorough)
}

/// As [`reserve`], on the nodes of an earlier occurrence and ever more of their neighbours, which are most likely alike.
pub fn reserve_again(
    view: &View,
    number: u64,
    demand: &Demand,
    start: Time,
    end: Time,
    earlier: &[AllocatedChunk],
    effort: &Effort,
) -> Option<Vec<AllocatedChunk>> {
    let mut nodes = Vec::from_iter(earlier.iter().filter_map(|chunk| view.hosts.get(&chunk.node)));
    nodes.sort_by_key(|host| host.order);
    nodes.dedup_by_key(|host| host.order);
    let query = NodeQuery { effort: Some(effort), ..reservation_query(view, number, demand, start, end) };
    let [first, last] = [nodes.first()?.order, nodes.last()?.order];
    let reaches = std::iter::successors(Some(nodes.len()), |reach| Some(4 * reach));
    [0].into_iter().chain(reaches.take_while(|reach| *reach < view.hosts.len() / 4)).find_map(|reach| {
        let near = nodes.iter().copied().chain(view.hosts.beyond(first, last, reach));
        place_on(view.hosts, Box::new(near), &query).ok()
    })
}

/// Nodes for some chunks of an occurrence whose other chunks stay on the nodes in `kept`. Each part of the demand gets
/// as many of its chunks as there is room for.
pub fn reserve_beside(
    view: &View,
    kept: &BTreeSet<&Name>,
    demand: &Demand,
    start: Time,
    end: Time,
    effort: &Effort,
) -> Vec<Vec<AllocatedChunk>> {
    // No reservation has the number 0, so the chunks that stay take room as any others do.
    let query = NodeQuery { effort: Some(effort), ..reservation_query(view, 0, demand, start, end) };
    place_beside(view.hosts, &query, kept)
}

/// The chunks of an occurrence, with the idle vnodes of the hosts that it takes whole.
pub fn reserve_rest_of_hosts(
    view: &View,
    number: u64,
    demand: &Demand,
    start: Time,
    end: Time,
    chunks: Vec<AllocatedChunk>,
) -> Vec<AllocatedChunk> {
    with_idle_vnodes(view.hosts, &reservation_query(view, number, demand, start, end), chunks)
}

/// Whether the node could give any one chunk of the demand to the reservation with this number.
pub fn has_room_to_reserve(view: &View, host: &Host, number: u64, demand: &Demand, start: Time, end: Time) -> bool {
    reservation_query(view, number, demand, start, end).has_room_on(host)
}

/// Whether the nodes in service could hold a reservation if they were empty.
pub fn could_reserve(view: &View, demand: &Demand) -> bool {
    let purpose = Purpose::Elsewhere { inside: None, among: Among::InService };
    let effort = Effort::up_to(bounds::RESERVATION_LOOKS);
    let query = NodeQuery { purpose, effort: Some(&effort), ..reservation_query(view, 0, demand, view.now, Time::MAX) };
    place(view.hosts, &query, Search::Thorough).is_ok()
}

fn reservation_query<'a>(view: &View<'a>, number: u64, demand: &'a Demand, start: Time, end: Time) -> NodeQuery<'a> {
    NodeQuery {
        demand,
        policy: view.policy,
        now: view.now,
        start,
        end: Some(end),
        tied_to: None,
        queue: None,
        group: demand.group.as_ref(),
        purpose: Purpose::Reservation(number),
        backfill: BackfillReservations::NONE,
        expected_end: None,
        admitting_reservations: &[],
        lasting_before: Time::MAX,
        effort: None,
    }
}

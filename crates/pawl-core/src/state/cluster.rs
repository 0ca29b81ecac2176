//! The live state and its indexes, in persistent collections so that a snapshot costs nothing.

use super::StartRecord;
use super::counts::JobCounts;
use super::edges::Edges;
use super::reservation_index::ReservationIndex;
use super::runone::RunoneGroups;
use super::schedulers::Schedulers;
use imbl::{OrdMap, OrdSet};
use pawl_model::attribute::Catalog;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Phase, Review, State};
use pawl_model::message::{Saved, Shutdown};
use pawl_model::node::{Applicant, Invitation, Key, Peer, Reachability};
use pawl_model::reservation::Reservation;
use pawl_model::site::{Hook, PastRun, Queue, Server};
use pawl_model::{Name, Time, bounds};
use pawl_sched::{DynamicResources, EligibleJobs, Hosts, LimitsInUse, LocalZone, ReservationUpdate, UsageCounts, View};
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub server: Arc<Server>,
    pub catalog: Catalog,
    pub(crate) schedulers: Schedulers,
    /// Each user's latest jobs, for the learned policy.
    pub(crate) past_runs: OrdMap<Name, Arc<Vec<PastRun>>>,
    pub(crate) zone: LocalZone,
    pub(crate) hooks: Arc<Vec<Arc<Hook>>>,
    pub(crate) next_number: u64,
    pub(crate) queues: OrdMap<Name, Arc<Queue>>,
    pub(crate) reservations: OrdMap<u64, Arc<Reservation>>,
    /// The reservations that have lost a node, as of the changes that `hosts` no longer lists.
    pub(crate) degraded: OrdSet<u64>,
    /// The resources that each queue, and with no name the server, has assigned at some time. As in PBS they stay listed
    /// at zero, and are not stored.
    pub(crate) once_assigned: OrdMap<Option<Name>, OrdSet<Name>>,
    pub(crate) limits_in_use: LimitsInUse,
    pub(crate) dynamic: DynamicResources,
    /// Beyond that of every queue.
    pub(crate) next_queue_position: u64,
    /// The jobs that have not ended.
    pub(crate) jobs: OrdMap<JobId, Arc<Job>>,
    /// By the job that has moved on, which may have ended.
    pub(crate) reviews: OrdMap<JobId, Arc<Review>>,
    pub(crate) hosts: Hosts,
    pub(crate) start_records: OrdMap<Name, StartRecord>,
    /// When a job last left each node. To store it would cost a write for each node of each job.
    pub(crate) last_used: OrdMap<Name, Time>,
    /// The hosts that are out for their failed starts, with the uptime at which each is tried again.
    pub(crate) taken_out: OrdMap<Name, u64>,
    pub(crate) peers: OrdMap<Name, Arc<Peer>>,
    pub(crate) peer_names: OrdMap<Key, Name>,
    pub(crate) invitations: Arc<Vec<Invitation>>,
    /// With when each last asked. They are not stored.
    pub(crate) applicants: OrdMap<Key, (Time, Applicant)>,
    pub(crate) indexes: Indexes,
    /// With the uptime at which it was asked for.
    pub(crate) shutdown: Option<(Shutdown, u64)>,
    /// The jobs from this number on were admitted under the present settings.
    pub(crate) rules_since: u64,
}

/// Derived from the jobs and the reservations, and once loaded changed only when one of those is put.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Indexes {
    pub usage_counts: UsageCounts,
    pub counts: JobCounts,
    pub edges: Edges,
    pub runone: RunoneGroups,
    pub reservations: ReservationIndex,
    pub deferred: OrdSet<(Time, JobId)>,
    /// The waiting jobs that avoid some hosts, by when they stop doing so.
    pub avoiding: OrdSet<(Time, JobId)>,
    /// The jobs that have an attempt, and the arrays that have begun.
    pub started: OrdSet<JobId>,
    pub displaced: OrdSet<JobId>,
    /// The jobs for which a `qrun` has preempted others.
    pub awaiting_victims: OrdSet<JobId>,
    /// The jobs whose sisters are being cleaned, by when their script ended.
    pub cleaning: OrdSet<(Time, JobId)>,
    /// The running jobs that a forced `qrerun` has told to stop.
    pub forced_reruns: OrdSet<JobId>,
    /// The bytes of each owner's large jobs, for those who have any.
    pub large_jobs: OrdMap<Name, u64>,
    /// The jobs that wait for their `postqueuejob` hooks, of each owner who has any.
    pub awaiting_hooks: OrdMap<Name, OrdSet<JobId>>,
    /// The jobs of each routing queue that has any, by when they entered it.
    pub unrouted: OrdMap<Name, OrdSet<(Time, JobId)>>,
}

fn toggle<T: Ord + Clone>(set: &mut OrdSet<T>, item: T, present: bool) {
    if present {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}

impl Cluster {
    pub fn restore(saved: Saved) -> Self {
        let mut cluster = Self {
            past_runs: saved.past_runs.into_iter().map(|(user, past)| (user, Arc::new(past))).collect(),
            catalog: Catalog { site: Arc::new(saved.resources) },
            hooks: Arc::new(saved.hooks.unwrap_or_else(|| vec![Arc::new(Hook::cgroups())])),
            next_number: saved.next_number,
            queues: saved.queues.into_iter().map(|queue| (queue.name.clone(), Arc::new(queue))).collect(),
            invitations: Arc::new(saved.invitations),
            reviews: saved.reviews.into_iter().map(|(id, review)| (id, Arc::new(review))).collect(),
            ..Self::default()
        };
        cluster.put_server(saved.server.unwrap_or_default());
        for peer in saved.peers {
            cluster.index_peer(&peer.name.clone(), Some(Arc::new(Peer { is_connected: false, ..peer })));
        }
        for mut node in saved.nodes {
            node.state.reachability = Reachability::Unknown;
            node.state.absence = None;
            cluster.hosts.put_node(Arc::new(node));
        }
        cluster.regroup();
        cluster.schedulers.default.balances = saved.balances.into_iter().collect();
        for (name, payer, balance) in saved.scheduler_balances {
            if let Ok(id) = cluster.scheduler_named(&name) {
                cluster.schedulers[id].balances.insert(payer, balance);
            }
        }
        for reservation in saved.reservations {
            cluster.put_reservation(reservation.number, Some(Arc::new(reservation)));
        }
        for queue in cluster.queues.values() {
            cluster.next_queue_position = cluster.next_queue_position.max(queue.position + 1);
            if queue.reservation.is_some_and(|number| !cluster.reservations.contains_key(&number)) {
                cluster.indexes.reservations.closed_queues.insert(queue.name.clone());
            }
        }
        cluster.put_all_jobs(saved.jobs.into_iter().map(Arc::new));
        cluster
    }

    pub(crate) fn put_server(&mut self, server: Server) {
        let old = std::mem::replace(&mut self.server, Arc::new(server));
        if !self.server.divides_as(&old) {
            self.regroup();
        }
        self.follow_server();
        self.dynamic.follow(&self.server.scheduler, self.jobs.values().map(|job| &**job));
        self.hosts.set_allocation(self.schedulers.default.policy.allocation);
        self.on_rules_changed();
    }

    /// After a job of the queue has started.
    pub(crate) fn note_assigned(&mut self, queue: &Name) {
        let amounts = self.indexes.usage_counts.assigned(Some(queue));
        for scope in [None, Some(queue.clone())] {
            for name in amounts.names() {
                if !self.once_assigned.get(&scope).is_some_and(|known| known.contains(name)) {
                    self.once_assigned.entry(scope.clone()).or_default().insert(name.clone());
                }
            }
        }
    }

    /// After any change to the settings that hold limits.
    pub(crate) fn on_rules_changed(&mut self) {
        self.rules_since = self.next_number;
        let of_queues = self.queues.values().map(|queue| &queue.settings);
        let of_qos = self.server.qos.iter().map(|(_, settings)| settings);
        self.limits_in_use = LimitsInUse::of(of_queues.chain(of_qos).chain([&self.server.settings]));
        let is_detailed = self.limits_in_use.any;
        if is_detailed != self.indexes.usage_counts.is_detailed() {
            self.indexes.usage_counts = UsageCounts::new(is_detailed);
            for job in self.jobs.values() {
                self.indexes.usage_counts.add_job(job);
            }
            if self.schedulers.is_divided() {
                self.regroup();
            }
        }
    }

    /// Adds, replaces or removes a queue. Each reservation has one, so the others are looked at only if it has limits.
    pub(crate) fn put_queue(&mut self, name: &Name, queue: Option<Arc<Queue>>) {
        let old = match &queue {
            Some(queue) => {
                self.next_queue_position = self.next_queue_position.max(queue.position + 1);
                self.queues.insert(name.clone(), queue.clone())
            }
            None => {
                self.indexes.reservations.closed_queues.remove(name);
                self.once_assigned.remove(&Some(name.clone()));
                self.queues.remove(name)
            }
        };
        if let Some(queue) = &queue {
            self.assign_queue(old.as_deref(), queue);
        }
        self.rules_since = self.next_number;
        if LimitsInUse::of(old.iter().chain(&queue).map(|queue| &queue.settings)).any {
            self.on_rules_changed();
        }
    }

    /// All nodes and jobs, for what no partition bounds. To place a job, [`Self::view_for`] is needed.
    pub(crate) fn view(&self, now: Time) -> View<'_> {
        let default = &self.schedulers.default;
        View {
            server: &self.server,
            policy: &default.policy,
            queues: &self.queues,
            reservations: &self.reservations,
            reservation_times: &self.indexes.reservations.times,
            jobs: &self.jobs,
            hosts: &self.hosts,
            usage_counts: &self.indexes.usage_counts,
            own_counts: &self.indexes.usage_counts,
            dynamic: &self.dynamic,
            has_soft_limits: self.limits_in_use.soft,
            eligible: &default.eligible,
            awaiting_victims: &self.indexes.awaiting_victims,
            past_runs: &self.past_runs,
            balances: &default.balances,
            shares: &default.shares,
            now,
            zone: &self.zone,
        }
    }

    pub(crate) fn remove_job(&mut self, id: JobId) {
        let old = self.leave(id);
        self.indexes.edges.update(id, old.as_deref(), None);
        self.indexes.runone.update(old.as_deref(), None);
    }

    /// Out of all but the indexes of dependencies.
    fn leave(&mut self, id: JobId) -> Option<Arc<Job>> {
        let old = self.jobs.remove(&id)?;
        self.hosts.remove_job(&old);
        self.indexes.usage_counts.remove_job(&old);
        let own = self.scheduler_of(&old.queue);
        self.schedulers.count_job(own, &old, false);
        let scheduler = &mut self.schedulers[own];
        scheduler.eligible.remove_job(&old, &mut scheduler.shares);
        self.mark(&old, false);
        Some(old)
    }

    /// Replaces a job, or drops it if it has ended.
    pub(crate) fn put_job(&mut self, job: Arc<Job>) {
        let old = self.leave(job.id);
        self.indexes.edges.update(job.id, old.as_deref(), Some(&*job));
        self.indexes.runone.update(old.as_deref(), Some(&*job));
        if job.end().is_some() {
            return;
        }
        self.enter(&job);
        let own = self.scheduler_of(&job.queue);
        self.schedulers.count_job(own, &job, true);
        let scheduler = &mut self.schedulers[own];
        scheduler.eligible.add_job(&job, &mut scheduler.shares);
    }

    /// For a cluster that has no jobs yet.
    pub(crate) fn put_all_jobs(&mut self, jobs: impl Iterator<Item = Arc<Job>>) {
        assert!(self.jobs.is_empty(), "the jobs were already loaded");
        let policy = self.schedulers.default.policy.clone();
        let entered = jobs.filter(|job| job.end().is_none()).inspect(|job| {
            self.indexes.edges.update(job.id, None, Some(&**job));
            self.indexes.runone.update(None, Some(&**job));
            self.enter(job);
        });
        self.schedulers.default.eligible = EligibleJobs::of(entered, &policy);
        self.schedulers.default.index_shares();
        if self.schedulers.is_divided() {
            self.regroup();
        }
    }

    /// Into all but the indexes of the schedulers and of dependencies.
    fn enter(&mut self, job: &Arc<Job>) {
        self.hosts.add_job(job);
        self.indexes.usage_counts.add_job(job);
        self.mark(job, true);
        self.jobs.insert(job.id, job.clone());
    }

    fn mark(&mut self, job: &Job, present: bool) {
        self.dynamic.count(job, present);
        let indexes = &mut self.indexes;
        indexes.counts.count(job, present);
        let size = job.request_size();
        if size > bounds::LARGE_JOB_BYTES {
            let user = &job.owner.user;
            let others = indexes.large_jobs.remove(user).unwrap_or(0);
            let held = if present { others + size } else { others - size };
            if held > 0 {
                indexes.large_jobs.insert(user.clone(), held);
            }
        }
        if let Some(time) = job.not_before {
            toggle(&mut indexes.deferred, (time, job.id), present);
        }
        if let Some(time) = job.failures().avoids_until.filter(|_| job.state == State::Waiting) {
            toggle(&mut indexes.avoiding, (time, job.id), present);
        }
        if job.running().is_some() || job.array.as_ref().is_some_and(|array| array.began.is_some()) {
            toggle(&mut indexes.started, job.id, present);
        }
        if job.running().is_some_and(|run| run.phase == Phase::Displaced) {
            toggle(&mut indexes.displaced, job.id, present);
        }
        if job.awaits_victims {
            toggle(&mut indexes.awaiting_victims, job.id, present);
        }
        if job.running().is_some_and(|run| run.is_rerun_forced) {
            toggle(&mut indexes.forced_reruns, job.id, present);
        }
        if let Some(end) = job.running().and_then(|run| run.script_end()) {
            toggle(&mut indexes.cleaning, (end.at, job.id), present);
        }
        if job.awaits_hooks {
            let own = indexes.awaiting_hooks.entry(job.owner.user.clone()).or_default();
            toggle(own, job.id, present);
            if own.is_empty() {
                indexes.awaiting_hooks.remove(&job.owner.user);
            }
        }
        if self.queues.get(&job.queue).is_some_and(|queue| queue.is_route()) {
            let unrouted = indexes.unrouted.entry(job.queue.clone()).or_default();
            toggle(unrouted, (job.queued, job.id), present);
            if unrouted.is_empty() {
                indexes.unrouted.remove(&job.queue);
            }
        }
    }

    pub(crate) fn put_reservation(&mut self, number: u64, reservation: Option<Arc<Reservation>>) {
        let old = self.reservations.remove(&number);
        let update = ReservationUpdate::new(number, old.as_deref(), reservation.as_deref());
        let index = &mut self.indexes.reservations;
        self.hosts.update_reservation(&update);
        self.schedulers.update_reservation(&update);
        index.times.update(&update);
        if let Some(old) = &old {
            index.remove(old);
        }
        if let Some(reservation) = reservation {
            index.add(&reservation);
            self.reservations.insert(number, reservation);
        } else if let Some(old) = old {
            index.closed_queues.insert(old.name.clone());
        }
    }

    pub(crate) fn index_peer(&mut self, name: &Name, peer: Option<Arc<Peer>>) {
        if let Some(old) = self.peers.remove(name) {
            self.peer_names.remove(&old.contact.key);
        }
        if let Some(peer) = peer {
            self.peer_names.insert(peer.contact.key, name.clone());
            self.peers.insert(name.clone(), peer);
        }
    }

    /// The live job, if it is in a routing queue.
    pub(crate) fn unrouted_job(&self, id: JobId) -> Option<&Arc<Job>> {
        if self.indexes.unrouted.is_empty() {
            return None;
        }
        self.job(id).filter(|job| self.indexes.unrouted.contains_key(&job.queue))
    }

    pub(crate) fn unrouted_ids(&self) -> impl Iterator<Item = JobId> {
        self.indexes.unrouted.values().flatten().map(|(_, id)| *id)
    }

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    pub fn job(&self, id: JobId) -> Option<&Arc<Job>> {
        self.jobs.get(&id)
    }

    /// The live jobs in a range of ids.
    pub fn jobs(&self, ids: std::ops::RangeInclusive<JobId>) -> impl Iterator<Item = &Arc<Job>> {
        self.jobs.range(ids).map(|(_, job)| job)
    }

    /// The jobs that have an attempt and the arrays that have begun, each array in place of its elements.
    pub fn started_jobs(&self) -> impl Iterator<Item = &Arc<Job>> {
        let ids = self.indexes.started.iter().map(|id| id.parent());
        std::collections::BTreeSet::from_iter(ids).into_iter().filter_map(|id| self.job(id))
    }

    /// The jobs that hold nodes, without a walk over those that wait.
    pub fn placed_jobs(&self) -> impl Iterator<Item = &Arc<Job>> {
        let ids = self.hosts.iter().flat_map(|host| &host.tenants).flat_map(|tenant| [tenant.job, tenant.job.parent()]);
        std::collections::BTreeSet::from_iter(ids).into_iter().filter_map(|id| self.job(id))
    }
}

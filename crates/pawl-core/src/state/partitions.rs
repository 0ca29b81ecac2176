//! Dividing the queues, the nodes and the jobs among the schedulers, and what each scheduler then sees.

use super::Cluster;
use super::schedulers::{Partition, Scheduler, SchedulerId};
use pawl_model::attribute::Settings;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::Job;
use pawl_model::node::Node;
use pawl_model::site::{DEFAULT_SCHEDULER, Queue};
use pawl_model::{Name, Time};
use pawl_sched::{EligibleJobs, ReservationUpdate, UsageCounts, View};
use std::sync::Arc;

impl Cluster {
    pub(crate) fn scheduler_named(&self, name: &str) -> Result<SchedulerId, Fault> {
        if name.is_empty() || name == DEFAULT_SCHEDULER {
            return Ok(SchedulerId::DEFAULT);
        }
        let known = self.server.schedulers.iter().map(|(name, _)| &**name).chain([DEFAULT_SCHEDULER]);
        let found = self.server.scheduler_named(name).map(SchedulerId::further);
        found.ok_or_else(|| Fault::unknown(Cause::UnknownScheduler, "scheduler", name, known).about(""))
    }

    pub(crate) fn scheduler_in(&self, partition: Option<&str>) -> SchedulerId {
        match partition.filter(|name| self.schedulers.is_divided() && self.server.is_exclusive(name)) {
            Some(name) => {
                SchedulerId::further(self.server.scheduler_with(name).unwrap_or(self.server.schedulers.len()))
            }
            None => SchedulerId::DEFAULT,
        }
    }

    pub(crate) fn scheduler_of(&self, queue: &str) -> SchedulerId {
        if !self.schedulers.is_divided() {
            return SchedulerId::DEFAULT;
        }
        self.scheduler_in(self.queues.get(queue).and_then(|queue| queue.partition()))
    }

    /// What the job adds to its payer's usage each second while it runs, in thousandths.
    pub(crate) fn usage_rate(&self, job: &Job) -> u64 {
        self.schedulers[self.scheduler_of(&job.queue)].policy.rate(job, &self.server)
    }

    pub(crate) fn view_of(&self, id: SchedulerId, now: Time) -> View<'_> {
        let Scheduler { server, policy, eligible, balances, shares, partition, .. } = &self.schedulers[id];
        let view = View { server, policy, eligible, balances, shares, ..self.view(now) };
        let Some(Partition { hosts, usage_counts, awaiting_victims }) = partition.as_deref() else { return view };
        View { hosts, own_counts: usage_counts, awaiting_victims, ..view }
    }

    /// That of the scheduler of a queue's jobs.
    pub(crate) fn view_for(&self, queue: &str, now: Time) -> View<'_> {
        self.view_of(self.scheduler_of(queue), now)
    }

    /// The same with all nodes, since `qrun` can put a job on those of another partition.
    pub(crate) fn view_with_all_nodes(&self, queue: &str, now: Time) -> View<'_> {
        View { hosts: &self.hosts, ..self.view_for(queue, now) }
    }

    fn is_exclusive(&self, partition: Option<&str>) -> bool {
        partition.is_some_and(|name| self.server.is_exclusive(name))
    }

    /// Gives each scheduler the present settings.
    pub(super) fn follow_server(&mut self) {
        let server = &self.server;
        self.schedulers.default.follow(server.clone());
        let unset = Settings::default();
        for (position, scheduler) in self.schedulers.others.iter_mut().enumerate() {
            let own = server.schedulers.get(position).map_or(&unset, |(_, settings)| settings);
            scheduler.follow(Arc::new(server.with_only(own)));
        }
    }

    /// After a change that may give jobs or busy nodes to another scheduler. It walks all jobs, unless the cluster neither
    /// is nor was divided.
    pub(super) fn regroup(&mut self) {
        let is_divided = !self.server.schedulers.is_empty()
            || self.queues.values().any(|queue| self.is_exclusive(queue.partition()))
            || self.hosts.iter().any(|host| self.is_exclusive(host.node.partition()));
        if is_divided || self.schedulers.is_divided() {
            self.regroup_as(is_divided);
        }
    }

    pub(crate) fn regroup_as(&mut self, is_divided: bool) {
        self.reset_schedulers(is_divided);
        for host in self.hosts.iter() {
            let id = self.scheduler_in(host.node.partition());
            if let Some(partition) = self.schedulers[id].partition_mut() {
                partition.hosts.put_node(host.node.clone());
            }
        }
        for (number, reservation) in &self.reservations {
            self.schedulers.update_reservation(&ReservationUpdate::new(*number, None, Some(&**reservation)));
            // It has lost the nodes that are now another scheduler's.
            self.hosts.changes.reservations.insert(*number);
        }
        let mut eligible: Vec<Vec<Arc<Job>>> = self.schedulers.ids().map(|_| Vec::new()).collect();
        for job in self.jobs.values() {
            let id = self.scheduler_of(&job.queue);
            self.schedulers.count_job(id, job, true);
            if job.is_eligible() {
                eligible[id.position()].push(job.clone());
            }
        }
        for (scheduler, jobs) in self.schedulers.iter_mut().zip(eligible) {
            scheduler.eligible = EligibleJobs::of(jobs.into_iter(), &scheduler.policy);
            scheduler.index_shares();
        }
    }

    /// The schedulers that the server now has, with their balances and with empty indexes.
    fn reset_schedulers(&mut self, is_divided: bool) {
        let old = std::mem::take(&mut self.schedulers);
        let mut partition = Partition {
            usage_counts: UsageCounts::new(self.indexes.usage_counts.is_detailed()),
            ..Partition::default()
        };
        partition.hosts.only_counts_cpus = self.hosts.only_counts_cpus;
        let partition = is_divided.then(|| Arc::new(partition));
        let empty = Scheduler { partition, ..Scheduler::default() };
        let further = |name: &Name| {
            let before = old.others.iter().find(|scheduler| scheduler.name.as_ref() == Some(name));
            let balances = before.map(|scheduler| scheduler.balances.clone()).unwrap_or_default();
            Scheduler { name: Some(name.clone()), balances, ..empty.clone() }
        };
        self.schedulers.default = Scheduler { balances: old.default.balances.clone(), ..empty.clone() };
        if is_divided {
            let named = self.server.schedulers.iter().map(|(name, _)| further(name));
            self.schedulers.others = named.chain([empty.clone()]).collect();
        }
        self.schedulers.is_regrouped = true;
        self.follow_server();
    }

    /// After the queue has replaced `old`.
    pub(super) fn assign_queue(&mut self, old: Option<&Queue>, queue: &Queue) {
        let must_regroup = if self.schedulers.is_divided() {
            self.scheduler_in(old.and_then(Queue::partition)) != self.scheduler_in(queue.partition())
                && !self.indexes.counts.is_empty(&queue.name)
        } else {
            self.is_exclusive(queue.partition())
        };
        if must_regroup {
            self.regroup();
        }
    }

    pub(crate) fn put_node(&mut self, node: Arc<Node>) {
        self.hosts.put_node(node.clone());
        if !self.schedulers.is_divided() {
            if self.is_exclusive(node.partition()) {
                self.regroup();
            }
            return;
        }
        let id = self.scheduler_in(node.partition());
        if !self.schedulers[id].has_node(&node.name) {
            if self.hosts.get(&node.name).is_some_and(|host| !host.tenants.is_empty() || !host.bookings.is_empty()) {
                return self.regroup();
            }
            self.unassign_node(&node.name);
        }
        if let Some(partition) = self.schedulers[id].partition_mut() {
            partition.hosts.put_node(node);
        }
    }

    pub(crate) fn unassign_node(&mut self, name: &str) {
        for partition in self.schedulers.iter_mut().filter_map(Scheduler::partition_mut) {
            partition.hosts.remove_node(name);
        }
    }
}

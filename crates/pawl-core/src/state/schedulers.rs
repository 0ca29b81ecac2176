//! Each scheduler's policy, and its own indexes of jobs, nodes and fair share.
//!
//! A job belongs to the scheduler of its queue. While no partition is exclusive there is only the default scheduler, and
//! it uses the cluster's indexes of nodes and running jobs.

use imbl::{OrdMap, OrdSet};
use pawl_model::Name;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Payer};
use pawl_model::site::{Balance, Server};
use pawl_sched::{EligibleJobs, Hosts, Policy, ReservationUpdate, ShareTree, UsageCounts};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

/// The default scheduler, then those of `Server::schedulers`, and last one that is always off, for the partitions that have
/// none. It holds until the cluster is next regrouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SchedulerId(usize);

impl SchedulerId {
    pub const DEFAULT: Self = Self(0);

    /// By its place in `Server::schedulers`.
    pub fn further(position: usize) -> Self {
        Self(position + 1)
    }

    /// Among all of them, from 0.
    pub fn position(self) -> usize {
        self.0
    }
}

/// One scheduler's part of the indexes that the cluster also keeps whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Partition {
    pub hosts: Hosts,
    pub usage_counts: UsageCounts,
    pub awaiting_victims: OrdSet<JobId>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scheduler {
    /// Only of one that `create sched` has made.
    pub name: Option<Name>,
    /// With this scheduler's settings in place of the default one's.
    pub server: Arc<Server>,
    pub policy: Arc<Policy>,
    pub eligible: EligibleJobs,
    pub balances: OrdMap<Payer, Balance>,
    /// Derived from the balances and the eligible jobs.
    pub shares: ShareTree,
    /// None unless the cluster is divided.
    pub partition: Option<Arc<Partition>>,
}

impl Scheduler {
    /// The policy was checked when it was set.
    pub fn follow(&mut self, server: Arc<Server>) {
        let old = std::mem::replace(&mut self.policy, Arc::new(Policy::of(&server).unwrap_or_default()));
        self.server = server;
        if let Some(partition) = &mut self.partition {
            Arc::make_mut(partition).hosts.set_allocation(self.policy.allocation);
        }
        if !self.policy.orders_jobs_as(&old) {
            self.eligible = EligibleJobs::of(self.eligible.jobs().cloned(), &self.policy);
            self.index_shares();
        } else if !self.policy.counts_shares_as(&old) {
            self.index_shares();
        }
    }

    pub fn index_shares(&mut self) {
        self.shares = self.eligible.index_shares(&self.policy, &self.balances);
    }

    /// Adds, replaces or removes a balance. A new one is as of now.
    pub fn put_balance(&mut self, payer: &Payer, new: Option<Balance>) {
        let old = match new {
            Some(new) => self.balances.insert(payer.clone(), new),
            None => self.balances.remove(payer),
        };
        self.eligible.on_balance_changed(&mut self.shares, payer, old, new);
    }

    pub fn partition_mut(&mut self) -> Option<&mut Partition> {
        self.partition.as_mut().map(Arc::make_mut)
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.partition.as_ref().is_none_or(|partition| partition.hosts.get(name).is_some())
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Schedulers {
    pub(super) default: Scheduler,
    pub(super) others: Vec<Scheduler>,
    /// Jobs may have changed their scheduler since this was last cleared.
    pub is_regrouped: bool,
}

impl Index<SchedulerId> for Schedulers {
    type Output = Scheduler;

    fn index(&self, id: SchedulerId) -> &Scheduler {
        id.0.checked_sub(1).map_or(&self.default, |position| &self.others[position])
    }
}

impl IndexMut<SchedulerId> for Schedulers {
    fn index_mut(&mut self, id: SchedulerId) -> &mut Scheduler {
        match id.0.checked_sub(1) {
            Some(position) => &mut self.others[position],
            None => &mut self.default,
        }
    }
}

impl Schedulers {
    pub fn is_divided(&self) -> bool {
        !self.others.is_empty()
    }

    pub fn ids(&self) -> impl Iterator<Item = SchedulerId> + use<> {
        (0..=self.others.len()).map(SchedulerId)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Scheduler> {
        std::iter::once(&self.default).chain(&self.others)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Scheduler> {
        std::iter::once(&mut self.default).chain(&mut self.others)
    }

    /// Whether it stands for the partitions that have no scheduler.
    pub fn is_missing(&self, id: SchedulerId) -> bool {
        self.is_divided() && id.0 == self.others.len()
    }

    /// Enters a job of this scheduler in the partitions, or takes it out. `qrun` can put it on any scheduler's nodes.
    pub(super) fn count_job(&mut self, id: SchedulerId, job: &Job, present: bool) {
        let Some(own) = self[id].partition_mut() else { return };
        if present {
            own.usage_counts.add_job(job);
        } else {
            own.usage_counts.remove_job(job);
        }
        if present && job.awaits_victims {
            own.awaiting_victims.insert(job.id);
        } else if job.awaits_victims {
            own.awaiting_victims.remove(&job.id);
        }
        let Some(run) = job.running() else { return };
        for scheduler in self.iter_mut() {
            let is_there = run.allocation.chunks().iter().any(|chunk| scheduler.has_node(&chunk.node));
            if is_there && let Some(partition) = scheduler.partition_mut() {
                if present {
                    partition.hosts.add_job(job);
                } else {
                    partition.hosts.remove_job(job);
                }
            }
        }
    }

    pub(super) fn update_reservation(&mut self, update: &ReservationUpdate) {
        for partition in self.iter_mut().filter_map(Scheduler::partition_mut) {
            partition.hosts.update_reservation(update);
            // Only those of the whole cluster are read.
            partition.hosts.changes = Default::default();
        }
    }
}

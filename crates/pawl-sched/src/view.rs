//! What a scheduler sees of the cluster at one moment.

use crate::index::{DynamicResources, EligibleJobs, Hosts, ReservationTimes, ShareTree, UsageCounts};
use crate::policy::{LocalZone, Policy, PreemptRole};
use imbl::{OrdMap, OrdSet};
use pawl_model::attribute::QosKey;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Payer};
use pawl_model::request::Demand;
use pawl_model::reservation::Reservation;
use pawl_model::site::{Balance, PastRun, Queue, Server};
use pawl_model::{Name, Time};
use std::sync::Arc;

/// Where partitions divide the cluster, the settings, the nodes, the eligible jobs and fair share are one scheduler's.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub server: &'a Server,
    pub policy: &'a Policy,
    pub queues: &'a OrdMap<Name, Arc<Queue>>,
    pub reservations: &'a OrdMap<u64, Arc<Reservation>>,
    pub reservation_times: &'a ReservationTimes,
    pub jobs: &'a OrdMap<JobId, Arc<Job>>,
    pub hosts: &'a Hosts,
    pub usage_counts: &'a UsageCounts,
    /// Of this scheduler's jobs alone, by which the limits on running jobs go.
    pub own_counts: &'a UsageCounts,
    pub dynamic: &'a DynamicResources,
    pub has_soft_limits: bool,
    pub eligible: &'a EligibleJobs,
    /// The jobs for which a `qrun` has preempted others. The core starts them, and a pass keeps their nodes for them.
    pub awaiting_victims: &'a OrdSet<JobId>,
    /// For the learned policy.
    pub past_runs: &'a OrdMap<Name, Arc<Vec<PastRun>>>,
    pub balances: &'a OrdMap<Payer, Balance>,
    pub shares: &'a ShareTree,
    pub now: Time,
    pub zone: &'a LocalZone,
}

impl View<'_> {
    pub fn next_calendar_change(&self) -> Option<Time> {
        self.policy.calendar.changes(self.now, self.zone).first().copied()
    }

    /// Whether room for this job may depend on whose it is.
    pub(crate) fn depends_on_owner(&self, job: &Job) -> bool {
        self.hosts.depends_on_owner()
            || self.hosts.is_overused_by(&job.owner.user)
            || job.spec.demand.extras().is_for_one_user
            || !self.reservation_times.open_to_any_queue().is_empty()
    }

    pub(crate) fn preempt_role(&self, demand: &Demand) -> PreemptRole {
        match self.preempt_role_of_qos(demand.extras().qos.as_ref()) {
            PreemptRole::Neither if demand.extras().is_preemptee => PreemptRole::Preemptee,
            role => role,
        }
    }

    pub(crate) fn preempt_role_of_qos(&self, qos: Option<&Name>) -> PreemptRole {
        match qos.and_then(|name| self.server.qos(name)) {
            Some(qos) if qos.is_on(QosKey::PREEMPTOR) => PreemptRole::Preemptor,
            Some(qos) if qos.is_on(QosKey::PREEMPTEE) => PreemptRole::Preemptee,
            _ => PreemptRole::Neither,
        }
    }

    pub(crate) fn is_express(&self, queue: &str) -> bool {
        self.policy.preemption.by_queue
            && self.queues.get(queue).is_some_and(|queue| queue.priority() >= self.server.express_priority())
    }

    pub fn has_preemptors(&self) -> bool {
        self.eligible.heads().any(|(place, _)| self.may_preempt_in(&place.queue, place.qos.as_ref()))
    }

    pub(crate) fn may_preempt(&self, queue: &str, demand: &Demand) -> bool {
        self.may_preempt_in(queue, demand.extras().qos.as_ref())
    }

    fn may_preempt_in(&self, queue: &str, qos: Option<&Name>) -> bool {
        self.policy.preemption.depends_on_owner()
            || self.is_express(queue)
            || self.preempt_role_of_qos(qos) == PreemptRole::Preemptor
    }
}

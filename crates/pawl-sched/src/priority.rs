//! The order in which waiting jobs are tried.

mod fair_share;
mod learned;

pub use fair_share::FairShareTree;
pub(crate) use learned::Prediction;
pub use learned::remember;

use crate::index::{QueuePosition, Subqueue};
use crate::job::{least_walltime, resource, system_priority, waited};
use crate::limits;
use crate::policy::{MOST_KEYS, Policy, PreemptRole};
use crate::view::View;
use fair_share::FairShareStatus;
use pawl_model::attribute::{QosKey, Resource};
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::value::{Entity, Limit, Value};
use std::cmp::Reverse;

/// What the learned policy takes a job without a walltime to have asked for.
const UNSTATED_REQUEST: u64 = 86_400;

/// A job's place in queue order. The least comes first, and the fields are the rules of that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobRank {
    system_priority: Reverse<i32>,
    /// A job comes before those that it may preempt, or they would start again in its place.
    is_express: Reverse<bool>,
    preempt_role: Reverse<PreemptRole>,
    pub(crate) is_over_soft_limit: bool,
    is_over_share: bool,
    queue_priority: Reverse<i64>,
    qos_priority: Reverse<i64>,
    formula: i64,
    shares: [i64; MOST_KEYS],
    keys: [i64; MOST_KEYS],
    pub(crate) learned: i64,
    queue_rank: u64,
    job: JobId,
}

impl JobRank {
    pub(crate) fn as_old_as(self, age: QueuePosition) -> Self {
        Self { system_priority: age.system_priority, queue_rank: age.queue_rank, ..self }
    }
}

/// An integer that sorts as the number does.
pub(crate) fn sortable(number: f64) -> i64 {
    let bits = (number + 0.0).to_bits() as i64;
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

pub struct Ranker {
    pub(crate) shares: FairShareTree,
    pub(crate) has_soft_limits: bool,
}

/// What all the jobs of a subqueue have in common.
#[derive(Clone, Copy)]
pub(crate) struct Credentials {
    pub queue: i64,
    pub qos: i64,
    pub fair_share: FairShareStatus,
    pub is_express: bool,
}

impl Ranker {
    pub fn new(view: &View) -> Self {
        Self {
            shares: if view.policy.needs_shares() { FairShareTree::of_usage(view) } else { FairShareTree::default() },
            has_soft_limits: view.has_soft_limits,
        }
    }

    pub(crate) fn credentials(&self, view: &View, subqueue: &Subqueue) -> Credentials {
        Credentials {
            queue: view.queues.get(&subqueue.place.queue).map_or(0, |queue| queue.priority()),
            qos: subqueue.place.qos.as_ref().and_then(|name| view.server.qos(name)?.get(QosKey::PRIORITY)).unwrap_or(0),
            fair_share: self.shares.status(&subqueue.payer),
            is_express: view.is_express(&subqueue.place.queue),
        }
    }

    pub(crate) fn predict(view: &View, job: &Job) -> Option<Prediction> {
        if !view.policy.is_learned {
            return None;
        }
        let past = view.usage_history.past_runs.get(&job.owner.user);
        let request = least_walltime(job).unwrap_or(UNSTATED_REQUEST).max(1);
        Some(Prediction::of(
            past.map_or(&[], |past| past),
            request,
            resource(job, Resource::Ncpus) as u64,
            view.hosts.cpus(),
            waited(job, view.now),
        ))
    }

    /// The value of a name in a formula or a sort key.
    pub(crate) fn variable(view: &View, subqueue: &Subqueue, own: &Credentials, job: &Job, name: &str) -> f64 {
        let given = |entity| {
            Limit::binding(&view.policy.priorities, entity, subqueue.payer.member(entity))
                .map_or(0, |limit| if let Value::Integer(number) = limit.most { number } else { 0 }) as f64
        };
        match name {
            "job_priority" => job.spec.scheduling.priority as f64,
            "queue_priority" => own.queue as f64,
            "qos_priority" => own.qos as f64,
            "user_priority" => given(Entity::User),
            "group_priority" => given(Entity::Group),
            "account_priority" => given(Entity::Account),
            "project_priority" => given(Entity::Project),
            "eligible_time" => waited(job, view.now) as f64,
            "xfactor" => {
                1.0 + waited(job, view.now) as f64 / least_walltime(job).unwrap_or(UNSTATED_REQUEST).max(1) as f64
            }
            "fairshare_factor" => own.fair_share.factor,
            "fairshare_perc" | "fair_share_perc" => own.fair_share.due,
            "fairshare_tree_usage" => own.fair_share.used,
            name => resource(job, name),
        }
    }

    pub(crate) fn is_below_threshold(&self, view: &View, job: &Job) -> bool {
        view.policy.formula.as_ref().zip(view.policy.threshold).is_some_and(|(formula, least)| {
            let subqueue = Subqueue::of(job);
            let own = self.credentials(view, &subqueue);
            formula.value(&|name| Self::variable(view, &subqueue, &own, job, name)) <= least
        })
    }

    pub(crate) fn rank_in(
        &self,
        view: &View,
        subqueue: &Subqueue,
        own: &Credentials,
        job: &Job,
        prediction: Option<Prediction>,
    ) -> JobRank {
        let policy = view.policy;
        let of = |name: &str| Self::variable(view, subqueue, own, job, name);
        let key = |position: usize| {
            policy
                .keys
                .get(position)
                .map_or(0, |key| sortable(if key.is_high_first { -of(&key.name) } else { of(&key.name) }))
        };

        JobRank {
            system_priority: Reverse(system_priority(job)),
            preempt_role: Reverse(view.preempt_role(&job.spec.demand)),
            is_over_share: policy.preemption.by_share && own.fair_share.factor < 0.5,
            is_over_soft_limit: self.has_soft_limits && limits::is_over_soft_limit(view, job, 1),
            formula: policy.formula.as_ref().map_or(0, |formula| sortable(-formula.value(&of))),
            keys: std::array::from_fn(key),
            learned: prediction.map_or(0, |prediction| sortable(-prediction.priority())),
            queue_rank: job.queue_rank,
            job: job.id,
            ..Self::rank_of_credentials(policy, own)
        }
    }

    /// In all that the credentials leave open, it is as good as a rank can be.
    fn rank_of_credentials(policy: &Policy, own: &Credentials) -> JobRank {
        let least = if policy.reorders() { i64::MIN } else { 0 };
        JobRank {
            system_priority: Reverse(i32::MAX),
            is_express: Reverse(own.is_express),
            preempt_role: Reverse(PreemptRole::Preemptor),
            is_over_soft_limit: false,
            is_over_share: false,
            queue_priority: Reverse(if policy.formula_mentions("queue_priority") { 0 } else { own.queue }),
            qos_priority: Reverse(if policy.formula_mentions("qos_priority") { 0 } else { own.qos }),
            formula: least,
            shares: own.fair_share.keys.map(|key| if policy.sorts_by_share { sortable(key) } else { 0 }),
            keys: [least; MOST_KEYS],
            learned: least,
            queue_rank: 0,
            job: JobId::FIRST,
        }
    }

    /// No job ranks before this whose queue, QoS and `common` members are those of the subqueue.
    pub(crate) fn best_rank(&self, view: &View, subqueue: &Subqueue, common: &[Entity]) -> JobRank {
        let mut own = self.credentials(view, subqueue);
        own.fair_share.keys = self.shares.least_keys(&subqueue.payer, common);
        let preempt_role = Reverse(view.preempt_role_of_qos(subqueue.place.qos.as_ref()));
        JobRank { preempt_role, ..Self::rank_of_credentials(view.policy, &own) }
    }

    /// The eligible jobs, in the order in which a pass meets them.
    pub fn order<'a>(&self, view: &View<'a>) -> Vec<&'a Job> {
        let mut ranked = Vec::with_capacity(view.eligible.len());
        for (subqueue, entries) in view.eligible.by_subqueue() {
            let own = self.credentials(view, subqueue);
            let mut last = None;
            for job in entries.values().map(|entry| &*entry.job) {
                let rank = Some(self.rank_in(view, subqueue, &own, job, Self::predict(view, job)));
                // Unless the policy reorders a subqueue, none of its jobs is met before those that its owner put first.
                last = if view.policy.reorders() { rank } else { rank.max(last) };
                ranked.push((last, job));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, job)| job).collect()
    }
}

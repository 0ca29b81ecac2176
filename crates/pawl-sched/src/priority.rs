//! The order in which waiting jobs are tried.

mod fair_share;
mod learned;

pub use fair_share::FairShareTree;
pub(crate) use learned::Prediction;
pub use learned::remember;

use crate::index::{QueuePosition, ShareHead, Subqueue};
use crate::job::{least_walltime, own_variable, resource, sortable, system_priority, waited};
use crate::limits;
use crate::policy::{MOST_KEYS, Policy, PreemptRole, SortKey, SortValues};
use crate::view::View;
use fair_share::FairShareStatus;
use pawl_model::attribute::{QosKey, Resource};
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::value::Entity;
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

impl Credentials {
    /// The value of a name in a formula or a sort key, if it is one of these.
    fn variable(&self, name: &str) -> Option<f64> {
        Some(match name {
            "queue_priority" => self.queue as f64,
            "qos_priority" => self.qos as f64,
            "fairshare_factor" => self.fair_share.factor,
            "fairshare_perc" | "fair_share_perc" => self.fair_share.due,
            "fairshare_tree_usage" => self.fair_share.used,
            "user_shortfall" => self.fair_share.shortfalls[0],
            "group_shortfall" => self.fair_share.shortfalls[1],
            "account_shortfall" => self.fair_share.shortfalls[2],
            _ => return None,
        })
    }
}

impl Ranker {
    pub fn new(view: &View) -> Self {
        Self { shares: FairShareTree::of_policy(view), has_soft_limits: view.has_soft_limits }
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
        let past = view.past_runs.get(&job.owner.user);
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
    pub(crate) fn variable(view: &View, own: &Credentials, job: &Job, name: &str) -> f64 {
        match name {
            "eligible_time" => job.eligible_time(view.now) as f64,
            "xfactor" => {
                1.0 + waited(job, view.now) as f64 / least_walltime(job).unwrap_or(UNSTATED_REQUEST).max(1) as f64
            }
            name => own.variable(name).unwrap_or_else(|| own_variable(&view.policy.priorities, job, name)),
        }
    }

    pub(crate) fn is_below_threshold(&self, view: &View, job: &Job) -> bool {
        view.policy.formula.as_ref().zip(view.policy.threshold).is_some_and(|(formula, least)| {
            let own = self.credentials(view, &Subqueue::of(job));
            formula.value(&|name| Self::variable(view, &own, job, name)) <= least
        })
    }

    pub(crate) fn rank_in(&self, view: &View, own: &Credentials, job: &Job, prediction: Option<Prediction>) -> JobRank {
        let policy = view.policy;
        let of = |name: &str| Self::variable(view, own, job, name);
        let SortValues { formula, keys } = match &policy.fixed_order {
            Some(order) => order.values_at(job, view.now).plus(order.of_subqueue(&of)),
            None => SortValues {
                formula: policy.formula.as_ref().map_or(0, |formula| sortable(-formula.value(&of))),
                keys: SortKey::values(&policy.keys, &of),
            },
        };

        JobRank {
            system_priority: Reverse(system_priority(job)),
            preempt_role: Reverse(view.preempt_role(&job.spec.demand)),
            is_over_share: policy.preemption.by_share && own.fair_share.factor < 0.5,
            is_over_soft_limit: self.has_soft_limits && limits::is_over_soft_limit(view, job, 1),
            formula,
            keys,
            learned: prediction.map_or(0, |prediction| sortable(-prediction.priority())),
            queue_rank: job.queue_rank,
            job: job.id,
            ..Self::rank_of_credentials(policy, own)
        }
    }

    /// Whether a job comes late for a reason that later jobs of its subqueue need not share.
    pub(crate) fn may_be_overtaken(view: &View, job: &Job, rank: &JobRank) -> bool {
        rank.preempt_role.0 != view.preempt_role_of_qos(job.spec.demand.extras().qos.as_ref())
            || (rank.is_over_soft_limit && limits::soft_limit_may_spare_others(view, job))
    }

    /// In all that the credentials leave open, it is as good as a rank can be.
    fn rank_of_credentials(policy: &Policy, own: &Credentials) -> JobRank {
        let least = if policy.ranks_in_batches() { i64::MIN } else { 0 };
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

    /// No job ranks before this whose queue, QoS and `common` members are those of the subqueue, and whose own subqueue
    /// is no older than `age`.
    pub(crate) fn best_rank(
        &self,
        view: &View,
        subqueue: &Subqueue,
        age: &QueuePosition,
        common: &[Entity],
    ) -> JobRank {
        let mut own = self.credentials(view, subqueue);
        let rules = &view.policy.share_rules;
        // A target may be of a member that is no level of the tree.
        let has_same_status = rules.targets.is_empty() && rules.levels.iter().all(|level| common.contains(level));
        if !has_same_status {
            own.fair_share.keys = self.shares.least_keys(&subqueue.payer, common);
        }
        let mut best = JobRank {
            system_priority: age.system_priority,
            preempt_role: Reverse(view.preempt_role_of_qos(subqueue.place.qos.as_ref())),
            queue_rank: age.queue_rank,
            ..Self::rank_of_credentials(view.policy, &own)
        };
        if let (Some(order), Some(values)) = (&view.policy.fixed_order, &age.values) {
            let of = |name: &str| own.variable(name).unwrap_or(0.0);
            let more = if has_same_status { order.of_subqueue(&of) } else { order.most_of_subqueue(&of) };
            SortValues { formula: best.formula, keys: best.keys } = values.plus(more);
        }
        best
    }

    /// No job ranks before this of a member of the fair share tree, or of its later siblings.
    pub(crate) fn best_rank_by_share(&self, view: &View, (position, subqueue): &ShareHead) -> JobRank {
        let (above, below) = view.shares.rules.levels.split_at(position.parents.len());
        let mut best = self.best_rank(view, subqueue, &position.age, above);
        if !below.is_empty() {
            best.shares[above.len()] = sortable(view.shares.least_usage(position.usage, view.now));
        }
        best
    }

    /// The eligible jobs, in the order in which a pass meets them.
    pub fn order<'a>(&self, view: &View<'a>) -> Vec<&'a Job> {
        let mut ranked = Vec::with_capacity(view.eligible.len());
        for (subqueue, entries) in view.eligible.by_subqueue() {
            let own = self.credentials(view, subqueue);
            let mut last = None;
            for job in entries.values().map(|entry| &*entry.job) {
                let rank = Some(self.rank_in(view, &own, job, Self::predict(view, job)));
                // Unless the policy reorders a subqueue, none of its jobs is met before those that its owner put first.
                last = if view.policy.reorders() { rank } else { rank.max(last) };
                ranked.push((last, job));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, job)| job).collect()
    }
}

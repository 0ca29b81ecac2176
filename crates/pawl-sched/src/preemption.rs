//! Making room for one job at the cost of as few others as can be.

use crate::View;
use crate::decide::{Request, Start, least_length};
use crate::limits::is_over_soft_limit;
use crate::line::system_priority;
use crate::place::{Search, place};
use crate::policy::resource;
use crate::rank::Ranker;
use crate::room::Claim;
use pawl_model::Time;
use pawl_model::attribute::{AttributeKey, QosKey, Resource, SchedulerKey, Settings, key};
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::job::{AllocatedChunk, Job, Phase};
use pawl_model::request::Demand;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// How many single jobs, and how many single nodes, are tried as the whole answer.
const MOST_TRIES: usize = 64;
/// Standings change as jobs run, so a job is given this many seconds before fair share may take its place.
const LEAST_RUN_BY_SHARE: u64 = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreemptMethod {
    Suspend,
    Checkpoint,
    Requeue,
    Delete,
    /// It is ending anyway.
    Await,
}

pub type Victims = BTreeMap<JobId, PreemptMethod>;

#[derive(Clone, Debug, Default)]
pub struct Preemption {
    by_queue: bool,
    pub(crate) by_soft_limit: bool,
    pub(crate) by_share: bool,
    /// The methods for a job with more than so many per cent of its walltime left.
    orders: Vec<(Vec<PreemptMethod>, u64)>,
    /// Seconds from SIGTERM to SIGKILL.
    pub grace: Option<u64>,
}

impl Preemption {
    pub(crate) fn of(settings: &Settings) -> Result<Self, Fault> {
        const LEVELS: [&str; 5] =
            ["express_queue", "normal_jobs", "fairshare", "queue_softlimits", "server_softlimits"];
        let levels = settings.get(SchedulerKey::PREEMPT_PRIO).unwrap_or("express_queue");
        if let Some(word) = levels.split([',', '+', ' ']).find(|word| !word.is_empty() && !LEVELS.contains(word)) {
            return Err(Fault::bad_value("preempt_prio", word, &format!("some of {}", LEVELS.join(", "))));
        }
        let text = settings.get(SchedulerKey::PREEMPT_ORDER).unwrap_or("SCR");
        let method = |letter| {
            Some(
                [PreemptMethod::Suspend, PreemptMethod::Checkpoint, PreemptMethod::Requeue, PreemptMethod::Delete]
                    ["SCRD".find(letter)?],
            )
        };
        let order = |pair: &[&str]| {
            Some((
                pair[0].chars().map(method).collect::<Option<_>>()?,
                pair.get(1).map_or(Some(0), |left| left.parse().ok())?,
            ))
        };
        let orders = text.split_whitespace().collect::<Vec<_>>().chunks(2).map(order).collect::<Option<_>>();
        Ok(Self {
            by_queue: levels.contains("express_queue"),
            by_soft_limit: levels.contains("softlimits"),
            by_share: levels.contains("fairshare"),
            orders: orders.ok_or_else(|| {
                Fault::bad_value("preempt_order", text, "some of S, C, R and D, as in SCR or \"SCR 50 SC\"")
            })?,
            grace: settings.get(SchedulerKey::PREEMPT_GRACE),
        })
    }
}

impl View<'_> {
    /// 2 for a preemptor, 0 for a preemptee, else 1.
    pub(crate) fn class_of(&self, demand: &Demand) -> u8 {
        if self.qos_has(demand, QosKey::PREEMPTOR) {
            2
        } else {
            u8::from(!demand.extras().is_preemptee && !self.qos_has(demand, QosKey::PREEMPTEE))
        }
    }

    pub(crate) fn is_express(&self, queue: &str) -> bool {
        self.policy.preemption.by_queue
            && self.queues.get(queue).is_some_and(|queue| queue.priority() >= self.server.express_priority())
    }

    fn qos_has(&self, demand: &Demand, flag: AttributeKey<key::Flag>) -> bool {
        demand.extras().qos.as_ref().and_then(|name| self.server.qos(name)).is_some_and(|qos| qos.is_on(flag))
    }

    pub fn has_preemptors(&self) -> bool {
        self.eligible.shapes().any(|shape| self.may_preempt(&shape.queue, &shape.demand))
    }

    pub(crate) fn may_preempt(&self, queue: &str, demand: &Demand) -> bool {
        self.policy.preemption.by_soft_limit
            || self.policy.preemption.by_share
            || self.is_express(queue)
            || self.qos_has(demand, QosKey::PREEMPTOR)
    }
}

impl Request<'_> {
    /// No job preempts one of a higher level, so jobs never take turns at it.
    fn outranks(&self, ranker: &Ranker, other: &Job, ran: u64) -> bool {
        let view = &self.view;
        let rules = &self.view.policy.preemption;
        let level = |job: &Job, more| {
            let is_modest = !(rules.by_soft_limit && is_over_soft_limit(view, job, more));
            (
                view.is_express(&job.queue),
                view.class_of(&job.spec.demand),
                is_modest,
                rules.by_share && ranker.shares.position(&job.spec.payer).factor >= 0.5,
            )
        };
        match (level(self.job, 1), level(other, 0)) {
            (own, theirs) if own <= theirs || theirs.0 || system_priority(other) > system_priority(self.job) => false,
            ((true, ..), _) | ((_, 2, ..), (_, 0, ..)) => true,
            ((_, _, true, _), (_, _, false, _)) => ran > 0,
            ((.., true), (.., false)) => ran >= LEAST_RUN_BY_SHARE,
            _ => false,
        }
    }

    fn method(&self, ranker: &Ranker, other: &Job) -> Option<PreemptMethod> {
        let view = &self.view;
        let run = other.running()?;
        if run.is_preempted || other.stage() == pawl_model::job::Stage::Exiting {
            return Some(PreemptMethod::Await);
        }
        let ran = (view.now - run.started - run.paused).max(0) as u64;
        (run.phase == Phase::Active && run.reservation.is_none() && self.outranks(ranker, other, ran)).then_some(())?;
        let left = other.walltime().map_or(100, |all| (100 * all.saturating_sub(ran)).div_ceil(all.max(1)));
        let keeps_what_is_needed =
            run.allocation.chunks().iter().flat_map(|share| share.takes.iter()).any(|(name, value)| {
                !view.policy.releases(name) && value.amount() > Some(0) && resource(self.job, name) > 0.0
            });
        let (methods, _) = view.policy.preemption.orders.iter().find(|(_, least)| left > *least || *least == 0)?;
        methods.iter().copied().find(|method| match method {
            PreemptMethod::Suspend => !keeps_what_is_needed,
            PreemptMethod::Checkpoint => other.checkpoint_obstacle().is_none() && run.checkpoint_failure.is_none(),
            PreemptMethod::Requeue => other.spec.is_rerunnable(),
            PreemptMethod::Delete | PreemptMethod::Await => true,
        })
    }

    fn without(&self, victims: &Victims) -> Option<Vec<AllocatedChunk>> {
        let claim = Claim { purpose: self.purpose(Some(victims)), ..self.claim(self.view.now, least_length(self.job)) };
        place(self.view.hosts, &claim, Search::Thorough).ok()
    }

    /// The shortest beginning of `order` that makes room, less those of it that turn out not to be needed.
    fn fewest(&self, order: &[(JobId, PreemptMethod)]) -> Option<(Victims, Vec<AllocatedChunk>)> {
        let first = |count: usize| order[..count].iter().copied().collect::<Victims>();
        self.without(&first(order.len()))?;
        let enough = Vec::from_iter(0..order.len()).partition_point(|count| self.without(&first(*count)).is_none());
        let mut victims = first(enough);
        let mut shares = self.without(&victims)?;
        let used: BTreeSet<_> = shares.iter().map(|share| &share.node).collect();
        let in_the_way: BTreeSet<JobId> = used
            .into_iter()
            .filter_map(|node| self.view.hosts.get(node))
            .flat_map(|host| &host.tenants)
            .map(|tenant| tenant.job)
            .collect();
        victims.retain(|id, _| in_the_way.contains(id));
        for (id, _) in order[..enough].iter().rev().filter(|(id, _)| in_the_way.contains(id)).take(MOST_TRIES) {
            let fewer = victims.iter().filter(|(other, _)| *other != id).map(|(id, method)| (*id, *method)).collect();
            if let Some(other) = self.without(&fewer) {
                victims = fewer;
                shares = other;
            }
        }
        Some((victims, shares))
    }

    /// Among equally few victims: those that hold least, then those that have run least.
    pub fn displace(&self, ranker: &Ranker) -> Option<Start> {
        let view = &self.view;
        let running: BTreeSet<JobId> =
            view.hosts.iter().flat_map(|host| &host.tenants).map(|tenant| tenant.job).collect();
        let size = |id: &JobId| {
            view.jobs.get(id).map_or(0, |job| (resource(job, Resource::Ncpus) + resource(job, Resource::Ngpus)) as u64)
        };
        let youth = |id: &JobId| {
            Reverse((view.jobs.get(id).and_then(|job| job.running()).map_or(0 as Time, |run| run.started), *id))
        };
        let mut all: Vec<(JobId, PreemptMethod)> =
            running.iter().filter_map(|id| Some((*id, self.method(ranker, view.jobs.get(id)?)?))).collect();
        all.sort_by_cached_key(|(id, method)| (*method != PreemptMethod::Await, Reverse(size(id)), youth(id)));
        let cost = |victims: &Victims| {
            let harmed = || victims.iter().filter(|(_, method)| **method != PreemptMethod::Await).map(|(id, _)| id);
            (harmed().count(), harmed().map(size).sum::<u64>(), harmed().map(youth).max())
        };

        let mut best = self.fewest(&all)?;
        let (leaving, mut singles): (Vec<_>, Vec<_>) =
            all.iter().copied().partition(|(_, method)| *method == PreemptMethod::Await);
        singles.sort_by_cached_key(|(id, _)| (size(id), youth(id)));
        let singles = singles.into_iter().map(|single| [&leaving[..], &[single]].concat()).take(MOST_TRIES);
        let on_node = |host: &crate::Host| {
            Vec::from_iter(all.iter().copied().filter(|(id, _)| host.tenants.iter().any(|tenant| tenant.job == *id)))
        };
        let nodes = view.hosts.iter().filter(|host| host.tenants.len() > 1).take(MOST_TRIES).map(on_node);
        for order in singles.chain(nodes).filter(|_| all.len() > 1) {
            if let Some(found) = self.fewest(&order).filter(|found| cost(&found.0) < cost(&best.0)) {
                best = found;
            }
        }
        let walltime = self.job.spec.walltime.least().filter(|_| self.job.spec.walltime.shrinks());
        Some(Start { chunks: best.1, reservation: self.queue.reservation, victims: best.0, walltime })
    }
}

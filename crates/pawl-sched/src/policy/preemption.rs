//! `preempt_prio` and `preempt_order`: which jobs may be preempted, and how.

use pawl_model::attribute::{SchedulerKey, Settings};
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::site::{DEFAULT_PREEMPT_ORDER, DEFAULT_PREEMPT_PRIO};
use std::collections::BTreeMap;

/// What a job's QoS or its flags make it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PreemptRole {
    Preemptee,
    Neither,
    Preemptor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreemptMethod {
    Suspend,
    Checkpoint,
    Requeue,
    Delete,
    /// It is ending anyway.
    Await,
}

/// The jobs to preempt, each with its method.
pub type Victims = BTreeMap<JobId, PreemptMethod>;

/// One part of `preempt_order`, such as `SCR 50`.
#[derive(Clone, Debug)]
struct Order {
    methods: Vec<PreemptMethod>,
    /// It applies to jobs that have more than this part of their walltime left; 0 for all jobs.
    above_percent_left: u64,
}

impl Order {
    fn parse(words: &[&str]) -> Option<Self> {
        let method = |letter| match letter {
            'S' => Some(PreemptMethod::Suspend),
            'C' => Some(PreemptMethod::Checkpoint),
            'R' => Some(PreemptMethod::Requeue),
            'D' => Some(PreemptMethod::Delete),
            _ => None,
        };
        Some(Self {
            methods: words[0].chars().map(method).collect::<Option<_>>()?,
            above_percent_left: words.get(1).map_or(Some(0), |left| left.parse().ok())?,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Preemption {
    pub(crate) by_queue: bool,
    pub(crate) by_soft_limit: bool,
    pub(crate) by_share: bool,
    orders: Vec<Order>,
    /// Seconds from SIGTERM to SIGKILL.
    pub grace: Option<u64>,
}

impl Preemption {
    pub(crate) fn of(settings: &Settings) -> Result<Self, Fault> {
        const LEVELS: [&str; 5] =
            ["express_queue", "normal_jobs", "fairshare", "queue_softlimits", "server_softlimits"];
        let levels = settings.get(SchedulerKey::PREEMPT_PRIO).unwrap_or(DEFAULT_PREEMPT_PRIO);
        if let Some(word) = levels.split([',', '+', ' ']).find(|word| !word.is_empty() && !LEVELS.contains(word)) {
            return Err(Fault::bad_value(
                SchedulerKey::PREEMPT_PRIO.name,
                word,
                &format!("some of {}", LEVELS.join(", ")),
            ));
        }
        let text = settings.get(SchedulerKey::PREEMPT_ORDER).unwrap_or(DEFAULT_PREEMPT_ORDER);
        let orders = text.split_whitespace().collect::<Vec<_>>().chunks(2).map(Order::parse).collect::<Option<_>>();
        Ok(Self {
            by_queue: levels.contains("express_queue"),
            by_soft_limit: levels.contains("softlimits"),
            by_share: levels.contains("fairshare"),
            orders: orders.ok_or_else(|| {
                Fault::bad_value(
                    SchedulerKey::PREEMPT_ORDER.name,
                    text,
                    "some of S, C, R and D, as in SCR or \"SCR 50 SC\"",
                )
            })?,
            grace: settings.get(SchedulerKey::PREEMPT_GRACE),
        })
    }

    /// Whether it matters whose a job is, and not only its queue and QoS.
    pub(crate) fn depends_on_owner(&self) -> bool {
        self.by_soft_limit || self.by_share
    }

    /// The methods to try, in order, on a job with so many per cent of its walltime left.
    pub(crate) fn methods(&self, percent_left: u64) -> &[PreemptMethod] {
        let applies = |order: &&Order| percent_left > order.above_percent_left || order.above_percent_left == 0;
        self.orders.iter().find(applies).map_or(&[], |order| &order.methods)
    }
}

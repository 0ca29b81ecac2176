//! The server's and the scheduler's settings, read once.

mod calendar;
mod fixed_order;
mod preemption;
mod shares;

pub use calendar::LocalZone;
pub(crate) use fixed_order::{FixedOrder, SortValues};
pub use preemption::PreemptMethod;
pub(crate) use preemption::{PreemptRole, Victims};
pub(crate) use shares::ShareRules;

use crate::job::{number, resource, sortable};
use calendar::Calendar;
use fixed_order::is_of_fair_share;
use pawl_model::Name;
use pawl_model::attribute::{AttributeKey, Catalog, QosKey, Resource, SchedulerKey, ServerKey, Settings, key};
use pawl_model::fault::Fault;
use pawl_model::job::Job;
use pawl_model::node::Tenant;
use pawl_model::site::{Formula, Server};
use pawl_model::value::{Entity, Limit, Resources, Size, Value};
use preemption::Preemption;
use std::sync::Arc;

pub(crate) const MOST_KEYS: usize = 4;
const DEFAULT_USAGE: &str = "ncpus + 10 * ngpus + mem / 4gb";
/// What a formula may name besides resources.
const PRIORITY_VARIABLES: &[&str] = &[
    "job_priority",
    "queue_priority",
    "qos_priority",
    "user_priority",
    "group_priority",
    "account_priority",
    "project_priority",
    "eligible_time",
    "xfactor",
    "fairshare_factor",
    "fairshare_perc",
    "fair_share_perc",
    "fairshare_tree_usage",
    "user_shortfall",
    "group_shortfall",
    "account_shortfall",
];
/// Maui's weights, and what each multiplies.
const WEIGHTS: [(AttributeKey<key::Integer>, &str); 15] = [
    (SchedulerKey::QUEUETIMEWEIGHT, "eligible_time / 60"),
    (SchedulerKey::XFACTORWEIGHT, "xfactor"),
    (SchedulerKey::PROCWEIGHT, "ncpus"),
    (SchedulerKey::NODEWEIGHT, "nodect"),
    (SchedulerKey::MEMWEIGHT, "mem / 1mb"),
    (SchedulerKey::WALLTIMEWEIGHT, "walltime"),
    (SchedulerKey::CLASSWEIGHT, "queue_priority"),
    (SchedulerKey::QOSWEIGHT, "qos_priority"),
    (SchedulerKey::USERWEIGHT, "user_priority"),
    (SchedulerKey::GROUPWEIGHT, "group_priority"),
    (SchedulerKey::ACCOUNTWEIGHT, "account_priority"),
    (SchedulerKey::FSWEIGHT, "100 * (fairshare_perc - fairshare_tree_usage)"),
    (SchedulerKey::FSUSERWEIGHT, "100 * user_shortfall"),
    (SchedulerKey::FSGROUPWEIGHT, "100 * group_shortfall"),
    (SchedulerKey::FSACCOUNTWEIGHT, "100 * account_shortfall"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeAllocation {
    #[default]
    First,
    Pack,
    Spread,
}

/// One entry of `job_sort_key`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SortKey {
    pub name: Name,
    pub is_high_first: bool,
}

impl SortKey {
    /// The least come first.
    pub fn values(keys: &[Self], of: &dyn Fn(&str) -> f64) -> [i64; MOST_KEYS] {
        let value = |key: &Self| sortable(if key.is_high_first { -of(&key.name) } else { of(&key.name) });
        std::array::from_fn(|position| keys.get(position).map_or(0, value))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub(crate) is_learned: bool,
    pub(crate) is_strict: bool,
    pub(crate) formula: Option<Formula>,
    pub(crate) threshold: Option<f64>,
    pub(crate) keys: Vec<SortKey>,
    /// Set if the policy reorders jobs, and the index can keep them in that order.
    pub(crate) fixed_order: Option<Arc<FixedOrder>>,
    pub(crate) sorts_by_share: bool,
    pub(crate) share_rules: Arc<ShareRules>,
    pub(crate) priorities: Vec<Limit>,
    usage: Formula,
    /// The fraction of usage that decays in a second.
    pub decay: f64,
    pub decay_factor: f64,
    pub preemption: Preemption,
    pub allocation: NodeAllocation,
    pub(crate) acl_hosts_name_nodes: bool,
    pub(crate) calendar: Calendar,
    /// What a suspended job gives up; if empty, everything but its GPUs and the memory that swap cannot hold.
    pub(crate) released: Vec<Name>,
}

fn keys(settings: &Settings) -> Result<Vec<SortKey>, Fault> {
    let read = |(position, key): (usize, &Name)| match key.to_ascii_lowercase().split_whitespace().collect::<Vec<_>>()[..]
    {
        [_, way @ ("high" | "low")] | [_, way @ ("high" | "low"), "all"] if position < MOST_KEYS => {
            Ok(SortKey { name: key.split_whitespace().next().unwrap_or_default().into(), is_high_first: way == "high" })
        }
        _ => Err(Fault::bad_value(
            SchedulerKey::JOB_SORT_KEY.name,
            key,
            "up to four keys such as \"ncpus HIGH, walltime LOW\"",
        )),
    };
    settings.get(SchedulerKey::JOB_SORT_KEY).iter().enumerate().map(read).collect()
}

impl Policy {
    pub fn of(server: &Server) -> Result<Self, Fault> {
        let own = &server.scheduler;
        let parse = |attribute, text: &str| {
            pawl_model::bounds::check("the length of the formula", text.len(), pawl_model::bounds::FORMULA_BYTES)?;
            Formula::parse(text).map_err(|expected| Fault::bad_value(attribute, text, &expected))
        };
        let weighted = WEIGHTS
            .iter()
            .filter_map(|(weight, of)| Some(format!("{} * {of}", own.get(*weight).filter(|weight| *weight != 0)?)));
        let written = own.get(SchedulerKey::JOB_SORT_FORMULA).or(server.settings.get(ServerKey::JOB_SORT_FORMULA));
        // By itself first, so that a fault quotes what was typed and not the sum with Maui's weights.
        if let Some(text) = written {
            parse(SchedulerKey::JOB_SORT_FORMULA.name, text)?;
        }
        let formula =
            written.map(String::from).into_iter().chain(weighted).reduce(|sum, more| format!("{sum} + {more}"));
        let factor = own.get(SchedulerKey::FAIRSHARE_DECAY_FACTOR).unwrap_or(0.5);
        if !(factor > 0.0 && factor <= 1.0) {
            return Err(Fault::bad_value(
                SchedulerKey::FAIRSHARE_DECAY_FACTOR.name,
                &factor.to_string(),
                "above 0, and at most 1",
            ));
        }
        let mut policy = Self {
            is_learned: own.get(SchedulerKey::POLICY) == Some("learned"),
            is_strict: own.get(SchedulerKey::POLICY) == Some("fcfs"),
            formula: formula.map(|text| parse(SchedulerKey::JOB_SORT_FORMULA.name, &text)).transpose()?,
            threshold: own.get(SchedulerKey::JOB_SORT_FORMULA_THRESHOLD),
            keys: keys(own)?,
            fixed_order: None,
            sorts_by_share: own.is_on(SchedulerKey::FAIR_SHARE),
            share_rules: Arc::new(ShareRules::of(own)?),
            priorities: own.get(SchedulerKey::CREDENTIAL_PRIORITY).to_vec(),
            usage: parse(
                SchedulerKey::FAIRSHARE_USAGE_RES.name,
                own.get(SchedulerKey::FAIRSHARE_USAGE_RES).unwrap_or(DEFAULT_USAGE),
            )?,
            decay: -libm::log(factor) / own.get(SchedulerKey::FAIRSHARE_DECAY_TIME).unwrap_or(86_400).max(1) as f64,
            decay_factor: factor,
            preemption: Preemption::of(own)?,
            allocation: match (own.get(SchedulerKey::NODE_ALLOCATION), server.settings.get(ServerKey::NODE_PACK)) {
                (Some("pack"), _) | (None, Some(true)) => NodeAllocation::Pack,
                (Some("spread"), _) | (None, Some(false)) => NodeAllocation::Spread,
                _ => NodeAllocation::First,
            },
            acl_hosts_name_nodes: server.conventions().acl_hosts_name_nodes,
            calendar: Calendar::of(own)?,
            released: server.settings.get(ServerKey::RESTRICT_RES_TO_RELEASE_ON_SUSPEND).to_vec(),
        };
        if policy.reorders() && !policy.is_learned {
            policy.fixed_order =
                FixedOrder::of(policy.formula.as_ref(), &policy.keys, &policy.priorities).map(Arc::new);
        }
        Ok(policy)
    }

    pub fn check_names(&self, catalog: &Catalog) -> Result<(), Fault> {
        let of_formula = self
            .formula
            .iter()
            .flat_map(|formula| &formula.names)
            .map(|name| (SchedulerKey::JOB_SORT_FORMULA.name, name));
        let ranking = of_formula
            .chain(self.keys.iter().map(|key| (SchedulerKey::JOB_SORT_KEY.name, &key.name)))
            .filter(|(_, name)| !PRIORITY_VARIABLES.contains(&&***name));
        let unknown = ranking
            .chain(self.usage.names.iter().map(|name| (SchedulerKey::FAIRSHARE_USAGE_RES.name, name)))
            .find(|(_, name)| catalog.find(name).is_none());
        let Some((attribute, name)) = unknown else { return Ok(()) };
        let expected = format!("a resource or, in a priority, one of {}", PRIORITY_VARIABLES.join(", "));
        Err(Fault::bad_value(attribute, name, &expected))
    }

    /// What a job adds to its payer's usage each second, in thousandths. A formula may count in `walltime` or `cput`.
    pub fn rate(&self, job: &Job, server: &Server) -> u64 {
        let factor = job
            .spec
            .demand
            .extras()
            .qos
            .as_ref()
            .and_then(|name| server.qos(name)?.value(QosKey::USAGE_FACTOR))
            .map_or(1.0, |factor| number(Some(factor)));
        let each_second = self.usage.value(&|name| match Resource::named(name) {
            Some(Resource::Walltime) => 1.0,
            Some(Resource::Cput) => resource(job, Resource::Ncpus),
            _ => resource(job, name),
        });
        (each_second * factor * 1000.0).clamp(0.0, 1e13) as u64
    }

    /// The lowest level of the fair share tree.
    pub fn lowest_level(&self) -> Entity {
        self.share_rules.levels.last().copied().unwrap_or(Entity::User)
    }

    /// Whether one payer's jobs in one queue may be ranked in any order but that of their arrival.
    pub(crate) fn reorders(&self) -> bool {
        self.is_learned || self.formula.is_some() || !self.keys.is_empty()
    }

    /// Whether the first job of a subqueue is known only once they all have been ranked.
    pub(crate) fn ranks_in_batches(&self) -> bool {
        self.reorders() && self.fixed_order.is_none()
    }

    /// Whether fair share comes first in the order of one queue and QoS.
    pub(crate) fn leads_with_shares(&self) -> bool {
        self.sorts_by_share && self.formula.is_none()
    }

    /// Whether an index of eligible jobs that was made for the other has them in the right order.
    pub fn orders_jobs_as(&self, other: &Self) -> bool {
        self.fixed_order == other.fixed_order
    }

    /// The same for the fair share tree, and for the order that it gives the subqueues.
    pub fn counts_shares_as(&self, other: &Self) -> bool {
        let facts =
            |own: &Self| own.needs_shares().then(|| (own.share_rules.clone(), own.decay, own.leads_with_shares()));
        facts(self) == facts(other)
    }

    /// A priority that the formula names counts only there.
    pub(crate) fn formula_mentions(&self, variable: &str) -> bool {
        self.formula.as_ref().is_some_and(|formula| formula.mentions(variable))
    }

    pub(crate) fn needs_shares(&self) -> bool {
        let mut names =
            self.formula.iter().flat_map(|formula| &formula.names).chain(self.keys.iter().map(|key| &key.name));
        self.sorts_by_share || self.preemption.by_share || names.any(|name| is_of_fair_share(name))
    }

    /// Whether a job that is suspended now gives up all that it has of a resource, on any node.
    pub(crate) fn releases(&self, resource: &str) -> bool {
        is_released_on_nodes(&self.released, resource)
    }

    /// What stays assigned on a node to those of its tenants that are suspended, or are to be. Their processes keep
    /// their memory, so only as much of that is given up as the node's spare swap can hold.
    pub fn kept_while_suspended<'t>(&self, swap: u64, suspended: impl IntoIterator<Item = &'t Tenant>) -> Resources {
        let mut kept = Resources::default();
        let mut swappable: u64 = 0;
        for tenant in suspended {
            let released = if tenant.is_suspended() { &tenant.released } else { &self.released };
            for (name, value) in tenant.takes.iter() {
                if !is_released_on_nodes(released, name) {
                    kept.accumulate(name, value, 1);
                }
            }
            if released.is_empty() {
                swappable = swappable.saturating_add(tenant.takes.amount(Resource::Mem).unwrap_or(0));
            }
        }
        if let Some(memory) = kept.amount(Resource::Mem).filter(|_| swappable > 0) {
            kept.set(Resource::Mem, Value::Size(Size::in_kb(memory.saturating_sub(swap.min(swappable)))));
        }
        kept
    }
}

/// On a node, memory is given up whole only if the list names it.
fn is_released_on_nodes(released: &[Name], resource: &str) -> bool {
    let is_memory = Resource::Mem.is(resource) || Resource::Vmem.is(resource);
    pawl_model::job::is_released(released, resource) && !(is_memory && released.is_empty())
}

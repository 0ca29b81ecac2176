//! The order in which waiting jobs are tried.

use crate::learned::Guess;
use crate::line::{Stream, system_priority};
use crate::policy::{MOST_KEYS, resource};
use crate::shares::{FairShareTree, Position};
use crate::{View, decide, limits};
use pawl_model::Time;
use pawl_model::attribute::{QosKey, Resource};
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::JobPriority;
use pawl_model::value::{Limit, Party, Value, show_duration};
use std::cmp::Reverse;

/// What the learned policy takes a job without a walltime to have asked for.
const UNSTATED_REQUEST: u64 = 86_400;

/// The least comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    system_priority: i32,
    /// Whoever may preempt a job comes before it, or that would take its own place again.
    is_ordinary: bool,
    class: Reverse<u8>,
    pub(crate) is_over_soft_limit: bool,
    is_over_share: bool,
    /// The priorities of its queue and its QoS, and its formula's value, all negated.
    priorities: [i64; 3],
    shares: [i64; MOST_KEYS],
    keys: [i64; MOST_KEYS],
    pub(crate) learned: i64,
    turn: u64,
    job: JobId,
}

/// An integer that sorts as the number does.
pub(crate) fn sortable(number: f64) -> i64 {
    let bits = (number + 0.0).to_bits() as i64;
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

pub(crate) fn waited(job: &Job, now: Time) -> Time {
    (now - job.eligible.unwrap_or(now)).max(0)
}

pub struct Ranker {
    pub(crate) shares: FairShareTree,
    pub(crate) has_soft_limits: bool,
}

/// What all the jobs of a stream have in common.
#[derive(Clone, Copy)]
pub(crate) struct Credentials {
    queue: i64,
    qos: i64,
    position: Position,
    is_express: bool,
}

impl Ranker {
    pub fn new(view: &View) -> Self {
        Self {
            shares: if view.policy.needs_shares() { FairShareTree::of(view) } else { FairShareTree::default() },
            has_soft_limits: limits::has_soft_limits(view),
        }
    }

    pub(crate) fn credentials(&self, view: &View, stream: &Stream) -> Credentials {
        Credentials {
            queue: view.queues.get(&stream.queue).map_or(0, |queue| queue.priority()),
            qos: stream.qos.as_ref().and_then(|name| view.server.qos(name)?.get(QosKey::PRIORITY)).unwrap_or(0),
            position: self.shares.position(&stream.payer),
            is_express: view.is_express(&stream.queue),
        }
    }

    pub(crate) fn guess(view: &View, job: &Job) -> Option<Guess> {
        let past = view.policy.is_learned.then(|| view.usage_history.past_runs.get(&job.owner.user))?;
        let request = decide::least_length(job).unwrap_or(UNSTATED_REQUEST).max(1);
        Some(Guess::of(
            past.map_or(&[], |past| past),
            request,
            resource(job, Resource::Ncpus) as u64,
            view.hosts.cpus(),
            waited(job, view.now),
        ))
    }

    fn variable(view: &View, stream: &Stream, own: &Credentials, job: &Job, name: &str) -> f64 {
        let given = |party| {
            Limit::binding(&view.policy.priorities, party, stream.payer.member(party))
                .map_or(0, |limit| if let Value::Integer(number) = limit.most { number } else { 0 }) as f64
        };
        match name {
            "job_priority" => job.spec.scheduling.priority as f64,
            "queue_priority" => own.queue as f64,
            "qos_priority" => own.qos as f64,
            "user_priority" => given(Party::User),
            "group_priority" => given(Party::Group),
            "account_priority" => given(Party::Account),
            "project_priority" => given(Party::Project),
            "eligible_time" => waited(job, view.now) as f64,
            "xfactor" => {
                1.0 + waited(job, view.now) as f64 / decide::least_length(job).unwrap_or(UNSTATED_REQUEST).max(1) as f64
            }
            "fairshare_factor" => own.position.factor,
            "fairshare_perc" | "fair_share_perc" => own.position.due,
            "fairshare_tree_usage" => own.position.used,
            name => resource(job, name),
        }
    }

    /// A priority that the formula weighs does not also come before it.
    fn fixed_priorities(view: &View, own: &Credentials) -> [i64; 2] {
        let is_weighed = |name| view.policy.formula.as_ref().is_some_and(|formula| formula.mentions(name));
        [("queue_priority", own.queue), ("qos_priority", own.qos)]
            .map(|(name, priority)| if is_weighed(name) { 0 } else { priority })
    }

    pub(crate) fn is_below_threshold(&self, view: &View, job: &Job) -> bool {
        view.policy.formula.as_ref().zip(view.policy.threshold).is_some_and(|(formula, least)| {
            let stream = Stream::of(job);
            let own = self.credentials(view, &stream);
            formula.value(&|name| Self::variable(view, &stream, &own, job, name)) <= least
        })
    }

    pub(crate) fn rank_in(
        &self,
        view: &View,
        stream: &Stream,
        own: &Credentials,
        job: &Job,
        guess: Option<Guess>,
    ) -> Rank {
        let policy = view.policy;
        let of = |name: &str| Self::variable(view, stream, own, job, name);
        let [queue, qos] = Self::fixed_priorities(view, own).map(i64::saturating_neg);
        let key = |position: usize| {
            policy.keys.get(position).map_or(0, |(name, is_high)| sortable(if *is_high { -of(name) } else { of(name) }))
        };

        Rank {
            system_priority: -(system_priority(job) as i32),
            is_ordinary: !own.is_express,
            class: Reverse(view.class_of(&job.spec.demand)),
            is_over_share: policy.preemption.by_share && own.position.factor < 0.5,
            is_over_soft_limit: self.has_soft_limits && limits::is_over_soft_limit(view, job, 1),
            priorities: [queue, qos, policy.formula.as_ref().map_or(0, |formula| sortable(-formula.value(&of)))],
            shares: own.position.keys.map(|key| if policy.sorts_by_share { sortable(key) } else { 0 }),
            keys: std::array::from_fn(key),
            learned: guess.map_or(0, |guess| sortable(-guess.priority())),
            turn: job.queue_rank,
            job: job.id,
        }
    }

    /// The eligible jobs, in the order in which a pass meets them.
    pub fn order<'a>(&self, view: &View<'a>) -> Vec<&'a Job> {
        let mut ranked = Vec::with_capacity(view.eligible.len());
        for (stream, entries) in view.eligible.by_stream() {
            let own = self.credentials(view, stream);
            let mut last = None;
            for job in entries.values().map(|entry| &*entry.job) {
                let rank = Some(self.rank_in(view, stream, &own, job, Self::guess(view, job)));
                // Unless the policy reorders a stream, none of its jobs is met before those that its owner put first.
                last = if view.policy.reorders() { rank } else { rank.max(last) };
                ranked.push((last, job));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, job)| job).collect()
    }

    pub fn job_priority(&self, view: &View, job: &Job, preview: &crate::PassPreview) -> JobPriority {
        let policy = view.policy;
        let stream = Stream::of(job);
        let own = self.credentials(view, &stream);
        let of = |name: &str| Self::variable(view, &stream, &own, job, name);
        let [queue, qos] = Self::fixed_priorities(view, &own);
        let mut parts = Vec::new();
        let shown = |number: f64| ((number * 1000.0).round() / 1000.0 + 0.0).to_string();
        let mut add = |name: &str, value: Option<String>| parts.extend(value.map(|value| (name.to_owned(), value)));
        add(
            "system priority",
            Some(system_priority(job)).filter(|priority| *priority > 0).map(|priority| priority.to_string()),
        );
        add("express", own.is_express.then(|| "yes".into()));
        add(
            "class",
            [Some("preemptee".into()), None, Some("preemptor".into())][usize::from(view.class_of(&job.spec.demand))]
                .take(),
        );
        add(
            "over a soft limit",
            (self.has_soft_limits && limits::is_over_soft_limit(view, job, 1)).then(|| "yes".into()),
        );
        add("queue priority", (queue == own.queue).then(|| queue.to_string()));
        add("QoS priority", (qos != 0).then(|| qos.to_string()));
        policy
            .formula
            .iter()
            .flat_map(|formula| formula.parts(&of))
            .for_each(|(term, value)| add(term, Some(shown(value))));
        let Position { due, used, .. } = own.position;
        add(
            "fair share",
            policy.sorts_by_share.then(|| format!("{:.1}% of the usage, with {:.1}% due", used * 100.0, due * 100.0)),
        );
        policy.keys.iter().for_each(|(name, _)| add(name, Some(shown(of(name)))));
        add("likely run time", Self::guess(view, job).map(|guess| show_duration(guess.seconds as u64)));
        add(
            "own priority",
            (job.spec.scheduling.priority != 0 && !policy.reorders()).then(|| job.spec.scheduling.priority.to_string()),
        );
        add("waited", Some(show_duration(waited(job, view.now) as u64)));
        JobPriority {
            job: job.id,
            is_reserved: preview.is_reserved(job.id),
            priority: policy
                .formula
                .as_ref()
                .map_or(waited(job, view.now) / 60, |formula| formula.value(&of).round() as i64),
            parts,
        }
    }
}

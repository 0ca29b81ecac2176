//! Which running jobs to preempt so that one job can start: as few as possible.

mod pools;
mod qrun;

use crate::index::{Host, Sizes};
use crate::job::{least_walltime, resource, system_priority};
use crate::limits::is_over_soft_limit;
use crate::placement::{JobRequest, NodeQuery, Search, Start, place, place_on};
use crate::policy::{PreemptMethod, PreemptRole, Victims};
use crate::priority::Ranker;
use crate::view::View;
use pawl_model::Time;
use pawl_model::attribute::{Resource, SchedulerKey};
use pawl_model::id::JobId;
use pawl_model::job::{AllocatedChunk, Job, Phase, Stage};
use pawl_model::request::PreemptTarget;
use pools::PoolGap;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// How many single jobs, and how many single nodes, are tried as the whole answer.
const MOST_TRIES: usize = 64;
/// Fair share usage changes as jobs run, so a job is given this many seconds before fair share may take its place.
const LEAST_RUN_BY_SHARE: u64 = 600;

/// Compared field by field. No job preempts one of its own or a higher level, so no two preempt each other in turn.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Level {
    is_express: bool,
    role: PreemptRole,
    /// True for every job unless `preempt_prio` names soft limits.
    is_within_soft_limits: bool,
    /// False for every job unless `preempt_prio` names fair share.
    is_below_fair_share: bool,
}

impl Level {
    /// `more` is 1 for a job that waits, and 0 for one that is counted as running.
    fn of(view: &View, ranker: &Ranker, job: &Job, more: u64) -> Self {
        let rules = &view.policy.preemption;
        Self {
            is_express: view.is_express(&job.queue),
            role: view.preempt_role(&job.spec.demand),
            is_within_soft_limits: !(rules.by_soft_limit && is_over_soft_limit(view, job, more)),
            is_below_fair_share: rules.by_share && ranker.shares.status(&job.spec.payer).factor >= 0.5,
        }
    }
}

/// The jobs to preempt, and the chunks that the waiting job then gets.
struct Choice {
    victims: Victims,
    chunks: Vec<AllocatedChunk>,
}

/// How one job may be preempted.
#[derive(Clone, Copy)]
struct Methods {
    /// The first in `preempt_order` that the job allows.
    first: PreemptMethod,
    /// For when the job would keep too much if it were suspended. The same as `first` if that cannot be, or if the job
    /// allows no other.
    fallback: PreemptMethod,
}

/// A running job that may be preempted.
#[derive(Clone, Copy)]
struct Victim {
    id: JobId,
    method: PreemptMethod,
    /// Its CPUs and GPUs.
    size: u64,
    started: Time,
}

impl Victim {
    fn of(job: &Job, method: PreemptMethod) -> Self {
        let Sizes { cpus, gpus, .. } = Sizes::total_of(&job.spec.demand);
        Self {
            id: job.id,
            method,
            size: cpus.saturating_add(gpus),
            started: job.running().map_or(0, |run| run.started),
        }
    }

    fn latest_first(&self) -> Reverse<(Time, JobId)> {
        Reverse((self.started, self.id))
    }

    fn is_leaving(&self) -> bool {
        self.method == PreemptMethod::Await
    }
}

impl JobRequest<'_> {
    /// The table under "Preemption" in `docs/scheduling.md`. `other` has run for `ran` seconds.
    fn outranks(&self, ranker: &Ranker, waiting: &Level, other: &Job, ran: u64) -> bool {
        let running = Level::of(&self.view, ranker, other, 0);
        let is_protected =
            running >= *waiting || running.is_express || system_priority(other) > system_priority(self.job);

        let by_express_queue = waiting.is_express;
        let by_qos = waiting.role == PreemptRole::Preemptor && running.role == PreemptRole::Preemptee;
        let by_soft_limit = waiting.is_within_soft_limits && !running.is_within_soft_limits && ran > 0;
        let by_fair_share = waiting.is_below_fair_share && !running.is_below_fair_share && ran >= LEAST_RUN_BY_SHARE;
        !is_protected && (by_express_queue || by_qos || by_soft_limit || by_fair_share) && self.has_as_target(other)
    }

    fn has_as_target(&self, other: &Job) -> bool {
        let targets = &self.job.spec.demand.extras().preempt_targets;
        if targets.is_empty() || self.view.server.scheduler.get(SchedulerKey::PREEMPT_TARGETS_ENABLE) == Some(false) {
            return true;
        }
        targets.iter().any(|target| match target {
            PreemptTarget::Nobody => false,
            PreemptTarget::Queue(queue) => *queue == other.queue,
            PreemptTarget::Resource(name, value) => other.totals().get(name).is_some_and(|own| {
                // Equal sizes may differ in their units.
                own == value || (own.amount().is_some() && own.amount() == value.amount())
            }),
        })
    }

    /// How this job may preempt `other`, if it may. `outranks` is told for how many seconds that has run.
    fn methods(&self, other: &Job, outranks: impl Fn(u64) -> bool) -> Option<Methods> {
        let view = &self.view;
        let run = other.running()?;
        if run.is_preempted || other.stage() == Stage::Exiting {
            return Some(Methods { first: PreemptMethod::Await, fallback: PreemptMethod::Await });
        }
        let ran = (view.now - run.started - run.paused).max(0) as u64;
        if run.phase != Phase::Active || run.reservation.is_some() || !outranks(ran) {
            return None;
        }
        let length = other.spec.scheduling.soft_walltime.or(other.walltime());
        let percent_left = length.map_or(100, |all| (100 * all.saturating_sub(ran)).div_ceil(all.max(1)));
        let on_nodes = run.allocation.chunks().iter().flat_map(|chunk| chunk.takes.iter());
        let mut held = on_nodes.chain(other.spec.demand.pooled.iter());
        let keeps_what_is_needed = held.any(|(name, value)| {
            // A job that names no `mem` needs some too.
            let is_needed = Resource::Mem.is(name) || resource(self.job, name) > 0.0;
            !view.policy.releases(name) && value.amount() > Some(0) && is_needed
        });
        let mut allowed = view.policy.preemption.methods(percent_left).iter().copied().filter(|method| match method {
            PreemptMethod::Checkpoint => other.checkpoint_obstacle().is_none() && run.checkpoint_failure.is_none(),
            PreemptMethod::Requeue => other.spec.is_rerunnable(),
            PreemptMethod::Suspend | PreemptMethod::Delete | PreemptMethod::Await => true,
        });
        let first = allowed.next()?;
        if first == PreemptMethod::Suspend && keeps_what_is_needed {
            return Some(Methods { first, fallback: allowed.find(|method| *method != first).unwrap_or(first) });
        }
        Some(Methods { first, fallback: first })
    }

    fn query_without<'q>(&'q self, victims: &'q Victims) -> NodeQuery<'q> {
        NodeQuery { purpose: self.purpose(Some(victims)), ..self.query(self.view.now, least_walltime(self.job)) }
    }

    pub fn fit_by_preempting(&self, ranker: &Ranker) -> Option<Start> {
        let end = self.query(self.view.now, least_walltime(self.job)).expected_end;
        if !self.backfill.leave_resources_for(self.job, end) {
            return None;
        }
        let waiting = Level::of(&self.view, ranker, self.job, 1);
        let gaps = PoolGap::all_of(self)?;
        self.fit_in_place_of(&gaps, |other| {
            let methods = self.methods(other, |ran| self.outranks(ranker, &waiting, other, ran))?;
            if !self.job.failures().is_start_in_doubt() {
                return Some(methods);
            }
            // A job that never starts would otherwise cost others their work at each try.
            let is_harmless = matches!(methods.first, PreemptMethod::Suspend | PreemptMethod::Await);
            is_harmless.then_some(Methods { fallback: methods.first, ..methods })
        })
    }

    /// The possible victims are the jobs for which `methods_for` has any.
    fn fit_in_place_of(&self, gaps: &[PoolGap], methods_for: impl Fn(&Job) -> Option<Methods>) -> Option<Start> {
        let view = &self.view;
        let least = Sizes::least_in(&self.job.spec.demand);
        let large_enough = view.hosts.iter().filter(|host| host.least_part_of(least).fits_in(host.size));
        // A job on any node may hold what the queue or the server lacks.
        let of_interest =
            view.hosts.iter().filter(|host| !gaps.is_empty() || host.least_part_of(least).fits_in(host.size));
        let mut running = Vec::from_iter(of_interest.flat_map(|host| &host.tenants).map(|tenant| tenant.job));
        running.sort_unstable();
        running.dedup();
        let with_methods = |id| view.jobs.get(id).and_then(|job| Some((&**job, methods_for(job)?)));
        let candidates = Vec::from_iter(running.iter().filter_map(with_methods));
        let nobody = Victims::new();
        let query = self.query_without(&nobody);
        let may_have_room = |host: &&Host| {
            host.least_part_of(least).fits_in(host.free()) || host.tenants.iter().any(|tenant| tenant.is_suspended())
        };
        let with_room = large_enough.filter(may_have_room).filter(|host| query.has_room_on(host)).collect();
        let search = VictimSearch { request: self, view, with_room, gaps };
        let best = search
            .cheapest(candidates.iter().map(|(job, methods)| Victim::of(job, methods.first)).collect())
            .or_else(|| search.cheapest_with_fallbacks(&candidates))?;
        let walltime = self.job.spec.walltime.least().filter(|_| self.job.spec.walltime.shrinks());
        Some(Start { chunks: best.chunks, reservation: self.queue.reservation, victims: best.victims, walltime })
    }
}

impl View<'_> {
    /// Those of a job's victims that must be told to leave now. Those that are to be suspended run until it starts.
    pub fn victims_to_stop(&self, mut victims: Victims) -> Victims {
        victims.retain(|id, method| match method {
            PreemptMethod::Suspend => false,
            // The owner of a deleted job has chosen its delay, which must not hold up this one.
            PreemptMethod::Await => {
                let run = self.jobs.get(id).and_then(|job| job.running());
                run.is_some_and(|run| run.is_being_deleted() && !run.is_preempted)
            }
            _ => true,
        });
        victims
    }
}

/// The search for the victims of one waiting job.
struct VictimSearch<'a> {
    request: &'a JobRequest<'a>,
    view: &'a View<'a>,
    /// The nodes that could take one of its chunks with no job preempted.
    with_room: Vec<&'a Host>,
    gaps: &'a [PoolGap],
}

impl VictimSearch<'_> {
    /// Only the victims' nodes and those that have room anyway can serve. All are looked at if the victims are many, or
    /// if the sizes of placement sets count.
    fn without(&self, victims: &Victims) -> Option<Vec<AllocatedChunk>> {
        if !self.gaps.iter().all(|gap| gap.is_closed_by(self.view, victims)) {
            return None;
        }
        let View { hosts, jobs, .. } = self.view;
        let query = self.request.query_without(victims);
        if victims.len() > MOST_TRIES || query.group.is_some() || !query.demand.extras().one_of.is_empty() {
            return place(hosts, &query, Search::BySize).ok();
        }
        let runs = victims.keys().filter_map(|id| jobs.get(id)?.running());
        let of_victims = runs.flat_map(|run| run.allocation.chunks()).filter_map(|chunk| hosts.get(&chunk.node));
        let mut nodes = Vec::from_iter(self.with_room.iter().copied().chain(of_victims));
        nodes.sort_by_key(|host| host.order);
        nodes.dedup_by_key(|host| host.order);
        place_on(hosts, Box::new(nodes.into_iter()), &query).ok()
    }

    /// The first jobs of `order` that between them free what the queue and the server lack, and the others.
    fn split_off_holders(&self, order: &[Victim]) -> (Vec<Victim>, Vec<Victim>) {
        let mut lacking = Vec::from_iter(self.gaps.iter().map(|gap| gap.lacking));
        order.iter().copied().partition(|victim| {
            let mut is_needed = false;
            for (gap, left) in self.gaps.iter().zip(&mut lacking).filter(|(_, left)| **left > 0) {
                let freed = gap.freed_by(self.view, victim.id, victim.method);
                *left = left.saturating_sub(freed);
                is_needed |= freed > 0;
            }
            is_needed
        })
    }

    /// Those holders and the shortest beginning of `order` that makes room, less those that turn out not to be needed.
    fn fewest(&self, order: &[Victim]) -> Option<Choice> {
        let (holders, others) = self.split_off_holders(order);
        let order = [&holders[..], &others[..]].concat();
        let first = |count: usize| order[..count].iter().map(|victim| (victim.id, victim.method)).collect::<Victims>();
        // A few mostly do, and those are tried on their own nodes alone.
        let few = Some(MOST_TRIES).filter(|few| *few < order.len());
        let most = few.into_iter().chain([order.len()]).find(|count| self.without(&first(*count)).is_some())?;
        let enough = Vec::from_iter(0..most).partition_point(|count| self.without(&first(*count)).is_none());
        let mut victims = first(enough);
        let mut chunks = self.without(&victims)?;
        let used: BTreeSet<_> = chunks.iter().map(|chunk| &chunk.node).collect();
        let in_the_way: BTreeSet<JobId> = used
            .into_iter()
            .filter_map(|node| self.view.hosts.get(node))
            .flat_map(|host| &host.tenants)
            .map(|tenant| tenant.job)
            .chain(holders.iter().map(|holder| holder.id))
            .collect();
        victims.retain(|id, _| in_the_way.contains(id));
        let ids = order[..enough].iter().rev().map(|victim| &victim.id);
        for id in ids.filter(|id| in_the_way.contains(id)).take(MOST_TRIES) {
            let fewer = victims.iter().filter(|(other, _)| *other != id).map(|(id, method)| (*id, *method)).collect();
            if let Some(other) = self.without(&fewer) {
                victims = fewer;
                chunks = other;
            }
        }
        Some(Choice { victims, chunks })
    }

    /// For when suspension alone frees too little. Each victim is still suspended if enough is left without what it keeps.
    fn cheapest_with_fallbacks(&self, candidates: &[(&Job, Methods)]) -> Option<Choice> {
        let with_fallback = candidates.iter().filter(|(_, methods)| methods.first != methods.fallback);
        let with_fallback = BTreeSet::from_iter(with_fallback.map(|(job, _)| job.id));
        if with_fallback.is_empty() {
            return None;
        }
        let has_fallback = |id: &JobId| with_fallback.contains(id);
        let mut best =
            self.cheapest(candidates.iter().map(|(job, methods)| Victim::of(job, methods.fallback)).collect())?;
        for id in Vec::from_iter(best.victims.keys().copied().filter(has_fallback).take(MOST_TRIES)) {
            let mut victims = best.victims.clone();
            victims.insert(id, PreemptMethod::Suspend);
            if let Some(chunks) = self.without(&victims) {
                best = Choice { victims, chunks };
            }
        }
        Some(best)
    }

    /// Among equally few victims: those that hold least, then those that have run least. `all` is in order of id.
    fn cheapest(&self, all: Vec<Victim>) -> Option<Choice> {
        let find = |id: &JobId| all.binary_search_by_key(id, |victim| victim.id).ok().map(|position| all[position]);
        let cost = |victims: &Victims| {
            let harmed = || victims.keys().filter_map(find).filter(|victim| !victim.is_leaving());
            let latest = harmed().map(|victim| victim.latest_first()).max();
            (harmed().count(), harmed().map(|victim| victim.size).sum::<u64>(), latest)
        };
        let largest_first = |mut victims: Vec<Victim>| {
            victims.sort_unstable_by_key(|victim| (!victim.is_leaving(), Reverse(victim.size), victim.latest_first()));
            victims
        };

        let mut best = self.fewest(&largest_first(all.clone()))?;
        let (leaving, mut singles): (Vec<_>, Vec<_>) = all.iter().copied().partition(Victim::is_leaving);
        let leaving = largest_first(leaving);
        singles.sort_unstable_by_key(|victim| (victim.size, victim.latest_first()));
        let singles = singles.into_iter().map(|single| [&leaving[..], &[single]].concat()).take(MOST_TRIES);
        let on_node = |host: &Host| largest_first(host.tenants.iter().filter_map(|tenant| find(&tenant.job)).collect());
        let least = Sizes::least_in(&self.request.job.spec.demand);
        let shared = self
            .view
            .hosts
            .iter()
            .filter(|host| host.tenants.len() > 1 && host.least_part_of(least).fits_in(host.size));
        let nodes = shared.map(on_node).filter(|victims| !victims.is_empty()).take(MOST_TRIES);
        for order in singles.chain(nodes).filter(|_| all.len() > 1) {
            if let Some(found) = self.fewest(&order).filter(|found| cost(&found.victims) < cost(&best.victims)) {
                best = found;
            }
        }
        Some(best)
    }
}

//! Finding a backfill reservation: the earliest time at which a top job has its nodes and its server and queue
//! resources.

use crate::index::{Sizes, held_by};
use crate::job::{least_walltime, resource, waited};
use crate::limits::{Scope, scopes};
use crate::placement::{BackfillReservation, JobRequest, NodeQuery, ReservedResource, SOME_DAY, Search, place, suits};
use pawl_model::attribute::{QueueKey, Resource};
use pawl_model::id::JobId;
use pawl_model::job::AllocatedChunk;
use pawl_model::node::Tenant;
use pawl_model::request::Spread;
use pawl_model::{Name, Time};
use std::collections::BTreeMap;

/// How many stretches between reservations are searched for a start.
const MOST_STRETCHES: usize = 64;

/// One resource of a queue or the server: what the job needs, what is free, and when more comes back.
struct PoolResource {
    scope: Option<Name>,
    resource: Name,
    wanted: u64,
    free: u64,
    returns: Vec<(Time, u64)>,
}

impl PoolResource {
    fn reserve_at(self, start: Time) -> ReservedResource {
        let returned = self.returns.iter().filter(|(end, _)| *end <= start);
        let free_then = returned.fold(self.free, |sum, (_, amount)| sum.saturating_add(*amount));
        ReservedResource {
            scope: self.scope,
            resource: self.resource,
            start,
            spare: free_then.saturating_sub(self.wanted),
        }
    }
}

/// When so much more has come back. `returns` is in order.
fn time_of(returns: &[(Time, u64)], mut lacking: u64, now: Time) -> Option<Time> {
    if lacking == 0 {
        return Some(now);
    }
    for (time, amount) in returns {
        lacking = lacking.saturating_sub(*amount);
        if lacking == 0 {
            return Some(*time);
        }
    }
    None
}

impl JobRequest<'_> {
    /// A job without a walltime that has run for half as long as this one has waited is taken to go on. Nodes are
    /// then not drained behind a job that never ends, and a stream of shorter ones cannot keep this one out for ever.
    fn lasting_before(&self) -> Time {
        self.view.now - (waited(self.job, self.view.now) + 1) / 2
    }

    fn pool_resources(&self) -> Vec<PoolResource> {
        let view = &self.view;
        let mut resources = Vec::new();
        let lasting_before = self.lasting_before();
        for Scope { name: scope, settings } in scopes(view, self.queue) {
            for (resource, total) in settings.get(QueueKey::RESOURCES_AVAILABLE).iter() {
                let Some(wanted) =
                    self.job.spec.demand.totals().amount(Resource::counted_for(resource)).filter(|wanted| *wanted > 0)
                else {
                    continue;
                };
                let tenants = view.hosts.iter().flat_map(|host| host.ends(view.now));
                let ends: BTreeMap<JobId, Time> = tenants
                    .filter(|(tenant, _)| !tenant.is_suspended())
                    .filter_map(|(tenant, end)| {
                        Some((tenant.job, end.or((tenant.since > lasting_before).then_some(SOME_DAY))?))
                    })
                    .collect();
                let held = |id| {
                    view.jobs
                        .get(id)
                        .filter(|job| scope.is_none_or(|queue| *queue == job.queue))?
                        .spec
                        .demand
                        .totals()
                        .amount(Resource::counted_for(resource))
                };
                let mut returns: Vec<_> = ends.iter().filter_map(|(id, end)| Some((*end, held(id)?))).collect();
                returns.sort_unstable();
                let used = view.usage_counts.claimed_of(scope, resource);
                resources.push(PoolResource {
                    scope: scope.cloned(),
                    resource: resource.clone(),
                    wanted,
                    free: total.amount().unwrap_or(0).saturating_sub(used),
                    returns,
                });
            }
        }
        resources
    }

    /// When enough nodes have the CPUs, GPUs and memory free, whatever else is in the way. It is mostly the answer, and one
    /// walk over the nodes finds it. None if the jobs that are expected to end do not free enough.
    fn earliest_by_sizes(&self) -> Option<Time> {
        let now = self.view.now;
        let demand = &self.job.spec.demand;
        let chunk = match &demand.chunks[..] {
            [chunk] if chunk.cpus() > 0 && chunk.host().is_none() && !self.view.hosts.has_vnodes() => chunk,
            _ => return Some(now),
        };
        let each = Sizes::of(|name| chunk.amount(name).unwrap_or(0));
        let most_on_one = if demand.spread == Spread::Scatter { 1 } else { u64::from(chunk.count) };
        let mut gains = Vec::new();
        let mut returns = Vec::new();
        for host in self.view.hosts.iter().filter(|host| suits(&host.node, chunk).is_ok()) {
            returns.clear();
            returns.push((Time::MIN, host.free()));
            returns.extend(
                host.ends(now).filter_map(|(tenant, end)| {
                    Some((self.backfill.expected_end(tenant.job).or(end)?, held_by(tenant)))
                }),
            );
            returns.sort_unstable();
            let mut free = Sizes::default();
            let mut copies = 0;
            for (time, more) in &returns {
                free = free.combine(*more, u64::saturating_add);
                let gained = each.copies_in(free).min(most_on_one) - copies;
                if gained > 0 {
                    gains.push((*time, gained));
                    copies += gained;
                }
            }
        }
        gains.sort_unstable();
        time_of(&gains, chunk.count.into(), now)
    }

    /// Between two of the moments that a reservation or the calendar brings, room only grows, so each such stretch is bisected.
    fn first_fit(&self, from: Time) -> Option<(Time, Vec<AllocatedChunk>)> {
        let view = &self.view;
        let length = least_walltime(self.job);
        let tenants = view.hosts.iter().flat_map(|host| host.ends(view.now));
        let cpus = |tenant: &Tenant| tenant.takes.amount(Resource::Ncpus).unwrap_or(0);
        let mut ends: Vec<(Time, u64)> = tenants.filter_map(|(tenant, end)| Some((end?, cpus(tenant)))).collect();
        ends.sort_unstable();
        let lacking = (resource(self.job, Resource::Ncpus) as u64).saturating_sub(view.hosts.free().cpus);
        let from = time_of(&ends, lacking, view.now)?.max(from).max(view.now + 1);
        let attempt = |start: Time| {
            self.allowance(start).ok()?;
            let chunks = place(view.hosts, &self.query(start, length), Search::BySize).ok()?;
            Some((start, chunks))
        };
        if let Some(found) = attempt(from) {
            return Some(found);
        }
        let not_before = self.earliest_by_sizes()?;
        let later = ends.iter().map(|(end, _)| *end).rfind(|end| (from + 1..=not_before).contains(end));
        if let Some(found) = later.and_then(attempt) {
            return Some(found);
        }
        let from = later.unwrap_or(from);

        let changes = view.policy.calendar.changes(view.now, view.zone).into_iter().map(|moment| (moment, moment));
        let periods = changes.chain(self.backfill.all.iter().map(|ahead| (ahead.start, ahead.end)));
        let held_for = length.map_or(0, |length| length + self.kill_delay) as Time;
        let booked_starts = view.reservation_times.starts_from(from + held_for).take(MOST_STRETCHES);
        let edges = periods
            .flat_map(|(start, end)| [start - held_for + 1, end])
            .chain(booked_starts.map(|start| start - held_for + 1))
            .chain(view.reservation_times.ends_from(from + 1).take(MOST_STRETCHES));
        let mut edges: Vec<Time> =
            edges.filter(|edge| (from + 1..SOME_DAY / 2).contains(edge)).chain([from, SOME_DAY / 2]).collect();
        edges.sort_unstable();
        edges.dedup();
        edges.windows(2).take(MOST_STRETCHES).find_map(|stretch| {
            let inside = ends.iter().map(|(end, _)| *end).filter(|end| (stretch[0]..stretch[1]).contains(end));
            let mut starts: Vec<Time> = [stretch[0]].into_iter().chain(inside).collect();
            starts.dedup();
            attempt(*starts.last()?)?;
            attempt(*starts.get(starts.partition_point(|start| attempt(*start).is_none()))?)
        })
    }

    /// The earliest room for a job that cannot start now. None if nothing that is likely to end would make any.
    pub fn backfill_reservation(&self) -> Option<BackfillReservation> {
        let resources = self.pool_resources();
        let now = self.view.now;
        let mut from = now;
        for resource in &resources {
            from = from.max(time_of(&resource.returns, resource.wanted.saturating_sub(resource.free), now)?);
        }
        let timed = if from < SOME_DAY { self.first_fit(from) } else { None };
        let (start, chunks) = timed.or_else(|| Some((SOME_DAY, self.fit_some_day()?)))?;
        let resources = resources.into_iter().map(|resource| resource.reserve_at(start)).collect();
        Some(BackfillReservation { resources, ..self.reservation_on(chunks, start) })
    }

    /// Where it fits once the jobs without a walltime that are likely to end have ended.
    fn fit_some_day(&self) -> Option<Vec<AllocatedChunk>> {
        let query =
            NodeQuery { lasting_before: self.lasting_before(), ..self.query(SOME_DAY, least_walltime(self.job)) };
        place(self.view.hosts, &query, Search::BySize).ok()
    }

    /// What is kept for a job while its victims leave, so that no other job takes what the first of them frees.
    pub fn reservation_while_preempting(&self, chunks: Vec<AllocatedChunk>) -> BackfillReservation {
        let start = self.view.now + 1;
        let resources = self.pool_resources().into_iter().map(|resource| resource.reserve_at(start)).collect();
        BackfillReservation { resources, ..self.reservation_on(chunks, start) }
    }

    /// A backfill reservation of these chunks alone.
    fn reservation_on(&self, chunks: Vec<AllocatedChunk>, start: Time) -> BackfillReservation {
        let end = self.query(start, least_walltime(self.job)).expected_end.unwrap_or(Time::MAX);
        BackfillReservation {
            job: self.job.id,
            start,
            end,
            sharing: self.job.spec.demand.sharing(),
            chunks,
            resources: Vec::new(),
        }
    }
}

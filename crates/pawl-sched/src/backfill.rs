//! Keeping nodes and stock for the jobs at the front of the line. Plans last for one pass.

use crate::decide::{Request, least_length};
use crate::hosts::{Booking, by_node};
use crate::limits::scopes;
use crate::place::{Search, place};
use crate::rank::waited;
use crate::room::Claim;
use pawl_model::attribute::{QueueKey, Resource};
use pawl_model::id::JobId;
use pawl_model::job::{AllocatedChunk, Job};
use pawl_model::value::Party;
use pawl_model::{Name, Time};
use std::collections::BTreeMap;

/// In place of a reservation's number.
pub(crate) const PLAN: u64 = u64::MAX;
/// The start of a job that waits for others without a walltime. It is later than any walltime ends.
pub(crate) const SOME_DAY: Time = 1 << 50;
/// How many stretches between reservations are searched for a start.
const MOST_STRETCHES: usize = 64;

/// What a job needs of a queue's or the server's `resources_available`.
#[derive(Clone, Debug)]
struct Hold {
    scope: Option<Name>,
    resource: Name,
    start: Time,
    spare: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub job: JobId,
    pub start: Time,
    end: Time,
    is_exclusive: bool,
    chunks: Vec<AllocatedChunk>,
    holds: Vec<Hold>,
}

#[derive(Clone, Debug)]
pub(crate) struct Plans {
    pub all: Vec<Plan>,
    by_node: BTreeMap<Name, Vec<Booking>>,
    /// When the jobs that have been backfilled around these were taken to end.
    hopes: BTreeMap<JobId, Time>,
}

impl Hold {
    fn wanted_by(&self, job: &Job, end: Option<Time>) -> u64 {
        let competes =
            self.scope.as_ref().is_none_or(|queue| *queue == job.queue) && end.is_none_or(|end| end > self.start);
        competes.then(|| job.spec.demand.totals().amount(Resource::counted_for(&self.resource))).flatten().unwrap_or(0)
    }
}

impl Plan {
    pub fn new(request: &Request, start: Time, chunks: Vec<AllocatedChunk>) -> Self {
        let job = request.job;
        let end = request.claim(start, least_length(request.job)).expected_end;
        Self {
            job: job.id,
            start,
            end: end.unwrap_or(Time::MAX),
            is_exclusive: job.spec.demand.exclusive,
            chunks,
            holds: Vec::new(),
        }
    }
}

impl Plans {
    pub const NONE: &'static Self = {
        static NONE: Plans = Plans { all: Vec::new(), by_node: BTreeMap::new(), hopes: BTreeMap::new() };
        &NONE
    };

    pub fn on(&self, node: &str) -> &[Booking] {
        self.by_node.get(node).map_or(&[], Vec::as_slice)
    }

    pub fn starts(&self) -> impl Iterator<Item = Time> {
        self.all.iter().map(|plan| plan.start).filter(|start| *start < SOME_DAY)
    }

    pub fn add(&mut self, plan: Plan) {
        for allocated in by_node(&plan.chunks) {
            let booking = Booking {
                reservation: PLAN,
                start: plan.start,
                end: plan.end,
                takes: allocated.takes,
                exclusive: plan.is_exclusive,
                maintenance: false,
            };
            self.by_node.entry(allocated.node).or_default().push(booking);
        }
        self.all.push(plan);
    }

    pub fn leave_stock_for(&self, job: &Job, end: Option<Time>) -> bool {
        self.all.iter().flat_map(|plan| &plan.holds).all(|hold| hold.wanted_by(job, end) <= hold.spare)
    }

    pub fn hoped_end(&self, job: JobId) -> Option<Time> {
        self.hopes.get(&job).copied()
    }

    pub fn note_start(&mut self, job: &Job, end: Option<Time>) {
        let next =
            job.array.as_ref().and_then(|array| array.ready()?.first()).map_or(job.id, |index| job.id.element(index));
        self.hopes.extend(end.filter(|_| !self.all.is_empty()).map(|end| (next, end)));
        self.all
            .iter_mut()
            .flat_map(|plan| &mut plan.holds)
            .for_each(|hold| hold.spare = hold.spare.saturating_sub(hold.wanted_by(job, end)));
    }
}

/// One resource of a queue or the server: what the job needs, what is free, and when more comes back.
struct Stock {
    scope: Option<Name>,
    resource: Name,
    wanted: u64,
    free: u64,
    returns: Vec<(Time, u64)>,
}

/// When so much more has come back. `returns` is in order.
fn time_of(returns: &[(Time, u64)], mut lacking: u64, now: Time) -> Option<Time> {
    let mut returns = [(now, 0)].into_iter().chain(returns.iter().copied());
    returns
        .find(|(_, amount)| {
            lacking = lacking.saturating_sub(*amount);
            lacking == 0
        })
        .map(|(time, _)| time)
}

impl Request<'_> {
    /// A job without a walltime that has run for half as long as this one has waited is taken to go on. Nodes are
    /// then not drained behind a job that never ends, and a stream of shorter ones cannot keep this one out for ever.
    fn lasting_before(&self) -> Time {
        self.view.now - (waited(self.job, self.view.now) + 1) / 2
    }

    fn stocks(&self) -> Vec<Stock> {
        let view = &self.view;
        let mut stocks = Vec::new();
        let lasting_before = self.lasting_before();
        for (scope, settings) in scopes(view, self.queue) {
            for (resource, total) in settings.get(QueueKey::RESOURCES_AVAILABLE).iter() {
                let Some(wanted) =
                    self.job.spec.demand.totals().amount(Resource::counted_for(resource)).filter(|wanted| *wanted > 0)
                else {
                    continue;
                };
                let tenants = view.hosts.iter().flat_map(|host| &host.tenants).filter(|tenant| !tenant.is_suspended());
                let ends: BTreeMap<JobId, Time> = tenants
                    .filter_map(|tenant| {
                        Some((
                            tenant.job,
                            tenant.expected_end(view.now).or((tenant.since > lasting_before).then_some(SOME_DAY))?,
                        ))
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
                let used = view.usage_counts.active(scope, Party::Everyone, Name::default()).of(Some(resource));
                stocks.push(Stock {
                    scope: scope.cloned(),
                    resource: resource.clone(),
                    wanted,
                    free: total.amount().unwrap_or(0).saturating_sub(used),
                    returns,
                });
            }
        }
        stocks
    }

    /// Between two of the moments that a reservation or the calendar brings, room only grows, so each such stretch is bisected.
    fn first_fit(&self, from: Time) -> Option<(Time, Vec<AllocatedChunk>)> {
        let view = &self.view;
        let length = least_length(self.job);
        let tenants = view.hosts.iter().flat_map(|host| &host.tenants);
        let mut ends: Vec<(Time, u64)> =
            tenants.filter_map(|tenant| Some((tenant.expected_end(view.now)?, tenant.cpus.len() as u64))).collect();
        ends.sort_unstable();
        let lacking = (crate::policy::resource(self.job, Resource::Ncpus) as u64).saturating_sub(view.hosts.free()[0]);
        let from = time_of(&ends, lacking, view.now)?.max(from).max(view.now + 1);
        let attempt = |start: Time| {
            Some((
                start,
                self.allowance(start)
                    .ok()
                    .and_then(|_| place(view.hosts, &self.claim(start, length), Search::Thorough).ok())?,
            ))
        };
        if let Some(found) = attempt(from) {
            return Some(found);
        }

        let booked = view
            .reservations
            .values()
            .flat_map(|held| &held.occurrences)
            .map(|occurrence| (occurrence.start, occurrence.end));
        let changes = view
            .policy
            .calendar
            .changes(view.now + view.utc_offset)
            .into_iter()
            .map(|moment| (moment - view.utc_offset, moment - view.utc_offset));
        let periods = booked.chain(changes).chain(self.plans.all.iter().map(|plan| (plan.start, plan.end)));
        let edges = periods.flat_map(|(start, end)| [start - length.unwrap_or(0) as Time + 1, end]);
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
    pub fn plan(&self) -> Option<Plan> {
        let stocks = self.stocks();
        let now = self.view.now;
        let from = stocks.iter().try_fold(now, |from, stock| {
            Some(from.max(time_of(&stock.returns, stock.wanted.saturating_sub(stock.free), now)?))
        })?;
        let some_day = || {
            let claim = Claim { lasting_before: self.lasting_before(), ..self.claim(SOME_DAY, least_length(self.job)) };
            Some((SOME_DAY, place(self.view.hosts, &claim, Search::Thorough).ok()?))
        };
        let (start, chunks) = (from < SOME_DAY).then(|| self.first_fit(from)).flatten().or_else(some_day)?;
        let hold = |Stock { scope, resource, wanted, free, returns }| {
            let then = returns
                .into_iter()
                .filter(|(end, _)| *end <= start)
                .fold(free, |sum: u64, (_, amount)| sum.saturating_add(amount));
            Hold { scope, resource, start, spare: then.saturating_sub(wanted) }
        };
        Some(Plan { holds: stocks.into_iter().map(hold).collect(), ..Plan::new(self, start, chunks) })
    }
}

//! Answers from a snapshot of the cluster. All of them come through a [`Reader`], which leaves out what its caller may
//! not know.

mod forecast;
mod objects;
mod rehearsal;
mod why;

use crate::state::{Cluster, SchedulerId};
use forecast::{FULL_EFFORT, LISTING_EFFORT};
use pawl_model::access::Rank;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::job::{Condition, Job, State};
use pawl_model::message::{Caller, JobView, Wait};
use pawl_model::{Name, Time};
use pawl_sched::{KnownWaits, PassPreview};
use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

/// One for each scheduler, made when it is first needed.
#[derive(Default)]
struct Previews(OnceCell<Vec<OnceCell<PassPreview>>>);

impl Previews {
    fn of(&self, cluster: &Cluster, scheduler: SchedulerId, now: Time) -> &PassPreview {
        let all = self.0.get_or_init(|| cluster.schedulers.ids().map(|_| OnceCell::new()).collect());
        all[scheduler.position()].get_or_init(|| PassPreview::of(&cluster.view_of(scheduler, now)))
    }
}

/// What is worked out once for a snapshot, however many pages its listing has.
#[derive(Default)]
pub struct ReaderCache {
    known_waits: KnownWaits,
    previews: Previews,
    starts: OnceCell<HashMap<JobId, Time>>,
}

/// One caller's look at the cluster.
pub struct Reader<'a> {
    cluster: &'a Cluster,
    caller: &'a Caller,
    rank: Rank,
    is_on_trusted_host: bool,
    may_see_others: bool,
    /// The resources with the flag `i`, unless the caller may see them.
    hidden: Vec<Name>,
    now: Time,
    pub cache: ReaderCache,
}

impl<'a> Reader<'a> {
    pub fn new(cluster: &'a Cluster, caller: &'a Caller, now: Time) -> Self {
        let rank = cluster.rank(caller);
        let hidden = cluster.catalog.site.iter().filter(|resource| resource.is_invisible() && rank == Rank::User);
        Self {
            cluster,
            caller,
            rank,
            is_on_trusted_host: cluster.require_trusted_host(caller).is_ok(),
            may_see_others: cluster.may_see_others(caller),
            hidden: hidden.map(|resource| resource.name.clone()).collect(),
            now,
            cache: ReaderCache::default(),
        }
    }

    fn owns(&self, job: &Job) -> bool {
        job.owner.user == self.caller.identity.user
    }

    pub fn may_see(&self, job: &Job) -> bool {
        self.owns(job) || self.may_see_others
    }

    pub fn require_may_see(&self, job: &Job) -> Result<(), Fault> {
        if !self.may_see(job) {
            return Err(Fault::new(
                Cause::Unauthorized,
                "the server's query_other_jobs is off, and the job is someone else's",
            ));
        }
        Ok(())
    }

    pub fn may_see_others(&self) -> bool {
        self.may_see_others
    }

    /// A script, its variables and its arguments can hold secrets.
    pub fn may_see_payload(&self, job: &Job) -> bool {
        (self.owns(job) && self.is_on_trusted_host) || self.rank == Rank::Manager
    }

    /// What the caller may know of a job. Every job that leaves the server passes through here.
    pub fn visible(&self, mut job: Arc<Job>) -> Arc<Job> {
        if !self.may_see_payload(&job) && job.may_have_private_text() {
            Arc::make_mut(&mut job).hide_private_text();
        }
        if self.hidden.iter().any(|name| job.mentions(name)) {
            Arc::make_mut(&mut job).hide_resources(&self.hidden);
        }
        job
    }

    /// That of the job's scheduler.
    fn preview(&self, job: &Job) -> &PassPreview {
        self.cache.previews.of(self.cluster, self.cluster.scheduler_of(&job.queue), self.now)
    }

    /// When a waiting job is likely to start. Unless `is_asked_for`, it looks beyond the jobs that have a backfill
    /// reservation only while there are few jobs.
    pub fn estimate(&self, job: &Job, is_asked_for: bool) -> Option<Time> {
        if job.state != State::Waiting {
            return None;
        }
        if is_asked_for || self.cluster.jobs.len() <= LISTING_EFFORT / 2 {
            let effort = if is_asked_for { FULL_EFFORT } else { LISTING_EFFORT };
            let starts = self.cache.starts.get_or_init(|| forecast::starts(self.cluster, self.now, None, effort));
            if let Some(start) = starts.get(&job.id) {
                return Some(*start);
            }
        }
        if job.is_eligible() { self.preview(job).start_of(job.id) } else { None }
    }

    fn wait(&mut self, job: &Job) -> Option<Wait> {
        if job.awaits_victims {
            return Some(Wait::Preempting);
        }
        if !job.is_eligible() {
            return None;
        }
        let cluster = self.cluster;
        let scheduler = cluster.scheduler_of(&job.queue);
        let view = cluster.view_of(scheduler, self.now);
        let previews = &self.cache.previews;
        let wait = view.explain(job, &mut self.cache.known_waits, || previews.of(cluster, scheduler, view.now))?;
        if wait == Wait::SchedulingOff && scheduler != SchedulerId::DEFAULT {
            return Some(match &cluster.schedulers[scheduler].name {
                Some(name) => Wait::SchedulerOff(name.clone()),
                None => Wait::NoScheduler(cluster.queues.get(&job.queue)?.partition()?.into()),
            });
        }
        Some(self.visible_wait(wait))
    }

    fn visible_wait(&self, wait: Wait) -> Wait {
        if wait.resource().is_some_and(|name| self.hidden.contains(name)) { Wait::HiddenResource } else { wait }
    }

    pub fn view(&mut self, job: Arc<Job>, with_dependents: bool) -> JobView {
        let cluster = self.cluster;
        let id = job.id;
        let mut dependents = Vec::new();
        if with_dependents {
            let mut edges =
                Vec::from_iter(cluster.indexes.edges.on(id..=id).filter(|edge| edge.condition != Condition::NotRun));
            edges.sort_by_key(|edge| (edge.waiter, edge.position));
            for edge in edges {
                if let Some(waiter) = cluster.job(edge.waiter).filter(|waiter| self.may_see(waiter))
                    && waiter.dependencies.get(edge.position).is_some_and(|dependency| !dependency.met)
                {
                    dependents.push((edge.condition, waiter.id, waiter.array.is_some()));
                }
            }
            let peers = cluster.runone_peers(&job).into_iter().filter_map(|peer| cluster.job(peer));
            for peer in peers.filter(|peer| self.may_see(peer)) {
                dependents.push((Condition::NotRun, peer.id, peer.array.is_some()));
            }
        }
        JobView {
            wait: self.wait(&job),
            estimate: None,
            in_live_array: id.index.is_some() && cluster.job(id.parent()).is_some(),
            in_route_queue: cluster.unrouted_job(id).is_some(),
            is_past_cap: false,
            dependents,
            payload: None,
            job: self.visible(job),
        }
    }
}

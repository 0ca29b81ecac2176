//! Looking ahead, by running the scheduler on a copy of the cluster in which each job uses all its time, with its kill
//! delay, and succeeds.

use crate::jobs::Jobs;
use crate::scheduling;
use crate::state::{Cluster, Effect, History, Now, Output, PassState, Transaction};
use pawl_model::Time;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Job, Outcome, Pool, Stage};
use pawl_model::message::Order;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// How many steps and ends a forecast may take on a small cluster: for a listing, and when it is what was asked for.
pub(super) const LISTING_EFFORT: usize = 200;
pub(super) const FULL_EFFORT: usize = 5000;
/// How many jobs of each routing queue a forecast tries, oldest first. It leaves the others where they are.
const ROUTED_JOBS: usize = 1024;
const HORIZON: Time = 366 * 86_400;

pub(super) struct NoHistory;

impl History for NoHistory {
    fn ended(&self, _: JobId) -> Result<Option<Arc<Job>>, Fault> {
        Ok(None)
    }
}

fn likely_end(job: &Job, now: Time) -> Option<Time> {
    let run = job.running()?;
    let until_killed = job.walltime().map(|seconds| seconds + run.kill_delay);
    let lengths = [until_killed, job.spec.scheduling.soft_walltime].into_iter().flatten();
    let ends = lengths.map(|seconds| run.started + run.paused + seconds as Time);
    match job.stage() {
        _ if run.is_preempted => Some(now),
        Stage::Exiting => Some(now),
        Stage::Suspended => None,
        _ => ends.filter(|end| *end >= now).min().or(job.walltime().map(|_| now)),
    }
}

/// When jobs start, or an array's next element does. It stops once `wanted` has, or all that could.
pub(super) fn starts(present: &Cluster, now: Time, wanted: Option<JobId>, effort: usize) -> HashMap<JobId, Time> {
    let mut cluster = Cluster { hooks: Arc::default(), shutdown: None, ..present.clone() };
    cluster.dynamic.freeze();
    for (queue, unrouted) in &present.indexes.unrouted {
        cluster.indexes.unrouted.insert(queue.clone(), unrouted.iter().take(ROUTED_JOBS).copied().collect());
    }
    let mut pass = PassState::needed();
    let mut pool = Pool::default();
    let mut starts = HashMap::new();
    let mut ends: BTreeSet<(Time, JobId)> =
        present.placed_jobs().filter_map(|job| Some((likely_end(job, now)?, job.id))).collect();
    let mut clock = now;
    let eligible: usize = present.schedulers.iter().map(|scheduler| scheduler.eligible.len()).sum();
    let mut effort = effort / (1 + present.hosts.len() / 500 + eligible.min(20_000) / 2000);
    while effort > 0
        && clock < now + HORIZON
        && wanted.is_none_or(|id| !starts.contains_key(&id) && cluster.job(id).is_some())
    {
        let mut out = Output::default();
        let moment = Now { unix: clock, ..Now::default() };
        let mut jobs = Jobs::new(Transaction::new(&mut cluster, &mut pass, moment, &mut out), &NoHistory, &mut pool);
        for (_, id) in ends.extract_if(..=(clock, JobId::LAST), |_| true) {
            if let Some(job) = jobs.live(id).filter(|job| likely_end(job, clock) == Some(clock)) {
                let stopped = job.running().is_some_and(|run| run.is_preempted);
                jobs.conclude(job, Ending { stopped, ..Ending::bare(Outcome::Exited(0)) });
            }
            effort = effort.saturating_sub(1);
        }
        let mut pause = scheduling::advance(&mut jobs).min(HORIZON as u64) as Time;
        for effect in out.effects {
            let id = match effect {
                Effect::Start(_, job) => {
                    starts.entry(job.id).or_insert(clock);
                    starts.entry(job.id.parent()).or_insert(clock);
                    job.id
                }
                Effect::Order(_, Order::Control(run, _)) => run.job,
                _ => continue,
            };
            if let Some(end) = cluster.job(id).and_then(|job| likely_end(job, clock)) {
                ends.insert((end, id));
            }
        }
        // Reviews are left out: they would use up the effort, and seldom change anything.
        let calendar_change =
            cluster.schedulers.ids().filter_map(|id| cluster.view_of(id, clock).next_calendar_change()).min();
        if pass.due == Some(clock + pause) && pass.due != calendar_change {
            pass.due = calendar_change;
            pause = 0;
        }
        clock = ends.first().map_or(Time::MAX, |(end, _)| *end).min(clock + pause);
        effort = effort.saturating_sub(1);
    }
    starts
}

/// The same for one job.
pub(super) fn start_of(cluster: &Cluster, now: Time, job: JobId, effort: usize) -> Option<Time> {
    starts(cluster, now, Some(job), effort).get(&job).copied()
}

//! Looking ahead, by running the scheduler on a copy of the cluster in which each job uses all its time and succeeds.

use crate::{Cluster, Effect, History, Memory, Now, Output, Reader, Turn};
use pawl_model::Time;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Job, Outcome, Payload, Stage, State};
use pawl_model::message::{Caller, Explanation, FairShareView, JobPriority, Opening, Reply, Submission, Wait};
use pawl_sched::{Outlook, Ranker, Shares};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// How many steps and ends a forecast may take on a small cluster: for a listing, and when it is what was asked for.
pub(crate) const GLANCE: usize = 200;
pub(crate) const FAR: usize = 5000;
const HORIZON: Time = 366 * 86_400;
const MOST_STANDINGS: usize = 50_000;

struct Nothing;

impl History for Nothing {
    fn ended(&self, _: JobId) -> Result<Option<Arc<Job>>, Fault> {
        Ok(None)
    }
}

fn likely_end(job: &Job, now: Time) -> Option<Time> {
    let run = job.running()?;
    let length = [job.walltime(), job.resources.amount("soft_walltime")]
        .into_iter()
        .flatten()
        .map(|seconds| run.started + run.paused + seconds as Time);
    match job.stage() {
        _ if run.is_yielding => Some(now),
        Stage::Exiting => Some(now),
        Stage::Suspended => None,
        _ => length.filter(|end| *end >= now).min().or(job.walltime().map(|_| now)),
    }
}

impl Cluster {
    /// When jobs start, or an array's next element does. It stops once `wanted` has, or all that could.
    pub(crate) fn forecast(&self, now: Time, wanted: Option<JobId>, effort: usize) -> HashMap<JobId, Time> {
        let mut cluster = Cluster { hooks: Arc::default(), shutdown: None, ..self.clone() };
        let mut memory = Memory { is_stirred: true, next_expiry: u64::MAX, ..Memory::default() };
        let mut starts = HashMap::new();

        let mut ends: BTreeSet<(Time, JobId)> =
            self.placed_jobs().filter_map(|job| Some((likely_end(job, now)?, job.id))).collect();
        let mut clock = now;
        let mut effort = effort / (1 + self.hosts.len() / 500 + self.indexes.line.len().min(20_000) / 2000);
        while effort > 0
            && clock < now + HORIZON
            && wanted.is_none_or(|id| !starts.contains_key(&id) && cluster.job(id).is_some())
        {
            let mut out = Output::default();
            let mut turn = Turn::new(
                &mut cluster,
                &mut memory,
                &Nothing,
                Now { unix: clock, uptime: 0, utc_offset: self.utc_offset },
                &mut out,
            );
            while let Some((_, id)) =
                ends.first().filter(|(end, _)| *end <= clock).is_some().then(|| ends.pop_first()).flatten()
            {
                if let Some(job) = turn.live(id).filter(|job| likely_end(job, clock) == Some(clock)) {
                    let stopped = job.running().is_some_and(|run| run.is_yielding);
                    turn.conclude(job, Ending { stopped, ..Ending::bare(Outcome::Exited(0)) });
                }
                effort = effort.saturating_sub(1);
            }
            let pause = turn.advance().min(HORIZON as u64) as Time;
            for effect in out.effects {
                let id = match effect {
                    Effect::Start(_, job) => {
                        [job.id, job.id.parent()].into_iter().for_each(|id| {
                            starts.entry(id).or_insert(clock);
                        });
                        job.id
                    }
                    Effect::Order(_, pawl_model::message::Order::Control(run, _)) => run.job,
                    _ => continue,
                };
                ends.extend(cluster.job(id).and_then(|job| Some((likely_end(job, clock)?, id))));
            }
            // Reviews are left out: they would use up the effort, and seldom change anything.
            let is_review = memory.next_pass == Some(clock + pause)
                && cluster.view(clock).next_calendar_change() != memory.next_pass;
            let timer = if is_review {
                memory.next_pass = cluster.view(clock).next_calendar_change();
                0
            } else {
                pause
            };
            clock = ends.first().map_or(Time::MAX, |(end, _)| *end).min(clock + timer);
            effort = effort.saturating_sub(1);
        }
        starts
    }

    pub fn line(&self, caller: &Caller, now: Time) -> Vec<JobPriority> {
        let view = self.view(now);
        let reader = Reader::new(self, caller, now);
        let ranker = Ranker::new(&view);
        let outlook = Outlook::of(&view);
        ranker
            .order(&view)
            .into_iter()
            .filter(|job| reader.may_see(job))
            .take(MOST_STANDINGS)
            .map(|job| ranker.standing(&view, job, &outlook))
            .collect()
    }

    pub fn shares(&self, now: Time) -> Vec<FairShareView> {
        Shares::of(&self.view(now)).views()
    }

    /// For a job of the caller's that asks for nothing in particular.
    pub fn openings(&self, caller: &Caller, queue: Option<String>, now: Time) -> Result<Vec<Opening>, Fault> {
        let program = pawl_model::job::Program { script: Some(Default::default()), arguments: Vec::new() };
        let submission = Submission {
            queue,
            folder: "/".into(),
            payload: Arc::new(Payload { program, ..Payload::default() }),
            ..Submission::default()
        };
        let (_, job) = self.with_job(caller, &submission, &Nothing, now)?;
        let view = self.view(now);
        Ok(view.openings(&job, &Outlook::of(&view)))
    }

    /// A copy of the cluster to which this has been submitted.
    pub(crate) fn with_job(
        &self,
        caller: &Caller,
        submission: &Submission,
        history: &dyn History,
        now: Time,
    ) -> Result<(Self, Arc<Job>), Fault> {
        let mut cluster = self.clone();
        let mut memory = Memory::default();
        let mut out = Output::default();
        let mut turn = Turn::new(
            &mut cluster,
            &mut memory,
            history,
            Now { unix: now, uptime: 0, utc_offset: self.utc_offset },
            &mut out,
        );
        let job = match turn.submit(caller, submission)? {
            Reply::Submitted { id, .. } => turn.find(id)?,
            _ => None,
        };
        Ok((cluster, job.ok_or_else(|| Fault::new(Cause::System, "the submission made no job"))?))
    }

    pub fn why(&self, caller: &Caller, job: Arc<Job>, now: Time) -> Result<Explanation, Fault> {
        let mut reader = Reader::new(self, caller, now);
        let view = self.view(now);
        if !reader.may_see(&job) {
            return Err(Fault::new(
                Cause::Unauthorized,
                "the server's query_other_jobs is off, and the job is someone else's",
            ));
        }
        // An element that is not a job of its own waits as its array does.
        let job = self
            .job(job.id.parent())
            .filter(|_| job.is_eligible() && self.job(job.id).is_none())
            .map_or(job, Arc::clone);
        let mut found = Explanation {
            view: reader.view(job.clone(), true),
            standing: None,
            place: None,

            nodes: Vec::new(),
            advice: Vec::new(),
        };
        if job.state != State::Waiting {
            return Ok(found);
        }
        let outlook = Outlook::of(&view);
        let is_hopeless = matches!(found.view.wait, Some(Wait::Nodes { never: true, .. }));
        found.view.estimate = (!is_hopeless)
            .then(|| self.forecast(now, Some(job.id), FAR).get(&job.id).copied().or(outlook.start_of(job.id)))
            .flatten();
        if job.is_eligible() {
            let ranker = Ranker::new(&view);
            found.place = ranker
                .order(&view)
                .iter()
                .position(|other| other.id == job.id)
                .map(|ahead| (ahead as u64 + 1, view.line.len() as u64));
            found.standing = Some(ranker.standing(&view, &job, &outlook));
        }
        if matches!(found.view.wait, Some(Wait::Nodes { .. })) {
            found.nodes = view.survey(&job, &outlook);
        }
        let may_help = matches!(
            found.view.wait,
            Some(Wait::Nodes { .. } | Wait::Calendar { would_cross: true, .. } | Wait::Limit(_) | Wait::Pool { .. })
        );
        for (change, other) in may_help.then(|| view.alternatives(&job, &outlook)).into_iter().flatten() {
            let mut cluster = self.clone();
            cluster.put_job(Arc::new(other));
            let start = cluster.forecast(now, Some(job.id), FAR / 5).get(&job.id).copied();
            found.advice.extend(
                start
                    .filter(|start| found.view.estimate.is_none_or(|usual| *start < usual))
                    .map(|start| (change, start)),
            );
        }
        found.advice.sort_by_key(|(_, start)| *start);
        Ok(found)
    }
}

//! Jobs that wait for other jobs.

use crate::Turn;
use pawl_model::access::Rank;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::job::{Clause, Condition, Dependency, DependencyStatus, Job, Link, State, Stop, parse_dependencies};
use pawl_model::message::Caller;
use std::collections::HashSet;
use std::sync::Arc;

/// What a job's clause asks of another job.
pub(crate) struct Reciprocal {
    other: JobId,
    /// The other is to wait for this job.
    condition: Option<(Condition, Option<u64>)>,
}

fn refusal(hint: String) -> Fault {
    Fault::new(Cause::BadDependency, hint)
}

impl Turn<'_> {
    fn named(&self, job: &Job, name: &JobRef) -> Result<Arc<Job>, Fault> {
        let server = &self.cluster.server.name;
        let is_usable = name.is_for(server) && !matches!(name.part, Part::Elements(_)) && name.number != job.id.number;
        let found = self.find(name.id())?.filter(|_| is_usable);
        found.ok_or_else(|| refusal(format!("there is no other job {} to depend on", name.in_full(server))))
    }

    /// A job that the caller may make wait.
    fn waiter(&self, caller: &Caller, job: &Job, name: &JobRef) -> Result<Arc<Job>, Fault> {
        let other = self.named(job, name)?;
        if other.owner.user != caller.identity.user {
            self.cluster.require(caller, Rank::Operator, "make another user's job wait")?;
        }
        if other.progress().started > 0 || other.state != State::Waiting || !self.cluster.jobs.contains_key(&other.id) {
            return Err(refusal(format!("job {} is not a whole job that has yet to start", other.id)));
        }
        Ok(other)
    }

    /// Replaces the job's dependencies. They are judged by [`Self::link`], once the job is stored.
    pub(crate) fn set_dependencies(
        &self,
        caller: &Caller,
        job: &mut Job,
        text: Option<&str>,
    ) -> Result<Vec<Reciprocal>, Fault> {
        let mut dependencies = Vec::new();
        let mut others = Vec::new();
        job.awaited = 0;
        let on = |other: &Job, condition, count| Dependency {
            condition,
            on: other.id,
            on_array: other.array.is_some(),
            count,
            met: false,
        };
        let count = |link: &Link, of: &Job| {
            link.count.or((link.whole_array && link.condition == Condition::Started).then(|| of.progress().total))
        };
        for clause in text.map(parse_dependencies).transpose()?.unwrap_or_default() {
            match clause {
                Clause::Await(count) => job.awaited = count,
                Clause::After(link) if link.condition == Condition::NotRun => {
                    let other = self.named(job, &link.job)?;
                    let peers = other
                        .dependencies
                        .iter()
                        .filter(|peer| peer.condition == Condition::NotRun && peer.on != job.id);
                    for peer in peers.filter_map(|peer| self.cluster.jobs.get(&peer.on)).chain([&other]) {
                        if peer.owner.user != job.owner.user {
                            self.cluster.require(caller, Rank::Operator, "make another user's job wait")?;
                        }
                        dependencies.push(on(peer, Condition::NotRun, None));
                        others.push(Reciprocal { other: peer.id, condition: Some((Condition::NotRun, None)) });
                    }
                }
                Clause::After(link) => {
                    let other = self.named(job, &link.job)?;
                    dependencies.push(on(&other, link.condition, count(&link, &other)));
                }
                Clause::Before(link) => {
                    let other = self.waiter(caller, job, &link.job)?.id;
                    others.push(Reciprocal { other, condition: Some((link.condition, count(&link, job))) });
                }
                Clause::SyncWith(name) => {
                    let other = self.waiter(caller, job, &name)?;
                    dependencies.push(on(&other, Condition::Started, None));
                    others.push(Reciprocal { other: other.id, condition: None });
                }
            }
        }
        job.dependencies = dependencies;
        self.refuse_cycle(job, &others)?;
        Ok(others)
    }

    fn refuse_cycle(&self, job: &Job, others: &[Reciprocal]) -> Result<(), Fault> {
        let orders = |other: &&Reciprocal| other.condition.is_some_and(|(condition, _)| condition != Condition::NotRun);
        let later: HashSet<JobId> = others.iter().filter(orders).map(|other| other.other).chain([job.id]).collect();
        // Nothing can wait for a job that is only now being made.
        if later.len() == 1 && !self.cluster.jobs.contains_key(&job.id.parent()) {
            return Ok(());
        }
        let awaited = |job: &Job| -> Vec<JobId> {
            job.dependencies.iter().filter(|on| !on.met && on.condition != Condition::NotRun).map(|on| on.on).collect()
        };
        let mut open = awaited(job);
        let mut seen = HashSet::new();
        while let Some(id) = open.pop() {
            if later.contains(&id) || later.contains(&id.parent()) {
                return Err(refusal(format!("job {id} would wait for itself")));
            }
            if let Some(earlier) =
                self.cluster.jobs.get(&id).or(self.cluster.jobs.get(&id.parent())).filter(|_| seen.insert(id))
            {
                open.extend(awaited(earlier));
            }
        }
        Ok(())
    }

    /// Gives other jobs their side of a stored job's clauses, and has all of them judged.
    pub(crate) fn link(&mut self, job: &Arc<Job>, others: Vec<Reciprocal>) {
        for Reciprocal { other, condition } in others {
            let Some(mut other) = self.live(other) else { continue };
            other.awaited = other.awaited.saturating_sub(1);
            let on = job.id;
            let on_array = job.array.is_some();
            other.dependencies.extend(condition.map(|(condition, count)| Dependency {
                condition,
                on,
                on_array,
                count,
                met: false,
            }));
            self.put(other);
            self.advanced.push_back(job.clone());
        }
        for dependency in job.dependencies.iter().filter(|dependency| !dependency.met) {
            match self.find(dependency.on) {
                Ok(Some(other))
                    if other.progress().started > 0
                        || other.end().is_some()
                        || dependency.judge(other.progress()) != DependencyStatus::NotYet =>
                {
                    self.judge(job.id, &other);
                }
                _ => {}
            }
        }
    }

    pub(crate) fn judge_dependents(&mut self) {
        while let Some(job) = self.advanced.pop_front() {
            for waiter in self.cluster.dependents_of(job.id).collect::<Vec<_>>() {
                self.judge(waiter, &job);
            }
        }
    }

    fn judge(&mut self, waiter: JobId, other: &Job) {
        let Some(job) = self.cluster.jobs.get(&waiter).filter(|job| job.state == State::Waiting) else { return };
        // The latest version counts, in case the other job has moved on again since it was noted.
        let progress = self
            .cluster
            .jobs
            .get(&other.id)
            .or(self.ended.get(&other.id).and_then(Option::as_ref))
            .map_or(other, |job| job)
            .progress();
        let is_open = |on: &Dependency| on.on == other.id && (!on.met || on.condition == Condition::NotRun);
        let open = job.dependencies.iter().enumerate().filter(|(_, on)| is_open(on));
        let verdicts: Vec<(usize, DependencyStatus)> =
            open.map(|(position, on)| (position, on.judge(progress))).collect();
        if let Some((position, _)) = verdicts.iter().find(|(_, verdict)| *verdict == DependencyStatus::Never) {
            let (keyword, _) = job.dependencies[*position].condition.keywords();
            let reason =
                format!("its dependency {keyword}:{} can no longer be met", other.full_id(&self.cluster.server.name));
            self.stop(Job::clone(job), &Stop::Abort(reason), None);
        } else if verdicts
            .iter()
            .any(|(position, verdict)| job.dependencies[*position].met != (*verdict == DependencyStatus::Met))
        {
            let mut job = Job::clone(job);
            verdicts
                .into_iter()
                .for_each(|(position, verdict)| job.dependencies[position].met = verdict == DependencyStatus::Met);
            self.put(job);
        }
    }
}

//! Jobs that wait for other jobs.

use super::Jobs;
use pawl_model::access::Rank;
use pawl_model::attribute::{Edit, JobKey, Operation};
use pawl_model::bounds;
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

fn check_count(dependencies: usize) -> Result<(), Fault> {
    bounds::check("the number of dependencies", dependencies, bounds::DEPENDENCIES)
}

impl Jobs<'_> {
    fn named(&self, job: &Job, name: &JobRef) -> Result<Arc<Job>, Fault> {
        self.check_history_reads()?;
        let server = &self.cluster().server.name;
        let is_usable = name.is_for(server) && !matches!(name.part, Part::Elements(_)) && name.number != job.id.number;
        let found = self.find(name.id())?.filter(|_| is_usable);
        found.ok_or_else(|| refusal(format!("there is no other job {:.100} to depend on", name.in_full(server))))
    }

    /// A job that the caller may make wait.
    fn waiter(&self, caller: &Caller, job: &Job, name: &JobRef) -> Result<Arc<Job>, Fault> {
        let other = self.named(job, name)?;
        if other.owner.user != caller.identity.user {
            self.cluster().require(caller, Rank::Operator, "make another user's job wait")?;
        }
        if other.progress().started > 0 || other.state != State::Waiting || !self.cluster().jobs.contains_key(&other.id)
        {
            return Err(refusal(format!("job {} is not a whole job that has yet to start", other.id)));
        }
        Ok(other)
    }

    /// Replaces the job's dependencies, if an edit or a hook sets them. [`Self::link`] must follow once the job is stored.
    pub fn edit_dependencies(&self, caller: &Caller, job: &mut Job, edits: &[Edit]) -> Result<Vec<Reciprocal>, Fault> {
        let last = edits.iter().chain(&caller.hook_edits).rfind(|edit| edit.is_of(JobKey::DEPEND));
        // `admit` refuses it for a running job.
        let Some(edit) = last.filter(|_| job.state == State::Waiting) else { return Ok(Vec::new()) };
        let text = matches!(edit.operation, Operation::Set | Operation::Add).then_some(&*edit.value);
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
                    for peer in peers.filter_map(|peer| self.cluster().jobs.get(&peer.on)).chain([&other]) {
                        if peer.owner.user != job.owner.user {
                            self.cluster().require(caller, Rank::Operator, "make another user's job wait")?;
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
            // One `runone` clause brings in all of the other job's group.
            check_count(dependencies.len())?;
        }
        others.sort_by_key(|other| other.other);
        for same in others.chunk_by(|one, next| one.other == next.other) {
            let has = self.cluster().job(same[0].other).map_or(0, |other| other.dependencies.len());
            check_count(has + same.len())?;
        }
        job.dependencies = dependencies;
        self.refuse_cycle(job, &others)?;
        Ok(others)
    }

    fn refuse_cycle(&self, job: &Job, others: &[Reciprocal]) -> Result<(), Fault> {
        let orders = |other: &&Reciprocal| other.condition.is_some_and(|(condition, _)| condition != Condition::NotRun);
        let later: HashSet<JobId> = others.iter().filter(orders).map(|other| other.other).chain([job.id]).collect();
        // Nothing can wait for a job that is only now being made.
        if later.len() == 1 && !self.cluster().jobs.contains_key(&job.id.parent()) {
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
                self.cluster().jobs.get(&id).or(self.cluster().jobs.get(&id.parent())).filter(|_| seen.insert(id))
            {
                open.extend(awaited(earlier));
            }
        }
        Ok(())
    }

    /// Gives other jobs their side of a stored job's clauses, and has all of them reviewed.
    pub fn link(&mut self, job: &Arc<Job>, others: Vec<Reciprocal>) {
        for same in others.chunk_by(|one, next| one.other == next.other) {
            let Some(mut other) = self.live(same[0].other) else { continue };
            other.awaited = other.awaited.saturating_sub(same.len() as u32);
            for (condition, count) in same.iter().filter_map(|reciprocal| reciprocal.condition) {
                other.dependencies.push(Dependency {
                    condition,
                    on: job.id,
                    on_array: job.array.is_some(),
                    count,
                    met: false,
                });
            }
            self.put(other);
        }
        if !others.is_empty() {
            self.advanced.push_back(job.clone());
        }
        let mut reviewed = HashSet::new();
        for dependency in job.dependencies.iter().filter(|dependency| !dependency.met) {
            if reviewed.contains(&dependency.on) {
                continue;
            }
            let Ok(Some(other)) = self.find(dependency.on) else { continue };
            let has_moved_on = other.progress().started > 0 || other.end().is_some();
            if has_moved_on || dependency.status(other.progress()) != DependencyStatus::NotYet {
                self.review(job.id, &other);
                reviewed.insert(other.id);
            }
        }
    }

    pub fn review_dependents(&mut self) {
        while let Some(job) = self.advanced.pop_front() {
            for waiter in self.cluster().dependents_of(job.id).collect::<Vec<_>>() {
                self.review(waiter, &job);
            }
        }
    }

    /// Brings a job's dependencies on one other job up to date, and ends it if one can never be met.
    fn review(&mut self, waiter: JobId, other: &Job) {
        let Some(job) = self.cluster().job(waiter).filter(|job| job.state == State::Waiting).cloned() else { return };
        // The latest version counts, in case the other job has moved on again since it was noted.
        let latest = self.cluster().job(other.id).or(self.ended.get(&other.id).and_then(Option::as_ref));
        let progress = latest.map_or(other, |job| job).progress();
        let mut changed: Option<Job> = None;
        for (position, dependency) in job.dependencies.iter().enumerate() {
            if dependency.on != other.id || (dependency.met && dependency.condition != Condition::NotRun) {
                continue;
            }
            let status = dependency.status(progress);
            if status == DependencyStatus::Never {
                let (keyword, _) = dependency.condition.keywords();
                let on = other.full_id(&self.cluster().server.name);
                let reason = format!("its dependency {keyword}:{on} can no longer be met");
                return self.stop(Job::clone(&job), &Stop::Abort(reason), None);
            }
            if dependency.condition == Condition::Started && self.has_unconfirmed_start(other.id) {
                continue;
            }
            if dependency.met != (status == DependencyStatus::Met) {
                changed.get_or_insert_with(|| Job::clone(&job)).dependencies[position].met = !dependency.met;
            }
        }
        if let Some(job) = changed {
            self.put(job);
        }
    }
}

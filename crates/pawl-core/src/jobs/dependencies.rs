//! Jobs that wait for other jobs.

use super::Jobs;
use pawl_model::access::Rank;
use pawl_model::attribute::{Edit, JobKey, Operation};
use pawl_model::bounds;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::job::{Clause, Condition, Dependency, GroupChange, Job, Link, Progress, State, parse_dependencies};
use pawl_model::message::{Caller, JobChange};
use std::collections::HashSet;
use std::sync::Arc;

/// What a job's clause asks of another job.
pub(crate) struct Reciprocal {
    other: JobId,
    /// The other is to wait for this job or, for `runone`, to enter the group that is known by its own id.
    condition: Option<(Condition, Option<u64>)>,
}

fn refusal(hint: String) -> Fault {
    Fault::new(Cause::BadDependency, hint)
}

/// Follows every edge that can be reached from the first ones, one for each item, and yields the job that it leads to.
fn walk<I: Iterator<Item = JobId>>(first: Vec<JobId>, onward: impl Fn(JobId) -> I) -> impl Iterator<Item = JobId> {
    let mut first = first.into_iter();
    let mut open: Vec<I> = Vec::new();
    let mut seen = HashSet::new();
    std::iter::from_fn(move || {
        let id = loop {
            let Some(edges) = open.last_mut() else { break first.next()? };
            match edges.next() {
                Some(id) => break id,
                None => drop(open.pop()),
            }
        };
        if seen.insert(id) {
            open.push(onward(id));
        }
        Some(id)
    })
}

/// The jobs that must come before one.
fn awaited(job: &Job) -> impl Iterator<Item = JobId> {
    job.dependencies.unmet().filter(|on| on.condition != Condition::NotRun).map(|on| on.on)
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
        let mut groups = HashSet::new();
        let mut repeated = 0;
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
                    // Two arrays that are under way would hold each other for ever.
                    if job.is_under_way() {
                        return Err(refusal(format!("array {} has begun, so it cannot join a runone group", job.id)));
                    }
                    // Nothing could hold it while another member runs.
                    if other.end().is_none() && self.cluster().job(other.id).is_none() {
                        return Err(refusal(format!(
                            "job {} is a pending element; name its array in runone",
                            other.id
                        )));
                    }
                    let mut joined = Vec::from_iter(other.dependencies.groups().cloned());
                    // One that has run and ended rules this job out, whatever is left of its groups.
                    if joined.is_empty() || (other.end().is_some() && other.progress().started > 0) {
                        joined = vec![on(&other, Condition::NotRun, None)];
                    }
                    let cluster = self.cluster();
                    for group in joined {
                        if other.owner.user != job.owner.user
                            || cluster.has_members_of_others(group.on, &job.owner.user)
                        {
                            cluster.require(caller, Rank::Operator, "make another user's job wait")?;
                        }
                        if !groups.insert(group.on) {
                            repeated += 1;
                            continue;
                        }
                        let first = cluster.job(group.on).filter(|first| first.id != job.id);
                        if first.is_some_and(|first| !cluster.indexes.runone.has(group.on, first)) {
                            others.push(Reciprocal { other: group.on, condition: Some((Condition::NotRun, None)) });
                        }
                        dependencies.push(Dependency { met: false, ..group });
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
            // One `runone` clause brings in all of the other job's groups.
            check_count(dependencies.len() + repeated)?;
        }
        others.sort_by_key(|other| other.other);
        for same in others.chunk_by(|one, next| one.other == next.other) {
            let has = self.cluster().job(same[0].other).map_or(0, |other| other.dependencies.len());
            check_count(has + same.len())?;
        }
        job.dependencies = dependencies.into_iter().collect();
        self.refuse_cycle(job, &others)?;
        Ok(others)
    }

    fn refuse_cycle(&self, job: &Job, others: &[Reciprocal]) -> Result<(), Fault> {
        let orders = |other: &&Reciprocal| other.condition.is_some_and(|(condition, _)| condition != Condition::NotRun);
        let later: HashSet<JobId> = others.iter().filter(orders).map(|other| other.other).chain([job.id]).collect();
        let cluster = self.cluster();
        let earlier = walk(awaited(job).collect(), |id| {
            cluster.job(id).or(cluster.job(id.parent())).into_iter().flat_map(|earlier| awaited(earlier))
        });
        // A search the other way runs in step, so that only the shorter side of a long chain is walked. It takes an
        // array and its elements for one job, so it can only rule a cycle out.
        let mut followers = walk(later.iter().map(|id| id.parent()).collect(), |id| {
            cluster.indexes.edges.on(id..=id.element(u32::MAX)).map(|edge| edge.waiter.parent())
        });
        let direct: HashSet<JobId> = awaited(job).map(JobId::parent).collect();
        let mut may_close = false;
        for id in earlier {
            if later.contains(&id) || later.contains(&id.parent()) {
                return Err(refusal(format!("job {id} would wait for itself")));
            }
            match followers.next() {
                Some(follower) => may_close |= direct.contains(&follower),
                None if may_close => {}
                None => break,
            }
        }
        Ok(())
    }

    /// Gives other jobs their side of a stored job's clauses, and has all of them reviewed.
    pub fn link(&mut self, job: &Arc<Job>, others: Vec<Reciprocal>) {
        for same in others.chunk_by(|one, next| one.other == next.other) {
            let Some(mut other) = self.live(same[0].other) else { continue };
            let is_runone = |reciprocal: &&Reciprocal| matches!(reciprocal.condition, Some((Condition::NotRun, _)));
            let founded = same.iter().filter(is_runone).count();
            other.awaited = other.awaited.saturating_sub((same.len() - founded) as u32);
            for (condition, count) in same.iter().filter_map(|reciprocal| reciprocal.condition) {
                let is_group = condition == Condition::NotRun;
                let on = if is_group { &other } else { &**job };
                let dependency =
                    Dependency { condition, on: on.id, on_array: on.array.is_some(), count, met: is_group };
                other.dependencies.push(dependency);
            }
            self.journal(other.id, JobChange::Altered);
            self.put(other);
            if founded > 0 {
                self.note_group(same[0].other, GroupChange::Running);
            }
        }
        if !others.is_empty() {
            self.advanced.push_back((job.id, job.progress()));
        }
        let mut unmet = Vec::from_iter(job.dependencies.iter().enumerate().filter(|(_, dependency)| !dependency.met));
        unmet.sort_by_key(|(_, dependency)| dependency.on);
        for same in unmet.chunk_by(|(_, one), (_, next)| one.on == next.on) {
            let on = same[0].1.on;
            let found = self.find(on).ok().flatten().map(|other| other.progress());
            for (position, dependency) in same {
                // A group outlasts the job that it is known by.
                let is_group = dependency.condition == Condition::NotRun;
                if let Some(progress) = found.or(is_group.then(Progress::default)) {
                    self.review(job.id, *position, on, progress, u64::MAX);
                }
            }
        }
    }
}

//! The open dependencies of all waiting jobs, by the job that each is on.

use imbl::OrdSet;
use pawl_model::id::JobId;
use pawl_model::job::{Condition, Dependencies, DependencyStatus, Job, Progress, State};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Edge {
    pub on: JobId,
    pub condition: Condition,
    count: Option<u64>,
    /// Only ever for `runone`.
    pub met: bool,
    pub waiter: JobId,
    /// Among the waiter's dependencies.
    pub position: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Edges(OrdSet<Edge>);

fn first_edge(on: JobId, condition: Condition, count: Option<u64>) -> Edge {
    Edge { on, condition, count, met: false, waiter: JobId::FIRST, position: 0 }
}

fn last_edge(on: JobId, condition: Condition, count: Option<u64>) -> Edge {
    Edge { on, condition, count, met: true, waiter: JobId::LAST, position: usize::MAX }
}

fn awaited(job: Option<&Job>) -> &Dependencies {
    job.filter(|job| job.state == State::Waiting).map_or(Dependencies::NONE, |job| &job.dependencies)
}

impl Edges {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Follows a job from one version to the next.
    pub fn update(&mut self, waiter: JobId, old: Option<&Job>, new: Option<&Job>) {
        let [old, new] = [old, new].map(awaited);
        for position in old.differences(new) {
            let edge = |dependencies: &Dependencies| {
                let open = dependencies.get(position).filter(|dependency| dependency.is_open())?;
                Some(Edge {
                    on: open.on,
                    condition: open.condition,
                    count: open.count,
                    met: open.met,
                    waiter,
                    position,
                })
            };
            if let Some(gone) = edge(old) {
                self.0.remove(&gone);
            }
            if let Some(added) = edge(new) {
                self.0.insert(added);
            }
        }
    }

    pub fn on(&self, jobs: RangeInclusive<JobId>) -> impl Iterator<Item = &Edge> {
        let (first, last) = jobs.into_inner();
        self.0.range(first_edge(first, Condition::Started, None)..=last_edge(last, Condition::NotRun, Some(u64::MAX)))
    }

    /// Of those members of a `runone` group whose dependency on it is met, or is not.
    pub fn of_group(&self, group: JobId, met: bool, members: RangeInclusive<JobId>) -> impl Iterator<Item = Edge> {
        let edge = |waiter: JobId, position: usize| Edge {
            on: group,
            condition: Condition::NotRun,
            count: None,
            met,
            waiter,
            position,
        };
        self.0.range(edge(*members.start(), 0)..=edge(*members.end(), usize::MAX)).copied()
    }

    /// The other edges on a job that its progress has decided: all, or at least `most`. Those that need more are not visited.
    /// A start meets no condition while it is unconfirmed.
    pub fn due(
        &self,
        on: JobId,
        progress: Progress,
        most: usize,
        is_start_unconfirmed: impl Fn() -> bool,
    ) -> Vec<Edge> {
        let mut due = Vec::new();
        for condition in Condition::ALL.into_iter().filter(|condition| *condition != Condition::NotRun) {
            let counting =
                |least, most| self.0.range(first_edge(on, condition, least)..=last_edge(on, condition, most)).copied();
            let is_met = |edge: &Edge| condition.status(edge.count, progress) == DependencyStatus::Met;
            let is_lost = |edge: &Edge| condition.status(edge.count, progress) == DependencyStatus::Never;
            let before = due.len();
            due.extend(counting(None, None).take_while(is_met).take(most));
            due.extend(counting(Some(0), Some(u64::MAX)).take_while(is_met).take(most));
            if condition == Condition::Started && due.len() > before && is_start_unconfirmed() {
                due.truncate(before);
            }
            due.extend(counting(None, None).take_while(is_lost).take(most));
            due.extend(counting(Some(0), Some(u64::MAX)).rev().take_while(is_lost).take(most));
        }
        due
    }
}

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
    pub waiter: JobId,
    /// Among the waiter's dependencies.
    pub position: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Edges(OrdSet<Edge>);

fn first_edge(on: JobId, condition: Condition, count: Option<u64>) -> Edge {
    Edge { on, condition, count, waiter: JobId::FIRST, position: 0 }
}

fn last_edge(on: JobId, condition: Condition, count: Option<u64>) -> Edge {
    Edge { on, condition, count, waiter: JobId::LAST, position: usize::MAX }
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
                Some(Edge { on: open.on, condition: open.condition, count: open.count, waiter, position })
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

    /// The edges on a job that its progress may have changed, by their waiters. Those that need more are not visited.
    pub fn due(&self, on: JobId, progress: Progress) -> Vec<Edge> {
        let mut due = Vec::new();
        for condition in Condition::ALL {
            let counting =
                |least, most| self.0.range(first_edge(on, condition, least)..=last_edge(on, condition, most));
            let status = |edge: &Edge| condition.status(edge.count, progress);
            if condition == Condition::NotRun {
                due.extend(counting(None, Some(u64::MAX)).copied());
                continue;
            }
            due.extend(counting(None, None).copied().take_while(|edge| status(edge) != DependencyStatus::NotYet));
            let counted = || counting(Some(0), Some(u64::MAX)).copied();
            due.extend(counted().take_while(|edge| status(edge) == DependencyStatus::Met));
            due.extend(counted().rev().take_while(|edge| status(edge) == DependencyStatus::Never));
        }
        due.sort_by_key(|edge| (edge.waiter, edge.position));
        due
    }
}

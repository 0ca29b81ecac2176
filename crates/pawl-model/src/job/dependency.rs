//! Conditions on other jobs.

use crate::bounds;
use crate::fault::Fault;
use crate::id::{JobId, JobRef};
use crate::index_set::IndexSet;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Condition {
    Started,
    Succeeded,
    Failed,
    Ended,
    /// Only one job of a group may run. The dependency is on the job that the group is known by.
    NotRun,
}

impl Condition {
    /// The keyword as the job that waits has it, and as the job waited for has it.
    pub fn keywords(self) -> (&'static str, &'static str) {
        match self {
            Self::Started => ("after", "before"),
            Self::Succeeded => ("afterok", "beforeok"),
            Self::Failed => ("afternotok", "beforenotok"),
            Self::Ended => ("afterany", "beforeany"),
            Self::NotRun => ("runone", "runone"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependency {
    pub condition: Condition,
    pub on: JobId,
    pub on_array: bool,
    /// How many elements of an array must meet the condition, if not the array as a whole.
    pub count: Option<u64>,
    pub met: bool,
}

/// How far a job, or the elements of an array, have come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub total: u64,
    pub started: u64,
    pub running: u64,
    pub succeeded: u64,
    /// Ended in any other way, deletion included.
    pub failed: u64,
    /// See [`super::Job::is_dropped`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_dropped: bool,
}

/// What has become of a job, while some of the jobs that wait for it have yet to be released or ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    /// For those that wait for the job itself.
    pub progress: Option<Progress>,
    /// For those that wait for single elements: the ones that were deleted while they were pending.
    pub deleted: IndexSet,
    /// For the members of the `runone` group that is known by the job.
    #[serde(default)]
    pub runone: Option<GroupChange>,
}

/// The later overrides the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum GroupChange {
    /// A member has started or stopped running, so the others are to be held or released.
    Running,
    /// A member that has run has ended, so the others are to end.
    Decided,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DependencyStatus {
    Met,
    NotYet,
    Never,
}

impl Dependency {
    /// Whether the other job can still change it. Only `runone` is not met once and for all.
    pub fn is_open(&self) -> bool {
        !self.met || self.condition == Condition::NotRun
    }

    pub fn status(&self, progress: Progress) -> DependencyStatus {
        self.condition.status(self.count, progress)
    }
}

impl Condition {
    pub const ALL: [Self; 5] = [Self::Started, Self::Succeeded, Self::Failed, Self::Ended, Self::NotRun];

    /// Of rising counts, those that are met come first, and those that never can be come last.
    pub fn status(self, count: Option<u64>, progress: Progress) -> DependencyStatus {
        let ended = progress.succeeded + progress.failed;
        let left = progress.total - ended;
        let reaches = |have: u64, need: u64| {
            if have >= need {
                DependencyStatus::Met
            } else if have + left < need {
                DependencyStatus::Never
            } else {
                DependencyStatus::NotYet
            }
        };
        match (self, count) {
            _ if progress.is_dropped && self != Condition::NotRun => DependencyStatus::Never,
            (Condition::Started, count) => reaches(progress.started, count.unwrap_or(1)),
            (Condition::Succeeded, count) => reaches(progress.succeeded, count.unwrap_or(progress.total)),
            (Condition::Failed, None) if left > 0 => DependencyStatus::NotYet,
            (Condition::Failed, count) => reaches(progress.failed, count.unwrap_or(1)),
            (Condition::Ended, count) => reaches(ended, count.unwrap_or(progress.total)),
            (Condition::NotRun, _) if left == 0 && progress.started > 0 => DependencyStatus::Never,
            (Condition::NotRun, _) if progress.running > 0 => DependencyStatus::NotYet,
            (Condition::NotRun, _) => DependencyStatus::Met,
        }
    }
}

/// One item of `-W depend=`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Clause {
    After(Link),
    Before(Link),
    /// Wait until this many other jobs have named this one in a `before` or `syncwith` clause.
    Await(u32),
    SyncWith(JobRef),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub condition: Condition,
    pub job: JobRef,
    pub count: Option<u64>,
    /// `afterstartarray`: every element must have started, not just the first.
    pub whole_array: bool,
}

pub fn parse_dependencies(text: &str) -> Result<Vec<Clause>, Fault> {
    let bad = || Fault::bad_value("depend", text, "a kind and job ids, as in afterok:12:13");
    let mut clauses = Vec::new();
    for item in text.split(',') {
        let (keyword, operands) = item.split_once(':').ok_or_else(bad)?;
        if matches!(keyword, "on" | "synccount") {
            clauses.push(Clause::Await(operands.parse().map_err(|_| bad())?));
            continue;
        }
        for operand in operands.split(':') {
            clauses.push(parse_clause(keyword, operand).ok_or_else(bad)?);
        }
    }
    bounds::check("the number of dependencies", clauses.len(), bounds::DEPENDENCIES)?;
    Ok(clauses)
}

fn parse_clause(keyword: &str, operand: &str) -> Option<Clause> {
    // TORQUE writes the count of elements as 12[][3], before or after the server's name.
    let (operand, count) = match operand.rsplit_once('[').filter(|(head, _)| head.contains("[]")) {
        Some((head, tail)) => {
            let (count, server) = tail.split_once(']')?;
            (format!("{head}{server}"), Some(count.parse().ok()?))
        }
        None => (operand.to_owned(), None),
    };
    let job = JobRef::parse(&operand)?;
    let (stem, whole_array) = keyword.strip_suffix("array").map_or((keyword, false), |stem| (stem, true));
    let (is_after, ending) = match stem {
        "syncwith" if !whole_array => return Some(Clause::SyncWith(job)),
        "runone" if !whole_array => {
            return Some(Clause::After(Link { condition: Condition::NotRun, job, count, whole_array }));
        }
        _ => stem
            .strip_prefix("after")
            .map(|ending| (true, ending))
            .or(stem.strip_prefix("before").map(|ending| (false, ending)))?,
    };
    let condition = match ending {
        "" | "start" => Condition::Started,
        "ok" => Condition::Succeeded,
        "notok" => Condition::Failed,
        "any" => Condition::Ended,
        _ => return None,
    };
    let link = Link { condition, job, count, whole_array };
    Some(if is_after { Clause::After(link) } else { Clause::Before(link) })
}

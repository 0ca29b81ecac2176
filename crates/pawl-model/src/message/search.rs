//! Looking for jobs, a page at a time.

use crate::Time;
use crate::id::{JobId, JobRef};
use crate::job::{ExceededLimit, Job, Outcome, Stage};
use crate::message::JobView;
use serde::{Deserialize, Serialize};

/// A job's state or, once it has ended, its outcome, in one word. The history stores these by their position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Situation {
    Waiting,
    Held,
    Running,
    Suspended,
    Succeeded,
    Failed,
    Timeout,
    OutOfMemory,
    Deleted,
    Aborted,
}

impl Situation {
    pub const ALL: [Self; 10] = [
        Self::Waiting,
        Self::Held,
        Self::Running,
        Self::Suspended,
        Self::Succeeded,
        Self::Failed,
        Self::Timeout,
        Self::OutOfMemory,
        Self::Deleted,
        Self::Aborted,
    ];

    pub fn word(self) -> &'static str {
        [
            "waiting",
            "held",
            "running",
            "suspended",
            "succeeded",
            "failed",
            "timeout",
            "out-of-memory",
            "deleted",
            "aborted",
        ][self as usize]
    }

    pub fn is_final(self) -> bool {
        self >= Self::Succeeded
    }

    pub fn of(job: &Job) -> Self {
        let Some(end) = job.end() else {
            return match job.stage() {
                Stage::Held => Self::Held,
                Stage::Running | Stage::Exiting | Stage::Begun => Self::Running,
                Stage::Suspended => Self::Suspended,
                _ => Self::Waiting,
            };
        };
        match end.outcome {
            _ if end.deleted_by.is_some() => Self::Deleted,
            Outcome::Exited(0) if job.progress().failed == 0 => Self::Succeeded,
            Outcome::Exited(_) | Outcome::Signalled(_) => Self::Failed,
            Outcome::Exceeded(ExceededLimit::Walltime | ExceededLimit::CpuTime) => Self::Timeout,
            Outcome::Exceeded(ExceededLimit::VirtualMemory) | Outcome::OutOfMemory(_) => Self::OutOfMemory,
            Outcome::Deleted | Outcome::Checkpointed(_) => Self::Deleted,
            Outcome::NotStarted(_)
            | Outcome::Postponed(_)
            | Outcome::Lost(_)
            | Outcome::Aborted(_)
            | Outcome::FilledNode(_) => Self::Aborted,
        }
    }
}

impl std::str::FromStr for Situation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|situation| text.eq_ignore_ascii_case(situation.word()));
        known.ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::word).join(", ")))
    }
}

/// What is left out matches every job. An array is found, and so is each element that is a job of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Search {
    /// Among the ended jobs, the latest end first; otherwise among the others, by id.
    pub is_of_history: bool,
    pub user: Option<String>,
    pub queue: Option<String>,
    /// A part of the name, in any case of ASCII letters.
    pub name: Option<String>,
    pub node: Option<String>,
    /// Any of these.
    pub situations: Vec<Situation>,
    /// Of the end or, for a live job, of its submission. `until` is the first second that is left out.
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub after: Option<Cursor>,
    pub most: usize,
    /// Work out why each waiting job waits.
    pub explains: bool,
}

impl Search {
    pub fn matches(&self, job: &Job) -> bool {
        let time = Cursor::of(job).time;
        let is = |wanted: &Option<String>, own: &str| wanted.as_deref().is_none_or(|wanted| wanted == own);
        let has_node = |node: &String| {
            job.last_run().is_some_and(|run| run.allocation.hosts().any(|own| own.eq_ignore_ascii_case(node)))
        };
        is(&self.user, &job.owner.user)
            && is(&self.queue, &job.queue)
            && (self.situations.is_empty() || self.situations.contains(&Situation::of(job)))
            && (self.since.unwrap_or(Time::MIN)..self.until.unwrap_or(Time::MAX)).contains(&time)
            && self.node.as_ref().is_none_or(has_node)
            && self
                .name
                .as_ref()
                .is_none_or(|part| job.name().to_ascii_lowercase().contains(&part.to_ascii_lowercase()))
    }
}

/// The last job of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub time: Time,
    pub job: JobId,
}

impl Cursor {
    pub fn of(job: &Job) -> Self {
        Self { time: job.end().map_or(job.created, |end| end.at), job: job.id }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (time, job) = text.split_once('_')?;
        Some(Self { time: time.parse().ok()?, job: JobRef::parse(job)?.id() })
    }
}

impl std::fmt::Display for Cursor {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}_{}", self.time, self.job.number)?;
        if let Some(index) = self.job.index {
            write!(f, "-{index}")?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    pub views: Vec<JobView>,
    /// None on the last page.
    pub next: Option<Cursor>,
}

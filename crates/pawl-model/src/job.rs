//! A job, an array, or an element of an array.

mod accrual;
mod allocation;
mod amendment;
mod array;
mod checkpoint;
mod conventions;
mod dependency;
mod dependency_list;
mod failure;
mod files;
mod holds;
mod hook_usage;
mod kill_delay;
mod limits;
mod node_release;
mod outcome;
mod payer;
mod payload;
mod pool;
mod privacy;
mod run;
mod spec;
mod suspension;

pub use accrual::{Accrual, AccrueType};
pub use allocation::{AllocatedChunk, Allocation, ChunkPart, Readiness, Sister};
pub use amendment::Amendment;
pub use array::Array;
pub use checkpoint::{CHECKPOINT_FORMS, CheckpointPolicy, Image};
pub use conventions::Conventions;
pub use dependency::{
    Clause, Condition, Dependency, DependencyStatus, GroupChange, Link, Progress, Review, parse_dependencies,
};
pub use dependency_list::Dependencies;
pub use failure::{Blame, FailedHost, Failure, FailureHistory, Symptom};
pub use files::{Files, StdStream, StreamFile};
pub use holds::Holds;
pub use limits::Limits;
pub use node_release::{NodeRelease, NodesToRelease, ReleaseStep};
pub use outcome::{Delivery, Ending, ExceededLimit, FullDisk, Outcome, Process, Usage};
pub use payer::Payer;
pub use payload::{Payload, Program};
pub use pool::{MOST_KEPT, Pool};
pub use run::{MultiNode, Phase, Run, RunId, ScriptEnd, Stop};
pub use spec::{Caps, Execution, JobKind, JobSpec, Mail, MailPoints, Sandbox, Scheduling, SpecParts, Walltime};
pub use suspension::is_released;

use crate::access::Identity;
use crate::attribute::Resource;
use crate::id::JobId;
use crate::value::{Resources, Value};
use crate::{Dialect, Name, Time, is_default};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

pub const DEFAULT_PROJECT: &str = "_pbs_project_default";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    /// Its place among jobs of equal priority; `qorder` swaps two.
    pub queue_rank: u64,
    pub owner: Arc<Identity>,
    pub queue: Name,
    /// The queue that it was submitted to.
    pub first_queue: Name,
    /// `PBS_O_WORKDIR`.
    pub folder: Name,
    pub conventions: Conventions,
    pub spec: Arc<JobSpec>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub holds: Holds,
    /// `Execution_Time` until that has come, or the end of a pause after a start that was refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_before: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub dependencies: Dependencies,
    /// How many more jobs must name this one in a `before` clause.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaited: u32,
    /// It has entered a queue, and the `postqueuejob` hooks have yet to answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits_hooks: bool,
    /// A `qrun` has preempted jobs for it, and it starts once they have left.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits_victims: bool,
    pub created: Time,
    pub modified: Time,
    pub queued: Time,
    /// When it last became free to run.
    pub eligible: Option<Time>,
    /// Only under `eligible_time_enable`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accrual: Option<Box<Accrual>>,
    /// How often it has been started. This numbers its attempts, so it includes those that a node spoiled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: u32,
    /// None for nearly every job; read it with [`Job::failures`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure_history: Option<Box<FailureHistory>>,
    pub state: State,
    #[serde(default, skip_serializing_if = "is_default")]
    pub array: Option<Box<Array>>,
    /// Its latest checkpoint.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image: Option<Box<Image>>,
    /// From an operator or from the server. Without one, a comment is derived from the job's state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub comment: Option<Name>,
    /// The holds that the comment gives the reason for. It goes when they are lifted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub explained_holds: Holds,
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}

/// An array is `Waiting` until its last element ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Waiting,
    Running(Box<Run>),
    Ended(Box<End>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct End {
    pub at: Time,
    pub outcome: Outcome,
    /// The last attempt, if it ended while running.
    pub run: Option<Run>,
    pub deleted_by: Option<Name>,
    /// The job was live in a backup, and a restore has found its end in the accounting log.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_from_restore: bool,
}

/// A job's state as users are told it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Queued,
    Held,
    Deferred,
    Running,
    Suspended,
    Exiting,
    /// An array of which some element has started.
    Begun,
    Ended,
}

impl Job {
    /// A waiting job that asks for nothing yet.
    pub fn blank(number: u64, owner: Arc<Identity>, queue: Name, now: Time) -> Self {
        Self {
            id: JobId::whole(number),
            queue_rank: number,
            owner,
            first_queue: queue.clone(),
            queue,
            folder: Name::default(),
            conventions: Conventions::default(),
            spec: JobSpec::blank(),
            holds: Holds::NONE,
            not_before: None,
            dependencies: Dependencies::default(),
            awaited: 0,
            awaits_hooks: false,
            awaits_victims: false,
            created: now,
            modified: now,
            queued: now,
            eligible: None,
            accrual: None,
            attempts: 0,
            failure_history: None,
            state: State::Waiting,
            array: None,
            image: None,
            comment: None,
            explained_holds: Holds::NONE,
            warnings: Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// How the names of its default files begin. It lacks the index that a dashed element adds, and cannot name a folder.
    pub fn file_stem(&self) -> String {
        let index = self.id.index.filter(|_| self.conventions.dashed_elements);
        index.and_then(|index| self.name().strip_suffix(&format!("-{index}"))).unwrap_or(self.name()).replace('/', "_")
    }

    pub fn group(&self) -> &Name {
        &self.spec.payer.group
    }

    /// A job that shrinks to fit has one only once it has started.
    pub fn walltime(&self) -> Option<u64> {
        match self.spec.walltime {
            Walltime::Unlimited => None,
            Walltime::Fixed(seconds) => Some(seconds),
            Walltime::Shrinks { .. } => self.last_run()?.granted_walltime,
        }
    }

    /// All that its nodes enforce.
    pub fn limits(&self) -> Limits {
        Limits { walltime: self.walltime(), ..self.spec.execution.limits }
    }

    /// `Resource_List` with its defaults, and with the walltime that a job has shrunk to.
    pub fn resource_list(&self) -> Resources {
        let mut listed = self.spec.resources.clone();
        if let Some(size) = self.spec.execution.inherited_memory {
            listed.set(Resource::Mem, Value::Size(size));
        }
        if let (Walltime::Shrinks { .. }, Some(seconds)) = (self.spec.walltime, self.walltime()) {
            listed.set(Resource::Walltime, Value::Duration(seconds));
        }
        listed
    }

    /// What a site's limits are compared with: the sums over its chunks, and whatever else it lists.
    pub fn totals(&self) -> Resources {
        let mut totals = self.spec.demand.totals();
        for (name, value) in self.spec.resources.iter() {
            // The listed size is what the nodes enforce, even where some chunk names a smaller one.
            let is_enforced =
                Resource::Vmem.is(name) || (Resource::Mem.is(name) && self.spec.execution.memory_per_chunk.is_some());
            if is_enforced && value.amount() > totals.amount(name) {
                totals.set(name.clone(), value.clone());
            } else {
                totals.set_default(name, value);
            }
        }
        if let Walltime::Shrinks { least, .. } = self.spec.walltime {
            totals.set(Resource::Walltime, Value::Duration(self.walltime().unwrap_or(least)));
        }
        totals
    }

    /// About how many bytes one stored version of it takes.
    pub fn size(&self) -> u64 {
        let chunks = self.last_run().map_or(&[][..], |run| run.allocation.chunks());
        let released = self.last_run().and_then(Run::node_release).map_or(0, NodeRelease::size);
        self.request_size() + chunks.iter().map(AllocatedChunk::size).sum::<u64>() + released
    }

    /// The part of its size that its owner chose.
    pub fn request_size(&self) -> u64 {
        let spans = self.array.as_ref().map_or(0, |array| array.span_count());
        let warnings: usize = self.warnings.iter().map(|warning| 32 + warning.len()).sum();
        self.element_size() + (16 * spans + 64 * self.dependencies.len() + warnings) as u64
    }

    /// The part of its size that each running element of an array has a copy of.
    pub fn element_size(&self) -> u64 {
        self.spec.size() + self.folder.len() as u64
    }

    pub fn full_id(&self, server: &str) -> String {
        format!("{}{}.{server}", self.id, if self.array.is_some() { "[]" } else { "" })
    }

    pub fn running(&self) -> Option<&Run> {
        match &self.state {
            State::Running(run) => Some(run),
            _ => None,
        }
    }

    pub fn running_mut(&mut self) -> Option<&mut Run> {
        match &mut self.state {
            State::Running(run) => Some(run),
            _ => None,
        }
    }

    pub fn end(&self) -> Option<&End> {
        match &self.state {
            State::Ended(end) => Some(end),
            _ => None,
        }
    }

    /// The current attempt, or the one that ended the job.
    pub fn last_run(&self) -> Option<&Run> {
        self.running().or_else(|| self.end()?.run.as_ref())
    }

    /// Why the attempt that is running cannot be checkpointed.
    pub fn checkpoint_obstacle(&self) -> Option<&'static str> {
        let run = self.running()?;
        if !self.spec.execution.checkpoint.is_allowed {
            Some("it was not submitted with -c enabled")
        } else if run.multi_node.is_some() {
            Some("it runs on several nodes")
        } else if self.spec.is_interactive() {
            Some("it is interactive")
        } else if run.process.is_none() {
            Some("it has not begun")
        } else {
            None
        }
    }

    /// Whether it runs, or any of its elements does.
    pub fn is_running_any(&self) -> bool {
        self.running().is_some() || self.array.as_ref().is_some_and(|array| array.running > 0)
    }

    /// Whether the others of its `runone` group must wait. Between two elements, an array that has not ended still counts.
    pub fn is_under_way(&self) -> bool {
        let has_run_some = self.array.as_ref().is_some_and(|array| array.succeeded + array.failed > 0);
        self.is_running_any() || (has_run_some && self.end().is_none())
    }

    pub fn awaits_others(&self) -> bool {
        self.awaited > 0 || !self.dependencies.are_met()
    }

    /// Its holds, where waiting for other jobs counts as a system hold.
    pub fn shown_holds(&self) -> Holds {
        if self.state == State::Waiting && self.awaits_others() { self.holds.with(Holds::SYSTEM) } else { self.holds }
    }

    /// Whether only resources and limits keep it, or its next element, from starting.
    pub fn is_eligible(&self) -> bool {
        let is_free = self.array.as_ref().map_or(self.holds.is_empty(), |array| array.ready().is_some());
        self.state == State::Waiting
            && is_free
            && self.not_before.is_none()
            && !self.awaits_others()
            && !self.awaits_hooks
    }

    pub fn stage(&self) -> Stage {
        let is_held = match &self.array {
            Some(array) if array.running > 0 && self.holds.is_empty() => false,
            Some(array) if array.pending_count() == 0 => array.running == 0 && !self.holds.is_empty(),
            Some(array) => array.ready().is_none(),
            None => !self.holds.is_empty(),
        };
        match &self.state {
            State::Ended(_) => Stage::Ended,
            State::Running(run) if run.script_end().is_some() => Stage::Exiting,
            State::Running(run) => match run.phase {
                Phase::Active if run.is_exiting => Stage::Exiting,
                Phase::Active => Stage::Running,
                Phase::Suspended | Phase::Displaced | Phase::AdminSuspended => Stage::Suspended,
                Phase::Stopping(_) => Stage::Exiting,
            },
            State::Waiting if is_held || self.awaits_others() => Stage::Held,
            State::Waiting if self.not_before.is_some() && self.not_before == self.spec.scheduling.execution_time => {
                Stage::Deferred
            }
            State::Waiting if self.array.as_ref().is_some_and(|array| array.began.is_some()) => Stage::Begun,
            State::Waiting => Stage::Queued,
        }
    }

    pub fn failures(&self) -> &FailureHistory {
        self.failure_history.as_deref().unwrap_or(FailureHistory::NONE)
    }

    pub fn failures_mut(&mut self) -> &mut FailureHistory {
        self.failure_history.get_or_insert_default()
    }

    /// `run_count` and `start_count`.
    pub fn run_count(&self) -> u32 {
        self.own_runs().saturating_add(self.spec.scheduling.earlier_runs)
    }

    /// The part of `run_count` that nobody has set.
    pub fn own_runs(&self) -> u32 {
        self.attempts.saturating_sub(self.failures().failed_by_node)
    }

    /// Whether the script began in no attempt before the current one.
    pub fn is_first_run(&self) -> bool {
        self.attempts.saturating_sub(self.failures().failed_starts) == 1
    }

    pub fn run_id(&self) -> RunId {
        RunId { job: self.id, attempt: self.attempts }
    }

    /// Whether the server ended it while it still waited for other jobs. As in OpenPBS, it then counts as neither a success
    /// nor a failure, and meets no dependency.
    pub fn is_dropped(&self) -> bool {
        self.end().is_some_and(|end| matches!(end.outcome, Outcome::Aborted(_)))
            && self.conventions.dialect() == Dialect::OpenPbs
            && self.dependencies.unmet().any(|dependency| dependency.condition != Condition::NotRun)
    }

    pub fn progress(&self) -> Progress {
        let is_dropped = self.is_dropped();
        if let Some(array) = &self.array {
            let started = array.started;
            let running = array.running;
            let succeeded = array.succeeded;
            return Progress {
                total: array.indices.len(),
                started,
                running,
                succeeded,
                failed: array.failed + array.deleted,
                is_dropped,
            };
        }
        let success = self.end().map(|end| end.outcome == Outcome::Exited(0) && end.deleted_by.is_none());
        Progress {
            total: 1,
            started: u64::from(self.attempts > 0),
            running: u64::from(self.running().is_some()),
            succeeded: u64::from(success == Some(true)),
            failed: u64::from(success == Some(false)),
            is_dropped,
        }
    }

    /// An element of this array that has not run: waiting if it is pending, else deleted.
    pub fn element(&self, index: u32) -> Self {
        let holds = self.array.as_ref().and_then(|array| array.holds(index));
        let state = match (holds, self.end()) {
            (Some(_), _) => State::Waiting,
            (None, end) => State::Ended(Box::new(End {
                at: end.map_or(self.modified, |end| end.at),
                outcome: Outcome::Deleted,
                run: None,
                deleted_by: None,
                is_from_restore: end.is_some_and(|end| end.is_from_restore),
            })),
        };
        let mut element = Self {
            id: self.id.element(index),
            owner: self.owner.clone(),
            queue: self.queue.clone(),
            first_queue: self.first_queue.clone(),
            folder: self.folder.clone(),
            spec: self.spec.for_element(index, self.conventions),
            accrual: self.accrual.clone(),
            failure_history: None,
            holds: holds.unwrap_or_default(),
            dependencies: self.dependencies.unmet().cloned().collect(),
            state,
            array: None,
            image: None,
            comment: self.comment.clone(),
            warnings: Vec::new(),
            ..*self
        };
        element.drop_outdated_comment();
        element
    }
}

//! A job, an array, or an element of an array.

mod array;
mod checkpoint;
mod dependency;
mod limits;
mod payer;
mod pool;
mod run;
mod staging;

pub use array::Array;
pub use checkpoint::{CHECKPOINT_FORMS, CheckpointPolicy, Image};
pub use dependency::{Clause, Condition, Dependency, DependencyStatus, Link, Progress, parse_dependencies};
pub use limits::Limits;
pub use payer::Payer;
pub use pool::{MOST_KEPT, Pool};
pub use run::{
    AllocatedChunk, Crew, Delivery, Ending, ExceededLimit, Outcome, Phase, Process, Readiness, Run, RunId, Sister,
    Stop, Usage,
};
pub use staging::{Staging, split_host};

use crate::access::{Identity, Rank};
use crate::attribute::Settings;
use crate::id::JobId;
use crate::request::Demand;
use crate::value::{Resources, Value};
use crate::{Bytes, Name, Time, is_default};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::Arc;

pub const DEFAULT_PROJECT: &str = "_pbs_project_default";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    /// Its turn among jobs of equal priority; `qorder` swaps two.
    pub turn: u64,
    pub owner: Arc<Identity>,
    pub group: Name,
    pub queue: Name,
    /// The queue that it was submitted to.
    pub first_queue: Name,
    /// `PBS_O_WORKDIR`.
    pub folder: Name,
    pub conventions: Conventions,
    /// What was set, with `Resource_List` as it was asked for.
    pub settings: Settings,
    /// `Resource_List` with the defaults of its queue filled in.
    pub resources: Resources,
    pub demand: Arc<Demand>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub holds: Holds,
    /// `Execution_Time` until that has come, or the end of a pause after a start that was refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_before: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub dependencies: Vec<Dependency>,
    /// How many more jobs must name this one in a `before` clause.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaited: u32,
    pub created: Time,
    pub modified: Time,
    pub queued: Time,
    /// When it last became free to run.
    pub eligible: Option<Time>,
    /// How often it has been started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: u32,
    pub state: State,
    #[serde(default, skip_serializing_if = "is_default")]
    pub array: Option<Box<Array>>,
    /// Its latest checkpoint.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image: Option<Box<Image>>,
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

/// Where the two dialects run a job differently, the choice made at submission.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conventions {
    /// Elements are named `NAME-INDEX`, and `-INDEX` ends the names of their files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dashed_elements: bool,
    /// Output sent to a folder is named `NAME.oNUMBER` there, not `ID.OU`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub folder_output_by_name: bool,
    /// `ncpus=N` gives N lines in the node file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rank_per_cpu: bool,
    /// A `nodes=` that no nodes could meet is refused, not left waiting.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refuse_unplaceable: bool,
    /// Seconds from SIGTERM to SIGKILL on deletion, unless `kill_delay` is set.
    pub delete_grace: u8,
}

/// The parts of a job that stay on disk, and that only its owner and managers may read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payload {
    pub program: Program,
    pub variables: Vec<(Bytes, Bytes)>,
    /// The command line of `qsub`.
    pub submit_arguments: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// Without one, the first argument is the command to run. The starts of an array share it.
    pub script: Option<Arc<Bytes>>,
    pub arguments: Vec<Bytes>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holds(u8);

impl Holds {
    pub const NONE: Self = Self(0);
    pub const USER: Self = Self(1);
    pub const SYSTEM: Self = Self(4);
    const LETTERS: &str = "uosp";

    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "" => None,
            "n" => Some(Self::NONE),
            _ => text.chars().try_fold(Self::NONE, |holds, c| Some(holds.with(Self(1 << Self::LETTERS.find(c)?)))),
        }
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn includes(self, other: Self) -> bool {
        other.without(self).is_empty()
    }

    /// Who may place or lift these holds.
    pub fn rank_needed(self) -> Rank {
        match self.0 {
            0..=1 => Rank::User,
            2..=3 => Rank::Operator,
            _ => Rank::Manager,
        }
    }
}

impl fmt::Display for Holds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let letters: String =
            Self::LETTERS.char_indices().filter(|(bit, _)| self.0 & (1 << bit) != 0).map(|(_, c)| c).collect();
        f.write_str(if letters.is_empty() { "n" } else { &letters })
    }
}

impl Job {
    pub fn name(&self) -> &str {
        self.settings.text("Job_Name").unwrap_or("STDIN")
    }

    pub fn project(&self) -> &str {
        self.settings.text("project").unwrap_or(DEFAULT_PROJECT)
    }

    pub fn priority(&self) -> i64 {
        self.settings.integer("Priority").unwrap_or(0)
    }

    pub fn is_rerunnable(&self) -> bool {
        self.settings.flag("Rerunable") != Some(false) && !self.settings.is_on("interactive")
    }

    pub fn checkpoint_plan(&self) -> CheckpointPolicy {
        self.settings.text("Checkpoint").and_then(CheckpointPolicy::parse).unwrap_or_default()
    }

    pub fn walltime(&self) -> Option<u64> {
        self.resources.amount("walltime")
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

    pub fn awaits_others(&self) -> bool {
        self.awaited > 0 || self.dependencies.iter().any(|dependency| !dependency.met)
    }

    /// Its holds, where waiting for other jobs counts as a system hold.
    pub fn shown_holds(&self) -> Holds {
        if self.state == State::Waiting && self.awaits_others() { self.holds.with(Holds::SYSTEM) } else { self.holds }
    }

    /// Whether only resources and limits keep it, or its next element, from starting.
    pub fn is_eligible(&self) -> bool {
        let is_free = self.array.as_ref().map_or(self.holds.is_empty(), |array| array.ready().is_some());
        self.state == State::Waiting && is_free && self.not_before.is_none() && !self.awaits_others()
    }

    pub fn stage(&self) -> Stage {
        let is_held = match &self.array {
            Some(array) if array.running > 0 && self.holds.is_empty() => false,
            Some(array) => array.ready().is_none() && array.pending_count() > 0,
            None => !self.holds.is_empty(),
        };
        match &self.state {
            State::Ended(_) => Stage::Ended,
            State::Running(run) if run.result().is_some() => Stage::Exiting,
            State::Running(run) => match run.phase {
                Phase::Active => Stage::Running,
                Phase::Suspended | Phase::Displaced => Stage::Suspended,
                Phase::Stopping(_) => Stage::Exiting,
            },
            State::Waiting if is_held || self.awaits_others() => Stage::Held,
            State::Waiting
                if self.not_before.is_some() && self.not_before == self.settings.integer("Execution_Time") =>
            {
                Stage::Deferred
            }
            State::Waiting if self.array.as_ref().is_some_and(|array| array.began.is_some()) => Stage::Begun,
            State::Waiting => Stage::Queued,
        }
    }

    pub fn run_id(&self) -> RunId {
        RunId { job: self.id, attempt: self.attempts }
    }

    /// Where output (`o`) or errors (`e`) go unless the job says otherwise.
    pub fn default_path(&self, stream: char) -> String {
        let is_dotted = (self.array.is_some() || self.id.index.is_some()) && !self.conventions.dashed_elements;
        let index = if is_dotted { ".^array_index^" } else { "" };
        format!("{}/{}.{stream}{}{index}", self.folder.trim_end_matches('/'), self.own_name(), self.id.number)
    }

    /// `Output_Path` or `Error_Path`. A default is stored only once the job's name has changed.
    pub fn path(&self, attribute: &str) -> std::borrow::Cow<'_, str> {
        self.settings
            .text(attribute)
            .map_or_else(|| self.default_path(if attribute == "Output_Path" { 'o' } else { 'e' }).into(), Into::into)
    }

    /// The name without the index that a dashed element adds to it.
    pub fn own_name(&self) -> &str {
        let index = self.id.index.filter(|_| self.conventions.dashed_elements);
        index.and_then(|index| self.name().strip_suffix(&format!("-{index}"))).unwrap_or(self.name())
    }

    /// What it lists, with the sums over its chunks.
    pub fn totals(&self) -> Resources {
        let mut totals = self.demand.totals();
        self.resources.iter().for_each(|(name, value)| totals.set_default(name, value));
        totals
    }

    /// The job without any text that can quote its script, its variables or its arguments. None if it has no such text.
    pub fn without_private_text(&self) -> Option<Self> {
        const HIDDEN: &str = "only the job's owner may see why";
        let has_failed = self.end().is_some_and(|end| matches!(end.outcome, Outcome::NotStarted(_)));
        let has_arguments = self.settings.get("job_arguments").is_some();
        if self.warnings.is_empty() && !has_arguments && !has_failed && self.last_run().is_none() {
            return None;
        }
        let mut job = self.clone();
        job.warnings.clear();
        job.settings.remove("job_arguments");
        let run = match &mut job.state {
            State::Waiting => None,
            State::Running(run) => Some(&mut **run),
            State::Ended(end) => {
                if let Outcome::NotStarted(why) = &mut end.outcome {
                    *why = HIDDEN.into();
                }
                end.run.as_mut()
            }
        };
        if let Some(run) = run {
            // The job's variables have been expanded in these paths.
            if let Some(process) = &mut run.process {
                *process = Process { session: process.session, folder: process.folder.clone(), ..Process::default() };
            }
            if let Some(why) = &mut run.undelivered {
                *why = format!("some files were not delivered; {HIDDEN}");
            }
            if let Some((ending, _)) = run.crew.as_mut().and_then(|crew| crew.result.as_mut()) {
                *ending = Ending::bare(Outcome::Deleted);
            }
        }
        Some(job)
    }

    pub fn progress(&self) -> Progress {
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
            };
        }
        let success = self.end().map(|end| end.outcome == Outcome::Exited(0) && end.deleted_by.is_none());
        Progress {
            total: 1,
            started: u64::from(self.attempts > 0),
            running: u64::from(self.running().is_some()),
            succeeded: u64::from(success == Some(true)),
            failed: u64::from(success == Some(false)),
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
            })),
        };
        let mut settings = self.settings.clone();
        settings.remove("max_run_subjobs");
        if self.conventions.dashed_elements {
            settings.set("Job_Name", Value::text(format!("{}-{index}", self.name())));
        }
        Self {
            id: self.id.element(index),
            owner: self.owner.clone(),
            group: self.group.clone(),
            queue: self.queue.clone(),
            first_queue: self.first_queue.clone(),
            folder: self.folder.clone(),
            settings,
            resources: self.resources.clone(),
            demand: self.demand.clone(),
            holds: holds.unwrap_or_default(),
            dependencies: self.dependencies.iter().filter(|dependency| !dependency.met).cloned().collect(),
            state,
            array: None,
            image: None,
            warnings: Vec::new(),
            ..*self
        }
    }
}

//! What a node reports of an attempt: its process, its usage and its end.

use super::{Blame, Failure, Image};
use crate::attribute::{Edit, Resource};
use crate::{Name, is_default};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub session: u32,
    pub folder: String,
    /// The files that were opened on the node. An interactive job has none.
    pub output: String,
    pub error: String,
    /// For the output and the errors, if their file is a spool.
    pub deliveries: [Option<Delivery>; 2],
    /// The sisters that a hook has released before the script began. As part of its start, they cannot go unreported.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spare_hosts: Box<[Name]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    /// The path on the host that it goes to, unless that host could not be asked.
    pub path: Option<String>,
    /// It is copied as it grows, and not only at the end.
    pub is_live: bool,
}

impl Process {
    /// Where the output and the errors end up.
    pub fn destinations(&self) -> [&str; 2] {
        let path = |stream: usize| self.deliveries[stream].as_ref().and_then(|delivery| delivery.path.as_deref());
        let [output, error] = [path(0).unwrap_or(&self.output), path(1).unwrap_or(&self.error)];
        match (self.output == self.error, path(0).or(path(1))) {
            (true, Some(both)) => [both, both],
            _ => [output, error],
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Time spent suspended is left out.
    pub wall_ms: u64,
    pub cpu_ms: u64,
    pub memory: u64,
    pub virtual_memory: u64,
    /// The time that its GPUs were busy, summed over them.
    pub gpu_ms: u64,
    pub gpu_memory: u64,
    /// All this is its login shell's, since the script has not begun.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_before_script: bool,
}

impl Usage {
    /// With what another host has used in the same time.
    pub fn plus(self, other: Self) -> Self {
        Self {
            cpu_ms: self.cpu_ms.saturating_add(other.cpu_ms),
            memory: self.memory.saturating_add(other.memory),
            virtual_memory: self.virtual_memory.saturating_add(other.virtual_memory),
            gpu_ms: self.gpu_ms.saturating_add(other.gpu_ms),
            gpu_memory: self.gpu_memory.saturating_add(other.gpu_memory),
            ..self
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Exited(i32),
    Signalled(i32),
    /// Killed for using more than it asked for.
    Exceeded(ExceededLimit),
    /// With the limit, the peak and the node, in words.
    OutOfMemory(String),
    /// Its files filled a disk or the memory of a node. With the node, the folder and what was removed, in words.
    FilledNode(String),
    /// Its script could not be started, for a cause that may pass.
    Postponed(String),
    /// It was saved, and then stopped.
    Checkpointed(Box<Image>),
    /// Its script could not be started, and would not be on the same node later.
    NotStarted(String),
    /// Its node or its shepherd went away.
    Lost(String),
    /// Ended by the server, for this reason.
    Aborted(String),
    /// Deleted while it waited.
    Deleted,
}

impl Outcome {
    /// Why the script never began, if it did not.
    pub fn failed_start(&self) -> Option<&str> {
        match self {
            Self::NotStarted(why) | Self::Postponed(why) => Some(why),
            _ => None,
        }
    }

    /// Whose fault it is where nothing more is known. A job can be what crashed its node, so a loss is not the node's.
    pub fn usual_blame(&self) -> Blame {
        match self {
            Self::Postponed(_) | Self::Lost(_) => Blame::default(),
            _ => Blame::Job,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExceededLimit {
    Walltime,
    CpuTime,
    VirtualMemory,
}

impl ExceededLimit {
    pub fn resource(self) -> &'static str {
        [Resource::Walltime, Resource::Cput, Resource::Vmem][self as usize].name()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    #[serde(default)]
    pub blame: Blame,
    pub usage: Usage,
    /// The last edit of each member of `resources_used` that hooks have set on this host.
    #[serde(default, skip_serializing_if = "is_default")]
    pub used_by_hooks: Vec<Edit>,
    pub process: Option<Process>,
    /// Whether the script ended because it was told to stop.
    pub stopped: bool,
    pub undelivered: Option<String>,
    /// When the script ended, the disk or the quota of its output was full.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_output_disk_full: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub full_disk: Option<Box<FullDisk>>,
    /// It names no `mem`, and was killed for memory that was promised to another job after its own start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_memory_taken: bool,
    /// A hook has asked for the job to be run again.
    pub wants_rerun: bool,
    /// Seconds between the end and this report.
    pub age: u64,
}

/// A disk of the node's temporary folders was full while a script ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FullDisk {
    /// With the folder and the node, in words.
    pub why: String,
    pub is_owners_doing: bool,
}

impl Ending {
    /// An end of which nothing more is known.
    pub fn bare(outcome: Outcome) -> Self {
        Self {
            blame: outcome.usual_blame(),
            outcome,
            usage: Usage::default(),
            used_by_hooks: Vec::new(),
            process: None,
            stopped: false,
            undelivered: None,
            is_output_disk_full: false,
            full_disk: None,
            was_memory_taken: false,
            wants_rerun: false,
            age: 0,
        }
    }
}

impl From<Failure> for Ending {
    fn from(failure: Failure) -> Self {
        Self { blame: failure.blame, ..Self::bare(failure.outcome) }
    }
}

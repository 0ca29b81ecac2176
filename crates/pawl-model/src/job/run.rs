//! One attempt at a job.

use crate::id::JobId;
use crate::job::Image;
use crate::value::Resources;
use crate::{Name, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId {
    pub job: JobId,
    pub attempt: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Never empty. The script runs on the first share's node.
    pub shares: Vec<AllocatedChunk>,
    pub started: Time,
    /// Seconds spent suspended, up to the last resumption.
    pub paused: Time,
    pub suspended_at: Option<Time>,
    /// The boot of the first node in which the attempt was ordered.
    pub boot: Name,
    /// The reservation that it runs in.
    pub reservation: Option<u64>,
    pub phase: Phase,
    pub process: Option<Process>,
    /// Summed over its nodes.
    pub usage: Usage,
    /// None for a job on one node.
    pub crew: Option<Box<Crew>>,
    /// Files that could not be copied back, and where they are kept.
    pub undelivered: Option<String>,
    /// False until the `runjob` hooks have agreed.
    pub is_vetted: bool,
    /// What it adds to its payer's usage each second, in thousandths.
    pub rate: u64,
    /// It has been told to make way for another job.
    pub is_yielding: bool,
    /// How often a checkpoint was tried, and why the last try failed.
    pub checkpoints: (u32, Option<String>),
}

/// The nodes of a job besides its first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crew {
    pub sisters: Vec<Sister>,
    pub first_usage: Usage,
    /// Until this is on disk, the first node has not been told to start the script.
    pub is_gathered: bool,
    /// How and when the script ended, while the other nodes are being cleaned.
    pub result: Option<(Ending, Time)>,
    /// Why another node ended the job, which outranks how the script then ended.
    pub verdict: Option<Outcome>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sister {
    pub node: Name,
    pub readiness: Readiness,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Readiness {
    Called,
    Ready,
    Gone,
}

impl Crew {
    pub fn of(shares: &[AllocatedChunk]) -> Option<Box<Self>> {
        let mut seen = std::collections::HashSet::new();
        let others = shares.iter().filter(|share| seen.insert(share.host())).skip(1);
        let sisters: Vec<_> = others
            .map(|share| Sister { node: share.host().clone(), readiness: Readiness::Called, usage: Usage::default() })
            .collect();
        (!sisters.is_empty()).then(|| {
            Box::new(Self { sisters, first_usage: Usage::default(), is_gathered: false, result: None, verdict: None })
        })
    }
}

impl Run {
    pub fn sisters(&self) -> impl Iterator<Item = &Name> {
        self.crew.iter().flat_map(|crew| &crew.sisters).map(|sister| &sister.node)
    }

    /// Each once, in the order of the shares.
    pub fn nodes(&self) -> impl Iterator<Item = &Name> {
        [self.first_node()].into_iter().chain(self.sisters())
    }

    /// Whether the script is known not to have started.
    pub fn is_gathering(&self) -> bool {
        !self.is_vetted || self.crew.as_ref().is_some_and(|crew| !crew.is_gathered)
    }

    pub fn result(&self) -> Option<&(Ending, Time)> {
        self.crew.as_ref()?.result.as_ref()
    }

    /// Takes in what one sister, or else the first node, has used.
    pub fn note_usage(&mut self, sister: Option<&Name>, usage: Usage) {
        let Some(crew) = &mut self.crew else { return self.usage = usage };
        let own = crew.sisters.iter_mut().find(|known| Some(&known.node) == sister);
        *own.map_or(&mut crew.first_usage, |sister| &mut sister.usage) = usage;
        self.usage = crew.sisters.iter().fold(crew.first_usage, |sum, Sister { usage, .. }| Usage {
            wall_ms: sum.wall_ms,
            cpu_ms: sum.cpu_ms.saturating_add(usage.cpu_ms),
            memory: sum.memory.saturating_add(usage.memory),
            virtual_memory: sum.virtual_memory.saturating_add(usage.virtual_memory),
            gpu_ms: sum.gpu_ms.saturating_add(usage.gpu_ms),
            gpu_memory: sum.gpu_memory.saturating_add(usage.gpu_memory),
        });
    }

    pub fn note_undelivered(&mut self, more: Option<String>) {
        let known = self.undelivered.take();
        let more = more.filter(|more| known.as_ref().is_none_or(|known| !known.contains(more) && known.len() < 4096));
        self.undelivered = known.into_iter().chain(more).reduce(|known, more| format!("{known}; {more}"));
    }

    pub fn shares_on(&self, host: &Name) -> impl Iterator<Item = &AllocatedChunk> {
        self.shares.iter().filter(move |share| share.host() == host)
    }

    pub fn first_node(&self) -> &Name {
        self.shares[0].host()
    }
}

/// One chunk on one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllocatedChunk {
    pub node: Name,
    /// The host, if the node is one of its boards.
    pub board_of: Option<Name>,
    pub takes: Resources,
    pub cpus: Vec<u32>,
    pub gpus: Vec<u32>,
    pub ranks: u32,
    pub threads: u32,
}

impl AllocatedChunk {
    /// The node whose agent runs it.
    pub fn host(&self) -> &Name {
        self.board_of.as_ref().unwrap_or(&self.node)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Active,
    /// Stopped until someone resumes it.
    Suspended,
    /// Stopped until its resources are free; ordinary jobs cannot take them meanwhile.
    Displaced,
    /// Told to end, and holding its resources until it has.
    Stopping(Stop),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    Delete { by: Name, purge: bool },
    Requeue,
    Abort(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub session: u32,
    pub folder: String,
    /// The files that were opened on the node. An interactive job has none.
    pub output: String,
    pub error: String,
    /// For the output and the errors, if their file is a spool.
    pub deliveries: [Option<Delivery>; 2],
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
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Exited(i32),
    Signalled(i32),
    /// Killed for using more than it asked for.
    Exceeded(ExceededLimit),
    /// With the limit, the peak and the node, in words.
    OutOfMemory(String),
    /// A prologue or a hook wants it tried again later.
    Postponed(String),
    /// It was saved, and then stopped.
    Checkpointed(Box<Image>),
    /// Its script could not be started.
    NotStarted(String),
    /// Its node or its shepherd went away.
    Lost(String),
    /// Ended by the server, for this reason.
    Aborted(String),
    /// Deleted while it waited.
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExceededLimit {
    Walltime,
    CpuTime,
    VirtualMemory,
}

impl ExceededLimit {
    pub fn resource(self) -> &'static str {
        ["walltime", "cput", "vmem"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub usage: Usage,
    pub process: Option<Process>,
    /// Whether the script ended because it was told to stop.
    pub stopped: bool,
    pub undelivered: Option<String>,
    /// A hook has asked for the job to be run again.
    pub wants_rerun: bool,
    /// Seconds between the end and this report.
    pub age: u64,
}

impl Ending {
    /// An end of which nothing more is known.
    pub fn bare(outcome: Outcome) -> Self {
        Self {
            outcome,
            usage: Usage::default(),
            process: None,
            stopped: false,
            undelivered: None,
            wants_rerun: false,
            age: 0,
        }
    }
}

//! What a node is told of an attempt that it is to run.

use crate::job::{CheckpointPolicy, Image, Limits, Program, RunId};
use crate::node::{Key, Peer};
use crate::value::{Resources, Staging};
use crate::{Bytes, Dialect, Name};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Everything that a shepherd needs to run an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub run: RunId,
    pub full_id: String,
    pub user: Name,
    pub group: Name,
    /// Only then may the name turn out to be uid 0 on the node.
    pub is_root: bool,
    /// The job's nodes. Only the first runs the script. A sister of a very wide job is told only of the first node and
    /// of itself.
    #[serde(rename = "party")]
    pub nodes: Vec<Peer>,
    /// The index of this node in `nodes`.
    pub position: usize,
    #[serde(rename = "seat")]
    pub node_rank: NodeRank,
    /// Known to the server and the job's agents, which make tickets of it.
    pub secret: Key,
    pub is_interactive: bool,
    pub program: Program,
    pub shell: Option<String>,
    /// The job's own variables, then those that describe it. Later ones win.
    pub variables: Vec<(Bytes, Bytes)>,
    /// What relative paths start from.
    pub submit_folder: Name,
    pub start_in: StartIn,
    pub output: Sink,
    pub error: Sink,
    /// The output is kept on the node until the job ends.
    pub holds_output: bool,
    pub stage_in: Vec<Staging>,
    pub stage_out: Vec<Staging>,
    pub umask: u32,
    pub limits: Limits,
    /// The one that the job was submitted in. It decides which limits each process gets.
    #[serde(default)]
    pub dialect: Dialect,
    /// The job's own prologue, as a path from `submit_folder`.
    #[serde(default)]
    pub prologue: Option<String>,
    #[serde(default)]
    pub epilogue: Option<String>,
    /// All that the job requests, as `NAME=VALUE,...`. It is an argument of prologues, and nothing decides by it.
    #[serde(default)]
    pub resource_list: String,
    /// Seconds from SIGTERM to SIGKILL at a limit. A record of format 1 may have none.
    pub kill_delay: Option<u64>,
    /// What the node writes the node file and the GPU file from, in their order.
    #[serde(default)]
    pub ranks: Arc<[HostRanks]>,
    /// A sister of a very wide job gets `ranks` in this form, which its agent unpacks.
    #[serde(default)]
    pub packed_ranks: Option<Bytes>,
    #[serde(default)]
    pub rank_fit: RankFit,
    #[serde(rename = "allotment")]
    pub allocation: LocalAllocation,
    #[serde(rename = "particulars")]
    pub info: JobInfo,
    pub local_scratch: Option<LocalScratch>,
    pub checkpoints: CheckpointPolicy,
    /// What the job goes on from, in place of starting its script.
    pub resumes: Option<Image>,
}

impl Launch {
    /// Whether this is the job's first node, which runs the script.
    pub fn is_first_node(&self) -> bool {
        self.position == 0
    }

    /// Takes the limits that `qalter` has set. The epilogue's resource list shows them too.
    pub fn set_limits(&mut self, limits: Limits) {
        let old = Resources::from(self.limits);
        let new = Resources::from(limits);
        let mut terms: Vec<String> = self.resource_list.split_terminator(',').map(String::from).collect();
        for (name, _) in old.iter().chain(new.iter()).filter(|(name, _)| old.get(name) != new.get(name)) {
            let prefix = format!("{name}=");
            let place = terms.iter().position(|term| term.starts_with(&prefix)).unwrap_or(terms.len());
            terms.retain(|term| !term.starts_with(&prefix));
            if let Some(value) = new.get(name) {
                terms.insert(place, format!("{prefix}{value}"));
            }
        }
        self.resource_list = terms.join(",");
        self.limits = limits;
    }
}

/// A node's place among all the nodes of its job, from zero. It is stored as a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(usize, usize)", into = "(usize, usize)")]
pub struct NodeRank {
    pub rank: usize,
    pub node_count: usize,
}

impl From<(usize, usize)> for NodeRank {
    fn from((rank, node_count): (usize, usize)) -> Self {
        Self { rank, node_count }
    }
}

impl From<NodeRank> for (usize, usize) {
    fn from(NodeRank { rank, node_count }: NodeRank) -> Self {
        (rank, node_count)
    }
}

/// How a job's MPI ranks compare with its CPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RankFit {
    /// It names no `mpiprocs`, so its node file has one line a chunk, however many ranks it means to start.
    pub is_unstated: bool,
    /// On some machine it has more ranks than real CPUs.
    pub exceeds_cpus: bool,
}

/// Chunks that follow each other on one host: so many lines of the node file, and these lines of the GPU file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostRanks {
    pub host: Name,
    pub ranks: u64,
    pub gpus: Vec<u32>,
}

/// What a job has of one host, in the server's numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalAllocation {
    pub cpus: Vec<u32>,
    pub gpus: Vec<u32>,
    /// As in [`crate::job::AllocatedChunk`].
    #[serde(default)]
    pub gpu_ids: Vec<Name>,
    pub memory: Option<u64>,
    /// Some of `memory` is only a limit, which the scheduler has not set aside for the job.
    #[serde(default)]
    pub is_memory_unassigned: bool,
    pub virtual_memory: Option<u64>,
    /// How many the server hands out on this host, which may be more than it has.
    pub host_cpus: u64,
    pub host_gpus: u64,
    pub is_exclusive: bool,
    /// Its memory is to come from the NUMA nodes of its CPUs alone.
    #[serde(rename = "is_on_boards")]
    pub is_on_vnodes: bool,
}

impl LocalAllocation {
    /// The memory that the job can count on, whatever other jobs do. None for a job that names no `mem`.
    pub fn promised_memory(&self) -> Option<u64> {
        self.memory.filter(|_| !self.is_memory_unassigned)
    }
}

/// For prologues, epilogues and hooks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobInfo {
    pub name: String,
    pub queue: Name,
    pub account: String,
    /// The job's attributes as JSON, if any hook runs on nodes.
    pub attributes: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalScratch {
    /// Where the job sees it, with `$USER` still in it.
    pub mount: Option<String>,
    /// The agent that has the owner's home, unless the node has.
    pub host: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StartIn {
    Home,
    Folder(String),
    /// The job's temporary folder.
    Scratch,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sink {
    /// Goes where the other stream goes.
    Joined,
    File {
        /// The agent that has the file, unless the node has.
        host: Option<Name>,
        target: OutputFile,
        remove_on_success: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputFile {
    /// May hold `~` and variables.
    pub path: String,
    /// Added to the path, unless that is a folder or a device.
    pub suffix: String,
    /// The file's name if the path is a folder.
    pub name_in_folder: String,
    pub truncate: bool,
    /// Unless the path is a folder, all the elements of an array write to this one file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
}

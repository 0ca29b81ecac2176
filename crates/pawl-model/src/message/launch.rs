//! What a node is told of an attempt that it is to run.

use crate::job::{CheckpointPolicy, Image, Program, RunId, Staging};
use crate::node::{Key, Peer};
use crate::value::Resources;
use crate::{Bytes, Name};
use serde::{Deserialize, Serialize};

/// Everything that a shepherd needs to run an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub run: RunId,
    pub full_id: String,
    pub user: Name,
    pub group: Name,
    /// Only then may the name turn out to be uid 0 on the node.
    pub is_root: bool,
    /// The job's nodes, and this one's place among them. Only the first runs the script. The other nodes of a very
    /// wide job are told only of the first and of themselves.
    pub party: Vec<Peer>,
    pub position: usize,
    /// Its place among all the nodes, and their count.
    pub seat: (usize, usize),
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
    /// `walltime`, `cput`, `vmem` and the limits on single processes.
    pub limits: Resources,
    /// Seconds from SIGTERM to SIGKILL at a limit, if the site or job chose any.
    pub kill_delay: Option<u64>,
    pub node_file: String,
    pub gpu_file: String,
    /// How many ranks each node of the party has room for.
    pub slots: Vec<usize>,
    pub allotment: Allotment,
    pub particulars: Particulars,
    pub local_scratch: Option<LocalScratch>,
    pub checkpoints: CheckpointPolicy,
    /// What the job goes on from, in place of starting its script.
    pub resumes: Option<Image>,
}

/// What a job has of one host, in the server's numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allotment {
    pub cpus: Vec<u32>,
    pub gpus: Vec<u32>,
    pub memory: Option<u64>,
    pub virtual_memory: Option<u64>,
    /// How many the server hands out on this host, which may be more than it has.
    pub host_cpus: u64,
    pub host_gpus: u64,
    pub is_exclusive: bool,
    pub is_on_boards: bool,
}

/// For prologues, epilogues and hooks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Particulars {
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
}

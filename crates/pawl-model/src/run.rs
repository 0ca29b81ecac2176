//! One attempt at a job, and what the server, agents and shepherds tell each other about it.

use crate::id::JobId;
use crate::job::Program;
use crate::node::HostFacts;
use crate::resource::Resources;
use crate::{Bytes, Name, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId {
    pub job: JobId,
    pub attempt: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Never empty. The script runs on the first share's node.
    pub shares: Vec<Share>,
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
    pub usage: Usage,
}

impl Run {
    pub fn first_node(&self) -> &Name {
        &self.shares[0].node
    }
}

/// One chunk on one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub node: Name,
    pub takes: Resources,
    pub cpus: Vec<u32>,
    pub gpus: Vec<u32>,
    pub ranks: u32,
    pub threads: u32,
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub session: u32,
    pub folder: String,
    /// The files that were opened.
    pub output: String,
    pub error: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Time spent suspended is left out.
    pub wall_ms: u64,
    pub cpu_ms: u64,
    pub memory: u64,
    pub virtual_memory: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Exited(i32),
    Signalled(i32),
    /// Killed for using more than it asked for.
    Exceeded(Allowance),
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
pub enum Allowance {
    Walltime,
    CpuTime,
    VirtualMemory,
}

impl Allowance {
    pub fn resource(self) -> &'static str {
        ["walltime", "cput", "vmem"][self as usize]
    }
}

/// Everything that a shepherd needs to run an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub run: RunId,
    pub full_id: String,
    pub user: Name,
    pub group: Name,
    pub program: Program,
    pub shell: Option<String>,
    /// The job's own variables, then those that describe it. Later ones win.
    pub variables: Vec<(Bytes, Bytes)>,
    /// What relative paths start from.
    pub submit_folder: Name,
    pub start_in: StartIn,
    pub output: Sink,
    pub error: Sink,
    pub umask: u32,
    /// `walltime`, `cput`, `vmem` and the limits on single processes.
    pub limits: Resources,
    /// Seconds from SIGTERM to SIGKILL at a limit, if the site or job chose any.
    pub kill_delay: Option<u64>,
    pub node_file: String,
    pub gpu_file: String,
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
        /// May hold `~` and variables.
        path: String,
        /// Added to the path, unless that is a folder or a device.
        suffix: String,
        /// The file's name if the path is a folder.
        name_in_folder: String,
        truncate: bool,
        remove_on_success: bool,
    },
}

/// From the server to an agent. Each may arrive more than once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// The server has taken in the agent's `Present`.
    Accepted,
    Start(Box<Launch>),
    Control(RunId, Control),
    /// The end of this run is on the server's disk.
    Forget(RunId),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Control {
    Signal(i32),
    /// SIGTERM now, and SIGKILL after so many seconds.
    Stop {
        grace: u64,
    },
    Suspend,
    Resume,
    Limits(Resources),
    Message {
        text: String,
        to_output: bool,
        to_error: bool,
    },
}

/// From an agent to the server; the reports on a run come from its shepherd.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    /// First on each connection: every run that the agent has a record of.
    Present {
        facts: HostFacts,
        runs: Vec<RunId>,
        /// Until first accepted, an agent asks for its node to be made if it does not exist.
        enrol: bool,
    },
    Heartbeat(crate::node::HostSample),
    Started(RunId, Process),
    Used(RunId, Usage),
    Ended(RunId, Ending),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub usage: Usage,
    pub process: Option<Process>,
    /// Whether the script ended because it was told to stop.
    pub stopped: bool,
    /// Seconds between the end and this report.
    pub age: u64,
}

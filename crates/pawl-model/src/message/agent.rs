//! What the server, agents and shepherds tell each other.

use crate::Name;
use crate::attribute::Edit;
use crate::id::JobId;
use crate::job::{Ending, Image, Limits, Process, RunId, Usage};
use crate::message::Launch;
use crate::node::{Contact, HostFacts, Overuse};
use crate::site::NodePolicy;
use serde::{Deserialize, Serialize};

/// From the server to an agent. Each may arrive more than once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// The server has taken in the agent's `Present`.
    Accepted,
    Start(Box<Launch>),
    Control(RunId, Control),
    /// The end of this run is on the server's disk.
    Forget(RunId),
    Policy(Box<NodePolicy>),
    /// This job will not go on from its image.
    Discard(JobId, Image),
    /// The host's key is revoked.
    Dismissed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Control {
    Signal(i32),
    /// SIGTERM now, and SIGKILL after so many seconds.
    Stop {
        grace: u64,
    },
    /// To a sister, before `Stop`: the start has failed on another node, so its `execjob_abort` hooks are to run.
    StartFailed,
    Suspend,
    Resume,
    /// The CPUs that the job has now: the server's numbers to an agent, and the kernel's to a shepherd.
    Pin(Vec<u32>),
    Checkpoint {
        stop: bool,
    },
    Limits(Limits),
    /// All the hosts that the job has released so far, which its node file is to lack.
    Unlist(Vec<Name>),
    /// In so many seconds the job's time is over, whatever its walltime. It takes the place of any earlier such order.
    Deadline(u64),
    /// After `Stop`, for a run whose slots may be another's already: it has no time left, not even for its own epilogue.
    Expire,
    Message {
        text: std::sync::Arc<str>,
        to_output: bool,
        to_error: bool,
    },
    /// From the agent: end the job as lost, since the node is being taken down.
    Abandon,
    /// From the agent: end this job with no `mem`, since its shared memory has been promised to another.
    OutOfMemory,
    /// From the agent: make the socket of a task with this number, and a process to serve its I/O.
    Spawn(u64),
    /// From the agent: count these processes as the job's. Each is a number and a start time.
    Adopt(Vec<(i32, u64)>),
    /// From the agent: a hook that it has run has made these edits of `resources_used`.
    UsedByHooks(Vec<Edit>),
}

/// From an agent to the server; the reports on a run come from its shepherd.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    /// First on each connection: every run that the agent has a record of.
    Present {
        facts: HostFacts,
        contact: Contact,
        /// Set by the server, from the kind of connection.
        is_local: bool,
        runs: Vec<RunId>,
        /// The hosts that those runs have released, which a database from a backup may not know.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        released: Vec<(RunId, Vec<Name>)>,
        /// Until first accepted, an agent asks for its node to be made if it does not exist.
        enrol: bool,
    },
    /// The node takes no more jobs; the ends of those that it has follow.
    Leaving,
    /// The agent is about to exit, as it was told to.
    Stopping,
    /// They have changed with the policy.
    Facts(HostFacts),
    /// What the site's health check or the agent's own checks find wrong, if anything.
    Health(Option<String>),
    /// All the users who have too much on the node.
    Overuse(Vec<Overuse>),
    /// From a hook on this node, for the node or one of its vnodes.
    Edit(Name, Vec<Edit>),
    Checkpointed(RunId, Result<Image, String>),
    /// From a shepherd, for the log of its agent.
    Noted(RunId, String),
    Heartbeat(crate::node::HostSample),
    Started(RunId, Process),
    Used(RunId, Usage),
    /// The last edit of each member of `resources_used` that hooks have set on this host. It is repeated with `Used`.
    UsedByHooks(RunId, Vec<Edit>),
    /// An `execjob_preresume` hook has kept the job suspended on this host.
    ResumeRefused(RunId),
    /// A hook on this host has called the job's `delete()`.
    DeletedByHook(RunId),
    /// Or its `rerun()`.
    RerunByHook(RunId),
    /// The node file now lacks so many released hosts.
    Unlisted(RunId, usize),
    /// From the first host: the script is over, and what follows it may take long.
    Exiting(RunId),
    /// From the first of several hosts: the script is over, and its files are being copied.
    StagingOut(RunId),
    Ended(RunId, Ending),
}

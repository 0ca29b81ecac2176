//! Everything that happens to a job, a reservation, a node, a host or a setting. The accounting log, the server's log,
//! mail and the API's stream are all written from these.

use super::{Shutdown, Verb};
use crate::attribute::{Edit, Object};
use crate::id::JobId;
use crate::job::{Blame, Holds, Job, RunId};
use crate::node::{Absence, Applicant, Reason, Roles, Unavailability};
use crate::reservation::Reservation;
use crate::{Name, Time};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub at: Time,
    pub subject: Subject,
}

/// A `by` in any of these is `USER@HOST`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// With the job as the event leaves it.
    Job(Arc<Job>, JobEvent),
    Reservation(Arc<Reservation>, ReservationEvent),
    Node(Name, NodeEvent),
    Host(Name, HostEvent),
    Site(SiteEvent),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobEvent {
    /// Entered the queue that it is now in.
    Queued {
        /// That queue is a reservation's, and has its name.
        is_reserved: bool,
    },
    Started,
    Suspended,
    Resumed,
    NodesReleased {
        before: Arc<Job>,
    },
    /// `Requeued` follows.
    StartFailed {
        node: Name,
        blame: Blame,
        why: String,
    },
    /// The job is shown as that attempt ended.
    Requeued,
    Ended,
    Deleted {
        by: Name,
        quietly: bool,
        message: Option<String>,
    },
    Altered {
        by: Name,
        /// Shared among the jobs of one command.
        edits: Arc<[Edit]>,
    },
    /// An operator has let it break these rules.
    RulesOverridden {
        by: Name,
        rules: Vec<String>,
    },
    HoldsPlaced {
        by: Name,
        holds: Holds,
    },
    HoldsReleased {
        by: Name,
        holds: Holds,
    },
    Signalled {
        by: Name,
        signal: i32,
    },
    Preempted {
        for_job: JobId,
    },
    Checkpointed,
    CheckpointFailed {
        why: String,
    },
    /// One of its nodes has been given up.
    NodeSilent {
        node: Name,
        seconds: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReservationEvent {
    Requested,
    Confirmed,
    /// It has been given other nodes in place of these.
    Moved {
        left: Vec<Name>,
    },
    Begun,
    Finished,
    Deleted {
        by: Name,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeEvent {
    Disconnected(Absence),
    ReasonAdded(Reason),
    ReasonRemoved(Unavailability),
    /// Its agent has an attempt that is not its job's current one, or whose job is unknown.
    StrayRun(RunId),
    /// A part of what its host defines is left out, for this reason.
    DefinitionIgnored(String),
    /// A hook on the node `from` asked for a change that cannot be made.
    HookEditRefused {
        from: Name,
        why: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostEvent {
    Applied(Applicant),
    Joined(Applicant, Roles),
    KeyRevoked,
    /// A second machine has its key.
    MachineRefused(std::net::IpAddr),
    /// Its key has moved to another machine.
    MachineReplaced(std::net::IpAddr),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SiteEvent {
    /// What `qmgr` does.
    Managed {
        by: Name,
        verb: Verb,
        object: Object,
        name: String,
        edits: Vec<Edit>,
    },
    HookImported {
        by: Name,
        hook: Name,
        notices: Vec<String>,
    },
    TokenMade {
        by: Name,
        roles: Roles,
    },
    ShutdownRequested {
        by: Name,
        manner: Shutdown,
    },
    /// A stored setting that could not be set today has no effect.
    SettingIgnored {
        object: Object,
        name: Name,
        why: String,
    },
}

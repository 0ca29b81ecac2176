//! Objects as readers get them: with what is worked out from the rest of the cluster.

use crate::fault::Fault;
use crate::id::JobId;
use crate::job::{Condition, Job, Payload};
use crate::node::{Node, Tenant};
use crate::reservation::Reservation;
use crate::site::{Queue, Server};
use crate::value::{Breach, Resources, Value};
use crate::{Name, Time, is_default};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The position of the query's target that this answers.
    pub target: usize,
    pub found: Result<JobView, Fault>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobView {
    pub job: Arc<Job>,
    /// Why an eligible job has not started. In an `Explanation`, also why a displaced job does not go on.
    pub wait: Option<Wait>,
    /// When it is likely to start, if that was asked and can be told.
    pub estimate: Option<Time>,
    /// An element whose array has not ended.
    pub in_live_array: bool,
    pub in_route_queue: bool,
    /// A pending element that comes after as many as its array may still start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_past_cap: bool,
    /// The jobs that wait for this one or share a `runone` group with it, and whether each is an array.
    pub dependents: Vec<(Condition, JobId, bool)>,
    /// Without the script, and only for those who may see it.
    pub payload: Option<Arc<Payload>>,
}

impl JobView {
    pub fn bare(job: Arc<Job>) -> Self {
        Self {
            job,
            wait: None,
            estimate: None,
            in_live_array: false,
            in_route_queue: false,
            is_past_cap: false,
            dependents: Vec::new(),
            payload: None,
        }
    }

    /// The first ready element of this array that its cap on running elements holds back.
    pub fn first_capped(&self) -> Option<u32> {
        let array = self.job.array.as_ref()?;
        array.ready()?.nth(self.job.spec.scheduling.array_cap?.saturating_sub(array.running))
    }

    /// An element of this array that is not a job of its own.
    pub fn element(&self, index: u32, first_capped: Option<u32>) -> Self {
        let job = Arc::new(self.job.element(index));
        let is_past_cap = job.is_eligible() && first_capped.is_some_and(|first| index >= first);
        let first_ready = self.job.array.as_ref().and_then(|array| array.ready()?.first());
        // Until the cap is reached, an element past it waits for the same as those before it.
        let wait = if is_past_cap && first_capped == first_ready {
            Some(Wait::ArrayCap)
        } else {
            self.wait.clone().filter(|_| job.is_eligible())
        };
        Self {
            job,
            wait,
            is_past_cap,
            estimate: self.estimate.filter(|_| first_ready == Some(index)),
            in_live_array: self.job.end().is_none(),
            dependents: Vec::new(),
            payload: self.payload.clone(),
            ..*self
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    SchedulingOff,
    /// The same for the scheduler with this name, which is not the default one.
    SchedulerOff(Name),
    /// No scheduler has this partition, which is its queue's.
    NoScheduler(Name),
    QueueStopped,
    Unrouted,
    ReservationNotBegun,
    ArrayCap,
    /// Its owner has filled a disk of this node, or its memory.
    FilledNode(Name),
    /// Dedicated or prime time keeps its queue closed, or would begin before the job ends.
    Calendar {
        is_dedicated: bool,
        would_cross: bool,
    },
    BelowThreshold,
    /// Jobs start strictly in order, and one ahead of it cannot.
    Behind(JobId),
    /// The jobs that it preempts have yet to end.
    Preempting,
    Limit(Box<Breach>),
    /// Too little is left of the `resources_available` of its queue or the server.
    Pool {
        queue: Option<Name>,
        shortage: Box<Shortage>,
    },
    /// Too little is left of what a script of `server_dyn_res` has found, or the script has failed.
    DynamicResource {
        shortage: Box<Shortage>,
        failure: Option<String>,
    },
    /// A script of `server_dyn_res` has yet to answer. The job keeps its place if the script is known to take long.
    Script {
        resource: Name,
        keeps_place: bool,
    },
    /// No nodes have room now or, if `never`, even with nothing on them.
    Nodes {
        lack: Lack,
        never: bool,
    },
    /// It waits for a resource that the reader may not see.
    HiddenResource,
}

impl Wait {
    /// The resource that it tells of.
    pub fn resource(&self) -> Option<&Name> {
        match self {
            Self::Limit(breach) => breach.resource.as_ref(),
            Self::Pool { shortage, .. } | Self::Nodes { lack: Lack::Amount(shortage), .. } => Some(&shortage.resource),
            Self::Nodes { lack: Lack::Mismatch { resource, .. }, .. } => Some(resource),
            Self::DynamicResource { shortage, .. } => Some(&shortage.resource),
            Self::Script { resource, .. } => Some(resource),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shortage {
    pub resource: Name,
    pub wanted: Value,
    pub free: Value,
    pub total: Value,
}

/// Why a chunk found no node, from the least to the most telling.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lack {
    NoNodes,
    /// The nodes are tied to other queues, or outside the job's reservation.
    NotItsNodes,
    Mismatch {
        resource: Name,
        wanted: Value,
    },
    Property(Name),
    Unavailable,
    /// It has failed to start on them, and waits for others.
    Avoided,
    /// Its owner has left more on them than is still free.
    Overused,
    NodeLimit,
    Exclusive,
    Amount(Box<Shortage>),
    /// It names no `mem`, and next to all of the node's is promised to jobs that do.
    MemoryPromised,
    /// It would run into a reservation, or into the backfill reservation of a job ahead of it.
    Reserved,
    /// Too few nodes fit for one chunk on each.
    TooFewNodes,
}

impl std::fmt::Display for Lack {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::NoNodes => f.write_str("the cluster has no such nodes"),
            Self::NotItsNodes => f.write_str("the nodes are set aside for other queues"),
            Self::Mismatch { resource, wanted } => write!(f, "no usable node has {resource}={wanted}"),
            Self::Property(property) => write!(f, "no usable node has the property {property} with the rest"),
            Self::Unavailable => f.write_str("the nodes that suit it are down, offline or in maintenance"),
            Self::Avoided => f.write_str("it has failed to start on them, and waits for another"),
            Self::Overused => f.write_str("its owner has left too many files on them; pbsnodes says where"),
            Self::NodeLimit => f.write_str("the nodes that suit it run as many jobs as they may"),
            Self::Exclusive => f.write_str("it or another job needs a node to itself"),
            Self::Amount(shortage) => {
                let Shortage { resource, wanted, free, total } = &**shortage;
                if wanted.amount() > total.amount() {
                    return write!(f, "it needs {resource}={wanted}, and the most that it could get is {total}");
                }
                write!(f, "it needs {resource}={wanted}, and {free} of {total} are free")
            }
            Self::MemoryPromised => f.write_str("it asks for no mem, and other jobs have been promised nearly all"),
            Self::Reserved => f.write_str("it would run into a reservation, or delay a job ahead of it"),
            Self::TooFewNodes => f.write_str("too few nodes have room for a chunk each"),
        }
    }
}

/// Jobs by state. Arrays are counted as one job and as their elements, for the two dialects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateCounts {
    pub queued: u64,
    pub held: u64,
    pub deferred: u64,
    pub running: u64,
    pub exiting: u64,
    pub begun: u64,
    pub complete: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Load {
    /// An array is one job, and its live elements are more.
    pub by_job: StateCounts,
    /// An array is its elements.
    pub by_element: StateCounts,
    pub assigned: Resources,
    /// For the server: what running reservations hold beyond their jobs. OpenPBS counts it as assigned.
    #[serde(default, skip_serializing_if = "Resources::is_empty")]
    pub reserved_unused: Resources,
    /// The `ncpus` of the running jobs that list it by that name. TORQUE counts no other CPUs as assigned.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub listed_cpus: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerView {
    pub server: Arc<Server>,
    pub load: Load,
    pub next_number: u64,
    pub shutting_down: bool,
    /// The resources of `server_dyn_res` whose scripts failed when they last ran, each with what went wrong.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_scripts: Vec<(Name, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueView {
    pub queue: Arc<Queue>,
    pub load: Load,
    pub has_nodes: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeView {
    pub node: Arc<Node>,
    pub tenants: Vec<Tenant>,
    /// What stays assigned to the tenants that are suspended.
    #[serde(default)]
    pub kept_by_suspended: crate::value::Resources,
    /// What running reservations hold beyond their jobs.
    #[serde(default)]
    pub reserved_unused: Resources,
    pub sample: crate::node::HostSample,
    pub reservations: Vec<Name>,
    /// A reservation that has begun holds the whole node.
    pub reserved_whole: bool,
    /// When a job last left it, if one has since the server started.
    #[serde(default)]
    pub last_used: Option<Time>,
}

impl NodeView {
    pub fn is_in_maintenance(&self) -> bool {
        self.tenants.iter().any(Tenant::is_admin_suspended)
    }

    pub fn takes_jobs(&self) -> bool {
        self.node.takes_jobs() && !self.is_in_maintenance()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReservationView {
    pub reservation: Arc<Reservation>,
    /// One of its nodes is down, offline or taken for maintenance.
    pub degraded: bool,
    /// One is taken for maintenance.
    #[serde(default)]
    pub is_in_conflict: bool,
}

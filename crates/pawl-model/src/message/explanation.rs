//! What the scheduler tells of queue order, priorities and waits.

use crate::id::JobId;
use crate::index_set::IndexSet;
use crate::job::Holds;
use crate::message::JobView;
use crate::node::NodeState;
use crate::{Name, Time};
use serde::{Deserialize, Serialize};

/// A waiting job's priority.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobPriority {
    pub job: JobId,
    /// The formula's value or, with none, the minutes that it has waited.
    pub priority: i64,
    /// What decides its place, the weightiest first, each with its value.
    pub parts: Vec<(String, String)>,
    /// It has a backfill reservation.
    pub is_reserved: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Explanation {
    pub view: JobView,
    #[serde(rename = "standing")]
    pub priority: Option<JobPriority>,
    /// Its place in the queue order from 1, and the number of eligible jobs.
    pub place: Option<(u64, u64)>,
    /// For a job in a routing queue, what keeps it there.
    #[serde(default)]
    pub routing: Vec<String>,
    /// How many nodes could take it, and how many cannot for each reason.
    pub nodes: Vec<(u64, String)>,
    /// A change to the request, and when the job would then start.
    pub advice: Vec<(String, Time)>,
    /// For a job that has started: some of its nodes that the server cannot reach.
    #[serde(default)]
    pub unreachable: Vec<UnreachableNode>,
    /// After how many seconds of a node's silence it is requeued, if it ever is.
    #[serde(default)]
    pub requeued_after: Option<u64>,
    /// For an array: its waiting elements that have holds, grouped by those.
    #[serde(default)]
    pub held_elements: Vec<(Holds, IndexSet)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnreachableNode {
    pub name: Name,
    pub state: NodeState,
}

/// One member of the fair share tree. Its children follow it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FairShareView {
    pub path: Vec<Name>,
    pub kind: crate::value::Entity,
    pub shares: u64,
    pub usage: u64,
    /// In millionths: its target as a fraction of the cluster, its fraction of all usage, and its `fairshare_factor`.
    pub due: u64,
    pub used: u64,
    pub factor: u64,
}

/// What a job could have at once on one node, if it ended by then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opening {
    pub node: Name,
    pub cpus: u64,
    pub memory: u64,
    pub until: Option<Time>,
}

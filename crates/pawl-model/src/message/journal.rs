//! What has been done to a job, a node or a reservation that the accounting log does not say. A restore does it again to
//! the backup.

use crate::attribute::NodeKey;
use crate::id::JobId;
use crate::index_set::IndexSet;
use crate::job::{Holds, Image, Job, Limits, Outcome, Phase, Run, Stop};
use crate::node::{Node, Reason, Unavailability};
use crate::reservation::Reservation;
use crate::{Name, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JournalEntry {
    Job(JobId, JobChange),
    Node(Name, NodeService),
    /// By its number. None once it is deleted or over.
    Reservation(u64, Option<Box<ReservationVersion>>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobChange {
    Holds(HoldChange),
    /// By `qalter`, with the arguments of [`Job::set_holds`].
    HoldsSet {
        wanted: Holds,
        open: Holds,
    },
    /// The `walltime` or `cput` of a running job was altered.
    Limits(Limits),
    /// The `soft_walltime` of a running job was altered.
    SoftWalltime(Option<u64>),
    /// A command has changed other attributes, or its dependencies. How is left out, since a job can be large.
    Altered,
    /// A command has put it in another queue.
    Moved,
    Started(Box<StartedAttempt>),
    Requeued(Requeue),
    Phase(PhaseChange),
    /// These sisters have been told to leave.
    NodesLeaving {
        attempt: u32,
        hosts: Vec<Name>,
    },
    /// All that were leaving have left, and the attempt has a new `Run::rate`.
    Shrunk {
        attempt: u32,
        after_seconds: u64,
        rate: u64,
    },
    /// These have been released, and their hosts stay.
    VnodesReleased {
        attempt: u32,
        after_seconds: u64,
        vnodes: Vec<Name>,
    },
    /// Only with an outcome that has a reason in words.
    Ended(Outcome),
    /// An element that is a job of its own was deleted.
    ElementDeleted {
        by: Name,
    },
    /// The chosen pending elements of an array have ended, or all of them.
    PendingEnded {
        chosen: Option<IndexSet>,
        stop: Stop,
    },
}

/// What `qhold` or `qrls` does to a job, or to the chosen pending elements of an array.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HoldChange {
    pub chosen: Option<IndexSet>,
    pub placed: Holds,
    pub lifted: Holds,
}

impl HoldChange {
    /// Waiting for other jobs counts as a system hold, so lifting that ends the wait.
    pub fn apply(&self, job: &mut Job) {
        let change = |holds: Holds| holds.without(self.lifted).with(self.placed);
        if let Some(array) = &mut job.array {
            array.change_holds(self.chosen.as_ref(), change);
        }
        if self.chosen.is_none() {
            job.holds = change(job.holds);
            if self.lifted.includes(Holds::SYSTEM) {
                // The rest of its `runone` group would otherwise start beside it.
                if job.is_running_any() {
                    job.dependencies.keep_only_groups();
                } else {
                    job.dependencies.clear();
                }
                job.awaited = 0;
            }
        }
    }
}

/// An attempt as its hosts were told to start it. One on several hosts is noted again once its sisters are ready.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StartedAttempt {
    pub number: u32,
    pub queue: Name,
    pub limits: Limits,
    pub run: Run,
}

/// A job as it went back in line after an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requeue {
    pub attempt: u32,
    pub holds: Holds,
    pub image: Option<Box<Image>>,
}

/// What of a node has been taken out of service, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeService {
    offline: Option<Reason>,
    offline_gpus: Vec<Name>,
    comment: Option<Name>,
}

impl NodeService {
    pub fn of(node: &Node) -> Self {
        Self {
            offline: node.state.reason(Unavailability::Offline).cloned(),
            offline_gpus: node.settings.get(NodeKey::OFFLINE_GPUS).to_vec(),
            comment: node.settings.get(NodeKey::COMMENT).map(Name::from),
        }
    }

    /// The comment of a node that is in service does not count, since a periodic hook may keep rewriting it.
    pub fn differs_from(&self, old: &Self) -> bool {
        self.offline != old.offline
            || self.offline_gpus != old.offline_gpus
            || (self.offline.is_some() && self.comment != old.comment)
    }

    pub fn apply(&self, node: &mut Node, now: Time) {
        match &self.offline {
            Some(reason) => node.state.add(reason.clone()),
            None => node.state.remove(Unavailability::Offline, now),
        };
        if self.offline_gpus.is_empty() {
            node.settings.remove(NodeKey::OFFLINE_GPUS);
        } else {
            node.settings.set(NodeKey::OFFLINE_GPUS, self.offline_gpus.clone());
        }
        if let Some(comment) = &self.comment {
            node.settings.set(NodeKey::COMMENT, comment.clone());
        } else {
            node.settings.remove(NodeKey::COMMENT);
        }
    }
}

/// A reservation as a change has left it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReservationVersion {
    /// Without its last `unchanged` occurrences, since most changes concern only the next one.
    shortened: Reservation,
    unchanged: usize,
}

impl ReservationVersion {
    pub fn of(new: &Reservation, old: &Reservation) -> Self {
        let pairs = new.occurrences.iter().rev().zip(old.occurrences.iter().rev());
        let unchanged = pairs.take_while(|(new, old)| new == old).count();
        let mut shortened = new.clone();
        shortened.occurrences.truncate(new.occurrences.len() - unchanged);
        Self { shortened, unchanged }
    }

    /// To the version before it.
    pub fn apply(&self, reservation: &mut Reservation) {
        let later = reservation.occurrences.split_off(reservation.occurrences.len().saturating_sub(self.unchanged));
        *reservation = self.shortened.clone();
        reservation.occurrences.extend(later);
    }
}

/// An attempt as it was suspended, resumed or told to stop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PhaseChange {
    pub attempt: u32,
    pub phase: Phase,
    pub suspended_at: Option<Time>,
    pub paused: Time,
    /// Of each chunk. A job can be resumed on other CPUs than it had.
    pub cpus: Vec<Vec<u32>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub released: Vec<Name>,
}

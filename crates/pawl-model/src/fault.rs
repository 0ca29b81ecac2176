//! Why a request was refused.

use crate::value::Breach;
use serde::{Deserialize, Serialize};

/// A refusal. Each dialect formats the `cause` and `subject` its own way for scripts; the `hint` is
/// Pawl's plain account of what is wrong, for people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{hint}")]
pub struct Fault {
    pub cause: Cause,
    /// The attribute, resource or queue at fault, where the dialect's message names one.
    pub subject: String,
    pub hint: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    UnknownJob,
    /// The array exists, but not with that index.
    NoSuchElement,
    /// For an element whose array goes on, the subject is that array.
    Finished,
    NoHistory,
    BadState,
    WhileRunning,
    NotRerunnable,
    UnknownSignal,
    /// `resume` after `admin-suspend`, or `admin-resume` without it.
    WrongResume,
    /// The caller lacks the rank for this.
    Unauthorized,
    /// The job is someone else's.
    NotOwner,
    /// A queue's access list shuts the caller out.
    NotOnList,
    BadHost,
    BadUser,
    BadGroup,
    RootRefused,
    UnknownAttribute,
    ReadOnly,
    BadValue,
    Invalid,
    Unsupported,
    TooLarge,
    ScriptTooLarge,
    UnknownResource,
    ResourceExists,
    ResourceBusy,
    NotInChunk,
    BesideSelect,
    NodesWithSelect,
    PlaceWithoutSelect,
    RepeatedInChunk,
    /// `max_walltime` without `min_walltime`.
    MostWithoutLeast,
    /// `min_walltime` above `max_walltime`.
    LeastAboveMost,
    Unplaceable,
    NoRoom,
    AboveMaximum,
    /// The queue has no maximum of its own, and the job is past the server's.
    AboveServerMaximum,
    BelowMinimum,
    UnknownQueue,
    NoDefaultQueue,
    QueueExists,
    QueueBusy,
    QueueIncomplete,
    /// The attribute belongs to the other type of queue. The subject is `QUEUE.ATTRIBUTE`.
    WrongQueueType,
    QueueDisabled,
    QueueFull,
    QueueFullForUser,
    LimitReached(Box<Breach>),
    RouteOnly,
    NoRoute,
    KindDisallowed,
    BadArray,
    /// Only an array has the attribute.
    NotArray,
    ArrayTooLarge,
    BadDependency,
    UnknownNode,
    BadNodeState,
    NodeExists,
    NodeBusy,
    /// The node that runs a job's script, which is the subject, cannot be released.
    FirstNodeStays,
    /// The nodes to release, which are the subject, are not the job's.
    NodeNotOfJob,
    /// A job lacks the nodes that it is to keep.
    TooFewToKeep,
    /// A machine is refused for now: it may be the host whose key it has, or a copy.
    DoubtedHost,
    NodeDown,
    UnknownReservation,
    /// The server, which is the subject, has `resv_enable` off.
    ReservationsOff,
    /// The access list that is the subject does not let the caller reserve.
    MayNotReserve,
    /// A reservation that runs jobs cannot have another start.
    ReservationNotEmpty,
    /// A reservation that runs jobs can only give up chunks.
    NotFewerChunks,
    /// An occurrence of a standing reservation would run into the next.
    MeetsLaterOccurrence,
    /// No reservation can be made from a job that is in one.
    AlreadyInReservation,
    /// Nor from an array or its element.
    ReservationFromArray,
    /// A job asks for whole nodes, and its reservation has none.
    PlaceConflict,
    BadTime,
    UnknownScheduler,
    /// The default scheduler cannot be deleted.
    DefaultScheduler,
    SchedulerExists,
    /// The job's partition has no scheduler.
    NoScheduler,
    /// The server and a scheduler would have different formulas.
    FormulasDiffer,
    Partition(PartitionCause),
    /// A hook has refused the request, in its own words.
    Rejected,
    /// A request about a hook cannot be met.
    BadHook,
    NoCheckpoint,
    ShuttingDown,
    /// The server cannot serve this now, through no fault of the request.
    System,
}

/// Why a partition cannot be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PartitionCause {
    /// It has the name of the default partition.
    DefaultName,
    OfDefaultScheduler,
    /// Another scheduler has it.
    Taken,
    OfRoutingQueue,
    /// A queue that has one would become a routing queue.
    MadeRoutingQueue,
    /// A queue would be in another than the nodes that are tied to it.
    NotThatOfTiedNodes,
    /// A node's, which is the subject, is not that of the queue to which it would be tied.
    NotThatOfQueue,
    /// A node would be in another than the queue to which it is tied, which is the subject.
    LacksTiedQueue,
}

impl Fault {
    pub fn new(cause: Cause, hint: impl Into<String>) -> Self {
        Self { cause, subject: String::new(), hint: hint.into() }
    }

    pub fn about(mut self, subject: impl AsRef<str>) -> Self {
        self.subject = subject.as_ref().chars().take(300).collect();
        self
    }

    /// For a reply that may hold a fault for each of very many jobs.
    pub fn shortened(mut self) -> Self {
        self.hint.truncate(self.hint.floor_char_boundary(500));
        self.hint.shrink_to_fit();
        self
    }

    pub fn bad_value(name: &str, value: &str, expected: &str) -> Self {
        let shown: String = value.chars().take(80).collect();
        Self::new(Cause::BadValue, format!("{name} cannot be {shown:?}: expected {expected}")).about(name)
    }

    /// A name that is not known, with the known one that it resembles.
    pub fn unknown<'a>(cause: Cause, what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let advice = crate::nearest(name, known).map(|near| format!("; did you mean {near}?"));
        let shown: String = name.chars().take(80).collect();
        Self::new(cause, format!("there is no {what} named {shown:?}{}", advice.unwrap_or_default())).about(name)
    }
}

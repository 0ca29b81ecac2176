//! Things that happened, from which the accounting log, the server's log and mail are written.

use crate::job::Job;
use crate::reservation::Reservation;
use crate::{Name, Time};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub at: Time,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Job(Arc<Job>, JobEvent),
    Reservation(Arc<Reservation>, ReservationEvent),
    /// A change to the server, a queue or a node.
    Admin {
        object: String,
        what: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobEvent {
    /// Entered the queue that it is now in.
    Queued,
    Started,
    Suspended,
    Resumed,
    /// The job is shown as that attempt ended.
    Requeued,
    Ended,
    Deleted {
        by: Name,
        quietly: bool,
    },
    Altered {
        by: Name,
        changes: Vec<(String, String)>,
    },
    /// Only for the server's log.
    Noted(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReservationEvent {
    Requested,
    Confirmed,
    Begun,
    Finished,
    Deleted { by: Name },
}

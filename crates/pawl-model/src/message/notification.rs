//! What hooks are told after it has happened, and can neither refuse nor change. It waits for them in the outbox.

use super::{NodeView, ReservationView};
use crate::job::Job;
use crate::site::HookEvent;
use crate::{Name, Time};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notification {
    /// An attempt is over, or an array that has begun. A job that is requeued is shown as that attempt ended.
    JobObit {
        job: Arc<Job>,
        at: Time,
    },
    /// `by` is the `USER@HOST` who has deleted it.
    Reservation {
        event: HookEvent,
        view: ReservationView,
        by: Option<Name>,
    },
    NodeState {
        before: Box<NodeView>,
        after: Box<NodeView>,
    },
}

/// The notifications of one topic reach their hooks in order, and wait for those of no other topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    Jobs,
    Reservations,
    Nodes,
}

impl Topic {
    pub const ALL: [Self; 3] = [Self::Jobs, Self::Reservations, Self::Nodes];
}

impl Notification {
    pub fn event(&self) -> HookEvent {
        match self {
            Self::JobObit { .. } => HookEvent::Jobobit,
            Self::Reservation { event, .. } => *event,
            Self::NodeState { .. } => HookEvent::Modifyvnode,
        }
    }

    /// The job, reservation or node, as the log names it.
    pub fn subject(&self, server: &str) -> String {
        match self {
            Self::JobObit { job, .. } => job.full_id(server),
            Self::Reservation { view, .. } => view.reservation.full_id(server),
            Self::NodeState { after, .. } => after.node.name.to_string(),
        }
    }

    pub fn topic(&self) -> Topic {
        match self {
            Self::JobObit { .. } => Topic::Jobs,
            Self::Reservation { .. } => Topic::Reservations,
            Self::NodeState { .. } => Topic::Nodes,
        }
    }
}

//! Whether a node can be reached, and why it takes no jobs.

use super::Overuse;
use crate::{Name, Time, is_default};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeState {
    pub reachability: Reachability,
    /// How its agent went, from then until it is back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub absence: Option<Absence>,
    /// When it last connected or went down, or a reason came or went.
    pub changed: Time,
    /// At most one for each cause, the oldest first.
    reasons: Vec<Reason>,
    /// The users whose jobs it does not take, as its agent last said.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overuse: Vec<Overuse>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reachability {
    /// Its agent has not connected since this server started, and may only be slow to find it.
    #[default]
    Unknown,
    Connected,
    /// Its agent is shutting down, and still reports the ends of its jobs.
    Leaving,
    /// This server saw its agent go.
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Absence {
    /// The agent said that it stops, and left its jobs running.
    AgentStopped,
    /// The agent ended its jobs first.
    ShutDown,
    /// The agent said nothing.
    Lost,
}

impl Absence {
    pub fn words(self) -> &'static str {
        match self {
            Self::AgentStopped => "its agent was stopped",
            Self::ShutDown => "it was shut down",
            Self::Lost => "its agent vanished, as in a crash, a power cut or a network fault",
        }
    }
}

/// One reason why a node takes no new jobs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub cause: Unavailability,
    /// It may be empty.
    pub detail: String,
    /// The account or the node that gave it.
    pub by: Name,
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unavailability {
    Offline,
    /// The site's health check, or one of the agent's own.
    FailedHealthCheck,
    /// Jobs have failed to start on it, and then started elsewhere. It is tried again after a while.
    FailedStarts,
    /// Its agent is of a version that cannot talk to this server. Its jobs go on.
    AgentVersion,
    /// A vnode that its host no longer defines.
    Stale,
}

impl NodeState {
    pub fn new(reachability: Reachability, now: Time) -> Self {
        Self { reachability, changed: now, ..Self::default() }
    }

    pub fn is_up(&self) -> bool {
        self.reachability == Reachability::Connected
    }

    /// Whether an order would reach its agent.
    pub fn is_reachable(&self) -> bool {
        matches!(self.reachability, Reachability::Connected | Reachability::Leaving)
    }

    pub fn takes_jobs(&self) -> bool {
        self.is_up() && self.reasons.is_empty()
    }

    pub fn reasons(&self) -> &[Reason] {
        &self.reasons
    }

    pub fn reason(&self, cause: Unavailability) -> Option<&Reason> {
        self.reasons.iter().find(|reason| reason.cause == cause)
    }

    pub fn has(&self, cause: Unavailability) -> bool {
        self.reason(cause).is_some()
    }

    /// Whether it is shown as offline.
    pub fn is_offline(&self) -> bool {
        self.reasons.iter().any(|reason| !matches!(reason.cause, Unavailability::AgentVersion | Unavailability::Stale))
    }

    /// Why it is down and what its reasons say, for its comment.
    pub fn details(&self) -> impl Iterator<Item = &str> {
        // An agent that is turned away for its version is not absent.
        let absence = self.absence.filter(|_| !self.has(Unavailability::AgentVersion));
        let reasons = self.reasons.iter().map(|reason| reason.detail.as_str()).filter(|detail| !detail.is_empty());
        absence.into_iter().map(|absence| -> &str { absence.words() }).chain(reasons)
    }

    /// Replaces any other reason of the same cause. False if it already says just that.
    pub fn add(&mut self, reason: Reason) -> bool {
        if self.reason(reason.cause).is_some_and(|known| known.detail == reason.detail) {
            return false;
        }
        self.remove(reason.cause, reason.since);
        self.changed = reason.since;
        self.reasons.push(reason);
        true
    }

    /// False if it has no such reason.
    pub fn remove(&mut self, cause: Unavailability, now: Time) -> bool {
        if !self.has(cause) {
            return false;
        }
        self.reasons.retain(|reason| reason.cause != cause);
        self.changed = now;
        true
    }

    /// A vnode is reached through its host, and shares its faults. Only `offline` and being stale are its own.
    pub fn follow(&mut self, host: &Self) {
        self.reachability = host.reachability;
        self.absence = host.absence;
        self.overuse = host.overuse.clone();
        self.reasons.retain(|reason| matches!(reason.cause, Unavailability::Offline | Unavailability::Stale));
        self.reasons.extend(host.reasons.iter().filter(|reason| reason.cause != Unavailability::Offline).cloned());
    }
}

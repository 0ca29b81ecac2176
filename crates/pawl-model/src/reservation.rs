//! Nodes set aside for a time.

use crate::access::Identity;
use crate::attribute::{ReservationKey, Settings};
use crate::job::AllocatedChunk;
use crate::request::Demand;
use crate::site::DEFAULT_PARTITION;
use crate::value::Resources;
use crate::{Name, Time};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    /// From the same sequence as jobs.
    pub number: u64,
    /// Also the name of its queue: `R12`, `S12` or `M12`.
    pub name: Name,
    pub owner: Arc<Identity>,
    pub settings: Settings,
    pub resources: Resources,
    pub demand: Demand,
    /// Set while the next occurrence of a standing reservation has only part of what the later ones have.
    #[serde(default)]
    pub later_size: Option<Box<ReservedSize>>,
    /// Those not yet over, in order; never empty.
    pub occurrences: Vec<Occurrence>,
    /// How many are over.
    pub past: u32,
    pub recurrence: Option<Recurrence>,
    /// Takes its hosts whatever else is on them.
    pub maintenance: bool,
    /// Then its jobs may be larger than the server's `resources_max`.
    #[serde(default)]
    pub is_sized_by_operator: bool,
    /// Whether the first of `occurrences` has begun.
    pub begun: bool,
    /// The hosts that this occurrence has moved off because they failed to start its jobs.
    #[serde(default)]
    pub left_hosts: Vec<Name>,
    /// Since when it has been running with no job in its queue.
    pub idle_since: Option<Time>,
    /// It is from a backup, and a restore could not learn what has become of it since. Its end ends no job until
    /// `scheduling` is on again or its times are altered.
    #[serde(default)]
    pub may_have_other_times: bool,
    pub created: Time,
    pub modified: Time,
}

/// What a reservation asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReservedSize {
    /// `Resource_List` as it was written.
    pub asked: Resources,
    pub resources: Resources,
    pub demand: Demand,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Occurrence {
    pub start: Time,
    pub end: Time,
    #[serde(rename = "shares")]
    pub chunks: Vec<AllocatedChunk>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recurrence {
    pub rule: String,
    pub zone: String,
}

impl Reservation {
    /// The most hosts that one occurrence leaves for failed starts, which may be the fault of its own jobs.
    const MOST_LEFT_HOSTS: usize = 3;
    /// The longest that one lasts which is made from a job with no walltime: five years, as in OpenPBS.
    pub const OPEN_ENDED_SECONDS: u64 = 5 * 365 * 86_400;

    pub fn may_leave(&self, host: &Name) -> bool {
        !self.maintenance && (self.left_hosts.len() < Self::MOST_LEFT_HOSTS || self.left_hosts.contains(host))
    }

    /// None if its nodes are the default scheduler's.
    pub fn partition(&self) -> Option<&str> {
        self.settings.get(ReservationKey::PARTITION).filter(|name| *name != DEFAULT_PARTITION)
    }

    pub fn next(&self) -> &Occurrence {
        &self.occurrences[0]
    }

    /// Of the next occurrence.
    pub fn size(&self) -> ReservedSize {
        let asked = self.settings.get(ReservationKey::RESOURCE_LIST).clone();
        ReservedSize { asked, resources: self.resources.clone(), demand: self.demand.clone() }
    }

    /// Of an occurrence that has not been shrunk.
    pub fn full_demand(&self) -> &Demand {
        self.later_size.as_ref().map_or(&self.demand, |size| &size.demand)
    }

    /// In all its occurrences, at their full size.
    pub fn chunk_count(&self) -> u64 {
        self.full_demand().chunk_count() * self.occurrences.len() as u64
    }

    /// Goes on to the next occurrence, of which there must be one.
    pub fn end_occurrence(&mut self) {
        self.occurrences.remove(0);
        self.past += 1;
        self.begun = false;
        self.idle_since = None;
        self.left_hosts.clear();
        if let Some(size) = self.later_size.take() {
            let ReservedSize { asked, resources, demand } = *size;
            self.settings.set(ReservationKey::RESOURCE_LIST, asked);
            self.resources = resources;
            self.demand = demand;
        }
    }

    pub fn full_id(&self, server: &str) -> String {
        format!("{}.{server}", self.name)
    }

    /// When it is to be given up for standing idle.
    pub fn idle_deadline(&self) -> Option<Time> {
        Some(self.idle_since?.saturating_add_unsigned(self.settings.get(ReservationKey::DELETE_IDLE_TIME)?))
    }
}

//! What a server has seen since it took the lead. None of it is stored.

use crate::id::JobId;
use crate::message::Situation;
use crate::{Name, Time};
use serde::{Deserialize, Serialize};

/// A place in the sequence of job updates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpdateCursor {
    pub epoch: u64,
    pub count: u64,
}

/// A job was submitted, or its situation has changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobUpdate {
    #[serde(rename = "mark")]
    pub cursor: UpdateCursor,
    pub at: Time,
    pub job: JobId,
    pub is_array: bool,
    pub user: Name,
    pub queue: Name,
    pub situation: Situation,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobUpdates {
    pub updates: Vec<JobUpdate>,
    /// What to ask after next.
    #[serde(rename = "mark")]
    pub cursor: UpdateCursor,
    /// Some that followed the cursor of the query are no longer known.
    pub has_gap: bool,
}

/// Durations by their order of magnitude.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    /// How many were at most `bound(i)` and above the bound before. The last has no bound.
    pub counts: [u64; 20],
    pub micros: u64,
}

impl Histogram {
    /// In microseconds: 100, 300, 1,000 and so on, to more than a day.
    pub fn bound(position: usize) -> u64 {
        [100, 300][position % 2] * 10u64.pow(position as u32 / 2)
    }

    pub fn add(&mut self, duration: std::time::Duration) {
        let micros = u64::try_from(duration.as_micros()).unwrap_or(u64::MAX);
        let last = self.counts.len() - 1;
        self.counts[(0..last).find(|position| micros <= Self::bound(*position)).unwrap_or(last)] += 1;
        self.micros = self.micros.saturating_add(micros);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timings {
    pub commits: Histogram,
    /// Of the scheduling passes that started a job.
    pub passes: Histogram,
    /// From when a job could have run until it did.
    pub waits: Histogram,
}

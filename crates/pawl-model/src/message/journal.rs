//! What has been done to a job that the accounting log does not say. A restore does it again to the backup's jobs.

use crate::id::JobId;
use crate::index_set::IndexSet;
use crate::job::{Holds, Job, Phase, Stop};
use crate::{Name, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalEntry {
    pub id: JobId,
    pub change: JobChange,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobChange {
    Holds(HoldChange),
    /// A command has changed its attributes, its queue or its dependencies. How is left out, since a job can be large.
    Altered,
    Suspension(Suspension),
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
                job.dependencies.clear();
                job.awaited = 0;
            }
        }
    }
}

/// An attempt as it was suspended or resumed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspension {
    pub attempt: u32,
    pub phase: Phase,
    pub suspended_at: Option<Time>,
    pub paused: Time,
}

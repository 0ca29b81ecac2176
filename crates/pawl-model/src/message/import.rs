//! A job that ended under another batch system.

use crate::attribute::Edit;
use crate::id::JobId;
use crate::index_set::IndexSet;
use crate::job::{Outcome, Usage};
use crate::{Name, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImportedJob {
    pub id: JobId,
    pub user: Name,
    pub group: Name,
    pub queue: Name,
    /// Its attributes and resources. Those that this cluster does not know are dropped.
    pub edits: Vec<Edit>,
    pub created: Time,
    pub eligible: Time,
    pub started: Time,
    pub ended: Time,
    pub outcome: Outcome,
    /// Each with its count of CPUs.
    pub nodes: Vec<(Name, u32)>,
    pub usage: Usage,
    /// For an array, which must come before its elements: their indices, and how many failed.
    pub elements: Option<(IndexSet, u64)>,
}

//! A running job as one of its nodes sees it.

use crate::id::JobId;
use crate::job::Phase;
use crate::request::Sharing;
use crate::value::Resources;
use crate::{Name, Time};
use serde::{Deserialize, Serialize};

/// What one running job holds on one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tenant {
    pub job: JobId,
    pub user: Name,
    pub group: Name,
    pub takes: Resources,
    pub cpus: Vec<u32>,
    pub gpus: Vec<u32>,
    pub chunks_without_cpus: u64,
    #[serde(default)]
    pub sharing: Sharing,
    pub phase: Phase,
    /// As [`Run::released`](crate::job::Run::released).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub released: Vec<Name>,
    pub reservation: Option<u64>,
    /// When its walltime, and the kill delay after that, run out.
    pub until: Option<Time>,
    /// When it would have started, had it never been suspended.
    pub since: Time,
    pub soft_walltime: Option<u64>,
    pub is_for_one_user: bool,
    /// It is exiting, or has been preempted.
    pub is_leaving: bool,
}

impl Tenant {
    /// When the scheduler expects it to end. A soft walltime is granted again each time that it runs out.
    pub fn expected_end(&self, now: Time) -> Option<Time> {
        let soft = self
            .soft_walltime
            .map(|seconds| seconds.max(1) as Time)
            .map(|step| self.since + ((now - self.since).max(0) / step + 1) * step);
        [self.until, soft, self.is_leaving.then_some(now)].into_iter().flatten().min().map(|end| end.max(now + 1))
    }

    pub fn is_suspended(&self) -> bool {
        self.phase.is_suspended()
    }

    /// Whether it keeps the node in the state `maintenance`.
    pub fn is_admin_suspended(&self) -> bool {
        self.phase == Phase::AdminSuspended
    }
}

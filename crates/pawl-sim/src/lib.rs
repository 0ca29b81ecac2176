//! Replaying a workload through the same core that runs a cluster, on virtual time. No I/O.

pub mod accounting;
pub mod metrics;
mod replay;
pub mod swf;

pub use pawl_core::LocalZone;
pub use replay::{Replayed, Simulator};

use pawl_model::access::Identity;
use pawl_model::attribute::Edit;
use pawl_model::job::{Conventions, Job};
use pawl_model::{Name, Time};
use std::sync::Arc;

/// One job of a workload.
#[derive(Clone, Debug)]
pub struct WorkloadJob {
    pub id: String,
    pub arrival: Time,
    /// How long it runs unless its walltime ends it first.
    pub seconds: u64,
    pub cpus: u64,
    pub owner: Arc<Identity>,
    /// None for the default.
    pub queue: Option<Name>,
    pub edits: Vec<Edit>,
    pub conventions: Conventions,
}

impl WorkloadJob {
    /// A job that has run. It arrives when its holds and dependencies let it go.
    pub fn of(job: &Job) -> Option<Self> {
        let run = job.end()?.run.as_ref()?;
        let kept = ["Account_Name", "project", "Priority", "Rerunable", "Checkpoint", "node_exclusive"]
            .into_iter()
            .filter_map(|name| Some(Edit::set(name, job.spec.as_written.by_name(name)?.to_string())));
        let request = job.spec.request_to_repeat();
        let asked = request.iter().map(|(name, value)| Edit::set(&format!("Resource_List.{name}"), value.to_string()));
        Some(Self {
            id: job.id.to_string(),
            arrival: job.eligible.unwrap_or(job.created),
            seconds: run.usage.wall_ms.div_ceil(1000),
            cpus: job.spec.demand.cpus(),
            owner: Arc::new(Identity {
                groups: [job.group().clone()].into_iter().chain(job.owner.groups.clone()).collect(),
                ..Identity::clone(&job.owner)
            }),
            queue: run.reservation.is_none().then(|| job.first_queue.clone()),
            edits: kept.chain(asked).collect(),
            conventions: job.conventions,
        })
    }
}

fn identity(user: &str, group: &str) -> Arc<Identity> {
    Arc::new(Identity { user: user.into(), host: "model".into(), groups: vec![group.into()], is_root: false })
}

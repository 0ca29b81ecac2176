//! What a submission would come to, found by making it on a copy of the cluster.

use super::Reader;
use super::forecast::{self, FULL_EFFORT, NoHistory};
use crate::job_commands;
use crate::jobs::Jobs;
use crate::state::{Cluster, History, Now, Output, PassState, Transaction};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Job, Payload, Pool, Program};
use pawl_model::message::{JobView, Opening, Reply, Submission, Wait};
use std::sync::Arc;

impl Reader<'_> {
    /// A copy of the cluster to which this has been submitted, and the job.
    fn submitted(&self, submission: &Submission, history: &dyn History) -> Result<(Cluster, Arc<Job>), Fault> {
        let mut cluster = Cluster { hooks: Arc::default(), ..self.cluster.clone() };
        let mut pass = PassState::default();
        let mut out = Output::default();
        let mut pool = Pool::default();
        let now = Now { unix: self.now, ..Now::default() };
        let mut jobs = Jobs::new(Transaction::new(&mut cluster, &mut pass, now, &mut out), history, &mut pool);
        let job = match job_commands::submit(&mut jobs, self.caller, submission)? {
            Reply::Submitted { id, .. } => jobs.find(id)?,
            _ => None,
        };
        Ok((cluster, job.ok_or_else(|| Fault::new(Cause::System, "the submission made no job"))?))
    }

    /// The job that a submission would make, and why it would wait.
    pub fn check(&self, submission: &Submission, history: &dyn History) -> Result<JobView, Fault> {
        self.cluster.require_trusted_host(self.caller)?;
        let (cluster, job) = self.submitted(submission, history)?;
        let mut view = Reader::new(&cluster, self.caller, self.now).view(job.clone(), false);
        // A job that could never run is worth knowing about even while it is held or its queue is stopped.
        let queue = cluster.queues.get(&job.queue).filter(|queue| !queue.is_route());
        match queue.and_then(|queue| cluster.view_for(&queue.name, self.now).never_fits(&job, queue)) {
            Some(lack) => view.wait = Some(self.visible_wait(Wait::Nodes { lack, never: true })),
            None => view.estimate = forecast::start_of(&cluster, self.now, job.id, FULL_EFFORT),
        }
        Ok(view)
    }

    /// What a job of the caller's that asks for nothing in particular could have at once.
    pub fn openings(&self, queue: Option<String>) -> Result<Vec<Opening>, Fault> {
        let program = Program { script: Some(Default::default()), arguments: Vec::new() };
        let payload = Arc::new(Payload { program, ..Payload::default() });
        let submission = Submission { queue, folder: "/".into(), payload, ..Submission::default() };
        let (_, job) = self.submitted(&submission, &NoHistory)?;
        Ok(self.cluster.view_for(&job.queue, self.now).openings(&job, self.preview(&job)))
    }
}

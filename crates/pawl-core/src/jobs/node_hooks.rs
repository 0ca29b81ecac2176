//! The hooks on a job's nodes that ask to have it deleted or rerun.

use super::Jobs;
use pawl_model::Name;
use pawl_model::job::{Job, Phase, RunId, Stop};
use pawl_model::message::{JobEvent, NodeEvent, Subject};
use std::sync::Arc;

impl Jobs<'_> {
    pub fn delete_for_hook(&mut self, host: &Name, id: RunId) {
        let Some(job) = self.job_for_hook(host, id) else { return };
        let by: Name = format!("root@{host}").into();
        self.emit(&Arc::new(job.clone()), JobEvent::Deleted { by: by.clone(), quietly: false, message: None });
        self.stop(job, &Stop::Delete { by, purge: false }, None);
    }

    pub fn rerun_for_hook(&mut self, host: &Name, id: RunId) {
        let Some(mut job) = self.job_for_hook(host, id) else { return };
        if !job.spec.is_rerunnable() {
            return self.refuse_hook(host, format!("job {} is not rerunnable", id.job));
        }
        let Some(run) = job.running_mut() else { return };
        let is_stopping = matches!(run.phase, Phase::Stopping(_));
        if let Some(end) = run.multi_node.as_mut().and_then(|multi_node| multi_node.script_end.as_mut()) {
            end.ending.wants_rerun = true;
            self.put(job);
        } else if !is_stopping {
            self.stop(job, &Stop::Requeue, None);
        }
    }

    /// None if the host has no say in it, or if it is being deleted already.
    fn job_for_hook(&mut self, host: &Name, id: RunId) -> Option<Job> {
        let run = self.cluster().attempt_on(host, id).filter(|run| !run.is_being_deleted())?;
        if run.is_leaving(host) {
            self.refuse_hook(host, format!("job {} has released this node", id.job));
            return None;
        }
        self.live(id.job)
    }

    fn refuse_hook(&mut self, host: &Name, why: String) {
        self.tx.emit(Subject::Node(host.clone(), NodeEvent::HookEditRefused { from: host.clone(), why }));
    }
}

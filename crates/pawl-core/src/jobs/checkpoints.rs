//! Saving a running job, so that it can go on from there.

use super::Jobs;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Image, Job, Stage};
use pawl_model::message::{Control, JobEvent, Order};

impl Jobs<'_> {
    /// The host answers later. With `stop`, a job that was saved is requeued.
    pub fn order_checkpoint(&mut self, job: &Job, stop: bool) -> Result<(), Fault> {
        let Some(run) = job.running().filter(|_| job.stage() == Stage::Running) else {
            return Err(Fault::new(Cause::BadState, format!("job {} is not running", job.id)));
        };
        if let Some(why) = job.checkpoint_obstacle() {
            return Err(Fault::new(Cause::NoCheckpoint, format!("job {} cannot be checkpointed: {why}", job.id)));
        }
        self.cluster().require_reachable(run)?;
        self.control(job, Control::Checkpoint { stop });
        Ok(())
    }

    /// If the job cannot be saved, it goes on, and its comment says why.
    pub fn checkpoint_and_requeue(&mut self, job: &Job) {
        if let Err(fault) = self.order_checkpoint(job, true) {
            self.on_checkpointed(job.clone(), Err(fault.hint));
        }
    }

    pub fn on_checkpointed(&mut self, mut job: Job, result: Result<Image, String>) {
        if let Some(run) = job.running_mut() {
            run.checkpoint_tries += 1;
            run.checkpoint_failure = result.as_ref().err().cloned();
            run.is_preempted &= result.is_ok();
        }
        let event = match result {
            Ok(image) => {
                job.image = Some(Box::new(image));
                job.set_comment(None);
                JobEvent::Checkpointed
            }
            Err(why) => {
                job.set_comment(Some(format!("{}{why}", Job::CHECKPOINT_FAILED).into()));
                JobEvent::CheckpointFailed { why }
            }
        };
        let job = self.put(job);
        self.emit(&job, event);
    }

    pub(super) fn discard_image(&mut self, job: &mut Job) {
        if let Some(image) = job.image.take() {
            self.tx.order(&image.node.clone(), Order::Discard(job.id, *image));
        }
    }
}

//! Saving a running job, so that it can go on from there.

use crate::{Effect, Turn};
use pawl_model::attribute::Role;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Image, Job, Stage};
use pawl_model::message::{Control, JobEvent, Order};
use pawl_model::request::{Spread, Term};
use pawl_model::value::Value;
use std::sync::Arc;

impl Turn<'_> {
    /// The node answers later. With `stop`, a job that was saved goes back in line.
    pub(crate) fn order_checkpoint(&mut self, job: &Job, stop: bool) -> Result<(), Fault> {
        let run = job.running().filter(|_| job.stage() == Stage::Running);
        let run = run.ok_or_else(|| Fault::new(Cause::BadState, format!("job {} is not running", job.id)))?;
        let obstacles = [
            (!job.checkpoint_plan().is_allowed, "it was not submitted with -c enabled"),
            (run.crew.is_some(), "it runs on several nodes"),
            (job.settings.is_on("interactive"), "it is interactive"),
            (run.process.is_none(), "it has not begun"),
        ];
        if let Some((_, why)) = obstacles.iter().find(|(holds, _)| *holds) {
            return Err(Fault::new(Cause::NoCheckpoint, format!("job {} cannot be checkpointed: {why}", job.id)));
        }
        self.require_reachable(run)?;
        self.control(job, Control::Checkpoint { stop });
        Ok(())
    }

    pub(crate) fn on_checkpointed(&mut self, mut job: Job, result: Result<Image, String>) {
        let said = result
            .as_ref()
            .map_or_else(|why| format!("The checkpoint failed, and the job goes on: {why}"), |_| "Checkpointed".into());
        job.image = result.clone().ok().map(Box::new).or(job.image);
        job.running_mut().into_iter().for_each(|run| {
            run.checkpoints = (run.checkpoints.0 + 1, result.clone().err());
            run.is_yielding &= result.is_ok();
        });
        job.settings.remove("comment");
        result.is_err().then(|| job.settings.set("comment", Value::text(said.as_str())));
        let job = self.put(job);
        self.record(&job, JobEvent::Noted(said));
    }

    /// Ties a job to the node that has its image.
    pub(crate) fn tie_to_image(job: &mut Job) {
        let Some(image) = &job.image else { return };
        let demand = Arc::make_mut(&mut job.demand);
        demand.spread = Spread::Free;
        for chunk in &mut demand.chunks {
            chunk.terms.retain(|term| *term.name != *"host");
            chunk.terms.push(Term { name: "host".into(), value: Value::Text(image.node.clone()), role: Role::Needs });
        }
    }

    pub(crate) fn discard_image(&mut self, job: &mut Job) {
        let Some(image) = job.image.take() else { return };
        self.out.effects.push(Effect::Order(image.node.clone(), Order::Discard(job.id, *image)));
        if let Ok(untied) = self.cluster.queue(&job.queue).and_then(|queue| self.shape(job, queue)) {
            job.demand = untied.demand;
        }
    }
}

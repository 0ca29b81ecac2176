//! The commands on a running job: `qsig`, `qmsg`, `qrerun` and `qchkpt`.

use super::bad_state;
use crate::jobs::Jobs;
use pawl_model::bounds;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Job, Phase, Stage, Stop};
use pawl_model::message::{Action, Caller, Control, JobEvent};
use std::sync::Arc;

const LAST_SIGNAL: i32 = 64;

pub(super) fn act_on_running(jobs: &mut Jobs, caller: &Caller, job: Job, action: &Action) -> Result<(), Fault> {
    let cluster = jobs.cluster();
    if *action == Action::Checkpoint {
        return jobs.order_checkpoint(&job, false);
    }
    let run = job.running().ok_or_else(|| bad_state(&job, "running"))?;
    if *action != (Action::Rerun { force: true }) {
        cluster.require_reachable(run)?;
    }
    match (action, &run.phase) {
        (&Action::Signal(signal), _) => {
            if !(0..=LAST_SIGNAL).contains(&signal) {
                let hint = "a signal is a name such as TERM, a number, suspend or resume";
                return Err(Fault::new(Cause::UnknownSignal, hint));
            }
            jobs.control(&job, Control::Signal(signal));
            jobs.emit(&Arc::new(job), JobEvent::Signalled { by: caller.name(), signal });
        }
        (Action::Message { text, to_output, to_error }, _) => {
            bounds::check("the size of the message in bytes", text.len(), bounds::VALUE_BYTES)?;
            jobs.control(&job, Control::Message { text: text.clone(), to_output: *to_output, to_error: *to_error });
        }
        (Action::Rerun { force: true }, Phase::Stopping(Stop::Requeue)) => jobs.force_rerun(job),
        // A node that has died in the job's epilogue or stage-out will report no end.
        (Action::Rerun { force: true }, Phase::Active) if run.is_exiting && cluster.require_reachable(run).is_err() => {
            jobs.force_rerun(job)
        }
        _ if job.stage() == Stage::Exiting => return Err(bad_state(&job, "running: it is being stopped")),
        (Action::Rerun { force: false }, _) if !job.spec.is_rerunnable() => {
            return Err(Fault::new(Cause::NotRerunnable, format!("job {} was submitted with -r n", job.id)));
        }
        (Action::Rerun { force: true }, _) => jobs.force_rerun(job),
        (Action::Rerun { force: false }, _) => jobs.stop(job, &Stop::Requeue, None),
        (Action::Suspend, Phase::Active | Phase::Displaced) => jobs.suspend(job, Phase::Suspended),
        (Action::Resume, Phase::Suspended | Phase::Displaced) => jobs.suspend(job, Phase::Displaced),
        (Action::AdminSuspend, Phase::Active) => jobs.suspend(job, Phase::AdminSuspended),
        // Its nodes have started nothing in its place, so it waits only if other jobs have taken its licences.
        (Action::AdminResume, Phase::AdminSuspended) => {
            let chunks = pawl_sched::resume_in_place(&cluster.view_with_all_nodes(&job.queue, jobs.now()), &job);
            match chunks {
                Some(chunks) => jobs.resume(job, &chunks),
                None => jobs.suspend(job, Phase::Displaced),
            }
        }
        (Action::Resume, Phase::AdminSuspended) => {
            return Err(Fault::new(Cause::WrongResume, format!("job {} goes on only with admin-resume", job.id)));
        }
        (Action::AdminResume, _) => {
            return Err(Fault::new(Cause::WrongResume, format!("job {} was not stopped with admin-suspend", job.id)));
        }
        _ => return Err(bad_state(&job, "in a state for that")),
    }
    Ok(())
}

//! `qchkpt`, and waiting for the checkpoints that it or `qhold` has asked for.

use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobRef;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Job, Stage};
use pawl_model::message::{Action, JobQuery, Target};
use std::sync::Arc;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(100);
/// A node gives up on a checkpoint after an hour.
const TIMEOUT: Duration = Duration::from_secs(3700);

pub fn run(call: &mut Call) -> CommandResult {
    act_and_wait(call, None, Action::Checkpoint)
}

fn running(call: &mut Call, jobs: impl Iterator<Item = JobRef>) -> Vec<Arc<Job>> {
    let query = JobQuery { targets: jobs.map(Target::Job).collect(), ..JobQuery::default() };
    let entries = if query.targets.is_empty() { Vec::new() } else { call.jobs(query).unwrap_or_default() };
    entries
        .into_iter()
        .flat_map(|entry| entry.found)
        .map(|view| view.job)
        .filter(|job| job.stage() == Stage::Running)
        .collect()
}

pub fn act_and_wait(call: &mut Call, chosen: Option<IndexSet>, action: Action) -> CommandResult {
    let typed = call.operands(1)?;
    let mut awaited = running(call, typed.iter().filter_map(|name| JobRef::parse(name)));
    awaited.retain(|job| job.spec.execution.checkpoint.is_allowed);
    let refused = act::on_jobs_listing_refused(call, &typed, chosen, action)?;
    awaited.retain(|job| !refused.contains(&job.id));

    let began = Instant::now();
    // How many checkpoints were tried, and why the last one failed, if it did.
    let tries =
        |job: &Job| job.running().map(|run| (run.checkpoint_tries, run.checkpoint_failure.clone())).unwrap_or_default();
    for before in awaited {
        let failure = loop {
            match running(call, [before.id.into()].into_iter())
                .pop()
                .filter(|now| now.attempts == before.attempts)
                .map(|now| tries(&now))
            {
                None => break None,
                Some((count, failure)) if count > tries(&before).0 => break failure,
                Some(_) if began.elapsed() > TIMEOUT => break Some("its node does not answer".into()),
                Some(_) => std::thread::sleep(POLL),
            }
        };
        if let Some(why) = failure {
            let fault = Fault::new(Cause::NoCheckpoint, format!("the checkpoint failed, and the job goes on: {why}"));
            call.console.fail(call.refusal(&before.full_id(&call.audience.server), &fault));
        }
    }
    Ok(())
}

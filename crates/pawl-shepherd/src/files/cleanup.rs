//! What is done as the owner once no process of the job is left.

use crate::files::output;
use crate::files::transfer::{self as courier, Courier};
use crate::launch::environment::Environment;
use crate::launch::job_folder as scratch;
use crate::record::Spec;
use crate::site::prologue::Said;
use pawl_model::job::{Outcome, Process};
use pawl_model::message::Sink;
use std::path::Path;

/// Whether the job has files that only a successful tidying takes off the node.
pub fn has_cargo(spec: &Spec, process: Option<&Process>) -> bool {
    let has_spools = process.is_some_and(|process| process.deliveries.iter().any(Option::is_some));
    spec.launch.local_scratch.is_some()
        || (spec.launch.position == 0 && (has_spools || !spec.launch.stage_out.is_empty()))
}

/// Whether `tidy` would do more than remove the job's folder.
pub fn has_chores(spec: &Spec, process: Option<&Process>, outcome: &Outcome, said: &Said) -> bool {
    let removes = |sink: &Sink| matches!(sink, Sink::File { remove_on_success: true, .. });
    has_cargo(spec, process)
        || matches!(outcome, Outcome::NotStarted(_))
        || said.iter().any(|text| !text.is_empty())
        || !spec.launch.stage_in.is_empty()
        || removes(&spec.launch.output)
        || removes(&spec.launch.error)
}

/// `said` is added to the job's files. Returns why some files could not be copied; the job's folder is then kept.
pub fn tidy(
    spec: &Spec,
    environment: &Environment,
    process: Option<&Process>,
    outcome: &Outcome,
    said: &Said,
) -> Vec<String> {
    let launch = &spec.launch;
    let has_succeeded = *outcome == Outcome::Exited(0);
    let mut courier = Courier::new(spec, environment, courier::PATIENCE);
    let has_begun = process.is_some() && !matches!(outcome, Outcome::NotStarted(_) | Outcome::Postponed(_));
    let mut troubles = Vec::from_iter(has_begun.then(|| courier.save_local_scratch()).flatten());
    if let Some(process) = process.filter(|_| launch.position == 0) {
        output::append_said(process, said);
        if has_begun {
            troubles.extend(courier.stage_out())
        } else {
            courier.unstage()
        }
        let unstarted =
            if let Outcome::NotStarted(why) = outcome { Some(format!("job not started: {why}")) } else { None };
        unstarted
            .iter()
            .chain(&troubles)
            .for_each(|line| drop(output::append_line(&process.error, &format!("=>> PBS: {line}"))));
        troubles.extend(courier.deliver(process, has_succeeded && troubles.is_empty()));
        for (sink, path) in [(&launch.output, &process.output), (&launch.error, &process.error)] {
            let is_unwanted =
                matches!(sink, Sink::File { remove_on_success: true, .. }) && has_succeeded && troubles.is_empty();
            if is_unwanted && Path::new(path).is_file() {
                let _ = std::fs::remove_file(path);
            }
        }
    }
    if troubles.is_empty() {
        scratch::remove_tree(&spec.scratch);
    }
    troubles
}

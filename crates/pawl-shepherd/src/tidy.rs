//! What is done as the owner once no process of the job is left.

use crate::courier::{self, Courier};
use crate::environment::Environment;
use crate::record::Spec;
use crate::{output, scratch};
use pawl_model::run::{Outcome, Process, Sink};
use std::path::Path;

/// Whether the job has files that only a successful tidying takes off the node.
pub fn has_cargo(spec: &Spec, process: Option<&Process>) -> bool {
    let has_spools = process.is_some_and(|process| process.deliveries.iter().any(Option::is_some));
    spec.launch.position == 0 && (has_spools || !spec.launch.stage_out.is_empty())
}

/// Returns why some files could not be copied. The job's folder is then kept.
pub fn tidy(
    spec: &Spec,
    environment: &Environment,
    process: Option<&Process>,
    outcome: &Outcome,
    notice: Option<String>,
) -> Vec<String> {
    let (launch, has_succeeded, mut troubles) = (&spec.launch, *outcome == Outcome::Exited(0), Vec::new());
    if let Some(process) = process.filter(|_| launch.position == 0) {
        let mut courier = Courier::new(spec, environment, courier::PATIENCE);
        let mut lines = Vec::from_iter(notice);
        if let Outcome::NotStarted(why) = outcome {
            lines.push(format!("=>> PBS: job not started: {why}"));
            courier.unstage();
        } else {
            troubles = courier.stage_out();
            lines.extend(troubles.iter().map(|why| format!("=>> PBS: {why}")));
        }
        lines.iter().for_each(|line| drop(output::append_line(&process.error, line)));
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

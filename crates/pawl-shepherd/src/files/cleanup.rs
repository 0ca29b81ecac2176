//! What is done as the owner once no process of the job is left.

use crate::files::output;
use crate::files::transfer::{self, Transfer};
use crate::launch::environment::Environment;
use crate::launch::removal::remove_tree;
use crate::record::Spec;
use crate::site::script::ScriptOutput;
use pawl_model::job::{Outcome, Process};
use pawl_model::message::Sink;
use std::path::Path;

/// Whether the job has files that only a successful cleanup takes off the node.
pub fn has_files_to_copy(spec: &Spec, process: Option<&Process>) -> bool {
    let has_spools = process.is_some_and(|process| process.deliveries.iter().any(Option::is_some));
    spec.launch.local_scratch.is_some()
        || (spec.launch.is_first_node() && (has_spools || !spec.launch.stage_out.is_empty()))
}

/// Whether `clean_up` would do more than remove the job's folder.
pub fn needs_owner(spec: &Spec, process: Option<&Process>, outcome: &Outcome, written: &ScriptOutput) -> bool {
    let removes = |sink: &Sink| matches!(sink, Sink::File { remove_on_success: true, .. });
    has_files_to_copy(spec, process)
        || matches!(outcome, Outcome::NotStarted(_))
        || !written.output.is_empty()
        || !written.errors.is_empty()
        || !spec.launch.stage_in.is_empty()
        || removes(&spec.launch.output)
        || removes(&spec.launch.error)
}

/// `written` is added to the job's files. Returns why some files could not be copied; the job's folder is then kept.
pub fn clean_up(
    spec: &Spec,
    environment: &Environment,
    process: Option<&Process>,
    outcome: &Outcome,
    written: &ScriptOutput,
) -> Vec<String> {
    let launch = &spec.launch;
    let has_succeeded = *outcome == Outcome::Exited(0);
    let mut transfer = Transfer::new(spec, environment, transfer::PATIENCE);
    let has_begun = process.is_some() && !matches!(outcome, Outcome::NotStarted(_) | Outcome::Postponed(_));
    let mut troubles = Vec::new();
    if has_begun && let Some(why) = transfer.save_local_scratch() {
        troubles.push(why);
    }
    if let Some(process) = process.filter(|_| launch.is_first_node()) {
        output::append_script_output(process, written);
        if has_begun {
            troubles.extend(transfer.stage_out())
        } else {
            transfer.unstage()
        }
        if let Outcome::NotStarted(why) = outcome {
            let _ = output::append_line(&process.error, &format!("=>> PBS: job not started: {why}"));
        }
        for why in &troubles {
            let _ = output::append_line(&process.error, &format!("=>> PBS: {why}"));
        }
        troubles.extend(transfer.deliver(process, has_succeeded && troubles.is_empty()));
        for (sink, path) in [(&launch.output, &process.output), (&launch.error, &process.error)] {
            let is_unwanted =
                matches!(sink, Sink::File { remove_on_success: true, .. }) && has_succeeded && troubles.is_empty();
            if is_unwanted && Path::new(path).is_file() {
                let _ = std::fs::remove_file(path);
            }
        }
    }
    if troubles.is_empty() {
        let _ = remove_tree(&spec.scratch);
    }
    troubles
}

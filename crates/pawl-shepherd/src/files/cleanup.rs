//! What is done as the owner once no process of the job is left.

use crate::files::output;
use crate::files::transfer::{self, Transfer};
use crate::launch::environment::Environment;
use crate::launch::removal::remove_tree;
use crate::record::Spec;
use crate::site::script::ScriptOutput;
use pawl_model::job::{Outcome, Process};
use pawl_model::message::{Sink, StartIn};
use std::path::Path;

/// Where on the node the files lie that were not copied.
#[derive(Clone, Copy, Default)]
pub struct Kept {
    in_job_folder: bool,
    elsewhere: bool,
}

impl Kept {
    /// For when it is not known what has been copied.
    pub fn anywhere(spec: &Spec) -> Self {
        Self { in_job_folder: true, elsewhere: spec.launch.is_first_node() && !spec.launch.stage_out.is_empty() }
    }

    fn note_source(&mut self, spec: &Spec, source: &Path) {
        let is_resolved_inside = source
            .canonicalize()
            .is_ok_and(|source| spec.scratch.canonicalize().is_ok_and(|folder| source.starts_with(folder)));
        let is_inside = source.starts_with(&spec.scratch) || is_resolved_inside;
        // A private sandbox holds all the job's work, and so is kept after any failure.
        self.in_job_folder |= is_inside || spec.launch.start_in == StartIn::Scratch;
        self.elsewhere |= !is_inside;
    }

    /// The agent logs what comes before the colon, so only `why` may name a path that the job chose.
    pub fn describe(self, spec: &Spec, why: &str) -> String {
        let folder = spec.scratch.display();
        let place = match (self.in_job_folder, self.elsewhere) {
            (true, true) => format!("in {folder} and where the job wrote them"),
            (true, false) => format!("in {folder}"),
            (false, _) => "where the job wrote them".into(),
        };
        format!("its files are kept on {} {place}: {why}", spec.host())
    }
}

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

/// `written` is added to the job's files. Returns where the files are that could not be copied, and why.
/// The job's folder is removed unless it has some of those.
pub fn clean_up(
    spec: &Spec,
    environment: &Environment,
    process: Option<&Process>,
    outcome: &Outcome,
    written: &ScriptOutput,
) -> Option<String> {
    let launch = &spec.launch;
    let has_succeeded = *outcome == Outcome::Exited(0);
    let mut transfer = Transfer::new(spec, environment, transfer::PATIENCE);
    let has_begun = process.is_some() && !matches!(outcome, Outcome::NotStarted(_) | Outcome::Postponed(_));
    let mut troubles = Vec::new();
    let mut kept = Kept::default();
    if has_begun && let Some(why) = transfer.save_local_scratch() {
        kept.in_job_folder = true;
        troubles.push(why);
    }
    if let Some(process) = process.filter(|_| launch.is_first_node()) {
        output::append_script_output(process, written);
        if has_begun {
            for error in transfer.stage_out() {
                kept.note_source(spec, &error.source);
                troubles.push(error.why);
            }
        } else {
            transfer.unstage()
        }
        if let Outcome::NotStarted(why) = outcome {
            let _ = output::append_line(&process.error, &format!("=>> PBS: job not started: {why}"));
        }
        for why in &troubles {
            let _ = output::append_line(&process.error, &format!("=>> PBS: {why}"));
        }
        let undelivered = transfer.deliver(process, has_succeeded && troubles.is_empty());
        kept.in_job_folder |= !undelivered.is_empty();
        troubles.extend(undelivered);
        for (sink, path) in [(&launch.output, &process.output), (&launch.error, &process.error)] {
            let is_unwanted =
                matches!(sink, Sink::File { remove_on_success: true, .. }) && has_succeeded && troubles.is_empty();
            if is_unwanted && Path::new(path).is_file() {
                let _ = std::fs::remove_file(path);
            }
        }
    }
    if !kept.in_job_folder {
        let _ = remove_tree(&spec.scratch);
    }
    (!troubles.is_empty()).then(|| kept.describe(spec, &troubles.join("; ")))
}

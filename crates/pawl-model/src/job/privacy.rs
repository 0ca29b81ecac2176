//! A job as those see it who may not know all of it.

use super::{Ending, Job, JobSpec, Outcome, Process, Run, State};
use crate::Name;
use crate::attribute::JobKey;
use std::sync::Arc;

const HIDDEN: &str = "only the job's owner may see why";

impl Job {
    pub(super) fn last_run_mut(&mut self) -> Option<&mut Run> {
        match &mut self.state {
            State::Waiting => None,
            State::Running(run) => Some(run),
            State::Ended(end) => end.run.as_mut(),
        }
    }

    /// How a comment begins that says why a start was refused.
    pub const NOT_RUNNING: &str = "Not Running: ";
    pub const HELD_AFTER_FAILURES: &str = "job held, too many failed attempts to run: ";
    pub const CHECKPOINT_FAILED: &str = "The checkpoint failed, and the job goes on: ";

    /// False only if [`Self::hide_private_text`] has nothing to do.
    pub fn may_have_private_text(&self) -> bool {
        self.has_private_attributes()
            || !self.warnings.is_empty()
            || self.comment.is_some()
            || self.failures().why_taken_back.is_some()
            || self.state != State::Waiting
    }

    fn has_private_attributes(&self) -> bool {
        self.spec.as_written.has(JobKey::JOB_ARGUMENTS) || !self.spec.execution.altered_variables.is_empty()
    }

    /// Removes all text that can quote the job's script, its variables or its arguments.
    pub fn hide_private_text(&mut self) {
        self.warnings.clear();
        // After these words comes what a hook, a prologue or a checkpoint script has said.
        for lead in [Self::NOT_RUNNING, Self::HELD_AFTER_FAILURES, Self::CHECKPOINT_FAILED] {
            if self.comment.as_ref().is_some_and(|comment| comment.starts_with(lead)) {
                self.comment = Some(format!("{lead}{HIDDEN}").into());
            }
        }
        if let Some(why) = self.failure_history.as_mut().and_then(|failures| failures.why_taken_back.as_mut()) {
            *why = HIDDEN.into();
        }
        if self.has_private_attributes() {
            let mut spec = self.spec.copy();
            spec.as_written.remove(JobKey::JOB_ARGUMENTS);
            spec.as_written.remove(JobKey::VARIABLE_LIST);
            Arc::make_mut(&mut spec.execution).altered_variables.clear();
            self.spec = Arc::new(spec);
        }
        if let State::Ended(end) = &mut self.state
            && let Outcome::NotStarted(why) | Outcome::Postponed(why) = &mut end.outcome
        {
            *why = HIDDEN.into();
        }
        let Some(run) = self.last_run_mut() else { return };
        // The job's variables have been expanded in these paths.
        if let Some(process) = &mut run.process {
            *process = Process { session: process.session, folder: process.folder.clone(), ..Process::default() };
        }
        if let Some(why) = &mut run.undelivered {
            *why = format!("some files were not delivered; {HIDDEN}");
        }
        if let Some(end) = run.multi_node.as_mut().and_then(|multi_node| multi_node.script_end.as_mut()) {
            end.ending = Ending::bare(Outcome::Deleted);
        }
    }

    pub fn mentions(&self, resource: &str) -> bool {
        self.spec.resources.has(resource)
            || self.spec.demand.mentions(resource)
            || self.last_run().and_then(Run::node_release).is_some_and(|release| release.mentions(resource))
            || self.last_run().is_some_and(|run| run.used_by_hooks.values().any(|used| used.has(resource)))
    }

    /// Removes each mention of these resources.
    pub fn hide_resources(&mut self, hidden: &[Name]) {
        let mut spec = JobSpec::copy(&self.spec);
        spec.as_written.hide_resources(hidden);
        spec.resources.hide(hidden);
        Arc::make_mut(&mut spec.demand).hide_resources(hidden);
        self.spec = Arc::new(spec);
        if let Some(run) = self.last_run_mut() {
            for chunk in run.allocation.chunks_mut() {
                chunk.takes.hide(hidden);
            }
            if let Some(release) = run.node_release_mut() {
                release.hide_resources(hidden);
            }
            for used in run.used_by_hooks.values_mut() {
                used.hide(hidden);
            }
        }
    }
}

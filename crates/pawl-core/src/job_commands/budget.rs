//! What one command may cause. A short command can name a large job, or a million elements, many times over.

use crate::state::Cluster;
use pawl_model::attribute::Edit;
use pawl_model::bounds;
use pawl_model::fault::Fault;
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::job::{Job, NodesToRelease};
use pawl_model::message::Action;
use std::collections::HashSet;

/// Refuses, before any job is looked at, an action that is too large in itself or for so many jobs.
pub fn check_action(names: &[JobRef], action: &Action) -> Result<(), Fault> {
    Budget::new(names, action).map(drop)
}

/// The text that an action brings to each job.
pub(super) fn text_size(action: &Action) -> u64 {
    let bytes = match action {
        Action::Alter(edits) => edits.iter().map(|edit| 16 + edit.size()).sum(),
        Action::Message { text, .. } => text.len(),
        Action::ReleaseNodes(NodesToRelease::Named(names)) => names.iter().map(|name| 16 + name.len()).sum(),
        Action::ReleaseNodes(NodesToRelease::KeepChunks(select)) => select.len(),
        Action::Move(queue) => queue.as_ref().map_or(0, String::len),
        Action::Delete(deletion) => deletion.message.as_ref().map_or(0, String::len),
        Action::Run(assignments) => {
            let terms = assignments.iter().flat_map(|assignment| &assignment.terms);
            64 * assignments.len() + terms.map(|(name, value)| 64 + name.len() + value.len()).sum::<usize>()
        }
        _ => 0,
    };
    bytes as u64
}

/// Refuses a new or altered job that is too large for an array, or for what its owner has already.
pub(super) fn check_growth(cluster: &Cluster, job: &Job) -> Result<(), Fault> {
    let size = job.request_size();
    if size <= bounds::LARGE_JOB_BYTES {
        return Ok(());
    }
    let old = cluster.job(job.id);
    let has_elements = job.array.is_some() || job.id.index.is_some();
    if has_elements && old.is_none_or(|old| old.element_size() < job.element_size()) {
        bounds::check("the size of each element of an array in bytes", job.element_size(), bounds::LARGE_JOB_BYTES)?;
    }
    let old_size = old.map(|old| old.request_size()).filter(|size| *size > bounds::LARGE_JOB_BYTES).unwrap_or(0);
    if size <= old_size {
        return Ok(());
    }
    let held = cluster.indexes.large_jobs.get(&job.owner.user).copied().unwrap_or(0);
    bounds::check("the size of one owner's large jobs in bytes", held - old_size + size, bounds::OWNER_BYTES)
}

#[derive(Default)]
pub(super) struct Budget {
    bytes: u64,
    indices: u64,
    named: HashSet<JobId>,
}

impl Budget {
    pub fn new(names: &[JobRef], action: &Action) -> Result<Self, Fault> {
        bounds::check("the number of job ids", names.len(), bounds::IDS)?;
        let mut budget = Self::default();
        budget.copy(names.len() as u64, text_size(action))?;
        for name in names {
            if let Part::Elements(chosen) = &name.part {
                budget.visit(chosen.len())?;
            }
        }
        if let Action::Alter(edits) = action {
            Edit::check_bounds(edits)?;
        }
        Ok(budget)
    }

    /// Once a limit is passed, every later job of the command is refused without being looked at.
    pub fn check(&self) -> Result<(), Fault> {
        bounds::check("the size of all that the command changes, in bytes,", self.bytes, bounds::COMMAND_BYTES)?;
        let what = "the number of array indices that the command goes through";
        bounds::check(what, self.indices, bounds::COMMAND_INDICES)
    }

    pub fn copy(&mut self, copies: u64, bytes: u64) -> Result<(), Fault> {
        self.bytes = self.bytes.saturating_add(copies.saturating_mul(bytes));
        self.check()
    }

    fn visit(&mut self, indices: u64) -> Result<(), Fault> {
        self.indices = self.indices.saturating_add(indices);
        self.check()
    }

    /// For acting once on the job that `name` means.
    pub fn name(&mut self, cluster: &Cluster, name: &JobRef, job: &Job) -> Result<(), Fault> {
        let is_first = self.named.insert(job.id);
        if is_first {
            // One new version of a job costs no more than the job already does, but a pending element costs nothing yet.
            let is_pending = job.id.index.is_some() && cluster.job(job.id).is_none();
            return self.copy(is_pending.into(), job.size().saturating_sub(bounds::ORDINARY_JOB_BYTES));
        }
        // A new version of an array shares the ranges that the command does not name.
        let is_part = matches!(name.part, Part::Elements(_));
        self.copy(
            1,
            if is_part { job.size().min(job.element_size() + bounds::ORDINARY_JOB_BYTES) } else { job.size() },
        )?;
        let Some(array) = &job.array else { return Ok(()) };
        let bounds = if let Part::Elements(chosen) = &name.part { chosen.bounds() } else { array.indices.bounds() };
        self.visit((bounds.end - bounds.start).min(array.indices.len()))?;
        let within = job.id.element(bounds.start as u32)..=job.id.element(bounds.end.saturating_sub(1) as u32);
        self.copy(1, cluster.jobs(within).map(|element| element.size()).sum())
    }
}

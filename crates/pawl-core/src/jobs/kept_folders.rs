//! Files that cannot be delivered stay on their node. Holds keep one owner's jobs from filling every node with them.

use super::Jobs;
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Holds, Job, Outcome, State};

/// After so many attempts in a row, the cause is taken to be the owner's, such as a full home, and not one job's.
const SEVERAL_ATTEMPTS: usize = 3;
const HELD: &str = "job held, since files could not be delivered and are kept on the node of job ";

impl Jobs<'_> {
    /// For the end of an attempt, while its job still counts as running.
    pub(super) fn note_delivery(&mut self, job: &Job, ending: &Ending) {
        let Some(run) = job.running() else { return };
        let has_delivered_all =
            matches!(ending.outcome, Outcome::Exited(_)) && ending.undelivered.is_none() && run.undelivered.is_none();
        if ending.is_kept_folder_large {
            self.on_large_folder_kept(job);
        } else if has_delivered_all && self.cluster().kept_folders.contains_key(&job.owner.user) {
            self.tx.cluster.kept_folders.remove(&job.owner.user);
        }
    }

    /// After several such ends, holds all the waiting jobs of the owner. Any of those may have a local scratch or spooled
    /// output.
    pub(super) fn on_large_folder_kept(&mut self, job: &Job) {
        let owner = &job.owner.user;
        let mut attempts = self.cluster().kept_folders.get(owner).cloned().unwrap_or_default();
        if attempts.len() < SEVERAL_ATTEMPTS && !attempts.contains(&job.run_id()) {
            attempts.push(job.run_id());
        }
        let are_several = attempts.len() == SEVERAL_ATTEMPTS;
        self.tx.cluster.kept_folders.insert(owner.clone(), attempts);
        if !are_several {
            return;
        }
        let chosen = self
            .cluster()
            .jobs(JobId::FIRST..=JobId::LAST)
            .filter(|other| other.owner.user == *owner && needs_hold(other));
        for mut other in Vec::from_iter(chosen.map(|other| Job::clone(other))) {
            other.holds = other.holds.with(Holds::USER);
            if let Some(array) = &mut other.array {
                array.change_holds(None, |holds| holds.with(Holds::USER));
            }
            // The cause of a system hold matters more.
            if !other.holds.includes(Holds::SYSTEM) {
                other.comment = Some(format!("{HELD}{}; mend the cause, then qrls", job.id).into());
            }
            self.put(other);
        }
    }
}

/// An interactive job is spared, since its owner may need it to mend the cause.
fn needs_hold(job: &Job) -> bool {
    match &job.array {
        Some(array) => array.ready().is_some(),
        None => job.state == State::Waiting && !job.holds.includes(Holds::USER) && !job.spec.is_interactive(),
    }
}

/// The comment goes with the hold, however that is released.
pub(super) fn drop_stale_comment(job: &mut Job) {
    if !job.holds.includes(Holds::USER) && job.comment.as_ref().is_some_and(|comment| comment.starts_with(HELD)) {
        job.comment = None;
    }
}

//! Whose fault a failed start is, as far as one node can tell.

use crate::record::Spec;
use crate::self_check;
use nix::errno::Errno;
use pawl_model::job::{Blame, Ending, Failure, Outcome, Symptom};
use std::path::Path;

fn has_errno(error: &anyhow::Error, numbers: &[Errno]) -> bool {
    let number = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<std::io::Error>() {
        Some(error) => error.raw_os_error().map(Errno::from_raw),
        None => cause.downcast_ref::<Errno>().copied(),
    };
    error.chain().filter_map(number).any(|number| numbers.contains(&number))
}

/// For an error in what Pawl sets up for every job, such as its folder and its processes. That never ends the job.
pub fn of_setup(error: impl Into<anyhow::Error>) -> Failure {
    let error = error.into();
    let symptom = if has_errno(&error, &[Errno::EDQUOT]) { Symptom::Files } else { Symptom::Other };
    Failure::temporary(symptom, format!("{error:#}"))
}

/// For an error that may quote the job's variables. Only the owner is shown the text of a `NotStarted`.
pub fn of_job(error: impl Into<anyhow::Error>) -> Failure {
    Failure::of_job(format!("{:#}", error.into()))
}

/// As the owner, for an error with a path that the job names. Most are typing mistakes, but a file system that this
/// node has lost or never mounted gives some too.
pub fn of_path(spec: &Spec, error: anyhow::Error) -> Failure {
    let is_broken = has_errno(&error, &[Errno::EIO, Errno::ESTALE, Errno::ENOTCONN, Errno::EROFS, Errno::ETIMEDOUT]);
    // That folder existed where the job was submitted.
    let is_unmounted =
        || has_errno(&error, &[Errno::ENOENT, Errno::EACCES]) && !Path::new(&*spec.launch.submit_folder).is_dir();
    if is_broken || is_unmounted() { Failure::permanent(Symptom::Files, format!("{error:#}")) } else { of_job(error) }
}

/// The last word on a failed start: whatever went wrong, it is the node's fault if the node now fails its own checks.
/// Nothing else makes it so, or one odd job could take node after node out.
pub fn settle(spec: &Spec, ending: &mut Ending) {
    if ending.outcome.failed_start().is_none() || ending.blame == Blame::Node {
        return;
    }
    let (Some(spool), Some(temporary)) = (spec.record.parent(), spec.scratch.parent()) else { return };
    if let Some(why) = self_check::check_folders(spool, temporary) {
        ending.outcome = Outcome::Postponed(why);
        ending.blame = Blame::Node;
    }
}

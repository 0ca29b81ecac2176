//! Whose fault a failed start is, as far as one node can tell.

use super::phase::{Script, Termination};
use crate::files::staging::StageInError;
use crate::launch::login::shell;
use crate::launch::mounts;
use crate::process::owner::Owner;
use crate::record::Spec;
use crate::self_check;
use nix::errno::Errno;
use pawl_model::job::{Blame, Ending, Failure, Outcome, Symptom};
use rustix::process::Signal;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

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

/// As the owner, for an error with one of these paths that the job names.
pub fn of_path(spec: &Spec, error: anyhow::Error, paths: &[PathBuf]) -> Failure {
    judge_paths(spec, format!("{error:#}"), paths, |numbers| has_errno(&error, numbers))
}

/// As the owner, for a job that is to start in this home and cannot enter it.
pub fn of_home(spec: &Spec, home: &Path, error: std::io::Error) -> Failure {
    let why = format!("cannot enter the home folder {} on {}: {error}", home.display(), spec.host());
    match error.kind() {
        // The owner can cause this on any node at will.
        ErrorKind::PermissionDenied => Failure::permanent(Symptom::Files, why),
        ErrorKind::NotFound | ErrorKind::NotADirectory if !mounts::are_all_homes_missing(home) => {
            Failure::permanent(Symptom::Home, why)
        }
        // The file server may come back.
        _ => Failure::temporary(Symptom::Home, why),
    }
}

pub fn of_stage_in(spec: &Spec, StageInError { why, errno, path }: StageInError) -> Failure {
    judge_paths(spec, why, path.as_slice(), |numbers| errno.is_some_and(|errno| numbers.contains(&errno)))
}

/// Most such errors are typing mistakes, but a file system that this node has lost or never mounted gives some too.
fn judge_paths(spec: &Spec, why: String, paths: &[PathBuf], is_among: impl Fn(&[Errno]) -> bool) -> Failure {
    if is_among(&[Errno::EIO, Errno::ESTALE, Errno::ENOTCONN, Errno::EROFS, Errno::ETIMEDOUT]) {
        return Failure::permanent(Symptom::Files, why);
    }
    if is_among(&[Errno::ENOENT, Errno::EACCES])
        && let Some(symptom) = paths.iter().find_map(|path| mounts::symptom_of_missing(spec, path))
    {
        return Failure::permanent(symptom, why);
    }
    Failure::of_job(why)
}

/// For a job whose login shell has ended without starting the script. The cause may be in the owner's profiles or the node's.
pub fn note_script_never_began(spec: &Spec, owner: &Owner, termination: &mut Termination) {
    let is_given_up = matches!(termination.cause, Some(Outcome::Lost(_) | Outcome::Checkpointed(_)));
    if termination.failed_start.is_some() || termination.was_stopped || is_given_up {
        return;
    }
    let shell = shell::login_shell(spec.launch.shell.as_deref(), &owner.account.shell);
    let shell = shell.display();
    let why = match (&termination.cause, &termination.script) {
        (None, Script::Ended(Outcome::Exited(status))) => Some(format!(
            "its login shell, {shell}, exited with status {status} before the script began; \
             look for an exit or an exec in that shell's profiles"
        )),
        (None, Script::Ended(Outcome::Signalled(signal))) if is_crash(*signal) => {
            Some(format!("its login shell, {shell}, crashed with signal {signal} before the script began"))
        }
        _ => None,
    };
    if let Some(why) = why {
        termination.failed_start = Some(Failure::permanent(Symptom::LoginShell, why));
        return;
    }
    let line = format!("=>> PBS: the script never began: its login shell, {shell}, was still reading its profiles");
    termination.notice = Some(match termination.notice.take() {
        Some(notice) => format!("{notice}\n{line}"),
        None => line,
    });
}

/// For a job whose files have been removed. It would fill the next node too, so it does not run again. A job that was
/// given up with its node is the exception, since that end is not its own.
pub fn note_filled_node(ending: &mut Ending, why: String) {
    ending.outcome = match &ending.outcome {
        Outcome::Lost(_) | Outcome::Checkpointed(_) => return,
        Outcome::NotStarted(failure) | Outcome::Postponed(failure) => Outcome::NotStarted(format!("{failure}; {why}")),
        _ => Outcome::FilledNode(why),
    };
    ending.blame = Blame::Job;
    ending.was_memory_taken = false;
    ending.wants_rerun = false;
}

/// Any other signal was probably sent to end the job.
fn is_crash(signal: i32) -> bool {
    [Signal::SEGV, Signal::BUS, Signal::ILL, Signal::ABORT].iter().any(|crash| crash.as_raw() == signal)
}

/// Whether the failure may have come from, or after, a step in which the job could fill a disk.
fn may_follow_own_work(blame: Blame) -> bool {
    match blame {
        Blame::Job | Blame::Unknown(Symptom::LoginShell) => true,
        Blame::Unknown(symptom) => symptom.is_of_owners_path(),
        Blame::Node => false,
    }
}

/// The last word on a failed start: it is the node's fault if the node now fails its own checks. A job that may have made
/// it fail them, by its own prologue or its `stagein`, is not excused, or it could do the same to node after node.
pub fn settle(spec: &Spec, ending: &mut Ending) {
    let Some(failure) = ending.outcome.failed_start().filter(|_| ending.blame != Blame::Node) else { return };
    let (Some(spool), Some(temporary)) = (spec.record.parent(), spec.scratch.parent()) else { return };
    let Some(failed_check) = self_check::check_folders(spool, temporary) else { return };
    let is_suspect = may_follow_own_work(ending.blame) && spec.launch.resumes.is_none();
    if is_suspect && spec.launch.prologue.is_some() {
        ending.outcome = Outcome::NotStarted(failure.into());
        ending.blame = Blame::Job;
    } else if !is_suspect || spec.launch.stage_in.is_empty() {
        ending.outcome = Outcome::Postponed(failed_check.to_string());
        ending.blame = Blame::Node;
    }
}

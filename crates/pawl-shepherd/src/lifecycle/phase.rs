//! Where an attempt stands. It goes from `Starting` to `Running` or `Sister`, and from any of them to `Terminating`.

use crate::launch::progress::ProgressReader;
use crate::usage::Overrun;
use nix::unistd::Pid;
use pawl_model::job::{Failure, Outcome};
use std::time::Instant;

pub enum Phase {
    /// The first child runs the prologues and stages files in. On the first node it then becomes the script.
    Starting {
        child: Pid,
        progress: ProgressReader,
        /// The site's code and staging are not the job's time.
        counts_as_walltime: bool,
    },
    Running {
        script: Pid,
        /// The helper that copies output to another host as it grows.
        copier: Option<Pid>,
        /// The walltime or CPU time at the last checkpoint.
        saved_at_ms: u64,
    },
    /// A node other than the first. It has no script, and runs tasks until it is told to stop.
    Sister,
    Terminating(Termination),
}

pub struct Termination {
    /// When SIGKILL goes to whatever is left.
    pub kill_at: Instant,
    pub script: Script,
    /// Why the job ends, where that outranks how its script did.
    pub cause: Option<Outcome>,
    /// Set if the script never began. It outranks `cause`.
    pub failed_start: Option<Failure>,
    /// A line for the job's error file.
    pub notice: Option<String>,
    /// The script was still running when the server told it to stop.
    pub was_stopped: bool,
    /// The jobs that name no `mem` ran out of memory, and this one was killed.
    pub is_pool_overrun: bool,
}

pub enum Script {
    Alive {
        pid: Pid,
        /// Present if the job was ended while it was starting.
        progress: Option<ProgressReader>,
        copier: Option<Pid>,
    },
    Ended(Outcome),
}

/// Of the script, or of the command that its shell was waiting for.
pub fn is_death_by_sigterm(status: &Outcome) -> bool {
    matches!(status, Outcome::Signalled(15) | Outcome::Exited(143))
}

impl Termination {
    pub fn new(script: Script, kill_at: Instant) -> Self {
        Self {
            kill_at,
            script,
            cause: None,
            failed_start: None,
            notice: None,
            was_stopped: false,
            is_pool_overrun: false,
        }
    }

    /// Whether the script has died of a SIGTERM that was not the shepherd's. Whatever shuts a machine down may send that
    /// to all processes, and reach the shepherd a moment later.
    pub fn may_be_shutdown(&self) -> bool {
        let died_of_sigterm = matches!(&self.script, Script::Ended(status) if is_death_by_sigterm(status));
        died_of_sigterm && self.cause.is_none() && self.failed_start.is_none() && !self.was_stopped
    }

    pub fn blame(&mut self, overrun: Overrun) {
        self.cause = Some(overrun.outcome);
        self.notice = Some(overrun.notice);
        self.is_pool_overrun = overrun.is_of_pool;
    }
}

impl Phase {
    pub fn is_terminating(&self) -> bool {
        matches!(self, Self::Terminating(_))
    }

    pub fn counts_as_walltime(&self) -> bool {
        matches!(self, Self::Starting { counts_as_walltime: true, .. } | Self::Running { .. } | Self::Sister)
    }

    /// The first child, until it has been collected.
    pub fn script(&self) -> Option<Pid> {
        match self {
            Self::Starting { child: pid, .. }
            | Self::Running { script: pid, .. }
            | Self::Terminating(Termination { script: Script::Alive { pid, .. }, .. }) => Some(*pid),
            _ => None,
        }
    }

    pub fn progress(&mut self) -> Option<&mut ProgressReader> {
        match self {
            Self::Starting { progress, .. } => Some(progress),
            Self::Terminating(Termination { script: Script::Alive { progress, .. }, .. }) => progress.as_mut(),
            _ => None,
        }
    }

    /// Forgets the copier if `is_it` picks it, and returns it.
    pub fn take_copier(&mut self, is_it: impl FnOnce(&mut Pid) -> bool) -> Option<Pid> {
        match self {
            Self::Running { copier, .. }
            | Self::Terminating(Termination { script: Script::Alive { copier, .. }, .. }) => copier.take_if(is_it),
            _ => None,
        }
    }

    /// Enters `Terminating`. A job that is there already keeps the earlier of the two times.
    pub fn terminate(&mut self, kill_at: Instant) -> &mut Termination {
        let termination = match std::mem::replace(self, Self::Sister) {
            Self::Starting { child, progress, .. } => {
                Termination::new(Script::Alive { pid: child, progress: Some(progress), copier: None }, kill_at)
            }
            Self::Running { script, copier, .. } => {
                Termination::new(Script::Alive { pid: script, progress: None, copier }, kill_at)
            }
            Self::Sister => Termination::new(Script::Ended(Outcome::Exited(0)), kill_at),
            Self::Terminating(earlier) => Termination { kill_at: earlier.kill_at.min(kill_at), ..earlier },
        };
        *self = Self::Terminating(termination);
        let Self::Terminating(termination) = self else { unreachable!("it was set just above") };
        termination
    }
}

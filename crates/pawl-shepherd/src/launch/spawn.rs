//! The one way into a job. Its script, its tasks, its interactive session, and the prologues and epilogues that run as
//! its owner all start from `spawn_in_job`, and so have the same cgroup, user, umask and limits.

use super::environment::Environment;
use crate::process::fork;
use crate::process::owner::Owner;
use crate::record::Spec;
use nix::unistd::Pid;
use std::os::fd::RawFd;
use std::process::Command;

/// Only a process that is in the job's cgroup and has fully become its owner has one of these.
pub struct InJob<'a> {
    pub spec: &'a Spec,
    pub owner: &'a Owner,
    /// Private, so that nothing else can make one.
    _proof: (),
}

impl InJob<'_> {
    pub fn environment(&self) -> Environment {
        Environment::of(self.spec, self.owner)
    }

    /// Each program of the job passes through here. The limits on single processes bind the program and not the
    /// process that starts it, which may have to outlive it.
    pub fn confine(&self, command: &mut Command) -> anyhow::Result<()> {
        self.owner.require_login_shell()?;
        fork::start_limited(command, self.spec.process_limits(), self.spec.launch.limits.nice);
        Ok(())
    }
}

/// Forks a child that runs `as_root`, enters the job, and exits with what `in_job` returns. `in_job` gets what
/// `as_root` returned. If it gets an error, the child may still be root, and must do no more than report that.
///
/// The child has no descriptor open but those in `kept`.
pub fn spawn_in_job<'a, T>(
    spec: &'a Spec,
    owner: &'a Owner,
    kept: &[RawFd],
    as_root: impl FnOnce() -> T,
    in_job: impl FnOnce(anyhow::Result<InJob<'a>>, T) -> i32,
) -> nix::Result<Pid> {
    let enter = || {
        spec.enter_cgroup()?;
        spec.process_limits().raise_hard_limits();
        drop_privileges(spec, owner)?;
        Ok(InJob { spec, owner, _proof: () })
    };
    fork::in_child(kept, || {
        let prepared = as_root();
        in_job(enter(), prepared)
    })
}

/// Forks a helper for the job's files. It is the owner but stays outside the cgroup, so that it can work when the job
/// is frozen or out of memory. It runs no program.
pub fn spawn_helper(spec: &Spec, owner: &Owner, kept: &[RawFd], work: impl FnOnce(Environment)) -> nix::Result<Pid> {
    fork::in_child(kept, || {
        pawl_host::oom::KillOrder::Usual.apply_to_self();
        if drop_privileges(spec, owner).is_err() {
            return 1;
        }
        work(Environment::of(spec, owner));
        0
    })
}

/// Should the shepherd die, the child does too.
fn drop_privileges(spec: &Spec, owner: &Owner) -> anyhow::Result<()> {
    fork::restore_own_signals();
    owner.become_owner()?;
    nix::sys::prctl::set_name(c"pawl-helper")?;
    nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGKILL)?;
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(spec.launch.umask));
    Ok(())
}

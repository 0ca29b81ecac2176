//! Forking, and setting up a child before it runs a program. All the `unsafe` code for that is here.

use super::limits::ProcessLimits;
use super::owner::Owner;
use super::signals;
use crate::cgroup::Folder;
use nix::libc;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{self, ForkResult, Pid};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// How long a helper may make no progress with the owner's files.
pub const HELPER_SECONDS: u32 = 600;

/// Runs `work` in a child process, and ends that process with its result. The child has no signal
/// blocked, and no descriptor but those kept: `work` must use no other that was open before.
#[allow(unsafe_code)]
pub fn in_child(kept: &[RawFd], work: impl FnOnce() -> i32) -> nix::Result<Pid> {
    // SAFETY: a shepherd has one thread whenever it forks, so its child inherits no lock that another thread holds.
    match unsafe { unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => {
            let _ = SigSet::empty().thread_set_mask();
            let work = std::panic::AssertUnwindSafe(|| if close_all_but(kept).is_ok() { work() } else { 1 });
            let status = std::panic::catch_unwind(work).unwrap_or(1);
            // SAFETY: `_exit` touches no memory; it keeps the parent's exit handlers from running twice.
            unsafe { libc::_exit(status) }
        }
    }
}

/// The only ones that Rust's start-up handles or ignores.
const TAKEN_BY_RUST: [Signal; 3] = [Signal::SIGPIPE, Signal::SIGSEGV, Signal::SIGBUS];

/// A signal that was ignored where the cluster was started, as under `nohup`, must not be in its jobs.
pub fn restore_inherited_signals() {
    let named = Signal::iterator().filter(|each| !TAKEN_BY_RUST.contains(each)).map(|each| each as i32);
    for each in named.chain(libc::SIGRTMIN()..=libc::SIGRTMAX()) {
        signals::restore_default(each);
    }
}

/// In a child, the rest.
pub fn restore_own_signals() {
    for each in TAKEN_BY_RUST {
        signals::restore_default(each as i32);
    }
}

/// Ends this process in the way that its task ended, given an exit code or 256 plus a signal. Returns the code to exit with.
pub fn end_like(status: i32) -> i32 {
    if status < 256 {
        return status;
    }
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    signals::raise(status - 256);
    128 + status - 256
}

/// Keeps from the owner's processes the shepherd's files, and whatever the starter of the cluster left open.
fn close_all_but(kept: &[RawFd]) -> std::io::Result<()> {
    unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    #[allow(unsafe_code)]
    // SAFETY: the values that own these belong to the parent's frames, which the child never returns to.
    unsafe {
        close_fds::close_open_fds(3, kept)
    };
    Ok(())
}

/// Has a command start under the limits on single processes.
#[allow(unsafe_code)]
pub fn start_limited(command: &mut Command, limits: ProcessLimits, nice: Option<i32>) {
    let prepare = move || {
        limits.apply()?;
        if let Some(nice) = nice {
            // This runs as the owner, so a job gets no higher priority than its owner could take.
            match rustix::process::setpriority_process(None, nice) {
                Ok(()) | Err(rustix::io::Errno::ACCESS) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    };
    // SAFETY: `prepare` makes only system calls; it neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
}

/// Has a command start in a session of its own, whose terminal, if it has one, is its standard input.
#[allow(unsafe_code)]
pub fn start_session(command: &mut Command, has_terminal: bool) {
    let prepare = move || {
        unistd::setsid()?;
        SigSet::empty().thread_set_mask()?;
        if has_terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdout())?;
        }
        Ok(())
    };
    // SAFETY: `prepare` makes only system calls; it neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
}

/// Has a script of the site's start without the daemons' protection from the OOM killer.
#[allow(unsafe_code)]
pub fn start_unprotected(command: &mut Command) {
    let prepare = || {
        pawl_host::oom::KillOrder::Usual.apply_to_self();
        Ok(())
    };
    // SAFETY: `prepare` makes only system calls; it neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
}

/// Has a command of the site's, such as a hook or CRIU, start in a job's cgroup, and as the owner if one is given.
#[allow(unsafe_code)]
pub fn start_in_cgroup(command: &mut Command, cgroup: Option<Folder>, owner: Option<Owner>) {
    let prepare = move || {
        if let Some(folder) = &cgroup {
            folder.open().admit(0)?;
        }
        if let Some(owner) = &owner {
            owner.become_owner().map_err(std::io::Error::other)?;
        }
        Ok(())
    };
    // SAFETY: a shepherd and its root children have one thread, so no lock is held at the fork.
    unsafe { command.pre_exec(prepare) };
}

//! Forking, and setting up a child before it runs a program. All the `unsafe` code for that is here.

use super::owner::Owner;
use crate::cgroup::Folder;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::unistd::{self, ForkResult, Pid};
use pawl_model::job::Limits;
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
            unsafe { nix::libc::_exit(status) }
        }
    }
}

/// The only ones that Rust's start-up handles or ignores.
const TAKEN_BY_RUST: [Signal; 3] = [Signal::SIGPIPE, Signal::SIGSEGV, Signal::SIGBUS];

/// A signal that was ignored where the cluster was started, as under `nohup`, must not be in its jobs.
pub fn restore_inherited_signals() {
    restore_signals(Signal::iterator().filter(|each| !TAKEN_BY_RUST.contains(each)));
}

/// In a child, the rest.
pub fn restore_own_signals() {
    restore_signals(TAKEN_BY_RUST);
}

#[allow(unsafe_code)]
fn restore_signals(signals: impl IntoIterator<Item = Signal>) {
    for each in signals {
        // SAFETY: the default action runs none of this program's code.
        let _ = unsafe { signal(each, SigHandler::SigDfl) };
    }
}

/// Ends this process in the way that its task ended, given an exit code or 256 plus a signal. Returns the code to exit with.
pub fn end_like(status: i32) -> i32 {
    if status < 256 {
        return status;
    }
    if let Ok(signal) = Signal::try_from(status - 256) {
        let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
        let _ = SigSet::from(signal).thread_unblock();
        let _ = nix::sys::signal::raise(signal);
    }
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
pub fn start_limited(command: &mut Command, limits: Limits) {
    let prepare = move || {
        let kinds = [
            (Resource::RLIMIT_FSIZE, limits.file_size),
            (Resource::RLIMIT_CPU, limits.process_cpu_time),
            (Resource::RLIMIT_RSS, limits.process_memory),
            (Resource::RLIMIT_DATA, limits.process_memory),
            (Resource::RLIMIT_AS, limits.process_virtual_memory),
        ];
        for (resource, wanted) in kinds {
            if let Some(wanted) = wanted {
                let most = wanted.min(getrlimit(resource)?.1);
                setrlimit(resource, most, most)?;
            }
        }
        if let Some(nice) = limits.nice {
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
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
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

/// RDMA pins memory, which still counts against the job's own limit. Only root can lift the ceiling.
pub fn allow_locked_memory() {
    let kind = Resource::RLIMIT_MEMLOCK;
    let most = nix::sys::resource::RLIM_INFINITY;
    let _ = setrlimit(kind, most, most).or_else(|_| getrlimit(kind).and_then(|(_, most)| setrlimit(kind, most, most)));
}

//! Becoming the job's owner. Nothing that a user named is touched before this.

use anyhow::{Context, ensure};
use nix::sys::signal::SigSet;
use nix::unistd::{self, ForkResult, Gid, Pid, Uid};
use pawl_host::account::{Account, group_name};
use pawl_model::run::Launch;

pub struct Owner {
    pub account: Account,
    group: Gid,
    groups: Vec<Gid>,
}

impl Owner {
    pub fn of(launch: &Launch) -> anyhow::Result<Self> {
        let account = Account::by_name(&launch.user)?;
        let groups = account.groups()?;
        let group = groups.iter().copied().find(|gid| group_name(*gid) == *launch.group);
        let group = group.with_context(|| format!("{} is not a member of the group {}", launch.user, launch.group))?;
        Ok(Self { account, group, groups })
    }

    /// The one place where privilege is dropped: groups, group, user, and then proof that it held.
    pub fn take_on(&self) -> anyhow::Result<()> {
        let (uid, gid) = (self.account.uid, self.group);
        if !unistd::geteuid().is_root() {
            ensure!(unistd::geteuid() == uid, "an agent that is not root runs only its own account's jobs");
            ensure!(gid == self.account.gid, "an agent that is not root cannot change a job's group");
            return Ok(());
        }
        unistd::setgroups(&self.groups).context("cannot set the job's groups")?;
        unistd::setresgid(gid, gid, gid).context("cannot set the job's group")?;
        unistd::setresuid(uid, uid, uid).context("cannot become the job's owner")?;
        let (uids, gids) = (unistd::getresuid()?, unistd::getresgid()?);
        ensure!([uids.real, uids.effective, uids.saved] == [uid; 3], "the change of user did not hold");
        ensure!([gids.real, gids.effective, gids.saved] == [gid; 3], "the change of group did not hold");
        ensure!(uid.is_root() || unistd::setuid(Uid::from_raw(0)).is_err(), "root's rights were not given up");
        Ok(())
    }
}

/// Runs `work` in a child process with no signal blocked, and ends that process with its result.
#[allow(unsafe_code)]
pub fn in_child(work: impl FnOnce() -> i32) -> nix::Result<Pid> {
    // SAFETY: a shepherd has one thread, so its child inherits no lock that another thread holds.
    match unsafe { unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => {
            let _ = SigSet::empty().thread_set_mask();
            let status = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or(1);
            // SAFETY: `_exit` touches no memory; it keeps the parent's exit handlers from running twice.
            unsafe { nix::libc::_exit(status) }
        }
    }
}

/// A signal that was ignored where the cluster was started, as under `nohup`, must not be in its jobs.
#[allow(unsafe_code)]
pub fn restore_signals() {
    use nix::sys::signal::{SigHandler, Signal, signal};
    for each in Signal::iterator() {
        // SAFETY: the default action runs none of this program's code.
        let _ = unsafe { signal(each, SigHandler::SigDfl) };
    }
}

/// Keeps from the job whatever descriptors the starter of the cluster left open.
pub fn close_on_exec_all() -> anyhow::Result<()> {
    let open = std::fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for descriptor in open.filter(|descriptor: &i32| *descriptor > 2).collect::<Vec<_>>() {
        #[allow(unsafe_code)]
        // SAFETY: setting this flag neither closes a descriptor nor touches memory; a stale number only fails.
        unsafe {
            nix::libc::fcntl(descriptor, nix::libc::F_SETFD, nix::libc::FD_CLOEXEC)
        };
    }
    Ok(())
}

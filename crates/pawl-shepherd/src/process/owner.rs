//! Becoming the job's owner. Nothing that a user named is touched before this.

use crate::record::Spec;
use anyhow::{Context, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::unistd::{self, ForkResult, Gid, Pid, Uid};
use pawl_host::account::{Account, FRESH, group_name};
use pawl_model::Name;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

/// How long a helper may stand still over the owner's files.
pub const HELPER_SECONDS: u32 = 600;

#[derive(Clone)]
pub struct Owner {
    pub account: Account,
    group: Gid,
    groups: Vec<Gid>,
}

impl Owner {
    /// With its login group unless another is named. Only a job of root's may turn out to have uid 0.
    pub fn named(user: &str, group: Option<&str>, is_root: bool) -> anyhow::Result<Self> {
        let account = Account::by_name(user)?;
        ensure!(
            is_root || !account.uid.is_root(),
            "the account {user} is root on this host, and was not where the job came from"
        );
        let groups = account.groups()?;
        let found = groups.iter().copied().find(|gid| group.is_none_or(|name| group_name(*gid) == name));
        let group =
            found.with_context(|| format!("{user} is not a member of the group {}", group.unwrap_or_default()))?;
        Ok(Self { account, group, groups })
    }

    /// A burst of small jobs shares one look-up.
    pub fn recent(user: &Name, group: &Name, is_root: bool) -> anyhow::Result<Self> {
        type Found = ((Name, Name, bool), Instant, Owner);
        static LAST: Mutex<Option<Found>> = Mutex::new(None);
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        let asked = (user.clone(), group.clone(), is_root);
        let found = match last.take().filter(|(known, at, _)| *known == asked && at.elapsed() < FRESH) {
            Some(found) => found,
            None => (asked, Instant::now(), Self::named(user, Some(group), is_root)?),
        };
        Ok(last.insert(found).2.clone())
    }

    /// The one place where privilege is dropped: groups, group, user, and then proof that it held.
    pub fn take_on(&self) -> anyhow::Result<()> {
        let uid = self.account.uid;
        let gid = self.group;
        if !unistd::geteuid().is_root() {
            ensure!(unistd::geteuid() == uid, "an agent that is not root runs only its own account's jobs");
            ensure!(gid == self.account.gid, "an agent that is not root cannot change a job's group");
            return Ok(());
        }
        unistd::setgroups(&self.groups).context("cannot set the job's groups")?;
        unistd::setresgid(gid, gid, gid).context("cannot set the job's group")?;
        unistd::setresuid(uid, uid, uid).context("cannot become the job's owner")?;
        let uids = unistd::getresuid()?;
        let gids = unistd::getresgid()?;
        ensure!([uids.real, uids.effective, uids.saved] == [uid; 3], "the change of user did not hold");
        ensure!([gids.real, gids.effective, gids.saved] == [gid; 3], "the change of group did not hold");
        ensure!(uid.is_root() || unistd::setuid(Uid::from_raw(0)).is_err(), "root's rights were not given up");
        Ok(())
    }
}

/// Runs `work` in a child process, and ends that process with its result. The child has no signal
/// blocked, and no descriptor but those kept: `work` must use no other that was open before.
#[allow(unsafe_code)]
pub fn in_child(kept: &[RawFd], work: impl FnOnce() -> i32) -> nix::Result<Pid> {
    // SAFETY: a shepherd has one thread, so its child inherits no lock that another thread holds.
    match unsafe { unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => {
            let _ = SigSet::empty().thread_set_mask();
            crate::affinity::release();
            let work = std::panic::AssertUnwindSafe(|| close_all_but(kept).map_or(1, |()| work()));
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

/// Ends this process in the way that its task ended.
pub fn die_of(number: i32) -> i32 {
    if let Ok(signal) = Signal::try_from(number) {
        let _ = (
            setrlimit(Resource::RLIMIT_CORE, 0, 0),
            SigSet::from(signal).thread_unblock(),
            nix::sys::signal::raise(signal),
        );
    }
    128 + number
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

/// What each process of a job is held to.
#[derive(Default)]
pub struct Limits {
    pub sizes: Vec<(Resource, u64)>,
    pub nice: Option<i32>,
}

impl Limits {
    pub fn apply(&self) -> std::io::Result<()> {
        for (resource, wanted) in &self.sizes {
            let most = (*wanted).min(getrlimit(*resource)?.1);
            setrlimit(*resource, most, most)?;
        }
        Ok(self.nice.map_or(Ok(()), |nice| rustix::process::setpriority_process(None, nice))?)
    }
}

/// Has a command start in a session of its own, whose terminal, if it has one, is its standard input.
#[allow(unsafe_code)]
pub fn start_session(command: &mut Command, has_terminal: bool, limits: Limits) {
    let prepare = move || {
        unistd::setsid()?;
        SigSet::empty().thread_set_mask()?;
        if has_terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        limits.apply()
    };
    // SAFETY: `prepare` makes only system calls; it neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
}

/// Has a command start in the job's cgroup, as the owner if one is given.
#[allow(unsafe_code)]
pub fn start_inside(command: &mut Command, spec: &Spec, owner: Option<&Owner>) {
    let cgroup = spec.cgroup.clone();
    let owner = owner.cloned();
    let prepare = move || {
        cgroup.iter().try_for_each(|folder| folder.open().admit(0))?;
        owner.iter().try_for_each(Owner::take_on).map_err(std::io::Error::other)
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

//! What a daemon does at its start: taking its lock, detaching, and reporting that it is up.

use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rustix::fs::FlockOperation;
use rustix::process::{Flock, FlockType, Pid};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;

/// Held for the life of a daemon. The kernel lets go of it however the daemon ends.
pub struct Lock(#[expect(dead_code, reason = "closing the file is what unlocks it")] File);

impl Lock {
    pub fn take(path: &Path) -> anyhow::Result<Self> {
        let opened = File::options().write(true).create(true).truncate(false).open(path);
        let file = opened.with_context(|| format!("cannot open {}", path.display()))?;
        rustix::fs::fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive)
            .with_context(|| format!("cannot lock {}: is the daemon already running?", path.display()))?;
        // The old text is overwritten first, since a full disk may have no other block to give.
        let pid = format!("{}\n", std::process::id());
        file.write_all_at(pid.as_bytes(), 0)?;
        file.set_len(pid.len() as u64)?;
        Ok(Self(file))
    }

    /// The process that holds the lock. The kernel is asked, since the pid in the file may be stale.
    pub fn holder(path: &Path) -> Option<Pid> {
        Self::conflict(path)?.pid
    }

    /// Whether its holder is on another host or in another PID namespace, where it cannot be signalled.
    pub fn is_held_elsewhere(path: &Path) -> bool {
        Self::conflict(path).is_some_and(|lock| lock.pid.is_none())
    }

    fn conflict(path: &Path) -> Option<Flock> {
        rustix::process::fcntl_getlk(File::open(path).ok()?, &Flock::from(FlockType::WriteLock)).ok()?
    }
}

/// Leaves the terminal, the folder and the umask of whoever started this daemon.
pub fn detach() -> anyhow::Result<()> {
    // A process that already leads a group, as under a service manager, needs no new session.
    let _ = nix::unistd::setsid();
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o022));
    Ok(std::env::set_current_dir("/")?)
}

static GIVEN_OPEN_FILES: OnceLock<u64> = OnceLock::new();

/// The soft limit on open files from before `allow_many_files`.
pub fn given_open_files() -> u64 {
    GIVEN_OPEN_FILES.get().copied().unwrap_or_default()
}

/// Lets a daemon hold as many connections as the system allows it.
pub fn allow_many_files() -> anyhow::Result<()> {
    let (given, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    GIVEN_OPEN_FILES.get_or_init(|| given);
    Ok(setrlimit(Resource::RLIMIT_NOFILE, most, most)?)
}

/// Undoes that for a shepherd and the site's scripts, since programs that use `select` cannot bear more.
pub fn allow_usual_files() -> anyhow::Result<()> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, most.min(1024), most)?)
}

/// Whoever starts a daemon reads its standard error to the end: nothing there means that it is up.
/// From here on that stream goes to a file among the logs.
pub fn announce_ready(logs: &Path) -> anyhow::Result<()> {
    let file = File::options().append(true).create(true).open(logs.join("stderr"))?;
    Ok(nix::unistd::dup2_stderr(file)?)
}

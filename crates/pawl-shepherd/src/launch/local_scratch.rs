//! `PBS_LOCAL_SCRATCH=1`: a folder on each node, which the job alone sees at the site's path.

use crate::process::owner::Owner;
use crate::record::Spec;
use anyhow::{Context, ensure};
use nix::mount::{MsFlags, mount};
use rustix::fs::{Mode, OFlags, mkdirat, openat};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

/// In the job's folder.
pub const LOCAL: &str = "local";

pub fn path(spec: &Spec) -> Option<PathBuf> {
    let mount = spec.launch.local_scratch.as_ref()?.mount.as_ref().filter(|_| spec.can_mount);
    let with_user = |path: &String| path.replace("${USER}", "$USER").replace("$USER", &spec.launch.user).into();
    Some(mount.map_or_else(|| spec.scratch.join(LOCAL), with_user))
}

/// Makes a folder if it is missing, and opens it unless it is a link.
fn step(parent: impl AsFd, name: &Path, mode: u32) -> rustix::io::Result<OwnedFd> {
    let _ = mkdirat(&parent, name, Mode::from_raw_mode(mode));
    openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

/// Gives the shepherd, and so the job, mounts of its own. Those that the host makes later still arrive.
pub fn enter_namespace() -> nix::Result<()> {
    nix::sched::unshare(nix::sched::CloneFlags::CLONE_NEWNS)?;
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_SLAVE, None::<&str>)
}

/// Works through descriptors: a link at either end would let a user put a folder of theirs over any other.
pub fn make(spec: &Spec, owner: &Owner, job_folder: impl AsFd) -> anyhow::Result<()> {
    let Some(place) = path(spec) else { return Ok(()) };
    let source = step(job_folder, LOCAL.as_ref(), 0o700)?;
    if spec.launch.resumes.is_none() {
        std::os::unix::fs::fchown(&source, Some(owner.account.uid.as_raw()), Some(owner.account.gid.as_raw()))?;
    }
    ensure!(
        rustix::fs::fstat(&source)?.st_uid == owner.account.uid.as_raw(),
        "its local scratch belongs to another account"
    );
    if place.starts_with(&spec.scratch) {
        return Ok(());
    }
    let attach = || {
        let top = openat(rustix::fs::CWD, "/", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let target =
            place.strip_prefix("/")?.iter().try_fold(top, |parent, name| step(parent, name.as_ref(), 0o755))?;
        let [source, target] = [&source, &target].map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()));
        anyhow::Ok(mount(Some(&*source), &*target, None::<&str>, MsFlags::MS_BIND, None::<&str>)?)
    };
    attach().with_context(|| {
        format!("cannot mount the local scratch at {}, which must have no link in it", place.display())
    })
}

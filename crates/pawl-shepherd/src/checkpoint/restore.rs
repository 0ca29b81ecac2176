//! Going on from a checkpoint. This runs in the shepherd's first child, which stays root and stands for the script.

use crate::checkpoint::save::{self as checkpoint, PROCESS};
use crate::lifecycle::start::Progress;
use crate::process::owner::{self as user, Owner};
use crate::record::Spec;
use crate::site::script as site;
use anyhow::{Context, ensure};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{AccessFlags, Pid, access};
use pawl_model::job::{Outcome, Process};
use pawl_wire::frame;
use std::io::PipeWriter;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

/// Returns an exit code, or 256 plus a signal.
pub fn resume(spec: &Spec, owner: &Owner, session: u32, mut shepherd: PipeWriter) -> i32 {
    let attempt = || {
        let saved = std::fs::read(spec.image.join(PROCESS)).context("its image is gone")?;
        let process: Process = frame::read(&mut &saved[..], frame::MEDIUM)?;
        let Some(template) = &spec.site.restart else { return Ok((process, None)) };
        let command =
            checkpoint::site_command(template, spec, owner, &spec.image, session, false).map_err(anyhow::Error::msg)?;
        anyhow::Ok((Process { session: nix::unistd::setsid()?.as_raw() as u32, ..process }, Some(command)))
    };
    let error = match attempt() {
        Ok((process, Some(mut command))) => {
            let _ = frame::write(&mut shepherd, &Progress::Begun(process));
            spec.enter_cgroup().map_or_else(Into::into, |()| command.exec().into())
        }
        Ok((process, None)) => match in_namespace(spec, owner, process, session, &mut shepherd) {
            Ok(wait) => {
                drop(shepherd);
                return wait();
            }
            Err(error) => error,
        },
        Err(error) => error,
    };
    fail(&mut shepherd, &error)
}

fn fail(shepherd: &mut PipeWriter, error: &anyhow::Error) -> i32 {
    let _ = frame::write(
        shepherd,
        &Progress::Failed(Outcome::Postponed(format!("it cannot go on from its checkpoint: {error:#}"))),
    );
    1
}

/// The job's process numbers may have been taken meanwhile, so it gets numbers of its own.
fn in_namespace(
    spec: &Spec,
    owner: &Owner,
    process: Process,
    session: u32,
    shepherd: &mut PipeWriter,
) -> anyhow::Result<impl FnOnce() -> i32 + use<>> {
    unshare(CloneFlags::CLONE_NEWPID)?;
    let (mut reader, mut writer) = std::io::pipe()?;
    let mut shepherd = shepherd.try_clone()?;
    let first = user::in_child(&[writer.as_raw_fd(), shepherd.as_raw_fd()], move || {
        if let Err(error) = restore(spec, owner) {
            return fail(&mut shepherd, &error);
        }
        let _ = frame::write(&mut shepherd, &Progress::Begun(process));
        drop(shepherd);
        let ends = std::iter::from_fn(|| waitpid(None, None).ok())
            .filter(|status| status.pid() == Some(Pid::from_raw(session as i32)));
        let status = ends
            .map(|end| {
                if let WaitStatus::Exited(_, code) = end {
                    code
                } else if let WaitStatus::Signaled(_, signal, _) = end {
                    256 + signal as i32
                } else {
                    1
                }
            })
            .next();
        i32::from(frame::write(&mut writer, &status.unwrap_or(1)).is_err())
    })?;
    // Signals for the job reach this process too, which must outlive it to tell of its end.
    SigSet::all().thread_block()?;
    Ok(move || {
        let _ = waitpid(first, None);
        frame::read(&mut reader, frame::SMALL).unwrap_or(256 + Signal::SIGKILL as i32)
    })
}

fn restore(spec: &Spec, owner: &Owner) -> anyhow::Result<()> {
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    crate::launch::local_scratch::enter_namespace()?;
    mount(
        Some("proc"),
        "/proc",
        Some("proc"),
        MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC,
        None::<&str>,
    )?;
    let mut command = site::plain("criu".as_ref());
    command.args([
        "restore",
        "--restore-detached",
        "--restore-sibling",
        "--leave-stopped",
        "--manage-cgroups=ignore",
        "--file-locks",
    ]);
    user::start_inside(command.args(["--log-file=restore.log", "--images-dir"]).arg(&spec.image), spec, None);
    checkpoint::explain(site::run(command, checkpoint::SECONDS), &spec.image.join("restore.log"))?;
    let cgroup = spec.cgroup().context("the node has no freezer")?;
    cgroup.freeze(true)?;
    let checked = require_own_files(owner, &cgroup.members());
    // Only this namespace is reached.
    kill(Pid::from_raw(-1), if checked.is_ok() { Signal::SIGCONT } else { Signal::SIGKILL })?;
    checked.and(cgroup.freeze(false).map_err(Into::into))
}

/// CRIU opens the job's files again as root, by paths that the owner may have turned into links.
fn require_own_files(owner: &Owner, members: &[i32]) -> anyhow::Result<()> {
    let mut held = Vec::new();
    for process in members.iter().map(|pid| PathBuf::from(format!("/proc/{pid}"))) {
        let listed = ["fd", "map_files"]
            .into_iter()
            .flat_map(|folder| std::fs::read_dir(process.join(folder)).into_iter().flatten().flatten());
        for (link, is_file) in listed.map(|entry| (entry.path(), true)).chain([(process.join("cwd"), false)]) {
            let Ok(((path, found), own)) =
                link.read_link().and_then(|path| Ok(((path, link.metadata()?), link.symlink_metadata()?)))
            else {
                continue;
            };
            let rights = if is_file {
                AccessFlags::from_bits_truncate((own.mode() >> 6 & 0o6) as i32)
            } else {
                AccessFlags::X_OK
            };
            held.extend((path.is_absolute() && found.nlink() > 0 && !path.starts_with("/proc/self")).then_some((
                path,
                found.ino(),
                rights,
            )));
        }
    }
    let (mut reader, mut writer) = std::io::pipe()?;
    let checker = user::in_child(&[writer.as_raw_fd()], || {
        let may_have = |(path, inode, rights): &&(PathBuf, u64, AccessFlags)| {
            path.metadata().is_ok_and(|found| {
                found.ino() == *inode && (found.uid() == owner.account.uid.as_raw() || access(path, *rights).is_ok())
            })
        };
        let foreign = owner
            .take_on()
            .map(|()| held.iter().find(|file| !may_have(file)).map(|(path, ..)| path.to_string_lossy().into_owned()));
        i32::from(foreign.map(|foreign| frame::write(&mut writer, &foreign)).is_err())
    })?;
    drop(writer);
    let foreign: Option<String> = frame::read(&mut reader, frame::MEDIUM).context("its files cannot be checked")?;
    waitpid(checker, None)?;
    ensure!(foreign.is_none(), "{} may not open {}", owner.account.name, foreign.unwrap_or_default());
    Ok(())
}

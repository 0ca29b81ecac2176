//! Going on from a checkpoint. This runs in the shepherd's first child, which stays root and stands for the script.

use crate::checkpoint::save::{self, PROCESS};
use crate::launch::progress::Progress;
use crate::process::fork;
use crate::process::owner::Owner;
use crate::record::Spec;
use crate::site::script;
use anyhow::{Context, ensure};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{AccessFlags, Pid, access};
use pawl_model::job::{Failure, Process, Symptom};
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
            save::site_command(template, spec, owner, &spec.image, session, false).map_err(anyhow::Error::msg)?;
        anyhow::Ok((Process { session: nix::unistd::setsid()?.as_raw() as u32, ..process }, Some(command)))
    };
    let error = match attempt() {
        Ok((process, Some(mut command))) => {
            let _ = frame::write(&mut shepherd, &Progress::Begun(process));
            match spec.enter_cgroup() {
                Ok(()) => command.exec().into(),
                Err(error) => error.into(),
            }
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
        &Progress::Failed(Failure::temporary(
            Symptom::Other,
            format!("it cannot go on from its checkpoint: {error:#}"),
        )),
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
    let first = fork::in_child(&[writer.as_raw_fd(), shepherd.as_raw_fd()], move || {
        if let Err(error) = restore(spec, owner) {
            return fail(&mut shepherd, &error);
        }
        let _ = frame::write(&mut shepherd, &Progress::Begun(process));
        drop(shepherd);
        i32::from(frame::write(&mut writer, &wait_for(Pid::from_raw(session as i32))).is_err())
    })?;
    // Signals for the job reach this process too, which must outlive it to tell of its end.
    SigSet::all().thread_block()?;
    Ok(move || {
        let _ = waitpid(first, None);
        frame::read(&mut reader, frame::SMALL).unwrap_or(256 + Signal::SIGKILL as i32)
    })
}

/// Collects orphans meanwhile, as the first process of a namespace must. Returns an exit code, or 256 plus a signal.
fn wait_for(script: Pid) -> i32 {
    loop {
        match rustix::process::wait(rustix::process::WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid.as_raw_pid() == script.as_raw() => {
                return status.terminating_signal().map(|signal| 256 + signal).or(status.exit_status()).unwrap_or(1);
            }
            Ok(_) => {}
            Err(_) => return 1,
        }
    }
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
    let mut command = script::plain("criu".as_ref());
    command.args([
        "restore",
        "--restore-detached",
        "--restore-sibling",
        "--leave-stopped",
        "--manage-cgroups=ignore",
        "--file-locks",
    ]);
    command.args(["--log-file=restore.log", "--images-dir"]).arg(&spec.image);
    fork::start_in_cgroup(&mut command, spec.cgroup.clone(), None);
    save::require_success(script::run(command, save::SECONDS), &spec.image.join("restore.log"))?;
    let cgroup = spec.cgroup().context("the node has no freezer")?;
    cgroup.freeze(true)?;
    let checked = require_own_files(owner, &cgroup.members());
    // Only this namespace is reached.
    kill(Pid::from_raw(-1), if checked.is_ok() { Signal::SIGCONT } else { Signal::SIGKILL })?;
    checked.and(cgroup.freeze(false).map_err(Into::into))
}

struct OpenFile {
    path: PathBuf,
    inode: u64,
    rights: AccessFlags,
}

/// CRIU opens the job's files again as root, by paths that the owner may have turned into links.
fn require_own_files(owner: &Owner, members: &[i32]) -> anyhow::Result<()> {
    let mut held = Vec::new();
    for process in members.iter().map(|pid| PathBuf::from(format!("/proc/{pid}"))) {
        let listed = ["fd", "map_files"]
            .into_iter()
            .flat_map(|folder| std::fs::read_dir(process.join(folder)).into_iter().flatten().flatten());
        for (link, is_file) in listed.map(|entry| (entry.path(), true)).chain([(process.join("cwd"), false)]) {
            let Ok(path) = link.read_link() else { continue };
            let Ok(found) = link.metadata() else { continue };
            let Ok(own) = link.symlink_metadata() else { continue };
            let rights = if is_file {
                AccessFlags::from_bits_truncate((own.mode() >> 6 & 0o6) as i32)
            } else {
                AccessFlags::X_OK
            };
            if path.is_absolute() && found.nlink() > 0 && !path.starts_with("/proc/self") {
                held.push(OpenFile { path, inode: found.ino(), rights });
            }
        }
    }
    let checker = fork::in_child(&[], || {
        let may_have = |file: &OpenFile| {
            file.path.metadata().is_ok_and(|found| {
                found.ino() == file.inode
                    && (found.uid() == owner.account.uid.as_raw() || access(&file.path, file.rights).is_ok())
            })
        };
        i32::from(owner.become_owner().is_err() || !held.iter().all(may_have))
    })?;
    // The path is not named: it may come from the job's variables, and every user can read this message.
    ensure!(
        waitpid(checker, None)? == WaitStatus::Exited(checker, 0),
        "{} may not open one of its files",
        owner.account.name
    );
    Ok(())
}

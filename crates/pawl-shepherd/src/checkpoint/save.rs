//! Saving a job's processes, with the site's script or else with CRIU.

use crate::process::owner::Owner;
use crate::record::{self, Spec};
use crate::self_check::is_nearly_full;
use crate::site::script::{self, ScriptResult};
use anyhow::{Context, bail, ensure};
use pawl_host::disk::Space;
use pawl_model::job::Process;
use pawl_wire::frame;
use procfs::process::FDTarget;
use std::collections::{HashMap, HashSet};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::Command;

/// Writing the memory of a large job takes long.
pub const SECONDS: u64 = 3600;
/// Beside the image: the files that the job had opened.
pub const PROCESS: &str = "process";

pub fn site_command(
    template: &[String],
    spec: &Spec,
    owner: &Owner,
    folder: &Path,
    session: u32,
    stop: bool,
) -> Result<Command, String> {
    let launch = &spec.launch;
    let values = [
        ("%jobid", launch.full_id.clone()),
        ("%sid", session.to_string()),
        ("%taskid", "1".into()),
        ("%uid", owner.account.uid.to_string()),
        ("%gid", owner.account.gid.to_string()),
        ("%login", launch.user.to_string()),
        ("%owner", launch.user.to_string()),
        ("%group", launch.group.to_string()),
        ("%path", folder.display().to_string()),
        ("%signal", if stop { "15" } else { "0" }.into()),
    ];
    let fill =
        |word: &String| values.iter().find(|(name, _)| name == word).map_or(word.clone(), |(_, value)| value.clone());
    let mut command = script::trusted(template[0].as_ref())?;
    command.args(template[1..].iter().map(fill));
    Ok(command)
}

/// CRIU's messages quote the job's paths and commands, and every user can read why a checkpoint failed. So this only
/// names the log, which root alone can read.
pub fn require_success(result: ScriptResult, log: &Path) -> anyhow::Result<()> {
    let Some(failure) = result.failure() else { return Ok(()) };
    if let Ok(mut file) = std::fs::File::options().append(true).create(true).open(log) {
        let _ = std::io::Write::write_all(&mut file, result.written.errors.as_bytes());
    }
    bail!("criu {failure}; its log is {}", log.display())
}

/// The members must be frozen. CRIU would leave out those that have left the script's tree, and it would
/// restore a socket that has a path by removing, as root, whatever that path then leads to.
fn require_savable(members: &[i32]) -> anyhow::Result<()> {
    let processes: Vec<_> = members.iter().filter_map(|pid| procfs::process::Process::new(*pid).ok()).collect();
    let stats: HashMap<i32, _> =
        processes.iter().filter_map(|process| Some((process.pid, process.stat().ok()?))).collect();
    let tops = stats.values().filter(|stat| !stats.contains_key(&stat.ppid)).count();
    ensure!(tops == 1, "it has tasks or daemons that are not descendants of its script");
    let has_path = |socket: &procfs::net::UnixNetEntry| {
        socket.path.as_ref().is_some_and(|path| !path.as_os_str().as_encoded_bytes().starts_with(b"@"))
    };
    let named: HashSet<u64> =
        procfs::net::unix()?.iter().filter(|socket| has_path(socket)).map(|socket| socket.inode).collect();
    let namespaces = |process: &procfs::process::Process| {
        let all = process.namespaces().ok()?.0;
        Some(["user", "net"].map(|kind| all.get(std::ffi::OsStr::new(kind)).map(|namespace| namespace.identifier)))
    };
    let usual = namespaces(&procfs::process::Process::myself()?);
    for process in &processes {
        ensure!(namespaces(process) == usual, "it runs a container");
        for open in process.fd()?.flatten() {
            match open.target {
                FDTarget::Socket(inode) if named.contains(&inode) => bail!("it has a Unix socket in the file system"),
                FDTarget::Path(path) if path.as_os_str().as_encoded_bytes().ends_with(b" (deleted)") => {
                    bail!("it has a deleted file open")
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// Leaves the job frozen. CRIU must not end it: the image is not on disk yet, and the end of a resumed job kills all in
/// its namespace, CRIU too.
fn dump(spec: &Spec, folder: &Path, session: u32) -> anyhow::Result<()> {
    ensure!(nix::unistd::geteuid().is_root(), "CRIU needs an agent that is root");
    ensure!(
        std::env::split_paths(pawl_host::SAFE_PATH).any(|folder| folder.join("criu").exists()),
        "criu is not installed on {}",
        spec.host()
    );
    let (cgroup, freezer) =
        spec.cgroup().and_then(|cgroup| Some((cgroup, cgroup.freezer()?))).context("the node has no freezer")?;
    cgroup.freeze(true)?;
    let members = cgroup.members();
    require_savable(&members)?;
    // A job that was resumed before has numbers of its own.
    let mut command = script::plain("nsenter".as_ref());
    command.args(["--pid", "--mount", "--target", &members[0].to_string()]);
    command.args(["criu", "dump", "--tree", &session.to_string(), "--leave-running", "--manage-cgroups=ignore"]);
    command.args(["--file-locks", "--ghost-limit=0", "--log-file=dump.log", "--freeze-cgroup"]).arg(freezer);
    command.arg("--images-dir").arg(folder);
    let result = script::run(command, SECONDS);
    // The folder is removed after a failure, so the log is kept with the run's record.
    let kept = record::tasks(&spec.record);
    if result.failure().is_some() {
        std::fs::create_dir_all(&kept)?;
        let _ = std::fs::copy(folder.join("dump.log"), kept.join("dump.log"));
    }
    require_success(result, &kept.join("dump.log"))
}

/// The command line that saves the job in place of CRIU, if the site has one.
pub fn site_script(spec: &Spec, stop: bool) -> Option<&[String]> {
    spec.site.checkpoint_and_stop.as_deref().filter(|_| stop).or(spec.site.checkpoint.as_deref())
}

/// After a failure the job still runs. One that is to stop may stay frozen as it was saved, for the caller to kill.
/// Returns the script's process number, as the script knows it.
pub fn save(spec: &Spec, owner: &Owner, process: &Process, stop: bool, script_seconds: u64) -> anyhow::Result<u32> {
    let saved = replace_image(spec, owner, process, stop, script_seconds);
    if (!stop || saved.is_err())
        && let Some(cgroup) = spec.cgroup()
    {
        let _ = cgroup.freeze(false);
    }
    saved
}

/// The old image stays until the new one is on disk.
fn replace_image(
    spec: &Spec,
    owner: &Owner,
    process: &Process,
    stop: bool,
    script_seconds: u64,
) -> anyhow::Result<u32> {
    let session = spec
        .launch
        .resumes
        .as_ref()
        .filter(|_| spec.site.restart.is_none())
        .map_or(process.session, |image| image.session);
    let fresh = spec.image.with_added_extension("new");
    let _ = std::fs::remove_dir_all(&fresh);
    let write = || {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&fresh)?;
        std::fs::write(fresh.join(PROCESS), frame::encode(process)?)?;
        let Some(template) = site_script(spec, stop) else {
            return dump(spec, &fresh, session);
        };
        ensure!(spec.site.restart.is_some(), "the node has a script for checkpoints, and none for restarts");
        let result = script::run_trusted(site_command(template, spec, owner, &fresh, session, stop), script_seconds);
        if let Some(why) = result.failure() {
            bail!("the site's script {why}: {:.400}", result.written.errors.trim());
        }
        Ok(())
    };
    if let Err(error) = write() {
        let _ = std::fs::remove_dir_all(&fresh);
        return Err(error);
    }
    rustix::fs::syncfs(std::fs::File::open(&fresh)?)?;
    // The disk is the spool's, without which the node takes no jobs. But the image may be all that is left of a stopped job.
    if !stop && Space::at(&fresh).is_ok_and(is_nearly_full) {
        let _ = std::fs::remove_dir_all(&fresh);
        bail!("its image would leave the node's disk nearly full");
    }
    std::fs::create_dir_all(&spec.image)?;
    rustix::fs::renameat_with(
        rustix::fs::CWD,
        &fresh,
        rustix::fs::CWD,
        &spec.image,
        rustix::fs::RenameFlags::EXCHANGE,
    )?;
    Ok(std::fs::remove_dir_all(fresh).map(|()| session)?)
}

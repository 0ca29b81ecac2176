//! Saving a job's processes, with the site's script or else with CRIU.

use crate::process::owner::Owner;
use crate::record::Spec;
use crate::site::script::{self as site, Ran};
use anyhow::{Context, bail, ensure};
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
    let mut command = site::trusted(template[0].as_ref())?;
    command.args(template[1..].iter().map(fill));
    Ok(command)
}

/// CRIU's own words for a failure.
pub fn explain(ran: Ran, log: &Path) -> anyhow::Result<()> {
    let Some(failure) = ran.failure() else { return Ok(()) };
    let said = std::fs::read_to_string(log).unwrap_or_default() + &ran.said[1];
    let errors: Vec<_> =
        said.lines().filter_map(|line| Some(line.split_once("Error (")?.1.split_once("): ")?.1)).collect();
    bail!("criu {failure}: {:.400}", if errors.is_empty() { said.trim().into() } else { errors.join("; ") })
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
                    bail!("it has {} open", path.display())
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
    let mut command = site::plain("nsenter".as_ref());
    command.args(["--pid", "--mount", "--target", &members[0].to_string()]);
    command.args(["criu", "dump", "--tree", &session.to_string(), "--leave-running", "--manage-cgroups=ignore"]);
    command.args(["--file-locks", "--ghost-limit=0", "--log-file=dump.log", "--freeze-cgroup"]).arg(freezer);
    command.arg("--images-dir").arg(folder);
    explain(site::run(command, SECONDS), &folder.join("dump.log"))
}

/// After a failure the job still runs. One that is to stop may stay frozen as it was saved, for the caller to kill.
/// Returns the script's process number, as the script knows it.
pub fn save(spec: &Spec, owner: &Owner, process: &Process, stop: bool) -> anyhow::Result<u32> {
    let saved = replace_image(spec, owner, process, stop);
    if !stop || saved.is_err() {
        spec.cgroup().inspect(|cgroup| drop(cgroup.freeze(false)));
    }
    saved
}

/// The old image stays until the new one is on disk.
fn replace_image(spec: &Spec, owner: &Owner, process: &Process, stop: bool) -> anyhow::Result<u32> {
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
        let Some(template) = spec.site.checkpoint_and_stop.as_ref().filter(|_| stop).or(spec.site.checkpoint.as_ref())
        else {
            return dump(spec, &fresh, session);
        };
        ensure!(spec.site.restart.is_some(), "the node has a script for checkpoints, and none for restarts");
        let ran = site_command(template, spec, owner, &fresh, session, stop)
            .map_or_else(Ran::refused, |command| site::run(command, SECONDS));
        ran.failure().map_or(Ok(()), |why| bail!("the site's script {why}: {:.400}", ran.said[1].trim()))
    };
    write().inspect_err(|_| drop(std::fs::remove_dir_all(&fresh)))?;
    rustix::fs::syncfs(std::fs::File::open(&fresh)?)?;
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

//! Clearing up after a shepherd that was killed, or that went down with its node.

use crate::launch::local_scratch::LOCAL;
use crate::launch::removal::remove_tree;
use crate::launch::{aux_file, job_folder};
use crate::process::fork::HELPER_SECONDS;
use crate::process::owner::Owner;
use crate::record::{RunRecord, Spec};
use crate::shared_memory::segments;
use anyhow::Context;
use pawl_model::job::Process;
use std::fs::File;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// The name under which the executable calls `run`.
pub const NAME: &str = "pawl-cleanup";
/// How long the end of a job waits for its folder to go. The removal goes on afterwards.
const PATIENCE: Duration = Duration::from_secs(60);
/// A live shepherd keeps a spare folder for far less.
const SPARE_SECONDS: i64 = 5;

/// For an agent, once no process of the job is left. Blocks, and returns what to log if there was a folder.
pub fn clear(spec: &Spec) -> Option<String> {
    aux_file::remove(spec);
    let folder = job_folder::claimed_path(spec);
    folder.symlink_metadata().ok()?;
    let shown = folder.display();
    if spec.image.exists() {
        return Some(format!("its folder {shown} is kept for its checkpoint"));
    }
    run_as_owner(spec, &[]);
    // Its owner may have no right to the folder above it.
    let _ = std::fs::remove_dir(&folder);
    Some(match folder.symlink_metadata() {
        Ok(_) => {
            format!("its files are kept on {} in {shown}, as they were never copied or cannot be removed", spec.host())
        }
        Err(_) => format!("removed {shown}, which its shepherd had left"),
    })
}

/// For an agent. Blocks.
pub fn remove_segments(spec: &Spec, ids: &[i32]) {
    if !ids.is_empty() {
        run_as_owner(spec, ids);
    }
}

fn run_as_owner(spec: &Spec, segments: &[i32]) {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(NAME).arg(&spec.record).args(segments.iter().map(i32::to_string));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    if let Ok(mut child) = command.spawn() {
        let began = Instant::now();
        while child.try_wait().is_ok_and(|status| status.is_none()) && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(10));
        }
        std::thread::spawn(move || child.wait());
    }
}

/// Becomes the owner of the job whose record is the first argument. Removes the System V segments that the other
/// arguments name, or else the job's folder but for what exists only there.
pub fn run() -> anyhow::Result<()> {
    let path = PathBuf::from(std::env::args_os().nth(1).context("no record was named")?);
    let record = RunRecord::read(&path)?;
    let spec = record.spec.context("the record has no job in it")?;
    Owner::of(&spec.launch)?.become_owner()?;
    nix::unistd::alarm::set(HELPER_SECONDS);
    let ids: Vec<i32> = std::env::args_os().skip(2).filter_map(|id| id.to_str()?.parse().ok()).collect();
    if !ids.is_empty() {
        segments::remove(&ids);
        return Ok(());
    }
    let folder = job_folder::claimed_path(&spec);
    let kept = never_copied(&folder, record.process.as_ref());
    if kept.is_empty() {
        return Ok(remove_tree(&folder)?);
    }
    for entry in std::fs::read_dir(&folder)? {
        let path = entry?.path();
        if !kept.contains(&path) {
            let _ = remove_tree(&path);
        }
    }
    Ok(())
}

/// They are not copied now, since the job may already have run again and delivered newer files.
fn never_copied(folder: &Path, process: Option<&Process>) -> Vec<PathBuf> {
    let Some(process) = process else { return Vec::new() };
    let mut kept = Vec::new();
    for (spool, delivery) in [&process.output, &process.error].into_iter().zip(&process.deliveries) {
        let is_only_copy = delivery.as_ref().is_some_and(|delivery| !delivery.is_live);
        if is_only_copy && std::fs::metadata(spool).is_ok_and(|found| found.len() > 0) {
            kept.push(spool.into());
        }
    }
    if std::fs::read_dir(folder.join(LOCAL)).is_ok_and(|mut entries| entries.next().is_some()) {
        kept.push(folder.join(LOCAL));
    }
    kept
}

/// Removes the folders that shepherds were keeping between two jobs when they were killed, and returns their paths.
pub fn clear_spare_folders(temporary: &Path) -> Vec<PathBuf> {
    let mut removed = Vec::new();
    let Ok(entries) = std::fs::read_dir(temporary) else { return removed };
    for entry in entries.map_while(Result::ok) {
        let name = entry.file_name();
        let shepherd = name.to_str().and_then(|name| name.strip_prefix(job_folder::SPARE)?.parse::<u32>().ok());
        if shepherd.is_none() {
            continue;
        }
        let path = entry.path();
        let flags = nix::libc::O_DIRECTORY | nix::libc::O_NOFOLLOW;
        let Ok(folder) = File::options().read(true).custom_flags(flags).open(&path) else { continue };
        let is_stale = folder.metadata().is_ok_and(|found| pawl_host::now() - found.ctime() > SPARE_SECONDS);
        if is_stale && job_folder::remove_if_unused(&folder, &path).is_ok() {
            removed.push(path);
        }
    }
    removed
}

//! One job at a time on one host. The shepherd is the job's parent: it starts the script as its owner,
//! enforces its limits, ends all its processes, and writes its end to disk. It has one thread,
//! and it outlives its agent. Whatever touches the job's files or streams is a child that has become
//! the owner.

mod affinity;
pub mod cgroup;
mod checkpoint;
mod files;
mod launch;
mod lifecycle;
mod process;
pub mod record;
mod site;
mod spares;
mod tasks;
mod usage;

pub use files::server as errand;
pub use launch::job_folder::discard_image;
pub use launch::mpi::{ADDRESSES, LAUNCHER};
pub use lifecycle::handover as desk;
pub use process::tree::{kill_intruders, kill_orphans};
pub use site::script::Site;

use anyhow::Context;
use nix::sys::signal::SigSet;
use record::{Entry, RunRecord};
use rustix::process::{WaitOptions, wait};
use spares::Spares;
use std::os::fd::AsFd;

/// Runs the attempts that the agent hands over on standard input, one after another.
pub fn run() -> anyhow::Result<()> {
    pawl_host::daemon::detach()?;
    pawl_host::daemon::allow_usual_files()?;
    nix::sys::prctl::set_name(c"pawl-shepherd")?;
    nix::sys::prctl::set_child_subreaper(true)?;
    process::owner::allow_locked_memory();
    process::owner::restore_inherited_signals();
    let desk = std::io::stdin().as_fd().try_clone_to_owned()?;
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    let mut spares = Spares::default();
    let mut largest_child = 0;
    while let Some((record_path, listener)) = desk::next_job(&desk) {
        let spec = RunRecord::read(&record_path)?.spec.context("the record has no job in it")?;
        let leaves_traces = spec.launch.local_scratch.is_some() || spec.launch.resumes.is_some();
        let mut record = record::Writer::open(&record_path)?;
        // From here on, the job counts as having run.
        record.append(&Entry::Launching)?;
        spares = lifecycle::shepherd::Watch::begin(spec, record, listener.try_clone()?, spares)?.run()?;
        // A SIGTERM that came too late for this job must not be taken for the next one's.
        SigSet::empty().thread_set_mask()?;
        let has_children = wait(WaitOptions::NOHANG).is_ok();
        if leaves_traces || has_children || !usage::is_unbiased(&mut largest_child) || !desk::say_free(&desk, listener)
        {
            break;
        }
        if !desk::calls_within(&desk, spares::KEPT_FOR) {
            spares = Spares::default();
        }
    }
    Ok(())
}

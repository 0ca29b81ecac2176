//! One attempt, from the handover by the agent to the report of its end.

mod blame;
mod copy;
mod deadline;
mod end;
mod epilogue;
pub mod handover;
mod hooks;
mod look_up;
mod node_lists;
mod orders;
mod phase;
mod reporter;
mod reuse;
mod shepherd;
mod start;

use crate::launch::aux_file;
use crate::process::fork;
use crate::record::{self, Entry, RunRecord, Spec};
use anyhow::Context;
use nix::sys::signal::SigSet;
use pawl_model::job::{Ending, Failure};
use reporter::Reporter;
use shepherd::Shepherd;
use std::os::fd::AsFd;

/// Runs the attempts that the agent hands over on standard input, one after another.
pub fn run() -> anyhow::Result<()> {
    pawl_host::daemon::detach()?;
    pawl_host::daemon::allow_usual_files()?;
    nix::sys::prctl::set_name(c"pawl-shepherd")?;
    nix::sys::prctl::set_child_subreaper(true)?;
    crate::process::limits::allow_locked_memory();
    fork::restore_inherited_signals();
    let agent = std::io::stdin().as_fd().try_clone_to_owned()?;
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    let mut reuse = reuse::Reuse::default();
    while let Some((path, listener)) = handover::next_job(&agent) {
        let mut spec = RunRecord::read(&path)?.spec.context("the record has no job in it")?;
        let mut record = record::Writer::open(&path)?;
        // From here on, the job counts as having run.
        record.append(&Entry::Launching)?;
        let reporter = Reporter::new(spec.launch.run, record, listener)?;
        run_attempt(&mut spec, reporter, &mut reuse)?;
        // A SIGTERM that came too late for this job must not be taken for the next one's.
        SigSet::empty().thread_set_mask()?;
        if look_up::is_stuck() || !reuse.is_possible_after(&spec) || !handover::say_free(&agent) {
            break;
        }
        reuse.await_next_job(&agent);
    }
    Ok(())
}

fn run_attempt(spec: &mut Spec, mut reporter: Reporter, reuse: &mut reuse::Reuse) -> anyhow::Result<()> {
    let signals = shepherd::watch_signals()?;
    let prepared = look_up::owner(spec, &mut reporter, &signals).and_then(|owner| start::prepare(spec, owner, reuse));
    let mut ending = match prepared {
        Ok(prepared) => {
            aux_file::write(spec);
            let ending = Shepherd::start(spec, prepared, &mut reporter, signals).supervise(reuse)?;
            aux_file::remove(spec);
            ending
        }
        Err(failure) => never_started(spec, failure),
    };
    blame::settle(spec, &mut ending);
    if spec.launch.checkpoints.is_allowed && !end::awaits_resumption(spec, &ending.outcome) {
        let _ = std::fs::remove_dir_all(&spec.image);
    }
    let end = reporter.report_end(ending);
    if let Some(cgroup) = spec.cgroup() {
        cgroup.destroy();
    }
    reporter.secure(end, &spec.record)
}

fn never_started(spec: &Spec, failure: Failure) -> Ending {
    let usage = spec.launch.resumes.as_ref().map(|image| image.usage).unwrap_or_default();
    Ending { usage, ..failure.into() }
}

//! One job on one host. The shepherd is the job's parent: it starts the script as its owner,
//! enforces its limits, ends all its processes, and writes its end to disk. It has one thread,
//! and it outlives its agent. Whatever touches the job's files or streams is a child that has become
//! the owner.

pub mod cgroup;
mod checkpoint;
mod courier;
mod delivery;
mod display;
mod environment;
pub mod errand;
mod family;
mod hooks;
mod keeper;
mod launch;
mod local_scratch;
mod login;
mod meter;
mod mpi;
mod opening;
mod output;
mod prologue;
pub mod record;
mod resume;
mod scratch;
pub mod site;
mod staging;
mod tidy;
mod tree;
mod user;
mod watch;

pub use family::{kill_intruders, kill_orphans};
pub use mpi::{ADDRESSES, LAUNCHER};
pub use scratch::discard_image;

use anyhow::Context;
use record::{Entry, RunRecord};
use std::os::fd::AsFd;
use std::path::Path;

/// Runs the attempt in a record. Standard input is the socket on which the agent reaches it.
pub fn run(record_path: &Path) -> anyhow::Result<()> {
    pawl_host::daemon::detach()?;
    pawl_host::daemon::allow_usual_files()?;
    nix::sys::prctl::set_name(c"pawl-shepherd")?;
    let listener = std::io::stdin().as_fd().try_clone_to_owned()?.into();
    let spec = RunRecord::read(record_path)?.spec.context("the record has no job in it")?;
    let mut record = record::Writer::open(record_path)?;
    // From here on, the job counts as having run.
    record.append(&Entry::Launching)?;
    watch::Watch::begin(spec, record, listener)?.run()
}

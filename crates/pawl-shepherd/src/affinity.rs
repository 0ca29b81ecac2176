//! Where the shepherd itself runs.
//!
//! In a run of brief jobs it keeps to its job's CPUs. They are free just when it has work, and a child that is born
//! elsewhere has to be moved under a lock that every cgroup shares. Any longer job could crowd it out there.

use crate::cgroup::Cpus;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::cell::Cell;

thread_local! {
    /// The CPUs that it was started with, while it keeps to fewer.
    static USUAL: Cell<Option<CpuSet>> = const { Cell::new(None) };
}

/// A failure costs only time.
pub fn keep_to(Cpus { cpus, .. }: &Cpus) {
    let Some(usual) = USUAL.get().or_else(|| sched_getaffinity(None).ok()) else { return };
    USUAL.set(Some(usual));
    let mut wanted = CpuSet::new();
    cpus.iter().map(|cpu| *cpu as usize).filter(|cpu| *cpu < CpuSet::MAX_CPU).for_each(|cpu| wanted.set(cpu));
    let _ = sched_setaffinity(None, &wanted);
}

/// A child must call this too: the kernel would hold it to those CPUs even after its cpuset has got more.
pub fn release() {
    if let Some(usual) = USUAL.take() {
        let _ = sched_setaffinity(None, &usual);
    }
}

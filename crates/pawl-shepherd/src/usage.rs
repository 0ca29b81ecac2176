//! What a job has used, and whether that is more than it may.

use crate::process::tree::Family;
use crate::record::Spec;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use pawl_model::job::{ExceededLimit, Outcome, Usage};
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Meter {
    pub usage: Usage,
    /// Walltime is `banked` and, while the clock runs, the time since `running_since`.
    banked: Duration,
    running_since: Option<Instant>,
    /// From before a checkpoint.
    earlier_cpu_ms: u64,
    /// Of the jobs that this shepherd has run before.
    others_cpu_ms: u64,
    most_file_cache: u64,
}

/// Why the job is over, and the line for its errors.
pub type Overrun = (Outcome, String);

/// The CPU time of all the children that have been collected, and the memory of the largest.
fn reaped() -> (u64, u64) {
    getrusage(UsageWho::RUSAGE_CHILDREN).map_or((0, 0), |used| {
        ((used.user_time() + used.system_time()).num_milliseconds() as u64, used.max_rss() as u64 * 1024)
    })
}

/// The kernel never forgets the largest child. Every job starts as a copy of its shepherd, so a
/// child that was no larger than the shepherd does not distort the next job's figure. `accepted` is the
/// size that was last judged.
pub fn is_unbiased(accepted: &mut u64) -> bool {
    let largest = reaped().1;
    let own = || procfs::process::Process::myself().and_then(|own| own.statm());
    std::mem::replace(accepted, largest) == largest
        || own().is_ok_and(|own| largest <= own.resident * procfs::page_size())
}

impl Meter {
    pub fn new(usage: Usage) -> Self {
        Self {
            usage,
            banked: Duration::from_millis(usage.wall_ms),
            earlier_cpu_ms: usage.cpu_ms,
            others_cpu_ms: reaped().0,
            ..Self::default()
        }
    }

    pub fn walltime(&self) -> Duration {
        self.banked + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn run_clock(&mut self, runs: bool) {
        self.banked = self.walltime();
        self.running_since = runs.then(Instant::now);
    }

    /// None if the clock stands, or there is no limit.
    pub fn time_left(&self, spec: &Spec) -> Option<Duration> {
        let limit =
            spec.launch.limits.walltime.filter(|_| spec.launch.position == 0 && self.running_since.is_some())?;
        Some(Duration::from_secs(limit).saturating_sub(self.walltime()))
    }

    /// From the job's cgroup as far as it has one, else from its processes.
    pub fn sample(&mut self, spec: &Spec, family: Option<&mut Family>) {
        let processes = family.map(Family::members).unwrap_or_default();
        let (reaped_ms, largest) = reaped();
        let cpu_ms = spec.cgroup().and_then(|cgroup| cgroup.cpu_ms()).unwrap_or_else(|| {
            let ticks: u64 =
                processes.iter().map(|stat| stat.utime + stat.stime + (stat.cutime + stat.cstime).max(0) as u64).sum();
            ticks * 1000 / procfs::ticks_per_second() + reaped_ms.saturating_sub(self.others_cpu_ms)
        });
        let memory = match spec.cgroup().and_then(|cgroup| cgroup.memory()) {
            // The kernel's peak catches what samples miss, but counts the file cache too.
            Some(counts) => {
                self.most_file_cache = self.most_file_cache.max(counts.file_cache);
                let unseen = counts
                    .peak
                    .map_or(largest, |peak| peak.saturating_sub(self.most_file_cache).max(largest.min(peak)));
                counts.held.max(unseen)
            }
            None => largest.max(processes.iter().map(|stat| stat.rss * procfs::page_size()).sum()),
        };
        let virtual_memory = processes.iter().map(|stat| stat.vsize).fold(0, u64::saturating_add);
        self.usage = Usage {
            wall_ms: self.walltime().as_millis() as u64,
            cpu_ms: self.usage.cpu_ms.max(self.earlier_cpu_ms + cpu_ms),
            memory: self.usage.memory.max(memory),
            virtual_memory: self.usage.virtual_memory.max(virtual_memory).max(memory),
            ..self.usage
        };
    }

    pub fn overrun(&self, spec: &Spec) -> Option<Overrun> {
        // Any use at all exceeds a limit of zero.
        for (name, most) in [("cput", spec.launch.limits.cpu_time), ("pcput", spec.launch.limits.process_cpu_time)] {
            if most == Some(0) {
                let notice = format!("=>> PBS: job killed: {name} {} exceeded limit 0", self.usage.cpu_ms / 1000 + 1);
                return Some((Outcome::Exceeded(ExceededLimit::CpuTime), notice));
            }
        }
        let cpu_seconds = self.usage.cpu_ms / 1000;
        let virtual_kb = self.usage.virtual_memory / 1024;
        let walltime = spec.launch.limits.walltime.filter(|_| self.time_left(spec) == Some(Duration::ZERO));
        let limits = [
            (ExceededLimit::Walltime, walltime, self.walltime().as_secs() + 1, ""),
            (ExceededLimit::CpuTime, spec.launch.limits.cpu_time, cpu_seconds, ""),
            (ExceededLimit::VirtualMemory, spec.launch.limits.virtual_memory.map(|most| most / 1024), virtual_kb, "kb"),
        ];
        let passed = limits.into_iter().find_map(|(allowance, most, used, unit)| {
            let said = format!(
                "{} {used}{unit} exceeded limit {}{unit}",
                allowance.resource(),
                most.filter(|most| used > *most)?
            );
            Some((Outcome::Exceeded(allowance), format!("=>> PBS: job killed: {said}")))
        });
        passed.or_else(|| out_of_memory(spec))
    }
}

pub fn out_of_memory(spec: &Spec) -> Option<Overrun> {
    let counts = spec.cgroup().filter(|cgroup| cgroup.has_run_out_of_memory())?.memory().unwrap_or_default();
    let limit = spec.terms.memory.filter(|_| !spec.terms.is_soft);
    let node = spec.host();
    let peak = counts.peak.or(limit).unwrap_or(counts.held) / 1024;
    // The kernel charges in batches, so a job is stopped a little short of its limit.
    let why = match limit.map(|bytes| bytes / 1024).filter(|limit| peak + 4096 >= *limit) {
        Some(limit) => format!("mem exceeded limit {limit}kb on node {node}, with a peak of {peak}kb"),
        None => format!("node {node} ran out of mem, with the job at a peak of {peak}kb"),
    };
    Some((Outcome::OutOfMemory(why.clone()), format!("=>> PBS: job killed: {why}")))
}

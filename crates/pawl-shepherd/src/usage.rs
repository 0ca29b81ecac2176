//! What a job has used, and whether that is more than it may.

use crate::process::tree::ProcessTree;
use crate::record::Spec;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use pawl_model::job::{ExceededLimit, Outcome, Usage};
use procfs::process::{Process, Stat};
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

/// A limit that the job has passed.
pub struct Overrun {
    pub outcome: Outcome,
    /// The line for the job's error file.
    pub notice: String,
    /// The limit is the one that all jobs with no `mem` share.
    pub is_of_pool: bool,
}

impl Overrun {
    pub fn new(outcome: Outcome, why: &str) -> Self {
        Self { outcome, notice: format!("=>> PBS: job killed: {why}"), is_of_pool: false }
    }
}

/// What the kernel has counted of all the children that this process has collected.
#[derive(Default)]
pub struct Reaped {
    cpu_ms: u64,
    /// The memory of the largest, in bytes.
    pub largest: u64,
}

pub fn reaped() -> Reaped {
    let Ok(used) = getrusage(UsageWho::RUSAGE_CHILDREN) else { return Reaped::default() };
    Reaped {
        cpu_ms: (used.user_time() + used.system_time()).num_milliseconds() as u64,
        largest: used.max_rss() as u64 * 1024,
    }
}

/// Without the shepherd's helpers, which have its address space since they have executed no other program.
fn virtual_memory(processes: &[Stat]) -> u64 {
    if processes.is_empty() {
        return 0;
    }
    let layout = |stat: &Stat| (stat.startcode, stat.endcode, stat.startstack);
    let own = Process::myself().and_then(|own| own.stat()).ok().as_ref().map(layout);
    processes.iter().filter(|stat| Some(layout(stat)) != own).map(|stat| stat.vsize).fold(0, u64::saturating_add)
}

impl Meter {
    pub fn new(usage: Usage) -> Self {
        Self {
            usage,
            banked: Duration::from_millis(usage.wall_ms),
            earlier_cpu_ms: usage.cpu_ms,
            others_cpu_ms: reaped().cpu_ms,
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
            spec.launch.limits.walltime.filter(|_| spec.launch.is_first_node() && self.running_since.is_some())?;
        Some(Duration::from_secs(limit).saturating_sub(self.walltime()))
    }

    /// From the job's cgroup as far as it has one, else from its processes.
    pub fn sample(&mut self, spec: &Spec, tree: Option<&mut ProcessTree>) {
        let processes = tree.map(ProcessTree::members).unwrap_or_default();
        let Reaped { cpu_ms: reaped_ms, largest } = reaped();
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
        let virtual_memory = virtual_memory(&processes);
        self.usage = Usage {
            wall_ms: self.walltime().as_millis() as u64,
            cpu_ms: self.usage.cpu_ms.max(self.earlier_cpu_ms + cpu_ms),
            memory: self.usage.memory.max(memory),
            virtual_memory: self.usage.virtual_memory.max(virtual_memory).max(memory),
            ..self.usage
        };
    }

    pub fn overrun(&self, spec: &Spec) -> Option<Overrun> {
        if let Some(overrun) = limit_of_zero(spec) {
            return Some(overrun);
        }
        let limits = spec.launch.limits;
        if let Some(most) = limits.walltime
            && self.time_left(spec) == Some(Duration::ZERO)
        {
            let why = format!("walltime {} exceeded limit {most}", self.walltime().as_secs() + 1);
            return Some(Overrun::new(Outcome::Exceeded(ExceededLimit::Walltime), &why));
        }
        let cpu_seconds = self.usage.cpu_ms / 1000;
        if let Some(most) = limits.cpu_time
            && cpu_seconds > most
        {
            let why = format!("cput {cpu_seconds} exceeded limit {most}");
            return Some(Overrun::new(Outcome::Exceeded(ExceededLimit::CpuTime), &why));
        }
        let virtual_kb = self.usage.virtual_memory / 1024;
        let of_chunks = spec.launch.dialect.pick(spec.launch.allocation.virtual_memory, None);
        if let Some(most) = limits.virtual_memory.into_iter().chain(of_chunks).min()
            && virtual_kb > most / 1024
        {
            let why = format!("vmem {virtual_kb}kb exceeded limit {}kb", most / 1024);
            return Some(Overrun::new(Outcome::Exceeded(ExceededLimit::VirtualMemory), &why));
        }
        out_of_memory(spec)
    }
}

/// A time limit of zero is passed at once, whatever has been measured. The first node ends the job on all of them.
pub fn limit_of_zero(spec: &Spec) -> Option<Overrun> {
    let limits = spec.launch.limits;
    let times = [
        ("walltime", limits.walltime, ExceededLimit::Walltime),
        ("cput", limits.cpu_time, ExceededLimit::CpuTime),
        ("pcput", limits.process_cpu_time, ExceededLimit::CpuTime),
    ];
    let (name, _, kind) = times.into_iter().find(|(_, most, _)| *most == Some(0) && spec.launch.is_first_node())?;
    Some(Overrun::new(Outcome::Exceeded(kind), &format!("{name} exceeded limit 0")))
}

pub fn out_of_memory(spec: &Spec) -> Option<Overrun> {
    let counts = spec.cgroup().filter(|cgroup| cgroup.has_run_out_of_memory())?.memory().unwrap_or_default();
    let limit = spec.terms.memory.filter(|_| !spec.terms.is_soft);
    let node = spec.host();
    let peak = counts.peak.or(limit).unwrap_or(counts.held) / 1024;
    // The kernel charges in batches, so a job is stopped a little short of its limit.
    let why = match limit.map(|bytes| bytes / 1024).filter(|limit| peak + 4096 >= *limit) {
        Some(limit) => format!("mem exceeded limit {limit}kb on node {node}, with a peak of {peak}kb"),
        None if spec.terms.is_in_pool => return Some(pool_overrun(spec, peak)),
        None => format!("node {node} ran out of mem, with the job at a peak of {peak}kb"),
    };
    Some(Overrun::new(Outcome::OutOfMemory(why.clone()), &why))
}

/// For a job that names no `mem`, and has used memory that is promised to others.
pub fn pool_overrun(spec: &Spec, peak_kb: u64) -> Overrun {
    let why = format!(
        "node {} ran out of mem for jobs that ask for none, with the job at a peak of {peak_kb}kb",
        spec.host()
    );
    Overrun { is_of_pool: true, ..Overrun::new(Outcome::OutOfMemory(why.clone()), &why) }
}

//! The kernel's limits on each process of a job: what every job gets, and what its request lowers.

use super::signals;
use crate::config::{NamedLimit, NamedResource};
use nix::sys::signal::{SigSet, Signal};
use pawl_model::Dialect;
use pawl_model::job::Limits;
use pawl_model::message::Launch;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const UNLIMITED: u64 = u64::MAX;

#[derive(Clone, Copy, Debug)]
struct Limit {
    resource: Resource,
    soft: u64,
    hard: u64,
}

impl Limit {
    fn current(resource: Resource) -> Self {
        let Rlimit { current, maximum } = getrlimit(resource);
        Self { resource, soft: current.unwrap_or(UNLIMITED), hard: maximum.unwrap_or(UNLIMITED) }
    }

    fn set(self) -> rustix::io::Result<()> {
        let finite = |amount: u64| Some(amount).filter(|amount| *amount != UNLIMITED);
        setrlimit(self.resource, Rlimit { current: finite(self.soft), maximum: finite(self.hard) })
    }

    fn capped_at(self, most: u64) -> Self {
        Self { soft: self.soft.min(most), hard: self.hard.min(most), ..self }
    }

    /// Where the hard limit cannot be raised, it is the most that can be had.
    fn set_nearest(self) -> rustix::io::Result<()> {
        self.set().or_else(|_| self.capped_at(Self::current(self.resource).hard).set())
    }
}

/// For a shepherd, and so for its jobs and the site's scripts. RDMA pins memory, which still counts against a job's `mem`.
pub fn allow_locked_memory() {
    let _ = Limit { resource: Resource::Memlock, soft: UNLIMITED, hard: UNLIMITED }.set_nearest();
}

#[derive(Debug, Default)]
pub struct ProcessLimits {
    limits: Vec<Limit>,
    ignores_cpu_signal: bool,
}

impl ProcessLimits {
    /// It starts from the caller's own limits. `open_files` is the soft limit that the agent was started with.
    pub fn new(launch: &Launch, open_files: u64, named: &[NamedLimit]) -> Self {
        let mut limits = Self::default();
        // What the originals' start-up files give.
        limits.raise(Resource::Nofile, open_files.max(launch.dialect.pick(16_384, 32_768)));
        limits.raise(Resource::Stack, launch.dialect.pick(UNLIMITED, 12 << 20));
        for NamedLimit { resource, soft, hard } in named {
            let limit = limits.entry(match resource {
                NamedResource::Core => Resource::Core,
                NamedResource::LockedMemory => Resource::Memlock,
                NamedResource::OpenFiles => Resource::Nofile,
                NamedResource::Processes => Resource::Nproc,
                NamedResource::Stack => Resource::Stack,
            });
            limit.soft = *soft;
            limit.hard = *hard;
        }
        limits.lower(Resource::Fsize, launch.limits.file_size);
        limits.lower(Resource::Rss, launch.limits.process_memory);
        limits.lower_cpu_time(launch);
        match launch.dialect {
            Dialect::OpenPbs => limits.lower_memory_as_openpbs(launch),
            Dialect::Torque => limits.lower_memory_as_torque(launch.limits),
        }
        limits
    }

    /// The kernel sends SIGXCPU at the soft limit and SIGKILL at the hard one. Neither may take the kill delay away.
    fn lower_cpu_time(&mut self, launch: &Launch) {
        let of_job = launch.limits.cpu_time;
        let of_process = launch.limits.process_cpu_time;
        let soft = match of_process {
            Some(seconds) if of_job.is_none_or(|of_job| seconds < of_job) => {
                self.lower(Resource::Cpu, Some(seconds.saturating_add(launch.kill_delay.unwrap_or_default())));
                Some(seconds)
            }
            // The shepherd enforces `cput`, which comes first. The limit only tells programs how long they have.
            _ => {
                let shown = launch.dialect.pick(of_job, of_process);
                self.ignores_cpu_signal = shown.is_some();
                shown
            }
        };
        if let Some(seconds) = soft {
            let limit = self.entry(Resource::Cpu);
            limit.soft = limit.soft.min(seconds);
        }
    }

    fn lower_memory_as_openpbs(&mut self, launch: &Launch) {
        self.lower(Resource::Rss, launch.allocation.memory);
        self.lower(Resource::As, launch.allocation.virtual_memory.or(launch.limits.virtual_memory));
        self.lower(Resource::As, launch.limits.process_virtual_memory);
    }

    fn lower_memory_as_torque(&mut self, request: Limits) {
        self.lower(Resource::Data, request.process_memory);
        // The address space always has room for `pmem` and a stack.
        let stack = self.entry(Resource::Stack).soft;
        let least = request.process_memory.map_or(0, |data| data.checked_add(stack).unwrap_or(data));
        for most in [request.virtual_memory, request.process_virtual_memory] {
            self.lower(Resource::As, most.map(|most| most.max(least)));
        }
    }

    fn entry(&mut self, resource: Resource) -> &mut Limit {
        let place = self.limits.iter().position(|limit| limit.resource == resource).unwrap_or(self.limits.len());
        if place == self.limits.len() {
            self.limits.push(Limit::current(resource));
        }
        &mut self.limits[place]
    }

    fn raise(&mut self, resource: Resource, least: u64) {
        let limit = self.entry(resource);
        limit.soft = limit.soft.max(least);
        limit.hard = limit.hard.max(least);
    }

    fn lower(&mut self, resource: Resource, most: Option<u64>) {
        if let Some(most) = most {
            let limit = self.entry(resource);
            *limit = limit.capped_at(most);
        }
    }

    /// Raises the caller's hard limits as far as `apply` will need. Only root can, so this comes before the change of user.
    pub fn raise_hard_limits(&self) {
        for limit in &self.limits {
            let current = Limit::current(limit.resource);
            if limit.hard > current.hard {
                let _ = Limit { hard: limit.hard, ..current }.set();
            }
        }
    }

    /// Sets them on the caller. It makes only system calls.
    pub fn apply(&self) -> rustix::io::Result<()> {
        if self.ignores_cpu_signal {
            signals::ignore(nix::libc::SIGXCPU);
            // Fortran's runtime sets a fatal handler, whatever it inherits.
            let _ = SigSet::from(Signal::SIGXCPU).thread_block();
        }
        self.limits.iter().try_for_each(|limit| limit.set_nearest())
    }
}

//! A job's cgroup, in either version. All of them lie below the agent's, which holds them together to the node's memory.
//! Those of jobs that name no `mem` lie one level further down, in the pool, which has a limit of its own.

mod devices;
mod filter;
mod scope;
mod v1;
mod v2;

pub use devices::{Device, DevicePolicy};
pub use scope::STOP_SIGNAL;

use pawl_host::oom::KillOrder;
use serde::{Deserialize, Serialize};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The name of the pool.
const POOL: &str = "no-mem";

/// Where a cgroup is, or is to be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Folder {
    One(v1::V1),
    Two(v2::V2),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CgroupLimits {
    pub cpus: Option<Cpus>,
    pub memory: Option<u64>,
    pub is_soft: bool,
    /// On top of `memory`; None for any amount.
    pub swap: Option<u64>,
    pub devices: Option<DevicePolicy>,
    /// The job has been promised no memory. `memory` may still limit it.
    #[serde(default)]
    pub is_in_pool: bool,
}

impl CgroupLimits {
    pub fn kill_order(&self) -> KillOrder {
        if self.is_in_pool { KillOrder::First } else { KillOrder::Usual }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cpus {
    pub cpus: Vec<u32>,
    /// The NUMA nodes that its memory must come from. With none, the kernel takes the nearest that has room.
    pub nodes: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryCounts {
    /// What cannot be dropped: anonymous and shared memory, and swap.
    pub held: u64,
    /// The part of `held` that is shared memory, such as files in a tmpfs. It can outlive every process.
    pub shared: u64,
    /// The part of `held` that is in swap.
    pub swapped: u64,
    /// What cannot go to swap.
    pub locked: u64,
    pub file_cache: u64,
    /// Of both together. Version 2 has it from Linux 5.19.
    pub peak: Option<u64>,
}

/// Something that a node cannot enforce.
pub struct Lack {
    /// `cpus`, `memory`, `swap` or `devices`.
    pub what: &'static str,
    pub why: &'static str,
}

pub trait Cgroup {
    fn create(&self, terms: &CgroupLimits) -> io::Result<()>;
    /// Zero is the caller, which must have one thread.
    fn admit(&self, pid: i32) -> io::Result<()>;
    fn pin(&self, cpus: &Cpus) -> io::Result<()>;
    /// Returns once all have stopped. Version 1 delivers even SIGKILL only after the thaw.
    fn freeze(&self, is_frozen: bool) -> io::Result<()>;
    fn freezer(&self) -> Option<&Path>;
    fn cpu_ms(&self) -> Option<u64>;
    fn memory(&self) -> Option<MemoryCounts>;
    fn has_run_out_of_memory(&self) -> bool;
    /// The folder that its memory is counted in.
    fn memory_folder(&self) -> Option<&Path>;
    /// Lets all of a suspended job's memory go to swap, or takes that back.
    fn allow_swapping_out(&self, terms: &CgroupLimits, is_allowed: bool) -> io::Result<()>;
    fn folders(&self) -> Vec<&Path>;

    /// For the agent's own, and for the pool: holds all its jobs together to so many bytes of memory, and of swap on top of that.
    fn limit_all(&self, memory: Option<u64>, swap: Option<u64>) -> io::Result<()>;
    fn inherited_memory_limit(&self) -> Option<u64>;
    fn lacks(&self) -> Vec<Lack>;

    fn members(&self) -> Vec<i32> {
        let listed = self.folders().into_iter().find_map(|folder| read(folder, "cgroup.procs")).unwrap_or_default();
        listed.lines().filter_map(|pid| pid.parse().ok()).filter(|pid| *pid > 0).collect()
    }

    /// Fails while it has a process or a child.
    fn remove(&self) -> io::Result<()> {
        let mut result = Ok(());
        for folder in self.folders() {
            if let Err(error) = std::fs::remove_dir(folder)
                && error.kind() != io::ErrorKind::NotFound
            {
                result = Err(error);
            }
        }
        result
    }

    /// Removes it, killing whatever is still in it.
    fn destroy(&self) {
        within(Duration::from_secs(1), || {
            let is_removed = self.remove().is_ok();
            if !is_removed {
                self.kill_all();
            }
            is_removed
        });
    }

    /// Frozen, none can fork or give its number to another before it is killed.
    fn kill_all(&self) {
        within(Duration::from_secs(5), || {
            let is_empty = self.members().is_empty();
            if !is_empty {
                let _ = self.freeze(true);
                let pids = self.members().into_iter().map(nix::unistd::Pid::from_raw);
                for pid in pids {
                    let _ = nix::sys::signal::kill(pid, nix::sys::signal::SIGKILL);
                }
                let _ = self.freeze(false);
            }
            is_empty
        });
    }
}

impl Folder {
    /// For the agent's own, once it has no job: with whatever a shepherd has yet to remove, or died before it could.
    pub fn remove_with_children(&self) -> io::Result<()> {
        for parent in [&self.pool(), self] {
            let children = parent.open().folders().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
            for child in children {
                let _ = std::fs::remove_dir(child.path());
            }
        }
        self.open().remove()
    }

    /// For the agent's own: the cgroup that holds the jobs that name no `mem`.
    pub fn pool(&self) -> Self {
        match self {
            Self::One(one) => Self::One(one.pool()),
            Self::Two(two) => Self::Two(two.child(POOL)),
        }
    }

    pub fn open(&self) -> &dyn Cgroup {
        match self {
            Self::One(one) => one,
            Self::Two(two) => two,
        }
    }

    pub fn child(&self, name: &str, terms: &CgroupLimits) -> Self {
        match self {
            Self::One(one) => Self::One(one.child(name, terms)),
            Self::Two(two) if terms.is_in_pool => Self::Two(two.child(POOL).child(name)),
            Self::Two(two) => Self::Two(two.child(name)),
        }
    }
}

/// The folder of this process's own cgroup for a controller of version 1, or with None in version 2.
fn own(controller: Option<&str>) -> Option<PathBuf> {
    let process = procfs::process::Process::myself().ok()?;
    let is_it = |cgroup: &procfs::ProcessCGroup| {
        controller.map_or(cgroup.hierarchy == 0, |name| cgroup.controllers.iter().any(|own| own == name))
    };
    let path = process.cgroups().ok()?.into_iter().find(is_it)?.pathname;
    let mounts = process.mountinfo().ok()?.0.into_iter().rev();
    let mut mounts = mounts.filter(|mount| {
        controller.map_or(mount.fs_type == "cgroup2", |name| {
            mount.fs_type == "cgroup" && mount.super_options.contains_key(name)
        })
    });
    mounts.find_map(|mount| {
        Some(mount.mount_point.join(Path::new(&path).strip_prefix(&mount.root).ok()?))
            .filter(|folder| folder.join("cgroup.procs").exists())
    })
}

/// The version 2 cgroup that a process was started in. An agent leaves that for a scope, but a limit on its unit, such as
/// `MemoryMax=`, is meant for its jobs.
#[derive(Clone)]
pub struct Origin(Option<PathBuf>);

impl Origin {
    pub fn of_this_process() -> Self {
        Self(own(None))
    }

    pub fn memory_limit(&self) -> Option<u64> {
        self.0.as_ref()?.ancestors().filter_map(|folder| number(folder, "memory.max")).min()
    }
}

pub fn version() -> Option<u8> {
    ["memory", "cpuset"].into_iter().find_map(|name| own(Some(name))).map(|_| 1).or_else(|| own(None).map(|_| 2))
}

/// Makes the cgroup in which an agent's jobs get theirs.
pub fn claim(tag: &str) -> Result<Folder, String> {
    let name = format!("pawl.{tag}");
    let unit = format!("pawl-agent-{tag}.scope");
    let claimed = match version() {
        Some(1) => {
            // Jobs can be confined without it.
            if scope::is_in_login_session() && nix::unistd::geteuid().is_root() {
                let _ = scope::enter(&unit, "");
            }
            v1::V1::claim(&name).map(Folder::One)
        }
        Some(_) => v2::V2::claim(&name, &unit).map(Folder::Two),
        None => return Err("no cgroups are mounted".into()),
    };
    claimed.map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied if !nix::unistd::geteuid().is_root() => "the agent is not root".into(),
        _ => error.to_string(),
    })
}

fn explain(what: String, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {what}: {error}"))
}

fn make(folder: &Path) -> io::Result<()> {
    let made = std::fs::create_dir(folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) });
    made.map_err(|error| explain(format!("make {}", folder.display()), error))
}

fn write(folder: &Path, file: &str, value: impl ToString) -> io::Result<()> {
    let path = folder.join(file);
    let value = value.to_string();
    let written =
        std::fs::File::options().write(true).open(&path).and_then(|mut file| file.write_all(value.as_bytes()));
    written.map_err(|error| explain(format!("write {value} to {}", path.display()), error))
}

fn read(folder: &Path, file: &str) -> Option<String> {
    // These files claim to be empty. With room and a bound, that is not asked, nor are they read a few bytes at a time.
    let mut text = String::with_capacity(4096);
    std::fs::File::open(folder.join(file)).ok()?.take(u64::MAX).read_to_string(&mut text).ok()?;
    text.truncate(text.trim_end().len());
    Some(text)
}

fn number(folder: &Path, file: &str) -> Option<u64> {
    read(folder, file)?.parse().ok()
}

/// From lines of `KEY VALUE`.
fn keyed(lines: &str, key: &str) -> Option<u64> {
    lines.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse().ok())
}

fn list(numbers: &[u32]) -> String {
    numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

pub(crate) fn within(patience: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    loop {
        if holds() {
            return true;
        } else if began.elapsed() > patience {
            return false;
        }
        std::thread::sleep((began.elapsed() / 4).max(Duration::from_micros(200)));
    }
}

/// A process in the middle of slow I/O stops only when that ends, which is not waited for.
fn await_freeze(is_frozen: impl FnMut() -> bool) -> io::Result<()> {
    if within(Duration::from_secs(1), is_frozen) { Ok(()) } else { Err(io::Error::other("some processes do not stop")) }
}

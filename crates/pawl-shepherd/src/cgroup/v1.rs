//! Version 1: a tree for each controller, any of which may be missing.

use super::{
    Cgroup, CgroupLimits, Cpus, Lack, MemoryCounts, POOL, await_freeze, keyed, list, make, number, own, read, write,
};
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};

const SWAP_LIMIT: &str = "memory.memsw.limit_in_bytes";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct V1 {
    freezer: Option<PathBuf>,
    memory: Option<PathBuf>,
    cpuacct: Option<PathBuf>,
    cpuset: Option<PathBuf>,
    devices: Option<PathBuf>,
}

/// A new cpuset has no CPUs and no memory, and takes no process until it has.
fn inherit(cpuset: &Path, file: &str) -> io::Result<()> {
    write(
        cpuset,
        &format!("cpuset.{file}"),
        read(&cpuset.join(".."), &format!("cpuset.effective_{file}")).unwrap_or_default(),
    )
}

impl V1 {
    pub fn claim(name: &str) -> io::Result<Self> {
        let made = ["freezer", "memory", "cpuacct", "cpuset", "devices"].map(|controller| {
            let folder = own(Some(controller)).ok_or(io::ErrorKind::NotFound)?.join(name);
            make(&folder)?;
            match controller {
                "cpuset" => inherit(&folder, "cpus").and_then(|()| inherit(&folder, "mems"))?,
                // Before Linux 5.11, a parent's limit counts only with this.
                "memory" => {
                    let _ = write(&folder, "memory.use_hierarchy", 1);
                    make(&folder.join(POOL))?;
                }
                _ => {}
            }
            Ok::<_, io::Error>(folder)
        });
        if made.iter().all(Result::is_err) {
            return Err(made
                .into_iter()
                .filter_map(Result::err)
                .find(|error| error.kind() != io::ErrorKind::NotFound)
                .unwrap_or(io::ErrorKind::NotFound.into()));
        }
        let [freezer, memory, cpuacct, cpuset, devices] = made.map(Result::ok);
        if let Some(folder) = cpuset.as_ref().filter(|_| cpuset == memory) {
            inherit(&folder.join(POOL), "cpus")?;
            inherit(&folder.join(POOL), "mems")?;
        }
        Ok(Self { freezer, memory, cpuacct, cpuset, devices })
    }

    /// It exists only in the tree for memory.
    pub fn pool(&self) -> Self {
        let memory = self.memory.as_ref().map(|folder| folder.join(POOL));
        Self { memory, freezer: None, cpuacct: None, cpuset: None, devices: None }
    }

    /// Only in the trees that these terms need.
    pub fn child(&self, name: &str, terms: &CgroupLimits) -> Self {
        // Where controllers share a tree, a process can be in only one folder of it.
        let pooled = self.memory.as_ref().filter(|_| terms.is_in_pool);
        let below = |folder: &Option<PathBuf>, is_needed: bool| match pooled {
            Some(memory) if is_needed && folder.as_ref() == pooled => Some(memory.join(POOL).join(name)),
            _ => folder.as_ref().filter(|_| is_needed).map(|folder| folder.join(name)),
        };
        Self {
            freezer: below(&self.freezer, true),
            memory: below(&self.memory, true),
            cpuacct: below(&self.cpuacct, true),
            cpuset: below(&self.cpuset, terms.cpus.is_some()),
            devices: below(&self.devices, terms.devices.is_some()),
        }
    }
}

impl Cgroup for V1 {
    fn create(&self, terms: &CgroupLimits) -> io::Result<()> {
        for folder in self.folders() {
            make(folder)?;
        }
        if let Some(cpus) = &terms.cpus {
            self.pin(cpus)?;
        }
        match (&self.memory, terms.memory, terms.swap) {
            (Some(folder), Some(bytes), _) if terms.is_soft => write(folder, "memory.soft_limit_in_bytes", bytes)?,
            (Some(folder), Some(bytes), swap) => {
                write(folder, "memory.limit_in_bytes", bytes)?;
                match swap {
                    Some(swap) if folder.join(SWAP_LIMIT).exists() => {
                        write(folder, SWAP_LIMIT, bytes.saturating_add(swap))?
                    }
                    Some(0) => write(folder, "memory.swappiness", 0)?,
                    _ => {}
                }
            }
            _ => {}
        }
        let Some((folder, policy)) = self.devices.as_ref().zip(terms.devices.as_ref()) else { return Ok(()) };
        let Some(rules) = policy.allowed_alone() else {
            return policy.denied.iter().try_for_each(|device| write(folder, "devices.deny", device.rule()));
        };
        write(folder, "devices.deny", "a")?;
        for rule in rules {
            // A rule is refused if the parent lacks the device, and the job then rightly does too.
            let _ = write(folder, "devices.allow", rule);
        }
        Ok(())
    }

    fn admit(&self, pid: i32) -> io::Result<()> {
        // Moving only the calling thread spares the kernel a lock that stalls every fork.
        self.folders()
            .into_iter()
            .try_for_each(|folder| write(folder, if pid == 0 { "tasks" } else { "cgroup.procs" }, pid))
    }

    fn pin(&self, Cpus { cpus, nodes }: &Cpus) -> io::Result<()> {
        let Some(folder) = &self.cpuset else { return Ok(()) };
        write(folder, "cpuset.cpus", list(cpus))?;
        if nodes.is_empty() { inherit(folder, "mems") } else { write(folder, "cpuset.mems", list(nodes)) }
    }

    fn freeze(&self, is_frozen: bool) -> io::Result<()> {
        let folder = self.freezer().ok_or(io::ErrorKind::Unsupported)?;
        let state = if is_frozen { "FROZEN" } else { "THAWED" };
        write(folder, "freezer.state", state)?;
        await_freeze(|| read(folder, "freezer.state").as_deref() == Some(state))
    }

    fn freezer(&self) -> Option<&Path> {
        self.freezer.as_deref()
    }

    fn cpu_ms(&self) -> Option<u64> {
        Some(number(self.cpuacct.as_ref()?, "cpuacct.usage")? / 1_000_000)
    }

    fn memory(&self) -> Option<MemoryCounts> {
        let folder = self.memory.as_ref()?;
        let stat = read(folder, "memory.stat")?;
        let [rss, shared, swapped, cache, locked] =
            ["total_rss", "total_shmem", "total_swap", "total_cache", "total_unevictable"]
                .map(|key| keyed(&stat, key).unwrap_or(0));
        let peak =
            number(folder, "memory.memsw.max_usage_in_bytes").or_else(|| number(folder, "memory.max_usage_in_bytes"));
        let held = rss + shared + swapped;
        Some(MemoryCounts { held, shared, swapped, locked, file_cache: cache.saturating_sub(shared), peak })
    }

    fn memory_folder(&self) -> Option<&Path> {
        self.memory.as_deref()
    }

    /// This version limits memory and swap together, so it never keeps a job's memory out of swap.
    fn allow_swapping_out(&self, _: &CgroupLimits, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn has_run_out_of_memory(&self) -> bool {
        self.memory.as_ref().and_then(|folder| keyed(&read(folder, "memory.oom_control")?, "oom_kill")) > Some(0)
    }

    fn folders(&self) -> Vec<&Path> {
        let mut all: Vec<&Path> = [&self.freezer, &self.memory, &self.cpuacct, &self.cpuset, &self.devices]
            .into_iter()
            .flatten()
            .map(PathBuf::as_path)
            .collect();
        all.dedup();
        all
    }

    fn limit_all(&self, memory: Option<u64>, swap: Option<u64>) -> io::Result<()> {
        let Some(folder) = &self.memory else { return Ok(()) };
        // The limit with swap can never be the lower one, so it is lifted first. Some kernels do not have it.
        let counts_swap = write(folder, SWAP_LIMIT, -1).is_ok();
        write(folder, "memory.limit_in_bytes", memory.map_or("-1".into(), |bytes| bytes.to_string()))?;
        if counts_swap
            && let Some(memory) = memory
            && let Some(swap) = swap
        {
            write(folder, SWAP_LIMIT, memory.saturating_add(swap))?;
        }
        Ok(())
    }

    fn inherited_memory_limit(&self) -> Option<u64> {
        keyed(&read(self.memory.as_ref()?.parent()?, "memory.stat")?, "hierarchical_memory_limit")
    }

    fn lacks(&self) -> Vec<Lack> {
        let checks = [
            (self.cpuset.is_none(), Lack { what: "cpus", why: "no cpuset controller" }),
            (self.memory.is_none(), Lack { what: "memory", why: "no memory controller" }),
            (
                self.memory.as_ref().is_some_and(|folder| !folder.join(SWAP_LIMIT).exists()),
                Lack { what: "swap", why: "the kernel does not count it" },
            ),
            (self.devices.is_none(), Lack { what: "devices", why: "no devices controller" }),
        ];
        checks.into_iter().filter_map(|(holds, lack)| holds.then_some(lack)).collect()
    }
}

//! Version 2: one tree, in which a cgroup holds either processes or children with controllers.

use super::{
    Cgroup, CgroupLimits, Cpus, Lack, MemoryCounts, POOL, await_freeze, filter, keyed, list, make, number, own, read,
    scope, within, write,
};
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Where the processes of the agent's cgroup go, so that it can have children.
const DAEMONS: &str = "pawl-daemons";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct V2 {
    folder: PathBuf,
    has_cpuset: bool,
    has_memory: bool,
    has_swap: bool,
    has_filter: bool,
}

fn enable_controllers(folder: &Path) -> io::Result<()> {
    let offered = read(folder, "cgroup.controllers").unwrap_or_default();
    let wanted = offered.split(' ').filter(|name| matches!(*name, "cpuset" | "memory"));
    wanted.into_iter().try_for_each(|name| write(folder, "cgroup.subtree_control", format!("+{name}")))
}

impl V2 {
    pub fn claim(name: &str, scope: &str) -> io::Result<Self> {
        if Path::new("/run/systemd/system").exists() {
            scope::enter(scope, DAEMONS)?;
        }
        let start = own(None).ok_or(io::ErrorKind::NotFound)?;
        let top = start.parent().filter(|_| start.ends_with(DAEMONS)).unwrap_or(&start);
        // The root of the whole tree has no type, and is exempt.
        if top.join("cgroup.type").exists() {
            make(&top.join(DAEMONS))?;
            within(Duration::from_secs(2), || {
                let members = read(top, "cgroup.procs").unwrap_or_default();
                for pid in members.lines() {
                    let _ = write(&top.join(DAEMONS), "cgroup.procs", pid);
                }
                members.is_empty()
            });
        }
        let folder = top.join(name);
        enable_controllers(top)?;
        for parent in [&folder, &folder.join(POOL)] {
            make(parent)?;
            enable_controllers(parent)?;
        }
        let [has_cpuset, has_memory, has_swap] =
            ["cpuset.cpus", "memory.max", "memory.swap.max"].map(|file| folder.join(file).exists());
        Ok(Self { folder, has_cpuset, has_memory, has_swap, has_filter: filter::is_possible() })
    }

    pub fn child(&self, name: &str) -> Self {
        Self { folder: self.folder.join(name), ..*self }
    }
}

impl Cgroup for V2 {
    fn create(&self, terms: &CgroupLimits) -> io::Result<()> {
        make(&self.folder)?;
        if let Some(cpus) = &terms.cpus {
            self.pin(cpus)?;
        }
        if let Some(bytes) = terms.memory.filter(|_| self.has_memory) {
            write(&self.folder, if terms.is_soft { "memory.low" } else { "memory.max" }, bytes)?;
            if self.has_swap
                && !terms.is_soft
                && let Some(bytes) = terms.swap
            {
                write(&self.folder, "memory.swap.max", bytes)?;
            }
        }
        if self.has_filter
            && let Some(policy) = &terms.devices
        {
            filter::attach(&self.folder, policy)?;
        }
        Ok(())
    }

    fn admit(&self, pid: i32) -> io::Result<()> {
        write(&self.folder, "cgroup.procs", pid)
    }

    fn pin(&self, Cpus { cpus, nodes }: &Cpus) -> io::Result<()> {
        for (file, numbers) in [("cpuset.cpus", cpus), ("cpuset.mems", nodes)] {
            if self.has_cpuset && !numbers.is_empty() {
                write(&self.folder, file, list(numbers))?;
            }
        }
        Ok(())
    }

    fn freeze(&self, is_frozen: bool) -> io::Result<()> {
        write(&self.folder, "cgroup.freeze", u8::from(is_frozen))?;
        await_freeze(|| {
            !is_frozen || read(&self.folder, "cgroup.events").and_then(|events| keyed(&events, "frozen")) == Some(1)
        })
    }

    fn freezer(&self) -> Option<&Path> {
        self.folder.join("cgroup.freeze").exists().then_some(&self.folder)
    }

    fn cpu_ms(&self) -> Option<u64> {
        Some(keyed(&read(&self.folder, "cpu.stat")?, "usage_usec")? / 1000)
    }

    fn memory(&self) -> Option<MemoryCounts> {
        let stat = read(&self.folder, "memory.stat")?;
        let [anonymous, shared, file, locked] =
            ["anon", "shmem", "file", "unevictable"].map(|key| keyed(&stat, key).unwrap_or(0));
        let swapped = number(&self.folder, "memory.swap.current").unwrap_or(0);
        Some(MemoryCounts {
            held: anonymous + shared + swapped,
            shared,
            swapped,
            locked,
            file_cache: file.saturating_sub(shared),
            peak: number(&self.folder, "memory.peak"),
        })
    }

    fn memory_folder(&self) -> Option<&Path> {
        self.has_memory.then_some(&self.folder)
    }

    fn allow_swapping_out(&self, terms: &CgroupLimits, is_allowed: bool) -> io::Result<()> {
        if self.has_swap
            && !terms.is_soft
            && let Some(memory) = terms.memory
            && let Some(swap) = terms.swap
        {
            write(&self.folder, "memory.swap.max", if is_allowed { swap.saturating_add(memory) } else { swap })?;
        }
        Ok(())
    }

    fn has_run_out_of_memory(&self) -> bool {
        read(&self.folder, "memory.events").and_then(|events| keyed(&events, "oom_kill")) > Some(0)
    }

    fn folders(&self) -> Vec<&Path> {
        vec![&self.folder]
    }

    fn limit_all(&self, memory: Option<u64>, swap: Option<u64>) -> io::Result<()> {
        let text = |bytes: Option<u64>| bytes.map_or("max".into(), |bytes| bytes.to_string());
        write(&self.folder, "memory.max", text(memory))?;
        if self.has_swap {
            write(&self.folder, "memory.swap.max", text(swap))?;
        }
        Ok(())
    }

    fn inherited_memory_limit(&self) -> Option<u64> {
        self.folder.ancestors().skip(1).filter_map(|folder| number(folder, "memory.max")).min()
    }

    fn lacks(&self) -> Vec<Lack> {
        let checks = [
            (!self.has_cpuset, Lack { what: "cpus", why: "no cpuset controller" }),
            (!self.has_memory, Lack { what: "memory", why: "no memory controller" }),
            (self.has_memory && !self.has_swap, Lack { what: "swap", why: "the kernel does not count it" }),
            (!self.has_filter, Lack { what: "devices", why: "the agent may not load a device program" }),
        ];
        checks.into_iter().filter_map(|(holds, lack)| holds.then_some(lack)).collect()
    }
}

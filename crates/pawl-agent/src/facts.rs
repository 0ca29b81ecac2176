//! What this machine has.

use anyhow::Context;
use pawl_model::Name;
use pawl_model::node::{HostFacts, HostSample};
use pawl_model::resource::Resources;
use pawl_model::value::{Size, Value};
use procfs::{Current, LoadAverage, Meminfo};

pub fn detect(name: &Name, declared: Option<Resources>) -> anyhow::Result<HostFacts> {
    let physical_cpus = std::thread::available_parallelism().context("cannot count the CPUs")?.get() as u64;
    let physical_memory = Meminfo::current().context("cannot read the size of memory")?.mem_total;
    let detected = [("ncpus", Value::count(physical_cpus)), ("mem", Value::Size(Size::in_kb(physical_memory)))];
    let mut resources = declared.unwrap_or_else(|| detected.into_iter().collect());
    resources.set_default(&"arch".into(), &Value::text("linux"));
    let system = nix::sys::utsname::uname()?;
    let system = [system.sysname(), (**name).as_ref(), system.release(), system.machine()]
        .map(|word| word.to_string_lossy())
        .join(" ");
    let boot = procfs::sys::kernel::random::boot_id().context("cannot read the boot id")?.trim().into();
    Ok(HostFacts { resources, physical_cpus, physical_memory, system, boot })
}

/// With the name that the server knows this host by.
pub fn rename(facts: &mut HostFacts, name: &Name) {
    ["host", "vnode"].into_iter().for_each(|resource| facts.resources.set(resource, Value::Text(name.clone())));
}

pub fn sample() -> HostSample {
    let memory = Meminfo::current().ok();
    HostSample {
        load_hundredths: LoadAverage::current().map_or(0, |load| (load.one * 100.0) as u64),
        free_memory: memory.as_ref().and_then(|memory| memory.mem_available).unwrap_or(0),
        swap: memory.map_or(0, |memory| memory.swap_total),
    }
}

//! What the server tells this machine by, from any other that has a copy of its key.

use pawl_host::home::NodeHome;
use pawl_model::node::MachineId;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

pub fn detect(folder: &NodeHome) -> std::io::Result<MachineId> {
    let boot = read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    // Containers share a boot and their hardware, and may have their homes at one path.
    let found = folder.0.metadata()?;
    let made = found.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let origin = made.map_or(u128::from(found.dev()), |time| time.as_nanos());
    Ok(MachineId {
        instance: digest(&format!("{boot} {} {origin}", found.ino())),
        boot: digest(&boot),
        hardware: digest(&format!("{} {}", hardware(), folder.0.canonicalize()?.display())),
    })
}

/// Only root can read the board's UUID, and some machines have none. An image may bring the same machine id to many.
fn hardware() -> String {
    if let Some(uuid) = read("/sys/class/dmi/id/product_uuid") {
        return uuid;
    }
    let interfaces = std::fs::read_dir("/sys/class/net").into_iter().flatten().flatten().map(|entry| entry.path());
    let physical = interfaces.filter(|interface| interface.join("device").exists());
    let address = physical.filter_map(|interface| read(interface.join("address"))).min();
    format!("{} {}", read("/etc/machine-id").unwrap_or_default(), address.unwrap_or_default())
}

fn read(path: impl AsRef<Path>) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim().into())
}

fn digest(text: &str) -> u64 {
    pawl_wire::keys::digest(text.as_bytes()).0[..8].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

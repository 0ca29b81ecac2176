//! Which disks a job's temporary folders are on.

use super::survey::Top;
use crate::disk_use::OPEN_FOLDERS;
use crate::record::Spec;
use crate::shared_memory::{self, is_on_same_device, knows_birth, look_at};
use nix::unistd::Uid;
use pawl_host::disk::Space;
use pawl_host::file_system;
use rustix::fs::{AtFlags, CWD, Statx};
use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

/// The local file systems that show no block device.
const LOCAL_KINDS: [&str; 7] = ["tmpfs", "ramfs", "rootfs", "overlay", "btrfs", "zfs", "bcachefs"];

/// As `MAJOR:MINOR`. They are read once for all of a shepherd's jobs.
static OTHER_DEVICES: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let mounts = procfs::process::Process::myself().and_then(|own| own.mountinfo());
    let others = mounts.into_iter().flatten().filter(|mount| !LOCAL_KINDS.contains(&mount.fs_type.as_str()));
    others.map(|mount| mount.majmin).collect()
});

pub struct Disk {
    pub tops: Vec<Top>,
    /// Since the job began.
    pub most_free_bytes: u64,
    pub most_free_inodes: u64,
    /// When it was last seen with room, or else when the job began.
    pub last_well: SystemTime,
}

/// The mounts are asked before `statfs`, which waits for a file server. A `/tmp` that hangs must not hold up every job.
fn is_on_network(path: &Path, found: &Statx) -> bool {
    (found.stx_dev_major == 0 && OTHER_DEVICES.contains(&format!("0:{}", found.stx_dev_minor)))
        || file_system::is_on_network(path)
}

/// Without those on the network, which other nodes write to as well. A folder that the job's `local_scratch` hides is
/// left out too, since what shows there is in the job's own folder.
pub fn find(spec: &Spec, owner: Uid, local_scratch: Option<&Path>) -> Vec<Disk> {
    let mut disks: Vec<Disk> = Vec::new();
    for path in spec.scratch.parent().into_iter().chain(OPEN_FOLDERS.map(Path::new)) {
        let Ok(path) = path.canonicalize() else { continue };
        let is_known = disks.iter().flat_map(|disk| &disk.tops).any(|top| top.path == path);
        if is_known || local_scratch.is_some_and(|place| path.starts_with(place)) {
            continue;
        }
        let Some(found) = look_at(CWD, path.as_os_str(), AtFlags::STATX_DONT_SYNC) else { continue };
        let known_disk = disks.iter().position(|disk| is_on_same_device(&disk.tops[0].found, &found));
        if known_disk.is_none() && is_on_network(&path, &found) {
            continue;
        }
        let is_in_memory =
            known_disk.map_or_else(|| file_system::is_in_memory(&path), |at| disks[at].tops[0].is_in_memory);
        let mut top = Top { is_in_memory, path, found, older: None };
        if !knows_birth(&found) {
            top.older = top.open().and_then(|folder| shared_memory::list(folder, &found, owner));
        }
        if let Some(at) = known_disk {
            disks[at].tops.push(top);
        } else if let Ok(space) = Space::at(&top.path) {
            disks.push(Disk {
                tops: vec![top],
                most_free_bytes: space.free_bytes,
                most_free_inodes: space.free_inodes,
                last_well: SystemTime::now(),
            });
        }
    }
    disks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_system_of_an_unknown_kind_is_left_out_before_it_is_asked() {
        let is_left_out =
            |path: &str| is_on_network(path.as_ref(), &look_at(CWD, path.as_ref(), AtFlags::empty()).unwrap());
        assert!(is_left_out("/proc"));
        assert!(!is_left_out("/dev/shm"));
    }
}

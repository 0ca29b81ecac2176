//! What kind of file system a path is on.

use std::path::Path;

const LUSTRE: u32 = 0x0BD0_0BD0;
const GPFS: u32 = 0x4750_4653;
const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58F6;
const EXT4: u32 = 0x0000_EF53;
const XFS: u32 = 0x5846_5342;

/// What `statfs` reports for the file systems that several hosts can mount.
const NETWORK_FILE_SYSTEMS: [u32; 16] = [
    0x0000_6969, // NFS
    0x0000_517B, // SMB
    0xFE53_4D42, // SMB 2
    0xFF53_4D42, // CIFS
    LUSTRE,
    GPFS,
    0x00C3_6400, // CephFS
    0x1983_0326, // BeeGFS
    0xAAD7_AAEA, // PanFS
    0x1803_1977, // WekaFS
    0x5346_414F, // OpenAFS
    0x6B41_4653, // The kernel's AFS
    0x0116_1970, // GFS2
    0x7461_636F, // OCFS2
    0x0102_1997, // 9P
    0x6573_5546, // FUSE, as for GlusterFS and sshfs
];

fn kind(path: &Path) -> Option<u32> {
    nix::sys::statfs::statfs(path).ok().map(|found| found.filesystem_type().0 as u32)
}

pub fn is_on_network(path: &Path) -> bool {
    kind(path).is_some_and(|kind| NETWORK_FILE_SYSTEMS.contains(&kind))
}

/// Whether hosts that append to this file at once may overwrite each other. A client of most network file systems writes
/// where it last saw the file end, also over what the file server itself has added since.
pub fn may_lose_appends(path: &Path) -> bool {
    match kind(path) {
        Some(LUSTRE | GPFS) => false,
        Some(kind) if NETWORK_FILE_SYSTEMS.contains(&kind) => true,
        _ => is_nfs_server(),
    }
}

fn is_nfs_server() -> bool {
    std::fs::read("/proc/fs/nfsd/threads").is_ok_and(|count| count.trim_ascii() != b"0")
}

pub fn is_in_memory(path: &Path) -> bool {
    matches!(kind(path), Some(TMPFS | RAMFS))
}

/// Whether its only quotas are those that `quotactl` knows of.
pub fn has_only_kernel_quotas(path: &Path) -> bool {
    matches!(kind(path), Some(EXT4 | XFS | TMPFS))
}

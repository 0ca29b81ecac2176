//! System V shared memory. A segment outlives the process that made it, and does not show which job that was.

use nix::libc;
use nix::unistd::Uid;
use std::time::SystemTime;

pub(super) struct Segment {
    pub id: i32,
    pub bytes: u64,
    /// The process that made it, and the last that attached or detached it.
    users: [i32; 2],
    attachments: u64,
    pub creator: u32,
    /// When it was made, or its mode or owner changed, in whole seconds.
    changed: u64,
}

/// One line of `/proc/sysvipc/shm`.
fn parse(line: &str) -> Option<Segment> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let [_, id, _, bytes, first, last, attachments, _, _, creator, _, _, _, changed, ..] = words[..] else {
        return None;
    };
    Some(Segment {
        id: id.parse().ok()?,
        bytes: bytes.parse().ok()?,
        users: [first.parse().ok()?, last.parse().ok()?],
        attachments: attachments.parse().ok()?,
        creator: creator.parse().ok()?,
        changed: changed.parse().ok()?,
    })
}

pub(super) fn all() -> Vec<Segment> {
    std::fs::read_to_string("/proc/sysvipc/shm").unwrap_or_default().lines().filter_map(parse).collect()
}

fn is_alive(pid: i32) -> bool {
    procfs::process::Process::new(pid).and_then(|process| process.stat()).is_ok_and(|stat| stat.state != 'Z')
}

impl Segment {
    pub fn is_unused(&self) -> bool {
        self.attachments == 0 && !self.users.into_iter().any(is_alive)
    }
}

/// Those that the owner has made or changed since about then, and that no live process is known to use.
pub(super) fn abandoned(owner: Uid, since: SystemTime) -> Vec<i32> {
    // The kernel's clock for these may be a tick behind.
    let since = (since - super::CLOCK_TICK).duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let is_new = |segment: &Segment| segment.creator == owner.as_raw() && segment.changed >= since;
    all().into_iter().filter(is_new).filter(Segment::is_unused).map(|segment| segment.id).collect()
}

/// For a process that has become the owner, so that the kernel refuses if an id has meanwhile gone to another account.
#[allow(unsafe_code)]
pub(crate) fn remove(ids: &[i32]) {
    for id in ids {
        // SAFETY: `IPC_RMID` does not use the buffer.
        unsafe { libc::shmctl(*id, libc::IPC_RMID, std::ptr::null_mut()) };
    }
}

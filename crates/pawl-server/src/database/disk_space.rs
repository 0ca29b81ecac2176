//! Keeping the server at work on a full disk.
//!
//! As the disk fills, new jobs are refused first. Other changes go on in blocks that were allocated beforehand to SQLite's
//! write-ahead log, and which no other writer can take. If the database itself must grow, a reserve file is given up
//! piece by piece. Once that is gone the commit waits for room: changes are refused, and queries are still answered.

use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate, posix_fallocate};
use pawl_host::disk::Space;
use pawl_host::home::Home;
use pawl_model::fault::{Cause, Fault};
use pawl_store::{Place, StoreError};
use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use tokio::sync::watch;

/// Submissions stop here, which leaves room to record the ends of the jobs that were accepted.
const SPARE_BYTES: u64 = 64 << 20;
/// The size of the reserve, and of the room in the log.
const RESERVE_BYTES: u64 = 16 << 20;
const PIECES: u64 = 8;

pub struct DiskSpace {
    home: Home,
    /// None with PostgreSQL, whose disk is not this one.
    reserve: Option<Mutex<Reserve>>,
    /// The reserve is not whole. Under a quota nothing else shows that room is short.
    is_short: AtomicBool,
    /// Whether a commit is waiting for room.
    is_full: watch::Sender<bool>,
}

struct Reserve {
    file: File,
    whole_bytes: u64,
}

impl Reserve {
    fn size(&self) -> u64 {
        self.file.metadata().map_or(0, |found| found.len())
    }

    /// False if the disk or a quota has no room for that. A file system that cannot allocate ahead has no reserve.
    fn grow_to(&self, bytes: u64) -> bool {
        let size = self.size();
        if size >= bytes {
            return true;
        }
        let grown = posix_fallocate(&self.file, size as i64, (bytes - size) as i64);
        if grown.is_err() {
            let _ = self.file.set_len(size);
        }
        !matches!(grown, Err(Errno::ENOSPC | Errno::EDQUOT))
    }

    fn has_room_for_a_piece(&self) -> bool {
        let size = self.size();
        let has_room = self.grow_to(size + self.whole_bytes / PIECES);
        let _ = self.file.set_len(size);
        has_room
    }

    fn give_up_piece(&self) -> bool {
        let size = self.size();
        size > 0 && self.file.set_len(size.saturating_sub(self.whole_bytes / PIECES)).is_ok()
    }
}

/// In bytes.
#[derive(Clone, Copy)]
pub struct Room {
    pub free: u64,
    /// With less free, no job is taken.
    spare: u64,
}

impl Room {
    fn around(file: &File) -> Self {
        let space = Space::around(file).unwrap_or(Space::UNKNOWN);
        Self { free: space.free_bytes, spare: SPARE_BYTES.min(space.total_bytes / 4) }
    }

    const UNKNOWN: Self = Self { free: u64::MAX, spare: SPARE_BYTES };
}

fn nearly_full(home: &Home) -> Fault {
    Fault::new(Cause::System, format!("the disk of {} is nearly full, so no new job is taken", home.0.display()))
}

/// For `pawl doctor`. It sees a full disk, but not a quota.
pub fn check_room(home: &Home) -> Result<(), Fault> {
    let room = File::open(&home.0).map_or(Room::UNKNOWN, |folder| Room::around(&folder));
    if room.free < room.spare && home.database().exists() {
        return Err(nearly_full(home));
    }
    Ok(())
}

impl DiskSpace {
    /// Call this before the database is opened, which takes some room.
    pub fn open(home: &Home, place: &Place) -> Self {
        let open = || {
            let file =
                File::options().write(true).create(true).truncate(false).open(home.private().join("reserve")).ok()?;
            let whole_bytes = RESERVE_BYTES.min(Room::around(&file).spare / 4);
            let reserve = Reserve { file, whole_bytes };
            if !reserve.has_room_for_a_piece() {
                reserve.give_up_piece();
            }
            Some(Mutex::new(reserve))
        };
        let reserve = if place.is_postgres() { None } else { open() };
        Self { home: home.clone(), reserve, is_short: true.into(), is_full: watch::Sender::new(false) }
    }

    fn reserve(&self) -> Option<MutexGuard<'_, Reserve>> {
        self.reserve.as_ref().map(|reserve| reserve.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Call this once the database is open. The log's size stays as it is, so SQLite sees no difference.
    pub fn allocate(&self) {
        let Some(log_bytes) = self.reserve().map(|reserve| reserve.whole_bytes) else { return };
        // SQLite holds no lock on this file, so closing it drops none.
        if self.room_for_jobs().is_ok()
            && let Ok(log) = File::options().write(true).open(self.home.private().join("pawl.db-wal"))
        {
            let _ = fallocate(&log, FallocateFlags::FALLOC_FL_KEEP_SIZE, 0, log_bytes as i64);
        }
    }

    /// Fails if no new job is to be taken. The reserve is made whole first.
    pub fn room_for_jobs(&self) -> Result<Room, Fault> {
        let Some(reserve) = self.reserve() else { return Ok(Room::UNKNOWN) };
        let room = Room::around(&reserve.file);
        if room.free < room.spare || (self.is_short.load(Ordering::Relaxed) && !reserve.grow_to(reserve.whole_bytes)) {
            return Err(nearly_full(&self.home));
        }
        self.is_short.store(false, Ordering::Relaxed);
        Ok(room)
    }

    /// Whether a commit failed for lack of room. SQLite reports an exceeded quota as just any error of I/O.
    pub fn explains(&self, error: &StoreError) -> bool {
        match error {
            StoreError::Full => true,
            StoreError::Failed(_) => self.reserve().is_some_and(|reserve| !reserve.has_room_for_a_piece()),
            _ => false,
        }
    }

    /// False if nothing is left of the reserve.
    pub fn give_up_piece(&self) -> bool {
        let Some(reserve) = self.reserve() else { return false };
        self.is_short.store(true, Ordering::Relaxed);
        reserve.give_up_piece()
    }

    /// Returns whether that is news.
    pub fn set_full(&self, is_full: bool) -> bool {
        self.is_full.send_if_modified(|known| std::mem::replace(known, is_full) != is_full)
    }

    fn full(&self, consequence: &str) -> Fault {
        let disk = if self.reserve.is_some() { self.home.0.display().to_string() } else { "PostgreSQL".into() };
        Fault::new(Cause::System, format!("the disk of {disk} is full, so {consequence}"))
    }

    /// Waits for a change to be stored, unless that takes room which the disk does not have.
    pub async fn unless_full<T>(&self, change: impl Future<Output = T>) -> Result<T, Fault> {
        let mut is_full = self.is_full.subscribe();
        if *is_full.borrow() {
            return Err(self.full("nothing can be changed until it has room"));
        }
        tokio::select! {
            biased;
            stored = change => Ok(stored),
            _ = is_full.wait_for(|is_full| *is_full) => Err(self.full("this is not stored yet; it may still take effect once there is room")),
        }
    }
}

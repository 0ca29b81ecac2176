//! The high-water mark: how far the cluster has got, kept in `witness.json` outside the database, so that a lost,
//! swapped or stale database is noticed.
//!
//! The server overwrites the file after each commit and before its replies, but syncs it only later. So it is exact
//! after any crash but the machine's own. After that it may lag, though by fewer than [`STRIDE`] job numbers.
//!
//! A standby moves its own mark on as it sees the leader's commits, a moment after them.

use crate::database::{self, UnusableDatabase};
use anyhow::Context;
use pawl_host::home::{Home, replace_file};
use pawl_model::Time;
use pawl_store::{CommitPosition, Store};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

const FORMAT: u32 = 1;
/// The file is synced before a job number is acknowledged that lies this far beyond the `reached` on disk.
pub const STRIDE: u64 = 1000;
/// The file is padded to one sector, which a disk writes whole or not at all.
const FILE_BYTES: usize = 512;
pub const ADVICE_IF_STALE: &str =
    "To go on from it and repeat no job and no number, run `pawl backup FILE` and `pawl restore FILE`";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HighWaterMark {
    #[serde(skip)]
    path: PathBuf,
    format: u32,
    /// This home, among those that share a database.
    pub id: String,
    /// When this home began, and its accounting log with it, or else just after the backup from which it began again.
    #[serde(default)]
    pub created: Time,
    /// The cluster's public key, once there is a cluster.
    pub authority: Option<String>,
    /// A value that the next job number has had.
    pub reached: u64,
    pub epoch: u64,
    #[serde(default)]
    pub commit: CommitPosition,
    /// The boot of the machine in which a server is writing this without syncing it. None after an orderly stop.
    #[serde(default)]
    open_in_boot: Option<String>,
    /// This head is taking over from one that did not resign, and whose last commits it may not have seen.
    #[serde(default)]
    is_taking_over: bool,
}

fn boot_id() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
}

impl HighWaterMark {
    pub fn read(home: &Home) -> anyhow::Result<Self> {
        let path = home.high_water_mark();
        let unreadable = || format!("cannot use {}", home.high_water_mark().display());
        if !path.exists() {
            let id = format!("{:032x}", pawl_host::random()?);
            let fresh = Self { path, format: FORMAT, id, created: pawl_host::now(), ..Self::default() };
            fresh.write().with_context(unreadable)?;
            return Ok(fresh);
        }
        let fields: serde_json::Value =
            serde_json::from_slice(&std::fs::read(&path).with_context(unreadable)?).with_context(unreadable)?;
        anyhow::ensure!(fields["format"] == FORMAT, "{} was written by a newer Pawl", path.display());
        Ok(Self { path, ..serde_json::from_value(fields).with_context(unreadable)? })
    }

    /// Creates nothing. A read that overlaps the server's write may see parts of two marks.
    pub fn read_beside_server(home: &Home) -> anyhow::Result<Self> {
        if !home.high_water_mark().exists() {
            return Ok(Self::default());
        }
        let first = Self::read(home).ok();
        let second = Self::read(home)?;
        Ok(first.filter(|first| first.commit <= second.commit && first.reached <= second.reached).unwrap_or(second))
    }

    fn encode(&self) -> std::io::Result<Vec<u8>> {
        let mut bytes = serde_json::to_vec_pretty(self)?;
        bytes.resize(bytes.len().max(FILE_BYTES - 1), b' ');
        bytes.push(b'\n');
        Ok(bytes)
    }

    /// In place if it can be, since that works on a full disk.
    pub fn write(&self) -> std::io::Result<()> {
        let bytes = self.encode()?;
        if !self.path.metadata().is_ok_and(|old| old.len() == bytes.len() as u64) {
            return replace_file(&self.path, &bytes, 0o600);
        }
        let file = File::options().write(true).open(&self.path)?;
        file.write_all_at(&bytes, 0)?;
        file.sync_data()
    }

    /// No job number from this one on has been given out, whatever the database says.
    pub fn first_unused_number(&self) -> u64 {
        let may_lag = self.is_taking_over || self.open_in_boot.as_ref().is_some_and(|boot| *boot != boot_id());
        if may_lag { self.reached + STRIDE } else { self.reached }
    }

    /// Sets the mark to what a database holds, and syncs it.
    pub fn reset(&mut self, store: &Store, authority: Option<String>, epoch: u64) -> anyhow::Result<()> {
        self.authority = authority;
        self.epoch = epoch;
        self.reached = store.next_number()?;
        self.commit = store.stored_position()?;
        self.open_in_boot = None;
        self.is_taking_over = false;
        self.write().with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Moves a standby's mark on to what another head has committed. A failed write only leaves the file lagging.
    pub fn follow_leader(&mut self, store: &Store) -> anyhow::Result<()> {
        let reached = store.next_number()?.max(self.reached);
        let commit = store.stored_position()?.max(self.commit);
        if reached == self.reached && commit == self.commit {
            return Ok(());
        }
        if self.authority.is_none() {
            self.authority = database::authority(store)?.map(|key| key.public().to_string());
        }
        self.reached = reached;
        self.commit = commit;
        let _ = self.write();
        Ok(())
    }

    /// Call this before taking a lease that has lapsed, so that job numbers are skipped even if the first start fails.
    pub fn begin_takeover(&mut self) {
        self.is_taking_over = self.reached > 0;
        let _ = self.write();
    }

    /// Whether the database is this home's, and has lost commits.
    pub fn is_ahead_of(&self, store: &Store) -> anyhow::Result<bool> {
        let authority = database::authority(store)?.map(|key| key.public().to_string());
        let is_own = authority.is_some() && authority == self.authority;
        Ok(is_own && (store.next_number()? < self.reached || store.stored_position()? < self.commit))
    }

    /// Fails if the database is missing, is of another cluster, or is behind this mark.
    pub fn confirm(&self, found: Option<&Store>) -> anyhow::Result<()> {
        let Some(own) = &self.authority else { return Ok(()) };
        let why = match found {
            None => {
                "it is missing or empty, though this home had a cluster. `pawl restore` puts a backup in its place, \
                     and `pbs_server -t create` begins anew"
                    .into()
            }
            Some(store) if database::authority(store)?.is_none_or(|key| key.public().to_string() != *own) => {
                "it holds another cluster than this home's".into()
            }
            Some(store) if store.next_number()? < self.reached => format!(
                "it lacks jobs that this home has acknowledged, numbers {} to {}. {ADVICE_IF_STALE}",
                store.next_number()?,
                self.reached - 1
            ),
            Some(store) if store.stored_position()? < self.commit => {
                format!("it lacks changes that this home has acknowledged. {ADVICE_IF_STALE}")
            }
            Some(_) => return Ok(()),
        };
        Err(UnusableDatabase(why).into())
    }
}

/// Keeps the mark up with a server's commits. A write that fails is tried again with the next.
pub struct HighWaterWriter {
    mark: HighWaterMark,
    file: File,
    /// The `reached` that is on disk.
    synced_number: u64,
    is_synced: bool,
}

impl HighWaterWriter {
    pub fn open(mut mark: HighWaterMark) -> std::io::Result<Self> {
        mark.open_in_boot = Some(boot_id());
        mark.write()?;
        Ok(Self {
            file: File::options().write(true).open(&mark.path)?,
            synced_number: mark.reached,
            is_synced: true,
            mark,
        })
    }

    /// Call this after a commit and before its replies.
    pub fn follow(&mut self, next_number: u64, commit: CommitPosition) {
        if commit <= self.mark.commit {
            return;
        }
        self.mark.reached = next_number;
        self.mark.commit = commit;
        self.is_synced = false;
        if next_number >= self.synced_number + STRIDE {
            self.sync();
        } else {
            let _ = self.overwrite();
        }
    }

    fn overwrite(&self) -> std::io::Result<()> {
        self.file.write_all_at(&self.mark.encode()?, 0)
    }

    pub fn is_synced(&self) -> bool {
        self.is_synced
    }

    pub fn sync(&mut self) {
        if !self.is_synced && self.overwrite().and_then(|()| self.file.sync_data()).is_ok() {
            self.synced_number = self.mark.reached;
            self.is_synced = true;
        }
    }

    pub fn close(mut self) {
        self.mark.open_in_boot = None;
        self.is_synced = false;
        self.sync();
    }
}

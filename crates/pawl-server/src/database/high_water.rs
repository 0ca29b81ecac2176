//! The high-water mark: how far the cluster has got, kept in `witness.json` outside the database, so that a lost,
//! swapped or stale database is noticed.

use crate::database::{self, UnusableDatabase};
use anyhow::Context;
use pawl_host::home::{Home, replace_file};
use pawl_store::Store;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const FORMAT: u32 = 1;
/// The file is rewritten once in so many job numbers. So none has been acknowledged that lies this far beyond
/// `reached`.
pub const STRIDE: u64 = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HighWaterMark {
    #[serde(skip)]
    path: PathBuf,
    format: u32,
    /// This home, among those that share a database.
    pub id: String,
    /// The cluster's public key, once there is a cluster.
    pub authority: Option<String>,
    /// A value that the next job number has had.
    pub reached: u64,
    pub epoch: u64,
}

impl HighWaterMark {
    pub fn read(home: &Home) -> anyhow::Result<Self> {
        let path = home.high_water_mark();
        let unreadable = || format!("cannot use {}", home.high_water_mark().display());
        if !path.exists() {
            let fresh = Self { path, format: FORMAT, id: format!("{:032x}", pawl_host::random()?), ..Self::default() };
            fresh.write().with_context(unreadable)?;
            return Ok(fresh);
        }
        let fields: serde_json::Value =
            serde_json::from_slice(&std::fs::read(&path).with_context(unreadable)?).with_context(unreadable)?;
        anyhow::ensure!(fields["format"] == FORMAT, "{} was written by a newer Pawl", path.display());
        Ok(Self { path, ..serde_json::from_value(fields).with_context(unreadable)? })
    }

    pub fn write(&self) -> std::io::Result<()> {
        replace_file(&self.path, &serde_json::to_vec_pretty(self)?, 0o600)
    }

    /// Call this after a commit and before its replies. If the write fails, the next call tries again.
    pub fn follow(&mut self, next_number: u64) {
        if next_number >= self.reached + STRIDE && (Self { reached: next_number, ..self.clone() }).write().is_ok() {
            self.reached = next_number;
        }
    }

    /// Fails if the database is missing, is of another cluster, or is behind this mark.
    pub fn confirm(&self, found: Option<&Store>) -> anyhow::Result<()> {
        let Some(own) = &self.authority else { return Ok(()) };
        let why = match found {
            None => {
                "it is missing or empty, though this home had a cluster. `pawl restore` puts a backup in its place, \
                     and `pbs_server -t create` begins anew"
            }
            Some(store) if database::authority(store)?.is_none_or(|key| key.public().to_string() != *own) => {
                "it holds another cluster than this home's"
            }
            Some(store) if store.next_number()? < self.reached => {
                "it lacks jobs that this home has acknowledged. To go on from it and repeat no job number, run \
                 `pawl backup FILE` and `pawl restore FILE`"
            }
            Some(_) => return Ok(()),
        };
        Err(UnusableDatabase(why.into()).into())
    }
}

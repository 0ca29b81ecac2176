//! The parts of `mom_priv/config` that a shepherd needs. The agent reads the file, and puts these in each record.

use pawl_model::Name;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SiteConfig {
    /// Each `mom_priv` that may hold prologues and epilogues; the first that has one counts.
    pub folders: Vec<PathBuf>,
    /// Seconds for each script.
    pub alarm: Option<u64>,
    pub health_check: Option<PathBuf>,
    pub checks_at_start: bool,
    /// Each a program and its arguments, with `%jobid` and the like in them.
    pub checkpoint: Option<Vec<String>>,
    pub checkpoint_and_stop: Option<Vec<String>>,
    pub restart: Option<Vec<String>>,
    /// A later one replaces an earlier one for the same resource.
    #[serde(default)]
    pub limits: Vec<NamedLimit>,
    /// From this host's `pbs_environment`. A job's own variables and `job_environment` take their place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<(String, String)>,
}

/// `$job_limit`: a limit on each process of every job. `u64::MAX` is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedLimit {
    pub resource: NamedResource,
    pub soft: u64,
    pub hard: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NamedResource {
    Core,
    LockedMemory,
    OpenFiles,
    Processes,
    Stack,
}

impl SiteConfig {
    /// How long each script may run.
    pub fn seconds(&self) -> u64 {
        self.alarm.unwrap_or(300)
    }

    pub fn script(&self, name: &str) -> Option<PathBuf> {
        self.folders.iter().map(|folder| folder.join(name)).find(|path| path.exists())
    }
}

/// `$usecp HOSTS:THERE HERE`: what those hosts have under one path, this node has under another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub hosts: Vec<Name>,
    pub there: PathBuf,
    pub here: PathBuf,
}

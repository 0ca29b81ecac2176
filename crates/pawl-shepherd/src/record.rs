//! The file in which an agent and a shepherd record one attempt, as appended frames.

use crate::cgroup::{Cgroup, CgroupLimits, Folder};
use crate::config::{Mount, SiteConfig};
use crate::process::limits::ProcessLimits;
use pawl_model::job::{Ending, Process};
use pawl_model::message::Launch;
use pawl_model::site::Hook;
use pawl_model::value::Resources;
use pawl_model::{Name, Time};
use pawl_wire::frame;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// The format of these files and of the frames between an agent and a shepherd. Format 1 is still read: it
/// only has more fields.
pub const FORMAT: u32 = 2;

/// What one of a job's `ncpus` is on this node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum CpuUnit {
    /// The job has no two threads of one core, or is not pinned.
    #[default]
    Either,
    /// Some of its CPUs are threads of one core.
    Thread,
    /// A core with all its threads.
    Core,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub format: u32,
    pub launch: Launch,
    pub boot: Name,
    pub node: Name,
    pub home: PathBuf,
    /// `PBS_JOBCOOKIE`: secret, and different for each attempt.
    pub cookie: String,
    /// The job's own folder, which does not exist yet.
    pub scratch: PathBuf,
    pub usecp: Vec<Mount>,
    /// The file that holds this.
    pub record: PathBuf,
    /// The folder for the job's checkpoint.
    pub image: PathBuf,
    pub site: SiteConfig,
    pub hooks: Vec<Arc<Hook>>,
    /// It does not exist yet. None on a node that can make none.
    pub cgroup: Option<Folder>,
    pub terms: CgroupLimits,
    #[serde(default)]
    pub cpu_unit: CpuUnit,
    pub gpu_variables: Vec<(String, String)>,
    /// The same for a process outside the job's cgroup, which sees every GPU.
    #[serde(default)]
    pub gpu_variables_outside: Vec<(String, String)>,
    pub can_mount: bool,
    /// The soft limit on open files that the agent was started with.
    #[serde(default)]
    pub agent_open_files: u64,
    #[serde(default)]
    pub times: Option<LaunchTimes>,
    /// Set if jobs that name no `mem` may be holding some of this job's.
    #[serde(default)]
    pub awaited_memory: Option<AwaitedMemory>,
    /// None on a node that can make no cgroup.
    #[serde(default)]
    pub node_memory: Option<NodeMemory>,
    /// The shepherd makes this at the start, where the kernel does not say when a file in `/dev/shm` was made.
    #[serde(skip)]
    pub older_files: Option<OlderFiles>,
}

/// What was in `/dev/shm` before a job, by inode number.
#[derive(Clone, Debug, Default)]
pub struct OlderFiles {
    pub of_owner: BTreeSet<u64>,
    /// The folders that were not looked into. Anything in them may be older than the job.
    pub unlisted: BTreeSet<u64>,
}

/// A file in `/dev/shm` that is older than these is not the job's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LaunchTimes {
    pub launched: SystemTime,
    /// Since then, the owner has had a job on this node at every moment.
    pub owner_busy_since: SystemTime,
}

/// The OOM killer frees no shared memory. So a job starts only once those that name no `mem` hold no more of it than
/// they may.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AwaitedMemory {
    pub pool: Folder,
    pub most_shared: u64,
}

/// The memory that all the node's jobs share, as it was at the launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeMemory {
    pub all: Folder,
    pub total: u64,
    /// What jobs that had ended were holding.
    pub left_behind: u64,
}

impl Spec {
    pub fn cgroup(&self) -> Option<&dyn Cgroup> {
        self.cgroup.as_ref().map(Folder::open)
    }

    /// Moves the caller, which must have one thread.
    pub fn enter_cgroup(&self) -> io::Result<()> {
        self.terms.kill_order().apply_to_self();
        match self.cgroup() {
            Some(cgroup) => cgroup.admit(0),
            None => Ok(()),
        }
    }

    pub fn process_limits(&self) -> ProcessLimits {
        ProcessLimits::new(&self.launch, self.agent_open_files, &self.site.limits)
    }

    /// This node, as the server knows it.
    pub fn host(&self) -> &Name {
        &self.launch.nodes[self.launch.position].name
    }
}

/// The socket through which an agent reaches the run's shepherd.
pub fn socket(record: &Path) -> PathBuf {
    record.with_extension("sock")
}

/// The folder that holds the sockets of a run's tasks, each under its number.
pub fn tasks(record: &Path) -> PathBuf {
    record.with_extension("tasks")
}

#[derive(Serialize, Deserialize)]
pub enum Entry {
    Spec(Box<Spec>),
    Launching,
    Started(Process),
    Ended(Ending, Time),
    /// No process of the job is left, and what it has left in shared memory is being looked for.
    Clearing,
    /// Hosts that the job has released, besides those of earlier entries.
    Released(Vec<Name>),
}

#[derive(Default)]
pub struct RunRecord {
    pub spec: Option<Spec>,
    pub launched: bool,
    pub is_clearing: bool,
    pub process: Option<Process>,
    pub released: Vec<Name>,
    pub end: Option<(Ending, Time)>,
}

impl RunRecord {
    pub fn read(path: &Path) -> io::Result<Self> {
        /// As much of the first entry as every format has.
        #[derive(Deserialize)]
        enum Stamp {
            Spec { format: u32 },
        }
        let mut record = Self::default();
        let bytes = std::fs::read(path)?;
        for entry in frame::read_all(&bytes) {
            match entry {
                Entry::Spec(spec) => record.spec = Some(*spec),
                Entry::Launching => record.launched = true,
                Entry::Clearing => record.is_clearing = true,
                Entry::Started(process) => record.process = Some(process),
                Entry::Released(hosts) => record.released.extend(hosts),
                Entry::Ended(ending, at) => record.end = Some((ending, at)),
            }
        }
        let stamped = || frame::read(&mut &bytes[..], frame::ANY).ok().map(|Stamp::Spec { format }| format);
        match record.spec.as_ref().map(|spec| spec.format).or_else(stamped) {
            Some(format) if format > FORMAT => Err(io::Error::other(format!(
                "it has format {format}, and this Pawl reads format {FORMAT}: use a newer Pawl"
            ))),
            _ => Ok(record),
        }
    }
}

/// All the resources of the job, if Pawl 0.1 wrote the record. Later versions store only the limits in that place.
pub fn resources_of_old_job(path: &Path) -> Option<Resources> {
    #[derive(Deserialize)]
    enum First {
        Spec { launch: Stored },
    }
    #[derive(Deserialize)]
    struct Stored {
        limits: Resources,
        resource_list: Option<String>,
    }
    let First::Spec { launch } = frame::read(&mut File::open(path).ok()?, frame::ANY).ok()?;
    launch.resource_list.is_none().then_some(launch.limits)
}

pub struct Writer(File);

impl Writer {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options().append(true).create(true).mode(0o600).open(path).map(Self)
    }

    /// Part of an entry, as a full disk leaves it, would hide every later one.
    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let before = io::Seek::seek(&mut self.0, io::SeekFrom::End(0))?;
        let written = frame::write(&mut self.0, entry);
        if written.is_err() {
            let _ = self.0.set_len(before);
        }
        written
    }

    /// Whether the agent has removed it, as it does once the server has stored the end.
    pub fn is_forgotten(&self) -> bool {
        self.0.metadata().is_ok_and(|found| found.nlink() == 0)
    }
}

/// Needed only when an end cannot reach the server's disk at once.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()?;
    pawl_host::home::sync_folder_of(path)
}

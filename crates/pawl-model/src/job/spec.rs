//! What a job is and asks for, in fields with types.

mod assemble;

pub use assemble::{Caps, SpecParts};

use super::{CheckpointPolicy, Conventions, Files, Job, Limits, Payer};
use crate::attribute::{JobKey, Resource, Settings};
use crate::request::Demand;
use crate::value::{Resources, Size, Value};
use crate::{Name, Time, is_default};
use serde::{Deserialize, Serialize};
use std::sync::{Arc, LazyLock};

/// A job as it was admitted.
///
/// It cannot be cloned, or built field by field, outside this crate, so it never changes: `admit` in the core makes a
/// new one. The parts behind an `Arc` are shared among jobs.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobSpec {
    pub name: Name,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: JobKind,
    pub payer: Arc<Payer>,
    /// What it needs of nodes, and how it is placed on them.
    pub demand: Arc<Demand>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub walltime: Walltime,
    /// `Resource_List` with its defaults, for the limits and formulas in which a site names a resource.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Resources,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scheduling: Arc<Scheduling>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub execution: Arc<Execution>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Arc<Files>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mail: Arc<Mail>,
    /// The operator who let it break a rule of its queue, its QoS or the server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overridden_by: Option<Name>,
    /// The attributes as they were written. Commands print them and `admit` edits them; nothing else reads them.
    pub as_written: Settings,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobKind {
    #[default]
    Batch,
    Interactive,
}

/// In seconds. Zero is a limit of zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Walltime {
    #[default]
    Unlimited,
    Fixed(u64),
    /// The scheduler chooses one when the job starts. `most` has every maximum that binds the job in it.
    Shrinks {
        least: u64,
        most: Option<u64>,
    },
}

impl Walltime {
    /// The shortest that the job accepts.
    pub fn least(self) -> Option<u64> {
        match self {
            Self::Unlimited => None,
            Self::Fixed(seconds) | Self::Shrinks { least: seconds, .. } => Some(seconds),
        }
    }

    pub fn shrinks(self) -> bool {
        matches!(self, Self::Shrinks { .. })
    }
}

/// When a job may start, and in what order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scheduling {
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i16,
    #[serde(default, skip_serializing_if = "is_default")]
    pub system_priority: i32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub execution_time: Option<Time>,
    /// How long the scheduler expects it to run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub soft_walltime: Option<u64>,
    /// How many elements of the array may run at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub array_cap: Option<u64>,
    /// What `run_count` counts on from. Attempts are numbered without it, so that none repeats.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier_runs: u32,
    /// It never gets a backfill reservation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_never_top_job: bool,
    /// `create_resv_from_job`
    #[serde(default, skip_serializing_if = "is_default")]
    pub wants_reservation: bool,
    /// `-r n`
    #[serde(default, skip_serializing_if = "is_default")]
    pub forbids_rerun: bool,
    /// It goes on without a sister that it loses.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_fault_tolerant: bool,
    /// It starts without a sister that fails to get ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tolerates_failed_sisters: bool,
}

/// How a job runs on its nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Execution {
    /// Without the walltime, in which jobs differ most; see `Job::limits`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Limits,
    /// The bytes that a chunk may use if it names no `mem`. They are not reserved for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory_per_chunk: Option<u64>,
    /// The maximum that limits a job that names no `mem` at all. It is shown, but counts against no quota.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited_memory: Option<Size>,
    /// Seconds from SIGTERM to SIGKILL, as the job has asked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kill_delay: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checkpoint: CheckpointPolicy,
    /// Each is `PATH[@HOST]`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shells: Vec<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sandbox: Sandbox,
    /// The folder that `-d` names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub initial_folder: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub umask: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prologue: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub epilogue: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub releases_nodes_on_stageout: bool,
    /// Each is `NAME=VALUE`, from `qalter -v`. The others are in the payload, which never changes; see `Job::variables`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub altered_variables: Vec<Name>,
}

/// Where the script starts. An `initial_folder` outranks all but `Private`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sandbox {
    #[default]
    Home,
    SubmitFolder,
    /// A temporary folder of the job's own.
    Private,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mail {
    #[serde(default, skip_serializing_if = "is_default")]
    pub points: MailPoints,
    /// With none, mail goes to the owner.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recipients: Vec<Name>,
}

/// When mail is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MailPoints {
    pub on_abort: bool,
    pub on_begin: bool,
    pub on_end: bool,
    pub on_failure: bool,
    pub for_elements: bool,
    /// An array in which an element has failed counts as aborted. Only a job that names its mail points gets this.
    pub for_failed_arrays: bool,
    /// Not even when someone else deletes the job.
    pub is_never_forced: bool,
}

impl MailPoints {
    fn from_letters(letters: &str) -> Self {
        Self {
            on_abort: letters.contains('a'),
            on_begin: letters.contains('b'),
            on_end: letters.contains('e'),
            on_failure: letters.contains('f'),
            for_elements: letters.contains('j'),
            for_failed_arrays: true,
            is_never_forced: letters.contains('p'),
        }
    }
}

impl Default for MailPoints {
    fn default() -> Self {
        Self {
            on_abort: true,
            on_begin: false,
            on_end: false,
            on_failure: false,
            for_elements: false,
            for_failed_arrays: false,
            is_never_forced: false,
        }
    }
}

impl JobSpec {
    pub(super) fn blank() -> Arc<Self> {
        static BLANK: LazyLock<Arc<JobSpec>> = LazyLock::new(Arc::default);
        BLANK.clone()
    }

    /// Its `Resource_List`, as a new job must give it. `qalter` takes a `place` without a `select`, but `qsub` does not.
    pub fn request_to_repeat(&self) -> Resources {
        let asked = self.as_written.get(JobKey::RESOURCE_LIST);
        if !asked.has(Resource::Place) || asked.has(Resource::Select) {
            return asked.clone();
        }
        let is_in_select = |name: &str| {
            matches!(Resource::named(name), Some(Resource::Nodes | Resource::Procs | Resource::Gpus | Resource::Tpn))
                || self.demand.mentions(name)
        };
        let rest = asked.iter().filter(|(name, _)| !is_in_select(name));
        let mut request: Resources = rest.map(|(name, value)| (name.clone(), value.clone())).collect();
        request.set(Resource::Select, Value::text(self.demand.select()));
        request
    }

    pub(super) fn copy(&self) -> Self {
        Self {
            name: self.name.clone(),
            payer: self.payer.clone(),
            demand: self.demand.clone(),
            resources: self.resources.clone(),
            scheduling: self.scheduling.clone(),
            execution: self.execution.clone(),
            files: self.files.clone(),
            mail: self.mail.clone(),
            overridden_by: self.overridden_by.clone(),
            as_written: self.as_written.clone(),
            ..*self
        }
    }

    pub fn is_interactive(&self) -> bool {
        self.kind == JobKind::Interactive
    }

    pub fn is_rerunnable(&self) -> bool {
        !self.scheduling.forbids_rerun && !self.is_interactive()
    }

    pub fn qos(&self) -> Option<&Name> {
        self.demand.extras().qos.as_ref()
    }

    pub fn account(&self) -> Option<&str> {
        Some(&*self.payer.account).filter(|account| !account.is_empty())
    }

    /// About how many bytes it takes to store.
    pub fn size(&self) -> u64 {
        let items = |value: &Value| if let Value::List(items) = value { items.len() as u64 } else { 0 };
        // Most of what was written is in a typed field too.
        let written: u64 = self.as_written.iter().map(|(_, value)| 2 * value.text_size() + 64 * items(value)).sum();
        256 + written + self.demand.size()
    }

    /// What one element of an array with this spec has.
    pub(super) fn for_element(self: &Arc<Self>, index: u32, conventions: Conventions) -> Arc<Self> {
        if self.scheduling.array_cap.is_none() && !conventions.dashed_elements {
            return self.clone();
        }
        let mut spec = self.copy();
        if spec.as_written.remove(JobKey::MAX_RUN_SUBJOBS).is_some() {
            Arc::make_mut(&mut spec.scheduling).array_cap = None;
        }
        if conventions.dashed_elements {
            spec.name = format!("{}-{index}", self.name).into();
            spec.as_written.set(JobKey::JOB_NAME, spec.name.clone());
        }
        Arc::new(spec)
    }

    /// The same, but bound to the host that has this job's checkpoint, and kept off the hosts that it avoids.
    pub fn tied_to(self: &Arc<Self>, job: &Job) -> Arc<Self> {
        let image_host = job.image.as_ref().map(|image| &image.node);
        let extras = self.demand.extras();
        if extras.image_host.as_ref() == image_host && job.failures().avoided_hosts().eq(&extras.avoided_hosts) {
            return self.clone();
        }
        let mut spec = self.copy();
        let demand = Arc::make_mut(&mut spec.demand);
        demand.tie_to(image_host.cloned());
        demand.avoid(job.failures().avoided_hosts().cloned().collect());
        Arc::new(spec)
    }

    /// For a restore: the same, with the `walltime` and `cput` that the job was admitted with after the backup. The
    /// walltime of a job that shrinks to fit belongs to its attempt.
    pub fn with_time_limits(&self, limits: Limits) -> Arc<Self> {
        let mut spec = self.copy();
        let mut changed = Vec::new();
        if !self.walltime.shrinks() && self.walltime.least() != limits.walltime {
            spec.walltime = limits.walltime.map_or(Walltime::Unlimited, Walltime::Fixed);
            changed.push((Resource::Walltime, limits.walltime));
        }
        if self.execution.limits.cpu_time != limits.cpu_time {
            Arc::make_mut(&mut spec.execution).limits.cpu_time = limits.cpu_time;
            changed.push((Resource::Cput, limits.cpu_time));
        }
        for (name, seconds) in changed {
            spec.list_duration(name, seconds);
        }
        Arc::new(spec)
    }

    /// The same for `soft_walltime`.
    pub fn with_soft_walltime(&self, seconds: Option<u64>) -> Arc<Self> {
        let mut spec = self.copy();
        Arc::make_mut(&mut spec.scheduling).soft_walltime = seconds;
        spec.list_duration(Resource::SoftWalltime, seconds);
        Arc::new(spec)
    }

    fn list_duration(&mut self, name: Resource, seconds: Option<u64>) {
        let mut written = self.as_written.get(JobKey::RESOURCE_LIST).clone();
        for list in [&mut self.resources, &mut written] {
            if let Some(seconds) = seconds {
                list.set(name, Value::Duration(seconds));
            } else {
                list.remove(name);
            }
        }
        self.as_written.set(JobKey::RESOURCE_LIST, written);
    }

    /// Another request, to find out when that would start.
    pub fn what_if(&self, demand: Demand, walltime: Walltime) -> Arc<Self> {
        let mut spec = Self { demand: Arc::new(demand), walltime, ..self.copy() };
        if let Walltime::Fixed(seconds) = walltime {
            spec.resources.set(Resource::Walltime, Value::Duration(seconds));
        }
        Arc::new(spec)
    }
}

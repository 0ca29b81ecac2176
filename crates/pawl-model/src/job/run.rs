//! One attempt at a job.

use super::{AllocatedChunk, Allocation, ChunkPart, Ending, FullDisk, NodeRelease, Outcome, Process, Usage};
use crate::attribute::Resource;
use crate::id::JobId;
use crate::value::{Resources, Value};
use crate::{Name, Time, is_default};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId {
    pub job: JobId,
    pub attempt: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub allocation: Allocation,
    pub started: Time,
    /// The walltime that a job has shrunk to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub granted_walltime: Option<u64>,
    /// Seconds from SIGTERM to SIGKILL at a limit, as its nodes were told.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kill_delay: u64,
    /// Seconds spent suspended, up to the last resumption.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspended_at: Option<Time>,
    /// While it is suspended, `restrict_res_to_release_on_suspend` as it was when the job stopped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub released: Vec<Name>,
    /// The boot of the first host in which the attempt was ordered.
    pub boot: Name,
    /// The reservation that it runs in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reservation: Option<u64>,
    pub phase: Phase,
    pub process: Option<Process>,
    /// Summed over its hosts, with those that it has released.
    pub usage: Usage,
    /// What hooks have put in `resources_used`, by host.
    #[serde(default, skip_serializing_if = "is_default")]
    pub used_by_hooks: BTreeMap<Name, Resources>,
    /// None for a job that started on one host.
    #[serde(default, skip_serializing_if = "is_default")]
    pub multi_node: Option<Box<MultiNode>>,
    /// Files that could not be copied back, and where they are kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undelivered: Option<String>,
    /// The script is over, and its host is running the site's epilogues or staging files out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_exiting: bool,
    /// When the script ended, the disk or the quota of its output was full.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_output_disk_full: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub full_disk: Option<Box<FullDisk>>,
    /// The `runjob` hooks have yet to answer, and no host knows of the attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits_hooks: bool,
    /// What it adds to its payer's usage each second, in thousandths.
    pub rate: u64,
    /// It has been told to make way for another job.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_preempted: bool,
    /// A forced `qrerun` has told it to stop, and it is given up if its first host goes down before it has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_rerun_forced: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checkpoint_tries: u32,
    /// Why the last of those failed, if it did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checkpoint_failure: Option<String>,
    /// It was restored from a backup, and nothing has shown since whether it still runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_have_ended: bool,
    /// It was restored from a backup, and its nodes may have newer limits than its spec. They keep those until its
    /// `walltime` or `cput` is altered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_have_other_limits: bool,
}

/// How far an attempt on several hosts has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MultiNode {
    pub first_host_usage: Usage,
    /// Until this is on disk, the first host has not been told to start the script.
    pub are_sisters_ready: bool,
    /// Set while the sisters are being cleaned.
    pub script_end: Option<ScriptEnd>,
    /// Why a sister ended the job, which outranks how the script then ended.
    pub sister_outcome: Option<Outcome>,
    /// Set once a sister has been told to leave.
    #[serde(default, skip_serializing_if = "is_default")]
    pub release: Option<Box<NodeRelease>>,
    /// It was restored from a backup, and only its first host knows which sisters it has released since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_have_released: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptEnd {
    pub ending: Ending,
    pub at: Time,
}

impl ScriptEnd {
    /// The ending as if it were reported now.
    pub fn as_of(&self, now: Time) -> Ending {
        Ending { age: (now - self.at).max(0) as u64, ..self.ending.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Active,
    /// Stopped until someone resumes it.
    Suspended,
    /// Stopped until its resources are free; ordinary jobs cannot take them meanwhile.
    Displaced,
    /// Stopped by `admin-suspend`. Its nodes take no jobs until it goes on or ends.
    AdminSuspended,
    /// Told to end, and holding its resources until it has.
    Stopping(Stop),
}

impl Phase {
    pub fn is_suspended(&self) -> bool {
        matches!(self, Self::Suspended | Self::Displaced | Self::AdminSuspended)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    Delete { by: Name, purge: bool },
    Requeue,
    Abort(String),
}

impl Run {
    pub const OUTPUT_DISK_FULL: &str = "its output may be incomplete, as the disk or the quota for it was full";

    pub fn new(allocation: Allocation, started: Time) -> Self {
        Self {
            multi_node: allocation.has_sisters().then(Box::default),
            allocation,
            started,
            granted_walltime: None,
            kill_delay: 0,
            paused: 0,
            suspended_at: None,
            released: Vec::new(),
            boot: Name::default(),
            reservation: None,
            phase: Phase::Active,
            process: None,
            usage: Usage::default(),
            used_by_hooks: BTreeMap::new(),
            undelivered: None,
            is_exiting: false,
            is_output_disk_full: false,
            full_disk: None,
            awaits_hooks: false,
            rate: 0,
            is_preempted: false,
            is_rerun_forced: false,
            checkpoint_tries: 0,
            checkpoint_failure: None,
            may_have_ended: false,
            may_have_other_limits: false,
        }
    }

    /// One that is known only from an accounting log, with each node's count of CPUs. None without a node.
    pub fn as_logged(nodes: &[(Name, u32)], started: Time, usage: Usage) -> Option<Self> {
        let chunk = |(node, cpus): &(Name, u32)| AllocatedChunk {
            node: node.clone(),
            parent_host: None,
            part: ChunkPart::First,
            takes: Resources::from_iter([(Resource::Ncpus, Value::count((*cpus).into()))]),
            cpus: (0..*cpus).collect(),
            gpus: Vec::new(),
            gpu_ids: Vec::new(),
            ranks: *cpus,
            threads: 1,
        };
        if nodes.is_empty() {
            return None;
        }
        Some(Self { usage, ..Self::new(Allocation::new(nodes.iter().map(chunk).collect()), started) })
    }

    /// Whether the script is known not to have started.
    pub fn is_starting(&self) -> bool {
        self.awaits_hooks || self.multi_node.as_ref().is_some_and(|multi_node| !multi_node.are_sisters_ready)
    }

    /// A node reckons how long ago an attempt ended by its wall clock, which may have jumped since. The walltime that it
    /// has measured is not open to that.
    pub fn earliest_end(&self, now: Time) -> Time {
        self.started.saturating_add_unsigned(self.usage.wall_ms / 1000).min(now).max(self.started)
    }

    pub fn script_end(&self) -> Option<&ScriptEnd> {
        self.multi_node.as_ref()?.script_end.as_ref()
    }

    /// Whether it has been told to stop, or only its sisters are left.
    pub fn is_being_ended(&self) -> bool {
        self.script_end().is_some() || matches!(self.phase, Phase::Stopping(_))
    }

    pub fn is_being_deleted(&self) -> bool {
        matches!(self.phase, Phase::Stopping(Stop::Delete { .. }))
    }

    /// Takes in what one of its hosts has used.
    pub fn note_usage(&mut self, host: &str, usage: Usage) {
        let Some(multi_node) = &mut self.multi_node else {
            self.usage = usage;
            return;
        };
        match self.allocation.sister_mut(host) {
            Some(sister) => sister.usage = usage,
            None => multi_node.first_host_usage = usage,
        }
        let of_released = self.node_release().map(|release| release.usage).unwrap_or_default();
        self.usage = self.usage_of_present_hosts().plus(of_released);
    }

    pub(super) fn usage_of_present_hosts(&self) -> Usage {
        let Some(multi_node) = &self.multi_node else { return self.usage };
        self.allocation.sisters().fold(multi_node.first_host_usage, |sum, (_, sister)| sum.plus(sister.usage))
    }

    pub fn note_undelivered(&mut self, more: Option<String>) {
        let Some(more) = more else { return };
        match &mut self.undelivered {
            None => self.undelivered = Some(more),
            Some(known) if !known.contains(&more) && known.len() < 4096 => *known += &format!("; {more}"),
            Some(_) => {}
        }
    }
}

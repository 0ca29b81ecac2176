//! Whose fault a failed start or an abnormal end is, and what a job remembers of those that it has had.

use super::Outcome;
use crate::{Name, Time, is_default};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Blame {
    /// The same would happen on any node.
    Job,
    /// The node has failed a check of its own, or was shut down. The attempt costs the job nothing.
    Node,
    /// Only trying another node can tell.
    Unknown(Symptom),
}

/// What went wrong, in terms that quote nothing of the job's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Symptom {
    /// One of the site's.
    Prologue,
    Hook,
    /// The owner or the job's group was not found. A name service that is down gives the same answer.
    Account,
    /// A path that the owner chose, so the owner can cause this on any node at will.
    Files,
    /// Such a path does not exist. A typing mistake and a file system that is not mounted look the same.
    MissingPath,
    /// The owner's home folder is not there, which the owner cannot cause.
    Home,
    /// Its shepherd died, on a node that stayed up.
    Shepherd,
    Other,
    /// Its login shell ended before the script began. The start had been reported by then.
    LoginShell,
}

impl Symptom {
    pub fn is_of_owners_path(self) -> bool {
        matches!(self, Self::Files | Self::MissingPath)
    }
}

impl Default for Blame {
    fn default() -> Self {
        Self::Unknown(Symptom::Other)
    }
}

impl std::fmt::Display for Symptom {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Prologue => "the prologue failed",
            Self::Hook => "a hook failed or refused",
            Self::Account => "the owner's account or group was not found",
            Self::Files => "the job's files could not be reached",
            Self::MissingPath => "a path that the job names does not exist",
            Self::Home => "the owner's home folder is missing",
            Self::Shepherd => "the job's shepherd died",
            Self::LoginShell => "the login shell ended before the script began",
            Self::Other => "the job could not be set up",
        })
    }
}

/// How an attempt went wrong, and whose fault that is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub outcome: Outcome,
    pub blame: Blame,
}

impl Failure {
    /// A start that would fail anywhere. The job ends.
    pub fn of_job(why: String) -> Self {
        Self { outcome: Outcome::NotStarted(why), blame: Blame::Job }
    }

    /// A start on a node that takes no more jobs until it passes its checks.
    pub fn of_node(why: String) -> Self {
        Self { outcome: Outcome::Postponed(why), blame: Blame::Node }
    }

    /// A start that may work on another node, or later. The job is never ended for it.
    pub fn temporary(symptom: Symptom, why: String) -> Self {
        Self { outcome: Outcome::Postponed(why), blame: Blame::Unknown(symptom) }
    }

    /// A start that may work on another node. The job ends if other nodes fail too.
    pub fn permanent(symptom: Symptom, why: String) -> Self {
        Self { outcome: Outcome::NotStarted(why), blame: Blame::Unknown(symptom) }
    }
}

/// What a job keeps of its earlier attempts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FailureHistory {
    /// The attempts in which the script never began.
    pub failed_starts: u32,
    /// Those of them that were a node's fault. Users are not shown them as runs.
    pub failed_by_node: u32,
    /// The attempts of any kind that do not count towards a hold.
    pub excused: u32,
    /// Those of them that ended because the job's memory was promised to another.
    #[serde(skip_serializing_if = "is_default")]
    pub memory_requeues: u32,
    /// Those of them that failed while others had filled a disk of the node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disk_requeues: u32,
    /// A start has failed, and the script has not begun since.
    #[serde(skip_serializing_if = "is_default")]
    pub is_retrying: bool,
    /// The starts in a row that were taken back at the answer of the `runjob` hooks. They are no attempts.
    #[serde(skip_serializing_if = "is_default")]
    pub starts_taken_back: u32,
    /// Why the last of them was. It can quote a hook.
    #[serde(skip_serializing_if = "is_default")]
    pub why_taken_back: Option<Name>,
    /// Where it has failed to start for an unknown cause, the latest last.
    #[serde(skip_serializing_if = "is_default")]
    pub hosts: Vec<FailedHost>,
    /// Until then it is not placed on those hosts.
    #[serde(skip_serializing_if = "is_default")]
    pub avoids_until: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedHost {
    pub name: Name,
    pub at: Time,
    pub symptom: Symptom,
    /// Waiting would not help on this host.
    pub is_final: bool,
}

impl FailureHistory {
    pub const NONE: &Self = &Self {
        failed_starts: 0,
        failed_by_node: 0,
        excused: 0,
        memory_requeues: 0,
        disk_requeues: 0,
        is_retrying: false,
        starts_taken_back: 0,
        why_taken_back: None,
        hosts: Vec::new(),
        avoids_until: None,
    };

    /// Whether its next start, too, may well come to nothing. It is usual for a hook to have a job placed again once, and
    /// for a job to meet a bad node or two.
    pub fn is_start_in_doubt(&self) -> bool {
        self.starts_taken_back >= 2 || (self.is_retrying && self.failed_starts >= self.failed_by_node + 3)
    }

    pub fn avoided_hosts(&self) -> impl Iterator<Item = &Name> {
        let hosts = if self.avoids_until.is_some() { &self.hosts[..] } else { &[] };
        hosts.iter().map(|host| &host.name)
    }

    /// False if it had failed on that host before.
    pub fn add_host(&mut self, host: FailedHost) -> bool {
        let is_new = self.hosts.iter().all(|known| known.name != host.name);
        self.hosts.retain(|known| known.name != host.name);
        self.hosts.push(host);
        is_new
    }
}

//! Queues, and the server that owns them.

mod defaults;
mod formula;
mod hook;
mod relay;
mod resource_script;
mod schedulers;
mod target;
mod usage;

pub use defaults::SiteConventions;
pub use formula::Formula;
pub use hook::{CGROUPS_HOOK, Hook, HookContent, HookEvent, NodePolicy, hooks_at};
pub use relay::{Relay, RelayTls};
pub use resource_script::ResourceScript;
pub use schedulers::{DEFAULT_PARTITION, DEFAULT_SCHEDULER};
pub use target::{Target, Targets};
pub use usage::{Balance, PastRun};

use crate::attribute::{QueueKey, SchedulerKey, ServerKey, Settings};
use crate::{Dialect, Name, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queue {
    pub name: Name,
    /// Queues are listed in the order in which they were made.
    pub position: u64,
    pub settings: Settings,
    pub modified: Time,
    /// Set for the queue of a reservation.
    pub reservation: Option<u64>,
}

impl Queue {
    /// The only nodes on which its jobs may run; if empty, any.
    pub fn listed_nodes(&self, acl_hosts_name_nodes: bool) -> &[Name] {
        let listed = self.settings.get(QueueKey::HOSTLIST);
        if listed.is_empty() && acl_hosts_name_nodes && !self.settings.is_on(QueueKey::ACL_HOST_ENABLE) {
            return self.settings.get(QueueKey::ACL_HOSTS);
        }
        listed
    }

    pub fn partition(&self) -> Option<&str> {
        self.settings.get(QueueKey::PARTITION)
    }

    pub fn is_route(&self) -> bool {
        self.settings.get(QueueKey::QUEUE_TYPE) == Some("Route")
    }

    pub fn priority(&self) -> i64 {
        self.settings.get(QueueKey::PRIORITY).unwrap_or(0)
    }
}

pub const DEFAULT_PREEMPT_PRIO: &str = "express_queue, normal_jobs";
pub const DEFAULT_PREEMPT_ORDER: &str = "SCR";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Server {
    pub name: Name,
    pub settings: Settings,
    pub scheduler: Settings,
    pub qos: Vec<(Name, Settings)>,
    /// Those besides the default one, in the order in which they were made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub schedulers: Vec<(Name, Settings)>,
    /// Jobs with a lower number are from a backup, so a node may have an attempt that the database lacks.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub restored_below: u64,
}

impl Server {
    pub fn qos(&self, name: &str) -> Option<&Settings> {
        self.qos.iter().find(|(own, _)| **own == *name).map(|(_, settings)| settings)
    }

    /// A program, or the address of a [`Relay`].
    pub fn mailer(&self) -> &str {
        let named = self.settings.get(ServerKey::SENDMAIL_PATH).or(self.settings.get(ServerKey::MAILER));
        named.unwrap_or("/usr/sbin/sendmail")
    }

    pub fn dialect(&self) -> Dialect {
        self.settings.get(ServerKey::DIALECT).and_then(|name| name.parse().ok()).unwrap_or_default()
    }

    pub fn conventions(&self) -> SiteConventions {
        SiteConventions::of(self.dialect())
    }

    pub fn keeps_history(&self) -> bool {
        self.settings.get(ServerKey::JOB_HISTORY_ENABLE).unwrap_or(self.conventions().keeps_history)
    }

    pub fn history_seconds(&self) -> u64 {
        self.settings.get(ServerKey::JOB_HISTORY_DURATION).unwrap_or(30 * 86_400)
    }

    /// How long TORQUE's `qstat` goes on listing an ended job.
    pub fn keep_completed(&self, queue: Option<&Queue>) -> u64 {
        let of_queue = queue.and_then(|queue| queue.settings.get(QueueKey::KEEP_COMPLETED));
        of_queue.or(self.settings.get(ServerKey::KEEP_COMPLETED)).unwrap_or(300)
    }

    /// The priority from which a queue's jobs suspend ordinary ones.
    pub fn express_priority(&self) -> i64 {
        self.scheduler.get(SchedulerKey::PREEMPT_QUEUE_PRIO).unwrap_or(150)
    }
}

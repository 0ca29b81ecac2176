//! The schedulers that `create sched` makes, each for the queues and nodes of one partition.

use super::Server;
use crate::Name;
use crate::attribute::{SchedulerKey, ServerKey, Settings};

pub const DEFAULT_SCHEDULER: &str = "default";
/// What a reservation shows for the queues and nodes that have no partition. None of those may be given this name.
pub const DEFAULT_PARTITION: &str = "pbs-default";

impl Server {
    /// The place in `schedulers` of the one with this name.
    pub fn scheduler_named(&self, name: &str) -> Option<usize> {
        self.schedulers.iter().position(|(own, _)| **own == *name)
    }

    /// The place in `schedulers` of the one that has this partition.
    pub fn scheduler_with(&self, partition: &str) -> Option<usize> {
        self.schedulers.iter().position(|(_, settings)| settings.get(SchedulerKey::PARTITION) == Some(partition))
    }

    /// Whether the partition is out of the default scheduler's reach. If not, it is only a name for some nodes.
    pub fn is_exclusive(&self, partition: &str) -> bool {
        self.conventions().partitions_need_schedulers || self.scheduler_with(partition).is_some()
    }

    /// Whether each queue and node has the same scheduler under both.
    pub fn divides_as(&self, other: &Self) -> bool {
        let is_same = |((name, own), (other_name, others)): (&(Name, Settings), &(Name, Settings))| {
            name == other_name && own.get(SchedulerKey::PARTITION) == others.get(SchedulerKey::PARTITION)
        };
        self.conventions().partitions_need_schedulers == other.conventions().partitions_need_schedulers
            && self.schedulers.len() == other.schedulers.len()
            && self.schedulers.iter().zip(&other.schedulers).all(is_same)
    }

    /// The site as it would be if the scheduler with these settings were its only one.
    pub fn with_only(&self, scheduler: &Settings) -> Self {
        let mut settings = self.settings.clone();
        settings.set(ServerKey::SCHEDULING, scheduler.is_on(SchedulerKey::SCHEDULING));
        Self {
            name: self.name.clone(),
            settings,
            scheduler: scheduler.clone(),
            qos: self.qos.clone(),
            schedulers: Vec::new(),
            restored_below: 0,
        }
    }
}

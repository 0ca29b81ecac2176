//! Which partition a queue or a node may be given. Only changes are checked, so that what is stored blocks no other edit.

use super::Cluster;
use pawl_model::attribute::NodeKey;
use pawl_model::fault::{Cause, Fault, PartitionCause};
use pawl_model::node::Node;
use pawl_model::site::{DEFAULT_PARTITION, Queue};

pub(crate) fn check_partition_name(partition: Option<&str>) -> Result<(), Fault> {
    if partition == Some(DEFAULT_PARTITION) {
        let hint = format!("{DEFAULT_PARTITION} is the name for whatever has no partition; unset partition instead");
        return Err(Fault::new(Cause::Partition(PartitionCause::DefaultName), hint));
    }
    Ok(())
}

fn differ(one: Option<&str>, other: Option<&str>) -> bool {
    one.zip(other).is_some_and(|(one, other)| !one.eq_ignore_ascii_case(other))
}

impl Cluster {
    pub(crate) fn check_partition_of_queue(&self, old: &Queue, queue: &Queue) -> Result<(), Fault> {
        let is_changed = queue.partition() != old.partition();
        if queue.is_route() && queue.partition().is_some() && (is_changed || !old.is_route()) {
            let cause = if old.is_route() { PartitionCause::OfRoutingQueue } else { PartitionCause::MadeRoutingQueue };
            return Err(Fault::new(Cause::Partition(cause), "a routing queue runs no jobs, so it has no partition"));
        }
        if !is_changed {
            return Ok(());
        }
        check_partition_name(queue.partition())?;
        if queue.reservation.is_some() {
            return Err(Fault::new(Cause::QueueBusy, "the queue of a reservation is in the partition of its nodes"));
        }
        let is_at_odds = |node: &Node| {
            node.settings.get(NodeKey::QUEUE) == Some(&*queue.name) && differ(node.partition(), queue.partition())
        };
        if self.hosts.has_tied_to(&queue.name)
            && let Some(host) = self.hosts.iter().find(|host| is_at_odds(&host.node))
        {
            let hint = format!("node {} is tied to the queue, and is in another partition", host.node.name);
            return Err(Fault::new(Cause::Partition(PartitionCause::NotThatOfTiedNodes), hint));
        }
        Ok(())
    }

    /// `is_in_use` is whether the node or one of its vnodes has jobs or reservations.
    pub(crate) fn check_partition_of_node(&self, node: &Node, is_in_use: impl FnOnce() -> bool) -> Result<(), Fault> {
        let old = self.node(&node.name);
        let old_partition = old.and_then(|old| old.partition());
        let is_changed = node.partition() != old_partition;
        if is_changed {
            check_partition_name(node.partition())?;
        }
        let tied_to = node.settings.get(NodeKey::QUEUE);
        let is_newly_tied = tied_to != old.and_then(|old| old.settings.get(NodeKey::QUEUE));
        if let Some(queue) = tied_to.and_then(|name| self.queues.get(name))
            && (is_changed || is_newly_tied)
            && differ(node.partition(), queue.partition())
        {
            let hint = format!("the node would be tied to queue {}, which is in another partition", queue.name);
            return Err(if is_newly_tied {
                Fault::new(Cause::Partition(PartitionCause::NotThatOfQueue), hint)
                    .about(node.partition().unwrap_or_default())
            } else {
                Fault::new(Cause::Partition(PartitionCause::LacksTiedQueue), hint).about(&*queue.name)
            });
        }
        let is_exclusive =
            [old_partition, node.partition()].into_iter().flatten().any(|name| self.server.is_exclusive(name));
        if is_changed && is_exclusive && is_in_use() {
            let hint = format!("the partition of {} changes only while it has no jobs or reservations", node.name);
            return Err(Fault::new(Cause::NodeBusy, hint));
        }
        Ok(())
    }
}

//! Making, changing and deleting a queue.

use crate::state::{Transaction, require_name};
use pawl_model::attribute::{Edit, Object, Operation, QueueKey};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::Verb;
use pawl_model::site::Queue;

const JOB_KINDS: &[&str] =
    &["interactive", "batch", "rerunable", "nonrerunable", "fault_tolerant", "fault_intolerant", "job_array"];

/// Attributes that would have no effect on the other type of queue.
const OF_ROUTING: &[&str] = &[
    QueueKey::ROUTE_DESTINATIONS.name,
    QueueKey::ROUTE_HELD_JOBS.name,
    QueueKey::ROUTE_WAITING_JOBS.name,
    QueueKey::ROUTE_LIFETIME.name,
];
const OF_EXECUTION: &[&str] = &[
    QueueKey::KILL_DELAY.name,
    QueueKey::CHECKPOINT_MIN.name,
    QueueKey::BACKFILL_DEPTH.name,
    QueueKey::NODE_GROUP_KEY.name,
    QueueKey::MAX_RUN.name,
    QueueKey::MAX_RUN_RES.name,
    QueueKey::MAX_RUN_SOFT.name,
    QueueKey::MAX_RUN_RES_SOFT.name,
    QueueKey::MAX_USER_RUN.name,
    QueueKey::MAX_GROUP_RUN.name,
    QueueKey::MAX_USER_RES.name,
    QueueKey::MAX_GROUP_RES.name,
    QueueKey::MAX_USER_RUN_SOFT.name,
    QueueKey::MAX_GROUP_RUN_SOFT.name,
    QueueKey::MAX_USER_RES_SOFT.name,
    QueueKey::MAX_GROUP_RES_SOFT.name,
];

/// Only of new values, since a stored one must not keep the other settings from being changed.
fn check_type(queue: &Queue, edits: &[Edit]) -> Result<(), Fault> {
    if !queue.settings.has(QueueKey::QUEUE_TYPE) {
        return Ok(());
    }
    let (foreign, owners) = if queue.is_route() { (OF_EXECUTION, "execution") } else { (OF_ROUTING, "routing") };
    let mut added = edits.iter().filter(|edit| matches!(edit.operation, Operation::Set | Operation::Add));
    let Some(name) = added.find_map(|edit| foreign.iter().find(|name| name.eq_ignore_ascii_case(&edit.attribute)))
    else {
        return Ok(());
    };
    let hint = format!("only {owners} queues have {name}; to change the type, set queue_type in the same directive");
    Err(Fault::new(Cause::WrongQueueType, hint).about(format!("{}.{name}", queue.name)))
}

pub(super) fn set(tx: &mut Transaction, verb: Verb, name: &str, edits: &[Edit]) -> Result<(), Fault> {
    let cluster = &*tx.cluster;
    let old = match (verb, cluster.queue(name)) {
        (Verb::Create, Ok(_)) => return Err(Fault::new(Cause::QueueExists, format!("queue {name} already exists"))),
        (Verb::Create, Err(_)) => cluster.new_queue(require_name("queue", name)?, tx.now.unix),
        (_, found) => Queue::clone(found?),
    };
    let queue = Queue { settings: old.settings.edited(Object::Queue, edits, &cluster.catalog)?, ..old.clone() };
    let is_in_use = !cluster.indexes.counts.is_empty(&old.name) || old.reservation.is_some();
    if queue.is_route() != old.is_route() && is_in_use {
        return Err(Fault::new(Cause::QueueBusy, format!("the type of queue {name} cannot change while it is in use")));
    }
    check_type(&queue, edits)?;
    cluster.check_partition_of_queue(&old, &queue)?;
    let settings = &queue.settings;
    let lacks_route = queue.is_route() && settings.get(QueueKey::ROUTE_DESTINATIONS).is_empty();
    if settings.is_on(QueueKey::ENABLED) && (!settings.has(QueueKey::QUEUE_TYPE) || lacks_route) {
        let hint = "a queue needs a queue_type, and a routing queue its route_destinations, before it is enabled";
        return Err(Fault::new(Cause::QueueIncomplete, hint));
    }
    if let Some(kind) = settings.get(QueueKey::DISALLOWED_TYPES).iter().find(|kind| !JOB_KINDS.contains(&&***kind)) {
        return Err(Fault::bad_value(
            QueueKey::DISALLOWED_TYPES.name,
            kind,
            &format!("some of {}", JOB_KINDS.join(", ")),
        ));
    }
    tx.put_queue(queue);
    Ok(())
}

pub(super) fn delete(tx: &mut Transaction, name: &str) -> Result<(), Fault> {
    let queue = tx.cluster.queue(name)?.clone();
    let why = if !tx.cluster.indexes.counts.is_empty(&queue.name) {
        "it has jobs"
    } else if tx.cluster.hosts.has_tied_to(&queue.name) {
        "nodes are tied to it"
    } else if queue.reservation.is_some() {
        "it belongs to a reservation; use pbs_rdel"
    } else {
        tx.remove_queue(&queue.name);
        return Ok(());
    };
    Err(Fault::new(Cause::QueueBusy, format!("queue {name} cannot be deleted: {why}")))
}

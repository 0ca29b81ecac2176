//! Making, changing and deleting a queue.

use crate::state::{Transaction, require_name};
use pawl_model::attribute::{Edit, Object, QueueKey};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::Verb;
use pawl_model::site::Queue;

const JOB_KINDS: &[&str] =
    &["interactive", "batch", "rerunable", "nonrerunable", "fault_tolerant", "fault_intolerant", "job_array"];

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

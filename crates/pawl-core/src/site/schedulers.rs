//! Making, changing and deleting the schedulers besides the default one.

use super::server::check_policy;
use crate::state::{Transaction, check_partition_name, require_name};
use crate::usage;
use pawl_model::attribute::{Edit, Object, Operation, SchedulerKey, ServerKey, Settings};
use pawl_model::fault::{Cause, Fault, PartitionCause};
use pawl_model::message::Verb;
use pawl_model::site::Server;

pub(super) fn manage(tx: &mut Transaction, verb: Verb, name: &str, edits: &[Edit]) -> Result<(), Fault> {
    let mut server = Server::clone(&tx.cluster.server);
    let position = match (verb, server.scheduler_named(name)) {
        (Verb::Create, Some(_)) => return Err(exists(name)),
        (Verb::Create, None) => {
            let mut settings = Settings::default();
            settings.set(SchedulerKey::PREEMPT_QUEUE_PRIO, 150);
            server.schedulers.push((require_name("scheduler", name)?, settings));
            server.schedulers.len() - 1
        }
        (_, Some(position)) => position,
        (_, None) => return tx.cluster.scheduler_named(name).map(drop),
    };
    if verb == Verb::Delete {
        let id = tx.cluster.scheduler_named(name)?;
        usage::forget_all(tx, id);
        server.schedulers.remove(position);
    } else {
        refuse_resource_scripts(edits)?;
        let old = &server.schedulers[position].1;
        let new = old.edited(Object::Scheduler, edits, &tx.cluster.catalog)?;
        check_partition(&server, position, &new)?;
        check_formula(&server, name, &new)?;
        check_policy(tx.cluster, &server.with_only(old), &server.with_only(&new))?;
        server.schedulers[position].1 = new;
    }
    tx.put_server(server);
    Ok(())
}

pub(super) fn exists(name: &str) -> Fault {
    Fault::new(Cause::SchedulerExists, format!("scheduler {name} already exists"))
}

fn refuse_resource_scripts(edits: &[Edit]) -> Result<(), Fault> {
    let names = [
        SchedulerKey::SERVER_DYN_RES.name,
        SchedulerKey::SERVER_DYN_RES_CHECKOUT.name,
        SchedulerKey::SERVER_DYN_RES_ALARM.name,
    ];
    for edit in edits.iter().filter(|edit| edit.operation != Operation::Unset) {
        if let Some(name) = names.iter().find(|name| edit.attribute.eq_ignore_ascii_case(name)) {
            let hint =
                "all partitions draw on the same licences, so the default scheduler's scripts count them for all";
            return Err(Fault::new(Cause::Unsupported, hint).about(name));
        }
    }
    Ok(())
}

fn check_partition(server: &Server, position: usize, settings: &Settings) -> Result<(), Fault> {
    let partition = settings.get(SchedulerKey::PARTITION);
    check_partition_name(partition)?;
    if let Some(other) = partition.and_then(|name| server.scheduler_with(name)).filter(|other| *other != position) {
        let hint = format!("scheduler {} has that partition", server.schedulers[other].0);
        return Err(Fault::new(Cause::Partition(PartitionCause::Taken), hint));
    }
    Ok(())
}

/// The server's formula holds for every scheduler, so none may have another.
pub(super) fn check_formula(server: &Server, name: &str, settings: &Settings) -> Result<(), Fault> {
    let both = server.settings.get(ServerKey::JOB_SORT_FORMULA).zip(settings.get(SchedulerKey::JOB_SORT_FORMULA));
    if both.is_some_and(|(of_server, own)| of_server != own) {
        let hint = format!("the server and scheduler {name} would have different formulas; unset one of them");
        return Err(Fault::new(Cause::FormulasDiffer, hint));
    }
    Ok(())
}

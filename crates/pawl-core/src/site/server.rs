//! The settings of the server and of the default scheduler.

use super::schedulers::check_formula;
use crate::dynamic_resources;
use crate::state::{Cluster, Transaction};
use pawl_model::Name;
use pawl_model::attribute::{Edit, Object, Operation, SchedulerKey, ServerKey};
use pawl_model::fault::{Cause, Fault, PartitionCause};
use pawl_model::message::Caller;
use pawl_model::site::{Formula, Relay, ResourceScript, Server};

fn formulas(server: &Server) -> [(&'static str, Option<&str>); 3] {
    [
        (ServerKey::JOB_SORT_FORMULA.name, server.settings.get(ServerKey::JOB_SORT_FORMULA)),
        (SchedulerKey::JOB_SORT_FORMULA.name, server.scheduler.get(SchedulerKey::JOB_SORT_FORMULA)),
        (SchedulerKey::FAIRSHARE_USAGE_RES.name, server.scheduler.get(SchedulerKey::FAIRSHARE_USAGE_RES)),
    ]
}

/// Only of new values, since a stored one must not keep the other settings from being changed.
fn check_divisors(old: &Server, server: &Server) -> Result<(), Fault> {
    for ((name, text), (_, old_text)) in formulas(server).into_iter().zip(formulas(old)) {
        if let Some(text) = text.filter(|_| text != old_text)
            && Formula::parse(text).is_ok_and(|formula| formula.divides_by_zero)
        {
            return Err(Fault::bad_value(name, text, "no division by zero"));
        }
    }
    let key = SchedulerKey::FAIRSHARE_DECAY_TIME;
    if server.scheduler.get(key) == Some(0) && old.scheduler.get(key) != Some(0) {
        let expected = "at least a second; with fairshare_decay_factor = 1, usage never decays";
        return Err(Fault::bad_value(key.name, "0", expected));
    }
    Ok(())
}

pub(super) fn check_policy(cluster: &Cluster, old: &Server, server: &Server) -> Result<(), Fault> {
    check_divisors(old, server)?;
    pawl_sched::Policy::of(server)?.check_names(&cluster.catalog)
}

pub(super) fn edit_server(tx: &mut Transaction, edits: &[Edit]) -> Result<(), Fault> {
    let old = &tx.cluster.server;
    let mut server =
        Server { settings: old.settings.edited(Object::Server, edits, &tx.cluster.catalog)?, ..Server::clone(old) };
    server.restore_defaults(&old.settings);
    let settings = &server.settings;
    if let Some(odd) =
        settings.get(ServerKey::JOB_ENVIRONMENT).iter().find(|pair| pair.find('=').is_none_or(|at| at == 0))
    {
        return Err(Fault::bad_value(ServerKey::JOB_ENVIRONMENT.name, odd, "NAME=VALUE, separated by commas"));
    }
    for key in [ServerKey::MAILER, ServerKey::SENDMAIL_PATH] {
        if let Some(mailer) = settings.get(key).filter(|mailer| Some(*mailer) != old.settings.get(key)) {
            Relay::parse(mailer).map_err(|why| Fault::new(Cause::BadValue, why).about(key.name))?;
        }
    }
    // Only the new names, since a stored one must not keep the other settings from being changed.
    let released = ServerKey::RESTRICT_RES_TO_RELEASE_ON_SUSPEND;
    for name in settings.get(released).iter().filter(|name| !old.settings.get(released).contains(name)) {
        tx.cluster.catalog.kind(released.name, name)?;
    }
    if let Some(queue) = settings.get(ServerKey::DEFAULT_QUEUE) {
        tx.cluster.queue(queue)?;
    }
    check_policy(tx.cluster, old, &server)?;
    for (name, own) in &server.schedulers {
        check_formula(&server, name, own)?;
        check_policy(tx.cluster, &old.with_only(own), &server.with_only(own))?;
    }
    if let Some(number) = server.settings.remove(ServerKey::NEXT_JOB_NUMBER).and_then(|number| number.amount()) {
        tx.raise_next_number(number);
    }
    tx.put_server(server);
    Ok(())
}

fn check_script(cluster: &Cluster, caller: &Caller, server: &Server, resource: &str) -> Result<(), Fault> {
    let key = SchedulerKey::SERVER_DYN_RES;
    if cluster.hooks_for(caller).is_err() {
        let hint = "the server runs these commands, so only those who may load hooks may set them";
        return Err(Fault::new(Cause::Unauthorized, hint).about(key.name));
    }
    if cluster.catalog.site_resource(resource).is_none() || cluster.catalog.role(resource).is_in_chunk() {
        let hint = format!("{resource} must be made with `create resource`, and without the flag h");
        return Err(Fault::new(Cause::Unsupported, hint).about(key.name));
    }
    match server.scheduler.get(key).get(resource).and_then(|command| command.as_text()) {
        Some(command) if ResourceScript::program_of(command).is_none() => {
            Err(Fault::bad_value(key.name, command, "a command that begins with an absolute path"))
        }
        _ => Ok(()),
    }
}

pub(super) fn edit_scheduler(tx: &mut Transaction, caller: &Caller, edits: &[Edit]) -> Result<(), Fault> {
    if edits.iter().any(|edit| edit.is_of(SchedulerKey::PARTITION) && edit.operation != Operation::Unset) {
        let hint = "the default scheduler has whatever is in no partition; `create sched NAME` makes another";
        return Err(Fault::new(Cause::Partition(PartitionCause::OfDefaultScheduler), hint));
    }
    let mut server = Server::clone(&tx.cluster.server);
    server.scheduler = server.scheduler.edited(Object::Scheduler, edits, &tx.cluster.catalog)?;
    // It is one switch, which both show.
    if let Some(scheduling) = server.scheduler.get(SchedulerKey::SCHEDULING) {
        server.scheduler.remove(SchedulerKey::SCHEDULING);
        server.settings.set(ServerKey::SCHEDULING, scheduling);
    }
    check_policy(tx.cluster, &tx.cluster.server, &server)?;
    let is_of_script = |edit: &&Edit| edit.is_of(SchedulerKey::SERVER_DYN_RES) && edit.operation != Operation::Unset;
    let scripted = Vec::from_iter(edits.iter().filter(is_of_script).filter_map(|edit| edit.resource.as_deref()));
    for resource in &scripted {
        check_script(tx.cluster, caller, &server, resource)?;
    }
    tx.put_server(server);
    // So that a fault shows before any job meets it.
    for resource in scripted {
        dynamic_resources::ask(tx, &Name::from(resource));
    }
    Ok(())
}

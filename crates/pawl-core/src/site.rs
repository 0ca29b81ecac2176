//! What managers change: the server, the schedulers, queues, QoS, nodes, resources, hooks and the hosts that belong.

mod hooks;
mod qos;
mod queues;
mod resources;
mod schedulers;
mod server;

pub(crate) use hooks::import_hook;
pub(crate) use resources::define_resources_for_hook;

use crate::nodes::{self, Agents};
use crate::state::{Cluster, Transaction};
use crate::{membership, usage};
use pawl_model::Name;
use pawl_model::access::Rank;
use pawl_model::attribute::{Edit, Object, Operation};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Caller, Reply, SiteEvent, Subject, Verb};
use pawl_model::node::{Invitation, MembershipChange};
use pawl_model::site::DEFAULT_SCHEDULER;

/// `qmgr`
pub(crate) fn manage(
    tx: &mut Transaction,
    agents: &mut Agents,
    caller: &Caller,
    verb: Verb,
    object: Object,
    name: String,
    edits: Vec<Edit>,
) -> Result<Reply, Fault> {
    let mut notices = permit(tx.cluster, caller, verb, object, &edits)?;
    let by = caller.name();
    match (object, verb) {
        (Object::Server, Verb::Set) if name.is_empty() || tx.cluster.is_own_name(&name) => {
            server::edit_server(tx, &edits)?
        }
        (Object::Scheduler, _) if !name.is_empty() && name != DEFAULT_SCHEDULER => {
            schedulers::manage(tx, verb, &name, &edits)?
        }
        (Object::Scheduler, Verb::Set) => server::edit_scheduler(tx, caller, &edits)?,
        (Object::Scheduler, Verb::Create) => return Err(schedulers::exists(DEFAULT_SCHEDULER)),
        (Object::Scheduler, Verb::Delete) => {
            let hint = "the default scheduler cannot be deleted; scheduling = false stops it";
            return Err(Fault::new(Cause::DefaultScheduler, hint));
        }
        (Object::Queue, Verb::Delete) => queues::delete(tx, &name)?,
        (Object::Queue, _) => queues::set(tx, verb, &name, &edits)?,
        (Object::Node, Verb::Create) => {
            nodes::create(tx, agents, &by, &name, &edits)?;
            notices.extend(membership::how_to_join(tx.cluster, &name));
        }
        (Object::Node, Verb::Set) => nodes::edit(tx, &by, &name, &edits)?,
        (Object::Node, Verb::Delete) => {
            let host = nodes::delete(tx, &name)?;
            dismiss(tx, agents, &host);
        }
        (Object::Qos, _) => qos::manage(tx, verb, &name, &edits)?,
        (Object::Hook, _) => hooks::manage(tx, caller, verb, &name, &edits)?,
        (Object::Resource, _) => resources::manage(tx, verb, &name, &edits)?,
        _ => {
            let hint = format!("there is one {}, and it can only be set", object.word());
            return Err(Fault::new(Cause::Unsupported, hint));
        }
    }
    if std::mem::take(&mut tx.cluster.schedulers.is_regrouped) {
        usage::recount_rates(tx);
    }
    tx.emit(Subject::Site(SiteEvent::Managed { by, verb, object, name, edits }));
    tx.request_pass();
    Ok(Reply::Done { notices })
}

/// Returns what to tell of the attributes that have no effect.
fn permit(
    cluster: &Cluster,
    caller: &Caller,
    verb: Verb,
    object: Object,
    edits: &[Edit],
) -> Result<Vec<String>, Fault> {
    if object == Object::Hook {
        cluster.hooks_for(caller)?;
    }
    let needed = if verb == Verb::Set && object != Object::Resource { Rank::Operator } else { Rank::Manager };
    cluster.require(caller, needed, &format!("do this to a {}", object.word()))?;
    Edit::check_bounds(edits)?;
    let mut notices = Vec::new();
    for edit in edits {
        let attribute = object.attribute(&edit.attribute)?;
        attribute.permit(cluster.rank(caller), edit)?;
        if edit.operation != Operation::Unset {
            notices.extend(attribute.notice());
        }
    }
    Ok(notices)
}

pub(crate) fn change_membership(
    tx: &mut Transaction,
    agents: &mut Agents,
    caller: &Caller,
    change: MembershipChange,
) -> Result<Reply, Fault> {
    tx.cluster.require(caller, Rank::Manager, "change which hosts belong to the cluster")?;
    match change {
        MembershipChange::Invite { digest, roles, seconds, is_reusable } => {
            let expires = tx.now.unix.saturating_add_unsigned(seconds);
            membership::invite(tx, Invitation { digest, roles, expires, is_reusable });
            tx.emit(Subject::Site(SiteEvent::TokenMade { by: caller.name(), roles }));
        }
        MembershipChange::RevokeInvitations => membership::revoke_invitations(tx),
        MembershipChange::Approve { name, key, roles } => membership::approve(tx, &name, &key, roles)?,
        MembershipChange::Dismiss(name) => {
            let has_node = tx.cluster.hosts.find(&name).is_some();
            let host = if has_node { nodes::delete(tx, &name)? } else { membership::dismissible(tx.cluster, &name)? };
            dismiss(tx, agents, &host);
        }
    }
    Ok(Reply::DONE)
}

fn dismiss(tx: &mut Transaction, agents: &mut Agents, host: &Name) {
    if membership::revoke_key(tx, host) {
        agents.connected.remove(host);
    }
}

/// A home can hold a setting that is refused today. It stays until it is unset, so each start says that it does nothing.
pub(crate) fn report_ignored_settings(tx: &mut Transaction) {
    let cluster = tx.cluster.clone();
    let server = &cluster.server;
    let of_server =
        [(Object::Server, &server.name, &server.settings), (Object::Scheduler, &server.name, &server.scheduler)];
    let of_queues = cluster.queues.values().map(|queue| (Object::Queue, &queue.name, &queue.settings));
    let of_nodes = cluster.hosts.iter().map(|host| (Object::Node, &host.node.name, &host.node.settings));
    for (object, name, settings) in of_server.into_iter().chain(of_queues).chain(of_nodes) {
        for why in object.ignored_settings(settings) {
            tx.emit(Subject::Site(SiteEvent::SettingIgnored { object, name: name.clone(), why }));
        }
    }
}

//! Defining and deleting a site's own resources.

use crate::nodes;
use crate::state::{Cluster, Transaction, require_name};
use pawl_model::Name;
use pawl_model::attribute::{Catalog, Edit, NodeKey, Object, Operation, ResourceKey, Settings, SiteResource};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Change, SiteEvent, Subject, Verb};
use pawl_model::node::Node;
use pawl_model::site::{Queue, Server};
use pawl_model::value::Kind;
use std::sync::Arc;

/// Once a site has so many, its nodes define no more.
const MOST_RESOURCES_FOR_HOOKS: usize = 1000;

pub(super) fn manage(tx: &mut Transaction, verb: Verb, name: &str, edits: &[Edit]) -> Result<(), Fault> {
    let catalog = &tx.cluster.catalog;
    let old = catalog.site_resource(name).cloned();
    let mut all: Vec<SiteResource> = catalog.site.iter().filter(|resource| *resource.name != *name).cloned().collect();
    if verb == Verb::Create {
        if old.is_some() || Catalog::is_reserved(name) {
            return Err(Fault::new(Cause::ResourceExists, format!("resource {name} already exists")));
        }
    } else if old.is_none() {
        let known = catalog.site.iter().map(|resource| &*resource.name);
        return Err(Fault::unknown(Cause::UnknownResource, "site resource", name, known).about(""));
    } else if let Some(user) = user_of(tx.cluster, name, Some(&all).filter(|_| verb == Verb::Delete)) {
        return Err(Fault::new(Cause::ResourceBusy, format!("resource {name} is used by a {user}")).about(user));
    }
    let new = if verb == Verb::Delete { None } else { Some(define(catalog, name, old.as_ref(), edits)?) };
    if old.is_some_and(|old| new.as_ref().is_none_or(|new| new.type_name != old.type_name)) {
        unset_everywhere(tx, name);
    }
    all.extend(new);
    tx.cluster.catalog.site = Arc::new(all);
    nodes::read_definitions_again(tx);
    tx.cluster.on_rules_changed();
    tx.pass.routing.on_rules_changed();
    tx.store(Change::Resources(tx.cluster.catalog.site.clone()));
    Ok(())
}

/// Defines each unknown resource that a hook gives its node, with the type that the value has. One that cannot be defined
/// stays unknown, and the edit is then refused.
pub(crate) fn define_resources_for_hook(tx: &mut Transaction, host: &Name, edits: &[Edit]) {
    for edit in edits.iter().filter(|edit| edit.is_of(NodeKey::RESOURCES_AVAILABLE) && edit.operation == Operation::Set)
    {
        let Some(name) = edit.resource.as_deref() else { continue };
        if tx.cluster.catalog.find(name).is_some() || tx.cluster.catalog.site.len() >= MOST_RESOURCES_FOR_HOOKS {
            continue;
        }
        let edits =
            vec![Edit::set(ResourceKey::TYPE.name, type_of(&edit.value)), Edit::set(ResourceKey::FLAG.name, "h")];
        if manage(tx, Verb::Create, name, &edits).is_ok() {
            let by = format!("pbs_mom@{host}").into();
            let event =
                SiteEvent::Managed { by, verb: Verb::Create, object: Object::Resource, name: name.into(), edits };
            tx.emit(Subject::Site(event));
        }
    }
}

/// Of a value as Python prints it.
fn type_of(text: &str) -> &'static str {
    match text {
        "True" | "False" => "boolean",
        _ if Kind::Count.parse(text).is_some() => "long",
        _ if Kind::Decimal.parse(text).is_some() => "float",
        _ if text.ends_with(['b', 'w']) && Kind::Size.parse(text).is_some() => "size",
        _ => "string",
    }
}

/// What stands in the way of a change. `rest` is what a deletion would leave.
fn user_of(cluster: &Cluster, name: &str, rest: Option<&Vec<SiteResource>>) -> Option<&'static str> {
    if cluster.jobs.values().any(|job| job.mentions(name)) {
        Some("job")
    } else if cluster.reservations.values().any(|reservation| reservation.demand.mentions(name)) {
        Some("reservation")
    } else if rest.is_some_and(|rest| has_formula_outside(cluster, &Catalog { site: Arc::new(rest.clone()) })) {
        Some("formula")
    } else {
        None
    }
}

fn has_formula_outside(cluster: &Cluster, catalog: &Catalog) -> bool {
    cluster.schedulers.iter().any(|scheduler| scheduler.policy.check_names(catalog).is_err())
}

fn define(catalog: &Catalog, name: &str, old: Option<&SiteResource>, edits: &[Edit]) -> Result<SiteResource, Fault> {
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.contains('.') {
        return Err(Fault::bad_value(
            "a resource's name",
            name,
            "a letter, then letters, digits, dashes or underscores",
        ));
    }
    let mut settings = Settings::default();
    if let Some(old) = old {
        settings.set(ResourceKey::TYPE, old.type_name.clone());
        settings.set(ResourceKey::FLAG, old.flags.as_str().into());
    }
    let settings = settings.edited(Object::Resource, edits, catalog)?;
    let given = settings.get(ResourceKey::FLAG).unwrap_or_default();
    let flags: String = "hfnqmri".chars().filter(|flag| given.contains(*flag)).collect();
    let type_name = settings.get(ResourceKey::TYPE).unwrap_or("string");
    let is_counted = matches!(type_name, "long" | "float" | "size");
    if (flags.contains(['n', 'f', 'q']) && !is_counted) || (flags.contains(['n', 'f']) && !flags.contains('h')) {
        return Err(Fault::bad_value(
            "flag",
            &flags,
            "n, f or q only for a long, float or size, and n or f only with h",
        ));
    }
    Ok(SiteResource { name: require_name("resource", name)?, type_name: type_name.into(), flags })
}

fn unset_everywhere(tx: &mut Transaction, name: &str) {
    let cluster = tx.cluster.clone();
    let mut server = Server::clone(&cluster.server);
    for settings in
        server.qos.iter_mut().map(|(_, settings)| settings).chain([&mut server.settings, &mut server.scheduler])
    {
        if let Some(rest) = settings.without_resource(name) {
            *settings = rest;
        }
    }
    if server != *cluster.server {
        tx.put_server(server);
    }
    for queue in cluster.queues.values() {
        if let Some(settings) = queue.settings.without_resource(name) {
            tx.put_queue(Queue { settings, ..Queue::clone(queue) });
        }
    }
    for host in cluster.hosts.iter() {
        if let Some(settings) = host.node.settings.without_resource(name) {
            nodes::put(tx, Node { settings, ..Node::clone(&host.node) });
        }
    }
}

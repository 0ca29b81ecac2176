//! `list` and `print`.

use super::Manager;
use crate::call::CommandResult;
use pawl_dialect::qmgr::{Request, Verb, show};
use pawl_dialect::refusal::Complaint;
use pawl_dialect::status::{Field, Status, cluster, node};
use pawl_model::attribute::{Edit, Object};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::same_host;
use pawl_model::message::NodeView;

/// The object of that name, or all of them.
pub fn find<'a>(object: Object, known: &'a [Status], name: Option<&str>) -> Result<&'a [Status], Fault> {
    let Some(name) = name.filter(|name| object != Object::Server || !matches!(*name, "default" | "localhost")) else {
        return Ok(known);
    };
    let is_host = matches!(object, Object::Server | Object::Node);
    let found = known
        .iter()
        .find(|status| status.name == name)
        .or_else(|| known.iter().find(|status| is_host && same_host(&status.name, name)));
    let cause = match object {
        Object::Queue => Cause::UnknownQueue,
        Object::Node => Cause::UnknownNode,
        Object::Resource | Object::Qos => Cause::UnknownResource,
        Object::Scheduler => Cause::UnknownScheduler,
        Object::Hook => {
            return found.map(std::slice::from_ref).ok_or_else(|| Fault::new(Cause::BadHook, "hook not found"));
        }
        _ => Cause::BadHost,
    };
    let unknown = || Fault::unknown(cause, object.word(), name, known.iter().map(|status| &*status.name)).about("");
    found.map(std::slice::from_ref).ok_or_else(unknown)
}

fn is_asked_for(field: &Field, asked: &[Edit]) -> bool {
    let names_it = |edit: &Edit| {
        edit.attribute.eq_ignore_ascii_case(field.attribute)
            && edit.resource.as_deref().is_none_or(|name| field.resource.as_deref() == Some(name))
    };
    asked.is_empty() || asked.iter().any(names_it)
}

impl Manager<'_, '_> {
    /// Every object of a kind. For `print`, only those that a directive can create.
    pub(super) fn statuses(&mut self, object: Object, verb: Verb) -> Result<Vec<Status>, Complaint> {
        let audience = self.call.audience.clone();
        let dialect = self.call.dialect();
        Ok(match object {
            Object::Queue => {
                let views = self
                    .call
                    .queues()?
                    .into_iter()
                    .filter(|view| verb != Verb::Print || view.queue.reservation.is_none());
                views.map(|view| cluster::queue(&view, dialect)).collect()
            }
            Object::Node => {
                let status = |view: &NodeView| match verb {
                    Verb::Print => {
                        let whole = pawl_model::node::Node { vnodes: Vec::new(), ..(*view.node).clone() };
                        node::in_order(&whole.name, &node::settable(&whole, dialect), dialect)
                    }
                    _ => node::status(view, &audience),
                };
                // A vnode is created by the settings of its host.
                self.call
                    .nodes()?
                    .iter()
                    .filter(|view| verb != Verb::Print || view.node.parent_host.is_none())
                    .map(status)
                    .collect()
            }
            Object::Resource => self.call.resources()?.iter().map(cluster::resource).collect(),
            Object::Hook => self.hooks("")?.iter().map(|hook| show::hook(hook)).collect(),
            Object::Qos => self
                .call
                .server()?
                .server
                .qos
                .iter()
                .map(|(name, settings)| Status::of(object, name, settings))
                .collect(),
            Object::Scheduler if verb == Verb::Print => cluster::schedulers_as_set(&*self.call.server()?),
            Object::Scheduler => cluster::schedulers(&*self.call.server()?),
            _ => vec![cluster::server(&*self.call.server()?, dialect)],
        })
    }

    pub(super) fn show(&mut self, request: &Request, name: Option<&str>) -> CommandResult {
        let Request { verb, object, edits, .. } = request;
        let known = self.statuses(*object, *verb)?;
        let named = edits.iter().try_for_each(|edit| object.attribute(&edit.attribute).map(drop));
        let chosen = match named.and_then(|()| find(*object, &known, name)) {
            Ok(chosen) => chosen,
            Err(fault) => {
                self.refuse(*verb, name.unwrap_or_default(), &fault);
                return Ok(());
            }
        };
        let mut text = String::new();
        if (*verb, *object) == (Verb::Print, Object::Server) && edits.is_empty() {
            for part in [Object::Resource, Object::Qos, Object::Queue] {
                let statuses = self.statuses(part, Verb::Print)?;
                if !statuses.is_empty() {
                    text += show::heading(part);
                }
                text.extend(statuses.iter().map(|status| show::printed(part, status)));
            }
        }
        if !chosen.is_empty() && (*verb == Verb::Print || (*object == Object::Resource && name.is_none())) {
            text += show::heading(*object);
        }
        for mut status in chosen.iter().cloned() {
            status.fields.retain(|field| is_asked_for(field, edits));
            text += &match verb {
                Verb::Print => show::printed(*object, &status),
                _ => show::listed(*object, &status, self.call.dialect()),
            };
            if (*verb, *object) == (Verb::Print, Object::Hook) && edits.is_empty() {
                text.extend(
                    self.hooks("")?.iter().filter(|hook| *hook.name == *status.name).map(|hook| show::imports(hook)),
                );
            }
        }
        self.call.console.print(&text)
    }
}

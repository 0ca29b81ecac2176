use super::full_listing::Format;
use crate::call::{Call, CommandResult};
use crate::console::unwritable;
use pawl_dialect::refusal::{Complaint, Wording};
use pawl_dialect::status::host::Host;
use pawl_dialect::status::{Status, json, node, xml};
use pawl_dialect::table::nodes::{self, STATE_FILTERS, Summary};
use pawl_model::Dialect;
use pawl_model::attribute::{Catalog, Edit, NodeKey, Object, Operation};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::same_host;
use pawl_model::message::{Command, NodeView, Verb};

pub fn run(call: &mut Call) -> CommandResult {
    call.console.is_quiet = call.arguments.has("q");
    call.require_server(&call.arguments.value("s").unwrap_or_default())?;
    let format = Format::chosen(call, call.arguments.has_any(&["x", "xml"]))?;
    let arguments = call.arguments.clone();
    let mut operands = call.arguments.operands();
    let is_change = arguments.has_any(&["o", "c", "r", "C", "N", "A"]);
    if arguments.has("n") && !arguments.has("l") {
        return Err(Complaint::new("Error: -n requires -l", 1));
    } else if (arguments.has("o") && arguments.has_any(&["c", "r"]))
        || (is_change && arguments.has_any(&["a", "l", "S"]))
    {
        return Err(call.misuse("conflicting options.").hint("change nodes by name, and list them in another call"));
    } else if arguments.has_any(&["j", "L"]) && !arguments.has("S") {
        return Err(call.misuse("").hint("-j and -L go with -S"));
    } else if operands.is_empty()
        && (is_change || (call.dialect() == Dialect::OpenPbs && !arguments.has_any(&["a", "l"])))
    {
        return Err(call.misuse("").hint("name some nodes, or list all with -a"));
    }
    let all = call.nodes()?;
    let names_state = arguments.has("l") && operands.first().is_some_and(|word| STATE_FILTERS.contains(&word.as_str()));
    let state = if names_state { Some(operands.remove(0)) } else { None };
    let chosen = choose(call, &all, &operands, is_change);
    let each_node = || chosen.iter().flat_map(|host| host.nodes.iter().copied());
    if is_change {
        for host in &chosen {
            // A split host passes the change on to its vnodes.
            let count = if host.nodes[0].node.is_split() { 1 } else { host.nodes.len() };
            host.nodes[..count].iter().try_for_each(|view| change(call, view))?;
        }
        Ok(())
    } else if arguments.has("l") {
        let mut matching = each_node().filter(|view| nodes::matches(view, state.as_deref()));
        matching.try_for_each(|view| call.console.print(&nodes::listed(view, call.dialect(), arguments.has("n"))))
    } else if all.is_empty() && operands.is_empty() && format == Format::Text {
        Err(Complaint::new("pbsnodes: Server has no node list", 1).hint("`pawl up` adds this machine as a node"))
    } else if arguments.has("H") {
        show(call, &Vec::from_iter(each_node().map(Host::alone)), &format)
    } else {
        show(call, &chosen, &format)
    }
}

fn choose<'a>(call: &mut Call, all: &'a [NodeView], operands: &[String], is_change: bool) -> Vec<Host<'a>> {
    let is_openpbs = call.dialect() == Dialect::OpenPbs;
    let is_by_host = (is_openpbs || is_change) && !call.arguments.has("v");
    let hosts = if is_by_host { Host::all_of(all) } else { Vec::from_iter(all.iter().map(Host::alone)) };
    if operands.is_empty() {
        // TORQUE lists the vnodes of a split host in place of the host.
        return hosts.into_iter().filter(|host| is_openpbs || !host.nodes[0].node.is_split()).collect();
    }
    let mut chosen = Vec::new();
    for operand in operands {
        let before = chosen.len();
        match operand.strip_prefix(':') {
            Some(property) => {
                let having = all.iter().filter(|view| property == "ALL" || view.node.has_property(property));
                chosen.extend(having.map(Host::alone));
            }
            None => {
                let host = hosts.iter().find(|host| **host.name == **operand).cloned();
                let vnode = || all.iter().find(|view| *view.node.name == **operand).map(Host::alone);
                let alike = || hosts.iter().find(|host| same_host(host.name, operand)).cloned();
                chosen.extend(host.or_else(vnode).or_else(alike));
            }
        }
        if chosen.len() == before {
            let fault = Fault::unknown(Cause::UnknownNode, "node", operand, all.iter().map(|view| &*view.node.name));
            call.console.fail(refusal(call, operand, &fault, is_change));
        }
    }
    chosen
}

fn refusal(call: &Call, name: &str, fault: &Fault, is_change: bool) -> Complaint {
    let why = Wording::of(call.dialect(), "pbsnodes", name, fault).text;
    let text = match call.dialect() {
        _ if is_change => format!("Error marking node {name} - {why}"),
        Dialect::OpenPbs => format!("Node: {name},  Error: {why}"),
        Dialect::Torque => format!("pbsnodes: {why}"),
    };
    Complaint::new(text, 1).hint(&fault.hint)
}

fn change(call: &mut Call, view: &NodeView) -> CommandResult {
    let edit = |given: &pawl_dialect::options::Given| {
        Some(match (given.key(), given.text()) {
            ("o", _) => Edit::new("state", Operation::Add, "offline"),
            ("c" | "r", _) => Edit::new("state", Operation::Remove, "offline"),
            ("N", note) if note == "n" => Edit::unset("comment"),
            ("A", note) if view.node.settings.has(NodeKey::COMMENT) => {
                Edit::new("comment", Operation::Add, format!(", {note}"))
            }
            ("A" | "C" | "N", note) => Edit::set("comment", note),
            _ => return None,
        })
    };
    let name = view.node.name.to_string();
    let edits = call.arguments.given.iter().filter_map(edit).collect();
    if let Err(fault) = call.change(Command::Manage { verb: Verb::Set, object: Object::Node, name, edits })? {
        call.console.fail(refusal(call, &view.node.name, &fault, true));
    }
    Ok(())
}

fn show(call: &mut Call, hosts: &[Host], format: &Format) -> CommandResult {
    // Only the site's resources say which of them add up.
    let site = if hosts.iter().any(|host| host.nodes.len() > 1) { call.resources()? } else { Vec::new() };
    let catalog = Catalog { site: site.into() };
    let views = Vec::from_iter(hosts.iter().map(|host| host.whole(&catalog)));
    let pairs = || hosts.iter().zip(&views);
    let arguments = &call.arguments;
    let audience = &call.audience;
    let summary = arguments.has("S").then(|| Summary { with_jobs: arguments.has("j"), whole: arguments.has("L") });
    let each_view = |text: &dyn Fn(&NodeView) -> String| views.iter().map(|view| text(view)).collect::<String>();
    let each_status = |text: &dyn Fn(&Status) -> String| {
        pairs().map(|(host, view)| text(&host.status(view, audience))).collect::<String>()
    };
    let text = match (format, summary) {
        (Format::Json, _) => {
            let object = |host: &Host, view: &NodeView| match summary {
                Some(summary) => summary.json(view, audience),
                None => host.json(view, audience),
            };
            let objects = pairs().map(|(host, view)| (host.name.to_string(), object(host, view))).collect();
            return json::document(&mut call.console.out, audience, "nodes", objects).map_err(unwritable);
        }
        _ if views.is_empty() && call.console.status != 0 => return Ok(()),
        (Format::Xml, _) => format!("<Data>{}</Data>\n", each_status(&|status| xml::object(status, "Node", "name"))),
        (Format::Delimited(delimiter), Some(summary)) => {
            each_view(&|view| summary.delimited(view, audience, delimiter))
        }
        (Format::Delimited(delimiter), None) => each_status(&|status| status.delimited("Name=", delimiter)),
        (Format::Text, Some(summary)) => summary.header() + &each_view(&|view| summary.row(view, audience)),
        (Format::Text, None) => each_status(&node::text),
    };
    call.console.print(&text)
}

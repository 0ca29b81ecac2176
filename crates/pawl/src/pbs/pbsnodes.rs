use super::full_listing::Format;
use crate::call::{Call, CommandResult};
use crate::console::unwritable;
use pawl_dialect::refusal::{Complaint, Wording};
use pawl_dialect::status::{json, node, xml};
use pawl_dialect::table::nodes::{self, STATE_FILTERS, Summary};
use pawl_model::Dialect;
use pawl_model::attribute::{Edit, NodeKey, Object, Operation};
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
    if is_change {
        chosen.into_iter().try_for_each(|view| change(call, view))
    } else if arguments.has("l") {
        let mut matching = chosen.into_iter().filter(|view| nodes::matches(view, state.as_deref()));
        matching.try_for_each(|view| call.console.print(&nodes::listed(view, call.dialect(), arguments.has("n"))))
    } else if all.is_empty() && operands.is_empty() && format == Format::Text {
        Err(Complaint::new("pbsnodes: Server has no node list", 1).hint("`pawl up` adds this machine as a node"))
    } else {
        show(call, &chosen, &format)
    }
}

fn choose<'a>(call: &mut Call, all: &'a [NodeView], operands: &[String], is_change: bool) -> Vec<&'a NodeView> {
    // TORQUE lists the vnodes of a host in place of the host.
    let is_listed =
        |view: &&NodeView| operands.is_empty() && (!view.node.is_split() || call.dialect() == Dialect::OpenPbs);
    let mut chosen: Vec<_> = all.iter().filter(is_listed).collect();
    for operand in operands {
        let before = chosen.len();
        match operand.strip_prefix(':') {
            Some(property) => {
                chosen.extend(all.iter().filter(|view| property == "ALL" || view.node.has_property(property)))
            }
            None => {
                let exact = all.iter().find(|view| *view.node.name == **operand);
                chosen.extend(exact.or_else(|| all.iter().find(|view| same_host(&view.node.name, operand))));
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

fn show(call: &mut Call, views: &[&NodeView], format: &Format) -> CommandResult {
    let arguments = &call.arguments;
    let audience = &call.audience;
    let summary = arguments.has("S").then(|| Summary { with_jobs: arguments.has("j"), whole: arguments.has("L") });
    let each = |text: &dyn Fn(&NodeView) -> String| views.iter().map(|view| text(view)).collect::<String>();
    let text = match (format, summary) {
        (Format::Json, _) => {
            let object =
                |view| summary.map_or_else(|| node::json(view, audience), |summary| summary.json(view, audience));
            let objects = views.iter().map(|view| (view.node.name.to_string(), object(view))).collect();
            return json::document(&mut call.console.out, audience, "nodes", objects).map_err(unwritable);
        }
        _ if views.is_empty() && call.console.status != 0 => return Ok(()),
        (Format::Xml, _) => {
            format!("<Data>{}</Data>\n", each(&|view| xml::object(&node::status(view, audience), "Node", "name")))
        }
        (Format::Delimited(delimiter), Some(summary)) => each(&|view| summary.delimited(view, audience, delimiter)),
        (Format::Delimited(delimiter), None) => {
            each(&|view| node::status(view, audience).delimited("Name=", delimiter))
        }
        (Format::Text, Some(summary)) => summary.header() + &each(&|view| summary.row(view, audience)),
        (Format::Text, None) => each(&|view| node::text(&node::status(view, audience))),
    };
    call.console.print(&text)
}

use crate::call::{Call, CommandResult};
use crate::home::daemons;
use crate::job::act;
use anyhow::Context;
use nix::sys::signal::Signal;
use pawl_dialect::printable;
use pawl_dialect::refusal::Complaint;
use pawl_dialect::status::node;
use pawl_host::home::Home;
use pawl_model::Dialect;
use pawl_model::id::same_host;
use pawl_model::message::{Action, Deletion, NodeView};

pub fn run(call: &mut Call) -> CommandResult {
    let arguments = call.arguments.clone();
    if ["c", "d", "q", "r", "s"].iter().filter(|key| arguments.has(key)).count() != 1 {
        return Err(call.misuse("").hint("give one of -c, -d, -q, -r and -s"));
    }
    let failed = |error: anyhow::Error| Complaint::new(format!("momctl: {error:#}"), 1);
    let listed = arguments
        .value("f")
        .map(|path| std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}")))
        .transpose()
        .map_err(failed)?;
    let lists = arguments.values("h").into_iter().chain(listed).collect::<Vec<_>>().join(",");
    let mut names: Vec<String> =
        lists.split([',', ' ', '\t', '\r', '\n']).filter(|name| !name.is_empty()).map(String::from).collect();
    if names.is_empty() {
        names.push(call.client.welcome.host.to_string());
    }
    call.audience.dialect = Dialect::Torque;
    let views = call.nodes()?;
    for name in names {
        let name = if name == "localhost" { call.client.welcome.host.to_string() } else { name };
        let Some(view) = views.iter().find(|view| same_host(&view.node.name, &name)) else {
            call.console.fail(Complaint::new(format!("ERROR:    there is no node named {name}"), 1));
            continue;
        };
        match arguments.value("c") {
            Some(job) => {
                let jobs =
                    if job.eq_ignore_ascii_case("all") { node::job_ids(view, &call.audience) } else { vec![job] };
                act::on_jobs(call, &jobs, None, Action::Delete(Deletion { force: true, ..Deletion::default() }))?;
            }
            None if arguments.has_any(&["r", "s"]) => control(call, &view.node.name).map_err(failed)?,
            None => report(call, view)?,
        }
    }
    Ok(())
}

fn control(call: &Call, name: &str) -> anyhow::Result<()> {
    let home = Home::in_use();
    daemons::require_owner(&home)?;
    let layout = crate::home::layout::Layout::read(&home)?.context("this host has no agent")?;
    // A host that has joined has one agent, whatever the server calls it.
    let is_it = |node: &&crate::home::layout::NodeSpec| {
        node.name == name || (!layout.servers.is_empty() && *call.client.welcome.host == *name)
    };
    let folder =
        home.node(&layout.nodes.iter().find(is_it).with_context(|| format!("run this on {name} itself"))?.name);
    let Some(file) = call.arguments.value("r") else { return daemons::stop_agent(&folder) };
    if !file.starts_with("LOCAL:") {
        // The file may be the agent's own, by any name, and a copy onto itself would empty it.
        let wanted = std::fs::read(&file).with_context(|| format!("cannot read {file}"))?;
        if !std::fs::read(folder.config()).is_ok_and(|present| present == wanted) {
            std::fs::write(folder.config(), wanted).with_context(|| format!("cannot copy {file}"))?;
        }
    }
    daemons::signal(&folder.lock(), Signal::SIGHUP)
}

fn report(call: &mut Call, view: &NodeView) -> CommandResult {
    let name = &view.node.name;
    let status = node::status(view, &call.audience);
    let Some(said) = status.fields.iter().find(|field| field.attribute == "status").map(|field| field.text()) else {
        call.console.fail(
            Complaint::new(format!("ERROR:    the agent of {name} is not connected"), 1)
                .hint("`pawl doctor` on that node says why"),
        );
        return Ok(());
    };
    let pairs: Vec<(&str, &str)> = said.split(',').filter_map(|pair| pair.split_once('=')).collect();
    if let Some(wanted) = call.arguments.value("q") {
        let known = || pairs.iter().map(|(key, _)| *key).collect::<Vec<_>>().join(", ");
        let (key, value) = pairs
            .iter()
            .find(|(key, _)| *key == wanted)
            .ok_or_else(|| call.illegal("q", &format!("one of {}", known())))?;
        return call.console.print(&format!("{name:>12}: {key:>12} = '{key}={}'\n", printable(value)));
    }
    let server = &call.audience.server;
    let version = pawl_dialect::version(Dialect::Torque);
    let mut text = format!(
        "\nHost: {name}/{name}   Version: {version}\nServer[0]: {server}\n{:24}{}\n",
        "State:",
        node::state(view, Dialect::Torque)
    );
    text.extend(pairs.iter().map(|(key, value)| format!("{:24}{}\n", format!("{key}:"), printable(value))));
    text.extend(node::job_ids(view, &call.audience).iter().map(|id| format!("job[{id}]  state=RUNNING\n")));
    if view.tenants.is_empty() {
        text += "NOTE:  no local jobs detected\n";
    }
    call.console.print(&(text + "\ndiagnostics complete\n"))
}

use super::pbs_server::{self, port};
use super::{join, up, vnode_files};
use crate::call::CommandResult;
use crate::console::{Console, say};
use crate::home::layout::{self, Layout, NodeSpec};
use anyhow::Context;
use pawl_agent::config::Config;
use pawl_dialect::options::Arguments;
use pawl_dialect::refusal::Complaint;
use pawl_host::home::Home;
use pawl_host::{legacy, network, trust};
use pawl_model::Dialect;
use pawl_model::id::same_host;
use pawl_wire::agent::{AGENT_PORT, SERVER_PORT};
use std::path::{Path, PathBuf};

const NO_SERVER: &str = "no server is named in PBS_SERVER, pbs.conf, server_name or mom_priv/config; name the head with: \
    echo PBS_SERVER=HEAD >>/etc/pbs.conf";

pub fn run(console: &mut Console, _: Dialect, arguments: &Arguments) -> CommandResult {
    let failed = |error: anyhow::Error| Complaint::new(format!("pbs_mom: {error:#}"), 1);
    if let Some(action) = arguments.value("s") {
        return console.print(&manage_vnode_files(arguments, &action).map_err(failed)?);
    }
    if let Some(operand) = arguments.operands().first() {
        return Err(Complaint::new(format!("pbs_mom: {operand}: only -s takes operands"), 1));
    }
    console.status = start(arguments).map_err(failed)?;
    Ok(())
}

/// The folder that is named, and Pawl's home, which is another if that folder is an old system's.
fn homes(arguments: &Arguments) -> anyhow::Result<(PathBuf, Home)> {
    let named = std::path::absolute(arguments.value("d").map_or_else(|| Home::own().0, PathBuf::from))?;
    let home = if legacy::is_foreign(&named) { Home::own() } else { Home(named.clone()) };
    Ok((named, home))
}

fn manage_vnode_files(arguments: &Arguments, action: &str) -> anyhow::Result<String> {
    let (_, home) = homes(arguments)?;
    let saved = Layout::read(&home)?;
    let own_name = pawl_host::short_host_name();
    let wanted = arguments.value("H").map(|name| layout::name(&name)).transpose().map_err(anyhow::Error::msg)?;
    let agents = Vec::from_iter(saved.iter().flat_map(|saved| &saved.nodes).map(|node| node.name.as_str()));
    let name = match (&agents[..], wanted) {
        // The files can be put in place before the agent first starts.
        ([], wanted) => wanted.or(saved.as_ref().map(|saved| saved.name.clone())).unwrap_or(own_name),
        ([only], None) => (*only).to_owned(),
        (_, wanted) => {
            let wanted = wanted.unwrap_or(own_name);
            let found = agents.iter().copied().find(|name| same_host(name, &wanted));
            found.with_context(|| format!("name one of the nodes here with -H: {}", agents.join(", ")))?.to_owned()
        }
    };
    vnode_files::run(&home.node(&name), action, &arguments.operands())
}

/// It names the server and programs that root runs, so no other account may have put it there.
fn find_config(named: &Path) -> anyhow::Result<Option<PathBuf>> {
    let Some(path) = legacy::find(named, legacy::NODE_CONFIG) else { return Ok(None) };
    if let Err(why) = trust::require_if_root(&path) {
        anyhow::bail!("{} is not read, since {why}", path.display());
    }
    Ok(Some(path))
}

pub fn start(arguments: &Arguments) -> anyhow::Result<i32> {
    let (named, home) = homes(arguments)?;
    if home.0 != named {
        say(&format!(
            "pbs_mom: {} is another system's home, so it is only read; Pawl's is {}",
            named.display(),
            home.0.display()
        ));
    }
    let old_config =
        arguments.value("c").map(std::fs::canonicalize).transpose().context("cannot read the file of -c")?;
    let old_config = if old_config.is_some() { old_config } else { find_config(&named)? };
    let config = Config::read(old_config.as_slice());
    for line in &config.unread {
        say(&format!("pbs_mom: this line of the configuration has no effect: {line}"));
    }
    for why in &config.refused {
        say(&format!("pbs_mom: this node takes no new jobs: {why}"));
    }

    let saved = Layout::read(&home)?;
    let own_name = pawl_host::short_host_name();
    let server_port = port(arguments, "S", "PBS_BATCH_SERVICE_PORT")?;
    let server = legacy::server(&named).or(config.servers.first().cloned());
    let is_here =
        server.as_deref().is_some_and(|server| same_host(server, &own_name) || same_host(server, "localhost"));
    if saved.as_ref().map_or(is_here, |saved| saved.servers.is_empty()) {
        let name = arguments.value("H").or(saved.as_ref().map(|saved| saved.name.clone())).unwrap_or(own_name);
        let needs_node = saved.is_none_or(|saved| saved.nodes.is_empty());
        let nodes = if needs_node { vec![NodeSpec { name, size: None }] } else { Vec::new() };
        return up::run(
            &home,
            &up::Options { nodes, no_jobs: false, old_config, ..pbs_server::options(&home, arguments, server_port)? },
        );
    }
    let servers = server.map(|server| vec![network::with_port(&server, server_port.unwrap_or(SERVER_PORT))]);
    let servers = servers.or(saved.map(|saved| saved.servers)).context(NO_SERVER)?;
    join::run(
        &home,
        join::Options {
            servers: servers.join(","),
            token: None,
            new_key: false,
            name: arguments.value("H").map(|name| layout::name(&name)).transpose().map_err(anyhow::Error::msg)?,
            listen: layout::every_address(port(arguments, "M", "PBS_MOM_SERVICE_PORT")?.unwrap_or(AGENT_PORT)),
            foreground: arguments.has_any(&["D", "N", "F"]),
            old_config,
        },
    )
}

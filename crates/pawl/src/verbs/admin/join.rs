//! `pawl join`.

use super::up;
use crate::console::say;
use crate::home::daemons;
use crate::home::layout::{self, Layout, NodeSpec};
use anyhow::{Context, ensure};
use pawl_host::home::{Home, NodeHome};
use pawl_host::network;
use pawl_model::node::Key;
use pawl_wire::Client;
use pawl_wire::agent::{AGENT_PORT, SERVER_PORT};
use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// The head's names or addresses, separated by commas, each with a port if it is not 15001
    pub servers: String,
    /// From `pawl token`; `-` reads it from standard input. Without one, the host waits for `pawl approve` and `pawl confirm`
    pub token: Option<String>,
    /// This host's name in the cluster [default: the short host name]
    #[arg(long, value_parser = layout::name)]
    pub name: Option<String>,
    /// Where other agents reach this one
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = layout::address, default_value_t = layout::every_address(AGENT_PORT))]
    pub listen: SocketAddr,
    /// Stay until Ctrl-C, and then stop the agent
    #[arg(long)]
    pub foreground: bool,
    /// Join as a new host, on a machine whose home was copied from another; its key and its records of jobs are dropped
    #[arg(long)]
    pub new_key: bool,
    #[arg(skip)]
    pub old_config: Option<PathBuf>,
}

/// `AUTHORITY.SECRET`
fn read_token(text: String) -> anyhow::Result<(Key, String)> {
    let text =
        if text == "-" { std::io::stdin().lines().next().context("standard input holds no token")?? } else { text };
    let token =
        text.trim().split_once('.').and_then(|(authority, secret)| Some((authority.parse().ok()?, secret.to_owned())));
    token.context("the token is incomplete; copy all of the line that `pawl token` prints")
}

/// Removes what makes a copy of a home the host that it was copied from.
fn drop_copied_identity(node: &NodeHome) -> anyhow::Result<()> {
    let records = || std::fs::read_dir(node.runs()).into_iter().flatten().flatten().map(|entry| entry.path());
    ensure!(
        node.refusal().exists() || records().next().is_none(),
        "this host has jobs, and the server has not refused it as a copy"
    );
    daemons::stop_agent(node)?;
    for path in records().chain([node.key(), node.certificate(), node.known_heads(), node.refusal()]) {
        let removed = if path.is_dir() { std::fs::remove_dir_all(&path) } else { std::fs::remove_file(&path) };
        if let Err(error) = removed
            && error.kind() != std::io::ErrorKind::NotFound
        {
            return Err(error).with_context(|| format!("cannot remove {}", path.display()));
        }
    }
    Ok(())
}

pub fn run(home: &Home, options: Options) -> anyhow::Result<i32> {
    let token = options.token.map(read_token).transpose()?;
    let servers: Vec<String> =
        options.servers.split(',').map(|server| network::with_port(server.trim(), SERVER_PORT)).collect();
    let lock = up::prepare(home)?;
    let saved = Layout::read(home)?;
    ensure!(
        saved.as_ref().is_none_or(|saved| !saved.servers.is_empty()),
        "{} is the home of a head; choose another with --home",
        home.0.display()
    );
    let former = saved.as_ref().and_then(|saved| saved.nodes.first()).map(|node| node.name.clone());
    let name = options.name.or(former.clone().filter(|_| !options.new_key)).unwrap_or_else(pawl_host::short_host_name);
    let name =
        layout::name(&name).map_err(|why| anyhow::anyhow!("the host's name cannot be used, so give --name: {why}"))?;
    if let Some(former) = former.as_ref().filter(|_| options.new_key) {
        drop_copied_identity(&home.node(former))?;
        // The site's configuration, prologues and epilogues go with the folder.
        if home.node(former).0.exists() && !home.node(&name).0.exists() {
            std::fs::rename(home.node(former).0, home.node(&name).0).context("cannot rename the node's folder")?;
        }
    }
    if let Some(former) = former.filter(|former| *former != name) {
        ensure!(!daemons::has_runs(&home.node(&former)), "this host still has jobs as {former}");
        daemons::stop_agent(&home.node(&former))?;
    }
    let mut layout = Layout::new(servers[0].rsplit_once(':').map_or("", |(host, _)| host).into(), Default::default());
    layout.nodes = vec![NodeSpec { name, size: None }];
    layout.servers = servers;
    layout.listen = Some(options.listen);
    layout.old_config = options.old_config.or(saved.and_then(|saved| saved.old_config));

    let settings = layout.agents(home).remove(0);
    let has_token = token.is_some();
    let joined = match pawl_agent::join(&settings, token, Vec::new()) {
        Err(error) if has_token => {
            return Err(error.context("cannot join; `pawl doctor --server HEAD` looks for the cause"));
        }
        Err(error) => Err(format!("{error:#}; the agent goes on trying")),
        Ok(joined) => joined,
    };
    layout.write(home)?;
    // An agent that is already running has not read the new certificate or addresses.
    daemons::stop_agent(&home.node(&settings.name))?;
    drop(lock);
    let report = |home: &Home| {
        match &joined {
            Ok(name) => {
                let welcome = Client::connect_here(home.clone())?.welcome;
                layout.name = welcome.server.to_string();
                layout.dialect = welcome.dialect;
                layout.write(home)?;
                writeln!(std::io::stdout(), "This host has joined {} as {name}.", welcome.server)?;
            }
            Err(why) => say(&format!("pawl: {why}")),
        }
        Ok(())
    };
    up::run_with(home, &up::Options { detach: !options.foreground, ..up::Options::default() }, report)
}

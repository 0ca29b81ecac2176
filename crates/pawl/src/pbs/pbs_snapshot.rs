//! `pbs_snapshot`. No file of the home is copied as it is, and only those named here are read, so that a new secret in
//! the home stays out of a snapshot.

mod bundle;
mod logs;
mod obfuscate;
mod redact;
mod state;

use crate::call::CommandResult;
use crate::console::Console;
use crate::home::layout::Layout;
use anyhow::Context;
use bundle::Bundle;
use pawl_dialect::manuals::PBS_SNAPSHOT;
use pawl_dialect::options::Arguments;
use pawl_dialect::refusal::Complaint;
use pawl_host::home::{Home, NodeHome};
use pawl_model::Dialect;
use pawl_model::id::same_host;
use pawl_wire::Client;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A snapshot is often taken because the server is away.
const CONNECTING: Duration = Duration::from_secs(2);

struct Options {
    folder: PathBuf,
    is_basic: bool,
    is_obfuscated: bool,
    needs_logs: bool,
    daemon_days: u16,
    accounting_days: u16,
    host: Option<String>,
    more_hosts: Vec<String>,
}

pub fn run(console: &mut Console, dialect: Dialect, arguments: &Arguments) -> CommandResult {
    if arguments.has("h") {
        return console.print(&PBS_SNAPSHOT.help());
    }
    if !arguments.operands().is_empty() {
        return Err(PBS_SNAPSHOT.misuse(dialect, ""));
    }
    let map = arguments.value("map").map(PathBuf::from);
    if map.is_some() && !arguments.has_any(&["obfuscate", "obf-snap"]) {
        return Err(PBS_SNAPSHOT.misuse(dialect, "--map needs --obfuscate or --obf-snap"));
    }
    let (what, made) = match arguments.value("obf-snap") {
        Some(old) => ("Obfuscated snapshot", obfuscate_existing(Path::new(&old), map)),
        None => ("Snapshot available", take(&options(dialect, arguments)?, map)),
    };
    let path = made.map_err(|error| Complaint::new(format!("pbs_snapshot: {error:#}"), 1))?;
    console.print(&format!("{what} at: {}\n", path.display()))
}

fn options(dialect: Dialect, arguments: &Arguments) -> Result<Options, Complaint> {
    let is_basic = arguments.has("basic");
    let days = |flag: &str, default: u16| match arguments.value(flag) {
        Some(text) => {
            text.parse().map_err(|_| PBS_SNAPSHOT.misuse(dialect, &format!("--{flag} takes a number of days")))
        }
        None => Ok(if is_basic { 0 } else { default }),
    };
    let folder = arguments.value("o").ok_or_else(|| PBS_SNAPSHOT.misuse(dialect, "name a folder with -o"))?;
    let hosts = arguments.value("additional-hosts").unwrap_or_default();
    let mut more_hosts = Vec::from_iter(hosts.split(',').filter(|host| !host.is_empty()).map(String::from));
    more_hosts.sort();
    more_hosts.dedup();
    Ok(Options {
        folder: folder.into(),
        is_basic,
        is_obfuscated: arguments.has("obfuscate"),
        needs_logs: arguments.has("with-sudo"),
        daemon_days: days("daemon-logs", 5)?,
        accounting_days: days("accounting-logs", 30)?,
        host: arguments.value("H"),
        more_hosts,
    })
}

/// The part of the home that belongs to a node. This host's own names, and no name, stand for the home's first.
fn node_home(home: &Home, layout: &Layout, host: Option<&str>) -> anyhow::Result<Option<NodeHome>> {
    let agents = layout.agents(home);
    let first = agents.first().map(|agent| home.node(&agent.name));
    let Some(host) = host else { return Ok(first) };
    if let Some(agent) = agents.iter().find(|agent| same_host(&agent.name, host)) {
        return Ok(Some(home.node(&agent.name)));
    }
    let is_here =
        host == "localhost" || same_host(host, &layout.name) || same_host(host, &pawl_host::short_host_name());
    anyhow::ensure!(is_here, "the agent of {host} does not run on this host; run pbs_snapshot there");
    Ok(first)
}

fn take(options: &Options, map: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    let folder = options.folder.canonicalize().with_context(|| format!("cannot use {}", options.folder.display()))?;
    let home = Home::in_use();
    let layout = Layout::read(&home)?.with_context(|| format!("there is no cluster in {}", home.0.display()))?;
    let node = node_home(&home, &layout, options.host.as_deref())?;
    let mut log_folders = node.iter().map(NodeHome::logs).chain([home.logs()]);
    anyhow::ensure!(
        !options.needs_logs || !log_folders.any(|logs| logs::is_closed(&logs)),
        "this account cannot read the logs; run sudo pbs_snapshot"
    );
    let client = Client::connect_within(home.clone(), CONNECTING);
    let server = client.as_ref().map_or(layout.name.clone(), |client| client.welcome.server.to_string());
    // An obfuscated snapshot has no logs of the daemons.
    let daemon_days = if options.is_obfuscated { 0 } else { options.daemon_days };
    let of_host = |node: Option<&NodeHome>| -> anyhow::Result<Bundle> {
        let mut bundle = Bundle::new(&folder)?;
        bundle.write("pbs.conf", &format!("PBS_SERVER={server}\nPBS_HOME={}\n", home.0.display()))?;
        bundle.write("ctime", &format!("{}\n", pawl_host::now()))?;
        if !options.is_basic {
            state::add_host(&mut bundle, &layout, node)?;
        }
        if let Some(node) = node {
            logs::add(&mut bundle, "mom_logs", &node.logs(), daemon_days, |line| redact::log_line(line, false))?;
        }
        Ok(bundle)
    };

    let name = free_name(&folder);
    let mut bundle = of_host(node.as_ref())?;
    for host in &options.more_hosts {
        let other = of_host(node_home(&home, &layout, Some(host.as_str()))?.as_ref())?;
        // `same_host` accepts any port or domain after a node's name.
        let file = format!("{}{}", host.replace('/', "_"), bundle::OF_HOST);
        other.pack(&name, &bundle.path(&file))?;
    }
    match client {
        Ok(mut client) => state::add_cluster(&mut bundle, &mut client, options.is_basic),
        Err(error) => bundle.note_missing("all that the server would tell", error),
    }
    // An account that may read the logs need not be able to see this file.
    let has_postgresql = home.database_setting().try_exists().unwrap_or(true);
    logs::add(&mut bundle, "server_logs", &home.logs(), daemon_days, |line| redact::log_line(line, has_postgresql))?;
    logs::add(&mut bundle, bundle::ACCOUNTING, &home.accounting(), options.accounting_days, redact::accounting_record)?;
    let target = folder.join(format!("{name}.tgz"));
    if options.is_obfuscated {
        bundle.write_log()?;
        obfuscate::pack(&bundle.path(""), &name, &target, map)?;
    } else {
        bundle.pack(&name, &target)?;
    }
    Ok(target)
}

/// A name that no snapshot in the folder has, packed or not.
fn free_name(folder: &Path) -> String {
    let first = pawl_host::log::local(pawl_host::now()).strftime("snapshot_%Y%m%d_%H_%M_%S").to_string();
    let mut name = first.clone();
    let mut count = 1;
    while folder.join(&name).exists() || folder.join(format!("{name}.tgz")).exists() {
        count += 1;
        name = format!("{first}_{count}");
    }
    name
}

fn obfuscate_existing(old: &Path, map: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    let old = old.canonicalize().with_context(|| format!("cannot read {}", old.display()))?;
    let old_name = old.file_name().context("that is not a snapshot")?.to_string_lossy();
    let name = format!("{}_obf", old_name.trim_end_matches(".tgz"));
    let target = old.with_file_name(format!("{name}.tgz"));
    anyhow::ensure!(!target.exists(), "{} exists already", target.display());
    obfuscate::pack(&old, &name, &target, map)?;
    Ok(target)
}

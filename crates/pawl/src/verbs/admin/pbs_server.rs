//! `pbs_server`, and the daemons that Pawl does without.

use super::up::{self, Options};
use crate::call::CommandResult;
use crate::console::{Console, say};
use crate::home::daemons;
use crate::home::layout::{self, Layout};
use anyhow::ensure;
use nix::unistd::geteuid;
use pawl_dialect::manuals::PBS_SERVER;
use pawl_dialect::options::Arguments;
use pawl_dialect::refusal::Complaint;
use pawl_host::home::Home;
use pawl_host::legacy;
use pawl_model::Dialect;
use pawl_model::attribute::Object;
use pawl_model::message::{Command, Verb};
use pawl_wire::Client;
use pawl_wire::agent::SERVER_PORT;
use std::io::IsTerminal;

/// The `PBS_EXEC` that the package gives to every login.
const PACKAGED_EXEC: &str = "/usr/lib/pawl";

pub fn not_needed(_: &mut Console, _: Dialect, _: &Arguments) -> CommandResult {
    say("This daemon is not needed: in Pawl, the server schedules, carries messages and authenticates users.");
    Ok(())
}

/// From an option, else from `pbs.conf`.
pub fn port(arguments: &Arguments, flag: &str, setting: &str) -> anyhow::Result<Option<u16>> {
    let text = arguments.value(flag).or_else(|| legacy::setting(setting));
    text.map(|text| text.parse().map_err(|_| anyhow::anyhow!("{text:?} is not a port"))).transpose()
}

pub fn run(console: &mut Console, dialect: Dialect, arguments: &Arguments) -> CommandResult {
    let kind = arguments.value("t").unwrap_or("warm".into());
    if !["create", "hot", "warm"].contains(&kind.as_str()) {
        return Err(PBS_SERVER.illegal(dialect, "t", &kind, "create, hot or warm; to empty the queue, use qdel"));
    }
    console.status =
        start(arguments, kind == "create").map_err(|error| Complaint::new(format!("pbs_server: {error:#}"), 1))?;
    Ok(())
}

/// The options of `pawl up` for a head that is configured as in PBS, by `pbs.conf` and the options of `pbs_server`.
pub fn options(home: &Home, arguments: &Arguments, port: Option<u16>) -> anyhow::Result<Options> {
    let saved = Layout::read(home)?;
    let listen = port.map(layout::every_address).or(saved.as_ref().and_then(|saved| saved.listen));
    let has_openpbs = legacy::setting("PBS_EXEC").is_some_and(|folder| folder != PACKAGED_EXEC);
    let is_torque = legacy::find(&home.0, "server_name").is_some() && !has_openpbs;
    let dialect =
        legacy::variable("PBS_DIALECT").and_then(|name| name.parse().ok()).or(is_torque.then_some(Dialect::Torque));
    Ok(Options {
        dialect: dialect.filter(|_| saved.is_none()),
        listen: Some(listen.unwrap_or(layout::every_address(SERVER_PORT))),
        no_jobs: saved.is_none(),
        detach: !arguments.has_any(&["D", "N", "F"]),
        is_silent: true,
        ..Options::default()
    })
}

fn start(arguments: &Arguments, afresh: bool) -> anyhow::Result<i32> {
    let home = Home(std::path::absolute(arguments.value("d").map_or_else(|| Home::own().0, Into::into))?);
    ensure!(
        !legacy::is_foreign(&home.0),
        "{0} is the home of another batch system; leave out -d, and then bring its settings along with: pawl import {0}",
        home.0.display()
    );
    if afresh && (home.database().exists() || home.high_water_mark().exists()) {
        set_database_aside(&home, arguments.has("f"))?;
    }
    let options = options(&home, arguments, port(arguments, "p", "PBS_BATCH_SERVICE_PORT")?)?;
    up::run_with(&home, &options, |home| {
        if geteuid().is_root() && *home != Home::system() {
            say(&format!(
                "pbs_server: commands and units look for a cluster in {}; point them here with: echo PBS_HOME={} >>/etc/pbs.conf",
                Home::system().0.display(),
                home.0.display()
            ));
        }
        up::report_refusals(home);
        if afresh { remove_first_queue(home) } else { Ok(()) }
    })
}

/// TORQUE begins with no queue, so each of its guides goes on to `create queue batch`.
fn remove_first_queue(home: &Home) -> anyhow::Result<()> {
    let mut client = Client::connect_here(home.clone())?;
    if client.welcome.dialect == Dialect::Torque {
        let name = pawl_model::site::Queue::initial(Dialect::Torque, 0).name.to_string();
        client.change(Command::Manage { verb: Verb::Delete, object: Object::Queue, name, edits: Vec::new() })?;
    }
    Ok(())
}

fn set_database_aside(home: &Home, is_forced: bool) -> anyhow::Result<()> {
    let _lock = daemons::lock_home(home)?;
    ensure!(!daemons::is_running(&home.lock()), "the server is running; stop it with qterm first");
    let nodes = Layout::read(home)?.map(|layout| layout.nodes).unwrap_or_default();
    ensure!(
        !nodes.iter().any(|node| daemons::has_runs(&home.node(&node.name))),
        "jobs are still running; end them with `pawl down` first"
    );
    if !is_forced {
        ensure!(
            std::io::stdin().is_terminal(),
            "{} already has a queue; -t create discards it only with -f",
            home.0.display()
        );
        say("This discards every job, queue, node and setting. Do you wish to continue y/(n)?");
        let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(answer.trim().to_lowercase().starts_with('y'), "nothing was changed");
    }
    daemons::stop_agents(home)?;
    let _ = std::fs::remove_file(home.nodes_as_read());
    if let Some(aside) = pawl_server::database::maintenance::begin_anew(home)? {
        say(&format!("pbs_server: the old database is kept in {}", aside.display()));
    }
    Ok(())
}

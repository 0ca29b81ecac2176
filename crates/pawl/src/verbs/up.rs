//! `pawl up`.

use super::{Place, install, node_plan};
use crate::console::{advise, reason, say};
use crate::daemons::{self, is_running};
use crate::layout::{self, Layout, NodePlan};
use anyhow::{Context, ensure};
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Pid, getpgrp, tcgetpgrp};
use pawl_host::home::{Home, make_folder};
use pawl_model::Dialect;
use pawl_model::attribute::Object;
use pawl_model::request::{Command as Change, Query, Reply, Verb};
use pawl_model::settings::Edit;
use pawl_wire::Client;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::{Duration, Instant};

const AGENT_PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    place: Place,
    /// The name of the server and its host [default: the short host name]
    #[arg(long, value_parser = layout::name)]
    name: Option<String>,
    /// The system to follow where the two differ [default: openpbs]
    #[arg(long, value_name = "openpbs|torque")]
    dialect: Option<Dialect>,
    /// A node of this size, whatever the hardware [default: those of the last start, else this machine]
    #[arg(long = "node", value_name = "NAME:ncpus=N[:mem=SIZE]", value_parser = node_plan)]
    nodes: Vec<NodePlan>,
    /// Return once a job could start, and leave the cluster running
    #[arg(long, conflicts_with = "command")]
    detach: bool,
    /// Run this against the cluster, then stop what was started
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// What this call started, and so must stop.
#[derive(Default)]
struct Started {
    server: bool,
    agents: Vec<String>,
}

pub fn run(options: &Options) -> anyhow::Result<i32> {
    let (home, mut started) = (options.place.home()?, Started::default());
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGCHLD])?;
    // What is made here is for every account to read; the command gets the caller's mask back.
    let mask = umask(Mode::from_bits_truncate(0o022));
    let ready = bring_up(&home, options, &mut started);
    umask(mask);
    let result = ready.and_then(|()| match &options.command[..] {
        [program, arguments @ ..] => run_command(&home, Command::new(program).args(arguments), &mut signals),
        [] => {
            advise(&format!("Pawl is up. For its commands: export PBS_HOME={0} PATH={0}/bin:$PATH", home.0.display()));
            advise(if options.detach { "`pawl down` stops it." } else { "Ctrl-C stops it." });
            while !options.detach && home.socket().exists() && signals.pending().all(|signal| signal == SIGCHLD) {
                std::thread::sleep(Duration::from_millis(100));
            }
            Ok(0)
        }
    });
    if started.server && (result.is_err() || !options.detach) {
        daemons::shut_down(&home)?;
    } else if result.is_err() || !options.detach {
        started.agents.iter().try_for_each(|name| daemons::stop_agent(&home.node(name)))?;
    }
    result
}

fn bring_up(home: &Home, options: &Options, started: &mut Started) -> anyhow::Result<()> {
    let is_foreign = !home.layout().exists() && home.private().exists() && !home.database().exists();
    ensure!(!is_foreign, "{} is the home of another batch system; choose a new one with --home", home.0.display());
    make_folder(&home.0, 0o755)?;
    let _turn = daemons::exclude_others(home)?;
    let saved = Layout::read(home)?;
    let layout = plan(home, saved.clone(), options)?;
    if saved.as_ref() != Some(&layout) {
        layout.write(home)?;
    }
    install::install(home)?;
    if !is_running(&home.lock()) {
        daemons::start_server(home, &layout)?;
        started.server = true;
    }
    let mut client = Client::connect(home.clone())?;
    if let Some(dialect) = options.dialect.filter(|dialect| *dialect != client.welcome.dialect) {
        let edits = vec![Edit::set("dialect", dialect.name())];
        client.change(Change::Manage { verb: Verb::Set, object: Object::Server, name: String::new(), edits })?;
    }
    // One at a time, since nodes are listed and filled in the order in which they first connect.
    for node in &layout.nodes {
        let folder = home.node(&node.name);
        if !is_running(&folder.lock()) {
            started.agents.push(node.name.clone());
        } else if saved.as_ref().is_some_and(|saved| !saved.nodes.contains(node)) {
            daemons::stop_agent(&folder)?;
        } else {
            continue;
        }
        daemons::start_agent(home, node)?.await_ready()?;
    }
    await_agents(&mut client, &layout)
}

fn plan(home: &Home, saved: Option<Layout>, options: &Options) -> anyhow::Result<Layout> {
    let name = options
        .name
        .clone()
        .or(saved.as_ref().map(|saved| saved.name.clone()))
        .unwrap_or_else(pawl_host::short_host_name);
    let name =
        layout::name(&name).map_err(|why| anyhow::anyhow!("the host's name will not do, so give --name: {why}"))?;
    let mut layout = saved.unwrap_or_else(|| Layout::new(name.clone(), Dialect::default()));
    ensure!(
        layout.name == name,
        "the server in {} is named {}, and the ids of its jobs hold that name",
        home.0.display(),
        layout.name
    );
    layout.dialect = options.dialect.unwrap_or(layout.dialect);
    if options.nodes.is_empty() && layout.nodes.is_empty() {
        layout.nodes.push(NodePlan { name, size: None });
    } else if !options.nodes.is_empty() {
        let count = |name: &str| options.nodes.iter().filter(|node| node.name.eq_ignore_ascii_case(name)).count();
        if let Some(twice) = options.nodes.iter().find(|node| count(&node.name) > 1) {
            anyhow::bail!("--node names {} twice", twice.name);
        }
        // A node that is still at work stays, named or not.
        let is_at_work =
            |node: &NodePlan| is_running(&home.node(&node.name).lock()) || daemons::has_runs(&home.node(&node.name));
        layout.nodes.retain(|node| count(&node.name) == 0 && is_at_work(node));
        layout.nodes.extend(options.nodes.iter().cloned());
    }
    Ok(layout)
}

/// Agents that outlived their server take a moment to find the new one.
fn await_agents(client: &mut Client, layout: &Layout) -> anyhow::Result<()> {
    let deadline = Instant::now() + AGENT_PATIENCE;
    loop {
        let Reply::Nodes(views) = client.read(Query::Nodes)? else {
            anyhow::bail!("the server did not list its nodes")
        };
        let mut ours =
            views.iter().map(|view| &view.node).filter(|node| layout.nodes.iter().any(|plan| *plan.name == *node.name));
        let Some(absent) = ours.find(|node| !node.connected) else { return Ok(()) };
        ensure!(Instant::now() < deadline, "the agent of node {} does not reach the server", absent.name);
        std::thread::sleep(daemons::POLL);
    }
}

fn run_command(home: &Home, command: &mut Command, signals: &mut Signals) -> anyhow::Result<i32> {
    if let Some(signal) = signals.pending().find(|signal| *signal != SIGCHLD) {
        return Ok(128 + signal);
    }
    let inherited = std::env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    let path = std::env::join_paths([home.bin()].into_iter().chain(std::env::split_paths(&inherited)));
    command
        .env("PBS_HOME", &home.0)
        .env("PATH", path.context("the home cannot be put on PATH")?)
        .env_remove("PAWL_NODE");
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            say(&format!("pawl: cannot run {}: {}", command.get_program().display(), reason(&error)));
            return Ok(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 });
        }
    };
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1));
        }
        // A terminal sends Ctrl-C to the command too.
        let is_in_front = std::fs::File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()));
        for signal in signals.wait().filter(|signal| *signal != SIGCHLD && !(*signal == SIGINT && is_in_front)) {
            kill(Pid::from_raw(child.id() as i32), Signal::try_from(signal)?)?;
        }
    }
}

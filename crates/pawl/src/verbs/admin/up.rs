//! `pawl up`.

use super::database::read_address;
use super::service::Daemon;
use super::{hosts, install, old_files};
use crate::console::{advise, reason, say};
use crate::home::daemons::{self, is_running};
use crate::home::layout::{self, Layout, NodeSpec};
use crate::verbs::node_spec;
use anyhow::{Context, ensure};
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Pid, getpgrp, tcgetpgrp};
use pawl_host::home::{Home, make_folder};
use pawl_model::Dialect;
use pawl_model::attribute::{Edit, Object};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Command, Verb};
use pawl_model::node::Roles;
use pawl_server::database;
use pawl_wire::Client;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::ffi::OsString;
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process;
use std::time::{Duration, Instant};

/// Every account must be able to read what is created in a home.
const OPEN_MASK: Mode = Mode::from_bits_truncate(0o022);
const AGENT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args, Default)]
pub struct Options {
    /// The name of the server and its host [default: the short host name]
    #[arg(long, value_parser = layout::name)]
    pub name: Option<String>,
    /// The system whose behaviour Pawl follows where OpenPBS and TORQUE differ [default: openpbs]
    #[arg(long, value_name = "openpbs|torque")]
    pub dialect: Option<Dialect>,
    /// Start a node of this size, whatever the hardware; may be repeated [default: those of the last start, else this machine]
    #[arg(long = "node", value_name = "NAME:ncpus=N[:mem=SIZE]", value_parser = node_spec)]
    pub nodes: Vec<NodeSpec>,
    /// Listen for other hosts, and print the `pawl join` command to run on them. The head's agent takes the next port
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = layout::address, num_args = 0..=1, default_missing_value = "15001")]
    pub listen: Option<SocketAddr>,
    /// Keep the cluster in this PostgreSQL database, which several heads can share if each has --listen;
    /// `-` reads the address from standard input
    #[arg(long, value_name = "ADDRESS")]
    pub database: Option<String>,
    /// Do not make this machine a node
    #[arg(long, conflicts_with = "nodes")]
    pub no_jobs: bool,
    /// Restart the daemons that are running with this executable, as after an upgrade; jobs go on
    #[arg(long)]
    pub restart: bool,
    /// Print no join line.
    #[arg(skip)]
    pub is_silent: bool,
    #[arg(skip)]
    pub old_config: Option<PathBuf>,
    /// Leave the other daemons as they are.
    #[arg(skip)]
    pub only: Option<Daemon>,
    /// Return once a job could start, and leave the cluster running
    #[arg(long, conflicts_with = "command")]
    pub detach: bool,
    /// Run this against the cluster, then stop what was started
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

/// What this call started, and so must stop.
#[derive(Default)]
struct Started {
    server: bool,
    agents: Vec<String>,
    children: Vec<daemons::Child>,
}

pub fn run(home: &Home, options: &Options) -> anyhow::Result<i32> {
    run_with(home, options, |home| {
        if options.listen.is_some() && options.command.is_empty() && !options.is_silent {
            let invitation = hosts::invite(&mut Client::connect_here(home.clone())?, Roles::NODE, hosts::DAY, true)?;
            advise("Run this line on each node, within a day. `pawl token` makes others, and those for submit hosts.");
            writeln!(std::io::stdout(), "{}", hosts::join_line(&invitation))?;
        }
        report_refusals(home);
        Ok(())
    })
}

pub fn report_refusals(home: &Home) {
    for why in home.node_homes().filter_map(|node| std::fs::read_to_string(node.refusal()).ok()) {
        say(&format!("pawl: the server refuses this host's agent: {why}"));
    }
}

/// `when_ready` is called once the daemons are up.
pub fn run_with(
    home: &Home,
    options: &Options,
    when_ready: impl FnOnce(&Home) -> anyhow::Result<()>,
) -> anyhow::Result<i32> {
    let mut started = Started::default();
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGCHLD])?;
    // The command gets the caller's mask back.
    let mask = umask(OPEN_MASK);
    let is_new = !home.layout().exists();
    let ready = bring_up(home, options, &mut started).and_then(|()| when_ready(home));
    umask(mask);
    if started.server
        && let Some(elsewhere) = home.usual_home_elsewhere()
    {
        say(&format!("pawl: {elsewhere}; this is another, with a queue of its own, in {}", home.0.display()));
    }
    // Jobs may have outlived the last server, and a start that fails is no reason to end them.
    let keeps_jobs = ready.is_err() && !is_new;
    let result = ready.and_then(|()| match &options.command[..] {
        [program, arguments @ ..] => run_command(home, process::Command::new(program).args(arguments), &mut signals),
        [] => {
            advise(&format!("Pawl is up. For its commands: export PBS_HOME={0} PATH={0}/bin:$PATH", home.0.display()));
            advise(if options.detach { "`pawl down` stops it." } else { "Ctrl-C stops it." });
            while !options.detach && home.socket().exists() && signals.pending().all(|signal| signal == SIGCHLD) {
                std::thread::sleep(Duration::from_millis(100));
            }
            Ok(0)
        }
    });
    if started.server && !keeps_jobs && (result.is_err() || !options.detach) {
        daemons::shut_down(home)?;
    } else if result.is_err() || !options.detach {
        for name in &started.agents {
            daemons::stop_agent(&home.node(name))?;
        }
        if started.server {
            daemons::stop(&home.lock())?;
        }
    }
    result
}

/// Starts what is missing of a home's daemons.
pub fn start_missing(home: &Home) -> anyhow::Result<()> {
    start(home, &Options::default()).map(drop)
}

pub fn start(home: &Home, options: &Options) -> anyhow::Result<Vec<daemons::Child>> {
    let mut started = Started::default();
    bring_up(home, options, &mut started)?;
    Ok(started.children)
}

/// Makes the home if it is new, and keeps other commands from starting or stopping its daemons.
pub fn prepare(home: &Home) -> anyhow::Result<std::fs::File> {
    ensure!(
        !pawl_host::legacy::is_foreign(&home.0),
        "{} is the home of another batch system; choose a new one",
        home.0.display()
    );
    umask(OPEN_MASK);
    make_folder(&home.0, 0o755)?;
    daemons::lock_home(home)
}

fn link(path: &Path, to_agent: &str) -> std::io::Result<()> {
    let target = Path::new("nodes").join(to_agent).join("socket");
    if path.read_link().is_ok_and(|old| old == target) {
        return Ok(());
    }
    pawl_host::home::replace_link(path, &target)
}

fn bring_up(home: &Home, options: &Options, started: &mut Started) -> anyhow::Result<()> {
    let _lock = prepare(home)?;
    let saved = Layout::read(home)?;
    let mut layout = new_layout(home, saved.clone(), options)?;
    if !layout.nodes.is_empty() && layout.old_config.as_ref().is_none_or(|path| !path.exists()) {
        layout.old_config = old_files::find(home, pawl_host::legacy::NODE_CONFIG).or(layout.old_config);
    }
    if layout.servers.is_empty() {
        let own = database::place(home)?;
        let chosen = options.database.as_ref().map(|text| database::named(home, &read_address(text)?)).transpose()?;
        layout.is_shared = layout.listen.is_some() && chosen.as_ref().unwrap_or(&own).is_postgres();
        layout.require_one_agent_if_shared()?;
        if let Some(chosen) = chosen.filter(|chosen| *chosen != own) {
            ensure!(!is_running(&home.lock()), "the server is using {own}; `pawl database` moves the cluster");
            pawl_server::database::maintenance::point_at(home, &chosen)?;
        }
    }
    if saved.as_ref() != Some(&layout) {
        layout.write(home)?;
    }
    let has_own_socket = layout.servers.is_empty() && !layout.is_shared;
    if !options.restart && has_own_socket && is_running(&home.lock()) {
        refuse_other_version(home)?;
    }
    install::install(home)?;
    if layout.servers.is_empty() && options.only != Some(Daemon::Agent) {
        bring_up_server(home, saved.as_ref(), &layout, options.restart, started)?;
    }
    if options.only == Some(Daemon::Server) {
        return Ok(());
    }
    // Agents that are started alone wait for their server in their own time.
    let awaits_server = options.only.is_none() || is_running(&home.lock());
    let configure = || configure(home, saved.as_ref(), options);
    let mut client = if has_own_socket && awaits_server { Some(configure()?) } else { None };
    let agents = layout.agents(home);
    let former = saved.as_ref().map(|saved| saved.agents(home)).unwrap_or_default();
    let own = agents.iter().find(|agent| *agent.name == *layout.name).or(agents.first());
    if let Some(own) = own {
        link(&home.agent_link(), &own.name)?;
        if !has_own_socket {
            link(&home.socket(), &own.name)?;
        }
    }
    for old in former.iter().filter(|old| !agents.iter().any(|agent| agent.name == old.name)) {
        daemons::stop_agent(&home.node(&old.name))?;
    }
    // One at a time, since nodes are listed and filled in the order in which they first connect.
    for agent in &agents {
        let folder = home.node(&agent.name);
        if !daemons::is_alive(&folder.lock()) {
            started.agents.push(agent.name.to_string());
        } else if options.restart || !former.contains(agent) {
            daemons::stop_agent(&folder)?;
        } else {
            continue;
        }
        let mut refusal = None;
        if layout.is_shared
            && let Err(error) = enrol_head(home, agent)
        {
            // Of several heads one is upgraded first. Its agent has joined before, and connects once the leader follows.
            match error.downcast_ref::<Fault>() {
                Some(fault) if fault.cause == Cause::System && folder.certificate().exists() => {
                    refusal = Some(fault.hint.clone())
                }
                _ => return Err(error),
            }
        }
        started.children.push(daemons::start_agent(home, &agent.name)?.await_ready()?);
        if let Some(why) = refusal {
            say(&format!("pawl: this head stands by, and its agent waits for the one that leads: {why}"));
            return Ok(());
        }
    }
    if layout.is_shared && awaits_server {
        client = Some(configure()?);
    }
    if let Some(client) = &mut client {
        await_agents(client, &layout)?;
    }
    Ok(())
}

/// The home's commands are about to become this executable, and could not talk to such a server.
fn refuse_other_version(home: &Home) -> anyhow::Result<()> {
    ensure!(
        !Client::meets_other_version(home),
        "the server that runs is of another version; `pawl up --restart --detach` replaces it, and jobs go on"
    );
    Ok(())
}

/// Joins this head's agent to whichever server leads. It retries, since the last leader may have only just died.
fn enrol_head(home: &Home, agent: &pawl_agent::Settings) -> anyhow::Result<()> {
    let deadline = Instant::now() + AGENT_TIMEOUT;
    loop {
        let introduction = pawl_server::database::maintenance::introduction(home);
        match introduction.and_then(|(token, heads)| pawl_agent::join(agent, Some(token), heads)) {
            Err(error) if Instant::now() < deadline && !error.is::<Fault>() => {
                std::thread::sleep(Duration::from_millis(200))
            }
            joined => return joined.map(drop).context("this head's agent cannot join"),
        }
    }
}

fn bring_up_server(
    home: &Home,
    saved: Option<&Layout>,
    layout: &Layout,
    restart: bool,
    started: &mut Started,
) -> anyhow::Result<()> {
    let was_running = daemons::is_alive(&home.lock());
    if restart || saved.is_some_and(|saved| (saved.listen, saved.is_shared) != (layout.listen, layout.is_shared)) {
        daemons::stop(&home.lock())?;
    }
    if !is_running(&home.lock()) {
        match daemons::start_server(home) {
            Ok(child) => started.children.push(child),
            Err(error) => {
                // The old layout is put back, so that a port that is in use does not make the next start fail too.
                let _ = saved.unwrap_or(&Layout { listen: None, is_shared: false, ..layout.clone() }).write(home);
                return Err(error);
            }
        }
        started.server = !was_running;
        if !layout.is_shared {
            old_files::read_nodes(home);
        }
        for notice in super::import::notices(home, &layout.name) {
            say(&format!("pawl: {notice}"));
        }
    }
    Ok(())
}

/// Applies the options that the server keeps.
fn configure(home: &Home, saved: Option<&Layout>, options: &Options) -> anyhow::Result<Client> {
    let mut client = Client::connect_here(home.clone())?;
    if let Some(dialect) = options.dialect.filter(|dialect| *dialect != client.welcome.dialect) {
        let edits = vec![Edit::set("dialect", dialect.name())];
        client.change(Command::Manage { verb: Verb::Set, object: Object::Server, name: String::new(), edits })?;
    }
    for node in saved.iter().flat_map(|saved| &saved.nodes).filter(|_| options.no_jobs) {
        client.change(Command::Manage {
            verb: Verb::Delete,
            object: Object::Node,
            name: node.name.clone(),
            edits: Vec::new(),
        })?;
    }
    Ok(client)
}

/// The home's layout once these options are applied to it.
fn new_layout(home: &Home, saved: Option<Layout>, options: &Options) -> anyhow::Result<Layout> {
    if let Some(joined) = saved.clone().filter(|saved| !saved.servers.is_empty()) {
        let is_plain = options.nodes.is_empty()
            && options.name.is_none()
            && options.dialect.is_none()
            && options.listen.is_none()
            && options.database.is_none()
            && !options.no_jobs;
        ensure!(
            is_plain,
            "{} has joined {}, so it starts only its agent; `pawl join` changes that",
            home.0.display(),
            joined.name
        );
        return Ok(joined);
    }
    let name = options
        .name
        .clone()
        .or(saved.as_ref().map(|saved| saved.name.clone()))
        .unwrap_or_else(pawl_host::short_host_name);
    let name =
        layout::name(&name).map_err(|why| anyhow::anyhow!("the host's name cannot be used, so give --name: {why}"))?;
    let mut layout = saved.unwrap_or_else(|| Layout::new(name.clone(), Dialect::default()));
    ensure!(
        layout.name == name,
        "the server in {} is named {}, and the ids of its jobs hold that name",
        home.0.display(),
        layout.name
    );
    layout.dialect = options.dialect.unwrap_or(layout.dialect);
    layout.old_config = options.old_config.clone().or(layout.old_config);
    let has_chosen_no_jobs = layout.listen.is_some();
    layout.listen = options.listen.or(layout.listen);
    if options.no_jobs {
        ensure!(
            !layout.nodes.iter().any(|node| daemons::has_runs(&home.node(&node.name))),
            "jobs are running on this machine"
        );
        layout.nodes.clear();
    } else if options.nodes.is_empty() && layout.nodes.is_empty() && !has_chosen_no_jobs {
        layout.nodes.push(NodeSpec { name, size: None });
    } else if !options.nodes.is_empty() {
        let count = |name: &str| options.nodes.iter().filter(|node| node.name.eq_ignore_ascii_case(name)).count();
        if let Some(twice) = options.nodes.iter().find(|node| count(&node.name) > 1) {
            anyhow::bail!("--node names {} twice", twice.name);
        }
        // A node whose agent or jobs are still running stays, even if no --node names it.
        let is_busy =
            |node: &NodeSpec| is_running(&home.node(&node.name).lock()) || daemons::has_runs(&home.node(&node.name));
        layout.nodes.retain(|node| count(&node.name) == 0 && is_busy(node));
        layout.nodes.extend(options.nodes.iter().cloned());
    }
    Ok(layout)
}

/// Agents that outlived their server take a moment to find the new one.
fn await_agents(client: &mut Client, layout: &Layout) -> anyhow::Result<()> {
    let deadline = Instant::now() + AGENT_TIMEOUT;
    loop {
        let views = client.nodes()?;
        let mut ours =
            views.iter().map(|view| &view.node).filter(|node| layout.nodes.iter().any(|spec| *spec.name == *node.name));
        let Some(absent) = ours.find(|node| !node.state.is_up()) else { return Ok(()) };
        ensure!(Instant::now() < deadline, "the agent of node {} does not reach the server", absent.name);
        std::thread::sleep(daemons::POLL);
    }
}

fn run_command(home: &Home, command: &mut process::Command, signals: &mut Signals) -> anyhow::Result<i32> {
    if let Some(signal) = signals.pending().find(|signal| *signal != SIGCHLD) {
        return Ok(128 + signal);
    }
    let inherited = std::env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    let path = std::env::join_paths([home.bin()].into_iter().chain(std::env::split_paths(&inherited)));
    command.env("PBS_HOME", &home.0).env("PATH", path.context("the home cannot be put on PATH")?);
    for name in ["PAWL_NODE", "PBS_DEFAULT", "PBS_SERVER"] {
        command.env_remove(name);
    }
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

//! `pawl service`: what systemd runs. It starts one kind of daemon, and lasts as long as that does.

use super::up;
use super::{pbs_mom, pbs_server};
use crate::console::say;
use crate::home::daemons;
use crate::home::layout::Layout;
use anyhow::ensure;
use nix::sys::signal::Signal;
use pawl_dialect::options::Arguments;
use pawl_host::home::Home;
use pawl_host::legacy;
use pawl_wire::Client;
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Daemon {
    Server,
    Agent,
}

/// None if `pbs.conf` does not say.
fn is_switched_on(setting: &str) -> Option<bool> {
    legacy::setting(setting).map(|value| value != "0")
}

/// Whether `create node` or the `nodes` file has named this head.
fn is_listed_as_node(home: &Home, layout: &Layout) -> bool {
    let nodes = || Client::connect_here(home.clone()).and_then(|mut client| client.nodes()).unwrap_or_default();
    !layout.is_shared && daemons::is_running(&home.lock()) && nodes().iter().any(|view| *view.node.name == *layout.name)
}

/// The options with which to start the server or the agent. None if this host does not run it.
fn options(home: &Home, part: Daemon) -> anyhow::Result<Option<up::Options>> {
    let saved = Layout::read(home)?;
    let none = Arguments::default();
    let has_server = is_switched_on("PBS_START_SERVER");
    let has_node = is_switched_on("PBS_START_MOM");
    let has_joined = saved.as_ref().is_some_and(|saved| !saved.servers.is_empty());
    Ok(match (part, has_server) {
        (Daemon::Server, Some(true)) => {
            Some(pbs_server::options(home, &none, pbs_server::port(&none, "p", "PBS_BATCH_SERVICE_PORT")?)?)
        }
        (Daemon::Server, Some(false)) => None,
        (Daemon::Server, None) => (!has_joined && (saved.is_some() || has_node.is_none())).then(up::Options::default),
        (Daemon::Agent, _) => {
            // TORQUE has no `pbs.conf`. There, to start the unit is to ask for a node.
            let is_asked_for = match &saved {
                None => has_node.unwrap_or(has_server.is_none()),
                Some(saved) if saved.nodes.is_empty() => has_node.unwrap_or_else(|| is_listed_as_node(home, saved)),
                Some(_) => false,
            };
            if is_asked_for {
                pbs_mom::start(&none)?;
            }
            // A head or a submit host needs its agent even though it runs no jobs.
            home.layout().exists().then(up::Options::default)
        }
    })
}

fn locks(home: &Home, part: Daemon) -> anyhow::Result<Vec<PathBuf>> {
    Ok(match part {
        Daemon::Server => vec![home.lock()],
        Daemon::Agent => {
            crate::verbs::layout_of(home)?.agents(home).iter().map(|agent| home.node(&agent.name).lock()).collect()
        }
    })
}

fn is_machine_going_down() -> bool {
    let state = std::process::Command::new("systemctl").arg("is-system-running").output();
    state.is_ok_and(|state| state.stdout.trim_ascii() == b"stopping")
}

/// When the machine goes down, the agents end their jobs now, so that the server requeues them. Left to systemd, a job
/// would lose its files and the network first, and fail as if by its own fault.
fn stop(part: Daemon, locks: &[PathBuf]) -> anyhow::Result<()> {
    let ends_jobs = part == Daemon::Agent && is_machine_going_down();
    for lock in locks {
        daemons::signal(lock, if ends_jobs { Signal::SIGUSR1 } else { Signal::SIGTERM })?;
    }
    for lock in locks {
        daemons::await_exit(lock);
    }
    Ok(())
}

/// Stopping leaves the jobs running, unless the machine is going down. It fails, and so is started again, only if a daemon was not stopped on purpose.
pub fn run(part: Daemon) -> anyhow::Result<()> {
    let home = Home(std::path::absolute(Home::own().0)?);
    pawl_host::oom::protect_daemon();
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    // Daemons that were started by hand are replaced, since only a parent learns how a process ended.
    let start = |options| up::start(&home, &up::Options { only: Some(part), restart: true, ..options });
    let options = options(&home, part)?;
    if options.is_none() {
        let setting = if part == Daemon::Server { "PBS_START_SERVER" } else { "PBS_START_MOM" };
        say(&format!(
            "pawl: this host does not run that daemon; on a host that should, set {setting}=1 in /etc/pbs.conf"
        ));
    }
    let children = options.map(start).transpose()?.unwrap_or_default();
    sd_notify::notify(&[NotifyState::Ready])?;
    while !children.is_empty() {
        for signal in signals.pending() {
            let locks = locks(&home, part)?;
            if signal != SIGHUP {
                return stop(part, &locks);
            }
            locks.iter().try_for_each(|lock| daemons::signal(lock, Signal::SIGHUP))?;
        }
        if children.iter().any(daemons::Child::has_ended) {
            return children.into_iter().filter(daemons::Child::has_ended).try_for_each(|child| {
                let status = child.wait()?;
                ensure!(status.success(), "the daemon has ended ({status}); its log is in {}", home.0.display());
                Ok(())
            });
        }
        std::thread::sleep(Duration::from_millis(250));
    }
    Ok(())
}

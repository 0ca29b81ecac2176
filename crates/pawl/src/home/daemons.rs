//! Starting and stopping the daemons of a home on this machine.

use crate::console::say;
use crate::home::layout::{Layout, NodeSpec};
use anyhow::Context;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, geteuid};
use pawl_host::daemon::Lock;
use pawl_host::home::{Home, NodeHome};
use pawl_host::outage::Outage;
use pawl_model::message::{Command, Shutdown};
use pawl_wire::Client;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::process::{self, ChildStderr, ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub const POLL: Duration = Duration::from_millis(5);
/// How often a server that was told to shut down is checked for having forgotten that.
const SHUTDOWN_CHECK: Duration = Duration::from_secs(2);

/// Held while daemons are started or stopped, so that two commands do not race. It also claims the home for this host.
pub fn lock_home(home: &Home) -> anyhow::Result<File> {
    home.require_here()?;
    let path = home.start_lock();
    let file = File::options().append(true).create(true).mode(0o600).open(&path);
    let file =
        file.and_then(|file| file.lock().map(|()| file)).with_context(|| format!("cannot lock {}", path.display()))?;
    home.claim()?;
    Ok(file)
}

pub fn require_owner(home: &Home) -> anyhow::Result<()> {
    let owner = home.0.metadata().with_context(|| format!("cannot find {}", home.0.display()))?.uid();
    anyhow::ensure!(
        owner == geteuid().as_raw(),
        "only the account that owns {} (uid {owner}) may stop its daemons",
        home.0.display()
    );
    Ok(())
}

pub fn is_running(lock: &Path) -> bool {
    Lock::holder(lock).is_some()
}

/// A daemon that was killed keeps its lock until its last thread is gone, and must not be taken for one that serves.
pub fn is_alive(lock: &Path) -> bool {
    let is_dying = |holder: rustix::process::Pid| {
        let status = procfs::process::Process::new(holder.as_raw_pid()).and_then(|process| process.status());
        status.is_ok_and(|status| status.shdpnd & (1 << (Signal::SIGKILL as u64 - 1)) != 0 || status.vmsize.is_none())
    };
    while Lock::holder(lock).is_some_and(is_dying) {
        std::thread::sleep(POLL);
    }
    is_running(lock)
}

/// Whether a node has jobs whose end the server has not yet stored.
pub fn has_runs(node: &NodeHome) -> bool {
    std::fs::read_dir(node.runs()).is_ok_and(|mut records| records.next().is_some())
}

/// A daemon that is starting. It closes its standard error, having written nothing, once it is up.
pub struct Starting {
    what: String,
    lock: std::path::PathBuf,
    errors: ChildStderr,
    pid: Pid,
    child: Child,
}

/// A daemon that this process has started. A thread waits for it, so that it leaves no zombie.
pub struct Child(std::thread::JoinHandle<std::io::Result<ExitStatus>>);

impl Child {
    pub fn has_ended(&self) -> bool {
        self.0.is_finished()
    }

    pub fn wait(self) -> anyhow::Result<ExitStatus> {
        Ok(self.0.join().ok().context("cannot wait for the daemon")??)
    }
}

/// `title` has the old daemon's name in it, since scripts such as `torque.setup` look for that in the output of `ps`.
fn spawn(what: String, title: &str, lock: &Path, home: &Home, arguments: &[&str]) -> anyhow::Result<Starting> {
    let mut command = process::Command::new(std::env::current_exe()?);
    std::os::unix::process::CommandExt::arg0(&mut command, title).args(arguments).arg("--home").arg(&home.0);
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.with_context(|| format!("cannot start {what}"))?;
    let errors = child.stderr.take().context("the daemon has no standard error")?;
    let pid = Pid::from_raw(child.id() as i32);
    Ok(Starting { what, lock: lock.into(), errors, pid, child: Child(std::thread::spawn(move || child.wait())) })
}

impl Starting {
    pub fn await_ready(mut self) -> anyhow::Result<Child> {
        let mut said = Vec::new();
        self.errors.read_to_end(&mut said)?;
        let said = String::from_utf8_lossy(&said);
        anyhow::ensure!(said.is_empty(), "{} cannot start: {}", self.what, said.trim().trim_start_matches("pawl: "));
        anyhow::ensure!(is_running(&self.lock), "{} was killed as it started", self.what);
        Ok(self.child)
    }
}

/// Daemons take their settings from the home's layout.
pub fn start_server(home: &Home) -> anyhow::Result<Child> {
    spawn("the server".into(), "pbs_server: pawl", &home.lock(), home, &["server"])?.await_ready()
}

pub fn start_agent(home: &Home, name: &str) -> anyhow::Result<Starting> {
    spawn(format!("the agent of {name}"), "pbs_mom: pawl", &home.node(name).lock(), home, &["agent", name])
}

pub fn await_exit(lock: &Path) {
    while is_running(lock) {
        std::thread::sleep(POLL);
    }
}

/// Signals the daemon that holds a lock, if one does.
pub fn signal(lock: &Path, signal: Signal) -> anyhow::Result<()> {
    let Some(holder) = Lock::holder(lock) else { return Ok(()) };
    match kill(Pid::from_raw(holder.as_raw_pid()), signal) {
        Err(error) if is_running(lock) => Err(error.into()),
        _ => Ok(()),
    }
}

/// Stops the daemon that holds a lock, and leaves the jobs running.
pub fn stop(lock: &Path) -> anyhow::Result<()> {
    signal(lock, Signal::SIGTERM)?;
    await_exit(lock);
    Ok(())
}

pub fn stop_agent(node: &NodeHome) -> anyhow::Result<()> {
    stop(&node.lock())
}

pub fn stop_agents(home: &Home) -> anyhow::Result<()> {
    let agents = Layout::read(home)?.map(|layout| layout.agents(home)).unwrap_or_default();
    agents.iter().try_for_each(|agent| stop_agent(&home.node(&agent.name)))
}

/// Ends the jobs of a node whose server is elsewhere, and stops its agent. The server requeues the jobs that may be rerun.
fn leave(home: &Home, name: &str) -> anyhow::Result<()> {
    let node = home.node(name);
    if has_runs(&node) && !is_running(&node.lock()) {
        start_agent(home, name)?.await_ready()?;
    }
    signal(&node.lock(), Signal::SIGUSR1)?;
    await_exit(&node.lock());
    let _ = std::fs::remove_file(home.socket());
    Ok(())
}

/// Ends the running jobs as a shutdown does, and stops every daemon. The queue is kept.
pub fn shut_down(home: &Home) -> anyhow::Result<()> {
    let _lock = lock_home(home)?;
    if let Some(layout) = Layout::read(home)? {
        if !layout.servers.is_empty() {
            layout.nodes.iter().try_for_each(|node| leave(home, &node.name))?;
        } else if layout.is_shared {
            // The cluster goes on under the other heads.
            leave(home, &layout.name)?;
            stop(&home.lock())?;
        } else if let Err(error) = shut_down_through_server(home, &layout) {
            say(&format!("pawl: stopping the daemons and jobs of this host without the server: {error:#}"));
            stop(&home.lock())?;
            layout.agents(home).iter().try_for_each(|agent| leave(home, &agent.name))?;
            let _ = std::fs::remove_file(home.socket());
        }
        for agent in layout.agents(home) {
            pawl_agent::stop_lingering(&home.node(&agent.name));
        }
    }
    Outage::clear(home);
    home.release();
    Ok(())
}

/// Asks the server to shut down, unless it was asked in its present epoch. Returns that epoch.
fn request_shutdown(home: &Home, asked_in: Option<u64>) -> anyhow::Result<Option<u64>> {
    let request = || {
        if let Some(outage) = Outage::read(home) {
            anyhow::bail!(outage.cause);
        }
        let mut client = Client::connect_here(home.clone())?;
        if asked_in != Some(client.welcome.epoch) {
            client.change(Command::Shutdown(Shutdown::Immediate))?;
        }
        Ok(Some(client.welcome.epoch))
    };
    let outcome = request();
    // The request also fails if the server is just exiting.
    let deadline = Instant::now() + 2 * SHUTDOWN_CHECK;
    while outcome.is_err() && Outage::read(home).is_none() && Instant::now() < deadline {
        if !is_running(&home.lock()) {
            return Ok(asked_in);
        }
        std::thread::sleep(POLL);
    }
    outcome
}

fn shut_down_through_server(home: &Home, layout: &Layout) -> anyhow::Result<()> {
    let busy: Vec<&NodeSpec> = layout.nodes.iter().filter(|node| has_runs(&home.node(&node.name))).collect();
    if !is_running(&home.lock()) {
        stop_agents(home)?;
        if busy.is_empty() {
            let _ = std::fs::remove_file(home.socket());
            return Ok(());
        }
        // Jobs are ended through the server. With no agent connected, it cannot start more first.
        start_server(home)?;
    }
    let mut asked_in = request_shutdown(home, None)?;
    let lacking = busy.into_iter().filter(|node| !is_running(&home.node(&node.name).lock()));
    let revived = lacking.map(|node| start_agent(home, &node.name)).collect::<anyhow::Result<Vec<_>>>()?;
    let mut checked = Instant::now();
    while is_running(&home.lock()) {
        std::thread::sleep(POLL);
        // A server that starts again from disk forgets that it was shutting down.
        if checked.elapsed() >= SHUTDOWN_CHECK {
            asked_in = request_shutdown(home, asked_in)?;
            checked = Instant::now();
        }
    }
    // `stop_agents` would miss an agent that has not yet taken its lock.
    for agent in revived.iter().filter(|agent| !agent.child.has_ended()) {
        let _ = kill(agent.pid, Signal::SIGTERM);
    }
    stop_agents(home)
}

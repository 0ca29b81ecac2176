//! One host: what it has, its shepherds, its users and their files.
//!
//! The agent keeps nothing that matters in memory. Its records of runs are files, and after any
//! restart or reconnection it tells the server about all of them again.
//!
//! Each module imports only those before it: `settings`, `config`, `unix`, `host`, `state`, `jobs`, `net`, `events`.

pub mod config;
mod events;
mod host;
mod jobs;
mod net;
mod settings;
mod state;
mod unix;

pub use host::gpus::monitor as gpu_monitor;
pub use host::logind::stop_lingering;
pub use jobs::records::SCRATCH;
pub use settings::{Neighbours, Settings};

use anyhow::Context;
use config::Config;
use host::gpus::watch::GpuWatch;
use host::machine::Machine;
use net::dial::Trusted;
use pawl_host::daemon::{self, Lock};
use pawl_host::home::make_folder;
use pawl_host::log::Log;
use pawl_model::Name;
use pawl_model::node::{Head, Key};
use pawl_wire::agent::HEARTBEAT;
use pawl_wire::keys::ServerCode;
use state::heads::Heads;
use state::identity::Identity;
use state::{Agent, Event, Handle};
use std::collections::HashMap;
use std::sync::Arc;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::unbounded_channel;
use tokio::sync::watch;

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Asks the server to take this host in. The inner error says what it waits for.
pub fn join(
    settings: &Settings,
    token: Option<(Key, String)>,
    heads: Vec<Head>,
) -> anyhow::Result<Result<Name, String>> {
    let folder = settings.folder();
    let heads = Heads { all: heads, ..Heads::default() };
    let servers = heads.every_address(&settings.servers);
    let mut own = Identity::load(&folder)?;
    let runtime = runtime()?;
    let joined = runtime.block_on(net::enrolment::apply(&mut own, settings, servers, token));
    // A name server that does not answer must not hold this up.
    runtime.shutdown_background();
    let joined = joined?;
    heads.store(&folder)?;
    Ok(joined)
}

/// The code of the server that answers at this host's addresses for one. Nothing is sent to it.
pub fn code_of_server(settings: &Settings) -> anyhow::Result<ServerCode> {
    let own = Identity::load(&settings.folder())?;
    let runtime = runtime()?;
    let dialled = runtime.block_on(net::dial::dial_remote(settings.servers.clone(), &own, Trusted::Any, false));
    runtime.shutdown_background();
    Ok(ServerCode::of(dialled?.authority))
}

/// Runs until SIGTERM or SIGINT, which leave the jobs running, or SIGUSR1, which ends them first. So does the signal
/// with which systemd stops the scope of the jobs.
pub fn run(settings: Settings) -> anyhow::Result<()> {
    daemon::detach()?;
    daemon::allow_many_files()?;
    pawl_host::oom::protect_daemon();
    let folder = settings.folder();
    let name = settings.name.clone();
    pawl_host::home::make_log_folder(&folder.logs())?;
    for (path, mode) in [(folder.private(), 0o700), (folder.runs(), 0o700)] {
        make_folder(&path, mode)?;
    }
    let _lock = Lock::take(&folder.lock())?;
    let (events, mut inbox) = unbounded_channel();
    let for_clock = events.clone();
    pawl_host::clock::keep_steady(folder.last_time(), move |news| {
        let _ = for_clock.send(Event::Call(Box::new(move |agent| agent.log_node(&news))));
    });
    let mut agent = Agent {
        machine: Machine::detect(&settings)?,
        machine_id: host::machine_id::detect(&folder).context("cannot identify this machine")?,
        refusal: None,
        periodic: Default::default(),
        memory: Default::default(),
        overuse: Default::default(),
        heads: if settings.servers.is_empty() { Heads::default() } else { Heads::load(&folder) },
        identity: Identity::load(&folder)?,
        log: Log::new(folder.logs(), "pbs_mom".into()),
        handle: Handle {
            settings: Arc::new(settings),
            events,
            accounts: Arc::default(),
            succession: watch::Sender::new(()),
        },
        name,
        folder,
        config: Config::default(),
        runs: Default::default(),
        idle: Vec::new(),
        server: None,
        head: Name::default(),
        server_address: None,
        asked: HashMap::new(),
        questions: 0,
        answers: HashMap::new(),
        was_accepted: false,
        is_leaving: false,
        is_announced: false,
        last_connect_error: String::new(),
    };
    let runtime = runtime()?;
    let ended = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut reload = signal(SignalKind::hangup())?;
        let mut leave = signal(SignalKind::user_defined1())?;
        let mut scope_stops = signal(SignalKind::from_raw(pawl_shepherd::cgroup::STOP_SIGNAL as i32))?;
        agent.set_refusal(None);
        agent.set_standing(None);
        agent.read_config();
        if agent.handle.settings.runs_jobs
            && let Err(error) = host::logind::protect_jobs(&agent.folder)
        {
            agent.log_node(&format!("a logout may harm the jobs here: {error:#}"));
        }
        agent.recover_all()?;
        let mut gpus = GpuWatch::start(agent.handle.settings.runs_jobs);
        let first_survey = tokio::select! {
            survey = gpus.first_survey() => survey,
            _ = terminate.recv() => return Ok(()),
            _ = interrupt.recv() => return Ok(()),
        };
        if let Some(survey) = first_survey {
            agent.on_gpu_survey(survey, &gpus);
        }
        agent.listen()?;
        let mut heartbeat = tokio::time::interval(HEARTBEAT);
        let mut seconds = tokio::time::interval(std::time::Duration::from_secs(1));
        while !(agent.is_leaving && agent.runs.are_settled(agent.server.is_some())) {
            tokio::select! {
                _ = leave.recv() => agent.leave(),
                _ = scope_stops.recv() => agent.leave(),
                Some(event) = inbox.recv() => agent.on_event(event)?,
                Some(survey) = gpus.next_survey() => agent.on_gpu_survey(survey, &gpus),
                _ = heartbeat.tick() => agent.on_beat(),
                _ = seconds.tick() => agent.run_periodic_checks(),
                _ = reload.recv() => {
                    agent.read_config();
                    agent.run_startup_hooks_again();
                }
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        agent.say_stopping(&mut inbox).await;
        agent.log_node("stopped");
        Ok(())
    });
    if agent.runs.are_settled(false)
        && let Ok(folder) = &agent.machine.cgroups
    {
        let _ = folder.remove_with_children();
    }
    runtime.shutdown_background();
    ended
}

impl Agent {
    fn listen(&self) -> anyhow::Result<()> {
        if let Some(address) = self.handle.settings.listen {
            let listener = pawl_wire::net::listen(address).with_context(|| format!("cannot listen on {address}"))?;
            tokio::spawn(self.handle.clone().serve_peers(tokio::net::TcpListener::from_std(listener)?));
        }
        let listener = pawl_host::socket::publish(&self.folder.socket()).context("cannot open the agent's socket")?;
        tokio::spawn(self.handle.clone().serve_users(tokio::net::UnixListener::from_std(listener)?));
        tokio::spawn(self.handle.clone().stay_connected());
        Ok(())
    }
}

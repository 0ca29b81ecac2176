//! One host: what it has, its shepherds, its users and their files.
//!
//! The agent keeps nothing that matters in memory. Its records of runs are files, and after any
//! restart or reconnection it tells the server about all of them again.

pub mod config;
mod host;
mod jobs;
mod net;
mod spare_records;
mod state;

use host::machine;
pub use host::machine::Neighbours;
pub use jobs::records::SCRATCH;
use jobs::{periodic as rounds, shepherds};
use net::server as link;
use state::runs;

use anyhow::Context;
use config::Config;
use pawl_host::daemon::{self, Lock};
use pawl_host::home::{Home, NodeHome, make_folder};
use pawl_host::log::Log;
use pawl_model::Name;
use pawl_model::fault::Fault;
use pawl_model::job::RunId;
use pawl_model::message::{Control, Order, Report};
use pawl_model::node::{Contact, Head, Key};
use pawl_model::value::Resources;
use pawl_protocol::Node;
use pawl_wire::Welcome;
use pawl_wire::agent::{Answer, HEARTBEAT, Obstacle, Question, ToAgent, ToServer};
use state::heads::Heads;
use state::identity::Identity;
use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::{oneshot, watch};

/// How many of the server's answers are kept for the times that it is away.
const MOST_ANSWERS: usize = 50_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub home: Home,
    /// Its folder in the home, and the name that it asks for.
    pub name: Name,
    /// Replaces the detected size.
    pub declared: Option<Resources>,
    pub neighbours: Neighbours,
    /// For an agent beside a server; the roles of any other say this.
    pub runs_jobs: bool,
    /// `HOST:PORT` for each way to the server; none if that lives in this home.
    pub servers: Vec<String>,
    /// It lives beside a server, and relays between hosts that cannot reach each other.
    pub is_head: bool,
    pub listen: Option<SocketAddr>,
    /// An old system's `mom_priv/config`.
    pub old_config: Option<PathBuf>,
}

impl Settings {
    fn folder(&self) -> NodeHome {
        self.home.node(&self.name)
    }
}

enum Event {
    Connected(UnboundedSender<ToServer>, Box<Welcome>),
    FromServer(ToAgent),
    Disconnected,
    /// Why the server cannot be reached, or will not have this agent.
    Trouble(std::io::Error),
    FromShepherd(Report),
    ShepherdGone(RunId),
    Call(Box<dyn FnOnce(&mut Agent) + Send>),
}

struct Agent {
    /// As the server knows it.
    name: Name,
    hub: Hub,
    folder: NodeHome,
    machine: machine::Machine,
    rounds: rounds::Rounds,
    config: Config,
    identity: Identity,
    log: Log,
    runs: runs::Runs,
    idle: Vec<shepherds::Idle>,
    spare_records: spare_records::SpareRecords,
    server: Option<UnboundedSender<ToServer>>,
    /// The host of the server that it follows.
    head: Name,
    heads: Heads,
    server_address: Option<SocketAddr>,
    asked: HashMap<u64, oneshot::Sender<Result<Answer, Fault>>>,
    questions: u64,
    answers: HashMap<Question, Answer>,
    was_accepted: bool,
    is_leaving: bool,
    is_announced: bool,
    last_trouble: String,
}

/// How the tasks that serve connections reach the agent's state.
#[derive(Clone)]
struct Hub {
    settings: Arc<Settings>,
    events: UnboundedSender<Event>,
    accounts: Arc<pawl_host::lookups::Lookups>,
    /// Changes when the agent leaves one server for a later one.
    succession: watch::Sender<()>,
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Asks the server to take this host in. The inner error says that it waits for approval.
pub fn join(
    settings: &Settings,
    token: Option<(Key, String)>,
    heads: Vec<Head>,
) -> anyhow::Result<Result<Name, String>> {
    let folder = settings.folder();
    let heads = Heads { epoch: 0, all: heads };
    let servers = heads.every_address(&settings.servers);
    let mut own = Identity::load(&folder)?;
    let runtime = runtime()?;
    let name = runtime.block_on(link::apply(&mut own, &folder, servers, &settings.name, token));
    // A name server that does not answer must not hold this up.
    runtime.shutdown_background();
    let name = name?;
    heads.store(&folder)?;
    Ok(name.ok_or_else(|| link::awaiting_approval(&settings.name, own.key())))
}

/// Runs until SIGTERM or SIGINT, which leave the jobs running, or SIGUSR1, which ends them first.
pub fn run(settings: Settings) -> anyhow::Result<()> {
    daemon::detach()?;
    daemon::allow_many_files()?;
    let folder = settings.folder();
    let name = settings.name.clone();
    pawl_host::home::make_log_folder(&folder.logs())?;
    for (path, mode) in [(folder.private(), 0o700), (folder.runs(), 0o700)] {
        make_folder(&path, mode)?;
    }
    let _lock = Lock::take(&folder.lock())?;
    let (events, mut inbox) = unbounded_channel();
    let mut agent = Agent {
        machine: machine::Machine::detect(&settings)?,
        rounds: Default::default(),
        spare_records: spare_records::SpareRecords::new(folder.spare_records())?,
        heads: if settings.servers.is_empty() { Heads::default() } else { Heads::load(&folder) },
        identity: Identity::load(&folder)?,
        log: Log::new(folder.logs(), "pbs_mom".into()),
        hub: Hub { settings: Arc::new(settings), events, accounts: Arc::default(), succession: watch::Sender::new(()) },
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
        last_trouble: String::new(),
    };
    let runtime = runtime()?;
    let ended = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut reload = signal(SignalKind::hangup())?;
        agent.read_config();
        agent.recover_all()?;
        agent.listen()?;
        let mut heartbeat = tokio::time::interval(HEARTBEAT);
        let mut seconds = tokio::time::interval(std::time::Duration::from_secs(1));
        let mut leave = signal(SignalKind::user_defined1())?;
        while !(agent.is_leaving && agent.runs.are_settled(agent.server.is_some())) {
            tokio::select! {
                _ = leave.recv() => agent.leave(),
                Some(event) = inbox.recv() => agent.on_event(event)?,
                _ = heartbeat.tick() => agent.on_beat(),
                _ = seconds.tick() => agent.make_rounds(),
                _ = reload.recv() => agent.read_config(),
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        agent.note("stopped");
        Ok(())
    });
    if agent.runs.are_settled(false) {
        let _ = agent.machine.cgroups.map(|folder| folder.remove_with_children());
    }
    runtime.shutdown_background();
    ended
}

impl Hub {
    fn send(&self, event: Event) {
        let _ = self.events.send(event);
    }

    async fn with<T: Send + 'static>(&self, work: impl FnOnce(&mut Agent) -> T + Send + 'static) -> T {
        let (sender, result) = oneshot::channel();
        self.send(Event::Call(Box::new(|agent| drop(sender.send(work(agent))))));
        match result.await {
            Ok(result) => result,
            // The agent is stopping, and takes this task with it.
            Err(_) => std::future::pending().await,
        }
    }

    /// While the server is away, its last answer to the same question stands.
    async fn ask(&self, question: Question) -> Result<Answer, Obstacle> {
        let asked = question.clone();
        let (sender, answer) = oneshot::channel();
        self.with(|agent| {
            agent.questions += 1;
            if agent.server.as_ref().is_some_and(|server| server.send(ToServer::Ask(agent.questions, asked)).is_ok()) {
                agent.asked.insert(agent.questions, sender);
            }
        })
        .await;
        let answer = answer.await;
        self.with(move |agent| match answer {
            Ok(Ok(answer)) => {
                agent.remember(question, answer.clone());
                Ok(answer)
            }
            Ok(Err(fault)) => {
                agent.answers.remove(&question);
                Err(Obstacle::Denied(fault.hint))
            }
            Err(_) => agent
                .answers
                .get(&question)
                .cloned()
                .ok_or_else(|| Obstacle::Later("the server cannot be reached".into())),
        })
        .await
    }
}

impl Agent {
    fn listen(&self) -> anyhow::Result<()> {
        if let Some(address) = self.hub.settings.listen {
            let listener = pawl_wire::net::listen(address).with_context(|| format!("cannot listen on {address}"))?;
            tokio::spawn(self.hub.clone().serve_visitors(tokio::net::TcpListener::from_std(listener)?));
        }
        let listener = pawl_host::socket::publish(&self.folder.socket()).context("cannot open the agent's socket")?;
        tokio::spawn(self.hub.clone().serve_users(tokio::net::UnixListener::from_std(listener)?));
        tokio::spawn(self.hub.clone().keep_link());
        Ok(())
    }

    fn note(&mut self, message: &str) {
        self.log.write("Node", &self.name, message);
    }

    fn remember(&mut self, question: Question, answer: Answer) {
        if self.answers.len() >= MOST_ANSWERS {
            self.answers.retain(|question, _| matches!(question, Question::Route(_) | Question::Holder(_)));
        }
        self.answers.insert(question, answer);
    }

    fn read_config(&mut self) {
        self.config = Config::read(&Vec::from_iter(
            self.hub.settings.old_config.clone().into_iter().chain([self.folder.config()]),
        ));
        let old_private = self.hub.settings.old_config.as_ref().and_then(|config| Some(config.parent()?.into()));
        self.config.site.folders = [self.folder.private()].into_iter().chain(old_private).collect();
        self.log = Log::new(self.folder.logs(), "pbs_mom".into());
        self.log.suffix = self.config.log_suffix.clone();
        self.log.retain(self.config.retention);
        self.config
            .unread
            .clone()
            .iter()
            .for_each(|line| self.note(&format!("this line of mom_priv/config has no effect: {line}")));
    }

    /// An agent in the server's home has only one way to a server, and the lock on the home.
    fn store_heads(&mut self) {
        if let Some(error) =
            (!self.hub.settings.servers.is_empty()).then(|| self.heads.store(&self.folder).err()).flatten()
        {
            self.note(&format!("cannot store where the servers are: {error}"));
        }
    }

    fn leave(&mut self) {
        self.is_leaving = true;
        self.tell(Report::Leaving);
        self.runs.ids().into_iter().for_each(|id| self.runs.control(id, Control::Abandon));
    }

    fn on_beat(&mut self) {
        self.tell(Report::Heartbeat(machine::sample()));
        self.restrict_users();
    }

    /// Whoever started this agent waits for this.
    fn announce(&mut self) -> anyhow::Result<()> {
        if std::mem::replace(&mut self.is_announced, true) {
            Ok(())
        } else {
            daemon::announce_ready(&self.folder.logs())
        }
    }

    fn on_connected(&mut self, server: UnboundedSender<ToServer>, welcome: Welcome) {
        let settings = self.hub.settings.clone();
        self.server = Some(server);
        self.head = welcome.head;
        self.name = welcome.host;

        let addresses = settings.listen.map(|address| pawl_host::network::addresses(address.ip())).unwrap_or_default();
        let facts = self.machine.facts(&self.name);
        let enrol = settings.runs_jobs && !self.was_accepted;
        let contact =
            Contact { key: self.identity.key(), addresses, port: settings.listen.map(|address| address.port()) };
        self.greet(|runs| Report::Present { facts, contact, is_local: false, runs, enrol });
        self.tell(Report::Heartbeat(machine::sample()));
        self.tell(Report::Health(self.rounds.sickness.clone()));
        // The way to the relay must be known before the server is next away.
        let hub = self.hub.clone();
        let head = self.head.clone();
        tokio::spawn(async move { hub.fresh_route(head).await });
    }

    fn on_event(&mut self, event: Event) -> anyhow::Result<()> {
        let is_local = self.hub.settings.servers.is_empty();
        match event {
            Event::Connected(server, welcome) => self.on_connected(server, *welcome),
            Event::Disconnected => {
                self.server = None;
                self.asked.clear();
                self.note("lost the server");
                self.secure_ends();
            }
            Event::Trouble(error)
                if is_local && !self.is_announced && error.kind() == std::io::ErrorKind::PermissionDenied =>
            {
                anyhow::bail!("the server refuses node {}: {error}", self.name)
            }
            Event::Trouble(error) => {
                if std::mem::replace(&mut self.last_trouble, error.to_string()) != self.last_trouble {
                    self.note(&format!("not connected: {error}"));
                }
                // A server of this home that is running will soon answer, and the order of acceptance is that of the nodes.
                if !is_local || daemon::Lock::holder(&self.hub.settings.home.lock()).is_none() {
                    self.announce()?;
                }
            }
            Event::FromServer(ToAgent::Order(Order::Accepted)) => {
                self.note("connected to the server");
                self.was_accepted = true;
                self.last_trouble = String::new();
                self.announce()?;
            }
            Event::FromServer(ToAgent::Order(Order::Start(launch))) => {
                self.launch(*launch);
                self.is_leaving.then(|| self.leave());
            }
            Event::FromServer(ToAgent::Order(Order::Policy(policy))) => self.on_policy(*policy),
            Event::FromServer(ToAgent::Order(Order::Discard(job, image))) => self.discard(job, image),
            Event::FromServer(ToAgent::Order(Order::Control(id, Control::Pin(cpus)))) => self.pin(id, cpus),
            Event::FromServer(ToAgent::Order(Order::Control(id, control))) => self.runs.control(id, control),
            Event::FromServer(ToAgent::Order(Order::Forget(id))) => self.forget(id),
            Event::FromServer(ToAgent::Order(Order::Dismissed)) => {
                self.note("the server has revoked this host's key");
                self.server = None;
                self.answers.clear();
            }
            Event::FromServer(ToAgent::Answer(number, answer)) => {
                if let Some(asker) = self.asked.remove(&number) {
                    let _ = asker.send(answer);
                }
            }
            Event::FromServer(ToAgent::Certificate(certificate)) => {
                self.identity.renew(certificate)?;
                // An agent in the server's home gets one at each connection, and needs none to make it.
                if let Some(error) = (!is_local).then(|| self.identity.store(&self.folder).err()).flatten() {
                    self.note(&format!("cannot store the new certificate: {error}"));
                }
            }
            Event::FromServer(ToAgent::Heads(all)) => {
                if std::mem::replace(&mut self.heads.all, all) != self.heads.all {
                    self.store_heads();
                }
            }
            Event::FromServer(ToAgent::Beat) => {}
            Event::FromShepherd(report) => self.on_report(report),
            Event::ShepherdGone(id) => self.lose_shepherd(id),
            Event::Call(work) => work(self),
        }
        Ok(())
    }
}

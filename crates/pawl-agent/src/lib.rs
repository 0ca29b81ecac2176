//! One host: what it has, its shepherds, and the users who run commands on it.
//!
//! The agent keeps nothing that matters in memory. Its records of runs are files, and after any
//! restart or reconnection it tells the server about all of them again.

mod facts;
mod link;
mod relay;
mod runs;

use anyhow::Context;
use pawl_host::daemon::{self, Lock};
use pawl_host::home::{Home, NodeHome, make_folder};
use pawl_host::log::{Log, Retention};
use pawl_model::Name;
use pawl_model::node::HostFacts;
use pawl_model::resource::Resources;
use pawl_model::run::{Order, Report, RunId};
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

const HEARTBEAT: Duration = Duration::from_secs(30);

enum Event {
    Connected(UnboundedSender<Report>),
    Order(Order),
    Disconnected,
    /// The server will not have this agent.
    Refused(String),
    FromShepherd(Report),
    ShepherdGone(RunId),
}

struct Agent {
    name: Name,
    home: Home,
    folder: NodeHome,
    facts: HostFacts,
    log: Log,
    runs: runs::Runs,
    events: UnboundedSender<Event>,
    server: Option<UnboundedSender<Report>>,
    was_accepted: bool,
}

/// Runs until SIGTERM or SIGINT, which leave the jobs running. `declared` replaces the detected size.
pub fn run(home: Home, name: Name, declared: Option<Resources>) -> anyhow::Result<()> {
    daemon::detach()?;
    let folder = home.node(&name);
    for (path, mode) in [(folder.logs(), 0o755), (folder.private(), 0o700), (folder.runs(), 0o700)] {
        make_folder(&path, mode)?;
    }
    let _lock = Lock::take(&folder.lock())?;
    let log = Log::new(folder.logs(), "pbs_mom".into());
    let facts = facts::detect(&name, declared)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (events, mut inbox) = unbounded_channel();
        let listener = pawl_host::socket::publish(&folder.socket()).context("cannot open the agent's socket")?;
        tokio::spawn(relay::serve(tokio::net::UnixListener::from_std(listener)?, home.clone(), name.clone()));
        tokio::spawn(link::keep(home.clone(), name.clone(), events.clone()));
        let mut agent = Agent {
            name,
            home,
            folder,
            facts,
            log,
            runs: Default::default(),
            events,
            server: None,
            was_accepted: false,
        };
        agent.read_config();
        agent.recover()?;
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut heartbeat = tokio::time::interval(HEARTBEAT);
        loop {
            tokio::select! {
                Some(event) = inbox.recv() => agent.on_event(event)?,
                _ = heartbeat.tick() => agent.tell(Report::Heartbeat(facts::sample())),
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        agent.note("stopped");
        Ok(std::fs::remove_file(agent.folder.socket())?)
    })
}

/// Reads the log settings in `mom_priv/config`, and collects the lines that are anything else.
fn retention(folder: &NodeHome, unread: &mut Vec<String>) -> Retention {
    let mut retention = Retention::default();
    let text = String::from_utf8_lossy(&std::fs::read(folder.config()).unwrap_or_default()).into_owned();
    for line in text
        .lines()
        .map(|line| line.trim_start_matches('\u{feff}').trim())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let mut words = line.split_whitespace();
        match (words.next(), words.next().and_then(|number| number.parse().ok())) {
            (Some("$log_keep_days"), Some(days)) => retention.keep_days = Some(days),
            (Some("$log_file_max_size"), Some(kilobytes)) => retention.most_kilobytes = Some(kilobytes),
            (Some("$log_file_roll_depth"), Some(depth)) => retention.depth = Some(depth),
            _ => unread.push(line.to_owned()),
        }
    }
    retention
}

impl Agent {
    fn note(&mut self, message: &str) {
        self.log.write("Node", &self.name, message);
    }

    fn read_config(&mut self) {
        let mut unread = Vec::new();
        self.log.retain(retention(&self.folder, &mut unread));
        unread.iter().for_each(|line| self.note(&format!("this line of mom_priv/config has no effect: {line}")));
    }

    fn tell(&self, report: Report) {
        self.server.iter().for_each(|server| drop(server.send(report.clone())));
    }

    fn on_event(&mut self, event: Event) -> anyhow::Result<()> {
        match event {
            Event::Connected(server) => {
                self.server = Some(server);
                self.tell(Report::Present {
                    facts: self.facts.clone(),
                    runs: self.runs.ids(),
                    enrol: !self.was_accepted,
                });
                self.tell(Report::Heartbeat(facts::sample()));
                self.runs.reports().for_each(|report| self.tell(report));
            }
            Event::Disconnected => {
                self.server = None;
                self.note("lost the server");
                self.sync_ends();
            }
            Event::Refused(why) if !self.was_accepted => anyhow::bail!("the server refuses node {}: {why}", self.name),
            Event::Refused(why) => self.note(&format!("the server refuses this node: {why}")),
            Event::Order(Order::Accepted) => {
                self.note("connected to the server");
                if !std::mem::replace(&mut self.was_accepted, true) {
                    daemon::announce_ready(&self.folder.logs())?;
                }
            }
            Event::Order(Order::Start(launch)) => self.start(*launch),
            Event::Order(Order::Control(id, control)) => self.runs.control(id, control),
            Event::Order(Order::Forget(id)) => self.forget(id),
            Event::FromShepherd(report) => self.on_report(report),
            Event::ShepherdGone(id) => self.on_shepherd_gone(id),
        }
        Ok(())
    }
}

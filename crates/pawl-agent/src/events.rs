//! What the agent does with each event: a message from the server or a shepherd, a signal, or a tick of the clock.

use crate::config::{Config, vnodes};
use crate::host::machine;
use crate::state::{Agent, Event};
use pawl_host::daemon;
use pawl_host::log::Log;
use pawl_model::message::{Control, Order, Report};
use pawl_model::node::Contact;
use pawl_protocol::Node;
use pawl_wire::Welcome;
use pawl_wire::agent::{ToAgent, ToServer};
use std::time::Duration;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

/// How long an agent that stops waits for a server that does not answer.
const LAST_WORD: Duration = Duration::from_millis(500);

impl Agent {
    pub fn read_config(&mut self) {
        let health = self.health();
        let old_config = self.handle.settings.old_config.clone();
        let old_private = old_config.as_ref().and_then(|config| Some(config.parent()?.into()));
        self.config = Config::read(&Vec::from_iter(old_config.into_iter().chain([self.folder.config()])));
        self.config.site.folders = [self.folder.private()].into_iter().chain(old_private).collect();
        self.read_vnode_definitions();
        self.log = Log::new(self.folder.logs(), "pbs_mom".into());
        self.log.suffix = self.config.log_suffix.clone();
        self.log.retain(self.config.retention);
        if let Err(why) = self.config.read_environment(&self.handle.settings.home) {
            self.log_node(&format!("pbs_environment is not read, since {why}"));
        }
        for why in self.config.refused.clone() {
            self.log_node(&format!("mom_priv/config: {why}"));
        }
        self.report_health_change(health);
        for line in self.config.unread.clone() {
            self.log_node(&format!("this line of mom_priv/config has no effect: {line}"));
        }
    }

    /// If a file is wrong, the vnodes stay as they are and the host takes no new jobs.
    fn read_vnode_definitions(&mut self) {
        let old_folder = self.handle.settings.old_config.as_ref().map(|config| config.with_file_name("config.d"));
        let mut folders = Vec::from_iter(old_folder.into_iter().chain([self.folder.vnode_definitions()]));
        folders.dedup();
        match vnodes::read(&folders) {
            Ok(definitions) => self.machine.defined_by_files = definitions,
            Err(why) => self.config.refused.push(why),
        }
        self.tell(Report::Facts(self.machine.facts(&self.name)));
    }

    pub fn leave(&mut self) {
        self.is_leaving = true;
        self.tell(Report::Leaving);
        for id in self.runs.ids() {
            self.runs.control(id, Control::Abandon);
        }
    }

    /// Tells the server that this is no crash. Its answer to a heartbeat shows that it has heard.
    pub async fn say_stopping(&mut self, inbox: &mut UnboundedReceiver<Event>) {
        if self.server.is_none() {
            return;
        }
        self.tell(Report::Stopping);
        self.tell(Report::Heartbeat(machine::sample()));
        let answer = async {
            while let Some(event) = inbox.recv().await {
                if matches!(event, Event::FromServer(ToAgent::Beat) | Event::Disconnected) {
                    break;
                }
            }
        };
        let _ = tokio::time::timeout(LAST_WORD, answer).await;
    }

    pub fn on_beat(&mut self) {
        self.tell(Report::Heartbeat(machine::sample()));
        self.restrict_users();
    }

    /// Whoever started this agent waits for this.
    fn announce(&mut self) -> anyhow::Result<()> {
        if self.is_announced {
            return Ok(());
        }
        self.is_announced = true;
        daemon::announce_ready(&self.folder.logs())
    }

    fn on_connected(&mut self, server: UnboundedSender<ToServer>, welcome: Welcome) {
        let settings = self.handle.settings.clone();
        self.server = Some(server);
        self.head = welcome.head;
        self.name = welcome.host;

        let addresses = settings.listen.map(|address| pawl_host::network::addresses(address.ip())).unwrap_or_default();
        let facts = self.machine.facts(&self.name);
        let enrol = settings.runs_jobs && !self.was_accepted;
        let contact =
            Contact { key: self.identity.key(), addresses, port: settings.listen.map(|address| address.port()) };
        let released = self.runs.releases();
        self.greet(|runs| Report::Present { facts, contact, is_local: false, runs, released, enrol });
        self.tell(Report::Heartbeat(machine::sample()));
        self.tell(Report::Health(self.health()));
        if let Some(overuse) = self.overuse.reported.clone() {
            self.tell(Report::Overuse(overuse));
        }
        // The way to the relay must be known before the server is next away.
        let handle = self.handle.clone();
        let head = self.head.clone();
        tokio::spawn(async move { handle.fresh_route(head).await });
    }

    pub fn on_event(&mut self, event: Event) -> anyhow::Result<()> {
        let is_local = self.handle.settings.servers.is_empty();
        match event {
            Event::Connected(server, welcome) => self.on_connected(server, *welcome),
            Event::Disconnected => {
                self.server = None;
                self.asked.clear();
                self.log_node("lost the server");
                self.secure_ends();
            }
            Event::CannotConnect(error)
                if is_local && !self.is_announced && error.kind() == std::io::ErrorKind::PermissionDenied =>
            {
                anyhow::bail!("the server refuses node {}: {error}", self.name)
            }
            Event::CannotConnect(error) => {
                if self.last_connect_error != error.to_string() {
                    self.last_connect_error = error.to_string();
                    self.log_node(&format!("not connected: {error}"));
                }
                // A server of this home that is running will soon answer, and the order of acceptance is that of the nodes.
                if !is_local || daemon::Lock::holder(&self.handle.settings.home.lock()).is_none() {
                    self.announce()?;
                }
            }
            Event::FromServer(ToAgent::Order(Order::Accepted)) => {
                self.log_node("connected to the server");
                self.was_accepted = true;
                self.on_accepted();
                self.last_connect_error = String::new();
                self.announce()?;
            }
            Event::FromServer(ToAgent::Order(Order::Start(mut launch))) => {
                if let Some(packed) = launch.packed_ranks.take() {
                    launch.ranks = pawl_wire::host_list::unpack(&packed)?.into();
                }
                self.launch(*launch);
                if self.is_leaving {
                    self.leave();
                }
            }
            Event::FromServer(ToAgent::Order(Order::Policy(policy))) => self.on_policy(*policy),
            Event::FromServer(ToAgent::Order(Order::Discard(job, image))) => self.discard(job, image),
            Event::FromServer(ToAgent::Order(Order::Control(id, Control::Pin(cpus)))) => self.pin(id, cpus),
            Event::FromServer(ToAgent::Order(Order::Control(id, control))) => {
                self.runs.note_suspension(id, &control);
                self.runs.note_release(id, &control);
                self.runs.control(id, control);
                self.divide_memory_if_promises_changed();
            }
            Event::FromServer(ToAgent::Order(Order::Forget(id))) => self.forget(id),
            Event::FromServer(ToAgent::Order(Order::Dismissed)) => {
                self.log_node("the server has revoked this host's key");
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
                if !is_local && let Err(error) = self.identity.store(&self.folder) {
                    self.log_node(&format!("cannot store the new certificate: {error}"));
                }
            }
            Event::FromServer(ToAgent::Heads(all)) => {
                if self.heads.all != all {
                    self.heads.all = all;
                    self.store_heads();
                }
            }
            Event::FromServer(ToAgent::Beat) => {}
            Event::FromShepherd(report) => self.on_report(*report),
            Event::ShepherdGone(id) => self.lose_shepherd(id),
            Event::Call(work) => work(self),
        }
        Ok(())
    }
}

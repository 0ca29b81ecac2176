//! What the agent knows.

pub mod heads;
pub mod identity;
pub mod runs;

use crate::config::Config;
use crate::host::machine::Machine;
use crate::host::memory::{PoolLimits, Promises};
use crate::settings::Settings;
use heads::Heads;
use identity::Identity;
use pawl_hooks::Workers;
use pawl_host::home::NodeHome;
use pawl_host::log::Log;
use pawl_model::Name;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::RunId;
use pawl_model::message::Report;
use pawl_model::node::{MachineId, Overuse};
use pawl_model::site::Hook;
use pawl_wire::Welcome;
use pawl_wire::agent::{Answer, CallError, Question, ToAgent, ToServer};
use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{oneshot, watch};

/// How many of the server's answers are kept for the times that it is away.
const MOST_ANSWERS: usize = 50_000;

pub enum Event {
    Connected(UnboundedSender<ToServer>, Box<Welcome>),
    FromServer(ToAgent),
    Disconnected,
    /// Why the server cannot be reached, or will not have this agent.
    CannotConnect(std::io::Error),
    FromShepherd(Box<Report>),
    ShepherdGone(RunId),
    Call(Box<dyn FnOnce(&mut Agent) + Send>),
}

pub struct Agent {
    /// As the server knows it.
    pub name: Name,
    pub handle: Handle,
    pub folder: NodeHome,
    pub machine: Machine,
    pub periodic: Periodic,
    pub memory: LastDivision,
    pub overuse: LastCount,
    pub config: Config,
    pub identity: Identity,
    pub log: Log,
    pub runs: runs::Runs,
    pub idle: Vec<IdleShepherd>,
    pub server: Option<UnboundedSender<ToServer>>,
    /// The host of the server that it follows.
    pub head: Name,
    pub heads: Heads,
    pub server_address: Option<SocketAddr>,
    pub asked: HashMap<u64, oneshot::Sender<Result<Answer, Fault>>>,
    pub questions: u64,
    pub answers: HashMap<Question, Answer>,
    pub was_accepted: bool,
    pub is_leaving: bool,
    pub is_announced: bool,
    pub last_connect_error: String,
    pub machine_id: MachineId,
    /// Set while the server takes another machine for this host.
    pub refusal: Option<Fault>,
}

/// How the tasks that serve connections reach the agent's state.
#[derive(Clone)]
pub struct Handle {
    pub settings: Arc<Settings>,
    pub events: UnboundedSender<Event>,
    pub accounts: Arc<pawl_host::lookups::AccountCache>,
    /// Changes when the agent leaves one server for a later one.
    pub succession: watch::Sender<()>,
}

/// Each task runs on a thread of its own, and never twice at once.
#[derive(Default)]
pub struct Periodic {
    /// When each last ended; None while it runs.
    pub ended: HashMap<String, Option<Instant>>,
    pub workers: Option<Arc<Workers>>,
    pub hooks: Vec<Arc<Hook>>,
    /// What the health check last said is wrong.
    pub failed_check: Option<String>,
    /// The same for the agent's own checks, or for a start that has failed by the node's fault since the last.
    pub failed_self_check: Option<String>,
    /// For each temporary folder that those are running on: since when.
    pub self_checks_began: HashMap<std::path::PathBuf, Instant>,
}

/// How the node's memory was last divided between the jobs that name a `mem` and those that do not.
#[derive(Default)]
pub struct LastDivision {
    pub promises: Promises,
    pub limits: Option<PoolLimits>,
    pub is_being_divided: bool,
    /// None if something has happened since that calls for another division.
    pub at: Option<Instant>,
    /// Between two searches for the files that hold the memory of ended jobs.
    pub review_pause: std::time::Duration,
}

/// Which users were last found to have too much on the node.
#[derive(Default)]
pub struct LastCount {
    /// None before the first count.
    pub of_disks: Option<Vec<Overuse>>,
    /// With those of the memory.
    pub reported: Option<Vec<Overuse>>,
    pub pause: std::time::Duration,
    /// A disk has become full or has room again, so the next count does not wait for the pause.
    pub is_due: bool,
    pub was_full: bool,
}

/// A shepherd that waits for another job. Its memory holds scraps of its past jobs, so it serves only one user.
pub struct IdleShepherd {
    pub user: Name,
    pub socket: tokio::net::UnixStream,
    pub since: Instant,
}

impl Handle {
    pub fn send(&self, event: Event) {
        let _ = self.events.send(event);
    }

    pub async fn with<T: Send + 'static>(&self, work: impl FnOnce(&mut Agent) -> T + Send + 'static) -> T {
        let (sender, result) = oneshot::channel();
        self.send(Event::Call(Box::new(|agent| {
            let _ = sender.send(work(agent));
        })));
        match result.await {
            Ok(result) => result,
            // The agent is stopping, and takes this task with it.
            Err(_) => std::future::pending().await,
        }
    }

    /// While the server is away, its last answer to the same question stands.
    pub async fn ask(&self, question: Question) -> Result<Answer, CallError> {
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
                Err(CallError::Denied(fault.hint))
            }
            Err(_) => agent
                .answers
                .get(&question)
                .cloned()
                .ok_or_else(|| CallError::Later("the server cannot be reached".into())),
        })
        .await
    }
}

impl Agent {
    pub fn log_node(&mut self, message: &str) {
        self.log.write("Node", &self.name, message);
    }

    pub fn remember(&mut self, question: Question, answer: Answer) {
        if self.answers.len() >= MOST_ANSWERS {
            self.answers.retain(|question, _| matches!(question, Question::Route(_) | Question::Holder(_)));
        }
        self.answers.insert(question, answer);
    }

    /// The file is for `pawl up`, which has started this agent.
    pub fn set_refusal(&mut self, refusal: Option<Fault>) {
        let _ = match &refusal {
            Some(_) if self.refusal == refusal => Ok(()),
            Some(fault) => std::fs::write(self.folder.refusal(), &fault.hint),
            None => std::fs::remove_file(self.folder.refusal()),
        };
        self.refusal = refusal;
    }

    /// `cause` is why the server has not accepted this machine. The files are for the shepherds, which leave their jobs'
    /// folders alone on a copy of the node.
    pub fn set_standing(&self, cause: Option<&Cause>) {
        let is_copy = matches!(cause, Some(Cause::BadHost));
        let is_doubted = matches!(cause, Some(Cause::NodeBusy | Cause::DoubtedHost));
        // In this order, a doubt that ends in a refusal never looks like an acceptance.
        for (path, is_set) in [(self.folder.copy(), is_copy), (self.folder.doubt(), is_doubted)] {
            let _ = if is_set { std::fs::write(path, "") } else { std::fs::remove_file(path) };
        }
    }

    /// An agent in the server's home has only one way to a server, and the lock on the home.
    pub fn store_heads(&mut self) {
        if !self.handle.settings.servers.is_empty()
            && let Err(error) = self.heads.store(&self.folder)
        {
            self.log_node(&format!("cannot store where the servers are: {error}"));
        }
    }

    /// Why the node takes no new jobs under its present settings. Those that it has go on.
    pub fn refused_settings(&self) -> Option<String> {
        let of_config = self.config.refused.first().map(|why| format!("ERROR mom_priv/config: {why}"));
        of_config.or_else(|| self.machine.confinement.refused.first().map(|why| format!("ERROR pbs_cgroups: {why}")))
    }

    /// What the server is told is wrong with this node.
    pub fn health(&self) -> Option<String> {
        let Periodic { failed_check, failed_self_check, .. } = &self.periodic;
        self.refused_settings().or_else(|| failed_check.clone()).or_else(|| failed_self_check.clone())
    }
}

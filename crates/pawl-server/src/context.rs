//! The parts of a running server that every connection can reach.

pub mod hook_workers;

use crate::database::disk_space::DiskSpace;
use crate::database::history;
use crate::engine::{Acknowledged, Message};
use anyhow::Context;
use pawl_core::{Cluster, Steps};
use pawl_dialect::qsub::attributes::SYNONYMS;
use pawl_host::home::Home;
use pawl_host::lookups::AccountCache;
use pawl_host::permits::Permits;
use pawl_model::Name;
use pawl_model::access::Rank;
use pawl_model::attribute::{Object, ServerKey};
use pawl_model::id::JobRef;
use pawl_model::message::{Action, Caller, Command, Query, Reply, Request, Token};
use pawl_model::node::{Head, HostSample};
use pawl_wire::keys::SecretKey;
use pawl_wire::tls::Credentials;
use pawl_wire::{Greeting, Welcome};
use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, mpsc};
use tokio::sync::{RwLock, Semaphore, oneshot, watch};

/// A command that names more jobs than this waits for its user's turn even before its first step.
const FEW_JOBS: usize = 16;

pub struct ServerContext {
    pub home: Home,
    pub engine: mpsc::Sender<Message>,
    pub acknowledged: Acknowledged,
    pub disk_space: Arc<DiskSpace>,
    pub monitor: crate::monitor::Monitor,
    pub snapshots: watch::Receiver<Arc<Cluster>>,
    pub readers: history::ReaderPool,
    pub hooks: hook_workers::HookWorkers,
    pub accounts: AccountCache,
    /// The nodes' latest heartbeats, which never go to the core.
    pub samples: Mutex<HashMap<Name, HostSample>>,
    pub limits: UserLimits,
    /// The cluster's key.
    pub authority: Arc<SecretKey>,
    pub credentials: Credentials,
    pub head: Name,
    pub heads: watch::Receiver<Arc<Vec<Head>>>,
    pub epoch: u64,
    /// How many connections agents have made. It numbers them.
    pub connections: AtomicU64,
    pub listen: Option<SocketAddr>,
    /// Other names and addresses of this head.
    pub aliases: Vec<String>,
    /// The account that runs the server.
    pub own_account: Name,
    /// Held for reading while a change is being answered, so that an exit can wait for its replies.
    pub answering: RwLock<()>,
}

/// How many requests of each kind one user can have in progress. The rest of that user's requests wait, unread or as
/// bytes.
pub struct UserLimits {
    pub large_requests: Permits<Name>,
    pub changes: Permits<Name>,
    /// Counted apart from the other changes, so that a hook can be deleted while those hang in it.
    pub hook_changes: Permits<Name>,
    /// The steps of large commands.
    pub steps: Permits<Name>,
    /// Counted apart from the changes, since a change's hooks may have to read.
    pub reads: Permits<Name>,
    /// Queries that block a thread.
    pub threads: Permits<Name>,
    /// The pages of long listings that are being made, of all users together. The limit leaves cores for everything
    /// else.
    pub pages: Semaphore,
    /// One user's part of `pages`.
    pub own_pages: Permits<Name>,
    /// A search of the logs can take seconds.
    pub traces: Permits<Name>,
    /// The bytes of the large orders to start jobs, of all users together.
    pub starts: Semaphore,
}

impl Default for UserLimits {
    fn default() -> Self {
        let half_the_cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        Self {
            large_requests: Permits::new(1),
            changes: Permits::new(32),
            hook_changes: Permits::new(4),
            steps: Permits::new(1),
            reads: Permits::new(32),
            threads: Permits::new(2 * half_the_cores),
            pages: Semaphore::new(half_the_cores),
            own_pages: Permits::new(half_the_cores),
            traces: Permits::new(1),
            starts: Semaphore::new(crate::launch::outbound::BYTES_IN_FLIGHT as usize),
        }
    }
}

impl UserLimits {
    /// The limit that a request counts against until it is answered.
    pub fn for_request(&self, request: &Request) -> Option<&Permits<Name>> {
        match request {
            Request::Change(_, Command::Manage { object: Object::Hook, .. } | Command::ImportHook(..)) => {
                Some(&self.hook_changes)
            }
            Request::Change(..) => Some(&self.changes),
            // A wait for a job may last for days, and costs nothing meanwhile.
            Request::Read(Query::Await { .. }) | Request::Heard(_) => None,
            Request::Read(_) => Some(&self.reads),
        }
    }
}

impl ServerContext {
    pub async fn ask_engine<T>(&self, message: impl FnOnce(oneshot::Sender<T>) -> Message) -> anyhow::Result<T> {
        let (asker, reply) = oneshot::channel();
        self.engine.send(message(asker)).ok().context("the engine has stopped")?;
        Ok(reply.await?)
    }

    pub async fn execute(&self, caller: Caller, token: Token, command: Command) -> anyhow::Result<Reply> {
        match command {
            Command::Act { jobs, action } => self.execute_in_steps(caller, token, jobs, action).await,
            command => self.change(|asker| Message::Command(caller, token, command, asker)).await,
        }
    }

    async fn change(&self, message: impl FnOnce(oneshot::Sender<Reply>) -> Message) -> anyhow::Result<Reply> {
        self.disk_space.unless_full(self.ask_engine(message)).await.unwrap_or_else(|fault| Ok(Reply::Refused(fault)))
    }

    /// Another user's command waits for at most one step of each user's large commands.
    async fn execute_in_steps(
        &self,
        caller: Caller,
        token: Token,
        jobs: Vec<JobRef>,
        action: Action,
    ) -> anyhow::Result<Reply> {
        let user = caller.identity.user.clone();
        let mut is_large = jobs.len() > FEW_JOBS;
        let prepare = move || Steps::new(caller, token, jobs, action);
        let steps = match if is_large { tokio::task::spawn_blocking(prepare).await? } else { prepare() } {
            Ok(steps) => Arc::new(Mutex::new(steps)),
            Err(fault) => return Ok(Reply::Refused(fault)),
        };
        loop {
            let _turn = if is_large { Some(self.limits.steps.take(user.clone()).await) } else { None };
            match self.change(|asker| Message::Step(steps.clone(), asker)).await? {
                Reply::Unfinished(_) => is_large = true,
                reply => return Ok(reply),
            }
        }
    }

    pub fn welcome(&self, user: Name, host: Name, rank: Rank) -> Greeting {
        let cluster = self.snapshots.borrow().clone();
        let server = &cluster.server;
        let redefined = SYNONYMS.into_iter().filter(|name| cluster.catalog.site_resource(name).is_some());
        let heads = self.heads.borrow().clone();
        Ok(Welcome {
            version: pawl_wire::VERSION,
            server: server.name.clone(),
            head: self.head.clone(),
            epoch: self.epoch,
            aliases: self.aliases.iter().cloned().chain(heads.iter().map(|head| head.name.to_string())).collect(),
            dialect: server.dialect(),
            user,
            host,
            rank,
            now: pawl_host::now(),
            time_zone: pawl_host::time_zone(),
            default_qsub_arguments: server.settings.get(ServerKey::DEFAULT_QSUB_ARGUMENTS).unwrap_or_default().into(),
            default_qdel_arguments: server.settings.get(ServerKey::DEFAULT_QDEL_ARGUMENTS).unwrap_or_default().into(),
            redefined_resources: redefined.map(Name::from).collect(),
        })
    }
}

//! What every connection can reach.

pub mod hook_workers;

use crate::database::history;
use crate::engine::{Heard, Message};
use anyhow::Context;
use pawl_core::{Cluster, Reader};
use pawl_host::home::Home;
use pawl_host::lookups::Lookups;
use pawl_host::permits::Permits;
use pawl_model::Name;
use pawl_model::access::Rank;
use pawl_model::job::Job;
use pawl_model::message::{Caller, Command, Query, Reply, Request, Token};
use pawl_model::node::{Head, HostSample};
use pawl_wire::keys::SecretKey;
use pawl_wire::tls::Credentials;
use pawl_wire::{Greeting, Welcome};
use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, mpsc};
use tokio::sync::{RwLock, Semaphore, oneshot, watch};

pub struct Shared {
    pub home: Home,
    pub engine: mpsc::Sender<Message>,
    pub heard: Heard,
    pub pulse: crate::monitor::Pulse,
    pub snapshots: watch::Receiver<Arc<Cluster>>,
    pub archives: history::Archives,
    pub hooks: hook_workers::Hooks,
    pub accounts: Lookups,
    /// The nodes' latest heartbeats, which pass the core by.
    pub samples: Mutex<HashMap<Name, HostSample>>,
    pub turns: Fairness,
    pub authority: Arc<SecretKey>,
    pub credentials: Credentials,
    pub head: Name,
    pub heads: watch::Receiver<Arc<Vec<Head>>>,
    pub epoch: u64,
    /// How many agents have been greeted.
    pub connections: AtomicU64,
    pub listen: Option<SocketAddr>,
    pub aliases: Vec<String>,
    /// The account that runs the server.
    pub founder: Name,
    /// Held for reading while a change is being answered, so that an exit can wait for its replies.
    pub answering: RwLock<()>,
}

/// How much of the server one user can have at once. The rest of that user's requests wait, unread or undecoded.
pub struct Fairness {
    pub large_requests: Permits<Name>,
    pub changes: Permits<Name>,
    /// Apart from the changes, since the hooks of those may read.
    pub reads: Permits<Name>,
    pub threads: Permits<Name>,
    /// Long listings take turns, a page at a time, so that they leave cores for all else.
    pub pages: Semaphore,
    pub own_pages: Permits<Name>,
    /// A search of the logs can take seconds.
    pub traces: Permits<Name>,
}

impl Default for Fairness {
    fn default() -> Self {
        let half_the_cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        Self {
            large_requests: Permits::new(1),
            changes: Permits::new(32),
            reads: Permits::new(32),
            threads: Permits::new(2 * half_the_cores),
            pages: Semaphore::new(half_the_cores),
            own_pages: Permits::new(half_the_cores),
            traces: Permits::new(1),
        }
    }
}

impl Fairness {
    /// The limit that a request counts against until it is answered.
    pub fn for_request(&self, request: &Request) -> Option<&Permits<Name>> {
        match request {
            Request::Change(..) => Some(&self.changes),
            // A wait for a job may last for days, and costs nothing meanwhile.
            Request::Read(Query::Await { .. }) | Request::Heard(_) => None,
            Request::Read(_) => Some(&self.reads),
        }
    }
}

impl Shared {
    pub async fn ask_engine<T>(&self, message: impl FnOnce(oneshot::Sender<T>) -> Message) -> anyhow::Result<T> {
        let (asker, reply) = oneshot::channel();
        self.engine.send(message(asker)).ok().context("the engine has stopped")?;
        Ok(reply.await?)
    }

    pub async fn obey(&self, caller: Caller, token: Token, command: Command) -> anyhow::Result<Reply> {
        self.ask_engine(|asker| Message::Command(caller, token, command, asker)).await
    }

    pub fn welcome(&self, user: Name, host: Name, rank: Rank) -> Greeting {
        let server = self.snapshots.borrow().server.clone();
        let heads = self.heads.borrow().clone();
        let setting = |name| server.settings.text(name).unwrap_or_default().to_owned();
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
            default_qsub_arguments: setting("default_qsub_arguments"),
            default_qdel_arguments: setting("default_qdel_arguments"),
        })
    }
}

/// Why a caller may not act on a job. It names the owner only to one who may see the job.
pub fn not_owner(cluster: &Cluster, caller: &Caller, job: &Job) -> String {
    if Reader::new(cluster, caller, pawl_host::now()).may_see(job) {
        format!("job {} belongs to {}", job.id, job.owner.user)
    } else {
        format!("job {} is someone else's", job.id)
    }
}

//! How Pawl's processes talk: frames, the greeting, TLS, and the blocking client.

pub mod agent;
pub mod broker;
pub mod channel;
mod client;
pub mod excerpt;
pub mod frame;
pub mod host_list;
pub mod keys;
pub mod munge;
#[cfg(feature = "tokio")]
pub mod net;
pub mod tls;
pub mod x11;

pub use client::parts::{Listed, Parts};
pub use client::{Client, ClientError, call_agent};

use pawl_model::access::{Identity, Rank};
use pawl_model::fault::{Cause, Fault};
use pawl_model::{Dialect, Name, Time};
use serde::{Deserialize, Serialize};

/// The format of what passes to and from a server. It rises when an older peer could not read what a newer one sends.
pub const VERSION: u32 = 2;
/// The same for what passes among a job's processes and its hosts. It is apart, since running jobs outlive an upgrade.
const JOB_VERSION: u32 = 1;

/// The first frame of every connection. A command's identity comes from the kernel, never from here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    pub role: Role,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Role {
    /// Requests and replies follow.
    Command,
    /// Reports and orders follow. Over a network, the agent's key names it and `node` does not.
    Agent {
        node: Name,
        #[serde(default)]
        machine: Option<pawl_model::node::Claimant>,
    },
    /// An agent has authenticated a user of its host, whose requests follow.
    Relay(Identity),
    /// A host asks to join, or for a new certificate.
    Applicant { name: Name, token: Option<String> },
    /// A command on a host with no agent, with its MUNGE credential.
    Munge(String),
    /// To an agent, from a user of its host.
    Job(agent::JobCall),
    /// To an agent's Unix socket, from another agent. TLS follows.
    #[serde(rename = "Visitor")]
    Peer,
}

impl Role {
    fn version(&self) -> u32 {
        match self {
            Self::Job(_) | Self::Peer => JOB_VERSION,
            _ => VERSION,
        }
    }
}

/// A peer of another version, which must be turned away.
pub struct Mismatch {
    pub fault: Fault,
    /// Its role, if this version can read that.
    pub role: Option<Role>,
}

impl Hello {
    pub fn new(role: Role) -> Self {
        Self { version: role.version(), role }
    }

    /// The role in a first frame.
    pub fn read(body: &[u8], reader: &str) -> std::io::Result<Result<Role, Mismatch>> {
        #[derive(Deserialize)]
        struct Stamp {
            version: u32,
        }
        let Stamp { version } = frame::decode(body)?;
        let role = frame::decode(body).map(|Self { role, .. }| role);
        let own = role.as_ref().map_or(VERSION, Role::version);
        if version == own {
            return role.map(Ok);
        }
        let older = if version < own { "Pawl on this host" } else { reader };
        let hint = format!("{reader} speaks wire format {own}, not {version}: upgrade {older}");
        Ok(Err(Mismatch { fault: Fault::new(Cause::System, hint), role: role.ok() }))
    }
}

/// The answer to a command's or an agent's `Hello`. A server refuses one with [`Cause::System`] only for its version, and
/// that cause is one that every version can read.
pub type Greeting = Result<Welcome, Fault>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome {
    pub version: u32,
    pub server: Name,
    /// The host that the server runs on. Unless servers share a database, the cluster has that name too.
    pub head: Name,
    /// It rises each time that a server takes the lead.
    pub epoch: u64,
    /// Other names and addresses of the server's host.
    pub aliases: Vec<String>,
    pub dialect: Dialect,
    /// Who and where the server takes the caller to be.
    pub user: Name,
    pub host: Name,
    pub rank: Rank,
    /// The server's clock.
    pub now: Time,
    pub time_zone: Option<String>,
    pub default_qsub_arguments: String,
    pub default_qdel_arguments: String,
    /// The site's own resources whose names a command would otherwise read as Maui's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub redefined_resources: Vec<Name>,
}

impl Welcome {
    /// Whether `HOST[:PORT]` names this server.
    pub fn is_called(&self, name: &str) -> bool {
        let is_it = |own: &str| own == name || pawl_model::id::same_host(own, name);
        matches!(name, "" | "default" | "localhost")
            || is_it(&self.server)
            || self.aliases.iter().any(|alias| is_it(alias))
    }
}

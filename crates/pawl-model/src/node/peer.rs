//! The hosts of a cluster, each known by the key of its agent.

use crate::job::RunId;
use crate::{Name, Time};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::net::IpAddr;

/// An Ed25519 public key, a digest or a secret. Written as hexadecimal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(#[serde(with = "serde_bytes")] pub [u8; 32]);

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl std::str::FromStr for Key {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles {
    /// Runs jobs.
    pub node: bool,
    /// Users and operators can run commands from this host.
    pub submit: bool,
    /// Managers and root can too.
    pub admin: bool,
}

impl Roles {
    pub const ALL: Self = Self { node: true, submit: true, admin: true };
    pub const NODE: Self = Self { node: true, submit: false, admin: false };
    pub const SUBMIT: Self = Self { node: false, submit: true, admin: false };

    pub fn include(self, other: Self) -> bool {
        self.node >= other.node && self.submit >= other.submit && self.admin >= other.admin
    }
}

impl fmt::Display for Roles {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = [(self.node, "node"), (self.submit && !self.admin, "submit"), (self.admin, "admin")];
        f.pad(&words.iter().filter(|(has, _)| *has).map(|(_, word)| *word).collect::<Vec<_>>().join(","))
    }
}

impl std::str::FromStr for Roles {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split(',').try_fold(Self::default(), |roles, word| match word {
            "node" => Ok(Self { node: true, ..roles }),
            "submit" => Ok(Self { submit: true, ..roles }),
            "admin" => Ok(Self { submit: true, admin: true, ..roles }),
            _ => Err(format!("{word:?} is not a role: use node, submit or admin")),
        })
    }
}

/// How other agents reach one, and know it when they have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contact {
    pub key: Key,
    pub addresses: Vec<IpAddr>,
    /// None for an agent that has only its Unix socket.
    pub port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    pub name: Name,
    pub roles: Roles,
    /// It lives in the server's own home.
    pub is_local: bool,
    /// It lives beside one of the servers that share a database, and reaches the leader over the network.
    pub is_head: bool,
    pub contact: Contact,
    /// False after every start of the server.
    pub is_connected: bool,
    /// None until its agent has connected over the network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machines: Option<Box<Machines>>,
}

impl Peer {
    pub fn for_other_hosts(&self) -> Self {
        Self { name: self.name.clone(), contact: self.contact.clone(), machines: None, ..*self }
    }
}

/// What tells apart two machines that have one key, as after a home was copied. Each field is a digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MachineId {
    /// Of the boot and of the very folder that the agent runs in. It outlasts a restart of the agent.
    pub instance: u64,
    pub boot: u64,
    /// Of the hardware and of the folder's path. It outlasts a reboot.
    pub hardware: u64,
}

/// A machine whose agent asks to connect as a host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claimant {
    pub id: MachineId,
    /// All that it has a record of. A copy of a machine's memory has that machine's id, but not its later runs.
    pub runs: Vec<RunId>,
}

/// The machines that have shown a host's key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machines {
    /// The one that is the host.
    pub own: MachineId,
    /// Those that were seen to run at the same time as it, and where.
    pub copies: Vec<(MachineId, IpAddr)>,
}

/// The one of a job's nodes that a name or an address means; the first if there is none.
pub fn choose_peer<'a>(nodes: &'a [Peer], wanted: Option<&str>) -> Option<&'a Peer> {
    let Some(wanted) = wanted else { return nodes.first() };
    let is_it = |peer: &&Peer| match wanted.parse::<IpAddr>() {
        Ok(address) => peer.contact.addresses.contains(&address),
        Err(_) => crate::id::same_host(&peer.name, wanted),
    };
    nodes.iter().find(|peer| *peer.name == *wanted).or_else(|| nodes.iter().find(is_it))
}

/// What a join token allows. Only the digest of its secret is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invitation {
    pub digest: Key,
    pub roles: Roles,
    pub expires: Time,
    pub is_reusable: bool,
}

/// A host that asks to join. Its key is proven; its name is only claimed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Applicant {
    pub name: Name,
    pub key: Key,
    pub address: IpAddr,
}

/// A manager's change to who belongs to the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MembershipChange {
    Invite {
        digest: Key,
        roles: Roles,
        seconds: u64,
        is_reusable: bool,
    },
    RevokeInvitations,
    /// `key` is the beginning of the key, for when several hosts claim one name.
    Approve {
        name: String,
        key: String,
        roles: Roles,
    },
    Dismiss(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Membership {
    pub peers: Vec<Peer>,
    /// Those that have no token and wait for approval.
    pub applicants: Vec<Applicant>,
    /// The key of the cluster's certificate authority.
    pub authority: Key,
    /// Where the server listens; none if it is not networked.
    pub addresses: Vec<IpAddr>,
    pub port: Option<u16>,
    /// Empty unless servers share the database.
    pub heads: Vec<Head>,
}

/// One of the servers that share a database.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub name: Name,
    /// `HOST:PORT` for each way to it.
    pub addresses: Vec<String>,
}

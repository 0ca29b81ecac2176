//! How Pawl's processes talk: frames, the greeting, and the blocking client.

mod client;
pub mod frame;

pub use client::{Client, ClientError};

use pawl_model::access::Rank;
use pawl_model::fault::Fault;
use pawl_model::{Dialect, Name};
use serde::{Deserialize, Serialize};

/// The wire format. It rises when an older peer could not read what a newer one sends.
pub const VERSION: u32 = 1;

/// The first frame of every connection. A command's identity comes from the kernel, never from here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Requests and replies follow.
    Command,
    /// Reports and orders follow.
    Agent { node: Name },
    /// An agent vouches for a user on its node, whose own `Hello` follows.
    Relay { node: Name, user: String },
}

impl Hello {
    pub fn new(role: Role) -> Self {
        Self { version: VERSION, role }
    }
}

/// The answer to a command's or an agent's `Hello`.
pub type Greeting = Result<Welcome, Fault>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome {
    pub version: u32,
    pub server: Name,
    pub dialect: Dialect,
    /// Who and where the server takes the caller to be.
    pub user: Name,
    pub host: Name,
    pub rank: Rank,
    pub default_qsub_arguments: String,
    pub default_qdel_arguments: String,
}

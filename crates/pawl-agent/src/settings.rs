//! What an agent is started with.

use pawl_host::home::{Home, NodeHome};
use pawl_model::Name;
use pawl_model::value::Resources;
use std::net::SocketAddr;
use std::path::PathBuf;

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
    pub(crate) fn folder(&self) -> NodeHome {
        self.home.node(&self.name)
    }
}

/// Where an agent stands among several that share a machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Neighbours {
    pub cpus_before: u64,
    /// Zero if it is alone.
    pub cpus_of_others: u64,
    pub gpus_before: u64,
}

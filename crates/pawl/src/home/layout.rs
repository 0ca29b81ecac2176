//! What `pawl up` was told about a home, so that a later one can start what is missing.

use anyhow::Context;
use pawl_agent::{Neighbours, Settings};
use pawl_host::home::{Home, replace_file};
use pawl_model::attribute::Catalog;
use pawl_model::value::Resources;
use pawl_model::{Dialect, id};
use serde::{Deserialize, Serialize};
use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub format: u32,
    pub name: String,
    /// For commands that cannot reach the server; the server's own setting is the one that counts.
    pub dialect: Dialect,
    pub nodes: Vec<NodeSpec>,
    /// On a host that has joined a cluster, the names and addresses of its head. Such a home has no server.
    pub servers: Vec<String>,
    /// Where the server listens or, on a host that has joined, the agent.
    pub listen: Option<SocketAddr>,
    /// Other heads may share the database, so this head's one agent connects over the network to whichever head leads.
    pub is_shared: bool,
    /// The `mom_priv/config` that `pbs_mom` found.
    pub old_config: Option<PathBuf>,
}

/// `NAME[:RESOURCE=VALUE]...`
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct NodeSpec {
    pub name: String,
    /// None for this machine as detected.
    pub size: Option<Resources>,
}

impl Layout {
    pub fn new(name: String, dialect: Dialect) -> Self {
        Self {
            format: FORMAT,
            name,
            dialect,
            nodes: Vec::new(),
            servers: Vec::new(),
            listen: None,
            is_shared: false,
            old_config: None,
        }
    }

    /// The home's own agent comes first. A networked head has one even if it runs no jobs.
    pub fn agents(&self, home: &Home) -> Vec<Settings> {
        let agent = |name: &str, declared, runs_jobs| Settings {
            home: home.clone(),
            name: name.into(),
            declared,
            neighbours: self.neighbours(name),
            runs_jobs,
            servers: match self.listen {
                Some(own) if self.is_shared => vec![local_address(own).to_string()],
                _ => self.servers.clone(),
            },
            is_head: self.servers.is_empty(),
            listen: match self.listen {
                Some(server) if self.servers.is_empty() => {
                    (name == self.name).then(|| (server.ip(), server.port() + 1).into())
                }
                own => own,
            },
            old_config: self.old_config.clone(),
        };
        let needs_own =
            self.servers.is_empty() && self.listen.is_some() && !self.nodes.iter().any(|node| node.name == self.name);
        let own = needs_own.then(|| agent(&self.name, None, false));
        own.into_iter().chain(self.nodes.iter().map(|node| agent(&node.name, node.size.clone(), true))).collect()
    }

    pub fn require_one_agent_if_shared(&self) -> anyhow::Result<()> {
        let Some(other) = self.nodes.iter().find(|node| self.is_shared && node.name != self.name) else {
            return Ok(());
        };
        anyhow::bail!(
            "a head that shares its database is at most one node, of its own name, so it cannot be {}",
            other.name
        )
    }

    /// The agents of one home divide the machine's CPUs and GPUs in the order listed. One without a size takes every CPU.
    fn neighbours(&self, name: &str) -> Neighbours {
        let cpus =
            |node: &NodeSpec| node.size.as_ref().and_then(|size| size.amount("ncpus")).unwrap_or(u32::MAX.into());
        let before = || self.nodes.iter().take_while(|node| node.name != name);
        Neighbours {
            cpus_before: before().map(cpus).sum(),
            cpus_of_others: self.nodes.iter().filter(|node| node.name != name).map(cpus).sum(),
            gpus_before: before().filter_map(|node| node.size.as_ref()?.amount("ngpus")).sum(),
        }
    }

    pub fn read(home: &Home) -> anyhow::Result<Option<Self>> {
        let unreadable = || format!("cannot read {}", home.layout().display());
        let text = match std::fs::read(home.layout()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(unreadable)?,
        };
        Self::parse(&text).map(Some).with_context(unreadable)
    }

    pub fn parse(text: &[u8]) -> anyhow::Result<Self> {
        let fields: serde_json::Value = serde_json::from_slice(text)?;
        anyhow::ensure!(fields["format"] == FORMAT, "it was written by a newer Pawl");
        Ok(serde_json::from_value(fields)?)
    }

    pub fn write(&self, home: &Home) -> anyhow::Result<()> {
        let written = replace_file(&home.layout(), &serde_json::to_vec_pretty(self)?, 0o644);
        written.with_context(|| format!("cannot write {}", home.layout().display()))
    }
}

/// The address at which this host reaches its own listener.
fn local_address(listening: SocketAddr) -> SocketAddr {
    if listening.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, listening.port()).into() } else { listening }
}

pub fn every_address(port: u16) -> SocketAddr {
    (Ipv6Addr::UNSPECIFIED, port).into()
}

/// `[ADDRESS:]PORT`. The head's agent takes the port after the server's, so 65535 is not allowed.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let parsed = text.parse().map(every_address).or(text.parse()).ok();
    parsed
        .filter(|address| (1..u16::MAX).contains(&address.port()))
        .ok_or("expected a port, 10.0.0.1:PORT or [fd00::1]:PORT".into())
}

pub fn name(text: &str) -> Result<String, String> {
    if !id::is_object_name(text) {
        return Err(format!(
            "{text:?} cannot be a name: expected up to 64 letters, digits, dashes, dots or underscores"
        ));
    }
    Ok(text.into())
}

impl TryFrom<String> for NodeSpec {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut pieces = text.split(':');
        let name = name(pieces.next().unwrap_or_default())?;
        let term = |piece: &str| {
            let (resource, value) =
                piece.split_once('=').ok_or(format!("expected RESOURCE=VALUE, as in ncpus=4, not {piece:?}"))?;
            let value = Catalog::default().parse("resources_available", resource, value).map_err(|fault| fault.hint)?;
            Ok((pawl_model::Name::from(resource), value))
        };
        let size: Resources = pieces.map(term).collect::<Result<_, String>>()?;
        if !size.is_empty() && !size.has("ncpus") {
            return Err(format!("a node with a size needs ncpus, as in {name}:ncpus=4:mem=8gb"));
        }
        Ok(Self { name, size: Some(size).filter(|size| !size.is_empty()) })
    }
}

impl From<NodeSpec> for String {
    fn from(spec: NodeSpec) -> Self {
        spec.size.map_or(spec.name.clone(), |size| format!("{}:{}", spec.name, size.joined(":")))
    }
}

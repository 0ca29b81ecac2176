//! What an agent exchanges with the server, with other agents, and with the users of its host.

use crate::keys::Purpose;
use crate::tls::Chain;
use pawl_model::access::Identity;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::job::RunId;
use pawl_model::message::{Order, Report};
use pawl_model::node::{Head, Key, Peer};
use pawl_model::{Bytes, Name, Time};
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub const SERVER_PORT: u16 = 15001;
pub const AGENT_PORT: u16 = 15002;

/// A head's agent has the port after its server's.
pub fn agent_beside(server: &str) -> Option<String> {
    let (host, port) = server.rsplit_once(':')?;
    Some(format!("{host}:{}", port.parse::<u16>().ok()?.checked_add(1)?))
}

/// The server answers each heartbeat, so both sides notice a silence.
pub const HEARTBEAT: Duration = Duration::from_secs(6);
pub const SILENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToServer {
    Report(Box<Report>),
    Ask(u64, Question),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToAgent {
    Order(Order),
    Answer(u64, Result<Answer, Fault>),
    Certificate(Certificate),
    /// The servers that share the database.
    Heads(Vec<Head>),
    Beat,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Certificate {
    pub chain: Chain,
    pub authority: Key,
    pub expires: Time,
}

/// The answer to [`crate::Role::Applicant`]: a name and a certificate, or none until it is approved.
pub type Enrolment = Result<Option<(Name, Certificate)>, Fault>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Question {
    /// How a host is reached.
    Route(Name),
    /// Which host has this key.
    Holder(Key),
    /// As whom the holder of this key may use the asker's files for this attempt.
    Owner(RunId, Key),
    /// A ticket for a user of the asker's host, to the job's first node or the one named.
    Access { job: JobId, node: Option<Name>, purpose: Purpose, user: Identity },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    Peer(Peer),
    Owner { user: Name, is_root: bool },
    Access { run: RunId, node: Peer, ticket: Key },
}

/// What a user asks of the agent of their own host. After an [`CallResult`], the connection leads
/// to a process of that user, or of the job's owner for `Logs`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum JobCall {
    /// The task with this number, which is made if it is new. Number 0 is an interactive job's shell.
    Task {
        job: JobId,
        node: Option<Name>,
        task: u64,
    },
    Logs(JobId),
    Files {
        run: RunId,
        host: Name,
    },
    /// Counts the caller's own processes as part of a job.
    Adopt {
        job: Option<JobId>,
        processes: Vec<i32>,
    },
    /// From root, for PAM: refused unless this user has a job here, which the calling process then joins.
    Login(Name),
    /// For `pawl doctor`: leads to a process on the head that only looks for probes.
    Probe,
    /// For `pawl doctor`: the head's agent connects back to this one.
    CallBack,
}

/// What one agent asks of another, inside TLS.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PeerRequest {
    Task {
        run: RunId,
        task: u64,
        ticket: Bytes,
    },
    Logs {
        run: RunId,
        ticket: Bytes,
    },
    Files(RunId),
    Probe {
        user: Name,
    },
    /// Leads to another host's agent, with which the caller then speaks TLS itself.
    Relay(Name),
    /// Of a head's agent. The answer is an optional [`HeadOutage`], with no [`CallResult`] before it.
    Outage,
}

/// Why a head's server cannot use its database.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeadOutage {
    /// How long it has lasted.
    pub seconds: Time,
    pub cause: String,
}

pub type CallResult = Result<(), CallError>;

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum CallError {
    /// Asking again will not help.
    #[error("{0}")]
    Denied(String),
    /// The other host does not answer.
    #[error("{0}")]
    Unreachable(String),
    /// The server or this host's agent is away.
    #[error("{0}")]
    Later(String),
}

impl From<std::io::Error> for CallError {
    fn from(error: std::io::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}

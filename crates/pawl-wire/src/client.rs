//! The client that every command uses.

pub mod parts;
mod requests;

use crate::agent::{CallError, CallResult, JobCall, SERVER_PORT};
use crate::{Greeting, Hello, Role, Welcome, frame, munge};
use parts::Listed;
use pawl_host::home::Home;
use pawl_host::outage::Outage;
use pawl_host::{legacy, network, socket};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Command, Entry, JobQuery, Query, Reply, Request, Token};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

/// How long a command goes on trying a server that is restarting.
const RETRY_TIME: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("{}", describe(.home, .error))]
    Unreachable { home: Home, error: io::Error },
    #[error(transparent)]
    Refused(#[from] Fault),
}

fn describe(home: &Home, error: &io::Error) -> String {
    let other_host = home.other_host();
    let usual_home = home.usual_home_elsewhere();
    let home = home.0.display();
    if let Some(host) = other_host {
        return format!("the cluster in {home} runs on {host}, and its socket works only there");
    }
    let why = match error.kind() {
        ErrorKind::NotFound => {
            if let Some(elsewhere) = usual_home {
                return format!("{elsewhere}; `pawl up` here starts another, with a queue of its own, in {home}");
            }
            return format!("no cluster is up in {home}: start one with `pawl up`, or point PBS_HOME at one");
        }
        ErrorKind::UnexpectedEof => "the connection was closed".into(),
        _ => error.to_string(),
    };
    format!(
        "the server cannot be reached from {home} ({why}): `pawl up` starts what is missing, and `pawl doctor` finds other faults"
    )
}

trait ReadWrite: Read + Write + Send {}
impl<T: Read + Write + Send> ReadWrite for T {}

type Connection = BufReader<Box<dyn ReadWrite>>;
type Greet = fn(&Home) -> io::Result<(Connection, Greeting)>;

/// The whole answer to one request.
struct Response {
    /// Empty, except for a listing.
    pages: Vec<Reply>,
    last: Reply,
}

pub struct Client {
    home: Home,
    greet: Greet,
    connection: Option<Connection>,
    /// How often the last request was sent.
    times_sent: u32,
    pub welcome: Welcome,
}

/// Scripts and variables are handed only to root, to this account, or to the owner of the home.
fn dial(home: &Home, path: &Path) -> io::Result<UnixStream> {
    let stream = socket::connect(path)?;
    let peer = rustix::net::sockopt::socket_peercred(&stream)?.uid;
    if !(peer.is_root() || peer == rustix::process::geteuid() || peer.as_raw() == home.0.metadata()?.uid()) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "its socket belongs to another account"));
    }
    Ok(stream)
}

/// Asks this host's agent for a connection to a job's task, output or files.
pub fn call_agent(home: &Home, socket: &Path, call: JobCall) -> Result<UnixStream, CallError> {
    let ask = || {
        let mut stream = dial(home, socket)?;
        frame::write(&mut stream, &Hello::new(Role::Job(call)))?;
        Ok::<_, io::Error>(frame::read::<CallResult>(&mut stream, frame::MEDIUM)?.map(|()| stream))
    };
    ask().map_err(|error| match error.kind() {
        ErrorKind::NotFound => CallError::Denied("this host has no agent; `pawl join` gives it one".into()),
        _ => CallError::Later(format!("the agent of this host does not answer: {error}")),
    })?
}

/// Inside a job, commands go through their node's agent as long as that is there.
fn greet_here(home: &Home) -> io::Result<(Connection, Greeting)> {
    home.socket().metadata()?;
    let through_agent = legacy::variable("PAWL_NODE").and_then(|_| dial(home, &home.agent_socket()).ok());
    let mut stream = match through_agent {
        Some(stream) => stream,
        None => dial(home, &home.socket())?,
    };
    stream.set_read_timeout(Some(RETRY_TIME))?;
    frame::write(&mut stream, &Hello::new(Role::Command))?;
    let greeting = frame::read(&mut stream, frame::ANY)?;
    stream.set_read_timeout(None)?;
    Ok((BufReader::new(Box::new(stream)), greeting))
}

/// The cluster of this host, unless there is none or `PBS_DEFAULT` names another.
fn greet(home: &Home) -> io::Result<(Connection, Greeting)> {
    let named = match greet_here(home) {
        Ok((connection, Ok(welcome))) => {
            match legacy::variable("PBS_DEFAULT").or_else(|| legacy::variable("PBS_SERVER")) {
                Some(other) if !welcome.is_called(&other) => other,
                _ => return Ok((connection, Ok(welcome))),
            }
        }
        Err(error) if error.kind() == ErrorKind::NotFound && !home.layout().exists() => {
            legacy::server(&home.0).ok_or(error)?
        }
        other => return other,
    };
    let stream = munge::dial(&network::with_port(&named, SERVER_PORT));
    let mut stream = stream.map_err(|error| io::Error::new(error.kind(), format!("server {named}: {error}")))?;
    let greeting = frame::read(&mut stream, frame::ANY)?;
    Ok((BufReader::new(Box::new(stream)), greeting))
}

/// Repeats an attempt for as long as its failure could be a restart.
fn retry<T>(
    home: &Home,
    retry_time: Duration,
    mut attempt: impl FnMut(&mut Option<Instant>) -> io::Result<T>,
) -> Result<T, ClientError> {
    let mut failing_since = None;
    let mut pause = Duration::from_millis(5);
    loop {
        let error = match attempt(&mut failing_since) {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        use ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, Interrupted, UnexpectedEof};
        let may_be_restart =
            matches!(error.kind(), ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof | Interrupted);
        if !may_be_restart || home.other_host().is_some() {
            return Err(ClientError::Unreachable { home: home.clone(), error });
        }
        let is_late = failing_since.get_or_insert_with(Instant::now).elapsed() >= retry_time;
        // The start of an outage is waited out as a restart is.
        let is_long = |outage: &Outage| pawl_host::now() - outage.since >= RETRY_TIME.as_secs() as i64;
        if let Some(outage) = Outage::read(home).filter(|outage| is_late || is_long(outage)) {
            return Err(Outage::refusal(&outage.cause).into());
        }
        if is_late {
            return Err(ClientError::Unreachable { home: home.clone(), error });
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}

impl Client {
    pub fn connect(home: Home) -> Result<Self, ClientError> {
        Self::connect_within(home, RETRY_TIME)
    }

    pub fn connect_within(home: Home, retry_time: Duration) -> Result<Self, ClientError> {
        Self::open(home, retry_time, greet)
    }

    /// To the server of this very home, whatever the environment names.
    pub fn connect_here(home: Home) -> Result<Self, ClientError> {
        Self::open(home, RETRY_TIME, greet_here)
    }

    /// Whether the server on this home's own socket turns this version away.
    pub fn meets_other_version(home: &Home) -> bool {
        matches!(greet_here(home), Ok((_, Err(Fault { cause: Cause::System, .. }))))
    }

    fn open(home: Home, retry_time: Duration, greet: Greet) -> Result<Self, ClientError> {
        let (connection, greeting) = retry(&home, retry_time, |_| greet(&home))?;
        Ok(Self { home, greet, connection: Some(connection), times_sent: 0, welcome: greeting? })
    }

    /// Sends a request, again and again if need be, until its whole answer has come.
    fn exchange(&mut self, request: &Request) -> Result<Response, ClientError> {
        let encoded =
            frame::encode(request).map_err(|error| ClientError::Unreachable { home: self.home.clone(), error })?;
        pawl_model::bounds::check("the size of the request in bytes", encoded.len(), frame::REQUEST)?;
        let home = &self.home;
        let greet = self.greet;
        let kept = &mut self.connection;
        let times_sent = &mut self.times_sent;
        *times_sent = 0;
        let awaits_job = matches!(request, Request::Read(Query::Await { .. }));
        let response = retry(home, RETRY_TIME, |failing_since| {
            let mut connection = match kept.take() {
                Some(connection) => connection,
                None => match greet(home)? {
                    (connection, Ok(_)) => connection,
                    (_, Err(fault)) => return Ok(Response { pages: Vec::new(), last: Reply::Refused(fault) }),
                },
            };
            // A wait for a job may outlast any number of restarts.
            if awaits_job {
                *failing_since = None;
            }
            *times_sent += 1;
            connection.get_mut().write_all(&encoded)?;
            connection.get_mut().flush()?;
            let mut pages = Vec::new();
            loop {
                match frame::read(&mut connection, frame::ANY)? {
                    page @ (Reply::Page(_) | Reply::Rows(_)) => pages.push(page),
                    reply => {
                        *kept = Some(connection);
                        return Ok(Response { pages, last: reply });
                    }
                }
            }
        })?;
        if let Reply::Refused(fault) = response.last {
            return Err(fault.into());
        }
        Ok(response)
    }

    /// The server carries a command out once, however often it has to be sent.
    pub fn change(&mut self, command: Command) -> Result<Reply, ClientError> {
        let random =
            pawl_host::random().map_err(|error| ClientError::Unreachable { home: self.home.clone(), error })?;
        let token = Token((random >> 64) as u64, random as u64);
        let reply = self.exchange(&Request::Change(token, command))?.last;
        // The server may now forget the token, which only saves it memory. If the request was sent twice, a copy may
        // still be on its way.
        if let Some(connection) = self.connection.as_mut().filter(|_| self.times_sent == 1) {
            let _ = frame::write(connection.get_mut(), &Request::Heard(token));
        }
        Ok(reply)
    }

    /// For a caller who may repeat the command later, and so chooses the token.
    pub fn change_with(&mut self, token: Token, command: Command) -> Result<Reply, ClientError> {
        Ok(self.exchange(&Request::Change(token, command))?.last)
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn read(&mut self, query: Query) -> Result<Reply, ClientError> {
        Ok(self.exchange(&Request::Read(query))?.last)
    }

    /// A whole listing, for a caller that needs all of it at once. Others take it in [`parts::Parts`].
    pub fn jobs(&mut self, query: JobQuery) -> Result<Vec<Entry>, ClientError> {
        Ok(self.list(JobQuery { part: None, ..query })?.entries)
    }

    pub fn list(&mut self, query: JobQuery) -> Result<Listed, ClientError> {
        let mut listed = Listed { after: query.part.as_ref().and_then(|part| part.after()), ..Listed::default() };
        let Response { pages, last } = self.exchange(&Request::Read(Query::Jobs(query)))?;
        for reply in pages.into_iter().chain([last]) {
            match reply {
                Reply::Page(entries) => listed.entries.extend(entries),
                Reply::Rows(rows) => listed.rows.extend(rows),
                Reply::More(rest) => listed.rest = rest,
                _ => {}
            }
        }
        Ok(listed)
    }
}

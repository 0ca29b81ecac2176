//! The client that every command uses.

use crate::{Greeting, Hello, Role, Welcome, frame};
use pawl_host::home::Home;
use pawl_host::socket;
use pawl_model::fault::Fault;
use pawl_model::request::{Command, JobQuery, Query, Reply, Request, Token};
use pawl_model::view::Entry;
use std::io::{self, BufReader, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

/// How long a command goes on trying a server that is restarting.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("{}", describe(.home, .error))]
    Unreachable { home: Home, error: io::Error },
    #[error(transparent)]
    Refused(#[from] Fault),
}

fn describe(home: &Home, error: &io::Error) -> String {
    let home = home.0.display();
    match error.kind() {
        ErrorKind::NotFound => {
            format!("no cluster is up in {home}: start one with `pawl up`, or point PBS_HOME at one")
        }
        _ => format!("the server in {home} does not answer ({error}): `pawl up` starts what is missing"),
    }
}

pub struct Client {
    home: Home,
    link: Option<BufReader<UnixStream>>,
    pub welcome: Welcome,
}

/// Inside a job, commands go through their node's agent as long as that is there.
fn dial(home: &Home) -> io::Result<UnixStream> {
    let owner = home.socket().metadata()?.uid();
    let agent = std::env::var("PAWL_NODE").ok().and_then(|node| socket::connect(&home.node(&node).socket()).ok());
    let stream = agent.map_or_else(|| socket::connect(&home.socket()), Ok)?;
    let peer = rustix::net::sockopt::socket_peercred(&stream)?.uid;
    // Scripts and variables are handed only to root, to this account, or to the owner of the home.
    if !(peer.is_root()
        || peer == rustix::process::geteuid()
        || (peer.as_raw() == owner && home.0.metadata()?.uid() == owner))
    {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "its socket belongs to a stranger"));
    }
    Ok(stream)
}

fn greet(home: &Home) -> io::Result<(BufReader<UnixStream>, Greeting)> {
    let mut link = BufReader::new(dial(home)?);
    link.get_ref().set_read_timeout(Some(PATIENCE))?;
    frame::write(link.get_mut(), &Hello::new(Role::Command))?;
    let greeting = frame::read(&mut link, frame::ANY)?;
    link.get_ref().set_read_timeout(None)?;
    Ok((link, greeting))
}

/// Repeats an attempt for as long as its failure could be a restart.
fn persist<T>(
    home: &Home,
    patience: Duration,
    mut attempt: impl FnMut(&mut Option<Instant>) -> io::Result<T>,
) -> Result<T, ClientError> {
    let (mut failing_since, mut pause) = (None, Duration::from_millis(5));
    loop {
        let error = match attempt(&mut failing_since) {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        use ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, Interrupted, UnexpectedEof};
        let may_pass =
            matches!(error.kind(), ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof | Interrupted);
        if !may_pass || failing_since.get_or_insert_with(Instant::now).elapsed() >= patience {
            return Err(ClientError::Unreachable { home: home.clone(), error });
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}

impl Client {
    pub fn connect(home: Home) -> Result<Self, ClientError> {
        Self::connect_within(home, PATIENCE)
    }

    pub fn connect_within(home: Home, patience: Duration) -> Result<Self, ClientError> {
        let (link, greeting) = persist(&home, patience, |_| greet(&home))?;
        Ok(Self { home, link: Some(link), welcome: greeting? })
    }

    /// Sends a request, again and again if need be, until its whole answer has come.
    fn exchange(&mut self, request: &Request) -> Result<(Vec<Entry>, Reply), ClientError> {
        let encoded =
            frame::encode(request).map_err(|error| ClientError::Unreachable { home: self.home.clone(), error })?;
        pawl_model::bounds::check("the size of the request in bytes", encoded.len(), frame::REQUEST)?;
        let (home, kept) = (&self.home, &mut self.link);
        let may_last = matches!(request, Request::Read(Query::Await { .. }));
        let (entries, reply) = persist(home, PATIENCE, |failing_since| {
            let mut link = match kept.take() {
                Some(link) => link,
                None => match greet(home)? {
                    (link, Ok(_)) => link,
                    (_, Err(fault)) => return Ok((Vec::new(), Reply::Refused(fault))),
                },
            };
            // A wait for a job may outlast any number of restarts.
            if may_last {
                *failing_since = None;
            }
            io::Write::write_all(link.get_mut(), &encoded)?;
            let mut entries = Vec::new();
            loop {
                match frame::read(&mut link, frame::ANY)? {
                    Reply::Page(page) => entries.extend(page),
                    reply => {
                        *kept = Some(link);
                        return Ok((entries, reply));
                    }
                }
            }
        })?;
        match reply {
            Reply::Refused(fault) => Err(fault.into()),
            reply => Ok((entries, reply)),
        }
    }

    /// The server carries a command out once, however often it has to be sent.
    pub fn change(&mut self, command: Command) -> Result<Reply, ClientError> {
        let random =
            pawl_host::random().map_err(|error| ClientError::Unreachable { home: self.home.clone(), error })?;
        Ok(self.exchange(&Request::Change(Token((random >> 64) as u64, random as u64), command))?.1)
    }

    pub fn read(&mut self, query: Query) -> Result<Reply, ClientError> {
        Ok(self.exchange(&Request::Read(query))?.1)
    }

    /// A whole listing, or an error: never part of one.
    pub fn jobs(&mut self, query: JobQuery) -> Result<Vec<Entry>, ClientError> {
        Ok(self.exchange(&Request::Read(Query::Jobs(query)))?.0)
    }
}

//! The task manager's calls. A broker process holds the tasks; this end only asks and collects answers.

use pawl_dialect::status::job;
use pawl_host::home::Home;
use pawl_model::id::{JobRef, same_host};
use pawl_model::{Bytes, Dialect};
pub use pawl_wire::broker::TmRequest;
use pawl_wire::broker::{self, Outcome};
use pawl_wire::{Client, frame};
use std::collections::{HashMap, VecDeque};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    System = 17_000,
    NotConnected = 17_002,
    NotImplemented = 17_004,
    BadEnvironment = 17_005,
    NotFound = 17_006,
    BadInit = 17_007,
}

/// The number of the caller's own task. Those that it spawns follow.
pub const OWN_TASK: u32 = 1;

/// `T` is what the caller wants back with an event.
pub struct Manager<T> {
    link: UnixStream,
    /// The lines of the node file. A node's id is the position of one.
    pub lines: Vec<String>,
    /// Where each task is, by its number.
    places: Vec<u32>,
    last_event: i32,
    /// For each event that is awaited: the caller's note, and the error to report if it fails.
    pending: HashMap<i32, (T, Error)>,
    ready: VecDeque<Outcome>,
    /// Asked of the server once, since a launcher wants it for every node.
    description: Option<Description>,
}

struct Description {
    /// The job's `Resource_List`.
    requested: String,
    /// What `uname` says on each of its hosts.
    systems: HashMap<String, String>,
}

impl Description {
    fn fetch(dialect: Dialect) -> Option<Self> {
        let id = JobRef::parse(&std::env::var("PBS_JOBID").ok()?)?.id();
        let mut client = Client::connect(Home::in_use()).ok()?;
        let own = client.look_up(id).ok()?.job;
        let allocation = &own.last_run()?.allocation;
        let mut systems = HashMap::new();
        for view in client.nodes().ok()? {
            if let Some(facts) = &view.node.facts
                && allocation.has_host(view.node.host())
            {
                systems.insert(view.node.host().to_string(), facts.system.clone());
            }
        }
        Some(Self { requested: job::requested(&own, dialect).joined(","), systems })
    }
}

impl<T> Manager<T> {
    pub fn open() -> Result<Self, Error> {
        let file = std::env::var_os("PBS_JOBID").and(std::env::var_os("PBS_NODEFILE")).ok_or(Error::BadEnvironment)?;
        let lines: Vec<String> =
            std::fs::read_to_string(file).map_err(|_| Error::BadEnvironment)?.lines().map(String::from).collect();
        let (link, far) = UnixStream::pair().map_err(|_| Error::System)?;
        let mut command = std::process::Command::new(Home::in_use().bin().join("pawl"));
        // A caller that reaps its children itself may get there first.
        let _ = command.arg0(broker::NAME).stdin(OwnedFd::from(far)).spawn().map_err(|_| Error::System)?.wait();
        let here = std::env::var("PAWL_NODE").ok().and_then(|node| lines.iter().position(|line| *line == node));
        let places = vec![here.unwrap_or(0) as u32; OWN_TASK as usize + 1];
        Ok(Self {
            link,
            lines,
            places,
            last_event: 0,
            pending: HashMap::new(),
            ready: VecDeque::new(),
            description: None,
        })
    }

    fn expect(&mut self, note: T, failure: Error) -> i32 {
        self.last_event = self.last_event.checked_add(1).unwrap_or(1);
        self.pending.insert(self.last_event, (note, failure));
        self.last_event
    }

    /// Returns the event that will bring the answer.
    pub fn ask(&mut self, ask: TmRequest, note: T) -> Result<i32, Error> {
        let failure = match ask {
            TmRequest::Spawn { .. } => Error::System,
            TmRequest::Obituary(task) | TmRequest::Signal(task, _) => self.place(task).map(|_| Error::NotFound)?,
        };
        let event = self.expect(note, failure);
        frame::write(&mut self.link, &(event, ask)).map(|()| event).map_err(|_| Error::NotConnected)
    }

    /// Returns an event that is complete at once.
    pub fn announce(&mut self, note: T) -> i32 {
        let event = self.expect(note, Error::System);
        self.ready.push_back((event, Some(0)));
        event
    }

    /// Returns the task and the event.
    pub fn spawn(
        &mut self,
        node: i32,
        arguments: Vec<Vec<u8>>,
        environment: &[Vec<u8>],
        note: T,
    ) -> Result<(u32, i32), Error> {
        let line = u32::try_from(node).ok().filter(|_| !arguments.is_empty()).ok_or(Error::NotFound)?;
        let node = self.lines.get(line as usize).ok_or(Error::NotFound)?.clone();
        let halves = |pair: &Vec<u8>| {
            let (name, value) = pair.split_at(pair.iter().position(|byte| *byte == b'=')?);
            Some((Bytes::from(name), Bytes::from(&value[1..])))
        };
        let task = self.places.len() as u32;
        let variables = environment.iter().filter_map(halves).collect();
        self.places.push(line);
        let arguments = arguments.into_iter().map(Bytes::from).collect();
        self.ask(TmRequest::Spawn { task, node, line, arguments, variables }, note).map(|event| (task, event))
    }

    pub fn place(&self, task: u32) -> Result<u32, Error> {
        self.places.get(task as usize).copied().filter(|_| task >= OWN_TASK).ok_or(Error::NotFound)
    }

    /// `UNAME:NAME=VALUE,...`: a node's system, and what the whole job has asked for.
    pub fn resources(&mut self, dialect: Dialect, node: i32) -> Result<String, Error> {
        let line = usize::try_from(node).ok().and_then(|line| self.lines.get(line)).ok_or(Error::NotFound)?;
        if self.description.is_none() {
            self.description = Description::fetch(dialect);
        }
        let Description { requested, systems } = self.description.as_ref().ok_or(Error::System)?;
        let by_other_name = || systems.iter().find(|(host, _)| same_host(host, line)).map(|(_, system)| system);
        let system = systems.get(line).or_else(by_other_name).ok_or(Error::NotFound)?;
        Ok(format!("{system}:{requested}"))
    }

    /// The tasks on a node, as far as this caller has spawned them or is one itself.
    pub fn tasks_on(&self, node: i32) -> Vec<u32> {
        (OWN_TASK..self.places.len() as u32).filter(|task| self.places[*task as usize] as i32 == node).collect()
    }

    /// The next event, with its note and its value. None if there is none yet and the caller will not wait.
    #[expect(clippy::type_complexity, reason = "it is taken apart at its one use")]
    pub fn poll(&mut self, waits: bool) -> Result<Option<(i32, T, Result<i32, Error>)>, Error> {
        use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
        if self.pending.is_empty() {
            return Err(Error::NotFound);
        }
        let has_news = || poll(&mut [PollFd::new(self.link.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1);
        let (event, value) = match self.ready.pop_front() {
            Some(outcome) => outcome,
            None if !waits && !has_news() => return Ok(None),
            None => frame::read(&mut self.link, frame::MEDIUM).map_err(|_| Error::NotConnected)?,
        };
        let (note, failure) = self.pending.remove(&event).ok_or(Error::System)?;
        Ok(Some((event, note, value.ok_or(failure))))
    }
}

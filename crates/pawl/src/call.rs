//! One run of a command: its dialect, its arguments and its connection to the server.

use crate::console::{Console, say};
use crate::home::layout::Layout;
use pawl_dialect::options::{Arguments, Manual};
use pawl_dialect::refusal::{Complaint, complain};
use pawl_dialect::{Audience, version};
use pawl_host::home::Home;
use pawl_host::legacy;
use pawl_model::Dialect;
use pawl_model::attribute::SiteResource;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::{Command, Entry, JobQuery, NodeView, QueueView, Reply, ReservationView, ServerView};
use pawl_wire::{Client, ClientError};
use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

pub type CommandResult = Result<(), Complaint>;

#[derive(Clone, Copy)]
pub enum Body {
    /// Gets a connection to the server.
    Online(fn(&mut Call) -> CommandResult),
    /// Works with no server.
    Offline(fn(&mut Console, Dialect, &Arguments) -> CommandResult),
    /// The same, and leaves its arguments for another program to parse.
    Unparsed(fn(&[OsString]) -> CommandResult),
}

/// A command that parses its options as PBS does: its manual, and the function that runs it.
#[derive(Clone, Copy)]
pub struct EntryPoint {
    pub manual: &'static Manual,
    pub body: Body,
}

pub struct Call<'a> {
    pub manual: &'static Manual,
    pub typed: &'a [OsString],
    pub arguments: Arguments,
    pub audience: Audience,
    pub console: &'a mut Console,
    pub client: Client,
}

impl EntryPoint {
    pub fn run(self, typed: &[OsString]) -> i32 {
        let mut console = Console::new();
        let result = self.execute(typed, &mut console);
        console.finish(result)
    }

    fn execute(self, typed: &[OsString], console: &mut Console) -> CommandResult {
        let manual = self.manual;
        let home = Home::in_use();
        let own = typed.iter().take(manual.command_at.map_or(usize::MAX, |_| 1)).take_while(|word| *word != "--");
        let asks = |flag: &str| own.clone().any(|word| word == flag);
        if asks("--help") {
            return console.print(&manual.help());
        }
        let chosen = std::env::var("PBS_DIALECT").ok().filter(|name| !name.is_empty()).map(|name| name.parse());
        let chosen =
            chosen.transpose().map_err(|why| Complaint::new(format!("{}: PBS_DIALECT: {why}", manual.name), 2))?;
        let connected = match self.body {
            Body::Online(_) if asks("--version") => Some(Client::connect_within(home.clone(), Duration::ZERO)),
            Body::Online(_) => Some(Client::connect(home.clone())),
            Body::Offline(_) | Body::Unparsed(_) => None,
        };
        let of_server = connected.iter().flatten().map(|client| client.welcome.dialect).next();
        let of_job = || std::env::var("PAWL_DIALECT").ok()?.parse().ok();
        let dialect = chosen
            .or(of_server)
            .or_else(of_job)
            .or_else(|| Some(Layout::read(&home).ok()??.dialect))
            .unwrap_or_default();
        if asks("--version") {
            return print_version(console, dialect);
        }
        let parse = || manual.parse(dialect, typed.iter().cloned());
        let (body, arguments) = match self.body {
            Body::Online(body) => (body, parse()?),
            Body::Offline(body) => return body(console, dialect, &parse()?),
            Body::Unparsed(body) => return body(typed),
        };
        let connected = connected.unwrap_or_else(|| Client::connect(home));
        let client = connected.map_err(|error| failure(manual, dialect, "", error))?;
        let server = client.welcome.server.clone();
        let rank = client.welcome.rank;
        let audience = Audience { dialect, server, rank, now: pawl_host::now() };
        body(&mut Call { manual, typed, arguments, audience, console, client })
    }
}

fn print_version(console: &mut Console, dialect: Dialect) -> CommandResult {
    if dialect == Dialect::OpenPbs {
        return console.print(&format!("pbs_version = {}\n", version(dialect)));
    }
    say(&format!("Version: {}", version(dialect)));
    say(concat!("Commit: pawl-", env!("CARGO_PKG_VERSION")));
    Ok(())
}

fn unreachable(manual: &Manual, server: &str, hint: String) -> Complaint {
    let (ending, status) = match manual.name {
        "pbsnodes" => (", error=15010", 1),
        "qmgr" => (" (errno=15010)", 3),
        _ => (" (errno=15010)", 255),
    };
    Complaint::new(format!("{}: cannot connect to server {server}{ending}", manual.name), status).hint(hint)
}

pub fn failure(manual: &Manual, dialect: Dialect, object: &str, error: ClientError) -> Complaint {
    match &error {
        ClientError::Refused(fault) => complain(dialect, manual.name, object, fault),
        ClientError::Unreachable { home, .. } => {
            let saved = || Some(Layout::read(home).ok()??.name);
            let named = legacy::variable("PBS_DEFAULT").or_else(saved).or_else(|| legacy::server(&home.0));
            let server = named.unwrap_or_else(pawl_host::short_host_name);
            unreachable(manual, &server, error.to_string())
        }
    }
}

/// Defines a method that fetches every object of one kind.
macro_rules! reader {
    ($name:ident, $result:ty) => {
        pub fn $name(&mut self) -> Result<$result, Complaint> {
            self.client.$name().map_err(|error| self.failure("", error))
        }
    };
}

impl Call<'_> {
    reader!(server, Box<ServerView>);
    reader!(queues, Vec<QueueView>);
    reader!(nodes, Vec<NodeView>);
    reader!(resources, Vec<SiteResource>);
    reader!(reservations, Vec<ReservationView>);

    /// Asks the server, and then updates `audience.now`. Otherwise a job that has just started could seem to start in the future.
    pub fn read<T>(&mut self, ask: impl FnOnce(&mut Client) -> T) -> T {
        let answer = ask(&mut self.client);
        self.audience.now = pawl_host::now();
        answer
    }

    pub fn jobs(&mut self, query: JobQuery) -> Result<Vec<Entry>, Complaint> {
        self.read(|client| client.jobs(query)).map_err(|error| self.failure("", error))
    }

    /// The job once it has ended or, unless `to_end`, once it has begun.
    pub fn await_job(&mut self, job: JobId, to_end: bool) -> Result<Arc<Job>, Complaint> {
        self.client.await_job(job, to_end).map_err(|error| self.failure("", error))
    }

    /// The outer error ends the command; the inner one is the server's refusal.
    pub fn change(&mut self, change: Command) -> Result<Result<Reply, Fault>, Complaint> {
        match self.client.change(change) {
            Ok(reply) => Ok(Ok(reply)),
            Err(ClientError::Refused(fault)) => Ok(Err(fault)),
            Err(error) => Err(self.failure("", error)),
        }
    }

    pub fn dialect(&self) -> Dialect {
        self.audience.dialect
    }

    pub fn failure(&self, object: &str, error: ClientError) -> Complaint {
        failure(self.manual, self.dialect(), object, error)
    }

    pub fn refusal(&self, object: &str, fault: &Fault) -> Complaint {
        complain(self.dialect(), self.manual.name, object, fault)
    }

    pub fn unexpected(&self) -> Complaint {
        self.failure("", ClientError::misunderstanding())
    }

    pub fn misuse(&self, problem: &str) -> Complaint {
        self.manual.misuse(self.dialect(), problem)
    }

    pub fn illegal(&self, flag: &str, expected: &str) -> Complaint {
        self.manual.illegal(self.dialect(), flag, &self.arguments.value(flag).unwrap_or_default(), expected)
    }

    /// The value of an option, if it was given, as `read` understands it.
    pub fn option<T>(
        &self,
        flag: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Complaint> {
        self.arguments.value(flag).map(|text| read(&text).ok_or_else(|| self.illegal(flag, expected))).transpose()
    }

    /// The operands, or the usage message if there are fewer than `least`.
    pub fn operands(&self, least: usize) -> Result<Vec<String>, Complaint> {
        let operands = self.arguments.operands();
        if operands.len() < least {
            return Err(self.misuse(""));
        }
        Ok(operands)
    }

    /// Refuses the name of any server but this cluster's.
    pub fn require_server(&self, name: &str) -> CommandResult {
        let own = &self.audience.server;
        if self.client.welcome.is_called(name) {
            return Ok(());
        }
        Err(unreachable(self.manual, name, format!("this cluster's server is {own}; PBS_HOME chooses another cluster")))
    }

    /// The name in `NAME@SERVER`.
    pub fn local<'t>(&self, destination: &'t str) -> Result<&'t str, Complaint> {
        let (name, server) = destination.split_once('@').unwrap_or((destination, ""));
        self.require_server(server)?;
        Ok(name)
    }
}

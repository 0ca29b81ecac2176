//! The batch calls, in the dialect of the library and not that of the cluster.

pub mod availability;
mod reservations;

use pawl_client::listing::{self, Arrays};
use pawl_client::release;
use pawl_client::submitter::Submitter;
use pawl_dialect::Audience;
use pawl_dialect::qmgr::show;
use pawl_dialect::qsub::{Script, words};
use pawl_dialect::refusal::Wording;
use pawl_dialect::status::{Shown, Status, cluster, job, node};
use pawl_host::home::Home;
use pawl_model::attribute::{Edit, Object, Operation};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobRef, same_host};
use pawl_model::job::{Holds, NodesToRelease};
use pawl_model::message::{
    Action, Assignment, Command, Deletion, Ended, JobQuery, Query, Reply, Shutdown, Target, Verb,
};
use pawl_model::{Dialect, bounds};
use pawl_wire::{Client, ClientError, Parts};
use std::collections::HashSet;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

/// An `attrl` or an `attropl`.
#[derive(Clone)]
pub struct Attribute {
    pub name: String,
    pub resource: Option<String>,
    pub value: String,
    pub operator: i32,
}

/// A `batch_status`.
pub struct Listed {
    pub name: String,
    pub attributes: Vec<Attribute>,
}

/// The attribute for which a request was refused, with the error's number and text.
#[derive(Clone)]
pub struct RefusedAttribute {
    pub attribute: Attribute,
    pub number: i32,
    pub text: String,
}

pub struct Connection {
    client: Client,
    dialect: Dialect,
    /// Of the last request that gave attributes.
    pub refused: Option<RefusedAttribute>,
}

pub type Answer<T> = Result<T, ClientError>;

const NO_SERVER: &str = "No server to connect to";

fn no_server(dialect: Dialect) -> i32 {
    dialect.pick(15_034, 15_036)
}

/// The number for `pbs_errno`, and the text for `pbs_geterrmsg`.
pub fn describe(dialect: Dialect, error: &ClientError) -> (i32, String) {
    let ClientError::Refused(fault) = error else { return (no_server(dialect), format!("{NO_SERVER}: {error}")) };
    let Wording { number, text } = Wording::of(dialect, "", "", fault);
    (number, if text.contains(&fault.hint) { text } else { format!("{}: {}", text.trim_end(), fault.hint) })
}

/// The text of an error number.
pub fn meaning(dialect: Dialect, number: i32) -> Option<String> {
    use Cause::*;
    #[rustfmt::skip]
    let causes = [
        UnknownJob, UnknownAttribute, ReadOnly, Invalid, Unauthorized, BadHost, System, UnknownSignal, BadValue,
        WhileRunning, BadState, UnknownQueue, QueueDisabled, RouteOnly, BadUser, QueueExists, QueueBusy, Unsupported,
        QueueIncomplete, UnknownResource, AboveMaximum, NoDefaultQueue, NotRerunnable, NoRoute, NoRoom, BadGroup,
        QueueFull, QueueFullForUser, BadDependency, ResourceExists, ShuttingDown, UnknownNode, NodeExists, NodeDown,
        UnknownReservation, BadTime, BadArray, ArrayTooLarge, NotInChunk, BesideSelect, NodesWithSelect,
        PlaceWithoutSelect, RepeatedInChunk, Finished, NoHistory, ResourceBusy, ScriptTooLarge, UnknownScheduler, NodeBusy,
        BadNodeState, MayNotReserve, DefaultScheduler, SchedulerExists, NoScheduler, FormulasDiffer, WrongResume,
    ];
    let known = causes.into_iter().map(|cause| Wording::of(dialect, "", "", &Fault::new(cause, "")));
    let others =
        [(0, "No error"), (no_server(dialect), NO_SERVER)].map(|(number, text)| Wording { number, text: text.into() });
    let text = known.chain(others).find(|wording| wording.number == number)?.text;
    Some(text.trim_end_matches("MSG=").trim_end_matches([' ', ':']).into())
}

pub fn default_server() -> String {
    let home = Home::in_use();
    let running =
        Client::connect_within(home.clone(), std::time::Duration::ZERO).map(|client| client.welcome.server.to_string());
    running.ok().or_else(|| pawl_host::legacy::server(&home.0)).unwrap_or_else(pawl_host::short_host_name)
}

/// Whether this host has a cluster to connect to.
pub fn is_configured() -> bool {
    let home = Home::in_use();
    home.socket().exists() || home.layout().exists()
}

/// The answer to a call that has no meaning in Pawl.
pub fn unsupported<T>(why: &str) -> Answer<T> {
    Err(Fault::new(Cause::Unsupported, why).into())
}

fn deletion(extension: &str) -> Action {
    let has = |word| extension.contains(word);
    Action::Delete(Deletion {
        force: has("force") || has("delpurge="),
        purge: has("deletehist") || has("delpurge="),
        grace: extension.strip_prefix("deldelay=").and_then(|seconds| seconds.parse().ok()),
        quietly: has("nomail"),
        message: None,
    })
}

fn job_named(text: &str) -> Result<JobRef, Fault> {
    JobRef::parse(text).ok_or_else(|| Fault::new(Cause::UnknownJob, format!("{text:.80} is not the id of a job")))
}

fn invalid(what: &str, number: i32) -> ClientError {
    Fault::new(Cause::Invalid, format!("{number} is not {what}")).into()
}

impl Attribute {
    fn full_name(&self) -> String {
        self.resource.as_ref().map_or(self.name.clone(), |resource| format!("{}.{resource}", self.name))
    }

    /// Callers leave the operator of an `attrl` unset, so only `pbs_manager` heeds it.
    fn edit(&self, operation: Operation) -> Edit {
        Edit { attribute: self.name.clone(), resource: self.resource.clone(), operation, value: self.value.clone() }
    }
}

/// With only the wanted attributes, or all if none are named. Dates are seconds since 1970.
fn listed(status: Status, wanted: &[Attribute]) -> Listed {
    let attributes = status.fields.iter().map(|field| Attribute {
        name: field.attribute.into(),
        resource: field.resource.as_deref().map(String::from),
        value: if let Shown::Date(time) = field.shown { time.to_string() } else { field.text() },
        operator: 0,
    });
    let is_wanted = |own: &Attribute| {
        wanted.is_empty()
            || wanted.iter().any(|one| one.name == own.name && (one.resource.is_none() || one.resource == own.resource))
    };
    Listed { attributes: attributes.filter(is_wanted).collect(), name: status.name }
}

impl Connection {
    pub fn open(dialect: Dialect, server: &str) -> Answer<Self> {
        let connection = Self { client: Client::connect(Home::in_use())?, dialect, refused: None };
        connection.local(&format!("@{server}"))?;
        Ok(connection)
    }

    pub fn server_name(&self) -> &str {
        &self.client.welcome.server
    }

    /// The name in `NAME@SERVER`.
    fn local<'a>(&self, destination: &'a str) -> Result<&'a str, Fault> {
        let (name, server) = destination.split_once('@').unwrap_or((destination, ""));
        let elsewhere = || Fault::new(Cause::BadHost, format!("this cluster's server is {}", self.server_name()));
        if self.client.welcome.is_called(server) { Ok(name) } else { Err(elsewhere()) }
    }

    /// Makes a request with these attributes, and notes the one for which it is refused.
    pub fn with_attributes<T>(
        &mut self,
        attributes: &[Attribute],
        request: impl FnOnce(&mut Self, &[Attribute]) -> Answer<T>,
    ) -> Answer<T> {
        let answer = request(self, attributes);
        self.refused = None;
        if let Err(error @ ClientError::Refused(fault)) = &answer
            && let Some(attribute) = attributes.iter().find(|attribute| attribute.full_name() == fault.subject)
        {
            let (number, text) = describe(self.dialect, error);
            self.refused = Some(RefusedAttribute { attribute: attribute.clone(), number, text });
        }
        answer
    }

    fn audience(&self) -> Audience {
        let welcome = &self.client.welcome;
        Audience { dialect: self.dialect, server: welcome.server.clone(), rank: welcome.rank, now: pawl_host::now() }
    }

    /// As in the originals, `#PBS` lines are not read, and the job gets no variables but those of `Variable_List`.
    pub fn submit(&mut self, attributes: &[Attribute], script: Option<&Path>, destination: &str) -> Answer<String> {
        let mut contents = Vec::new();
        if let Some(path) = script {
            let read = std::fs::File::open(path)
                .and_then(|file| file.take(bounds::SCRIPT_BYTES as u64 + 1).read_to_end(&mut contents));
            read.map_err(|error| Fault::new(Cause::Invalid, format!("{} cannot be read: {error}", path.display())))?;
        }
        let mut options = vec!["-C".into(), String::new()];
        let mut edits = Vec::new();
        let mut variables = Vec::new();
        let mut option = |flag: &str, value: String| options.extend([format!("-{flag}"), value]);
        let queue = self.local(destination)?;
        if !queue.is_empty() {
            option("q", queue.into());
        }
        for attribute @ Attribute { name, value, .. } in attributes {
            match name.as_str() {
                "Output_Path" => option("o", value.clone()),
                "Error_Path" => option("e", value.clone()),
                "destination" => option("q", value.clone()),
                "init_work_dir" => option("d", value.clone()),
                "job_arguments" => option("F", value.clone()),
                "array_indices_submitted" | "job_array_request" => option(self.dialect.pick("J", "t"), value.clone()),
                "x" => option("W", format!("x={value}")),
                "Variable_List" => variables.extend(
                    words::split_list(value.as_bytes())
                        .ok_or_else(|| Fault::bad_value(name, value, "matching quotes"))?,
                ),
                "Submit_arguments" | "submit_args" | "submit_host" => {}
                _ => edits.push(attribute.edit(Operation::Set)),
            }
        }
        let halves = |pair: &Vec<u8>| {
            let (name, value) = pair.split_at(pair.iter().position(|byte| *byte == b'=')?);
            Some((OsStringExt::from_vec(name.into()), OsStringExt::from_vec(value[1..].into())))
        };
        let variables: Vec<(std::ffi::OsString, std::ffi::OsString)> = variables.iter().filter_map(halves).collect();
        let named = variables.iter().find(|(name, _)| name == "PBS_O_WORKDIR").and_then(|(_, path)| path.to_str());
        let folder = named.map_or_else(crate::current_folder, String::from);
        options.push("-V".into());
        // `qsub` makes PBS_O_HOME from HOME, and here the caller has done so.
        let origins =
            variables.iter().filter_map(|(name, value)| Some((name.to_str()?.strip_prefix("PBS_O_")?, value)));
        let origins = Vec::from_iter(
            origins.filter(|(name, _)| !matches!(*name, "WORKDIR" | "HOST" | "QUEUE" | "SERVER" | "SYSTEM")),
        );
        let submitter =
            Submitter { welcome: &self.client.welcome, dialect: self.dialect, folder: &folder, variables: &variables };
        let name = script.map(|path| path.to_string_lossy().into_owned());
        let mut submission = submitter.draft(&options, Script { name, contents })?.submission;
        submission.edits.retain(|old| !edits.iter().any(|new| new.name() == old.name()));
        submission.edits.extend(edits);
        let payload = std::sync::Arc::make_mut(&mut submission.payload);
        payload.submit_arguments.clear();
        for (name, value) in origins {
            let name = format!("PBS_O_{name}").into_bytes();
            payload.variables.retain(|(known, _)| **known != name);
            payload.variables.push((name.into(), value.clone().into_vec().into()));
        }
        Ok(self.client.submit(submission)?.1)
    }

    /// Only what `keep` makes of the jobs that meet the conditions outlasts its part of the listing.
    fn select<T>(
        &mut self,
        named: &str,
        conditions: &[Attribute],
        extension: &str,
        keep: impl Fn(Status) -> T,
    ) -> Answer<Vec<T>> {
        let target = |name: &str| {
            if name.starts_with(|c: char| c.is_ascii_digit()) {
                return job_named(name).map(Target::Job);
            }
            let queue = self.local(name)?;
            Ok(if queue.is_empty() { Target::Everything } else { Target::Queue(queue.into()) })
        };
        let targets = named.split(',').map(target).collect::<Result<Vec<_>, _>>()?;
        let (ended, arrays) = match self.dialect {
            Dialect::Torque => (
                Ended::Recent,
                if extension.contains("summarize_arrays") { Arrays::Folded } else { Arrays::OnlyElements },
            ),
            Dialect::OpenPbs => (
                if extension.contains('x') { Ended::Kept } else { Ended::Hidden },
                if extension.contains(['t', 'T']) { Arrays::WithElements } else { Arrays::Folded },
            ),
        };
        let query = JobQuery {
            targets: targets.clone(),
            ended,
            elements: arrays != Arrays::Folded,
            details: true,
            ..JobQuery::default()
        };
        let mut parts = Parts::of(query);
        let mut kept = Vec::new();
        while let Some(part) = parts.fetch(&mut self.client)? {
            let audience = self.audience();
            for (_, row) in listing::rows(part, &targets, arrays) {
                let status = job::status(&row?, &audience);
                if conditions.iter().all(|condition| crate::selection::holds(condition, &status)) {
                    kept.push(keep(status));
                }
            }
        }
        Ok(kept)
    }

    pub fn job_ids(&mut self, conditions: &[Attribute], extension: &str) -> Answer<Vec<String>> {
        self.select("", conditions, extension, |job| job.name)
    }

    pub fn jobs(
        &mut self,
        named: &str,
        conditions: &[Attribute],
        wanted: &[Attribute],
        extension: &str,
    ) -> Answer<Vec<Listed>> {
        self.select(named, conditions, extension, |job| listed(job, wanted))
    }

    /// Objects other than jobs: the one that is named, or all.
    pub fn objects(&mut self, object: Object, named: &str, wanted: &[Attribute]) -> Answer<Vec<Listed>> {
        let audience = self.audience();
        let dialect = self.dialect;
        let name = self.local(named)?;
        let property = name.strip_prefix(':').filter(|_| object == Object::Node);
        let (mut all, unknown): (Vec<Status>, _) = match object {
            Object::Queue => {
                (self.client.queues()?.iter().map(|view| cluster::queue(view, dialect)).collect(), Cause::UnknownQueue)
            }
            Object::Node => {
                let mut views = self.client.nodes()?;
                views.retain(|view| {
                    property.is_none_or(|property| property == "ALL" || view.node.has_property(property))
                });
                (views.iter().map(|view| node::status(view, &audience)).collect(), Cause::UnknownNode)
            }
            Object::Resource => {
                (self.client.resources()?.iter().map(cluster::resource).collect(), Cause::UnknownResource)
            }
            Object::Reservation => {
                let views = self.client.reservations()?;
                (views.iter().map(|view| cluster::reservation(view, &audience)).collect(), Cause::UnknownReservation)
            }
            Object::Hook => {
                let Reply::Hooks(hooks) = self.client.read(Query::Hooks)? else {
                    return Err(ClientError::misunderstanding());
                };
                (hooks.iter().map(|hook| show::hook(hook)).collect(), Cause::BadHook)
            }
            Object::Scheduler => (cluster::schedulers(&*self.client.server()?), Cause::UnknownScheduler),
            _ => (vec![cluster::server(&*self.client.server()?, dialect)], Cause::Invalid),
        };
        if !name.is_empty() && property.is_none() {
            all.retain(|status| {
                status.name == name
                    || (matches!(object, Object::Node | Object::Reservation) && same_host(&status.name, name))
            });
            if all.is_empty() {
                return Err(Fault::unknown(unknown, object.word(), name, []).into());
            }
        }
        Ok(all.into_iter().map(|status| listed(status, wanted)).collect())
    }

    /// The extension is `hook` or nothing for the site's hooks, and `pbshook` for built-in ones, of which Pawl has none.
    pub fn hooks(&mut self, named: &str, wanted: &[Attribute], extension: &str) -> Answer<Vec<Listed>> {
        match extension {
            "" | "hook" => self.objects(Object::Hook, named, wanted),
            "pbshook" if named.is_empty() => Ok(Vec::new()),
            "pbshook" => Err(Fault::new(Cause::BadHook, "Pawl has no built-in hooks").into()),
            _ => Err(Fault::new(Cause::Invalid, format!("{extension:.80} is not a kind of hook")).into()),
        }
    }

    fn act(&mut self, job: &str, action: Action) -> Answer<()> {
        self.client.act(job_named(job)?, action)
    }

    pub fn delete(&mut self, job: &str, extension: &str) -> Answer<()> {
        self.act(job, deletion(extension))
    }

    /// Returns each job that was not deleted, with its error's number. A job that is named twice is deleted once.
    pub fn delete_all(&mut self, jobs: &[String], extension: &str) -> Answer<Vec<(String, i32)>> {
        if jobs.is_empty() {
            return Err(Fault::new(Cause::Invalid, "no job is named").into());
        }
        let dialect = self.dialect;
        let failure = |job: &str, fault: Fault| (job.to_owned(), describe(dialect, &fault.into()).0);
        let mut failures = Vec::new();
        let mut named = Vec::new();
        let mut seen = HashSet::new();
        for job in jobs {
            match job_named(job) {
                Ok(id) if seen.insert(id.in_full(self.server_name())) => named.push((job, id)),
                Ok(_) => {}
                Err(fault) => failures.push(failure(job, fault)),
            }
        }
        for page in named.chunks(bounds::PAGE) {
            let jobs = page.iter().map(|(_, id)| id.clone()).collect();
            let Reply::Acted(faults) = self.client.change(Command::Act { jobs, action: deletion(extension) })? else {
                return Err(ClientError::misunderstanding());
            };
            failures.extend(faults.into_iter().map(|(position, fault)| failure(page[position].0, fault)));
        }
        Ok(failures)
    }

    /// It returns once the checkpoint is ordered.
    pub fn checkpoint(&mut self, job: &str) -> Answer<()> {
        self.act(job, Action::Checkpoint)
    }

    /// `action` is `Action::Hold` or `Action::Release`.
    pub fn change_holds(&mut self, job: &str, letters: &str, action: fn(Holds) -> Action) -> Answer<()> {
        let holds = if letters.is_empty() { Some(Holds::USER) } else { Holds::parse(letters) };
        self.act(job, action(holds.ok_or_else(|| Fault::bad_value("Hold_Types", letters, "some of u, o and s"))?))
    }

    pub fn alter(&mut self, job: &str, attributes: &[Attribute]) -> Answer<()> {
        let edit = |one: &Attribute| one.edit(if one.value.is_empty() { Operation::Unset } else { Operation::Set });
        let mut edits = Vec::new();
        for one in attributes {
            if one.name == "Variable_List" {
                let set = pawl_dialect::qsub::attributes::variables(&one.value, |_| None);
                edits.extend(
                    set.ok_or_else(|| Fault::bad_value(&one.name, &one.value, "NAME=VALUE, with matching quotes"))?,
                );
            } else {
                edits.push(edit(one));
            }
        }
        self.act(job, Action::Alter(edits))
    }

    pub fn signal(&mut self, job: &str, signal: &str) -> Answer<()> {
        self.act(job, pawl_client::signalling(signal))
    }

    pub fn relocate(&mut self, job: &str, destination: &str) -> Answer<()> {
        let queue = Some(self.local(destination)?).filter(|queue| !queue.is_empty()).map(String::from);
        self.act(job, Action::Move(queue))
    }

    pub fn message(&mut self, job: &str, streams: i32, text: &str) -> Answer<()> {
        self.act(job, Action::Message { text: text.into(), to_output: streams & 1 != 0, to_error: streams != 1 })
    }

    /// With neither `nodes` nor `kept`, it releases all that it can.
    pub fn release_nodes(&mut self, job: &str, nodes: &str, kept: &str) -> Answer<()> {
        let chosen = if !kept.is_empty() {
            release::keeping(kept)
                .ok_or_else(|| Fault::new(Cause::Invalid, "what to keep is a count, or select=CHUNKS"))?
        } else if nodes.is_empty() {
            NodesToRelease::All
        } else {
            NodesToRelease::Named(nodes.split('+').map(String::from).collect())
        };
        release::release_nodes(&mut self.client, job_named(job)?, chosen).map(drop)
    }

    pub fn run(&mut self, job: &str, nodes: &str) -> Answer<()> {
        let parsed = if nodes.is_empty() { Some(Vec::new()) } else { Assignment::parse_list(nodes) };
        self.act(job, Action::Run(parsed.ok_or_else(|| Fault::bad_value("the location", nodes, "nodes joined by +"))?))
    }

    pub fn rerun(&mut self, job: &str, extension: &str) -> Answer<()> {
        self.act(job, Action::Rerun { force: extension.contains("force") })
    }

    pub fn locate(&mut self, job: &str) -> Answer<String> {
        self.client.look_up(job_named(job)?.id()).map(|_| self.server_name().into())
    }

    fn change(&mut self, command: Command) -> Answer<()> {
        if let Reply::Acted(mut faults) = self.client.change(command)?
            && let Some((_, fault)) = faults.pop()
        {
            return Err(fault.into());
        }
        Ok(())
    }

    pub fn swap(&mut self, one: &str, other: &str) -> Answer<()> {
        self.change(Command::Swap(job_named(one)?, job_named(other)?))
    }

    pub fn delete_reservation(&mut self, id: &str) -> Answer<()> {
        self.change(Command::DeleteReservation(id.into()))
    }

    pub fn terminate(&mut self, manner: i32) -> Answer<()> {
        let known = usize::try_from(manner)
            .ok()
            .and_then(|position| [Shutdown::Immediate, Shutdown::Delay, Shutdown::Quick].get(position).copied());
        self.change(Command::Shutdown(known.ok_or_else(|| invalid("a way to shut down", manner))?))
    }

    /// The numbers are those of `enum mgr_cmd`, `enum mgr_obj` and `enum batch_op`.
    pub fn manage(&mut self, command: i32, object: i32, name: &str, attributes: &[Attribute]) -> Answer<()> {
        let verb = match command {
            0 => Verb::Create,
            1 => Verb::Delete,
            2 | 3 => Verb::Set,
            _ => return Err(invalid("a command that changes something", command)),
        };
        let edit = |attribute: &Attribute| {
            attribute.edit(match (command, attribute.operator) {
                (3, _) | (_, 1) => Operation::Unset,
                (_, 2) => Operation::Add,
                (_, 3) => Operation::Remove,
                _ => Operation::Set,
            })
        };
        let edits = attributes.iter().map(edit).collect();
        let object = match object {
            0 => Object::Server,
            1 => Object::Queue,
            2 if verb == Verb::Set => return self.act(name, Action::Alter(edits)),
            3 | 7 => Object::Node,
            5 => Object::Resource,
            6 => Object::Scheduler,
            _ => return Err(invalid("a kind of object that can be managed", object)),
        };
        self.change(Command::Manage { verb, object, name: self.local(name)?.into(), edits })
    }
}

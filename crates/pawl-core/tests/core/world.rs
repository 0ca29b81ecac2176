//! A core, the disk that it commits to, and its agents. Every step ends in the self-check.

use crate::{allocations, blocks};
use pawl_core::{Core, Effect, InitialState, Input, Now, Output, Reader};
use pawl_model::attribute::Object;
use pawl_model::id::{JobId, JobRef};
use pawl_model::job::{Ending, Job, Limits, Outcome, Process, RunId, Stage};
use pawl_model::message::{Action, Command, Control, Order, Reply, Report, ReservationRequest, Token, Verb, Wait};
use pawl_model::node::{Contact, HostFacts, Key};
use pawl_model::site::ResourceScript;
use pawl_model::value::Value;
use pawl_model::{Dialect, Name};
use pawl_testing::Disk;
pub use pawl_testing::{caller, edits, submission};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

pub const NODES: [&str; 2] = ["n1", "n2"];
/// Of every node.
pub const ADDRESS: [u8; 4] = [10, 0, 0, 1];
pub const CPUS: u64 = 4;

#[derive(Default)]
pub struct Agent {
    pub is_connected: bool,
    boot: u32,
    pub domains: Vec<pawl_model::node::Domain>,
    pub definitions: Arc<[pawl_model::node::VnodeDefinition]>,
    /// Each run that it has a record of, with its end if it has one.
    pub runs: BTreeMap<RunId, Option<Ending>>,
    /// The runs whose script is on another node.
    sisters: BTreeSet<RunId>,
    /// The hosts that each run has given back.
    released: BTreeMap<RunId, Vec<Name>>,
}

/// What the core has done, without what its disk and its agents have.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Allocated.
    pub bytes: u64,
    pub changes: usize,
    /// Run, in a build that counts them.
    pub blocks: u64,
}

pub struct World {
    pub core: Core,
    pub disk: Disk,
    pub now: Now,
    pub agents: BTreeMap<Name, Agent>,
    /// Every attempt whose script was started.
    pub launched: BTreeSet<RunId>,
    /// While set, orders are lost on their way to the agents.
    pub loses_orders: bool,
    /// The starts on which `runjob` hooks have been asked.
    pub awaiting_hooks: Vec<RunId>,
    /// The scripts of `server_dyn_res` that have yet to answer.
    pub resource_scripts: Vec<ResourceScript>,
    /// The delay of each order to stop.
    pub stop_delays: Vec<u64>,
    /// The seconds of each deadline that a shepherd was given.
    pub deadlines: Vec<u64>,
    /// Those that a shepherd was given after its start.
    pub limits: Vec<Limits>,
    /// The runs that were told that they have no time left.
    pub expired: Vec<RunId>,
    /// What accounting and mail are made from.
    pub events: Vec<pawl_model::message::Event>,
    /// Off for a backlog that is too long for that.
    pub checks_every_step: bool,
    pub work: Work,
    tokens: u64,
}

fn start(disk: &mut Disk, now: Now) -> Core {
    let founding = InitialState { name: "head".into(), dialect: Dialect::OpenPbs, by_root: true };
    let mut out = Output::default();
    let core = Core::new(disk.load(), &founding, now, &mut out);
    out.changes.into_iter().for_each(|change| disk.apply(change));
    core
}

impl World {
    pub fn new() -> Self {
        let mut disk = Disk::default();
        let now = Now { unix: 1_800_000_000, ..Now::default() };
        let agents = NODES.iter().map(|name| (Name::from(*name), Agent::default())).collect();
        let mut world = Self {
            core: start(&mut disk, now),
            disk,
            now,
            agents,
            launched: BTreeSet::new(),
            loses_orders: false,
            awaiting_hooks: Vec::new(),
            resource_scripts: Vec::new(),
            stop_delays: Vec::new(),
            deadlines: Vec::new(),
            limits: Vec::new(),
            expired: Vec::new(),
            events: Vec::new(),
            checks_every_step: true,
            work: Work::default(),
            tokens: 0,
        };
        NODES.iter().for_each(|node| world.connect(node));
        world
    }

    /// Applies an input and whatever follows from it, committing before anything is let out.
    fn settle(&mut self, mut inbox: VecDeque<Input>) -> Option<Reply> {
        let mut reply = None;
        for _ in 0..5000 {
            let mut out = Output::default();
            // A server's readers hold one, so the core must copy what it changes.
            let _snapshot = self.core.cluster().clone();
            let allocated = allocations::bytes();
            let blocks_before = blocks::count();
            let pause = match inbox.pop_front() {
                Some(input) => {
                    reply = self.core.handle(input, &self.disk, self.now, &mut out).or(reply);
                    0
                }
                None => self.core.advance(&self.disk, self.now, &mut out),
            };
            self.work.bytes += allocations::bytes() - allocated;
            self.work.blocks += blocks::count() - blocks_before;
            self.work.changes += out.changes.len();
            if self.checks_every_step {
                self.core.cluster().self_check();
            }
            self.events.append(&mut out.events);
            out.changes.into_iter().for_each(|change| self.disk.apply(change));
            inbox.extend(out.effects.into_iter().filter_map(|effect| self.deliver(effect)));
            if pause > 0 && inbox.is_empty() {
                if self.checks_every_step {
                    self.core.cluster().self_check_at_rest(self.now.unix);
                }
                return reply;
            }
        }
        panic!("the core never comes to rest");
    }

    fn deliver(&mut self, effect: Effect) -> Option<Input> {
        let node = match &effect {
            Effect::Start(node, _) | Effect::Order(node, _) => node.clone(),
            Effect::AskRunjobHooks(job) => {
                self.awaiting_hooks.push(job.run_id());
                return None;
            }
            Effect::RunScript(script) => {
                self.resource_scripts.push(script.clone());
                return None;
            }
            Effect::Exit => return None,
        };
        match effect {
            Effect::Order(_, Order::Control(_, Control::Stop { grace })) => self.stop_delays.push(grace),
            Effect::Order(_, Order::Control(_, Control::Deadline(seconds))) => self.deadlines.push(seconds),
            Effect::Order(_, Order::Control(_, Control::Limits(limits))) => self.limits.push(limits),
            Effect::Order(_, Order::Control(id, Control::Expire)) => self.expired.push(id),
            _ => {}
        }
        let agent = self.agents.get_mut(&node).filter(|agent| agent.is_connected && !self.loses_orders)?;
        match effect {
            Effect::Start(_, job) if !agent.runs.contains_key(&job.run_id()) => {
                agent.runs.insert(job.run_id(), None);
                if *job.running()?.allocation.first_host() != node {
                    agent.sisters.insert(job.run_id());
                    return Some(Input::Report(node, Report::Started(job.run_id(), Process::default())));
                }
                assert!(self.launched.insert(job.run_id()), "{:?} is launched twice", job.run_id());
            }
            Effect::Order(_, Order::Control(id, Control::Unlist(hosts))) => {
                agent.released.insert(id, hosts);
            }
            Effect::Order(_, Order::Forget(id)) => agent.runs.retain(|known, end| *known != id || end.is_none()),
            Effect::Order(_, Order::Control(id, Control::Stop { .. })) => {
                let end = agent.runs.get_mut(&id).filter(|end| end.is_none())?;
                return Some(Input::Report(
                    node,
                    Report::Ended(id, end.insert(ending(Outcome::Signalled(15), true)).clone()),
                ));
            }
            _ => {}
        }
        None
    }

    pub fn apply(&mut self, input: Input) -> Option<Reply> {
        self.settle([input].into())
    }

    pub fn token(&mut self) -> Token {
        self.tokens += 1;
        Token(0, self.tokens)
    }

    pub fn send(&mut self, user: &str, token: Token, command: Command) -> Reply {
        self.settle([Input::Command(caller(user), token, command)].into()).unwrap()
    }

    pub fn ask(&mut self, user: &str, command: Command) -> Reply {
        let token = self.token();
        self.send(user, token, command)
    }

    pub fn submit(&mut self, words: &str) -> JobId {
        self.submit_as("anna", words)
    }

    pub fn submit_as(&mut self, user: &str, words: &str) -> JobId {
        match self.ask(user, submission(words)) {
            Reply::Submitted { id, .. } => id,
            other => panic!("{words}: {other:?}"),
        }
    }

    pub fn act(&mut self, id: JobId, action: Action) {
        assert_eq!(self.ask("admin", Command::Act { jobs: vec![JobRef::from(id)], action }), Reply::Acted(Vec::new()));
    }

    pub fn manage(&mut self, verb: Verb, object: Object, name: &str, words: &str) {
        let reply = self.ask("admin", Command::Manage { verb, object, name: name.into(), edits: edits(object, words) });
        assert!(matches!(reply, Reply::Done { .. }), "{words}: {reply:?}");
    }

    /// Anna's, for an hour from so many seconds ahead. Returns the name of its queue.
    pub fn reserve(&mut self, words: &str, ahead: i64) -> Name {
        let start = self.now.unix + ahead;
        let edits = edits(Object::Reservation, words);
        let request = ReservationRequest { times: vec![(start, start + 3600)], edits, ..ReservationRequest::default() };
        match self.ask("anna", Command::Reserve(Box::new(request))) {
            Reply::Reserved { name, denied: None } => name,
            other => panic!("{words}: {other:?}"),
        }
    }

    pub fn pass(&mut self, seconds: u64) {
        self.now = Now { unix: self.now.unix + seconds as i64, uptime: self.now.uptime + seconds, ..self.now };
        self.settle(VecDeque::new());
    }

    /// The scripts that are running, whatever the server thinks.
    pub fn scripts(&self) -> Vec<RunId> {
        let runs =
            self.agents.values().flat_map(|agent| agent.runs.iter().filter(|(id, _)| !agent.sisters.contains(id)));
        runs.filter(|(_, end)| end.is_none()).map(|(id, _)| *id).collect()
    }

    pub fn end_run(&mut self, id: RunId, code: i32) {
        self.end_run_with(id, Outcome::Exited(code));
    }

    pub fn end_run_with(&mut self, id: RunId, outcome: Outcome) {
        self.report_end(id, ending(outcome, false));
    }

    pub fn report_end(&mut self, id: RunId, end: Ending) {
        let (node, agent) = self
            .agents
            .iter_mut()
            .find(|(_, agent)| agent.runs.contains_key(&id) && !agent.sisters.contains(&id))
            .unwrap();
        agent.runs.insert(id, Some(end.clone()));
        let report = agent.is_connected.then(|| Input::Report(node.clone(), Report::Ended(id, end)));
        self.settle(report.into_iter().collect());
    }

    pub fn exit(&mut self, job: JobId, code: i32) {
        self.end_run(self.scripts().into_iter().rfind(|run| run.job == job).unwrap(), code);
    }

    pub fn connect(&mut self, node: &str) {
        let agent = self.agents.get_mut(node).unwrap();
        agent.is_connected = true;
        let facts = HostFacts {
            resources: [("ncpus", Value::count(CPUS)), ("host", Value::text(node))].into_iter().collect(),
            physical_cpus: CPUS,
            boot: agent.boot.to_string().into(),
            domains: agent.domains.clone(),
            definitions: agent.definitions.clone(),
            ..HostFacts::default()
        };
        let ends = agent.runs.iter().filter_map(|(id, end)| match end {
            Some(end) => Some(Report::Ended(*id, end.clone())),
            None => agent.sisters.contains(id).then(|| Report::Started(*id, Process::default())),
        });
        let letters = &node.as_bytes()[1..];
        let key = Key(std::array::from_fn(|byte| *letters.get(byte).unwrap_or(&letters[0])));
        let contact = Contact { key, addresses: vec![ADDRESS.into()], port: None };
        let runs = Vec::from_iter(agent.runs.keys().copied());
        let released = runs.iter().filter_map(|id| Some((*id, agent.released.get(id)?.clone()))).collect();
        let present = Report::Present { facts, contact, is_local: true, runs, released, enrol: true };
        let inbox = [present].into_iter().chain(ends).map(|report| Input::Report(node.into(), report)).collect();
        self.settle(inbox);
    }

    pub fn disconnect(&mut self, node: &str) {
        self.agents.get_mut(node).unwrap().is_connected = false;
        self.settle([Input::Disconnected(node.into())].into());
    }

    /// A power cut that also loses the node's records.
    pub fn reboot(&mut self, node: &str) {
        self.disconnect(node);
        let agent = self.agents.get_mut(node).unwrap();
        agent.boot += 1;
        agent.runs = BTreeMap::new();
    }

    /// Kills the server and starts it from disk. No agent has found it yet.
    pub fn crash(&mut self) {
        self.now.uptime = 0;
        self.core = start(&mut self.disk, self.now);
        self.agents.values_mut().for_each(|agent| agent.is_connected = false);
        self.loses_orders = false;
        self.settle(VecDeque::new());
    }

    pub fn job(&self, id: JobId) -> Job {
        let pending = || self.disk.jobs[&id.parent()].element(id.index.unwrap());
        self.disk.jobs.get(&id).map_or_else(pending, |job| Job::clone(job))
    }

    /// One letter for each job.
    pub fn states(&self, ids: &[JobId]) -> String {
        let letter = |id: &JobId| match self.job(*id).stage() {
            Stage::Deferred => 'W',
            Stage::Ended => 'F',
            stage => format!("{stage:?}").remove(0),
        };
        ids.iter().map(letter).collect()
    }

    pub fn read_as<T>(&self, user: &str, ask: impl FnOnce(&mut Reader) -> T) -> T {
        ask(&mut Reader::new(self.core.cluster(), &caller(user), self.now.unix))
    }

    pub fn read<T>(&self, ask: impl FnOnce(&mut Reader) -> T) -> T {
        self.read_as("admin", ask)
    }

    pub fn why(&self, id: JobId) -> pawl_model::message::Explanation {
        self.read(|reader| reader.why(Arc::new(self.job(id))).unwrap())
    }

    pub fn wait(&self, id: JobId) -> Option<Wait> {
        Reader::new(self.core.cluster(), &caller("admin"), self.now.unix).view(Arc::new(self.job(id)), false).wait
    }
}

fn ending(outcome: Outcome, stopped: bool) -> Ending {
    Ending { stopped, ..Ending::bare(outcome) }
}

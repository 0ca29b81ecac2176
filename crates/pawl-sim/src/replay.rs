//! The core, driven by simulated nodes.

use crate::WorkloadJob;
use pawl_core::{Core, Effect, History, InitialState, Input, LocalZone, Now, Output};
use pawl_model::attribute::{Edit, Object, Resource};
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Image, Job, Outcome, Payload, Process, Program, RunId, Usage};
use pawl_model::message::{Caller, Command, Control, Order, Reply, Report, Saved, Submission, Token, Verb};
use pawl_model::node::{Contact, HostFacts, Key, Roles};
use pawl_model::value::{Resources, Value};
use pawl_model::{Dialect, Name, Time};
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

/// How long after the last event a replay waits for a queue to open.
const LONGEST_IDLE: Time = 15 * 86_400;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Replayed {
    Refused(String),
    NeverStarted,
    /// `start` is the first start, if the job was preempted and started again.
    Ran {
        start: Time,
        end: Time,
    },
}

struct NoHistory;

impl History for NoHistory {
    fn ended(&self, _: JobId) -> Result<Option<Arc<Job>>, Fault> {
        Ok(None)
    }
}

struct Running {
    run: RunId,
    node: Name,
    done: u64,
    left: u64,
    since: Option<Time>,
}

pub struct Simulator {
    core: Core,
    now: Now,
    tokens: u64,
    nodes: u64,
    /// Whether the scheduler also wakes by its own timers, and not only when a job arrives or ends.
    pub has_timers: bool,
}

/// What the nodes know during a replay. A job is identified by its position in `jobs`.
struct SimulatedNodes<'a> {
    jobs: &'a [WorkloadJob],
    results: Vec<Replayed>,
    positions: HashMap<JobId, usize>,
    running: HashMap<usize, Running>,
    ends: BTreeSet<(Time, usize)>,
    reports: VecDeque<(Name, Report)>,
}

impl SimulatedNodes<'_> {
    /// Counts the job's progress up to `now`. If it `runs` from here on, its end is scheduled.
    fn set_clock(&mut self, position: usize, now: Time, runs: bool) {
        let Some(own) = self.running.get_mut(&position) else { return };
        if let Some(since) = own.since.take() {
            self.ends.remove(&(since + own.left as Time, position));
            own.done += (now - since) as u64;
            own.left -= (now - since) as u64;
        }
        if runs {
            own.since = Some(now);
            self.ends.insert((now + own.left as Time, position));
        }
    }

    fn end(&mut self, position: usize, now: Time, ending: impl FnOnce(Image) -> Ending) {
        self.set_clock(position, now, false);
        let Some(Running { run, node, done, .. }) = self.running.remove(&position) else { return };
        if let Replayed::Ran { end, .. } = &mut self.results[position] {
            *end = now;
        }
        let image = Image {
            node: node.clone(),
            scratch: String::new(),
            session: 0,
            usage: Usage { wall_ms: done * 1000, ..Usage::default() },
        };
        self.reports.push_back((node, Report::Ended(run, ending(image))));
    }

    fn apply(&mut self, effect: Effect, now: Time) {
        match effect {
            Effect::Start(node, job) => {
                let run = job.run_id();
                let position = self.positions[&job.id];
                self.reports.push_back((node.clone(), Report::Started(run, Process::default())));
                if job.running().is_some_and(|run| *run.allocation.first_host() == node) {
                    let done = job.image.as_ref().map_or(0, |image| image.usage.wall_ms / 1000);
                    let left = self.jobs[position].seconds.min(job.walltime().unwrap_or(u64::MAX)).saturating_sub(done);
                    self.running.insert(position, Running { run, node, done, left, since: None });
                    self.set_clock(position, now, true);
                    if self.results[position] == Replayed::NeverStarted {
                        self.results[position] = Replayed::Ran { start: now, end: now };
                    }
                }
            }
            Effect::Order(node, Order::Control(run, control)) => {
                let position = self.positions[&run.job];
                let stopped = Ending { stopped: true, ..Ending::bare(Outcome::Signalled(15)) };
                let runs_here = self.running.get(&position).is_some_and(|own| own.run == run && own.node == node);
                match control {
                    Control::Suspend if runs_here => self.set_clock(position, now, false),
                    Control::Resume if runs_here => self.set_clock(position, now, true),
                    Control::Stop { .. } if runs_here => self.end(position, now, |_| stopped),
                    Control::Stop { .. } => self.reports.push_back((node, Report::Ended(run, stopped))),
                    Control::Checkpoint { stop: true } if runs_here => {
                        self.end(position, now, |image| Ending::bare(Outcome::Checkpointed(Box::new(image))))
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

impl Simulator {
    /// With the settings, queues, resources and nodes that are given, or else those of a new home.
    pub fn new(mut saved: Saved, zone: LocalZone) -> Self {
        let known: Vec<_> = saved
            .nodes
            .iter()
            .filter(|node| node.parent_host.is_none())
            .map(|node| (node.name.clone(), node.facts.clone()))
            .collect();
        for node in &mut saved.nodes {
            node.state = Default::default();
        }
        let now = Now::default();
        let initial = InitialState { name: "model".into(), dialect: Dialect::OpenPbs, by_root: true };
        let mut simulator = Self {
            core: Core::new(saved, &initial, now, &mut Output::default()),
            now,
            tokens: 0,
            nodes: 0,
            has_timers: true,
        };
        simulator.core.set_time_zone(zone);
        simulator.core.run_no_scripts();
        for (name, facts) in known {
            simulator.connect(name, facts.unwrap_or_default());
        }
        let open = ["scheduling=true", "acl_roots=root", "acl_host_enable=false"]
            .into_iter()
            .filter_map(|pair| pair.split_once('='));
        let _ =
            simulator.manage(Verb::Set, Object::Server, "", open.map(|(name, value)| Edit::set(name, value)).collect());
        simulator
    }

    fn connect(&mut self, name: Name, facts: HostFacts) {
        self.nodes += 1;
        let contact =
            Contact { key: Key(std::array::from_fn(|byte| self.nodes.to_le_bytes()[byte % 8])), ..Contact::default() };
        let report =
            Report::Present { facts, contact, is_local: true, runs: Vec::new(), released: Vec::new(), enrol: true };
        self.core.handle(Input::Report(name, report), &NoHistory, self.now, &mut Output::default());
    }

    pub fn add_node(&mut self, name: Option<&str>, mut resources: Resources) {
        let name: Name = name.map_or_else(|| format!("extra{}", self.nodes + 1).into(), Name::from);
        resources.set(Resource::Host, Value::Text(name.clone()));
        resources.set_default(&"arch".into(), &Value::text("linux"));
        self.connect(name, HostFacts { resources, ..HostFacts::default() });
    }

    /// In place of nodes.
    pub fn add_pool(&mut self, processors: u64) {
        self.core.only_count_cpus();
        self.add_node(None, [(Resource::Ncpus, Value::count(processors))].into_iter().collect());
    }

    fn command(&mut self, caller: Caller, command: Command, out: &mut Output) -> Result<Reply, Fault> {
        self.tokens += 1;
        match self.core.handle(Input::Command(caller, Token(0, self.tokens), command), &NoHistory, self.now, out) {
            Some(Reply::Refused(fault)) => Err(fault),
            reply => Ok(reply.unwrap_or(Reply::DONE)),
        }
    }

    pub fn manage(&mut self, verb: Verb, object: Object, name: &str, edits: Vec<Edit>) -> Result<(), Fault> {
        let site = Caller::server(&self.core.cluster().server.name);
        self.command(site, Command::Manage { verb, object, name: name.into(), edits }, &mut Output::default()).map(drop)
    }

    pub fn history_seconds(&self) -> u64 {
        self.core.cluster().history_seconds()
    }

    pub fn cpus(&self) -> u64 {
        self.core.cluster().nodes().map(|node| node.capacity(Resource::Ncpus)).sum()
    }

    /// Makes the queues that the jobs name and the simulated cluster lacks.
    pub fn add_queues_of(&mut self, jobs: &[WorkloadJob]) {
        for name in BTreeSet::from_iter(jobs.iter().filter_map(|job| job.queue.as_ref())) {
            let edits = [("queue_type", "execution"), ("enabled", "true"), ("started", "true")]
                .map(|(name, value)| Edit::set(name, value));
            let _ = self.manage(Verb::Create, Object::Queue, name, edits.into());
        }
    }

    fn take_reports(&mut self, nodes: &mut SimulatedNodes, mut out: Output) {
        loop {
            for effect in out.effects.drain(..) {
                nodes.apply(effect, self.now.unix);
            }
            let Some((node, report)) = nodes.reports.pop_front() else { return };
            self.core.handle(Input::Report(node, report), &NoHistory, self.now, &mut out);
        }
    }

    /// The jobs must be in order of arrival. At each instant, jobs end, then jobs arrive, and then the scheduler runs.
    pub fn replay(mut self, jobs: &[WorkloadJob]) -> Vec<Replayed> {
        let mut nodes = SimulatedNodes {
            jobs,
            results: vec![Replayed::NeverStarted; jobs.len()],
            positions: HashMap::new(),
            running: HashMap::new(),
            ends: BTreeSet::new(),
            reports: VecDeque::new(),
        };
        let payload = Arc::new(Payload {
            program: Program { script: Some(Default::default()), arguments: Vec::new() },
            ..Payload::default()
        });
        let mut arrivals = jobs.iter().enumerate().peekable();
        let mut timer = None;
        let first = jobs.first().map_or(0, |job| job.arrival);
        let mut last_event = first;
        loop {
            let event = [arrivals.peek().map(|(_, job)| job.arrival), nodes.ends.first().map(|(end, _)| *end)]
                .into_iter()
                .flatten()
                .min();
            let Some(now) =
                event.into_iter().chain(timer.filter(|due| event.is_some() || *due < last_event + LONGEST_IDLE)).min()
            else {
                return nodes.results;
            };
            self.now.unix = now;
            self.now.uptime = (now - first) as u64;
            if event == Some(now) {
                last_event = now;
            }
            while let Some((_, position)) = nodes.ends.first().copied().filter(|(end, _)| *end <= now) {
                nodes.end(position, now, |_| Ending::bare(Outcome::Exited(0)));
            }
            self.take_reports(&mut nodes, Output::default());
            while let Some((position, job)) = arrivals.next_if(|(_, job)| job.arrival <= now) {
                let caller = Caller {
                    identity: job.owner.clone(),
                    host_roles: Roles::ALL,
                    is_superuser: false,
                    proxy: None,
                    hook_edits: job.edits.clone(),
                    seen_by_hooks: Vec::new(),
                };
                let submission = Submission {
                    queue: job.queue.as_deref().map(String::from),
                    folder: "/".into(),
                    conventions: job.conventions,
                    payload: payload.clone(),
                    ..Submission::default()
                };
                match self.command(caller, Command::Submit(Box::new(submission)), &mut Output::default()) {
                    Ok(Reply::Submitted { id, .. }) => {
                        nodes.positions.insert(id, position);
                    }
                    other => {
                        nodes.results[position] =
                            Replayed::Refused(other.err().map(|fault| fault.hint).unwrap_or_default())
                    }
                }
            }
            timer = loop {
                let mut out = Output::default();
                let pause = self.core.advance(&NoHistory, self.now, &mut out);
                let frees_room = out.effects.iter().any(|effect| {
                    matches!(
                        effect,
                        Effect::Order(_, Order::Control(_, Control::Stop { .. } | Control::Checkpoint { .. }))
                    )
                });
                self.take_reports(&mut nodes, out);
                if pause > 0 && !frees_room {
                    break self.has_timers.then_some(now + pause as Time);
                }
            };
        }
    }
}

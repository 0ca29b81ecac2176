//! One schedule: what happens next is drawn from the seed, and then the faults stop and all must settle.

use crate::Bug;
use crate::clocks::{self, HeadClock};
use crate::host::{Host, Sickness};
use crate::promise::Promise;
use crate::server::{Database, Delivery, Instruction, Server};
use pawl_core::Input;
use pawl_model::attribute::Object;
use pawl_model::job::{Job, NodesToRelease};
use pawl_model::message::{Action, Command, Deletion, Reply, Report, Token, Verb};
use pawl_protocol::Node;
use pawl_testing::{caller, edits, submission};
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

const STEPS: usize = 400;
const MOST_REQUESTS: usize = 7;
/// `node_fail_requeue`.
const SILENCE: u64 = 20;

#[derive(Clone, Copy, Debug, Hash)]
enum Step {
    Ask,
    AskAgain,
    TakeRequest,
    Advance,
    Commit,
    Connect,
    TakeReport,
    TakeOrder,
    Work,
    ReadNews,
    PassSecond,
    Notice,
    Revive,
    // The faults.
    CrashBeforeCommit,
    CrashAfterCommit,
    Freeze,
    Depose,
    Break,
    Partition,
    Repeat,
    KillAgent,
    KillShepherd,
    CutPower,
    JumpClock,
    Wait,
}

use Step::*;

const ROUND: [Step; 12] =
    [Revive, Notice, Connect, TakeRequest, TakeReport, Advance, Commit, TakeOrder, Work, ReadNews, TakeReport, Commit];
const FAULTS: [Step; 12] = [
    CrashBeforeCommit,
    CrashAfterCommit,
    Freeze,
    Depose,
    Break,
    Partition,
    Repeat,
    KillAgent,
    KillShepherd,
    CutPower,
    JumpClock,
    Wait,
];

/// A connection keeps its order. Once it breaks, what is on its way may still arrive, and each end notices by itself.
struct Wire {
    host: usize,
    epoch: u64,
    reports: VecDeque<Report>,
    orders: VecDeque<Instruction>,
    is_broken: bool,
    is_closed_by_server: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Ran {
    pub breach: Option<String>,
    /// Of every step and everything delivered.
    pub digest: u64,
    pub jobs: usize,
    pub faults: usize,
}

pub struct Schedule {
    rng: fastrand::Rng,
    /// Nodes fall sick by a generator of their own, so that a seed can also be replayed without that.
    sickness_rng: Option<fastrand::Rng>,
    /// Likewise for the requests to release nodes.
    release_rng: Option<fastrand::Rng>,
    bug: Option<Bug>,
    is_traced: bool,
    digest: DefaultHasher,
    database: Database,
    servers: [Option<Server>; 2],
    /// For each server, the uptime at which it last had a connection to each node.
    last_linked: [[u64; 3]; 2],
    clocks: [HeadClock; 2],
    hosts: [Host; 3],
    is_cut_off: [bool; 3],
    wires: Vec<Wire>,
    /// Each with how often it has been sent.
    requests: Vec<(Command, u32)>,
    /// The requests on their way, which arrive in any order.
    sent: Vec<usize>,
    promise: Promise,
}

impl Schedule {
    pub fn new(seed: u64, bug: Option<Bug>) -> Self {
        let mut database = Database::default();
        let mut clocks = [HeadClock::new(bug), HeadClock::new(bug)];
        let mut first = Server::take_lead(&mut database, clocks[0].start_server(), bug);
        let edits = edits(Object::Server, &format!("node_fail_requeue={SILENCE}"));
        let setting = Command::Manage { verb: Verb::Set, object: Object::Server, name: String::new(), edits };
        first.turn(Some(Input::Command(caller("admin"), Token(1, 0), setting)), 0);
        clocks::park_job(&mut first);
        first.commit(&mut database);
        Self {
            rng: fastrand::Rng::with_seed(seed),
            sickness_rng: Some(fastrand::Rng::with_seed(!seed)).filter(|_| seed.is_multiple_of(2)),
            release_rng: Some(fastrand::Rng::with_seed(seed ^ 0x5555)),
            bug,
            is_traced: std::env::var_os("PAWL_TRACE").is_some(),
            digest: DefaultHasher::new(),
            database,
            servers: [Some(first), None],
            last_linked: Default::default(),
            clocks,
            hosts: ["n1", "n2", "n3"].map(|name| Host::new(name, bug)),
            is_cut_off: [false; 3],
            wires: Vec::new(),
            requests: Vec::new(),
            sent: Vec::new(),
            promise: Promise::default(),
        }
    }

    pub fn without_sick_nodes(self) -> Self {
        Self { sickness_rng: None, ..self }
    }

    pub fn without_releases(self) -> Self {
        Self { release_rng: None, ..self }
    }

    pub fn run(mut self) -> Ran {
        let mut faults = 0;
        let breach = self.suffer(&mut faults).and_then(|()| self.settle()).err();
        Ran { breach, digest: self.digest.finish(), jobs: self.database.disk.jobs.len(), faults }
    }

    /// Each schedule has its own kinds and rate of faults, since some mistakes show only when others are absent.
    fn suffer(&mut self, faults: &mut usize) -> Result<(), String> {
        let kinds = Vec::from_iter(FAULTS.into_iter().filter(|_| self.rng.bool()));
        let percent = self.rng.u8(2..14);
        for _ in 0..STEPS {
            *faults += usize::from(self.change_health());
            let step = match self.rng.u8(..100) {
                roll if roll < percent => self.rng.choice(&kinds).inspect(|_| *faults += 1).copied(),
                96.. => Some(Ask),
                93.. => Some(AskAgain),
                90.. => Some(PassSecond),
                _ => self.rng.choice(ROUND),
            };
            step.into_iter().try_for_each(|step| self.step(step))?;
        }
        Ok(())
    }

    /// Now and then a node falls sick or recovers. Returns whether one fell sick.
    fn change_health(&mut self) -> bool {
        use Sickness::*;
        let Some(rng) = &mut self.sickness_rng else { return false };
        if rng.u8(..30) > 0 {
            return false;
        }
        let host = rng.usize(..3);
        // A job rightly ends if all the nodes that it could use refuse it for good, so only one of three ever does.
        let refusal =
            if host == 0 && self.database.disk.load().nodes.len() == 3 { PrologueExits1 } else { PrologueExits2 };
        let sickness =
            rng.choice([FullSpool, BadTemporaryFolder, NoNameService, PrologueExits2, refusal]).filter(|_| rng.bool());
        self.trace(format_args!("n{} has {sickness:?}", host + 1));
        self.hosts[host].sickness = sickness;
        sickness.is_some()
    }

    /// The first node, which is filled first, stays as sick as it is.
    fn settle(&mut self) -> Result<(), String> {
        for host in &mut self.hosts[1..] {
            host.sickness = None;
        }
        for _ in 0..3000 {
            if self.promise.conclude(&self.database, &self.hosts).is_ok() {
                break;
            }
            ROUND.into_iter().chain(self.rng.bool().then_some(PassSecond)).try_for_each(|step| self.step(step))?;
        }
        self.promise.conclude(&self.database, &self.hosts)
    }

    fn trace(&self, what: std::fmt::Arguments) {
        if self.is_traced {
            println!("{what}");
        }
    }

    fn step(&mut self, step: Step) -> Result<(), String> {
        let leader = self
            .servers
            .iter()
            .position(|server| server.as_ref().is_some_and(|server| server.epoch == self.database.epoch));
        let server = leader.filter(|_| self.rng.u8(..4) > 0).unwrap_or(self.rng.usize(..2));
        let host = self.rng.usize(..3);
        (step, server, host).hash(&mut self.digest);
        self.trace(format_args!("{step:?} server {server} n{}", host + 1));
        let mut deliveries = self.act(step, server, host);
        deliveries.extend(self.servers.iter_mut().flatten().flat_map(Server::leak));
        deliveries.into_iter().try_for_each(|delivery| self.deliver(delivery))?;
        for at in 0..self.hosts.len() {
            let host = &mut self.hosts[at];
            let told = std::mem::take(&mut host.told);
            let deeds = std::mem::take(&mut host.deeds);
            if let Some(wire) = host.wire.map(|wire| &mut self.wires[wire]).filter(|wire| !wire.is_broken) {
                wire.reports.extend(told);
            }
            for deed in deeds {
                self.trace(format_args!("    n{} {deed:?}", at + 1));
                self.promise.observe(&deed, &self.database)?;
            }
        }
        self.clocks[0].check(&self.database)?;
        self.promise.check(&self.database, &self.hosts)
    }

    fn deliver(&mut self, delivery: Delivery) -> Result<(), String> {
        self.trace(format_args!("    {delivery:?}"));
        match delivery {
            Delivery::Instruction(wire, instruction) if !self.wires[wire].is_broken => {
                if let Instruction::Start(id, _) = instruction {
                    (wire, id).hash(&mut self.digest);
                }
                self.wires[wire].orders.push_back(instruction);
            }
            Delivery::Reply(request, Reply::Submitted { id, .. }) => {
                (request, id).hash(&mut self.digest);
                self.promise.acknowledge(request, id)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn awake(&mut self, server: usize) -> Option<&mut Server> {
        self.servers[server].as_mut().filter(|server| !server.is_frozen)
    }

    fn listener(&mut self, wire: usize) -> Option<&mut Server> {
        let Wire { epoch, is_closed_by_server: false, .. } = self.wires[wire] else { return None };
        self.servers.iter_mut().flatten().find(|server| server.epoch == epoch && !server.is_frozen)
    }

    fn some_wire(&mut self, suits: impl Fn(&Wire, bool) -> bool) -> Option<usize> {
        let is_held = |wire: usize| self.hosts[self.wires[wire].host].wire == Some(wire);
        let fitting = Vec::from_iter((0..self.wires.len()).filter(|wire| suits(&self.wires[*wire], is_held(*wire))));
        self.rng.choice(fitting)
    }

    fn act(&mut self, step: Step, server: usize, host: usize) -> Vec<Delivery> {
        match step {
            Ask if self.requests.len() < MOST_REQUESTS => {
                let command = self.some_command();
                self.sent.push(self.requests.len());
                self.requests.push((command, 1));
            }
            Ask => {}
            AskAgain => {
                let is_open = |request: &usize| !self.promise.acknowledged.contains_key(request);
                let open = self.rng.choice(Vec::from_iter((0..self.requests.len()).filter(is_open)));
                open.inspect(|request| self.requests[*request].1 += 1);
                self.sent.extend(open);
            }
            TakeRequest => self.take_request(server),
            Advance => self.advance(server),
            Commit | CrashAfterCommit => {
                let Some(life) = self.servers[server].as_mut().filter(|life| !life.is_frozen) else {
                    return Vec::new();
                };
                match life.commit(&mut self.database) {
                    Some(deliveries) if matches!(step, Commit) => return deliveries,
                    _ => self.kill_server(server),
                }
            }
            Connect => self.connect(server, host),
            TakeReport => self.take_reports(),
            TakeOrder => self.take_orders(),
            Work => {
                let code = (self.rng.u8(..3) == 0).then(|| self.rng.i32(0..2));
                let busy = Vec::from_iter((0..3).filter(|host| !self.hosts[*host].is_clean()));
                let host = self.rng.choice(busy).unwrap_or(host);
                self.hosts[host].work(self.rng.usize(..8), code);
            }
            ReadNews => self.hosts.iter_mut().for_each(Host::read_news),
            PassSecond => self.pass(1),
            Wait => {
                let seconds = self.rng.u64(3..SILENCE + 5);
                self.pass(seconds)
            }
            Notice => self.notice(),
            Revive => self.revive(server, host),
            CrashBeforeCommit => self.kill_server(server),
            Freeze => {
                if let Some(life) = &mut self.servers[server] {
                    life.is_frozen = true;
                }
            }
            Depose => self.take_lead(1 - server),
            Break | Partition => {
                self.is_cut_off[host] |= matches!(step, Partition);
                for wire in self.wires.iter_mut().filter(|wire| wire.host == host) {
                    wire.is_broken = true;
                    wire.reports.truncate(self.rng.usize(..=wire.reports.len()));
                    wire.orders.truncate(self.rng.usize(..=wire.orders.len()));
                }
            }
            Repeat => {
                for wire in &mut self.wires {
                    if let Some(report) = wire.reports.front().cloned() {
                        wire.reports.push_front(report);
                    }
                    if let Some(order) = wire.orders.front().cloned() {
                        wire.orders.push_front(order);
                    }
                }
            }
            KillAgent => self.hosts[host].kill_agent(),
            KillShepherd => self.hosts[host].kill_shepherd(self.rng.usize(..8)),
            CutPower => self.hosts[host].cut_power(&mut self.rng),
            JumpClock => {
                let jump = self.rng.choice([-400 * 86_400, -3600, -2, 2, 3600, 400 * 86_400]).unwrap();
                *if self.rng.bool() { &mut self.clocks[server].wall } else { &mut self.hosts[host].now } += jump;
                self.pass(0);
            }
        }
        Vec::new()
    }

    fn some_command(&mut self) -> Command {
        let is_wide = |job: &Job| job.running().is_some_and(|run| run.allocation.has_sisters() && !run.is_starting());
        if let Some(job) = self.database.disk.jobs.values().find(|job| is_wide(job))
            && self.release_rng.as_mut().is_some_and(fastrand::Rng::bool)
        {
            return Command::Act { jobs: vec![job.id.into()], action: Action::ReleaseNodes(NodesToRelease::All) };
        }
        let known = self.rng.choice(self.promise.acknowledged.values()).copied();
        let kind = match (self.rng.u8(..10), known) {
            (0, Some(id)) => {
                return Command::Act { jobs: vec![id.into()], action: Action::Delete(Deletion::default()) };
            }
            (1 | 2, Some(id)) => format!("depend=afterany:{id}"),
            (3, _) => "array=1-3".into(),
            (4 | 5, _) => "select=2:ncpus=1 place=scatter".into(),
            _ => "ncpus=2".into(),
        };
        submission(&format!("Job_Name=r{} Rerunable={} {kind}", self.requests.len(), self.rng.bool()))
    }

    fn take_request(&mut self, server: usize) {
        if self.sent.is_empty() {
            return;
        }
        let request = self.sent.swap_remove(self.rng.usize(..self.sent.len()));
        let input = Input::Command(caller("anna"), Token(0, request as u64), self.requests[request].0.clone());
        let is_heard = |(request, _): &(&usize, _)| self.requests[**request].1 == 1;
        let heard = self.promise.acknowledged.iter().rfind(is_heard).map(|(request, _)| Token(0, *request as u64));
        if let Some(life) = self.awake(server) {
            if let Some(token) = heard {
                life.turn(Some(Input::Heard("anna".into(), token)), 0);
            }
            life.turn(Some(input), request);
        }
    }

    fn advance(&mut self, server: usize) {
        let Some(life) = self.servers[server].as_mut().filter(|life| !life.is_frozen) else { return };
        for (host, linked) in self.hosts.iter().zip(self.last_linked[server]) {
            let jobs = life.core.cluster().jobs(pawl_model::id::JobId::FIRST..=pawl_model::id::JobId::LAST);
            let there = jobs
                .filter(|job| job.running().is_some_and(|run| run.allocation.hosts().any(|node| *node == host.name)));
            self.promise.excused.extend(there.filter(|_| life.now.uptime >= linked + SILENCE).map(|job| job.id));
        }
        life.turn(None, 0);
    }

    fn pass(&mut self, seconds: u64) {
        (0..seconds).for_each(|_| self.hosts.iter_mut().for_each(Host::pass_second));
        for (server, clock) in self.clocks.iter_mut().enumerate() {
            clock.pass(seconds);
            let Some(life) = &mut self.servers[server] else { continue };
            life.now = clock.read(life.now.uptime + seconds);
            for (host, linked) in self.hosts.iter().zip(&mut self.last_linked[server]) {
                *linked = life.links.current(&host.name).map_or(*linked, |_| life.now.uptime);
            }
        }
    }

    fn connect(&mut self, server: usize, host: usize) {
        let Some(epoch) = self.awake(server).map(|life| life.epoch) else { return };
        let node = &mut self.hosts[host];
        let wire = self.wires.len();
        let is_content = node.wire.is_some_and(|own| self.wires[own].epoch >= epoch);
        if node.has_agent && !is_content && !self.is_cut_off[host] && node.follows(epoch) {
            let (reports, orders) = Default::default();
            self.wires.push(Wire { host, epoch, reports, orders, is_broken: false, is_closed_by_server: false });
            node.wire = Some(wire);
            node.introduce();
        }
    }

    fn take_reports(&mut self) {
        let Some(wire) = self.some_wire(|wire, _| !wire.reports.is_empty() && !wire.is_closed_by_server) else {
            return;
        };
        let name = self.hosts[self.wires[wire].host].name.clone();
        for _ in 0..self.rng.u8(1..4) {
            let Some(report) = self.listener(wire).is_some().then(|| self.wires[wire].reports.pop_front()).flatten()
            else {
                return;
            };
            self.trace(format_args!("    {name} on {wire}: {report:?}"));
            let life = self.listener(wire).unwrap();
            if life.links.hears(&name, wire as u64, &wire, &report) {
                life.turn(Some(Input::Report(name.clone(), report)), 0);
            }
        }
    }

    fn take_orders(&mut self) {
        let Some(wire) = self.some_wire(|wire, is_held| is_held && !wire.orders.is_empty()) else { return };
        let Wire { host, orders, .. } = &mut self.wires[wire];
        for instruction in orders.drain(..self.rng.usize(1..=orders.len())) {
            match instruction {
                Instruction::Start(id, runs_script) => self.hosts[*host].launch(id, runs_script),
                Instruction::Order(order) => self.hosts[*host].obey(&order),
            }
        }
    }

    /// One end of a connection finds that the other is gone.
    fn notice(&mut self) {
        if self.rng.bool() {
            let Some(wire) = self.some_wire(|wire, is_held| is_held && (wire.is_broken || wire.is_closed_by_server))
            else {
                return;
            };
            let host = &mut self.hosts[self.wires[wire].host];
            host.wire = None;
            return host.secure_ends();
        }
        let Some(wire) = self.some_wire(|wire, is_held| !wire.is_closed_by_server && (wire.is_broken || !is_held))
        else {
            return;
        };
        let name = self.hosts[self.wires[wire].host].name.clone();
        if let Some(life) = self.listener(wire) {
            if life.links.close(&name, wire as u64) {
                life.turn(Some(Input::Disconnected(name)), 0);
            }
            self.wires[wire].is_closed_by_server = true;
        }
    }

    fn revive(&mut self, server: usize, host: usize) {
        self.is_cut_off[host] &= self.rng.u8(..3) > 0;
        if !self.hosts[host].has_agent {
            self.hosts[host].start_agent();
        }
        if !self.servers.iter().flatten().any(|life| life.epoch == self.database.epoch) {
            self.take_lead(server);
        }
        if let Some(life) = &mut self.servers[server] {
            life.is_frozen = false;
        }
    }

    fn take_lead(&mut self, server: usize) {
        self.kill_server(server);
        self.servers[server] =
            Some(Server::take_lead(&mut self.database, self.clocks[server].start_server(), self.bug));
        self.last_linked[server] = [0; 3];
    }

    fn kill_server(&mut self, server: usize) {
        let epoch = self.servers[server].take().map(|life| life.epoch);
        self.wires.iter_mut().filter(|wire| Some(wire.epoch) == epoch).for_each(|wire| wire.is_closed_by_server = true);
    }
}

//! A node: its agent, which is the real protocol, over a disk that a power cut can tear, and its shepherds.

use crate::Bug;
use pawl_model::job::{Ending, Failure, Outcome, Process, RunId, Symptom};
use pawl_model::message::{Control, Order, Report};
use pawl_model::node::{Contact, HostFacts, Key};
use pawl_model::value::Value;
use pawl_model::{Name, Time};
use pawl_protocol::{Attempt, Attempts, Node, Remains};
use std::collections::{BTreeMap, VecDeque};

#[derive(Default)]
struct Record {
    boot: u32,
    is_launched: bool,
    end: Option<(Ending, Time)>,
    is_synced: bool,
    /// The seconds for which an agent has run since the end was written.
    watched: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shepherd {
    Starting,
    Watching,
    /// It was killed, and its script runs on.
    Dead,
}

/// Why a node fails every start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sickness {
    /// The agent's own checks find these two. With the first it cannot even record a job.
    FullSpool,
    BadTemporaryFolder,
    NoNameService,
    PrologueExits1,
    PrologueExits2,
}

struct Part {
    shepherd: Shepherd,
    runs_script: bool,
    is_told_to_stop: bool,
}

/// What has really happened on a node, whatever anyone believes.
#[derive(Debug)]
pub enum Deed {
    Began(RunId),
    Finished(RunId, i32),
    /// The power failed before an agent had had two seconds with this end.
    Exposed(RunId),
}

#[derive(Default)]
pub struct Host {
    pub name: Name,
    pub bug: Option<Bug>,
    pub now: Time,
    pub has_agent: bool,
    /// The agent's connection.
    pub wire: Option<usize>,
    pub told: Vec<Report>,
    pub deeds: Vec<Deed>,
    pub sickness: Option<Sickness>,
    /// What the agent last told the server is wrong.
    failed_check: Option<String>,
    boot: u32,
    epoch: u64,
    attempts: Attempts<()>,
    records: BTreeMap<RunId, Record>,
    parts: BTreeMap<RunId, Part>,
    /// From the shepherds to the agent. None says that one has gone.
    news: VecDeque<(RunId, Option<Report>)>,
}

impl Host {
    pub fn new(name: &str, bug: Option<Bug>) -> Self {
        Self { name: name.into(), bug, has_agent: true, ..Self::default() }
    }

    pub fn scripts(&self) -> impl Iterator<Item = RunId> {
        self.parts.iter().filter(|(_, part)| part.runs_script && part.shepherd != Shepherd::Starting).map(|(id, _)| *id)
    }

    pub fn is_clean(&self) -> bool {
        self.records.is_empty() && self.parts.is_empty()
    }

    pub fn introduce(&mut self) {
        let resources = [("ncpus", Value::count(2)), ("host", Value::text(&*self.name))].into_iter().collect();
        let facts = HostFacts { resources, boot: self.boot.to_string().into(), ..HostFacts::default() };
        let contact = Contact { key: Key([self.name.as_bytes()[1]; 32]), ..Contact::default() };
        self.greet(|runs| Report::Present { facts, contact, is_local: true, runs, released: Vec::new(), enrol: true });
        self.tell(Report::Health(self.failed_check.clone()));
    }

    fn check_self(&mut self) {
        if matches!(self.sickness, Some(Sickness::FullSpool | Sickness::BadTemporaryFolder)) {
            self.fail_check("a disk is bad");
        } else if self.failed_check.take().is_some() {
            self.tell(Report::Health(None));
        }
    }

    fn failure_to_start(&self) -> Option<Failure> {
        let sickness = self.sickness?;
        let why = format!("{sickness:?}");
        Some(match sickness {
            _ if self.bug == Some(Bug::BlamesTheJob) => Failure::of_job(why),
            Sickness::FullSpool | Sickness::BadTemporaryFolder => Failure::of_node(why),
            Sickness::NoNameService => Failure::temporary(Symptom::Account, why),
            Sickness::PrologueExits1 => Failure::permanent(Symptom::Prologue, why),
            Sickness::PrologueExits2 => Failure::temporary(Symptom::Prologue, why),
        })
    }

    pub fn launch(&mut self, id: RunId, runs_script: bool) {
        self.start(id, Attempt::default(), |host| {
            if let Some(failure) = host.failure_to_start().filter(|_| host.sickness == Some(Sickness::FullSpool)) {
                return Err(failure);
            }
            if host.bug != Some(Bug::LaunchesUnrecorded) {
                host.records.insert(id, Record { boot: host.boot, ..Record::default() });
            }
            host.parts.insert(id, Part { shepherd: Shepherd::Starting, runs_script, is_told_to_stop: false });
            Ok(())
        });
    }

    pub fn obey(&mut self, order: &Order) {
        match order {
            Order::Forget(id) => self.forget(*id),
            Order::Control(id, Control::Stop { .. }) => {
                self.parts.entry(*id).and_modify(|part| part.is_told_to_stop = true);
            }
            _ => {}
        }
    }

    fn choose(&self, choice: usize) -> Option<RunId> {
        self.parts.keys().nth(choice % self.parts.len().max(1)).copied()
    }

    /// One shepherd takes its next step. A script that may end exits with `code`.
    pub fn work(&mut self, choice: usize, code: Option<i32>) {
        let Some(id) = self.choose(choice) else { return };
        let failure = self.failure_to_start();
        let part = self.parts.get_mut(&id).unwrap();
        let ending = match (part.shepherd, code.filter(|_| part.runs_script)) {
            (Shepherd::Starting, _) if failure.is_some() => failure.unwrap().into(),
            (Shepherd::Starting, _) => {
                part.shepherd = Shepherd::Watching;
                self.records.entry(id).and_modify(|record| record.is_launched = true);
                if part.runs_script {
                    self.deeds.push(Deed::Began(id));
                }
                return self.news.push_back((id, Some(Report::Started(id, Process::default()))));
            }
            (Shepherd::Watching, Some(code)) => {
                self.deeds.push(Deed::Finished(id, code));
                Ending::bare(Outcome::Exited(code))
            }
            (Shepherd::Watching, None) if part.is_told_to_stop => {
                Ending { stopped: true, ..Ending::bare(Outcome::Signalled(15)) }
            }
            _ => return,
        };
        self.parts.remove(&id);
        self.records.entry(id).and_modify(|record| record.end = Some((ending.clone(), self.now)));
        self.news.extend([(id, Some(Report::Ended(id, ending))), (id, None)]);
        if !self.has_agent {
            self.sync(id);
        }
    }

    pub fn read_news(&mut self) {
        match self.news.pop_front().filter(|_| self.has_agent) {
            Some((id, Some(report))) => self.hear(id, report),
            Some((id, None)) => self.lose_shepherd(id),
            None => {}
        }
    }

    pub fn pass_second(&mut self) {
        self.now += 1;
        if self.has_agent {
            while !self.news.is_empty() {
                self.read_news();
            }
            self.secure_ends();
            self.check_self();
            self.records.values_mut().filter(|record| record.end.is_some()).for_each(|record| record.watched += 1);
        }
    }

    pub fn kill_shepherd(&mut self, choice: usize) {
        let Some(id) = self.choose(choice) else { return };
        self.parts.entry(id).and_modify(|part| {
            part.runs_script &= part.shepherd != Shepherd::Starting;
            part.shepherd = Shepherd::Dead;
        });
        self.news.push_back((id, None));
    }

    pub fn kill_agent(&mut self) {
        self.has_agent = false;
        self.wire = None;
        self.attempts.clear();
        self.failed_check = None;
    }

    pub fn start_agent(&mut self) {
        self.has_agent = true;
        self.news.clear();
        for id in self.records.keys().copied().collect::<Vec<_>>() {
            self.recover(id, Attempt::default());
        }
    }

    /// Of a record that was not synced, all, a part or nothing is left.
    pub fn cut_power(&mut self, rng: &mut fastrand::Rng) {
        self.kill_agent();
        self.parts.clear();
        self.boot += 1;
        self.records.retain(|id, record| {
            let is_exposed = !record.is_synced && record.end.is_some() && record.watched < 3;
            if is_exposed {
                self.deeds.push(Deed::Exposed(*id));
            }
            record.end.take_if(|_| !record.is_synced && rng.bool());
            // What has come through is on the disk now.
            std::mem::replace(&mut record.is_synced, true) || rng.bool()
        });
    }
}

impl Node for Host {
    type Own = ();

    fn attempts(&mut self) -> &mut Attempts<()> {
        &mut self.attempts
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn now(&self) -> Time {
        self.now
    }

    fn has_server(&self) -> bool {
        self.wire.is_some()
    }

    fn epoch(&self) -> u64 {
        self.epoch
    }

    fn keep_epoch(&mut self, epoch: u64) {
        self.epoch = epoch;
    }

    fn tell(&mut self, report: Report) {
        self.told.extend(self.wire.map(|_| report));
    }

    fn examine(&mut self, id: RunId) -> Remains {
        if let Some(part) = self.parts.get(&id).filter(|part| part.shepherd != Shepherd::Dead) {
            let has_begun = part.shepherd == Shepherd::Watching;
            if has_begun {
                self.news.push_back((id, Some(Report::Started(id, Process::default()))));
            }
            return Remains::Unsettled;
        }
        self.parts.remove(&id);
        match self.records.get(&id) {
            Some(Record { end: Some((ending, at)), .. }) => Remains::End(Box::new(ending.clone()), *at),
            Some(record) if record.boot == self.boot && record.is_launched => Remains::Orphans,
            Some(record) if record.boot == self.boot => Remains::Unlaunched,
            _ => Remains::OfEarlierBoot,
        }
    }

    fn sync(&mut self, id: RunId) -> bool {
        self.records.entry(id).and_modify(|record| record.is_synced |= self.bug != Some(Bug::NeverSyncsEnds));
        true
    }

    fn erase(&mut self, id: RunId) {
        self.records.remove(&id);
    }

    fn fail_check(&mut self, why: &str) {
        if self.failed_check.replace(why.into()).is_none() {
            self.tell(Report::Health(self.failed_check.clone()));
        }
    }

    fn notice_end(&mut self, _: RunId, _: &Ending) {}
}

//! A real core with two nodes, since the server reads selections, limits, formulas and calendars only as it uses them.

use crate::{DIALECTS, NOW, audience, draft, words};
use pawl_core::{Core, Effect, InitialState, Input, Now, Output};
use pawl_dialect::qmgr::{self, Directive};
use pawl_model::Dialect;
use pawl_model::attribute::Catalog;
use pawl_model::id::JobRef;
use pawl_model::job::Process;
use pawl_model::message::{Action, Command, Reply, Report, Token, Verb};
use pawl_model::node::{Contact, HostFacts, Key};
use pawl_testing::{Disk, caller};

pub struct TestCluster {
    core: Core,
    disk: Disk,
    now: Now,
    tokens: u64,
}

impl TestCluster {
    pub fn new() -> Self {
        let mut disk = Disk::default();
        let now = Now { unix: NOW, ..Now::default() };
        let mut out = Output::default();
        let initial = InitialState { name: "head".into(), dialect: Dialect::OpenPbs, by_root: true };
        let core = Core::new(disk.load(), &initial, now, &mut out);
        for change in out.changes {
            disk.apply(change);
        }
        let mut own = Self { core, disk, now, tokens: 0 };
        for (key, name) in [(1, "n1"), (2, "n2")] {
            let size = [("ncpus", "4"), ("mem", "8gb"), ("ngpus", "2"), ("host", name)];
            let resources = size
                .map(|(name, text)| (pawl_model::Name::from(name), Catalog::default().parse("", name, text).unwrap()));
            let facts = HostFacts { resources: resources.into_iter().collect(), ..HostFacts::default() };
            let contact = Contact { key: Key([key; 32]), ..Contact::default() };
            let report =
                Report::Present { facts, contact, is_local: true, runs: Vec::new(), released: Vec::new(), enrol: true };
            own.apply(Some(Input::Report(name.into(), report)));
        }
        own
    }

    fn apply(&mut self, input: Option<Input>) -> Option<Reply> {
        let mut out = Output::default();
        let reply = input.and_then(|input| self.core.handle(input, &self.disk, self.now, &mut out));
        self.core.advance(&self.disk, self.now, &mut out);
        self.core.cluster().self_check();
        for change in out.changes {
            self.disk.apply(change);
        }
        for effect in out.effects {
            if let Effect::Start(node, job) = effect {
                let report = Report::Started(job.run_id(), Process::default());
                let mut later = Output::default();
                self.core.handle(Input::Report(node, report), &self.disk, self.now, &mut later);
                for change in later.changes {
                    self.disk.apply(change);
                }
            }
        }
        reply
    }

    /// Sends a command. If it submits a job, the job's `pawl why` and `qstat -f` are formatted too.
    pub fn send(&mut self, user: &str, command: Command) {
        self.tokens += 1;
        let reply = self.apply(Some(Input::Command(caller(user), Token(0, self.tokens), command)));
        let Some(Reply::Submitted { id, .. }) = reply else { return };
        let cluster = self.core.cluster();
        let found = cluster
            .find(id, &self.disk)
            .unwrap()
            .map(|job| pawl_core::Reader::new(cluster, &caller(user), self.now.unix).why(job));
        for found in found.into_iter().flatten() {
            pawl_dialect::why::lines(&found, "head", self.now.unix);
            for dialect in DIALECTS {
                pawl_dialect::status::job::status(&found.view, &audience(dialect)).full("Job Id: ", Some(dialect));
            }
        }
    }

    fn manage(&mut self, text: &str) {
        let Ok(Directive::Request(qmgr::Request { verb, object, names, edits, .. })) = qmgr::parse(text) else {
            return;
        };
        let verb = match verb {
            qmgr::Verb::Create => Verb::Create,
            qmgr::Verb::Delete => Verb::Delete,
            _ => Verb::Set,
        };
        self.send("admin", Command::Manage { verb, object, name: names.first().cloned().unwrap_or_default(), edits });
    }

    /// Lines of `qsub OPTIONS`, `qalter JOB OPTIONS`, `qdel JOB` and `wait SECONDS`. All others are for `qmgr`.
    pub fn follow(&mut self, lines: &str) {
        for line in lines.lines().take(24) {
            let (verb, rest) = line.split_once(' ').unwrap_or_default();
            let (job, options) = rest.split_once(' ').unwrap_or((rest, ""));
            let act = |action| Some(Command::Act { jobs: vec![JobRef::parse(job)?], action });
            let command = match verb {
                "qsub" => draft(Dialect::OpenPbs, &words(rest), b"true"),
                "qdel" => act(Action::Delete(Default::default())),
                "qalter" => match draft(Dialect::Torque, &words(options), b"true") {
                    Some(Command::Submit(submission)) => act(Action::Alter(submission.edits)),
                    _ => None,
                },
                "wait" => {
                    let seconds: u32 = rest.parse().unwrap_or(1);
                    self.now.unix += i64::from(seconds);
                    self.now.uptime += u64::from(seconds);
                    self.apply(None);
                    None
                }
                _ => {
                    for directive in qmgr::split(line) {
                        self.manage(directive);
                    }
                    None
                }
            };
            if let Some(command) = command {
                self.send("anna", command);
            }
        }
    }
}

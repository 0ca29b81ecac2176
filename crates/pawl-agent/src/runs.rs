//! The attempts on this node, from the order to start until the server has stored their end.
//!
//! An attempt is recorded before its shepherd exists, and the shepherd's socket is made before the
//! shepherd. So whenever the agent is killed, its successor can tell three cases apart: the socket
//! answers, the record says that the job was launched, or the job never was.

use crate::{Agent, Event, link};
use anyhow::Context;
use pawl_model::peer::{Key, Peer};
use pawl_model::run::{Control, Ending, Launch, Outcome, Process, Report, RunId, Usage};
use pawl_model::{Name, Time};
use pawl_shepherd::errand::{Scope, Warrant};
use pawl_shepherd::record::{self, Entry, RunRecord, Spec};
use pawl_wire::{frame, keys};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use tokio::net::UnixStream;
use tokio::sync::mpsc::UnboundedSender;

pub const SCRATCH: &str = "/var/tmp";

/// Who may reach into a run, and where else it runs.
#[derive(Default)]
pub struct Grant {
    user: Name,
    is_root: bool,
    pub secret: Key,
    pub party: Vec<Peer>,
}

#[derive(Default)]
struct Run {
    full_id: String,
    grant: Grant,
    shepherd: Option<UnboundedSender<Control>>,
    process: Option<Process>,
    usage: Usage,
    end: Option<(Ending, Time)>,
}

#[derive(Default)]
pub struct Runs(BTreeMap<RunId, Run>);

impl Run {
    fn of(launch: &Launch) -> Self {
        let grant = Grant {
            user: launch.user.clone(),
            is_root: launch.is_root,
            secret: launch.secret,
            party: launch.party.clone(),
        };
        Self { full_id: launch.full_id.clone(), grant, ..Self::default() }
    }
}

impl Runs {
    /// None once the run has ended.
    pub fn grant(&self, id: RunId) -> Option<&Grant> {
        self.0.get(&id).filter(|run| run.end.is_none()).map(|run| &run.grant)
    }

    /// A user's runs that have not ended.
    pub fn of(&self, user: &str) -> impl Iterator<Item = (RunId, &Grant)> {
        self.0.keys().filter_map(|id| Some((*id, self.grant(*id)?))).filter(move |(_, grant)| *grant.user == *user)
    }

    /// Whether every end is on disk: on the server's if that is there to be told, else on this one.
    pub fn are_settled(&self, has_server: bool) -> bool {
        self.0.values().all(|run| !has_server && run.end.is_some())
    }

    pub fn users(&self) -> impl Iterator<Item = &Name> {
        self.0.values().map(|run| &run.grant.user)
    }

    pub fn warrant_for_logs(&self, id: RunId) -> Option<Warrant> {
        let (Grant { user, is_root, .. }, process) = (self.grant(id)?, self.0.get(&id)?.process.as_ref()?);
        let mut paths = vec![process.output.clone(), process.error.clone()];
        paths.dedup();
        Some(Warrant { user: user.clone(), is_root: *is_root, scope: Scope::Logs(paths) })
    }

    pub fn ids(&self) -> Vec<RunId> {
        self.0.keys().copied().collect()
    }

    /// What a server that has just connected does not know.
    pub fn reports(&self) -> impl Iterator<Item = Report> {
        self.0.iter().filter_map(|(id, run)| match &run.end {
            Some((ending, at)) => {
                Some(Report::Ended(*id, Ending { age: (pawl_host::now() - at).max(0) as u64, ..ending.clone() }))
            }
            None => Some(Report::Started(*id, run.process.clone()?)),
        })
    }

    pub fn control(&self, id: RunId, control: Control) {
        if let Some(shepherd) = self.0.get(&id).and_then(|run| run.shepherd.as_ref()) {
            let _ = shepherd.send(control);
        }
    }
}

fn socket_of(record: &Path) -> PathBuf {
    record.with_extension("sock")
}

fn remove(record: &Path) {
    let _ = (
        std::fs::remove_dir_all(record::tasks(record)),
        std::fs::remove_file(socket_of(record)),
        std::fs::remove_file(record),
    );
}

impl Agent {
    pub(crate) fn record_path(&self, id: RunId) -> PathBuf {
        self.folder.runs().join(format!("{}-{}.run", id.job, id.attempt))
    }

    pub(crate) fn start(&mut self, launch: Launch) {
        let id = launch.run;
        if self.runs.0.contains_key(&id) {
            return;
        }
        self.runs.0.insert(id, Run::of(&launch));
        if let Err(error) = self.spawn_shepherd(launch) {
            self.end_without_shepherd(id, Outcome::Lost(format!("node {} could not start it: {error:#}", self.name)));
        }
    }

    fn spawn_shepherd(&mut self, launch: Launch) -> anyhow::Result<()> {
        let (id, path) = (launch.run, self.record_path(launch.run));
        let spec = Spec {
            format: record::FORMAT,
            scratch: Path::new(SCRATCH).join(format!(
                "pbs.{}.{:.12}",
                launch.full_id.replace('[', "-").replace(']', ""),
                keys::digest(&launch.secret.0)
            )),
            cookie: format!("{:032X}", pawl_host::random()?),
            boot: self.facts.boot.clone(),
            node: self.hub.settings.name.clone(),
            home: self.hub.settings.home.0.clone(),
            usecp: self.config.usecp.clone(),
            launch,
        };
        remove(&path);
        record::Writer::open(&path)
            .and_then(|mut record| record.append(&Entry::Spec(Box::new(spec))))
            .context("cannot record the job")?;
        let listener = pawl_host::socket::bind(&socket_of(&path))?;
        let stream = link::connect(&socket_of(&path))?;
        // This very program, even if its file has since been replaced. Tokio reaps the child.
        let mut command = tokio::process::Command::new("/proc/self/exe");
        command.arg0("pawl-shepherd").arg(&path).stdin(std::os::fd::OwnedFd::from(listener)).stdout(Stdio::null());
        let mut child = command.spawn().context("cannot start a shepherd")?;
        tokio::spawn(async move { child.wait().await });
        self.attach(id, stream);
        Ok(())
    }

    fn attach(&mut self, id: RunId, stream: UnixStream) {
        let (reader, writer) = stream.into_split();
        self.runs.0.entry(id).or_default().shepherd = Some(frame::spawn_sender(writer));
        let events = self.hub.events.clone();
        tokio::spawn(async move {
            let mut reader = tokio::io::BufReader::new(reader);
            while let Ok(report) = frame::receive(&mut reader, frame::ANY).await {
                let _ = events.send(Event::FromShepherd(report));
            }
            events.send(Event::ShepherdGone(id))
        });
    }

    /// Takes over what an earlier agent left.
    pub(crate) fn recover(&mut self) -> anyhow::Result<()> {
        for entry in std::fs::read_dir(self.folder.runs())? {
            let path = entry?.path();
            if path.extension().is_none_or(|extension| extension != "run") {
                continue;
            }
            // Connecting comes first: a shepherd that does not answer has written all that it ever will.
            let stream = link::connect(&socket_of(&path));
            let record = RunRecord::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            // A reboot may have lost the end of a record, so only this boot's can prove that nothing was launched.
            let may_have_run = |spec: &Spec| stream.is_ok() || record.launched || spec.boot != self.facts.boot;
            let Some(Spec { launch, .. }) = record.spec.filter(may_have_run) else {
                remove(&path);
                continue;
            };
            self.runs.0.insert(launch.run, Run { process: record.process, ..Run::of(&launch) });
            match stream {
                Ok(stream) => self.attach(launch.run, stream),
                Err(_) => self.on_shepherd_gone(launch.run),
            }
        }
        Ok(())
    }

    pub(crate) fn on_report(&mut self, report: Report) {
        let (Report::Started(id, _) | Report::Used(id, _) | Report::Ended(id, _)) = report else { return };
        let Some(run) = self.runs.0.get_mut(&id) else { return };
        match &report {
            Report::Started(_, process) if run.process.is_none() => {
                self.log.write("Job", &run.full_id, &format!("Started, pid = {}", process.session));
                run.process = Some(process.clone());
            }
            Report::Used(_, usage) => run.usage = *usage,
            Report::Ended(_, ending) => {
                self.log.write("Job", &run.full_id, &format!("Ended: {:?}", ending.outcome));
                ending.undelivered.iter().for_each(|why| self.log.write("Job", &run.full_id, why));
                run.end = Some((ending.clone(), pawl_host::now().saturating_sub_unsigned(ending.age)));
                if self.server.is_none() {
                    self.sync_end(id);
                }
            }
            _ => {}
        }
        self.tell(report);
    }

    pub(crate) fn on_shepherd_gone(&mut self, id: RunId) {
        if self.runs.0.get(&id).is_none_or(|run| run.end.is_some()) {
            return;
        }
        let path = self.record_path(id);
        // A shepherd hangs up on an agent that is slow to read.
        if let Ok(stream) = link::connect(&socket_of(&path)) {
            return self.attach(id, stream);
        }
        let record = RunRecord::read(&path).unwrap_or_default();
        match (record.end, record.spec) {
            (Some((ending, at)), _) => {
                self.on_report(Report::Ended(id, Ending { age: (pawl_host::now() - at).max(0) as u64, ..ending }))
            }
            (None, Some(spec)) if spec.boot == self.facts.boot => {
                pawl_shepherd::kill_orphans(&spec.cookie);
                self.end_without_shepherd(id, Outcome::Lost(format!("its shepherd on node {} died", self.name)));
            }
            (None, _) => self.end_without_shepherd(id, Outcome::Lost(format!("node {} restarted", self.name))),
        }
    }

    fn end_without_shepherd(&mut self, id: RunId, outcome: Outcome) {
        let (usage, process) = self.runs.0.get(&id).map(|run| (run.usage, run.process.clone())).unwrap_or_default();
        self.on_report(Report::Ended(id, Ending { usage, process, ..Ending::bare(outcome) }));
    }

    /// An end that the server cannot be told must survive a power cut here, or the job would run again.
    fn sync_end(&mut self, id: RunId) {
        if let Err(error) = record::Writer::open(&self.record_path(id)).and_then(|record| record.sync()) {
            self.note(&format!("cannot sync the end of job {}: {error}", id.job));
        }
    }

    pub(crate) fn sync_ends(&mut self) {
        let ended: Vec<RunId> = self.runs.0.iter().filter(|(_, run)| run.end.is_some()).map(|(id, _)| *id).collect();
        ended.into_iter().for_each(|id| self.sync_end(id));
    }

    pub(crate) fn forget(&mut self, id: RunId) {
        if self.runs.0.get(&id).is_some_and(|run| run.end.is_some()) {
            self.runs.0.remove(&id);
            remove(&self.record_path(id));
        }
    }
}

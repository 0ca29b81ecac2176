//! The attempts on this node, from the order to start until the server has stored their end.
//!
//! An attempt is recorded and its socket made before any shepherd hears of
//! it. So whenever the agent is killed, its successor can tell three cases apart: the socket
//! answers, the record says that the job was launched, or the job never was.

use crate::machine::Machine;
use crate::{Agent, Event, link};
use anyhow::Context;
use pawl_model::launch::Launch;
use pawl_model::peer::{Key, Peer};
use pawl_model::run::{Control, Ending, Outcome, Process, Report, RunId, Usage};
use pawl_model::{Name, Time};
use pawl_model::{checkpoint::Image, id::JobId, launch::Allotment};
use pawl_shepherd::cgroup::Folder;
use pawl_shepherd::errand::{Scope, Warrant};
use pawl_shepherd::record::{self, Entry, RunRecord, Spec};
use pawl_wire::{frame, keys};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Instant;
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
    pub is_party_whole: bool,
}

#[derive(Default)]
struct Run {
    full_id: String,
    grant: Grant,
    shepherd: Option<UnboundedSender<Control>>,
    process: Option<Process>,
    usage: Usage,
    allotment: Allotment,
    cgroup: Option<Folder>,
    /// The ids of its GPUs, and when they were last looked at.
    gpus: (Vec<String>, Option<Instant>),
    end: Option<(Ending, Time)>,
}

#[derive(Default)]
pub struct Runs(BTreeMap<RunId, Run>);

impl Run {
    fn of(launch: &Launch, machine: &Machine) -> Self {
        let grant = Grant {
            user: launch.user.clone(),
            is_root: launch.is_root,
            secret: launch.secret,
            party: launch.party.clone(),
            is_party_whole: launch.party.len() == launch.seat.1,
        };
        let gpus = (machine.gpus_of(&launch.allotment).map(|gpu| gpu.id.clone()).collect(), Some(Instant::now()));
        let usage = launch.resumes.as_ref().map(|image| image.usage).unwrap_or_default();
        Self {
            full_id: launch.full_id.clone(),
            grant,
            allotment: launch.allotment.clone(),
            gpus,
            usage,
            ..Self::default()
        }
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

    pub fn use_gpus(&self) -> bool {
        self.0.values().any(|run| run.end.is_none() && !run.gpus.0.is_empty())
    }

    /// A GPU has one job at a time, so all its load is that job's.
    pub fn count_gpu_usage(&mut self, loads: &HashMap<String, (u64, u64)>) {
        for run in self.0.values_mut().filter(|run| run.end.is_none()) {
            let own = || run.gpus.0.iter().filter_map(|id| loads.get(id));
            let (percent, bytes): (u64, u64) = (own().map(|load| load.0).sum(), own().map(|load| load.1).sum());
            let elapsed = run.gpus.1.replace(Instant::now()).map_or(0, |last| last.elapsed().as_millis() as u64);
            run.usage.gpu_ms += elapsed * percent / 100;
            run.usage.gpu_memory = run.usage.gpu_memory.max(bytes);
        }
    }

    /// Whether its cgroup is there for others to join.
    pub fn has_begun(&self, id: RunId) -> bool {
        self.0.get(&id).is_some_and(|run| run.process.is_some())
    }

    /// Each process is a number and a start time. They are confined by the time that this returns.
    pub fn adopt(&self, id: RunId, processes: Vec<(i32, u64)>) -> std::io::Result<()> {
        let is_same = |(pid, start): &&(i32, u64)| {
            procfs::process::Process::new(*pid)
                .and_then(|process| process.stat())
                .is_ok_and(|stat| stat.starttime == *start)
        };
        if let Some(folder) = self.0.get(&id).and_then(|run| run.cgroup.as_ref()) {
            processes.iter().filter(is_same).try_for_each(|(pid, _)| folder.open().admit(*pid))?;
        }
        self.control(id, Control::Adopt(processes));
        Ok(())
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

    fn image_path(&self, job: JobId) -> PathBuf {
        self.folder.images().join(job.to_string())
    }

    pub(crate) fn discard(&mut self, job: JobId, image: Image) {
        let (path, hub) = (self.image_path(job), self.hub.clone());
        tokio::task::spawn_blocking(move || {
            if !pawl_shepherd::discard_image(&path, image.scratch.as_ref()) {
                let said = format!("job {job} will not be resumed, and its files are kept in {}", image.scratch);
                hub.send(Event::Call(Box::new(move |agent| agent.note(&said))));
            }
        });
    }

    pub(crate) fn pin(&mut self, id: RunId, cpus: Vec<u32>) {
        let pinned =
            self.runs.0.get(&id).and_then(|run| self.machine.cpus(&Allotment { cpus, ..run.allotment.clone() }));
        pinned.into_iter().for_each(|pinned| self.runs.control(id, Control::Pin(pinned.cpus)));
    }

    pub(crate) fn start(&mut self, launch: Launch) {
        let id = launch.run;
        if self.runs.0.contains_key(&id) {
            return;
        }
        self.runs.0.insert(id, Run::of(&launch, &self.machine));
        if let Err(error) = self.spawn_shepherd(launch) {
            self.end_without_shepherd(id, Outcome::Lost(format!("node {} could not start it: {error:#}", self.name)));
        }
    }

    fn spawn_shepherd(&mut self, launch: Launch) -> anyhow::Result<()> {
        let (id, path, user) = (launch.run, self.record_path(launch.run), launch.user.clone());
        let (terms, cookie) = (self.machine.terms(&launch.allotment), format!("{:032X}", pawl_host::random()?));
        let cgroup = self.machine.cgroups.as_ref().ok().map(|all| {
            all.child(&format!("job.{}.{}.{:.6}", id.job, id.attempt, keys::digest(cookie.as_bytes())), &terms)
        });
        self.runs.0.entry(id).or_default().cgroup = cgroup.clone();
        let spec = Spec {
            record: path.clone(),
            image: self.image_path(id.job),
            site: self.config.site.clone(),
            hooks: self.rounds.hooks.clone(),
            cgroup,
            terms,
            gpu_variables: self.machine.gpu_variables(&launch.allotment),
            can_mount: nix::unistd::geteuid().is_root(),
            format: record::FORMAT,
            scratch: self.config.scratch.as_deref().unwrap_or(SCRATCH.as_ref()).join(format!(
                "pbs.{}.{:.12}",
                launch.full_id.replace('[', "-").replace(']', ""),
                keys::digest(&launch.secret.0)
            )),
            cookie,
            boot: self.machine.boot.clone(),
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
        self.hand_over(user, &path, &listener)?;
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
            let may_have_run = |spec: &Spec| stream.is_ok() || record.launched || spec.boot != self.machine.boot;
            let Some(Spec { launch, cgroup, .. }) = record.spec.filter(may_have_run) else {
                remove(&path);
                continue;
            };
            self.runs.0.insert(launch.run, Run { process: record.process, cgroup, ..Run::of(&launch, &self.machine) });
            match stream {
                Ok(stream) => self.attach(launch.run, stream),
                Err(_) => self.on_shepherd_gone(launch.run),
            }
        }
        Ok(())
    }

    pub(crate) fn on_report(&mut self, mut report: Report) {
        let id = match report {
            Report::Started(id, _)
            | Report::Used(id, _)
            | Report::Ended(id, _)
            | Report::Checkpointed(id, _)
            | Report::Noted(id, _) => id,
            Report::Edit(..) => return self.tell(report),
            _ => return,
        };
        let Some(run) = self.runs.0.get_mut(&id) else { return };
        if let Report::Used(_, usage) | Report::Ended(_, Ending { usage, .. }) = &mut report {
            (usage.gpu_ms, usage.gpu_memory) = (run.usage.gpu_ms, run.usage.gpu_memory);
        }
        match &report {
            Report::Started(_, process) if run.process.is_none() => {
                self.log.write("Job", &run.full_id, &format!("Started, pid = {}", process.session));
                run.process = Some(process.clone());
            }
            Report::Used(_, usage) => run.usage = *usage,
            Report::Noted(_, line) => return self.log.write("Job", &run.full_id, line),
            Report::Ended(_, ending) => {
                self.log.write("Job", &run.full_id, &format!("Ended: {:?}", ending.outcome));
                ending.undelivered.iter().for_each(|why| self.log.write("Job", &run.full_id, why));
                run.end = Some((ending.clone(), pawl_host::now().saturating_sub_unsigned(ending.age)));
                if self.server.is_none() {
                    self.sync_end(id);
                }
                if self.config.checks_at_end || matches!(ending.outcome, Outcome::Postponed(_)) {
                    self.check_health(std::time::Duration::ZERO);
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
            (None, Some(spec)) if spec.boot == self.machine.boot => {
                spec.cgroup().inspect(|cgroup| cgroup.demolish());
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

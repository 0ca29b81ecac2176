//! The records and sockets of attempts, through which the agent plays its part in the protocol.
//!
//! An attempt's socket is made before any shepherd hears of it, and answers for as long as one could still write to
//! the record. Beyond that it answers only if the agent knows the end, and so does not ask.

use crate::Agent;
use crate::Event;
use crate::net::server as link;
use crate::state::runs::Run;
use anyhow::Context;
use pawl_model::Time;
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Image, Outcome, RunId};
use pawl_model::message::{Control, Launch, LocalAllocation, Report};
use pawl_protocol::{Attempt, Attempts, Node, Remains};
use pawl_shepherd::record::{self, Entry, RunRecord, Spec};
use pawl_wire::agent::ToServer;
use pawl_wire::{frame, keys};
use std::path::{Path, PathBuf};
use tokio::net::UnixStream;

pub const SCRATCH: &str = "/var/tmp";

pub fn socket_of(record: &Path) -> PathBuf {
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
        let path = self.image_path(job);
        let hub = self.hub.clone();
        tokio::task::spawn_blocking(move || {
            if !pawl_shepherd::discard_image(&path, image.scratch.as_ref()) {
                let said = format!("job {job} will not be resumed, and its files are kept in {}", image.scratch);
                hub.send(Event::Call(Box::new(move |agent| agent.note(&said))));
            }
        });
    }

    pub(crate) fn pin(&mut self, id: RunId, cpus: Vec<u32>) {
        let pinned = self
            .runs
            .0
            .get(&id)
            .and_then(|run| self.machine.cpus(&LocalAllocation { cpus, ..run.own.allocation.clone() }));
        pinned.into_iter().for_each(|pinned| self.runs.control(id, Control::Pin(pinned.cpus)));
    }

    pub(crate) fn launch(&mut self, launch: Launch) {
        self.start(launch.run, Run::of(&launch, &self.machine, None), |agent| {
            agent.spawn_shepherd(launch).map_err(|error| format!("{error:#}"))
        });
    }

    fn spawn_shepherd(&mut self, launch: Launch) -> anyhow::Result<()> {
        let id = launch.run;
        let path = self.record_path(launch.run);
        let user = launch.user.clone();
        let terms = self.machine.terms(&launch.allocation);
        let cookie = format!("{:032X}", pawl_host::random()?);
        let cgroup = self.machine.cgroups.as_ref().ok().map(|all| {
            all.child(&format!("job.{}.{}.{:.6}", id.job, id.attempt, keys::digest(cookie.as_bytes())), &terms)
        });
        self.runs.0.entry(id).or_default().own.cgroup = cgroup.clone();
        let cpus = terms.cpus.clone();
        let spec = Spec {
            record: path.clone(),
            image: self.image_path(id.job),
            site: self.config.site.clone(),
            hooks: self.rounds.hooks.clone(),
            cgroup,
            terms,
            gpu_variables: self.machine.gpu_variables(&launch.allocation),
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
        let spare = self.spare_records.take(&path);
        record::Writer::open(&path)
            .and_then(|mut record| record.append(&Entry::Spec(Box::new(spec))))
            .context("cannot record the job")?;
        let listener = spare.map_or_else(|| pawl_host::socket::bind(&socket_of(&path)), Ok)?;
        let stream = link::connect(&socket_of(&path))?;
        self.hand_over(id, user, cpus, &listener)?;
        self.attach(id, stream);
        Ok(())
    }

    fn attach(&mut self, id: RunId, stream: UnixStream) {
        let (reader, writer) = stream.into_split();
        self.runs.0.entry(id).or_default().own.shepherd = Some(frame::spawn_sender(writer));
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
    pub(crate) fn recover_all(&mut self) -> anyhow::Result<()> {
        for entry in std::fs::read_dir(self.folder.runs())? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "run") {
                let record = RunRecord::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
                // After a power cut, a record that was spare may hold an earlier attempt again.
                match record.spec.filter(|spec| self.record_path(spec.launch.run) == path) {
                    Some(Spec { launch, cgroup, .. }) => self.recover(
                        launch.run,
                        Attempt { process: record.process, ..Run::of(&launch, &self.machine, cgroup) },
                    ),
                    None => remove(&path),
                }
            } else if !path.with_extension("run").exists() {
                remove(&path.with_extension("run"));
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
        let Some(run) = self.runs.0.get(&id) else { return };
        if let Report::Started(_, process) | Report::Ended(_, Ending { process: Some(process), .. }) = &report
            && run.process.is_none()
        {
            self.log.write("Job", &run.own.full_id, &format!("Started, pid = {}", process.session));
        }
        match &mut report {
            Report::Used(_, usage) | Report::Ended(_, Ending { usage, .. }) => {
                (usage.gpu_ms, usage.gpu_memory) = (run.usage.gpu_ms, run.usage.gpu_memory)
            }
            Report::Noted(_, line) => return self.log.write("Job", &run.own.full_id, line),
            _ => {}
        }
        self.hear(id, report);
    }

    /// On a thread of its own, since some processes take long to die.
    fn sweep(&self, spec: Spec) {
        let hub = self.hub.clone();
        let id = spec.launch.run;
        tokio::task::spawn_blocking(move || {
            spec.cgroup().inspect(|cgroup| cgroup.demolish());
            pawl_shepherd::kill_orphans(&spec.cookie);
            hub.send(Event::Call(Box::new(move |agent| {
                agent.runs.0.entry(id).and_modify(|run| run.own.is_swept = true);
                agent.lose_shepherd(id);
            })));
        });
    }
}

impl Node for Agent {
    type Own = Run;

    fn attempts(&mut self) -> &mut Attempts<Run> {
        &mut self.runs.0
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn now(&self) -> Time {
        pawl_host::now()
    }

    fn has_server(&self) -> bool {
        self.server.is_some()
    }

    fn epoch(&self) -> u64 {
        self.heads.epoch
    }

    fn keep_epoch(&mut self, epoch: u64) {
        self.heads.epoch = epoch;
        self.store_heads();
        if self.heads.all.len() > 1 {
            self.hub.succession.send_replace(());
        }
    }

    fn tell(&mut self, report: Report) {
        if let Some(server) = &self.server {
            let _ = server.send(ToServer::Report(Box::new(report)));
        }
    }

    fn examine(&mut self, id: RunId) -> Remains {
        let path = self.record_path(id);
        // This comes first: a shepherd that does not answer has written all that it ever will.
        if let Ok(stream) = link::connect(&socket_of(&path)) {
            self.attach(id, stream);
            return Remains::Unsettled;
        }
        let record = RunRecord::read(&path).unwrap_or_default();
        match (record.end, record.spec.filter(|spec| spec.boot == self.machine.boot)) {
            (Some((ending, at)), _) => Remains::End(Box::new(ending), at),
            (None, None) => Remains::OfEarlierBoot,
            (None, Some(_)) if !record.launched => Remains::Unlaunched,
            (None, Some(_)) if self.runs.0.get(&id).is_some_and(|run| run.own.is_swept) => Remains::Orphans,
            (None, Some(spec)) => {
                self.sweep(spec);
                Remains::Unsettled
            }
        }
    }

    fn sync(&mut self, id: RunId) -> bool {
        let synced = record::sync(&self.record_path(id));
        synced.or_else(|error| if error.kind() == std::io::ErrorKind::NotFound { Ok(()) } else { Err(error) }).is_ok()
    }

    fn erase(&mut self, id: RunId) {
        let path = self.record_path(id);
        self.spare_records.keep(id, &path);
        remove(&path);
    }

    fn notice_end(&mut self, id: RunId, ending: &Ending) {
        if let Some(run) = self.runs.0.get(&id) {
            self.log.write("Job", &run.own.full_id, &format!("Ended: {:?}", ending.outcome));
            ending.undelivered.iter().for_each(|why| self.log.write("Job", &run.own.full_id, why));
        }
        if self.config.checks_at_end || matches!(ending.outcome, Outcome::Postponed(_)) {
            self.check_health(std::time::Duration::ZERO);
        }
    }
}

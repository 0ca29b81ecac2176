//! The records and sockets of attempts, through which the agent plays its part in the protocol.
//!
//! An attempt's socket is made before any shepherd hears of it, and answers for as long as one could still write to
//! the record.

use crate::host::gpus::GpuClaim;
use crate::state::runs::Run;
use crate::state::{Agent, Event};
use crate::unix;
use anyhow::Context;
use pawl_model::Time;
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Failure, Image, Outcome, RunId, Symptom};
use pawl_model::message::{Control, Launch, Report};
use pawl_protocol::{Attempts, Node, Remains};
use pawl_shepherd::record::{self, Entry, RunRecord, Spec};
use pawl_shepherd::shared_memory;
use pawl_shepherd::{disk_use, leftovers, self_check};
use pawl_wire::agent::ToServer;
use pawl_wire::{frame, keys};
use std::path::{Path, PathBuf};
use tokio::net::UnixStream;

pub const SCRATCH: &str = "/var/tmp";

/// The reverse of `Agent::record_path`.
fn id_of(record: &Path) -> Option<RunId> {
    let (job, attempt) = record.file_stem()?.to_str()?.split_once('-')?;
    let job = match job.split_once('[') {
        Some((number, index)) => JobId::whole(number.parse().ok()?).element(index.strip_suffix(']')?.parse().ok()?),
        None => JobId::whole(job.parse().ok()?),
    };
    Some(RunId { job, attempt: attempt.parse().ok()? })
}

fn remove(record: &Path) {
    let _ = std::fs::remove_dir_all(record::tasks(record));
    let _ = std::fs::remove_file(record::socket(record));
    let _ = std::fs::remove_file(record);
}

/// In a copy of a home, a record names the processes and folders of the agent that has the original.
fn is_copy(record: &Path, spec: &Spec) -> bool {
    use std::os::unix::fs::MetadataExt;
    let file = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    file(&spec.record).is_some_and(|original| file(record).is_some_and(|own| own != original))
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
        let handle = self.handle.clone();
        tokio::task::spawn_blocking(move || {
            if !pawl_shepherd::discard_image(&path, image.scratch.as_ref()) {
                let said = format!("job {job} will not be resumed, and its files are kept in {}", image.scratch);
                handle.send(Event::Call(Box::new(move |agent| agent.log_node(&said))));
            }
        });
    }

    pub(crate) fn pin(&mut self, id: RunId, cpus: Vec<u32>) {
        let held = self.runs.cpus_of_others(id);
        let Some(run) = self.runs.0.get_mut(&id) else { return };
        // Each new connection repeats the numbers, which stand for other CPUs if the node's size has changed since.
        if run.own.is_suspended || run.own.allocation.cpus != cpus {
            run.own.allocation.cpus = cpus;
            let Some(pinned) = self.machine.cpus(&run.own.allocation, &held) else { return };
            run.own.cpus = pinned.cpus;
        }
        let pinned = run.own.cpus.clone();
        if !pinned.is_empty() {
            self.runs.control(id, Control::Pin(pinned));
        }
    }

    pub(crate) fn launch(&mut self, launch: Launch) {
        self.start(launch.run, Run::of(&launch, None), |agent| {
            // The server may have sent this before it heard that the node takes no jobs.
            if let Some(why) = agent.refused_settings().or_else(|| agent.periodic.failed_self_check.clone()) {
                return Err(Failure::of_node(why));
            }
            if let Some(why) = agent.gpu_refusal(launch.run) {
                return Err(Failure::of_node(why));
            }
            agent.spawn_shepherd(launch).map_err(|error| match self_check::check_spool(&agent.folder.runs()) {
                Some(failed) => Failure::of_node(failed.to_string()),
                None => {
                    Failure::temporary(Symptom::Other, format!("node {} could not start it: {error:#}", agent.name))
                }
            })
        });
    }

    fn spawn_shepherd(&mut self, launch: Launch) -> anyhow::Result<()> {
        let id = launch.run;
        let path = self.record_path(launch.run);
        let user = launch.user.clone();
        let held = self.runs.cpus_of_others(id);
        let terms = self.machine.cgroup_limits(&launch.allocation, &held);
        let cookie = format!("{:032X}", pawl_host::random()?);
        let cgroup = self.machine.cgroups.as_ref().ok().map(|all| {
            all.child(&format!("job.{}.{}.{:.6}", id.job, id.attempt, keys::digest(cookie.as_bytes())), &terms)
        });
        let times = self.runs.launch_times(&user);
        if times.owner_busy_since == times.launched {
            shared_memory::begin_busy_period(&path, &user);
        }
        let times = Some(times);
        let promised = self.runs.promises().total();
        let own = &mut self.runs.0.entry(id).or_default().own;
        own.cgroup = cgroup.clone();
        own.cpus = terms.cpus.clone().map(|pinned| pinned.cpus).unwrap_or_default();
        own.times = times;
        own.least_promised = promised;
        self.divide_memory_if_promises_changed();
        let spec = Spec {
            times,
            awaited_memory: self.awaited_memory(&launch.allocation),
            node_memory: self.machine.node_memory(),
            older_files: None,
            record: path.clone(),
            image: self.image_path(id.job),
            site: self.config.site.clone(),
            hooks: self.periodic.hooks.clone(),
            cgroup,
            terms,
            cpu_unit: self.machine.cpu_unit(&launch.allocation, &held),
            gpu_variables: self.machine.gpu_variables(&launch.allocation),
            gpu_variables_outside: self.machine.gpu_access(&launch.allocation).variables_outside_job(),
            agent_open_files: pawl_host::daemon::given_open_files(),
            can_mount: nix::unistd::geteuid().is_root(),
            format: record::FORMAT,
            scratch: self.temporary_folder().join(format!(
                "{}{}.{:.12}",
                disk_use::JOB_FOLDER,
                launch.full_id.replace('[', "-").replace(']', ""),
                keys::digest(&launch.secret.0)
            )),
            cookie,
            boot: self.machine.boot.clone(),
            node: self.handle.settings.name.clone(),
            home: self.handle.settings.home.0.clone(),
            usecp: self.config.usecp.clone(),
            launch,
        };
        record::Writer::open(&path)
            .and_then(|mut record| record.append(&Entry::Spec(Box::new(spec))))
            .context("cannot record the job")?;
        let listener = pawl_host::socket::bind(&record::socket(&path))?;
        let stream = unix::connect(&record::socket(&path))?;
        self.hand_over(id, user, &listener)?;
        self.attach(id, stream);
        Ok(())
    }

    fn attach(&mut self, id: RunId, stream: UnixStream) {
        let (reader, writer) = stream.into_split();
        self.runs.0.entry(id).or_default().own.shepherd = Some(frame::spawn_sender(writer));
        let events = self.handle.events.clone();
        tokio::spawn(async move {
            let mut reader = tokio::io::BufReader::new(reader);
            while let Ok(report) = frame::receive(&mut reader, frame::ANY).await {
                let _ = events.send(Event::FromShepherd(Box::new(report)));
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
                let gpus = record.spec.as_ref().map(GpuClaim::of_record).unwrap_or_default();
                match record.spec {
                    // After a power cut, a record that Pawl 0.1 reused may hold an earlier attempt again.
                    Some(spec) if self.record_path(spec.launch.run) != path || is_copy(&path, &spec) => remove(&path),
                    Some(Spec { launch, cgroup, times, terms, .. }) => {
                        let mut attempt = Run::of(&launch, cgroup);
                        attempt.own.gpus = gpus;
                        attempt.own.cpus = terms.cpus.map(|pinned| pinned.cpus).unwrap_or_default();
                        attempt.process = record.process;
                        attempt.own.released = record.released;
                        attempt.own.times = times;
                        attempt.own.old_resources = record::resources_of_old_job(&path);
                        self.recover(launch.run, attempt);
                    }
                    None => self.recover_damaged(&path),
                }
            } else if !path.with_extension("run").exists() {
                self.recover_damaged(&path.with_extension("run"));
            }
        }
        Ok(())
    }

    /// A socket is made only after its record is whole. Where there is one, the job may have run, and the server must not
    /// take it for a start that never arrived.
    fn recover_damaged(&mut self, record: &Path) {
        match id_of(record).filter(|_| record::socket(record).exists()) {
            Some(id) if self.runs.0.contains_key(&id) => {}
            Some(id) => {
                self.log_node(&format!("the record {} is damaged", record.display()));
                self.recover(id, Run::unknown(id));
            }
            None => remove(record),
        }
    }

    pub(crate) fn on_report(&mut self, mut report: Report) {
        let id = match report {
            Report::Started(id, _)
            | Report::Used(id, _)
            | Report::Unlisted(id, _)
            | Report::Exiting(id)
            | Report::StagingOut(id)
            | Report::UsedByHooks(id, _)
            | Report::ResumeRefused(id)
            | Report::DeletedByHook(id)
            | Report::RerunByHook(id)
            | Report::Ended(id, _)
            | Report::Checkpointed(id, _)
            | Report::Noted(id, _) => id,
            Report::Edit(..) => return self.tell(report),
            _ => return,
        };
        if matches!(report, Report::DeletedByHook(_) | Report::RerunByHook(_)) && !self.has_server() {
            let why = "a hook cannot delete or rerun it while the server is away";
            return self.on_report(Report::Noted(id, why.into()));
        }
        let Some(run) = self.runs.0.get_mut(&id) else { return };
        if let Report::Started(_, process) | Report::Ended(_, Ending { process: Some(process), .. }) = &report
            && run.process.is_none()
        {
            self.log.write("Job", &run.own.full_id, &format!("Started, pid = {}", process.session));
        }
        match &mut report {
            Report::Used(_, usage) | Report::Ended(_, Ending { usage, .. }) => {
                usage.gpu_ms = run.usage.gpu_ms;
                usage.gpu_memory = run.usage.gpu_memory;
            }
            Report::UsedByHooks(_, edits) => run.own.used_by_hooks.clone_from(edits),
            Report::Noted(_, line) => return self.log.write("Job", &run.own.full_id, line),
            _ => {}
        }
        if let Report::Ended(_, ending) = &mut report {
            self.settle_memory_of(id, ending);
        }
        self.hear(id, report);
        self.divide_memory_if_promises_changed();
    }

    /// Until then its records may be copies, whose folders the original uses on a file system that the two share.
    fn is_known_to_be_host(&self) -> bool {
        self.handle.settings.servers.is_empty()
            || (self.heads.accepted == Some(self.machine_id.instance) && self.refusal.is_none())
    }

    /// The server has taken this machine for the host.
    pub(crate) fn on_accepted(&mut self) {
        if self.heads.accepted.replace(self.machine_id.instance) != self.heads.accepted {
            self.store_heads();
        }
        for id in self.runs.ids() {
            if self.runs.0.get(&id).is_some_and(|run| run.own.awaits_acceptance) {
                self.lose_shepherd(id);
            }
        }
    }

    /// Ends the processes of an attempt that has no shepherd, and removes its folder. Either can take long.
    fn clear_leftovers(&self, spec: Spec) {
        let is_of_this_boot = spec.boot == self.machine.boot;
        let handle = self.handle.clone();
        let id = spec.launch.run;
        let process = self.runs.0.get(&id).and_then(|run| run.process.clone());
        tokio::task::spawn_blocking(move || {
            if is_of_this_boot {
                if let Some(cgroup) = spec.cgroup() {
                    cgroup.kill_all();
                }
                pawl_shepherd::kill_orphans(&spec.cookie);
                if let Ok(owner) = pawl_host::account::Account::by_name(&spec.launch.user) {
                    let segments = shared_memory::remove_leftovers(&spec, owner.uid, process.as_ref(), &[]);
                    leftovers::remove_segments(&spec, &segments);
                }
                if let Some(cgroup) = spec.cgroup() {
                    cgroup.destroy();
                }
            }
            let said = leftovers::clear(&spec);
            handle.send(Event::Call(Box::new(move |agent| {
                if let Some(said) = said {
                    agent.log.write("Job", &spec.launch.full_id, &said);
                }
                if let Some(run) = agent.runs.0.get_mut(&id) {
                    run.own.is_cleared = true;
                }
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
            self.handle.succession.send_replace(());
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
        if let Ok(stream) = unix::connect(&record::socket(&path)) {
            self.attach(id, stream);
            return Remains::Unsettled;
        }
        let record = RunRecord::read(&path).unwrap_or_default();
        if let Some((ending, at)) = record.end {
            return Remains::End(Box::new(ending), at);
        }
        let Some(spec) = record.spec else { return Remains::Damaged };
        let is_of_this_boot = spec.boot == self.machine.boot;
        if is_of_this_boot && !record.launched {
            return Remains::Unlaunched;
        }
        let is_host = self.is_known_to_be_host();
        if let Some(run) = self.runs.0.get_mut(&id).filter(|run| !run.own.is_cleared) {
            run.own.awaits_acceptance = !is_host;
            if is_host {
                self.clear_leftovers(spec);
            }
            return Remains::Unsettled;
        }
        if is_of_this_boot { Remains::Orphans } else { Remains::OfEarlierBoot }
    }

    fn fail_check(&mut self, why: &str) {
        self.set_failed_self_check(Some(why.into()));
    }

    fn sync(&mut self, id: RunId) -> bool {
        match record::sync(&self.record_path(id)) {
            Ok(()) => true,
            Err(error) => error.kind() == std::io::ErrorKind::NotFound,
        }
    }

    fn erase(&mut self, id: RunId) {
        remove(&self.record_path(id));
    }

    fn notice_end(&mut self, id: RunId, ending: &Ending) {
        if let Some(run) = self.runs.0.get(&id) {
            // Why a job did not start, or why a file was not copied, can quote its variables. That is for its owner alone.
            let outcome = match &ending.outcome {
                Outcome::NotStarted(_) => "NotStarted".into(),
                outcome => format!("{outcome:?}"),
            };
            self.log.write("Job", &run.own.full_id, &format!("Ended: {outcome}"));
            if let Some((place, _why)) = ending.undelivered.as_ref().and_then(|text| text.split_once(": ")) {
                self.log.write("Job", &run.own.full_id, place);
            }
        }
        if self.config.checks_at_end || matches!(ending.outcome, Outcome::Postponed(_)) {
            self.check_health(std::time::Duration::ZERO);
        }
    }
}

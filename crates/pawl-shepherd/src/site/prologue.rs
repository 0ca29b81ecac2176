//! Prologues and epilogues, with the arguments and exit codes of both originals.

use super::script::{self, ScriptOutput, ScriptResult};
use crate::launch::spawn::InJob;
use crate::launch::{mounts, node_file};
use crate::record::{self, Spec};
use pawl_model::job::{Blame, Failure, Outcome, Symptom, Usage};
use pawl_model::value::{Size, show_duration};
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::process::Command;

/// How the job went, for an epilogue.
#[derive(Clone, Copy)]
pub struct JobEnd<'a> {
    pub outcome: &'a Outcome,
    pub usage: Usage,
    pub session: u32,
}

impl JobEnd<'_> {
    pub fn status(&self) -> i32 {
        match self.outcome {
            Outcome::Exited(code) => *code,
            Outcome::Signalled(signal) => 256 + signal,
            Outcome::FilledNode(_) => 256 + 15,
            Outcome::OutOfMemory(_) => -10,
            Outcome::Exceeded(_) => -11,
            Outcome::Postponed(_) | Outcome::Checkpointed(_) => -3,
            _ => -1,
        }
    }

    pub fn used(&self) -> [(&'static str, String); 4] {
        let [cput, walltime] = [self.usage.cpu_ms, self.usage.wall_ms].map(|time| show_duration(time / 1000));
        let [mem, vmem] = [self.usage.memory, self.usage.virtual_memory].map(|bytes| Size::in_kb(bytes).to_string());
        [("cput", cput), ("mem", mem), ("vmem", vmem), ("walltime", walltime)]
    }
}

fn prepare(mut command: Command, spec: &Spec, end: Option<JobEnd>, node_file: &Path) -> Command {
    let launch = &spec.launch;
    let about = &spec.launch.info;
    command.args([&*launch.full_id, &launch.user, &launch.group, &about.name]);
    command.args(end.map(|end| end.session.to_string())).arg(&launch.resource_list);
    command.args(end.map(|end| end.used().map(|(name, value)| format!("{name}={value}")).join(",")));
    command.args([&*about.queue, &about.account]).args(end.map(|end| end.status().to_string()));
    command
        .env("PBS_JOBID", &launch.full_id)
        .env("PBS_NODEFILE", node_file)
        .env("PBS_NODENUM", launch.node_rank.rank.to_string());
    command.env("PBS_MSHOST", &*launch.nodes[0].name).env("PBS_O_WORKDIR", &*launch.submit_folder);
    command
}

/// `prologue` on the first node and `prologue.parallel` on the others, and so on.
fn find(spec: &Spec, name: &str) -> Option<PathBuf> {
    spec.site.script(&format!("{name}{}", if spec.launch.is_first_node() { "" } else { ".parallel" }))
}

/// Exit code 1 ends the job, unless another node can start it. Any other failure may pass, so the job is tried again.
fn judge(name: &str, spec: &Spec, result: ScriptResult, written: &mut ScriptOutput) -> Result<(), Failure> {
    written.output += &result.written.output;
    written.errors += &result.written.errors;
    let Some(why) = result.failure().map(|why| format!("the {name} on {} {why}", spec.host())) else { return Ok(()) };
    Err(if result.status == Ok(1) {
        Failure::permanent(Symptom::Prologue, why)
    } else {
        Failure::temporary(Symptom::Prologue, why)
    })
}

/// The system's own, as root. It gets a node file that the job cannot change.
pub fn run_system(spec: &Spec, name: &str, end: Option<JobEnd>, written: &mut ScriptOutput) -> Result<(), Failure> {
    let Some(path) = find(spec, name) else { return Ok(()) };
    let folder = record::tasks(&spec.record);
    let nodes = folder.join("nodes");
    let _ = std::fs::create_dir_all(&folder)
        .and_then(|()| node_file::write_nodes(File::create(&nodes)?, &spec.launch.ranks));
    let command = script::trusted(&path).map(|mut command| {
        command.envs(spec.gpu_variables_outside.clone());
        prepare(command, spec, end, &nodes)
    });
    judge(name, spec, script::run_trusted(command, spec.site.seconds()), written)
}

/// The site's `prologue.user` or `epilogue.user`, and the job's own. They are found as root, and run inside the job.
/// They get none of the job's variables, with which its owner could change what the site's script does.
pub struct UserScripts {
    /// The site's lies where the owner cannot look, so it is opened first and run through its descriptor.
    of_site: Option<Result<File, String>>,
    own: Option<PathBuf>,
}

impl UserScripts {
    pub fn prologues(spec: &Spec) -> Self {
        Self::find(spec, "prologue.user", spec.launch.prologue.as_deref())
    }

    pub fn epilogues(spec: &Spec) -> Self {
        Self::find(spec, "epilogue.user", spec.launch.epilogue.as_deref())
    }

    fn find(spec: &Spec, name: &str, own: Option<&str>) -> Self {
        let open =
            |path: PathBuf| script::trusted(&path).and_then(|_| File::open(path).map_err(|error| error.to_string()));
        let own = own.filter(|_| spec.launch.is_first_node());
        Self {
            of_site: find(spec, name).map(open),
            own: own.map(|path| Path::new(&*spec.launch.submit_folder).join(path)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.of_site.is_none() && self.own.is_none()
    }

    /// The job's own alone, and the site's alone.
    pub fn split(self) -> (Self, Self) {
        (Self { of_site: None, own: self.own }, Self { of_site: self.of_site, own: None })
    }

    /// What a child must keep open to run them.
    pub fn descriptor(&self) -> Option<RawFd> {
        Some(self.of_site.as_ref()?.as_ref().ok()?.as_raw_fd())
    }

    /// The site's comes first.
    pub fn run_prologues(&self, job: &InJob, written: &mut ScriptOutput) -> Result<(), Failure> {
        if let Some(path) = self.path_of_site() {
            judge("prologue", job.spec, run_in_job(job, path, None), written)?;
        }
        let Some(path) = &self.own else { return Ok(()) };
        if let Some(symptom) = mounts::symptom_of_missing(job.spec, path) {
            return Err(Failure::permanent(symptom, format!("the job's prologue {} was not found", path.display())));
        }
        let result = run_in_job(job, Ok(path.clone()), None);
        // Trying again would not mend a script of the job's own that cannot be run.
        if let Err(why) = &result.status {
            return Err(Failure::of_job(format!("the job's prologue {why}")));
        }
        judge("prologue", job.spec, result, written).map_err(|failure| Failure { blame: Blame::Job, ..failure })
    }

    /// A failure changes nothing, since the job is over.
    pub fn run_epilogues(&self, job: &InJob, end: JobEnd, written: &mut ScriptOutput) {
        if let Some(path) = &self.own {
            let result = run_in_job(job, Ok(path.clone()), Some(end));
            let trouble = result.status.clone().err();
            let _ = judge("epilogue", job.spec, result, written);
            if let Some(why) = trouble {
                written.errors += &format!("=>> PBS: the job's epilogue {why}\n");
            }
        }
        if let Some(path) = self.path_of_site() {
            let _ = judge("epilogue", job.spec, run_in_job(job, path, Some(end)), written);
        }
    }

    fn path_of_site(&self) -> Option<Result<PathBuf, String>> {
        match self.of_site.as_ref()? {
            Ok(file) => {
                let _ = rustix::io::fcntl_setfd(file, rustix::io::FdFlags::empty());
                Some(Ok(format!("/dev/fd/{}", file.as_raw_fd()).into()))
            }
            Err(why) => Some(Err(why.clone())),
        }
    }
}

fn run_in_job(job: &InJob, path: Result<PathBuf, String>, end: Option<JobEnd>) -> ScriptResult {
    let spec = job.spec;
    let account = &job.owner.account;
    let command = path.and_then(|path| {
        let mut command = prepare(script::plain(&path), spec, end, &spec.scratch.join("nodes"));
        command.env("HOME", &account.home).env("USER", &account.name).env("TMPDIR", spec.scratch.join("tmp"));
        command.envs(spec.gpu_variables.clone());
        job.confine(&mut command).map_err(|error| error.to_string())?;
        Ok(command)
    });
    script::run_trusted(command, spec.site.seconds())
}

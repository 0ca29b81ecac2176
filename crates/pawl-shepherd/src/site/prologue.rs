//! Prologues and epilogues, with the arguments and exit codes of both originals.

use crate::process::owner::Owner;
use crate::record::{self, Spec};
use crate::site::script::{self as site, Ran};
use pawl_model::job::{Outcome, Usage};
use pawl_model::value::{Size, show_duration};
use std::path::{Path, PathBuf};
use std::process::Command;

/// What scripts have written, for the job's output and its errors.
pub type Said = [String; 2];

/// How the job went, for an epilogue.
#[derive(Clone, Copy)]
pub struct End<'a> {
    pub outcome: &'a Outcome,
    pub usage: Usage,
    pub session: u32,
}

impl End<'_> {
    pub fn status(&self) -> i32 {
        match self.outcome {
            Outcome::Exited(code) => *code,
            Outcome::Signalled(signal) => 256 + signal,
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

fn prepare(mut command: Command, spec: &Spec, end: Option<End>, node_file: &Path) -> Command {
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
    command
        .env("PBS_MSHOST", &*launch.nodes[0].name)
        .env("PBS_O_WORKDIR", &*launch.submit_folder)
        .envs(spec.gpu_variables.clone());
    command
}

/// `prologue` on the first node and `prologue.parallel` on the others, and so on.
fn find(spec: &Spec, name: &str) -> Option<PathBuf> {
    spec.site.script(&format!("{name}{}", if spec.launch.position == 0 { "" } else { ".parallel" }))
}

/// Exit code 1 ends the job. Any other failure may pass, so the job is tried again.
fn judge(name: &str, spec: &Spec, ran: Ran, said: &mut Said) -> Result<(), Outcome> {
    said.iter_mut().zip(&ran.said).for_each(|(all, more)| *all += more);
    let Some(why) = ran.failure().map(|why| format!("the {name} on {} {why}", spec.host())) else { return Ok(()) };
    Err(if ran.status == Ok(1) { Outcome::NotStarted(why) } else { Outcome::Postponed(why) })
}

/// The system's own, as root. It gets a node file that the job cannot change.
pub fn run_system(spec: &Spec, name: &str, end: Option<End>, said: &mut Said) -> Result<(), Outcome> {
    let Some(path) = find(spec, name) else { return Ok(()) };
    let node_file = record::tasks(&spec.record).join("nodes");
    let _ = std::fs::create_dir_all(record::tasks(&spec.record))
        .and_then(|()| crate::launch::node_file::write_nodes(std::fs::File::create(&node_file)?, &spec.launch.ranks));
    let ran = site::trusted(&path)
        .map_or_else(Ran::refused, |command| site::run(prepare(command, spec, end, &node_file), spec.site.seconds()));
    judge(name, spec, ran, said)
}

/// The site's `NAME.user`, and the job's own. They are found as root, and run by a child that has become the owner.
pub struct UserScripts {
    name: &'static str,
    /// The site's lies where the owner cannot look, so it is opened first and run through its descriptor.
    of_site: Option<Result<std::fs::File, String>>,
    own: Option<PathBuf>,
}

impl UserScripts {
    pub fn find(spec: &Spec, name: &'static str, own: &Option<String>) -> Self {
        let open = |path: PathBuf| {
            site::trusted(&path).and_then(|_| std::fs::File::open(path).map_err(|error| error.to_string()))
        };
        let own = own.as_ref().filter(|_| spec.launch.position == 0);
        Self {
            name,
            of_site: find(spec, &format!("{name}.user")).map(open),
            own: own.map(|path| Path::new(&*spec.launch.submit_folder).join(path)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.of_site.is_none() && self.own.is_none()
    }

    /// A prologue of the job's own comes after the site's, and its epilogue before.
    pub fn run(self, spec: &Spec, owner: &Owner, end: Option<End>, said: &mut Said) -> Result<(), Outcome> {
        let through_descriptor = |file: &std::fs::File| {
            let _ = rustix::io::fcntl_setfd(file, rustix::io::FdFlags::empty());
            PathBuf::from(format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)))
        };
        let of_site =
            self.of_site.as_ref().map(|opened| (opened.as_ref().map(through_descriptor).map_err(String::clone), false));
        let mut scripts = Vec::from_iter(of_site.into_iter().chain(self.own.map(|path| (Ok(path), true))));
        scripts.sort_by_key(|(_, is_own)| *is_own != end.is_some());
        for (path, is_own) in scripts {
            let ran = path.map_or_else(Ran::refused, |path| {
                let mut command = prepare(site::plain(&path), spec, end, &spec.scratch.join("nodes"));
                command
                    .env("HOME", &owner.account.home)
                    .env("USER", &owner.account.name)
                    .env("TMPDIR", spec.scratch.join("tmp"));

                site::run(command, spec.site.seconds())
            });
            // Trying again would not mend a script of the job's own that cannot be run.
            let ran = match ran.status {
                Err(why) if is_own && end.is_none() => {
                    return Err(Outcome::NotStarted(format!("the job's prologue {why}")));
                }
                _ => ran,
            };
            judge(self.name, spec, ran, said).or_else(|outcome| if end.is_some() { Ok(()) } else { Err(outcome) })?;
        }
        Ok(())
    }
}

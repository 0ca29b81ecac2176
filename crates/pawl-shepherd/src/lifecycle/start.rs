//! What the shepherd's first child does, from `fork` to the job's shell.

use crate::checkpoint::restore as resume;
use crate::files::delivery::Opened;
use crate::files::output;
use crate::files::transfer::{self as courier, Courier};
use crate::launch::environment::Environment;
use crate::launch::job_folder as scratch;
use crate::launch::login;
use crate::process::owner::{self as user, Limits, Owner};
use crate::record::Spec;
use crate::site::before_start::Opening;
use crate::site::prologue::UserScripts;
use crate::tasks::io as keeper;
use anyhow::Context;
use nix::errno::Errno;
use nix::sys::resource::Resource;
use pawl_model::job::{Outcome, Process};
use pawl_model::message::Report;
use pawl_wire::frame;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::PipeWriter;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// What the child tells the shepherd. The pipe closes when the job has begun.
#[derive(Serialize, Deserialize)]
pub enum Progress {
    Begun(Process),
    Failed(Outcome),
    /// For the agent.
    Tell(Report),
}

/// In a child: fully becomes the owner. Should the shepherd die, the child does too.
pub fn become_owner(spec: &Spec, owner: &Owner) -> anyhow::Result<Environment> {
    user::restore_own_signals();
    owner.take_on()?;
    nix::sys::prctl::set_name(c"pawl-helper")?;
    nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGKILL)?;
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(spec.launch.umask));
    Ok(Environment::of(spec, owner))
}

/// The same, and under the job's limits.
pub fn become_member(spec: &Spec, owner: &Owner) -> anyhow::Result<Environment> {
    spec.enter_cgroup()?;
    become_owner(spec, owner)
}

/// Returns only if there is no script to become. An interactive job's shell is served on `terminal`.
pub fn become_job(
    spec: &Spec,
    owner: &Owner,
    has_spare_folder: bool,
    mut shepherd: PipeWriter,
    terminal: Option<UnixListener>,
) -> i32 {
    let mut opening = Opening::default();
    let admitted = opening.for_job(spec, owner);
    // Only the first node of a batch job has files for what was said.
    let is_unheard = spec.launch.position > 0 || spec.launch.is_interactive || spec.launch.resumes.is_some();
    let unheard = opening.said.iter().filter(|_| is_unheard).flat_map(|said| said.lines());
    for report in opening.reports.drain(..).chain(unheard.map(|line| Report::Noted(spec.launch.run, line.into()))) {
        let _ = frame::write(&mut shepherd, &Progress::Tell(report));
    }
    let begun = match &spec.launch.resumes {
        Some(image) if admitted.is_ok() => return give_status(resume::resume(spec, owner, image.session, shepherd)),
        Some(_) => admitted.map(|()| None),
        None => {
            let preparation = Preparation {
                spec,
                owner,
                has_spare_folder,
                scripts: UserScripts::find(spec, "prologue", &spec.launch.prologue),
                opening,
                admitted,
            };
            preparation.begin(&mut shepherd).map(Some).map_err(|error| match error.downcast() {
                Ok(Refusal(outcome)) => outcome,
                Err(error) => Outcome::NotStarted(format!("{error:#}")),
            })
        }
    };
    let environment = match begun {
        Ok(environment) => environment,
        Err(outcome) => {
            let _ = frame::write(&mut shepherd, &Progress::Failed(outcome));
            return 1;
        }
    };
    drop(shepherd);
    give_status(
        terminal.zip(environment).map_or(0, |(listener, environment)| keeper::serve(spec, environment, listener, 1)),
    )
}

/// Whether the node, and not the job, lacks something that may come free.
pub fn is_shortage(error: &anyhow::Error) -> bool {
    let number = |cause: &(dyn std::error::Error + 'static)| {
        let of_nix = || cause.downcast_ref::<Errno>().copied();
        cause
            .downcast_ref::<std::io::Error>()
            .and_then(|error| error.raw_os_error().map(Errno::from_raw))
            .or_else(of_nix)
    };
    error
        .chain()
        .filter_map(number)
        .any(|number| matches!(number, Errno::ENOSPC | Errno::EAGAIN | Errno::ENOMEM | Errno::ENFILE))
}

fn give_status(status: i32) -> i32 {
    if status >= 256 { user::die_of(status - 256) } else { status }
}

/// It is already known how the attempt ends.
#[derive(Debug, thiserror::Error)]
#[error("{0:?}")]
struct Refusal(Outcome);

struct Preparation<'a> {
    spec: &'a Spec,
    owner: &'a Owner,
    has_spare_folder: bool,
    scripts: UserScripts,
    opening: Opening,
    /// A job that is refused still gets its files, for what the prologue wrote.
    admitted: Result<(), Outcome>,
}

impl Preparation<'_> {
    fn begin(self, shepherd: &mut PipeWriter) -> anyhow::Result<Environment> {
        let Self { spec, owner, has_spare_folder, scripts, mut opening, admitted } = self;
        let launch = &spec.launch;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let environment = opening.apply(become_member(spec, owner)?);
        let session = nix::unistd::setsid()?.as_raw() as u32;
        let furnished = scratch::furnish(spec, has_spare_folder)
            .with_context(|| format!("cannot fill the job's folder {}", spec.scratch.display()));
        furnished.map_err(|error| {
            if is_shortage(&error) { Refusal(Outcome::Postponed(format!("{error:#}"))).into() } else { error }
        })?;
        let admitted = admitted.and_then(|()| scripts.run(spec, owner, None, &mut opening.said)).map_err(Refusal);
        let mut process = Process { session, folder: text(&environment.folder), ..Process::default() };
        if launch.position > 0 {
            admitted?;
            frame::write(shepherd, &Progress::Begun(process))?;
            return Ok(environment);
        }

        let mut courier = Courier::new(spec, &environment, Duration::ZERO);
        let mut files = if launch.is_interactive { [None, None] } else { [courier.open(0)?, courier.open(1)?] };
        drop(courier);
        // Two spools for one file would overwrite each other.
        let destination = |file: &Option<Opened>| file.as_ref()?.delivery.as_ref()?.path.clone();
        if destination(&files[0]).is_some_and(|path| Some(path) == destination(&files[1])) {
            files[1] = None;
        }
        let streams = files[0].as_ref().or(files[1].as_ref()).zip(files[1].as_ref().or(files[0].as_ref()));
        if let Some((output, error)) = streams {
            process.output = text(&output.path);
            process.error = text(&error.path);
            process.deliveries = [0, 1].map(|which| files[which].as_ref().and_then(|file| file.delivery.clone()));
        }
        output::append_said(&process, &opening.said);
        frame::write(shepherd, &Progress::Begun(process))?;
        admitted?;

        std::env::set_current_dir(&environment.folder)
            .with_context(|| format!("cannot enter {}", environment.folder.display()))?;
        Courier::new(spec, &environment, courier::PATIENCE).stage_in()?;
        let Some((output, error)) = streams else { return Ok(environment) };
        let Environment { shell, variables, .. } = &environment;
        let usual = || login::command(shell, launch.shell.as_deref(), &launch.program, &spec.scratch.join("script"));
        let mut command = opening.command.as_ref().map_or_else(usual, |(program, words)| {
            let mut command = Command::new(program);
            command.arg0(words.first().unwrap_or(program)).args(words.iter().skip(1));
            command
        });
        command
            .env_clear()
            .envs(variables)
            .stdin(File::open("/dev/null")?)
            .stdout(output.file.try_clone()?)
            .stderr(error.file.try_clone()?);
        process_limits(&launch.limits).apply().context("cannot set the limits of the job's processes")?;
        Err(command.exec()).with_context(|| format!("cannot run {}", command.get_program().display()))
    }
}

pub fn process_limits(limits: &pawl_model::job::Limits) -> Limits {
    let kinds = [
        (Resource::RLIMIT_FSIZE, limits.file_size),
        (Resource::RLIMIT_CPU, limits.process_cpu_time),
        (Resource::RLIMIT_RSS, limits.process_memory),
        (Resource::RLIMIT_DATA, limits.process_memory),
        (Resource::RLIMIT_AS, limits.process_virtual_memory),
    ];
    let sizes = kinds.into_iter().filter_map(|(resource, most)| Some((resource, most?)));
    Limits { sizes: sizes.collect(), nice: limits.nice }
}

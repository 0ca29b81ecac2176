//! What the shepherd's first child does, from `fork` to the job's shell.

use crate::courier::{self, Courier};
use crate::delivery::Opened;
use crate::environment::Environment;
use crate::record::Spec;
use crate::user::{self, Limits};
use crate::{keeper, login, scratch};
use anyhow::Context;
use nix::sys::resource::Resource;
use pawl_model::resource::Resources;
use pawl_model::run::Process;
use pawl_model::value::Value;
use pawl_wire::frame;
use std::fs::File;
use std::io::PipeWriter;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;

/// What the child tells the shepherd. The pipe closes when the job has begun.
pub type Progress = Result<Process, String>;

/// Returns only if there is no script to become. An interactive job's shell is served on `terminal`.
pub fn become_job(
    spec: &Spec,
    environment: anyhow::Result<Environment>,
    mut shepherd: PipeWriter,
    terminal: Option<UnixListener>,
) -> i32 {
    let environment =
        match environment.and_then(|environment| begin(spec, &environment, &mut shepherd).map(|()| environment)) {
            Ok(environment) => environment,
            Err(error) => {
                let _ = frame::write(&mut shepherd, &Progress::Err(format!("{error:#}")));
                return 1;
            }
        };
    drop(shepherd);
    match terminal.map_or(0, |listener| keeper::serve(spec, environment, listener, 1)) {
        signalled @ 256.. => user::die_of(signalled - 256),
        code => code,
    }
}

fn begin(spec: &Spec, environment: &Environment, shepherd: &mut PipeWriter) -> anyhow::Result<()> {
    let (launch, text) = (&spec.launch, |path: &Path| path.to_string_lossy().into_owned());
    let session = nix::unistd::setsid()?.as_raw() as u32;
    scratch::furnish(spec).with_context(|| format!("cannot fill the job's folder {}", spec.scratch.display()))?;
    let mut process = Process { session, folder: text(&environment.folder), ..Process::default() };
    if launch.position > 0 {
        return Ok(frame::write(shepherd, &Progress::Ok(process))?);
    }
    let mut courier = Courier::new(spec, environment, Duration::ZERO);
    let mut files = if launch.is_interactive { [None, None] } else { [courier.open(0)?, courier.open(1)?] };
    // Two spools for one file would overwrite each other.
    let destination = |file: &Option<Opened>| file.as_ref()?.delivery.as_ref()?.path.clone();
    if destination(&files[0]).is_some_and(|path| Some(path) == destination(&files[1])) {
        files[1] = None;
    }
    let streams = files[0].as_ref().or(files[1].as_ref()).zip(files[1].as_ref().or(files[0].as_ref()));
    if let Some((output, error)) = streams {
        (process.output, process.error) = (text(&output.path), text(&error.path));
        process.deliveries = [0, 1].map(|which| files[which].as_ref().and_then(|file| file.delivery.clone()));
    }
    frame::write(shepherd, &Progress::Ok(process))?;
    std::env::set_current_dir(&environment.folder)
        .with_context(|| format!("cannot enter {}", environment.folder.display()))?;
    Courier::new(spec, environment, courier::PATIENCE).stage_in()?;
    let Some((output, error)) = streams else { return Ok(()) };

    let Environment { shell, variables, .. } = environment;
    let mut command = login::command(shell, launch.shell.as_deref(), &launch.program, &spec.scratch.join("script"));
    command
        .env_clear()
        .envs(variables)
        .stdin(File::open("/dev/null")?)
        .stdout(output.file.try_clone()?)
        .stderr(error.file.try_clone()?);
    process_limits(&launch.limits).apply().context("cannot set the limits of the job's processes")?;
    Err(command.exec()).with_context(|| format!("cannot run {}", shell.display()))
}

pub fn process_limits(limits: &Resources) -> Limits {
    let kinds = [
        ("file", Resource::RLIMIT_FSIZE),
        ("pcput", Resource::RLIMIT_CPU),
        ("pmem", Resource::RLIMIT_RSS),
        ("pmem", Resource::RLIMIT_DATA),
        ("pvmem", Resource::RLIMIT_AS),
    ];
    let sizes = kinds
        .into_iter()
        .filter_map(|(name, resource)| Some((resource, limits.amount(name).filter(|most| *most > 0)?)));
    let nice = if let Some(Value::Integer(nice)) = limits.get("nice") { Some(*nice as i32) } else { None };
    Limits { sizes: sizes.collect(), nice }
}

//! What the shepherd's child does between `fork` and `exec`.

use crate::login;
use crate::output::{self, Variables};
use crate::record::Spec;
use crate::user::{self, Owner};
use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};
use pawl_model::resource::Resources;
use pawl_model::run::{Process, StartIn};
use pawl_model::value::Value;
use pawl_wire::frame;
use std::convert::Infallible;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{PipeWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;

/// What the child tells the shepherd. The pipe closes by itself when the shell starts.
pub type Progress = Result<Process, String>;

/// Returns only if the job could not be started.
pub fn become_job(spec: &Spec, owner: &Owner, mut shepherd: PipeWriter) -> i32 {
    let Err(error) = prepare_and_exec(spec, owner, &mut shepherd);
    let _ = frame::write(&mut shepherd, &Progress::Err(format!("{error:#}")));
    1
}

fn prepare_and_exec(spec: &Spec, owner: &Owner, shepherd: &mut PipeWriter) -> anyhow::Result<Infallible> {
    let launch = &spec.launch;
    let session = nix::unistd::setsid()?.as_raw() as u32;
    user::restore_signals();
    user::close_on_exec_all()?;
    owner.take_on()?;

    make_scratch(spec).with_context(|| format!("cannot make the job's folder {}", spec.scratch.display()))?;
    umask(Mode::from_bits_truncate(launch.umask));
    let folder = match &launch.start_in {
        StartIn::Home if owner.account.home.is_dir() => owner.account.home.clone(),
        // As at a login, a missing home folder is no reason to refuse.
        StartIn::Home => "/".into(),
        StartIn::Folder(folder) => folder.into(),
        StartIn::Scratch => spec.scratch.join("tmp"),
    };
    let shell = login::login_shell(launch.shell.as_deref(), &owner.account.shell);
    let variables = variables(spec, owner, &shell, &folder);
    let output = output::open(&launch.output, &launch.submit_folder, &variables)?;
    let error = output::open(&launch.error, &launch.submit_folder, &variables)?;
    let (output, error) =
        output.as_ref().or(error.as_ref()).zip(error.as_ref().or(output.as_ref())).context("the job has no output")?;
    std::env::set_current_dir(&folder).with_context(|| format!("cannot enter {}", folder.display()))?;

    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut command = login::command(&shell, launch.shell.as_deref(), &launch.program, &spec.scratch.join("script"));
    command
        .env_clear()
        .envs(variables)
        .stdin(File::open("/dev/null")?)
        .stdout(output.0.try_clone()?)
        .stderr(error.0.try_clone()?);
    frame::write(
        shepherd,
        &Progress::Ok(Process { session, folder: text(&folder), output: text(&output.1), error: text(&error.1) }),
    )?;
    limit_processes(&launch.limits)?;
    Err(command.exec()).with_context(|| format!("cannot run {}", shell.display()))
}

/// Made by the owner, exclusively and under a name that cannot be guessed, so root writes nothing for a job.
fn make_scratch(spec: &Spec) -> std::io::Result<()> {
    let launch = &spec.launch;
    [spec.scratch.clone(), spec.scratch.join("tmp")]
        .iter()
        .try_for_each(|folder| std::fs::DirBuilder::new().mode(0o700).create(folder))?;
    let script = launch.program.script.as_ref().map(|script| ("script", script.as_slice(), 0o700));
    let lists = [("nodes", launch.node_file.as_bytes(), 0o600), ("gpus", launch.gpu_file.as_bytes(), 0o600)];
    for (name, contents, mode) in script.into_iter().chain(lists) {
        File::options().write(true).create_new(true).mode(mode).open(spec.scratch.join(name))?.write_all(contents)?;
    }
    Ok(())
}

fn variables(spec: &Spec, owner: &Owner, shell: &Path, folder: &Path) -> Variables {
    let bytes = |bytes: &[u8]| OsStr::from_bytes(bytes).to_owned();
    let mut variables: Variables =
        spec.launch.variables.iter().map(|(name, value)| (bytes(name), bytes(value))).collect();
    let commands = spec.home.join("bin").into_os_string();
    let own_path = variables.get(OsStr::new("PATH")).cloned();
    let usual_path = || [&commands, OsStr::new("/usr/local/bin:/usr/bin:/bin")].join(OsStr::new(":"));
    let name = &owner.account.name;
    let fixed = [
        ("PATH", own_path.clone().unwrap_or_else(usual_path)),
        ("PAWL_PATH", own_path.unwrap_or(commands.clone())),
        ("HOME", owner.account.home.clone().into()),
        ("USER", name.into()),
        ("LOGNAME", name.into()),
        ("SHELL", shell.into()),
        // At level 1, Debian's .bash_logout clears the console, and its failure would become the job's status.
        ("SHLVL", "1".into()),
        ("TMPDIR", spec.scratch.join("tmp").into()),
        ("PBS_JOBDIR", folder.into()),
        ("PBS_NODEFILE", spec.scratch.join("nodes").into()),
        ("PBS_GPUFILE", spec.scratch.join("gpus").into()),
        ("PBS_MICFILE", "/dev/null".into()),
        ("PBS_JOBCOOKIE", spec.cookie.as_str().into()),
        ("PBS_HOME", spec.home.clone().into()),
        ("PAWL_NODE", (*spec.node).into()),
    ];
    variables.extend(fixed.map(|(name, value)| (name.into(), value)));
    variables
}

fn limit_processes(limits: &Resources) -> anyhow::Result<()> {
    for (name, resource) in [
        ("file", Resource::RLIMIT_FSIZE),
        ("pcput", Resource::RLIMIT_CPU),
        ("pmem", Resource::RLIMIT_RSS),
        ("pmem", Resource::RLIMIT_DATA),
        ("pvmem", Resource::RLIMIT_AS),
    ] {
        if let Some(wanted) = limits.amount(name).filter(|wanted| *wanted > 0) {
            let most = wanted.min(getrlimit(resource)?.1);
            setrlimit(resource, most, most).with_context(|| format!("cannot limit {name}"))?;
        }
    }
    if let Some(Value::Integer(nice)) = limits.get("nice") {
        rustix::process::setpriority_process(None, *nice as i32).with_context(|| format!("cannot set nice={nice}"))?;
    }
    Ok(())
}

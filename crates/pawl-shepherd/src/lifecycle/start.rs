//! Starting an attempt: its cgroup and its folder, and what the first child does from `fork` to the job's shell.

use super::blame;
use super::reuse::{self, Reuse};
use crate::checkpoint::restore;
use crate::files::delivery::Opened;
use crate::files::output;
use crate::files::transfer::{self, Transfer};
use crate::launch::environment::Environment;
use crate::launch::job_folder;
use crate::launch::login::script::ScriptStart;
use crate::launch::login::start_file;
use crate::launch::progress::{self, Progress, ProgressReader};
use crate::launch::spawn::{InJob, spawn_in_job};
use crate::process::fork;
use crate::process::owner::Owner;
use crate::record::{AwaitedMemory, Spec};
use crate::site::before_start::BeforeStart;
use crate::site::prologue::UserScripts;
use crate::{cgroup, shared_memory, tasks, usage};
use anyhow::Context;
use nix::unistd::Pid;
use pawl_model::Name;
use pawl_model::job::{Blame, Failure, Outcome, Process, Symptom};
use pawl_model::message::{Report, StartIn};
use pawl_wire::frame;
use std::collections::HashSet;
use std::fs::File;
use std::io::PipeWriter;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

/// For the jobs that hold this job's memory to end, with their epilogues.
const LONGEST_MEMORY_WAIT: Duration = Duration::from_secs(30);

pub struct Prepared {
    pub owner: Owner,
    pub folder: File,
    /// The folder still holds the files of the last job.
    pub is_reused: bool,
}

/// Makes the job's cgroup and its folder.
pub fn prepare(spec: &mut Spec, owner: Owner, reuse: &mut Reuse) -> Result<Prepared, Failure> {
    owner.require_usable().map_err(|error| refusal(spec, &error))?;
    if let Some(cgroup) = spec.cgroup()
        && let Err(error) = cgroup.create(&spec.terms)
    {
        return Err(Failure::temporary(Symptom::Other, format!("node {} cannot confine it: {error}", spec.host())));
    }
    if let Some(AwaitedMemory { pool, most_shared }) = &spec.awaited_memory {
        cgroup::within(LONGEST_MEMORY_WAIT, || pool.open().memory().is_none_or(|used| used.shared <= *most_shared));
    }
    spec.older_files = shared_memory::list_older_files(spec, owner.account.uid);
    if let Some(folder) = reuse.take_folder(spec, &owner) {
        return Ok(Prepared { owner, folder, is_reused: true });
    }
    let folder = job_folder::claim(spec, &owner)
        .with_context(|| format!("cannot make the job's folder {}", spec.scratch.display()));
    Ok(Prepared { owner, folder: folder.map_err(blame::of_setup)?, is_reused: false })
}

/// For a job that no node would start. One that has a checkpoint to lose is held in place of being ended.
fn refusal(spec: &Spec, error: &anyhow::Error) -> Failure {
    let why = format!("{error:#}");
    if spec.launch.resumes.is_some() {
        return Failure { outcome: Outcome::Postponed(why), blame: Blame::Job };
    }
    Failure::of_job(why)
}

/// An end would remove the checkpoint, and another node could only run the job from its beginning. A hook can still delete it.
fn keeping_checkpoint(failure: Failure) -> Failure {
    match failure {
        Failure { outcome: Outcome::NotStarted(why), blame: Blame::Unknown(symptom) } => {
            Failure::temporary(symptom, why)
        }
        other => other,
    }
}

/// Whether the start has parts that are not the job's time.
pub fn has_prelude(spec: &Spec) -> bool {
    !spec.launch.stage_in.is_empty()
        || spec.launch.resumes.is_some()
        || !spec.hooks.is_empty()
        || spec.site.script("prologue").is_some()
}

pub fn spawn_first_child(spec: &Spec, owner: &Owner, is_folder_reused: bool) -> anyhow::Result<(Pid, ProgressReader)> {
    let has_terminal = spec.launch.is_interactive && spec.launch.is_first_node();
    let terminal = if has_terminal { Some(tasks::bind_socket(spec, 0)?) } else { None };
    let (reader, mut shepherd) = progress::pipe()?;
    let kept: Vec<RawFd> = terminal.iter().map(AsRawFd::as_raw_fd).chain([shepherd.as_raw_fd()]).collect();
    if let Some(image) = &spec.launch.resumes {
        let child = fork::in_child(&kept, || match run_site_code(spec, owner, &mut shepherd).verdict {
            Ok(()) => fork::end_like(restore::resume(spec, owner, image.session, shepherd)),
            Err(failure) => fail(shepherd, keeping_checkpoint(failure)),
        })?;
        return Ok((child, reader));
    }
    let as_root = move || (run_site_code(spec, owner, &mut shepherd), shepherd);
    let child = spawn_in_job(spec, owner, &kept, as_root, |job, (admission, mut shepherd)| {
        // A refused job is still given its files. What goes wrong with those must not hide the refusal.
        let refusal = admission.verdict.clone().err();
        let pruned = without_hosts(spec, &admission.site.spare_hosts);
        let mut job: InJob = match job {
            Ok(job) => job,
            Err(error) => return fail(shepherd, refusal.unwrap_or_else(|| blame::of_setup(error))),
        };
        job.spec = pruned.as_ref().unwrap_or(spec);
        if is_folder_reused && let Err(error) = reuse::remove_stale_files(spec, owner) {
            let failure = Failure::temporary(Symptom::Other, format!("cannot empty the job's folder: {error}"));
            return fail(shepherd, refusal.unwrap_or(failure));
        }
        let environment = match become_script(&job, admission, &mut shepherd) {
            Ok(environment) => environment,
            Err(failure) => return fail(shepherd, refusal.unwrap_or(failure)),
        };
        drop(shepherd);
        match terminal {
            Some(listener) => fork::end_like(tasks::io::serve(&job, environment, listener, 1)),
            None => 0,
        }
    })?;
    Ok((child, reader))
}

/// The script's node file and variables lack the spare hosts from the first. None if there are none.
fn without_hosts(spec: &Spec, spare: &[Name]) -> Option<Spec> {
    if spare.is_empty() {
        return None;
    }
    let spare: HashSet<&Name> = spare.iter().collect();
    let mut pruned = spec.clone();
    pruned.launch.ranks = spec.launch.ranks.iter().filter(|entry| !spare.contains(&entry.host)).cloned().collect();
    Some(pruned)
}

fn fail(mut shepherd: PipeWriter, failure: Failure) -> i32 {
    let _ = frame::write(&mut shepherd, &Progress::Failed(failure));
    1
}

/// What the first child learns while it is still root.
struct Admission {
    site: BeforeStart,
    /// A job that is refused still gets its files, for what the prologue wrote.
    verdict: Result<(), Failure>,
    prologues: UserScripts,
}

fn run_site_code(spec: &Spec, owner: &Owner, shepherd: &mut PipeWriter) -> Admission {
    let launch = &spec.launch;
    let mut site = BeforeStart::default();
    let mut tell = |report: Report| {
        let _ = frame::write(shepherd, &Progress::Tell(Box::new(report)));
    };
    let verdict = site.for_job(spec, owner, &mut tell);
    // Only the first node of a batch job has files for what root's prologue wrote.
    if !launch.is_first_node() || launch.is_interactive || launch.resumes.is_some() {
        for line in site.written.output.lines().chain(site.written.errors.lines()) {
            tell(Report::Noted(launch.run, line.into()));
        }
    }
    Admission { site, verdict, prologues: UserScripts::prologues(spec) }
}

/// Returns without an error only where there is no script to become: on a sister, and for an interactive job.
fn become_script(job: &InJob, admission: Admission, shepherd: &mut PipeWriter) -> Result<Environment, Failure> {
    let Admission { mut site, verdict, prologues } = admission;
    let spec = job.spec;
    let environment = site.apply(job.environment());
    let session = nix::unistd::setsid().map_err(blame::of_setup)?.as_raw() as u32;
    job_folder::fill(spec)
        .with_context(|| format!("cannot fill the job's folder {}", spec.scratch.display()))
        .map_err(blame::of_setup)?;
    // A prologue of the job's own can leave processes that run on while files are staged.
    if has_prelude(spec) && (spec.launch.prologue.is_some() || spec.launch.stage_in.is_empty()) {
        frame::write(shepherd, &Progress::OwnTime).map_err(blame::of_setup)?;
    }
    let verdict = verdict.and_then(|()| require_home(spec, &environment));
    let verdict = verdict.and_then(|()| prologues.run_prologues(job, &mut site.written));
    drop(prologues);
    let folder = environment.folder.to_string_lossy().into();
    let mut process = Process { session, folder, spare_hosts: site.spare_hosts.clone(), ..Process::default() };
    if !spec.launch.is_first_node() {
        verdict?;
        frame::write(shepherd, &Progress::Begun(process)).map_err(blame::of_setup)?;
        return Ok(environment);
    }

    let streams = match open_streams(spec, &environment, &mut process) {
        Ok(streams) => streams,
        Err(error) => {
            verdict?;
            return Err(blame::of_path(spec, error, &Transfer::new(spec, &environment, Duration::ZERO).stream_paths()));
        }
    };
    output::append_script_output(&process, &site.written);
    frame::write(shepherd, &Progress::Begun(process.clone())).map_err(blame::of_setup)?;
    verdict?;
    if let Some(overrun) = usage::limit_of_zero(spec) {
        let _ = output::append_line(&process.error, &overrun.notice);
        return Err(Failure { outcome: overrun.outcome, blame: Blame::Job });
    }

    std::env::set_current_dir(&environment.folder)
        .with_context(|| format!("cannot enter {}", environment.folder.display()))
        .map_err(|error| blame::of_path(spec, error, std::slice::from_ref(&environment.folder)))?;
    Transfer::new(spec, &environment, transfer::PATIENCE)
        .stage_in()
        .map_err(|error| blame::of_stage_in(spec, error))?;
    let Some(streams) = streams else { return Ok(environment) };
    let mut command = script_command(spec, &environment, &site).map_err(blame::of_setup)?;
    command.env_clear().envs(&environment.variables).stdout(streams.output).stderr(streams.errors);
    job.confine(&mut command).map_err(blame::of_job)?;
    let error = command.exec();
    let error = anyhow::Error::from(error).context(format!("cannot run {}", command.get_program().display()));
    Err(blame::of_path(spec, error, &[PathBuf::from(command.get_program())]))
}

/// Only a job that starts in its owner's home needs that. The site's prologue has had its chance to make it.
fn require_home(spec: &Spec, environment: &Environment) -> Result<(), Failure> {
    if !matches!(spec.launch.start_in, StartIn::Home) {
        return Ok(());
    }
    let home = &environment.folder;
    // Looking inside takes the same right as entering, and makes an automounter mount it.
    std::fs::metadata(home.join(".")).map_err(|error| blame::of_home(spec, home, error))?;
    Ok(())
}

/// The login shell, or what a hook has put in its place, with the start file as its standard input.
fn script_command(spec: &Spec, environment: &Environment, site: &BeforeStart) -> anyhow::Result<Command> {
    let start = ScriptStart::new(spec, &environment.shell);
    let input =
        start.write_files().with_context(|| format!("cannot fill the job's folder {}", spec.scratch.display()))?;
    let mut command = start.command();
    if let Some((program, words)) = &site.command {
        // Only the login shell's own code tells when the script begins.
        let is_wrapped = command.get_args().all(|own| words.iter().any(|word| own == word.as_str()));
        if !is_wrapped {
            std::fs::remove_file(spec.scratch.join(start_file::NAME))?;
        }
        command = Command::new(program);
        command.arg0(words.first().unwrap_or(program)).args(words.iter().skip(1));
    }
    command.stdin(input);
    Ok(command)
}

struct Streams {
    output: File,
    errors: File,
}

/// Opens the files for the script's output and errors, and notes them in `process`. An interactive job has none.
fn open_streams(spec: &Spec, environment: &Environment, process: &mut Process) -> anyhow::Result<Option<Streams>> {
    if spec.launch.is_interactive {
        return Ok(None);
    }
    let mut transfer = Transfer::new(spec, environment, Duration::ZERO);
    let output = transfer.open(0)?;
    let mut errors = transfer.open(1)?;
    // Two spools for one file would overwrite each other.
    let destination = |file: &Option<Opened>| file.as_ref()?.delivery.as_ref()?.path.clone();
    if destination(&output).is_some() && destination(&output) == destination(&errors) {
        errors = None;
    }
    process.deliveries = [&output, &errors].map(|file| file.as_ref().and_then(|file| file.delivery.clone()));
    // A stream with no file of its own is joined to the other.
    let Some(for_output) = output.as_ref().or(errors.as_ref()) else { return Ok(None) };
    let for_errors = errors.as_ref().unwrap_or(for_output);
    process.output = for_output.path.to_string_lossy().into();
    process.error = for_errors.path.to_string_lossy().into();
    Ok(Some(Streams { output: for_output.file.try_clone()?, errors: for_errors.file.try_clone()? }))
}

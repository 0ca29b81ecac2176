use crate::call::CommandResult;
use crate::console::{Console, reason};
use crate::job::act;
use crate::task::session;
use nix::unistd::{geteuid, getppid};
use pawl_dialect::manuals::PBS_ATTACH;
use pawl_dialect::options::Arguments;
use pawl_dialect::refusal::Complaint;
use pawl_host::home::Home;
use pawl_model::Dialect;
use pawl_wire::agent::JobCall;
use procfs::process::{Process, all_processes};
use std::os::unix::process::{CommandExt, ExitStatusExt};

/// As many as fit in one request to the agent. Their descendants join the job without being listed.
const MOST_PROCESSES: usize = 500;

/// A process, and the caller's others in its session.
fn session_of(pid: i32) -> Vec<i32> {
    let session = |process: &Process| process.stat().ok().map(|stat| stat.session);
    let wanted = Process::new(pid).ok().and_then(|process| session(&process));
    let is_mate = |process: &Process| {
        wanted.is_some() && session(process) == wanted && process.uid().ok() == Some(geteuid().as_raw())
    };
    let mates = all_processes().into_iter().flatten().flatten().filter(is_mate).map(|process| process.pid);
    [pid].into_iter().chain(mates.filter(|mate| *mate != std::process::id() as i32)).take(MOST_PROCESSES).collect()
}

pub fn run(console: &mut Console, dialect: Dialect, arguments: &Arguments) -> CommandResult {
    let job = arguments
        .value("j")
        .map(|typed| act::job("pbs_attach", &typed))
        .transpose()?
        .map(|job| job.id())
        .or_else(session::own_job);
    let own = std::process::id() as i32;
    let processes = match (arguments.value("p"), arguments.rest.is_empty()) {
        (Some(pid), true) => {
            session_of(pid.parse().map_err(|_| PBS_ATTACH.illegal(dialect, "p", &pid, "the number of a process"))?)
        }
        (None, false) if arguments.has("P") => [own].into_iter().chain(session_of(getppid().as_raw())).collect(),
        (None, false) => vec![own],
        _ => return Err(PBS_ATTACH.misuse(dialect, "").hint("give either -p or a command")),
    };
    let home = Home::in_use();
    let attached = pawl_wire::call_agent(&home, &home.agent_socket(), JobCall::Adopt { job, processes });
    attached.map_err(|obstacle| Complaint::new(format!("pbs_attach: {obstacle}"), 1))?;
    let Some((program, words)) = arguments.rest.split_first() else { return Ok(()) };
    let mut command = std::process::Command::new(program);
    if arguments.has("s") && nix::unistd::setsid().is_err() {
        command.process_group(0);
    }
    // The command's orphans become children of this process, and so stay in the job.
    let _ = nix::sys::prctl::set_child_subreaper(true);
    let status = command.args(words).status().map_err(|error| {
        Complaint::new(format!("pbs_attach: cannot run {}: {}", program.display(), reason(&error)), 1)
    })?;
    console.status = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    Ok(())
}

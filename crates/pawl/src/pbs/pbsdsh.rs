use crate::call::CommandResult;
use crate::console::{Console, reason, say};
use crate::task::session::{self, Session};
use pawl_dialect::manuals::PBSDSH;
use pawl_dialect::options::Arguments;
use pawl_dialect::refusal::Complaint;
use pawl_model::Dialect;
use pawl_model::id::same_host;
use pawl_wire::channel::{Channel, Piece, Task, TaskCommand};
use signal_hook::consts::SIGTERM;
use signal_hook::iterator::Signals;
use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Set for the copy of this command that `-o` leaves behind to pass the tasks' output on.
const DETACHED: &str = "PAWL_DETACHED";

/// The tasks that have been started. None once SIGTERM has come, after which no more are.
fn started() -> MutexGuard<'static, Option<Vec<Channel>>> {
    static STARTED: Mutex<Option<Vec<Channel>>> = Mutex::new(Some(Vec::new()));
    STARTED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A job that is ended gets SIGTERM on its first node, and its other nodes last only as long as that has processes.
/// So this command passes the signal on, and stays until its tasks have ended.
fn pass_sigterm_on() -> std::io::Result<()> {
    let mut signals = Signals::new([SIGTERM])?;
    std::thread::spawn(move || {
        let mut channels = Vec::new();
        for signal in signals.forever() {
            channels.extend(started().take().unwrap_or_default());
            for channel in &channels {
                channel.send(Piece::Signal(signal));
            }
        }
    });
    Ok(())
}

pub fn run(console: &mut Console, dialect: Dialect, arguments: &Arguments) -> CommandResult {
    if arguments.rest.is_empty() || ["c", "n", "h"].iter().filter(|key| arguments.has(key)).count() > 1 {
        return Err(PBSDSH.misuse(dialect, "").hint("name a program, and give only one of -c, -n and -h"));
    }
    let outside = || Complaint::new("pbsdsh: not executing under PBS", 1).hint("pbsdsh works only inside a job");
    let (job, node_file) = session::own_job().zip(std::env::var_os("PBS_NODEFILE")).ok_or_else(outside)?;
    let failed = |error| Complaint::new(format!("pbsdsh: {}", reason(&error)), 1);
    if arguments.has("detach") && std::env::var_os(DETACHED).is_none() {
        let mut copy = std::process::Command::new("/proc/self/exe");
        let mut words = std::env::args_os();
        std::os::unix::process::CommandExt::arg0(&mut copy, words.next().unwrap_or_default());
        return copy.args(words).env(DETACHED, "1").spawn().map(drop).map_err(failed);
    }
    let node_file =
        std::fs::read_to_string(node_file).map_err(|error| failed(error).hint("$PBS_NODEFILE cannot be read"))?;
    let lines = choose(dialect, arguments, node_file.lines().enumerate().collect())?;
    let mut template = session::inheriting(TaskCommand::Program(arguments.rest.iter().map(session::bytes).collect()));
    template.variables.retain(|(name, _)| **name != DETACHED.as_bytes());
    for pair in arguments.values("e").iter().flat_map(|list| list.split(',')) {
        template
            .variables
            .extend(pair.split_once('=').map(|(name, value)| (session::bytes(name), session::bytes(value))));
    }
    pass_sigterm_on().map_err(failed)?;
    let run_one = |(line, node): (usize, &str)| -> Result<i32, String> {
        let task = Task { rank: Some(line as u32), ..template.clone() };
        let session = {
            let mut started = started();
            let channels = started.as_mut().ok_or("it was not started")?;
            let session = Session::open(job, Some(node.into()), session::fresh_number()?, task);
            channels.push(session.channel.clone());
            session
        };
        session.channel.send(Piece::Input(Default::default()));
        session.finish(None)
    };
    let results: Vec<_> = if arguments.has("s") {
        lines.iter().copied().map(run_one).collect()
    } else {
        std::thread::scope(|scope| {
            let running: Vec<_> = lines.iter().map(|line| scope.spawn(|| run_one(*line))).collect();
            running.into_iter().map(|task| task.join().unwrap_or(Err("its thread failed".into()))).collect()
        })
    };
    if started().is_none() {
        // Tasks that have saved their state and exited with 0 have not done their work.
        return signal_hook::low_level::emulate_default_handler(SIGTERM).map_err(failed);
    }
    for (position, result) in results.into_iter().enumerate() {
        match (result, dialect) {
            (Err(why), _) => {
                console.fail(Complaint::new(format!("pbsdsh: task {position} on {}: {why}", lines[position].1), 1))
            }
            (Ok(0), _) if !arguments.has("v") => {}
            (Ok(status), Dialect::OpenPbs) => {
                console.print(&format!("pbsdsh: task 0x{position:08X} exit status {status}\n"))?
            }
            (Ok(status), Dialect::Torque) => {
                say(&format!("pbsdsh: task {position} exit status {status}"));
                if console.status == 0 {
                    console.status = session::shell_status(status);
                }
            }
        }
    }
    Ok(())
}

/// The lines of the node file that get a task, with their numbers.
fn choose<'a>(
    dialect: Dialect,
    arguments: &Arguments,
    mut lines: Vec<(usize, &'a str)>,
) -> Result<Vec<(usize, &'a str)>, Complaint> {
    let most = pawl_model::bounds::CHUNKS as usize;
    let number = |flag| {
        let parse = |text: String| {
            text.parse()
                .ok()
                .filter(|number| *number <= most)
                .ok_or_else(|| PBSDSH.illegal(dialect, flag, &text, &format!("a number up to {most}")))
        };
        arguments.value(flag).map(parse).transpose()
    };
    let mut seen = HashSet::new();
    lines.retain(|(_, node)| seen.insert(*node) || !arguments.has("u"));
    if let Some(host) = arguments.value("h") {
        let line = lines.into_iter().find(|(_, node)| same_host(node, &host));
        return line.map(|line| vec![line]).ok_or_else(|| {
            Complaint::new(format!("pbsdsh: {host} not found"), 1).hint("it is not one of the job's nodes")
        });
    } else if let Some(line) = number("n")? {
        let beyond = || Complaint::new(format!("pbsdsh: only {} nodes available", lines.len()), 1);
        return Ok(vec![*lines.get(dialect.pick(line % lines.len().max(1), line)).ok_or_else(beyond)?]);
    }
    Ok(lines.iter().copied().cycle().take(number("c")?.unwrap_or(lines.len())).collect())
}

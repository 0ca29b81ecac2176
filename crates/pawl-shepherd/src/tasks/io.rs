//! Task I/O: the process that starts one task and carries its streams to a command, perhaps on another host.
//! It is inside the job, as the owner, before it reads a byte of what is asked.

use super::x11;
use crate::launch::environment::{self, Environment};
use crate::launch::login;
use crate::launch::login::command::{HeldPipe, Work};
use crate::launch::spawn::InJob;
use crate::process::{fork, signals};
use anyhow::Context;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::Pid;
use pawl_model::Bytes;
use pawl_wire::channel::{Channel, PIECE_BYTES, Piece, Task, TaskCommand, Window};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// How long a task waits for its command to connect again. A terminal is then hung up.
const RECONNECT: Duration = Duration::from_secs(120);
const RECONNECT_WITHOUT_TERMINAL: Duration = Duration::from_secs(3600);
/// The same, once the job is being ended.
const RECONNECT_AT_END: Duration = Duration::from_millis(500);
/// What processes that a task leaves behind may still add to its output.
const LAST_PIECES: usize = 64;

/// Each task has a process of its own for its I/O, with at most one terminal.
static TERMINAL_SESSION: OnceLock<Pid> = OnceLock::new();
/// Set by a SIGTERM for the whole job. The task has had that too, so the one that its command passes on is dropped.
static HAS_HAD_SIGTERM: AtomicBool = AtomicBool::new(false);

/// The job's processes are signalled one by one, so the SIGTERM that the command passes on can arrive first.
fn take_sigterm_of_job() -> bool {
    if !HAS_HAD_SIGTERM.load(Ordering::Relaxed) {
        std::thread::sleep(Duration::from_millis(100));
    }
    HAS_HAD_SIGTERM.swap(false, Ordering::Relaxed)
}

/// Returns how the task ended: its exit code, or 256 plus a signal.
pub fn serve(job: &InJob, environment: Environment, listener: UnixListener, number: usize) -> i32 {
    // Signals for the job reach this process too, which must outlive its task to tell of the end.
    let _ = SigSet::all().thread_block();
    let spec = job.spec;
    let channel = Channel::default();
    let carrier = channel.clone();
    let watcher = channel.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let carrier = carrier.clone();
            std::thread::spawn(move || carrier.carry(&stream));
        }
    });
    let is_patient = Arc::new(AtomicBool::new(false));
    let patient = is_patient.clone();
    std::thread::spawn(move || {
        watcher.await_no_connection(RECONNECT);
        if patient.load(Ordering::Relaxed) {
            watcher.await_no_connection(RECONNECT_WITHOUT_TERMINAL);
        }
        watcher.close();
    });
    let ending = channel.clone();
    std::thread::spawn(move || {
        let is_signalled = SigSet::from(Signal::SIGTERM).wait().is_ok();
        HAS_HAD_SIGTERM.store(is_signalled, Ordering::Relaxed);
        // An interactive shell ignores the SIGTERM that ends a job, but not a hang-up.
        if is_signalled && let Some(shell) = TERMINAL_SESSION.get() {
            let _ = killpg(*shell, Signal::SIGHUP);
        }
        ending.await_no_connection(RECONNECT_AT_END);
        ending.close();
    });
    let Some(Piece::Start(task)) = channel.receive() else { return 256 + Signal::SIGHUP as i32 };
    is_patient.store(task.terminal.is_none(), Ordering::Relaxed);
    let login_folder = spec.scratch.join(format!("login.{number}"));
    let status = run_task(job, environment, &channel, &task, number, &login_folder).unwrap_or_else(|error| {
        let end = if task.terminal.is_some() { "\r\n" } else { "\n" };
        channel.send(Piece::Errors(format!("pawl: on node {}: {error:#}{end}", spec.host()).into_bytes().into()));
        127
    });
    let _ = std::fs::remove_dir_all(login_folder);
    // An interactive job has no file for this.
    if task.terminal.is_some()
        && let Some(overrun) = crate::usage::out_of_memory(spec)
    {
        channel.send(Piece::Errors(format!("{}\r\n", overrun.notice).into_bytes().into()));
    }
    channel.send(Piece::Exit(status));
    channel.drain();
    status
}

/// With a file, if that is to be its standard input. A login keeps its files in `login_folder`.
fn command(
    mut environment: Environment,
    task: &Task,
    number: usize,
    login_folder: &Path,
    pipe: Option<&HeldPipe>,
) -> anyhow::Result<(Command, Option<File>)> {
    let mut start_file = None;
    let words = |bytes: &Bytes| OsStr::from_bytes(bytes).to_owned();
    let mut log_in = |work: Work| {
        let (command, file) = login::command::command(&environment.shell, work, login_folder, pipe);
        start_file = file;
        command
    };
    let mut command = match &task.work {
        TaskCommand::Login(_) if is_shell_at_terminal(task) => {
            login::session::command(&environment.shell, login_folder, &mut environment.variables)
        }
        TaskCommand::Login(arguments) => log_in(Work::Command(arguments)),
        TaskCommand::LoginLine(line) => log_in(Work::Line(line)),
        TaskCommand::Line(line) => {
            let mut command = Command::new(&environment.own_shell);
            command.arg("-c").arg(words(line));
            command
        }
        TaskCommand::Program(arguments) => {
            let mut command = Command::new(arguments.first().map(words).unwrap_or_default());
            command.args(arguments.iter().skip(1).map(words));
            command
        }
    };
    let theirs = environment::from_bytes(&task.variables);
    // Scripts for MPICH count on their own `TMPDIR` reaching every rank.
    if crate::launch::mpi::is_hydra_proxy(&task.work)
        && let Some(folder) = environment::chosen_tmpdir(&theirs)
    {
        environment.variables.insert("TMPDIR".into(), folder);
    }
    environment.inherit(theirs);
    let folders = [task.folder.as_ref().map(|folder| words(folder).into()), Some(environment.folder)];
    command.current_dir(folders.into_iter().flatten().find(|folder| folder.is_dir()).unwrap_or("/".into()));
    command.env_clear().envs(environment.variables).env("PBS_TASKNUM", number.to_string());
    if !logs_in(task) {
        command.env_remove("PAWL_PATH");
    }
    if let Some(rank) = task.rank {
        command.env("PBS_VNODENUM", rank.to_string());
    }
    fork::start_session(&mut command, task.terminal.is_some());
    Ok((command, start_file))
}

fn logs_in(task: &Task) -> bool {
    matches!(task.work, TaskCommand::Login(_) | TaskCommand::LoginLine(_))
}

fn is_shell_at_terminal(task: &Task) -> bool {
    task.terminal.is_some() && matches!(&task.work, TaskCommand::Login(arguments) if arguments.is_empty())
}

fn resize(terminal: &File, Window { rows, columns }: Window) {
    let _ = rustix::termios::tcsetwinsize(
        terminal,
        rustix::termios::Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 },
    );
}

type Source = (File, fn(Bytes) -> Piece);

/// The child, where its input goes, and where its output comes from. Without a terminal, one that reads a start file
/// has no input of its own.
fn spawn(
    mut command: Command,
    terminal: Option<Window>,
    start_file: Option<File>,
) -> anyhow::Result<(Child, Option<File>, Vec<Source>)> {
    let program = command.get_program().to_owned();
    let unstarted = || format!("cannot run {}", program.display());
    let Some(window) = terminal else {
        let mut child = command
            .stdin(start_file.map_or_else(Stdio::piped, Stdio::from))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(unstarted)?;
        let file = |pipe: Option<OwnedFd>| pipe.map(File::from).context("a pipe is missing");
        let input = child.stdin.take().map(|pipe| File::from(OwnedFd::from(pipe)));
        let output = child.stdout.take().map(Into::into);
        let errors = child.stderr.take().map(Into::into);
        return Ok((child, input, vec![(file(output)?, Piece::Output), (file(errors)?, Piece::Errors)]));
    };
    let pair = nix::pty::openpty(None, None).context("cannot open a terminal")?;
    // The descriptors that `openpty` returns would stay open in the task. Copies of them are closed when it starts.
    let near = File::from(pair.master.try_clone()?);
    let far = pair.slave.try_clone()?;
    drop(pair);
    resize(&near, window);
    let input = start_file.map_or_else(|| far.try_clone(), |file| Ok(OwnedFd::from(file)))?;
    let child = command.stdin(input).stdout(far.try_clone()?).stderr(far).spawn().with_context(unstarted)?;
    Ok((child, Some(near.try_clone()?), vec![(near, Piece::Output)]))
}

fn run_task(
    job: &InJob,
    environment: Environment,
    channel: &Channel,
    task: &Task,
    number: usize,
    login_folder: &Path,
) -> anyhow::Result<i32> {
    let needs_pipe = task.terminal.is_none() && logs_in(task);
    let (pipe, into_pipe) = needs_pipe.then(HeldPipe::new).transpose().context("cannot make a pipe")?.unzip();
    let shell = environment.shell.clone();
    let (mut command, start_file) = command(environment, task, number, login_folder, pipe.as_ref())?;
    job.confine(&mut command)?;
    let display = if task.forwards_x { Some(x11::offer(&job.spec.scratch, &mut command, channel)?) } else { None };
    let (mut child, input, sources) = spawn(command, task.terminal, start_file)?;
    let mut input = input.or(into_pipe.map(|pipe| File::from(OwnedFd::from(pipe))));
    if let Some(terminal) = input.as_ref().filter(|_| is_shell_at_terminal(task)) {
        login::session::log_in_at(&shell, terminal).context("the login shell ended before it read its profiles")?;
    }
    let group = Pid::from_raw(child.id() as i32);
    let has_terminal = task.terminal.is_some();
    let is_over = Arc::new(AtomicBool::new(false));
    let listening = channel.clone();
    let has_ended = is_over.clone();
    let signal = move |number: i32| {
        if !has_ended.load(Ordering::Relaxed) {
            signals::send(-group.as_raw(), number);
        }
    };
    if has_terminal {
        TERMINAL_SESSION.get_or_init(|| group);
    }
    std::thread::spawn(move || {
        while let Some(piece) = listening.receive() {
            match piece {
                Piece::Input(bytes) if bytes.is_empty() => input = input.filter(|_| has_terminal),
                Piece::Input(bytes) => {
                    if let Some(input) = &mut input {
                        let _ = input.write_all(&bytes);
                    }
                }
                Piece::Resize(window) => {
                    if let Some(terminal) = &input {
                        resize(terminal, window);
                    }
                }
                Piece::Signal(nix::libc::SIGTERM) if take_sigterm_of_job() => {}
                Piece::Signal(number) => signal(number),
                Piece::Display(id, bytes) => {
                    if let Some(display) = &display {
                        display.pass(id, &bytes);
                    }
                }
                _ => {}
            }
        }
        if has_terminal {
            signal(Signal::SIGHUP as i32);
        }
    });
    let status = std::thread::scope(|scope| {
        for source in sources {
            scope.spawn(|| pump(source, channel, &is_over));
        }
        let status = child.wait();
        is_over.store(true, Ordering::Relaxed);
        status
    })?;
    anyhow::ensure!(
        status.code().is_none() || !login::command::has_not_begun(login_folder),
        "the login shell exited before the command began; look for an exit or an exec in its profiles"
    );
    Ok(status.code().or(status.signal().map(|signal| 256 + signal)).unwrap_or(1))
}

/// Until the end of the stream or, once the task is over, until nothing more is waiting in it.
fn pump((mut source, wrap): Source, channel: &Channel, is_over: &AtomicBool) {
    let mut buffer = vec![0; PIECE_BYTES];
    let mut last_pieces = 0;
    while last_pieces < LAST_PIECES {
        let was_over = is_over.load(Ordering::Relaxed);
        match poll(&mut [PollFd::new(source.as_fd(), PollFlags::POLLIN)], if was_over { 0u16 } else { 250 }) {
            Ok(0) if was_over => return,
            Ok(0) | Err(_) => continue,
            Ok(_) => last_pieces += usize::from(was_over),
        }
        let Ok(count @ 1..) = source.read(&mut buffer) else { return };
        channel.send(wrap(buffer[..count].to_vec().into()));
    }
}

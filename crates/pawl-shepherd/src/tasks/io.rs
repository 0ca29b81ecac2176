//! One task: a process of the job whose streams belong to a command, perhaps on another host.
//! The keeper has become the job's owner before it reads a byte of what is asked.

use crate::launch::environment::{self, Environment};
use crate::launch::login;
use crate::lifecycle::start as launch;
use crate::process::owner as user;
use crate::record::Spec;
use crate::tasks::x11 as display;
use anyhow::Context;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::Pid;
use pawl_model::Bytes;
use pawl_model::job::Program;
use pawl_wire::channel::{Channel, PIECE_BYTES, Piece, Task, Window, Work};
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
const DESERTION: Duration = Duration::from_secs(120);
const PATIENT_DESERTION: Duration = Duration::from_secs(3600);
/// The same, once the job is being ended.
const LAST_CALL: Duration = Duration::from_millis(500);
/// What processes that a task leaves behind may still add to its output.
const LAST_PIECES: usize = 64;

/// A keeper is a process of its own, with at most one terminal.
static TERMINAL_SESSION: OnceLock<Pid> = OnceLock::new();

/// Returns how the task ended: its exit code, or 256 plus a signal.
pub fn serve(spec: &Spec, environment: Environment, listener: UnixListener, number: usize) -> i32 {
    // Signals for the job reach the keeper too, which must outlive its task to tell of the end.
    let _ = SigSet::all().thread_block();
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
        watcher.await_desertion(DESERTION);
        if patient.load(Ordering::Relaxed) {
            watcher.await_desertion(PATIENT_DESERTION);
        }
        watcher.close();
    });
    let ending = channel.clone();
    std::thread::spawn(move || {
        // An interactive shell ignores the SIGTERM that ends a job, but not a hang-up.
        let _ = SigSet::from(Signal::SIGTERM)
            .wait()
            .map(|_| TERMINAL_SESSION.get().map(|shell| killpg(*shell, Signal::SIGHUP)));
        ending.await_desertion(LAST_CALL);
        ending.close();
    });
    let Some(Piece::Start(task)) = channel.receive() else { return 256 + Signal::SIGHUP as i32 };
    is_patient.store(task.terminal.is_none(), Ordering::Relaxed);
    let status = attend(spec, environment, &channel, &task, number).unwrap_or_else(|error| {
        channel.send(Piece::Errors(format!("pawl: on node {}: {error:#}\n", spec.host()).into_bytes().into()));
        127
    });
    // An interactive job has no file for this.
    if let Some((_, notice)) = crate::usage::out_of_memory(spec).filter(|_| task.terminal.is_some()) {
        channel.send(Piece::Errors(format!("{notice}\r\n").into_bytes().into()));
    }
    channel.send(Piece::Exit(status));
    channel.drain();
    status
}

fn command(spec: &Spec, mut environment: Environment, task: &Task, number: usize) -> Command {
    let words = |bytes: &Bytes| OsStr::from_bytes(bytes).to_owned();
    let shell = environment.shell.clone();
    let in_login =
        |arguments: Vec<Bytes>| login::command(&shell, None, &Program { script: None, arguments }, Path::new(""));
    let mut command = match &task.work {
        Work::Login(arguments) if arguments.is_empty() => in_login(vec![shell.as_os_str().as_bytes().to_vec().into()]),
        Work::Login(arguments) => in_login(arguments.clone()),
        Work::Line(line) => {
            let mut command = Command::new(&environment.own_shell);
            command.arg("-c").arg(words(line));
            command
        }
        Work::Program(arguments) => {
            let mut command = Command::new(arguments.first().map(words).unwrap_or_default());
            command.args(arguments.iter().skip(1).map(words));
            command
        }
    };
    environment.inherit(environment::from_bytes(&task.variables));
    let folders = [task.folder.as_ref().map(|folder| words(folder).into()), Some(environment.folder)];
    command.current_dir(folders.into_iter().flatten().find(|folder| folder.is_dir()).unwrap_or("/".into()));
    command.env_clear().envs(environment.variables).env("PBS_TASKNUM", number.to_string());
    if !matches!(task.work, Work::Login(_)) {
        command.env_remove("PAWL_PATH");
    }
    command.envs(task.rank.map(|rank| ("PBS_VNODENUM", rank.to_string())));
    user::start_session(&mut command, task.terminal.is_some(), launch::process_limits(&spec.launch.limits));
    command
}

fn resize(terminal: &File, Window { rows, columns }: Window) {
    let _ = rustix::termios::tcsetwinsize(
        terminal,
        rustix::termios::Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 },
    );
}

type Source = (File, fn(Bytes) -> Piece);

/// The child, where its input goes, and where its output comes from.
fn spawn(mut command: Command, terminal: Option<Window>) -> anyhow::Result<(Child, File, Vec<Source>)> {
    let program = command.get_program().to_owned();
    let unstarted = || format!("cannot run {}", program.display());
    let Some(window) = terminal else {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(unstarted)?;
        let file = |pipe: Option<OwnedFd>| pipe.map(File::from).context("a pipe is missing");
        let input = child.stdin.take().map(Into::into);
        let output = child.stdout.take().map(Into::into);
        let errors = child.stderr.take().map(Into::into);
        return Ok((child, file(input)?, vec![(file(output)?, Piece::Output), (file(errors)?, Piece::Errors)]));
    };
    // Unlike the originals, the copies are closed when a program starts.
    let (near, far) = nix::pty::openpty(None, None)
        .map(|pair| (pair.master.try_clone(), pair.slave.try_clone()))
        .context("cannot open a terminal")?;
    let near = File::from(near?);
    let far = far?;
    resize(&near, window);
    let child = command.stdin(far.try_clone()?).stdout(far.try_clone()?).stderr(far).spawn().with_context(unstarted)?;
    Ok((child, near.try_clone()?, vec![(near, Piece::Output)]))
}

fn attend(spec: &Spec, environment: Environment, channel: &Channel, task: &Task, number: usize) -> anyhow::Result<i32> {
    let mut command = command(spec, environment, task, number);
    let display = task.forwards_x.then(|| display::offer(&spec.scratch, &mut command, channel)).transpose()?;
    let (mut child, input, sources) = spawn(command, task.terminal)?;
    let group = Pid::from_raw(child.id() as i32);
    let has_terminal = task.terminal.is_some();
    let is_over = Arc::new(AtomicBool::new(false));
    let listening = channel.clone();
    let has_ended = is_over.clone();
    let signal = move |signal: Signal| {
        let _ = (!has_ended.load(Ordering::Relaxed)).then(|| killpg(group, signal));
    };
    if has_terminal {
        TERMINAL_SESSION.get_or_init(|| group);
    }
    std::thread::spawn(move || {
        let mut input = Some(input);
        while let Some(piece) = listening.receive() {
            match piece {
                Piece::Input(bytes) if bytes.is_empty() => input = input.filter(|_| has_terminal),
                Piece::Input(bytes) => input.iter().for_each(|mut input| drop(input.write_all(&bytes))),
                Piece::Resize(window) => input.iter().for_each(|terminal| resize(terminal, window)),
                Piece::Signal(number) => Signal::try_from(number).into_iter().for_each(&signal),
                Piece::Display(id, bytes) => display.iter().for_each(|display| display.pass(id, &bytes)),
                _ => {}
            }
        }
        has_terminal.then(|| signal(Signal::SIGHUP))
    });
    let status = std::thread::scope(|scope| {
        sources.into_iter().for_each(|source| drop(scope.spawn(|| pump(source, channel, &is_over))));
        let status = child.wait();
        is_over.store(true, Ordering::Relaxed);
        status
    })?;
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

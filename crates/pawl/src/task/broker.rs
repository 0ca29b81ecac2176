//! The process that holds the tasks of a program that uses the TM library. Their output goes where that program's does.

use crate::console::say;
use crate::task::session::{self, Session};
use anyhow::Context;
use pawl_wire::broker::{NAME, Outcome, TmRequest};
use pawl_wire::channel::{Channel, Piece, Task, TaskCommand};
use pawl_wire::frame;
use std::collections::HashMap;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

const DETACHED: &str = "detached";

/// Each is set once, to None if the task could not be made or was lost.
#[derive(Default)]
struct TaskState {
    channel: OnceLock<Option<Channel>>,
    status: OnceLock<Option<i32>>,
}

fn start(node: String, task: Task) -> anyhow::Result<Session> {
    let job = session::own_job().context("this process is not in a job")?;
    let number = session::fresh_number().map_err(anyhow::Error::msg)?;
    // The first connection creates the task on its node, so a refusal shows here.
    session::create(job, Some(node.as_str().into()), number)?;
    let session = Session::open(job, Some(node.into()), number, task);
    session.channel.send(Piece::Input(Default::default()));
    Ok(session)
}

pub fn run() -> anyhow::Result<()> {
    // The library waits for this first process, so that its caller is left with no child that it did not start.
    if std::env::args_os().nth(1).is_none_or(|word| word != DETACHED) {
        return Ok(std::process::Command::new("/proc/self/exe").arg0(NAME).arg(DETACHED).spawn().map(drop)?);
    }
    let mut link = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let back = Mutex::new(link.try_clone()?);
    let mut tasks = HashMap::<u32, Arc<TaskState>>::new();
    let answer = &|outcome: Outcome| {
        let _ = frame::write(&mut *back.lock().unwrap_or_else(PoisonError::into_inner), &outcome);
    };
    std::thread::scope(|scope| {
        while let Ok((event, ask)) = frame::read::<(i32, TmRequest)>(&mut link, frame::REQUEST) {
            let state = match &ask {
                TmRequest::Spawn { task, .. } => Some(tasks.entry(*task).or_default().clone()),
                TmRequest::Obituary(task) | TmRequest::Signal(task, _) => tasks.get(task).cloned(),
            };
            scope.spawn(move || match (ask, state) {
                (_, None) => answer((event, None)),
                (TmRequest::Obituary(_), Some(state)) => answer((event, *state.status.wait())),
                (TmRequest::Signal(_, signal), Some(state)) => {
                    let channel = state.channel.wait();
                    if let Some(channel) = channel {
                        channel.send(Piece::Signal(signal));
                    }
                    answer((event, channel.as_ref().map(|_| 0)));
                }
                (TmRequest::Spawn { node, line, arguments, variables, .. }, Some(state)) => {
                    let session =
                        start(node, Task { variables, rank: Some(line), ..Task::new(TaskCommand::Program(arguments)) });
                    let session =
                        session.inspect_err(|error| say(&format!("pawl: a task cannot be started: {error:#}"))).ok();
                    state.channel.get_or_init(|| session.as_ref().map(|session| session.channel.clone()));
                    answer((event, session.as_ref().map(|_| 0)));
                    state.status.get_or_init(|| session?.finish(None).ok());
                }
            });
        }
    });
    Ok(())
}

//! A command's end of a task: connecting to it, again if need be, and passing its streams.

use crate::task::x11::XForwarder;
use pawl_host::home::Home;
use pawl_model::id::{JobId, JobRef};
use pawl_model::{Bytes, Name};
use pawl_wire::agent::{CallError, JobCall};
use pawl_wire::channel::{Channel, Piece, Task, TaskCommand};
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// For the first connection. A connection that breaks is retried for as long as the task may still exist.
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Session {
    pub channel: Channel,
    /// Why there is nothing more to connect to, once that is so.
    end: Arc<OnceLock<String>>,
}

pub fn bytes(word: impl Into<OsString>) -> Bytes {
    word.into().into_vec().into()
}

/// The job that this process belongs to.
pub fn own_job() -> Option<JobId> {
    Some(JobRef::parse(&std::env::var("PBS_JOBID").ok()?)?.id())
}

/// A task with this process's variables, so that the task finds what the script has set up.
pub fn inheriting(work: TaskCommand) -> Task {
    Task {
        variables: std::env::vars_os().map(|(name, value)| (bytes(name), bytes(value))).collect(),
        ..Task::new(work)
    }
}

/// The number of a new task.
pub fn fresh_number() -> Result<u64, String> {
    pawl_host::random().map(|random| (random as u64).max(1)).map_err(|error| error.to_string())
}

/// Creates a task on its node by connecting to it, and disconnects.
pub fn create(job: JobId, node: Option<Name>, task: u64) -> Result<(), CallError> {
    let home = Home::in_use();
    let deadline = Instant::now() + TIMEOUT;
    loop {
        match pawl_wire::call_agent(&home, &home.agent_socket(), JobCall::Task { job, node: node.clone(), task }) {
            Err(CallError::Later(_) | CallError::Unreachable(_)) if Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(100))
            }
            reached => return reached.map(drop),
        }
    }
}

impl Session {
    pub fn open(job: JobId, node: Option<Name>, number: u64, task: Task) -> Self {
        let channel = Channel::default();
        let end = Arc::new(OnceLock::new());
        channel.send(Piece::Start(Box::new(task)));
        let session = Self { channel: channel.clone(), end: end.clone() };
        std::thread::spawn(move || {
            let home = Home::in_use();
            let mut deadline = Some(Instant::now() + TIMEOUT);
            while end.get().is_none() {
                match pawl_wire::call_agent(
                    &home,
                    &home.agent_socket(),
                    JobCall::Task { job, node: node.clone(), task: number },
                ) {
                    Ok(stream) => {
                        deadline = None;
                        channel.carry(&stream);
                    }
                    Err(CallError::Later(_) | CallError::Unreachable(_))
                        if deadline.is_none_or(|deadline| Instant::now() < deadline) => {}
                    Err(obstacle) => {
                        end.get_or_init(|| obstacle.to_string());
                    }
                }
                if end.get().is_none() {
                    std::thread::sleep(Duration::from_millis(100));
                }
            }
            channel.close();
        });
        session
    }

    pub fn pass_input(&self, input: impl io::Read + Send + 'static) {
        let channel = self.channel.clone();
        std::thread::spawn(move || channel.send_all(input, Piece::Input));
    }

    /// Passes the output on until the task ends. Returns its exit code, or 256 plus a signal.
    pub fn finish(self, mut display: Option<XForwarder>) -> Result<i32, String> {
        while let Some(piece) = self.channel.receive() {
            let written = match piece {
                Piece::Output(bytes) => {
                    let mut out = io::stdout().lock();
                    out.write_all(&bytes).and_then(|()| out.flush())
                }
                Piece::Errors(bytes) => io::stderr().write_all(&bytes),
                Piece::Display(id, bytes) => {
                    if let Some(display) = &mut display {
                        display.pass(id, &bytes);
                    }
                    Ok(())
                }
                Piece::Exit(status) => {
                    self.end.get_or_init(String::new);
                    self.channel.confirm();
                    return Ok(status);
                }
                _ => Ok(()),
            };
            if written.is_err() {
                self.channel.send(Piece::Signal(nix::libc::SIGPIPE));
            }
        }
        Err(self.end.get().cloned().unwrap_or_default())
    }
}

/// A task's end as a shell reports it.
pub fn shell_status(status: i32) -> i32 {
    if status >= 256 { status - 128 } else { status }
}

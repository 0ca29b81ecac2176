//! Starting shepherds, and keeping for a moment those that are free again.

use crate::state::{Agent, Event, IdleShepherd};
use anyhow::Context;
use pawl_model::Name;
use pawl_model::job::RunId;
use pawl_shepherd::handover;
use std::os::unix::net::UnixListener;
use std::process::Stdio;
use std::time::{Duration, Instant};
use tokio::io::Interest;
use tokio::net::UnixStream;

const LONGEST_IDLE: Duration = Duration::from_secs(1);

fn spawn() -> std::io::Result<UnixStream> {
    let (ours, theirs) = handover::pair()?;
    // This very program, even if its file has since been replaced.
    let mut command = tokio::process::Command::new("/proc/self/exe");
    let mut child = command.arg0("pawl-shepherd").stdin(theirs).stdout(Stdio::null()).spawn()?;
    tokio::spawn(async move { child.wait().await });
    let ours = std::os::unix::net::UnixStream::from(ours);
    ours.set_nonblocking(true)?;
    UnixStream::from_std(ours)
}

impl Agent {
    pub(crate) fn hand_over(&mut self, id: RunId, user: Name, listener: &UnixListener) -> anyhow::Result<()> {
        let record = self.record_path(id);
        let give = |socket: UnixStream| handover::hand_over(&socket, &record, listener).map(|()| socket);
        let idle = self.idle.iter().rposition(|idle| idle.user == user).map(|at| self.idle.remove(at).socket);
        let socket = match idle.map(give) {
            Some(Ok(socket)) => socket,
            _ => spawn().and_then(give).context("cannot start a shepherd")?,
        };
        let handle = self.handle.clone();
        tokio::spawn(async move {
            if let Ok(true) = socket.async_io(Interest::READABLE, || handover::hear_free(&socket)).await {
                handle.send(Event::Call(Box::new(move |agent| {
                    agent.idle.push(IdleShepherd { user, socket, since: Instant::now() })
                })));
            }
        });
        Ok(())
    }

    pub(crate) fn dismiss_idle_shepherds(&mut self) {
        self.idle.retain(|idle| idle.since.elapsed() < LONGEST_IDLE);
    }
}

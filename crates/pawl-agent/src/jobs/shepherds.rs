//! Starting shepherds, and keeping for a moment those that are free again.

use crate::{Agent, Event};
use anyhow::Context;
use pawl_model::Name;
use pawl_model::job::RunId;
use pawl_shepherd::{cgroup::Cpus, desk};
use std::os::unix::net::UnixListener;
use std::process::Stdio;
use std::time::{Duration, Instant};
use tokio::io::Interest;
use tokio::net::UnixStream;

pub const LONGEST_IDLE: Duration = Duration::from_secs(1);

/// A shepherd's memory holds scraps of its past jobs, so it serves only one user.
pub struct Idle {
    user: Name,
    /// Those of its last job, where it waits.
    cpus: Option<Cpus>,
    desk: UnixStream,
    since: Instant,
}

fn spawn() -> std::io::Result<UnixStream> {
    let (ours, theirs) = desk::pair()?;
    // This very program, even if its file has since been replaced.
    let mut command = tokio::process::Command::new("/proc/self/exe");
    let mut child = command.arg0("pawl-shepherd").stdin(theirs).stdout(Stdio::null()).spawn()?;
    tokio::spawn(async move { child.wait().await });
    let ours = std::os::unix::net::UnixStream::from(ours);
    ours.set_nonblocking(true)?;
    UnixStream::from_std(ours)
}

impl Agent {
    pub(crate) fn hand_over(
        &mut self,
        id: RunId,
        user: Name,
        cpus: Option<Cpus>,
        listener: &UnixListener,
    ) -> anyhow::Result<()> {
        let record = self.record_path(id);
        let give = |desk: UnixStream| desk::hand_over(&desk, &record, listener).map(|()| desk);
        let own = self.idle.iter().enumerate().filter(|(_, idle)| idle.user == user);
        let best = own.max_by_key(|(_, idle)| idle.cpus == cpus).map(|(at, _)| at);
        let free = best.map(|at| self.idle.remove(at).desk);
        let desk = match free.map(give) {
            Some(Ok(desk)) => desk,
            _ => spawn().and_then(give).context("cannot start a shepherd")?,
        };
        let hub = self.hub.clone();
        tokio::spawn(async move {
            if let Ok(listener) = desk.async_io(Interest::READABLE, || desk::hear_free(&desk)).await {
                hub.send(Event::Call(Box::new(move |agent| {
                    if agent.runs.0.get(&id).is_some_and(|run| run.end.is_some()) {
                        agent.spare_records.note_vacated(id, listener);
                    }
                    agent.idle.push(Idle { user, cpus, desk, since: Instant::now() })
                })));
            }
        });
        Ok(())
    }

    pub(crate) fn dismiss_idle_shepherds(&mut self) {
        self.idle.retain(|idle| idle.since.elapsed() < LONGEST_IDLE);
    }
}

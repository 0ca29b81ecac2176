//! Releasing nodes of a running job, for `pbs_release_nodes` and `pbs_relnodesjob`.

use pawl_model::id::JobRef;
use pawl_model::job::{NodesToRelease, Stage};
use pawl_model::message::Action;
use pawl_wire::{Client, ClientError};
use std::time::{Duration, Instant};

/// A node's epilogue can take any time.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Released {
    Done,
    /// The server has the request, and frees the nodes once they are clean.
    StillCleaning,
}

/// The value of `-k`. None unless it is a count or a `select`.
pub fn keeping(text: &str) -> Option<NodesToRelease> {
    match text.strip_prefix("select=") {
        Some(select) => Some(NodesToRelease::KeepChunks(select.into())),
        None => text.parse().ok().map(NodesToRelease::KeepHosts),
    }
}

/// Waits until the job's attributes and its node file show the change.
pub fn release_nodes(client: &mut Client, job: JobRef, nodes: NodesToRelease) -> Result<Released, ClientError> {
    let id = job.id();
    client.act(job, Action::ReleaseNodes(nodes))?;
    let began = Instant::now();
    while began.elapsed() < LONGEST_WAIT {
        let job = match client.look_up(id) {
            Ok(view) => view.job,
            // It has ended, and the server keeps no history.
            Err(ClientError::Refused(_)) => return Ok(Released::Done),
            Err(error) => return Err(error),
        };
        if job.stage() == Stage::Exiting || job.running().is_none_or(|run| !run.is_releasing_nodes()) {
            return Ok(Released::Done);
        }
        std::thread::sleep((began.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_secs(1)));
    }
    Ok(Released::StillCleaning)
}

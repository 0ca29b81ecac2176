//! What a job's first child tells the shepherd, on a pipe that closes once the script runs.

use pawl_model::job::{Failure, Process};
use pawl_model::message::Report;
use pawl_wire::frame;
use serde::{Deserialize, Serialize};
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};

#[derive(Serialize, Deserialize)]
pub enum Progress {
    /// What follows is the job's own doing, and so counts as its walltime.
    OwnTime,
    Begun(Process),
    Failed(Failure),
    /// For the agent. These come before all else.
    Tell(Box<Report>),
}

/// The shepherd's end. It never blocks.
pub struct ProgressReader {
    /// None once it has closed.
    pipe: Option<PipeReader>,
    bytes: Vec<u8>,
}

pub fn pipe() -> io::Result<(ProgressReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    Ok((ProgressReader { pipe: Some(reader), bytes: Vec::new() }, writer))
}

impl ProgressReader {
    /// What to wait on, while more can come.
    pub fn source(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    pub fn has_said_own_time(&self) -> bool {
        frame::read_all(&self.bytes).iter().any(|said| matches!(said, Progress::OwnTime))
    }

    /// What has come for the agent since the last call.
    pub fn take_reports(&mut self) -> Vec<Report> {
        let Some(pipe) = &mut self.pipe else { return Vec::new() };
        let _ = pipe.read_to_end(&mut self.bytes);
        let mut reports = Vec::new();
        let mut rest = self.bytes.as_slice();
        let mut used = 0;
        while let Ok(Progress::Tell(report)) = frame::read(&mut rest, frame::ANY) {
            reports.push(*report);
            used = self.bytes.len() - rest.len();
        }
        self.bytes.drain(..used);
        reports
    }

    /// All else that the child has said, once: when the pipe has closed or the child has ended.
    pub fn take(&mut self, has_ended: bool) -> Option<Vec<Progress>> {
        let read = self.pipe.as_mut()?.read_to_end(&mut self.bytes);
        if !has_ended && read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            return None;
        }
        self.pipe = None;
        Some(frame::read_all(&self.bytes))
    }
}

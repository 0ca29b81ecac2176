//! The process that asks the drivers about the GPUs for an agent, and keeps NVML open.
//!
//! A call to a driver can crash, or hang in the kernel where no signal ends it. In a process of its own that holds up
//! neither the agent nor its exit, and no shepherd inherits the descriptors that NVML has of every card.

use super::survey::Survey;
use super::{amd, nvidia};
use pawl_host::nvml::Nvml;
use pawl_wire::frame;
use serde::{Deserialize, Serialize};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

/// The name under which the executable is a monitor.
pub const NAME: &str = "pawl-gpu-monitor";

#[derive(Serialize, Deserialize)]
struct SurveyRequest {
    wants_loads: bool,
}

/// Answers each request on its standard input, which is a socket, until the agent goes.
pub fn run() -> anyhow::Result<()> {
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    let mut agent = std::os::unix::net::UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let nvml = Nvml::open();
    if nvml.is_ok() {
        nvidia::load_unified_memory_module();
    }
    while let Ok(SurveyRequest { wants_loads }) = frame::read(&mut agent, frame::ANY) {
        let mut survey = Survey::default();
        nvidia::survey(&nvml, &mut survey);
        amd::survey(wants_loads, &mut survey);
        frame::write(&mut agent, &survey)?;
    }
    Ok(())
}

/// The agent's end.
pub(super) struct Monitor {
    process: Child,
    socket: UnixStream,
}

impl Monitor {
    pub fn start() -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        // This very program, even if its file has since been replaced.
        let mut command = Command::new("/proc/self/exe");
        command.arg0(NAME).stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        Ok(Self { process: command.spawn()?, socket: UnixStream::from_std(ours)? })
    }

    pub async fn survey(&mut self, wants_loads: bool) -> io::Result<Survey> {
        frame::send(&mut self.socket, &SurveyRequest { wants_loads }).await?;
        frame::receive(&mut self.socket, frame::ANY).await
    }

    /// Returns only once it has gone, so that a driver that hangs never has more than one waiting for it.
    pub async fn stop(mut self) {
        let _ = self.process.kill().await;
    }
}

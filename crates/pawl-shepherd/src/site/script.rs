//! How any of the site's scripts is run: with fixed variables and a time limit.

use crate::process::fork;
use nix::sys::signal::{Signal, killpg};
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const MOST_OUTPUT: u64 = 1 << 20;

/// What scripts have written to their two streams.
#[derive(Default)]
pub struct ScriptOutput {
    pub output: String,
    pub errors: String,
}

pub struct ScriptResult {
    /// The error says why there is no exit code.
    pub status: Result<i32, String>,
    pub written: ScriptOutput,
}

/// A command for a program that only the agent's account, or root, could have written.
pub fn trusted(program: &Path) -> Result<Command, String> {
    let found = program.metadata().map_err(|error| format!("{}: {error}", program.display()))?;
    if !program.is_absolute()
        || ![0, nix::unistd::geteuid().as_raw()].contains(&found.uid())
        || found.mode() & 0o022 != 0
    {
        return Err(format!("{} needs an absolute path, root as its owner, and no other writer", program.display()));
    }
    Ok(plain(program))
}

pub fn plain(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", pawl_host::SAFE_PATH).current_dir("/");
    fork::start_unprotected(&mut command);
    command
}

pub fn run(mut command: Command, seconds: u64) -> ScriptResult {
    let capture = || rustix::fs::memfd_create("output", rustix::fs::MemfdFlags::CLOEXEC).map(File::from).ok();
    let stream =
        |file: &Option<File>| file.as_ref().and_then(|file| file.try_clone().ok()).map_or(Stdio::null(), Stdio::from);
    let output = capture();
    let errors = capture();
    fork::start_session(command.stdin(Stdio::null()).stdout(stream(&output)).stderr(stream(&errors)), false);
    let status = run_to_end(command, seconds);
    ScriptResult { status, written: ScriptOutput { output: read_back(output), errors: read_back(errors) } }
}

/// Runs what `trusted` has returned, unless that is a refusal.
pub fn run_trusted(command: Result<Command, String>, seconds: u64) -> ScriptResult {
    match command {
        Ok(command) => run(command, seconds),
        Err(why) => ScriptResult { status: Err(format!("was not run: {why}")), written: ScriptOutput::default() },
    }
}

fn run_to_end(mut command: Command, seconds: u64) -> Result<i32, String> {
    let mut child = command.spawn().map_err(|error| format!("cannot be run: {error}"))?;
    let began = Instant::now();
    loop {
        if let Some(status) = child.try_wait().map_err(|error| error.to_string())? {
            return status.code().ok_or_else(|| format!("ended with {status}"));
        }
        if began.elapsed().as_secs() >= seconds {
            let _ = killpg(nix::unistd::Pid::from_raw(child.id() as i32), Signal::SIGKILL);
            let _ = child.wait();
            return Err(format!("ran past its limit of {seconds} s"));
        }
        std::thread::sleep((began.elapsed() / 8).clamp(Duration::from_micros(500), Duration::from_millis(100)));
    }
}

fn read_back(file: Option<File>) -> String {
    let mut bytes = Vec::new();
    if let Some(mut file) = file
        && file.rewind().is_ok()
    {
        let _ = file.take(MOST_OUTPUT).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

impl ScriptResult {
    /// None if it succeeded.
    pub fn failure(&self) -> Option<String> {
        match &self.status {
            Ok(0) => None,
            Ok(code) => Some(format!("exited with {code}")),
            Err(why) => Some(why.clone()),
        }
    }
}

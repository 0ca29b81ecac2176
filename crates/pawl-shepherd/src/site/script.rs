//! The site's scripts on a node, and how any of them is run: with fixed variables and a time limit.

use crate::process::owner::{self as user, Limits};
use nix::sys::signal::{Signal, killpg};
use serde::{Deserialize, Serialize};
use std::io::{Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const MOST_OUTPUT: u64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// Each `mom_priv` that may hold prologues and epilogues; the first that has one counts.
    pub folders: Vec<PathBuf>,
    /// Seconds for each script.
    pub alarm: Option<u64>,
    pub health_check: Option<PathBuf>,
    pub checks_at_start: bool,
    /// Each a program and its arguments, with `%jobid` and the like in them.
    pub checkpoint: Option<Vec<String>>,
    pub checkpoint_and_stop: Option<Vec<String>>,
    pub restart: Option<Vec<String>>,
}

/// How a script ended, and what it wrote to its output and its errors.
pub struct Ran {
    /// The inner error says why there is no exit code.
    pub status: Result<i32, String>,
    pub said: [String; 2],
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
    command
}

pub fn run(mut command: Command, seconds: u64) -> Ran {
    let mut files = [(); 2]
        .map(|()| rustix::fs::memfd_create("output", rustix::fs::MemfdFlags::CLOEXEC).map(std::fs::File::from).ok());
    let stream =
        |which: usize| files[which].as_ref().and_then(|file| file.try_clone().ok()).map_or(Stdio::null(), Stdio::from);
    user::start_session(command.stdin(Stdio::null()).stdout(stream(0)).stderr(stream(1)), false, Limits::default());
    let status = command.spawn().map_err(|error| format!("cannot be run: {error}")).and_then(|mut child| {
        let began = Instant::now();
        loop {
            match child.try_wait().map_err(|error| error.to_string())? {
                Some(status) => return status.code().ok_or_else(|| format!("ended with {status}")),
                None if began.elapsed().as_secs() >= seconds => {
                    let _ = (killpg(nix::unistd::Pid::from_raw(child.id() as i32), Signal::SIGKILL), child.wait());
                    return Err(format!("ran past its limit of {seconds} s"));
                }
                None => std::thread::sleep(
                    (began.elapsed() / 8).clamp(Duration::from_micros(500), Duration::from_millis(100)),
                ),
            }
        }
    });
    let said = files.each_mut().map(|file| {
        let mut bytes = Vec::new();
        let _ = file.as_mut().map(|file| file.rewind().and_then(|()| file.take(MOST_OUTPUT).read_to_end(&mut bytes)));
        String::from_utf8_lossy(&bytes).into_owned()
    });
    Ran { status, said }
}

impl Ran {
    pub fn refused(why: String) -> Self {
        Self { status: Err(format!("was not run: {why}")), said: Default::default() }
    }

    /// None if it succeeded.
    pub fn failure(&self) -> Option<String> {
        match &self.status {
            Ok(0) => None,
            Ok(code) => Some(format!("exited with {code}")),
            Err(why) => Some(why.clone()),
        }
    }
}

impl Site {
    pub fn seconds(&self) -> u64 {
        self.alarm.unwrap_or(300)
    }

    pub fn script(&self, name: &str) -> Option<PathBuf> {
        self.folders.iter().map(|folder| folder.join(name)).find(|path| path.exists())
    }

    /// What the health check says is wrong: by a line that starts with ERROR, or by failing.
    pub fn sickness(&self) -> Option<String> {
        let ran =
            trusted(self.health_check.as_ref()?).map_or_else(Ran::refused, |command| run(command, self.seconds()));
        let line = ran.said[0].lines().find(|line| line.starts_with("ERROR")).map(|line| format!("{line:.256}"));
        line.or_else(|| ran.failure().map(|why| format!("ERROR the health check {why}")))
    }
}

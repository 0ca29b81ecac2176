//! A cluster in a temporary folder.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pawl_host::daemon::Lock;
use pawl_host::home::Home;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub const PAWL: &str = env!("CARGO_BIN_EXE_pawl");

/// A script line that waits for the file `go`.
pub const AWAIT_GO: &str = r#"until [ -e "$PBS_O_WORKDIR/go" ]; do sleep 0.05; done"#;

pub struct Site {
    folder: tempfile::TempDir,
    pub home: Home,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Said {
    pub status: i32,
    pub out: String,
    pub errors: String,
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Kills the holder of a daemon's lock, which is a process that this test started.
pub fn kill_daemon(lock: &Path) {
    if let Some(holder) = Lock::holder(lock) {
        kill(Pid::from_raw(holder.as_raw_pid()), Signal::SIGKILL).unwrap();
        eventually("the daemon is gone", || Lock::holder(lock) != Some(holder));
    }
}

/// An address of the loopback that no other test uses, so that its ports are free.
pub fn free_address() -> String {
    format!("127.{}.{}.{}:15001", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255))
}

impl Site {
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { home: Home(folder.path().join("home")), folder }
    }

    pub fn up() -> Self {
        let site = Self::empty();
        site.sh("pawl up --detach --name head --node n1:ncpus=4:mem=8gb --node n2:ncpus=4:mem=8gb");
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// A shell line, in the site's folder and with its commands on `PATH`.
    pub fn shell(&self, line: &str) -> Command {
        let path =
            format!("{}:{}:/usr/bin:/bin", Path::new(PAWL).parent().unwrap().display(), self.home.bin().display());
        let mut command = Command::new("/bin/sh");
        command.args(["-c", line]).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("PATH", path).env("PBS_HOME", &self.home.0).env_remove("PBS_DIALECT").env_remove("PAWL_NODE");
        command
    }

    pub fn attempt(&self, line: &str) -> Said {
        let output = self.shell(line).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
        Said { status: output.status.code().unwrap_or(-1), out: text(&output.stdout), errors: text(&output.stderr) }
    }

    /// The output of a line that must succeed.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        let said = self.attempt(line);
        assert_eq!(said.status, 0, "{line}: {said:?}");
        said.out
    }

    #[track_caller]
    pub fn submit(&self, options: &str, script: &str) -> String {
        std::fs::write(self.path("job.sh"), script).unwrap();
        self.sh(&format!("qsub {options} job.sh"))
    }

    pub fn attribute(&self, job: &str, name: &str) -> serde_json::Value {
        serde_json::from_str::<serde_json::Value>(&self.sh(&format!("qstat -xf -F json '{job}'"))).unwrap()["Jobs"][job]
            [name]
            .take()
    }

    #[track_caller]
    pub fn await_state(&self, job: &str, state: &str) {
        eventually(&format!("{job} is in state {state}"), || self.attribute(job, "job_state") == state);
    }

    #[track_caller]
    pub fn await_file(&self, name: &str) -> String {
        eventually(&format!("{name} has a line"), || self.read(name).ends_with('\n'));
        self.read(name).trim_end().into()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.attempt("pawl down");
    }
}

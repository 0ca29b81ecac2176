//! A PostgreSQL server of a test's own, from Debian's `postgresql`.

use nix::unistd::{User, geteuid};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

/// It listens only on a socket in its folder.
pub struct Postgres {
    folder: tempfile::TempDir,
    /// PostgreSQL refuses to run as root.
    account: Option<User>,
}

fn program(name: &str) -> PathBuf {
    let found = glob::glob(&format!("/usr/lib/postgresql/*/bin/{name}")).into_iter().flatten().flatten().last();
    found.unwrap_or(name.into())
}

impl Postgres {
    pub fn start() -> Self {
        let account = geteuid().is_root().then(|| User::from_name("nobody").unwrap().unwrap());
        let server = Self { folder: tempfile::tempdir().unwrap(), account };
        let owner = server.account.as_ref().map(|account| account.uid.as_raw());
        std::os::unix::fs::chown(server.folder.path(), owner, None).unwrap();
        server.run("initdb", &["--no-sync", "--auth=trust", "--username=pawl", "--locale=C", "data"]);
        server.control("start");
        server
    }

    fn attempt(&self, name: &str, arguments: &[&str]) -> std::io::Result<std::process::Output> {
        let mut command = Command::new(program(name));
        if let Some(account) = &self.account {
            command.uid(account.uid.as_raw()).gid(account.gid.as_raw());
        }
        command.args(arguments).current_dir(self.folder.path()).output()
    }

    fn run(&self, name: &str, arguments: &[&str]) -> String {
        let output = self.attempt(name, arguments).unwrap_or_else(|error| panic!("{name} of postgresql: {error}"));
        assert!(output.status.success(), "{name}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    /// `start`, `stop` or `restart`. It stops as in a crash, with no checkpoint.
    pub fn control(&self, action: &str) {
        let options = format!("-c listen_addresses= -k {}", self.folder.path().display());
        self.run("pg_ctl", &[action, "-D", "data", "-l", "log", "-m", "immediate", "-o", &options]);
    }

    pub fn address(&self) -> String {
        format!("postgresql:///postgres?user=pawl&host={}", self.folder.path().display())
    }

    pub fn query(&self, sql: &str) -> String {
        self.run("psql", &["-XAtc", sql, &self.address()])
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.attempt("pg_ctl", &["stop", "-D", "data", "-m", "immediate"]);
    }
}

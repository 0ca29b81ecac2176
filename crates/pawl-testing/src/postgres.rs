//! A PostgreSQL server of a test's own, from Debian's `postgresql`.

use nix::unistd::{User, geteuid};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// It listens on a socket in its folder, and on the loopback only if it is asked to.
pub struct Postgres {
    folder: tempfile::TempDir,
    /// PostgreSQL refuses to run as root.
    account: Option<User>,
    tcp_port: Option<u16>,
}

/// A PgBouncer that lends its one session for a transaction at a time.
pub struct Pooler {
    pub address: String,
    process: Child,
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn program(name: &str) -> PathBuf {
    let found = glob::glob(&format!("/usr/lib/postgresql/*/bin/{name}")).into_iter().flatten().flatten().last();
    found.unwrap_or(name.into())
}

impl Postgres {
    pub fn start() -> Self {
        Self::start_with(None)
    }

    pub fn start_on_tcp() -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self::start_with(Some(port))
    }

    fn start_with(tcp_port: Option<u16>) -> Self {
        let account = geteuid().is_root().then(|| User::from_name("nobody").unwrap().unwrap());
        let server = Self { folder: tempfile::tempdir().unwrap(), account, tcp_port };
        let owner = server.account.as_ref().map(|account| account.uid.as_raw());
        std::os::unix::fs::chown(server.folder.path(), owner, None).unwrap();
        server.run("initdb", &["--no-sync", "--auth=trust", "--username=pawl", "--locale=C", "data"]);
        server.control("start");
        server
    }

    fn command(&self, name: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program(name));
        if let Some(account) = &self.account {
            command.uid(account.uid.as_raw()).gid(account.gid.as_raw());
        }
        command.args(arguments).current_dir(self.folder.path()).env("HOME", self.folder.path());
        command
    }

    fn attempt(&self, name: &str, arguments: &[&str]) -> std::io::Result<std::process::Output> {
        self.command(name, arguments).output()
    }

    fn run(&self, name: &str, arguments: &[&str]) -> String {
        let output = self.attempt(name, arguments).unwrap_or_else(|error| panic!("{name} of postgresql: {error}"));
        assert!(output.status.success(), "{name}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    /// `start`, `stop` or `restart`. It stops as in a crash, with no checkpoint.
    pub fn control(&self, action: &str) {
        let host = if self.tcp_port.is_some() { "127.0.0.1" } else { "" };
        let options = format!("-c listen_addresses={host} -p {} -k {}", self.port(), self.folder.path().display());
        self.run("pg_ctl", &[action, "-D", "data", "-l", "log", "-m", "immediate", "-o", &options]);
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn port(&self) -> u16 {
        self.tcp_port.unwrap_or(5432)
    }

    pub fn address(&self) -> String {
        format!("postgresql:///postgres?user=pawl&host={}&port={}", self.folder.path().display(), self.port())
    }

    pub fn query(&self, sql: &str) -> String {
        self.query_at(&self.address(), sql)
    }

    pub fn query_at(&self, address: &str, sql: &str) -> String {
        self.run("psql", &["-XAtc", sql, address])
    }

    /// Whether `psql` gets in with this address.
    pub fn takes(&self, address: &str) -> bool {
        self.attempt("psql", &["-Xwc", "SELECT", address]).unwrap().status.success()
    }

    /// A script, in its folder and under its account.
    pub fn sh(&self, script: &str) {
        self.run("sh", &["-c", script]);
    }

    pub fn start_pooler(&self) -> Pooler {
        let folder = self.folder.path().display();
        let settings = format!(
            "[databases]\npostgres = host={folder} port={} user=pawl\n[pgbouncer]\nlisten_port = 6432\n\
            unix_socket_dir = {folder}\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n",
            self.port()
        );
        self.sh(&format!("echo '{settings}' >pooler.ini"));
        let process = self.command("/usr/sbin/pgbouncer", &["pooler.ini"]).stderr(Stdio::null()).spawn().unwrap();
        let mut pooler = Pooler { address: format!("{}&port=6432", self.address()), process };
        while !self.takes(&pooler.address) {
            assert_eq!(pooler.process.try_wait().unwrap(), None, "PgBouncer has exited");
        }
        pooler
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.attempt("pg_ctl", &["stop", "-D", "data", "-m", "immediate"]);
    }
}

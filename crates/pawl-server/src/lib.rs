//! The I/O around the core: connections, identity, the commit, mail and logs.
//!
//! Connections live on one tokio thread and hand inputs to the engine's thread, which applies them
//! in order. The committer's thread stores what has gathered, publishes a snapshot for readers,
//! and only then lets replies and orders out.

mod agents;
mod books;
mod committer;
pub mod database;
mod dispatch;
mod engine;
mod greeting;
mod history;
mod hooks;
mod lead;
mod life;
mod listing;
mod mailer;
mod pulse;
mod queries;
mod restore;
mod scribe;
mod search;
mod session;
mod shared;
pub mod upkeep;
mod witness;

pub use restore::{Restored, restore};

use anyhow::Context;
use life::Exit;
use pawl_host::daemon::{self, Lock};
use pawl_host::home::{Home, make_folder};
use pawl_host::log::Log;
use pawl_model::node::Head;
use pawl_model::{Dialect, Name};
use pawl_store::Place;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub struct Settings {
    pub home: Home,
    /// This head's name, which a new cluster takes too.
    pub name: Name,
    /// Counts only for a new cluster.
    pub dialect: Dialect,
    pub listen: Option<SocketAddr>,
    /// Other servers may use the same database. This one then has only its port, and only while it leads.
    pub is_shared: bool,
    /// For the log, at the start.
    pub notices: Vec<String>,
}

/// What lasts from one life to the next.
struct Server {
    settings: Settings,
    place: Place,
    witness: witness::Witness,
    log: Log,
    is_signalled: Arc<AtomicBool>,
    is_announced: bool,
    scribe: Option<scribe::Scribe>,
    /// They stay open between lives, so that commands wait.
    listeners: Option<(UnixListener, Option<TcpListener>)>,
    /// That of this process's last lead.
    epoch: Option<u64>,
}

impl Settings {
    fn addresses(&self) -> Vec<IpAddr> {
        self.listen.map(|address| pawl_host::network::addresses(address.ip())).unwrap_or_default()
    }

    fn head(&self) -> Head {
        let port = self.listen.map_or(0, |address| address.port());
        let numbered = self.addresses().into_iter().map(|address| SocketAddr::new(address, port).to_string());
        let named =
            self.listen.filter(|address| address.ip().is_unspecified()).map(|_| format!("{}:{port}", self.name));
        Head { name: self.name.clone(), addresses: named.into_iter().chain(numbered).collect() }
    }

    fn log(&self) -> Log {
        Log::new(self.home.logs(), format!("Server@{}", self.name))
    }

    fn bind(&self) -> anyhow::Result<Option<TcpListener>> {
        let bind = |address| pawl_wire::net::listen(address).with_context(|| format!("cannot listen on {address}"));
        self.listen.map(bind).transpose()
    }
}

/// Makes the server's folders, and keeps any other server or upkeep out of the home.
fn occupy(home: &Home) -> anyhow::Result<Lock> {
    for (path, mode) in
        [(home.0.clone(), 0o755), (home.private(), 0o700), (home.accounting(), 0o755), (home.logs(), 0o755)]
    {
        make_folder(&path, mode)?;
    }
    Lock::take(&home.lock())
}

/// Serves a home, or stands by to, until told to stop.
pub fn run(settings: Settings) -> anyhow::Result<()> {
    daemon::detach()?;
    daemon::allow_many_files()?;
    let _lock = occupy(&settings.home)?;
    let is_signalled = Arc::default();
    for signal in [signal_hook::consts::SIGTERM, signal_hook::consts::SIGINT] {
        signal_hook::flag::register(signal, Arc::clone(&is_signalled))?;
    }
    let mut server = Server {
        place: database::place(&settings.home)?,
        witness: witness::Witness::read(&settings.home)?,
        log: settings.log(),
        settings,
        is_signalled,
        is_announced: false,
        scribe: None,
        listeners: None,
        epoch: None,
    };
    std::mem::take(&mut server.settings.notices).iter().for_each(|notice| server.note(notice));
    let ended = server.persevere();
    server.scribe.into_iter().for_each(scribe::Scribe::finish);
    ended
}

impl Server {
    fn persevere(&mut self) -> anyhow::Result<()> {
        let mut last_trouble = (None, String::new());
        while !self.is_signalled() {
            match self.live() {
                Ok(Exit::ShutDown) if !self.settings.is_shared => {
                    return Ok(std::fs::remove_file(self.settings.home.socket())?);
                }
                Ok(_) => break,
                Err(error) if !self.is_announced => return Err(error),
                Err(error) if database::is_lasting(&error) => {
                    self.note(&format!("stopping: {error:#}"));
                    return Err(error);
                }
                // Memory may be ahead of the disk, and nothing of the difference was acknowledged.
                Err(error) => {
                    let trouble = (self.epoch, format!("starting again from disk: {error:#}"));
                    if trouble != last_trouble {
                        self.note(&trouble.1);
                    }
                    last_trouble = trouble;
                }
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        Ok(())
    }

    fn is_signalled(&self) -> bool {
        self.is_signalled.load(Ordering::Relaxed)
    }

    fn note(&mut self, message: &str) {
        self.log.write("Svr", "server", message);
    }

    /// Whoever started this server waits for this.
    fn announce(&mut self) -> anyhow::Result<()> {
        if !self.is_announced {
            daemon::announce_ready(&self.settings.home.logs())?;
        }
        self.is_announced = true;
        Ok(())
    }
}

//! The server's process: it takes the lead, serves, and starts again from disk after a failure.

mod serve;

use crate::accounting::follower::Scribe;
use crate::database;
use crate::database::high_water::Witness;
use crate::database::lease::{self, Vigil, least_epoch};
use crate::settings::{Settings, lock_home};
use pawl_host::daemon;
use pawl_host::log::Log;
use pawl_store::{Place, Store};
use serve::Exit;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// What lasts from one life to the next.
struct Server {
    settings: Settings,
    place: Place,
    witness: Witness,
    log: Log,
    is_signalled: Arc<AtomicBool>,
    is_announced: bool,
    scribe: Option<Scribe>,
    /// They stay open between lives, so that commands wait.
    listeners: Option<(UnixListener, Option<TcpListener>)>,
    /// That of this process's last lead.
    epoch: Option<u64>,
}

/// Serves a home, or stands by to, until told to stop.
pub fn run(settings: Settings) -> anyhow::Result<()> {
    daemon::detach()?;
    daemon::allow_many_files()?;
    let _lock = lock_home(&settings.home)?;
    let is_signalled = Arc::default();
    for signal in [signal_hook::consts::SIGTERM, signal_hook::consts::SIGINT] {
        signal_hook::flag::register(signal, Arc::clone(&is_signalled))?;
    }
    let mut server = Server {
        place: database::place(&settings.home)?,
        witness: Witness::read(&settings.home)?,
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
    server.scribe.into_iter().for_each(Scribe::finish);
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

    /// The new epoch, or None if the server is told to stop first.
    pub(crate) fn await_lead(&mut self, store: &mut Store) -> anyhow::Result<Option<u64>> {
        let own = self.witness.id.clone();
        let seen = self.witness.epoch;
        if !self.settings.is_shared {
            return lease::seize(store, &self.place, &own, seen).map(Some);
        }
        drop(self.settings.bind()?);
        let mut vigil = Vigil::begin(store)?;
        let mut is_noted = false;
        while !self.is_signalled() {
            // Copies of one home must not take the lead from each other for ever.
            let is_own = self.epoch.is_none_or(|last| last == vigil.lease.epoch);
            if vigil.is_free_for(if is_own { &own } else { "" })
                && let Some(epoch) = store.take_lead(&vigil.lease, &own, least_epoch(seen))?
            {
                return Ok(Some(epoch));
            } else if !std::mem::replace(&mut is_noted, true) {
                self.note("standing by, since another server leads");
                self.announce()?;
            }
            vigil.look_again(store)?;
        }
        Ok(None)
    }
}

//! The server's process: it takes the lead, serves, and starts again from disk after a failure.

mod serve;

use crate::accounting::follower::Follower;
use crate::database;
use crate::database::high_water::HighWaterMark;
use crate::database::lease::{self, LeaseWatch, least_epoch};
use crate::settings::{Settings, lock_home};
use pawl_host::daemon;
use pawl_host::log::Log;
use pawl_host::outage::Outage;
use pawl_store::{Place, Store};
use serve::Exit;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// What outlasts a restart from disk.
struct Server {
    settings: Settings,
    place: Place,
    high_water: HighWaterMark,
    log: Log,
    is_signalled: Arc<AtomicBool>,
    is_announced: bool,
    follower: Option<Follower>,
    /// The epoch in which this process last led.
    epoch: Option<u64>,
}

/// Serves a home, or stands by for another head, until it is told to stop.
pub fn run(settings: Settings) -> anyhow::Result<()> {
    daemon::detach()?;
    daemon::allow_many_files()?;
    pawl_host::oom::protect_daemon();
    let _lock = lock_home(&settings.home)?;
    let mut log = settings.log();
    pawl_host::clock::keep_steady(settings.home.last_time(), move |news| log.write("Svr", "clock", &news));
    Outage::clear(&settings.home);
    let is_signalled = Arc::default();
    for signal in [signal_hook::consts::SIGTERM, signal_hook::consts::SIGINT] {
        signal_hook::flag::register(signal, Arc::clone(&is_signalled))?;
    }
    let mut server = Server {
        place: database::place(&settings.home)?,
        high_water: HighWaterMark::read(&settings.home)?,
        log: settings.log(),
        settings,
        is_signalled,
        is_announced: false,
        follower: None,
        epoch: None,
    };
    for notice in std::mem::take(&mut server.settings.notices) {
        server.log_message(&notice);
    }
    let ended = server.serve_until_stopped();
    // Nothing would clear an outage that ends by itself once this server is gone.
    if ended.as_ref().is_err_and(|error| !database::is_permanent(error)) {
        Outage::clear(&server.settings.home);
    }
    if let Some(follower) = server.follower {
        follower.finish();
    }
    ended
}

impl Server {
    fn serve_until_stopped(&mut self) -> anyhow::Result<()> {
        // A failure that repeats in one epoch is logged once.
        let mut last_logged = None;
        while !self.is_signalled() {
            let ended = self.lead_and_serve();
            if let Err(error) = &ended
                && database::is_outage(error)
            {
                Outage::record(&self.settings.home, &format!("{error:#}"));
                if self.settings.is_shared
                    && database::is_permanent(error)
                    && let Err(failure) = database::note_if_stale(&self.settings.home, &self.place)
                {
                    self.log_message(&format!("cannot warn the other heads: {failure:#}"));
                }
            }
            match ended {
                Ok(Exit::ShutDown) if !self.settings.is_shared => {
                    return Ok(std::fs::remove_file(self.settings.home.socket())?);
                }
                Ok(_) => break,
                Err(error) if !self.is_announced => return Err(error),
                Err(error) if database::is_permanent(&error) => {
                    self.log_message(&format!("stopping: {error:#}"));
                    return Err(error);
                }
                // Memory may be ahead of the disk, and nothing of the difference was acknowledged.
                Err(error) => {
                    let message = format!("starting again from disk: {error:#}");
                    let failure = Some((self.epoch, message.clone()));
                    if failure != last_logged {
                        self.log_message(&message);
                    }
                    last_logged = failure;
                }
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        Outage::clear(&self.settings.home);
        Ok(())
    }

    fn is_signalled(&self) -> bool {
        self.is_signalled.load(Ordering::Relaxed)
    }

    fn log_message(&mut self, message: &str) {
        self.log.write("Svr", "server", message);
    }

    /// Tells the process that started this server, and commands, that it is up.
    fn announce(&mut self) -> anyhow::Result<()> {
        Outage::clear(&self.settings.home);
        if !self.is_announced {
            daemon::announce_ready(&self.settings.home.logs())?;
        }
        self.is_announced = true;
        Ok(())
    }

    /// The new epoch, or None if the server is told to stop first.
    pub(crate) fn await_lead(&mut self, store: &mut Store) -> anyhow::Result<Option<u64>> {
        let own = self.high_water.id.clone();
        let last_epoch = self.high_water.epoch;
        if !self.settings.is_shared {
            return lease::take_lead_or_fail(store, &self.place, &own, last_epoch).map(Some);
        }
        // A standby finds out now, and not at the failover, that its port cannot be had.
        self.settings.bind()?;
        let mut lease_watch = LeaseWatch::begin(store)?;
        let mut is_logged = false;
        while !self.is_signalled() {
            // Copies of one home must not take the lead from each other for ever.
            let is_own = self.epoch.is_none_or(|last| last == lease_watch.lease.epoch);
            self.high_water.follow_leader(store)?;
            if lease_watch.is_free_for(if is_own { &own } else { "" }) {
                let holder = &lease_watch.lease.holder;
                if !holder.is_empty() && *holder != own {
                    self.high_water.begin_takeover();
                }
                if let Some(epoch) = store.take_lead(&lease_watch.lease, &own, least_epoch(last_epoch))? {
                    return Ok(Some(epoch));
                }
            }
            if !is_logged {
                is_logged = true;
                self.log_message("standing by, since another server leads");
                self.announce()?;
            }
            lease_watch.look_again(store)?;
        }
        Ok(None)
    }
}

//! With PostgreSQL, each head follows the outbox and writes all accounting lines to its own files, whether or not it
//! leads.

use crate::accounting::coverage;
use crate::accounting::files::AccountingFiles;
use crate::settings::Settings;
use pawl_host::home::Home;
use pawl_host::log::Log;
use pawl_model::attribute::ServerKey;
use pawl_model::node::Head;
use pawl_store::{HeadRegistry, Place};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(200);
/// How often this head tells the database that it is still there.
const REGISTER_EVERY: Duration = Duration::from_secs(60);

pub struct Follower {
    /// Dropping this asks for a last pass.
    running: Sender<()>,
    finished: Receiver<()>,
}

struct Writer {
    place: Place,
    id: String,
    head: Head,
    home: Home,
    log: Log,
    running: Receiver<()>,
}

impl Follower {
    /// The head is registered when this returns, so from then on no line leaves the outbox before this head has written
    /// it.
    pub fn start(settings: &Settings, place: &Place, home_id: &str) -> anyhow::Result<Self> {
        let (running, stop_signal) = mpsc::channel();
        let (finishing, finished) = mpsc::channel();
        let mut writer = Writer {
            place: place.clone(),
            id: home_id.to_owned(),
            head: settings.head(),
            home: settings.home.clone(),
            log: settings.log(),
            running: stop_signal,
        };
        writer.check_in(&HeadRegistry::open(&writer.place)?)?;
        std::thread::spawn(move || {
            let mut last_failure = String::new();
            while let Err(error) = writer.follow() {
                let failure = format!("cannot write the accounting log, and will try again: {error:#}");
                if failure != last_failure {
                    writer.log.write("Svr", "accounting", &failure);
                }
                last_failure = failure;
                if !writer.pause(5 * PAUSE) {
                    break;
                }
            }
            finishing.send(())
        });
        Ok(Self { running, finished })
    }

    pub fn finish(self) {
        drop(self.running);
        let _ = self.finished.recv_timeout(Duration::from_secs(2));
    }
}

impl Writer {
    /// False once the server is stopping.
    fn pause(&self, time: Duration) -> bool {
        self.running.recv_timeout(time) == Err(RecvTimeoutError::Timeout)
    }

    fn check_in(&self, registry: &HeadRegistry) -> anyhow::Result<()> {
        if registry.has_gone_on_without(&self.id)? {
            coverage::note_gap(&self.home.accounting(), pawl_host::now())?;
        }
        Ok(registry.check_in(&self.id, &self.head, pawl_host::clock::proven())?)
    }

    fn follow(&self) -> anyhow::Result<()> {
        let registry = HeadRegistry::open(&self.place)?;
        let mut accounting = AccountingFiles::new(self.home.clone());
        let mut next_registration = Instant::now();
        let mut is_running = true;
        loop {
            if Instant::now() >= next_registration {
                self.check_in(&registry)?;
                accounting.keep_for(
                    registry.server()?.and_then(|server| server.settings.get(ServerKey::ACCOUNTING_KEEP_DAYS)),
                );
                next_registration = Instant::now() + REGISTER_EVERY;
            }
            for (id, entry) in registry.unwritten(&self.id)? {
                accounting.add(id, entry);
            }
            match accounting.flush()?.last() {
                Some(last) => registry.note_written(&self.id, *last)?,
                None if is_running => is_running = self.pause(PAUSE),
                None => return Ok(()),
            }
        }
    }
}

//! With PostgreSQL, each server writes all the accounting lines to its own files, whether or not it leads.

use crate::accounting::files::Books;
use crate::settings::Settings;
use pawl_host::log::Log;
use pawl_model::node::Head;
use pawl_store::{Letter, Place, Roll};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(200);
const ROLL_CALL: Duration = Duration::from_secs(60);

pub struct Scribe {
    /// Dropping this asks for a last pass.
    going_on: Sender<()>,
    finished: Receiver<()>,
}

struct Desk {
    place: Place,
    id: String,
    head: Head,
    folder: PathBuf,
    log: Log,
    going_on: Receiver<()>,
}

impl Scribe {
    /// The head is on the roll when this returns, so no line from here on leaves the outbox without it.
    pub fn start(settings: &Settings, place: &Place, home_id: &str) -> anyhow::Result<Self> {
        let (going_on, asked) = mpsc::channel();
        let (finishing, finished) = mpsc::channel();
        let mut desk = Desk {
            place: place.clone(),
            id: home_id.to_owned(),
            head: settings.head(),
            folder: settings.home.accounting(),
            log: settings.log(),
            going_on: asked,
        };
        Roll::open(&desk.place)?.answer(&desk.id, &desk.head, pawl_host::now())?;
        std::thread::spawn(move || {
            let mut last_trouble = String::new();
            while let Err(error) = desk.work() {
                let trouble = format!("cannot write the accounting log, and will try again: {error:#}");
                if std::mem::replace(&mut last_trouble, trouble) != last_trouble {
                    desk.log.write("Svr", "accounting", &last_trouble);
                }
                if !desk.pause(5 * PAUSE) {
                    break;
                }
            }
            finishing.send(())
        });
        Ok(Self { going_on, finished })
    }

    pub fn finish(self) {
        drop(self.going_on);
        let _ = self.finished.recv_timeout(Duration::from_secs(2));
    }
}

impl Desk {
    /// False once the server is stopping.
    fn pause(&self, time: Duration) -> bool {
        self.going_on.recv_timeout(time) == Err(RecvTimeoutError::Timeout)
    }

    fn work(&self) -> anyhow::Result<()> {
        let roll = Roll::open(&self.place)?;
        let mut books = Books::new(self.folder.clone());
        let mut next_call = Instant::now();
        let mut goes_on = true;
        loop {
            if Instant::now() >= next_call {
                roll.answer(&self.id, &self.head, pawl_host::now())?;
                books.keep_for(roll.server()?.and_then(|server| server.settings.amount("accounting_keep_days")));
                next_call = Instant::now() + ROLL_CALL;
            }
            for (id, letter) in roll.unwritten(&self.id)? {
                if let Letter::Accounting { file, lines } = letter {
                    books.add(id, file, lines);
                }
            }
            match books.settle()?.last() {
                Some(last) => roll.note_written(&self.id, *last)?,
                None if goes_on => goes_on = self.pause(PAUSE),
                None => return Ok(()),
            }
        }
    }
}

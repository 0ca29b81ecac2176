//! The heads' clocks, and the promise that no jump of theirs costs anything before it has lasted.

use crate::Bug;
use crate::server::{Database, Server};
use pawl_core::{Input, Now};
use pawl_model::Time;
use pawl_model::attribute::Object;
use pawl_model::clock::{Clocks, Reading, SETTLING_SECONDS, SteadyClock};
use pawl_model::message::{Command, Token, Verb};
use pawl_testing::{caller, edits, submission};

const START: Time = 1_800_000_000;
/// A routing queue that is stopped. Its one job is ended if it seems to have waited for half an hour.
pub const PARKED: &str = "parked";
/// More than all six CPUs can be charged for while no jump has lasted, and less than one is for a jump of an hour.
const MOST_USAGE: f64 = 3000.0;

pub struct HeadClock {
    pub wall: Time,
    monotonic: Time,
    /// None while no server runs there.
    steady: Option<SteadyClock>,
    /// What the last server there noted on disk.
    last_known: Time,
    bug: Option<Bug>,
}

impl HeadClock {
    pub fn new(bug: Option<Bug>) -> Self {
        Self { wall: START, monotonic: 0, steady: None, last_known: START, bug }
    }

    fn clocks(&self) -> Clocks {
        Clocks { wall: self.wall * 1000, monotonic: self.monotonic * 1000 }
    }

    pub fn start_server(&mut self) -> Now {
        self.steady = Some(SteadyClock::start(self.clocks(), Some(self.last_known)));
        self.read(0)
    }

    pub fn pass(&mut self, seconds: u64) {
        self.wall += seconds as Time;
        self.monotonic += seconds as Time;
    }

    pub fn read(&mut self, uptime: u64) -> Now {
        let clocks = self.clocks();
        let reading = match &mut self.steady {
            Some(steady) if self.bug != Some(Bug::BelievesWallClock) => steady.read(clocks),
            _ => Reading { unix: self.wall, ..Reading::default() },
        };
        self.last_known = reading.unix - reading.unproven;
        Now::new(reading, uptime)
    }

    /// After every step.
    pub fn check(&self, database: &Database) -> Result<(), String> {
        let disk = &database.disk;
        if self.monotonic >= SETTLING_SECONDS {
            Ok(())
        } else if disk.jobs.values().any(|job| *job.queue == *PARKED && job.end().is_some()) {
            Err("a job is lost to a jump of the clock".into())
        } else if disk.expired_before > START {
            Err("history is lost to a jump of the clock".into())
        } else if disk.usage() > MOST_USAGE {
            Err(format!("a jump of the clock has brought usage to {}", disk.usage()))
        } else {
            Ok(())
        }
    }
}

pub fn park_job(server: &mut Server) {
    let edits = edits(Object::Queue, "queue_type=route route_destinations=workq route_lifetime=1800 enabled=true");
    let queue = Command::Manage { verb: Verb::Create, object: Object::Queue, name: PARKED.into(), edits };
    server.turn(Some(Input::Command(caller("admin"), Token(2, 0), queue)), 0);
    server.turn(Some(Input::Command(caller("anna"), Token(2, 1), submission(&format!("queue={PARKED}")))), 0);
}

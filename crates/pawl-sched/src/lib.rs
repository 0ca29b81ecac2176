//! Which job starts where, or why it waits. No I/O, no clock, no dialects.
//!
//! The core owns the indexes defined here and lends them as a [`View`]. Every function only
//! proposes; nothing changes until the core applies the proposal.

mod decide;
mod hosts;
mod limits;
mod line;
mod place;
mod room;
mod slots;
mod tally;

pub use decide::{Start, force, reserve, resume};
pub use hosts::{Booking, Host, Hosts};
pub use limits::admission_breach;
pub use line::{Class, Line, Pass, Ticket};
pub use room::satisfies;
pub use tally::{Tallies, Tally};

use imbl::OrdMap;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::queue::{Queue, Server};
use pawl_model::reservation::Reservation;
use pawl_model::{Name, Time};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub server: &'a Server,
    pub queues: &'a OrdMap<Name, Arc<Queue>>,
    pub reservations: &'a OrdMap<u64, Arc<Reservation>>,
    pub jobs: &'a OrdMap<JobId, Arc<Job>>,
    pub hosts: &'a Hosts,
    pub tallies: &'a Tallies,
    pub now: Time,
}

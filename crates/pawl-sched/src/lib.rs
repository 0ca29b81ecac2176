//! Which job starts where, or why it waits. No I/O, no clock, no dialects.
//!
//! The core owns the indexes defined here and lends them as a [`View`]. Every function only proposes;
//! nothing changes until the core applies the proposal.

#[path = "policy/calendar.rs"]
mod calendar;
#[path = "placement/request.rs"]
mod decide;
mod explain;
#[path = "index/hosts.rs"]
mod hosts;
#[path = "priority/learned.rs"]
mod learned;
mod limits;
#[path = "index/eligible.rs"]
mod line;
mod pass;
#[path = "placement/first_fit.rs"]
mod place;
#[path = "backfill.rs"]
mod plan;
mod policy;
#[path = "preemption.rs"]
mod preempt;
#[path = "priority.rs"]
mod rank;
#[path = "placement/room.rs"]
mod room;
#[path = "priority/fair_share.rs"]
mod shares;
#[path = "placement/slots.rs"]
mod slots;
#[path = "index/usage_counts.rs"]
mod tally;

pub use decide::{Start, force, reserve, resume};
pub use explain::KnownWaits;
pub use hosts::{Booking, Host, Hosts};
pub use learned::remember;
pub use limits::{admission_breach, has_limits, passed_running_limit};
pub use line::EligibleJobs;
pub use pass::{Decision, Pass, PassPreview};
pub use policy::Policy;
pub use preempt::PreemptMethod;
pub use rank::Ranker;
pub use room::satisfies;
pub use shares::FairShareTree;
pub use tally::{UsageCount, UsageCounts};

use imbl::OrdMap;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Payer};
use pawl_model::reservation::Reservation;
use pawl_model::site::{Balance, PastRun, Queue, Server};
use pawl_model::{Name, Time};
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct UsageHistory {
    pub balances: OrdMap<Payer, Balance>,
    pub past_runs: OrdMap<Name, Arc<Vec<PastRun>>>,
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub server: &'a Server,
    pub policy: &'a Policy,
    pub queues: &'a OrdMap<Name, Arc<Queue>>,
    pub reservations: &'a OrdMap<u64, Arc<Reservation>>,
    pub jobs: &'a OrdMap<JobId, Arc<Job>>,
    pub hosts: &'a Hosts,
    pub usage_counts: &'a UsageCounts,
    pub eligible: &'a EligibleJobs,
    pub usage_history: &'a UsageHistory,
    pub now: Time,
    /// Seconds that the server's local time is ahead of UTC.
    pub utc_offset: Time,
}

//! Which job starts where, or why it waits. No I/O, no clock, no dialects.
//!
//! The core owns the indexes defined here and lends them as a [`View`]. Every function only proposes;
//! nothing changes until the core applies the proposal.
//!
//! Each module imports only from those before it: `job`, `policy`, `index`, `view`, `limits`, `priority`, `placement`,
//! `backfill`, `preemption`, `pass`, `explain`.

mod backfill;
mod explain;
mod index;
mod job;
mod limits;
mod pass;
mod placement;
mod policy;
mod preemption;
mod priority;
mod view;

pub use explain::KnownWaits;
pub use index::DynamicResources;
pub use index::{EligibleJobs, Host, Hosts, ReservationTimes, ReservationUpdate, ShareTree, UsageCount, UsageCounts};
pub use limits::{
    Ceiling, LimitsInUse, QueuedCount, QueuedJobs, admission_breach, admission_ceilings, is_at_own_limit,
    limits_running_jobs, passed_running_limit, satisfies,
};
pub use pass::{Decision, Pass, PassPreview};
pub use placement::{
    Among, Effort, Start, could_reserve, force, has_room_to_reserve, reserve, reserve_again, reserve_beside,
    reserve_rest_of_hosts, resume, resume_in_place, suits,
};
pub use policy::{LocalZone, Policy, PreemptMethod};
pub use priority::{FairShareTree, Ranker, remember};
pub use view::View;

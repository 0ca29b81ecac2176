//! The indexes that the core keeps up to date as jobs and nodes change, so that a pass need not look at them all.

mod eligible;
mod hosts;
mod reservations;
mod sizes;
mod timeline;
mod usage_counts;

pub use eligible::EligibleJobs;
pub(crate) use eligible::{EligibleJob, EquivalenceClass, QueuePosition, Subqueue};
pub(crate) use hosts::by_node;
pub use hosts::{Host, Hosts};
pub use reservations::{ReservationTimes, ReservationUpdate};
pub(crate) use sizes::Sizes;
pub(crate) use timeline::{Booking, Peak};
pub use usage_counts::{UsageCount, UsageCounts};
pub(crate) use usage_counts::{member, weight};

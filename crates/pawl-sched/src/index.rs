//! The indexes that the core keeps up to date as jobs and nodes change, so that a pass need not look at them all.

mod class;
mod class_tree;
mod dynamic;
mod eligible;
mod floor;
mod heads;
mod hosts;
mod reservations;
mod share_heads;
mod share_tree;
mod sizes;
mod timeline;
mod usage_counts;
mod vnode_hosts;

pub(crate) use class::{EquivalenceClass, asks_no_less};
pub(crate) use class_tree::ClassTree;
pub use dynamic::DynamicResources;
pub use eligible::EligibleJobs;
pub(crate) use eligible::{EligibleJob, QueueAndQos, QueuePosition, Subqueue};
pub(crate) use floor::{Floor, LeastChunks};
pub(crate) use heads::{Head, Heads};
pub use hosts::{Host, Hosts};
pub(crate) use hosts::{by_node, held_by};
pub use reservations::{ReservationTimes, ReservationUpdate};
pub(crate) use share_heads::{ShareHead, ShareHeads};
pub use share_tree::ShareTree;
pub(crate) use share_tree::{UsageRank, WITHOUT_SHARES};
pub(crate) use sizes::Sizes;
pub(crate) use timeline::{Booking, Peak};
pub use usage_counts::{UsageCount, UsageCounts};
pub(crate) use usage_counts::{member, weight};
pub(crate) use vnode_hosts::VnodeHost;

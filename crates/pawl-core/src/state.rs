//! What every subject builds on: the cluster, who may do what in it, and the record of one input's changes.

mod cluster;
mod counts;
mod edges;
mod lookup;
mod partition_rules;
mod partitions;
mod reservation_index;
mod rights;
mod routing_waits;
mod runone;
mod schedulers;
mod start_record;
mod transaction;

pub use cluster::Cluster;
pub(crate) use edges::Edge;
pub use lookup::History;
pub(crate) use lookup::require_name;
pub(crate) use partition_rules::check_partition_name;
pub(crate) use schedulers::SchedulerId;
pub(crate) use start_record::{StartRecord, Witness};
pub(crate) use transaction::{Closing, PassState, RECONNECTION_SECONDS, Transaction};
pub use transaction::{Effect, Now, Output};

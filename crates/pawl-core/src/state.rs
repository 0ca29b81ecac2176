//! What every subject builds on: the cluster, who may do what in it, and the record of one input's changes.

mod cluster;
mod counts;
mod lookup;
mod rights;
mod transaction;

pub use cluster::Cluster;
pub use lookup::History;
pub(crate) use lookup::require_name;
pub use transaction::{Effect, Now, Output};
pub(crate) use transaction::{PassState, RECONNECTION_SECONDS, Transaction};

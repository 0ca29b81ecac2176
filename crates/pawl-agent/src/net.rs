//! Connections: to the server, to other agents, and from the commands of this host.

pub mod dial;
pub mod enrolment;
mod outage;
pub mod peer;
pub mod route;
pub mod server;
pub mod socket;

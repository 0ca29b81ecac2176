//! What the agent knows.

pub mod heads;
pub mod identity;
pub mod runs;

//! One attempt, from the handover by the agent to the report of its end.

pub mod handover;
pub mod shepherd;
pub mod start;

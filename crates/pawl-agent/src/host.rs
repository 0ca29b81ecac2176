//! The hardware of this host, and the part of it that each job gets.

pub mod gpus;
pub mod logind;
pub mod machine;
pub mod machine_id;
pub mod memory;
pub mod topology;

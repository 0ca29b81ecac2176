//! What the TM library says to its broker: a process that holds the tasks, since the library may start no thread.

use pawl_model::Bytes;
use serde::{Deserialize, Serialize};

/// The name under which the executable is the broker. Its standard input is the connection.
pub const NAME: &str = "pawl-tm";

/// Each is sent with the number of an event, which its one [`Outcome`] carries back.
#[derive(Debug, Serialize, Deserialize)]
pub enum TmRequest {
    Spawn {
        task: u32,
        node: String,
        line: u32,
        arguments: Vec<Bytes>,
        variables: Vec<(Bytes, Bytes)>,
    },
    /// Answered with the exit status, once there is one.
    Obituary(u32),
    Signal(u32, i32),
}

/// None if there is no such task, or it could not be made.
pub type Outcome = (i32, Option<i32>);

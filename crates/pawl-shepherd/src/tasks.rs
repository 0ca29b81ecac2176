//! Processes that a command starts in a running job: tasks and interactive sessions.

pub mod io;
pub mod x11;

use crate::record::{self, Spec};
use std::os::unix::net::UnixListener;

/// The socket on which a task's I/O is served. Fails for a number that was used before, so a task is never run twice.
pub fn bind_socket(spec: &Spec, task: u64) -> std::io::Result<UnixListener> {
    let folder = record::tasks(&spec.record);
    std::fs::create_dir_all(&folder)?;
    pawl_host::socket::bind_listening(&folder.join(task.to_string()))
}

//! One job at a time on one host. The shepherd is the job's parent: it starts the script as its owner,
//! enforces its limits, ends all its processes, and writes its end to disk. It has one thread,
//! and it outlives its agent. Whatever touches the job's files or streams is a child that has become
//! the owner.
//!
//! Each module imports only those before it: `cgroup`, `config`, `process`, `record`, `self_check`, `usage`,
//! `shared_memory`, `disk_use`, `filling`, `launch`, `site`, `files`, `tasks`, `checkpoint`, `lifecycle`.

pub mod cgroup;
mod checkpoint;
pub mod config;
pub mod disk_use;
mod files;
mod filling;
mod launch;
mod lifecycle;
mod process;
pub mod record;
pub mod self_check;
pub mod shared_memory;
mod site;
mod tasks;
mod usage;

pub use files::leftovers;
pub use files::server as file_server;
pub use launch::job_folder::discard_image;
pub use launch::mpi::{ADDRESSES, LAUNCHER};
pub use launch::rank;
pub use lifecycle::{handover, run};
pub use process::tree::{kill_intruders, kill_orphans};
pub use site::health::check_health;
pub use site::hooks::run_attach_hooks;

//! What a job's processes get: a folder, variables, a login shell, and the job's cgroup and limits.

pub mod aux_file;
pub mod environment;
pub mod job_folder;
pub mod local_scratch;
pub mod login;
pub mod mounts;
pub mod mpi;
pub mod node_file;
pub mod progress;
pub mod rank;
pub mod removal;
pub mod spawn;

//! Setting a cluster up and maintaining it. `pbs_server` and `pbs_mom` are here since they are `pawl up` and `pawl join`.

pub mod confirm;
pub mod database;
pub mod doctor;
pub mod hosts;
pub mod import;
pub mod install;
pub mod join;
mod old_files;
pub mod pbs_mom;
pub mod pbs_server;
pub mod service;
pub mod up;
mod vnode_files;

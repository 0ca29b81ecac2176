//! This machine's GPUs: which there are, which are well, and what a job gets of them.
//!
//! Each module imports only those before it: `sysfs`, `hardware`, `survey`, `nvidia`, `amd`, `monitor`, `watch`,
//! `claim`, `numbering`, `inventory`, `access`.

mod access;
mod amd;
mod claim;
mod hardware;
mod inventory;
pub mod monitor;
mod numbering;
mod nvidia;
mod survey;
mod sysfs;
pub mod watch;

pub use access::GpuAccess;
pub use claim::GpuClaim;
pub use inventory::{GpuInventory, GpuRange};
pub use survey::{GpuLoad, Survey};

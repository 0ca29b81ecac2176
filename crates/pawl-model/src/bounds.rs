//! The stated limits on input. `docs/limits.md` lists them for users.

use crate::fault::{Cause, Fault};

pub const SCRIPT_BYTES: usize = 16 << 20;
/// Variables and arguments together.
pub const ENVIRONMENT_BYTES: usize = 2 << 20;
pub const VALUE_BYTES: usize = 256 << 10;
pub const EDITS: usize = 10_000;
/// Chunks of one request, counting `N:` as N.
pub const CHUNKS: u64 = 200_000;
/// The parts of the `select` of `pbs_release_nodes -k`, times the chunks of the job.
pub const CHUNK_COMPARISONS: u64 = 1_000_000;
/// The lines of a job's node file, and likewise its CPUs and its GPUs.
pub const RANKS: u64 = 4 << 20;
/// A resource request with its defaults filled in, as `Demand::size` counts it.
pub const DEMAND_BYTES: u64 = 4 << 20;
/// A job whose `Job::request_size` is more than this is large. An array's elements may not be, since there is a copy
/// on disk, in the logs and on a node for each.
pub const LARGE_JOB_BYTES: u64 = 64 << 10;
/// All the large jobs of one owner that have not ended.
pub const OWNER_BYTES: u64 = 128 << 20;
/// What one command may copy for the jobs that it names: its own text for each, and each element or repeated job.
pub const COMMAND_BYTES: u64 = 64 << 20;
/// The indices that one command may go through in the ranges that it names and in the arrays that it names again.
pub const COMMAND_INDICES: u64 = 20_000_000;
/// What one command may read of ended jobs, without the first `ORDINARY_JOB_BYTES` of each.
pub const HISTORY_BYTES: u64 = 1 << 30;
/// Few jobs are larger. The limit on job ids alone bounds what a command does with this much of each.
pub const ORDINARY_JOB_BYTES: u64 = 4 << 10;
/// The elements that one `qalter` or `qrun` names as a range.
pub const RANGE_ELEMENTS: u64 = 10_000;
/// Nothing else would limit how many of those one node runs at once.
pub const CHUNKS_WITHOUT_CPUS: u64 = 1024;
/// The chunks of all the occurrences of one owner's reservations.
pub const RESERVED_CHUNKS: u64 = 200_000;
/// The same of one reservation that an ordinary user has sized. They are placed and stored in one step.
pub const CHUNKS_OF_USERS_RESERVATION: u64 = 20_000;
/// How often a node may be examined to place or to move one reservation that an ordinary user has sized.
pub const RESERVATION_LOOKS: u64 = 50_000;
/// Jobs in one page of a search.
pub const PAGE: usize = 1000;
/// A page of a search ends with the job that takes it past this.
pub const PAGE_BYTES: u64 = 8 << 20;
/// A part of a listing, which a command holds whole, ends with the job or the element that takes it past this.
pub const LISTING_PART_BYTES: u64 = 16 << 20;
/// The ordinary jobs that a large command changes in one step. Others' commands are served between its steps.
pub const STEP_JOBS: u64 = 1024;
pub const IDS: usize = 200_000;
pub const ARRAY_ELEMENTS: u64 = 1_000_000;
pub const DEPENDENCIES: usize = 10_000;
pub const OCCURRENCES: usize = 4096;
/// The rule and the time zone of a standing reservation.
pub const RECURRENCE_BYTES: usize = 4096;
pub const NAME_BYTES: usize = 236;
/// The name of a queue, node or resource.
pub const OBJECT_NAME_BYTES: usize = 64;
pub const FORMULA_BYTES: usize = 2000;
/// CPUs or GPUs of one chunk or node.
pub const SLOTS: u64 = 65_536;
/// Of one host, with those that are stale.
pub const DEFINED_VNODES: usize = 16_384;

/// Refuses an amount past its limit, naming both.
pub fn check<N: PartialOrd + std::fmt::Display>(what: &str, amount: N, limit: N) -> Result<(), Fault> {
    if amount > limit {
        return Err(Fault::new(Cause::TooLarge, format!("{what} exceeds the limit of {limit}")));
    }
    Ok(())
}

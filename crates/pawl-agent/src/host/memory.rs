//! How a node's memory is divided. A job with a `mem` is promised that much. Jobs that name none are in one cgroup, the
//! pool, which is limited to the rest.

use pawl_model::job::RunId;
use pawl_model::node::MemoryPool;
use pawl_shepherd::cgroup::{Folder, MemoryCounts, Origin};
use std::time::Duration;

/// Less than this is not worth telling the server, and may be an error of measurement.
pub const STEP: u64 = 32 << 20;

/// What of a node's memory can change while the agent runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryState {
    /// The limit on the agent's own container or unit.
    pub ceiling: Option<u64>,
    /// Shared memory that has outlived its job, such as System V segments and files in a tmpfs.
    pub left_behind: u64,
    /// The part of that which is charged to the pool.
    pub left_in_pool: u64,
    /// The swap that can hold suspended jobs.
    pub swap: u64,
}

/// The sums of `mem` over the jobs on this node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Promises {
    pub running: u64,
    pub suspended: u64,
}

impl Promises {
    pub fn total(self) -> u64 {
        self.running.saturating_add(self.suspended)
    }
}

/// Where everything is promised, the pool still gets enough to run a script.
fn least_share(total: u64) -> u64 {
    (total / 50).max(64 << 20)
}

impl MemoryState {
    /// For the scheduler. A node that is smaller than the least share takes jobs with no `mem` while nothing is promised.
    pub fn pool(&self, total: u64) -> MemoryPool {
        MemoryPool { most: total.saturating_sub(self.left_behind), least: least_share(total).min(total) }
    }

    /// How long a division stays good if no job starts or ends. Measuring takes CPU time from jobs, so it is done often
    /// only while jobs compete for memory or for swap.
    pub fn review_period(&self, promises: Promises, has_job_in_pool: bool) -> Duration {
        if promises.suspended > 0 || (has_job_in_pool && promises.running > 0) {
            Duration::ZERO
        } else if self.left_behind > 0 {
            Duration::from_secs(5)
        } else {
            Duration::from_secs(30)
        }
    }

    /// Measures what is left behind in `all`, whose live jobs these are.
    pub fn with_left_behind(self, all: &Folder, jobs: &[JobCgroup]) -> Self {
        let in_all = left_behind(all, jobs.iter(), self.left_behind);
        let pooled = jobs.iter().filter(|job| job.is_in_pool);
        let left_in_pool = if in_all == 0 { 0 } else { left_behind(&all.pool(), pooled, self.left_in_pool) };
        Self { left_behind: in_all, left_in_pool, ..self }
    }

    /// How much of `total` the pool may have.
    pub fn pool_share(&self, total: u64, promises: Promises) -> u64 {
        let promised = promises.running.saturating_add(promises.suspended.saturating_sub(self.swap));
        total.saturating_sub(promised).saturating_sub(self.left_behind).max(least_share(total)) + self.left_in_pool
    }

    /// How much of the pool's memory may be shared memory, which the OOM killer cannot take back.
    pub fn most_shared_in_pool(&self, total: u64, promises: Promises) -> u64 {
        self.pool_share(total, promises) + if promises.suspended == 0 { self.swap } else { 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolLimits {
    pub memory: Option<u64>,
    pub swap: Option<u64>,
}

pub struct JobCgroup {
    pub id: RunId,
    pub folder: Folder,
    pub is_in_pool: bool,
}

/// All that is needed to measure the node's memory and to limit the pool. That can take seconds, as the kernel drops
/// file cache to meet a limit, so it is done on a thread of its own.
pub struct Division {
    pub all: Folder,
    pub origin: Origin,
    /// For all jobs together. None if the site has switched the limits on memory off.
    pub total: Option<u64>,
    /// The most swap that the site's settings leave to suspended jobs.
    pub most_swap: u64,
    pub promises: Promises,
    pub jobs: Vec<JobCgroup>,
    pub last: MemoryState,
    /// None until this agent has set them.
    pub limits: Option<PoolLimits>,
}

pub struct Divided {
    pub state: MemoryState,
    pub limits: Option<PoolLimits>,
    /// The jobs of the pool that must end, since their shared memory is promised to others.
    pub victims: Vec<RunId>,
}

fn counts(folder: &Folder) -> MemoryCounts {
    folder.open().memory().unwrap_or_default()
}

pub fn ceiling(all: &Folder, origin: &Origin) -> Option<u64> {
    [all.open().inherited_memory_limit(), origin.memory_limit()].into_iter().flatten().min()
}

/// The shared memory in a cgroup that none of these jobs of it holds. It goes in steps, and small changes leave it at `last`.
fn left_behind<'a>(parent: &Folder, jobs: impl Iterator<Item = &'a JobCgroup>, last: u64) -> u64 {
    let mut left = counts(parent).shared;
    if left >= STEP / 2 {
        let of_jobs = jobs.map(|job| counts(&job.folder).shared).sum();
        // Jobs take and free memory meanwhile, so their parent is read both before and after them.
        left = left.min(counts(parent).shared).saturating_sub(of_jobs);
    }
    if left.abs_diff(last) < STEP * 3 / 4 { last } else { (left + STEP / 2) / STEP * STEP }
}

/// The swap that suspended jobs can count on, given the text of `/proc/swaps` and what jobs with a `mem` have there
/// already. It goes in sixteenths, so that it seldom changes, and the last of them is left to the system.
fn usable_swap(swaps: &str, used_by_jobs: u64) -> u64 {
    let mut size = 0;
    let mut used = 0;
    for line in swaps.lines().skip(1) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let bytes = |column: usize| words.get(column).and_then(|word| word.parse::<u64>().ok()).unwrap_or(0) << 10;
        // Such a device is itself in memory.
        if line.starts_with("/dev/zram") {
            return 0;
        }
        size += bytes(2);
        used += bytes(3);
    }
    let step = size / 16;
    let room = size.saturating_sub(used) + used_by_jobs;
    room.checked_div(step).unwrap_or(0).min(15) * step
}

/// A pool that holds more than its share when a job starts is not cut down at once, since that job may never need all
/// its `mem`. It cannot grow, and if the node does run short, its processes are the first that the kernel kills.
fn pool_limit(share: u64, in_use: u64, last_limit: Option<u64>) -> u64 {
    let with_overhead = in_use + in_use / 16 + (16 << 20);
    with_overhead.min(last_limit.unwrap_or(u64::MAX)).max(share)
}

impl Division {
    pub fn carry_out(self) -> Divided {
        let pool = self.all.pool();
        let of_all = counts(&self.all);
        let of_pool = counts(&pool);
        let limits = self.limit_pool(&pool, of_pool);
        let may_swap = std::fs::read("/proc/sys/vm/swappiness").is_ok_and(|value| value.trim_ascii() != b"0");
        let mut swap = 0;
        if self.most_swap > 0 && may_swap && of_all.locked.saturating_sub(of_pool.locked) < STEP {
            let swaps = std::fs::read_to_string("/proc/swaps").unwrap_or_default();
            swap = usable_swap(&swaps, of_all.swapped.saturating_sub(of_pool.swapped)).min(self.most_swap);
        }
        let ceiling = ceiling(&self.all, &self.origin);
        let state = MemoryState { ceiling, swap, ..self.last }.with_left_behind(&self.all, &self.jobs);
        Divided { state, limits, victims: self.victims(of_pool) }
    }

    /// Those with the most shared memory go first.
    fn victims(&self, of_pool: MemoryCounts) -> Vec<RunId> {
        let most = self.total.map_or(u64::MAX, |total| self.last.most_shared_in_pool(total, self.promises));
        if of_pool.shared <= most {
            return Vec::new();
        }
        let pooled = self.jobs.iter().filter(|job| job.is_in_pool);
        let mut users: Vec<(u64, RunId)> = pooled.map(|job| (counts(&job.folder).shared, job.id)).collect();
        users.sort();
        let mut held = users.iter().map(|(shared, _)| shared).sum::<u64>() + self.last.left_in_pool;
        let mut victims = Vec::new();
        while held > most
            && let Some((shared, id)) = users.pop()
        {
            victims.push(id);
            held -= shared;
        }
        victims
    }

    /// Returns the limits that are now in force.
    fn limit_pool(&self, pool: &Folder, used: MemoryCounts) -> Option<PoolLimits> {
        let last_limit = self.limits.and_then(|limits| limits.memory);
        let share = self.total.map(|total| self.last.pool_share(total, self.promises));
        let wanted = PoolLimits {
            memory: share.map(|share| pool_limit(share, used.held - used.swapped, last_limit)),
            // The scheduler has counted on the free swap for the jobs that it suspended.
            swap: (self.promises.suspended > 0 && self.last.swap > 0).then_some(used.swapped),
        };
        if self.limits != Some(wanted) && pool.open().limit_all(wanted.memory, wanted.swap).is_err() {
            return self.limits;
        }
        Some(wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: u64 = 1 << 20;

    #[test]
    fn the_pool_has_what_is_neither_promised_nor_left_behind() {
        let share = |state: MemoryState, running: u64, suspended: u64| {
            state.pool_share(1000 * MB, Promises { running: running * MB, suspended: suspended * MB }) / MB
        };
        let plain = MemoryState::default();
        assert_eq!(share(plain, 600, 100), 300);
        assert_eq!(share(plain, 2000, 0), 64);
        assert_eq!(share(MemoryState { swap: 400 * MB, ..plain }, 200, 500), 700);
        assert_eq!(share(MemoryState { left_behind: 96 * MB, left_in_pool: 32 * MB, ..plain }, 600, 0), 336);
    }

    #[test]
    fn memory_is_measured_at_every_tick_only_while_jobs_compete_for_it() {
        let seconds = |left_behind, running, suspended, has_job_in_pool| {
            let state = MemoryState { left_behind, ..MemoryState::default() };
            state.review_period(Promises { running, suspended }, has_job_in_pool).as_secs()
        };
        assert_eq!([seconds(0, 0, 0, false), seconds(0, MB, 0, false), seconds(0, 0, 0, true)], [30; 3]);
        assert_eq!([seconds(0, MB, 0, true), seconds(0, 0, MB, false)], [0; 2]);
        assert_eq!(seconds(STEP, 0, 0, false), 5);
    }

    #[test]
    fn a_pool_above_its_share_can_only_shrink() {
        assert_eq!(pool_limit(200 * MB, 0, None), 200 * MB);
        assert_eq!(pool_limit(200 * MB, 320 * MB, Some(1000 * MB)), 356 * MB);
        assert_eq!(pool_limit(200 * MB, 350 * MB, Some(356 * MB)), 356 * MB);
        assert_eq!(pool_limit(200 * MB, 100 * MB, Some(356 * MB)), 200 * MB);
    }

    #[test]
    fn only_swap_that_is_free_and_not_in_memory_counts() {
        let swaps = |line: &str| format!("Filename Type Size Used Priority\n{line}");
        assert_eq!(usable_swap(&swaps(""), 0), 0);
        assert_eq!(usable_swap(&swaps("/dev/sda2 partition 163840 0 -2"), 0), 150 * MB);
        assert_eq!(usable_swap(&swaps("/dev/sda2 partition 163840 102400 -2"), 0), 60 * MB);
        assert_eq!(usable_swap(&swaps("/dev/sda2 partition 163840 102400 -2"), 50 * MB), 110 * MB);
        assert_eq!(usable_swap(&swaps("/dev/zram0 partition 163840 0 100"), 0), 0);
    }
}

//! Whether a job is what has filled a disk or the memory, from the amounts alone.

use crate::disk_use::is_most;
use std::time::Duration;

/// The room of one kind, in bytes or in inodes.
#[derive(Clone, Copy)]
pub struct Level {
    pub total: u64,
    pub free: u64,
    /// Since the job began.
    pub most_free: u64,
    /// With less free than this, it is full.
    pub least: u64,
}

impl Level {
    pub fn is_full(self) -> bool {
        self.free < self.least
    }

    /// What must go for the node to take jobs again.
    pub fn lack(self) -> u64 {
        (2 * self.least).saturating_sub(self.free)
    }

    /// What must go for the node to be well. An eighth is clear of the tenth at which users are kept away.
    pub fn excess(self) -> u64 {
        (self.total / 8).saturating_sub(self.free).max(self.lack())
    }
}

/// What the job's owner has in the temporary folders.
#[derive(Clone, Copy, Default)]
pub struct Shares {
    pub of_owner: u64,
    /// The part of that which has been written since the job began, by it or by the owner's other jobs.
    pub recent: u64,
    /// The part of `recent` that is shown to be the job's, and would go with it.
    pub proven: u64,
    /// The part that was made while the job ran and could be removed, with nothing to show who made it.
    pub doubtful: u64,
    /// The largest file or job's folder there that something else which still runs is shown to have.
    pub largest_rival: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Cleared,
    Suspected,
    Proven,
}

pub fn judge(level: Level, shares: Shares) -> Verdict {
    let of_job = shares.proven.saturating_add(shares.doubtful);
    let has_become_full = level.is_full() && level.most_free >= level.least;
    let is_owners_doing = is_most(shares.recent, level.most_free.saturating_sub(level.free));
    // Whoever adds the last few blocks to a disk that others have filled is not the cause.
    let is_trifle = shares.of_owner < level.least.max(level.total / 100);
    let would_cure = level.free.saturating_add(of_job) >= level.least;
    let is_outdone = of_job < shares.largest_rival / 2;
    if !has_become_full || !is_owners_doing || is_trifle || !would_cure || is_outdone {
        Verdict::Cleared
    } else if shares.proven >= shares.doubtful {
        Verdict::Proven
    } else {
        Verdict::Suspected
    }
}

impl Verdict {
    /// For a running job of this age. A suspect waits, so that a job which is ending or is proven to be the cause goes
    /// first. Among suspects the youngest does, since its start lies closest to the making of the files.
    pub fn stops_job(self, full_for: Duration, age: Duration) -> bool {
        match self {
            Self::Cleared => false,
            Self::Suspected => full_for.as_secs() >= 2 + u64::from(age.as_secs().max(1).ilog2()),
            Self::Proven => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Cleared, Proven, Suspected};
    use super::*;

    const FULL: Level = Level { total: 1000, free: 0, most_free: 600, least: 10 };

    fn alone(proven: u64, doubtful: u64) -> Shares {
        Shares { of_owner: proven + doubtful, recent: proven + doubtful, proven, doubtful, largest_rival: 0 }
    }

    #[test]
    fn a_job_is_blamed_only_for_a_disk_that_has_become_full() {
        assert_eq!(judge(FULL, alone(600, 0)), Proven);
        assert_eq!(judge(FULL, alone(1, 599)), Suspected);
        assert_eq!(judge(Level { free: 10, ..FULL }, alone(590, 0)), Cleared);
        assert_eq!(judge(Level { most_free: 9, ..FULL }, alone(20, 0)), Cleared);
    }

    #[test]
    fn a_job_is_not_blamed_for_what_other_accounts_have_written() {
        assert_eq!(judge(FULL, alone(300, 0)), Cleared);
        assert_eq!(judge(FULL, Shares { of_owner: 450, ..alone(50, 0) }), Cleared);
        let barely = Level { free: 8, most_free: 11, ..FULL };
        assert_eq!(judge(barely, alone(3, 0)), Cleared);
        assert_eq!(judge(barely, Shares { of_owner: 400, ..alone(3, 0) }), Proven);
        assert_eq!(judge(Level { total: 100_000, ..FULL }, alone(600, 0)), Cleared);
    }

    #[test]
    fn of_one_users_jobs_those_with_a_large_part_are_blamed() {
        let beside = |own, largest_rival| Shares { of_owner: 600, recent: 600, largest_rival, ..alone(own, 0) };
        assert_eq!(judge(FULL, beside(140, 160)), Proven);
        assert_eq!(judge(FULL, beside(50, 550)), Cleared);
        // The rest is of jobs that have ended.
        assert_eq!(judge(FULL, beside(50, 0)), Proven);
        assert_eq!(judge(FULL, beside(9, 0)), Cleared);
    }

    #[test]
    fn the_youngest_suspect_is_stopped_first() {
        let seconds = Duration::from_secs;
        assert!(Proven.stops_job(seconds(0), seconds(3600)));
        assert!(!Suspected.stops_job(seconds(1), seconds(0)));
        assert!(Suspected.stops_job(seconds(5), seconds(10)));
        assert!(!Suspected.stops_job(seconds(5), seconds(3600)));
        assert!(!Cleared.stops_job(seconds(3600), seconds(10)));
    }

    #[test]
    fn enough_is_removed_to_leave_a_margin() {
        assert_eq!(Level { free: 5, ..FULL }.excess(), 120);
        assert_eq!(Level { least: 100, ..FULL }.excess(), 200);
    }
}

//! Whether a job's owner is who has filled a disk or the memory, from the amounts alone.

use crate::disk_use::is_most;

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

    pub fn is_cured_by(self, freed: u64) -> bool {
        self.free.saturating_add(freed) >= self.least
    }

    /// Whether so much is over half of what it has grown by since the job began.
    pub fn has_grown_by(self, amount: u64) -> bool {
        is_most(amount, self.most_free.saturating_sub(self.free))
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

/// What the job's owner has in the temporary folders. All but the first count only recent files.
#[derive(Clone, Copy, Default)]
pub struct Shares {
    pub of_owner: u64,
    pub written_in_run: u64,
    pub made_in_run: u64,
    /// Since shortly before the disk was last seen with room, or else before the job began.
    pub written_lately: u64,
}

pub fn is_owners_doing(level: Level, shares: Shares) -> bool {
    // Whoever adds the last few blocks to a disk that others have filled is not the cause.
    let is_trifle = shares.of_owner < level.least.max(level.total / 100);
    let was_writing = level.is_cured_by(shares.written_lately);
    let has_filled_in_run = level.has_grown_by(shares.written_in_run) && level.is_cured_by(shares.made_in_run);
    // This holds too for a job that began when the disk was full.
    let has_most_of_disk = is_most(shares.written_lately, level.total.saturating_sub(level.free));
    level.is_full() && !is_trifle && was_writing && (has_filled_in_run || has_most_of_disk)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FULL: Level = Level { total: 1000, free: 0, most_free: 400, least: 10 };

    fn all_new(amount: u64) -> Shares {
        Shares { of_owner: amount, written_in_run: amount, made_in_run: amount, written_lately: amount }
    }

    #[test]
    fn an_owner_is_blamed_only_for_a_disk_that_is_full() {
        assert!(is_owners_doing(FULL, all_new(400)));
        assert!(!is_owners_doing(Level { free: 10, ..FULL }, all_new(390)));
    }

    #[test]
    fn an_owner_is_not_blamed_for_what_other_accounts_have_written() {
        assert!(!is_owners_doing(FULL, all_new(200)));
        assert!(!is_owners_doing(FULL, Shares { written_lately: 1, ..all_new(300) }));
        let barely = Level { free: 8, most_free: 11, ..FULL };
        assert!(!is_owners_doing(barely, all_new(3)));
        assert!(is_owners_doing(barely, Shares { of_owner: 400, ..all_new(3) }));
    }

    #[test]
    fn a_job_that_begins_on_a_full_disk_does_not_escape() {
        let began_full = Level { most_free: 0, ..FULL };
        assert!(is_owners_doing(began_full, all_new(120)));
        assert!(is_owners_doing(began_full, Shares { of_owner: 900, written_lately: 900, ..all_new(0) }));
        assert!(!is_owners_doing(began_full, Shares { made_in_run: 0, ..all_new(120) }));
    }

    #[test]
    fn enough_is_removed_to_leave_a_margin() {
        assert_eq!(Level { free: 5, ..FULL }.excess(), 120);
        assert_eq!(Level { least: 100, ..FULL }.excess(), 200);
    }
}

//! The time that a daemon goes by. It is the wall clock's until that jumps. It then runs on by the monotonic clock, and
//! takes up the new time only once that has lasted. Nothing here reads a clock.

use crate::Time;

/// How many seconds a new time must last before it is believed.
pub const SETTLING_SECONDS: Time = 300;
/// A change of up to so many seconds is followed at once.
pub const DRIFT_SECONDS: Time = 2;

const SETTLING: i64 = SETTLING_SECONDS * 1000;
const DRIFT: i64 = DRIFT_SECONDS * 1000;
/// A further jump of up to so many milliseconds does not begin the wait anew. A clock that is corrected in frequent small
/// steps would otherwise never be followed.
const CORRECTION: i64 = 60_000;

/// Both of a machine's clocks at one moment, in milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Clocks {
    pub wall: i64,
    pub monotonic: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub unix: Time,
    /// The sum of the jumps that have been followed. So many seconds of `unix` never passed.
    pub stepped: Time,
    /// How far `unix` is past the latest time that is known to have come. A daemon that starts long after it last ran
    /// cannot tell an outage from a wrong clock, until the time has lasted.
    pub unproven: Time,
}

/// Each offset is the milliseconds by which a time is ahead of the monotonic clock.
#[derive(Clone, Debug)]
pub struct SteadyClock {
    offset: i64,
    wall_offset: i64,
    /// When the wall clock took its present time, by the monotonic clock.
    since: i64,
    /// The offset of the last known time, for as long as the time at the start is in doubt.
    known_offset: Option<i64>,
    stepped: Time,
    unproven: Time,
}

impl SteadyClock {
    /// `last_known` is about when the daemon last ran, if it ever has.
    pub fn start(Clocks { wall, monotonic }: Clocks, last_known: Option<Time>) -> Self {
        let offset = wall - monotonic;
        let mut clock =
            Self { offset, wall_offset: offset, since: monotonic, known_offset: None, stepped: 0, unproven: 0 };
        if let Some(known) = last_known {
            clock.compare_with_known(known.saturating_mul(1000).saturating_sub(monotonic));
        }
        clock
    }

    /// Takes the wall clock's time, unless that is before the last known one.
    fn compare_with_known(&mut self, known_offset: i64) {
        let gap = self.wall_offset.saturating_sub(known_offset);
        self.offset = self.wall_offset.max(known_offset);
        self.unproven = if gap > SETTLING { gap / 1000 } else { 0 };
        self.known_offset = Some(known_offset).filter(|_| !(-DRIFT..=SETTLING).contains(&gap));
    }

    pub fn read(&mut self, Clocks { wall, monotonic }: Clocks) -> Reading {
        let jump = (wall - monotonic - self.wall_offset).abs();
        if jump > CORRECTION || (jump > DRIFT && self.wall_lead() == 0) {
            self.since = monotonic;
        }
        self.wall_offset = wall - monotonic;
        // A time that is itself in doubt is not held on to.
        if let Some(known_offset) = self.known_offset.filter(|_| jump > DRIFT) {
            let before = self.offset;
            self.compare_with_known(known_offset);
            // Going back undoes steps forward, and beyond those only the doubtful time at the start.
            self.stepped = (self.stepped + (self.offset - before) / 1000).max(0);
        }
        if monotonic - self.since >= SETTLING {
            self.stepped += self.wall_lead();
            self.offset = self.wall_offset;
            self.known_offset = None;
            self.unproven = 0;
        } else if self.wall_lead() == 0 {
            self.offset = self.wall_offset;
        }
        Reading { unix: (monotonic + self.offset).div_euclid(1000), stepped: self.stepped, unproven: self.unproven }
    }

    /// The seconds by which the wall clock was ahead at the last reading. Zero unless a jump is being waited out.
    pub fn wall_lead(&self) -> Time {
        let lead = self.wall_offset - self.offset;
        if lead.abs() > DRIFT { (lead + 500).div_euclid(1000) } else { 0 }
    }

    /// The milliseconds since its present second began.
    pub fn milliseconds(&self, monotonic: i64) -> u64 {
        (monotonic + self.offset).rem_euclid(1000) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = 1_800_000_000;
    const DAY: Time = 86_400;

    /// So many seconds after the start, with the wall clock off by `error`.
    fn at(seconds: Time, error: Time) -> Clocks {
        Clocks { wall: (START + seconds + error) * 1000, monotonic: seconds * 1000 }
    }

    fn true_time(seconds: Time) -> Reading {
        Reading { unix: START + seconds, ..Reading::default() }
    }

    #[test]
    fn a_jump_that_does_not_last_is_never_seen() {
        for error in [DAY, -DAY, 10] {
            let mut clock = SteadyClock::start(at(0, 0), None);
            for (seconds, error) in [(1, error), (300, error), (301, 0), (1000, error), (1001, 0), (2000, 0)] {
                assert_eq!(clock.read(at(seconds, error)), true_time(seconds));
            }
        }
    }

    #[test]
    fn a_jump_that_lasts_is_followed_as_a_step() {
        for error in [DAY, -DAY] {
            let mut clock = SteadyClock::start(at(0, 0), Some(START - 60));
            clock.read(at(1000, 2 * error));
            clock.read(at(1200, error));
            assert_eq!(clock.read(at(1499, error)), true_time(1499));
            assert_eq!(clock.read(at(1500, error)), Reading { stepped: error, ..true_time(1500 + error) });
        }
    }

    #[test]
    fn drift_and_frequent_small_steps_are_followed() {
        let mut clock = SteadyClock::start(at(0, 0), None);
        assert_eq!(clock.read(at(10, 2)), true_time(12));
        for minute in 1..100 {
            clock.read(at(60 * minute, 5 * minute));
            assert!(clock.wall_lead() <= 30, "{minute}");
        }
    }

    #[test]
    fn a_late_start_is_unproven_until_it_lasts_or_is_corrected() {
        let mut clock = SteadyClock::start(at(0, DAY), Some(START));
        assert_eq!(clock.read(at(299, DAY)), Reading { unproven: DAY, ..true_time(299 + DAY) });
        assert_eq!(clock.clone().read(at(300, DAY)), true_time(300 + DAY));
        assert_eq!(clock.read(at(300, 0)), true_time(300));
    }

    #[test]
    fn an_early_start_goes_on_from_the_last_known_time() {
        let mut clock = SteadyClock::start(at(0, -DAY), Some(START));
        assert_eq!(clock.read(at(20, -DAY)), true_time(20));
        assert_eq!(clock.clone().read(at(300, -DAY)), Reading { stepped: -DAY, ..true_time(300 - DAY) });
        assert_eq!(clock.read(at(21, 90)).unix, START + 111);
    }
}

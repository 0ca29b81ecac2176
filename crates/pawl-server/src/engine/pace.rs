//! How soon the next scheduling pass may begin.
//!
//! A pass over a large and varied backlog takes about as long for one job's end as for fifty. Where ends keep coming,
//! passes would follow each other without a gap, and every command would wait for one.

use std::time::{Duration, Instant};

/// Over time, passes take one part in so many of the engine's time.
const PARTS: u32 = 3;
/// How far they may run ahead of that share, so that only a lasting load is slowed.
const ALLOWANCE: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_millis(200);

pub struct Pace {
    /// When the passes so far will be within their share.
    even_at: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { even_at: now }
    }

    pub fn note_pass(&mut self, began: Instant, ended: Instant) {
        self.even_at = (self.even_at.max(began) + (ended - began) * PARTS).min(ended + ALLOWANCE + LONGEST_REST);
    }

    /// None if a pass may begin.
    pub fn rest(&self, now: Instant) -> Option<Duration> {
        Some(self.even_at.saturating_duration_since(now + ALLOWANCE)).filter(|rest| !rest.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rest in milliseconds after each of a series of passes, each of which begins as soon as it may.
    fn rests(lengths: impl IntoIterator<Item = u64>) -> Vec<u128> {
        let mut now = Instant::now();
        let mut pace = Pace::new(now);
        let rest_after = |length| {
            let ended = now + Duration::from_millis(length);
            pace.note_pass(now, ended);
            let rest = pace.rest(ended).unwrap_or_default();
            now = ended + rest;
            assert_eq!(pace.rest(now), None);
            rest.as_millis()
        };
        lengths.into_iter().map(rest_after).collect()
    }

    #[test]
    fn only_a_lasting_load_is_held_to_a_third_of_the_time() {
        let rests = rests([20; 100]);
        assert_eq!(rests[..25], [0; 25]);
        assert_eq!(rests[25..], [40; 75]);
    }

    #[test]
    fn a_stall_is_not_made_up_for() {
        assert_eq!(rests([60_000, 1]), [200, 2]);
    }
}

//! Finding the oldest job whose ceiling a count is within, without a walk over the older ones that need more room.

use pawl_model::id::JobId;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// A block holds two to the power of this many job numbers, or as many blocks of the tier below.
const BITS: u32 = 4;
const TIERS: usize = 5;

#[derive(Default)]
pub(super) struct OldestFit<T> {
    ceilings: BTreeMap<(JobId, T), u64>,
    /// The highest ceiling in each block, from the smallest blocks up.
    tiers: [BTreeMap<u64, u64>; TIERS],
}

fn within(block: u64) -> RangeInclusive<u64> {
    (block << BITS)..=((block << BITS) | ((1 << BITS) - 1))
}

/// The default of `T` must be its least value.
impl<T: Ord + Default> OldestFit<T> {
    pub fn is_empty(&self) -> bool {
        self.ceilings.is_empty()
    }

    fn entries(&self, numbers: RangeInclusive<u64>) -> impl Iterator<Item = (&(JobId, T), &u64)> {
        let from = (JobId::whole(*numbers.start()), T::default());
        self.ceilings.range(from..).take_while(move |((id, _), _)| numbers.contains(&id.number))
    }

    /// None removes the entry.
    pub fn set(&mut self, id: JobId, item: T, ceiling: Option<u64>) {
        match ceiling {
            Some(ceiling) => self.ceilings.insert((id, item), ceiling),
            None => self.ceilings.remove(&(id, item)),
        };
        let mut block = id.number >> BITS;
        let mut highest = self.entries(within(block)).map(|(_, ceiling)| *ceiling).max();
        for tier in &mut self.tiers {
            match highest {
                Some(highest) => tier.insert(block, highest),
                None => tier.remove(&block),
            };
            block >>= BITS;
            highest = tier.range(within(block)).map(|(_, ceiling)| *ceiling).max();
        }
    }

    pub fn oldest(&self, count: u64) -> Option<&(JobId, T)> {
        let mut among = 0..=u64::MAX;
        for tier in self.tiers.iter().rev() {
            let (block, _) = tier.range(among).find(|(_, highest)| **highest >= count)?;
            among = within(*block);
        }
        self.entries(among).find(|(_, ceiling)| **ceiling >= count).map(|(entry, _)| entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_walk_would() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut fit = OldestFit::default();
        for _ in 0..5000 {
            let number = random.u64(..40) << random.u32(..24);
            fit.set(JobId::whole(number), random.bool(), random.bool().then(|| random.u64(..1000)));
            let count = random.u64(900..1010);
            let walked = fit.ceilings.iter().find(|(_, ceiling)| **ceiling >= count).map(|(entry, _)| entry);
            assert_eq!(fit.oldest(count), walked);
        }
    }
}

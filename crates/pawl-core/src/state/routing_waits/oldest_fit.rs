//! Finding the oldest job whose ceilings some counts are within, without a walk over the older ones that need more room.
//!
//! A block is searched in vain only if its jobs differ in two ceilings, and each is too low for some of them.

use pawl_model::id::JobId;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// A block holds two to the power of this many job numbers, or as many blocks of the tier below.
const BITS: u32 = 4;
const TIERS: usize = 5;

/// One for each count. There is none on the counts beyond its end.
type Ceilings = Vec<u64>;

#[derive(Default)]
pub(super) struct OldestFit<T> {
    ceilings: BTreeMap<(JobId, T), Ceilings>,
    /// The highest ceilings in each block, from the smallest blocks up.
    tiers: [BTreeMap<u64, Ceilings>; TIERS],
}

fn within(block: u64) -> RangeInclusive<u64> {
    (block << BITS)..=((block << BITS) | ((1 << BITS) - 1))
}

fn highest_of<'a>(mut all: impl Iterator<Item = &'a Ceilings>) -> Option<Ceilings> {
    let mut highest = all.next()?.clone();
    for other in all {
        highest.truncate(other.len());
        highest.iter_mut().zip(other).for_each(|(own, other)| *own = (*own).max(*other));
    }
    Some(highest)
}

fn are_within(counts: &[u64], ceilings: &[u64]) -> bool {
    counts.iter().zip(ceilings).all(|(count, ceiling)| count <= ceiling)
}

/// The default of `T` must be its least value.
impl<T: Ord + Default> OldestFit<T> {
    pub fn is_empty(&self) -> bool {
        self.ceilings.is_empty()
    }

    fn entries(&self, numbers: RangeInclusive<u64>) -> impl Iterator<Item = (&(JobId, T), &Ceilings)> {
        let from = (JobId::whole(*numbers.start()), T::default());
        self.ceilings.range(from..).take_while(move |((id, _), _)| numbers.contains(&id.number))
    }

    /// None removes the entry.
    pub fn set(&mut self, id: JobId, item: T, ceilings: Option<Ceilings>) {
        match ceilings {
            Some(ceilings) => self.ceilings.insert((id, item), ceilings),
            None => self.ceilings.remove(&(id, item)),
        };
        let mut block = id.number >> BITS;
        let mut highest = highest_of(self.entries(within(block)).map(|(_, ceilings)| ceilings));
        for tier in &mut self.tiers {
            match highest {
                Some(highest) => tier.insert(block, highest),
                None => tier.remove(&block),
            };
            block >>= BITS;
            highest = highest_of(tier.range(within(block)).map(|(_, ceilings)| ceilings));
        }
    }

    pub fn oldest(&self, counts: &[u64]) -> Option<&(JobId, T)> {
        self.oldest_among(&self.tiers, 0..=u64::MAX, counts)
    }

    /// `among` are blocks of the last of these tiers or, with none, job numbers.
    fn oldest_among(
        &self,
        tiers: &[BTreeMap<u64, Ceilings>],
        among: RangeInclusive<u64>,
        counts: &[u64],
    ) -> Option<&(JobId, T)> {
        let Some((tier, lower)) = tiers.split_last() else {
            return self.entries(among).find(|(_, ceilings)| are_within(counts, ceilings)).map(|(entry, _)| entry);
        };
        let mut blocks = tier.range(among).filter(|(_, highest)| are_within(counts, highest));
        blocks.find_map(|(block, _)| self.oldest_among(lower, within(*block), counts))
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
            let ceilings = Vec::from_iter((0..random.u8(1..3)).map(|_| random.u64(..1000)));
            fit.set(JobId::whole(number), random.bool(), random.bool().then_some(ceilings));
            let counts = [random.u64(900..1010), random.u64(..1010)];
            let walked = fit.ceilings.iter().find(|(_, ceilings)| are_within(&counts, ceilings));
            assert_eq!(fit.oldest(&counts), walked.map(|(entry, _)| entry));
        }
    }
}

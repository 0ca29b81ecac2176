//! The three resources that quick checks go by.

use pawl_model::attribute::Resource;
use pawl_model::request::Demand;

/// Ordered by CPUs first. Sums over jobs or nodes are `u128`, so that they cannot overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Sizes<T = u64> {
    pub cpus: T,
    pub gpus: T,
    pub memory: T,
}

impl<T> Sizes<T> {
    pub fn of(amount: impl Fn(Resource) -> T) -> Self {
        Self { cpus: amount(Resource::Ncpus), gpus: amount(Resource::Ngpus), memory: amount(Resource::Mem) }
    }

    pub fn map<R>(self, change: impl Fn(T) -> R) -> Sizes<R> {
        Sizes { cpus: change(self.cpus), gpus: change(self.gpus), memory: change(self.memory) }
    }

    pub fn combine<U, R>(self, other: Sizes<U>, with: impl Fn(T, U) -> R) -> Sizes<R> {
        Sizes {
            cpus: with(self.cpus, other.cpus),
            gpus: with(self.gpus, other.gpus),
            memory: with(self.memory, other.memory),
        }
    }
}

impl Sizes {
    pub fn total_of(demand: &Demand) -> Self {
        let mut total = Self::default();
        for chunk in &demand.chunks {
            let more = Self::of(|name| chunk.amount(name).unwrap_or(0).saturating_mul(chunk.count.into()));
            total = total.combine(more, u64::saturating_add);
        }
        total
    }

    /// What every chunk takes.
    pub fn least_in(demand: &Demand) -> Self {
        Self::of(|name| demand.chunks.iter().map(|chunk| chunk.amount(name).unwrap_or(0)).min().unwrap_or(0))
    }

    pub fn fits_in(self, free: Self) -> bool {
        self.cpus <= free.cpus && self.gpus <= free.gpus && self.memory <= free.memory
    }

    /// How many times it fits. 0 if it is nothing at all.
    pub fn copies_in(self, free: Self) -> u64 {
        let Sizes { cpus, gpus, memory } = free.combine(self, u64::checked_div);
        [cpus, gpus, memory].into_iter().flatten().min().unwrap_or(0)
    }
}

impl Sizes<u128> {
    pub fn add(&mut self, more: Sizes) {
        *self = self.combine(more, |sum, more| sum + u128::from(more));
    }

    pub fn subtract(&mut self, less: Sizes) {
        *self = self.combine(less, |sum, less| sum - u128::from(less));
    }
}

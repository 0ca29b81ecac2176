//! Grouping jobs by what they need of the nodes.

use super::Sizes;
use foldhash::fast::FixedState;
use pawl_model::Name;
use pawl_model::attribute::{Resource, Role};
use pawl_model::job::Job;
use pawl_model::request::{Demand, Term};
use std::hash::BuildHasher;
use std::sync::Arc;

/// Amounts that agree in so many leading bits differ by less than an eighth, and count as one.
const SIGNIFICANT_BITS: u32 = 4;

/// The jobs of one queue that ask about the same of the nodes. They may differ in their walltimes, and a little in
/// amounts such as `mem`. So jobs that differ in one amount make few classes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EquivalenceClass {
    pub total: Sizes,
    /// The hash of `demand`. It comes before the names, so that a search among many classes seldom compares those.
    pub fingerprint: u64,
    pub queue: Name,
    /// If not, each of its jobs asks for just `demand`.
    pub is_rounded: bool,
    pub has_soft_walltime: bool,
    /// None of its jobs asks for less.
    pub demand: Arc<Demand>,
}

/// None if the term stays as it is.
fn rounded_down(term: &Term) -> Option<u64> {
    let amount = term.value.amount().filter(|_| term.role == Role::Takes)?;
    let dropped = (u64::BITS - amount.leading_zeros()).saturating_sub(SIGNIFICANT_BITS);
    let rounded = amount >> dropped << dropped;
    (rounded != amount && !Resource::Ncpus.is(&term.name)).then_some(rounded)
}

fn terms(demand: &Demand) -> impl Iterator<Item = &Term> {
    demand.chunks.iter().flat_map(|chunk| &chunk.terms)
}

/// For the demands of two jobs of one class.
pub(crate) fn asks_no_less(demand: &Demand, other: &Demand) -> bool {
    terms(demand).zip(terms(other)).all(|(own, other)| own.value.amount() >= other.value.amount())
}

impl EquivalenceClass {
    pub fn of(job: &Job) -> Self {
        let mut demand = job.spec.demand.clone();
        let is_rounded = terms(&demand).any(|term| rounded_down(term).is_some());
        if is_rounded {
            for term in Arc::make_mut(&mut demand).chunks.iter_mut().flat_map(|chunk| &mut chunk.terms) {
                if let Some(amount) = rounded_down(term) {
                    term.value = term.value.with_amount(amount);
                }
            }
        }
        let has_soft_walltime = job.spec.scheduling.soft_walltime.is_some();
        let fingerprint = FixedState::default().hash_one(&demand);
        Self {
            total: Sizes::total_of(&demand),
            fingerprint,
            queue: job.queue.clone(),
            is_rounded,
            has_soft_walltime,
            demand,
        }
    }
}

//! A formula and sort keys under which two waiting jobs of one subqueue never change places.
//!
//! The index can then keep each subqueue in order, and a pass need rank only its first job.

use super::{MOST_KEYS, SortKey};
use crate::job::{own_variable, sortable, unsortable};
use pawl_model::job::{AccrueType, Job};
use pawl_model::site::Formula;
use pawl_model::value::Limit;
use pawl_model::{Name, Time};

/// What a variable's value depends on.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Job,
    Wait,
    JobAndWait,
    Subqueue,
}

fn source(name: &str) -> Source {
    match name {
        "eligible_time" => Source::Wait,
        "xfactor" => Source::JobAndWait,
        "queue_priority" | "qos_priority" => Source::Subqueue,
        _ if is_of_fair_share(name) => Source::Subqueue,
        _ => Source::Job,
    }
}

fn is_shortfall(name: &str) -> bool {
    matches!(name, "user_shortfall" | "group_shortfall" | "account_shortfall")
}

/// Each of these is at most 1. A shortfall is at least -1, and the others at least 0.
pub(super) fn is_of_fair_share(name: &str) -> bool {
    matches!(name, "fairshare_factor" | "fairshare_perc" | "fair_share_perc" | "fairshare_tree_usage")
        || is_shortfall(name)
}

/// The least comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SortValues {
    pub formula: i64,
    pub keys: [i64; MOST_KEYS],
}

impl SortValues {
    /// With so much added to the value of the formula.
    pub fn plus(self, more: f64) -> Self {
        Self { formula: sortable(unsortable(self.formula) - more), ..self }
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct FixedOrder {
    /// The terms of the formula that a job's own attributes decide.
    of_job: Vec<Formula>,
    /// What the formula gains each second, for every job alike.
    per_second: f64,
    /// The terms that are the same for all jobs of a subqueue.
    of_subqueue: Vec<Formula>,
    keys: Vec<SortKey>,
    priorities: Vec<Limit>,
}

impl FixedOrder {
    /// None if jobs can overtake each other as they wait.
    pub fn of(formula: Option<&Formula>, keys: &[SortKey], priorities: &[Limit]) -> Option<Self> {
        // A change of the order has every eligible job sorted anew, so it holds only what it uses.
        let is_named = |name: &str| {
            formula.is_some_and(|formula| formula.mentions(name)) || keys.iter().any(|key| *key.name == *name)
        };
        let of_credentials = ["user_priority", "group_priority", "account_priority", "project_priority"];
        let priorities = if of_credentials.into_iter().any(is_named) { priorities } else { &[] };
        let mut order = Self { keys: keys.to_vec(), priorities: priorities.to_vec(), ..Self::default() };
        for term in formula.into_iter().flat_map(Formula::terms) {
            let is_only_of = |wanted| term.names.iter().all(|name| source(name) == wanted);
            if is_only_of(Source::Job) {
                order.of_job.push(term);
            } else if is_only_of(Source::Subqueue) {
                order.of_subqueue.push(term);
            } else if is_only_of(Source::Wait) && term.is_linear() {
                order.per_second += term.value(&|_| 1.0) - term.value(&|_| 0.0);
            } else {
                return None;
            }
        }
        keys.iter().all(|key| matches!(source(&key.name), Source::Job | Source::Wait)).then_some(order)
    }

    /// Without the terms of its subqueue. Its wait is taken at time 0, since all waits grow alike.
    pub fn values(&self, job: &Job) -> SortValues {
        let began = match &job.accrual {
            Some(accrual) => accrual.since - accrual.earlier as Time,
            None => job.eligible.unwrap_or(job.queued),
        };
        self.values_since(job, began)
    }

    /// The same, but a job that accrues no eligible time falls behind its place in the index.
    pub fn values_at(&self, job: &Job, now: Time) -> SortValues {
        match &job.accrual {
            Some(accrual) if accrual.kind != AccrueType::Eligible => {
                self.values_since(job, now - accrual.earlier as Time)
            }
            _ => self.values(job),
        }
    }

    fn values_since(&self, job: &Job, began: Time) -> SortValues {
        let waited = -(began as f64);
        let of =
            |name: &str| if source(name) == Source::Wait { waited } else { own_variable(&self.priorities, job, name) };
        let formula = self.of_job.iter().map(|term| term.value(&of)).sum::<f64>() + self.per_second * waited;
        SortValues { formula: sortable(-formula), keys: SortKey::values(&self.keys, &of) }
    }

    pub fn of_subqueue(&self, of: &dyn Fn(&str) -> f64) -> f64 {
        self.of_subqueue.iter().map(|term| term.value(of)).sum()
    }

    /// The most that [`Self::of_subqueue`] can be, whatever the fair share variables are.
    pub fn most_of_subqueue(&self, of: &dyn Fn(&str) -> f64) -> f64 {
        let most = |term: &Formula| {
            let mut open: Vec<&Name> = term.names.iter().filter(|name| is_of_fair_share(name)).collect();
            if !open.is_empty() && !term.is_linear() {
                return f64::INFINITY;
            }
            open.sort();
            open.dedup();
            // A linear term is greatest where each variable is at one of its ends.
            let at_corner = |corner: u32| {
                term.value(&|name| match open.iter().position(|other| ***other == *name) {
                    Some(bit) if (corner >> bit) & 1 == 1 => 1.0,
                    Some(_) if is_shortfall(name) => -1.0,
                    Some(_) => 0.0,
                    None => of(name),
                })
            };
            (0..1 << open.len()).map(at_corner).fold(f64::NEG_INFINITY, f64::max)
        };
        self.of_subqueue.iter().map(most).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(formula: &str) -> Option<FixedOrder> {
        FixedOrder::of(Some(&Formula::parse(formula).unwrap()), &[], &[])
    }

    #[test]
    fn the_order_is_fixed_only_if_no_job_can_overtake_another() {
        for formula in ["ncpus ** 2 / walltime + 3 * eligible_time / 60", "pow(2, -fairshare_tree_usage) - mem"] {
            assert!(order(formula).is_some(), "{formula}");
        }
        for formula in ["xfactor", "ncpus * eligible_time", "min(eligible_time, 60)", "ncpus * fairshare_factor"] {
            assert!(order(formula).is_none(), "{formula}");
        }
    }

    #[test]
    fn the_terms_of_a_subqueue_have_a_bound() {
        let most = |formula| order(formula).unwrap().most_of_subqueue(&|_| 7.0);
        assert_eq!(most("100 * (fairshare_perc - fairshare_tree_usage) + queue_priority ** 2 + ncpus"), 149.0);
        assert_eq!(most("-5 * fairshare_factor"), 0.0);
        assert_eq!(most("-5 * user_shortfall"), 5.0);
        assert_eq!(most("1 / fairshare_factor"), f64::INFINITY);
    }
}

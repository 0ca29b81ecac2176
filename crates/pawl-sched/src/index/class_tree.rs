//! The equivalence classes of one queue and QoS, as the leaves of an AVL tree. Each subtree knows the least that its jobs
//! ask for, so one test can rule out all its classes.

use super::{EquivalenceClass, Floor, Sizes};
use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};

/// Floors are worked out when they are first asked for, which is seldom if all jobs are alike.
#[derive(Debug)]
struct Leaf {
    class: Arc<EquivalenceClass>,
    floor: OnceLock<Box<Floor>>,
}

impl Leaf {
    fn new(class: Arc<EquivalenceClass>) -> Arc<Self> {
        Arc::new(Self { class, floor: OnceLock::new() })
    }

    fn floor(&self) -> &Floor {
        self.floor.get_or_init(|| Box::new(Floor::of(&self.class)))
    }

    fn compare(&self, other: &Self) -> Ordering {
        if self.class == other.class {
            return Ordering::Equal;
        }
        self.floor().compare(other.floor()).then_with(|| self.class.cmp(&other.class))
    }
}

#[derive(Debug)]
pub(crate) struct ClassTree {
    /// The least of each size in the totals of its classes.
    pub total: Sizes,
    /// The least walltime of its jobs, or `u64::MAX` if none has one.
    pub shortest: u64,
    height: u32,
    first: Arc<Leaf>,
    /// None for a single class.
    halves: Option<[Arc<ClassTree>; 2]>,
    floor: OnceLock<Box<Floor>>,
}

/// The shape depends on the order of the changes, and does not count.
impl PartialEq for ClassTree {
    fn eq(&self, other: &Self) -> bool {
        self.leaves() == other.leaves()
    }
}

impl ClassTree {
    /// Each class comes with the least walltime of its jobs.
    pub fn of(classes: Vec<(Arc<EquivalenceClass>, u64)>) -> Option<Arc<Self>> {
        let mut leaves =
            Vec::from_iter(classes.into_iter().map(|(class, shortest)| Self::leaf(Leaf::new(class), shortest)));
        leaves.sort_by(|one, other| one.first.compare(&other.first));
        Self::over(&leaves)
    }

    fn over(leaves: &[Arc<Self>]) -> Option<Arc<Self>> {
        if leaves.len() < 2 {
            return leaves.first().cloned();
        }
        let (left, right) = leaves.split_at(leaves.len() / 2);
        Some(Self::fork(&Self::over(left)?, &Self::over(right)?))
    }

    fn leaf(first: Arc<Leaf>, shortest: u64) -> Arc<Self> {
        Arc::new(Self { total: first.class.total, shortest, height: 0, first, halves: None, floor: OnceLock::new() })
    }

    fn fork(left: &Arc<Self>, right: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self {
            total: left.total.combine(right.total, u64::min),
            shortest: left.shortest.min(right.shortest),
            height: 1 + left.height.max(right.height),
            first: left.first.clone(),
            halves: Some([left.clone(), right.clone()]),
            floor: OnceLock::new(),
        })
    }

    /// For halves whose heights differ by two at most.
    fn balanced(left: &Arc<Self>, right: &Arc<Self>) -> Arc<Self> {
        if left.height > right.height + 1
            && let Some([outer, inner]) = &left.halves
        {
            return match &inner.halves {
                Some([one, two]) if inner.height > outer.height => {
                    Self::fork(&Self::fork(outer, one), &Self::fork(two, right))
                }
                _ => Self::fork(outer, &Self::fork(inner, right)),
            };
        }
        if right.height > left.height + 1
            && let Some([inner, outer]) = &right.halves
        {
            return match &inner.halves {
                Some([one, two]) if inner.height > outer.height => {
                    Self::fork(&Self::fork(left, one), &Self::fork(two, outer))
                }
                _ => Self::fork(&Self::fork(left, inner), outer),
            };
        }
        Self::fork(left, right)
    }

    /// The tree in which the class has this least walltime or, for None, is gone. None is also the empty tree.
    pub fn changed(tree: Option<&Arc<Self>>, class: Arc<EquivalenceClass>, shortest: Option<u64>) -> Option<Arc<Self>> {
        let leaf = Leaf::new(class);
        match tree {
            Some(tree) => tree.with(leaf, shortest),
            None => shortest.map(|shortest| Self::leaf(leaf, shortest)),
        }
    }

    fn with(self: &Arc<Self>, leaf: Arc<Leaf>, shortest: Option<u64>) -> Option<Arc<Self>> {
        let Some([left, right]) = &self.halves else {
            return match (leaf.compare(&self.first), shortest) {
                // The class keeps its address, by which a pass knows it.
                (Ordering::Equal, _) => shortest.map(|shortest| Self::leaf(self.first.clone(), shortest)),
                (_, None) => Some(self.clone()),
                (Ordering::Less, Some(shortest)) => Some(Self::fork(&Self::leaf(leaf, shortest), self)),
                (Ordering::Greater, Some(shortest)) => Some(Self::fork(self, &Self::leaf(leaf, shortest))),
            };
        };
        if leaf.compare(&right.first).is_lt() {
            Some(left.with(leaf, shortest).map_or_else(|| right.clone(), |left| Self::balanced(&left, right)))
        } else {
            Some(right.with(leaf, shortest).map_or_else(|| left.clone(), |right| Self::balanced(left, &right)))
        }
    }

    pub fn first_class(&self) -> &Arc<EquivalenceClass> {
        &self.first.class
    }

    /// None for a single class.
    pub fn halves(&self) -> Option<&[Arc<Self>; 2]> {
        self.halves.as_ref()
    }

    pub fn floor(&self) -> &Floor {
        let Some([left, right]) = &self.halves else { return self.first.floor() };
        self.floor.get_or_init(|| Box::new(left.floor().under_both(right.floor())))
    }

    fn leaves(&self) -> Vec<(&EquivalenceClass, u64)> {
        match &self.halves {
            Some([left, right]) => [left.leaves(), right.leaves()].concat(),
            None => vec![(&*self.first.class, self.shortest)],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_model::attribute::Role;
    use pawl_model::request::{Chunk, Demand, Term};
    use pawl_model::value::Value;
    use std::collections::BTreeMap;

    fn class(amounts: [u64; 3]) -> Arc<EquivalenceClass> {
        let named = ["ncpus", "mem", "scratch"].into_iter().zip(amounts).filter(|(_, amount)| *amount > 0);
        let terms =
            named.map(|(name, amount)| Term { name: name.into(), value: Value::count(amount), role: Role::Takes });
        let chunks = vec![Chunk { count: 1, terms: terms.collect(), properties: Vec::new() }];
        let demand = Arc::new(Demand { chunks, ..Demand::default() });
        let total = Sizes::total_of(&demand);
        Arc::new(EquivalenceClass {
            total,
            fingerprint: 0,
            queue: "workq".into(),
            is_rounded: false,
            has_soft_walltime: false,
            demand,
        })
    }

    fn check_subtrees(tree: &ClassTree) {
        let leaves = tree.leaves();
        assert_eq!(Some(tree.shortest), leaves.iter().map(|(_, shortest)| *shortest).min());
        assert_eq!(Some(tree.total.memory), leaves.iter().map(|(class, _)| class.total.memory).min());
        let scratch = leaves.iter().map(|(class, _)| class.demand.totals().amount("scratch"));
        assert_eq!(Some(tree.floor().totals.amount("scratch")), scratch.min());
        if let Some([left, right]) = tree.halves() {
            assert!(left.height.abs_diff(right.height) <= 1);
            check_subtrees(left);
            check_subtrees(right);
        }
    }

    #[test]
    fn after_any_changes_it_is_balanced_and_each_subtree_knows_its_least() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut plain = BTreeMap::new();
        let mut tree = None;
        for _ in 0..600 {
            let class = class([rng.u64(..5), 1000 * rng.u64(..6), rng.u64(..4)]);
            let shortest = rng.bool().then(|| rng.u64(..1000));
            match shortest {
                Some(shortest) => plain.insert(class.clone(), shortest),
                None => plain.remove(&class),
            };
            tree = ClassTree::changed(tree.as_ref(), class, shortest);
            assert_eq!(tree, ClassTree::of(plain.clone().into_iter().collect()));
            if let Some(tree) = &tree {
                check_subtrees(tree);
            }
        }
    }
}

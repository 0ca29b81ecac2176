//! One job's dependencies. It may have thousands, and changes once for each, so its versions share what is the same.

use super::{Condition, Dependency};
use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::sync::Arc;

/// So many need no tree, of which the smallest takes as much memory as a job.
const FEW: usize = 16;

/// In the order in which they were given. Each keeps its position.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dependencies(Option<Arc<List>>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct List {
    first: Vec<Dependency>,
    /// Those past the first `FEW`, by their positions.
    rest: OrdMap<usize, Dependency>,
    unmet: usize,
    groups: usize,
}

impl Dependencies {
    pub const NONE: &Self = &Self(None);

    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |list| list.first.len() + list.rest.len())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn are_met(&self) -> bool {
        self.0.as_ref().is_none_or(|list| list.unmet == 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Dependency> {
        self.0.iter().flat_map(|list| list.first.iter().chain(list.rest.values()))
    }

    pub fn unmet(&self) -> impl Iterator<Item = &Dependency> {
        let count = self.0.as_ref().map_or(0, |list| list.unmet);
        self.iter().filter(|dependency| !dependency.met).take(count)
    }

    pub fn has_groups(&self) -> bool {
        self.0.as_ref().is_some_and(|list| list.groups > 0)
    }

    /// Those that make the job a member of a `runone` group.
    pub fn groups(&self) -> impl Iterator<Item = &Dependency> {
        let count = self.0.as_ref().map_or(0, |list| list.groups);
        self.iter().filter(|dependency| dependency.condition == Condition::NotRun).take(count)
    }

    /// The job then waits for nothing, and stays in its `runone` groups.
    pub fn keep_only_groups(&mut self) {
        *self = self.groups().map(|group| Dependency { met: true, ..*group }).collect();
    }

    pub fn get(&self, position: usize) -> Option<&Dependency> {
        let list = self.0.as_ref()?;
        list.first.get(position).or_else(|| list.rest.get(&position))
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }

    pub fn push(&mut self, dependency: Dependency) {
        self.set(self.len(), dependency);
    }

    /// The position is one in the list, or the next.
    pub fn set(&mut self, position: usize, dependency: Dependency) {
        let list = Arc::make_mut(self.0.get_or_insert_default());
        list.unmet += usize::from(!dependency.met);
        list.groups += usize::from(dependency.condition == Condition::NotRun);
        let old = match list.first.get_mut(position) {
            Some(old) => Some(std::mem::replace(old, dependency)),
            None if position < FEW => {
                list.first.reserve_exact(1);
                list.first.push(dependency);
                None
            }
            None => list.rest.insert(position, dependency),
        };
        if let Some(old) = old {
            list.unmet -= usize::from(!old.met);
            list.groups -= usize::from(old.condition == Condition::NotRun);
        }
    }

    /// The positions, ascending, at which two lists differ. What two versions share is not visited.
    pub fn differences(&self, other: &Self) -> Vec<usize> {
        let (Some(one), Some(two)) = (&self.0, &other.0) else { return (0..self.len().max(other.len())).collect() };
        let among_first = (0..FEW).filter(|position| one.first.get(*position) != two.first.get(*position));
        let among_rest = one.rest.diff(&two.rest).map(|difference| match difference {
            DiffItem::Add(position, _) | DiffItem::Remove(position, _) => *position,
            DiffItem::Update { old: (position, _), .. } => *position,
        });
        among_first.chain(among_rest).collect()
    }
}

impl FromIterator<Dependency> for Dependencies {
    fn from_iter<I: IntoIterator<Item = Dependency>>(dependencies: I) -> Self {
        let mut all = Self::default();
        for dependency in dependencies {
            all.push(dependency);
        }
        all
    }
}

impl Serialize for Dependencies {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Vec::from_iter(self.iter()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Dependencies {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<Dependency>::deserialize(deserializer).map(Self::from_iter)
    }
}

//! A short list of named values that is cheap to copy and takes no more room than it needs.

use crate::value::Value;
use std::sync::Arc;

/// Empty is always None.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Pairs<K>(Option<Arc<[(K, Value)]>>);

impl<K> Default for Pairs<K> {
    fn default() -> Self {
        Self::NONE
    }
}

impl<K> Pairs<K> {
    pub const NONE: Self = Self(None);
}

impl<K> std::ops::Deref for Pairs<K> {
    type Target = [(K, Value)];

    fn deref(&self) -> &Self::Target {
        self.0.as_deref().unwrap_or_default()
    }
}

impl<K> FromIterator<(K, Value)> for Pairs<K> {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(pairs: I) -> Self {
        Self(Some(Arc::from_iter(pairs)).filter(|all: &Arc<[_]>| !all.is_empty()))
    }
}

impl<K: Clone + AsRef<str>> Pairs<K> {
    fn position(&self, name: &str) -> Option<usize> {
        self.iter().position(|(own, _)| own.as_ref() == name)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        Some(&self[self.position(name)?].1)
    }

    /// A name that is there keeps its place.
    pub fn set(&mut self, name: K, value: Value) {
        match self.position(name.as_ref()).zip(self.0.as_mut()) {
            Some((position, all)) => Arc::make_mut(all)[position].1 = value,
            None => *self = self.iter().cloned().chain([(name, value)]).collect(),
        }
    }

    /// They are copied only if another list has them too.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut (K, Value)> {
        self.0.iter_mut().flat_map(Arc::make_mut)
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let position = self.position(name)?;
        let value = self[position].1.clone();
        *self = self[..position].iter().chain(&self[position + 1..]).cloned().collect();
        Some(value)
    }
}

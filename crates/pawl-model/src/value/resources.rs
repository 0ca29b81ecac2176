//! Lists of resources with their values, and running totals of them.

use crate::Name;
use crate::value::{Pairs, Value};
use serde::{Deserialize, Serialize};

/// Resources with their values, in the order in which they were given.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resources(Pairs<Name>);

impl Serialize for Resources {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0[..].serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Vec::deserialize(deserializer)?.into_iter().collect()))
    }
}

impl Resources {
    pub const NONE: &Self = &Self(Pairs::NONE);

    pub fn get(&self, name: impl AsRef<str>) -> Option<&Value> {
        let name = name.as_ref();
        self.0.get(name)
    }

    pub fn has(&self, name: impl AsRef<str>) -> bool {
        let name = name.as_ref();
        self.get(name).is_some()
    }

    pub fn amount(&self, name: impl AsRef<str>) -> Option<u64> {
        let name = name.as_ref();
        self.get(name)?.amount()
    }

    pub fn text(&self, name: impl AsRef<str>) -> Option<&Name> {
        let name = name.as_ref();
        self.get(name)?.as_text()
    }

    pub fn set(&mut self, name: impl Into<Name>, value: Value) {
        self.0.set(name.into(), value);
    }

    pub fn set_default(&mut self, name: &Name, value: &Value) {
        if !self.has(name) {
            self.0.set(name.clone(), value.clone());
        }
    }

    pub fn remove(&mut self, name: impl AsRef<str>) -> Option<Value> {
        let name = name.as_ref();
        self.0.remove(name)
    }

    /// Removes these resources, also from the chunks of a `select` or `nodes`.
    pub fn hide(&mut self, hidden: &[Name]) {
        let is_hidden = |name: &str| hidden.iter().any(|own| **own == *name);
        let visible_chunk = |chunk: &str| {
            let fields = chunk.split(':').filter(|field| !is_hidden(field.split('=').next().unwrap_or(field).trim()));
            fields.collect::<Vec<_>>().join(":")
        };
        let visible = |name: &Name, value: &Value| match value {
            Value::Text(chunks) if matches!(&**name, "select" | "nodes") => {
                Value::text(chunks.split('+').map(visible_chunk).collect::<Vec<_>>().join("+"))
            }
            _ => value.clone(),
        };
        let rest = self.iter().filter(|(name, _)| !is_hidden(name));
        *self = rest.map(|(name, value)| (name.clone(), visible(name, value))).collect();
    }

    /// Adds `times` of a quantity to its running total.
    pub fn accumulate(&mut self, name: &Name, value: &Value, times: u64) {
        let more = value.amount().unwrap_or(0).saturating_mul(times);
        let total = self.get(name).unwrap_or(value).with_amount(more.saturating_add(self.amount(name).unwrap_or(0)));
        self.set(name.clone(), total);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Value)> {
        self.0.iter().map(|(name, value)| (name, value))
    }

    /// The names, and the values that are text.
    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut Name> {
        self.0.iter_mut().flat_map(|(name, value)| {
            [Some(name), if let Value::Text(text) = value { Some(text) } else { None }].into_iter().flatten()
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn sorted(self) -> Self {
        Self::in_order(self.0.to_vec())
    }

    /// No two may have one name.
    pub fn in_order(mut all: Vec<(Name, Value)>) -> Self {
        let folded = |byte: u8| byte.to_ascii_lowercase();
        all.sort_by(|one, other| one.0.bytes().map(folded).cmp(other.0.bytes().map(folded)));
        Self(all.into_iter().collect())
    }

    pub fn joined(&self, separator: &str) -> String {
        self.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(separator)
    }
}

impl<N: Into<Name>> FromIterator<(N, Value)> for Resources {
    fn from_iter<I: IntoIterator<Item = (N, Value)>>(pairs: I) -> Self {
        let mut all: Vec<(Name, Value)> = Vec::new();
        for (name, value) in pairs.into_iter().map(|(name, value)| (name.into(), value)) {
            match all.iter_mut().find(|(known, _)| *known == name) {
                Some((_, old)) => *old = value,
                None => all.push((name, value)),
            }
        }
        Self(all.into_iter().collect())
    }
}

/// Running totals by resource. Wide enough that adding and removing jobs never overflows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Amounts(Vec<(Name, u128)>);

impl Amounts {
    pub const NONE: Self = Self(Vec::new());

    pub fn get(&self, name: impl AsRef<str>) -> u64 {
        let name = name.as_ref();
        self.0.iter().find(|(own, _)| **own == *name).map_or(0, |(_, total)| u64::try_from(*total).unwrap_or(u64::MAX))
    }

    /// They are kept in order of name, so that equal totals compare as equal.
    fn entry(&mut self, name: &Name) -> &mut u128 {
        let position = self.0.iter().position(|(own, _)| own == name).unwrap_or_else(|| {
            let position = self.0.partition_point(|(own, _)| own < name);
            self.0.insert(position, (name.clone(), 0));
            position
        });
        &mut self.0[position].1
    }

    pub fn add(&mut self, resources: &Resources, times: u64) {
        for (name, amount) in quantities(resources, times) {
            *self.entry(name) += amount;
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        for (name, amount) in &other.0 {
            *self.entry(name) += *amount;
        }
    }

    /// Takes back what `add` was given.
    pub fn subtract(&mut self, resources: &Resources, times: u64) {
        for (name, amount) in quantities(resources, times) {
            let total = self.entry(name);
            *total = total.saturating_sub(amount);
        }
        self.0.retain(|(_, total)| *total > 0);
    }

    pub fn raise_to(&mut self, other: &Self) {
        for (name, amount) in &other.0 {
            let own = self.entry(name);
            *own = (*own).max(*amount);
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.0.iter().map(|(name, _)| name)
    }
}

fn quantities(resources: &Resources, times: u64) -> impl Iterator<Item = (&Name, u128)> {
    let scaled =
        resources.iter().map(move |(name, value)| (name, u128::from(value.amount().unwrap_or(0)) * u128::from(times)));
    scaled.filter(|(_, amount)| *amount > 0)
}

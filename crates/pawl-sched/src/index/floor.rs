//! The least that any of several requests asks for. Where there is no room for that, there is none for any of them.

use super::EquivalenceClass;
use pawl_model::Name;
use pawl_model::attribute::{Resource, Role};
use pawl_model::node::Node;
use pawl_model::request::{Chunk, Spread};
use pawl_model::value::{Resources, Value};
use std::borrow::Cow;
use std::cmp::Ordering;

/// Each flag is set if it is true of all the requests, unless it says otherwise.
#[derive(Debug)]
pub(crate) struct Floor {
    pub totals: Resources,
    /// Chunks that are packed onto one node count as one.
    chunks: u64,
    /// What every chunk takes.
    each: Resources,
    /// Of each resource, what some chunk takes.
    largest: Resources,
    words: Vec<WordRange>,
    pub is_exclusive: bool,
    pub is_scattered: bool,
    /// Set if it is true of any.
    pub has_soft_walltime: bool,
}

/// Each request has a chunk that needs a value of a string resource, such as `host`. Those values lie in this range.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WordRange {
    resource: Name,
    first: Name,
    last: Name,
}

/// Chunks for which each of the requests needs room.
pub(crate) struct LeastChunks<'a> {
    pub count: u64,
    pub takes: Cow<'a, Resources>,
    pub word: Option<&'a WordRange>,
}

fn names_a_node(resource: &str) -> bool {
    Resource::Host.is(resource) || Resource::Vnode.is(resource)
}

/// The same for all spellings of a host's name.
fn normalised<'a>(resource: &str, word: &'a str) -> Cow<'a, str> {
    if !names_a_node(resource) {
        return Cow::Borrowed(word);
    }
    let short = word.split(['.', ':']).next().unwrap_or(word);
    if short.bytes().any(|byte| byte.is_ascii_uppercase()) { short.to_ascii_lowercase().into() } else { short.into() }
}

fn words_in(value: &Value) -> &[Name] {
    match value {
        Value::Text(word) => std::slice::from_ref(word),
        Value::List(words) => words,
        _ => &[],
    }
}

impl WordRange {
    /// One for each resource of which a chunk needs a single word.
    fn all_of(chunks: &[Chunk]) -> Vec<Self> {
        let mut ranges: Vec<Self> = Vec::new();
        for (resource, wanted) in chunks.iter().flat_map(|chunk| chunk.with_role(Role::Needs)) {
            if let [word] = words_in(wanted)
                && ranges.iter().all(|range| range.resource != *resource)
            {
                let word = Name::from(&*normalised(resource, word));
                ranges.push(Self { resource: resource.clone(), first: word.clone(), last: word });
            }
        }
        ranges
    }

    fn widened(&self, other: &Self) -> Self {
        Self {
            resource: self.resource.clone(),
            first: Name::clone(std::cmp::min(&self.first, &other.first)),
            last: Name::clone(std::cmp::max(&self.last, &other.last)),
        }
    }

    /// False only if the node suits none of the values.
    pub fn may_suit(&self, node: &Node) -> bool {
        let is_within = |word: &Name| {
            let word = normalised(&self.resource, word);
            *self.first <= *word && *word <= *self.last
        };
        node.judges_each_gpu(&self.resource)
            || (names_a_node(&self.resource) && is_within(&node.name))
            || node.available(&self.resource).is_some_and(|has| words_in(has).iter().any(is_within))
    }
}

/// The lesser amount of each resource that both have.
fn least(one: &Resources, other: &Resources) -> Resources {
    let both = one.iter().filter_map(|(name, own)| {
        let others = other.get(name)?;
        let lesser = if others.amount()? < own.amount()? { others } else { own };
        Some((name.clone(), lesser.clone()))
    });
    both.collect()
}

/// Close to eight times the logarithm, so that the bits of amounts in any unit weigh alike.
fn magnitude(amount: u64) -> u64 {
    let Some(exponent) = amount.checked_ilog2() else { return 0 };
    8 * u64::from(exponent) + (amount << amount.leading_zeros() >> 60)
}

impl Floor {
    pub fn of(class: &EquivalenceClass) -> Self {
        let demand = &class.demand;
        let is_packed = demand.spread == Spread::Pack;
        let mut largest = Resources::default();
        for chunk in &demand.chunks {
            for (name, value) in chunk.with_role(Role::Takes) {
                if is_packed {
                    largest.accumulate(name, value, chunk.count.into());
                } else if value.amount() > largest.amount(name) {
                    largest.set(name.clone(), value.clone());
                }
            }
        }
        let each = if is_packed {
            largest.clone()
        } else {
            demand.chunks.iter().fold(largest.clone(), |each, chunk| least(&each, &chunk.takes()))
        };
        Self {
            totals: demand.totals(),
            chunks: if is_packed { 1 } else { demand.chunk_count() },
            each,
            largest,
            words: WordRange::all_of(&demand.chunks),
            is_exclusive: demand.exclusive,
            // Chunks that name their node may share it.
            is_scattered: demand.spread == Spread::Scatter && demand.chunks.iter().all(|chunk| chunk.host().is_none()),
            has_soft_walltime: class.has_soft_walltime,
        }
    }

    pub fn under_both(&self, other: &Self) -> Self {
        let words = self.words.iter().filter_map(|own| {
            let others = other.words.iter().find(|others| others.resource == own.resource)?;
            Some(own.widened(others))
        });
        Self {
            totals: least(&self.totals, &other.totals),
            chunks: self.chunks.min(other.chunks),
            each: least(&self.each, &other.each),
            largest: least(&self.largest, &other.largest),
            words: words.collect(),
            is_exclusive: self.is_exclusive && other.is_exclusive,
            is_scattered: self.is_scattered && other.is_scattered,
            has_soft_walltime: self.has_soft_walltime || other.has_soft_walltime,
        }
    }

    /// These overlap, so each is to be tried alone.
    pub fn least_chunks(&self) -> impl Iterator<Item = LeastChunks<'_>> {
        let all = LeastChunks { count: self.chunks, takes: Cow::Borrowed(&self.each), word: None };
        let larger = self.largest.iter().filter(|(name, value)| value.amount() > self.each.amount(name));
        let larger = larger.map(|(name, value)| {
            let mut takes = self.each.clone();
            takes.set(name.clone(), value.clone());
            LeastChunks { count: 1, takes: Cow::Owned(takes), word: None }
        });
        let named =
            self.words.iter().map(|word| LeastChunks { count: 1, takes: Cow::Borrowed(&self.each), word: Some(word) });
        std::iter::once(all).chain(larger).chain(named)
    }

    /// An order in which neighbours ask for about the same of every resource, so that the floor of a stretch is close to
    /// its members. Amounts are in Z-order: the one whose magnitudes differ in the highest bit decides.
    pub fn compare(&self, other: &Self) -> Ordering {
        let by_amounts = || {
            let lists = [(&self.totals, &other.totals), (&self.each, &other.each), (&self.largest, &other.largest)];
            let mut widest = None;
            for (position, (own, others)) in lists.into_iter().enumerate() {
                for (name, _) in own.iter().chain(others.iter().filter(|(name, _)| !own.has(name))) {
                    let [one, two] = [own, others].map(|list| magnitude(list.amount(name).unwrap_or(0)));
                    let difference = (one ^ two).checked_ilog2().map(|bit| (bit, position, name, one.cmp(&two)));
                    widest = std::cmp::max(widest, difference);
                }
            }
            widest.map_or(Ordering::Equal, |(.., order)| order)
        };
        let flags = |floor: &Self| [floor.is_exclusive, floor.is_scattered, floor.has_soft_walltime];
        flags(self).cmp(&flags(other)).then_with(|| self.words.cmp(&other.words)).then_with(by_amounts)
    }
}

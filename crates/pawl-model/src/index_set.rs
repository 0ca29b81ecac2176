//! Sets of array indices, kept as strided ranges.

use crate::bounds;
use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::{Range, RangeInclusive};

/// Invariant: spans ascend and their bounds do not overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct IndexSet {
    /// By their last members. An array is copied for each change of one of its elements, and the copies share the rest.
    spans: OrdMap<u32, Span>,
    len: u64,
}

/// What turns one version of a set into a later one.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct IndexChanges {
    removed: Vec<Span>,
    added: Vec<Span>,
}

/// Invariant: `last` is reached from `first` in whole steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Span {
    first: u32,
    last: u32,
    step: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IndexError {
    #[error("expected indices such as 7, 1-100, 0-100:5 or 1-20,30-40")]
    Malformed,
    #[error("an array holds at most {} elements", bounds::ARRAY_ELEMENTS)]
    TooMany,
}

impl Span {
    fn single(index: u32) -> Self {
        Self { first: index, last: index, step: 1 }
    }

    fn len(self) -> u64 {
        u64::from((self.last - self.first) / self.step) + 1
    }

    fn iter(self) -> impl Iterator<Item = u32> {
        (self.first..=self.last).step_by(self.step as usize)
    }

    /// The members from `low` up to but not including `high`.
    fn within(self, low: u64, high: u64) -> Option<Self> {
        let origin = u64::from(self.first);
        let step = u64::from(self.step);
        let first = origin + low.saturating_sub(origin).div_ceil(step) * step;
        let last = high.checked_sub(1)?.min(self.last.into());
        let last = first + last.checked_sub(first)? / step * step;
        Some(Self { first: first as u32, last: last as u32, step: if first == last { 1 } else { self.step } })
    }
}

const BEYOND: u64 = u32::MAX as u64 + 1;
/// Walking past this many members takes about as long as looking one up and changing it.
const STEPS_PER_LOOK_UP: u64 = 64;

impl IndexSet {
    pub fn span_count(&self) -> usize {
        self.spans.len()
    }

    pub fn single(index: u32) -> Self {
        Self::of(vec![Span::single(index)])
    }

    fn of(spans: Vec<Span>) -> Self {
        Self {
            len: spans.iter().map(|span| span.len()).sum(),
            spans: spans.into_iter().map(|span| (span.last, span)).collect(),
        }
    }

    pub fn parse(text: &str) -> Result<Self, IndexError> {
        let spans = Self::read_spans(text)?;
        if are_interleaved(&spans) {
            return Ok(spans.into_iter().flat_map(Span::iter).collect());
        }
        Ok(Self::joined(spans))
    }

    /// From spans that ascend and do not overlap.
    fn joined(spans: impl IntoIterator<Item = Span>) -> Self {
        let mut joined = Vec::new();
        for span in spans {
            push(&mut joined, span);
        }
        Self::of(joined)
    }

    /// In the order of their first members.
    fn read_spans(text: &str) -> Result<Vec<Span>, IndexError> {
        let number = |digits: &str| {
            let plain = digits.bytes().all(|byte| byte.is_ascii_digit());
            digits.parse::<u32>().ok().filter(|_| plain).ok_or(IndexError::Malformed)
        };
        let mut spans = Vec::new();
        for item in text.split(',') {
            let (range, step) = item.trim().split_once(':').unwrap_or((item.trim(), "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let first = number(first)?;
            let last = number(last)?;
            let step = number(step)?;
            if step == 0 {
                return Err(IndexError::Malformed);
            }
            spans.push(Span { first, last, step }.within(0, BEYOND).ok_or(IndexError::Malformed)?);
        }
        if spans.iter().map(|span| span.len()).sum::<u64>() > bounds::ARRAY_ELEMENTS {
            return Err(IndexError::TooMany);
        }
        spans.sort_by_key(|span| span.first);
        Ok(spans)
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn first(&self) -> Option<u32> {
        self.spans.get_min().map(|(_, span)| span.first)
    }

    pub fn last(&self) -> Option<u32> {
        self.spans.get_max().map(|(last, _)| *last)
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.spans.values().flat_map(|span| span.iter())
    }

    pub fn contains(&self, index: u32) -> bool {
        let span = self.spans.get_next(&index).map(|(_, span)| span);
        span.is_some_and(|span| span.first <= index && (index - span.first).is_multiple_of(span.step))
    }

    /// The member with `position` smaller ones before it.
    pub fn nth(&self, mut position: u64) -> Option<u32> {
        for span in self.spans.values() {
            match position.checked_sub(span.len()) {
                Some(further) => position = further,
                None => return Some(span.first + position as u32 * span.step),
            }
        }
        None
    }

    /// Whether the two have a member in common.
    pub fn meets(&self, other: &Self) -> bool {
        other.iter().any(|index| self.contains(index))
    }

    /// Ascending ranges that hold all the members, for finding them in a sorted collection of `size` items. A few
    /// members are looked up one by one, and many in one walk.
    pub fn stretches(&self, size: u64) -> Vec<RangeInclusive<u32>> {
        if self.len * STEPS_PER_LOOK_UP >= size {
            return Vec::from_iter(self.first().zip(self.last()).map(|(first, last)| first..=last));
        }
        let mut stretches = Vec::new();
        for span in self.spans.values() {
            match span.step {
                1 => stretches.push(span.first..=span.last),
                _ => stretches.extend(span.iter().map(|index| index..=index)),
            }
        }
        stretches
    }

    /// Removes the members that are also in `chosen` and returns them.
    pub fn take(&mut self, chosen: &Self) -> Self {
        let mut taken = Vec::new();
        let mut wanted = chosen.iter().peekable();
        for stretch in chosen.stretches(self.len) {
            self.rewrite(stretch, |members, kept| {
                for index in members {
                    while wanted.next_if(|passed| *passed < index).is_some() {}
                    push(if wanted.peek() == Some(&index) { &mut taken } else { &mut *kept }, Span::single(index));
                }
            });
        }
        Self::of(taken)
    }

    pub fn add(&mut self, other: &Self) {
        if self.len < other.len {
            let smaller = std::mem::replace(self, other.clone());
            return self.add(&smaller);
        }
        let mut added = other.iter().peekable();
        for stretch in other.stretches(self.len) {
            let last = *stretch.end();
            self.rewrite(stretch, |members, all| {
                let new = std::iter::from_fn(|| added.next_if(|index| *index <= last));
                for span in Self::from_iter(members.chain(new)).spans.values() {
                    push(all, *span);
                }
            });
        }
    }

    /// What the two versions share is not visited.
    pub(crate) fn changes_since(&self, old: &Self) -> IndexChanges {
        let mut changes = IndexChanges::default();
        for difference in old.spans.diff(&self.spans) {
            match difference {
                DiffItem::Add(_, span) => changes.added.push(*span),
                DiffItem::Remove(_, span) => changes.removed.push(*span),
                DiffItem::Update { old: (_, before), new: (_, after) } => {
                    changes.removed.push(*before);
                    changes.added.push(*after);
                }
            }
        }
        changes
    }

    /// For a set with the members of the old version, however they are grouped into spans.
    pub(crate) fn with_changes(mut self, changes: &IndexChanges) -> Self {
        for span in &changes.removed {
            self.rewrite(span.first..=span.last, |_, _| {});
        }
        for span in &changes.added {
            self.rewrite(span.first..=span.last, |_, all| push(all, *span));
        }
        self
    }

    /// From the first member up to, but not including, what follows the last.
    pub fn bounds(&self) -> Range<u64> {
        self.first().map_or(0, u64::from)..self.last().map_or(0, |last| u64::from(last) + 1)
    }

    /// Replaces the members within `stretch` with those that `write` pushes. No other member is visited.
    fn rewrite(
        &mut self,
        stretch: RangeInclusive<u32>,
        write: impl FnOnce(&mut dyn Iterator<Item = u32>, &mut Vec<Span>),
    ) {
        let (first, last) = stretch.into_inner();
        // The two spans on either side may join what is written.
        let from = self.spans.range(..first).rev().take(2).fold(first, |_, (earlier, _)| *earlier);
        let mut beyond = 0;
        let is_near = |span: &Span| {
            beyond += u32::from(span.first > last);
            beyond <= 2
        };
        let old = Vec::from_iter(self.spans.range(from..).map(|(_, span)| *span).take_while(is_near));
        let within = |low, high| old.iter().filter_map(move |span| span.within(low, high));
        let mut new: Vec<Span> = within(0, u64::from(first)).collect();
        write(&mut within(u64::from(first), u64::from(last) + 1).flat_map(Span::iter), &mut new);
        for span in within(u64::from(last) + 1, BEYOND) {
            push(&mut new, span);
        }
        let lacks = |spans: &[Span], span: &Span| {
            !spans.binary_search_by_key(&span.last, |other| other.last).is_ok_and(|at| spans[at] == *span)
        };
        for span in old.iter().filter(|span| lacks(&new, span)) {
            self.spans.remove(&span.last);
            self.len -= span.len();
        }
        for span in new.iter().filter(|span| lacks(&old, span)) {
            self.spans.insert(span.last, *span);
            self.len += span.len();
        }
    }
}

/// `spans` are in the order of their first members.
fn are_interleaved(spans: &[Span]) -> bool {
    spans.windows(2).any(|pair| pair[0].last >= pair[1].first)
}

/// Appends a span that lies above every member, joining it to the last where it continues it.
fn push(spans: &mut Vec<Span>, span: Span) {
    let is_single = span.first == span.last;
    match spans.as_mut_slice() {
        [.., last] if span.first - last.last == last.step && (is_single || span.step == last.step) => {
            last.last = span.last;
        }
        [.., one, two]
            if is_single && one.len() == 1 && two.len() == 1 && two.first - one.first == span.first - two.first =>
        {
            *one = Span { first: one.first, last: span.last, step: two.first - one.first };
            spans.pop();
        }
        _ => spans.push(span),
    }
}

impl FromIterator<u32> for IndexSet {
    fn from_iter<I: IntoIterator<Item = u32>>(indices: I) -> Self {
        let mut indices: Vec<u32> = indices.into_iter().collect();
        indices.sort();
        indices.dedup();
        Self::joined(indices.into_iter().map(Span::single))
    }
}

impl fmt::Display for IndexSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (position, span) in self.spans.values().enumerate() {
            write!(f, "{}{}", if position > 0 { "," } else { "" }, span.first)?;
            if span.last > span.first {
                write!(f, "-{}", span.last)?;
            }
            if span.step > 1 {
                write!(f, ":{}", span.step)?;
            }
        }
        Ok(())
    }
}

impl From<IndexSet> for String {
    fn from(set: IndexSet) -> Self {
        set.to_string()
    }
}

/// Decoding goes through the parser, so a peer cannot send a set that breaks the invariants. It takes no interleaved
/// ranges, which are never written, and of which a few bytes can stand for megabytes.
impl TryFrom<String> for IndexSet {
    type Error = IndexError;

    fn try_from(text: String) -> Result<Self, IndexError> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        let spans = Self::read_spans(&text)?;
        if are_interleaved(&spans) {
            return Err(IndexError::Malformed);
        }
        Ok(Self::joined(spans))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn typed_sets_are_shown_in_one_form() {
        for (typed, shown) in [
            ("7", "7"),
            ("1-1", "1"),
            ("0,1,2,3", "0-3"),
            ("0-11:5", "0-10:5"),
            ("30-40,1-20", "1-20,30-40"),
            ("1-9:2,2-10:2", "1-10"),
        ] {
            assert_eq!(IndexSet::parse(typed).unwrap().to_string(), shown);
        }
        for typed in ["", "5-1", "1-", "a", "1-5:0", "-1", "1,,2", "+1"] {
            assert_eq!(IndexSet::parse(typed), Err(IndexError::Malformed), "{typed}");
        }
        assert_eq!(IndexSet::parse("0-4294967295"), Err(IndexError::TooMany));
    }

    #[test]
    fn operations_agree_with_a_plain_set() {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let base = if random.bool() { 0 } else { u32::MAX - 80 };
            let mut any_set = || {
                let span = |_| {
                    let first = base + random.u32(0..=40);
                    format!("{first}-{}:{}", first + random.u32(0..=40), random.u32(1..5))
                };
                IndexSet::parse(&(0..=seed % 3).map(span).collect::<Vec<_>>().join(",")).unwrap()
            };
            let mut one = any_set();
            let other = any_set();
            let [plain, plain_other]: [BTreeSet<u32>; 2] = [&one, &other].map(|set| set.iter().collect());
            assert_eq!(one.nth(3), plain.iter().nth(3).copied());
            let taken = one.take(&other);
            assert!(taken.iter().eq(plain.intersection(&plain_other).copied()), "seed {seed}");
            assert!(one.iter().eq(plain.difference(&plain_other).copied()), "seed {seed}");
            one.add(&other);
            assert!(one.iter().eq(plain.union(&plain_other).copied()), "seed {seed}");
            assert!(IndexSet::parse(&one.to_string()).unwrap().iter().eq(one.iter()));
        }
    }

    #[test]
    fn a_set_with_many_holes_agrees_with_a_plain_set_and_with_its_changes() {
        for seed in 0..10 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut plain: BTreeSet<u32> = (0..1500).filter(|_| random.u8(..3) > 0).collect();
            let mut set: IndexSet = plain.iter().copied().collect();
            let mut replayed = set.clone();
            for _ in 0..100 {
                let old = set.clone();
                let first = random.u32(..1500);
                let typed = format!("{first}-{}:{},{}", first + random.u32(..40), random.u32(1..9), random.u32(..1500));
                let chosen = IndexSet::parse(&typed).unwrap();
                if random.bool() {
                    assert!(set.take(&chosen).iter().eq(chosen.iter().filter(|index| plain.remove(index))));
                } else {
                    set.add(&chosen);
                    plain.extend(chosen.iter());
                }
                let changes = set.changes_since(&old);
                assert!(changes.removed.len() + changes.added.len() < 80, "seed {seed}");
                // Reading it back groups its members anew.
                replayed = IndexSet::try_from(replayed.to_string()).unwrap().with_changes(&changes);
                for version in [&set, &replayed] {
                    assert!(version.iter().eq(plain.iter().copied()), "seed {seed}");
                    assert_eq!(version.len(), plain.len() as u64);
                }
            }
        }
    }
}

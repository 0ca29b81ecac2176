//! Sets of array indices, kept as strided ranges.

use crate::bounds;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// Invariant: spans ascend and their bounds do not overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct IndexSet {
    /// Shared, since an array is copied for each change of one of its elements.
    spans: Arc<Vec<Span>>,
    len: u64,
}

/// Invariant: `last` is reached from `first` in whole steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

impl IndexSet {
    pub fn span_count(&self) -> usize {
        self.spans.len()
    }

    pub fn single(index: u32) -> Self {
        Self::of(vec![Span::single(index)])
    }

    fn of(spans: Vec<Span>) -> Self {
        Self { len: spans.iter().map(|span| span.len()).sum(), spans: Arc::new(spans) }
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
        self.spans.first().map(|span| span.first)
    }

    pub fn last(&self) -> Option<u32> {
        self.spans.last().map(|span| span.last)
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.spans.iter().flat_map(|span| span.iter())
    }

    pub fn contains(&self, index: u32) -> bool {
        let span = self.spans.get(self.spans.partition_point(|span| span.last < index));
        span.is_some_and(|span| span.first <= index && (index - span.first).is_multiple_of(span.step))
    }

    /// The member with `position` smaller ones before it.
    pub fn nth(&self, mut position: u64) -> Option<u32> {
        for span in self.spans.iter() {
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

    /// Removes the members that are also in `chosen` and returns them.
    pub fn take(&mut self, chosen: &Self) -> Self {
        let mut taken = Vec::new();
        self.rewrite(chosen.bounds(), |members, kept| {
            for index in members {
                push(if chosen.contains(index) { &mut taken } else { &mut *kept }, Span::single(index));
            }
        });
        Self::of(taken)
    }

    pub fn add(&mut self, other: &Self) {
        if self.is_empty() {
            return self.clone_from(other);
        }
        self.rewrite(other.bounds(), |members, all| {
            let middle: Self = members.chain(other.iter()).collect();
            for span in middle.spans.iter() {
                push(all, *span);
            }
        });
    }

    /// From the first member up to, but not including, what follows the last.
    pub fn bounds(&self) -> Range<u64> {
        self.first().map_or(0, u64::from)..self.last().map_or(0, |last| u64::from(last) + 1)
    }

    /// Replaces the members within `bounds` with those that `write` pushes. No other member is visited.
    fn rewrite(&mut self, bounds: Range<u64>, write: impl FnOnce(&mut dyn Iterator<Item = u32>, &mut Vec<Span>)) {
        // The two spans on either side may join what is written.
        let from = self.spans.partition_point(|span| u64::from(span.last) < bounds.start).saturating_sub(2);
        let to = (self.spans.partition_point(|span| u64::from(span.first) < bounds.end) + 2).min(self.spans.len());
        let old = &self.spans[from..to];
        let within = |low, high| old.iter().filter_map(move |span| span.within(low, high));
        let mut new: Vec<Span> = within(0, bounds.start).collect();
        write(&mut within(bounds.start, bounds.end).flat_map(Span::iter), &mut new);
        for span in within(bounds.end, BEYOND) {
            push(&mut new, span);
        }
        let count = |spans: &[Span]| spans.iter().map(|span| span.len()).sum::<u64>();
        self.len = self.len - count(old) + count(&new);
        self.spans = Arc::new([&self.spans[..from], &new, &self.spans[to..]].concat());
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
        for (position, span) in self.spans.iter().enumerate() {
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
}

//! Job identifiers, as kept and as typed.

use crate::index_set::IndexSet;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Sorts an array directly before its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId {
    pub number: u64,
    /// Set for an element of an array.
    pub index: Option<u32>,
}

impl JobId {
    pub const FIRST: Self = Self::whole(0);
    pub const LAST: Self = Self { number: u64::MAX, index: Some(u32::MAX) };

    pub const fn whole(number: u64) -> Self {
        Self { number, index: None }
    }

    pub fn element(self, index: u32) -> Self {
        Self { number: self.number, index: Some(index) }
    }

    /// The array of an element; any other job itself.
    pub fn parent(self) -> Self {
        Self::whole(self.number)
    }

    pub fn elements(self) -> std::ops::RangeInclusive<Self> {
        self.element(0)..=self.element(u32::MAX)
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.index {
            Some(index) => write!(f, "{}[{index}]", self.number),
            None => write!(f, "{}", self.number),
        }
    }
}

/// What a user typed to name a job: `12`, `12.head`, `12[]`, `12[3-5].head@head` or `12-3.head`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobRef {
    pub number: u64,
    pub part: Part,
    pub server: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    Plain,
    Array,
    Element(u32),
    Elements(IndexSet),
}

impl JobRef {
    pub fn parse(text: &str) -> Option<Self> {
        // Tools hand back what qsub printed, with its line break.
        let text = text.trim_ascii();
        let (text, reached_at) = text.split_once('@').map_or((text, None), |(id, at)| (id, Some(at)));
        let (local, made_at) = text.split_once('.').map_or((text, None), |(id, at)| (id, Some(at)));
        if ![made_at, reached_at].into_iter().flatten().all(is_server_name) {
            return None;
        }
        let (digits, rest) = local.split_at(local.find(|c: char| !c.is_ascii_digit()).unwrap_or(local.len()));
        let part = match rest {
            "" => Part::Plain,
            "[]" => Part::Array,
            _ => match rest.strip_prefix('-') {
                Some(index) => Part::Element(index.parse().ok()?),
                None => {
                    let inside = rest.strip_prefix('[')?.strip_suffix(']')?;
                    match inside.parse() {
                        Ok(index) => Part::Element(index),
                        Err(_) => Part::Elements(IndexSet::parse(inside).ok()?),
                    }
                }
            },
        };
        // A number must fit a signed 64-bit database key.
        let number = u64::try_from(digits.parse::<i64>().ok()?).ok()?;
        Some(Self { number, part, server: made_at.or(reached_at).map(String::from) })
    }

    /// The element named, or else the whole job.
    pub fn id(&self) -> JobId {
        match self.part {
            Part::Element(index) => JobId::whole(self.number).element(index),
            _ => JobId::whole(self.number),
        }
    }

    pub fn is_for(&self, server: &str) -> bool {
        self.server.as_deref().is_none_or(|named| same_host(named, server))
    }

    /// The id in full, as messages quote it.
    pub fn in_full(&self, default_server: &str) -> String {
        let part = match &self.part {
            Part::Plain => String::new(),
            Part::Array => "[]".into(),
            Part::Element(index) => format!("[{index}]"),
            Part::Elements(indices) => format!("[{indices}]"),
        };
        format!("{}{part}.{}", self.number, self.server.as_deref().unwrap_or(default_server))
    }
}

impl From<JobId> for JobRef {
    fn from(id: JobId) -> Self {
        Self { number: id.number, part: id.index.map_or(Part::Plain, Part::Element), server: None }
    }
}

fn is_server_name(text: &str) -> bool {
    !text.is_empty() && !text.starts_with('.') && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
}

/// A short and a full name, in any case and with any port, mean one host.
pub fn same_host(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| name.split(':').next().unwrap_or(name));
    let shortens =
        |short: &str, full: &str| full.split_once('.').is_some_and(|(head, _)| head.eq_ignore_ascii_case(short));
    one.eq_ignore_ascii_case(other) || shortens(one, other) || shortens(other, one)
}

/// Whether text can name a queue, node, resource or server. Such names also name files.
pub fn is_object_name(text: &str) -> bool {
    text.len() <= crate::bounds::OBJECT_NAME_BYTES
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// As [`is_object_name`], with square brackets too.
pub fn is_vnode_name(text: &str) -> bool {
    is_object_name(&text.replace(['[', ']'], "_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_read_in_every_spelling() {
        for (typed, full) in [
            ("12", "12.head"),
            ("12.head.example.org", "12.head.example.org"),
            ("12.head@head", "12.head"),
            ("12[]", "12[].head"),
            ("12[3].head", "12[3].head"),
            ("2491-0.head", "2491[0].head"),
            ("12[4-6]", "12[4-6].head"),
        ] {
            let id = JobRef::parse(typed).unwrap();
            assert_eq!(id.in_full("head"), full);
            assert!(id.is_for("HEAD"));
        }
        assert!(!JobRef::parse("12.other").unwrap().is_for("head"));
    }

    #[test]
    fn malformed_ids_are_refused() {
        for typed in ["", "x", "12x", "12.", "12[", "12[a]", "-3", "1 2", "99999999999999999999"] {
            assert_eq!(JobRef::parse(typed), None, "{typed}");
        }
    }
}

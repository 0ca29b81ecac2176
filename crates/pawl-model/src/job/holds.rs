//! The holds on a job: of a user, an operator or the system.

use super::{Array, Job};
use crate::Name;
use crate::access::Rank;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holds(u8);

impl Holds {
    pub const NONE: Self = Self(0);
    pub const USER: Self = Self(1);
    pub const OPERATOR: Self = Self(2);
    pub const SYSTEM: Self = Self(4);
    const LETTERS: &str = "uosp";

    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "" => None,
            "n" => Some(Self::NONE),
            _ => text.chars().try_fold(Self::NONE, |holds, c| Some(holds.with(Self(1 << Self::LETTERS.find(c)?)))),
        }
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn includes(self, other: Self) -> bool {
        other.without(self).is_empty()
    }

    /// Every hold that someone of this rank may place or lift.
    pub fn open_to(rank: Rank) -> Self {
        match rank {
            Rank::User => Self(0b1),
            Rank::Operator => Self(0b11),
            Rank::Manager => Self(0b1111),
        }
    }

    /// Who may place or lift these holds.
    pub fn rank_needed(self) -> Rank {
        match self.0 {
            0..=1 => Rank::User,
            2..=3 => Rank::Operator,
            _ => Rank::Manager,
        }
    }
}

impl Job {
    /// What `qalter -h` does. Of an array's pending elements it changes only the holds in `open`.
    pub fn set_holds(&mut self, wanted: Holds, open: Holds) {
        self.holds = wanted;
        if let Some(array) = &mut self.array {
            let placed = wanted.without(wanted.without(open));
            array.change_holds(None, |own| own.without(open).with(placed));
        }
    }

    /// Gives it a comment that lasts for as long as it, or a pending element, has these holds.
    pub fn explain_holds(&mut self, holds: Holds, comment: impl Into<Name>) {
        self.comment = Some(comment.into());
        self.explained_holds = holds;
    }

    /// Gives it a comment that no release takes away, or none.
    pub fn set_comment(&mut self, comment: Option<Name>) {
        self.comment = comment;
        self.explained_holds = Holds::NONE;
    }

    pub fn drop_outdated_comment(&mut self) {
        let explained = self.explained_holds;
        let is_in_array = |array: &Array| array.pending.iter().any(|(holds, _)| holds.includes(explained));
        if !self.holds.includes(explained) && !self.array.as_deref().is_some_and(is_in_array) {
            self.set_comment(None);
        }
    }
}

impl fmt::Display for Holds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let letters: String =
            Self::LETTERS.char_indices().filter(|(bit, _)| self.0 & (1 << bit) != 0).map(|(_, c)| c).collect();
        f.write_str(if letters.is_empty() { "n" } else { &letters })
    }
}

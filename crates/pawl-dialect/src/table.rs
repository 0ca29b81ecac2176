//! The fixed-column tables. A job's id is never cut; a long one pushes its row to the right.

pub mod jobs;
pub mod nodes;
pub mod queues;
pub mod reservations;

use pawl_model::value::Value;

/// What a table shows where there is no value.
const BLANK: &str = " -- ";

/// Text that is too wide ends in a star.
fn starred(text: &str, width: usize) -> String {
    let text = crate::printable(text);
    if text.chars().count() <= width { text.into() } else { text.chars().take(width - 1).chain(['*']).collect() }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SizeUnit {
    #[default]
    AsGiven,
    Gigabytes,
    Megawords,
}

impl SizeUnit {
    /// In at most four digits, rounded up.
    fn show(self, value: &Value) -> String {
        let (text, bytes) = (value.to_string(), value.amount().unwrap_or(0));
        let given = "kmgtp".find(|unit| text.contains(unit)).map_or(0, |position| position + 1);
        let (mut amount, mut unit, suffix) = match self {
            Self::AsGiven => (bytes >> (10 * given), given, 'b'),
            Self::Gigabytes => (bytes.div_ceil(1 << 30), 3, 'b'),
            Self::Megawords => (bytes.div_ceil(8 << 20), 2, 'w'),
        };
        while amount > 9999 {
            (amount, unit) = (amount.div_ceil(1024), unit + 1);
        }
        format!("{amount}{}{suffix}", ["", "k", "m", "g", "t", "p", "e"][unit])
    }
}

//! The fixed-column tables. A job's id is never cut; a long one pushes its row to the right.

pub mod jobs;
pub mod nodes;
pub mod queues;
pub mod reservations;

use pawl_model::value::Value;
use std::borrow::Cow;

/// What a table shows where there is no value.
const BLANK: &str = " -- ";

/// Text that is too wide ends in a star.
fn starred(text: &str, width: usize) -> Cow<'_, str> {
    let text = crate::printable(text);
    if text.chars().count() <= width { text } else { text.chars().take(width - 1).chain(['*']).collect() }
}

/// Pads as `{:width$}` does, which writes each blank through the formatter.
fn add_padded(row: &mut String, text: &str, width: usize) {
    row.push_str(text);
    row.extend(std::iter::repeat_n(' ', width.saturating_sub(text.chars().count())));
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
        let text = value.to_string();
        let bytes = value.amount().unwrap_or(0);
        let given = "kmgtp".find(|unit| text.contains(unit)).map_or(0, |position| position + 1);
        let (mut amount, mut unit, suffix) = match self {
            Self::AsGiven => (bytes >> (10 * given), given, 'b'),
            Self::Gigabytes => (bytes.div_ceil(1 << 30), 3, 'b'),
            Self::Megawords => (bytes.div_ceil(8 << 20), 2, 'w'),
        };
        while amount > 9999 {
            amount = amount.div_ceil(1024);
            unit += 1;
        }
        format!("{amount}{}{suffix}", ["", "k", "m", "g", "t", "p", "e"][unit])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_counts_characters_and_cuts_nothing() {
        for (text, width) in [("", 0), ("job", 16), ("été", 5), ("longer than that", 4), ("", 300)] {
            let mut row = String::new();
            add_padded(&mut row, text, width);
            assert_eq!(row, format!("{text:width$}"));
        }
    }
}

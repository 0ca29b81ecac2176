//! The layout of `qstat -f`, written as the attributes come.

use super::{Sheet, write_variables};
use crate::{clock, printable};
use pawl_model::value::Value;
use pawl_model::{Dialect, Name, Time};
use std::borrow::Cow;
use std::fmt::{Display, Write};

/// One of these serves any number of objects, and spares them most allocations.
#[derive(Default)]
pub struct Full {
    /// The line width, if lines are folded.
    limit: Option<usize>,
    text: String,
    listed: Vec<&'static str>,
    /// Dates are often the same, and costly to spell.
    last_date: Option<(Time, String)>,
    /// The line of variables that was last written. Clear it unless the next object has the same.
    pub known_variables: String,
}

impl Full {
    /// `fold` is the dialect whose line width applies, if any does.
    pub fn new(fold: Option<Dialect>) -> Self {
        Self { limit: fold.map(|dialect| dialect.pick(78, 77)), ..Self::default() }
    }

    pub fn object(&mut self, heading: &str, name: &str, describe: impl FnOnce(&mut Self)) -> String {
        self.text.clear();
        self.listed.clear();
        self.text.extend([heading, ": ", name, "\n"]);
        describe(self);
        self.text.push('\n');
        self.text.clone()
    }

    fn line(&mut self, attribute: &'static str, resource: Option<&Name>, write: impl FnOnce(&mut String)) {
        self.listed.push(attribute);
        let (start, text) = (self.text.len(), &mut self.text);
        *text += "    ";
        *text += attribute;
        resource.into_iter().for_each(|resource| text.extend([".", resource]));
        *text += " = ";
        let column = text.len() - start;
        write(text);
        if let Cow::Owned(harmless) = printable(&text[start + column..]) {
            text.replace_range(start + column.., &harmless);
        }
        if let Some(limit) = self.limit.filter(|limit| text.len() - start >= *limit) {
            let value = text.split_off(start + column);
            folded(text, &value, column, limit);
        }
        text.push('\n');
    }
}

impl Sheet for Full {
    fn value(&mut self, attribute: &'static str, resource: Option<&Name>, value: &Value) {
        let mut show =
            |shown: &dyn Display| self.line(attribute, resource, |text| write!(text, "{shown}").unwrap_or_default());
        match value {
            Value::Limits(limits) => limits.iter().for_each(|limit| show(limit)),
            Value::Text(own) => self.line(attribute, resource, |text| *text += own),
            value => show(value),
        }
    }

    fn time(&mut self, attribute: &'static str, resource: Option<&Name>, time: Time) {
        let known = self.last_date.take().filter(|(last, _)| *last == time);
        let date = known.unwrap_or_else(|| (time, clock::long(time)));
        self.line(attribute, resource, |text| *text += &date.1);
        self.last_date = Some(date);
    }

    fn variables<'a>(&mut self, all: impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)>) {
        if self.known_variables.is_empty() {
            let start = self.text.len();
            self.line("Variable_List", None, |text| write_variables(text, all));
            self.known_variables += &self.text[start..];
        } else {
            self.listed.push("Variable_List");
            self.text += &self.known_variables;
        }
    }

    fn has(&self, attribute: &str) -> bool {
        self.listed.contains(&attribute)
    }

    fn text(&mut self, attribute: &'static str, own: Option<impl AsRef<str>>) {
        own.into_iter().for_each(|own| self.line(attribute, None, |text| *text += own.as_ref()));
    }
}

/// Breaks after commas where it can, and anywhere if it must. Parsers undo this by removing each
/// newline and tab. The arithmetic, in which commas take no room, is that of the originals.
fn folded(text: &mut String, value: &str, mut column: usize, limit: usize) {
    for (position, piece) in value.split(',').enumerate() {
        if position > 0 {
            text.push(',');
        }
        if column + piece.len() < limit {
            column += piece.len();
            *text += piece;
            continue;
        }
        if position > 0 {
            *text += "\n\t";
            column = 9;
        }
        let mut rest = piece;
        // Each line takes at least one character.
        while let Some((end, _)) = rest.char_indices().nth((limit + 1).saturating_sub(column).max(1)) {
            text.extend([&rest[..end], "\n\t"]);
            (rest, column) = (&rest[end..], 8);
        }
        *text += rest;
        column += rest.chars().count();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unfolding_gives_the_value_back() {
        for length in 0..300 {
            let value: String = "ab,cdefghijklmnopqrstuvwxyzé"
                .repeat(length / 20 + 1)
                .replacen(',', "", length % 7)
                .chars()
                .take(length)
                .collect();
            let mut text = String::new();
            folded(&mut text, &value, 20, 78);
            assert_eq!(text.replace("\n\t", ""), value);
        }
    }
}

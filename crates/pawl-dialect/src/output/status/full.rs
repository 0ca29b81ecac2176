//! The layout of `qstat -f`, written as the attributes come.

use super::{AttributeSink, Variable, write_variables};
use crate::clock::{self, TimeFormatter};
use crate::printable;
use pawl_model::value::Value;
use pawl_model::{Dialect, Name, Time};
use std::fmt::{Display, Write};

/// Formats any number of objects, and reuses its buffers between them.
pub struct Full {
    lines: Lines,
    dates: TimeFormatter,
    /// The variables that were last written, each name and value after its length. Jobs in a row often have the same.
    last_variables: Vec<u8>,
    /// The line that was written for them.
    last_line: String,
    /// The variables of the current object, in the form of `last_variables`.
    variables: Vec<u8>,
}

struct Lines {
    /// The width, if they are folded.
    limit: Option<usize>,
    text: String,
    listed: Vec<&'static str>,
}

impl Full {
    /// `fold` is the dialect whose line width applies, if any does.
    pub fn new(fold: Option<Dialect>) -> Self {
        let lines = Lines { limit: fold.map(|dialect| dialect.pick(78, 77)), text: String::new(), listed: Vec::new() };
        Self {
            lines,
            dates: TimeFormatter::new(clock::LONG),
            last_variables: Vec::new(),
            last_line: String::new(),
            variables: Vec::new(),
        }
    }

    pub fn object(&mut self, heading: &str, name: &str, describe: impl FnOnce(&mut Self)) -> String {
        self.lines.text.clear();
        self.lines.listed.clear();
        self.lines.text.extend([heading, ": ", name, "\n"]);
        describe(self);
        self.lines.text.push('\n');
        self.lines.text.clone()
    }
}

impl Lines {
    fn add(&mut self, attribute: &'static str, resource: Option<&Name>, write: impl FnOnce(&mut String)) {
        self.listed.push(attribute);
        let start = self.text.len();
        let text = &mut self.text;
        *text += "    ";
        *text += attribute;
        if let Some(resource) = resource {
            text.extend([".", resource]);
        }
        *text += " = ";
        let column = text.len() - start;
        write(text);
        if pawl_model::may_have_controls(&text[start + column..]) {
            // A tab can neither drive a terminal nor begin a line, and both originals leave it.
            let harmless = Vec::from_iter(text[start + column..].split('\t').map(printable)).join("\t");
            text.replace_range(start + column.., &harmless);
        }
        if let Some(limit) = self.limit.filter(|limit| text.len() - start >= *limit) {
            let value = text.split_off(start + column);
            folded(text, &value, column, limit);
        }
        text.push('\n');
    }
}

impl AttributeSink for Full {
    fn value(&mut self, attribute: &'static str, resource: Option<&Name>, value: &Value) {
        let mut show = |shown: &dyn Display| {
            self.lines.add(attribute, resource, |text| write!(text, "{shown}").unwrap_or_default())
        };
        match value {
            Value::Limits(limits) => {
                for limit in limits.iter() {
                    show(limit);
                }
            }
            Value::Text(own) => self.lines.add(attribute, resource, |text| *text += own),
            value => show(value),
        }
    }

    fn time(&mut self, attribute: &'static str, resource: Option<&Name>, time: Time) {
        self.lines.add(attribute, resource, |text| *text += self.dates.format(time));
    }

    fn variables<'a>(&mut self, all: impl Iterator<Item = Variable<'a>> + Clone) {
        let Self { lines, last_variables: known, last_line: line, variables, .. } = self;
        variables.clear();
        for text in all.clone().flatten() {
            variables.extend(text.len().to_ne_bytes());
            variables.extend(text);
        }
        if variables == known && !line.is_empty() {
            lines.listed.push("Variable_List");
            lines.text += line;
        } else {
            let start = lines.text.len();
            let readable = all.map(|pair| pair.map(String::from_utf8_lossy).into());
            lines.add("Variable_List", None, |text| write_variables(text, readable));
            lines.text[start..].clone_into(line);
            std::mem::swap(known, variables);
        }
    }

    fn has(&self, attribute: &str) -> bool {
        self.lines.listed.contains(&attribute)
    }

    fn text(&mut self, attribute: &'static str, own: Option<impl AsRef<str>>) {
        if let Some(own) = own {
            self.lines.add(attribute, None, |text| *text += own.as_ref());
        }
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
            rest = &rest[end..];
            column = 8;
        }
        *text += rest;
        column += rest.chars().count();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_object_shows_its_own_variables() {
        let mut full = Full::new(None);
        for pairs in [&[][..], &[["A", "bc"]], &[["A", "bc"]], &[["Ab", "c"]], &[["A", "b"], ["c", ""]], &[]] {
            let variables = pairs.iter().map(|pair| pair.map(str::as_bytes));
            let line = Vec::from_iter(pairs.iter().map(|pair| pair.join("="))).join(",");
            let shown = full.object("Job Id", "1", |full| full.variables(variables));
            assert_eq!(shown, format!("Job Id: 1\n    Variable_List = {line}\n\n"));
        }
    }

    #[test]
    fn a_tab_is_the_one_control_character_that_stays() {
        let variables = [["A", "b\tc\n\td\x1b"].map(str::as_bytes)];
        let shown = Full::new(None).object("Job Id", "1", |full| full.variables(variables.into_iter()));
        assert_eq!(shown, "Job Id: 1\n    Variable_List = A=b\tc^J\td^[\n\n");
    }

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

//! An object as a list of attributes, and the layouts that such a list is printed in.

pub mod cluster;
pub mod comment;
pub mod job;
pub mod json;
pub mod node;
pub mod xml;

use crate::{clock, printable};
use pawl_model::attribute::{self, Object};
use pawl_model::settings::Settings;
use pawl_model::value::{Kind, Value};
use pawl_model::{Dialect, Name, Time};
use std::borrow::Cow;
use std::fmt::Write;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub name: String,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub attribute: &'static str,
    pub resource: Option<Name>,
    pub shown: Shown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shown {
    Value(Value),
    Date(Time),
    Variables(Vec<(String, String)>),
}

impl Field {
    pub fn name(&self) -> Cow<'_, str> {
        self.resource.as_ref().map_or(self.attribute.into(), |resource| format!("{}.{resource}", self.attribute).into())
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        self.write_text(&mut text);
        text
    }

    fn write_text(&self, text: &mut String) {
        match &self.shown {
            Shown::Value(Value::Text(own)) => *text += own,
            Shown::Value(value) => write!(text, "{value}").unwrap_or_default(),
            Shown::Date(time) => *text += &clock::long(*time),
            Shown::Variables(variables) => {
                for (position, (name, value)) in variables.iter().enumerate() {
                    text.extend([if position > 0 { "," } else { "" }, name, "="]);
                    if value.bytes().any(|byte| byte == b'\\' || byte == b',') {
                        *text += &value.replace('\\', r"\\").replace(',', r"\,");
                    } else {
                        *text += value;
                    }
                }
            }
        }
    }

    /// A list of limits takes a line for each.
    pub fn lines(&self) -> Vec<String> {
        match &self.shown {
            Shown::Value(Value::Limits(limits)) => limits.iter().map(ToString::to_string).collect(),
            _ => vec![printable(&self.text()).into()],
        }
    }
}

impl Status {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), fields: Vec::with_capacity(48) }
    }

    /// The settings in the order of the table.
    pub fn of(object: Object, name: &str, settings: &Settings) -> Self {
        let mut status = Self::new(name);
        for attribute in object.attributes() {
            match settings.get(attribute.name) {
                Some(Value::Integer(time)) if attribute.kind == Kind::Date => status.date(attribute.name, Some(*time)),
                value => status.put(attribute.name, value.cloned()),
            }
        }
        status
    }

    fn push(&mut self, attribute: &'static str, resource: Option<Name>, shown: Shown) {
        debug_assert!(attribute::canonical(attribute).is_some(), "{attribute} is not in the table");
        self.fields.push(Field { attribute, resource, shown });
    }

    fn put(&mut self, attribute: &'static str, value: Option<Value>) {
        match value {
            Some(Value::Resources(resources)) => resources
                .iter()
                .for_each(|(name, value)| self.push(attribute, Some(name.clone()), Shown::Value(value.clone()))),
            Some(value) => self.push(attribute, None, Shown::Value(value)),
            None => {}
        }
    }

    fn text(&mut self, attribute: &'static str, text: Option<impl Into<Name>>) {
        self.put(attribute, text.map(Value::text));
    }

    fn number(&mut self, attribute: &'static str, number: Option<impl Into<i64>>) {
        self.put(attribute, number.map(|number| Value::Integer(number.into())));
    }

    fn date(&mut self, attribute: &'static str, time: Option<Time>) {
        time.into_iter().for_each(|time| self.push(attribute, None, Shown::Date(time)));
    }

    /// The layout of `qstat -f`. `fold` is the dialect whose line width applies, if any does.
    pub fn full(&self, heading: &str, fold: Option<Dialect>) -> String {
        let (mut text, mut value, mut shown) = (String::with_capacity(2048), String::new(), None);
        text.extend([heading, ": ", &self.name, "\n"]);
        let mut add = |field: &Field, line: &str| {
            let start = text.len();
            text.extend(["    ", field.attribute]);
            text.extend(field.resource.iter().flat_map(|resource| [".", resource]));
            text += " = ";
            let column = text.len() - start;
            match fold.map(|dialect| dialect.pick(78, 77)).filter(|limit| column + line.len() >= *limit) {
                Some(limit) => folded(&mut text, line, column, limit),
                None => text += line,
            }
            text.push('\n');
        };
        for field in &self.fields {
            if let Shown::Value(Value::Limits(_)) = field.shown {
                field.lines().iter().for_each(|line| add(field, line));
                continue;
            }
            value.clear();
            match field.shown {
                // A job's dates are often the same, and costly to spell.
                Shown::Date(time) => {
                    shown.take_if(|(last, _)| *last != time);
                    value += &shown.get_or_insert_with(|| (time, field.text())).1;
                }
                _ => field.write_text(&mut value),
            }
            add(field, &printable(&value));
        }
        text + "\n"
    }

    /// One line, starting with `heading` and the name. A delimiter in a value gets a backslash.
    pub fn delimited(&self, heading: &str, delimiter: &str) -> String {
        let mut text = format!("{heading}{}", self.name);
        for field in &self.fields {
            let value = printable(&field.text()).replace(delimiter, &format!("\\{delimiter}"));
            text.extend([delimiter, &field.name(), "=", &value]);
        }
        text + "\n"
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
        for (offset, c) in piece.char_indices() {
            text.push(c);
            column += 1;
            if column > limit && offset + c.len_utf8() < piece.len() {
                *text += "\n\t";
                column = 8;
            }
        }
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

    #[test]
    fn a_value_cannot_forge_a_line_or_a_field() {
        let mut status = Status::new("1.head");
        status.push("Variable_List", None, Shown::Variables(vec![("A".into(), "x\nJob Id: 2,B=|\x1b".into())]));
        assert_eq!(status.full("Job Id", None), "Job Id: 1.head\n    Variable_List = A=x^JJob Id: 2\\,B=|^[\n\n");
        assert_eq!(status.delimited("Job Id: ", "|"), "Job Id: 1.head|Variable_List=A=x^JJob Id: 2\\,B=\\|^[\n");
    }
}

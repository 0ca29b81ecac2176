//! An object as a list of attributes, and the layouts that such a list is printed in.

pub mod cluster;
pub mod comment;
mod full;
pub mod host;
pub mod job;
pub mod json;
pub mod node;
pub mod xml;

use full::Full;
use pawl_model::attribute::{Object, Settings, canonical};

use crate::{clock, printable};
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

/// A name and a value.
type Variable<'a> = [&'a [u8]; 2];

/// Where an object's attributes go, in their order.
trait AttributeSink {
    fn value(&mut self, attribute: &'static str, resource: Option<&Name>, value: &Value);
    fn time(&mut self, attribute: &'static str, resource: Option<&Name>, time: Time);
    fn variables<'a>(&mut self, all: impl Iterator<Item = Variable<'a>> + Clone);
    fn has(&self, attribute: &str) -> bool;

    fn put(&mut self, attribute: &'static str, value: Option<&Value>) {
        match value {
            Some(Value::Resources(all)) => {
                for (name, value) in all.iter() {
                    self.value(attribute, Some(name), value);
                }
            }
            Some(value) => self.value(attribute, None, value),
            None => {}
        }
    }

    fn text(&mut self, attribute: &'static str, text: Option<impl AsRef<str>>) {
        self.put(attribute, text.map(|text| Value::text(text.as_ref())).as_ref());
    }

    fn number(&mut self, attribute: &'static str, number: Option<impl Into<i64>>) {
        self.put(attribute, number.map(|number| Value::Integer(number.into())).as_ref());
    }

    fn date(&mut self, attribute: &'static str, time: Option<Time>) {
        if let Some(time) = time {
            self.time(attribute, None, time);
        }
    }
}

impl AttributeSink for Status {
    fn value(&mut self, attribute: &'static str, resource: Option<&Name>, value: &Value) {
        self.push(attribute, resource.cloned(), Shown::Value(value.clone()));
    }

    fn time(&mut self, attribute: &'static str, resource: Option<&Name>, time: Time) {
        self.push(attribute, resource.cloned(), Shown::Date(time));
    }

    fn variables<'a>(&mut self, all: impl Iterator<Item = Variable<'a>> + Clone) {
        let all = all.map(|pair| pair.map(|part| String::from_utf8_lossy(part).into_owned()).into()).collect();
        self.push("Variable_List", None, Shown::Variables(all));
    }

    fn has(&self, attribute: &str) -> bool {
        self.fields.iter().any(|field| field.attribute == attribute)
    }
}

fn write_variables<T: AsRef<str>>(text: &mut String, all: impl Iterator<Item = (T, T)>) {
    for (position, (name, value)) in all.enumerate() {
        let value = value.as_ref();
        text.extend([if position > 0 { "," } else { "" }, name.as_ref(), "="]);
        // Without an early exit, the compiler tests many bytes at once.
        if value.bytes().fold(false, |found, byte| found | matches!(byte, b'\\' | b',')) {
            *text += &value.replace('\\', r"\\").replace(',', r"\,");
        } else {
            *text += value;
        }
    }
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
            Shown::Variables(all) => write_variables(text, all.iter().map(|(name, value)| (name, value))),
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
            match settings.by_name(attribute.name) {
                Some(Value::Integer(time)) if attribute.kind == Kind::Date => status.date(attribute.name, Some(*time)),
                value => status.put(attribute.name, value),
            }
        }
        status
    }

    fn push(&mut self, attribute: &'static str, resource: Option<Name>, shown: Shown) {
        debug_assert!(canonical(attribute).is_some(), "{attribute} is not in the table");
        self.fields.push(Field { attribute, resource, shown });
    }

    /// The layout of `qstat -f`. `fold` is the dialect whose line width applies, if any does.
    pub fn full(&self, heading: &str, fold: Option<Dialect>) -> String {
        Full::new(fold).object(heading, &self.name, |full| {
            for Field { attribute, resource, shown } in &self.fields {
                match shown {
                    Shown::Value(value) => full.value(attribute, resource.as_ref(), value),
                    Shown::Date(time) => full.time(attribute, resource.as_ref(), *time),
                    Shown::Variables(all) => {
                        full.variables(all.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()]))
                    }
                }
            }
        })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_forge_a_line_or_a_field() {
        let mut status = Status::new("1.head");
        status.push("Variable_List", None, Shown::Variables(vec![("A".into(), "x\nJob Id: 2,B=|\x1b".into())]));
        assert_eq!(status.full("Job Id", None), "Job Id: 1.head\n    Variable_List = A=x^JJob Id: 2\\,B=|^[\n\n");
        assert_eq!(status.delimited("Job Id: ", "|"), "Job Id: 1.head|Variable_List=A=x^JJob Id: 2\\,B=\\|^[\n");
    }
}

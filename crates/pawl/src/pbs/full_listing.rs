//! Every attribute of some objects, as text, DSV, JSON or XML.

use crate::call::{Call, CommandResult};
use crate::console::unwritable;
use pawl_dialect::refusal::Complaint;
use pawl_dialect::status::{Status, json, xml};
use pawl_model::Dialect;

#[derive(Clone, PartialEq, Eq)]
pub enum Format {
    Text,
    Delimited(String),
    Json,
    Xml,
}

impl Format {
    /// From `-F` and `-D`, which TORQUE lacks: with them, the whole command follows OpenPBS.
    pub fn chosen(call: &mut Call, is_xml: bool) -> Result<Self, Complaint> {
        let delimiter = call.option("D", "a delimiter", |text| (!text.is_empty()).then(|| text.to_owned()))?;
        let format = call.option("F", "json or dsv", |word| match word.to_ascii_lowercase().as_str() {
            "json" => Some(Self::Json),
            "dsv" => Some(Self::Delimited(delimiter.clone().unwrap_or("|".into()))),
            _ => None,
        })?;
        if delimiter.is_some() && !matches!(format, Some(Self::Delimited(_))) {
            return Err(call.misuse("conflicting options.").hint("-D goes with -F dsv"));
        }
        call.audience.dialect = match format {
            Some(_) => Dialect::OpenPbs,
            None if is_xml => Dialect::Torque,
            None => call.dialect(),
        };
        Ok(format.unwrap_or(if is_xml { Self::Xml } else { Self::Text }))
    }
}

/// What the formats call a kind of object.
pub struct Names {
    pub heading: &'static str,
    pub json: &'static str,
    /// The XML tags of the object and of its name.
    pub tags: [&'static str; 2],
}

pub struct FullListing {
    names: Names,
    format: Format,
    folds: bool,
    objects: serde_json::Map<String, serde_json::Value>,
    is_empty: bool,
}

impl FullListing {
    pub fn new(names: Names, format: Format, folds: bool) -> Self {
        Self { names, format, folds, objects: Default::default(), is_empty: true }
    }

    pub fn add(&mut self, call: &mut Call, status: &Status) -> CommandResult {
        let Names { heading, tags: [tag, name_tag], .. } = self.names;
        let is_first = std::mem::take(&mut self.is_empty);
        let text = match &self.format {
            Format::Text => status.full(heading, self.folds.then_some(call.dialect())),
            Format::Delimited(delimiter) => status.delimited(&format!("{heading}: "), delimiter),
            Format::Xml if is_first => format!("<?xml version=\"1.0\"?>\n<Data>{}", xml::object(status, tag, name_tag)),
            Format::Xml => xml::object(status, tag, name_tag),
            Format::Json => {
                self.objects.insert(status.name.clone(), json::object(status));
                return Ok(());
            }
        };
        call.console.print(&text)
    }

    pub fn finish(self, call: &mut Call) -> CommandResult {
        match self.format {
            Format::Xml if !self.is_empty => call.console.print("</Data>\n"),
            Format::Json => {
                json::document(&mut call.console.out, &call.audience, self.names.json, self.objects).map_err(unwritable)
            }
            _ => Ok(()),
        }
    }
}

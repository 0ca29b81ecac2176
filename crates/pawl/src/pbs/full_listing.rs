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
    /// Once it has begun.
    document: Option<json::Document>,
    is_empty: bool,
}

impl FullListing {
    pub fn new(names: Names, format: Format, folds: bool) -> Self {
        Self { names, format, folds, document: None, is_empty: true }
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
                let mut document = self.take_document(call)?;
                document.add(&mut call.console.out, &status.name, &json::object(status)).map_err(unwritable)?;
                self.document = Some(document);
                return Ok(());
            }
        };
        call.console.print(&text)
    }

    fn take_document(&mut self, call: &mut Call) -> Result<json::Document, Complaint> {
        let begin = || json::Document::begin(&mut call.console.out, &call.audience, self.names.json);
        self.document.take().map_or_else(begin, Ok).map_err(unwritable)
    }

    pub fn finish(mut self, call: &mut Call) -> CommandResult {
        match self.format {
            Format::Xml if !self.is_empty => call.console.print("</Data>\n"),
            // OpenPBS leaves an empty list out. ReFrame, which asks with `-x`, crashes without it.
            Format::Json if self.is_empty && !call.arguments.has("history") => {
                json::heading_alone(&mut call.console.out, &call.audience).map_err(unwritable)
            }
            Format::Json => self.take_document(call)?.end(&mut call.console.out).map_err(unwritable),
            _ => Ok(()),
        }
    }
}

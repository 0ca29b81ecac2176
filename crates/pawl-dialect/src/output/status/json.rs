//! Attributes as JSON. A value's type comes from its attribute, never from its looks, so `005` stays text.

use super::{Field, Shown, Status};
use crate::Audience;
use pawl_model::Dialect;
use pawl_model::value::Value;
use serde_json::ser::Formatter;
use serde_json::{Map, Value as Json, json};
use std::io::{Result, Write};

fn value(field: &Field) -> Json {
    match &field.shown {
        Shown::Value(Value::Integer(number)) => json!(number),
        Shown::Value(Value::Decimal(millionths)) => json!(*millionths as f64 / 1e6),
        Shown::Variables(variables) => variables.iter().map(|(name, value)| (name.clone(), json!(value))).collect(),
        _ => json!(field.text()),
    }
}

pub fn object(status: &Status) -> Json {
    let mut object = json!({});
    for field in &status.fields {
        match &field.resource {
            Some(resource) => object[field.attribute][&**resource] = value(field),
            None => object[field.attribute] = value(field),
        }
    }
    // Programs that read JSON expect a status of every finished job, and know this one as a deletion.
    if object.get("job_state").is_some_and(|state| state == "F") && object.get("Exit_status").is_none() {
        object["Exit_status"] = json!(256 + 9);
    }
    object
}

/// The whole answer. `kind` is there even if nothing is listed under it.
pub fn document(out: impl Write, audience: &Audience, kind: &str, objects: Map<String, Json>) -> Result<()> {
    let version = crate::version(Dialect::OpenPbs);
    let mut document = json!({"timestamp": audience.now, "pbs_version": version, "pbs_server": &*audience.server});
    document[kind] = Json::Object(objects);
    let mut serializer = serde_json::Serializer::with_formatter(out, Indented::default());
    serde::Serialize::serialize(&document, &mut serializer)?;
    serializer.into_inner().write_all(b"\n")
}

/// One member a line, with no blank after the colon: scripts grep for `"job_state":"R"`.
#[derive(Default)]
struct Indented {
    depth: usize,
    has_members: bool,
}

impl Indented {
    fn open(&mut self, out: &mut (impl Write + ?Sized), bracket: &str) -> Result<()> {
        self.depth += 1;
        self.has_members = false;
        write!(out, "{bracket}")
    }

    fn member(&mut self, out: &mut (impl Write + ?Sized), is_first: bool) -> Result<()> {
        self.has_members = true;
        write!(out, "{}\n{:2$}", if is_first { "" } else { "," }, "", 4 * self.depth)
    }

    fn close(&mut self, out: &mut (impl Write + ?Sized), bracket: &str) -> Result<()> {
        self.depth -= 1;
        if std::mem::replace(&mut self.has_members, true) {
            self.member(out, true)?;
        }
        write!(out, "{bracket}")
    }
}

impl Formatter for Indented {
    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.open(out, "{")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, is_first: bool) -> Result<()> {
        self.member(out, is_first)
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.close(out, "}")
    }

    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.open(out, "[")
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, is_first: bool) -> Result<()> {
        self.member(out, is_first)
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.close(out, "]")
    }
}

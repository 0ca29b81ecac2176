//! Attributes as JSON. A value's type comes from its attribute, never from its looks, so `005` stays text.

use super::{Field, Shown, Status};
use crate::Audience;
use pawl_model::Dialect;
use pawl_model::value::Value;
use serde_json::ser::Formatter;
use serde_json::{Map, Value as Json, json};
use std::collections::HashSet;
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

fn heading(out: &mut impl Write, audience: &Audience) -> Result<Indented> {
    let mut layout = Indented::default();
    layout.open(out, "{")?;
    let version = crate::version(Dialect::OpenPbs);
    let members =
        [("timestamp", json!(audience.now)), ("pbs_version", json!(version)), ("pbs_server", json!(&*audience.server))];
    for (name, value) in members {
        layout.name(out, name)?;
        serde_json::to_writer(&mut *out, &value)?;
    }
    Ok(layout)
}

/// An answer that has no list at all.
pub fn heading_alone(out: &mut impl Write, audience: &Audience) -> Result<()> {
    heading(out, audience)?.close(out, "}")?;
    out.write_all(b"\n")
}

/// The whole answer. `kind` is there even if nothing is listed under it.
pub fn document(mut out: impl Write, audience: &Audience, kind: &str, objects: Map<String, Json>) -> Result<()> {
    let mut document = Document::begin(&mut out, audience, kind)?;
    for (name, object) in &objects {
        document.add(&mut out, name, object)?;
    }
    document.end(&mut out)
}

/// The same, written an object at a time.
pub struct Document {
    layout: Indented,
    names: HashSet<String>,
}

impl Document {
    pub fn begin(out: &mut impl Write, audience: &Audience, kind: &str) -> Result<Self> {
        let mut layout = heading(out, audience)?;
        layout.name(out, kind)?;
        layout.open(out, "{")?;
        Ok(Self { layout, names: HashSet::new() })
    }

    /// An object that was asked for twice is written once.
    pub fn add(&mut self, out: &mut impl Write, name: &str, object: &Json) -> Result<()> {
        if !self.names.insert(name.into()) {
            return Ok(());
        }
        self.layout.name(out, name)?;
        let mut serializer = serde_json::Serializer::with_formatter(out, Indented { ..self.layout });
        Ok(serde::Serialize::serialize(object, &mut serializer)?)
    }

    pub fn end(mut self, out: &mut impl Write) -> Result<()> {
        self.layout.close(out, "}")?;
        self.layout.close(out, "}")?;
        out.write_all(b"\n")
    }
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

    fn name(&mut self, out: &mut impl Write, name: &str) -> Result<()> {
        self.member(out, !self.has_members)?;
        write!(out, "{}:", json!(name))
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

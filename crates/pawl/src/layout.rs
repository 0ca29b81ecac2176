//! What `pawl up` was told about a home, so that a later one can start what is missing.

use anyhow::Context;
use pawl_host::home::Home;
use pawl_model::resource::{Catalog, Resources};
use pawl_model::{Dialect, id};
use serde::{Deserialize, Serialize};
use std::io::{ErrorKind, Write};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    format: u32,
    pub name: String,
    /// For commands that cannot reach the server; the server's own setting is the one that counts.
    pub dialect: Dialect,
    pub nodes: Vec<NodePlan>,
}

/// `NAME[:RESOURCE=VALUE]...`
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct NodePlan {
    pub name: String,
    /// None for this machine as detected.
    pub size: Option<Resources>,
}

impl Layout {
    pub fn new(name: String, dialect: Dialect) -> Self {
        Self { format: FORMAT, name, dialect, nodes: Vec::new() }
    }

    pub fn read(home: &Home) -> anyhow::Result<Option<Self>> {
        let unreadable = || format!("cannot read {}", home.layout().display());
        let text = match std::fs::read(home.layout()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(unreadable)?,
        };
        let fields: serde_json::Value = serde_json::from_slice(&text).with_context(unreadable)?;
        anyhow::ensure!(fields["format"] == FORMAT, "{} was written by a newer Pawl", home.layout().display());
        serde_json::from_value(fields).with_context(unreadable)
    }

    pub fn write(&self, home: &Home) -> anyhow::Result<()> {
        let write = || {
            let fresh = home.layout().with_extension("new");
            let mut file = std::fs::File::create(&fresh)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.sync_all()?;
            std::fs::rename(fresh, home.layout())
        };
        write().with_context(|| format!("cannot write {}", home.layout().display()))
    }
}

pub fn name(text: &str) -> Result<String, String> {
    let expected =
        || format!("{text:?} cannot be a name: expected up to 64 letters, digits, dashes, dots or underscores");
    id::is_object_name(text).then(|| text.into()).ok_or_else(expected)
}

impl TryFrom<String> for NodePlan {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut pieces = text.split(':');
        let name = name(pieces.next().unwrap_or_default())?;
        let term = |piece: &str| {
            let (resource, value) =
                piece.split_once('=').ok_or(format!("expected RESOURCE=VALUE, as in ncpus=4, not {piece:?}"))?;
            let value = Catalog::default().parse("resources_available", resource, value).map_err(|fault| fault.hint)?;
            Ok((pawl_model::Name::from(resource), value))
        };
        let size: Resources = pieces.map(term).collect::<Result<_, String>>()?;
        if !size.is_empty() && !size.has("ncpus") {
            return Err(format!("a node with a size needs ncpus, as in {name}:ncpus=4:mem=8gb"));
        }
        Ok(Self { name, size: Some(size).filter(|size| !size.is_empty()) })
    }
}

impl From<NodePlan> for String {
    fn from(plan: NodePlan) -> Self {
        plan.size.map_or(plan.name.clone(), |size| format!("{}:{}", plan.name, size.joined(":")))
    }
}

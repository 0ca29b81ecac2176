//! What is known about each attribute: its name, type, who may set it, and when.

mod catalog;
mod settings;

pub use catalog::{Catalog, REFUSED_RESOURCES, RESOURCE_TYPES, Role, SiteResource};
pub use settings::{Edit, Operation, Settings};

mod table;

use crate::access::Rank;
use crate::fault::{Cause, Fault};
use crate::value::Kind;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Object {
    Server,
    Scheduler,
    Queue,
    Node,
    Resource,
    Job,
    Reservation,
    Hook,
    Qos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Works,
    /// Stored and printed, so that saved settings load, but without effect for this reason.
    Kept(&'static str),
    Refused(&'static str),
}

#[derive(Debug)]
pub struct Attribute {
    pub name: &'static str,
    pub kind: Kind,
    /// None for an attribute that is only reported.
    pub setter: Option<Rank>,
    /// Whether a job's attribute may change once the job runs.
    pub while_running: bool,
    pub support: Support,
}

impl Object {
    pub const ALL: [Self; 9] = [
        Self::Server,
        Self::Scheduler,
        Self::Queue,
        Self::Node,
        Self::Resource,
        Self::Job,
        Self::Reservation,
        Self::Hook,
        Self::Qos,
    ];

    pub fn word(self) -> &'static str {
        ["server", "sched", "queue", "node", "resource", "job", "reservation", "hook", "qos"][self as usize]
    }

    /// In the order in which they are shown.
    pub fn attributes(self) -> &'static [Attribute] {
        match self {
            Self::Server => table::SERVER,
            Self::Scheduler => table::SCHEDULER,
            Self::Queue => table::QUEUE,
            Self::Node => table::NODE,
            Self::Resource => table::RESOURCE,
            Self::Job => table::JOB,
            Self::Hook => table::HOOK,
            Self::Qos => table::QOS,
            Self::Reservation => table::RESERVATION,
        }
    }

    /// Names match in any case.
    pub fn attribute(self, name: &str) -> Result<&'static Attribute, Fault> {
        let attributes = self.attributes();
        attributes.iter().find(|attribute| attribute.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let what = format!("{} attribute", self.word());
            Fault::unknown(Cause::UnknownAttribute, &what, name, attributes.iter().map(|attribute| attribute.name))
        })
    }
}

impl Attribute {
    /// Checks that someone of this rank may set the attribute at all.
    pub fn permit(&self, rank: Rank) -> Result<(), Fault> {
        let name = self.name;
        match (self.setter, self.support) {
            (_, Support::Refused(why)) => {
                Err(Fault::new(Cause::Unsupported, format!("{name} is not supported: {why}")).about(name))
            }
            (None, _) => {
                Err(Fault::new(Cause::ReadOnly, format!("{name} is only reported and cannot be set")).about(name))
            }
            (Some(needed), _) if rank < needed => {
                let who = if needed == Rank::Manager { "a manager" } else { "an operator or a manager" };
                Err(Fault::new(Cause::ReadOnly, format!("only {who} may set {name}")).about(name))
            }
            _ => Ok(()),
        }
    }

    /// What to tell someone who sets an attribute that has no effect.
    pub fn notice(&self) -> Option<String> {
        match self.support {
            Support::Kept(why) => Some(format!("{} is kept but has no effect: {why}", self.name)),
            _ => None,
        }
    }
}

/// The table's own copy of an exact name.
pub fn canonical(name: &str) -> Option<&'static str> {
    static NAMES: std::sync::LazyLock<foldhash::HashSet<&'static str>> = std::sync::LazyLock::new(|| {
        Object::ALL.iter().flat_map(|object| object.attributes()).map(|attribute| attribute.name).collect()
    });
    NAMES.get(name).copied()
}

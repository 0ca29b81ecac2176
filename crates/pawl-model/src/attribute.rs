//! What is known about each attribute: its name, type, who may set it, and when.

mod catalog;
pub mod key;
mod settings;

pub use catalog::{Catalog, REFUSED_RESOURCES, RESOURCE_TYPES, Resource, Role, SiteResource};
pub use key::AttributeKey;
pub use settings::{Edit, Operation, Settings};
pub use table::{HookKey, JobKey, NodeKey, QosKey, QueueKey, ReservationKey, ResourceKey, SchedulerKey, ServerKey};

mod table;

use crate::access::Rank;
use crate::fault::{Cause, Fault};
use crate::value::{Kind, Value};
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
    /// It restricts or protects, and Pawl does not do that. Only this value, which asks for nothing, may be set.
    Only(&'static str, &'static str),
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

    /// Why each of these stored settings would be refused today. An earlier version took them, and they have no effect.
    pub fn ignored_settings(self, settings: &Settings) -> impl Iterator<Item = String> {
        settings.iter().filter_map(move |(name, value)| self.attribute(name).ok()?.refusal(Some(value)))
    }
}

impl Attribute {
    /// Checks that someone of this rank may make this edit of the attribute.
    pub fn permit(&self, rank: Rank, edit: &Edit) -> Result<(), Fault> {
        let name = self.name;
        // What is refused can still be unset, since a home may have it stored.
        if edit.operation != Operation::Unset
            && let Some(why) = self.refusal(self.kind.parse(&edit.value).as_ref())
        {
            return Err(Fault::new(Cause::Unsupported, why).about(name));
        }
        let Some(needed) = self.setter else {
            return Err(Fault::new(Cause::ReadOnly, format!("{name} is only reported and cannot be set")).about(name));
        };
        if rank < needed {
            return Err(Fault::new(Cause::ReadOnly, format!("only {} may set {name}", needed.holders())).about(name));
        }
        Ok(())
    }

    /// Why the attribute cannot have this value, which is None if it is malformed.
    pub fn refusal(&self, value: Option<&Value>) -> Option<String> {
        match self.support {
            Support::Only(harmless, why) if value != self.kind.parse(harmless).as_ref() => {
                Some(format!("{} can only be {harmless}: {why}", self.name))
            }
            Support::Refused(why) => Some(format!("{} is not supported: {why}", self.name)),
            _ => None,
        }
    }

    pub fn is<T>(&self, key: AttributeKey<T>) -> bool {
        self.name == key.name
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

//! The vnodes that a host's files define, and what the server makes of them.

use super::Domain;
use crate::attribute::Edit;
use crate::value::{Resources, Value};
use crate::{Name, is_default};
use serde::{Deserialize, Serialize};

/// What a host's files say of one of its vnodes, or of the host's own node. The server reads the values, since only it
/// knows the site's resources.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VnodeDefinition {
    pub name: Name,
    pub edits: Vec<Edit>,
}

/// The server works this out again whenever it stores a host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrangement {
    /// From its definition. They override what is detected, and `resources_available` overrides them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defined: Resources,
    /// Set for a host whose own node is a vnode beside those that it defines: the natural vnode.
    #[serde(default, skip_serializing_if = "is_default")]
    pub natural: Option<Box<NaturalVnode>>,
    /// Its resources that are set to `@VNODE`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub indirect: Vec<Indirect>,
    /// The resources for which other vnodes name this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lent: Vec<Name>,
    /// Those of its CPUs and GPUs that jobs of other vnodes still use, since they started under earlier definitions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub withheld: Resources,
}

/// A resource that a vnode has by way of another of its agent's. It has neither field while that one lacks it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Indirect {
    pub resource: Name,
    /// For one that is only compared.
    pub value: Option<Value>,
    /// For one that is used up: where jobs take it from.
    pub lender: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NaturalVnode {
    /// Its own part of the host.
    pub domains: Vec<Domain>,
    /// Of all the vnodes together.
    pub host_cpus: u64,
    pub host_gpus: u64,
    /// Whether the host is to be arranged anew when a job leaves it, for what is withheld from its vnodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits_jobs: bool,
}

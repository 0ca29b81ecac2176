//! A resource request as the scheduler sees it, whichever dialect it was written in.

mod compile;
mod spelling;

pub use compile::RequestContext;

use crate::attribute::Role;
use crate::fault::Fault;
use crate::value::{Resources, Value};
use crate::{Name, bounds, is_default};
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Demand {
    pub chunks: Vec<Chunk>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub spread: Spread,
    /// No other job may share a node with this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exclusive: bool,
    /// All nodes must have the same value of this resource.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<Name>,
    /// What the job takes from its queue's and the server's stock.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pooled: Resources,
    #[serde(default, skip_serializing_if = "is_default")]
    pub extras: Option<Box<Extras>>,
}

/// What Maui's extensions add to a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Extras {
    pub qos: Option<Name>,
    pub is_preemptee: bool,
    /// Its nodes run no other user's jobs.
    pub is_for_one_user: bool,
    /// Each node must be in one of these, and be one of these, if any are named.
    pub partitions: Vec<Name>,
    pub hosts: Vec<Name>,
    /// All its nodes must have the same one of these properties.
    pub one_of: Vec<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Spread {
    #[default]
    Free,
    /// All chunks on one node.
    Pack,
    /// One chunk a node.
    Scatter,
}

/// `count` equal parts of a job, each of which must fit on one node.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Chunk {
    pub count: u32,
    pub terms: Vec<Term>,
    /// Properties that the node must have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub properties: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Term {
    pub name: Name,
    pub value: Value,
    pub role: Role,
}

impl Chunk {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.terms.iter().find(|term| *term.name == *name).map(|term| &term.value)
    }

    pub fn amount(&self, name: &str) -> Option<u64> {
        self.get(name)?.amount()
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = (&Name, &Value)> {
        self.terms.iter().filter(move |term| term.role == role).map(|term| (&term.name, &term.value))
    }

    pub fn takes(&self) -> Resources {
        self.with_role(Role::Takes).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// The node that the chunk names, if it does.
    pub fn host(&self) -> Option<&Name> {
        self.get("host").or_else(|| self.get("vnode"))?.as_text()
    }

    /// Its lines in the node file.
    pub fn ranks(&self) -> u32 {
        self.amount("mpiprocs").unwrap_or(1) as u32
    }

    pub fn threads(&self) -> u32 {
        self.amount("ompthreads").or(self.amount("ncpus")).unwrap_or(1) as u32
    }
}

impl Demand {
    pub fn extras(&self) -> &Extras {
        static NONE: Extras = Extras {
            qos: None,
            is_preemptee: false,
            is_for_one_user: false,
            partitions: Vec::new(),
            hosts: Vec::new(),
            one_of: Vec::new(),
        };
        self.extras.as_deref().unwrap_or(&NONE)
    }

    pub fn chunk_count(&self) -> u64 {
        self.chunks.iter().map(|chunk| u64::from(chunk.count)).sum()
    }

    /// Everything that is counted, summed over the job.
    pub fn totals(&self) -> Resources {
        let mut totals = self.pooled.clone();
        for chunk in &self.chunks {
            for term in chunk.terms.iter().filter(|term| term.role == Role::Takes || *term.name == *"mpiprocs") {
                totals.accumulate(&term.name, &term.value, chunk.count.into());
            }
        }
        totals.set("nodect", Value::count(self.chunk_count()));
        totals
    }

    /// The `ncpus` of its totals.
    pub fn cpus(&self) -> u64 {
        let of = |chunk: &Chunk| chunk.amount("ncpus").unwrap_or(0).saturating_mul(chunk.count.into());
        self.chunks.iter().map(of).fold(0, u64::saturating_add)
    }

    /// Refuses a request that would need too long a list of ranks, CPUs or GPUs.
    pub fn check_size(&self) -> Result<(), Fault> {
        let sum =
            |each: &dyn Fn(&Chunk) -> u64| self.chunks.iter().map(|chunk| each(chunk) * u64::from(chunk.count)).sum();
        bounds::check("the number of MPI ranks", sum(&|chunk| chunk.ranks().into()), bounds::RANKS)?;
        bounds::check("the number of CPUs", self.cpus(), bounds::RANKS)?;
        bounds::check("the number of GPUs", sum(&|chunk| chunk.amount("ngpus").unwrap_or(0)), bounds::RANKS)
    }

    pub fn mentions(&self, resource: &str) -> bool {
        self.chunks.iter().any(|chunk| chunk.get(resource).is_some()) || self.group.as_deref() == Some(resource)
    }

    /// In the syntax of `select=`.
    pub fn select(&self) -> String {
        self.chunks.iter().map(Chunk::to_string).collect::<Vec<_>>().join("+")
    }

    /// In the syntax of `place=`.
    pub fn place(&self) -> String {
        let spread = ["free", "pack", "scatter"][self.spread as usize];
        format!("{spread}{}", if self.exclusive { ":excl" } else { "" })
    }
}

impl fmt::Display for Chunk {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.count)?;
        self.terms.iter().try_for_each(|term| write!(f, ":{}={}", term.name, term.value))?;
        self.properties.iter().try_for_each(|property| write!(f, ":{property}=True"))
    }
}
